// What the library must not do to its host. The GPU here is the stand-in driver, which runs nothing.

#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <thread>

#include "api/allocations.h"
#include "api/client.h"
#include "cuda/stand_in_driver.h"

namespace tilert::api_test {
namespace {

using Guest = Client;

class Forking : public Client {
 protected:
  void SetUp() override {
    if (kIsSanitized) GTEST_SKIP() << "a sanitizer takes a child's new threads, and what it inherits, for mistakes";
  }
};

/// Whether `work` passes in the child of a fork, which then exits as a program does, and soon.
testing::AssertionResult passes_in_a_child(const std::function<void()>& work) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    EXPECT_NO_THROW(work());
    std::exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return testing::AssertionResult(status == 0) << (WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it failed");
}

ptrdiff_t entries_in(const char* folder) { return std::distance(std::filesystem::directory_iterator(folder), {}); }

struct Footprint {
  int64_t heap_bytes = static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd);
  int64_t mappings = std::count(std::istreambuf_iterator(std::ifstream("/proc/self/maps").rdbuf()), {}, '\n');
  int64_t descriptors = entries_in("/proc/self/fd");
};

/// Enough for every thread of the CPU to get blocks.
constexpr int64_t kManyRows = 20000;

TEST_F(Guest, ALaunchOnAGpuNeitherAllocatesNorWaits) {
  stand_in::State& driver = stand_in::reset();
  driver.cubin_result = cuda::Result::InvalidImage;  // It can read only PTX.
  device_ = make(tilert_device_release, tilert_device_open, "cuda:0", nullptr);
  source_ = make(tilert_source_release, tilert_source_from_file, TILERT_SOURCE_DIR "/examples/matmul.py", nullptr);
  const std::array<tilert_define, 2> defines{{{"N", "128"}, {"K", "128"}}};
  request_ = {sizeof request_, source_.get(), nullptr, defines.data(), defines.size()};
  Kernel kernel;
  ASSERT_EQ(count_allocations([&] { kernel = create(); }) > 10, !kIsSanitized);

  const std::array<int64_t, 2> shape{128, 128};
  tilert_tensor tensor{nullptr, {TILERT_MEMORY_CUDA}, 2, {TILERT_DTYPE_FLOAT, 16, 1}, shape.data()};
  require(tilert_device_allocate(device_.get(), size_t{128} * 128 * 2, &tensor.data));
  const std::vector<tilert_argument> arguments(3, {.tensor = &tensor});
  const tilert_launch_options options{.struct_size = sizeof options, .stream = 77};
  cuda::StreamHandle stream = nullptr;
  driver.on_launch = [&](const cuda::LaunchConfig& config, const std::string&, void**) { stream = config.stream; };
  const int waits = driver.waits;
  const auto launch = [&] {
    require(tilert_kernel_launch(kernel.get(), arguments.data(), arguments.size(), &options));
  };
  EXPECT_EQ(count_allocations(launch), 0);
  EXPECT_EQ(driver.waits, waits);
  EXPECT_EQ(std::bit_cast<uintptr_t>(stream), 77);
  driver.on_launch = nullptr;
}

TEST_F(Guest, CompilingAndRunningPrintNothingAndInstallNoHandler) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  const float result = scaled(create());
  EXPECT_EQ(testing::internal::GetCapturedStderr() + testing::internal::GetCapturedStdout(), "");
  EXPECT_EQ(result, 7);
  for (int signal = SIGHUP; signal <= SIGSYS; ++signal) {
    if (kIsSanitized && (signal == SIGBUS || signal == SIGFPE)) continue;  // The sanitizer's.
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    EXPECT_TRUE(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) << strsignal(signal);
  }
}

TEST_F(Guest, ManyDevicesLeaveTheHostMostOfItsMappings) {
  std::string text = kScale;
  use_text(text.replace(text.find("threads=32"), 10, "threads=1024").c_str());
  const Footprint before;
  std::vector<Kernel> kernels;
  while (kernels.size() < 24) {
    device_ = make(tilert_device_release, tilert_device_open, "sim:sm_80", nullptr);
    ASSERT_EQ(scaled(kernels.emplace_back(create())), 7);
  }
  if (kIsSanitized) return;  // It adds mappings of its own for each stack.
  EXPECT_LT(Footprint().mappings, before.mappings + 20000);
}

TEST_F(Forking, TheChildOfAForkLaunchesOnThreadsOfItsOwnAndCompiles) {
  context_ = context_with({.store_path = store_.c_str()});
  Kernel kernel = create();
  ASSERT_EQ(scaled(kernel, kManyRows), 7);
  const bool has_helpers = entries_in("/proc/self/task") > 1;
  EXPECT_TRUE(passes_in_a_child([&] {
    EXPECT_EQ(scaled(kernel, kManyRows), 7);
    EXPECT_EQ(entries_in("/proc/self/task") > 1, has_helpers);
    EXPECT_EQ(configuration_of(create()).compiled, 0);
    request_.flags = TILERT_REQUEST_PLAIN;
    EXPECT_EQ(scaled(create(), kManyRows), 7);
    kernel = nullptr;
    device_ = nullptr;
  }));
  EXPECT_EQ(scaled(kernel, kManyRows), 7);
}

TEST_F(Forking, AForkMayComeInTheMiddleOfLaunches) {
  Kernel kernel = create();
  scaled(kernel);
  const auto keep_launching = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) ASSERT_EQ(scaled(kernel, 200), 7);
  };
  const std::array<std::jthread, 2> launchers{std::jthread(keep_launching), std::jthread(keep_launching)};
  for (int round = 0; round < 50; ++round) {
    ASSERT_TRUE(passes_in_a_child([&] {
      for (int launch = 0; launch < 5; ++launch) EXPECT_EQ(scaled(kernel, 200), 7);
      kernel = nullptr;
      device_ = nullptr;
    }));
  }
}

TEST_F(Forking, AJobIsCancelledInTheChildOfAForkAndGoesOnInTheParent) {
  auto job = make(tilert_job_release, tilert_job_create_kernel, context_.get(), device_.get(), &request_);
  EXPECT_TRUE(passes_in_a_child([&] {
    EXPECT_EQ(tilert_job_wait(job.get(), -1), 1);
    tilert_kernel* kernel = nullptr;
    EXPECT_TRUE(is_error(tilert_job_finish(job.get(), &kernel), TILERT_ERROR_CANCELLED, "forked"));
    tilert_job_cancel(job.get());
    job = nullptr;
  }));
  EXPECT_EQ(scaled(make(tilert_kernel_release, tilert_job_finish, job.get())), 7);
}

TEST_F(Forking, TheProcessMayExitInTheMiddleOfACompile) {
  for (int milliseconds = 1; milliseconds < 100; milliseconds *= 3) {
    EXPECT_TRUE(passes_in_a_child([&] {
      // Handlers run last to first, so the compiles go on after any that they have registered.
      std::atexit([] { std::this_thread::sleep_for(std::chrono::milliseconds(100)); });
      std::thread([this] {
        while (true) create();
      }).detach();
      std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
    }));
  }
}

TEST_F(Guest, TheFrontEndAndThePassesSurviveTheirAllocationsFailing) {
  if (kIsSanitized) GTEST_SKIP() << "a sanitizer has malloc";
  // It is found not to fit just before LLVM, which is not exception-safe, would get it.
  use_text(R"(
import tilelang.language as T

@T.prim_func
def large(A: T.Tensor((64, 4096), "float16"), C: T.Tensor((64, 64), "float32")):
    with T.Kernel(1, threads=128):
        tile = T.alloc_shared((64, 1024), "float16")
        total = T.alloc_fragment((64, 64), "float32")
        T.clear(total)
        for k in T.Pipelined(4, num_stages=2):
            T.copy(A[0, k * 1024], tile)
            T.gemm(tile, tile, total, transpose_B=True)
        T.copy(total, C)
)");
  const auto compile = [&] {
    tilert_artifact* none = nullptr;
    return tilert_artifact_compile(context_.get(), &request_, "sm_80", &none);
  };
  ASSERT_GT(count_allocations([&] { tilert_error_free(compile()); }), 1000);
  EXPECT_THAT(codes_when_allocations_fail(compile),
              testing::UnorderedElementsAre(TILERT_ERROR_OUT_OF_MEMORY, TILERT_ERROR_DOES_NOT_FIT));
  use_text(kScale);
  EXPECT_EQ(scaled(create()), 7);
}

TEST_F(Guest, AShortageOfMemoryLeavesTheStoreSoundAndNoWorkerBehind) {
  if (kIsSanitized) GTEST_SKIP() << "a sanitizer has malloc";
  context_ = context_with({.store_path = store_.c_str(), .flags = TILERT_CONTEXT_COMPILE_IN_WORKER});
  request_.flags = TILERT_REQUEST_PLAIN;
  int factor = 0;
  const auto compile_another = [&] {
    const std::string text = std::to_string(++factor);
    const tilert_define define{"factor", text.c_str()};
    const tilert_request request{sizeof request, source_.get(), nullptr, &define, 1, request_.flags};
    tilert_artifact* artifact = nullptr;
    tilert_error* error = tilert_artifact_compile(context_.get(), &request, "cpu", &artifact);
    tilert_artifact_release(artifact);
    return error;
  };
  require(compile_another());
  const ptrdiff_t descriptors = entries_in("/proc/self/fd");
  EXPECT_THAT(codes_when_allocations_fail(compile_another),
              testing::UnorderedElementsAre(TILERT_OK, TILERT_ERROR_OUT_OF_MEMORY));
  EXPECT_EQ(entries_in("/proc/self/fd"), descriptors);
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
  EXPECT_THAT(log_, testing::Each(testing::Not(testing::HasSubstr("delete it"))));
  request_.flags = 0;
  EXPECT_EQ(configuration_of(create()).compiled, 1);
  EXPECT_EQ(configuration_of(create()).compiled, 0);
  run_program("db verify");
}

TEST_F(Guest, CyclesOfCompilingLaunchingAndReleasingLeaveMemoryFlat) {
  std::atomic<int> next_factor = 0;
  const auto cycle = [&] {
    const int factor = next_factor++;
    const std::string text = std::to_string(factor);
    const tilert_define define{"factor", text.c_str()};
    const auto source = make(tilert_source_release, tilert_source_from_text, "scale.py", kScale, nullptr);
    const tilert_request request{sizeof request, source.get(), nullptr, &define, 1};
    const Kernel kernel = make(tilert_kernel_release, tilert_kernel_create, context_.get(), device_.get(), &request);
    EXPECT_EQ(scaled(kernel), 3 * factor + 1);
  };
  const auto footprint_after = [&](int cycles) {
    constexpr int kThreads = 8;
    std::vector<std::jthread> threads;
    while (threads.size() < kThreads) {
      threads.emplace_back([&] {
        for (int count = 0; count < cycles / kThreads; ++count) cycle();
      });
    }
    threads.clear();
    return Footprint();
  };
  const tilert_context_options options{sizeof options, store_.c_str()};
  context_ = make(tilert_context_release, tilert_context_create, &options);
  const int cycles = is_exhaustive() ? 2000 : 160;
  const Footprint before = footprint_after(80);
  const Footprint after = footprint_after(cycles);
  std::cout << cycles << " cycles took the heap from " << before.heap_bytes << " to " << after.heap_bytes
            << " bytes, and the mappings from " << before.mappings << " to " << after.mappings << "\n";
  EXPECT_EQ(after.descriptors, before.descriptors);
  if (kIsSanitized) return;  // It keeps what is freed, and finds leaks by itself.
  // The slack is for the arenas and stacks that the C library keeps, and for the gangs that the device does.
  EXPECT_LT(after.heap_bytes, before.heap_bytes + (64 << 10));
  EXPECT_LT(after.mappings, before.mappings + 64);
}

}  // namespace
}  // namespace tilert::api_test
