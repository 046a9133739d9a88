// Holds the resolver against gdb on random variables of real kernels.
#include <fmt/core.h>

#include <map>
#include <random>
#include <regex>

#include "arch/instructions.h"
#include "base/text.h"
#include "probe/target/barriers.h"
#include "tests/probe/offline.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

namespace tests {
namespace {

std::vector<std::uint64_t> random_instructions(probe::Target& kernel, std::size_t count) {
  std::mt19937 random(2);
  probe::Barriers barriers(kernel);
  std::vector<std::uint64_t> addresses;
  while (addresses.size() < count) {
    const elf::Symbol& symbol = kernel.symbols().all()[random() % kernel.symbols().all().size()];
    if (!symbol.is_function() || symbol.size < 64 ||
        symbol.name.find('.') != std::string_view::npos)
      continue;
    const auto whole = arch::decode(*kernel.code(), {symbol.address, symbol.address + symbol.size});
    if (whole.size() < 8) continue;
    const std::uint64_t address = whole[4 + random() % (whole.size() - 4)].address;
    if (!barriers.at(address)) addresses.push_back(address);
  }
  return addresses;
}

/// What gdb says of one variable at `address`: the part of its description that holds there.
std::string description_at(const std::string& text, std::uint64_t address) {
  if (!text.starts_with("multi-location")) return text;
  static const std::regex range("Range 0x(\\w+)-0x(\\w+): ");
  for (std::sregex_iterator each(text.begin(), text.end(), range), end; each != end; ++each) {
    if (std::stoull((*each)[1], nullptr, 16) > address ||
        address >= std::stoull((*each)[2], nullptr, 16))
      continue;
    const std::string rest = each->suffix();
    return rest.substr(0, std::min(rest.find("Range 0x"), rest.find("Base address")));
  }
  return "optimized out";
}

/// The fields and the formula that must give the first byte of such a variable. Empty for a kind of
/// description that is not compared.
std::string expected_fields(const std::string& description) {
  static const std::regex in_register("^a variable in \\$(\\w+)[\\s,]*(length.*)?$");
  static const std::regex in_memory(
      "^a variable at offset (-?\\d+) from base reg \\$(\\w+)[\\s,]*(length.*)?$");
  static const std::regex constant("^the constant (-?\\d+)[\\s,]*(length.*)?$");
  static const std::regex sum(
      "^a complex DWARF expression:\\s+0: DW_OP_breg\\d+ (-?[1-9]\\d*) \\[\\$(\\w+)\\]\\s+\\d+: "
      "DW_OP_stack_value[\\s,]*(length.*)?$");
  const auto kernel_name = [](const std::string& name) {
    return std::isdigit(name[1]) != 0 ? name : name.substr(1);
  };
  std::smatch match;
  if (std::regex_search(description, match, in_register))
    return fmt::format("v=%{}:u8", kernel_name(match[1]));
  if (std::regex_search(description, match, in_memory))
    return fmt::format("v={:+}(%{}):u8", std::stoll(match[1]), kernel_name(match[2]));
  if (std::regex_search(description, match, constant))
    return fmt::format("v=\\{}:u8", std::strtoull(match[1].str().c_str(), nullptr, 10) & 0xff);
  if (std::regex_search(description, match, sum))
    return fmt::format("v__1=%{}:x64 | $v__1 {} add", kernel_name(match[2]), match[1].str());
  return {};
}

/// By name, without the names that come twice. gdb lists the innermost function's variables.
std::map<std::string, std::string> variables_in(std::string_view scope) {
  std::map<std::string, std::vector<std::string>> all;
  std::string* last = nullptr;
  for (const std::string_view line : base::lines(scope)) {
    const std::size_t is = line.find(" is ");
    if (line.starts_with("Symbol ") && is != std::string_view::npos) {
      last = &all[std::string(line.substr(7, is - 7))].emplace_back(line.substr(is + 4));
    } else if (last != nullptr) {
      *last += fmt::format(" {}", line);
    }
  }
  std::map<std::string, std::string> single;
  for (const auto& [name, descriptions] : all) {
    if (descriptions.size() == 1) single[name] = descriptions[0];
  }
  return single;
}

TEST_CASE("a variable is where gdb says, and is refused where gdb has no place for it") {
  const std::string series = GENERATE(from_range(kernel_series()));
  Offline& kernel = Offline::kernel(series);
  const std::vector<std::uint64_t> addresses = random_instructions(kernel.targets().chosen(), 120);
  std::vector<std::string> command = {"gdb", "-batch", "-nx", vmlinux(series)};
  for (const std::uint64_t address : addresses) {
    command.insert(command.end(),
                   {"-ex", "echo \\f", "-ex", fmt::format("info scope *{:#x}", address)});
  }
  const std::string output = run(command).out;
  const std::vector<std::string_view> scopes = base::split(output, '\f');
  REQUIRE(scopes.size() == addresses.size() + 1);
  int compared = 0;
  for (std::size_t index = 0; index < addresses.size(); ++index) {
    for (const auto& [name, whole] : variables_in(scopes[index + 1])) {
      const std::string description = description_at(whole, addresses[index]);
      const std::string spec = fmt::format("{:#x} v={}:u8", addresses[index], name);
      CAPTURE(series, spec, description);
      // gdb lists labels too, whose names a static of another file may have.
      if (description.starts_with("optimized out") && kernel.error(spec) == "no error")
        CHECK_THAT(kernel.warnings(spec), Contains("static variable"));
      const std::string expected = expected_fields(description);
      if (expected.empty()) continue;
      CHECK(kernel.fields(spec) == expected);
      ++compared;
    }
  }
  CHECK(compared > 200);
}

}  // namespace
}  // namespace tests
