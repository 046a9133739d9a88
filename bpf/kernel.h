#pragma once
#include <cstdint>
#include <fstream>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

struct btf;

namespace bpf {

/// What programs need to know of the running kernel. Its BTF and its symbols are read only as far
/// as they are asked for.
class Kernel {
 public:
  /// A function all of whose parameters are words.
  struct Function {
    std::uint32_t id = 0;
    unsigned parameters = 0;
  };

  /// Nothing if there is no such symbol, or if addresses are hidden from this user. `module` is
  /// empty for the kernel's own.
  [[nodiscard]] std::optional<std::uint64_t> address_of(const std::string& symbol,
                                                        const std::string& module);

  /// In bytes. Throws if the struct has no such member.
  [[nodiscard]] std::uint32_t offset_of(const char* type, std::string_view member);
  [[nodiscard]] bool has_member(const char* type, std::string_view member);
  [[nodiscard]] std::uint32_t size_of(const char* type);
  /// The id of a per-CPU variable.
  [[nodiscard]] std::optional<std::uint32_t> variable(const char* name);
  [[nodiscard]] std::optional<Function> function(const std::string& name);

  /// Whether it counts the hits of a tracepoint or a kprobe that come while another program runs.
  [[nodiscard]] bool counts_skipped_hits();

 private:
  [[nodiscard]] const btf* types();
  [[nodiscard]] std::uint32_t struct_id(const char* name);

  std::shared_ptr<btf> types_;
  std::ifstream symbols_;
  std::unordered_map<std::string, std::uint64_t> addresses_;  // By "NAME" or "NAME\t[MODULE]".
};

}  // namespace bpf
