#pragma once
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "trace/model/session.h"
#include "trace/profile/profile.h"

// A folder of counts in place of events, whose size does not grow with the length of the run.
// docs/report.md describes its files.
namespace trace::profile {

/// Which samples go into files of their own.
struct Separation {
  bool process = false;
  bool thread = false;
  bool cpu = false;
};

/// Counts samples into a new folder. It holds one file open at a time, and what it has counted up
/// to a pause() survives a kill.
class Aggregator final : public model::Consumer {
 public:
  /// Throws if `folder` exists and is not empty. `session` must outlive the aggregator.
  Aggregator(model::Session& session, std::string folder, Separation separation);

  void begin() override { write_summary(); }
  void sample(const model::Event& event) override;
  void lost(const model::Loss& loss) override { lost_ += loss.count; }
  void pause() override;

  /// The images that got their first file since the last call.
  [[nodiscard]] std::vector<const model::Image*> take_new_images() {
    return std::exchange(new_images_, {});
  }

  using Addresses = std::pair<std::uint64_t, std::uint64_t>;  // Of an arc, the callee's is first.
  using Counts = std::map<Addresses, Weight>;

 private:
  struct Key {
    const model::EventType* type = nullptr;
    const std::string* comm = nullptr;
    std::int32_t pid = -1, tid = -1, cpu = -1;
    bool is_arc = false;
    const model::Image* image = nullptr;
    const model::Image* caller = nullptr;

    auto operator<=>(const Key&) const = default;
  };
  struct File {
    std::string path;  // Empty until it is first written.
    Counts pending;
    std::size_t size = 0;
    std::size_t compact_size = 0;
  };

  void write(const Key& key, File& file);
  void write_summary() const;

  model::Session& session_;
  std::string folder_;
  Separation separation_;
  std::map<Key, File> files_;
  std::set<const model::Image*> images_;
  std::vector<const model::Image*> new_images_;
  std::size_t files_named_ = 0;
  std::uint64_t lost_ = 0;
  std::vector<std::tuple<const model::Image*, const model::Image*, Addresses>> arcs_;
};

[[nodiscard]] bool is_aggregate(const std::string& path);

/// A folder that an Aggregator wrote, as a profile.
class Aggregate {
 public:
  /// Throws if the folder is damaged, or of a later version.
  Aggregate(const std::string& folder, const model::SymbolSources& sources);

  [[nodiscard]] Profile& profile() { return profile_; }

 private:
  void read_file(const std::string& path);

  data::Metadata metadata_;
  model::Machine machine_;
  Profile profile_;
};

}  // namespace trace::profile
