// Living in an engine that has CUDA code of its own: its context, streams, threads and graphs, and other work on its
// GPU.

#include <dlfcn.h>
#include <gmock/gmock.h>

#include <array>
#include <thread>

#include "common/scratch.h"
#include "device.h"

namespace tilert::device_test {
namespace {

using Handle = void*;

/// Calls the driver as the engine would, past tilert.
template <class... Arguments>
void cuda(const char* name, Arguments... arguments) {
  static void* const kDriver = dlopen("libcuda.so.1", RTLD_NOW);
  const int result = reinterpret_cast<int (*)(Arguments...)>(dlsym(kDriver, name))(arguments...);
  if (result != 0) throw std::runtime_error(std::string(name) + " failed with " + std::to_string(result));
}

Handle current_context() {
  Handle context = nullptr;
  cuda("cuCtxGetCurrent", &context);
  return context;
}

/// One that does not wait for the default stream, nor that for it.
std::shared_ptr<void> new_stream() {
  constexpr unsigned kNonBlocking = 1;
  Handle stream = nullptr;
  cuda("cuStreamCreate", &stream, kNonBlocking);
  return {stream, [](Handle made) { cuda("cuStreamDestroy_v2", made); }};
}

/// In the strictest mode, in which any thread's allocating or waiting spoils the capture.
std::shared_ptr<void> capture(Handle stream, const std::function<void()>& work) {
  constexpr int kGlobal = 0;
  Handle graph = nullptr;
  Handle executable = nullptr;
  cuda("cuStreamBeginCapture_v2", stream, kGlobal);
  work();
  cuda("cuStreamEndCapture", stream, &graph);
  cuda("cuGraphInstantiateWithFlags", &executable, graph, 0ULL);
  cuda("cuGraphDestroy", graph);
  return {executable, [](Handle made) { cuda("cuGraphExecDestroy", made); }};
}

void replay(Handle graph, Handle stream) {
  cuda("cuGraphLaunch", graph, stream);
  cuda("cuStreamSynchronize", stream);
}

void enqueue(const tilert_kernel* kernel, const std::vector<tilert_argument>& arguments, Handle stream,
             tilert_launch_options options = {}) {
  options.struct_size = sizeof options;
  options.stream = reinterpret_cast<tilert_stream>(stream);
  check(tilert_kernel_launch(kernel, arguments.data(), arguments.size(), &options));
}

Values counting_from(int64_t first, int64_t count) {
  return tabulate(count, [=](int64_t i) { return first + i; });
}

class Engine : public DeviceTest {
 protected:
  static constexpr int64_t kLength = 1000;

  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped()) return;
    cuda("cuDevicePrimaryCtxRetain", &primary_, 0);
    cuda("cuCtxSetCurrent", primary_);
    stream_ = new_stream();
  }

  void TearDown() override {
    if (primary_ == nullptr) return;
    stream_.reset();
    cuda("cuCtxSetCurrent", Handle());
    cuda("cuDevicePrimaryCtxRelease_v2", 0);
  }

  /// Y = X + 1.
  std::shared_ptr<tilert_kernel> increment_on(tilert_device* device) const {
    return own(tilert_kernel_release, tilert_kernel_create, context_.get(), device, &request_);
  }

  std::shared_ptr<tilert_job> start_tuning() const {
    const std::array tiles{"32", "64", "128", "256"};
    const tilert_define_axis space{"tile", tiles.data(), tiles.size()};
    const tilert_size_axis sizes{"n", &kLength, 1};
    const tilert_tune_options options{sizeof options, &space, 1, &sizes, 1};
    return own(tilert_job_release, tilert_job_tune_kernel, context_.get(), device(), &request_, &options);
  }

  int32_t origin_of_stored() const {
    tilert_configuration_info info{sizeof info};
    check(tilert_kernel_get_configuration(increment_on(device()).get(), 0, &info));
    return info.origin;
  }

  test::Scratch scratch_;
  std::string store_ = scratch_.path("store.db");
  std::vector<std::string> warnings_;
  tilert_context_options options_{sizeof options_, store_.c_str(),
                                  [](void* warnings, int32_t level, const char* message) {
                                    if (level == TILERT_LOG_WARNING)
                                      static_cast<std::vector<std::string>*>(warnings)->emplace_back(message);
                                  },
                                  &warnings_};
  std::shared_ptr<tilert_context> context_ = own(tilert_context_release, tilert_context_create, &options_);
  std::shared_ptr<tilert_source> source_ = open_source("planted.py");
  tilert_request request_{sizeof request_, source_.get()};
  Handle primary_ = nullptr;
  std::shared_ptr<void> stream_;
};

TEST_P(Engine, AGraphCapturesTensorMapsAndAWorkspaceAndOutlivesTheKernel) {
  constexpr int64_t kRows = 16;
  constexpr int64_t kSide = 512;
  const std::array<tilert_define, 3> defines{
      {{"N", "512"}, {"K", "512"}, {"tiling", "(16, 64, 64, 2, 128, False, 1, 8, 4)"}}};  // K in four parts.
  const auto source = open_source("std.gemm");
  const tilert_request request{sizeof request, source.get(), nullptr, defines.data(), defines.size()};
  auto gemm = own(tilert_kernel_release, tilert_kernel_create, context_.get(), device(), &request);
  const tilert_size rows{"M", kRows};
  tilert_launch_options options{};
  check(tilert_kernel_workspace_at(gemm.get(), &rows, 1, &options.workspace_bytes));
  ASSERT_GT(options.workspace_bytes, 0);
  const auto workspace = allocate(device(), options.workspace_bytes);
  options.workspace = workspace.get();

  Tensor a = output(kBFloat16, {kRows, kSide});
  const Tensor twice =
      input(kBFloat16, {kSide, kSide}, tabulate(kSide * kSide, [](int64_t i) { return i % (kSide + 1) == 0 ? 2 : 0; }));
  const Tensor c = input(kBFloat16, {kRows, kSide}, Values(kRows * kSide, 7));
  const auto graph = capture(stream_.get(), [&] { enqueue(gemm.get(), {a, twice, {}, c}, stream_.get(), options); });
  gemm.reset();
  EXPECT_TRUE(c.holds(Values(kRows * kSide, 7))) << "capturing runs nothing";
  for (const int64_t period : {31, 57}) {
    a.write(tabulate(kRows * kSide, [=](int64_t i) { return i % period; }));
    replay(graph.get(), stream_.get());
    EXPECT_TRUE(c.holds(tabulate(kRows * kSide, [=](int64_t i) { return i % period * 2; })));
  }
}

TEST_P(Engine, ItsOwnContextAndStreamAreUsedWhicheverIsCurrent) {
  Handle created = nullptr;
  cuda("cuCtxCreate_v2", &created, 0U, 0);
  const std::shared_ptr<void> context(created, [](Handle made) { cuda("cuCtxDestroy_v2", made); });
  const auto stream = new_stream();
  cuda("cuCtxPopCurrent_v2", &created);

  const tilert_device_options options{sizeof options, context.get()};
  const auto own_device = own(tilert_device_release, tilert_device_open, "cuda", &options);
  Tensor x(own_device.get(), kInt32, {kLength});
  const Tensor y(own_device.get(), kInt32, {kLength});
  x.write(counting_from(0, kLength));
  enqueue(increment_on(own_device.get()).get(), {x, y}, stream.get());
  EXPECT_EQ(current_context(), primary_);
  cuda("cuStreamSynchronize", stream.get());
  EXPECT_TRUE(y.holds(counting_from(1, kLength)));

  constexpr int kContextOfPointer = 1;
  Handle owner = nullptr;
  cuda("cuPointerGetAttribute", &owner, kContextOfPointer, y.data());
  EXPECT_EQ(owner, context.get());
}

TEST_P(Engine, EightThreadsWithNoContextLaunchOneKernel) {
  const auto kernel = increment_on(device());
  const auto count_up = [&](int64_t length, const std::shared_ptr<void>& stream) {
    const Tensor x = input(kInt32, {length}, counting_from(0, length));
    const Tensor y = output(kInt32, {length});
    for (int round = 0; round < 500; ++round) {
      enqueue(kernel.get(), {x, y}, stream.get());
      enqueue(kernel.get(), {y, x}, stream.get());
    }
    check(tilert_device_synchronize(device(), reinterpret_cast<tilert_stream>(stream.get())));
    EXPECT_TRUE(x.holds(counting_from(1000, length)));
    EXPECT_EQ(current_context(), nullptr);
  };
  std::vector<std::shared_ptr<void>> streams(8);
  std::vector<std::jthread> threads;
  for (std::shared_ptr<void>& stream : streams) {
    stream = new_stream();
    threads.emplace_back(count_up, kLength + std::ssize(threads), stream);
  }
}

TEST_P(Engine, GraphsOfTheOldKernelAreCapturedAndReplayedWhileAJobTunes) {
  auto old = increment_on(device());
  Tensor x = output(kInt32, {kLength});
  const Tensor y = output(kInt32, {kLength});
  const auto graph_of = [&](const tilert_kernel* kernel) {
    return capture(stream_.get(), [&] { enqueue(kernel, {x, y}, stream_.get()); });
  };
  int64_t replays = 0;
  const auto expect_right = [&](const std::shared_ptr<void>& graph) {
    x.write(counting_from(++replays, kLength));
    replay(graph.get(), stream_.get());
    EXPECT_TRUE(y.holds(counting_from(replays + 1, kLength)));
  };
  const auto first = graph_of(old.get());
  const auto job = start_tuning();
  while (tilert_job_wait(job.get(), 0.001) == 0) {
    expect_right(first);
    expect_right(graph_of(old.get()));
  }
  const auto tuned = own(tilert_kernel_release, tilert_job_finish, job.get());
  old.reset();
  expect_right(graph_of(tuned.get()));
  expect_right(first);
  EXPECT_GT(replays, 10);
}

TEST_P(Engine, TimesAreNotStoredWhileItKeepsTheGpuBusy) {
  constexpr int64_t kElements = int64_t{1} << 28;
  const auto memory = allocate(device(), 2 * kElements * sizeof(int32_t));
  const Shape shape{kElements};
  const tilert_tensor x = describe_tensor(device(), memory.get(), kInt32, shape);
  const tilert_tensor y = describe_tensor(device(), memory.get() + kElements * sizeof(int32_t), kInt32, shape);
  const auto kernel = increment_on(device());
  const auto job = start_tuning();
  while (tilert_job_wait(job.get(), 0) == 0) {
    for (int launch = 0; launch < 10; ++launch) enqueue(kernel.get(), {{.tensor = &x}, {.tensor = &y}}, stream_.get());
    cuda("cuStreamSynchronize", stream_.get());
  }
  own(tilert_kernel_release, tilert_job_finish, job.get());
  EXPECT_THAT(warnings_, testing::ElementsAre(testing::HasSubstr("was busy with other work")));
  EXPECT_EQ(origin_of_stored(), TILERT_ORIGIN_DEFAULT);

  own(tilert_kernel_release, tilert_job_finish, start_tuning().get());
  EXPECT_EQ(origin_of_stored(), TILERT_ORIGIN_TUNED);
}

TILERT_TEST_ON(Engine, "cuda:0");

}  // namespace
}  // namespace tilert::device_test
