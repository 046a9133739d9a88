#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "trace/model/session.h"

// The registers and the last branches that a sample may hold.
namespace trace::script {

/// "   AX:0x1    BX:0x2 ". `architecture` is the recording's, as uname gives it.
[[nodiscard]] std::string describe_registers(const data::Registers& registers,
                                             std::string_view architecture);

struct Branch {
  model::Frame from;
  model::Frame to;
  bool is_mispredicted = false;
  bool is_predicted = false;
  bool is_in_transaction = false;
  bool aborts = false;
  unsigned cycles = 0;
  std::string_view kind;  // "CALL"; empty if it is unknown.

  [[nodiscard]] char prediction() const {
    if (is_predicted) return 'P';
    return is_mispredicted ? 'M' : '-';
  }
};

/// The latest first.
[[nodiscard]] std::vector<Branch> branches_of(const model::Event& event, model::Machine& machine);

}  // namespace trace::script
