#include "runtime/cuda/cuda_device.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <span>

#include "runtime/cuda/assembler.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/cuda_module.h"
#include "runtime/cuda/tensor_map.h"
#include "runtime/gpu_device.h"
#include "support/hash.h"

namespace tilert::cuda {
namespace {

using runtime::Stream;

/// Best first. Code for an "a" target runs on that one generation; other code runs on every later one too.
struct Architecture {
  std::string_view target;
  int oldest;
  int newest;

  bool includes(const Gpu& gpu) const { return oldest <= gpu.compute_capability && gpu.compute_capability <= newest; }
};
constexpr auto kArchitectures = std::to_array<Architecture>({
    {"sm_120a", 120, 120},
    {"sm_100a", 100, 100},
    {"sm_90a", 90, 90},
    {"sm_89", 89, INT32_MAX},
    {"sm_86", 86, INT32_MAX},
    {"sm_80", 80, INT32_MAX},
    {"sm_75", 75, INT32_MAX},
    {"sm_70", 70, INT32_MAX},
});

/// The best that the GPU runs, unless the user asks for an older one. Empty if it is too old for all.
std::string_view target_for(const Gpu& gpu, std::string_view model) {
  const char* asked = std::getenv("TILERT_CUDA_TARGET");
  const bool is_asked = asked != nullptr && *asked != '\0';
  std::vector<std::string_view> possible;
  for (const Architecture& architecture : kArchitectures) {
    if (architecture.includes(gpu)) possible.push_back(architecture.target);
  }
  if (possible.empty()) return "";
  const auto chosen = is_asked ? std::ranges::find(possible, asked) : possible.begin();
  if (chosen != possible.end()) return *chosen;
  throw Error(ErrorCode::InvalidArgument, format("TILERT_CUDA_TARGET is '{}', which the {} cannot run", asked, model))
      .note("it runs {}", join(possible, ", "));
}

std::string spell(const Uuid& uuid) {
  const auto hex = [&](size_t first, size_t count) {
    return join(std::span(uuid.bytes).subspan(first, count), "", [](uint8_t byte) { return format("{:02x}", byte); });
  };
  return format("GPU-{}-{}-{}-{}-{}", hex(0, 4), hex(4, 2), hex(6, 2), hex(8, 2), hex(10, 6));
}

Gpu describe_gpu(const Driver& driver, int ordinal) {
  constexpr std::string_view kAction = "read the properties of the GPU";
  Gpu gpu;
  std::array<char, 256> model{};
  Uuid uuid{};
  size_t memory_bytes = 0;
  driver.check(driver.cuDeviceGet(&gpu.id, ordinal), kAction);
  driver.check(driver.cuDeviceGetName(model.data(), model.size() - 1, gpu.id), kAction);
  driver.check(driver.cuDeviceGetUuid_v2(&uuid, gpu.id), kAction);
  driver.check(driver.cuDeviceTotalMem_v2(&memory_bytes, gpu.id), kAction);
  using enum DeviceAttribute;
  const auto attribute = [&](DeviceAttribute which) { return attribute_of(driver, gpu.id, which); };
  gpu.uuid = spell(uuid);
  gpu.compute_capability = attribute(ComputeCapabilityMajor) * 10 + attribute(ComputeCapabilityMinor);
  gpu.properties = {.name = format("cuda:{}", ordinal),
                    .model = model.data(),
                    .target = std::string(target_for(gpu, model.data())),
                    .memory = runtime::Memory::Cuda,
                    .ordinal = ordinal,
                    .multiprocessors = attribute(Multiprocessors),
                    .memory_bytes = static_cast<int64_t>(memory_bytes),
                    .max_grid = {attribute(MaxGridX), attribute(MaxGridY), attribute(MaxGridZ)}};
  return gpu;
}

Address address_of(const void* pointer) { return std::bit_cast<Address>(pointer); }
StreamHandle handle_of(Stream stream) { return std::bit_cast<StreamHandle>(stream); }
EventHandle handle_of(const std::shared_ptr<void>& event) { return static_cast<EventHandle>(event.get()); }

/// Equal for variants that one module can serve.
std::string identity_of(const Variant& variant) {
  const auto shape = [](const Launch& one) { return format("{} {} {}", one.function, one.threads, one.shared_bytes); };
  return digest(variant.code.binary.empty() ? variant.code.ptx : variant.code.binary) +
         join(variant.launches, " ", shape);
}

class CudaDevice final : public runtime::GpuDevice {
 public:
  CudaDevice(std::unique_ptr<Context> context, Gpu gpu)
      : context_(std::move(context)), driver_(context_->driver()), gpu_(std::move(gpu)) {}

  ~CudaDevice() override {
    if (modules_.empty()) return;
    context_->clean_up([&] {
      driver_.cuCtxSynchronize();
      modules_.clear();
    });
  }

  const runtime::DeviceProperties& properties() const override { return gpu_.properties; }

  void* allocate(size_t bytes) override {
    const Scope scope(*this);
    Address address = 0;
    driver_.check(driver_.cuMemAlloc_v2(&address, std::max<size_t>(bytes, 1)),
                  format("allocate {} bytes on {}", bytes, gpu_.properties.name));
    return std::bit_cast<void*>(address);
  }

  void deallocate(void* address) noexcept override {
    context_->clean_up([&] { driver_.cuMemFree_v2(address_of(address)); });
  }

  void copy(void* to, const void* from, size_t bytes, Stream stream) override {
    const Scope scope(*this);
    if (bytes > 0)
      driver_.check(driver_.cuMemcpyAsync(address_of(to), address_of(from), bytes, handle_of(stream)), "copy memory");
    synchronize(stream);
  }

  void fill(void* to, uint8_t byte, size_t bytes, Stream stream) override {
    const Scope scope(*this);
    if (bytes > 0)
      driver_.check(driver_.cuMemsetD8Async(address_of(to), byte, bytes, handle_of(stream)), "fill memory");
  }

  void synchronize(Stream stream) override {
    const Scope scope(*this);
    driver_.check(driver_.cuStreamSynchronize(handle_of(stream)), "finish the work on the stream");
  }

  std::shared_ptr<const runtime::Module> load(const Artifact& artifact, const Variant& variant) override {
    const auto* architecture = std::ranges::find(kArchitectures, artifact.target, &Architecture::target);
    if (architecture == kArchitectures.end() || !architecture->includes(gpu_)) throw wrong_target(artifact);
    const Scope scope(*this);
    return modules_.find_or_load(identity_of(variant),
                                 [&] { return std::make_shared<CudaModule>(*context_, variant); });
  }

  void trim() override {
    const Scope scope(*this);
    modules_.trim([&] { driver_.check(driver_.cuCtxSynchronize(), "finish the work on the GPU"); });
  }

  void encode_tensor_map(const runtime::TensorMapLayout& layout, runtime::TensorMap& map) const override {
    cuda::encode_tensor_map(driver_, layout, map);
  }

  /// PTX for an older target is assembled for this GPU, which would reject that target's own cubin.
  Assembler assembler() const override {
    return [own = format("sm_{}", gpu_.compute_capability)](const std::string& ptx, const std::string& arch) {
      return assemble(ptx, arch.ends_with('a') ? arch : own);
    };
  }

 private:
  bool enter() const override { return context_->enter(); }
  void leave() const noexcept override { context_->leave(); }

  size_t flush_bytes() const override {
    return size_t{4} * attribute_of(driver_, gpu_.id, DeviceAttribute::L2CacheBytes);
  }

  void enqueue(Stream stream, HostFunction function, void* argument) const override {
    driver_.check(driver_.cuLaunchHostFunc(handle_of(stream), function, argument), "hold the stream back");
  }

  Event make_event() const override {
    EventHandle created = nullptr;
    driver_.check(driver_.cuEventCreate(&created, 0), "make a CUDA event");
    return {created, driver_.cuEventDestroy_v2};
  }

  void record(const Event& event, Stream stream) const override {
    driver_.check(driver_.cuEventRecord(handle_of(event), handle_of(stream)), "record a CUDA event");
  }

  float milliseconds_between(const Event& start, const Event& end) const override {
    float milliseconds = 0;
    driver_.check(driver_.cuEventElapsedTime(&milliseconds, handle_of(start), handle_of(end)), "time the kernel");
    return milliseconds;
  }

  std::unique_ptr<Context> context_;
  const Driver& driver_;
  Gpu gpu_;
  runtime::ModuleCache modules_;
};

const Gpu& choose(const std::vector<Gpu>& gpus, std::string_view name, const Context* callers) {
  const auto is_meant = [&](const Gpu& gpu) {
    if (callers && callers->device() != gpu.id) return false;
    if (name == "cuda") return callers != nullptr || !gpu.properties.target.empty();
    return name == gpu.properties.name || name == "cuda:" + gpu.uuid;
  };
  if (const auto found = std::ranges::find_if(gpus, is_meant); found != gpus.end()) return *found;
  if (callers) fail(ErrorCode::InvalidArgument, "the CUDA context is not on the GPU '{}'", name);
  if (name == "cuda" && !gpus.empty()) return gpus.front();
  Error error(ErrorCode::NotFound, format("there is no GPU '{}'", name));
  for (const Gpu& gpu : gpus)
    error.note("there is {}, or cuda:{}: {}", gpu.properties.name, gpu.uuid, gpu.properties.model);
  throw error;
}

}  // namespace

std::vector<Gpu> list_gpus(const Driver& driver) {
  int count = 0;
  driver.check(driver.cuDeviceGetCount(&count), "count the GPUs");
  std::vector<Gpu> gpus;
  gpus.reserve(count);
  for (int ordinal = 0; ordinal < count; ++ordinal) gpus.push_back(describe_gpu(driver, ordinal));
  return gpus;
}

std::shared_ptr<runtime::Device> open_device(const Driver& driver, std::string_view name, ContextHandle context) {
  std::unique_ptr<Context> opened = context ? std::make_unique<Context>(driver, context) : nullptr;
  const std::vector<Gpu> gpus = list_gpus(driver);
  const Gpu& gpu = choose(gpus, name, opened.get());
  if (gpu.properties.target.empty()) {
    fail(ErrorCode::Unsupported, "{} ({}) has compute capability {:.1f}, and tilert needs {:.1f} or later",
         gpu.properties.name, gpu.properties.model, gpu.compute_capability / 10.0, kArchitectures.back().oldest / 10.0);
  }
  if (!opened) opened = std::make_unique<Context>(driver, gpu.id);
  return std::make_shared<CudaDevice>(std::move(opened), gpu);
}

}  // namespace tilert::cuda
