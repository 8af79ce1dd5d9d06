// What tilert costs besides its kernels' own time, for one bfloat16 configuration of examples/matmul.py.
//
//   build/bin/tilert-overheads [DEVICE]    from the root of the repository; prints JSON
//
// cold_compile_ms   From the source file to a handle with every variant, saved to a new store. Each sample is a new
//                   process with only its device open, and the driver's cache is off.
// warm_load_ms      The same in another new process, which finds the artifact in that store.
// launch_us         The host's time for one tilert_kernel_launch, on a product so small that the queue never fills.
// driver_launch_us  That of a bare cuLaunchKernelEx of the same code and arguments, timed in alternating rounds.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <filesystem>
#include <iostream>

#include "artifact/serialize.h"
#include "autotune/timing.h"
#include "cuda/context.h"
#include "cuda/cuda_device.h"
#include "runtime/kernel.h"
#include "tilert.h"

namespace tilert {
namespace {

using autotune::median;

void require(tilert_error* error) {
  if (error) throw std::runtime_error(tilert_error_message(error));
}

template <class Work>
double seconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Handles are left to the end of the process, which comes soon.
tilert_device* open_device(const char* name) {
  tilert_device* device = nullptr;
  require(tilert_device_open(name, nullptr, &device));
  return device;
}

/// The example in the configuration that usually wins on an H100.
struct Matmul {
  Matmul(const char* extent, const char* store_path)
      : defines{{"N", extent},      {"K", extent},       {"dtype", "bfloat16"},
                {"block_N", "256"}, {"num_stages", "4"}, {"threads", "256"}} {
    const tilert_context_options options{sizeof options, store_path};
    tilert_source* source = nullptr;
    require(tilert_context_create(&options, &context));
    require(tilert_source_from_file("examples/matmul.py", nullptr, &source));
    request = {sizeof request, source, nullptr, defines.data(), defines.size()};
  }

  tilert_kernel* load(tilert_device* device) const {
    tilert_kernel* kernel = nullptr;
    require(tilert_kernel_create(context, device, &request, &kernel));
    return kernel;
  }

  Artifact compile(const char* target) const {
    tilert_artifact* artifact = nullptr;
    const void* bytes = nullptr;
    size_t size = 0;
    require(tilert_artifact_compile(context, &request, target, &artifact));
    require(tilert_artifact_get_bytes(artifact, &bytes, &size));
    return deserialize({static_cast<const char*>(bytes), size});
  }

  std::vector<tilert_define> defines;
  tilert_context* context = nullptr;
  tilert_request request{};
};

double load_milliseconds(const char* device_name, const std::string& store, bool should_compile) {
  tilert_device* device = open_device(device_name);
  tilert_kernel* kernel = nullptr;
  const double seconds = seconds_of([&] { kernel = Matmul("4096", store.c_str()).load(device); });
  tilert_configuration_info info{sizeof info};
  require(tilert_kernel_get_configuration(kernel, 0, &info));
  if ((info.compiled != 0) != should_compile) throw std::runtime_error("error: the store did not work");
  return 1e3 * seconds;
}

/// Runs `work`, and says what it threw, if anything. Returns an exit status.
int status_of(const std::function<void()>& work) {
  try {
    work();
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}

/// This process has not yet called tilert or the driver, so a copy of it finds nothing warm.
double in_new_process(const std::function<double()>& measure) {
  static auto* const result =
      static_cast<double*>(mmap(nullptr, sizeof(double), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const pid_t child = fork();
  if (child == 0) _exit(status_of([&] { *result = measure(); }));
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
    throw std::runtime_error("error: a measuring process failed");
  return *result;
}

std::string measure_loads(const char* device_name) {
  constexpr int kSamples = 5;
  std::vector<double> cold;
  std::vector<double> warm;
  for (int sample = 0; sample < kSamples; ++sample) {
    std::string folder = std::filesystem::temp_directory_path() / "tilert-XXXXXX";
    if (!mkdtemp(folder.data())) throw std::runtime_error("error: cannot make " + folder);
    cold.push_back(in_new_process([&] { return load_milliseconds(device_name, folder + "/store.db", true); }));
    warm.push_back(in_new_process([&] { return load_milliseconds(device_name, folder + "/store.db", false); }));
    std::filesystem::remove_all(folder);
  }
  const auto list = [](const std::vector<double>& times) {
    return join(times, ", ", [](double time) { return format("{:.2f}", time); });
  };
  return format(
      R"("cold_compile_ms": {:.1f}, "warm_load_ms": {:.2f}, "cold_samples_ms": [{}], "warm_samples_ms": [{}])",
      median(cold), median(warm), list(cold), list(warm));
}

/// A launch as the driver is given it. It is caught on its way there, and can then be repeated with nothing between.
class BareLaunch {
 public:
  BareLaunch(const tilert_device_info& info, const Artifact& artifact, std::span<const runtime::Argument> arguments)
      : context_(driver_, info.memory.ordinal),
        kernel_(cuda::open_device(catching(driver_), info.name), std::make_shared<Artifact>(artifact)),
        plan_(artifact.variants.front().launches.front().arguments),
        values_(plan_.size()) {
    context_.enter();  // For good, as in a program that uses the CUDA runtime.
    catcher_ = this;
    kernel_.launch(arguments);
  }

  void operator()() {
    driver_.check(driver_.cuLaunchKernelEx(&config_, function_, pointers_.data(), nullptr), "launch the kernel");
  }

 private:
  static cuda::Driver catching(cuda::Driver driver) {
    driver.cuLaunchKernelEx = [](const auto* config, auto function, void** arguments, void** /*extra*/) {
      catcher_->keep(*config, function, arguments);
      return cuda::Result::Success;
    };
    return driver;
  }

  void keep(const cuda::LaunchConfig& config, cuda::FunctionHandle function, void** arguments) {
    config_ = config;
    function_ = function;
    for (size_t index = 0; index < plan_.size(); ++index) {
      const bool is_map = plan_[index].kind == LaunchArgument::Kind::TensorMap;
      pointers_.push_back(std::memcpy(&values_[index], arguments[index], is_map ? sizeof values_[0] : sizeof(int64_t)));
    }
  }

  static inline BareLaunch* catcher_ = nullptr;
  cuda::Driver driver_ = cuda::Driver::open();
  cuda::Context context_;
  runtime::Kernel kernel_;
  std::vector<LaunchArgument> plan_;
  std::vector<runtime::TensorMap> values_;  ///< No argument is larger.
  std::vector<void*> pointers_;
  cuda::LaunchConfig config_{};
  cuda::FunctionHandle function_ = nullptr;
};

std::string measure_launches(const char* device_name) {
  tilert_device* device = open_device(device_name);
  tilert_device_info info{sizeof info};
  require(tilert_device_get_info(device, &info));
  if (info.memory.kind != TILERT_MEMORY_CUDA) return R"("launch_us": null, "driver_launch_us": null)";

  const std::array<int64_t, 2> shape{256, 256};
  std::array<tilert_tensor, 3> tensors{};
  std::vector<tilert_argument> arguments;
  std::vector<runtime::Argument> bare_arguments;
  for (tilert_tensor& tensor : tensors) {
    tensor = {nullptr, info.memory, 2, {TILERT_DTYPE_BFLOAT, 16, 1}, shape.data()};
    require(tilert_device_allocate(device, shape[0] * shape[1] * kBFloat16.bytes(), &tensor.data));
    arguments.push_back({.tensor = &tensor});
    bare_arguments.emplace_back(
        runtime::Tensor{tensor.data, kBFloat16, shape, nullptr, runtime::Memory::Cuda, info.memory.ordinal});
  }
  const Matmul matmul("256", nullptr);
  const tilert_kernel* kernel = matmul.load(device);
  BareLaunch bare(info, matmul.compile(info.target), bare_arguments);

  const auto microseconds_of = [&](auto&& launch) {
    constexpr int kLaunches = 200;
    const double seconds = seconds_of([&] {
      for (int count = 0; count < kLaunches; ++count) launch();
    });
    require(tilert_device_synchronize(device, 0));
    return 1e6 * seconds / kLaunches;
  };
  constexpr int kRounds = 101;
  std::vector<double> checked;
  std::vector<double> unchecked;
  for (int round = 0; round < kRounds; ++round) {
    checked.push_back(
        microseconds_of([&] { require(tilert_kernel_launch(kernel, arguments.data(), arguments.size(), nullptr)); }));
    unchecked.push_back(microseconds_of(bare));
  }
  return format(R"("launch_us": {:.3f}, "driver_launch_us": {:.3f})", median(checked), median(unchecked));
}

}  // namespace
}  // namespace tilert

int main(int count, char** arguments) {
  using namespace tilert;
  const char* device = count > 1 ? arguments[1] : "auto";
  setenv("CUDA_CACHE_DISABLE", "1", 1);
  return status_of([&] {
    const std::string loads = measure_loads(device);
    std::cout << format("{{{}, {}}}\n", loads, measure_launches(device));
  });
}
