#include "autotune/worker.h"

#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "autotune/messages.h"
#include "autotune/process.h"
#include "support/sanitizer.h"

namespace tilert::autotune {
namespace {

/// A message starts with one of these, and its reply with an optional Failure.
enum class Call : uint8_t { Start, Introduce, Prepare, Test, IsBusy, Compile };

/// Opening a GPU that has lain idle can take many seconds, whatever a trial is allowed.
constexpr Seconds kStartTimeout{120};
/// The plain lowering is that much slower than a trial may be.
constexpr int kTrialsPerReference = 10;

std::string protocol() { return format("{} {}", TILERT_VERSION_TEXT, compiler::build_id()); }

/// The parent's side of one worker.
class Worker {
 public:
  /// `device` may be empty, for a worker that only compiles.
  Worker(const WorkerOptions& options, const std::string& device, Patience patience) try
      : process_({options.program, "worker"}) {
    patience.timeout = kStartTimeout;
    call<bool>(patience, Call::Start, protocol(), options.memory_bytes, device);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Cancelled || error.code() == ErrorCode::OutOfMemory || patience.is_past_deadline())
      throw;
    throw Error(ErrorCode::Unsupported, format("cannot start the worker {}: {}", options.program, error.message()))
        .note("the worker is the tilert program that came with the library; 'worker_path' says where it is")
        .note("to tune with no worker, at the risk of this process, set TILERT_TUNE_IN_PROCESS or give --in-process");
  }

  template <class Result, class... Arguments>
  Result call(const Patience& patience, const Arguments&... arguments) {
    process_.send(encode(arguments...), patience);
    MessageReader reply(process_.receive(patience));
    const auto failure = reply.next<std::optional<Failure>>();
    if (!failure) return reply.next<Result>();
    Error error(failure->code, failure->message, failure->location);
    for (const std::string& note : failure->notes) error.note("{}", note);
    throw error;
  }

 private:
  Process process_;
};

class WorkerTester final : public Tester {
 public:
  WorkerTester(WorkerOptions options, std::string device) : options_(std::move(options)), device_(std::move(device)) {}

  void open(const Patience& patience) override {
    if (worker_) return;
    worker_ = std::make_unique<Worker>(options_, device_, patience);
    is_prepared_ = false;
  }

  Briefing prepare(const std::shared_ptr<const Subject>& subject, const Point& point, Rigour rigour,
                   const Patience& patience) override {
    Patience longer = patience;
    longer.timeout *= kTrialsPerReference;
    open(patience);
    const bool is_introduced = is_prepared_ && subject == subject_;
    subject_ = subject;
    point_ = point;
    rigour_ = rigour;
    if (!is_introduced) call<bool>(longer, Call::Introduce, *subject_);
    is_prepared_ = true;
    return call<Briefing>(longer, Call::Prepare, rigour_, point_);
  }

  Outcome test(const Code& artifact, bool check, int launches, const Patience& patience) override {
    if (!worker_ || !is_prepared_) prepare(subject_, point_, rigour_, patience);
    try {
      return call<Outcome>(patience, Call::Test, *artifact, check, launches);
    } catch (const Overdue&) {
      throw;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::Cancelled) throw;
      return outcome_of(error, store::Trial::Status::Faulted);
    }
  }

  bool is_busy(const Patience& patience) override {
    open({.stop = patience.stop});
    return call<bool>({.timeout = kStartTimeout, .stop = patience.stop}, Call::IsBusy);
  }

 private:
  /// After any error the worker is in doubt, and the next call gets a new one.
  template <class Result, class... Arguments>
  Result call(const Patience& patience, const Arguments&... arguments) {
    std::unique_ptr<Worker> worker = std::move(worker_);
    auto result = worker->call<Result>(patience, arguments...);
    worker_ = std::move(worker);
    return result;
  }

  WorkerOptions options_;
  std::string device_;
  std::unique_ptr<Worker> worker_;
  std::shared_ptr<const Subject> subject_;
  Point point_;
  Rigour rigour_ = Rigour::Full;
  bool is_prepared_ = false;
};

void confine_this_process(int64_t memory_bytes) {
  // Not RLIMIT_AS: CUDA reserves far more addresses than it ever uses.
  const auto most =
      static_cast<rlim_t>(memory_bytes > 0 ? memory_bytes : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const rlimit data{most, most};
  const rlimit no_core{0, 0};
  if (!kIsSanitized) setrlimit(RLIMIT_DATA, &data);  // A sanitizer's terabytes of shadow would count.
  setrlimit(RLIMIT_CORE, &no_core);
  // If the machine runs out first, it is this process that should go.
  std::ofstream("/proc/self/oom_score_adj") << 1000;
}

class Server {
 public:
  Server(OpenDevice open_device, runtime::Device::Assembler assemble)
      : open_device_(std::move(open_device)), assemble_(std::move(assemble)) {}

  std::string reply_to(std::string message) {
    const auto refusal = [](const Error& error) {
      return encode(std::optional(Failure{error.code(), error.message(), error.location(), error.notes()}));
    };
    try {
      MessageReader arguments(std::move(message));
      return encode(std::optional<Failure>()) + result_of(arguments);
    } catch (const Error& error) {
      return refusal(error);
    } catch (const std::bad_alloc&) {
      return refusal({ErrorCode::OutOfMemory, "the worker ran out of memory"});
    } catch (const std::system_error& error) {
      return refusal({ErrorCode::OutOfMemory, format("the worker ran out of resources: {}", error.what())});
    }
  }

 private:
  std::string result_of(MessageReader& arguments) {
    switch (arguments.next<Call>()) {
      case Call::Start: {
        if (arguments.next<std::string>() != protocol())
          fail(ErrorCode::Unsupported, "it is of another build of tilert");
        confine_this_process(arguments.next<int64_t>());
        if (const auto device = arguments.next<std::string>(); !device.empty())
          tester_ = local_tester(open_device_(device));
        return encode(true);
      }
      case Call::Introduce: subject_ = std::make_shared<Subject>(arguments.next<Subject>()); return encode(true);
      case Call::Prepare: {
        const auto rigour = arguments.next<Rigour>();
        return encode(tester_->prepare(subject_, arguments.next<Point>(), rigour, {}));
      }
      case Call::Test: {
        const auto artifact = std::make_shared<Artifact>(arguments.next<Artifact>());
        const bool check = arguments.next<bool>();
        return encode(tester_->test(artifact, check, arguments.next<int>(), {}));
      }
      case Call::IsBusy: return encode(tester_->is_busy({}));
      case Call::Compile: {
        auto request = arguments.next<compiler::Request>();
        if (arguments.next<bool>()) request.assemble = assemble_;
        return encode(compiler::compile(request));
      }
    }
    bug("a worker got an unknown call");
  }

  OpenDevice open_device_;
  runtime::Device::Assembler assemble_;
  std::unique_ptr<Tester> tester_;
  std::shared_ptr<const Subject> subject_;
};

}  // namespace

std::unique_ptr<Tester> worker_tester(WorkerOptions options, std::string device) {
  return std::make_unique<WorkerTester>(std::move(options), std::move(device));
}

compiler::Compiled compile_in_worker(const WorkerOptions& options, const compiler::Request& request) {
  const Patience patience{.stop = OnLeash::current().stop};
  try {
    return Worker(options, "", patience)
        .call<compiler::Compiled>(patience, Call::Compile, request, static_cast<bool>(request.assemble));
  } catch (const Error& error) {
    heed_leash();
    if (error.code() != ErrorCode::KernelFault) throw;
    throw Error(ErrorCode::Internal, format("'{}' could not be compiled: {}", request.entry, error.message()))
        .note("that is a bug in tilert, unless the compiler ran out of memory");
  }
}

void serve(const OpenDevice& open_device, const runtime::Device::Assembler& assemble) {
  const Parent parent;
  Server server(open_device, assemble);
  while (std::optional<std::string> message = parent.receive()) parent.send(server.reply_to(std::move(*message)));
}

}  // namespace tilert::autotune
