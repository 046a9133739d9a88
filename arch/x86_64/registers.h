#pragma once

namespace arch::x86_64 {

/// The general registers in DWARF's order, which is neither the assembler's nor the kernel's.
enum GeneralRegister : unsigned {
  kAx,
  kDx,
  kCx,
  kBx,
  kSi,
  kDi,
  kBp,
  kSp,
  kR8,
  kR9,
  kR10,
  kR11,
  kR12,
  kR13,
  kR14,
  kR15,
  kGeneralRegisterCount,
};

}  // namespace arch::x86_64
