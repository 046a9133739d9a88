// The files of a folder of counts, parted by form feeds: the summary, a .samples and an .arcs.
#include <fcntl.h>

#include <array>

#include "base/file.h"
#include "base/text.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/scratch.h"
#include "trace/profile/aggregate.h"
#include "trace/profile/report.h"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace profile = trace::profile;
  return tests::fuzz(data, size, [](std::string_view input) {
    constexpr auto kNames = std::to_array({"summary", "0.samples", "1.arcs"});
    const std::vector<std::string_view> files = base::split(input, '\f');
    tests::Scratch folder;
    for (std::size_t index = 0; index < std::min(files.size(), kNames.size()); ++index)
      folder.write(kNames[index], files[index]);
    // No path that the input names leads to a file.
    profile::Aggregate counts(folder.path(), {.kallsyms = "/dev/null", .symfs = "/dev/null"});
    const base::Fd null = base::open_file("/dev/null", O_WRONLY);
    trace::format::Output out(null.get());
    profile::print_report(counts.profile(),
                          {.keys = profile::parse_sort_keys({"pid", "tid", "srcline", "symbol"})},
                          {}, out);
  });
}
