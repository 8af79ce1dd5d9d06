#include <algorithm>
#include <thread>
#include <tuple>

#include "api/client.h"
#include "cuda/stand_in_driver.h"

namespace tilert::api_test {
namespace {

using testing::ElementsAre;

class Launch : public Client {
 protected:
  tilert_error* launch(size_t count = 3, const tilert_launch_options* options = nullptr) const {
    return tilert_kernel_launch(kernel_.get(), arguments_.data(), count, options);
  }

  /// Puts the arguments right again afterwards.
  void expect_refusal(const std::string& text) {
    EXPECT_TRUE(is_error(launch(), TILERT_ERROR_INVALID_ARGUMENT, text)) << text;
    EXPECT_THAT(y_, testing::Each(0));
    out_ = in_;
    out_.data = y_.data();
    arguments_[1] = {.tensor = &out_};
    arguments_[2] = {.kind = TILERT_ARGUMENT_INTEGER};
  }

  Kernel kernel_ = create();
  std::vector<float> x_{1, 2, 3, 4, 5, 6, 7, 8};
  std::vector<float> y_ = std::vector<float>(8);
  std::array<int64_t, 2> shape_{2, 4};
  tilert_tensor in_{x_.data(), {TILERT_MEMORY_HOST}, 2, {TILERT_DTYPE_FLOAT, 32, 1}, shape_.data()};
  tilert_tensor out_{y_.data(), in_.memory, 2, in_.dtype, shape_.data()};
  std::array<tilert_argument, 3> arguments_{{{.tensor = &in_}, {.tensor = &out_}, {.kind = TILERT_ARGUMENT_INTEGER}}};
};

TEST_F(Launch, AWrongArgumentIsNamedWithBothValuesAndNothingRuns) {
  const std::array<int64_t, 2> other{3, 1};
  out_.shape = other.data();
  expect_refusal("argument 'Y' has extent 3 in dimension 0, but the kernel takes n = 2");
  out_.strides = other.data();
  expect_refusal("argument 'Y' has stride 3 in dimension 0, but the kernel takes 4");
  out_.dtype = {TILERT_DTYPE_BFLOAT, 16, 1};
  expect_refusal("argument 'Y' has dtype bfloat16, but the kernel takes a tensor of float32[n, 4]");
  out_.dtype.bits = 7;
  expect_refusal("argument 'Y' has the unknown dtype {code 2, bits 7, lanes 1}, but the kernel takes float32");
  out_.rank = 1;
  expect_refusal("argument 'Y' has rank 1 and shape [2], but the kernel takes a tensor of float32[n, 4]");
  out_.shape = nullptr;
  expect_refusal("argument 'Y' has rank 2 and a NULL shape");
  out_.data = nullptr;
  expect_refusal("argument 'Y' has shape [2, 4], but its data is NULL");
  out_.byte_offset = 1;
  expect_refusal("but an element of float32 needs a multiple of 4");
  out_.memory.kind = TILERT_MEMORY_CUDA;
  expect_refusal("argument 'Y' is in the memory of cuda:0, but a kernel on cpu needs host memory");
  arguments_[1].tensor = nullptr;
  expect_refusal("argument 'Y' is missing, but the kernel takes a tensor");
  arguments_[2].integer = 300;
  expect_refusal("argument 'offset' is the integer 300, but the kernel takes a scalar of type int8");
  arguments_[2].kind = 9;
  expect_refusal("argument 'offset' has kind 9");
  EXPECT_TRUE(is_error(launch(2), TILERT_ERROR_INVALID_ARGUMENT, "'scale' takes 3 arguments, but was given 2"));
  const tilert_launch_options unknown{.struct_size = sizeof unknown, .flags = 2};
  EXPECT_TRUE(is_error(launch(3, &unknown), TILERT_ERROR_UNSUPPORTED, "the launch has the flags 0x2"));

  require(launch());
  EXPECT_THAT(y_, ElementsAre(2, 4, 6, 8, 10, 12, 14, 16));
}

TEST_F(Launch, TakesTensorsAsDLPackGivesThem) {
  const std::array<int64_t, 2> strides{999, 1};
  shape_[0] = 1;
  in_.strides = strides.data();
  in_.byte_offset = 4;
  require(launch());
  EXPECT_THAT(y_, ElementsAre(4, 6, 8, 10, 0, 0, 0, 0));
  shape_[0] = 0;
  in_.data = out_.data = nullptr;
  require(launch());
}

TEST_F(Launch, WithASizeOfZeroDoesNothingOnAGpuEither) {
  stand_in::State& driver = stand_in::reset();
  device_ = make(tilert_device_release, tilert_device_open, "cuda", nullptr);
  kernel_ = create();
  shape_[0] = 0;
  require(launch());
  EXPECT_FALSE(driver.is_busy);
  shape_[0] = 2;
  in_.memory = out_.memory = {TILERT_MEMORY_CUDA, 1};
  expect_refusal("argument 'X' is in the memory of cuda:1, but a kernel on cuda:0 needs the memory of cuda:0");
  in_.memory = {TILERT_MEMORY_HOST};
  expect_refusal("argument 'X' is in host memory");
  EXPECT_FALSE(driver.is_busy);
}

TEST_F(Launch, ASizeIsRefusedIfItsTypeCannotHoldIt) {
  shape_[0] = int64_t{1} << 31;
  expect_refusal("argument 'X' makes the size n = 2147483648, which does not fit its type, int32");
  shape_[0] = INT32_MAX;  // Rounded up to a tile, it would wrap.
  expect_refusal("has extent 2147483647 in dimension 0, but an extent of type int32 may be at most 2130706432");
  shape_[0] = (int64_t{1} << 32) + 2;
  expect_refusal("n = 4294967298, which does not fit");
  shape_[0] = -2;
  expect_refusal("argument 'X' has a negative extent in its shape [-2, 4]");
  shape_[0] = 2;
  out_.rank = INT32_MIN;
  expect_refusal("argument 'Y' has rank -2147483648");
  out_.rank = INT32_MAX;
  expect_refusal("argument 'Y' has rank 2147483647");
  EXPECT_TRUE(is_error(launch((size_t{1} << 32) + 3), TILERT_ERROR_INVALID_ARGUMENT, "was given 4294967299"));

  const tilert_size size{"n", int64_t{1} << 31};
  EXPECT_TRUE(is_error(tilert_kernel_shape_at(kernel_.get(), &size, 1, 1, shape_.size(), shape_.data()),
                       TILERT_ERROR_INVALID_ARGUMENT, "does not fit its type, int32"));
  void* address = nullptr;
  for (const size_t bytes : {size_t{1} << 60, SIZE_MAX})
    EXPECT_TRUE(is_error(tilert_device_allocate(device_.get(), bytes, &address), TILERT_ERROR_OUT_OF_MEMORY, ""));
}

TEST_F(Launch, ASimulatorRefusesATensorThatFitsInNoMemory) {
  use_text(R"(
import tilelang.language as T
n = T.dynamic("n", "int64")
@T.prim_func
def first(X: T.Tensor((n, 4), "float32")):
    with T.Kernel(1, threads=1):
        X[0, 0] = 0
)");
  device_ = make(tilert_device_release, tilert_device_open, "sim:sm_80", nullptr);
  kernel_ = create();
  shape_[0] = int64_t{1} << 60;
  EXPECT_TRUE(is_error(launch(1), TILERT_ERROR_INVALID_ARGUMENT, "with its strides fits in no memory"));
}

/// Of a tensor of bytes whose pages are never touched, but for the last.
TEST_F(Launch, ReachesElementsPastTwoToTheThirtyFirst) {
  use_text(R"(
import tilelang.language as T

def last_tile(size_type):
    rows, columns = T.dynamic("rows", size_type), T.dynamic("columns", size_type)
    tile = 3 << 20

    @T.prim_func
    def main(X: T.Tensor((rows, columns), "uint8")):
        with T.Kernel(T.ceildiv(columns, tile), threads=1) as block:
            if block == T.ceildiv(columns, tile) - 1:
                for i in T.serial(tile):
                    X[rows - 1, block * tile + i] += 1

    return main
)");
  constexpr int64_t kPast = (int64_t{1} << 32) + 5;
  for (const auto& [type, rows, columns] : {std::tuple<const char*, int64_t, int64_t>{"int32", 70000, 70000},
                                            {"int32", 3, (int64_t{1} << 31) - (1 << 24)},
                                            {"int64", 1, kPast},
                                            {"int64", kPast, 1}}) {
    SCOPED_TRACE(testing::Message() << rows << " by " << columns);
    const tilert_define define{"size_type", type};
    request_ = {sizeof request_, source_.get(), "last_tile", &define, 1};
    kernel_ = create();
    shape_ = {rows, columns};
    in_.dtype = {TILERT_DTYPE_UINT, 8, 1};
    require(tilert_device_allocate(device_.get(), rows * columns + 1, &in_.data));
    require(launch(1));
    const uint8_t* end = static_cast<uint8_t*>(in_.data) + rows * columns;
    const int64_t touched = columns % (3 << 20);
    EXPECT_EQ(std::count(end - touched, end, 1), touched);
    EXPECT_EQ(end[-touched - 1] + end[0], 0);
    require(tilert_device_deallocate(device_.get(), in_.data));
  }
}

TEST_F(Launch, TakesFourBitElementsAsBytes) {
  use_text(R"(
import tilelang.language as T

@T.prim_func
def widen(X: T.Tensor((2, 4), "uint4"), Y: T.Tensor((2, 4), "float32")):
    with T.Kernel(1, threads=32):
        for i, j in T.Parallel(2, 4):
            Y[i, j] = X[i, j]
)");
  kernel_ = create();
  std::array<uint8_t, 4> bytes{0x21, 0x43, 0x65, 0xF7};
  const std::array<int64_t, 2> halved{2, 2};
  const std::array<int64_t, 2> strides{2, 1};
  for (const tilert_tensor& given :
       {tilert_tensor{bytes.data(), in_.memory, 2, {TILERT_DTYPE_UINT, 4, 1}, shape_.data()},
        tilert_tensor{bytes.data(), in_.memory, 2, {TILERT_DTYPE_UINT, 4, 2}, halved.data()},
        tilert_tensor{bytes.data(), in_.memory, 2, {TILERT_DTYPE_UINT, 8, 1}, halved.data(), strides.data()}}) {
    in_ = given;
    std::ranges::fill(y_, 0);
    require(launch(2));
    EXPECT_THAT(y_, ElementsAre(1, 2, 3, 4, 5, 6, 7, 15));
  }
}

TEST_F(Launch, AKernelOutlivesAllThatMadeItAndServesEightThreads) {
  context_.reset();
  device_.reset();
  source_.reset();
  std::vector<std::jthread> threads;
  for (int64_t rows = 1; rows <= 8; ++rows) {
    threads.emplace_back([this, rows] {
      for (int count = 0; count < 100; ++count) ASSERT_EQ(scaled(kernel_, rows * 40), 7);
    });
  }
}

TEST_F(Launch, AKernelDescribesItself) {
  tilert_kernel_info info{sizeof info};
  require(tilert_kernel_get_info(kernel_.get(), &info));
  EXPECT_STREQ(info.name, "scale");
  EXPECT_EQ(info.parameter_count, 3);
  EXPECT_STREQ(info.size_names[0], "n");
  tilert_parameter_info y{sizeof y};
  require(tilert_kernel_get_parameter(kernel_.get(), 1, &y));
  EXPECT_EQ(y.flags, TILERT_PARAMETER_TENSOR | TILERT_PARAMETER_WRITTEN);
  EXPECT_THAT(std::vector(y.shape, y.shape + y.rank), ElementsAre(-1, 4));
  EXPECT_STREQ(y.shape_text[0], "n");
  const tilert_size size{"n", 9};
  require(tilert_kernel_shape_at(kernel_.get(), &size, 1, 1, shape_.size(), shape_.data()));
  EXPECT_THAT(shape_, ElementsAre(9, 4));
  EXPECT_TRUE(is_error(tilert_kernel_shape_at(kernel_.get(), &size, 1, 1, 1, shape_.data()),
                       TILERT_ERROR_INVALID_ARGUMENT, "'Y' has rank 2, but 'capacity' is 1"));
  EXPECT_TRUE(is_error(tilert_kernel_get_parameter(kernel_.get(), 3, &y), TILERT_ERROR_INVALID_ARGUMENT,
                       "there is no parameter 3"));
}

}  // namespace
}  // namespace tilert::api_test
