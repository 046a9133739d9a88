#pragma once
#include "bpf/hook.h"
#include "bpf/words.h"

namespace bpf {

/// Writes the code that depends on how a hook's program is called: where its registers are, and
/// where it runs.
class Place {
 public:
  /// All must outlive this. A program that `may_wait` has no record.
  Place(Frame& frame, const Hook& hook, Kernel& kernel, bool may_wait = false);

  [[nodiscard]] Words& words() { return words_; }

  /// Leaves in r0 the word that tells calls apart: see probe::PlanSite::call.
  void read_call(const probe::PlanSite& site, Label fault);
  /// Leaves in r0 the address of the probe's instruction.
  void read_address();
  /// At a call's entry: keeps the caller for the return, if that will not be told of it.
  void keep_caller();
  /// Fills Header::ip, and a tap's fields that say where it was hit.
  void write_site();

 private:
  [[nodiscard]] const arch::Architecture& machine() const { return hook_.target().architecture(); }
  [[nodiscard]] bool is_trampoline() const {
    return hook_.mechanism == Hook::Mechanism::trampoline;
  }
  [[nodiscard]] bool return_lacks_caller() const;
  void read_leaf(const probe::Expr& leaf, Label fault);
  void read_saved(std::string_view name);
  void read_register(std::uint64_t number);
  void forget_type();
  void read_argument(std::uint64_t index, Label fault);
  void read_static(const probe::Expr& address, Label fault);
  void read_or_zero(const probe::Expr& word);
  void read_context_word(std::size_t offset);
  void read_trampoline_caller();
  void write_return();

  Frame& frame_;
  const Hook& hook_;
  Kernel& kernel_;
  bool has_record_;
  Words words_;
};

}  // namespace bpf
