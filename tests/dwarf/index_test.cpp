#include "dwarf/index.h"

#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>

#include "base/file.h"
#include "dwarf/name_cache.h"
#include "tests/support/fixtures.h"
#include "tests/support/kernels.h"
#include "tests/support/scratch.h"
#include "tests/support/test.h"

namespace tests {
namespace {

using dwarf::Index;
using dwarf::NameKind;

/// A cache of its own for each case.
struct OwnCache : Scratch {
  OwnCache() { ::setenv("XDG_CACHE_HOME", path().c_str(), 1); }
};

std::vector<std::pair<std::string_view, const void*>> all_instances(Index& index) {
  std::vector<std::pair<std::string_view, const void*>> all;
  for (const auto& [name, instances] :
       index.instances_if([](std::string_view each) { return !each.empty(); })) {
    for (const dwarf::Instance& instance : instances) all.emplace_back(name, instance.die.id());
  }
  std::ranges::sort(all);
  return all;
}

TEST_CASE_METHOD(OwnCache, "the scanner finds what a plain walk with libdw finds") {
  const std::string path = GENERATE(fixture("values-gcc-O2"), fixture("values-dwarf4"),
                                    fixture("values-clang-O2"), fixture("values-lto"),
                                    fixture("values-compressed"), vmlinux("6.1"), vmlinux("6.12"));
  CAPTURE(path);
  dwarf::Units units(std::make_shared<elf::File>(path));
  Index fast(units);
  Index plain(units, Index::Method::plain);
  const auto expected = all_instances(plain);
  CHECK(expected.size() > 15);
  CHECK((all_instances(fast) == expected));
  for (const NameKind kind : {NameKind::variable, NameKind::type})
    CHECK((fast.names(kind) == plain.names(kind)));
  ::setenv("XDG_CACHE_HOME", "/proc/none", 1);
  // The search for one name takes another way than that for many.
  for (std::size_t at = 0; at < expected.size(); at += 1 + expected.size() / 40) {
    const std::string_view name = expected[at].first;
    CAPTURE(name);
    const auto count =
        std::ranges::count(expected, name, [](const auto& each) { return each.first; });
    CHECK(std::ssize(fast.instances(name)) == count);
    CHECK(std::ssize(Index(units).instances(name)) == count);
  }
}

/// The scope of each entry, by a walk that shares nothing with the index's.
void add_declared_scopes(const dwarf::Die& parent, const std::string& scope,
                         std::map<const void*, std::string>& scopes) {
  for (const dwarf::Die& child : parent) {
    scopes[child.id()] = scope;
    const int tag = child.tag();
    if (tag == DW_TAG_namespace || tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
        tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type) {
      const bool adds_nothing = tag == DW_TAG_namespace && child.name().empty();
      add_declared_scopes(child,
                          adds_nothing ? scope : scope + std::string(child.name()) + "::", scopes);
    }
  }
}

/// The copies of each function in the units of a language other than C, by their whole names.
using Copies = std::map<std::string_view, std::vector<std::pair<const void*, std::string>>>;

Copies copies_outside_c(const elf::File& file) {
  std::map<const void*, std::string> scopes;
  std::vector<dwarf::Instance> instances;
  Dwarf_CU* unit = nullptr;
  for (Dwarf_Die top;
       dwarf_get_units(file.dwarf(), unit, &unit, nullptr, nullptr, &top, nullptr) == 0;) {
    if (dwarf::Die(top).is_in_c()) continue;
    add_declared_scopes(dwarf::Die(top), "", scopes);
    std::ranges::copy(instances_in(dwarf::Die(top)), std::back_inserter(instances));
  }
  Copies copies;
  for (const auto& [die, function] : instances) {
    copies[dwarf::without_template_arguments(die.name())].emplace_back(
        die.id(), scopes[die.declaration().id()] + std::string(die.name()));
  }
  copies.erase("");
  return copies;
}

bool has_copies(Index& index, const Copies::value_type& expected) {
  Copies::mapped_type found;
  for (const dwarf::Instance& each : index.instances(expected.first)) {
    if (!each.die.is_in_c()) found.emplace_back(each.die.id(), index.qualified_name(each.die));
  }
  return found == expected.second;
}

TEST_CASE_METHOD(OwnCache, "the cache of a walk gives what the walk gave, whatever befalls it") {
  const std::string name = GENERATE("queue-O2", "store-gcc-O2", "store-clang-O2");
  dwarf::Units units(std::make_shared<elf::File>(fixture(name)));
  const Copies expected = copies_outside_c(units.file());
  REQUIRE(expected.size() > 3);
  const auto is_right = [&] {
    Index index(units);
    return std::ranges::all_of(expected, [&](const auto& each) { return has_copies(index, each); });
  };
  CHECK(is_right());
  if (name != "queue-O2") return;  // The others are too small to be cached.
  const std::string cache = "kprobe-tools/" + units.file().build_id() + ".walked";
  const std::string whole = base::read_file(path(cache));
  const auto written_at = [&] { return std::filesystem::last_write_time(path(cache)); };
  const auto first_written_at = written_at();
  CHECK(is_right());
  CHECK((written_at() == first_written_at));
  for (const std::size_t at : {std::size_t{200}, whole.size() / 8, whole.size() - 1}) {
    write(cache, whole.substr(0, at));
    CHECK(is_right());
    write(cache, whole.substr(0, at) + std::string(whole.size() - at, '\1'));
    CHECK(is_right());
  }
}

TEST_CASE_METHOD(OwnCache, "a kernel's Rust units are passed over only if they lack the name") {
  if (error_of([] { return vmlinux("newest"); }) != "no error") {
    WARN("skipped: only the newest kernel has Rust, and scripts/test --cross-section fetches it");
    return;
  }
  dwarf::Units units(std::make_shared<elf::File>(vmlinux("newest")));
  const dwarf::NameList list = scan(units.file(), NameKind::function, "vfs_read");
  CHECK_FALSE(list.other_units.empty());
  CHECK(list.other_units_lack_it);
  const Copies expected = copies_outside_c(units.file());
  REQUIRE(expected.size() > 100);
  ::setenv("XDG_CACHE_HOME", "/proc/none", 1);
  std::size_t count = 0;
  for (const auto& each : expected) {
    if (count++ % (expected.size() / 15) != 0) continue;
    CAPTURE(each.first);
    Index index(units);
    CHECK(has_copies(index, each));
  }
}

TEST_CASE_METHOD(OwnCache, "a list for one name is not taken for that of another") {
  dwarf::Units units(std::make_shared<elf::File>(vmlinux("6.1")));
  std::vector<std::size_t> counts;
  for (const char* name : {"vfs_write", "vfs_write", "vfs_read", "fls", "kfree", "fls"})
    counts.push_back(Index(units).instances(name).size());
  ::setenv("XDG_CACHE_HOME", "/proc/none", 1);
  CHECK(counts[2] == 1);
  // So short a name stands in the entry itself.
  CHECK(counts[3] > 100);
  CHECK(Index(units).instances("fls").size() == counts[3]);
  CHECK(Index(units).instances("kfree").size() == counts[4]);
}

TEST_CASE_METHOD(OwnCache,
                 "a cache that is cut, altered, foreign or unwritable changes no result") {
  const elf::File file(vmlinux("6.1"));
  const dwarf::NameList expected = scan(file, NameKind::function);
  const auto is_right = [&] {
    const dwarf::NameList list = scan_with_cache(file, NameKind::function);
    return list.entries == expected.entries && list.inline_names == expected.inline_names;
  };
  const std::string name = "kprobe-tools/" + file.build_id() + "-0.names";
  CHECK(is_right());
  const std::string whole = base::read_file(path(name));
  CHECK(is_right());

  const elf::File other(vmlinux("6.12"));
  (void)scan_with_cache(other, NameKind::function);
  std::string altered = whole;
  altered[whole.size() / 2] ^= 1;
  for (const std::string& contents :
       {whole.substr(0, whole.size() / 2), std::string(), altered,
        base::read_file(path("kprobe-tools/" + other.build_id() + "-0.names"))}) {
    write(name, contents);
    CHECK(is_right());
    CHECK((base::read_file(path(name)) == whole));
  }

  std::filesystem::remove(path(name));
  ::chmod(path("kprobe-tools").c_str(), 0777);
  CHECK(is_right());
  CHECK_FALSE(std::filesystem::exists(path(name)));
  ::setenv("XDG_CACHE_HOME", "/proc/none", 1);
  CHECK(is_right());
}

}  // namespace
}  // namespace tests
