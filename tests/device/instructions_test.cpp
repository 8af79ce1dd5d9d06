#include <cmath>

#include "device.h"

namespace tilert::device_test {
namespace {

Values small_integers(int64_t count) { return random_values(count, 3, 1); }

class Instructions : public DeviceTest {
 protected:
  void expect_emitter(const Type& type, const Type& sum, bool a_transposed, bool b_transposed, int warp_n) const {
    const int64_t n = 2L * warp_n;
    const Product product(64, n, 128, [&](int64_t count) {
      Values values = small_integers(count);
      for (double& value : values) value = &type == &kUInt8 ? 60 * std::abs(value) : value;
      return values;
    });
    const Kernel kernel = compile("instructions.py", "emitter_gemm",
                                  {{"dtype", type},
                                   {"accum_dtype", sum},
                                   {"a_transposed", a_transposed},
                                   {"b_transposed", b_transposed},
                                   {"warp_n", warp_n}});
    const Tensor c = output(sum, {64, n});
    kernel({a_transposed ? input(type, {128, 64}, transposed(product.a, 64, 128)) : input(type, {64, 128}, product.a),
            b_transposed ? input(type, {n, 128}, product.b) : input(type, {128, n}, transposed(product.b, n, 128)), c});
    EXPECT_TRUE(c.holds(product.c)) << kernel.name();
  }
};

TEST_P(Instructions, TheEmitterMultipliesEachTypeEitherWayRound) {
  TILERT_NEEDS_SM(80);
  expect_emitter(kFloat16, kFloat32, false, true, 16);
  expect_emitter(kBFloat16, kFloat32, true, false, 32);
  expect_emitter(kFloat16, kFloat16, false, false, 8);
  expect_emitter(kInt8, kInt32, true, true, 16);
  expect_emitter(kUInt8, kInt32, false, true, 16);
  expect_emitter(kFloat32, kFloat32, false, false, 16);
}

TEST_P(Instructions, OneTileByHand) {
  TILERT_NEEDS_SM(80);
  const Product product(16, 16, 16, small_integers);
  const Tensor c = output(kFloat32, {16, 16});
  compile("instructions.py",
          "one_tile")({input(kFloat16, {16, 16}, product.a), input(kFloat16, {16, 16}, product.b), c});
  EXPECT_TRUE(c.holds(product.c));
}

TILERT_TEST_ON_EVERY_DEVICE(Instructions);
TILERT_TEST_ON_NVIDIA(Instructions);

class HopperInstructions : public HopperTest {};

TEST_P(HopperInstructions, TransposeThroughRegisters) {
  const Values x = tabulate(256, std::identity());
  const Tensor y = output(kFloat16, {16, 16});
  compile("instructions.py", "transpose")({input(kFloat16, {16, 16}, x), y});
  EXPECT_TRUE(y.holds(transposed(x, 16, 16)));
}

TILERT_TEST_ON(HopperInstructions, "cpu", "sim:sm_90a", "cuda:0");
TILERT_TEST_ON_NVIDIA(HopperInstructions);

}  // namespace
}  // namespace tilert::device_test
