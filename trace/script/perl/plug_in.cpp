#include <fmt/core.h>

#include <cstdlib>

#include "trace/script/handlers.h"

// Perl's macros would break the headers above.
// clang-format off
#include <EXTERN.h>
#include <perl.h>
#include <XSUB.h>
// clang-format on

extern "C" void boot_DynaLoader(pTHX_ CV* code);

namespace trace::script {
namespace {

using format::Value;
using model::Event;

constexpr std::uint64_t kSecond = 1'000'000'000;
constexpr const char* kEventKey = "ktrace event";

SV* new_text(std::string_view text) {
  return newSVpvn(text.empty() ? "" : text.data(), text.size());
}

SV* new_scalar(const Value& value) {
  if (value.kind == Value::Kind::signed_integer) return newSViv(static_cast<IV>(value.bits));
  if (value.is_number()) return newSVuv(value.bits);
  return value.kind == Value::Kind::fault ? newSV(0) : new_text(value.bytes);
}

SV* new_value(const format::Field& field, std::string_view payload);

SV* new_members(const format::Field& field, std::string_view payload) {
  if (field.display == schema::Display::elements) {
    AV* elements = newAV();
    for (const format::Field& each : field.members) av_push(elements, new_value(each, payload));
    return newRV_noinc(MUTABLE_SV(elements));
  }
  HV* hash = newHV();
  for (const format::Field& member : field.members) {
    const std::string_view key = member.own_name();
    hv_store(hash, key.data(), static_cast<I32>(key.size()), new_value(member, payload), 0);
  }
  return newRV_noinc(MUTABLE_SV(hash));
}

/// An array of numbers is its bytes, for unpack. A struct and any other array are references.
SV* new_value(const format::Field& field, std::string_view payload) {
  const Value value = field.read(payload);
  if (value.kind == Value::Kind::list && field.has_members()) return new_members(field, payload);
  if (value.kind != Value::Kind::list || field.kind != Value::Kind::text) return new_scalar(value);
  AV* strings = newAV();
  for (std::uint64_t index = 0; index < value.bits; ++index)
    av_push(strings, new_scalar(field.element(payload, value, index)));
  return newRV_noinc(MUTABLE_SV(strings));
}

SV* new_hash(std::initializer_list<std::pair<std::string_view, SV*>> entries) {
  HV* hash = newHV();
  for (const auto& [key, value] : entries) {
    if (value != nullptr) hv_store(hash, key.data(), static_cast<I32>(key.size()), value, 0);
  }
  return newRV_noinc(MUTABLE_SV(hash));
}

SV* new_frame(const model::Frame& frame) {
  const std::uint64_t start = frame.address - frame.offset;
  SV* symbol = frame.symbol == nullptr
                   ? nullptr
                   : new_hash({{"start", newSVuv(start)},
                               {"end", newSVuv(start + frame.symbol->size)},
                               {"binding", newSVuv(static_cast<UV>(frame.symbol->binding))},
                               {"name", new_text(frame.symbol->name)}});
  return new_hash({{"ip", newSVuv(frame.ip)},
                   {"sym", symbol},
                   {"dso", frame.image != nullptr ? new_text(frame.image->path) : nullptr}});
}

/// Holds the address of the event whose handler runs, where scripts cannot reach it.
SV* current_event() {
  return *hv_fetch(PL_modglobal, kEventKey, static_cast<I32>(std::strlen(kEventKey)), 1);
}

/// Perf::Trace::Context::_field(NAME)
void read_common_field(pTHX_ CV* /*code*/) {
  dXSARGS;
  const auto* event =
      SvOK(current_event()) ? INT2PTR(const Event*, SvIV(current_event())) : nullptr;
  const format::EventFormat* format =
      event != nullptr && items == 1 ? event->type->format : nullptr;
  const format::Field* field = format != nullptr ? format->find(SvPV_nolen(ST(0))) : nullptr;
  ST(0) = sv_2mortal(field != nullptr ? new_value(*field, event->raw) : newSViv(-1));
  XSRETURN(1);
}

void add_builtins(pTHX) {
  newXS("DynaLoader::boot_DynaLoader", boot_DynaLoader, __FILE__);
  newXS("Perf::Trace::Context::_field", read_common_field, __FILE__);
}

class Interpreter {
 public:
  explicit Interpreter(std::vector<std::string> words) : words_(std::move(words)) {
    for (std::string& word : words_) argv_.push_back(word.data());
    int count = static_cast<int>(argv_.size());
    argv_.push_back(nullptr);
    char** argv = argv_.data();
    PERL_SYS_INIT3(&count, &argv, &environ);
    perl_ = perl_alloc();
    perl_construct(perl_);
    PL_exit_flags |= PERL_EXIT_DESTRUCT_END;
    PL_origalen = 1;  // $0 must not overwrite our words.
    // A handler's "exit" ends the process from within Perl, with its output still buffered.
    (void)std::atexit([] {
      if (PL_curinterp != nullptr) PerlIO_flush(nullptr);
    });
  }
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;

  ~Interpreter() {
    perl_destruct(perl_);
    perl_free(perl_);
    PERL_SYS_TERM();
    PL_curinterp = nullptr;
  }

  [[nodiscard]] bool run() {
    return perl_parse(perl_, add_builtins, static_cast<int>(words_.size()), argv_.data(),
                      nullptr) == 0 &&
           perl_run(perl_) == 0;
  }

 private:
  std::vector<std::string> words_;
  std::vector<char*> argv_;
  PerlInterpreter* perl_;
};

std::vector<std::string> command_line(const HandlerScript& script) {
  std::vector<std::string> words{"ktrace", "-I" + script.library, "--", script.path};
  words.insert(words.end(), script.arguments.begin(), script.arguments.end());
  return words;
}

class PerlHandlers final : public model::Consumer {
 public:
  PerlHandlers(const HandlerScript& script, model::Session& session)
      : interpreter_(command_line(script)), session_(session), path_(script.path) {
    if (!interpreter_.run()) throw base::Error({.message = fmt::format("{} failed", path_)});
    current_ = current_event();
    process_event_ = function("process_event");
  }

  void begin() override {
    const bool is_first = bindings_.empty();
    while (bindings_.size() < session_.types().size()) bind(session_.types()[bindings_.size()]);
    if (is_first) call(function("trace_begin"), {});
  }

  void sample(const Event& event) override {
    sv_setiv(current_, PTR2IV(&event));
    const Binding& binding = bindings_[event.type->index];
    if (binding.function != nullptr) call_handler(binding, event);
    if (process_event_ != nullptr) call_process_event(event);
    sv_setiv(current_, 0);
  }

  void pause() override {
    if (PerlIO_flush(PerlIO_stdout()) != 0)
      throw base::system_error(errno, "cannot write the output");
  }

  void end() override {
    call(function("trace_end"), {});
    pause();
  }

 private:
  struct Binding {
    CV* function = nullptr;
    std::string name;
    std::vector<const format::Field*> fields;
    const format::Field* pid = nullptr;
  };

  /// Null if the script has no such function. The reference keeps it if the script undefines it.
  static CV* function(const std::string& name) {
    return MUTABLE_CV(SvREFCNT_inc(get_cv(name.c_str(), 0)));
  }

  /// Takes over the arguments.
  void call(CV* code, const std::vector<SV*>& arguments) {
    dSP;
    ENTER;
    SAVETMPS;
    for (SV* argument : arguments) sv_2mortal(argument);
    if (code != nullptr) {
      PUSHMARK(SP);
      for (SV* argument : arguments) XPUSHs(argument);
      PUTBACK;
      call_sv(MUTABLE_SV(code), G_VOID | G_DISCARD | G_EVAL);
    }
    FREETMPS;
    LEAVE;
    if (code == nullptr || !SvTRUE(ERRSV)) return;
    PerlIO_flush(PerlIO_stdout());
    PerlIO_puts(PerlIO_stderr(), SvPV_nolen(ERRSV));
    throw base::Error({.message = fmt::format("{} failed", path_)});
  }

  void bind(const model::EventType& type) {
    Binding& binding = bindings_.emplace_back();
    if (type.format == nullptr) return;
    const std::string name = type.format->system() + "::" + type.format->name();
    binding = {function(name), name, handler_fields(*type.format), type.format->find("common_pid")};
    if (binding.function == nullptr) binding.function = function("trace_unhandled");
    for (const format::EventFormat::Labels& labels : type.format->labels()) {
      const std::string prefix = labels.are_flags ? "define_flag" : "define_symbolic";
      call(function(prefix + "_field"),
           {new_text(name), new_text(labels.field), new_text(labels.separator)});
      for (const format::Label& label : labels.labels) {
        call(function(prefix + "_value"),
             {new_text(name), new_text(labels.field), newSViv(label.value), new_text(label.text)});
      }
    }
  }

  void call_handler(const Binding& binding, const Event& event) {
    AV* chain = newAV();
    if (event.has_stack()) {
      for (const model::Frame& frame : session_.stack_of(event).frames)
        av_push(chain, new_frame(frame));
    }
    arguments_.assign(
        {new_text(binding.name), newSViv(1), newSViv(event.cpu), newSVuv(event.time / kSecond),
         newSVuv(event.time % kSecond),
         binding.pid != nullptr ? new_value(*binding.pid, event.raw) : newSViv(event.tid),
         new_text(event.comm()), newRV_noinc(MUTABLE_SV(chain))});
    for (const format::Field* field : binding.fields)
      arguments_.push_back(new_value(*field, event.raw));
    call(binding.function, arguments_);
  }

  void call_process_event(const Event& event) {
    const struct {
      std::uint64_t ip;
      std::int32_t pid, tid;
      std::uint64_t time, addr, id, stream_id, period;
    } sample{event.ip,   event.pid, event.tid,  event.time,
             event.addr, event.id,  UINT64_MAX, event.period};
    const auto packed = [](const auto& object) {
      return new_text({reinterpret_cast<const char*>(&object), sizeof object});
    };
    call(process_event_, {new_text(event.record.bytes()), packed(event.type->attr->attr),
                          packed(sample), new_text(event.raw)});
  }

  Interpreter interpreter_;
  model::Session& session_;
  std::string path_;
  SV* current_ = nullptr;
  CV* process_event_ = nullptr;
  std::vector<Binding> bindings_;
  std::vector<SV*> arguments_;
};

}  // namespace
}  // namespace trace::script

[[gnu::visibility("default")]] trace::model::Consumer* ktrace_handlers(
    const trace::script::HandlerScript& script, trace::model::Session& session) {
  return new trace::script::PerlHandlers(script, session);
}
