#pragma once
#include "bpf/columns.h"
#include "trace/model/test.h"

namespace bpf {

/// Where the code of a condition goes on.
struct Outcomes {
  Label yes;
  Label no;
  Label unknown;  // As trace::model::judge says of a fault.
  Label open;     // The kernel cannot tell, so the hit is to be sent and judged here.
};

/// Writes the code that judges the record.
void write_filter(Frame& frame, Columns& columns, const trace::model::Test& test,
                  const Outcomes& outcomes);

}  // namespace bpf
