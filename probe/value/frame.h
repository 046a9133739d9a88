#pragma once
#include <optional>
#include <vector>

#include "arch/prologue.h"
#include "probe/site/site.h"
#include "probe/value/object.h"

namespace probe {

/// The registers and the stack at a site. Functions call refuse_value() where there is no answer.
class Frame {
 public:
  /// The site must outlive the frame.
  Frame(Target& target, const Site& site) : target_(target), site_(site) {}

  [[nodiscard]] Target& target() const { return target_; }
  [[nodiscard]] const Site& site() const { return site_; }

  /// By its number in DWARF.
  [[nodiscard]] Expr reg(std::uint64_t number) const;
  /// The caller's stack pointer.
  [[nodiscard]] Expr caller_stack() const;
  /// What a register holds in the function's body, which a location for all of the function means.
  [[nodiscard]] Expr reg_in_body(std::uint64_t number);

  /// Whether `address` lies in the function's own frame while nothing is stored there yet.
  [[nodiscard]] bool is_unwritten(const Expr& address) const;
  /// Where the bytes are now that the prologue will store at such an address.
  [[nodiscard]] std::vector<Piece> before_prologue(const Expr& address, std::uint64_t size);
  /// Whether the site lies after the function's first instruction and before its body.
  [[nodiscard]] bool is_within_prologue() const;

 private:
  const arch::Prologue& prologue();

  Target& target_;
  const Site& site_;
  std::optional<arch::Prologue> prologue_;
};

}  // namespace probe
