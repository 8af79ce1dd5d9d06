#include <gmock/gmock.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "device.h"

namespace tilert::device_test {
namespace {

class Threads : public DeviceTest {};

/// Of the lanes in the warp of `thread`.
int32_t lanes_where(int64_t thread, const std::function<bool(int64_t)>& holds) {
  uint32_t lanes = 0;
  for (int lane = 0; lane < 32; ++lane) lanes |= holds(thread / 32 * 32 + lane) ? 1U << lane : 0;
  return static_cast<int32_t>(lanes);
}

TEST_P(Threads, Shuffle) {
  const Values x = random_values(64, 3, 1);
  const Values expected = tabulate(8, 64, [&](int64_t row, int64_t t) {
    const auto warp = x.begin() + t / 32 * 32;
    return std::array{warp[3],
                      x[t ^ 5],
                      x[t % 8 < 2 ? t : t - 2],
                      x[t % 16 > 12 ? t : t + 3],
                      x[t / 4 * 4 + (t + 1) % 4],
                      std::accumulate(warp, warp + 32, 0.0),
                      *std::max_element(warp, warp + 32),
                      t % 2 == 1 ? x[t ^ 2] : -1}[row];
  });
  for (const char* dtype : {"int8", "float16", "int32", "float64"}) {
    const Tensor y = output(kInt32, {8, 64});
    compile("threads.py", "shuffles", {{"dtype", dtype}})({input(kInt32, {64}, x), y});
    EXPECT_TRUE(y.holds(expected)) << dtype;
  }
}

TEST_P(Threads, Vote) {
  if (on_amd() && !GetParam().starts_with("sim:gfx1")) GTEST_SKIP() << "a vote may span 64 threads";
  const auto value = [](int64_t t) { return t == 40 ? 7 : t * t % 5; };
  const Tensor y = output(kInt32, {10, 64});
  compile("threads.py", "votes")({input(kInt32, {64}, tabulate(64, value)), y});
  EXPECT_TRUE(y.holds(tabulate(10, 64, [&](int64_t row, int64_t t) {
    const uint32_t odd = lanes_where(t, [&](int64_t other) { return value(other) % 2 == 1; });
    uint32_t later = odd >> t % 32 << t % 32;
    later &= later - 1;
    return std::array<int32_t, 10>{static_cast<int32_t>(odd),
                                   t >= 32,
                                   t < 32,
                                   lanes_where(
                                       t, [&](int64_t other) { return value(other) == value(t); }),
                                   t < 32 ? -1 : 0,
                                   25,
                                   2,
                                   std::countr_zero(odd) + 1,
                                   later == 0 ? -1 : std::countr_zero(later),
                                   (t % 32 == 0) + 2 * (t == 0)}[row];
  })));
}

TEST_P(Threads, ReduceAlongEitherAxisOfAnyBlock) {
  for (const auto& [width, height] : {std::pair{32, 4}, {8, 6}, {128, 2}, {12, 5}}) {
    const Values x = random_values(int64_t{width} * height, 100, 1);
    for (const int axis : {0, 1}) {
      const Tensor y = output(kInt32, {height, width});
      const Kernel kernel = compile("threads.py", "allreduce", {{"width", width}, {"height", height}, {"axis", axis}});
      kernel({input(kInt32, {height, width}, x), y});
      EXPECT_TRUE(y.holds(tabulate(height, width, [&, width = width](int64_t row, int64_t column) {
        double sum = 0;
        for (int64_t at = 0; at < std::ssize(x); ++at) {
          if (at % width != 1 && (axis == 0 ? at / width == row : at % width == column)) sum += x[at];
        }
        return sum;
      }))) << kernel.name();
    }
  }
}

TEST_P(Threads, HandOverAtNumberedBarriers) {
  if (on_amd()) GTEST_SKIP() << "AMD has no numbered barriers";
  const Values x = random_values(160, 1000, 1);
  const Tensor y = output(kInt32, {5, 32});
  compile("threads.py", "relay")({input(kInt32, {5, 32}, x), y});
  EXPECT_TRUE(y.holds(tabulate(160, [&](int64_t at) { return x[at ^ 31]; })));
}

TEST_P(Threads, MeetAcrossTheGrid) {
  if (on_amd()) GTEST_SKIP() << "AMD has no barrier for the grid";
  const Values x = random_values(256, 1000, 1);
  const Tensor y = output(kInt32, {4, 64});
  compile("threads.py", "rotate_grid")({input(kInt32, {4, 64}, x), y});
  EXPECT_TRUE(y.holds(tabulate(4, 64, [&](int64_t row, int64_t i) { return x[(row + 3) % 4 * 64 + 63 - i] + 3; })));
}

TEST_P(Threads, WaitForAnEarlierBlock) {
  const Values x = random_values(192, 1000, 1);
  const Tensor y = output(kInt32, {6, 32});
  compile("threads.py", "chain")({input(kInt32, {6, 32}, x), input(kInt32, {6}, Values(6)), y});
  Values expected = x;
  for (size_t at = 32; at < x.size(); ++at) expected[at] += expected[(at - 32) ^ 31];
  EXPECT_TRUE(y.holds(expected));
}

TEST_P(Threads, SpinOnAnotherWarp) {
  const Tensor y = output(kInt32, {32});
  compile("threads.py", "hand_over")({input(kInt32, {32}, tabulate(32, [](int64_t i) { return i + 1; })), y});
  EXPECT_TRUE(y.holds(tabulate(32, [](int64_t i) { return 32 - i; })));
}

TEST_P(Threads, WaitForThePreviousLaunch) {
  const Values x = random_values(64, 1000, 1);
  const Tensor y = output(kInt32, {64});
  const Kernel kernel = compile("threads.py", "two_launches");
  const auto workspace = allocate(device(), 256);
  const Tensor given = input(kInt32, {64}, x);
  kernel.launch({given, y}, {.workspace = workspace.get(), .workspace_bytes = 256, .flags = TILERT_LAUNCH_DEPENDENT});
  EXPECT_TRUE(y.holds(tabulate(64, [&](int64_t i) { return 2 * x[63 - i]; })));
}

/// The figures are those of cuRAND's own generators, run on the host.
TEST_P(Threads, DrawCurandsNumbers) {
  const auto expect = [&](const char* generator, const Values& expected_words, const Values& expected_reals) {
    const Tensor words = output(kInt32, {2, 7});
    const Tensor reals = output(kFloat32, {2, 7});
    compile("threads.py", "random", {{"generator", generator}})({words, reals});
    EXPECT_TRUE(words.holds(expected_words)) << generator;
    EXPECT_TRUE(reals.holds(expected_reals, 5e-7)) << generator;
  };
  expect("curandStatePhilox4_32_10_t",
         {-269083476, 1346313314, 1792721822, -1689334281, -471006414, 1694286176, 989179048, -2023898540, -1461859693,
          -1652573640, 1314914284, 1300139291, -945459778, 1888548420},
         {0.365861446, 0.738053024, 0.791749062, 0.45075724, 0.948360741, 1.20992415, -0.727383792, 0.968345165,
          0.0623952895, 0.814289169, 0.646116452, -1.23645115, -0.633365827, -1.94818783});
  expect("curandStateXORWOW_t",
         {1772402321, 666801368, -1138264394, 1472316309, 1373855426, 1572614512, 545805526, 228226949, 770526977,
          -103218139, -671994793, -854206945, -1526420950, 1926806900},
         {0.0926937982, -0.230041862, 0.118893836, 0.755590507, -0.0604982786, 2.09700154, -0.673762143, 0.0351362117,
          0.538735747, 0.797916141, -0.677619618, -0.100691766, 0.212993837, -1.35606062});
  expect("curandStateMRG32k3a_t",
         {-2127272644, -1127353819, -2085610682, -547149175, -1843942311, -2094951046, 264203832, 1777548161, 713780165,
          1911597629, 1297504124, -75194827, 1695726522, -1837827656},
         {0.074417159, 0.267384887, 0.345403846, 0.0614538961, 0.324483871, 1.3389958, -0.688810289, 0.226043552,
          0.5795964, 0.899871972, -0.875772092, -0.223112851, 1.06088472, -1.09971273});
}

TEST_P(Threads, Print) {
  const Kernel kernel = compile("threads.py", "printing");
  testing::internal::CaptureStdout();
  kernel({input(kFloat32, {2}, {-3, 0.25})});
  const std::string tile = "msg='buffer<tile, float32>' BlockIdx=(0, 0, 0), ThreadIdx=(0, 0, 0): buffer=tile, ";
  using testing::HasSubstr;
  EXPECT_THAT(testing::internal::GetCapturedStdout(),
              testing::AllOf(HasSubstr(tile + "index=0, dtype=float32 value=-3.000000\n"),
                             HasSubstr(tile + "index=1, dtype=float32 value=0.250000\n"),
                             HasSubstr("msg='100%' BlockIdx=(0, 0, 0), ThreadIdx=(3, 1, 0): dtype=int8 value=-3\n")));
}

TILERT_TEST_ON_EVERY_DEVICE(Threads);
TILERT_TEST_ON_NVIDIA(Threads);
TILERT_TEST_ON_AMD(Threads, "sim:gfx942");

}  // namespace
}  // namespace tilert::device_test
