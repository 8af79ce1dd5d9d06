// The HIP device, through the C API, with real code objects and the stand-in for the runtime.

#include <gmock/gmock.h>

#include <bit>

#include "hip/hip_device.h"
#include "hip/stand_in.h"
#include "tilert.h"

namespace tilert::hip {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

/// Its scalars have every width, so that a wrong size or padding would show.
constexpr const char* kSource = R"(
import tilelang.language as T
M = T.dynamic("M")

@T.prim_func
def main(small: T.int8, A: T.Tensor((M, 256), "float32"), half: T.float16, wide: T.int64, scale: T.float32):
    with T.Kernel(M, 3, threads=192) as (row, _):
        tile = T.alloc_shared((256,), "float32")
        T.copy(A[row, 0], tile)
        for j in T.Parallel(256):
            A[row, j] = tile[255 - j] * scale + half + small + wide
)";

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// "2: the message", or nothing.
std::string outcome(tilert_error* error) {
  const std::shared_ptr<tilert_error> owned(error, tilert_error_free);
  return owned ? format("{}: {}", tilert_error_code(error), tilert_error_message(error)) : "";
}

auto Fails(int32_t code, const char* text) { return AllOf(testing::StartsWith(format("{}: ", code)), HasSubstr(text)); }

class Hip : public testing::Test {
 protected:
  void TearDown() override {
    tilert_kernel_release(kernel_);
    tilert_device_release(device_);
    EXPECT_EQ(state_.current, 0);
    EXPECT_EQ(state_.modules, 0);
    EXPECT_EQ(state_.events, 0);
    EXPECT_EQ(state_.unloaded_while_busy, 0);
    EXPECT_TRUE(state_.allocations.empty());
  }

  std::string open(const char* name) { return outcome(tilert_device_open(name, nullptr, &device_)); }

  std::string create() {
    tilert_context* context = nullptr;
    tilert_source* source = nullptr;
    EXPECT_EQ(outcome(tilert_context_create(nullptr, &context)), "");
    EXPECT_EQ(outcome(tilert_source_from_text("main.py", kSource, nullptr, &source)), "");
    const tilert_request request{sizeof request, source};
    const std::string result = outcome(tilert_kernel_create(context, device_, &request, &kernel_));
    tilert_source_release(source);
    tilert_context_release(context);
    return result;
  }

  /// The stand-in reads no tensor, so the address is made up.
  std::string launch(int64_t rows, tilert_memory memory, tilert_stream stream = 0) const {
    const std::array<int64_t, 2> shape{rows, 256};
    const tilert_tensor tensor{std::bit_cast<void*>(kAddress), memory, 2, {TILERT_DTYPE_FLOAT, 32, 1}, shape.data()};
    const std::array<tilert_argument, 5> arguments{{{.kind = TILERT_ARGUMENT_INTEGER, .integer = -3},
                                                    {.tensor = &tensor},
                                                    {.kind = TILERT_ARGUMENT_REAL, .real = 1.5},
                                                    {.kind = TILERT_ARGUMENT_INTEGER, .integer = int64_t{5} << 40},
                                                    {.kind = TILERT_ARGUMENT_REAL, .real = 0.25}}};
    const tilert_launch_options options{.struct_size = sizeof options, .stream = stream};
    return outcome(tilert_kernel_launch(kernel_, arguments.data(), arguments.size(), &options));
  }

  static constexpr uint64_t kAddress = 0x7000'1000;
  stand_in::State& state_ = stand_in::reset();
  tilert_device* device_ = nullptr;
  tilert_kernel* kernel_ = nullptr;
};

class EveryArchitecture : public Hip, public testing::WithParamInterface<const char*> {};

TEST_P(EveryArchitecture, GetsItsArgumentsWhereItsMetadataPutsThem) {
  state_.architectures = {"gfx906", format("{}:xnack-", GetParam())};
  ASSERT_EQ(open("hip"), "");
  ASSERT_EQ(create(), "");
  ASSERT_EQ(launch(70, {TILERT_MEMORY_ROCM, 1}, 77), "");
  constexpr uint16_t kOneAndAHalf = 0x3E00;
  const auto arguments = ElementsAre(
      FieldsAre("by_value", 0, bytes_of(int8_t{-3})), FieldsAre("global_buffer", 8, bytes_of(kAddress)),
      FieldsAre("by_value", 16, bytes_of(kOneAndAHalf)), FieldsAre("by_value", 24, bytes_of(int64_t{5} << 40)),
      FieldsAre("by_value", 32, bytes_of(0.25F)), FieldsAre("by_value", 36, bytes_of(70)));
  EXPECT_THAT(state_.launches, ElementsAre(FieldsAre(1, "main_kernel", ElementsAre(70, 3, 1), 192, 1024,
                                                     std::bit_cast<StreamHandle>(uintptr_t{77}), arguments)));
}

INSTANTIATE_TEST_SUITE_P(, EveryArchitecture, testing::Values("gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"),
                         [](const auto& architecture) { return architecture.param; });

TEST_F(Hip, DescribesItsGpu) {
  ASSERT_EQ(open("hip:0"), "");
  tilert_device_info info{.struct_size = sizeof info};
  ASSERT_EQ(outcome(tilert_device_get_info(device_, &info)), "");
  EXPECT_STREQ(info.name, "hip:0");
  EXPECT_STREQ(info.model, "Stand-in Instinct");
  EXPECT_STREQ(info.target, "gfx942");
  EXPECT_EQ(info.memory.kind, TILERT_MEMORY_ROCM);
  EXPECT_EQ(info.multiprocessors, 304);
  EXPECT_EQ(info.memory_bytes, int64_t{192} << 30);
}

TEST_F(Hip, SaysWhyAGpuCannotBeOpened) {
  EXPECT_THAT(open("hip:1"), Fails(TILERT_ERROR_NOT_FOUND, "there is hip:0: Stand-in Instinct"));
  state_.architectures = {"gfx906:xnack-"};
  EXPECT_THAT(open("hip"), Fails(TILERT_ERROR_UNSUPPORTED, "is a gfx906, which tilert does not compile for"));
  state_.architectures.clear();
  EXPECT_THAT(open("hip"), Fails(TILERT_ERROR_NOT_FOUND, "cannot start HIP"));
}

TEST_F(Hip, KeepsMemoryOnItsOwnGpu) {
  state_.architectures = {"gfx942", "gfx1100"};
  ASSERT_EQ(open("hip:1"), "");
  void* memory = nullptr;
  ASSERT_EQ(outcome(tilert_device_allocate(device_, 4, &memory)), "");
  EXPECT_EQ(state_.allocations.at(memory), 1);
  std::string back(4, ' ');
  EXPECT_EQ(outcome(tilert_device_copy(device_, memory, "tile", 4, 0)), "");
  EXPECT_EQ(outcome(tilert_device_copy(device_, back.data(), memory, 4, 0)), "");
  EXPECT_EQ(back, "tile");
  EXPECT_THAT(outcome(tilert_device_allocate(device_, size_t{1} << 40, &memory)),
              Fails(TILERT_ERROR_OUT_OF_MEMORY, "on hip:1"));
}

TEST_F(Hip, RefusesWhatTheGpuCannotReachOrRun) {
  ASSERT_EQ(open("hip"), "");
  ASSERT_EQ(create(), "");
  EXPECT_THAT(launch(1, {TILERT_MEMORY_ROCM, 1}), Fails(TILERT_ERROR_INVALID_ARGUMENT, "the memory of hip:1"));
  EXPECT_THAT(launch(1, {TILERT_MEMORY_CUDA}), Fails(TILERT_ERROR_INVALID_ARGUMENT, "the memory of cuda:0"));
  EXPECT_THAT(launch(1, {TILERT_MEMORY_HOST}), Fails(TILERT_ERROR_INVALID_ARGUMENT, "host memory"));
  EXPECT_THAT(launch(1 << 25, {TILERT_MEMORY_ROCM}), Fails(TILERT_ERROR_INVALID_ARGUMENT, "fewer than 2^32 threads"));
  EXPECT_TRUE(state_.launches.empty());
  EXPECT_EQ(launch(1, {TILERT_MEMORY_ROCM_PINNED}), "");
  state_.fault = Result::IllegalAddress;
  EXPECT_THAT(outcome(tilert_device_synchronize(device_, 0)),
              Fails(TILERT_ERROR_DEVICE_LOST, "hipErrorIllegalAddress"));
}

TEST_F(Hip, KeepsAReleasedKernelsCodeUntilItIsTrimmed) {
  ASSERT_EQ(open("hip"), "");
  ASSERT_EQ(create(), "");
  const int loaded = state_.modules;
  ASSERT_EQ(outcome(tilert_device_trim(device_)), "");
  ASSERT_EQ(launch(1, {TILERT_MEMORY_ROCM}), "");
  tilert_kernel_release(std::exchange(kernel_, nullptr));
  EXPECT_EQ(state_.modules, loaded);
  ASSERT_EQ(outcome(tilert_device_trim(device_)), "");
  EXPECT_EQ(state_.modules, 0);
}

TEST_F(Hip, TimesEachRunBetweenTwoEvents) {
  ASSERT_EQ(open("hip"), "");
  ASSERT_EQ(create(), "");
  const auto twice = [&] { EXPECT_EQ(launch(1, {TILERT_MEMORY_ROCM}) + launch(2, {TILERT_MEMORY_ROCM}), ""); };
  EXPECT_THAT(open_device(Runtime::open(), "hip")->time(3, 0, twice), ElementsAre(2000, 2000, 2000));
  EXPECT_THAT(state_.launches_before_host_functions, ElementsAre(0, 2, 4))
      << "each run is held back until it is queued";
}

}  // namespace
}  // namespace tilert::hip
