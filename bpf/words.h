#pragma once
#include <functional>

#include "bpf/frame.h"
#include "probe/value/expr.h"

namespace bpf {

/// Writes the code that computes a probe::Expr.
class Words {
 public:
  /// Leaves in r0 what only the place knows, such as a register or an address, or else jumps.
  using Leaves = std::function<void(const probe::Expr& leaf, Label fault)>;

  enum class Space {
    kernel,       // Any address, as in a kprobe.
    only_kernel,  // The kernel's own, which is less for the verifier to follow.
    user,         // Those of a program, as far as its pages are in memory.
    user_paged    // The same, from a program that may wait for pages.
  };

  /// `frame` must outlive this.
  Words(Frame& frame, Leaves leaves, Space space)
      : frame_(frame), leaves_(std::move(leaves)), space_(space) {}

  /// Leaves the word in r0, or jumps if a read fails or a divisor is 0.
  void evaluate(const probe::Expr& word, Label fault);

  /// Copies r2 bytes from the address r3 to the memory r1. r0 is then negative if that failed.
  void read_bytes();
  /// The same up to a NUL. If it succeeds, r0 is the length with the NUL, or 0.
  void read_text();

 private:
  void read(bpf_func_id from_kernel, bpf_func_id from_user);
  void load(const probe::Expr& word, Label fault);
  void select(const probe::Expr& word, Label fault);
  void apply(schema::Operator op, Label fault);
  void shift(Op op);
  void compare(If condition);
  void divide_signed();

  Frame& frame_;
  Leaves leaves_;
  Space space_;
};

}  // namespace bpf
