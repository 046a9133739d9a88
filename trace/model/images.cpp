#include "trace/model/images.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "elf/build_id_cache.h"
#include "elf/locate.h"
#include "elf/notes.h"

namespace trace::model {
namespace {

constexpr std::string_view kKernelName = "[kernel.kallsyms]";
constexpr std::uint64_t kSmallestPage = 4096;

/// "libc.so.6"; "[nf_nat]" for ".../nf-nat.ko.xz"; "[JIT] tid 7" for "/tmp/perf-7.map".
std::string short_name(Image::Kind kind, std::string_view path) {
  std::string name(path.substr(path.starts_with('[') ? 0 : path.rfind('/') + 1));
  if (kind == Image::Kind::jit && name.starts_with("perf-")) {
    const std::size_t id = name.find('-') + 1;
    return "[JIT] tid " + name.substr(id, name.rfind('.') - id);
  }
  if (kind != Image::Kind::module) return name;
  if (const std::size_t end = name.rfind(".ko"); end != std::string::npos) {
    name = '[' + name.substr(0, end) + ']';
  }
  std::ranges::replace(name, '-', '_');
  return name;
}

/// Older recorders pad a build-id with zeros to 20 bytes.
bool is_same_build(std::string_view recorded, std::string_view actual) {
  return !actual.empty() && recorded.starts_with(actual) &&
         recorded.find_first_not_of('0', actual.size()) == std::string_view::npos;
}

/// The copy in the build-id cache, or "".
std::string cached(const Image& image) {
  return image.build_id.empty() ? "" : elf::BuildIdCache().find(image.build_id).value_or("");
}

void load_jit_map(Image& image) {
  // Anyone can write to /tmp.
  const base::Fd fd(::open(image.path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!fd || ::fstat(fd.get(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  image.symbols = Symbols::of_jit_map(base::read_all(fd.get(), image.path));
  image.placements = {{0, UINT64_MAX, 0}};
}

/// The loader puts a module's code first, section after section, apart from the init code.
std::vector<Image::Placement> place_module(const elf::File& file) {
  std::vector<Image::Placement> placements;
  std::uint64_t next = 0;
  for (const elf::Section& section : file.sections()) {
    GElf_Shdr header;
    if ((section.flags & SHF_EXECINSTR) == 0 || section.name.starts_with(".init") ||
        gelf_getshdr(elf_getscn(file.handle(), section.index), &header) == nullptr) {
      continue;
    }
    const std::uint64_t alignment = std::max<std::uint64_t>(header.sh_addralign, 1);
    next = (next + alignment - 1) / alignment * alignment;
    placements.push_back({next, section.size, section.address});
    next += section.size;
  }
  return placements;
}

/// kallsyms has no sizes, and perf names an address after the last of its symbols.
Symbols from_kallsyms(std::vector<Symbol> symbols) {
  for (std::size_t index = 0; index + 1 < symbols.size(); ++index) symbols[index].size = 0;
  return Symbols(std::move(symbols));
}

/// How far the kernel was moved from where `symbols` have it.
std::uint64_t slide(const Image& kernel, const std::vector<Symbol>& symbols) {
  const auto anchor = std::ranges::find(symbols, kernel.anchor, &Symbol::name);
  return anchor == symbols.end() || kernel.anchor_address == 0
             ? 0
             : kernel.anchor_address - anchor->address;
}

/// Spinning locks are taken in one section, and sleeping ones in the scheduler's.
std::vector<elf::Range> find_locking_text(const std::vector<Symbol>& symbols) {
  elf::Range spinning;
  elf::Range sleeping;
  for (const Symbol& symbol : symbols) {
    if (symbol.name == "__lock_text_start") spinning.begin = symbol.address;
    if (symbol.name == "__lock_text_end") spinning.end = symbol.address;
    if (symbol.name == "__sched_text_start") sleeping.begin = symbol.address;
    if (symbol.name == "__sched_text_end") sleeping.end = symbol.address;
  }
  return {spinning, sleeping};
}

void use_kallsyms(Image& kernel, const elf::Kallsyms& kallsyms) {
  const auto own = kallsyms.modules().find("");
  if (own == kallsyms.modules().end()) return;
  kernel.placements = {{slide(kernel, own->second), UINT64_MAX, 0}};
  kernel.locking_text = find_locking_text(own->second);
  kernel.symbols = from_kallsyms(own->second);
}

bool has_anchor(const elf::Kallsyms& kallsyms, const Image& kernel) {
  const auto own = kallsyms.modules().find("");
  return kallsyms.has_addresses() && own != kallsyms.modules().end() &&
         std::ranges::find(own->second, kernel.anchor, &Symbol::name) != own->second.end();
}

void use_vmlinux(Image& kernel, std::shared_ptr<elf::File> file) {
  std::vector<Symbol> symbols = elf::read_symbols(*file);
  kernel.placements = {{slide(kernel, symbols), UINT64_MAX, 0}};
  kernel.locking_text = find_locking_text(symbols);
  kernel.symbols = Symbols::of_file(std::move(symbols), *file, *file);
  if (kernel.path.starts_with('[')) kernel.path = file->path();
  if (file->has_dwarf()) kernel.debug_file = file;
  kernel.file = std::move(file);
}

const char* cure_for_nameless(const Image& image) {
  if (image.kind == Image::Kind::guest_kernel) return "pass --guestkallsyms or --guestvmlinux";
  if (image.kind == Image::Kind::kernel) {
    return "run as root on that kernel, or pass -k VMLINUX or --kallsyms FILE";
  }
  return "pass --symfs, or bring the files along with 'ktrace archive'";
}

}  // namespace

Images::Images(const data::Metadata& metadata, SymbolSources sources)
    : metadata_(metadata),
      sources_(std::move(sources)),
      kernel_(&get(Image::Kind::kernel, kKernelName)),
      guest_kernel_(&get(Image::Kind::guest_kernel, "[guest.kernel.kallsyms]")) {
  for (const std::string& path : {sources_.vmlinux, sources_.guest_vmlinux}) {
    if (!path.empty()) elf::File{path};
  }
  for (const std::string& path : {sources_.kallsyms, sources_.guest_kallsyms, sources_.symfs}) {
    if (!path.empty()) (void)base::open_file(path, O_RDONLY);
  }
}

const data::BuildId* Images::entry_for(std::string_view path) const {
  for (const data::BuildId& entry : metadata_.build_ids()) {
    // The kernel's entry bears the name of its vmlinux, if the recorder found one.
    const bool is_kernel = entry.cpu_mode == PERF_RECORD_MISC_KERNEL &&
                           entry.path.starts_with('/') &&
                           entry.path.find(".ko") == std::string::npos;
    if (entry.path == path || (path == kKernelName && is_kernel)) return &entry;
  }
  return nullptr;
}

std::string Images::recorded_build_id(std::string_view path) const {
  const data::BuildId* entry = entry_for(path);
  return entry != nullptr ? elf::to_hex(entry->id) : "";
}

Image& Images::get(Image::Kind kind, std::string_view path, std::string build_id,
                   std::uint64_t inode) {
  if (!sources_.tells_inodes_apart) inode = 0;
  std::unique_ptr<Image>& image = images_[{std::string(path), build_id, inode}];
  if (!image) {
    image = std::make_unique<Image>(
        Image{kind, std::string(path), short_name(kind, path), std::move(build_id)});
  }
  if (kind == Image::Kind::module) unsearched_modules_.push_back(image.get());
  return *image;
}

bool Images::is_running_kernel() const {
  const std::string build_id =
      kernel_->build_id.empty() ? recorded_build_id(kKernelName) : kernel_->build_id;
  if (!build_id.empty()) return is_same_build(build_id, elf::running_kernel_build_id());
  return kernel_release() == elf::running_release();
}

std::shared_ptr<elf::File> Images::open_first(const Image& image,
                                              const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored)) continue;
    std::shared_ptr<elf::File> file = elf::File::try_open(path);
    if (!file) continue;
    if (image.build_id.empty() || is_same_build(image.build_id, file->build_id())) return file;
    if (!path.starts_with("/proc/self/")) other_builds_.push_back(path);
  }
  return nullptr;
}

void Images::load(Image& image) {
  if (std::exchange(image.is_loaded, true)) return;
  // A pipe's build-ids may come after its maps.
  if (image.build_id.empty()) image.build_id = recorded_build_id(image.path);
  image.is_listed = !image.build_id.empty();
  if (image.build_id.empty() && image.kind == Image::Kind::kernel && is_running_kernel()) {
    image.build_id = elf::running_kernel_build_id();
  }
  if (!sources_.names_programs &&
      (image.kind == Image::Kind::file || image.kind == Image::Kind::jit)) {
    if (!image.build_id.empty() || image.kind == Image::Kind::jit) return;
    if (const auto file = open_first(image, {image.path})) image.build_id = file->build_id();
    return;
  }
  if (image.kind == Image::Kind::jit) return load_jit_map(image);
  if (image.kind == Image::Kind::generated) {
    // It is one function, which has the image's name.
    image.symbols = Symbols({{image.path, 0, UINT32_MAX, Symbol::Kind::function}});
    image.placements = {{0, UINT32_MAX, 0}};
    return;
  }
  if (image.kind == Image::Kind::module) {
    load_module(image);
  } else if (image.is_kernel_side()) {
    load_kernel(image);
  } else {
    load_file(image);
  }
  if (image.build_id.empty() && image.file) image.build_id = image.file->build_id();
  if (image.kind == Image::Kind::kernel && image.path.find("vmlinux") != std::string::npos)
    image.name = "[kernel.vmlinux]";
  if (image.symbols.empty()) nameless_.push_back(&image);
}

void Images::load_file(Image& image) {
  if (image.kind == Image::Kind::vdso) {
    const base::Fd own = elf::copy_own_vdso();
    const bool may_be_ours = !image.build_id.empty() || is_running_kernel();
    image.file = open_first(
        image, {cached(image), may_be_ours ? fmt::format("/proc/self/fd/{}", own.get()) : ""});
  } else {
    image.file = open_first(image, {cached(image), sources_.symfs + image.path});
  }
  if (!image.file) return;
  const elf::File& file = *image.file;
  image.debug_file =
      file.has_dwarf() ? image.file : elf::find_debug_file(file, {sources_.symfs}).file;
  for (const elf::Segment& segment : file.segments()) {
    image.placements.push_back({segment.offset, segment.file_size, segment.address});
  }
  const bool is_detached = image.debug_file && file.section(".symtab") == nullptr;
  const elf::File& named = is_detached ? *image.debug_file : file;
  image.symbols = Symbols::of_file(elf::read_symbols(named), named, file);
}

void Images::load_module(Image& image) {
  if (!image.build_id.empty() || is_running_kernel() || !sources_.symfs.empty()) {
    image.file = open_first(image, {cached(image), sources_.symfs + image.path});
  }
  if (image.file) {
    const std::string plain = image.path.substr(0, image.path.rfind(".ko")) + ".ko";
    image.debug_file = image.file->has_dwarf()
                           ? image.file
                           : elf::find_debug_file(*image.file, {sources_.symfs},
                                                  {sources_.symfs + "/usr/lib/debug" + plain})
                                 .file;
    const elf::File& file = image.debug_file ? *image.debug_file : *image.file;
    image.placements = place_module(file);
    image.symbols = Symbols::of_file(elf::read_symbols(file), file, file);
    return;
  }
  if (const std::vector<Symbol>* symbols = kallsyms_of(image)) {
    image.placements = {{0, UINT64_MAX, image.anchor_address}};
    image.symbols = from_kallsyms(*symbols);
  }
}

/// A module lies elsewhere after each loading, so kallsyms counts only if it has the same start.
const std::vector<Symbol>* Images::kallsyms_of(const Image& module) {
  const elf::Kallsyms* all = kallsyms();
  if (all == nullptr || module.name.size() < 2) return nullptr;
  const auto name = std::string_view(module.name).substr(1, module.name.size() - 2);  // No [ ].
  const auto own = all->modules().find(name);
  if (own == all->modules().end()) return nullptr;
  // The functions of its initialisation stay listed where they once lay, which may be lower.
  const auto is_at_start = [&](const Symbol& symbol) {
    return symbol.is_function() && symbol.address - module.anchor_address < kSmallestPage;
  };
  return std::ranges::any_of(own->second, is_at_start) ? &own->second : nullptr;
}

/// kallsyms has no sizes, and the next symbol may lie in another part of the module, with other
/// memory in between. Only the page on which a variable starts is sure to be the module's.
void Images::add_variables_of(Image& module) {
  const std::vector<Symbol>* symbols = kallsyms_of(module);
  if (symbols == nullptr) return;
  for (Symbol symbol : *symbols) {
    if (symbol.is_function()) continue;
    symbol.size = std::min(symbol.size, kSmallestPage - symbol.address % kSmallestPage);
    module_variables_.try_emplace(symbol.address, ModuleVariable{&module, symbol});
  }
}

const ModuleVariable* Images::module_variable_at(std::uint64_t address) {
  // Code reaches its data by 32-bit offsets. Other addresses are not worth reading kallsyms for.
  const auto is_within_reach = [address](const Image* module) {
    const auto distance = static_cast<std::int64_t>(address - module->anchor_address);
    return distance >= INT32_MIN && distance <= INT32_MAX;
  };
  if (std::ranges::any_of(unsearched_modules_, is_within_reach)) {
    for (Image* module : std::exchange(unsearched_modules_, {})) add_variables_of(*module);
  }
  const auto after = module_variables_.upper_bound(address);
  if (after == module_variables_.begin()) return nullptr;
  const ModuleVariable& variable = std::prev(after)->second;
  return address - variable.symbol.address < variable.symbol.size ? &variable : nullptr;
}

void Images::load_kernel(Image& image) {
  if (image.kind == Image::Kind::guest_kernel) {
    if (!sources_.guest_kallsyms.empty()) {
      guest_kallsyms_ = std::make_unique<elf::Kallsyms>(base::read_file(sources_.guest_kallsyms));
      use_kallsyms(image, *guest_kallsyms_);
    } else if (auto file = open_first(image, {sources_.guest_vmlinux})) {
      use_vmlinux(image, std::move(file));
    }
    return;
  }
  if (const data::BuildId* entry = entry_for(kKernelName)) image.path = entry->path;
  if (sources_.kallsyms.empty()) {
    std::shared_ptr<elf::File> file =
        open_first(image, {sources_.vmlinux, cached(image), sources_.symfs + image.path});
    if (!file) {
      file =
          elf::find_vmlinux(std::string(kernel_release()), image.build_id, {sources_.symfs}).file;
    }
    if (file) return use_vmlinux(image, std::move(file));
    // The kernel takes long to print its symbols. A copy from any boot of this build will do, since
    // the anchor tells how far they have moved.
    if (!kallsyms_ && image.anchor_address != 0) {
      kallsyms_copy_ =
          std::make_unique<elf::Kallsyms>(base::try_read_file(cached(image)).value_or(""));
      if (has_anchor(*kallsyms_copy_, image)) return use_kallsyms(image, *kallsyms_copy_);
    }
  }
  if (const elf::Kallsyms* all = kallsyms()) use_kallsyms(image, *all);
}

const elf::Kallsyms* Images::kallsyms() {
  if (kallsyms_) return kallsyms_->get();
  kallsyms_.emplace();
  for (const std::string& path :
       {sources_.kallsyms, std::string(is_running_kernel() ? "/proc/kallsyms" : ""),
        cached(*kernel_)}) {
    auto read = std::make_unique<elf::Kallsyms>(base::try_read_file(path).value_or(""));
    if (!read->has_addresses()) continue;
    kallsyms_ = std::move(read);
    break;
  }
  return kallsyms_->get();
}

std::vector<base::Diagnostic> Images::warnings() const {
  std::vector<base::Diagnostic> result;
  result.reserve(other_builds_.size() + 1);
  for (const std::string& path : other_builds_) {
    result.push_back({.message = path + " is not the build that was recorded, so it was not used"});
  }
  if (nameless_.empty()) return result;
  const bool lacks_kernel = std::ranges::count(nameless_, kernel_) != 0;
  const Image& first = lacks_kernel ? *kernel_ : *nameless_.front();
  const std::size_t others = nameless_.size() - 1;
  result.push_back({.message = fmt::format(
                        "no symbols were found for {}{}", lacks_kernel ? "the kernel" : first.path,
                        others > 0 ? " and " + base::counted(others, "other image") : ""),
                    .hint = cure_for_nameless(first)});
  return result;
}

}  // namespace trace::model
