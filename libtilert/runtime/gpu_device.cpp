#include "runtime/gpu_device.h"

#include <chrono>
#include <future>
#include <tuple>
#include <utility>

namespace tilert::runtime {

ModuleCache::Loaded ModuleCache::find_or_load(const std::string& identity, const std::function<Loaded()>& load) {
  std::unique_lock lock(mutex_);
  if (const auto loaded = modules_.find(identity); loaded != modules_.end()) return loaded->second;
  lock.unlock();  // Loading PTX takes long, and threads can do it side by side.
  const Loaded module = load();
  lock.lock();
  return modules_.emplace(identity, module).first->second;
}

void ModuleCache::trim(const std::function<void()>& finish_work) {
  // Chosen before the wait, or one could be launched and released in between.
  const std::lock_guard lock(mutex_);
  std::vector<std::string> unused;
  for (const auto& [identity, module] : modules_) {
    if (module.use_count() == 1) unused.push_back(identity);
  }
  if (!unused.empty()) finish_work();
  for (const std::string& identity : unused) modules_.erase(identity);
}

/// Holds a stream back while it lives, so that what is queued meanwhile runs with no gaps, however slow the host is.
class GpuDevice::Gate {
 public:
  Gate(const GpuDevice& device, Stream stream) {
    using End = std::future<void>;
    const auto wait = [](void* end) {
      constexpr std::chrono::milliseconds kLongest{50};  // The host may itself be waiting for the stream.
      std::unique_ptr<End>(static_cast<End*>(end))->wait_for(kLongest);
    };
    auto end = std::make_unique<End>(life_.get_future());
    device.enqueue(stream, wait, end.get());
    std::ignore = end.release();
  }

 private:
  std::promise<void> life_;
};

std::vector<double> GpuDevice::time(int repeats, Stream stream, const std::function<void()>& work) {
  const Scope scope(*this);
  const size_t bytes = flush_bytes();
  const Allocation flush(allocate(bytes), [this](void* address) { deallocate(address); });
  std::vector<std::pair<Event, Event>> spans;
  for (int run = 0; run < repeats; ++run) spans.emplace_back(make_event(), make_event());
  for (const auto& [start, end] : spans) {
    const Gate gate(*this, stream);
    fill(flush.get(), 0, bytes, stream);
    record(start, stream);
    work();
    record(end, stream);
  }
  synchronize(stream);
  std::vector<double> microseconds;
  for (const auto& [start, end] : spans) microseconds.push_back(1e3 * milliseconds_between(start, end));
  return microseconds;
}

}  // namespace tilert::runtime
