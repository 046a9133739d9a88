#pragma once
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "live/stream.h"
#include "why/kernel_code.h"

// Taps that no spec describes, and how their samples are read.
namespace why {

constexpr const char* kStackField = "why_stack";
constexpr const char* kValueField = "why_value";
constexpr const char* kCallerField = "why_caller";

[[nodiscard]] probe::Output word_output(std::string name, probe::Expr source);
[[nodiscard]] probe::PlanSite site_in(const probe::Target& target, std::uint64_t address,
                                      std::vector<probe::Output> outputs);
/// The kernel may refuse any of the sites, which is then no error.
[[nodiscard]] probe::Tap tap_at(probe::Target& target, std::vector<probe::PlanSite> sites);
/// Whether the engine was refused the site at `address`.
[[nodiscard]] bool was_refused(live::Stream& stream, const probe::Target& target,
                               std::uint64_t address);

/// Gives a tap for returns the stack pointer after the return, and the result register.
void add_return_words(probe::Tap& tap);

/// One link for all of these functions, which must be sweepable.
[[nodiscard]] bpf::Hooking sweep_of(KernelCode& kernel, const std::set<std::uint64_t>& functions);

/// Subjects for the returns of these functions of the running kernel, which have those two words.
[[nodiscard]] std::vector<live::Subject> return_subjects(KernelCode& kernel,
                                                         const std::set<std::uint64_t>& functions);

/// Reads the words of one type of event. A word that it lacks is 0.
struct WordReader {
  WordReader() = default;
  explicit WordReader(const trace::model::EventType& type);

  [[nodiscard]] static std::uint64_t read(const trace::format::Field* field,
                                          const trace::model::Event& event) {
    return field != nullptr ? field->read(event.raw).bits : 0;
  }

  const trace::format::Field* stack = nullptr;
  const trace::format::Field* value = nullptr;
  const trace::format::Field* address = nullptr;  // Of the probe, or of the function that returns.
  const trace::format::Field* caller = nullptr;
};

}  // namespace why
