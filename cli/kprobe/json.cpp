#include "cli/kprobe/json.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace cli::kprobe {
namespace {

using Json = nlohmann::ordered_json;

template <typename Items, typename Convert>
Json array_of(const Items& items, const Convert& convert) {
  Json all = Json::array();
  for (const auto& item : items) all.push_back(convert(item));
  return all;
}

void print(const Json& value) {
  fmt::print("{}\n", value.dump(-1, ' ', true, Json::error_handler_t::replace));
}

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json sign_of(const dwarf::TypePtr& declared) {
  const dwarf::TypePtr type = underlying(declared);
  return type->is_scalar() ? Json(type->is_signed) : Json();
}

}  // namespace

void print_json(const std::vector<tracefs::Listed>& probes,
                const std::map<tracefs::EventName, tracefs::Counts>& counts) {
  print(array_of(probes, [&](const tracefs::Listed& probe) {
    const tracefs::Counts count =
        counts.contains(probe.event) ? counts.at(probe.event) : tracefs::Counts();
    Json sites = Json::array();
    for (std::size_t index = 0; index < probe.sites.size(); ++index) {
      sites.push_back(
          {{"place", probe.places[index]}, {"definition", to_text(probe.sites[index])}});
    }
    Json change;
    if (probe.file_change) {
      const bool is_replaced = probe.file_change->kind == tracefs::FileChange::Kind::replaced;
      change = is_replaced ? "replaced" : "overwritten";
    }
    return Json{{"event", probe.event.text()}, {"spec", text_or_null(probe.spec)},
                {"values", probe.values},      {"sites", sites},
                {"hits", count.hits},          {"misses", count.misses},
                {"file_change", change}};
  }));
}

void print_json(const std::vector<probe::Listing>& listings) {
  print(array_of(listings, [](const probe::Listing& listing) {
    const auto line = [&](const probe::ListedLine& each) {
      return Json{
          {"line", each.number},
          {"relative", listing.function.empty() ? Json() : Json(each.number - listing.first_line)},
          {"probeable", each.is_probeable},
          {"text", each.text}};
    };
    return Json{{"function", text_or_null(listing.function)},
                {"file", listing.file},
                {"lines", array_of(listing.lines, line)}};
  }));
}

void print_json(const std::vector<probe::SiteVariables>& sites) {
  const auto variable = [](const probe::ListedVariable& each) {
    return Json{{"name", each.name},
                {"type", each.type},
                {"kind", each.kind},
                {"available", each.absence.reason.empty()},
                {"reason", text_or_null(each.absence.reason)},
                {"hint", text_or_null(each.absence.hint)}};
  };
  print(array_of(sites, [&](const probe::SiteVariables& site) {
    return Json{{"place", site.label},
                {"address", site.place},
                {"variables", array_of(site.variables, variable)}};
  }));
}

void print_json(const std::vector<probe::ListedFunction>& functions) {
  print(array_of(functions, [](const probe::ListedFunction& each) {
    return Json{{"name", each.name}, {"only_inlined", each.is_only_inlined}};
  }));
}

void print_json(const std::vector<dwarf::TypePtr>& types) {
  const auto member = [](const dwarf::Member& each) {
    Json value{{"name", each.name},
               {"type", spell(each.type)},
               {"offset", each.bit_offset / 8},
               {"size", size_of(each.type)},
               {"signed", sign_of(each.type)}};
    if (each.bit_size != 0)
      value.update({{"bit_offset", each.bit_offset % 8}, {"bit_size", each.bit_size}});
    return value;
  };
  print(array_of(types, [&](const dwarf::TypePtr& declared) {
    const dwarf::TypePtr type = underlying(declared);
    const auto enumerator = [&](const dwarf::Enumerator& each) {
      return Json{{"name", each.name},
                  {"value", type->is_signed ? Json(each.number)
                                            : Json(static_cast<std::uint64_t>(each.number))}};
    };
    return Json{{"name", spell(declared)},
                {"type", spell(type)},
                {"size", size_of(type)},
                {"signed", sign_of(type)},
                {"members",
                 array_of(type->is_record() ? visible_members(type) : std::vector<dwarf::Member>(),
                          member)},
                {"enumerators", array_of(type->enumerators(), enumerator)}};
  }));
}

void print_json(const std::vector<elf::Marker>& markers) {
  print(array_of(markers, [](const elf::Marker& each) {
    return Json{
        {"provider", each.provider},
        {"name", each.name},
        {"address", fmt::format("{:#x}", each.address)},
        {"semaphore", each.semaphore == 0 ? Json() : Json(fmt::format("{:#x}", each.semaphore))},
        {"arguments", each.arguments}};
  }));
}

void print_json(const std::vector<probe::Finding>& findings) {
  print(array_of(findings, [](const probe::Finding& each) {
    return Json{{"check", each.check},
                {"ok", each.cure.empty()},
                {"finding", each.text},
                {"cure", text_or_null(each.cure)}};
  }));
}

}  // namespace cli::kprobe
