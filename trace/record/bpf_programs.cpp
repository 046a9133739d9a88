#include "trace/record/bpf_programs.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <fmt/format.h>

#include <array>
#include <memory>
#include <vector>

#include "base/file.h"
#include "trace/data/encode.h"
#include "trace/record/synthesize.h"

namespace trace::record {
namespace {

using ProgramTag = std::array<std::uint8_t, BPF_TAG_SIZE>;

bool read_program_info(const base::Fd& program, bpf_prog_info& info) {
  std::uint32_t size = sizeof info;
  return bpf_obj_get_info_by_fd(program.get(), &info, &size) == 0;
}

std::string encode_ksymbol(std::uint64_t start, std::uint32_t length, std::string_view name) {
  constexpr std::uint16_t kKind = PERF_RECORD_KSYMBOL_TYPE_BPF;
  constexpr std::uint16_t kNoFlags = 0;
  std::string body;
  data::append(body, start, length, kKind, kNoFlags);
  data::append_padded(body, name);
  return encode_stamped(PERF_RECORD_KSYMBOL, std::move(body), 0, {});
}

/// The kernel is asked twice: for the lengths of its lists, and then for the lists.
std::string describe_program(const base::Fd& program) {
  bpf_prog_info counts{};
  if (!read_program_info(program, counts)) return {};
  std::vector<std::uint64_t> starts(counts.nr_jited_ksyms);
  std::vector<std::uint32_t> lengths(starts.size());
  std::vector<ProgramTag> tags(starts.size());
  std::vector<bpf_func_info> functions(counts.nr_func_info);
  bpf_prog_info lists{};
  lists.nr_jited_ksyms = lists.nr_jited_func_lens = lists.nr_prog_tags = counts.nr_jited_ksyms;
  lists.jited_ksyms = reinterpret_cast<std::uintptr_t>(starts.data());
  lists.jited_func_lens = reinterpret_cast<std::uintptr_t>(lengths.data());
  lists.prog_tags = reinterpret_cast<std::uintptr_t>(tags.data());
  lists.nr_func_info = counts.nr_func_info;
  lists.func_info_rec_size = sizeof(bpf_func_info);
  lists.func_info = reinterpret_cast<std::uintptr_t>(functions.data());
  if (!read_program_info(program, lists)) return {};

  const std::unique_ptr<btf, decltype(&btf__free)> types(
      counts.btf_id != 0 ? btf__load_from_kernel_by_id(counts.btf_id) : nullptr, btf__free);
  std::string records;
  for (std::size_t index = 0; index < starts.size(); ++index) {
    if (starts[index] == 0) continue;  // It is interpreted, or its address is hidden.
    const btf_type* function = types && index < functions.size()
                                   ? btf__type_by_id(types.get(), functions[index].type_id)
                                   : nullptr;
    const std::string_view name =
        function != nullptr ? btf__name_by_offset(types.get(), function->name_off) : counts.name;
    records += encode_ksymbol(starts[index], lengths[index],
                              fmt::format("bpf_prog_{:02x}{}{}", fmt::join(tags[index], ""),
                                          name.empty() ? "" : "_", name));
  }
  return records;
}

}  // namespace

std::string synthesize_bpf_programs() {
  std::string records;
  for (std::uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
    const base::Fd program(bpf_prog_get_fd_by_id(id));
    if (program) records += describe_program(program);
  }
  return records;
}

}  // namespace trace::record
