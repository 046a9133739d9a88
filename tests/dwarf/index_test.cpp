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
