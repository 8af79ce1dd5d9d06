// Hand-written asynchrony gives its result on every device, and the simulator finds each mistake planted in it.

#include <gmock/gmock.h>

#include <bit>

#include "device.h"

namespace tilert::device_test {
namespace {

using testing::HasSubstr;

class Asynchrony : public DeviceTest {
 protected:
  void multiply(int64_t m, int64_t k, Defines defines = {}, int64_t offset = 0) const {
    const Product product(m, 64, k, [](int64_t count) { return random_values(count, 4, 1); });
    const Tensor c = output(kFloat32, {m, 64});
    defines.emplace("K", k);
    compile("hopper.py", "specialized_gemm",
            defines)({input(kFloat16, {m, k}, product.a, offset), input(kFloat16, {64, k}, product.b), c});
    EXPECT_TRUE(c.holds(product.c)) << m << " by " << k;
  }

  /// For a kernel from X to Y of one shape. `source` tells which element of X each of Y is.
  void move(const char* entry, const Shape& shape, const Defines& defines,
            const std::function<int64_t(int64_t)>& source, double added = 0, const Type& type = kFloat32) const {
    const int64_t count = shape[0] * (shape.size() > 1 ? shape[1] : 1);
    const Values x = random_values(count, 1000, 1);
    const Tensor y = output(type, shape);
    const Kernel kernel = compile("hopper.py", entry, defines);
    kernel({input(type, shape, x), y});
    EXPECT_TRUE(y.holds(tabulate(count, [&](int64_t at) { return x[source(at)] + added; }))) << kernel.name();
  }

  void round_trip(const Defines& defines = {}) const { move("tma_round_trip", {37, 64}, defines, std::identity(), 1); }
  void double_buffer(const Defines& defines = {}) const {
    move("double_buffer", {6, 128}, defines, [](int64_t at) { return at ^ 127; });
  }
  void by_hand(const Defines& defines = {}) const {
    move("by_hand", {64}, defines, [](int64_t at) { return 63 - at; });
  }
  void ring(const Defines& defines) const {
    move("ring", {8, 96}, defines, [](int64_t at) { return at / 384 * 384 + (at + 288) % 384; });
  }

  void gather(const Defines& defines = {}, int64_t offset = 0) const {
    const Values x = random_values(400, 1000, 1);
    const Values index = tabulate(16, [](int64_t i) { return i * 17 % 53 - 1; });
    const Tensor y = output(kFloat32, {8, 16});
    compile("hopper.py", "gather_rows", defines)({input(kFloat32, {50, 8}, x, offset), input(kInt32, {16}, index), y});
    EXPECT_TRUE(y.holds(tabulate(8, 16, [&](int64_t i, int64_t j) {
      return index[j] < 0 || index[j] >= 50 ? 0 : x[static_cast<size_t>(index[j]) * 8 + i];
    })));
  }
};

TEST_P(Asynchrony, WarpSpecializedGemm) {
  TILERT_NEEDS_SM(80);
  multiply(200, 168);
  multiply(1, 32);
  multiply(130, 96, {}, 1);
}
TEST_P(Asynchrony, TmaLoadAndStore) {
  TILERT_NEEDS_SM(80);
  round_trip();
}
TEST_P(Asynchrony, DoubleBufferedCopies) { double_buffer(); }
TEST_P(Asynchrony, BarriersByHand) { by_hand(); }
TEST_P(Asynchrony, CopiesOfEachThreadThatSignalABarrier) {
  TILERT_NEEDS_SM(80);
  gather();
  gather({}, 1);
}

TILERT_TEST_ON_EVERY_DEVICE(Asynchrony);
TILERT_TEST_ON_NVIDIA(Asynchrony);

class Clusters : public Asynchrony {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (!IsSkipped() && !has_clusters()) GTEST_SKIP() << "it needs clusters";
  }
};

TEST_P(Clusters, SendToEachOther) {
  ring({{"signals", true}});
  ring({{"signals", false}});
}

TEST_P(Clusters, Multicast) {
  for (const int mask : {0b1111, 0b1010}) {
    const auto source = [=](int64_t at) {
      const int64_t rank = at / 4096 * 2 + at / 64 % 2;
      const int64_t sender = (mask >> rank & 1) != 0 ? std::countr_zero<unsigned>(mask) : rank;
      return at + (sender / 2 - rank / 2) * 4096 + (sender % 2 - rank % 2) * 64;
    };
    move("multicast", {32, 256}, {{"mask", mask}}, source, 0, kFloat16);
  }
}

TEST_P(Clusters, EachBlockMultipliesItsOwnTiles) {
  const Product product(128, 128, 64, [](int64_t count) { return random_values(count, 4, 1); });
  const Values b = tabulate(64, 128, [&](int64_t k, int64_t n) { return product.b[n * 64 + k]; });
  const Tensor c = output(kFloat32, {128, 128});
  compile("hopper.py", "cluster_gemm")({input(kFloat16, {128, 64}, product.a), input(kFloat16, {64, 128}, b), c});
  EXPECT_TRUE(c.holds(product.c));
}

TILERT_TEST_ON(Clusters, "cpu", "sim:sm_90a", "cuda:0");
TILERT_TEST_ON_NVIDIA(Clusters);

class Mistakes : public Asynchrony {
 protected:
  static void expect_report(const std::string& mistake, const std::string& report,
                            const std::function<void(Defines)>& run) {
    const std::string quoted = "'" + mistake + "'";
    const std::optional<Failure> failure = failure_of([&] { run({{"mistake", quoted.c_str()}}); });
    ASSERT_TRUE(failure) << mistake;
    EXPECT_EQ(failure->code, TILERT_ERROR_KERNEL_FAULT) << failure->message;
    EXPECT_THAT(failure->message, HasSubstr(report));
    EXPECT_EQ(failure->line, line_of("hopper.py", "# " + mistake)) << failure->message;
  }
};

TEST_P(Mistakes, AStageIsReleasedUnderAWgmma) {
  expect_report("early release", "data race: a TMA load", [&](const Defines& defines) { multiply(128, 128, defines); });
}

TEST_P(Mistakes, AnMbarrierExpectsTooManyArrivals) {
  expect_report("arrivals", "128 of its 129 arrivals", [&](const Defines& defines) { multiply(128, 128, defines); });
}

TEST_P(Mistakes, ATmaLoadIsNotWaitedFor) {
  expect_report("no wait", "and a TMA load", [&](const Defines& defines) { round_trip(defines); });
}

TEST_P(Mistakes, ATileIsReusedUnderATmaStore) {
  expect_report("store in flight", "and a TMA store", [&](const Defines& defines) { round_trip(defines); });
}

TEST_P(Mistakes, AWaitLeavesTooManyCopiesPending) {
  expect_report("pending", "and a cp.async", [&](const Defines& defines) { double_buffer(defines); });
}

TEST_P(Mistakes, ACopyIsMisaligned) {
  expect_report("offset", "misaligned access", [&](const Defines& defines) { gather(defines); });
}

TEST_P(Mistakes, ABarrierIsForTooFew) {
  const auto run = [&](const Defines& defines) { by_hand(defines); };
  expect_report("number", "deadlock: thread 0 waits at a barrier that 32 of 64 threads reach", run);
  expect_report("mask", "invalid instruction: thread 0 runs a sync_warp", run);
  expect_report("warp only", "uninitialised read", run);
}

TILERT_TEST_ON(Mistakes, "sim:sm_90a");

}  // namespace
}  // namespace tilert::device_test
