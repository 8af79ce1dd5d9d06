// Tensor memory, used by hand. The inputs are small integers, so every sum is exact.

#include <gmock/gmock.h>

#include <cmath>

#include "device.h"

namespace tilert::device_test {
namespace {

using testing::HasSubstr;

constexpr const char* kFile = "blackwell.py";
constexpr int64_t kRows = 128;
constexpr int64_t kColumns = 64;

class TensorMemory : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (!IsSkipped() && on_gpu() && target() != "sm_100a") GTEST_SKIP() << "this GPU has no tensor memory";
  }

  void multiply_by_roles(Defines defines) const {
    constexpr int64_t kM = 2 * kRows;
    constexpr int64_t kK = 320;
    const Values a = random_values(kM * kK, 3, 1);
    const Values b = random_values(kColumns * kK, 3, 1);
    const Tensor c = output(kFloat32, {kM, kColumns});
    defines.insert({{"M", kM}, {"K", kK}});
    const Kernel kernel = compile(kFile, "by_roles", defines);
    for (const int64_t offset : {0, 1}) {
      kernel({input(kFloat16, {kM, kK}, a, offset), input(kFloat16, {kK, kColumns}, transposed(b, kColumns, kK)), c});
      EXPECT_TRUE(c.holds(product_of(a, b, kK))) << kernel.name() << " at offset " << offset;
    }
  }
};

TEST_P(TensorMemory, TakesAGemmFromOneWarp) { multiply_by_roles({}); }
TEST_P(TensorMemory, TakesAGemmForAPairOfBlocks) { multiply_by_roles({{"blocks", 2}}); }

TEST_P(TensorMemory, HoldsAnOperand) {
  for (const auto& [rows, threads] : {std::pair(64, 128), {64, 256}, {128, 256}, {256, 384}}) {
    const Values a = random_values(rows * kColumns, 2, 1);
    const Values b = random_values(kColumns * kColumns, 2, 1);
    Values expected = product_of(product_of(a, b, kColumns), transposed(b, kColumns, kColumns), kColumns);
    for (double& value : expected) ++value;
    const Tensor d = output(kFloat32, {rows, kColumns});
    const Kernel kernel = compile(kFile, "chained", {{"rows", rows}, {"threads", threads}});
    kernel({input(kFloat16, {rows, kColumns}, a), input(kFloat16, {kColumns, kColumns}, b), d});
    EXPECT_TRUE(d.holds(expected)) << kernel.name();
  }
}

TEST_P(TensorMemory, HoldsScales) {
  constexpr int64_t kK = 128;
  constexpr int64_t kRun = 32;
  // By 0.25, 0.5 or 1, whose codes leave the sign of the word alone.
  const auto scale = [&](Values& values) {
    const Values exponents = random_values(std::ssize(values) / kRun, 1, 1);
    Values words(exponents.size() / 4);
    for (int64_t run = 0; run < std::ssize(exponents); ++run) {
      words[run / 4] += std::ldexp(126 + exponents[run], static_cast<int>(run % 4 * 8));
      for (int64_t k = 0; k < kRun; ++k) values[run * kRun + k] *= std::exp2(exponents[run] - 1);
    }
    return input(kInt32, {std::ssize(words)}, words);
  };
  for (const int64_t blocks : {1, 2}) {
    Values a = random_values(blocks * kRows * kK, 3, 1);
    Values b = random_values(kRows * kK, 3, 1);
    const Tensor a_codes = input(kFloat32, {blocks * kRows, kK}, a);
    const Tensor b_codes = input(kFloat32, {kRows, kK}, b);
    const Tensor c = output(kFloat32, {blocks * kRows, kRows});
    compile(kFile, "block_scaled", {{"blocks", blocks}})({a_codes, b_codes, scale(a), scale(b), c});
    EXPECT_TRUE(c.holds(product_of(a, b, kK))) << blocks;
  }
}

TEST_P(TensorMemory, EveryBlockRunsOrIsTakenOver) {
  const int64_t blocks = on_gpu() ? 100'000 : 5;
  const Tensor visits = input(kInt32, {blocks}, Values(blocks));
  compile(kFile, "stealing", {{"blocks", blocks}})({visits});
  EXPECT_TRUE(visits.holds(Values(blocks, 1)));
}

TILERT_TEST_ON(TensorMemory, "cpu", "sim:sm_100a", "cuda:0");

using TensorMemoryMistakes = TensorMemory;

TEST_P(TensorMemoryMistakes, AMissingWaitIsARace) {
  const Failure failure = failure_of([&] { multiply_by_roles({{"waits", false}}); }).value();
  EXPECT_THAT(failure.message, HasSubstr("of tensor memory"));
  EXPECT_EQ(failure.line, line_of(kFile, "T.copy(total[1"));
}

TEST_P(TensorMemoryMistakes, AreErrorsAtTheirLines) {
  const auto expect_error = [&](const char* mistake, const char* place, const char* text) {
    const Failure failure = failure_of([&] { compile(kFile, "mistaken", {{"mistake", mistake}}); }).value();
    EXPECT_THAT(failure.message, HasSubstr(text));
    EXPECT_EQ(failure.line, line_of(kFile, place)) << mistake;
  };
  expect_error("threads", "T.clear(total", "whole groups of 128 threads");
  expect_error("size", "640 if", "needs 640 columns of tensor memory; sm_100a has 512");
  expect_error("element", "C[0, 0] =", "only copies and gemms can reach");
}

TILERT_TEST_ON(TensorMemoryMistakes, "sim:sm_100a");

using NoTensorMemory = DeviceTest;

TEST_P(NoTensorMemory, IsAnErrorThatNamesTheTargetsWithSome) {
  const Failure failure = failure_of([&] { compile(kFile, "mistaken", {{"mistake", "none"}}); }).value();
  EXPECT_THAT(failure.message, HasSubstr("has no tensor memory"));
  EXPECT_THAT(failure.message, HasSubstr("this compiles for sm_100a"));
  EXPECT_EQ(failure.line, line_of(kFile, "640 if"));
}

TILERT_TEST_ON(NoTensorMemory, "sim:sm_90a", "sim:sm_120a");

}  // namespace
}  // namespace tilert::device_test
