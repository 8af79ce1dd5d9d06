#include <algorithm>
#include <complex>

#include "std_common.h"

namespace tilert::device_test {
namespace {

constexpr int64_t kPositions = 50;
const Values kTokenPositions{49, 0, 7, 8, 7};
const int64_t kTokens = std::ssize(kTokenPositions);

double angle(double position, int64_t pair, int64_t half) {
  return position * std::pow(10000, -static_cast<double>(pair) / static_cast<double>(half));
}

/// Turns the first `turned` heads of each token of x[tokens, heads, dim].
Values rotated(Values x, int64_t heads, int64_t turned, int64_t dim, int64_t half) {
  for (int64_t row = 0; row < kTokens * heads; ++row) {
    for (int64_t j = 0; j < half && row % heads < turned; ++j) {
      double& real = x[row * dim + j];
      double& imaginary = x[row * dim + half + j];
      const auto pair = std::complex(real, imaginary) * std::polar(1.0, angle(kTokenPositions[row / heads], j, half));
      real = pair.real();
      imaginary = pair.imag();
    }
  }
  return x;
}

class StdRope : public DeviceTest {
 protected:
  Tensor table(double (*function)(double), int64_t half) const {
    return input(kFloat32, {kPositions, half}, tabulate(kPositions, half, [&](int64_t position, int64_t pair) {
                   return function(angle(static_cast<double>(position), pair, half));
                 }));
  }

  void expect_rope(const Type& type, int64_t heads, int64_t dim, int64_t rotary_dim) const {
    const Kernel kernel =
        compile("std.rope", "rope", {{"heads", heads}, {"dim", dim}, {"rotary_dim", rotary_dim}, {"dtype", type}});
    const int64_t half = rotary_dim / 2;
    const Values x = random_values(kTokens * heads * dim, 2, 1.0 / 64);
    const Tensor out = output(type, {kTokens, heads, dim});
    kernel({input(type, {kTokens, heads, dim}, x), table(std::cos, half), table(std::sin, half),
            input(kInt32, {kTokens}, kTokenPositions), out});
    EXPECT_TRUE(holds_rounded(out, rotated(x, heads, heads, dim, half), type)) << kernel.name();
  }

  void expect_append(int64_t heads, int64_t kv_heads, int64_t dim, int64_t rotary_dim) const {
    constexpr int64_t kPages = 3;
    constexpr int64_t kPageSize = 5;
    const Values slots{14, 0, -1, 5, 4};
    const int64_t all_heads = heads + 2 * kv_heads;
    const Values qkv = random_values(kTokens * all_heads * dim, 2, 1.0 / 64);
    const Values turned = rotated(qkv, all_heads, heads + kv_heads, dim, rotary_dim / 2);

    const Shape cache{kPages, kv_heads, kPageSize, dim};
    Values keys = random_values(kPages * kv_heads * kPageSize * dim, 1, 1.0 / 64);
    Values values = random_values(std::ssize(keys), 1, 1.0 / 64);
    const Tensor q = output(kBFloat16, {kTokens, heads, dim});
    const Tensor k = input(kBFloat16, cache, keys);
    const Tensor v = input(kBFloat16, cache, values);
    const Kernel kernel = compile("std.rope", "append",
                                  {{"heads", heads}, {"kv_heads", kv_heads}, {"dim", dim}, {"rotary_dim", rotary_dim}});
    kernel({input(kBFloat16, {kTokens, all_heads, dim}, qkv), table(std::cos, rotary_dim / 2),
            table(std::sin, rotary_dim / 2), input(kInt32, {kTokens}, kTokenPositions), input(kInt32, {kTokens}, slots),
            q, k, v});

    Values queries;
    for (int64_t token = 0; token < kTokens; ++token) {
      const auto head_at = [&](int64_t head) { return turned.begin() + (token * all_heads + head) * dim; };
      queries.insert(queries.end(), head_at(0), head_at(heads));
      const auto slot = static_cast<int64_t>(slots[token]);
      for (int64_t head = 0; head < kv_heads && slot >= 0; ++head) {
        const int64_t place = ((slot / kPageSize * kv_heads + head) * kPageSize + slot % kPageSize) * dim;
        std::copy_n(head_at(heads + head), dim, &keys[place]);
        std::copy_n(head_at(heads + kv_heads + head), dim, &values[place]);
      }
    }
    EXPECT_TRUE(holds_rounded(q, queries, kBFloat16)) << kernel.name();
    EXPECT_TRUE(holds_rounded(k, keys, kBFloat16)) << kernel.name();
    EXPECT_TRUE(v.holds(values)) << kernel.name();
  }
};

TEST_P(StdRope, TurnsWholeHeads) {
  expect_rope(kBFloat16, 32, 128, 128);
  expect_rope(kFloat32, 7, 10, 10);
}

TEST_P(StdRope, TurnsPartOfEachHead) { expect_rope(kFloat16, 28, 80, 32); }

TEST_P(StdRope, AppendsToTheCacheAndLeavesTheRestOfIt) {
  expect_append(32, 8, 128, 128);
  expect_append(3, 1, 64, 16);
}

TILERT_TEST_ON_EVERY_DEVICE(StdRope);
TILERT_TEST_ON_NVIDIA(StdRope);
TILERT_TEST_ON_AMD(StdRope, "sim:gfx942");

}  // namespace
}  // namespace tilert::device_test
