#pragma once
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "tests/kernel/workloads/dealer.h"

// Random cards, and random conditions about them, with their meaning as docs/live.md gives it.
namespace tests {

/// The spec that shows a card's members under the names that conditions use.
constexpr const char* kCardSpec =
    "play card->index card->big card->wide card->error:errno card->small card->suit card->list "
    "card->byte card->tag card->name:string later=card->next->small code=card->wide:errno";

/// The pointers are 0 or not.
[[nodiscard]] std::vector<card> random_cards(std::mt19937_64& random, std::size_t count);

struct RandomTerm {
  std::string text;
  std::function<std::optional<__int128_t>(const card&)> value;  // Nothing if it is unknown.
};

/// `with_arithmetic` allows what no filter of tracefs can do.
[[nodiscard]] RandomTerm random_condition(std::mt19937_64& random, bool with_arithmetic);

}  // namespace tests
