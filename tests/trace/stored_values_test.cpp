// A recording of each version of the values that kprobe describes; see recordings/README.md.
#include <fmt/core.h>

#include "base/file.h"
#include "tests/support/test.h"
#include "tests/trace/recording.h"

namespace tests {
namespace {

std::string values_file(int version) {
  return fmt::format("{}/values-{}.data", RECORDINGS_FOLDER, version);
}

std::string shown_of_values(const Words& flags, int version = 2) {
  Words command = {"script", "-i", values_file(version)};
  command.insert(command.end(), flags.begin(), flags.end());
  const Outcome outcome = ktrace(command);
  return outcome.status == 0 ? outcome.out : outcome.err;
}

TEST_CASE("a recording with version 1 of the values is read") {
  CHECK_THAT(base::read_file(values_file(1)),
             Contains("kprobe-values 1;") && !Contains("kprobe-values 2;"));
  CHECK_THAT(shown_of_values({}, 1), Contains("count=4 mode=0100640 next=5\n"));
}

TEST_CASE("a recording with version 2 of the values is read") {
  CHECK_THAT(base::read_file(values_file(2)), Contains("kprobe-values 2;"));
  CHECK_THAT(shown_of_values({}), Contains("address=127.0.0.1:8080\n") &&
                                      Contains(" len=33 skb=udp 127.0.0.1:48492 > 127.0.0.1:8080 "
                                               "len=33 h={ihl=5, version=4, tot_len=33, "));
  CHECK_THAT(shown_of_values({"--format", "json"}),
             Contains(R"({"address":{"family":2,"addr":"127.0.0.1","port":8080}})") &&
                 Contains(R"("h":{"ihl":5,"version":4,"tos":0,"tot_len":33,)") &&
                 Contains(R"("addrs":{"saddr":2130706433,"daddr":2130706433}})"));
  CHECK_THAT(shown_of_values({"--format", "csv"}),
             Contains(",skb.proto,skb.saddr,skb.sport,") && Contains(",udp,127.0.0.1,48492,"));
}

TEST_CASE("a condition names the members of a struct") {
  CHECK_THAT(
      shown_of_values(
          {"--where", R"(h.ttl == 201 && h.addrs.daddr == "127.0.0.1" && skb.proto == "udp")"}),
      Contains("skb=udp") && !Contains("address="));
  CHECK_THAT(shown_of_values({"--where", "address.family == AF_INET"}),
             Contains("address=") && !Contains("skb="));
  CHECK_THAT(shown_of_values({"--where", "h.tll == 1"}), Contains("did you mean 'h.ttl'"));
  CHECK_THAT(shown_of_values({"--where", "h == 1"}), Contains("has several parts"));
}

TEST_CASE("handlers get a struct as a dict or a hash") {
  Scratch folder;
  const std::string python = folder.write("a.py", R"(
def trace_unhandled(name, context, fields):
    if 'h' in fields:
        print(fields['h']['ttl'], fields['h']['addrs']['saddr'], fields['skb']['daddr'])
)");
  const std::string perl = folder.write("a.pl", R"(
sub net::netif_receive_skb {
    my ($skb, $h) = @_[-2, -1];
    print "$h->{ttl} $h->{addrs}{saddr} $skb->{daddr}\n";
}
)");
  for (const std::string& script : {python, perl})
    CHECK(shown_of_values({"-s", script}) == "201 2130706433 127.0.0.1\n");
}

}  // namespace
}  // namespace tests
