#include "bpf/snapshot.h"

#include <cerrno>

#include "base/byte_reader.h"
#include "bpf/features.h"
#include "bpf/outputs.h"
#include "bpf/place.h"

namespace bpf {
namespace {

/// Builds a record as a probe's program does, and copies it from the Header on into `result`.
Code snapshot_program(const Source& source, Memory& memory, const Map& result) {
  const probe::PlanSite& site = source.tap->plan.sites.front();
  const Hook hook{.source = &source, .event = &site};
  Kernel kernel;
  Frame frame(memory);
  Place place(frame, hook, kernel);
  const Label done = frame.label();
  frame.store(Frame::kTag, 0);
  frame.find_counts(done);
  frame.open_record(done);
  frame.clear(frame.header(), sizeof(Header) + source.payload.fixed_size);
  frame.store(frame.header(offsetof(Header, size)), source.payload.fixed_size, 4);
  write_outputs(frame, place.words(), kernel, site.outputs, source.payload.event);
  frame.point_into_map(r1, result.fd());
  frame.move(r2, result.shape().value_size);
  frame.point(r3, frame.header());
  frame.call(BPF_FUNC_probe_read_kernel);
  frame.close_record();
  frame.place(done);
  frame.leave(0);
  return frame.finish();
}

}  // namespace

Snapshot take_snapshot(const probe::Tap& tap) {
  if (const std::optional<base::Diagnostic>& reason = obstacle()) {
    throw base::Error({.message = "reading the kernel's memory takes BPF, but " + reason->message,
                       .hint = reason->hint});
  }
  const Job job{.sources = {{.tap = &tap, .payload = lay_out(tap, tap.plan.event.name, 0)}}};
  const Source& source = job.sources.front();
  Memory memory(job);
  const Map result("snapshot", {BPF_MAP_TYPE_ARRAY, 4, sizeof(Header) + memory.payload_size, 1});
  const base::Fd program = load_program({.type = BPF_PROG_TYPE_RAW_TRACEPOINT},
                                        snapshot_program(source, memory, result));
  if (!program)
    throw base::system_error(errno, "the kernel refuses the program that reads these values");
  run_program(program.get());
  const auto size = base::load<std::uint32_t>(result.values() + offsetof(Header, size));
  return {source.payload.format, std::string(result.values() + sizeof(Header), size)};
}

}  // namespace bpf
