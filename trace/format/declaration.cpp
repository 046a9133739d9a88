#include "trace/format/declaration.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace trace::format {
namespace {

using Notation = Field::Notation;

constexpr std::size_t kMaxFields = 1024;

/// The text between `label` and `end`.
std::string_view after(std::string_view text, std::string_view label, char end) {
  const std::size_t start = text.find(label);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + label.size());
  return base::trim(text.substr(0, text.find(end)));
}

/// "const char * name", "u8 addr[4]", "__data_loc char[] name" or "u16[3] name".
struct Declarator {
  std::string_view name;
  std::string_view type;  // Of an element, without "const" or "__data_loc".
  Field::Storage storage = Field::Storage::fixed;
  std::size_t dimensions = 0;
  std::uint32_t count = 0;  // 0 if it is not spelt as a number.
};

Declarator read_declarator(std::string_view text) {
  Declarator result;
  result.dimensions = std::ranges::count(text, '[');
  if (const std::size_t open = text.rfind('['); open != std::string_view::npos) {
    result.count =
        base::parse_integer<std::uint32_t>(after(text.substr(open), "[", ']')).value_or(0);
  }
  while (text.ends_with(']') && text.find('[') != std::string_view::npos) {
    text = text.substr(0, text.rfind('['));
  }
  result.name = text.substr(text.find_last_of(" *") + 1);
  text.remove_suffix(result.name.size());
  text = text.substr(0, text.find('['));
  const auto strip = [&](std::string_view prefix) {
    const bool found = text.starts_with(prefix);
    if (found) text.remove_prefix(prefix.size());
    return found;
  };
  if (strip("__data_loc ")) result.storage = Field::Storage::located;
  if (strip("__rel_loc ")) result.storage = Field::Storage::relative;
  strip("const ");
  result.type = base::trim(text);
  return result;
}

std::uint32_t element_width(const Declarator& declarator, std::uint32_t size, unsigned long_size) {
  if (declarator.storage == Field::Storage::fixed && declarator.count != 0) {
    return size / declarator.count;
  }
  const std::string_view type = declarator.type;
  if (type.ends_with("64") || type.ends_with("long long")) return 8;
  if (type.ends_with("long") || type.ends_with('*')) return long_size;
  if (type.ends_with("32") || type.ends_with("int")) return 4;
  return type.ends_with("16") || type.ends_with("short") ? 2 : 1;
}

/// A system call's arguments are all stored as unsigned words, whatever their types.
void type_syscall_argument(std::string_view type, Field& field) {
  static constexpr auto kInts = std::to_array<std::string_view>(
      {"int", "pid_t", "clockid_t", "key_t", "key_serial_t", "mqd_t", "timer_t", "__s32", "s32"});
  if (type == "long" || type == "off_t" || type == "loff_t")
    field.kind = Value::Kind::signed_integer;
  if (field.size == 8 && field.order == std::endian::little &&
      std::ranges::count(kInts, type) != 0) {
    field.kind = Value::Kind::signed_integer;
    field.width = 4;
  }
}

Field read_field(std::string_view line, std::endian order, unsigned long_size, bool is_syscall) {
  const Declarator declarator = read_declarator(after(line, ":", ';'));
  const std::string_view numbers = line.substr(std::min(line.find(';'), line.size()));
  const auto offset = base::parse_integer<std::uint16_t>(after(numbers, "offset:", ';'));
  const auto size = base::parse_integer<std::uint16_t>(after(numbers, "size:", ';'));
  if (declarator.name.empty() || !offset || !size) {
    throw base::Error({.message = fmt::format("'{:.200}' declares no field", line)});
  }
  Field field{.name = std::string(declarator.name),
              .storage = declarator.storage,
              .order = order,
              .offset = *offset,
              .size = *size};
  const bool is_array = declarator.dimensions > 0 || field.storage != Field::Storage::fixed;
  std::uint32_t width = is_array ? element_width(declarator, *size, long_size) : *size;
  if (after(numbers, "signed:", ';') == "1") field.kind = Value::Kind::signed_integer;
  if (declarator.type.ends_with('*')) field.kind = Value::Kind::pointer;
  field.is_list = is_array;
  if (declarator.type == "char" && field.storage == Field::Storage::located &&
      declarator.dimensions == 2) {
    field.kind = Value::Kind::text;  // A list of locators.
    field.storage = Field::Storage::fixed;
    width = 4;
  } else if (declarator.type == "char" && (is_array || *size == 0)) {
    field.kind = Value::Kind::text;
    field.is_list = false;
    width = 1;
  } else if (width > 8 || !std::has_single_bit(width)) {
    field.kind = Value::Kind::unsigned_integer;  // A struct is its bytes.
    field.is_list = true;
    width = 1;
  }
  field.width = static_cast<std::uint8_t>(width);
  if (field.kind == Value::Kind::pointer) field.notation = Notation::hex;
  if (is_syscall && !is_array) type_syscall_argument(declarator.type, field);
  return field;
}

/// Takes the notation of a probe's argument from its conversion. False for an unknown one.
bool read_notation(std::string_view print_format, Field& field) {
  std::string_view shown = after(print_format, ' ' + field.name + '=', ' ');
  if (shown.starts_with('{')) shown.remove_prefix(1);
  if (field.kind == Value::Kind::text) {
    field.empty_is_fault = field.is_list || field.storage != Field::Storage::fixed;
    return shown.starts_with("\\\"%s");
  }
  if (shown.starts_with("0x%")) {
    field.notation = Notation::hex;
    field.kind = field.width == 8 ? Value::Kind::pointer : Value::Kind::unsigned_integer;
  } else if (shown.starts_with("%pS")) {
    field.notation = Notation::hex;
    field.display = schema::Display::symbol;
    field.kind = Value::Kind::pointer;
  } else if (shown.starts_with("'%c'")) {
    field.notation = Notation::character;
  } else {
    const std::size_t letter = shown.find_first_not_of("%lL");
    return letter != std::string_view::npos && (shown[letter] == 'd' || shown[letter] == 'u');
  }
  return true;
}

void describe_probe(std::string_view print_format, Declaration& declaration) {
  declaration.is_probe = true;
  declaration.prints_as_fields = true;
  // A uprobe's values, which follow its one or two addresses, get a page of room.
  constexpr std::uint32_t kCommonAndAddress = 16;
  constexpr std::uint32_t kUprobeRoom = 4096;
  const bool is_return = find_field(declaration.fields, "__probe_ret_ip") != nullptr;
  for (Field& field : declaration.fields) {
    field.uprobe_end = kCommonAndAddress + (is_return ? 8 : 0) + kUprobeRoom;
    if (field.name.starts_with("__probe_")) {
      if (!field.is_list && field.kind != Value::Kind::text) field.kind = Value::Kind::pointer;
      field.notation = Notation::hex;
    } else if (print_format.find(' ' + field.name + '=') != std::string_view::npos &&
               !read_notation(print_format, field)) {
      declaration.prints_as_fields = false;
    }
  }
}

/// Recent kernels copy what a system call's argument NAME points to into a field __NAME_val, which
/// is empty if that failed. Most are strings. The others have their length in the next argument, no
/// NUL, and are cut after a few dozen bytes.
void describe_user_data(std::string_view print_format, Declaration& declaration) {
  const bool has_counted_name =
      declaration.name == "sys_enter_sethostname" || declaration.name == "sys_enter_setdomainname";
  std::vector<Field>& fields = declaration.fields;
  for (std::size_t index = 0; index + 1 < fields.size(); ++index) {
    const auto copy = std::ranges::find(fields, "__" + fields[index].name + "_val", &Field::name);
    if (copy == fields.end() || copy->kind != Value::Kind::text) continue;
    copy->empty_is_fault = true;
    const bool is_buffer =
        print_format.find("__print_dynamic_array(" + copy->name) != std::string_view::npos;
    const Field& length = fields[index + 1];
    if ((is_buffer || has_counted_name) && length.size == sizeof(std::uint64_t)) {
      copy->length_offset = length.offset;
    }
  }
}

}  // namespace

std::optional<std::uint64_t> declared_id(std::string_view format) {
  return base::parse_integer<std::uint64_t>(after(format, "\nID:", '\n'));
}

Declaration read_declaration(std::string_view format, std::endian order, unsigned long_size) {
  Declaration result{.name = std::string(after(format, "name:", '\n'))};
  const std::size_t print_start = std::min(format.find("\nprint fmt:"), format.size());
  bool is_syscall = false;
  for (std::string_view line : base::lines(format.substr(0, print_start))) {
    line = base::trim(line);
    if (!line.starts_with("field")) continue;
    if (result.fields.size() == kMaxFields) {
      throw base::Error({.message = fmt::format("an event has over {} fields", kMaxFields)});
    }
    result.fields.push_back(read_field(line, order, long_size, is_syscall));
    const std::string_view declarator = after(line, ":", ';');
    const bool is_text = declarator.find("char") != std::string_view::npos &&
                         declarator.find_first_of("*[") != std::string_view::npos;
    result.types.push_back({after(line, "signed:", ';') == "1", !is_text});
    is_syscall = is_syscall || result.fields.back().name == "__syscall_nr";
  }
  if (is_syscall) describe_user_data(format.substr(print_start), result);
  if (find_field(result.fields, "__probe_ip") || find_field(result.fields, "__probe_func")) {
    describe_probe(format.substr(print_start), result);
  }
  return result;
}

}  // namespace trace::format
