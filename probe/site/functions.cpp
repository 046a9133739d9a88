#include "probe/site/functions.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "arch/callers.h"
#include "base/suggest.h"
#include "base/text.h"
#include "elf/demangle.h"
#include "probe/site/system_calls.h"

namespace probe {
namespace {

bool is_mangled(std::string_view name) {
  return name.starts_with("_Z") || name.starts_with("_R");
}

constexpr std::size_t kMostFilesShown = 8;

using ParameterWords = std::vector<std::string>;

/// Takes out what two spellings of one type may differ in.
void normalize(ParameterWords& words) {
  if (words == ParameterWords{"void"}) words.clear();
  const auto implies_int = [](const std::string& each) {
    return each == "unsigned" || each == "long" || each == "short";
  };
  if (std::ranges::any_of(words, implies_int)) std::erase(words, "int");
  std::erase(words, "struct");
  std::ranges::sort(words);
}

/// The words of each parameter, in a form in which "const char *" equals "char const*".
std::vector<ParameterWords> parameter_words(std::string_view signature, bool with_scopes) {
  std::vector<ParameterWords> parameters(1);
  std::string word;
  int depth = 0;
  for (const char c : signature.substr(1, signature.rfind(')'))) {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_') {
      word += c;
      continue;
    }
    const bool is_scope = c == ':';
    if (!word.empty() && (with_scopes || !is_scope)) parameters.back().push_back(word);
    word.clear();
    if (c == '<' || c == '(') ++depth;
    if (c == '>' || c == ')') --depth;
    if (c == ',' && depth == 0) parameters.emplace_back();
    if (c == '*' || c == '&') parameters.back().emplace_back(1, c);
  }
  std::ranges::for_each(parameters, normalize);
  return parameters;
}

/// "(int, char const*) const" from a mangled name; empty if it has none.
std::string signature_in(std::string_view symbol) {
  const std::string whole = elf::demangle(elf::source_name(symbol), elf::Parameters::show);
  int depth = 0;
  for (std::size_t at = whole.size(); at-- > 0;) {
    if (whole[at] == ')') ++depth;
    if (whole[at] == '(' && --depth == 0) return whole.substr(at);
  }
  return {};
}

class Finder {
 public:
  Finder(const Point& point, const SiteSearch& search)
      : point_(point), search_(search), target_(search.target), info_(search.target.debug_info()) {}

  NamedFunction by_name();
  std::vector<NamedFunction> by_glob();

 private:
  [[nodiscard]] std::vector<std::string> spellings(const dwarf::Instance& instance) const;
  [[nodiscard]] std::vector<std::string> signatures(const dwarf::Instance& instance) const;
  [[nodiscard]] std::vector<elf::Symbol> symbols_named(const std::string& name) const;
  void add_implementations(NamedFunction& function, const elf::Symbol& resolver,
                           std::set<std::uint64_t>& taken) const;
  void add_symbols(NamedFunction& function, const std::vector<elf::Symbol>& symbols) const;
  void keep_file(NamedFunction& function, std::set<std::string>& others) const;
  void keep_signature(NamedFunction& function) const;
  [[nodiscard]] std::string system_call_hint() const;
  [[nodiscard]] std::string spelling_hint() const;
  [[noreturn]] void fail_unknown() const;
  [[nodiscard]] std::map<std::string, NamedFunction> instances_by_glob(
      const std::function<bool(std::string_view)>& is_wanted) const;
  void warn_of_inline_only(const std::set<std::string_view>& names) const;
  [[nodiscard]] bool matches_glob(std::string_view name) const;

  const Point& point_;
  const SiteSearch& search_;
  Target& target_;
  dwarf::DebugInfo* info_;
};

/// Rust's debuginfo says "{impl#0}" where its symbols and its source name the type.
std::vector<std::string> Finder::spellings(const dwarf::Instance& instance) const {
  std::vector<std::string> names = {info_->index().qualified_name(instance.die)};
  if (const std::string_view linkage = instance.die.linkage_name(); !linkage.empty()) {
    names.push_back(source_spelling({.name = linkage}));
  }
  return names;
}

std::vector<std::string> Finder::signatures(const dwarf::Instance& instance) const {
  std::string declared;
  for (const dwarf::Die& parameter : dwarf::variables_in(instance.die.origin())) {
    if (parameter.tag() != DW_TAG_formal_parameter || parameter.flag(DW_AT_artificial)) continue;
    declared += (declared.empty() ? "" : ", ") + spell(info_->type_of(parameter));
  }
  const std::string mangled = signature_in(instance.die.linkage_name());
  declared = fmt::format("({}){}", declared, mangled.ends_with(" const") ? " const" : "");
  if (mangled.empty()) return {declared};
  return {mangled, declared};
}

std::vector<elf::Symbol> Finder::symbols_named(const std::string& name) const {
  const elf::SymbolTable& table = target_.symbols();
  // A symbol with its suffix is meant exactly.
  if (elf::source_name(name) != name) return table.named(name);
  std::vector<elf::Symbol> found = table.family(name);
  std::erase_if(found, [](const elf::Symbol& symbol) { return !is_way_in(symbol); });
  if (!target_.is_program() && !found.empty()) return found;
  const std::string_view own = dwarf::without_template_arguments(dwarf::last_component(name));
  const bool is_spelt_out = base::is_identifier(own) && !own.starts_with("operator");
  if (is_spelt_out && !table.may_mention(own)) return found;
  for (const elf::Symbol& symbol : table.all()) {
    if (!is_mangled(symbol.name) ||
        (is_spelt_out && symbol.name.find(own) == std::string_view::npos))
      continue;
    if (is_way_in(symbol) && dwarf::names_match(name, source_spelling(symbol)))
      found.push_back(symbol);
  }
  return found;
}

/// The symbol of an IFUNC is that of a resolver, which runs once and returns the code that calls
/// reach. `taken` has the addresses that the function has already.
void Finder::add_implementations(NamedFunction& function, const elf::Symbol& resolver,
                                 std::set<std::uint64_t>& taken) const {
  std::erase_if(function.instances, [&](const dwarf::Instance& each) {
    return call_address(each.die, target_) == resolver.address;
  });
  const elf::Range code{resolver.address, resolver.address + resolver.size};
  for (const std::uint64_t address : arch::addresses_taken(*target_.code(), code)) {
    if (target_.is_live_code(address) && taken.insert(address).second)
      function.symbols.push_back({resolver.name, address, 0, elf::Symbol::Kind::function});
  }
  if (function.symbols.empty() && !names_many(point_)) {
    fail(point_.name.span,
         fmt::format("'{}' is an IFUNC, and its resolver names no code of {}", resolver.name,
                     target_.title()),
         "probe the function that it resolves to");
  }
}

/// Adds those that do not stand for one of the function's instances.
void Finder::add_symbols(NamedFunction& function, const std::vector<elf::Symbol>& symbols) const {
  std::set<std::uint64_t> taken;
  for (const dwarf::Instance& instance : function.instances) {
    if (!instance.is_inlined()) taken.insert(call_address(instance.die, target_));
  }
  for (const elf::Symbol& symbol : symbols) {
    if (symbol.kind == elf::Symbol::Kind::indirect_function) {
      add_implementations(function, symbol, taken);
    } else if (symbol.is_function() && taken.insert(symbol.address).second) {
      function.symbols.push_back(symbol);
    }
  }
}

void Finder::keep_file(NamedFunction& function, std::set<std::string>& others) const {
  dwarf::DebugInfo& info = target_.require_debug_info(point_.file.span, "@FILE");
  const auto is_elsewhere = [&](const dwarf::Die& die) {
    const dwarf::SourceFile* file = info.lines().file_of(die);
    const std::string unit(die.unit().name());
    if (file != nullptr) others.insert(file->path);
    return !(file != nullptr && file->is_named(point_.file.text)) &&
           !dwarf::SourceFile{unit, unit}.is_named(point_.file.text);
  };
  std::erase_if(function.instances, [&](const auto& each) { return is_elsewhere(each.die); });
  std::erase_if(function.symbols, [&](const auto& each) {
    return is_elsewhere(function_described_at(each.address, target_));
  });
}

void Finder::keep_signature(NamedFunction& function) const {
  const std::string& typed = point_.signature.text;
  std::set<std::string> offered;
  bool with_scopes = true;
  const auto fits = [&](const std::vector<std::string>& forms) {
    offered.insert(function.name + forms.front());
    return std::ranges::any_of(forms, [&](const std::string& form) {
      return !form.empty() &&
             parameter_words(form, with_scopes) == parameter_words(typed, with_scopes) &&
             (!typed.ends_with("const") || form.ends_with("const"));
    });
  };
  // "put(Key)" also means put(app::Key), unless there is a put(Key).
  for (const bool is_exact : {true, false}) {
    with_scopes = is_exact;
    NamedFunction kept = function;
    std::erase_if(kept.instances, [&](const auto& each) { return !fits(signatures(each)); });
    std::erase_if(kept.symbols, [&](const auto& each) { return !fits({signature_in(each.name)}); });
    if (kept.instances.empty() && kept.symbols.empty()) continue;
    function = kept;
    return;
  }
  if (typed != "()") {  // That is how prose marks any function.
    fail(point_.signature.span, fmt::format("no '{}' has these parameters", function.name),
         fmt::format("leave them out, or write the types alone: {}", fmt::join(offered, " or ")));
  }
}

/// For "openat" and "sys_openat". Empty if there is no such system call.
std::string Finder::system_call_hint() const {
  const std::optional<std::string> function = system_call_function(point_.name.text, target_);
  return function ? fmt::format("the system call is '{}'", *function) : "";
}

std::string Finder::spelling_hint() const {
  const std::string_view own = dwarf::last_component(point_.name.text);
  std::vector<std::string_view> known;
  if (info_ != nullptr) {
    known = info_->index().names(dwarf::NameKind::function);
    if (const auto& missing = info_->units().missing_files(); !missing.empty())
      return fmt::format("part of the debuginfo is missing: {}", missing.front());
    const std::vector<dwarf::Instance> in_other_scopes = info_->index().instances(own);
    if (own != point_.name.text && !in_other_scopes.empty())
      return fmt::format("did you mean '{}'?", spellings(in_other_scopes.front()).back());
  }
  for (const elf::Symbol& symbol : target_.symbols().all()) {
    if (is_way_in(symbol)) known.push_back(elf::source_name(symbol.name));
  }
  if (std::string hint = base::did_you_mean(own, known); !hint.empty()) return hint;
  if (info_ == nullptr)
    return "an inlined or stripped function needs debuginfo: " + target_.no_debuginfo_hint();
  if (target_.image().kind == Image::Kind::kernel)
    return "if it belongs to a module that is not loaded, name that with -m";
  return {};
}

void Finder::fail_unknown() const {
  const auto& [name, span] = point_.name;
  const std::string system_call = system_call_hint();
  const std::vector<elf::Symbol> symbols = target_.symbols().named(name);
  if (!symbols.empty() && !symbols[0].is_function()) {
    fail(span, fmt::format("'{}' is not a function", name),
         system_call.empty() ? "a variable goes after the function, as in 'FUNC " + name + "'"
                             : system_call);
  }
  if (info_ != nullptr &&
      std::ranges::binary_search(info_->index().names(dwarf::NameKind::function), name)) {
    fail(span, fmt::format("'{}' was optimized away: it has no code in {}", name, target_.title()));
  }
  fail(span, fmt::format("{} has no function '{}'", target_.title(), name),
       system_call.empty() ? spelling_hint() : system_call);
}

NamedFunction Finder::by_name() {
  const std::string& name = point_.name.text;
  NamedFunction function{.name = name};
  if (info_ != nullptr) {
    const std::string_view own = dwarf::without_template_arguments(dwarf::last_component(name));
    function.instances = info_->index().instances(own);
    std::erase_if(function.instances, [&](const dwarf::Instance& instance) {
      const auto matches = [&](const std::string& each) { return dwarf::names_match(name, each); };
      return !target_.is_live_code(instance.function.entry().value_or(0)) ||
             (own != name && std::ranges::none_of(spellings(instance), matches));
    });
  }
  add_symbols(function, symbols_named(name));
  if (function.instances.empty() && function.symbols.empty()) fail_unknown();
  if (point_.file) {
    std::set<std::string> others;
    keep_file(function, others);
    if (function.instances.empty() && function.symbols.empty()) {
      std::vector<std::string> shown(others.begin(), others.end());
      shown.resize(std::min<std::size_t>(shown.size(), kMostFilesShown));
      fail(point_.file.span, fmt::format("'{}' is not defined in {}", name, point_.file.text),
           fmt::format("it is defined in {}", fmt::join(shown, ", ")));
    }
  }
  if (point_.signature) keep_signature(function);
  return function;
}

/// A glob without "::" is for the last part of a name.
bool Finder::matches_glob(std::string_view name) const {
  const std::string& glob = point_.name.text;
  if (glob.find("::") == std::string::npos)
    return base::glob_match(glob, dwarf::last_component(name));
  return base::glob_match(glob, name) || base::glob_match("*::" + glob, name);
}

/// `is_wanted` is asked about the last part of each name that may match.
std::map<std::string, NamedFunction> Finder::instances_by_glob(
    const std::function<bool(std::string_view)>& is_wanted) const {
  std::map<std::string, NamedFunction> found;
  if (info_ == nullptr) return found;
  // The index has only the last part of each name.
  const std::string& glob = point_.name.text;
  const bool is_qualified = glob.find("::") != std::string::npos;
  const auto may_match = [&](std::string_view own) {
    return (is_qualified || base::glob_match(glob, own)) && is_wanted(own);
  };
  const auto matches = [&](const std::string& name) { return matches_glob(name); };
  for (const auto& [own, instances] : info_->index().instances_if(may_match)) {
    for (const dwarf::Instance& instance : instances) {
      const std::vector<std::string> names = spellings(instance);
      if (is_qualified && std::ranges::none_of(names, matches)) continue;
      if (target_.is_live_code(instance.function.entry().value_or(0)))
        found[names.back()].instances.push_back(instance);
    }
  }
  return found;
}

void Finder::warn_of_inline_only(const std::set<std::string_view>& names) const {
  if (search_.no_inlines || point_.is_return) return;
  const auto example = std::ranges::find_if(
      names, [&](std::string_view name) { return !info_->index().instances(name).empty(); });
  if (example == names.end()) return;
  search_.warnings.push_back(
      {.message = fmt::format("'{}' leaves out the functions that exist only inlined, such as {}",
                              point_.name.text, *example),
       .hint = "name such a function to probe its copies"});
}

std::vector<NamedFunction> Finder::by_glob() {
  const std::string& glob = point_.name.text;
  std::map<std::string, std::vector<elf::Symbol>> symbols;
  for (const elf::Symbol& symbol : target_.symbols().all()) {
    const bool may_match =
        is_mangled(symbol.name) || base::glob_match(glob, elf::source_name(symbol.name));
    if (!may_match || !is_way_in(symbol)) continue;
    const std::string name = source_spelling(symbol);
    if (matches_glob(name)) symbols[name].push_back(symbol);
  }
  // The kernel's inline helpers have thousands of copies, and each takes a grace period to remove.
  // So they are left out if anything else matches, and then their copies need not be looked for.
  const bool has_others =
      !target_.is_program() && !symbols.empty() && !point_.file && !base::contains(glob, "::");
  std::set<std::string_view> own_names;
  for (const auto& [name, named] : symbols) own_names.insert(dwarf::last_component(name));
  std::set<std::string_view> left_out;
  std::map<std::string, NamedFunction> found = instances_by_glob([&](std::string_view own) {
    if (!has_others || own_names.contains(own)) return true;
    left_out.insert(own);
    return false;
  });
  for (const auto& [name, named] : symbols) add_symbols(found[name], named);

  std::vector<NamedFunction> functions;
  std::vector<NamedFunction> inline_only;
  std::set<std::string> other_files;
  for (auto& [name, function] : found) {
    function.name = name;
    if (point_.file) keep_file(function, other_files);
    if (function.instances.empty() && function.symbols.empty()) continue;
    if (symbols.contains(name) || target_.is_program()) {
      functions.push_back(std::move(function));
    } else {
      inline_only.push_back(std::move(function));
    }
  }
  if (functions.empty()) return inline_only;
  for (const NamedFunction& each : inline_only) left_out.insert(dwarf::last_component(each.name));
  warn_of_inline_only(left_out);
  return functions;
}

}  // namespace

std::string source_spelling(const elf::Symbol& symbol) {
  std::string name = elf::demangle(elf::source_name(symbol.name), elf::Parameters::omit);
  // Rust writes a trait's method as "<Type as Trait>::method".
  const std::size_t as = name.find(" as ");
  const std::size_t end = name.rfind(">::");
  if (name.starts_with('<') && end != std::string::npos)
    return name.substr(1, std::min(as, end) - 1) + name.substr(end + 1);
  for (std::size_t tag = 0; (tag = name.find("[abi:")) != std::string::npos;)
    name.erase(tag, name.find(']', tag) + 1 - tag);
  return name;
}

bool is_way_in(const elf::Symbol& symbol) {
  return symbol.is_function() && !symbol.name.starts_with("__pfx_") &&
         !symbol.name.starts_with("__cfi_") && !elf::is_continuation(symbol.name);
}

std::vector<NamedFunction> find_functions(const Point& point, const SiteSearch& search) {
  Finder finder(point, search);
  if (!names_many(point)) return {finder.by_name()};
  std::vector<NamedFunction> functions = finder.by_glob();
  if (functions.empty()) {
    fail(point.name.span, fmt::format("no function of {} matches '{}'{}", search.target.title(),
                                      point.name.text, point.file ? " in " + point.file.text : ""));
  }
  return functions;
}

}  // namespace probe
