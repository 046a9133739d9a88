#include "why/system_calls.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "arch/system_calls.h"
#include "base/file.h"
#include "base/text.h"
#include "probe/site/system_calls.h"
#include "tracefs/tracefs.h"

namespace why {
namespace {

constexpr const char* kResultField = "retval";
constexpr const char* kPathField = "path";
constexpr const char* kCallNumberField = "why_number";
constexpr const char* kFunctionField = "why_function";
constexpr const char* kComplainsField = "why_complains";

}  // namespace

SystemCalls::SystemCalls(KernelCode& kernel) : kernel_(kernel) {
  const probe::Target& target = kernel.kernel();
  const auto table = target.symbols().address_of("sys_call_table");
  const auto write =
      target.symbols().address_of(std::string(target.architecture().system_call_prefix) + "write");
  if (!table || !write) {
    throw base::Error({.message = "the kernel's table of system calls is not among its symbols",
                       .hint = "install its debuginfo, or name a function and add --rerun"});
  }
  table_ = *kernel.running(target, *table);
  write_ = *kernel.running(target, *write);
}

live::Subject SystemCalls::subject() const {
  using probe::constant;
  using probe::Expr;
  using probe::Operator;
  using probe::Output;
  using probe::Shape;
  const arch::SystemCallFrame frame = arch::system_call_frame(kernel_.kernel().machine());
  const Expr registers = leaf(Expr::Kind::argument, 0);
  const Expr result = leaf(Expr::Kind::argument, 1);
  const auto saved = [&](int offset, unsigned size) { return load(plus(registers, offset), size); };
  const auto equals = [](Expr word, std::uint64_t number) {
    return binary(Operator::eq, std::move(word), constant(number));
  };
  const Expr number = saved(frame.number, 4);
  const Expr is_narrow =
      equals(binary(Operator::bit_and, saved(frame.mode, 8), constant(frame.mode_mask)),
             frame.narrow_bits);
  const Expr function = select(is_narrow, constant(0),
                               load(plus(binary(Operator::shl, number, constant(3)), table_), 8));
  const Expr complains = binary(Operator::bit_and, equals(function, write_),
                                equals(saved(frame.arguments[0], 4), STDERR_FILENO));

  // A path is the first argument, or the second after a descriptor. So is the text of a write.
  constexpr std::uint64_t kSmallBits = 16;
  constexpr std::uint64_t kBelowDescriptors = 128;
  const Expr shifted =
      bits(plus(saved(frame.arguments[0], 4), kBelowDescriptors), kSmallBits, kSmallBits);
  const Expr text =
      select(equals(shifted, 0), saved(frame.arguments[1], 8), saved(frame.arguments[0], 8));
  const Expr has_text =
      binary(Operator::bit_or, binary(Operator::lt, result, constant(0)), complains);

  std::vector<Output> outputs = {{.name = kResultField,
                                  .shape = {.style = Shape::Style::signed_decimal},
                                  .source = result,
                                  .display = schema::Display::error},
                                 {.name = kPathField,
                                  .shape = {.kind = Shape::Kind::string, .has_user_text = true},
                                  .source = select(has_text, text, constant(0))},
                                 word_output(kStackField, registers),
                                 word_output(kCallNumberField, number),
                                 word_output(kFunctionField, function),
                                 word_output(kComplainsField, complains)};
  return {.tap = tap_at(kernel_.kernel(), {{.label = "sys_exit", .outputs = std::move(outputs)}}),
          .hooking = {.kind = bpf::Hooking::Kind::system_call_exits, .ignores_scope = true}};
}

SystemCallExit SystemCalls::read(const trace::model::Event& event) const {
  const auto value = [&](const char* name) {
    return event.type->format->find(name)->read(event.raw);
  };
  SystemCallExit exit{.result = static_cast<std::int64_t>(value(kResultField).bits),
                      .stack_top = value(kStackField).bits,
                      .number = value(kCallNumberField).bits};
  const std::uint64_t address = value(kFunctionField).bits;
  const KernelCode::Symbol* function = kernel_.symbol_at(address);
  if (function != nullptr && function->address == address && !own_name(*function).empty())
    exit.function = function;
  if (value(kComplainsField).bits != 0 && exit.result > 0)
    exit.complaint = value(kPathField).bytes.substr(0, exit.result);
  return exit;
}

/// A call without arguments has several names for one function.
std::string SystemCalls::own_name(const KernelCode::Symbol& function) const {
  constexpr std::string_view kMark = "_sys_";
  const std::size_t mark = function.name.find(kMark);
  if (!function.name.starts_with("__") || mark == std::string_view::npos) return "";
  return std::string(function.name.substr(mark + kMark.size()));
}

std::string SystemCalls::function_name(const KernelCode::Symbol& function) const {
  return std::string(kernel_.kernel().architecture().system_call_prefix) + own_name(function);
}

std::string SystemCalls::name_of(const SystemCallExit& exit) const {
  if (exit.function == nullptr) return fmt::format("syscall_{}", static_cast<int>(exit.number));
  return probe::system_call_name(own_name(*exit.function), kernel_.kernel());
}

std::string SystemCalls::path_of(const SystemCallExit& exit, const trace::model::Event& event) {
  if (exit.function == nullptr) return "";
  const auto [known, is_new] = takes_path_.try_emplace(exit.function->address);
  if (is_new) {
    // "\tfield:const char * filename;\toffset:24;\tsize:8;\tsigned:0;"
    const std::string format =
        base::try_read_file(tracefs::Tracefs::find().path("events/syscalls/sys_enter_" +
                                                          own_name(*exit.function) + "/format"))
            .value_or("");
    known->second = std::ranges::any_of(base::lines(format), [](std::string_view line) {
      const auto has = [&](std::string_view part) { return base::contains(line, part); };
      const bool is_data = has(" buf;") || has(" u_msg_ptr;") || has(" uargs;");
      return has("field:const char * ") && !is_data && (has("offset:16;") || has("offset:24;"));
    });
  }
  return known->second ? std::string(event.type->format->find(kPathField)->read(event.raw).bytes)
                       : "";
}

}  // namespace why
