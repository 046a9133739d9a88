#include "cli/ktrace/field_completion.h"

#include <algorithm>
#include <cctype>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "cli/spec_completion.h"
#include "live/subjects.h"
#include "trace/format/event_format.h"
#include "trace/format/field_text.h"
#include "trace/format/network.h"
#include "trace/model/column.h"
#include "tracefs/tracefs.h"

namespace cli::ktrace {
namespace {

using Names = std::vector<std::string>;

/// What can stand in a condition.
struct Vocabulary {
  Names fields;
  Names constants;
};

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

/// `value` is a Field or a schema::Value. Its name may be the whole one or only its last part.
template <typename Value>
void add_value_names(const Value& value, const std::string& parent, Vocabulary& words) {
  const std::string name = parent + value.name.substr(value.name.rfind('.') + 1);
  words.fields.push_back(name);
  for (const schema::Enumerator& each : value.enumerators) words.constants.push_back(each.name);
  for (const Value& member : value.members) add_value_names(member, name + '.', words);
}

void add_field_names(const std::vector<trace::format::Field>& fields, Vocabulary& words,
                     const std::string& parent = {}) {
  for (const trace::format::Field& field : fields) add_value_names(field, parent, words);
}

void add_output_names(const probe::Plan& plan, Vocabulary& words) {
  for (const probe::Output& output : plan.outputs()) {
    add_value_names(output.description(), "", words);
    if (output.display == schema::Display::packet)
      add_field_names(trace::format::packet_members(), words, output.name + '.');
    if (output.display == schema::Display::sockaddr)
      add_field_names(trace::format::socket_address_members(), words, output.name + '.');
  }
}

Names signal_names() {
  Names names;
  for (int signal = 1; signal < NSIG; ++signal) {
    if (const char* name = ::sigabbrev_np(signal)) names.push_back(std::string("SIG") + name);
  }
  return names;
}

void add_fields_of_events(const std::string& glob, Vocabulary& words) {
  const std::size_t colon = glob.find(':');
  if (colon == std::string::npos) return;
  const tracefs::Tracefs tracefs = tracefs::Tracefs::find();
  const trace::format::TracedKernel kernel;
  for (const tracefs::EventName& event :
       tracefs.events(glob.substr(0, colon), glob.substr(colon + 1))) {
    const trace::format::EventFormat format(event.group, tracefs.recorded_format(event), kernel,
                                            trace::format::Decoding::full, [] { return false; });
    add_field_names(format.fields(), words);
  }
}

void add_fields_of_subjects(const Unfinished& value, Vocabulary& words) {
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
  for (const live::Subject& subject : subjects.all()) {
    add_fields_of_events(subject.events, words);
    if (subject.added) add_output_names(*subject.added, words);
    if (!subject.tap) continue;
    add_output_names(subject.tap->plan, words);
    if (subject.tap->entry) add_output_names(*subject.tap->entry, words);
    if (subject.tap->is_return) words.fields.emplace_back("duration");
  }
}

void add_fields_of_recording(const Unfinished& value, Vocabulary& words) {
  const std::string path =
      value.options.contains("--input") ? option_value(value, "--input") : "perf.data";
  if (path == "-" || !std::filesystem::is_regular_file(path)) return;  // Tab must drain no pipe.
  const trace::data::Reader reader(path);
  trace::model::Session session(reader.metadata(), {});
  session.learn_types();
  for (const trace::model::EventType& type : session.types()) {
    if (type.has_duration) words.fields.emplace_back("duration");
    if (type.format != nullptr) add_field_names(type.format->fields(), words);
  }
}

Vocabulary vocabulary_of(const Unfinished& value) {
  const bool is_live =
      is_one_of(value.command, {"watch", "hist", "latency", "why", "graph", "writes"});
  Vocabulary words;
  for (const std::string_view builtin : trace::model::Column::builtin_names(is_live)) {
    if (builtin != "duration") words.fields.emplace_back(builtin);
  }
  if (value.command == "writes") {
    words.fields.insert(words.fields.end(), {"old", "new"});
  } else if (value.command == "why" && value.operands.empty()) {
    words.fields.insert(words.fields.end(), {"retval", "path"});
  } else if (is_live) {
    add_fields_of_subjects(value, words);
  } else {
    add_fields_of_recording(value, words);
  }
  return words;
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
  Vocabulary words = vocabulary_of(value);
  if (value.option == "--by") words.fields.insert(words.fields.end(), {"stack", "kstack"});
  // The constants are many, so they are offered only once one is begun.
  if (value.option == "--where" && start != value.text.end()) {
    for (const Names& each : {words.constants, errno_names(), signal_names()})
      std::ranges::copy(each, std::back_inserter(words.fields));
  }
  std::erase_if(words.fields, [](const std::string& name) { return name.starts_with("__"); });
  return Completions{{value.text.begin(), start}, std::move(words.fields), true};
}

}  // namespace cli::ktrace
