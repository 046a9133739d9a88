#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"

struct Dwarf;
struct Dwfl;
struct Dwfl_Module;
struct Elf;

namespace elf {

struct Range {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  [[nodiscard]] bool contains(std::uint64_t address) const {
    return begin <= address && address < end;
  }
};

struct Section {
  std::string_view name;
  std::size_t index = 0;
  std::uint32_t type = 0;   // SHT_*
  std::uint64_t flags = 0;  // SHF_*
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  std::uint32_t link = 0;
  std::uint32_t info = 0;

  [[nodiscard]] bool contains(std::uint64_t at) const { return at - address < size; }
};

/// A part of the file that the loader maps.
struct Segment {
  std::uint64_t address = 0;
  std::uint64_t offset = 0;
  std::uint64_t file_size = 0;
  bool executable = false;
  bool writable = false;
};

/// An ELF file, which may be compressed as modules are. All views into it live as long as it does.
/// One thread uses it at a time.
///
/// Addresses are those of the link. A module has none, so its sections are laid out at invented
/// ones, which its symbols and its DWARF share.
class File {
 public:
  /// Throws if the file cannot be read or is not ELF.
  explicit File(std::string path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  /// Null where the constructor would throw.
  [[nodiscard]] static std::shared_ptr<File> try_open(const std::string& path);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] unsigned machine() const { return machine_; }  // EM_*
  [[nodiscard]] bool is_64_bit_little_endian() const { return is_64_bit_little_endian_; }
  [[nodiscard]] bool is_relocatable() const { return module_ != nullptr; }
  /// In hex; empty if there is none.
  [[nodiscard]] std::string build_id() const;

  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
  [[nodiscard]] const Section* section(std::string_view name) const;
  /// The section that occupies `address` at run time, or null.
  [[nodiscard]] const Section* section_at(std::uint64_t address) const;
  /// Empty if the file leaves them out, as a detached debug file does its code.
  [[nodiscard]] std::string_view contents(const Section& section) const;
  /// The bytes from `address` on: `size` of them, or as many as its section has.
  [[nodiscard]] std::string_view bytes_at(std::uint64_t address, std::uint64_t size) const;

  [[nodiscard]] const std::vector<Segment>& segments() const { return segments_; }
  [[nodiscard]] std::optional<std::uint64_t> offset_of(std::uint64_t address) const;
  [[nodiscard]] std::optional<std::uint64_t> address_of(std::uint64_t offset) const;

  [[nodiscard]] bool has_dwarf() const;
  /// The file's own DWARF, opened on first use. Throws if it has none or it is damaged.
  [[nodiscard]] Dwarf* dwarf() const;
  [[nodiscard]] Elf* handle() const { return elf_; }

  /// Takes the pages under `bytes` out of this process's memory. They stay readable. Any thread
  /// may call this.
  void release(std::string_view bytes) const;

 private:
  void lay_out_module();
  void read_headers();
  [[noreturn]] void fail(std::string_view problem) const;

  std::string path_;
  base::Fd fd_;
  std::unique_ptr<Elf, int (*)(Elf*)> own_elf_;
  std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_;
  mutable std::unique_ptr<Dwarf, int (*)(Dwarf*)> own_dwarf_;
  Dwfl_Module* module_ = nullptr;
  Elf* elf_ = nullptr;
  std::string_view mapped_;  // Set only where the bytes are a clean mapping of the file.
  unsigned machine_ = 0;
  bool is_64_bit_little_endian_ = false;
  std::vector<Section> sections_;
  std::vector<Segment> segments_;
};

}  // namespace elf
