#include <algorithm>
#include <numeric>

#include "std_common.h"

namespace tilert::device_test {
namespace {

Values mean_of_rows(const Values& matrix, int64_t cols) {
  return tabulate(std::ssize(matrix) / cols, [&](int64_t row) {
    return std::reduce(matrix.begin() + row * cols, matrix.begin() + (row + 1) * cols) / static_cast<double>(cols);
  });
}

Values normalized(const Values& matrix, const Values& weight, double eps) {
  const int64_t cols = std::ssize(weight);
  const Values spread =
      mean_of_rows(tabulate(std::ssize(matrix), [&](int64_t i) { return matrix[i] * matrix[i]; }), cols);
  return tabulate(std::ssize(spread), cols,
                  [&](int64_t i, int64_t j) { return matrix[i * cols + j] / std::sqrt(spread[i] + eps) * weight[j]; });
}

class StdRows : public DeviceTest {
 protected:
  static int64_t ragged_rows(int64_t cols) { return on_gpu() ? 301 : std::clamp<int64_t>(8000 / cols, 3, 37); }

  void expect_rmsnorm(const Type& type, int64_t cols, bool residual, Defines more = {}) const {
    more.insert({{"cols", cols}, {"dtype", type}, {"residual", residual}, {"eps", "0.25"}});
    const Kernel kernel = compile("std.rmsnorm", "rmsnorm", more);
    for (const int64_t rows : {int64_t{0}, int64_t{1}, ragged_rows(cols)}) {
      const Shape shape{rows, cols};
      const Values x = random_values(rows * cols, 2, 1.0 / 64);
      const Values r = random_values(rows * cols, residual ? 4 : 0, 1.0 / 32);
      const Values weight = random_values(cols, 2, 1.0 / 64);
      const Values h = tabulate(rows * cols, [&](int64_t i) { return x[i] + r[i]; });
      const Tensor added = input(type, shape, r);
      const Tensor out = output(type, shape);
      const Tensor sum = output(type, shape);
      kernel({input(type, shape, x), residual ? added : kAbsent, input(type, {cols}, weight), out,
              residual ? sum : kAbsent});
      EXPECT_TRUE(holds_rounded(out, normalized(h, weight, 0.25), type)) << kernel.name() << " at " << rows;
      EXPECT_TRUE(!residual || sum.holds(rounded(h, type))) << kernel.name() << " at " << rows;
    }
  }

  void expect_layernorm(const Type& type, int64_t cols, bool has_bias, double centre) const {
    const Kernel kernel = compile("std.layernorm", "layernorm", {{"cols", cols}, {"dtype", type}, {"bias", has_bias}});
    const int64_t rows = ragged_rows(cols);
    Values x = random_values(rows * cols, 2, 1.0 / 32);
    for (double& value : x) value += centre;
    const Values weight = random_values(cols, 2, 1.0 / 64);
    const Values bias = random_values(cols, has_bias ? 1 : 0, 1.0 / 64);
    const Values mean = mean_of_rows(x, cols);
    Values expected = normalized(tabulate(rows * cols, [&](int64_t i) { return x[i] - mean[i / cols]; }), weight, 1e-5);
    for (int64_t i = 0; i < rows * cols; ++i) expected[i] += bias[i % cols];
    const Tensor added = input(type, {cols}, bias);
    const Tensor out = output(type, {rows, cols});
    kernel({input(type, {rows, cols}, x), input(type, {cols}, weight), has_bias ? added : kAbsent, out});
    // The mean is itself a float32, good to a few of its last places.
    EXPECT_TRUE(holds_near(out, expected, rounding_of(type), 1e-5 + centre * 0x1p-21)) << kernel.name();
  }

  void expect_softmax(const Type& type, int64_t cols) const {
    const Kernel kernel = compile("std.softmax", "softmax", {{"cols", cols}, {"dtype", type}});
    const int64_t rows = std::min<int64_t>(ragged_rows(cols), 37);
    Values x = random_values(rows * cols, 8, 1.0 / 16);
    // A row that is masked but for its end, one far below zero, and one that rises beyond the range of exp.
    std::fill_n(x.begin(), cols - cols / 8 - 1, -INFINITY);
    for (int64_t j = 0; j < cols; ++j) {
      x[cols + j] -= 200;
      x[2 * cols + j] += 200.0 * static_cast<double>(j) / static_cast<double>(cols);
    }
    x = rounded(x, type);
    const Tensor out = output(type, {rows, cols});
    kernel({input(type, {rows, cols}, x), out});
    const double smallest_step = &type == &kFloat16 ? 0x1p-24 : 1e-30;
    EXPECT_TRUE(holds_near(out, softmax_of_rows(x, cols), rounding_of(type) + 2e-5, smallest_step)) << kernel.name();
  }

  void expect_quantized(const Type& type, int64_t cols, const char* scales, int64_t group, double greatest) const {
    const Kernel kernel =
        compile("std.quantize_fp8", "quantize_fp8", {{"cols", cols}, {"scales", scales}, {"out_dtype", type}});
    const int64_t rows = ragged_rows(cols);
    const int64_t groups = (cols + group - 1) / group;
    const auto group_of = [&](int64_t i) { return i / cols * groups + i % cols / group; };
    Values x = random_values(rows * cols, 2, 1.0 / 64);
    Values expected_scales(rows * groups, 1e-12 / greatest);
    for (int64_t i = 0; i < rows * cols; ++i) {
      x[i] = group_of(i) == 1 ? 0 : std::ldexp(x[i], static_cast<int>(group_of(i) % 7) - 3);
      expected_scales[group_of(i)] = std::max(expected_scales[group_of(i)], std::abs(x[i]) / greatest);
    }
    const Tensor out = output(type, {rows, cols});
    const Tensor scale = output(kFloat32, group == cols ? Shape{rows} : Shape{rows, groups});
    kernel({input(kBFloat16, {rows, cols}, x), out, scale});
    EXPECT_TRUE(holds_near(scale, expected_scales, 0x1p-22, 0)) << kernel.name();
    const Values expected = tabulate(rows * cols, [&](int64_t i) { return x[i] / expected_scales[group_of(i)]; });
    EXPECT_TRUE(holds_near(out, expected, rounding_of(type), 0)) << kernel.name();
  }
};

TEST_P(StdRows, Rmsnorm) {
  expect_rmsnorm(kBFloat16, 4096, true);
  expect_rmsnorm(kFloat16, 2880, false);
  expect_rmsnorm(kBFloat16, 128, false);
  expect_rmsnorm(kFloat32, 1001, true, {{"per_thread", 8}});
}

TEST_P(StdRows, Layernorm) {
  expect_layernorm(kBFloat16, 768, true, 1);
  expect_layernorm(kFloat16, 37, false, 0);
}

TEST_P(StdRows, LayernormKeepsTheVarianceOfARowFarFromZero) { expect_layernorm(kFloat32, 5000, true, 1000); }

TEST_P(StdRows, BatchInvariantNormsGiveARowTheSameBitsAnywhere) {
  constexpr int64_t kCols = 1000;
  constexpr int64_t kRows = 7;
  const Values x = random_values(kRows * kCols, 1, 0x1p-20);
  const Tensor weight = input(kFloat32, {kCols}, random_values(kCols, 1, 0x1p-20));
  for (const std::string name : {"rmsnorm", "layernorm"}) {
    const auto last_row = [&](int64_t rows, int64_t offset, int per_thread) {
      const Kernel kernel =
          compile("std." + name, name.c_str(),
                  {{"cols", kCols}, {"dtype", kFloat32}, {"batch_invariant", true}, {"per_thread", per_thread}});
      const Tensor in = input(kFloat32, {rows, kCols}, slice(x, (kRows - rows) * kCols, rows * kCols), offset);
      const Tensor out = output(kFloat32, {rows, kCols});
      name == "rmsnorm" ? kernel({in, kAbsent, weight, out, kAbsent}) : kernel({in, weight, weight, out});
      return slice(out.read(), (rows - 1) * kCols, kCols);
    };
    EXPECT_EQ(last_row(1, 0, 16), last_row(kRows, 1, 64)) << name;
  }
}

TEST_P(StdRows, Softmax) {
  expect_softmax(kBFloat16, 4096);
  expect_softmax(kFloat16, 50);
}

TEST_P(StdRows, SoftmaxOverAVocabulary) { expect_softmax(kFloat32, on_gpu() ? 128256 : 33001); }

TEST_P(StdRows, SiluMul) {
  for (const int64_t cols : {14336, 768, 1001}) {
    const Kernel kernel = compile("std.silu_mul", "silu_mul", {{"cols", cols}});
    const int64_t rows = ragged_rows(cols);
    Values x = random_values(rows * 2 * cols, 8, 1.0 / 16);
    x[0] = 200;
    x[1] = -200;
    const Tensor out = output(kBFloat16, {rows, cols});
    kernel({input(kBFloat16, {rows, 2 * cols}, x), out});
    const auto expected = [&](int64_t i, int64_t j) { return silu(x[2 * i * cols + j]) * x[(2 * i + 1) * cols + j]; };
    EXPECT_TRUE(holds_rounded(out, tabulate(rows, cols, expected), kBFloat16)) << kernel.name();
  }
}

TEST_P(StdRows, QuantizeFindsScales) {
  expect_quantized(kFloat8E4M3, 4096, "row", 4096, 448);
  expect_quantized(kFloat8E4M3, 1000, "block", 128, 448);
  expect_quantized(kFloat8E5M2, 99, "row", 99, 57344);
}

TEST_P(StdRows, QuantizeSaturatesUnderAGivenScale) {
  constexpr int64_t kCols = 520;
  const int64_t rows = ragged_rows(kCols);
  const Values x = random_values(rows * kCols, 16, 1.0 / 8);
  const Tensor out = output(kFloat8E4M3, {rows, kCols});
  compile("std.quantize_fp8", "quantize_fp8", {{"cols", kCols}, {"scales", "tensor"}})(
      {input(kBFloat16, {rows, kCols}, x), out, input(kFloat32, {1}, {1.0 / 32})});
  const Values scaled = tabulate(rows * kCols, [&](int64_t i) { return std::clamp(x[i] * 32, -448.0, 448.0); });
  EXPECT_TRUE(out.holds(rounded(scaled, kFloat8E4M3)));
}

TEST_P(StdRows, Embedding) {
  constexpr int64_t kVocabulary = 11;
  const Values ids{10, 0, 3, -1, 3, kVocabulary, 7};
  const int64_t tokens = std::ssize(ids);
  for (const int64_t dim : {2880, 33}) {
    const Values table = random_values(kVocabulary * dim, 2, 1.0 / 64);
    const Tensor out = output(kBFloat16, {tokens, dim});
    compile("std.embedding", "embedding",
            {{"dim", dim}})({input(kInt32, {tokens}, ids), input(kBFloat16, {kVocabulary, dim}, table), out});
    EXPECT_TRUE(out.holds(tabulate(tokens, dim, [&](int64_t token, int64_t j) {
      const auto id = static_cast<int64_t>(ids[token]);
      return id >= 0 && id < kVocabulary ? table[id * dim + j] : 0;
    }))) << dim;
  }
}

TILERT_TEST_ON_EVERY_DEVICE(StdRows);
TILERT_TEST_ON_NVIDIA(StdRows);
TILERT_TEST_ON_AMD(StdRows, "sim:gfx942");

}  // namespace
}  // namespace tilert::device_test
