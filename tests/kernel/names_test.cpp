// Stacks and addresses have the right names.
#include <algorithm>

#include "tests/kernel/live.h"

namespace tests {
namespace {

/// The functions of a sample's stack, from the innermost up to and including `outermost`.
Words functions_up_to(const std::string& outermost, const Json& sample) {
  Words functions;
  for (const Json& frame : sample.at("stack")) {
    functions.push_back(frame.at("symbol").is_null() ? "?" : frame.at("symbol"));
    if (functions.back() == outermost) break;
  }
  return functions;
}

KERNEL_CASE("a stack at a function's entry has its caller once, frame or no frame", "[names]") {
  const std::vector<Json> calls =
      json_lines(must({"ktrace", "watch", "-x", "unseen", "descend", "hit", "-g", "--format",
                       "json", "--", "unseen", "descend", "3"})
                     .out);
  REQUIRE(calls.size() == 4);
  CHECK(functions_up_to("main", calls[0]) == Words{"descend", "main"});
  CHECK(functions_up_to("main", calls[1]) == Words{"descend", "descend", "main"});
  CHECK(functions_up_to("main", calls[2]) == Words{"descend", "descend", "descend", "main"});
  CHECK(functions_up_to("main", calls[3]) == Words{"hit", "descend", "descend", "descend", "main"});
}

KERNEL_CASE("a recorded uprobe has its caller too, and perf shows no frame twice", "[names]") {
  const Probes probes = Probes::add({"-x", "unseen", "hit"});
  must({"ktrace", "record", "-gN", "-e", probes.events(), "unseen", "descend", "1"});
  CHECK_THAT(must({"ktrace", "export", "--to", "folded"}).out, Contains(";main;descend;hit 1"));
  const std::string by_perf = must({"perf", "script", "-F", "ip,sym"}).out;
  CHECK(std::ranges::count(base::words(by_perf), "hit") == 1);
}

KERNEL_CASE("a return's stack has the function's callers", "[names]") {
  const Json back = Json::parse(must({"ktrace", "watch", system_call("lseek") + "%return", "-g",
                                      "--format", "json", "--", "seek", "1"})
                                    .out);
  const std::string dispatcher = kIsArm64 ? "el0_svc" : "do_syscall_64";
  const Words functions = functions_up_to(dispatcher, back);
  CHECK(functions.back() == dispatcher);
  CHECK(std::ranges::count(functions, system_call("lseek")) == 0);
}

KERNEL_CASE("a socket address's char array has all of its bytes", "[names]") {
  const Outcome outcome = must({"ktrace", "watch", "inet_stream_connect uaddr->sa_data", "--",
                                "bash", "-c", ": </dev/tcp/127.0.0.1/80 || :"});
  CHECK_THAT(outcome.out, Contains("sa_data={0,80,127,0,0,1,"));
}

KERNEL_CASE("a module's table of operations has its name", "[names]") {
  must({"modprobe", "tun"});
  const Outcome outcome = must({"ktrace", "watch", "tun:tun_chr_open file->f_op:symbol", "--", "sh",
                                "-c", ": </dev/net/tun"});
  if (kernel_has_option("CONFIG_KALLSYMS_ALL")) {
    CHECK(values_of("f_op", outcome.out) == Words{"tun_fops+0x0"});
  } else {
    CHECK_THAT(outcome.out, Contains("f_op=0xffff"));  // This kernel lists no variables.
  }
  await_no_probes();
  await([] { return run({"rmmod", "tun"}).status == 0; }, "the module to be free");
}

KERNEL_CASE("samples in a BPF program have its name, whenever it was loaded", "[names]") {
  const Words record = {"ktrace", "record", "-N", "-e", "cpu-clock", "-F", "500"};
  const Words report = {"ktrace", "report", "-s", "sym", "--kallsyms", "/proc/kallsyms"};
  const auto names_it = Catch::Matchers::Matches(R"([^]*\[k\] bpf_prog_[0-9a-f]{16}_busy\n[^]*)");
  {
    const Background earlier({"unseen", "bpf", "loaded"});
    await_file("loaded");
    must(joined(record, {"-p", earlier.pid(), "sleep", "1"}));
    CHECK_THAT(must(report).out, names_it);
  }
  Background recorder(joined(record, {"unseen", "bpf", "later"}));
  await_file("later");
  must({"sleep", "1"});
  recorder.finish(SIGINT);
  CHECK_THAT(must(report).out, names_it);
}

KERNEL_CASE("a report's JSON has an errno as the number that it is", "[names]") {
  const Probes probes = Probes::add({system_call("chdir") + "%return $retval"});
  run({"ktrace", "record", "-N", "-e", probes.events(), "env", "-C", "/nosuch", "true"});
  CHECK_THAT(must({"ktrace", "report", "-s", "retval"}).out, Contains("-2 (ENOENT)"));
  CHECK_THAT(must({"ktrace", "report", "-s", "retval", "--format", "json"}).out,
             Contains(R"({"retval":-2,)"));
}

}  // namespace
}  // namespace tests
