// Math, vectors and narrow types, from TileLang source to results.

#include <gmock/gmock.h>

#include <array>
#include <cmath>

#include "codegen/reference.h"
#include "codegen/rig.h"
#include "common/errors.h"
#include "compiler/compiler.h"
#include "runtime/cuda/assembler.h"

namespace tilert::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

constexpr int64_t kCount = 1024;

/// `body` may use the tensors X and Y, and the fragments x and y, which are copied from and to them.
compiler::Request request_for(const std::string& body, DType from, DType to, const std::string& target) {
  const std::string text = format(R"(import tilelang.language as T
@T.prim_func
def main(X: T.Tensor([{0}], "{1}"), Y: T.Tensor([{0}], "{2}")):
    with T.Kernel(1, threads=64):
        x = T.alloc_fragment([{0}], "{1}")
        y = T.alloc_fragment([{0}], "{2}")
        T.copy(X, x)
        for i in T.Parallel({0}):
            {3}
        T.copy(y, Y)
)",
                                  kCount, from.name(), to.name(), body);
  return {.source = {std::make_shared<SourceFile>("k.py", text)}, .target = target};
}

class Language : public OnDevice {
 protected:
  static Words apply(const std::string& expression, DType from, DType to, const Words& inputs) {
    Array x{from, Words(kCount)};
    Array y{to, Words(kCount)};
    for (size_t index = 0; index < kCount; ++index) x.words[index] = inputs[index % inputs.size()];
    const std::string target = device_named(device())->properties().target;
    launch(device(), compiler::compile(request_for("v = x[i]; y[i] = " + expression, from, to, target)).artifact,
           {&x, &y});
    return y.words;
  }

  static void expect_values(const std::string& expression, DType type,
                            const std::vector<std::pair<Real, Real>>& cases) {
    Words inputs;
    for (const auto& [input, output] : cases) inputs.push_back(bits_of(input, type));
    const Words results = apply(expression, type, kFloat64, inputs);
    for (size_t index = 0; index < cases.size(); ++index)
      EXPECT_EQ(value_of(results[index], kFloat64), cases[index].second) << expression << " of " << cases[index].first;
  }
};

TEST_P(Language, EveryCodeOfAWeightIsDequantisedAndQuantised) {
  for (const DType weight : {kInt4, kUInt4, kFloat4E2M1, kInt8, kFloat8E4M3, kFloat8E5M2}) {
    const Words codes = samples_of(weight, 0);
    for (const DType half : {kFloat16, kBFloat16}) {
      const Words scaled = apply(format("T.{0}(v) * T.{0}(0.5)", half.name()), weight, half, codes);
      const Words back = apply("v * 2", half, weight, scaled);
      for (size_t index = 0; index < kCount; ++index) {
        const Real value = value_of(codes[index % codes.size()], weight);
        ASSERT_TRUE(same_value(scaled[index], bits_of(value / 2, half), half)) << weight.name() << " " << value;
        ASSERT_TRUE(same_value(back[index], bits_of(value, weight), weight)) << weight.name() << " " << value;
      }
    }
  }
}

TEST_P(Language, FunctionsThatAreMadeOfOthers) {
  expect_values("T.sigmoid(v)", kFloat16, {{0, 0.5}, {-HUGE_VALL, 0}, {-12, 103 * 0x1p-24}});
  expect_values("T.pow(v, 5) + T.pow(v, 0)", kInt32, {{3, 244}, {-2, -31}});
  expect_values("T.pow(v, -2)", kFloat32, {{-4, 0.0625}});
  expect_values("T.ldexp(v, -261)", kBFloat16, {{0x1p127L * 1.5L, 0x1p-133L}});
  expect_values("T.round(v) * 10 + T.round(v, 'ties-away-from-zero')", kFloat32, {{2.5, 23}, {-0.5, -1}});
  expect_values("T.isnan(v) * 4 + T.isinf(v) * 2 + T.isfinite(v)", kFloat16, {{NAN, 4}, {-HUGE_VALL, 2}, {7, 1}});
  expect_values("T.clz(v) * 100 + T.popcount(v)", kInt32, {{0, 3200}, {6, 2902}, {-1, 32}});
  expect_values("T.__ffs(v)", kInt32, {{0, 0}, {12, 3}, {INT32_MIN, 32}});
  expect_values("T.q_multiply_shift(v, 1 << 30, 31, -1)", kInt32, {{10, 3}, {-10, -2}});
  expect_values("T.ieee_fdiv(1.0, v, 'rd') - T.ieee_frcp(v, 'ru')", kFloat32, {{3, -0x1p-25}, {4, 0}});
  expect_values("T.cast(v, 'int32', round='rp') * 10 + T.cast(v, 'int8', round='rn')", kFloat32, {{2.5, 32}});
}

TEST_P(Language, ACastPicksTheNeighbourThatItIsAskedFor) {
  const std::vector types{kFloat4E2M1, kFloat6E3M2, kFloat8E4M3, kFloat8E5M2, kFloat8E4M3Fnuz, kFloat16, kBFloat16};
  test_each(types, [](DType type) {
    // Each input lies 3/8 of the way from one finite code to the next, or on the first.
    const uint64_t top = bits_of(HUGE_VALL, type) - (type.bits() == 16 ? 1 : 0);
    std::vector<std::array<Real, 3>> cases{{HUGE_VALL, value_of(top, type), value_of(top, type)}, {NAN, NAN, NAN}};
    for (uint64_t code = 0; code < top; code += type.bits() == 16 ? 131 : 1) {
      const Real inner = value_of(code, type);
      const Real outer = value_of(code + 1, type);
      const Real between = inner + (outer - inner) * 3 / 8;
      cases.insert(cases.end(), {{inner, inner, inner}, {between, inner, outer}, {-between, -inner, -outer}});
    }
    Words inputs;
    for (const auto& each : cases) inputs.push_back(bits_of(each[0], kFloat32));
    const auto expect = [&](const std::string& how, bool outward_above, bool outward_below) {
      const Words results = apply(format("T.cast(v, '{}', {})", type.name(), how), kFloat32, type, inputs);
      for (size_t index = 0; index < cases.size(); ++index) {
        const auto [input, inner, outer] = cases[index];
        const Real expected = (input > 0 ? outward_above : outward_below) ? outer : inner;
        ASSERT_TRUE(same_value(results[index], bits_of(expected, type), type)) << type.name() << how << " of " << input;
      }
    };
    const int enough = 5 << (type == kFloat16 ? 10 : 13);
    expect(format("'rs', rbits={}", enough), true, true);
    expect(format("'rs', rbits={}", 0x70000 + enough - 1), false, false);
    if (type.bits() == 16) return;
    expect("'rz'", false, false);
    expect("'rp'", true, false);
    expect("'rm'", false, true);
  });
  expect_values("T.cast(v, 'float8_e8m0fnu', 'rz')", kFloat32, {{7.9L, 4}, {0.25, 0.25}, {0, 0x1p-127}});
  expect_values("T.cast(v, 'float8_e4m3fn', sat=False)", kFloat32, {{1000, 448}});
}

TEST_P(Language, Vectors) {
  expect_values("T.extract_lane(T.fma2(T.float16x2(v, 3), T.float16x2(2, v), T.Broadcast(v, 2)), 1)", kFloat16,
                {{5, 20}});
  expect_values("T.reinterpret(T.Shuffle([T.reinterpret(v, 'uint8x4')], [3, 2, 1, 0]), 'int32')", kInt32,
                {{0x01020304, 0x04030201}});
  expect_values("T.extract_lane(T.vectorhigh('int32x2', T.Select(T.int32x4(1, 2, 3, 4) < v, v, -v)), 0)", kInt32,
                {{3, -3}, {4, 4}});
}

INSTANTIATE_TEST_SUITE_P(On, Language, testing::Values("cpu", "sim:sm_80", "cuda"), name_by_device);

TEST(Misuse, OfAVectorIsAnErrorAtItsLine) {
  const auto refusal = [](const std::string& body) {
    return error_of([&] { compiler::check(request_for(body, kFloat32, kFloat32, "cpu")); });
  };
  EXPECT_THAT(refusal("y[i] = T.Broadcast(x[i], 2)"), AllOf(HasSubstr("k.py:9"), HasSubstr("float32x2")));
  EXPECT_THAT(refusal("T.Broadcast(x[i], 2) + T.Broadcast(x[i], 4)"), HasSubstr("differ in their number of lanes"));
  EXPECT_THAT(refusal("T.extract_lane(T.Broadcast(x[i], 2), 2)"), HasSubstr("asks for lane 2, but there are only 2"));
  EXPECT_THAT(refusal("T.Broadcast(x[i], 3)"), HasSubstr("a power of two"));
  EXPECT_THAT(refusal("T.clz(x[i])"), HasSubstr("works on integers"));
}

TEST(Pairs, OfNarrowFloatsShareAnInstruction) {
  const auto ptx = [](const std::string& expression, DType from, DType to) {
    return compiler::emit(request_for("y[i] = " + expression, from, to, "sm_90a"), compiler::Stage::Assembly);
  };
  const auto converts_no_integer = Not(testing::ContainsRegex("cvt\\.rn\\.b?f(16|32)\\.[su]"));
  EXPECT_THAT(ptx("x[i] * x[i] + x[i]", kBFloat16, kBFloat16), AllOf(HasSubstr("bf16x2"), Not(HasSubstr("bf16 "))));
  EXPECT_THAT(ptx("x[i]", kUInt4, kFloat16), AllOf(HasSubstr("f16x2"), converts_no_integer));
  EXPECT_THAT(ptx("x[i]", kInt8, kBFloat16), AllOf(HasSubstr("cvt.rn.bf16x2.f32"), converts_no_integer));
  EXPECT_THAT(ptx("x[i]", kFloat4E2M1, kBFloat16), AllOf(HasSubstr("mul.rn.bf16x2"), Not(HasSubstr("selp"))));
  const std::string to_float8 = ptx("x[i] * 3", kFloat32, kFloat8E4M3);
  int64_t conversions = 0;
  for (size_t at = 0; (at = to_float8.find("e4m3x2.f32", at + 1)) != std::string::npos;) ++conversions;
  EXPECT_EQ(conversions, kCount / 64 / 2);
}

std::string ptx_of_threads(const std::string& body) {
  const std::string text = R"(import tilelang.language as T
@T.prim_func
def main(X: T.Tensor([64, 64], "float32"), Y: T.Tensor([64, 64], "float32")):
  with T.Kernel(1, threads=64):
    tx = T.get_thread_binding()
    tile = T.alloc_shared([64, 64], "float32")
    held = T.alloc_local([4], "float32")
    )" + body;
  return compiler::emit({.source = {std::make_shared<SourceFile>("k.py", text)}, .target = "sm_90a"},
                        compiler::Stage::Assembly);
}

TEST(OneThread, MovesAVectorInOneInstruction) {
  const auto scalar_access = testing::ContainsRegex("(ld|st|atom)\\.(global|shared)(\\.nc|\\.add)?\\.[bf]32");
  for (const char* body :
       {"T.stg128(Y[tx, 4], T.ldg128(X[tx, 8]))", "T.copy(X[tx, 4], held); T.atomic_addx4(Y[tx, 8], held[0])",
        "for v in T.vectorized(8): tile[tx, v] = X[tx, v] * 2\n    T.stg128(Y[tx, 0], T.lds128(tile[63 - tx, 4]))"})
    EXPECT_THAT(ptx_of_threads(body), AllOf(testing::ContainsRegex("global.*\\.v[24]\\."), Not(scalar_access))) << body;
}

TEST(Eviction, HintsReachTma) {
  const std::string loop = "for k in T.Pipelined(4, num_stages=2): T.copy(X[k, 0], tile{}); Y[tx, k] = tile[k, tx]";
  const auto ptx = [&](const char* hint) { return ptx_of_threads(format_erased(loop, fmt::make_format_args(hint))); };
  EXPECT_THAT(ptx(", eviction_policy='evict_first'"), HasSubstr("L2::evict_first"));
  EXPECT_THAT(ptx(""), AllOf(HasSubstr("cp.async.bulk.tensor"), Not(HasSubstr("L2::evict"))));
  EXPECT_THAT(ptx_of_threads("T.clear(tile); T.tma_copy(tile, Y, eviction_policy='evict_last')"),
              HasSubstr("L2::evict_last"));
}

TEST(Explanation, SaysHowDataMovesAndWhatAKernelUses) {
  compiler::Request request = request_for("y[i] = x[i]", kFloat16, kFloat16, "sm_80");
  EXPECT_THAT(
      compiler::compile(request).remarks,
      AllOf(Contains(AllOf(HasSubstr("k.py:7"), HasSubstr("loads up to 16 B"))),
            Contains(AllOf(HasSubstr("k.py:4"), HasSubstr("64 threads"), HasSubstr("can count its registers")))));
  request.assemble = cuda::toolkit_assembler();
  if (!request.assemble) GTEST_SKIP() << "ptxas is not on the PATH";
  const compiler::Compiled compiled = compiler::compile(request);
  const std::string log = *assemble(compiled.artifact.variants[0].code.ptx, "sm_80");
  const int registers = std::stoi(log.substr(log.find("Used ") + 5));
  EXPECT_THAT(compiled.remarks, Contains(HasSubstr(format(" {} registers a thread at launch, no spills", registers))));
}

}  // namespace
}  // namespace tilert::test
