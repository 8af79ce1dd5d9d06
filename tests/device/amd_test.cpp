#include <gmock/gmock.h>

#include <array>

#include "device.h"

namespace tilert::device_test {
namespace {

using testing::HasSubstr;

Values small_integers(int64_t count) { return random_values(count, 3, 1); }

class AmdTest : public DeviceTest {
 protected:
  std::string arch() const {
    tilert_device_info info{.struct_size = sizeof info};
    check(tilert_device_get_info(device(), &info));
    const std::string target = info.target;
    return target.substr(target.find("gfx"));
  }
  bool is_cdna() const { return arch().starts_with("gfx9"); }
};

class AmdInstructions : public AmdTest {
 protected:
  Kernel compile_one(const char* shape, int side, int depth, int held, const Type& type) const {
    return compile("amd.py", "one_instruction",
                   {{"shape", shape},
                    {"side", side},
                    {"depth", depth},
                    {"held", held},
                    {"dtype", type},
                    {"accum_dtype", sum_of(type)}});
  }

  void expect_product(const char* shape, int side, int depth, int held, const Type& type) const {
    Product product(side, side, depth, small_integers);
    for (double& sum : product.c) sum += 1;
    const Tensor c = output(sum_of(type), {side, side});
    compile_one(shape, side, depth, held,
                type)({input(type, {side, depth}, product.a), input(type, {side, depth}, product.b), c});
    EXPECT_TRUE(c.holds(product.c)) << shape;
  }

  static const Type& sum_of(const Type& type) { return &type == &kInt8 ? kInt32 : kFloat32; }
};

TEST_P(AmdInstructions, EachMultipliesAndStoresItsTile) {
  if (!is_cdna()) {
    const int held = arch() == "gfx1100" ? 16 : 8;
    expect_product("f32_16x16x16_f16_w32", 16, 16, held, kFloat16);
    expect_product("f32_16x16x16_bf16_w32", 16, 16, held, kBFloat16);
    expect_product("i32_16x16x16_iu8_w32", 16, 16, held, kInt8);
    return;
  }
  expect_product("f32_16x16x16f16", 16, 16, 4, kFloat16);
  expect_product("f32_32x32x8bf16_1k", 32, 8, 4, kBFloat16);
  expect_product("f32_32x32x2f32", 32, 2, 1, kFloat32);
  if (arch() == "gfx90a") return expect_product("i32_16x16x16i8", 16, 16, 4, kInt8);
  expect_product("i32_32x32x16_i8", 32, 16, 8, kInt8);
  if (arch() == "gfx950") expect_product("f32_32x32x16_f16", 32, 16, 8, kFloat16);
}

TEST_P(AmdInstructions, AWrongOneIsAnErrorAtItsLine) {
  const auto expect_error = [&](const char* shape, int held, const Type& type, const char* message) {
    const std::optional<Failure> failure = failure_of([&] { compile_one(shape, 16, 16, held, type); });
    ASSERT_TRUE(failure) << shape;
    EXPECT_THAT(failure->message, HasSubstr(message));
    EXPECT_EQ(failure->line, line_of("amd.py", "multiply(result"));
  };
  const char* usual = is_cdna() ? "f32_16x16x16f16" : "f32_16x16x16_f16_w32";
  expect_error("f32_16x16x17_f16", 4, kFloat16, "there is no");
  expect_error(usual, 2, kFloat16, "not float16x2");
  expect_error(usual, 4, kBFloat16, "not bfloat16x4");
  if (arch() == "gfx942") expect_error("f32_16x16x32_f16", 8, kFloat16, "it is on gfx950");
}

TEST_P(AmdInstructions, TheEmittersWorkOnFragments) {
  Product product(64, 96, 64, small_integers);
  for (double& sum : product.c) sum += 1;
  const Tensor c = output(kFloat32, {64, 96});
  compile("amd.py", "emitter_on_fragments", {{"a_transposed", false}, {"b_transposed", true}})(
      {input(kFloat16, {64, 64}, product.a), input(kFloat16, {96, 64}, product.b), c});
  EXPECT_TRUE(c.holds(product.c));
  compile("amd.py", "emitter_on_fragments", {{"a_transposed", true}, {"b_transposed", false}, {"k_pack", 2}})(
      {input(kFloat16, {64, 64}, transposed(product.a, 64, 64)),
       input(kFloat16, {64, 96}, transposed(product.b, 96, 64)), c});
  EXPECT_TRUE(c.holds(product.c));
}

TILERT_TEST_ON(AmdInstructions, "sim:gfx90a", "sim:gfx942", "sim:gfx950", "sim:gfx1100", "sim:gfx1201", "hip:0");

class Cdna : public AmdTest {
 protected:
  void SetUp() override {
    AmdTest::SetUp();
    if (!IsSkipped() && !is_cdna()) GTEST_SKIP() << arch() << " has no MFMA";
  }

  void expect_emitter(const Type& type, bool a_transposed, bool b_transposed, Defines defines = {}) const {
    const Type& sum = &type == &kInt8 ? kInt32 : kFloat32;
    defines.insert(
        {{"dtype", type}, {"accum_dtype", sum}, {"a_transposed", a_transposed}, {"b_transposed", b_transposed}});
    const Kernel kernel = compile("amd.py", "emitter_gemm", defines);
    const Product product(64, 128, 128, small_integers);
    const Values tiles = tabulate(128L * 128, [&](int64_t at) {
      return product.b[(at / 2048 * 16 + at / 16 % 16) * 128 + at / 256 % 8 * 16 + at % 16];
    });
    const Tensor c = output(sum, {64, 128});
    kernel({a_transposed ? input(type, {128, 64}, transposed(product.a, 64, 128)) : input(type, {64, 128}, product.a),
            defines.contains("preshuffled")
                ? input(type, {8, 8, 16, 16}, tiles)
                : input(type, {128, 128}, b_transposed ? product.b : transposed(product.b, 128, 128)),
            c});
    EXPECT_TRUE(c.holds(product.c)) << kernel.name();
  }
};

TEST_P(Cdna, TheEmitterMultipliesEachTypeEitherWayRound) {
  expect_emitter(kFloat16, false, true);
  expect_emitter(kBFloat16, true, false, {{"k_pack", 2}});
  expect_emitter(kFloat32, false, false);
  expect_emitter(kFloat16, false, true, {{"shape", "(32, 32, 8)"}});
  expect_emitter(kFloat16, false, true, {{"preshuffled", true}});
  if (arch() != "gfx90a") expect_emitter(kInt8, true, true);
}

TEST_P(Cdna, TheHandWrittenGemmIsRight) {
  const Product product(150, 136, 200, small_integers);
  const Tensor c = output(kFloat16, {150, 136});
  compile("gemm_mfma.py", "gemm", {{"N", 136}, {"K", 200}})(
      {input(kFloat16, {150, 200}, product.a), input(kFloat16, {136, 200}, product.b), c});
  EXPECT_TRUE(c.holds(product.c));
}

TEST_P(Cdna, VotesAndLaneNumbersSpanTheWave) {
  const Tensor out = output(kInt32, {96, 5});
  compile("amd.py", "whole_waves")({out});
  EXPECT_TRUE(out.holds(tabulate(96, 5, [](int64_t thread, int64_t column) {
    const int64_t wave = thread / 64;
    const std::array<int64_t, 5> row{wave * 100 + thread % 64, wave == 0 ? 22 : 10, wave * 64 + 5, thread / 32 * 32 + 5,
                                     1 - wave};
    return static_cast<double>(row[column]);
  })));
}

TILERT_TEST_ON_AMD(Cdna, "sim:gfx942");

}  // namespace
}  // namespace tilert::device_test
