#include "bpf/facts.h"

#include <fmt/core.h>

#include <map>

#include "base/cache.h"
#include "base/text.h"
#include "elf/notes.h"

namespace bpf {
namespace {

/// A line of its file is "ANSWER QUESTION", with "-" for no answer.
class Facts {
 public:
  Facts() : build_id_(elf::running_kernel_build_id()) {
    if (build_id_.empty()) return;
    base::read_cached(file(), 0, [&](std::string_view text) {
      for (const std::string_view line : base::lines(text)) {
        const std::size_t blank = line.find(' ');
        answers_.emplace(line.substr(blank + 1),
                         base::parse_integer<std::uint32_t>(line.substr(0, blank)));
      }
    });
  }

  Fact get(const std::string& question, const std::function<Fact()>& find) {
    if (const auto known = answers_.find(question); known != answers_.end()) return known->second;
    const Fact answer = find();
    answers_.emplace(question, answer);
    if (!build_id_.empty()) base::write_cached(file(), {text()});
    return answer;
  }

 private:
  [[nodiscard]] base::CacheFile file() const {
    return {build_id_ + ".facts", fmt::format("kprobe-facts 2 {}\n", build_id_)};
  }

  [[nodiscard]] std::string text() const {
    std::string lines;
    for (const auto& [question, answer] : answers_)
      lines += fmt::format("{} {}\n", answer ? std::to_string(*answer) : "-", question);
    return lines;
  }

  std::string build_id_;
  std::map<std::string, Fact> answers_;
};

}  // namespace

Fact remembered(const std::string& question, const std::function<Fact()>& find) {
  static Facts facts;
  return facts.get(question, find);
}

}  // namespace bpf
