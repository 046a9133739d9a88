// What the tools say about themselves: help, manuals, completion and cures.
#include <fmt/format.h>

#include "base/text.h"
#include "probe/target/distribution.h"
#include "tests/support/fixtures.h"
#include "tests/support/kernels.h"
#include "tests/support/process.h"
#include "tests/support/terminal.h"

namespace tests {
namespace {

using Words = std::vector<std::string>;

Outcome call(Words words) {
  words[0] = built_tool(words[0]);
  return run(words);
}

Words completions(Words words) {
  words.insert(words.begin() + 1, "--complete");
  const std::string answer = call(words).out;
  const std::vector<std::string_view> lines = base::lines(answer);
  return lines.size() < 2 ? Words() : Words(lines.begin() + 2, lines.end());
}

TEST_CASE("each subcommand has examples, and its help is in the manual") {
  const std::string tool = GENERATE("kprobe", "ktrace");
  const Outcome page =
      run({"env", "MANWIDTH=400", "LC_ALL=C.UTF-8", "man", "--warnings", "-l", "-"},
          call({tool, "--manual"}).out);
  CHECK(page.err.empty());
  const Words subcommands = completions({tool, ""});
  CHECK(subcommands.size() > 10);
  for (const std::string& name : subcommands) {
    const std::string help = call({tool, name, "--help"}).out;
    CAPTURE(tool, name);
    const std::size_t examples = help.find("Examples:\n");
    REQUIRE(examples != std::string::npos);
    for (const std::string_view line : base::lines(std::string_view(help).substr(examples + 10)))
      CHECK(page.out.find(base::trim(line)) != std::string::npos);
    for (const std::string& flag : completions({tool, name, "--"}))
      CHECK((flag == "--help" || page.out.find(flag) != std::string::npos));
  }
  CHECK_THAT(call({tool, "--version"}).out, Catch::Matchers::StartsWith(tool + ' '));
}

TEST_CASE("an option's choices are completed") {
  CHECK(completions({"ktrace", "script", "--format", ""}) == Words{"csv", "json", "text"});
  CHECK(completions({"ktrace", "hist", "--format", "j"}) == Words{"json"});
}

TEST_CASE("each part of a spec is completed") {
  const auto in_kernel = [](const std::string& spec) {
    return completions({"kprobe", "add", "-k", vmlinux("6.1"), spec});
  };
  CHECK(in_kernel("vfs_readli") == Words{"vfs_readlink"});
  CHECK(in_kernel("mine=fdput_p") == Words{"fdput_pos"});
  CHECK(in_kernel("vfs_read%r") == Words{"%return"});
  CHECK(in_kernel("vfs_read ") == Words{"buf", "count", "file", "pos"});
  CHECK(in_kernel("vfs_read%return $re") == Words{"$retval"});
  CHECK(in_kernel("vfs_read count file->f_m") == Words{"f_mapping", "f_mode"});
  CHECK(in_kernel("vfs_read n=&file->f_path.dentry->d_name.") ==
        Words{"hash", "hash_len", "len", "name"});
  CHECK(in_kernel("vfs_read buf:us") == Words{"ustring"});
  CHECK(in_kernel("vfs_raed file->").empty());
  CHECK(completions({"kprobe", "vars", "-x", fixture("store-gcc-O2"), "app::Store::p"}) ==
        Words{"app::Store::put"});
  CHECK(completions({"ktrace", "watch", "--exec=" + fixture("values-gcc-O2"), "%"}) ==
        Words{"%fixture:mark"});
  CHECK(completions({"ktrace", "record", "-e", "cs,cpu-cl"}) == Words{"cpu-clock"});
  CHECK(completions({"ktrace", "sched", "lat"}) == Words{"latency"});
  CHECK(completions({"ktrace", "record", "--", "re"}).empty());
}

TEST_CASE("an expression over globals is completed") {
  const auto of = [](const std::string& command, const std::string& text) {
    return completions({"ktrace", command, "-k", vmlinux("6.1"), text});
  };
  CHECK(of("writes", "sysctl_overcommit_r") == Words{"sysctl_overcommit_ratio"});
  CHECK(of("print", "init_uts_ns.name.rel") == Words{"release"});
}

TEST_CASE("types, errors and system calls are completed") {
  const std::string kernel = "--vmlinux=" + vmlinux("6.1");
  CHECK(completions({"kprobe", "type", kernel, "struct", "file_operati"}) ==
        Words{"file_operations"});
  CHECK(completions({"kprobe", "type", kernel, "struct file_operati"}) == Words{"file_operations"});
  CHECK(completions({"kprobe", "type", kernel, "unio"}) == Words{"union"});
  CHECK(completions({"ktrace", "why", "--errno", "EINV"}) == Words{"EINVAL"});
  CHECK(completions({"ktrace", "why", kernel, "--syscall", "umou"}) == Words{"umount2"});
}

TEST_CASE("keys and conditions are completed from the spec before them") {
  const auto after = [](const std::string& command, const std::string& spec,
                        const std::string& option, const std::string& text) {
    return completions({"ktrace", command, "-k", vmlinux("6.1"), spec, option, text});
  };
  CHECK(after("hist", "vfs_read count", "--by", "pid,co") == Words{"comm", "count"});
  CHECK(after("hist", "vfs_read count", "-b", "ks") == Words{"kstack"});
  CHECK(after("hist", "vfs_read size=count", "--sum", "si") == Words{"size"});
  CHECK(after("watch", "vfs_read%return count $retval", "--where", "count > 1 && ret") ==
        Words{"retval"});
  CHECK(after("latency", "vfs_read", "--where", "retval == -EISD") == Words{"EISDIR"});
  CHECK(after("latency", "vfs_read", "-w", "bu") == Words{"buf"});
  CHECK(after("watch", "ip_send_check h=*iph", "--where", "h.pro") == Words{"h.protocol"});
  CHECK(after("hist", "ip_rcv skb:packet", "--by", "skb.d") == Words{"skb.daddr", "skb.dport"});
  CHECK(after("watch", "tcp_set_state state:enum(TCP_CLOSE)", "-w", "state == TCP_LIS") ==
        Words{"TCP_LISTEN"});
  CHECK(after("watch", "vfs_read", "-w", "count == SIGUSR") == Words{"SIGUSR1", "SIGUSR2"});
  CHECK(after("writes", "nr_threads", "--where", "ol") == Words{"old"});
}

TEST_CASE("a spec is completed after perf's flags too") {
  const std::string store = fixture("store-gcc-O2");
  const Words put{"app::Store::put"};
  CHECK(completions({"kprobe", "-x", store, "-L", "app::Store::p"}) == put);
  CHECK(completions({"kprobe", "-x", store, "--add", "app::Store::p"}) == put);
  CHECK(completions({"kprobe", "-x", store, "vars", "app::Store::p"}) == put);
  CHECK(completions({"kprobe", "-x", store, "app::Store::p"}) == put);
  CHECK(completions({"kprobe", "-x", store, "li"}) == Words{"lines", "list"});
}

TEST_CASE("Tab works inside a quoted spec, in bash and in zsh") {
  Scratch home;
  const std::string shells = fixture_source("../../cli/shells");
  home.write("_tools", run({"cat", shells + "/completion.zsh"}).out);
  home.write(".zshrc", "fpath=(~ $fpath); autoload compinit; compinit -u -D; PS1='ready '\n");
  home.write(".bashrc", fmt::format(". '{}/completion.bash'; PS1='ready '\n", shells));
  const std::string shell = GENERATE("bash", "zsh");
  CAPTURE(shell);
  Terminal terminal(fmt::format("cd '{}'; HOME='{}' PATH='{}':$PATH {}", fixture(""), home.path(),
                                built_tool(""), shell));
  terminal.expect({}, Contains("ready"));
  terminal.expect({"kprobe ad", "Tab", "--dry", "Tab", "-x values-gcc-O2 '"},
                  Contains("add --dry-run -x"));
  terminal.expect(
      {"send_p", "Tab", " p->ne", "Tab", "->del", "Tab", " p->n", "Tab", "Tab"},
      Contains("'send_packet p->next->delta p->n") && Contains("note") && Contains("number"));
  terminal.expect({"C-c"}, Contains("ready"));
  terminal.expect({"C-u", "ktrace record -e cs,cpu-cl", "Tab"}, Contains("-e cs,cpu-clock"));
}

TEST_CASE("a cure is in the words of the distribution") {
  const auto debuginfo = [](std::string_view os_release) {
    return probe::cures_for("6.1.0-9-default", os_release).debuginfo;
  };
  CHECK(debuginfo("NAME=Debian\nID=debian\n") == "apt install linux-image-6.1.0-9-default-dbg");
  CHECK_THAT(debuginfo("ID=linuxmint\nID_LIKE=\"ubuntu debian\"\n"), Contains("-dbgsym"));
  CHECK_THAT(debuginfo("ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\n"), Contains("dnf "));
  CHECK(debuginfo("ID=\"opensuse-leap\"\n") == "zypper install kernel-default-debuginfo");
  CHECK_THAT(debuginfo("VERSION_ID=debian\n"), Contains("the debug package"));
}

}  // namespace
}  // namespace tests
