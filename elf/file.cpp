#include "elf/file.h"

#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <gelf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "elf/notes.h"

namespace elf {
namespace {

int no_debug_file(Dwfl_Module* /*module*/, void** /*data*/, const char* /*name*/,
                  Dwarf_Addr /*base*/, const char* /*file*/, const char* /*link*/,
                  GElf_Word /*crc*/, char** /*found*/) {
  return -1;
}

constexpr Dwfl_Callbacks kOffline = {.find_debuginfo = no_debug_file,
                                     .section_address = dwfl_offline_section_address};

}  // namespace

File::File(std::string path)
    : path_(std::move(path)),
      fd_(base::open_file(path_, O_RDONLY | O_NONBLOCK)),  // A FIFO must not hang us.
      own_elf_(nullptr, elf_end),
      session_(nullptr, dwfl_end),
      own_dwarf_(nullptr, dwarf_end) {
  struct stat status {};
  if (::fstat(fd_.get(), &status) != 0 || !S_ISREG(status.st_mode)) fail("is not a regular file");
  elf_version(EV_CURRENT);
  own_elf_.reset(elf_begin(fd_.get(), ELF_C_READ_MMAP, nullptr));
  if (elf_kind(own_elf_.get()) == ELF_K_ELF) {
    std::size_t size = 0;
    if (const char* start = elf_rawfile(own_elf_.get(), &size)) mapped_ = {start, size};
  } else {
    own_elf_.reset(dwelf_elf_begin(fd_.get()));  // Decompresses.
  }
  elf_ = own_elf_.get();
  GElf_Ehdr header;
  if (gelf_getehdr(elf_, &header) == nullptr) fail("is not an ELF file");
  machine_ = header.e_machine;
  is_64_bit_little_endian_ =
      header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_ident[EI_DATA] == ELFDATA2LSB;
  if (header.e_type == ET_REL) lay_out_module();
  read_headers();
  if (header.e_shoff != 0 && sections_.empty()) fail("is cut short: its section table is missing");
}

File::~File() = default;

std::shared_ptr<File> File::try_open(const std::string& path) {
  if (::access(path.c_str(), R_OK) != 0) return nullptr;  // Spares the usual case an exception.
  try {
    return std::make_shared<File>(path);
  } catch (const base::Error&) {
    return nullptr;
  }
}

void File::fail(std::string_view problem) const {
  throw base::Error({.message = fmt::format("{} {}", path_, problem)});
}

void File::lay_out_module() {
  mapped_ = {};
  own_elf_.reset();
  session_.reset(dwfl_begin(&kOffline));
  module_ = dwfl_report_offline(session_.get(), "", path_.c_str(), -1);
  dwfl_report_end(session_.get(), nullptr, nullptr);
  GElf_Addr bias = 0;
  elf_ = module_ == nullptr ? nullptr : dwfl_module_getelf(module_, &bias);
  if (elf_ == nullptr) fail(fmt::format("is damaged: {}", dwfl_errmsg(-1)));
}

void File::read_headers() {
  std::size_t names = 0;
  std::size_t count = 0;
  if (elf_getshdrstrndx(elf_, &names) != 0 || elf_getshdrnum(elf_, &count) != 0) {
    fail(fmt::format("is damaged: {}", elf_errmsg(-1)));
  }
  for (std::size_t index = 0; index < count; ++index) {
    GElf_Shdr header;
    if (gelf_getshdr(elf_getscn(elf_, index), &header) == nullptr) {
      fail(fmt::format("is damaged: {}", elf_errmsg(-1)));
    }
    const char* name = elf_strptr(elf_, names, header.sh_name);
    sections_.push_back({name == nullptr ? "" : name, index, header.sh_type, header.sh_flags,
                         header.sh_addr, header.sh_size, header.sh_link, header.sh_info});
  }
  GElf_Phdr header;
  for (int index = 0; gelf_getphdr(elf_, index, &header) != nullptr; ++index) {
    if (header.p_type != PT_LOAD) continue;
    segments_.push_back({header.p_vaddr, header.p_offset, header.p_filesz,
                         (header.p_flags & PF_X) != 0, (header.p_flags & PF_W) != 0});
  }
}

std::string File::build_id() const {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf_, &bytes);
  return size <= 0 ? "" : to_hex({static_cast<const char*>(bytes), static_cast<std::size_t>(size)});
}

const Section* File::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found == sections_.end() ? nullptr : &*found;
}

const Section* File::section_at(std::uint64_t address) const {
  const auto found = std::ranges::find_if(sections_, [&](const Section& section) {
    return (section.flags & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC && section.contains(address);
  });
  return found == sections_.end() ? nullptr : &*found;
}

std::string_view File::contents(const Section& section) const {
  const Elf_Data* data = elf_getdata(elf_getscn(elf_, section.index), nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

std::string_view File::bytes_at(std::uint64_t address, std::uint64_t size) const {
  const Section* holder = section_at(address);
  if (holder == nullptr) return {};
  const std::string_view bytes = contents(*holder);
  const std::uint64_t offset = address - holder->address;
  return offset < bytes.size() ? bytes.substr(offset, size) : std::string_view();
}

std::optional<std::uint64_t> File::offset_of(std::uint64_t address) const {
  for (const Segment& segment : segments_) {
    const std::uint64_t within = address - segment.address;
    if (within < segment.file_size) return segment.offset + within;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> File::address_of(std::uint64_t offset) const {
  for (const Segment& segment : segments_) {
    const std::uint64_t within = offset - segment.offset;
    if (within < segment.file_size) return segment.address + within;
  }
  return std::nullopt;
}

bool File::has_dwarf() const {
  return std::ranges::any_of(sections_, [](const Section& section) {
    return (section.name == ".debug_info" || section.name == ".zdebug_info") &&
           section.type != SHT_NOBITS;
  });
}

Dwarf* File::dwarf() const {
  if (module_ != nullptr) {
    Dwarf_Addr bias = 0;
    Dwarf* relocated = dwfl_module_getdwarf(module_, &bias);
    if (relocated == nullptr) fail(fmt::format("has damaged debuginfo: {}", dwfl_errmsg(-1)));
    return relocated;
  }
  if (!own_dwarf_) own_dwarf_.reset(dwarf_begin_elf(elf_, DWARF_C_READ, nullptr));
  if (!own_dwarf_) fail(fmt::format("has damaged debuginfo: {}", dwarf_errmsg(-1)));
  return own_dwarf_.get();
}

void File::release(std::string_view bytes) const {
  const auto start = reinterpret_cast<std::uintptr_t>(mapped_.data());
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(bytes.data()) - start;
  if (offset >= mapped_.size() || bytes.size() > mapped_.size() - offset) return;
  const std::uintptr_t slack = offset % static_cast<std::uintptr_t>(::getpagesize());
  ::madvise(const_cast<char*>(bytes.data()) - slack, bytes.size() + slack, MADV_DONTNEED);
}

}  // namespace elf
