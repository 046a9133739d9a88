#pragma once
#include "bpf/frame.h"
#include "trace/model/column.h"

namespace bpf {

/// Writes the code that reads columns from a record of one type, as Column::read would.
class Columns {
 public:
  using Column = trace::model::Column;

  enum class Form {
    absent,
    number,
    bytes,  // Text, or a list.
    name,   // Of the event, a symbol, an image or a cgroup, which no record holds.
  };

  /// Both must outlive this.
  Columns(Frame& frame, const trace::model::EventType& type) : frame_(frame), type_(type) {}

  [[nodiscard]] const trace::model::EventType& type() const { return type_; }
  [[nodiscard]] Form form(const Column& column) const;
  [[nodiscard]] bool is_signed(const Column& column) const;

  /// Leaves a number in r0, extended by its sign if it has one.
  void read_number(const Column& column, Label fault);
  /// Points r3 at the bytes, and leaves in r2 how many they are. Keeps r0.
  void find_bytes(const Column& column, Label fault);

 private:
  void check_guards(const trace::format::Field& field, Label fault);
  void read_member(const trace::format::Field& field);
  void read_builtin(Column::Builtin builtin, Label fault);

  Frame& frame_;
  const trace::model::EventType& type_;
};

}  // namespace bpf
