#include <algorithm>
#include <array>

#include "device.h"

namespace tilert::device_test {
namespace {

class Language : public DeviceTest {};

Values scanned(Values x, int64_t rows, int64_t columns, int dim, bool reverse, bool is_max) {
  if (reverse) std::ranges::reverse(x);
  for (int64_t i = 0; i < rows * columns; ++i) {
    if ((dim == 0 ? i / columns : i % columns) == 0) continue;
    const double before = x[i - (dim == 0 ? columns : 1)];
    x[i] = is_max ? std::max(x[i], before) : x[i] + before;
  }
  if (reverse) std::ranges::reverse(x);
  return x;
}

TEST_P(Language, Scans) {
  int variant = 0;
  for (const char* scope : {"shared", "fragment", "local"}) {
    for (const auto [rows, columns, dim] : {std::array{1, 1000, 1}, {17, 5, 0}, {3, 16, 1}, {50, 2, 0}, {1, 7, 0}}) {
      const bool reverse = ++variant % 2 == 0;
      const bool is_max = variant % 3 == 0;
      const Kernel kernel = compile("language.py", "scan",
                                    {{"rows", rows},
                                     {"columns", columns},
                                     {"dim", dim},
                                     {"reverse", reverse},
                                     {"op", is_max ? "cummax" : "cumsum"},
                                     {"scope", scope},
                                     {"in_place", variant % 4 < 2}});
      const Values x = random_values(int64_t{rows} * columns, 127, 1);
      const Tensor y = output(kFloat32, {rows, columns});
      kernel({input(kFloat32, {rows, columns}, x), y});
      EXPECT_TRUE(y.holds(scanned(x, rows, columns, dim, reverse, is_max))) << kernel.name();
    }
  }
}

TEST_P(Language, ReducersCountEachContributionOnce) {
  for (const auto [rows, columns, threads] : {std::array{16, 64, 128}, {5, 3, 128}, {7, 50, 96}, {1, 1, 32}}) {
    const Values x = random_values(int64_t{3} * rows * columns, 127, 1);
    std::array expected{Values(rows, 5), Values(columns, -1000), Values(7), Values(1)};
    for (int i = 0; i < std::ssize(x); ++i) {
      expected[0][i / columns % rows] += x[i];
      expected[1][i % columns] = std::max(expected[1][i % columns], x[i]);
      expected[2][(static_cast<int>(x[i]) + 700) % 7] += x[i];
      expected[3][0] += x[i] * x[i];
    }
    const std::array results{output(kFloat32, {rows}), output(kInt32, {columns}), output(kInt32, {7}),
                             output(kInt32, {1})};
    const Kernel kernel =
        compile("language.py", "reducers", {{"rows", rows}, {"columns", columns}, {"threads", threads}});
    kernel({input(kInt32, {int64_t{3} * rows, columns}, x), results[0], results[1], results[2], results[3]});
    for (size_t i = 0; i < results.size(); ++i)
      EXPECT_TRUE(results[i].holds(expected[i])) << kernel.name() << ": " << i;
  }
}

TEST_P(Language, ViewsOfAnotherTypeShowTheSameBytes) {
  // No byte is large enough to make a NaN.
  std::vector<std::byte> bytes;
  for (const double value : random_values(1024, 50, 1)) bytes.push_back(static_cast<std::byte>(value + 50));
  const auto as = [&](const Type& type) {
    return tabulate(8192 / type.dtype.bits, [&](int64_t i) { return type.decode(&bytes[i * type.bytes()]); });
  };
  const auto shape = [](const Type& type) { return Shape{4, 2048 / type.dtype.bits}; };
  for (const char* scope : {"read", "write", "shared", "fragment", "local"}) {
    for (const auto& [source, target] : {std::pair{&kUInt8, &kFloat32}, {&kInt32, &kFloat16}, {&kFloat32, &kInt32}}) {
      const Kernel kernel =
          compile("language.py", "retype", {{"source", *source}, {"target", *target}, {"scope", scope}});
      const Tensor y = output(*target, shape(*target));
      kernel({input(*source, shape(*source), as(*source), 1), y});
      EXPECT_TRUE(y.holds(as(*target))) << kernel.name();
    }
  }
}

TEST_P(Language, TensorsAtLoadedAddressesAreGuardedAndMayBeUnaligned) {
  const Values x = random_values(40, 127, 1);
  const Values z = random_values(90, 127, 1);
  const Tensor pool = input(kFloat32, {90}, z);
  const std::array<int64_t, 2> starts{1, 50};
  const std::array addresses{static_cast<float*>(pool.data()) + starts[0],
                             static_cast<float*>(pool.data()) + starts[1]};
  const Tensor table = output(kInt32, {4});
  check(tilert_device_copy(device(), table.data(), addresses.data(), sizeof(addresses), 0));
  const Shape two{2};
  const tilert_tensor pointers = describe_tensor(device(), table.data(), {"int64", {kInt32.dtype.code, 64, 1}}, two);
  const Tensor y = output(kFloat32, {2, 40});
  compile("language.py", "pointers")({input(kFloat32, {40}, x), {.tensor = &pointers}, y, pool});
  EXPECT_TRUE(y.holds(tabulate(2, 40, [&](int64_t b, int64_t i) { return x[i] + (i < 37 ? z[starts[b] + i] : 0); })));
}

TEST_P(Language, SlicesAreVectorsOfOneThread) {
  const Values x = random_values(256, 127, 1);
  const Tensor y = output(kInt32, {32, 12});
  compile("language.py", "slices")({input(kInt32, {32, 8}, x), y});
  EXPECT_TRUE(y.holds(tabulate(32, 12, [&](int64_t t, int64_t j) {
    return j >= 8 && t % 2 == 1 ? 0 : x[t * 8 + std::array{0, 0, 1, 2, 1, 3, 5, 7, 4, 5, 6, 7}[j]];
  })));
}

TEST_P(Language, PersistentBlocksVisitTilesInPanels) {
  const Values panels_of_two_columns{0, 1, 6, 7, 12, 2, 3, 8, 9, 13, 4, 5, 10, 11, 14};
  const Tensor order = output(kInt32, {3, 5});
  compile("language.py", "schedule", {{"m", 3}, {"n", 5}, {"swizzle", 2}, {"column_major", true}})({order});
  EXPECT_TRUE(order.holds(panels_of_two_columns));
  compile("language.py", "schedule", {{"m", 3}, {"n", 5}, {"swizzle", 2}, {"column_major", false}})({order});
  EXPECT_TRUE(order.holds({0, 2, 4, 6, 8, 1, 3, 5, 7, 9, 10, 11, 12, 13, 14}));
  compile("language.py", "persistent")({order});
  EXPECT_TRUE(order.holds(panels_of_two_columns));
}

TEST_P(Language, PatchesOfAnImageArePaddedWithZeros) {
  const Values image = random_values(180, 127, 1);
  const Tensor patches = output(kFloat32, {24, 32});
  compile("language.py", "patches")({input(kFloat32, {2, 5, 6, 3}, image), patches});
  EXPECT_TRUE(patches.holds(tabulate(24, 32, [&](int64_t row, int64_t column) {
    const int64_t y = row / 3 % 3 * 2 + column / 9 - 1;
    const int64_t x = row % 3 * 2 + column / 3 % 3 - 1;
    const bool is_inside = row < 18 && column < 27 && y >= 0 && y < 5 && x >= 0 && x < 6;
    return is_inside ? image[((row / 9 * 5 + y) * 6 + x) * 3 + column % 3] : 0;
  })));
}

TEST_P(Language, EachThreadHasItsOwnControlFlow) {
  const Tensor steps = output(kInt32, {32});
  const Tensor odd_sum = output(kInt32, {32});
  compile("language.py", "collatz")({steps, odd_sum});
  EXPECT_TRUE(steps.holds(tabulate(32, [](int64_t t) {
    double count = 0;
    for (int64_t n = t + 1; n != 1; n = n % 2 == 0 ? n / 2 : 3 * n + 1) ++count;
    return count;
  })));
  // The first k odd numbers add up to k squared.
  EXPECT_TRUE(odd_sum.holds(tabulate(32, [](int64_t t) {
    const int64_t odd_numbers = t / 2 + 1;
    return static_cast<double>(std::max<int64_t>(odd_numbers * odd_numbers - 1 - 3, 0));
  })));
}

TILERT_TEST_ON_EVERY_DEVICE(Language);
TILERT_TEST_ON_NVIDIA(Language);
TILERT_TEST_ON_AMD(Language);

}  // namespace
}  // namespace tilert::device_test
