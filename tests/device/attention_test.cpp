#include "device.h"

namespace tilert::device_test {
namespace {

class Attention : public DeviceTest {
 protected:
  void expect_attention(const Type& type, int64_t dim, bool causal, Defines tiling) const {
    constexpr int64_t kHeads = 2;
    tiling.insert({{"heads", kHeads}, {"dim", dim}, {"causal", causal}, {"dtype", type}});
    const Kernel kernel = compile("attention.py", "attention", tiling);
    // The weights and the result are each rounded once, and no value exceeds 1.
    const double tolerance = 2 * (&type == &kFloat16 ? 0x1p-11 : 0x1p-8);
    for (const int64_t length : {1, 17, 128, on_gpu() ? 1000 : 333}) {
      const Shape shape{length, kHeads, dim};
      // Scores this far apart give a few keys most of the weight, so that losing one of them shows.
      const Values q = random_values(length * kHeads * dim, 4, 1.0 / 16);
      const Values k = random_values(length * kHeads * dim, 2, 1.0 / 16);
      const Values v = random_values(length * kHeads * dim, 1, 1.0 / 16);
      const Tensor y = output(type, shape);
      kernel({input(type, shape, q), input(type, shape, k), input(type, shape, v), y});
      EXPECT_TRUE(y.holds(attention(q, k, v, kHeads, dim, causal), tolerance)) << kernel.name() << " at " << length;
    }
  }
};

TEST_P(Attention, OneWarpGroup) {
  expect_attention(kFloat16, 64, false, {{"block_M", 64}, {"block_N", 64}, {"stages", 2}, {"threads", 128}});
}

TEST_P(Attention, CausalOnTwoWarpGroups) {
  expect_attention(kBFloat16, 128, true, {{"block_M", 128}, {"block_N", 64}, {"stages", 2}, {"threads", 256}});
}

TEST_P(Attention, WithoutAPipeline) {
  expect_attention(kFloat16, 96, true, {{"block_M", 128}, {"block_N", 32}, {"stages", 0}, {"threads", 128}});
}

TEST_P(Attention, WithRowsSharedAmongWarps) {
  expect_attention(
      kFloat16, 64, false,
      {{"block_M", 64}, {"block_N", 128}, {"stages", 1}, {"threads", 256}, {"policy", "T.GemmWarpPolicy.FullCol"}});
}

TILERT_TEST_ON_EVERY_DEVICE(Attention);
TILERT_TEST_ON_NVIDIA(Attention, "sim:sm_75", "sim:sm_100a", "sim:sm_120a");
TILERT_TEST_ON_AMD(Attention, "sim:gfx950", "sim:gfx1201");

}  // namespace
}  // namespace tilert::device_test
