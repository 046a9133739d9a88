#include <fmt/core.h>
#include <pybind11/embed.h>

#include <unordered_map>

#include "arch/listing.h"
#include "base/file.h"
#include "trace/data/sideband.h"
#include "trace/script/cpu_state.h"
#include "trace/script/data_source.h"
#include "trace/script/handlers.h"

namespace trace::script {
namespace {

namespace py = pybind11;
using format::Value;
using model::Event;
using py::literals::operator""_a;

constexpr std::uint64_t kSecond = 1'000'000'000;
constexpr std::size_t kCommonArguments = 8;

/// The `context` argument: the sample whose handler runs.
struct Current {
  model::Session* session = nullptr;
  const Event* event = nullptr;
};

py::object steal(PyObject* object) {
  if (object == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(object);
}

py::object text(std::string_view bytes) {
  return steal(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace"));
}

py::object scalar(const Value& value) {
  if (value.kind == Value::Kind::text) return text(value.bytes);
  if (value.kind == Value::Kind::signed_integer)
    return py::int_(static_cast<std::int64_t>(value.bits));
  return value.is_number() ? py::object(py::int_(value.bits)) : py::none();
}

py::object value_of(const format::Field& field, std::string_view payload) {
  const Value value = field.read(payload);
  if (value.kind != Value::Kind::list) return scalar(value);
  if (field.display == schema::Display::elements) {
    py::list elements;
    for (const format::Field& element : field.members) elements.append(value_of(element, payload));
    return elements;
  }
  if (field.has_members()) {
    py::dict members;
    for (const format::Field& member : field.members)
      members[text(member.own_name())] = value_of(member, payload);
    return members;
  }
  if (field.kind != Value::Kind::text) return py::bytearray(value.bytes.data(), value.bytes.size());
  py::list strings;
  for (std::uint64_t index = 0; index < value.bits; ++index)
    strings.append(scalar(field.element(payload, value, index)));
  return strings;
}

py::object common_field(const Current& current, std::string_view name) {
  const format::EventFormat* format =
      current.event != nullptr ? current.event->type->format : nullptr;
  const format::Field* field = format != nullptr ? format->find(name) : nullptr;
  return field != nullptr ? value_of(*field, current.event->raw) : py::int_(-1);
}

py::object source_line(const Current& current) {
  if (current.event == nullptr) return py::none();
  const auto& lines =
      current.session->machine().source_of(current.session->frame_of(*current.event));
  if (lines.empty()) return py::make_tuple(py::none(), 0);
  return py::make_tuple(text(lines.front().path()), lines.front().line);
}

py::object instruction(const Current& current) {
  if (current.event == nullptr) return py::none();
  const model::Frame frame = current.session->frame_of(*current.event);
  const auto address = frame.image != nullptr && frame.image->file
                           ? frame.image->link_address(frame.address)
                           : std::nullopt;
  if (!address) return py::none();
  constexpr std::uint64_t kLongest = 15;
  const auto listed = arch::list_instructions(*frame.image->file, {*address, *address + kLongest});
  if (listed.empty()) return py::none();
  const std::string_view bytes =
      frame.image->file->bytes_at(*address, listed.front().end() - *address);
  return py::bytes(bytes.data(), bytes.size());
}

PYBIND11_EMBEDDED_MODULE(perf_trace_context, module) {
  const py::class_<Current> context(module, "_Context");
  module.def("common_pc",
             [](const Current& at) { return common_field(at, "common_preempt_count"); });
  module.def("common_flags", [](const Current& at) { return common_field(at, "common_flags"); });
  module.def("common_lock_depth",
             [](const Current& at) { return common_field(at, "common_lock_depth"); });
  module.def("perf_sample_insn", instruction);
  module.def("perf_sample_srcline", source_line);
}

py::dict frame_dict(const model::Frame& frame) {
  py::dict entry;
  entry["ip"] = frame.ip;
  if (frame.symbol != nullptr) {
    py::dict symbol;
    symbol["start"] = frame.address - frame.offset;
    symbol["end"] = frame.address - frame.offset + frame.symbol->size;
    symbol["binding"] = static_cast<int>(frame.symbol->binding);
    symbol["name"] = text(frame.symbol->name);
    entry["sym"] = symbol;
    entry["sym_off"] = frame.offset;
  }
  if (frame.image != nullptr) entry["dso"] = text(frame.image->path);
  return entry;
}

void add_branches(const std::vector<Branch>& branches, const py::dict& whole) {
  py::list plain;
  py::list named;
  for (const Branch& branch : branches) {
    plain.append(py::dict("from"_a = branch.from.ip, "to"_a = branch.to.ip,
                          "mispred"_a = branch.is_mispredicted, "predicted"_a = branch.is_predicted,
                          "in_tx"_a = branch.is_in_transaction, "abort"_a = branch.aborts,
                          "cycles"_a = branch.cycles,
                          "from_dsoname"_a = text(branch.from.image_path()),
                          "to_dsoname"_a = text(branch.to.image_path())));
    named.append(py::dict(
        "from"_a = text(branch.from.symbol_and_offset()),
        "to"_a = text(branch.to.symbol_and_offset()), "pred"_a = branch.prediction(),
        "in_tx"_a = branch.is_in_transaction ? "X" : "-", "abort"_a = branch.aborts ? "A" : "-"));
  }
  whole["brstack"] = plain;
  whole["brstacksym"] = named;
}

class Interpreter {
 public:
  Interpreter() {
    PyConfig config;
    PyConfig_InitPythonConfig(&config);
    config.install_signal_handlers = 0;
    config.write_bytecode = 0;
    // Otherwise it takes its standard library from whichever python3 is first on the PATH.
    PyConfig_SetBytesString(&config, &config.program_name, PYTHON_PROGRAM);
    const PyStatus status = Py_InitializeFromConfig(&config);
    PyConfig_Clear(&config);
    if (PyStatus_Exception(status) != 0) {
      throw base::Error({.message = fmt::format("cannot start Python: {}",
                                                status.err_msg != nullptr ? status.err_msg : "")});
    }
  }
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter() { py::finalize_interpreter(); }
};

class PythonHandlers final : public model::Consumer {
 public:
  PythonHandlers(const HandlerScript& script, model::Session& session)
      : session_(session), path_(script.path), current_{&session} {
    guard([&] {
      start(script);
      on_switch_ = global("context_switch");
    });
    if (on_switch_) session.deliver_also({PERF_RECORD_SWITCH, PERF_RECORD_SWITCH_CPU_WIDE});
  }

  void begin() override {
    guard([&] {
      const bool is_first = bindings_.empty();
      while (bindings_.size() < session_.types().size()) bind(session_.types()[bindings_.size()]);
      if (const py::object hook = global("trace_begin"); hook && is_first) hook();
    });
  }

  void sample(const Event& event) override {
    const Binding& binding = bindings_[event.type->index];
    if (!binding.function) return;
    current_.event = &event;
    guard([&] { call(binding, event); });
    current_.event = nullptr;
  }

  void notice(const model::Notice& notice) override {
    const data::SwitchRecord change = data::decode_switch(notice.record);
    constexpr int kHost = -1;
    guard([&] {
      // The last two are a guest's process and CPU. Scripts older than those leave them out.
      const py::tuple all =
          py::make_tuple(notice.time, notice.cpu, notice.pid, notice.tid, change.other_pid,
                         change.other_tid, kHost, change.is_out, change.is_preempted, 0, -1);
      on_switch_(*(parameter_count(on_switch_) == 9 ? py::tuple(all[py::slice(0, 9, 1)]) : all));
    });
  }

  void pause() override {
    guard([] { py::module_::import("sys").attr("stdout").attr("flush")(); });
  }

  void end() override {
    guard([&] {
      if (const py::object hook = global("trace_end")) hook();
    });
    pause();
  }

 private:
  struct Binding {
    enum class Style : std::uint8_t { own, unhandled, whole_sample } style = Style::own;
    py::object function;
    py::object name;
    std::vector<const format::Field*> fields;
    const format::Field* pid = nullptr;
    bool wants_sample = false;
  };

  template <typename Action>
  void guard(const Action& action) {
    try {
      return action();
    } catch (py::error_already_set& error) {
      error.restore();
    }
    PyErr_Print();  // For SystemExit, it flushes and exits as asked.
    throw base::Error({.message = fmt::format("{} failed", path_)});
  }

  void start(const HandlerScript& script) {
    const py::module_ sys = py::module_::import("sys");
    py::list arguments;
    arguments.append(text(script.path));
    for (const std::string& argument : script.arguments)
      arguments.append(steal(PyUnicode_DecodeFSDefault(argument.c_str())));
    sys.attr("argv") = arguments;
    sys.attr("path").attr("insert")(0, text(script.library));
    py::module_::import("perf_trace_context");
    context_ = py::cast(&current_, py::return_value_policy::reference);
    const py::dict globals = py::globals();
    globals["__file__"] = text(script.path);
    globals["perf_script_context"] = context_;
    const py::object code =
        py::module_::import("builtins")
            .attr("compile")(py::bytes(base::read_file(script.path)), text(script.path), "exec");
    steal(PyEval_EvalCode(code.ptr(), globals.ptr(), globals.ptr()));
  }

  /// Null if the script has no such function.
  static py::object global(const std::string& name) {
    py::object found = py::globals().attr("get")(text(name));
    return PyCallable_Check(found.ptr()) != 0 ? found : py::object();
  }

  static std::size_t parameter_count(const py::object& function) {
    return py::hasattr(function, "__code__")
               ? function.attr("__code__").attr("co_argcount").cast<std::size_t>()
               : 0;
  }

  static void define_labels(const py::object& event, const format::EventFormat& format) {
    const py::module_ core = py::module_::import("Core");
    const auto hook = [&](const char* name) {
      return global(name) ? global(name) : py::object(core.attr(name));
    };
    for (const format::EventFormat::Labels& labels : format.labels()) {
      const py::object field = text(labels.field);
      if (labels.are_flags) {
        hook("define_flag_field")(event, field, text(labels.separator));
      } else {
        hook("define_symbolic_field")(event, field);
      }
      const py::object define =
          hook(labels.are_flags ? "define_flag_value" : "define_symbolic_value");
      for (const format::Label& label : labels.labels)
        define(event, field, label.value, text(label.text));
    }
  }

  void bind(const model::EventType& type) {
    Binding& binding = bindings_.emplace_back();
    if (type.format == nullptr) {
      binding.style = Binding::Style::whole_sample;
      binding.function = global("process_event");
      return;
    }
    const std::string name = type.format->system() + "__" + type.format->name();
    binding = {Binding::Style::own, global(name), text(name), handler_fields(*type.format),
               type.format->find("common_pid")};
    define_labels(binding.name, *type.format);
    std::size_t count = kCommonArguments + binding.fields.size();
    if (!binding.function) {
      binding.style = Binding::Style::unhandled;
      binding.function = global("trace_unhandled");
      count = 3;
    }
    binding.wants_sample = binding.function && parameter_count(binding.function) == count + 1;
  }

  py::list callchain(const Event& event) {
    py::list frames;
    if (!event.has_stack()) return frames;
    for (const model::Frame& frame : session_.stack_of(event).frames)
      frames.append(frame_dict(frame));
    return frames;
  }

  py::dict sample_dict(const Event& event, const py::object& chain) {
    const data::SampleDetails details = event.details();
    py::dict sample;
    sample["pid"] = event.pid;
    sample["tid"] = event.tid;
    sample["cpu"] = event.cpu;
    const std::initializer_list<std::pair<const char*, std::uint64_t>> numbers = {
        {"id", event.id},
        {"ip", event.ip},
        {"time", event.time},
        {"period", event.period},
        {"addr", event.addr},
        {"phys_addr", details.physical_address},
        {"weight", details.weight},
        {"ins_lat", details.instruction_latency},
        {"transaction", details.transaction},
        {"datasrc", details.data_source},
        {"cpumode", event.record.cpu_mode()}};
    for (const auto& [key, number] : numbers) sample[key] = number;
    py::dict whole;
    whole["ev_name"] = text(event.type->name);
    whole["attr"] =
        py::bytes(reinterpret_cast<const char*>(&event.type->attr->attr), sizeof(perf_event_attr));
    whole["sample"] = sample;
    whole["raw_buf"] = py::bytes(event.raw.data(), event.raw.size());
    whole["comm"] = text(event.comm());
    whole["callchain"] = chain;
    add_branches(branches_of(event, session_.machine()), whole);
    const std::string_view architecture = session_.metadata().text(data::kFeatureArch);
    whole["iregs"] = describe_registers(details.interrupt_registers, architecture);
    whole["uregs"] = describe_registers(details.user_registers, architecture);
    if (event.type->attr->samples(PERF_SAMPLE_DATA_SRC))
      sample["datasrc_decode"] = describe_data_source(details.data_source);
    const model::Frame frame = session_.frame_of(event);
    if (frame.image != nullptr) whole["dso"] = text(frame.image->path);
    if (frame.symbol != nullptr) {
      whole["symbol"] = text(frame.symbol->name);
      whole["symoff"] = frame.offset;
    }
    return whole;
  }

  void call(const Binding& binding, const Event& event) {
    const py::object chain = callchain(event);
    if (binding.style == Binding::Style::whole_sample) {
      binding.function(sample_dict(event, chain));
      return;
    }
    py::object& comm = comms_[&event.comm()];
    if (!comm) comm = text(event.comm());
    const std::initializer_list<std::pair<const char*, py::object>> common = {
        {"common_cpu", py::int_(event.cpu)},
        {"common_s", py::int_(event.time / kSecond)},
        {"common_ns", py::int_(event.time % kSecond)},
        {"common_pid",
         binding.pid != nullptr ? value_of(*binding.pid, event.raw) : py::int_(event.tid)},
        {"common_comm", comm},
        {"common_callchain", chain}};
    arguments_.assign({binding.name, context_});
    if (binding.style == Binding::Style::own) {
      for (const auto& [key, value] : common) arguments_.push_back(value);
      for (const format::Field* field : binding.fields)
        arguments_.push_back(value_of(*field, event.raw));
    } else {
      py::dict fields;
      for (const auto& [key, value] : common) fields[key] = value;
      for (const format::Field* field : binding.fields)
        fields[text(field->name)] = value_of(*field, event.raw);
      arguments_.push_back(std::move(fields));
    }
    if (binding.wants_sample) arguments_.push_back(sample_dict(event, chain));
    pointers_.clear();
    for (const py::object& argument : arguments_) pointers_.push_back(argument.ptr());
    steal(PyObject_Vectorcall(binding.function.ptr(), pointers_.data(), pointers_.size(), nullptr));
  }

  Interpreter interpreter_;
  model::Session& session_;
  std::string path_;
  Current current_;
  py::object context_;
  py::object on_switch_;
  std::vector<Binding> bindings_;
  std::unordered_map<const std::string*, py::object> comms_;
  std::vector<py::object> arguments_;
  std::vector<PyObject*> pointers_;
};

}  // namespace
}  // namespace trace::script

[[gnu::visibility("default")]] trace::model::Consumer* ktrace_handlers(
    const trace::script::HandlerScript& script, trace::model::Session& session) {
  return new trace::script::PythonHandlers(script, session);
}
