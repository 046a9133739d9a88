#pragma once
#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "dwarf/scanner.h"
#include "dwarf/scopes.h"
#include "dwarf/units.h"

namespace dwarf {

class WalkedNames;

/// "put" for "put<int>". An operator keeps its symbol.
[[nodiscard]] std::string_view without_template_arguments(std::string_view name);

/// Finds definitions by their own name: without namespace, class and template arguments. Views
/// live as long as the index.
class Index {
 public:
  /// `plain` is libdw alone, which is slow, and what the scanner is tested against.
  enum class Method { fast, plain };

  explicit Index(Units& units, Method method = Method::fast);
  Index(const Index&) = delete;
  Index& operator=(const Index&) = delete;
  ~Index();

  /// Variables, types, or the enums that have such an enumerator.
  [[nodiscard]] std::vector<Die> find(NameKind kind, std::string_view name, std::size_t limit);
  /// Each once. Those of functions include some that have no code.
  [[nodiscard]] std::vector<std::string_view> names(NameKind kind);

  [[nodiscard]] std::vector<Instance> instances(std::string_view name);
  /// The same for many functions at once.
  [[nodiscard]] std::map<std::string_view, std::vector<Instance>> instances_if(
      const std::function<bool(std::string_view name)>& is_wanted);

  /// "app::Store::put"
  [[nodiscard]] std::string qualified_name(const Die& die);

 private:
  /// A list that covers the name, or all names. It may replace a list that does not cover all.
  const NameList& scanned(NameKind kind, std::string_view name = {});
  [[nodiscard]] std::string_view name_of(const NameList& list, std::uint32_t name) const;
  [[nodiscard]] std::vector<std::uint32_t> scanned_dies(NameKind kind, std::string_view name);
  void add_instances(const Die& definition, std::vector<Instance>& found);
  WalkedNames& walked();

  Units& units_;
  Method method_;
  std::string_view strings_;
  std::array<std::optional<NameList>, 4> scanned_;
  std::unique_ptr<WalkedNames> walked_;
  /// For each unit that was searched, the copies in it by their origin.
  std::unordered_map<const void*, std::multimap<const void*, Instance>> copies_;
};

}  // namespace dwarf
