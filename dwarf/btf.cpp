#include "dwarf/btf.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "base/error.h"
#include "base/file.h"
#include "dwarf/die.h"
#include "elf/file.h"

namespace dwarf {
namespace {

constexpr std::uint32_t kFirstId = 1;  // 0 is void.

std::string_view text_at(const btf* file, std::uint32_t offset) {
  const char* text = btf__name_by_offset(file, offset);
  return text == nullptr ? "" : text;
}

TypePtr to_type(const btf* file, std::uint32_t id);

class BtfType : public Type {
 public:
  BtfType(const btf* file, const btf_type* raw);

  [[nodiscard]] TypePtr target() const override {
    if (kind == Kind::array) return to_type(file_, btf_array(raw_)->type);
    const bool has_target = kind == Kind::pointer || kind == Kind::alias ||
                            kind == Kind::qualified || kind == Kind::function;
    return to_type(file_, has_target ? raw_->type : 0);
  }
  [[nodiscard]] std::vector<Member> members() const override;
  [[nodiscard]] std::vector<Enumerator> enumerators() const override;

 private:
  const btf* file_;
  const btf_type* raw_;
};

BtfType::BtfType(const btf* file, const btf_type* raw) : file_(file), raw_(raw) {
  name = text_at(file, raw->name_off);
  const auto sized = [&](Kind what) {
    kind = what;
    size = raw->size;
  };
  switch (const unsigned raw_kind = btf_kind(raw)) {
    case BTF_KIND_INT:
      sized((btf_int_encoding(raw) & BTF_INT_BOOL) != 0 ? Kind::boolean : Kind::integer);
      is_signed = (btf_int_encoding(raw) & BTF_INT_SIGNED) != 0;
      break;
    case BTF_KIND_FLOAT:
      sized(Kind::floating);
      break;
    case BTF_KIND_ENUM:
    case BTF_KIND_ENUM64:
      sized(Kind::enumeration);
      is_signed = btf_kflag(raw);
      break;
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
      sized(raw_kind == BTF_KIND_UNION ? Kind::union_ : Kind::structure);
      break;
    case BTF_KIND_FWD:
      kind = btf_kflag(raw) ? Kind::union_ : Kind::structure;
      is_complete = false;
      break;
    case BTF_KIND_PTR:
      kind = Kind::pointer;
      size = 8;
      break;
    case BTF_KIND_ARRAY:
      kind = Kind::array;
      if (btf_array(raw)->nelems != 0) length = btf_array(raw)->nelems;
      break;
    case BTF_KIND_TYPEDEF:
      kind = Kind::alias;
      break;
    case BTF_KIND_CONST:
    case BTF_KIND_VOLATILE:
    case BTF_KIND_RESTRICT:
    case BTF_KIND_TYPE_TAG:
      kind = Kind::qualified;
      name = name == "percpu" ? "__percpu" : "";
      if (raw_kind == BTF_KIND_CONST) name = "const";
      if (raw_kind == BTF_KIND_VOLATILE) name = "volatile";
      break;
    case BTF_KIND_FUNC_PROTO:
      kind = Kind::function;
      break;
    default:
      kind = Kind::other;
  }
}

std::vector<Member> BtfType::members() const {
  std::vector<Member> all;
  for (unsigned index = 0; index < btf_vlen(raw_); ++index) {
    if (kind == Kind::function) {
      const btf_param& parameter = btf_params(raw_)[index];
      if (parameter.type == 0) break;  // "..."
      all.push_back(
          {std::string(text_at(file_, parameter.name_off)), to_type(file_, parameter.type)});
    } else if (btf_is_composite(raw_)) {
      const btf_member& member = btf_members(raw_)[index];
      all.push_back({std::string(text_at(file_, member.name_off)), to_type(file_, member.type),
                     btf_member_bit_offset(raw_, index), btf_member_bitfield_size(raw_, index)});
    }
  }
  return all;
}

std::vector<Enumerator> BtfType::enumerators() const {
  std::vector<Enumerator> all;
  for (unsigned index = 0; kind == Kind::enumeration && index < btf_vlen(raw_); ++index) {
    if (btf_is_enum64(raw_)) {
      const auto* each = btf_enum64(raw_) + index;
      all.push_back({std::string(text_at(file_, each->name_off)),
                     static_cast<std::int64_t>(btf_enum64_value(each))});
    } else {
      const auto& each = btf_enum(raw_)[index];
      all.push_back({std::string(text_at(file_, each.name_off)),
                     is_signed ? std::int64_t{each.val} : static_cast<std::uint32_t>(each.val)});
    }
  }
  return all;
}

TypePtr to_type(const btf* file, std::uint32_t id) {
  if (id == 0) return void_type();
  const btf_type* raw = btf__type_by_id(file, id);
  if (raw == nullptr) fail_damaged("BTF refers to a type that it does not have");
  return std::make_shared<BtfType>(file, raw);
}

bool is_named_btf_type(const btf_type* raw) {
  return btf_is_composite(raw) || btf_is_any_enum(raw) || btf_is_typedef(raw) || btf_is_int(raw);
}

/// The ids from `first` on of the entries that `is_wanted` and, unless it is empty, have `name`.
std::vector<std::uint32_t> select(const btf* file, std::uint32_t first,
                                  bool (*is_wanted)(const btf_type*), std::string_view name = {}) {
  std::vector<std::uint32_t> ids;
  for (std::uint32_t id = first, end = btf__type_cnt(file); id < end; ++id) {
    const btf_type* raw = btf__type_by_id(file, id);
    if (is_wanted(raw) && (name.empty() || text_at(file, raw->name_off) == name)) ids.push_back(id);
  }
  return ids;
}

std::vector<std::string_view> names_of(const btf* file, const std::vector<std::uint32_t>& ids) {
  std::vector<std::string_view> names;
  names.reserve(ids.size());
  for (const std::uint32_t id : ids)
    names.push_back(text_at(file, btf__type_by_id(file, id)->name_off));
  return names;
}

bool is_named_record(const btf_type* raw) {
  return btf_is_composite(raw) && raw->name_off != 0;
}

/// Its size, under no name, and the place of each member. Sorted.
using Layout = std::vector<std::pair<std::string_view, std::uint32_t>>;

Layout layout_of(const btf* file, const btf_type* record) {
  Layout layout = {{"", record->size}};
  for (unsigned index = 0; index < btf_vlen(record); ++index) {
    const std::string_view name = text_at(file, btf_members(record)[index].name_off);
    if (!name.empty()) layout.emplace_back(name, btf_member_bit_offset(record, index));
  }
  std::ranges::sort(layout);
  return layout;
}

}  // namespace

Btf::Btf(const std::string& path, const Btf* base) : handle_(nullptr, btf__free) {
  libbpf_set_print(nullptr);
  (void)base::open_file(path, O_RDONLY | O_NONBLOCK);
  btf* const under = base == nullptr ? nullptr : base->handle_.get();
  // Raw BTF is tried first: libdw 0.188 leaks 3 MB on a file of sysfs that is not ELF.
  handle_.reset(btf__parse_raw_split(path.c_str(), under));
  if (const auto file = handle_ ? nullptr : elf::File::try_open(path)) {
    // libbpf reads split BTF only from a file, and does not decompress modules.
    const elf::Section* section = file->section(".BTF");
    if (section == nullptr) throw base::Error({.message = path + " has no BTF"});
    const base::Fd copy(::memfd_create("btf", MFD_CLOEXEC));
    base::write_all(copy.get(), file->contents(*section), "a copy of the BTF");
    handle_.reset(btf__parse_raw_split(fmt::format("/proc/self/fd/{}", copy.get()).c_str(), under));
  }
  if (!handle_) {
    throw base::Error({.message = fmt::format("{} is not BTF, or is damaged", path),
                       .hint = "a kernel's own is /sys/kernel/btf/vmlinux"});
  }
  if (base != nullptr) first_own_ = btf__type_cnt(base->handle_.get());
}

std::vector<TypePtr> Btf::find_functions(std::string_view name) const {
  std::vector<TypePtr> found;
  for (const std::uint32_t id : select(handle_.get(), first_own_, btf_is_func, name)) {
    found.push_back(to_type(handle_.get(), btf__type_by_id(handle_.get(), id)->type));
  }
  return found;
}

std::vector<std::string_view> Btf::function_names() const {
  return names_of(handle_.get(), select(handle_.get(), first_own_, btf_is_func));
}

TypePtr Btf::find_variable(std::string_view name) const {
  const std::vector<std::uint32_t> ids = select(handle_.get(), kFirstId, btf_is_var, name);
  if (ids.size() != 1) return nullptr;
  return to_type(handle_.get(), btf__type_by_id(handle_.get(), ids[0])->type);
}

std::optional<std::string_view> Btf::find_disagreement(const Btf& other) const {
  std::multimap<std::string_view, const btf_type*> theirs;
  for (const std::uint32_t id : select(other.handle_.get(), kFirstId, is_named_record)) {
    const btf_type* raw = btf__type_by_id(other.handle_.get(), id);
    theirs.emplace(text_at(other.handle_.get(), raw->name_off), raw);
  }
  for (const std::uint32_t id : select(handle_.get(), kFirstId, is_named_record)) {
    const btf_type* raw = btf__type_by_id(handle_.get(), id);
    const std::string_view name = text_at(handle_.get(), raw->name_off);
    const Layout ours = layout_of(handle_.get(), raw);
    const auto agrees = [&](const auto& each) {
      return std::ranges::includes(layout_of(other.handle_.get(), each.second), ours);
    };
    const auto [first, last] = theirs.equal_range(name);
    if (first != last && std::none_of(first, last, agrees)) return name;
  }
  return std::nullopt;
}

std::vector<TypePtr> Btf::find_types(std::string_view name) {
  std::vector<TypePtr> found;
  // A module's own types hide the kernel's.
  for (const unsigned first : {first_own_, kFirstId}) {
    for (const std::uint32_t id : select(handle_.get(), first, is_named_btf_type, name)) {
      found.push_back(to_type(handle_.get(), id));
    }
    if (!found.empty()) break;
  }
  return found;
}

TypePtr Btf::find_enum_with(std::string_view enumerator) {
  for (const std::uint32_t id : select(handle_.get(), kFirstId, btf_is_any_enum)) {
    TypePtr type = to_type(handle_.get(), id);
    for (const Enumerator& each : type->enumerators()) {
      if (each.name == enumerator) return type;
    }
  }
  return nullptr;
}

std::vector<std::string_view> Btf::type_names() {
  return names_of(handle_.get(), select(handle_.get(), kFirstId, is_named_btf_type));
}

std::vector<std::string_view> Btf::enumerator_names() {
  std::vector<std::string_view> names;
  for (const std::uint32_t id : select(handle_.get(), kFirstId, btf_is_any_enum)) {
    const btf_type* raw = btf__type_by_id(handle_.get(), id);
    for (unsigned index = 0; index < btf_vlen(raw); ++index) {
      names.push_back(text_at(handle_.get(), btf_is_enum64(raw) ? btf_enum64(raw)[index].name_off
                                                                : btf_enum(raw)[index].name_off));
    }
  }
  return names;
}

}  // namespace dwarf
