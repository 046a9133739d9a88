#include "cli/ktrace/field_completion.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "cli/spec_completion.h"
#include "live/subjects.h"
#include "trace/format/event_format.h"
#include "trace/format/field_text.h"
#include "trace/model/column.h"
#include "tracefs/tracefs.h"

namespace cli::ktrace {
namespace {

using Names = std::vector<std::string>;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

void add_field_names(const std::vector<trace::format::Field>& fields, Names& names) {
  for (const trace::format::Field& field : fields) {
    names.push_back(field.name);
    add_field_names(field.members, names);
  }
}

void add_fields_of_events(const std::string& glob, Names& names) {
  const std::size_t colon = glob.find(':');
  if (colon == std::string::npos) return;
  const tracefs::Tracefs tracefs = tracefs::Tracefs::find();
  const trace::format::TracedKernel kernel;
  for (const tracefs::EventName& event :
       tracefs.events(glob.substr(0, colon), glob.substr(colon + 1))) {
    const trace::format::EventFormat format(event.group, tracefs.recorded_format(event), kernel,
                                            trace::format::Decoding::full, [] { return false; });
    add_field_names(format.fields(), names);
  }
}

void add_fields_of_subjects(const Unfinished& value, Names& names) {
  using Reading = live::Subjects::Reading;
  probe::Targets targets(chosen_target(value));
  live::Subjects subjects(targets, {});
  const Reading reading = value.command == "hist"    ? Reading::as_written
                          : value.command == "watch" ? Reading::for_people
                                                     : Reading::as_call;
  for (const std::string& text : value.operands) subjects.add(text, reading);
  for (const char* end : {"--from", "--to"}) {
    if (value.options.contains(end)) subjects.add(value.options.at(end));
  }
  const auto add_outputs = [&](const probe::Plan& plan) {
    for (const probe::Output& output : plan.outputs()) names.push_back(output.name);
  };
  for (const live::Subject& subject : subjects.all()) {
    add_fields_of_events(subject.events, names);
    if (subject.added) add_outputs(*subject.added);
    if (subject.tap) add_outputs(subject.tap->plan);
    if (subject.tap && subject.tap->entry) add_outputs(*subject.tap->entry);
  }
}

void add_fields_of_recording(const Unfinished& value, Names& names) {
  const std::string path =
      value.options.contains("--input") ? option_value(value, "--input") : "perf.data";
  if (path == "-" || !std::filesystem::is_regular_file(path)) return;  // Tab must drain no pipe.
  const trace::data::Reader reader(path);
  trace::model::Session session(reader.metadata(), {});
  session.learn_types();
  for (const trace::model::EventType& type : session.types()) {
    if (type.format != nullptr) add_field_names(type.format->fields(), names);
  }
}

}  // namespace

std::vector<std::string> errno_names() {
  Names names;
  for (int code = 1; code <= trace::format::kMaxErrno; ++code) {
    if (const std::string_view name = trace::format::errno_name(code); !name.empty())
      names.emplace_back(name);
  }
  return names;
}

std::optional<Completions> complete_fields(const Unfinished& value) {
  if (!is_one_of(value.option, {"--where", "--by", "--key", "--sum", "--log2", "--linear"}))
    return std::nullopt;
  const auto in_name = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
  };
  const auto start = std::find_if_not(value.text.rbegin(), value.text.rend(), in_name).base();
  Completions all{.kept = {value.text.begin(), start}, .is_open = true};
  Names& names = all.candidates;
  if (value.option == "--where" && start != value.text.end() && *start == 'E')
    names = errno_names();
  if (value.option == "--by") names = {"stack", "kstack"};

  const bool is_live =
      is_one_of(value.command, {"watch", "hist", "latency", "why", "graph", "writes"});
  for (const std::string_view builtin : trace::model::Column::builtin_names(is_live))
    names.emplace_back(builtin);
  if (value.command == "writes") {
    names.insert(names.end(), {"old", "new"});
  } else if (is_live) {
    add_fields_of_subjects(value, names);
  } else {
    add_fields_of_recording(value, names);
  }
  std::erase_if(names, [](const std::string& name) { return name.starts_with("__"); });
  return all;
}

}  // namespace cli::ktrace
