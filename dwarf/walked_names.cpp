// An entry is known by its *place*: the number of its file, and its offset in that file's
// .debug_info. The walk gives these parts, in memory as in the cache:
//
// - For each kind of name, kShards parts. The hash of a name picks one, which holds two sizes,
//   the name, and its pairs of places: an entry, and the function that holds it.
// - The *runs*, by ascending place. Each says that the entries from its place on lie in some scope.
// - The texts of those scopes.
#include "dwarf/walked_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <unordered_set>

#include "base/byte_reader.h"
#include "dwarf/index.h"
#include "dwarf/name_cache.h"

namespace dwarf {
namespace {

constexpr std::size_t kKinds = 4;
constexpr std::size_t kShards = 64;
constexpr std::size_t kRunsPart = kKinds * kShards;
constexpr std::size_t kScopesPart = kRunsPart + 1;
constexpr std::size_t kPartCount = kScopesPart + 1;

constexpr unsigned kOffsetBits = 40;
constexpr std::uint64_t kNowhere = UINT64_MAX;
constexpr std::size_t kCacheableFiles = 2;  // A split file can change and leave no trace.
constexpr std::size_t kBytesWorthCaching = 64 << 10;
constexpr std::size_t kPairSize = 2 * sizeof(std::uint64_t);

/// FNV-1a, which is the same in every build.
std::size_t part_for(NameKind kind, std::string_view name) {
  std::uint32_t hash = 0x811c9dc5;
  for (const char letter : name) hash = (hash ^ static_cast<std::uint8_t>(letter)) * 0x01000193;
  return static_cast<std::size_t>(kind) * kShards + hash % kShards;
}

void append_pair(std::string& bytes, std::uint64_t first, std::uint64_t second) {
  const std::array pair = {first, second};
  bytes.append(reinterpret_cast<const char*>(pair.data()), kPairSize);
}

std::pair<std::uint64_t, std::uint64_t> pair_at(std::string_view bytes, std::size_t index) {
  const char* pair = bytes.data() + index * kPairSize;
  return {base::load<std::uint64_t>(pair), base::load<std::uint64_t>(pair + sizeof(std::uint64_t))};
}

bool is_named_type(int tag) {
  return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
         tag == DW_TAG_enumeration_type || tag == DW_TAG_typedef || tag == DW_TAG_base_type;
}

}  // namespace

class WalkedNames::Walk {
 public:
  explicit Walk(WalkedNames& owner) : owner_(owner) {}

  void add_unit(const Die& unit) {
    if (!seen_units_.insert(unit.id()).second) return;
    add_children(unit, "", 0);
    for (const Instance& each : instances_in(unit))
      add(NameKind::function, without_template_arguments(each.die.name()), each);
  }

  [[nodiscard]] std::vector<std::string> parts() {
    std::vector<std::string> all(kPartCount);
    for (std::size_t kind = 0; kind < kKinds; ++kind) {
      for (const auto& [name, pairs] : pairs_[kind]) {
        std::string& part = all[part_for(static_cast<NameKind>(kind), name)];
        append_pair(part, name.size(), pairs.size());
        part.append(name).append(pairs);
      }
    }
    std::ranges::stable_sort(runs_, {}, &Run::place);
    for (const Run& run : runs_) append_pair(all[kRunsPart], run.place, run.scope);
    all[kScopesPart] = scope_texts_;
    return all;
  }

 private:
  struct Run {
    std::uint64_t place = 0;
    std::uint64_t scope = 0;  // Where its text starts.
  };

  void add(NameKind kind, std::string_view name, const Instance& what) {
    append_pair(pairs_[static_cast<std::size_t>(kind)][name], owner_.place_of(what.die),
                owner_.place_of(what.function));
  }

  void add_definition(NameKind kind, const Die& die) {
    if (const std::string_view name = die.name(); !name.empty())
      add(kind, without_template_arguments(name), {die});
  }

  std::uint64_t scope_for(const std::string& text) {
    const auto [known, is_new] = scopes_.try_emplace(text, scope_texts_.size());
    if (is_new) scope_texts_.append(text).push_back('\0');
    return known->second;
  }

  /// `prefix` is the scope within `parent`.
  void add_children(const Die& parent, const std::string& prefix, unsigned depth) {
    if (depth > kMaxDepth) fail_damaged("its entries nest too deeply");
    const std::uint64_t scope = scope_for(prefix);
    std::optional<std::size_t> runs_then;  // How many there were when this scope last began one.
    for (const Die& child : parent) {
      if (runs_then != runs_.size()) {
        runs_.push_back({owner_.place_of(child), scope});
        runs_then = runs_.size();
      }
      add_entry(child, parent, prefix, depth);
    }
  }

  void add_entry(const Die& die, const Die& parent, const std::string& prefix, unsigned depth) {
    const int tag = die.tag();
    if (tag == DW_TAG_imported_unit) {
      const Die unit = die.own_reference(DW_AT_import);
      if (seen_units_.insert(unit.id()).second) add_children(unit, prefix, depth + 1);
    } else if (tag == DW_TAG_enumerator) {
      add(NameKind::enumerator, die.name(), {parent});
    } else if (tag == DW_TAG_variable) {
      add_definition(NameKind::variable, die);
    } else if (tag == DW_TAG_namespace) {
      const std::string name(die.name());
      add_children(die, name.empty() ? prefix : prefix + name + "::", depth + 1);
    } else if (is_named_type(tag)) {
      if (!die.has_own(DW_AT_declaration)) add_definition(NameKind::type, die);
      if (dwarf_haschildren(die.raw()) <= 0) return;
      // A stub leaves its name to the type unit that it stands for.
      const Die named = die.has_own(DW_AT_signature) ? die.reference(DW_AT_signature) : die;
      add_children(die, prefix + std::string(named.name()) + "::", depth + 1);
    } else if (tag == DW_TAG_subprogram && !prefix.empty() && !die.has_own(DW_AT_declaration)) {
      runs_.push_back({owner_.place_of(die) + 1, scope_for("")});  // For what is local to it.
    }
  }

  WalkedNames& owner_;
  std::unordered_set<const void*> seen_units_;
  std::array<std::unordered_map<std::string_view, std::string>, kKinds> pairs_;
  std::vector<Run> runs_;
  std::unordered_map<std::string, std::uint64_t> scopes_;
  std::string scope_texts_;
};

WalkedNames::WalkedNames(Units& units, std::vector<std::uint64_t> offsets, bool may_cache)
    : units_(units), offsets_(std::move(offsets)), parts_(kPartCount) {
  const elf::File& file = units.file();
  files_ = {file.dwarf(), dwarf_getalt(file.dwarf())};
  if (!may_cache || offsets_.empty() || file.build_id().empty()) return;
  // The version must rise whenever the walk finds something else.
  cache_ = {file.build_id() + ".walked",
            fmt::format("kprobe-walked 1 {} {} {}\n", debuginfo_identity(file), offsets_.size(),
                        files_.back() != nullptr)};
}

std::uint64_t WalkedNames::place_of(const Die& die) {
  if (!die) return kNowhere;
  Dwarf* file = dwarf_cu_getdwarf(die.raw()->cu);
  // From the end, since split files are walked one after the other.
  const auto found = std::find(files_.rbegin(), files_.rend(), file);
  const bool is_new = found == files_.rend();
  const std::uint64_t number = is_new ? files_.size() : files_.rend() - found - 1;
  if (is_new) files_.push_back(file);
  return number << kOffsetBits | dwarf_dieoffset(die.raw());
}

Die WalkedNames::die_at(std::uint64_t place) {
  if (place == kNowhere) return {};
  const std::uint64_t number = place >> kOffsetBits;
  const std::uint64_t offset = place - (number << kOffsetBits);
  if (number == 0) return units_.die_at(offset);
  Dwarf_Die die;
  if (number >= files_.size() || dwarf_offdie(files_[number], offset, &die) == nullptr)
    fail_damaged(dwarf_errmsg(-1));
  return Die(die);
}

void WalkedNames::walk() {
  Walk walk(*this);
  for (const std::uint64_t offset : offsets_) {
    if (const Die unit = units_.unit_at_offset(offset)) walk.add_unit(unit);
  }
  std::vector<std::string> all = walk.parts();
  std::size_t size = 0;
  for (const std::string& each : all) size += each.size();
  const bool is_whole = files_.size() == kCacheableFiles && units_.missing_files().empty();
  if (cache_ && is_whole && size >= kBytesWorthCaching) base::write_cached(*cache_, all);
  for (std::size_t number = 0; number < kPartCount; ++number) {
    if (!parts_[number]) parts_[number] = std::move(all[number]);
  }
}

std::string_view WalkedNames::part(std::size_t number) {
  std::optional<std::string>& bytes = parts_[number];
  if (!bytes && cache_)
    base::read_cached(*cache_, number, [&](std::string_view cached) { bytes = cached; });
  if (!bytes) walk();
  return *bytes;
}

const WalkedNames::Names& WalkedNames::names_in(std::size_t number) {
  if (const auto known = names_.find(number); known != names_.end()) return known->second;
  Names all;
  for (base::ByteReader in(part(number), "the cache"); !in.empty();) {
    const auto [name_size, pairs_size] = pair_at(in.bytes(kPairSize), 0);
    const std::string_view name = in.bytes(name_size);
    all.emplace(name, in.bytes(pairs_size));
  }
  return names_.emplace(number, std::move(all)).first->second;
}

std::vector<Instance> WalkedNames::find(NameKind kind, std::string_view name, std::size_t limit) {
  const Names& all = names_in(part_for(kind, name));
  const auto pairs = all.find(name);
  if (pairs == all.end()) return {};
  std::vector<Instance> found(std::min(pairs->second.size() / kPairSize, limit));
  for (std::size_t index = 0; index < found.size(); ++index) {
    const auto [die, function] = pair_at(pairs->second, index);
    found[index] = {die_at(die), die_at(function)};
  }
  return found;
}

std::vector<std::string_view> WalkedNames::names(NameKind kind) {
  std::vector<std::string_view> all;
  for (std::size_t shard = 0; shard < kShards; ++shard) {
    for (const auto& [name, pairs] : names_in(static_cast<std::size_t>(kind) * kShards + shard))
      all.push_back(name);
  }
  return all;
}

std::string_view WalkedNames::scope_of(const Die& declaration) {
  Dwarf_Half version = 0;
  std::uint8_t type = 0;
  if (!declaration || dwarf_cu_info(declaration.raw()->cu, &version, &type, nullptr, nullptr,
                                    nullptr, nullptr, nullptr) != 0)
    return {};
  // DWARF 4 has its type units in a section of their own, which is not walked.
  if (version < 5 && (type == DW_UT_type || type == DW_UT_split_type)) return {};
  const std::string_view runs = part(kRunsPart);
  const std::uint64_t place = place_of(declaration);
  std::size_t begun = 0;  // How many runs begin at the place or before it.
  for (std::size_t end = runs.size() / kPairSize; begun < end;) {
    const std::size_t middle = begun + (end - begun) / 2;
    if (pair_at(runs, middle).first <= place) {
      begun = middle + 1;
    } else {
      end = middle;
    }
  }
  if (begun == 0) return {};
  const auto [start, scope] = pair_at(runs, begun - 1);
  if (start < place_of(declaration.unit())) return {};  // That run is another unit's.
  const std::string_view texts = part(kScopesPart);
  const std::string_view rest = texts.substr(std::min<std::uint64_t>(scope, texts.size()));
  return rest.substr(0, rest.find('\0'));
}

}  // namespace dwarf
