#include "dwarf/scopes.h"

#include <algorithm>

#include "dwarf/location.h"

namespace dwarf {
namespace {

bool is_scope(int tag) {
  return tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine;
}

/// Whether functions may be defined in it. C has none in its structs, which are most of a kernel.
bool is_container(int tag, bool is_c) {
  return tag == DW_TAG_namespace || tag == DW_TAG_module ||
         (!is_c && (tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
                    tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type));
}

void check_scope_depth(std::size_t depth) {
  if (depth > kMaxDepth) fail_damaged("its entries nest too deeply");
}

void collect(const Die& parent, const Die& function, bool in_c, unsigned depth,
             std::vector<Instance>& found) {
  check_scope_depth(depth);
  for (const Die& child : parent) {
    const int tag = child.tag();
    if (tag == DW_TAG_subprogram) {
      const bool has_code = child.has_code();
      if (has_code) found.push_back({child, child});
      // A lambda can lie in the abstract entry of the function that defines it.
      if (has_code || !in_c) collect(child, has_code ? child : Die(), in_c, depth + 1, found);
    } else if (is_scope(tag) || is_container(tag, in_c)) {
      if (tag == DW_TAG_inlined_subroutine && function) found.push_back({child, function});
      collect(child, function, in_c, depth + 1, found);
    }
  }
}

Die find_function(const Die& parent, std::uint64_t address, unsigned depth) {
  check_scope_depth(depth);
  for (const Die& child : parent) {
    const int tag = child.tag();
    if (tag == DW_TAG_subprogram && child.contains(address)) return child;
    if (tag != DW_TAG_namespace) continue;
    if (const Die inner = find_function(child, address, depth + 1)) return inner;
  }
  return {};
}

/// Adds the scopes within the last one that hold `address`, and says whether there were any. A
/// block without addresses of its own holds it if one of its children does.
bool descend(Scopes& scopes, std::uint64_t address) {
  check_scope_depth(scopes.size());
  const Die parent = scopes.back();
  for (const Die& child : parent) {
    if (!is_scope(child.tag())) continue;
    const bool has_code = child.has_code();
    if (has_code && !child.contains(address)) continue;
    scopes.push_back(child);
    if (descend(scopes, address) || has_code) return true;
    scopes.pop_back();
  }
  return false;
}

void add_variables(const Die& scope, std::vector<Die>& found, unsigned depth) {
  check_scope_depth(depth);
  for (const Die& child : scope) {
    const int tag = child.tag();
    if (tag == DW_TAG_formal_parameter || tag == DW_TAG_variable) found.push_back(child);
    if (tag == DW_TAG_GNU_formal_parameter_pack) add_variables(child, found, depth + 1);
  }
}

bool any_list_in(const Die& scope, unsigned depth) {
  check_scope_depth(depth);
  for (const Die& child : scope) {
    if (is_scope(child.tag()) ? any_list_in(child, depth + 1) : has_location_list(child))
      return true;
  }
  return false;
}

}  // namespace

std::vector<Instance> instances_in(const Die& scope) {
  std::vector<Instance> found;
  const bool is_one_function = scope.tag() == DW_TAG_subprogram;
  if (is_one_function) found.push_back({scope, scope});
  collect(scope, is_one_function ? scope : Die(), scope.is_in_c(), 0, found);
  if (is_one_function) {
    std::erase_if(found, [&](const Instance& each) { return each.function != scope; });
  }
  return found;
}

Die function_at(const Die& unit, std::uint64_t address) {
  if (const Die function = find_function(unit, address, 0)) return function;
  for (const Instance& instance : instances_in(unit)) {  // A method or a nested function.
    if (!instance.is_inlined() && instance.die.contains(address)) return instance.die;
  }
  return {};
}

Scopes scopes_at(const Die& function, std::uint64_t address) {
  Scopes scopes = {function};
  descend(scopes, address);
  return scopes;
}

Scopes scopes_of(const Instance& instance) {
  Scopes scopes = {instance.function};
  while (scopes.back() != instance.die) {
    // Entries lie in the order of a walk, so the way leads through the last that starts before.
    Die next;
    for (const Die& child : scopes.back()) {
      if (std::greater()(child.id(), instance.die.id())) break;
      next = child;
    }
    if (!next) fail_damaged("an inlined call lies outside its function");
    scopes.push_back(next);
  }
  return scopes;
}

std::vector<Die> variables_in(const Die& scope) {
  std::vector<Die> own;
  add_variables(scope, own, 0);
  const Die origin = scope.origin();
  if (origin == scope) return own;
  // The origin has them in the order of the source.
  std::vector<Die> all;
  add_variables(origin, all, 0);
  for (const Die& copy : own) {
    const auto place = std::ranges::find(all, copy.origin());
    if (place == all.end()) {
      all.push_back(copy);
    } else {
      *place = copy;
    }
  }
  return all;
}

std::vector<Die> blocks_in(const Die& function) {
  std::vector<Die> blocks = {function};
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    const Die parent = blocks[index];
    for (const Die& child : parent) {
      if (child.tag() == DW_TAG_lexical_block) blocks.push_back(child);
    }
  }
  blocks.erase(blocks.begin());
  return blocks;
}

bool is_optimized(const Die& function) {
  const std::string_view producer = function.unit().text(DW_AT_producer);
  const std::size_t level = producer.rfind(" -O");
  if (level != std::string_view::npos) return !producer.substr(level).starts_with(" -O0");
  return any_list_in(function, 0);
}

}  // namespace dwarf
