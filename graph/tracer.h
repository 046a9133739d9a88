#pragma once
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "graph/reach.h"
#include "graph/signature.h"
#include "graph/tree.h"
#include "why/failed_call.h"

namespace graph {

/// What the user asked.
struct Request {
  std::string function;  // With any values.
  unsigned depth = 3;
  std::size_t max_probes = 400;
  std::optional<std::uint64_t> slower;  // Quicker calls are left out, callees too.
  bool only_failed = false;
  std::optional<trace::format::Expression> where;
  bool is_for_people = false;
  bool is_recorded = false;
};

/// One call of the function that was asked about.
struct RootCall {
  std::int32_t cpu = 0;
  std::int32_t pid = 0;
  std::int32_t tid = 0;
  std::string comm;
  Call call;
  /// Its own probes read more than registers. Nothing if it has not returned.
  std::optional<std::vector<why::Variable>> arguments;
  std::optional<std::uint64_t> overhead;
  std::uint64_t dropped = 0;  // Callees for which there was no room.
  bool has_gaps = false;      // Events were lost meanwhile.
};

/// Follows the calls of one function, and reports each with its tree.
class Tracer final : public trace::model::Consumer {
 public:
  using Report = std::function<void(const RootCall&)>;

  /// Changes nothing in the kernel. `targets` must outlive this.
  Tracer(Request request, probe::Targets& targets);

  void name(live::Subjects& subjects);
  /// `stream` has those subjects, and must live until it has ended.
  void start(live::Stream& stream, Report report);
  void sample(const trace::model::Event& event) override;
  void end() override;

  [[nodiscard]] const why::Root& root() const { return root_; }
  [[nodiscard]] std::size_t function_count() const { return reach_.functions; }
  /// Of a function that has been called.
  [[nodiscard]] const Signature& signature_of(std::uint64_t function);
  [[nodiscard]] std::uint64_t calls() const { return calls_; }
  [[nodiscard]] std::uint64_t unjudged() const { return unjudged_; }
  /// The functions without probes that have called some with probes.
  [[nodiscard]] const std::set<std::string>& passed_through() const { return passed_through_; }
  [[nodiscard]] probe::Warnings take_warnings() { return std::exchange(warnings_, {}); }

 private:
  enum class Role : std::uint8_t { root_entry, root_return, entry, callee_return, exit, recorded };

  struct Type {
    Role role = Role::entry;
    why::WordReader words;
    std::vector<const trace::format::Field*> arguments;
  };
  struct OpenTree {
    Tree tree;
    RootCall root;
  };

  [[nodiscard]] Tree::Entry entry_of(const trace::model::Event& event, const Type& type);
  [[nodiscard]] bool is_foreign(std::uint64_t caller, const OpenTree& open);
  void begin_tree(const trace::model::Event& event, const Tree::Entry& entry,
                  std::vector<OpenTree>& open);
  void report(OpenTree& open, const trace::model::Event* returned);

  Request request_;
  probe::Warnings warnings_;
  why::Root root_;
  why::Functions functions_;
  std::optional<why::KernelCode> kernel_;
  Reach reach_;
  std::vector<Role> roles_;  // Of each subject.

  live::Stream* stream_ = nullptr;
  Report report_;
  std::optional<why::CallFilter> filter_;
  std::optional<trace::model::Column> thread_;
  std::vector<Type> types_;
  std::map<std::uint64_t, std::vector<OpenTree>> trees_;  // By thread. An interrupt may add one.
  std::size_t open_calls_ = 0;
  std::map<std::uint64_t, std::uint64_t>
      offsets_;  // Of a program's entries in its file, by where they run.
  std::map<std::uint64_t, std::uint64_t> entries_;  // Their addresses, by those offsets.
  std::map<std::uint64_t, Signature> signatures_;
  std::set<std::string> passed_through_;
  std::uint64_t calls_ = 0;
  std::uint64_t unjudged_ = 0;
  std::uint64_t unseen_ = 0;  // Returns of the root without a tree.
};

}  // namespace graph
