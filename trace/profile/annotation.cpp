#include "trace/profile/annotation.h"

#include <fmt/core.h>

#include <algorithm>

#include "arch/listing.h"
#include "base/text.h"
#include "dwarf/source.h"
#include "trace/format/json_writer.h"

namespace trace::profile {
namespace {

using format::JsonWriter;
using model::Image;

/// The source files of one image, each read when it is first needed.
class SourceFiles {
 public:
  /// All must outlive this. What cannot be used is told in `warnings`.
  SourceFiles(const Image& image, model::Machine& machine, const std::string& folder,
              std::vector<base::Diagnostic>& warnings)
      : image_(image), machine_(machine), folder_(folder), warnings_(warnings) {}

  /// `place` is a line of the code at `address`. Empty if its text is not at hand.
  std::string text_of(const model::SourceLine& place, std::uint64_t address) {
    const auto [entry, is_new] = files_.try_emplace(place.file);
    std::vector<std::string>& lines = entry->second;
    try {
      if (is_new) lines = read(*place.file, address);
    } catch (const base::Error& error) {
      warnings_.push_back(error.diagnostic());
    }
    if (place.line == 0 || place.line > lines.size()) return {};
    std::string text(base::trim(lines[place.line - 1]));
    std::ranges::replace(text, '\t', ' ');
    return text;
  }

 private:
  std::vector<std::string> read(const dwarf::SourceFile& file, std::uint64_t address) {
    dwarf::SourceSearch search = machine_.source_lines().search_for(file, image_, address);
    std::optional<dwarf::SourceText> source;
    if (!folder_.empty()) source = search.under(folder_);
    if (!source) {
      const std::string release(image_.is_kernel_side() ? machine_.images().kernel_release() : "");
      source = search.in_usual_places(image_.path, release);
    }
    if (source) return std::move(source->lines);
    if (!search.other_version().empty()) {
      warnings_.push_back({.message = fmt::format(
                               "{} is not the version that {} was built from, so it is not shown",
                               search.other_version(), image_.name),
                           .hint = "name the matching source tree with --source FOLDER"});
    }
    return {};
  }

  const Image& image_;
  model::Machine& machine_;
  const std::string& folder_;
  std::vector<base::Diagnostic>& warnings_;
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
  std::string target;
  if (image.kind == Image::Kind::file) target = "-x " + shell_word(image.path) + ' ';
  if (image.kind == Image::Kind::module) target = "-m " + shell_word(image.path) + ' ';
  return "kprobe add " + target +
         shell_word(by_line ? hottest_line->first
                            : fmt::format("{}+{:#x}", annotation.symbol, hottest->offset));
}

/// "jne    0x1234" becomes "jne    vfs_read+0x24".
std::string with_target_name(const arch::ListedInstruction& instruction, Image& image) {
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
                    const std::string& source_folder, arch::Syntax syntax) {
  Image& image = *function.image;
  const std::uint64_t start = function.symbol->address;
  const std::vector<arch::ListedInstruction> listing =
      image.file
          ? arch::list_instructions(*image.file, {start, start + function.symbol->size}, syntax)
          : std::vector<arch::ListedInstruction>();
  if (listing.empty()) {
    throw base::Error({.message = fmt::format("the code of {} in {} is not at hand",
                                              function.symbol->name, image.name),
                       .hint = image.kind == Image::Kind::kernel
                                   ? "install the kernel's debuginfo, or pass -k VMLINUX"
                                   : "pass --symfs with a folder that holds the file"});
  }
  Annotation result{std::string(function.symbol->name), image.name, function.weight};
  SourceFiles sources(image, machine, source_folder, result.warnings);
  std::map<std::string, Weight> own_lines;
  auto sample = function.by_offset.begin();
  for (const arch::ListedInstruction& listed : listing) {
    Annotation::Instruction instruction{listed.address - start, with_target_name(listed, image)};
    for (; sample != function.by_offset.end() && sample->first < listed.end() - start; ++sample)
      instruction.weight += sample->second;
    const std::vector<model::SourceLine>& lines =
        machine.source_lines().at_link_address(image, listed.address);
    if (!lines.empty()) {
      instruction.place = fmt::format("{}:{}", lines.front().file->path, lines.front().line);
      const auto [line, is_new] = result.lines.try_emplace(instruction.place);
      if (is_new) line->second.text = sources.text_of(lines.front(), listed.address);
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
  format::Buffer out;
  JsonWriter json(out);
  const auto end_with = [&](const Weight& part) {
    json.member("samples", part.samples);
    json.member("percent", JsonWriter::Percent{percent_of(part, weight)}).end_object();
  };
  json.begin_object().member("event", event).member("lost", lost).member("symbol", symbol);
  json.member("dso", dso).member("samples", weight.samples).member("probe", probe);
  json.key("lines").begin_array();
  for (const auto& [place, line] : lines) {
    json.begin_object().member("line", place).member("text", line.text);
    end_with(line.weight);
  }
  json.end_array().key("instructions").begin_array();
  for (const Instruction& one : instructions) {
    json.begin_object().member("offset", one.offset).member("text", one.text);
    json.member("line", one.place.empty() ? std::nullopt : std::optional(one.place));
    end_with(one.weight);
  }
  json.end_array().end_object();
  return std::string(out.view());
}

}  // namespace trace::profile
