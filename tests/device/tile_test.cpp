#include <algorithm>
#include <array>

#include "device.h"

namespace tilert::device_test {
namespace {

struct Extents {
  int64_t rows;
  int64_t columns;
};
constexpr std::array<Extents, 7> kMatrices{{{1, 1}, {17, 17}, {64, 128}, {70, 208}, {1000, 3}, {3, 4104}, {33, 1001}}};

struct Tiling {
  int rows;
  int columns;
  int threads;

  Defines with(Defines defines) const {
    defines.insert({{"block_M", rows}, {"block_N", columns}, {"threads", threads}});
    return defines;
  }
};
constexpr std::array<Tiling, 4> kTilings{{{32, 64, 128}, {1, 512, 256}, {24, 40, 96}, {7, 13, 32}}};

class Tiles : public DeviceTest {
 protected:
  /// Runs `test` on random integers that every type holds, for each of kMatrices.
  static void for_each_matrix(const Kernel& kernel,
                              const std::function<testing::AssertionResult(int64_t, int64_t, const Values&)>& test) {
    for (const auto [rows, columns] : kMatrices) {
      EXPECT_TRUE(test(rows, columns, random_values(rows * columns, 127, 1)))
          << kernel.name() << " at " << rows << " by " << columns;
    }
  }

  void expect_reductions(int dim, const char* scope) const {
    for (const Tiling tiling : kTilings) {
      const Kernel kernel = compile("tiles.py", "sum_and_max", tiling.with({{"dim", dim}, {"scope", scope}}));
      for_each_matrix(kernel, [&](int64_t rows, int64_t columns, const Values& x) {
        const int64_t kept = dim == 1 ? rows : columns;
        Values sums(kept);
        Values peaks(kept);
        for (int64_t i = 0; i < rows * columns; ++i) {
          const int64_t at = dim == 1 ? i / columns : i % columns;
          sums[at] += x[i];
          peaks[at] = std::max(peaks[at], x[i]);
        }
        const Tensor sum = output(kFloat32, {kept});
        const Tensor max = output(kFloat32, {kept});
        kernel({input(kFloat32, {rows, columns}, x), sum, max});
        const testing::AssertionResult summed = sum.holds(sums);
        return summed ? max.holds(peaks) : summed;
      });
    }
  }
};

TEST_P(Tiles, ScaleAndAddInPlace) {
  for (const auto& [type, tile, threads] :
       {std::tuple{&kFloat32, 1024, 128}, {&kFloat16, 2048, 256}, {&kBFloat16, 100, 96}, {&kFloat32, 8, 1}}) {
    const Kernel kernel =
        compile("tiles.py", "scale_and_add", {{"dtype", *type}, {"tile", tile}, {"threads", threads}});
    for (const int64_t count : {0, 1, 17, 1000, 4104}) {
      for (const int64_t offset : {0, 1}) {
        const Values x = random_values(count, 127, 1);
        const Values before = random_values(count, 127, 1);
        const Tensor y = input(*type, {count}, before);
        kernel({input(*type, {count}, x, offset), y, {.kind = TILERT_ARGUMENT_REAL, .real = 0.375}});
        EXPECT_TRUE(y.holds(rounded(tabulate(count, [&](int64_t i) { return before[i] + x[i] * 0.375; }), *type)))
            << kernel.name() << " at " << count << ", offset " << offset;
      }
    }
  }
}

TEST_P(Tiles, ARowBroadcastOverAFragment) {
  for (const Tiling tiling : kTilings) {
    const Kernel kernel = compile("tiles.py", "bias_and_relu", tiling.with({}));
    for_each_matrix(kernel, [&](int64_t rows, int64_t columns, const Values& x) {
      const Values bias = random_values(columns, 64, 1.0 / 64);
      const Tensor y = output(kBFloat16, {rows, columns});
      kernel({input(kFloat16, {rows, columns}, x), input(kFloat32, {columns}, bias), y});
      const auto relu = [&](int64_t i) { return std::max(x[i] + bias[i % columns], 0.0); };
      return y.holds(rounded(tabulate(rows * columns, relu), kBFloat16));
    });
  }
}

TEST_P(Tiles, CopiesBetweenEveryScope) {
  const std::array types{&kFloat16, &kInt8, &kFloat32};
  size_t turn = 0;
  for (const char* first : {"shared", "fragment"}) {
    for (const char* second : {"shared", "fragment"}) {
      for (const Tiling tiling : kTilings) {
        const Type& type = *types[turn++ % types.size()];
        const Kernel kernel =
            compile("tiles.py", "copy", tiling.with({{"dtype", type}, {"first", first}, {"second", second}}));
        for_each_matrix(kernel, [&](int64_t rows, int64_t columns, const Values& x) {
          const Tensor y = output(type, {rows, columns});
          kernel({input(type, {rows, columns}, x), y});
          return y.holds(x);
        });
      }
    }
  }
}

TEST_P(Tiles, Transpose) {
  for (const char* scope : {"shared", "fragment"}) {
    for (const Tiling tiling : kTilings) {
      const Kernel kernel = compile("tiles.py", "transpose", tiling.with({{"scope", scope}}));
      for_each_matrix(kernel, [&](int64_t rows, int64_t columns, const Values& x) {
        const Tensor y = output(kFloat16, {columns, rows});
        kernel({input(kFloat16, {rows, columns}, x), y});
        return y.holds(transposed(x, rows, columns));
      });
    }
  }
}

TEST_P(Tiles, ACopyFromBeforeTheTensorReadsZeros) {
  const Kernel kernel = compile("tiles.py", "pad");
  for_each_matrix(kernel, [&](int64_t rows, int64_t columns, const Values& x) {
    const Tensor y = output(kFloat32, {rows + 4, columns + 6});
    kernel({input(kFloat32, {rows, columns}, x), y});
    return y.holds(tabulate(rows + 4, columns + 6, [&](int64_t i, int64_t j) {
      return i >= 2 && i < rows + 2 && j >= 3 && j < columns + 3 ? x[(i - 2) * columns + j - 3] : 0;
    }));
  });
}

TEST_P(Tiles, ReduceTheRowsOfAFragment) { expect_reductions(1, "fragment"); }
TEST_P(Tiles, ReduceTheColumnsOfAFragment) { expect_reductions(0, "fragment"); }
TEST_P(Tiles, ReduceTheRowsOfASharedTile) { expect_reductions(1, "shared"); }
TEST_P(Tiles, ReduceTheColumnsOfASharedTile) { expect_reductions(0, "shared"); }

TEST_P(Tiles, Softmax) {
  constexpr int64_t kRows = 19;
  for (const auto [block_rows, width, threads] : {Tiling{8, 1, 32}, {4, 17, 128}, {2, 1000, 128}, {1, 4104, 384}}) {
    const Kernel kernel =
        compile("tiles.py", "softmax", {{"width", width}, {"block_M", block_rows}, {"threads", threads}});
    // All far below zero, so that padding would win a maximum that it entered.
    Values x = random_values(kRows * width, 8, 1.0 / 64);
    for (double& value : x) value -= 200;
    const Tensor y = output(kFloat32, {kRows, width});
    kernel({input(kFloat32, {kRows, width}, x), y});
    EXPECT_TRUE(y.holds(softmax_of_rows(x, width), 1e-6)) << kernel.name();
  }
}

TEST_P(Tiles, TwoLaunchesShareAWorkspace) {
  const Kernel kernel = compile("tiles.py", "reverse_through_workspace");
  for (const int64_t count : {1, 17, 1000, 4104}) {
    const Values x = random_values(count, 1e6, 1);
    const Tensor y = output(kInt32, {count});
    kernel({input(kInt32, {count}, x), y}, {{"columns", count}});
    EXPECT_TRUE(y.holds(tabulate(count, [&](int64_t i) { return 2 * x[count - 1 - i]; }))) << count;
  }
}

TEST_P(Tiles, FourBitTilesInAPipeline) {
  for (const Tiling tiling : {Tiling{16, 256, 128}, {8, 64, 32}, {8, 96, 64}, {1, 1024, 64}, {5, 24, 32}}) {
    const Kernel kernel = compile("tiles.py", "add_nibble_tiles", tiling.with({}));
    for (const auto [rows, columns] : {Extents{19, 1120}, {3, 70}}) {
      const auto nibble = [](int64_t at) { return (at * 7 + at / 13) % 16; };
      const Values bytes =
          tabulate(rows * columns / 2, [&](int64_t at) { return nibble(2 * at) + 16 * nibble(2 * at + 1); });
      Values sums(rows * tiling.columns);
      for (int64_t at = 0; at < rows * columns; ++at)
        sums[at / columns * tiling.columns + at % columns % tiling.columns] += static_cast<double>(nibble(at));
      const Tensor y = output(kInt32, {rows, tiling.columns});
      kernel({input(kUInt8, {rows, columns / 2}, bytes), y});
      EXPECT_TRUE(y.holds(sums)) << kernel.name() << " at " << rows << " by " << columns;
    }
  }
}

TILERT_TEST_ON_EVERY_DEVICE(Tiles);
TILERT_TEST_ON_NVIDIA(Tiles);
TILERT_TEST_ON_AMD(Tiles);

}  // namespace
}  // namespace tilert::device_test
