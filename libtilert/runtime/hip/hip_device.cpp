#include "runtime/hip/hip_device.h"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>

#include "support/hash.h"

namespace tilert::hip {
namespace {

using runtime::Stream;

/// A code object runs on the one architecture that it was compiled for.
constexpr auto kTargets = std::to_array<std::string_view>({"gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"});

StreamHandle handle_of(Stream stream) { return std::bit_cast<StreamHandle>(stream); }

Gpu describe_gpu(const Runtime& hip, int ordinal) {
  Properties found{};
  hip.check(hip.hipGetDevicePropertiesR0600(&found, ordinal), "read the properties of the GPU");
  const std::string with_features = found.architecture.data();
  const std::string architecture = with_features.substr(0, with_features.find(':'));
  return {.architecture = architecture,
          .l2_cache_bytes = found.l2_cache_bytes,
          .properties = {.name = format("hip:{}", ordinal),
                         .model = found.name[0] != '\0' ? found.name.data() : "AMD " + architecture,
                         .target = std::ranges::count(kTargets, architecture) > 0 ? architecture : "",
                         .memory = runtime::Memory::Rocm,
                         .ordinal = ordinal,
                         .multiprocessors = found.multiprocessors,
                         .memory_bytes = static_cast<int64_t>(found.memory_bytes),
                         .max_grid = {found.max_grid[0], found.max_grid[1], found.max_grid[2]}}};
}

/// The functions of a variant. The GPU is current when one is made or used.
class HipModule final : public runtime::Module {
 public:
  HipModule(const Runtime& hip, const Variant& variant)
      : hip_(hip), code_object_(variant.code.binary), handle_(nullptr, hip.hipModuleUnload) {
    ModuleHandle loaded = nullptr;
    hip.check(hip.hipModuleLoadData(&loaded, code_object_.data()), "load the kernel's code");
    handle_.reset(loaded);
    for (const Launch& launch : variant.launches) {
      Function& function = functions_.emplace_back(Function{.threads = static_cast<unsigned>(launch.threads)});
      hip.check(hip.hipModuleGetFunction(&function.handle, loaded, launch.function.c_str()),
                format("load the function '{}'", launch.function));
    }
  }

  void launch(const runtime::LaunchCall& call) const override {
    const auto [function, threads] = functions_[call.index];
    const auto [x, y, z] = call.grid;
    // The hardware is given the grid in threads.
    if (uint64_t{x} * threads > UINT32_MAX) {
      fail(ErrorCode::InvalidArgument, "an AMD GPU runs fewer than 2^32 threads along a grid's x, not {} blocks of {}",
           x, threads);
    }
    // The size of shared memory is in the code.
    hip_.check(hip_.hipModuleLaunchKernel(function, x, y, z, threads, 1, 1, 0, handle_of(call.stream), call.arguments,
                                          nullptr),
               "launch the kernel");
  }

 private:
  struct Function {
    FunctionHandle handle = nullptr;
    unsigned threads = 0;
  };

  const Runtime& hip_;
  std::string code_object_;  ///< HIP may read it for as long as it is loaded.
  std::unique_ptr<OpaqueHipModule, Result (*)(ModuleHandle)> handle_;
  std::vector<Function> functions_;  ///< By launch.
};

class HipDevice final : public runtime::Device {
 public:
  HipDevice(const Runtime& hip, Gpu gpu) : hip_(hip), gpu_(std::move(gpu)) {}

  ~HipDevice() override {
    int previous = 0;
    if (modules_.empty() || hip_.hipGetDevice(&previous) != Result::Success) return;
    hip_.hipSetDevice(gpu_.properties.ordinal);
    hip_.hipDeviceSynchronize();
    modules_.clear();
    hip_.hipSetDevice(previous);
  }

  const runtime::DeviceProperties& properties() const override { return gpu_.properties; }

  void* allocate(size_t bytes) override {
    const Scope scope(*this);
    void* address = nullptr;
    hip_.check(hip_.hipMalloc(&address, std::max<size_t>(bytes, 1)),
               format("allocate {} bytes on {}", bytes, gpu_.properties.name));
    return address;
  }

  void deallocate(void* address) noexcept override { hip_.hipFree(address); }

  void copy(void* to, const void* from, size_t bytes, Stream stream) override {
    const Scope scope(*this);
    if (bytes > 0)
      hip_.check(hip_.hipMemcpyAsync(to, from, bytes, CopyKind::Inferred, handle_of(stream)), "copy memory");
    synchronize(stream);
  }

  void fill(void* to, uint8_t byte, size_t bytes, Stream stream) override {
    const Scope scope(*this);
    if (bytes > 0) hip_.check(hip_.hipMemsetAsync(to, byte, bytes, handle_of(stream)), "fill memory");
  }

  void synchronize(Stream stream) override {
    const Scope scope(*this);
    hip_.check(hip_.hipStreamSynchronize(handle_of(stream)), "finish the work on the stream");
  }

  std::shared_ptr<const runtime::Module> load(const Artifact& artifact, const Variant& variant) override {
    if (artifact.target != gpu_.properties.target) throw wrong_target(artifact);
    const Scope scope(*this);
    const std::string identity = digest(variant.code.binary);
    const std::lock_guard lock(mutex_);
    if (const auto loaded = modules_.find(identity); loaded != modules_.end()) return loaded->second;
    return modules_.emplace(identity, std::make_shared<const HipModule>(hip_, variant)).first->second;
  }

  void trim() override {
    const Scope scope(*this);
    const std::lock_guard lock(mutex_);
    // Taken out before the wait, or one could be launched and released in between.
    Modules unused;
    for (auto entry = modules_.begin(); entry != modules_.end();) {
      const auto current = entry++;
      if (current->second.use_count() == 1) unused.insert(modules_.extract(current));
    }
    if (!unused.empty()) hip_.check(hip_.hipDeviceSynchronize(), "finish the work on the GPU");
  }

  std::vector<double> time(int repeats, Stream stream, const std::function<void()>& work) override {
    const Scope scope(*this);
    // Filling this empties the L2 cache and the Infinity Cache behind it, whose size HIP does not tell.
    constexpr int64_t kLargestInfinityCache = int64_t{256} << 20;
    const size_t flush_bytes = std::max(4 * gpu_.l2_cache_bytes, 2 * kLargestInfinityCache);
    const runtime::Allocation flush(allocate(flush_bytes), [this](void* address) { deallocate(address); });
    std::vector<Event> marks;
    for (int mark = 0; mark < 2 * repeats; ++mark) marks.push_back(make_event());
    for (size_t mark = 0; mark < marks.size(); ++mark) {
      mark % 2 == 0 ? fill(flush.get(), 0, flush_bytes, stream) : work();
      hip_.check(hip_.hipEventRecord(marks[mark].get(), handle_of(stream)), "record a HIP event");
    }
    synchronize(stream);
    std::vector<double> microseconds;
    for (size_t start = 0; start < marks.size(); start += 2) {
      float milliseconds = 0;
      hip_.check(hip_.hipEventElapsedTime(&milliseconds, marks[start].get(), marks[start + 1].get()),
                 "time the kernel");
      microseconds.push_back(1e3 * milliseconds);
    }
    return microseconds;
  }

 private:
  using Event = std::unique_ptr<OpaqueHipEvent, Result (*)(EventHandle)>;
  using Modules = std::map<std::string, std::shared_ptr<const HipModule>>;

  /// HIP has a current GPU for each thread, but no stack of them.
  static std::vector<int>& displaced_ordinals() {
    thread_local std::vector<int> ordinals;
    return ordinals;
  }

  bool enter() const override {
    int current = 0;
    hip_.check(hip_.hipGetDevice(&current), "read the current GPU");
    if (current == gpu_.properties.ordinal) return false;
    hip_.check(hip_.hipSetDevice(gpu_.properties.ordinal), "make the GPU current");
    displaced_ordinals().push_back(current);
    return true;
  }

  void leave() const noexcept override {
    hip_.hipSetDevice(displaced_ordinals().back());
    displaced_ordinals().pop_back();
  }

  Event make_event() const {
    EventHandle created = nullptr;
    hip_.check(hip_.hipEventCreate(&created), "make a HIP event");
    return {created, hip_.hipEventDestroy};
  }

  Runtime hip_;
  Gpu gpu_;
  std::mutex mutex_;
  /// Kept after their kernels are released, since a HIP graph may hold their functions.
  Modules modules_;
};

const Gpu& choose(const std::vector<Gpu>& gpus, std::string_view name) {
  const auto is_meant = [&](const Gpu& gpu) {
    return name == "hip" ? !gpu.properties.target.empty() : name == gpu.properties.name;
  };
  if (const auto found = std::ranges::find_if(gpus, is_meant); found != gpus.end()) return *found;
  if (name == "hip" && !gpus.empty()) return gpus.front();
  Error error(ErrorCode::NotFound, format("there is no GPU '{}'", name));
  for (const Gpu& gpu : gpus) error.note("there is {}: {}", gpu.properties.name, gpu.properties.model);
  throw error;
}

}  // namespace

std::vector<Gpu> list_gpus(const Runtime& hip) {
  int count = 0;
  hip.check(hip.hipGetDeviceCount(&count), "count the GPUs");
  std::vector<Gpu> gpus;
  for (int ordinal = 0; ordinal < count; ++ordinal) gpus.push_back(describe_gpu(hip, ordinal));
  return gpus;
}

std::shared_ptr<runtime::Device> open_device(const Runtime& hip, std::string_view name) {
  const std::vector<Gpu> gpus = list_gpus(hip);
  const Gpu& gpu = choose(gpus, name);
  if (gpu.properties.target.empty()) {
    throw Error(ErrorCode::Unsupported, format("{} ({}) is a {}, which tilert does not compile for",
                                               gpu.properties.name, gpu.properties.model, gpu.architecture))
        .note("AMD's targets are {}", join(kTargets, ", "));
  }
  return std::make_shared<HipDevice>(hip, gpu);
}

}  // namespace tilert::hip
