// Compiled into libtilert.so, not into the program.

#include "cli/private_api.h"

#include <chrono>
#include <deque>

#include "api/boundary.h"
#include "api/kernel.h"
#include "api/source.h"
#include "api/tune.h"
#include "autotune/referee.h"
#include "autotune/timing.h"
#include "autotune/workload.h"
#include "compiler/layouts.h"
#include "cuda/assembler.h"

using namespace tilert;

tilert_error* tilert_private_emit(const tilert_request* request, const char* target, compiler::Stage stage,
                                  std::string* out_text) {
  return api::guard([&] {
    compiler::Request read = api::read_request(request);
    read.target = target;
    *out_text = compiler::emit(read, stage);
  });
}

tilert_error* tilert_private_layouts(const tilert_request* request, const char* target,
                                     std::vector<layout::Table>* out_tables) {
  return api::guard([&] {
    compiler::Request read = api::read_request(request);
    read.target = target;
    *out_tables = compiler::kernel_layouts(read);
  });
}

tilert_error* tilert_private_named_layout(const char* name, const std::vector<int64_t>* shape, const DType* type,
                                          layout::Table* out_table) {
  return api::guard([&] { *out_table = compiler::named_layout(name, *shape, *type); });
}

tilert_error* tilert_private_signature(const tilert_kernel* kernel, Signature* out_signature) {
  return api::guard([&] { *out_signature = kernel->loaded().signature(); });
}

tilert_error* tilert_private_check(const tilert_kernel* kernel, const tilert_request* reference,
                                   const autotune::Point* point, const double* tolerance, cli::Verdict* out_verdict) {
  return api::guard([&] {
    autotune::Workload workload(kernel->loaded().device(), kernel->loaded().signature(), *point);
    autotune::Referee referee(kernel->loaded().device(), api::read_request(reference),
                              tolerance != nullptr ? std::optional(*tolerance) : std::nullopt);
    // First, since a simulator names the line of a stray access, where the CPU would crash.
    workload.run(kernel->loaded());
    const autotune::Reference wanted = referee.on_cpu(workload);
    *out_verdict = {wanted.difference_after(workload, kernel->loaded()), wanted.weakness()};
  });
}

tilert_error* tilert_private_bench(const tilert_kernel* kernel, const autotune::Point* point,
                                   std::vector<double>* out_times) {
  return api::guard([&] {
    autotune::Workload workload(kernel->loaded().device(), kernel->loaded().signature(), *point);
    workload.run(kernel->loaded());
    constexpr std::chrono::milliseconds kDuration{250};
    constexpr size_t kFewestLaunches = 3;
    const auto end = std::chrono::steady_clock::now() + kDuration;
    std::vector<double> times = workload.time(kernel->loaded(), 1);
    while (times.size() < kFewestLaunches || std::chrono::steady_clock::now() < end) {
      const std::vector<double> more = workload.time(kernel->loaded(), autotune::repeats_for(times.back()));
      times.insert(times.end(), more.begin(), more.end());
    }
    *out_times = std::move(times);
  });
}

tilert_error* tilert_private_tune(tilert_context* context, const autotune::Config* config, const cli::Tuning* tuning) {
  return api::guard([&] {
    std::deque<api::Workshop> workshops;
    std::vector<autotune::Facilities> facilities;
    for (const tilert_device* device : tuning->devices) {
      workshops.emplace_back(*context->shared, *device->open,
                             tuning->worker.program.empty() ? nullptr : &tuning->worker);
      facilities.push_back(workshops.back().facilities());
    }
    autotune::tune_batch(*config, tuning->shard, facilities, tuning->listener);
  });
}

tilert_error* tilert_private_pack(const autotune::Config* config, const std::vector<std::string>* targets,
                                  const char* tuned_path, const char* shipped_path,
                                  std::vector<autotune::Packed>* out_packed) {
  return api::guard([&] {
    const store::Options strict{.warn = [](const std::string& warning) { throw Error(ErrorCode::Io, warning); },
                                .max_artifact_bytes = INT64_MAX};
    store::Store tuned(tuned_path, strict);
    store::Store shipped(shipped_path, strict);
    *out_packed = autotune::pack(*config, *targets, cuda::assemble, tuned, shipped);
  });
}

tilert_error* tilert_private_serve() {
  return api::guard(
      [] { autotune::serve([](const std::string& name) { return api::open_device(name); }, cuda::assemble); });
}

const char* tilert_private_build_id() {
  static const std::string kId(compiler::build_id());
  return kId.c_str();
}
