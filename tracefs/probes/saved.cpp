#include "tracefs/probes/saved.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "elf/locate.h"
#include "elf/notes.h"
#include "probe/spec/spec.h"
#include "probe/target/find_files.h"

namespace tracefs {
namespace {

constexpr std::string_view kMagic = "kprobe-probes";
constexpr std::array<std::string_view, 3> kKinds = {"kernel", "module", "program"};

std::string to_line(const probe::Image& image) {
  const std::string line =
      fmt::format("image {} {} {}", kKinds.at(static_cast<std::size_t>(image.kind)), image.build_id,
                  escape_path(image.name));
  return fmt::format("{}\n", base::trim(line));
}

/// Takes in one line of a probe's block. False if it is malformed.
bool read_line(std::string_view key, std::string_view rest, Probe& probe) {
  const std::vector<std::string_view> words = base::words(rest);
  if (key == "image" && words.size() >= 2) {
    const auto* kind = std::ranges::find(kKinds, words[0]);
    if (kind == kKinds.end() || words.size() != (kind == kKinds.begin() ? 2U : 3U)) return false;
    probe.image = {static_cast<probe::Image::Kind>(kind - kKinds.begin()),
                   words.size() == 3 ? unescape_path(words[2]) : "", std::string(words[1])};
  } else if (key == "kernel" && words.size() == 1) {
    probe.kernel_build_id = words[0];
  } else if (key == "glob" && words.empty()) {
    probe.is_from_glob = true;
  } else if (key == "site" && !probe.image.build_id.empty()) {
    const bool is_program = probe.image.kind == probe::Image::Kind::program;
    const auto site = parse_definition(rest, is_program ? ProbeKind::uprobe : ProbeKind::kprobe);
    if (!site || (!probe.sites.empty() && site->event != probe.event())) return false;
    if (is_program && !site->place.starts_with(escape_path(probe.image.name) + ':')) return false;
    probe.sites.push_back({.definition = *site, .label = site->place});
  } else if (key == "at" && !probe.sites.empty()) {
    probe.sites.back().label = rest;
  } else if (key == "value") {
    probe.values.push_back(schema::parse_value(rest));
  } else {
    return false;
  }
  return true;
}

/// The lines of files that may have been joined: each can have had a byte-order mark, and no
/// newline at its end.
std::vector<std::string_view> joined_lines(std::string_view text) {
  constexpr std::string_view kEnd = "end";
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  std::vector<std::string_view> result;
  for (std::string_view line : base::lines(text)) {
    if (line.starts_with(kEnd) && line.find(kMagic) != std::string_view::npos) {
      result.push_back(kEnd);
      line.remove_prefix(kEnd.size());
    }
    if (line.starts_with(kMark)) line.remove_prefix(kMark.size());
    result.push_back(line);
  }
  return result;
}

std::string present_build_id(const probe::Image& image) {
  if (image.kind == probe::Image::Kind::kernel) return elf::running_kernel_build_id();
  if (image.kind == probe::Image::Kind::program) return elf::File(image.name).build_id();
  std::string loaded = elf::loaded_module_build_id(image.name);
  const auto file =
      loaded.empty() ? probe::find_module(image.name, elf::running_release()) : std::nullopt;
  return file && !file->path.empty() ? elf::File(file->path).build_id() : loaded;
}

}  // namespace

std::string to_saved(const std::vector<Probe>& probes) {
  unsigned version = 1;  // Only the values differ between the versions.
  for (const Probe& probe : probes) version = std::max(version, schema::version_for(probe.values));
  std::string text = fmt::format("{} {}\n", kMagic, version);
  for (const Probe& probe : probes) {
    if (probe.image.build_id.empty()) {
      probe::fail(probe.spec,
                  "this code has no build-id, so it could not be told from another build",
                  "link it with --build-id; for a kernel, pass -k VMLINUX");
    }
    text += fmt::format("\nprobe {}\n{}", base::printable(probe.spec.text()), to_line(probe.image));
    if (!probe.kernel_build_id.empty()) text += fmt::format("kernel {}\n", probe.kernel_build_id);
    if (probe.is_from_glob) text += "glob\n";
    for (const ProbeSite& site : probe.sites)
      text +=
          fmt::format("site {}\nat {}\n", to_text(site.definition), base::printable(site.label));
    for (const schema::Value& value : probe.values)
      text += fmt::format("value {}\n", to_text(value));
  }
  return text + "\nend\n";
}

std::vector<Probe> parse_saved(std::string_view text, std::string_view name) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    probe::fail({}, fmt::format("{} is in UTF-16", name), "save it as UTF-8");
  std::string plain(text);
  if (plain.find('\n') == std::string::npos) std::ranges::replace(plain, '\r', '\n');
  std::vector<Probe> probes;
  bool is_open = false;
  bool has_started = false;
  std::size_t number = 0;
  for (const std::string_view whole : joined_lines(plain)) {
    const std::string origin = fmt::format("{}:{}", name, ++number);
    const std::string_view line = base::trim(whole);
    if (line.empty() || line[0] == '#') continue;
    const std::string_view key = line.substr(0, line.find_first_of(" \t"));
    const std::string_view rest = base::trim(line.substr(key.size()));
    const auto damaged = [&] {
      probe::fail({}, fmt::format("{}: this line is damaged: {:.80}", origin, line),
                  "make the file again with 'kprobe save'");
    };
    if (!is_open) {  // Files may be joined one after the other.
      if (key != kMagic && has_started) damaged();
      if (key != kMagic)
        probe::fail({}, fmt::format("{} was not made by 'kprobe save'", name),
                    "for a file of specs, use 'kprobe add --file'");
      if (!schema::is_known_version(rest))
        probe::fail(
            {},
            fmt::format("{} has version {:.20} of the format, which this kprobe does not know",
                        name, rest),
            "upgrade kprobe");
      is_open = has_started = true;
    } else if (key == "probe" || key == "end") {
      if (!probes.empty() && probes.back().sites.empty()) damaged();
      is_open = key == "probe";
      if (!is_open) continue;
      // The probes of one glob share their spec.
      const bool is_same = !probes.empty() && probes.back().spec.text() == rest;
      const auto source =
          is_same ? probes.back().spec.source
                  : std::make_shared<const base::Source>(base::Source{std::string(rest), origin});
      probes.push_back({.spec = {source, 0, rest.size()}});
    } else if (probes.empty() || !read_line(key, rest, probes.back())) {
      damaged();
    }
  }
  if (is_open || probes.empty())
    probe::fail({}, fmt::format("{} is {}", name,
                                is_open ? "cut short: its last line, 'end', is missing" : "empty"));
  std::set<EventName> names;
  for (const Probe& probe : probes) {
    if (!names.insert(probe.event()).second)
      probe::fail(probe.spec, fmt::format("two probes are named {}", probe.event().text()));
  }
  return probes;
}

void check_builds(const std::vector<Probe>& probes) {
  std::vector<probe::Image> checked;
  for (const Probe& probe : probes) {
    for (const probe::Image& image :
         {probe.image, probe::Image{.build_id = probe.kernel_build_id}}) {
      if (image.build_id.empty() || std::ranges::count(checked, image) > 0) continue;
      const std::string present = present_build_id(image);
      if (present != image.build_id) {
        probe::fail(
            probe.spec,
            fmt::format("this was saved for another build of {}: build-id {}, and here it is {}",
                        image.name.empty() ? "the kernel" : image.name, image.build_id,
                        present.empty() ? "missing" : present),
            "save it again from the debuginfo of this build");
      }
      checked.push_back(image);
    }
  }
}

}  // namespace tracefs
