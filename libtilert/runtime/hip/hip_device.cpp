#include "runtime/hip/hip_device.h"

#include <algorithm>
#include <bit>

#include "runtime/gpu_device.h"
#include "support/hash.h"
#include "target/amd.h"

namespace tilert::hip {
namespace {

using runtime::Stream;

StreamHandle handle_of(Stream stream) { return std::bit_cast<StreamHandle>(stream); }
EventHandle handle_of(const std::shared_ptr<void>& event) { return static_cast<EventHandle>(event.get()); }

Gpu describe_gpu(const Runtime& hip, int ordinal) {
  Properties found{};
  hip.check(hip.hipGetDevicePropertiesR0600(&found, ordinal), "read the properties of the GPU");
  const std::string with_features = found.architecture.data();
  const std::string architecture = with_features.substr(0, with_features.find(':'));
  // A code object runs on the one architecture that it was compiled for.
  const bool is_target = std::ranges::count(amd_targets(), architecture, &Target::arch) > 0;
  return {.architecture = architecture,
          .l2_cache_bytes = found.l2_cache_bytes,
          .properties = {.name = format("hip:{}", ordinal),
                         .model = found.name[0] != '\0' ? found.name.data() : "AMD " + architecture,
                         .target = is_target ? architecture : "",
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

class HipDevice final : public runtime::GpuDevice {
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
    return modules_.find_or_load(digest(variant.code.binary),
                                 [&] { return std::make_shared<HipModule>(hip_, variant); });
  }

  void trim() override {
    const Scope scope(*this);
    modules_.trim([&] { hip_.check(hip_.hipDeviceSynchronize(), "finish the work on the GPU"); });
  }

 private:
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

  /// Behind the L2 cache is the Infinity Cache, whose size HIP does not tell.
  size_t flush_bytes() const override {
    constexpr int64_t kLargestInfinityCache = int64_t{256} << 20;
    return std::max(4 * gpu_.l2_cache_bytes, 2 * kLargestInfinityCache);
  }

  void enqueue(Stream stream, HostFunction function, void* argument) const override {
    hip_.check(hip_.hipLaunchHostFunc(handle_of(stream), function, argument), "hold the stream back");
  }

  Event make_event() const override {
    EventHandle created = nullptr;
    hip_.check(hip_.hipEventCreate(&created), "make a HIP event");
    return {created, hip_.hipEventDestroy};
  }

  void record(const Event& event, Stream stream) const override {
    hip_.check(hip_.hipEventRecord(handle_of(event), handle_of(stream)), "record a HIP event");
  }

  float milliseconds_between(const Event& start, const Event& end) const override {
    float milliseconds = 0;
    hip_.check(hip_.hipEventElapsedTime(&milliseconds, handle_of(start), handle_of(end)), "time the kernel");
    return milliseconds;
  }

  Runtime hip_;
  Gpu gpu_;
  runtime::ModuleCache modules_;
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
        .note("AMD's targets are {}", join(amd_targets(), ", ", [](const Target& target) { return target.arch; }));
  }
  return std::make_shared<HipDevice>(hip, gpu);
}

}  // namespace tilert::hip
