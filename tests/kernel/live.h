#pragma once
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "tests/kernel/harness.h"

/// A kernel case that runs once for each engine, which its live commands then use.
#define LIVE_CASE(...) TEST_CASE_METHOD(tests::LiveCase, __VA_ARGS__)

// For the cases of watch, hist, latency and why.
namespace tests {

using Json = nlohmann::json;

class LiveCase : public KernelCase {
 public:
  LiveCase();

 protected:
  [[nodiscard]] bool is_bpf() const { return engine_ == "bpf"; }

 private:
  std::string engine_;
  Catch::ScopedMessage note_;
  Scratch wrapper_;
};

/// Gives a file of /proc or /sys another value for as long as it lives.
class TurnedSwitch {
 public:
  TurnedSwitch(std::string path, std::string_view value)
      : path_(std::move(path)), before_(base::trim(base::read_file(path_))) {
    poke(path_, value);
  }
  TurnedSwitch(const TurnedSwitch&) = delete;
  TurnedSwitch& operator=(const TurnedSwitch&) = delete;
  ~TurnedSwitch() { poke(path_, before_); }

 private:
  std::string path_;
  std::string before_;
};

[[nodiscard]] inline Words joined(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// `ktrace ARGUMENTS...` with its probes in the `app` workload, which runs `job`.
[[nodiscard]] inline Words in_app(const Words& arguments, const Words& job) {
  return joined(joined({"ktrace"}, arguments), joined({"-x", "app", "--", "app"}, job));
}

inline void await_no_probes() {
  await([] { return defined_probes().empty(); }, "the probes to go");
}

[[nodiscard]] inline std::vector<Json> json_lines(std::string_view text) {
  std::vector<Json> objects;
  for (const std::string_view line : base::lines(text)) objects.push_back(Json::parse(line));
  return objects;
}

/// An array of what each object has at `pointer`, such as "/fields/count".
[[nodiscard]] inline Json column(const std::vector<Json>& objects, const std::string& pointer) {
  Json values = Json::array();
  for (const Json& object : objects) values.push_back(object.at(Json::json_pointer(pointer)));
  return values;
}

}  // namespace tests

template <>
struct Catch::StringMaker<tests::Json> {
  static std::string convert(const tests::Json& value) { return value.dump(); }
};
