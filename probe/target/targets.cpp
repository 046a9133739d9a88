#include "probe/target/targets.h"

#include <elf.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "elf/locate.h"
#include "elf/notes.h"
#include "probe/target/distribution.h"
#include "probe/target/find_files.h"

namespace probe {
namespace {

constexpr const char* kKernelBtf = "/sys/kernel/btf/vmlinux";

bool exists(const std::string& path) {
  return ::access(path.c_str(), F_OK) == 0;
}

std::shared_ptr<elf::File> open_code(const std::string& path) {
  auto file = std::make_shared<elf::File>(path);
  if (arch::find(file->machine()) == nullptr || !file->is_64_bit_little_endian())
    arch::refuse(path, file->machine());
  return file;
}

bool has_text(const elf::File& file) {
  const elf::Section* text = file.section(".text");
  return text == nullptr || text->type != SHT_NOBITS;
}

/// For functions whose addresses are unknown.
void invent_addresses(Target::Parts& parts, std::vector<elf::Symbol> functions) {
  constexpr std::uint64_t kSize = 1 << 20;
  if (functions.empty()) return;
  std::uint64_t address = 0;
  for (elf::Symbol& function : functions) {
    address += kSize;
    function = {function.name, address, kSize, elf::Symbol::Kind::function, function.binding};
  }
  parts.has_addresses = false;
  parts.symbols = elf::SymbolTable(std::move(functions));
}

void invent_symbols_from_btf(Target::Parts& parts) {
  std::vector<elf::Symbol> functions;
  for (const std::string_view name : parts.btf->function_names()) functions.push_back({name});
  invent_addresses(parts, std::move(functions));
}

void take_symbols(Target::Parts& parts, const elf::Kallsyms& kallsyms, std::string_view module) {
  const auto found = kallsyms.modules().find(module);
  if (found == kallsyms.modules().end()) return;
  std::vector<elf::Symbol> symbols = found->second;
  if (kallsyms.has_addresses()) {
    parts.symbols = elf::SymbolTable(std::move(symbols));
    return;
  }
  std::erase_if(symbols, [](const elf::Symbol& symbol) { return !symbol.is_function(); });
  invent_addresses(parts, std::move(symbols));
}

/// Whether the module's BTF builds on a digest of the kernel's types that it carries itself, as
/// that of an external module does. Only the kernel's loader fits it to the real ones.
bool has_distilled_btf(const Target::Parts& module) {
  return module.code && module.code->section(".BTF.base") != nullptr;
}

std::string module_debuginfo_hint(const Target::Parts& module) {
  std::string cure = "install the kernel's debuginfo, or pass the unstripped module with -m PATH";
  if (module.btf || module.debug_file) return cure;
  if (has_distilled_btf(module) && !module.is_running)
    return "its BTF is distilled, and can be used only once the module is loaded; or " + cure;
  if (module.is_running && exists(kKernelBtf))
    return cure + "; it has no BTF either, which takes CONFIG_DEBUG_INFO_BTF_MODULES";
  return cure;
}

/// The value of `key` in a module's .modinfo.
std::string module_info(const elf::File& file, std::string_view key) {
  const elf::Section* section = file.section(".modinfo");
  if (section == nullptr) return {};
  for (const std::string_view item : base::split(file.contents(*section), '\0')) {
    if (item.starts_with(key) && item.substr(key.size()).starts_with('=')) {
      return std::string(item.substr(key.size() + 1));
    }
  }
  return {};
}

std::string release_of(const Target::Parts& kernel) {
  const std::vector<elf::Symbol> banners = kernel.symbols.named("linux_banner");
  if (banners.empty()) return {};
  // "Linux version 6.1.0 ...". A global symbol comes last.
  const auto words = base::words(kernel.code->bytes_at(banners.back().address, 128));
  return words.size() > 2 ? std::string(words[2]) : "";
}

std::string kernel_debuginfo_hint(const std::string& release) {
  return cures_for(release).debuginfo + "; or set DEBUGINFOD_URLS, or pass -k VMLINUX";
}

/// bpftrace and kprobe_events write the kind of a probe where a spec has the module.
const char* missing_module_hint(std::string_view name) {
  if (name == "kprobe" || name == "k" || name == "kfunc" || name == "fentry" || name == "p")
    return "a spec begins with its function, as in 'vfs_read count'";
  if (name == "kretprobe" || name == "kr" || name == "kretfunc" || name == "fexit" || name == "r")
    return "a return is written as 'vfs_read%return $retval'";
  return "give the path of its .ko file with -m";
}

/// BTF has no build-id, so it is held against the running kernel's own, if that has any.
std::unique_ptr<dwarf::Btf> open_kernel_btf(const std::string& path, const TargetChoice& choice) {
  auto btf = std::make_unique<dwarf::Btf>(path);
  if (choice.is_offline || path == kKernelBtf || !exists(kKernelBtf)) return btf;
  if (const auto name = btf->find_disagreement(dwarf::Btf(kKernelBtf))) {
    fail({},
         fmt::format("{} is of another build than the running kernel: it lays out '{}' differently",
                     path, *name),
         "leave out --btf, since this kernel has its own");
  }
  return btf;
}

}  // namespace

void Targets::warn_of_other_builds(const std::vector<std::string>& paths, std::string_view whose) {
  for (const std::string& path : paths) {
    warnings_.push_back(
        {.message = fmt::format("{} is not used: it is of another build than {}", path, whose)});
  }
}

const elf::Kallsyms& Targets::kallsyms() {
  if (!kallsyms_)
    kallsyms_ = std::make_unique<elf::Kallsyms>(base::try_read_file("/proc/kallsyms").value_or(""));
  return *kallsyms_;
}

void Targets::describe_given_kernel(Target::Parts& parts) {
  const std::string& path = choice_.vmlinux;
  const std::shared_ptr<elf::File> file = open_code(path);
  if (file->is_relocatable())
    fail({}, path + " is a module or an object file, not a kernel", "pass it with -m");
  const std::string running = std::exchange(parts.image.build_id, file->build_id());
  parts.is_running = !running.empty() && running == parts.image.build_id;
  if (!parts.is_running && !choice_.is_offline) {
    fail({},
         fmt::format("{} is of another build than the running kernel: its build-id is {}, not {}",
                     path, parts.image.build_id.empty() ? "missing" : parts.image.build_id,
                     running.empty() ? "known" : running),
         kernel_debuginfo_hint(parts.release) + "; or add -n to only print the definitions");
  }
  parts.machine = file->machine();
  parts.code = file;
  parts.symbols = elf::SymbolTable(file);
  parts.debug_file =
      file->has_dwarf() ? file : elf::find_debug_file(*file, {.progress = choice_.progress}).file;
  if (parts.symbols.empty() && parts.debug_file) parts.symbols = elf::SymbolTable(parts.debug_file);
  if (parts.symbols.empty())
    fail({}, path + " has no symbols", "pass the vmlinux with debuginfo, not a boot image");
  if (!parts.is_running) parts.release = release_of(parts);
  if (!parts.debug_file && !parts.btf && file->section(".BTF") != nullptr)
    parts.btf = std::make_unique<dwarf::Btf>(path);
}

void Targets::describe_running_kernel(Target::Parts& parts) {
  parts.machine = arch::running().machine;
  if (parts.btf && choice_.is_offline) {  // It may be any kernel's.
    parts.image.build_id.clear();
    invent_symbols_from_btf(parts);
    return;
  }
  parts.is_running = true;
  const elf::Found found = parts.btf ? elf::Found()
                                     : elf::find_vmlinux(parts.release, parts.image.build_id,
                                                         {.progress = choice_.progress});
  if (found.file) {
    parts.code = parts.debug_file = found.file;
    parts.symbols = elf::SymbolTable(found.file);
    return;
  }
  warn_of_other_builds(found.other_builds, "the running kernel");
  if (!parts.btf && exists(kKernelBtf)) parts.btf = std::make_unique<dwarf::Btf>(kKernelBtf);
  take_symbols(parts, kallsyms(), "");
  if (parts.symbols.empty() && parts.btf) invent_symbols_from_btf(parts);
  if (parts.symbols.empty()) {
    fail({}, "the running kernel has no debuginfo, no BTF and no /proc/kallsyms",
         parts.no_debuginfo_hint);
  }
}

Target& Targets::kernel() {
  if (kernel_) return *kernel_;
  Target::Parts parts{.image = {.build_id = elf::running_kernel_build_id()},
                      .release = elf::running_release()};
  parts.no_debuginfo_hint =
      choice_.btf.empty() ? kernel_debuginfo_hint(parts.release) : "leave out --btf";
  if (!choice_.btf.empty()) parts.btf = open_kernel_btf(choice_.btf, choice_);
  if (choice_.vmlinux.empty()) {
    describe_running_kernel(parts);
  } else {
    describe_given_kernel(parts);
  }
  if (!choice_.btf.empty()) parts.debug_file.reset();
  parts.kallsyms = [this]() -> const elf::Kallsyms& { return kallsyms(); };
  kernel_ = std::make_unique<Target>(std::move(parts));
  return *kernel_;
}

void Targets::read_module_file(Target::Parts& parts, const std::string& path) {
  const std::shared_ptr<elf::File> file = open_code(path);
  if (!file->is_relocatable())
    fail({}, path + " is not a kernel module", "pass a program or library with -x");
  if (const std::string name = module_info(*file, "name"); !name.empty()) parts.image.name = name;
  const std::string magic = module_info(*file, "vermagic");
  if (!magic.empty()) parts.release = magic.substr(0, magic.find(' '));
  parts.machine = file->machine();
  parts.image.build_id = file->build_id();
  parts.code = file;
  if (file->has_dwarf()) {
    parts.debug_file = file;
  } else {
    // Distributions keep the debuginfo under the name of the uncompressed, installed module.
    std::vector<std::string> places;
    for (const std::string& each :
         {path, find_module(parts.image.name, parts.release).value_or(ModuleFile()).path}) {
      const std::string plain = "/usr/lib/debug" + each.substr(0, each.rfind(".ko")) + ".ko";
      if (!each.empty() && std::ranges::count(places, plain) == 0)
        places.insert(places.end(), {plain, plain + ".debug"});
    }
    const elf::Found found = elf::find_debug_file(*file, {.progress = choice_.progress}, places);
    if (!found.file) warn_of_other_builds(found.other_builds, path);
    parts.debug_file = found.file;
    if (found.file && has_text(*found.file)) parts.code = found.file;
  }
  parts.symbols = elf::SymbolTable(parts.debug_file ? parts.debug_file : parts.code);
}

void Targets::read_module_btf(Target::Parts& parts) {
  const std::string loaded = "/sys/kernel/btf/" + parts.image.name;
  const bool in_file =
      parts.code && parts.code->section(".BTF") != nullptr && !has_distilled_btf(parts);
  // A module's BTF means something only on top of its own kernel's.
  const bool is_own = choice_.vmlinux.empty() && parts.release == elf::running_release();
  const std::string base = !choice_.btf.empty() ? choice_.btf
                           : is_own             ? kKernelBtf
                                                : choice_.vmlinux;
  const bool use_loaded = parts.is_running && exists(loaded);
  if ((!in_file && !use_loaded) || !exists(base)) return;
  if (!module_base_) module_base_ = open_kernel_btf(base, choice_);
  parts.btf =
      std::make_unique<dwarf::Btf>(use_loaded ? loaded : parts.code->path(), module_base_.get());
}

Target& Targets::module(const Word& name_or_path) {
  const std::string& typed = name_or_path.text;
  if (const auto known = modules_.find(typed); known != modules_.end()) return *known->second;
  const bool is_path = typed.find_first_of("/.") != std::string::npos;
  const std::string file_name = std::filesystem::path(typed).filename();
  Target::Parts parts{.image = {Image::Kind::module, file_name.substr(0, file_name.find('.'))}};
  std::string& name = parts.image.name;
  std::ranges::replace(name, '-', '_');
  if (name == "vmlinux" || name == "kernel") return kernel();
  parts.release = choice_.vmlinux.empty() ? elf::running_release() : kernel().release();
  const auto found = is_path ? ModuleFile{typed} : find_module(name, parts.release);
  if (found && found->path.empty()) return kernel();
  if (found) read_module_file(parts, found->path);
  if (!base::is_identifier('_' + name))
    fail(name_or_path.span, fmt::format("'{}' is not the name of a module", name));

  const bool is_for_here =
      parts.release == elf::running_release() && (choice_.vmlinux.empty() || kernel().is_running());
  const std::string loaded_id = is_for_here ? elf::loaded_module_build_id(name) : "";
  const bool is_stale = found && !loaded_id.empty() && loaded_id != parts.image.build_id;
  if (!choice_.is_offline && is_path && (is_stale || !is_for_here)) {
    fail({},
         is_stale ? fmt::format("{} is of another build than the loaded module {}", typed, name)
                  : fmt::format("{} was built for kernel {}, not {}", typed, parts.release,
                                elf::running_release()),
         "pass the module that runs, or add -n to only print the definitions");
  }
  parts.is_running =
      is_for_here && exists("/sys/module/" + name + "/initstate") && !(is_stale && is_path);
  if (!found || (is_stale && !is_path)) {
    if (!parts.is_running) {
      fail(name_or_path.span, fmt::format("kernel {} has no module '{}'", parts.release, name),
           missing_module_hint(name));
    }
    if (found) warn_of_other_builds({found->path}, "the loaded module");
    parts = {.image = {Image::Kind::module, name, loaded_id},
             .machine = arch::running().machine,
             .is_running = true,
             .release = parts.release};
    take_symbols(parts, kallsyms(), parts.image.name);
  }
  if (!choice_.btf.empty()) parts.debug_file.reset();
  if (!parts.debug_file) read_module_btf(parts);
  parts.no_debuginfo_hint = module_debuginfo_hint(parts);
  parts.kallsyms = [this]() -> const elf::Kallsyms& { return kallsyms(); };
  parts.kernel = [this, is_for_here]() -> Target& {
    if (!is_for_here && choice_.vmlinux.empty())
      fail({}, "the module's kernel is needed too", "pass it with -k VMLINUX");
    return kernel();
  };
  return *(modules_[typed] = std::make_unique<Target>(std::move(parts)));
}

/// After an upgrade, a process goes on running the file that `path` used to name.
std::string Targets::file_that_tasks_run(const std::string& path, const std::string& root) {
  if (root.empty() && path.starts_with("/proc/")) return path;
  for (const pid_t task : choice_.tasks) {
    const std::optional<MappedCopy> copy = find_mapped_copy(task, path.substr(root.size()));
    if (!copy || copy->is_current) continue;
    if (copy->earlier.empty()) {
      warnings_.push_back({.message = fmt::format("task {} runs {} and has not loaded {}, so there "
                                                  "are no hits until it or a child does",
                                                  task, copy->program, path),
                           .hint = fmt::format("its own program is -x /proc/{}/exe", task)});
    } else if (choice_.tasks.size() == 1) {
      warnings_.push_back(
          {.message = fmt::format(
               "{} was replaced after task {} loaded it, so the old file is probed", path, task)});
      return copy->earlier;
    } else {
      warnings_.push_back(
          {.message = fmt::format(
               "{} was replaced after task {} loaded it, so that task makes no hits", path, task),
           .hint = fmt::format("the old file is -x {}", copy->earlier)});
    }
  }
  return path;
}

Target& Targets::program() {
  if (program_) return *program_;
  const std::string root =
      choice_.namespace_of ? fmt::format("/proc/{}/root", *choice_.namespace_of) : "";
  if (!root.empty() && ::access((root + '/').c_str(), X_OK) != 0) {
    const int code = errno;
    throw base::system_error(
        code, fmt::format("cannot see the files of process {}", *choice_.namespace_of),
        code == ENOENT ? "--target-ns takes the id of a running process" : "run as root");
  }
  const std::string path = file_that_tasks_run(find_binary(choice_.binary, root), root);
  const std::shared_ptr<elf::File> file = open_code(path);
  if (file->is_relocatable())
    fail({}, path + " is a module or an object file", "pass a module with -m");
  if (!has_text(*file)) {
    fail({}, path + " holds only debuginfo, so a probe in it would never fire",
         "pass the program or library itself, which leads to its debuginfo");
  }
  if (!choice_.is_offline && file->machine() != arch::running().machine) {
    fail({}, path + " is for another architecture than this machine's",
         "add -n to only print the definitions");
  }
  Target::Parts parts{.image = {Image::Kind::program, path, file->build_id()},
                      .machine = file->machine(),
                      .code = file};
  parts.no_debuginfo_hint = "compile it with -g, install its debug package, or set DEBUGINFOD_URLS";
  if (!choice_.btf.empty()) {
    parts.btf = std::make_unique<dwarf::Btf>(choice_.btf);
  } else if (file->has_dwarf()) {
    parts.debug_file = file;
  } else {
    const elf::Found found = elf::find_debug_file(*file, {root, choice_.progress});
    if (!found.file) warn_of_other_builds(found.other_builds, path);
    parts.debug_file = found.file;
    if (!found.file && file->section(".BTF") != nullptr)
      parts.btf = std::make_unique<dwarf::Btf>(path);
  }
  if (parts.debug_file) parts.symbols = elf::SymbolTable(parts.debug_file);
  if (parts.symbols.empty()) parts.symbols = elf::SymbolTable(file);
  program_ = std::make_unique<Target>(std::move(parts));
  return *program_;
}

Target& Targets::chosen() {
  if (!choice_.binary.empty()) return program();
  return choice_.module.empty() ? kernel() : module({choice_.module, {}});
}

Target& Targets::of(const Point& point) {
  if (point.kind == Point::Kind::tracepoint) {
    if (!choice_.binary.empty()) fail(point.span, "a tracepoint is the kernel's", "leave out -x");
    const std::string caller = "__traceiter_" + point.name.text;
    const bool is_in_module =
        point.provider.text != "syscalls" && chosen().symbols().named(caller).empty();
    return is_in_module ? of({.name = {caller, point.name.span}}) : chosen();
  }
  if (point.module) {
    if (!choice_.binary.empty()) {
      fail(point.module.span, "a program has no modules",
           "write a namespace or class with two colons");
    }
    std::string name = point.module.text;
    std::ranges::replace(name, '-', '_');
    return !choice_.module.empty() && chosen().image().name == name ? chosen()
                                                                    : module(point.module);
  }
  Target& usual = chosen();
  const std::string& name = point.name.text;
  if (usual.image().kind != Image::Kind::kernel || !usual.is_running() ||
      point.kind != Point::Kind::function)
    return usual;
  const bool is_glob = names_many(point);
  const auto matches = [&](const elf::Symbol& symbol) {
    return symbol.is_function() &&
           (is_glob ? base::glob_match(name, symbol.name)
                    : symbol.name == name || elf::source_name(symbol.name) == name);
  };
  if (is_glob ? std::ranges::any_of(usual.symbols().all(), matches)
              : !usual.symbols().family(elf::source_name(name)).empty())
    return usual;
  if (usual.debug_info() != nullptr && !usual.debug_info()->index().instances(name).empty())
    return usual;
  std::vector<std::string> holders;
  for (const auto& [holder, symbols] : kallsyms().modules()) {
    if (!holder.empty() && std::ranges::any_of(symbols, matches)) holders.emplace_back(holder);
  }
  if (holders.size() > 1) {
    fail(point.name.span,
         fmt::format("the modules {} and {} both have '{}'", holders[0], holders[1], name),
         fmt::format("choose one, as in {}:{}", holders[0], name));
  }
  return holders.empty() ? usual : module({holders[0], point.name.span});
}

}  // namespace probe
