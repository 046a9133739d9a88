#pragma once
#include <map>
#include <vector>

#include "dwarf/type.h"
#include "elf/notes.h"
#include "probe/query/checkup.h"
#include "probe/query/queries.h"
#include "tracefs/probes/listing.h"

// What --json prints: one array, on one line. docs/kprobe.md lists the fields.
namespace cli::kprobe {

void print_json(const std::vector<tracefs::Listed>& probes,
                const std::map<tracefs::EventName, tracefs::Counts>& counts);
void print_json(const std::vector<probe::Listing>& listings);
void print_json(const std::vector<probe::SiteVariables>& sites);
void print_json(const std::vector<probe::ListedFunction>& functions);
void print_json(const std::vector<dwarf::TypePtr>& types);
void print_json(const std::vector<elf::Marker>& markers);
void print_json(const std::vector<probe::Finding>& findings);

}  // namespace cli::kprobe
