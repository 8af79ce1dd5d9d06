#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <thread>

#include "artifact/sample.h"
#include "cuda/stand_in_driver.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/kernel.h"
#include "support/sanitizer.h"

namespace {
std::atomic<int64_t> allocation_count;
}

// Counts, so that a launch can be seen not to allocate. A sanitizer's own must stay.
#if !TILERT_SANITIZED
void* operator new(size_t bytes) {
  ++allocation_count;
  return std::malloc(bytes);
}
void operator delete(void* address) noexcept { std::free(address); }
void operator delete(void* address, size_t /*bytes*/) noexcept { std::free(address); }
#endif

namespace tilert::cuda {
namespace {

using runtime::Kernel;
using sample::Fails;
using testing::ElementsAre;

class CudaTest : public testing::Test {
 protected:
  void TearDown() override {
    EXPECT_EQ(current(), nullptr);
    EXPECT_EQ(state.libraries, 0);
    EXPECT_EQ(state.events, 0);
    EXPECT_EQ(state.unloaded_while_busy, 0);
    EXPECT_TRUE(state.allocations.empty());
    for (const stand_in::Gpu& gpu : state.gpus) EXPECT_EQ(gpu.primary_retains, 0);
  }

  ContextHandle current() const {
    ContextHandle context = nullptr;
    driver.cuCtxGetCurrent(&context);
    return context;
  }

  std::shared_ptr<runtime::Device> open() const { return open_device(driver, "cuda"); }
  Kernel load(const Artifact& artifact = sample::gemm()) const {
    return {open(), std::make_shared<Artifact>(artifact)};
  }

  /// The stand-in reads no tensor, so the addresses are made up.
  static void launch(const Kernel& kernel, int64_t m = 300, uintptr_t a = 0x1000, runtime::Stream stream = 0) {
    const std::array<int64_t, 6> shapes{m, 64, 256, 64, m, 256};
    const auto tensor = [&](size_t index, uintptr_t address) {
      return runtime::Tensor{
          reinterpret_cast<void*>(address), kBFloat16, {&shapes[2 * index], 2}, nullptr, runtime::Memory::Cuda};
    };
    kernel.launch(std::array<runtime::Argument, 3>{tensor(0, a), tensor(1, 0x2000), tensor(2, 0x3000)}, {stream});
  }

  stand_in::State& state = stand_in::reset();
  Driver driver = Driver::open(TILERT_STAND_IN);
};

TEST_F(CudaTest, SaysWhyThereIsNoDriver) {
  EXPECT_THAT([] { Driver::open("libmissing.so.1"); }, Fails(ErrorCode::NotFound, "no NVIDIA driver: libmissing"));
  EXPECT_THAT([] { Driver::open("libm.so.6"); }, Fails(ErrorCode::DriverTooOld, "lacks cuInit"));
  state.gpus.clear();
  EXPECT_THAT([] { Driver::open(TILERT_STAND_IN); }, Fails(ErrorCode::NotFound, "cannot start the NVIDIA driver"));
}

TEST_F(CudaTest, ListsGpusWithoutAContext) {
  state.gpus = {{}, {"A100", 8, 0}, {"P100", 6, 0}};
  std::vector<std::string> listed;
  for (const Gpu& gpu : list_gpus(driver))
    listed.push_back(format("{} {} {}", gpu.properties.name, gpu.properties.model, gpu.properties.target));
  EXPECT_THAT(listed, ElementsAre("cuda:0 Stand-in H100 sm_90a", "cuda:1 A100 sm_80", "cuda:2 P100 "));
}

TEST_F(CudaTest, PicksTheBestTargetThatTheGpuRuns) {
  const std::map<int, std::string> targets{{70, "sm_70"},    {72, "sm_70"},  {75, "sm_75"},    {86, "sm_86"},
                                           {87, "sm_86"},    {89, "sm_89"},  {100, "sm_100a"}, {103, "sm_89"},
                                           {120, "sm_120a"}, {121, "sm_89"}, {150, "sm_89"}};
  for (const auto& [capability, target] : targets) {
    state.gpus = {{"GPU", capability / 10, capability % 10}};
    EXPECT_EQ(open()->properties().target, target) << capability;
  }
}

TEST_F(CudaTest, TakesAnOlderTargetOnRequest) {
  setenv("TILERT_CUDA_TARGET", "sm_75", 1);
  EXPECT_EQ(open()->properties().target, "sm_75");
  setenv("TILERT_CUDA_TARGET", "sm_100a", 1);
  EXPECT_THAT([&] { open(); }, Fails(ErrorCode::InvalidArgument, "it runs sm_90a, sm_89, sm_86, sm_80, sm_75, sm_70"));
  unsetenv("TILERT_CUDA_TARGET");
}

TEST_F(CudaTest, OpensByOrdinalOrUuid) {
  state.gpus = {{"P100", 6, 0}, {}};
  for (const char* name : {"cuda", "cuda:1", "cuda:GPU-a0a1a2a3-a4a5-a6a7-a8a9-aaabacadaeaf"}) {
    const auto device = open_device(driver, name);
    EXPECT_EQ(device->properties().ordinal, 1);
    EXPECT_EQ(device->properties().multiprocessors, 132);
    EXPECT_EQ(state.gpus[1].primary_retains, 1);
  }
  EXPECT_THAT([&] { open_device(driver, "cuda:0"); }, Fails(ErrorCode::Unsupported, "6.0, and tilert needs 7.0"));
  EXPECT_THAT([&] { open_device(driver, "cuda:2"); }, Fails(ErrorCode::NotFound, "there is cuda:1"));
}

TEST_F(CudaTest, OpensTheCallersContext) {
  state.gpus.resize(2);
  const auto device = open_device(driver, "cuda", stand_in::callers_context(1));
  EXPECT_EQ(device->properties().name, "cuda:1");
  EXPECT_EQ(state.gpus[1].primary_retains, 0);
  {
    const runtime::Device::Scope scope(*device);
    EXPECT_EQ(current(), stand_in::callers_context(1));
  }
  EXPECT_THAT([&] { open_device(driver, "cuda:0", stand_in::callers_context(1)); },
              Fails(ErrorCode::InvalidArgument, "not on the GPU 'cuda:0'"));
  EXPECT_THAT([&] { open_device(driver, "cuda", stand_in::callers_context(7)); }, Fails(ErrorCode::Device, "context"));
}

TEST_F(CudaTest, MovesMemory) {
  const auto device = open();
  const runtime::Allocation memory = runtime::allocate(device, 4);
  const runtime::Allocation empty = runtime::allocate(device, 0);
  std::array<char, 4> text{};
  device->fill(memory.get(), 'x', 4, 0);
  device->copy(memory.get(), "ab", 2, 0);
  device->copy(text.data(), memory.get(), 4, 0);
  EXPECT_THAT(text, ElementsAre('a', 'b', 'x', 'x'));
  EXPECT_FALSE(state.is_busy);
  EXPECT_THAT([&] { device->allocate(size_t{1} << 40); },
              Fails(ErrorCode::OutOfMemory, "1099511627776 bytes on cuda:0"));
}

TEST_F(CudaTest, LaunchesWithTensorMaps) {
  int launches = 0;
  state.on_launch = [&](const LaunchConfig& config, const std::string& function, void** arguments) {
    ++launches;
    EXPECT_EQ(function, "gemm_fast");
    EXPECT_THAT(config.grid, ElementsAre(2, 3, 1));
    EXPECT_THAT(config.block, ElementsAre(256, 1, 1));
    EXPECT_EQ(config.shared_bytes, 100U * 1024);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(config.stream), 77U);
    const auto& a = *static_cast<stand_in::TensorMap*>(arguments[0]);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(a.address), 0x1000U);
    EXPECT_EQ(a.type, MapType::BFloat16);
    EXPECT_EQ(a.swizzle, MapSwizzle::Bytes128);
    EXPECT_THAT(a.extents, ElementsAre(64, 300, 0, 0, 0));
    EXPECT_THAT(a.byte_strides, ElementsAre(128, 0, 0, 0));
    EXPECT_THAT(a.box, ElementsAre(64, 128, 0, 0, 0));
    EXPECT_EQ(static_cast<stand_in::TensorMap*>(arguments[1])->swizzle, MapSwizzle::Bytes64);
    EXPECT_EQ(*static_cast<uint64_t*>(arguments[2]), 0x3000U);
    EXPECT_EQ(*static_cast<int32_t*>(arguments[3]), 300);
  };
  launch(load(), 300, 0x1000, 77);
  EXPECT_EQ(launches, 1);
}

TEST_F(CudaTest, ALaunchNeitherAllocatesLoadsNorWaits) {
  const Kernel kernel = load();
  const int64_t before = allocation_count;
  launch(kernel);
  launch(kernel, 17, 0x1002);
  EXPECT_EQ(allocation_count, before);
  EXPECT_EQ(state.clock_milliseconds, 0.5F);
  EXPECT_EQ(state.cubins_loaded + state.ptx_loaded, 2);
  EXPECT_EQ(state.waits, 0);
  EXPECT_TRUE(state.allocations.empty());
}

TEST_F(CudaTest, LeavesTheCallersContextCurrent) {
  for (ContextHandle context : {stand_in::callers_context(0), stand_in::primary_context(0)}) {
    driver.cuCtxPushCurrent_v2(context);
    {
      const Kernel kernel = load();
      launch(kernel);
      runtime::allocate(kernel.device(), 8);
      EXPECT_THROW(launch(kernel, 128 * 70000), Error);
      EXPECT_EQ(current(), context);
    }
    EXPECT_EQ(current(), context);
    driver.cuCtxPopCurrent_v2(&context);
  }
}

TEST_F(CudaTest, ManyThreadsLaunchOneKernel) {
  const Kernel kernel = load();
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      for (int m = 1; m <= 100; ++m) launch(kernel, m);
      EXPECT_EQ(current(), nullptr);
    });
  }
  threads.clear();
  EXPECT_EQ(state.clock_milliseconds, 100.0F);
}

TEST_F(CudaTest, FallsBackFromARejectedCubinToPtx) {
  state.cubin_result = Result::InvalidImage;
  launch(load());
  EXPECT_EQ(state.ptx_loaded, 2);
  state.ptx_result = Result::InvalidPtx;
  state.is_busy = false;
  EXPECT_THAT([&] { load(); }, Fails(ErrorCode::Device, "note: ptxas line 1; error"));
}

TEST_F(CudaTest, NamesBothVersionsIfTheDriverIsTooOld) {
  state.cubin_result = Result::InvalidImage;
  state.ptx_result = Result::UnsupportedPtxVersion;
  for (const auto& [ptx, cuda] : {std::pair("8.4", "12.4"), {"8.7", "12.8"}}) {
    Artifact artifact = sample::gemm();
    for (Variant& variant : artifact.variants) variant.code.ptx.insert(0, format(".version {}\n", ptx));
    EXPECT_THAT([&] { load(artifact); },
                Fails(ErrorCode::DriverTooOld,
                      format("PTX {}, which needs a driver for CUDA {}; the driver is for CUDA 12.2", ptx, cuda)));
  }
}

TEST_F(CudaTest, RefusesWhatTheGpuCannotRun) {
  Artifact artifact = sample::gemm();
  state.gpus = {{"L4", 8, 9, 99 * 1024}};
  EXPECT_THAT([&] { load(artifact); },
              Fails(ErrorCode::InvalidArgument, "compiled for sm_90a, which the device cuda:0"));
  artifact.target = "sim:sm_80";
  EXPECT_THAT([&] { load(artifact); }, Fails(ErrorCode::InvalidArgument, "compile it for sm_89"));
  artifact.target = "sm_80";
  EXPECT_THAT([&] { load(artifact); },
              Fails(ErrorCode::DoesNotFit, "100 KiB of shared memory, but this GPU allows 99 KiB"));
  state.max_threads = 128;
  EXPECT_THAT([&] { load(artifact); }, Fails(ErrorCode::DoesNotFit, "256 threads"));
}

TEST_F(CudaTest, ExplainsARefusedTensorMap) {
  Artifact artifact = sample::gemm();
  artifact.variants[0].launches[0].tensor_maps[1].box = {64, 128};
  const auto refused = [&] { launch(load(artifact)); };
  EXPECT_THAT(refused, Fails(ErrorCode::Device, "extents [64, 256], byte strides [128] and box [64, 128] of bfloat16"));
  EXPECT_THAT(refused, Fails(ErrorCode::Device, "argument 'B'"));
}

TEST_F(CudaTest, ReleasedCodeStaysUntilTrimmedAndIsLoadedOnce) {
  const auto device = open();
  const auto artifact = std::make_shared<Artifact>(sample::gemm());
  for (int round = 0; round < 3; ++round) launch(Kernel(device, artifact));
  EXPECT_EQ(state.libraries, 2);
  {
    const Kernel held(device, artifact);
    device->trim();
    EXPECT_EQ(state.libraries, 2);
  }
  device->trim();
  EXPECT_EQ(state.libraries, 0);
}

TEST_F(CudaTest, TimesTheWorkAloneWithTheCacheEmptied) {
  const Kernel kernel = load();
  EXPECT_THAT(kernel.device()->time(3, 0, [&] { launch(kernel); }), ElementsAre(250, 250, 250));
  EXPECT_EQ(state.clock_milliseconds, 3 * 1.25F);
  EXPECT_GE(state.last_fill_bytes, size_t{2} << 16);
  EXPECT_THROW(kernel.device()->time(3, 0, [&] { launch(kernel, -1); }), Error);
}

TEST_F(CudaTest, TimingSurvivesEachOfItsDriverCallsFailing) {
  const Kernel kernel = load();
  for (int number = 1; state.calls >= number - 1; ++number) {
    state.calls = 0;
    state.failing_call = number;
    try {
      EXPECT_THAT(kernel.device()->time(2, 0, [&] { launch(kernel); }), ElementsAre(250, 250));
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::Device);
    }
    state.failing_call = 0;
    ASSERT_EQ(state.events + state.pushed_contexts, 0) << number;
  }
  // Where the context could not be entered to free it, it was taken to be gone, and its memory with it.
  ASSERT_EQ(state.allocations.size(), 1);
  kernel.device()->deallocate(*state.allocations.begin());
  kernel.device()->synchronize(0);
}

TEST_F(CudaTest, AFaultLosesTheDevice) {
  const Kernel kernel = load();
  state.fault = Result::IllegalAddress;
  EXPECT_THAT([&] { kernel.device()->synchronize(0); },
              Fails(ErrorCode::DeviceLost, "an illegal memory access was encountered (CUDA_ERROR_ILLEGAL_ADDRESS)"));
}

TEST_F(CudaTest, AnyEntryOfTheTableCanFail) {
  driver.cuLaunchKernelEx = [](auto...) { return Result{9999}; };
  EXPECT_THAT([&] { launch(load()); }, Fails(ErrorCode::Device, "cannot launch the kernel: CUDA error 9999"));
  driver.cuDevicePrimaryCtxRetain = [](auto...) { return Result::OutOfMemory; };
  EXPECT_THAT([&] { open(); }, Fails(ErrorCode::OutOfMemory, "cannot open the GPU"));
}

}  // namespace
}  // namespace tilert::cuda
