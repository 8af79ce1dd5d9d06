#include <algorithm>

#include "std_common.h"

namespace tilert::device_test {
namespace {

class StdGrouped : public DeviceTest {
 protected:
  /// Three rows before the first group and five after the last belong to none.
  void expect_grouped(const std::vector<int64_t>& counts, int64_t n, int64_t k, Defines defines = {}) const {
    const int64_t groups = std::ssize(counts);
    Values starts{3};
    for (const int64_t count : counts) starts.push_back(starts.back() + static_cast<double>(count));
    const int64_t m = static_cast<int64_t>(starts.back()) + 5;
    // Every row times every group's weights. Sums of such small multiples of 1/8 are exact in float32.
    const Product all(m, groups * n, k, [](int64_t count) { return random_values(count, 1, 1.0 / 8); });
    const Values expected = tabulate(m, n, [&](int64_t row, int64_t column) {
      const int64_t group = std::ranges::upper_bound(starts, row) - starts.begin() - 1;
      return group < 0 || group == groups ? NAN : all.c[(row * groups + group) * n + column];
    });

    defines.insert({{"groups", groups}, {"N", n}, {"K", k}});
    const Kernel kernel = compile("std.gemm_grouped", "gemm_grouped", defines);
    const Tensor c = output(kBFloat16, {m, n});
    kernel({input(kBFloat16, {m, k}, all.a), input(kBFloat16, {groups, n, k}, all.b),
            input(kInt32, {groups + 1}, starts), c});
    EXPECT_TRUE(c.holds(rounded(expected, kBFloat16))) << kernel.name();
  }
};

TEST_P(StdGrouped, GroupsOfAnySize) {
  expect_grouped({0, 1, 130, 0, 0, 128, on_gpu() ? 1500 : 17, 0}, on_gpu() ? 1032 : 264, on_gpu() ? 1000 : 136);
}

TEST_P(StdGrouped, OneGroupOfOddExtents) { expect_grouped({70}, 33, 45); }

TEST_P(StdGrouped, FewRowsForEachOfManyGroups) {
  expect_grouped({2, 0, 1, 17, 0, 0, 3, 16, 1, 0, 5}, 72, 200, {{"tiling", "(16, 128, 64, 3, 128, 2)"}});
}

TILERT_TEST_ON_EVERY_DEVICE(StdGrouped);
TILERT_TEST_ON_NVIDIA(StdGrouped, "sim:sm_120a");
TILERT_TEST_ON_AMD(StdGrouped, "sim:gfx942");

}  // namespace
}  // namespace tilert::device_test
