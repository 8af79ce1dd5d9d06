#include "runtime/host/host_device.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "runtime/host/cpu_features.h"
#include "runtime/host/gang.h"

namespace tilert::runtime {
namespace {

// Each stack is two mappings, and Linux gives a process 65530, most of which must be left to the host.
constexpr int64_t kMostKeptStacks = 8192;
constexpr int64_t kMostGangStacks = 20480;

/// Those that all the devices of this process keep between launches.
std::atomic<int64_t> kept_stacks;

class HostModule final : public Module {
 public:
  HostModule(HostDevice& device, const Signature& signature, const Variant& variant,
             std::unique_ptr<host::Module> object)
      : device_(device), object_(std::move(object)) {
    for (const Launch& launch : variant.launches) {
      const auto entry = reinterpret_cast<host::Entry>(object_->address(launch.function));
      const auto* local_bytes =
          static_cast<const int64_t*>(object_->address(host::local_bytes_symbol(launch.function)));
      // Room for the arrays, for spilled copies of them, and for what the kernel calls.
      const size_t stack_bytes = 3 * static_cast<size_t>(*local_bytes) + (size_t{256} << 10);
      functions_.push_back({&signature, &launch, &variant.code, entry, stack_bytes, &device.callees});
    }
  }

  void launch(const LaunchCall& call) const override { device_.run(functions_.at(call.index), call); }

 private:
  HostDevice& device_;
  std::unique_ptr<host::Module> object_;
  std::vector<HostFunction> functions_;
};

}  // namespace

const DeviceCode::Site& HostFunction::site(int32_t index) const {
  expect(index >= 0 && index < std::ssize(code->sites), "host code names a site that its artifact lacks");
  return code->sites[index];
}

Location HostFunction::location(int32_t site_index) const {
  const DeviceCode::Site& where = site(site_index);
  if (where.file.empty()) return {};
  return {std::make_shared<SourceFile>(SourceFile{.path = where.file}), where.line, where.column};
}

/// What launches share: threads, and gangs whose stacks are already mapped.
class HostDevice::Crew {
 public:
  explicit Crew(const HostDevice& device) : pool(device.cpus_ - 1), device_(device) {}
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() {
    for (const std::unique_ptr<Gang>& gang : idle_gangs_) kept_stacks -= stacks_of(*gang);
  }

  std::unique_ptr<Gang> borrow_gang() {
    const std::lock_guard lock(mutex_);
    if (idle_gangs_.empty()) return device_.make_gang();
    std::unique_ptr<Gang> gang = std::move(idle_gangs_.back());
    idle_gangs_.pop_back();
    kept_stacks -= stacks_of(*gang);
    return gang;
  }

  void return_gang(std::unique_ptr<Gang> gang) {
    const int64_t stacks = stacks_of(*gang);
    // The CPU runs most kernels on one stack, and should stay quick whatever other devices keep.
    if (stacks > 1 && kept_stacks + stacks > kMostKeptStacks) return;
    const std::lock_guard lock(mutex_);
    idle_gangs_.push_back(std::move(gang));
    kept_stacks += stacks;
  }

  ThreadPool pool;

 private:
  static int64_t stacks_of(Gang& gang) { return gang.scheduler.fibers().stack_count(); }

  const HostDevice& device_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Gang>> idle_gangs_;
};

/// The gangs of one launch, which the threads that work on it take in order, a few at a time.
class HostDevice::Grid {
 public:
  Grid(HostDevice& device, const HostFunction& function, const LaunchCall& call)
      : crew_(device.crew_.get(device)), function_(function), call_(call), launch_(*function.launch) {
    const int64_t blocks = int64_t{call.grid[0]} * call.grid[1] * call.grid[2];
    gang_blocks_ = launch_.is_cooperative ? blocks : launch_.cluster_blocks();
    if (gang_blocks_ > kMostGangStacks / launch_.threads) {
      throw Error(ErrorCode::DoesNotFit,
                  format("'{}' needs its {} blocks of {} threads to run at once, and {} runs {}", launch_.function,
                         gang_blocks_, launch_.threads, device.properties_.name, kMostGangStacks / launch_.threads))
          .note("a kernel with a grid barrier should have one block for each multiprocessor");
    }
    end_ = blocks / gang_blocks_;
    const int64_t most_workers = std::clamp<int64_t>(kMostKeptStacks / gang_stacks(), 1, device.cpus_);
    workers_ = static_cast<int>(std::min<int64_t>(most_workers, end_));
    constexpr int64_t kTurnsPerWorker = 64;
    batch_ = std::max<int64_t>(1, end_ / (kTurnsPerWorker * most_workers));
  }

  void run() {
    crew_.pool.share(workers_ - 1, *this);
    if (failure_) std::rethrow_exception(failure_);
  }

  void operator()() noexcept {
    int64_t turn = next_.fetch_add(batch_);
    if (turn >= end_) return;
    try {
      std::unique_ptr<Gang> gang = crew_.borrow_gang();
      for (; turn < end_; turn = (turn + 1) % batch_ == 0 ? next_.fetch_add(batch_) : turn + 1)
        gang->run(function_, call_, turn * gang_blocks_, static_cast<int>(gang_blocks_));
      crew_.return_gang(std::move(gang));
    } catch (...) {
      fail_at(turn);
    }
  }

 private:
  int64_t gang_stacks() const { return gang_blocks_ * launch_.threads; }

  /// Earlier gangs still run, so which error is reported does not depend on timing.
  void fail_at(int64_t turn) {
    const std::lock_guard lock(failure_mutex_);
    if (turn >= end_) return;
    end_ = turn;
    failure_ = std::current_exception();
  }

  Crew& crew_;
  const HostFunction& function_;
  const LaunchCall& call_;
  const Launch& launch_;
  int64_t gang_blocks_;
  std::atomic<int64_t> end_;
  int workers_;
  int64_t batch_;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  alignas(64) std::atomic<int64_t> next_ = 0;
};

HostDevice::HostDevice(DeviceProperties properties, host::Loader loader)
    : properties_(std::move(properties)), loader_(std::move(loader)) {
  properties_.memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

HostDevice::~HostDevice() = default;

void* HostDevice::allocate(size_t bytes) {
  Mapping pages(std::max<size_t>(bytes, 1));
  void* address = pages.begin();
  const std::lock_guard lock(mutex_);
  allocations_.emplace(address, std::move(pages));
  return address;
}

void HostDevice::deallocate(void* address) noexcept {
  std::unique_lock lock(mutex_);
  const auto unmapped_on_return = allocations_.extract(address);
  lock.unlock();
}

void HostDevice::copy(void* to, const void* from, size_t bytes, Stream /*stream*/) {
  if (bytes > 0) std::memmove(to, from, bytes);
}

void HostDevice::fill(void* to, uint8_t byte, size_t bytes, Stream /*stream*/) {
  // A huge tensor that a kernel barely touches should cost no memory: pages given back read as zero.
  constexpr size_t kHugeBytes = size_t{64} << 20;
  auto* begin = static_cast<std::byte*>(to);
  const size_t whole_pages = bytes - bytes % Mapping::kPageBytes;
  const bool given_back =
      byte == 0 && bytes >= kHugeBytes && owns(begin, bytes) && madvise(begin, whole_pages, MADV_DONTNEED) == 0;
  std::fill(begin + (given_back ? whole_pages : 0), begin + bytes, std::byte{byte});
}

std::vector<MemoryRange> HostDevice::allocations() {
  const std::lock_guard lock(mutex_);
  std::vector<MemoryRange> all;
  for (const auto& [address, pages] : allocations_) all.push_back({"allocation", pages.begin(), pages.size()});
  return all;
}

bool HostDevice::owns(const std::byte* begin, size_t bytes) {
  const std::lock_guard lock(mutex_);
  const auto after = allocations_.upper_bound(begin);
  return after != allocations_.begin() && begin + bytes <= std::prev(after)->second.end();
}

std::shared_ptr<const Module> HostDevice::load(const Artifact& artifact, const Variant& variant) {
  if (artifact.target != properties_.target) throw wrong_target(artifact);
  if (const auto feature = missing_cpu_feature(artifact.host_features)) {
    throw Error(ErrorCode::Unsupported,
                format("'{}' was compiled for a CPU with {}, which this one lacks", artifact.name, *feature))
        .note("compile it again on this machine");
  }
  if (!loader_) fail(ErrorCode::NotBuilt, "this build of tilert cannot load code for {}", properties_.name);
  return std::make_shared<HostModule>(*this, artifact.signature, variant, loader_(variant.code.binary));
}

void HostDevice::run(const HostFunction& function, const LaunchCall& call) { Grid(*this, function, call).run(); }

}  // namespace tilert::runtime
