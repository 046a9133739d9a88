#pragma once
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_set>

#include "arch/architecture.h"
#include "base/error.h"
#include "dwarf/btf.h"
#include "dwarf/debug_info.h"
#include "elf/file.h"
#include "elf/kallsyms.h"
#include "elf/symbols.h"
#include "probe/value/object.h"
#include "schema/value.h"

namespace probe {

/// What identifies the code that a probe sits in.
struct Image {
  enum class Kind { kernel, module, program };

  Kind kind = Kind::kernel;
  std::string name;  // A module's name, or a program's absolute path.
  std::string build_id;

  bool operator==(const Image&) const = default;
};

/// An address of the kernel or of a module, as a distance from a symbol that the kernel can look
/// up.
struct Anchored {
  std::string symbol;
  std::uint64_t offset = 0;
};

/// The kernel, a module or a program, with all that is known about it. Addresses are those of its
/// symbols and its debuginfo, and `anchor` and `storage_at` turn them into the kernel's terms.
class Target {
 public:
  struct Parts {
    Image image;
    unsigned machine = 0;
    std::shared_ptr<const elf::File> code;  // Null if only kallsyms or BTF is known.
    std::shared_ptr<const elf::File> debug_file;
    elf::SymbolTable symbols;
    bool has_addresses = true;  // Otherwise the symbols' addresses are invented.
    bool is_running = false;    // The kernel is this machine's, or the module is loaded in it.
    std::unique_ptr<dwarf::Btf> btf;
    std::string no_debuginfo_hint;
    std::string release;                             // Of the kernel.
    std::function<Target&()> kernel;                 // Of a module. It may throw.
    std::function<const elf::Kallsyms&()> kallsyms;  // Of the running kernel.
  };

  explicit Target(Parts parts);

  [[nodiscard]] const Image& image() const { return parts_.image; }
  [[nodiscard]] bool is_program() const { return image().kind == Image::Kind::program; }
  [[nodiscard]] bool is_module() const { return image().kind == Image::Kind::module; }
  [[nodiscard]] bool is_go() const;
  [[nodiscard]] bool is_running() const { return parts_.is_running; }
  [[nodiscard]] bool has_addresses() const { return parts_.has_addresses; }
  [[nodiscard]] const std::string& release() const { return parts_.release; }
  /// "the kernel", "module tun", "/bin/sh"
  [[nodiscard]] std::string title() const;
  [[nodiscard]] unsigned machine() const { return parts_.machine; }
  [[nodiscard]] const arch::Architecture& architecture() const { return arch::of(machine()); }
  [[nodiscard]] const elf::SymbolTable& symbols() const { return parts_.symbols; }
  /// A module's kernel.
  [[nodiscard]] Target& kernel() const { return parts_.kernel(); }

  // Each of these may be null.
  [[nodiscard]] const elf::File* code() const { return parts_.code.get(); }
  [[nodiscard]] dwarf::DebugInfo* debug_info() const { return debug_info_.get(); }
  [[nodiscard]] dwarf::Btf* btf() const { return parts_.btf.get(); }
  [[nodiscard]] dwarf::TypeSource* types() const;

  /// Throws "NEED needs debuginfo", with the cure, if there is none.
  dwarf::DebugInfo& require_debug_info(const base::Span& span, std::string_view need) const;
  [[nodiscard]] const std::string& no_debuginfo_hint() const { return parts_.no_debuginfo_hint; }

  /// Whether the compiler may have dropped parameters or the result of a function without renaming
  /// it, as clang does with a static one. BTF then still describes the source.
  [[nodiscard]] bool may_have_changed_signature(const elf::Symbol& function) const;

  /// Whether code can run there. A linker leaves the debuginfo of the functions that it drops.
  [[nodiscard]] bool is_live_code(std::uint64_t address) const;
  /// How far KASLR has moved the running kernel, if `address` is one of its addresses. Otherwise 0.
  [[nodiscard]] std::uint64_t slide_of(std::uint64_t address) const;
  /// "vfs_read+5", or the number.
  [[nodiscard]] std::string describe(std::uint64_t address) const;

  /// Where code of the kernel or of a module lies. Throws if no symbol names it alone.
  [[nodiscard]] Anchored anchor(std::uint64_t address) const;
  /// Whether offsets from this symbol reach all of the kernel.
  [[nodiscard]] static bool is_kernel_anchor(std::string_view symbol);
  /// Where an address of a program lies in its file. Throws if nowhere.
  [[nodiscard]] std::uint64_t file_offset(std::uint64_t address) const;
  /// The static data at `address`.
  [[nodiscard]] Piece storage_at(std::uint64_t address) const;
  /// Such an address as a number: from the address at which the probe fires, held by `probe_ip`.
  [[nodiscard]] std::optional<Expr> locate(const Expr& address, std::uint64_t site,
                                           Expr probe_ip) const;

  /// The names of flags by their family, which probe/value/flags.cpp keeps here once it has them.
  std::map<std::string, std::vector<schema::Enumerator>> known_flags;

 private:
  /// The architecture's text anchor. Offsets from it are the same under any KASLR.
  [[nodiscard]] const std::optional<elf::Symbol>& text_start() const;
  /// Whether the running kernel has a symbol of this name outside this target.
  [[nodiscard]] bool is_defined_elsewhere(std::string_view name) const;
  [[nodiscard]] std::optional<elf::Symbol> module_anchor(std::uint64_t address,
                                                         bool for_data) const;

  Parts parts_;
  std::unique_ptr<dwarf::DebugInfo> debug_info_;
  mutable std::optional<std::optional<elf::Symbol>> text_start_;
  mutable std::optional<std::unordered_set<std::string_view>> names_in_other_modules_;
};

}  // namespace probe
