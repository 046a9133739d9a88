#include "graph/signature.h"

#include <algorithm>
#include <cstring>

#include "probe/value/site_values.h"
#include "why/taps.h"

namespace graph {
namespace {

using probe::Expr;

/// None if the function has no such values, or nothing describes them.
std::vector<probe::Output> outputs_for(const char* spec, const probe::Site& site,
                                       probe::Target& target) {
  const probe::OutputCheck only_numbers = [](const probe::Output& output, const probe::Placement&) {
    if (output.shape.kind != probe::Shape::Kind::number) probe::fail({}, "it is not a number");
  };
  std::vector<probe::Output> outputs;
  try {
    for (probe::SiteValue& value : values_at(site, probe::parse_spec(spec).arguments, target,
                                             {.check = only_numbers, .decodes_unasked = true})
                                       .values) {
      outputs.push_back(std::move(value.output));
    }
  } catch (const base::Error&) {
    // The call is shown without them.
  }
  return outputs;
}

}  // namespace

void Signature::learn_types(probe::Target& target, std::uint64_t address,
                            const trace::format::TracedKernel& kernel) {
  machine_ = &target.architecture();
  probe::Site site = probe::site_at(address, target);
  // The first instruction may belong to a call that is inlined there.
  site.scopes.resize(std::min<std::size_t>(site.scopes.size(), 1));
  site.kind = probe::Site::Kind::start;
  outputs_ = outputs_for("f $params", site, target);
  site.kind = probe::Site::Kind::return_;
  site.is_entry = false;
  const std::vector<probe::Output> result = outputs_for("f $retval", site, target);
  has_result_ = result.size() == 1;
  if (has_result_) outputs_.push_back(result.front());

  // A payload that is laid out as a probe's can be printed as one.
  std::vector<probe::Output> plain = outputs_;
  for (probe::Output& output : plain) output.source = probe::constant(0);
  const bpf::Payload payload = bpf::lay_out(why::tap_at(target, {{.outputs = plain}}), "call", 0);
  slots_ = payload.event;
  payload_size_ = payload.fixed_size;
  format_ = std::make_unique<trace::format::EventFormat>("graph", payload.format, kernel);
}

std::optional<std::uint64_t> Signature::evaluate(const Expr& word, const Call& call,
                                                 bool is_result) const {
  const auto registers = machine_->argument_registers;
  const auto operand = [&](std::size_t index) {
    return evaluate(word.operands[index], call, is_result);
  };
  const auto argument = [&](std::size_t index) {
    return !is_result && index < registers.size() ? std::optional(call.arguments[index])
                                                  : std::nullopt;
  };
  switch (word.kind) {
    case Expr::Kind::constant:
      return word.number;
    case Expr::Kind::result:
      return call.result;
    case Expr::Kind::argument:
      return argument(word.number);
    case Expr::Kind::reg:
      if (is_result && word.number == machine_->result_register) return call.result;
      return argument(std::ranges::find(registers, word.number) - registers.begin());
    case Expr::Kind::bits: {
      const std::optional<std::uint64_t> whole = operand(0);
      if (!whole) return std::nullopt;
      return *whole >> word.number & ~std::uint64_t{0} >> (64 - word.size);
    }
    case Expr::Kind::binary: {
      const std::optional<std::uint64_t> left = operand(0);
      const std::optional<std::uint64_t> right = operand(1);
      return left && right ? schema::apply(word.op, *left, *right) : std::nullopt;
    }
    default:
      return std::nullopt;  // It lay in memory.
  }
}

why::Variable Signature::read(std::size_t index, const Call& call) const {
  const probe::Output& output = outputs_[index];
  const std::optional<std::uint64_t> word =
      evaluate(output.source, call, has_result_ && index + 1 == outputs_.size());
  if (!word) return {output.name, "?", "null"};
  why::Reading reading{format_.get(), std::string(payload_size_, '\0')};
  std::memcpy(&reading.payload[slots_[index].value], &*word, output.shape.size);
  return why::read_variable(output.name, *format_->find(output.name), reading);
}

std::vector<why::Variable> Signature::arguments_of(const Call& call) const {
  std::vector<why::Variable> arguments;
  for (std::size_t index = 0; index + (has_result_ ? 1 : 0) < outputs_.size(); ++index)
    arguments.push_back(read(index, call));
  return arguments;
}

std::optional<why::Variable> Signature::result_of(const Call& call) const {
  if (!has_result_ || !call.end) return std::nullopt;
  return read(outputs_.size() - 1, call);
}

std::int64_t Signature::number_returned(const Call& call) const {
  if (!has_result_) return 0;
  const probe::Shape& shape = outputs_.back().shape;
  return why::ResultType{shape.size, false, shape.is_signed()}.read(call.result).value;
}

bool Signature::has_failed(const Call& call) const {
  if (!has_result_ || !call.end) return false;
  const probe::Shape& shape = outputs_.back().shape;
  return why::ResultType{shape.size, false, shape.is_signed()}.failure(call.result).has_value();
}

}  // namespace graph
