#include "trace/format/probe_format.h"

#include <fmt/core.h>

namespace trace::format {
namespace {

constexpr std::string_view kCommonFields =
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
    "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
    "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n";

bool is_site_field(const Field& field) {
  return field.name.starts_with("__probe_");
}

std::string declarator_of(const Field& field) {
  if (field.storage == Field::Storage::located && field.kind != Value::Kind::text)
    return "__data_loc u8[] " + field.name;
  const std::string count = field.is_list ? fmt::format("[{}]", field.size / field.width) : "";
  if (is_site_field(field)) return "unsigned long " + field.name;
  if (field.kind == Value::Kind::text)
    return fmt::format("__data_loc char[] {}{}", field.name, count);
  return fmt::format("{}{} {}{}", field.kind == Value::Kind::signed_integer ? 's' : 'u',
                     8 * field.width, field.name, count);
}

std::string conversion_of(const Field& field) {
  const char* length = field.width == 8 ? "L" : "";
  if (field.kind == Value::Kind::text) return R"(\"%s\")";
  if (field.display == schema::Display::symbol) return "%pS";
  if (field.notation == Field::Notation::hex) return fmt::format("0x%{}x", length);
  return fmt::format("%{}{}", length, field.kind == Value::Kind::signed_integer ? 'd' : 'u');
}

std::string argument_of(const Field& field, std::string_view index) {
  if (field.kind == Value::Kind::text) return fmt::format(", __get_str({}{})", field.name, index);
  return fmt::format(", REC->{}{}", field.name, index);
}

std::string hex_argument_of(const Field& field) {
  if (field.storage == Field::Storage::fixed)
    return fmt::format(", __print_hex_str(REC->{}, {})", field.name, field.size);
  return fmt::format(", __print_hex_str(__get_dynamic_array({0}), __get_dynamic_array_len({0}))",
                     field.name);
}

}  // namespace

std::string declare_field(const Field& field) {
  return fmt::format("\tfield:{};\toffset:{};\tsize:{};\tsigned:{:d};\n", declarator_of(field),
                     field.offset, field.size, field.kind == Value::Kind::signed_integer);
}

Field word_field(std::string name, std::uint32_t offset) {
  return {.name = std::move(name),
          .kind = Value::Kind::pointer,
          .notation = Field::Notation::hex,
          .width = 8,
          .offset = offset,
          .size = 8};
}

std::string probe_format(std::string_view name, std::uint64_t id,
                         const std::vector<Field>& fields) {
  const bool is_return = find_field(fields, kProbeCallerField) != nullptr;
  std::string declarations;
  std::string conversions = is_return ? "(%lx <- %lx)" : "(%lx)";
  std::string arguments =
      is_return ? fmt::format(", REC->{}, REC->{}", kProbeFunctionField, kProbeCallerField)
                : fmt::format(", REC->{}", kProbeIpField);
  for (const Field& field : fields) {
    declarations += declare_field(field);
    if (is_site_field(field) || field.name == kEntryTimeField) continue;
    conversions += fmt::format(" {}=", field.name);
    if (is_block(field.display)) {
      conversions += "%s";
      arguments += hex_argument_of(field);
      continue;
    }
    if (!field.is_list) {
      conversions += conversion_of(field);
      arguments += argument_of(field, "");
      continue;
    }
    for (std::uint32_t index = 0; index < field.size / field.width; ++index) {
      conversions += (index == 0 ? "{" : ",") + conversion_of(field);
      arguments += argument_of(field, fmt::format("[{}]", index));
    }
    conversions += '}';
  }
  return fmt::format("name: {}\nID: {}\nformat:\n{}\n{}\nprint fmt: \"{}\"{}\n", name, id,
                     kCommonFields, declarations, conversions, arguments);
}

}  // namespace trace::format
