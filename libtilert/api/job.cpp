#include <future>
#include <thread>

#include "api/boundary.h"
#include "api/kernel.h"
#include "host/fork.h"

using namespace tilert;
using namespace tilert::api;

struct tilert_job {
 public:
  explicit tilert_job(KernelTask task)
      : task_([this, task = std::move(task)](const std::stop_token& stop) {
          kernel_ = task(stop, [this](size_t done, size_t total) {
            const std::lock_guard lock(mutex_);
            info_.done = done;
            info_.total = total;
          });
        }) {}

  /// In the child of a fork it has no thread, and nothing else of it may be touched.
  bool is_inherited() const { return !birthplace_.is_this_process(); }

  bool wait(double seconds) const {
    if (is_inherited()) return true;
    constexpr double kForever = 1e9;
    const std::shared_future<void> own = end_;
    return own.wait_for(std::chrono::duration<double>(seconds >= 0 ? std::min(seconds, kForever) : kForever)) ==
           std::future_status::ready;
  }

  void cancel() {
    if (!is_inherited()) thread_.request_stop();
  }

  tilert_job_info info() const {
    if (is_inherited()) return {};
    const std::lock_guard lock(mutex_);
    return info_;
  }

  std::unique_ptr<tilert_kernel> finish() {
    if (is_inherited()) fail(ErrorCode::Cancelled, "the job belongs to the process that this one was forked from");
    std::shared_future(end_).get();
    const std::lock_guard lock(mutex_);
    if (!kernel_) fail(ErrorCode::InvalidArgument, "the job's kernel has already been taken");
    return std::move(kernel_);
  }

 private:
  runtime::Birthplace birthplace_;
  mutable std::mutex mutex_;
  tilert_job_info info_{};
  std::unique_ptr<tilert_kernel> kernel_;
  std::packaged_task<void(std::stop_token)> task_;
  const std::shared_future<void> end_ = task_.get_future();
  std::jthread thread_{std::ref(task_)};  ///< Last, so that it is stopped and joined first.
};

namespace {

KernelTask plan_tuning(tilert_context* context, tilert_device* device, const tilert_request* request,
                       const tilert_tune_options* options) {
  const std::shared_ptr<OpenDevice>& open = required(device, "device").open;
  const Request given = read_request(request);
  if (!given.source.main) fail(ErrorCode::InvalidArgument, "a request with no source cannot be tuned");
  if (!given.pinned.empty()) fail(ErrorCode::InvalidArgument, "a request with pinned configurations cannot be tuned");
  return edition::plan_tuning(required(context, "context").shared, open, open->aim(given),
                              read_struct(options, "options"));
}

}  // namespace

tilert_error* tilert_kernel_tune(tilert_context* context, tilert_device* device, const tilert_request* request,
                                 const tilert_tune_options* options, tilert_kernel** out_kernel) {
  return create(out_kernel, "out_kernel",
                [&] { return plan_tuning(context, device, request, options)({}, [](size_t, size_t) {}); });
}

tilert_error* tilert_job_create_kernel(tilert_context* context, tilert_device* device, const tilert_request* request,
                                       tilert_job** out_job) {
  return create(out_job, "out_job", [&] {
    return KernelTask([context = required(context, "context").shared, device = required(device, "device").open,
                       request = read_request(request)](const std::stop_token& /*stop*/, const auto& /*tell*/) {
      return load_best(*context, device, request);
    });
  });
}

tilert_error* tilert_job_tune_kernel(tilert_context* context, tilert_device* device, const tilert_request* request,
                                     const tilert_tune_options* options, tilert_job** out_job) {
  return create(out_job, "out_job", [&] { return plan_tuning(context, device, request, options); });
}

int32_t tilert_job_wait(const tilert_job* job, double seconds) { return !job || job->wait(seconds) ? 1 : 0; }

void tilert_job_cancel(tilert_job* job) {
  if (job) job->cancel();
}

tilert_error* tilert_job_get_info(const tilert_job* job, tilert_job_info* out_info) {
  return guard([&] { write_struct(out_info, required(job, "job").info()); });
}

tilert_error* tilert_job_finish(tilert_job* job, tilert_kernel** out_kernel) {
  return create(out_kernel, "out_kernel", [&] { return required(job, "job").finish(); });
}

void tilert_job_release(tilert_job* job) {
  if (job && !job->is_inherited()) delete job;
}
