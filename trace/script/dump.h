#pragma once
#include "trace/data/reader.h"
#include "trace/format/output.h"

// A recording as it is stored, for those who debug recorders and readers.
namespace trace::script {

/// Lines that start with '#': the machine, the command and the events.
void print_header(const data::Reader& reader, format::Output& out);

/// Every record in the order written: its bytes, then what they say. Throws at damage.
void dump_records(data::Reader& reader, format::Output& out);

/// How many records there are of each type, and how many samples of each event. Throws at damage,
/// after printing the counts so far.
void print_record_counts(data::Reader& reader, format::Output& out);

}  // namespace trace::script
