// Seeded property tests: the kernel computes values and judges conditions as a plain oracle does.
#include <fmt/core.h>

#include <cstring>

#include "bpf/filter.h"
#include "bpf/words.h"
#include "tests/kernel/live.h"
#include "tests/kernel/random_conditions.h"
#include "trace/model/condition.h"
#include "trace/summary/saved_event.h"

namespace tests {
namespace {

constexpr bpf::ProgramKind kRunnable{.type = BPF_PROG_TYPE_RAW_TRACEPOINT};

std::vector<card> deal(std::mt19937_64& random) {
  std::vector<card> cards = random_cards(random, 40);
  base::replace_file("cards", {reinterpret_cast<char*>(cards.data()), cards.size() * sizeof(card)});
  return cards;
}

Outcome watch_cards(const Words& flags) {
  return must(joined(joined({"ktrace", "watch", "-x", "dealer", kCardSpec}, flags),
                     {"--", "dealer", "cards"}));
}

base::Fd must_load(const bpf::Frame& frame) {
  std::string log;
  base::Fd program = bpf::load_program(kRunnable, frame.finish());
  if (!program) (void)bpf::load_program(kRunnable, frame.finish(), &log);
  INFO(log.substr(log.size() - std::min<std::size_t>(log.size(), 2000)));
  REQUIRE(program);
  return program;
}

LIVE_CASE("a condition picks the events that the oracle picks", "[live][property]") {
  std::mt19937_64 random(12);
  const std::vector<card> cards = deal(random);
  for (int round = 0; round < 8; ++round) {
    const RandomTerm condition = random_condition(random, false);
    CAPTURE(condition.text);
    Json picked = Json::array();
    int unknown = 0;
    for (const card& each : cards) {
      const auto value = condition.value(each);
      if (value.value_or(0) != 0) picked.push_back(each.index);
      unknown += value ? 0 : 1;
    }
    const Outcome outcome = watch_cards({"--format=json", "--where", condition.text});
    CHECK(column(json_lines(outcome.out), "/fields/index") == picked);
    const std::string told = fmt::format(", {} that --where could not judge", unknown);
    CHECK((outcome.err.find(told) != std::string::npos) == (unknown > 0));
  }
}

struct Saver final : trace::model::Consumer {
  void sample(const trace::model::Event& event) override { events.emplace_back(event); }

  std::vector<trace::summary::SavedEvent> events;
};

enum Verdict { kNo, kYes, kUnknown, kOpen };

Verdict verdict_of(std::optional<bool> holds) {
  return !holds ? kUnknown : *holds ? kYes : kNo;
}

/// A program that judges the record in `input`, and returns the Verdict.
base::Fd load_judge(bpf::Memory& memory, const bpf::Map& input, const trace::model::Test& test,
                    const trace::model::EventType& type) {
  bpf::Frame frame(memory);
  const bpf::Outcomes to{frame.label(), frame.label(), frame.label(), frame.label()};
  frame.point_into_map(bpf::kRecord, input.fd());
  bpf::Columns columns(frame, type);
  write_filter(frame, columns, test, to);
  for (const auto& [label, verdict] :
       {std::pair(to.yes, kYes), std::pair(to.no, kNo), std::pair(to.unknown, kUnknown),
        std::pair(to.open, kOpen)}) {
    frame.place(label);
    frame.leave(verdict);
  }
  return must_load(frame);
}

KERNEL_CASE("BPF, the evaluator and the oracle judge real samples alike", "[live][property]") {
  std::mt19937_64 random(34);
  const std::vector<card> cards = deal(random);
  watch_cards({"--engine=bpf", "-o", "perf.data"});
  trace::data::Reader reader("perf.data");
  trace::model::Session session(reader.metadata(), {});
  Saver saved;
  replay(reader, session, saved);
  REQUIRE(saved.events.size() == cards.size());

  const bpf::Map input("input", {BPF_MAP_TYPE_ARRAY, 4, 8192, 1});
  int verdicts[kOpen + 1] = {};  // NOLINT(*-c-arrays)
  for (int round = 0; round < 150; ++round) {
    const RandomTerm condition = random_condition(random, true);
    CAPTURE(condition.text);
    const bpf::Job job{
        .sources = {{.payload = {.fixed_size = 1024, .size = 1024}}},
        .where = bind_test(trace::format::parse_expression(condition.text), session)};
    bpf::Memory memory(job);
    const base::Fd program = load_judge(memory, input, *job.where, session.types().front());
    for (const card& each : cards) {
      CAPTURE(each.index);
      const trace::model::Event& event = saved.events[each.index].event();
      const auto value = condition.value(each);
      const Verdict expected = verdict_of(value ? std::optional(*value != 0) : std::nullopt);
      const bpf::Header header{.size = static_cast<std::uint32_t>(event.raw.size())};
      std::memcpy(input.values(), &header, sizeof header);
      event.raw.copy(input.values() + sizeof header, event.raw.size());
      const auto in_kernel = static_cast<Verdict>(bpf::run_program(program.get()));
      ++verdicts[in_kernel];
      if (verdict_of(judge(*job.where, event)) != expected) FAIL("the evaluator differs");
      if (in_kernel != kOpen && in_kernel != expected) FAIL(in_kernel << " is not " << expected);
    }
  }
  CHECK(std::min({verdicts[kNo], verdicts[kYes], verdicts[kUnknown]}) > 500);
  CHECK(verdicts[kOpen] < verdicts[kYes] / 5);
}

struct RandomWord {
  probe::Expr expr;
  std::optional<std::uint64_t> value;
};

/// Its leaves are `inputs`, and loads from them or from nowhere.
RandomWord random_word(std::mt19937_64& random, std::span<const std::uint64_t> inputs, int depth) {
  using Kind = probe::Expr::Kind;
  const std::size_t index = random() % inputs.size();
  const std::uint64_t choice = depth == 0 ? random() % 3 : 3 + random() % 7;
  if (choice == 0) return {probe::constant(inputs[index]), inputs[index]};
  if (choice == 1) return {probe::reg(index), inputs[index]};
  if (choice == 2) {
    constexpr std::uint64_t kNowhere = 0x1234'5678'0000;
    const auto size = static_cast<unsigned>(1 + random() % 8);
    if (random() % 16 == 0) return {probe::load(probe::constant(kNowhere), size)};
    return {probe::load(probe::constant(reinterpret_cast<std::uintptr_t>(&inputs[index])), size),
            inputs[index] & (UINT64_MAX >> (64 - 8 * size))};
  }
  const RandomWord a = random_word(random, inputs, depth - 1);
  if (choice == 3) {
    const auto first = static_cast<unsigned>(random() % 64);
    const auto size = static_cast<unsigned>(1 + random() % (64 - first));
    RandomWord part{{.kind = Kind::bits, .number = first, .size = size, .operands = {a.expr}}};
    if (a.value) part.value = (*a.value >> first) & (UINT64_MAX >> (64 - size));
    return part;
  }
  const RandomWord b = random_word(random, inputs, static_cast<int>(random() % depth));
  if (choice == 4) {
    const RandomWord c = random_word(random, inputs, depth - 1);
    return {{.kind = Kind::select, .operands = {a.expr, b.expr, c.expr}},
            !a.value ? std::nullopt : (*a.value != 0 ? b : c).value};
  }
  const auto op = static_cast<schema::Operator>(random() % (int(schema::Operator::swap) + 1));
  return {{.kind = Kind::binary, .op = op, .operands = {a.expr, b.expr}},
          a.value && b.value ? schema::apply(op, *a.value, *b.value) : std::nullopt};
}

KERNEL_CASE("BPF computes the words that the evaluator of formulas does", "[live][property]") {
  std::mt19937_64 random(56);
  const std::vector<std::uint64_t> inputs = {0,  1,  2,        4,        7,     8,          63,
                                             64, 65, random(), random(), -1ULL, 1ULL << 63, -5ULL};
  const bpf::Map words("words", {BPF_MAP_TYPE_ARRAY, 4, 8 * (inputs.size() + 1), 1});
  std::memcpy(words.values() + 8, inputs.data(), 8 * inputs.size());
  bpf::Memory memory({.sources = {{}}});
  for (int round = 0; round < 300; ++round) {
    CAPTURE(round);
    const RandomWord word = random_word(random, inputs, 1 + round % 3);
    bpf::Frame frame(memory);
    const bpf::Label fault = frame.label();
    frame.point_into_map(bpf::kRecord, words.fd());
    const auto leaves = [&](const probe::Expr& leaf, bpf::Label) {
      frame.load(bpf::r0, bpf::Address{bpf::kRecord} + 8 * (leaf.number + 1));
    };
    bpf::Words(frame, leaves, bpf::Words::Space::kernel).evaluate(word.expr, fault);
    frame.store({bpf::kRecord}, bpf::r0);
    frame.leave(1);
    frame.place(fault);
    frame.leave(0);
    REQUIRE((bpf::run_program(must_load(frame).get()) == 1) == word.value.has_value());
    if (word.value) REQUIRE(base::load<std::uint64_t>(words.values()) == *word.value);
  }
}

}  // namespace
}  // namespace tests
