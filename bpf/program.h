#pragma once
#include "bpf/hook.h"
#include "bpf/scope.h"
#include "bpf/tasks.h"

namespace bpf {

/// What all programs of a run share. All of it must outlive them.
struct Workshop {
  const Job& job;
  Memory& memory;
  Kernel& kernel;
  Tasks& tasks;
  Scope& scope;
};

/// The program for one hook. `tags` is the map for Hook::Tagging::address.
[[nodiscard]] Code compile(const Hook& hook, const Workshop& shop, const Map& tags);

/// A program that may sleep, and only brings in the pages that the hook's own will read. `scrap`
/// is an array with room for a string.
[[nodiscard]] Code compile_pager(const Hook& hook, const Workshop& shop, const Map& scrap);

}  // namespace bpf
