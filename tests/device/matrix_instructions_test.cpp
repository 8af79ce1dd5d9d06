// Which lane holds which element is written out here from the PTX manual.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "device.h"

namespace tilert::device_test {
namespace {

constexpr const char* kFile = "matrix_instructions.py";

/// Each thread's elements of a matrix of `columns` along k or n. A register packs `run` of them, and the registers
/// take turns between `strips` of 8 rows.
Values by_thread(const Values& matrix, int64_t columns, int64_t run, int64_t strips) {
  const int64_t count = strips * columns / 4;
  return tabulate(std::ssize(matrix) / count, count, [&](int64_t thread, int64_t i) {
    const int64_t row = (thread / 32 * strips + i / run % strips) * 8 + thread % 32 / 4;
    return matrix[row * columns + (i / run / strips * 4 + thread % 4) * run + i % run];
  });
}

/// 32 columns of float16, with metadata in the upper two lanes of each four.
struct Sparse {
  Values kept;
  Values dense;
  Values metadata;

  explicit Sparse(int64_t rows) : kept(random_values(rows * 16, 3, 1)), dense(rows * 32) {
    constexpr std::array<std::array<uint32_t, 2>, 5> kPairs{{{0, 1}, {2, 3}, {0, 2}, {1, 3}, {1, 2}}};
    std::vector<uint32_t> words(2 * rows);
    for (int64_t at = 0; at < rows * 8; ++at) {
      const int64_t row = at / 8;
      const auto [first, second] = kPairs[at % kPairs.size()];
      dense[4 * at + first] = kept[2 * at];
      dense[4 * at + second] = kept[2 * at + 1];
      words[row / 16 * 32 + row % 8 * 4 + 2 + at % 8 / 4] |= (first | second << 2) << (row / 8 % 2 * 16 + at % 4 * 4);
    }
    metadata = tabulate(2 * rows, [&](int64_t thread) { return static_cast<int32_t>(words[thread]); });
  }
};

class MatrixInstructions : public DeviceTest {
 protected:
  Tensor in_registers(const Values& values, int64_t threads, const Type& type = kFloat32) const {
    return input(type, {threads, std::ssize(values) / threads}, values);
  }
};

TEST_P(MatrixInstructions, MixedIntegersSaturate) {
  TILERT_NEEDS_SM(75);
  constexpr int64_t kElements = 128;
  Values a = random_values(kElements, 100, 1);
  for (double& value : a) value += 150;
  const Values b = random_values(kElements, 100, 1);
  constexpr double kStart = INT32_MAX - 1000;
  Values expected = product_of(a, b, 16);
  for (double& value : expected) value = std::min<double>(value + kStart, INT32_MAX);
  const Tensor c = in_registers(Values(64, kStart), 32, kInt32);
  compile(kFile, "saturating")({in_registers(by_thread(a, 16, 4, 1), 32), in_registers(by_thread(b, 16, 4, 1), 32), c});
  EXPECT_TRUE(c.holds(by_thread(expected, 8, 2, 1)));
}

TEST_P(MatrixInstructions, SingleBitsAreCounted) {
  TILERT_NEEDS_SM(80);
  for (const auto& [m, k] : {std::pair<int64_t, int64_t>{8, 128}, {16, 128}, {16, 256}}) {
    const int64_t words = k / 32;
    const Values a = random_values(m * words, 2e9, 1);
    const Values b = random_values(8 * words, 2e9, 1);
    const Values before = random_values(m * 8, 100, 1);
    for (const bool is_and : {false, true}) {
      Values expected = before;
      for (int64_t at = 0; at < m * 8 * words; ++at) {
        const auto x = static_cast<int32_t>(a[at / words / 8 * words + at % words]);
        const auto y = static_cast<int32_t>(b[at % (8 * words)]);
        expected[at / words] += std::popcount<uint32_t>(is_and ? x & y : x ^ y);
      }
      const Tensor c = in_registers(by_thread(before, 8, 2, m / 8), 32, kInt32);
      const Kernel kernel =
          compile(kFile, "single_bits", {{"m", m}, {"k", k}, {"operator", is_and ? "'and'" : "'xor'"}});
      kernel({in_registers(by_thread(a, words, 1, m / 8), 32, kInt32),
              in_registers(by_thread(b, words, 1, 1), 32, kInt32), c});
      EXPECT_TRUE(c.holds(by_thread(expected, 8, 2, m / 8))) << kernel.name();
    }
  }
}

TEST_P(MatrixInstructions, FloatsOfEightBitsAddIntoHalves) {
  if (target() != "sm_89" && !has_clusters()) GTEST_SKIP() << "it needs sm_89";
  const Values a = random_values(int64_t{16} * 32, 3, 1);
  const Values b = random_values(int64_t{8} * 32, 3, 1);
  Values expected = product_of(a, b, 32);
  for (double& value : expected) value += 5;
  const Tensor c = in_registers(Values(128, 5), 32);
  compile(kFile,
          "bytes_into_halves")({in_registers(by_thread(a, 32, 4, 2), 32), in_registers(by_thread(b, 32, 4, 1), 32), c});
  EXPECT_TRUE(c.holds(by_thread(expected, 8, 2, 2)));
}

TEST_P(MatrixInstructions, SparseMma) {
  TILERT_NEEDS_SM(80);
  const Sparse a(16);
  const Values b = random_values(int64_t{8} * 32, 3, 1);
  const Tensor c = output(kFloat32, {32, 4});
  compile(kFile, "sparse")({in_registers(by_thread(a.kept, 16, 2, 2), 32), in_registers(a.metadata, 32, kInt32),
                            in_registers(by_thread(b, 32, 2, 1), 32), c});
  EXPECT_TRUE(c.holds(by_thread(product_of(a.dense, b, 32), 8, 2, 2)));
}

TEST_P(MatrixInstructions, BlockScaledMma) {
  if (target() != "sm_120a" && target() != "cpu") GTEST_SKIP() << "it needs sm_120a";
  Values a = random_values(int64_t{16} * 64, 4, 1);
  Values b = random_values(int64_t{8} * 64, 4, 1);
  const Tensor a_codes = in_registers(by_thread(a, 64, 8, 2), 32);
  const Tensor b_codes = in_registers(by_thread(b, 64, 8, 1), 32);
  Values words(64);
  for (Values* matrix : {&a, &b}) {
    const Values exponents = random_values(std::ssize(*matrix) / 16, 1, 1);
    for (int64_t at = 0; at < std::ssize(*matrix); ++at) (*matrix)[at] *= std::exp2(exponents[at / 16]);
    for (int64_t run = 0; run < std::ssize(exponents); ++run) {
      const int64_t lane = run / 4 % 8 * 4 + 2 + run / 32;
      words[2 * lane + (matrix == &a ? 0 : 1)] += std::ldexp(0x38 + 8 * exponents[run], static_cast<int>(run % 4 * 8));
    }
  }
  const Tensor c = output(kFloat32, {32, 4});
  compile(kFile, "scaled")({a_codes, b_codes, in_registers(words, 32, kInt32), c});
  EXPECT_TRUE(c.holds(by_thread(product_of(a, b, 64), 8, 2, 2)));
}

TEST_P(MatrixInstructions, SparseWgmma) {
  if (target() != "sm_90a") GTEST_SKIP() << "it needs sm_90a";
  const Sparse a(64);
  const Values b = random_values(int64_t{8} * 32, 3, 1);
  Values expected = product_of(a.dense, b, 32);
  for (double& value : expected) value *= 2;
  const Tensor c = output(kFloat32, {128, 4});
  compile(kFile,
          "sparse_warp_group")({input(kFloat16, {64, 16}, a.kept), in_registers(by_thread(a.kept, 16, 2, 2), 128),
                                in_registers(a.metadata, 128, kInt32), input(kFloat16, {8, 32}, b), c});
  EXPECT_TRUE(c.holds(by_thread(expected, 8, 2, 2)));
}

TEST_P(MatrixInstructions, Tcgen05) {
  if (target() != "sm_100a") GTEST_SKIP() << "it needs sm_100a";
  const Values a = random_values(int64_t{128} * 32, 3, 1);
  const Values b = random_values(int64_t{16} * 32, 3, 1);
  Values expected = product_of(a, b, 32);
  for (double& value : expected) value *= 1 + 1 + 2 * 4;
  const Tensor c = output(kFloat32, {128, 16});
  compile(kFile, "tensor_unit")({input(kFloat32, {128, 32}, a), input(kFloat32, {16, 32}, b), c});
  EXPECT_TRUE(c.holds(expected));
}

TILERT_TEST_ON(MatrixInstructions, "cpu", "sim:sm_90a", "sim:sm_100a", "sim:sm_120a", "cuda:0");

}  // namespace
}  // namespace tilert::device_test
