// Calls that a live command could harm, lose or misreport, under each engine.
#include <fmt/core.h>

#include "tests/kernel/live.h"
#include "tests/support/fixtures.h"

namespace tests {
namespace {

constexpr const char* kSeekEvent = "syscalls:sys_enter_lseek";

Words in_corners(const Words& arguments, const Words& job) {
  return joined(joined({"ktrace"}, arguments), joined({"-x", "corners", "--", "corners"}, job));
}

Json one_object(const Words& command) {
  return Json::parse(must(command).out);
}

LIVE_CASE("a timed function can throw, and the call that did is told of", "[live]") {
  const Outcome outcome = must({"ktrace", "latency", "-x", "thrower", "serve", "--", "thrower"});
  CHECK_THAT(outcome.out, Contains("count 3, missed 0") && Contains("request=3 retval=13"));
  CHECK_THAT(outcome.err, Contains("caught") && Contains("1 call of serve"));
}

LIVE_CASE("a Go function is timed without harm, though its stack moves", "[live][rows]") {
  const std::string ledger = fixture("ledger");
  const Outcome outcome =
      must({"ktrace", "latency", "-x", ledger, "main.(*Ledger).Add amount", "--", ledger});
  CHECK_THAT(outcome.out, Contains(must({ledger}).out) && Contains("count 2, missed 0") &&
                              Contains("amount=-12 duration=") && Contains("amount=30 duration="));
}

LIVE_CASE("an enumerator means what its own field's enum says", "[live]") {
  const Outcome outcome = must({"ktrace", "watch", "-x", "thrower", "steer gate pump", "--where",
                                "pump == kRest", "--", "thrower"});
  CHECK(values_of("gate", outcome.out) == Words{"kOpen"});
}

LIVE_CASE("returns are seen at any depth, and in a function of one instruction", "[live]") {
  CHECK_THAT(must(in_corners({"latency", "sink_to"}, {"nest", "200"})).out,
             Contains("count 200, missed 0"));
  CHECK_THAT(must(in_corners({"latency", "idle"}, {"idle"})).out, Contains("count 3, missed 0"));
}

LIVE_CASE("long strings come whole, or are marked as cut", "[live]") {
  const Words watch = {"watch", "--format=json", "compare first:string second:string"};
  const Json whole = one_object(in_corners(watch, {"texts", "3000"}));
  CHECK(whole.at("fields") ==
        Json{{"first", std::string(3000, 'a')}, {"second", std::string(3000, 'b')}});
  CHECK_FALSE(whole.contains("cut"));
  const Json longer = one_object(in_corners(watch, {"texts", "5000"}));
  if (is_bpf()) CHECK(longer.at("cut") == Json{"first", "second"});
  if (!is_bpf()) CHECK(longer.at("fields").at("first") == nullptr);

  const std::vector<Json> execs = json_lines(
      must({"ktrace", "watch", "--format=json",
            system_call("execve") + " a=argv[0]:ustring b=argv[1]:ustring c=argv[2]:ustring", "--",
            "corners", "exec", "3000"})
          .out);
  CHECK(column(execs, "/fields/c") == Json{std::string(3000, 'c')});
}

LIVE_CASE("what --where cannot judge is counted", "[live]") {
  const Outcome outcome = must({"ktrace", "watch", "-q", "do_sys_openat2 filename:string",
                                "--where", "filename ~ '/etc/*'", "--", "corners", "cold"});
  CHECK_THAT(outcome.err, Contains("0 events, 1 that --where could not judge"));
}

KERNEL_CASE("a program's string is read from a page that it has not touched", "[live]") {
  CHECK_THAT(must(in_corners({"watch", "compare first:string second:string"}, {"cold"})).out,
             Contains(R"(first="first" second="second")"));
}

LIVE_CASE("a call is paired though its thread's id changes", "[live]") {
  const std::vector<Json> execs = json_lines(
      must({"ktrace", "watch", "--format=json", "bprm_execve%return bprm->filename:string",
            "--where", "filename == '/bin/true'", "--", "corners", "thread-exec"})
          .out);
  REQUIRE(execs.size() == 1);
  CHECK(execs[0].at("duration") > 0);
}

LIVE_CASE("every span that begins is timed, missed or still open", "[live]") {
  const Words latency = {"ktrace",
                         "latency",
                         "--format=json",
                         "--from",
                         kSeekEvent,
                         "--to",
                         "syscalls:sys_enter_pread64"};
  const Json many = one_object(joined(
      latency, {"--key", "offset=pos", "--mmap-pages=32M", "--", "corners", "spans", "140000"}));
  CHECK(many.at("count") >= 65536);
  CHECK(many.at("count").get<int>() + many.at("missed").get<int>() == 140000);

  const Outcome twice = must(joined(latency, {"--key", "fd", "--", "corners", "spans", "5"}));
  CHECK(Json::parse(twice.out).at("count") == 1);
  CHECK(Json::parse(twice.out).at("missed") == 4);
  CHECK_THAT(twice.err, Contains("add a field to --key"));
  CHECK_THAT(must(joined(latency, {"--key", "offset=pos", "--", "seek", "3"})).err,
             Contains("0 durations, 3 not ended"));
}

LIVE_CASE("what is named twice counts once", "[live]") {
  CHECK(one_object(in_corners({"hist", "--format=json", "lea[f]", "leaf"}, {"hundred"}))
            .at("count") == 100);
  CHECK(one_object({"ktrace", "hist", "--format=json", kSeekEvent, "syscalls:sys_enter_lsee?", "--",
                    "corners", "hundred"})
            .at("count") == 100);
}

LIVE_CASE("an error pointer is negative on either side of a comparison", "[live]") {
  const std::string where = GENERATE("0 > retval", "retval == -ENOENT");
  const std::string open = first_symbol({"do_filp_open", "do_file_open"});
  const Outcome outcome = must({"ktrace", "watch", open + "%return $retval", "--where", where, "--",
                                "fail", "open-missing"});
  CHECK(values_of("retval", outcome.out) == Words{"-2"});
}

LIVE_CASE("a pointer to text is compared as the number that it is shown as", "[live]") {
  CHECK_THAT(must({"ktrace", "hist", "syscalls:sys_enter_openat", "--where", "filename != 0", "--",
                   "fail", "open-missing"})
                 .err,
             Contains("1 event, lost 0"));
}

LIVE_CASE("a stack has the caller of a function that sets up no frame", "[live]") {
  const std::string spec = GENERATE("leaf", "leaf%return");
  const Json row =
      one_object(in_corners({"hist", "--format=json", "--by=stack", spec}, {"hundred"}));
  Words functions;
  for (const std::string frame : row.at("key").at("stack"))
    functions.push_back(frame.substr(0, frame.find('+')));
  functions.resize(3);
  CHECK(functions == (spec == "leaf" ? Words{"leaf", "relay", "main"}
                                     : Words{"relay", "main", "__libc_start_call_main"}));
}

LIVE_CASE("a pattern that takes too many probes is refused with its cost", "[live]") {
  const Outcome outcome =
      run({"ktrace", "hist", "tcp_*", "--max-probes=100", "--", "touch", "ran"});
  CHECK_THAT(outcome.err, Contains("and the budget is 100") && Contains("can take"));
  CHECK_FALSE(exists("ran"));
}

KERNEL_CASE("long work on probes is announced before it begins", "[live][rows]") {
  // The mistake in the condition is found only afterwards, so they are never turned on.
  CHECK_THAT(
      run({"ktrace", "hist", "--engine=perf", "tcp_[a-m]*", "--where=nosuch", "--", "true"}).err,
      Contains(" probes; that and removing them can take "));
}

KERNEL_CASE("kprobe add warns of a return probe that an exception cannot pass", "[live][rows]") {
  CHECK_THAT(must({"kprobe", "add", "-n", "-x", "thrower", "serve%return"}).err,
             Contains("exception"));
}

}  // namespace
}  // namespace tests
