#include "trace/profile/annotation.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"
#include "dwarf/lines.h"
#include "elf/listing.h"
#include "trace/format/json.h"
#include "trace/format/sheet.h"

namespace trace::profile {
namespace {

using format::Sheet;
using model::Image;

class Sources {
 public:
  explicit Sources(std::string folder) : folder_(std::move(folder)) {}

  std::string line(const model::SourceLine& place) {
    const auto [entry, is_new] = files_.try_emplace(place.file);
    if (is_new) entry->second = read(*place.file);
    return place.line - 1 < entry->second.size() ? entry->second[place.line - 1] : "";
  }

 private:
  [[nodiscard]] std::vector<std::string> read(const dwarf::SourceFile& file) const {
    for (const std::string& path :
         {folder_.empty() ? "" : folder_ + '/' + file.path, file.full_path, file.path}) {
      std::error_code ignored;
      if (!std::filesystem::is_regular_file(path, ignored)) continue;
      const std::string text = base::try_read_file(path).value_or("");
      std::vector<std::string> lines;
      for (const std::string_view line : base::lines(text)) {
        std::ranges::replace(lines.emplace_back(base::trim(line)), '\t', ' ');
      }
      return lines;
    }
    return {};
  }

  std::string folder_;
  std::map<const dwarf::SourceFile*, std::vector<std::string>> files_;
};

std::string shell_word(std::string_view word) {
  std::string text = "'";
  for (const char letter : word) text += letter == '\'' ? "'\\''" : std::string(1, letter);
  return text + '\'';
}

/// `own_lines` count inlined code towards its call, since its own lines have copies everywhere.
std::string probe_command(const Annotation& annotation,
                          const std::map<std::string, Weight>& own_lines, const Image& image) {
  const auto hottest_line =
      std::ranges::max_element(own_lines, {}, [](const auto& line) { return line.second.period; });
  const auto hottest = std::ranges::max_element(annotation.instructions, {},
                                                [](const auto& one) { return one.weight.period; });
  const bool by_line = hottest_line != own_lines.end() && hottest_line->second.samples > 0;
  const std::string target = image.kind == Image::Kind::file ? "-x " + shell_word(image.path) + ' '
                             : image.kind == Image::Kind::module
                                 ? "-m " + shell_word(image.path) + ' '
                                 : "";
  return "kprobe add " + target +
         shell_word(by_line ? hottest_line->first
                            : fmt::format("{}+{:#x}", annotation.symbol, hottest->offset));
}

/// "jne    0x1234" becomes "jne    vfs_read+0x24".
std::string with_target_name(const elf::ListedInstruction& instruction, Image& image) {
  const model::Symbol* target =
      instruction.target ? image.symbols.find(*instruction.target) : nullptr;
  if (target == nullptr) return instruction.text;
  const std::uint64_t offset = *instruction.target - target->address;
  return fmt::format("{}{}{}", instruction.text.substr(0, instruction.text.find_last_of(' ') + 1),
                     target->name, offset != 0 ? fmt::format("+{:#x}", offset) : "");
}

}  // namespace

std::vector<HotFunction> hot_functions(const Table& table, std::span<const Row> rows) {
  std::map<const model::Symbol*, HotFunction> by_symbol;
  const Profile& profile = table.profile();
  for (const Row& row : rows) {
    for (const Share& share : row.shares) {
      const Bucket& bucket = table.event().buckets[share.bucket];
      const model::Frame& own = profile.places()[profile.chain(bucket.chain).front()];
      if (share.depth != 0 || bucket.is_arc || own.symbol == nullptr) continue;
      const model::Frame place = profile.machine().locate_in(*own.image, own.address);
      if (place.symbol == nullptr) continue;
      HotFunction& function =
          by_symbol.try_emplace(place.symbol, HotFunction{place.image, place.symbol}).first->second;
      function.weight += bucket.weight;
      function.by_offset[place.offset] += bucket.weight;
    }
  }
  std::vector<HotFunction> functions;
  functions.reserve(by_symbol.size());
  for (auto& [symbol, function] : by_symbol) functions.push_back(std::move(function));
  std::ranges::sort(functions, std::greater(), [](const HotFunction& one) {
    return std::pair(one.weight.period, one.symbol->name);
  });
  return functions;
}

Annotation annotate(const HotFunction& function, model::Machine& machine,
                    const std::string& source_folder) {
  Image& image = *function.image;
  const std::uint64_t start = function.symbol->address;
  const std::vector<elf::ListedInstruction> listing =
      image.file ? elf::list_instructions(*image.file, {start, start + function.symbol->size})
                 : std::vector<elf::ListedInstruction>();
  if (listing.empty()) {
    throw base::Error({.message = fmt::format("the code of {} in {} is not at hand",
                                              function.symbol->name, image.name),
                       .hint = image.kind == Image::Kind::kernel
                                   ? "install the kernel's debuginfo, or pass -k VMLINUX"
                                   : "pass --symfs with a folder that holds the file"});
  }
  Annotation result{std::string(function.symbol->name), image.name, function.weight};
  Sources sources(source_folder);
  std::map<std::string, Weight> own_lines;
  auto sample = function.by_offset.begin();
  for (const elf::ListedInstruction& listed : listing) {
    Annotation::Instruction instruction{listed.address - start, with_target_name(listed, image)};
    for (; sample != function.by_offset.end() && sample->first < listed.end() - start; ++sample)
      instruction.weight += sample->second;
    const std::vector<model::SourceLine>& lines =
        machine.source_lines().at_link_address(image, listed.address);
    if (!lines.empty()) {
      instruction.place = fmt::format("{}:{}", lines.front().file->path, lines.front().line);
      const auto [line, is_new] = result.lines.try_emplace(instruction.place);
      if (is_new) line->second.text = sources.line(lines.front());
      line->second.weight += instruction.weight;
      own_lines[fmt::format("{}:{}", lines.back().file->path, lines.back().line)] +=
          instruction.weight;
    }
    result.instructions.push_back(std::move(instruction));
  }
  result.probe = probe_command(result, own_lines, image);
  return result;
}

std::vector<std::string> Annotation::text() const {
  const auto share = [&](const Weight& part) {
    return part.samples == 0 ? "" : fmt::format("{:.2f}%", percent_of(part, weight));
  };
  std::vector<std::string> result{
      fmt::format("{} in {}: {} of event '{}'{}", symbol, dso,
                  base::counted(weight.samples, "sample"), event,
                  lost > 0 ? fmt::format(", and {} lost in all", lost) : ""),
      "To probe its hottest line: " + probe, "", "    Line  Instr."};
  std::string_view place;
  for (const Instruction& instruction : instructions) {
    if (std::exchange(place, instruction.place) != instruction.place && !place.empty()) {
      const Line& line = lines.at(instruction.place);
      result.push_back(fmt::format("{:>8} {:>7}  {}{}{}", share(line.weight), "", place,
                                   line.text.empty() ? "" : "  ", line.text));
    }
    result.push_back(fmt::format("{:>8} {:>7}  {:>#8x}:  {}", "", share(instruction.weight),
                                 instruction.offset, instruction.text));
  }
  for (std::string& line : result) line = base::printable(line);
  return result;
}

std::string Annotation::json() const {
  Sheet code({{"offset"}, {"text"}, {"line"}, {"samples"}, {"percent"}});
  for (const Instruction& one : instructions) {
    code.add({one.offset, one.text, one.place.empty() ? Sheet::Cell() : one.place,
              one.weight.samples, Sheet::Percent{percent_of(one.weight, weight)}});
  }
  Sheet source({{"line"}, {"text"}, {"samples"}, {"percent"}});
  for (const auto& [place, line] : lines) {
    source.add(
        {place, line.text, line.weight.samples, Sheet::Percent{percent_of(line.weight, weight)}});
  }
  return fmt::format(
      R"({{"event":{},"lost":{},"symbol":{},"dso":{},"samples":{},"probe":{},"lines":{},"instructions":{}}})",
      format::json_text(event), lost, format::json_text(symbol), format::json_text(dso),
      weight.samples, format::json_text(probe), source.json(), code.json());
}

}  // namespace trace::profile
