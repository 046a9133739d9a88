#pragma once
#include <array>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "dwarf/scanner.h"
#include "dwarf/scopes.h"
#include "dwarf/units.h"

namespace dwarf {

/// "put" for "put<int>". An operator keeps its symbol.
[[nodiscard]] std::string_view without_template_arguments(std::string_view name);

/// Finds definitions by their own name: without namespace, class and template arguments. Views
/// live as long as the index.
class Index {
 public:
  /// `plain` is libdw alone, which is slow, and what the scanner is tested against.
  enum class Method { fast, plain };

  explicit Index(Units& units, Method method = Method::fast) : units_(units), method_(method) {}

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
  struct Named {
    std::string_view name;
    Instance what;  // Only a function has a `function`.
  };

  /// A list that covers the name, or all names. It may replace a list that does not cover all.
  const NameList& scanned(NameKind kind, std::string_view name = {});
  [[nodiscard]] std::string_view name_of(const NameList& list, std::uint32_t name) const;
  [[nodiscard]] std::vector<std::uint32_t> scanned_dies(NameKind kind, std::string_view name);
  void add_instances(const Die& definition, std::vector<Instance>& found);
  const std::vector<Named>& walked(NameKind kind);
  void walk(const Die& parent, const std::string& prefix, unsigned depth);

  Units& units_;
  Method method_;
  std::string_view strings_;
  std::array<std::optional<NameList>, 4> scanned_;
  bool has_walked_ = false;
  std::array<std::vector<Named>, 4> walked_;
  std::unordered_set<const void*> imported_;
  std::unordered_set<std::string> prefixes_;
  std::unordered_map<const void*, const std::string*> prefix_of_;
  /// For each unit that was searched, the copies in it by their origin.
  std::unordered_map<const void*, std::multimap<const void*, Instance>> copies_;
};

}  // namespace dwarf
