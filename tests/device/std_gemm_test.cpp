#include <algorithm>
#include <map>
#include <numbers>
#include <numeric>

#include "std_common.h"

namespace tilert::device_test {
namespace {

/// Sums of their products are exact in float32, in any order.
Values eighths(int64_t count) { return random_values(count, 1, 1.0 / 8); }

/// Powers of two, which scale a sum exactly.
Values random_scales(int64_t count) {
  Values scales = random_values(count, 2, 1);
  for (double& scale : scales) scale = std::exp2(scale);
  return scales;
}

double gelu_tanh(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

const std::map<std::string, double (*)(double)> kActivations{
    {"None", [](double x) { return x; }},
    {"relu", [](double x) { return std::max(x, 0.0); }},
    {"silu", silu},
    {"gelu", [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }},
    {"gelu_tanh", gelu_tanh},
};

class StdGemm : public DeviceTest {
 protected:
  /// An untuned gemm picks its tiling by these.
  static std::vector<int64_t> row_counts() { return {1, 37, 67, on_gpu() ? 3001 : 300}; }

  /// With a bias, and two products in a batch.
  void expect_activated(const std::string& activation, Defines defines = {}) const {
    constexpr int64_t kM = 19;
    defines.insert({{"N", n_}, {"K", k_}, {"bias", true}, {"batched", true}, {"activation", activation.c_str()}});
    defines.insert({"dtype", kFloat16});
    const Kernel kernel = compile("std.gemm", "gemm", defines);
    const Product all(2 * kM, 2 * n_, k_, eighths);
    const Values bias = eighths(n_);
    const Tensor c = output(kFloat16, {2, kM, n_});
    kernel({input(kFloat16, {2, kM, k_}, all.a), input(kFloat16, {2, n_, k_}, all.b), input(kFloat16, {n_}, bias), c},
           {{"batch", 2}, {"M", kM}});
    const Values expected = tabulate(2 * kM, n_, [&](int64_t i, int64_t j) {
      return kActivations.at(activation)(all.c[(2 * i + i / kM) * n_ + j] + bias[j]);
    });
    EXPECT_TRUE(holds_rounded(c, expected, kFloat16)) << kernel.name();
  }

  void expect_gemm(int64_t n, int64_t k, Defines defines = {}) const {
    defines.insert({{"N", n}, {"K", k}});
    const Kernel kernel = compile("std.gemm", "gemm", defines);
    for (const int64_t m : row_counts()) {
      const Product product(m, n, k, eighths);
      const Tensor c = output(kBFloat16, {m, n});
      kernel({input(kBFloat16, {m, k}, product.a), input(kBFloat16, {n, k}, product.b), kAbsent, c}, {{"M", m}});
      EXPECT_TRUE(c.holds(rounded(product.c, kBFloat16))) << kernel.name() << " at " << m;
    }
  }

  /// One scale serves `rows` rows of A, or `columns` rows of B, along `depth` of K.
  struct Scaling {
    int64_t rows;
    int64_t columns;
    int64_t depth;
    Shape a_shape;
    Shape b_shape;
  };

  void expect_fp8(const char* scales, const Scaling& scaling, bool fast_accum = false) const {
    constexpr int64_t kK = 272;
    const Kernel kernel =
        compile("std.gemm_fp8", "gemm_fp8", {{"N", n_}, {"K", kK}, {"scales", scales}, {"fast_accum", fast_accum}});
    const int64_t steps = (kK + scaling.depth - 1) / scaling.depth;
    // Whole numbers, whose sums even the matrix units' short totals hold exactly.
    const Values a = random_values(kFp8Rows * kK, 4, 1);
    const Values b = random_values(n_ * kK, 4, 1);
    const Values a_scales = random_scales(scaling.a_shape[0] * steps);
    const Values b_scales = random_scales(scaling.b_shape[0] * steps);
    const Values expected = tabulate(kFp8Rows, n_, [&](int64_t i, int64_t j) {
      const double* a_scale = &a_scales[i / scaling.rows * steps];
      const double* b_scale = &b_scales[j / scaling.columns * steps];
      const double* a_row = &a[i * kK];
      const double* b_row = &b[j * kK];
      double sum = 0;
      for (int64_t k = 0; k < kK; ++k)
        sum += a_row[k] * a_scale[k / scaling.depth] * b_row[k] * b_scale[k / scaling.depth];
      return sum;
    });
    const Tensor c = output(kBFloat16, {kFp8Rows, n_});
    kernel({input(kFloat8E4M3, {kFp8Rows, kK}, a), input(kFloat8E4M3, {n_, kK}, b),
            input(kFloat32, scaling.a_shape, a_scales), input(kFloat32, scaling.b_shape, b_scales), c},
           {{"M", kFp8Rows}});
    EXPECT_TRUE(c.holds(rounded(expected, kBFloat16))) << kernel.name();
  }

  void expect_w4a16(const Type& type, int64_t k, int64_t group, Defines defines = {}) const {
    Values q = random_values(n_ * k, 100, 1);
    for (double& value : q) value = std::fmod(value + 100, 16);
    const Values scale = random_scales(k / group * n_);
    const Values zero = random_values(k / group * n_, 2, 0.25);
    const Tensor packed = output(kUInt32, {(k + 255) / 256, n_, 32});
    compile("std.gemm_w4a16", "repack", {{"N", n_}, {"K", k}})({input(kUInt8, {n_, k}, q), packed});
    const Values weights = tabulate(n_, k, [&](int64_t j, int64_t d) {
      return (q[j * k + d] - 8) * scale[d / group * n_ + j] + zero[d / group * n_ + j];
    });

    defines.insert({{"N", n_}, {"K", k}, {"group_size", group}, {"dtype", type}});
    const Kernel kernel = compile("std.gemm_w4a16", "gemm_w4a16", defines);
    for (const int64_t m : {1, 19, 70}) {
      const Values a = eighths(m * k);
      const Tensor c = output(type, {m, n_});
      kernel(
          {input(type, {m, k}, a), packed, input(type, {k / group, n_}, scale), input(type, {k / group, n_}, zero), c},
          {{"M", m}});
      const Values expected = tabulate(m, n_, [&](int64_t i, int64_t j) {
        return std::inner_product(&a[i * k], &a[i * k] + k, &weights[j * k], 0.0);
      });
      EXPECT_TRUE(c.holds(rounded(expected, type))) << kernel.name() << " at " << m;
    }
  }

  static constexpr int64_t kFp8Rows = 131;
  int64_t n_ = on_gpu() ? 1544 : 264;
  int64_t k_ = on_gpu() ? 1000 : 136;
};

TEST_P(StdGemm, Plain) {
  expect_gemm(n_, k_);
  expect_gemm(33, 45);
}

TEST_P(StdGemm, FewRowsAndSplitK) {
  expect_gemm(40, 600, {{"tiling", "(16, 32, 256, 3, 128)"}});
  expect_activated("relu", {{"tiling", "(64, 64, 32, 3, 128, False, 1, 8, 4)"}});
}

TEST_P(StdGemm, TransposedAndSideBySide) {
  expect_gemm(n_, k_, {{"tiling", "(40, 128, 64, 3, 256, True, 1, 8, 1, True)"}});
  if (has_clusters()) expect_activated("relu", {{"tiling", "(48, 64, 64, 3, 128, False, 2, 8, 1, True, 2)"}});
}

TEST_P(StdGemm, BatchedWithBiasAndEachActivation) {
  for (const auto& activation : kActivations) expect_activated(activation.first, {{"tiling", "(64, 64, 64, 2, 128)"}});
}

TEST_P(StdGemm, BatchInvariantGivesARowTheSameBitsAnywhere) {
  const int64_t rows = on_gpu() ? 3001 : 140;
  const Kernel kernel =
      compile("std.gemm", "gemm", {{"N", n_}, {"K", k_}, {"out_dtype", kFloat32}, {"batch_invariant", true}});
  const Values a = random_values(rows * k_, 1, 0x1p-20);
  const Tensor b = input(kBFloat16, {n_, k_}, random_values(n_ * k_, 1, 0x1p-20));
  const auto last_row = [&](int64_t m) {
    const Tensor c = output(kFloat32, {m, n_});
    kernel({input(kBFloat16, {m, k_}, slice(a, (rows - m) * k_, m * k_)), b, kAbsent, c}, {{"M", m}});
    return slice(c.read(), (m - 1) * n_, n_);
  };
  const Values among_all = last_row(rows);
  for (int64_t m = 1; m < rows; m += m / 4 + 60) EXPECT_EQ(last_row(m), among_all) << m;
}

TEST_P(StdGemm, Swiglu) {
  const Kernel kernel = compile("std.gemm_swiglu", "gemm_swiglu", {{"N", n_}, {"K", k_}});
  for (const int64_t m : row_counts()) {
    const Product both(m, 2 * n_, k_, eighths);
    const Tensor c = output(kBFloat16, {m, n_});
    kernel({input(kBFloat16, {m, k_}, both.a), input(kBFloat16, {2 * n_, k_}, both.b), c}, {{"M", m}});
    const auto expected = [&](int64_t i, int64_t j) {
      return silu(both.c[2 * i * n_ + j]) * both.c[(2 * i + 1) * n_ + j];
    };
    EXPECT_TRUE(holds_rounded(c, tabulate(m, n_, expected), kBFloat16)) << m;
  }
}

TEST_P(StdGemm, Fp8ScaledByTensor) {
  for (const bool fast_accum : {false, true})
    expect_fp8("tensor", {INT32_MAX, INT32_MAX, INT32_MAX, {1}, {1}}, fast_accum);
}

TEST_P(StdGemm, Fp8ScaledByRow) { expect_fp8("row", {1, 1, INT32_MAX, {kFp8Rows}, {n_}}); }

TEST_P(StdGemm, Fp8ScaledByBlock) { expect_fp8("block", {1, 128, 128, {kFp8Rows, 3}, {(n_ + 127) / 128, 3}}); }

TEST_P(StdGemm, Int8) {
  const int64_t k = k_ + 8;
  const Kernel summing = compile("std.gemm_int8", "gemm_int8", {{"N", n_}, {"K", k}, {"out_dtype", kInt32}});
  const Kernel scaling = compile("std.gemm_int8", "gemm_int8", {{"N", n_}, {"K", k}});
  for (const int64_t m : row_counts()) {
    const Product product(m, n_, k, [](int64_t count) { return random_values(count, 127, 1); });
    const Tensor a = input(kInt8, {m, k}, product.a);
    const Tensor b = input(kInt8, {n_, k}, product.b);
    const Tensor sums = output(kInt32, {m, n_});
    summing({a, b, kAbsent, kAbsent, sums}, {{"M", m}});
    EXPECT_TRUE(sums.holds(product.c)) << m;

    const Values a_scales = random_scales(m);
    const Values b_scales = random_scales(n_);
    const Tensor c = output(kBFloat16, {m, n_});
    scaling({a, b, input(kFloat32, {m}, a_scales), input(kFloat32, {n_}, b_scales), c}, {{"M", m}});
    const auto scaled = [&](int64_t i, int64_t j) { return product.c[i * n_ + j] * a_scales[i] * b_scales[j]; };
    EXPECT_TRUE(c.holds(rounded(tabulate(m, n_, scaled), kBFloat16))) << m;
  }
}

TEST_P(StdGemm, W4A16) {
  expect_w4a16(kBFloat16, 384, 128);
  expect_w4a16(kFloat16, 160, 32);
}

TEST_P(StdGemm, W4A16WithSplitK) {
  expect_w4a16(kBFloat16, 768, 256, {{"tiling", "(8, 64, 256, 3, 128, False, 1, 8, 4)"}});
}

TILERT_TEST_ON_EVERY_DEVICE(StdGemm);
TILERT_TEST_ON_NVIDIA(StdGemm, "sim:sm_100a");
TILERT_TEST_ON_AMD(StdGemm, "sim:gfx942", "sim:gfx1100");

}  // namespace
}  // namespace tilert::device_test
