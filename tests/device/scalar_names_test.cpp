// Each name that gives a value, on run-time operands, against C++. tests/codegen measures their accuracy.

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

#include "device.h"

namespace tilert::device_test {
namespace {

constexpr int64_t kThreads = 64;

/// The operands of one thread. In the kernel they have these names.
struct Operands {
  double x;  ///< Between -1 and 1, and not 0.
  double y;  ///< From 1.25 to 9.
  int32_t a;
  int32_t b;  ///< From 1 to 13.
  int32_t t;  ///< The thread.

  explicit Operands(int64_t thread)
      : x((static_cast<double>(thread * 37 % 64) - 31.5) / 32),
        y(1.25 + static_cast<double>(thread % 32) / 4),
        a(static_cast<int32_t>(thread * 7919 % 20011 - 10000)),
        b(static_cast<int32_t>(thread % 13 + 1)),
        t(static_cast<int32_t>(thread)) {}
};

struct Case {
  const char* expression;
  double (*expected)(Operands);
};

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define IS(...)                                             \
  [](Operands operands) -> double {                         \
    [[maybe_unused]] const auto [x, y, a, b, t] = operands; \
    return __VA_ARGS__;                                     \
  }

double floor_of(double a, double b) { return std::floor(a / b); }
uint32_t bits_of(double x) { return std::bit_cast<uint32_t>(static_cast<float>(x)); }

const std::vector<Case> kReals{
    {"exp(x)", IS(std::exp(x))},
    {"exp2(x)", IS(std::exp2(x))},
    {"exp10(x)", IS(std::pow(10, x))},
    {"log(y)", IS(std::log(y))},
    {"log2(y)", IS(std::log2(y))},
    {"log10(y)", IS(std::log10(y))},
    {"log1p(x)", IS(std::log1p(x))},
    {"sin(y)", IS(std::sin(y))},
    {"cos(y)", IS(std::cos(y))},
    {"tan(x)", IS(std::tan(x))},
    {"asin(x)", IS(std::asin(x))},
    {"acos(x)", IS(std::acos(x))},
    {"atan(y)", IS(std::atan(y))},
    {"atan2(y, x)", IS(std::atan2(y, x))},
    {"sinh(x)", IS(std::sinh(x))},
    {"cosh(x)", IS(std::cosh(x))},
    {"tanh(x, span=None)", IS(std::tanh(x))},
    {"asinh(y)", IS(std::asinh(y))},
    {"acosh(y)", IS(std::acosh(y))},
    {"atanh(x)", IS(std::atanh(x))},
    {"erf(x)", IS(std::erf(x))},
    {"sigmoid(x)", IS(1 / (1 + std::exp(-x)))},
    {"sqrt(y)", IS(std::sqrt(y))},
    {"rsqrt(y)", IS(1 / std::sqrt(y))},
    {"hypot(x, y)", IS(std::hypot(x, y))},
    {"pow(y, x)", IS(std::pow(y, x))},
    {"pow_of_int(x, 5)", IS(std::pow(x, 5))},
    {"fmod(-y, x)", IS(std::fmod(-y, x))},
    {"ldexp(x, b - 10)", IS(std::ldexp(x, b - 10))},
    {"copysign(y, x)", IS(std::copysign(y, x))},
    {"abs(x)", IS(std::abs(x))},
    {"floor(y * x)", IS(std::floor(y * x))},
    {"ceil(y * x)", IS(std::ceil(y * x))},
    {"trunc(y * x)", IS(std::trunc(y * x))},
    {"round(y)", IS(std::nearbyint(y))},
    {"round(-y, 'ties-away-from-zero')", IS(std::round(-y))},
    {"nearbyint(y)", IS(std::nearbyint(y))},
    {"T.float32(max_value('float16')) + 0 * x", IS(65504)},
    {"min_value('float32') / y / 2.0**127", IS(-FLT_MAX / y / 0x1p127)},
    {"T.float32(min_value('float16')) + 0 * x", IS(-65504)},
    {"if_then_else(x < 0, x, y)", IS(x < 0 ? x : y)},
    {"extract_lane(T.float32x2(x, y), 1)", IS(y)},
    {"extract_lane(vectorlow('float32x2', T.float32x4(1, x, y, 2)), 1)", IS(x)},
    {"extract_lane(vectorhigh(T.float32x4(1, x, y, 2), dtype='float32x2'), 0)", IS(y)},
    {"extract_lane(vectorcombine('float32x4', T.float32x2(1, 2), T.float32x2(x, y)), 2)", IS(x)},
    {"shuffle_vec('float32', [y, T.float32x2(3, x), 4.0], [2])", IS(x)},
    {"vector_to_list(shuffle_vec('float32x2', [x, y], [1, 0]))[0]", IS(y)},
    {"vector_to_list(vector_from_list('float32', [x, 1, y, 2]))[2]", IS(y)},
    {"(lambda to: [store_vector_to_list(to, 1, T.float32x2(x, y)), to[0] + to[2]][1])([1, 2, 3])", IS(1 + y)},
    {"extract_lane(vectorize_unary_f32x2(scalar_rsqrt, T.float32x2(4, y)), 1)", IS(1 / std::sqrt(y))},
    {"extract_lane(vectorize_binary_f32x2(scalar_div, T.float32x2(x, 1), T.float32x2(y, 2)), 0)", IS(x / y)},
    {"call_intrin('float32', 'tirx.exp', x)", IS(std::exp(x))},
    {"call_intrin('float32', tvm.tirx.op.Op.get('tl.pow_of_int'), x, 3)", IS(x * x * x)},
    {"call_extern('float32', 'atan2f', x, y)", IS(std::atan2(x, y))},
    {"call_pure_extern('float32', '__nv_log', b)", IS(std::log(b))},
    {"x if x < 0 else call_pure_extern('float32', '__expf', x)", IS(x < 0 ? x : std::exp(x))},
    {"call_extern('float32', '__saturatef', x * y)", IS(std::clamp(x * y, 0.0, 1.0))},
    {"call_llvm_pure_intrin('float32', 'llvm.sin.f32', y)", IS(std::sin(y))},
    {"call_llvm_pure_intrin('float32', 'llvm.fma', x, y, x)", IS(x * y + x)},
    {"call_llvm_pure_intrin('float16', 'llvm.fabs.f16', T.float16(x))", IS(std::abs(x))},
    {"call_llvm_pure_intrin('float32', 'llvm.ldexp', x, b - 10)", IS(std::ldexp(x, b - 10))},
    {"call_llvm_pure_intrin('float32', 'llvm.powi', y, b % 4 - 2)", IS(std::pow(y, b % 4 - 2))},
    {"call_llvm_pure_intrin('float32', 'llvm.minnum', x, 2 - y)", IS(std::min(x, 2 - y))},
    {"call_llvm_pure_intrin('bfloat16', 'llvm.floor', T.bfloat16(y))", IS(std::floor(y))},
    {"call_llvm_pure_intrin('float16', 'llvm.fma', *map(T.float16, (y, b, 1)))", IS(y * b + 1)},
};

const std::vector<Case> kIntegers{
    {"floordiv(a, -b)", IS(floor_of(a, -b))},
    {"floormod(a, b)", IS(a - floor_of(a, b) * b)},
    {"truncdiv(a, b)", IS(std::div(a, b).quot)},
    {"truncmod(a, b)", IS(a % b)},
    {"ceildiv(a, b)", IS(-floor_of(-a, b))},
    {"bitwise_and(a, b)", IS(a & b)},
    {"bitwise_or(a, b)", IS(a | b)},
    {"bitwise_xor(a, b)", IS(a ^ b)},
    {"bitwise_not(a)", IS(~a)},
    {"shift_left(a, b)", IS(a << b)},
    {"shift_right(a, b)", IS(a >> b)},
    {"clz(a)", IS(std::countl_zero<uint32_t>(a))},
    {"popcount(a)", IS(std::popcount<uint32_t>(a))},
    {"q_multiply_shift(a, 1518500250, 31, 3 - b)", IS(std::floor(std::ldexp(a * 1518500250.0, 3 - b - 31) + 0.5))},
    {"q_multiply_shift_per_axis(a, 1518500250, 2, b, 31, t % 2, 1)",
     IS(std::floor(std::ldexp(a * 1518500250.0, t % 2 * 2 - b - 31) + 0.5))},
    {"reinterpret(x, 'int32')", IS(static_cast<int32_t>(bits_of(x)))},
    {"reinterpret(nextafter(y, x), 'int32')", IS(bits_of(y) - 1)},
    {"isnan(sqrt(x))", IS(x < 0)},
    {"isinf(y / (b - 1))", IS(b == 1)},
    {"isfinite(y / (b - 1))", IS(b != 1)},
    {"reinterpret(infinity('float32'), 'int32') + b", IS(0x7F800000 + b)},
    {"min_value('int32') + b", IS(INT32_MIN + b)},
    {"T.int32(max_value('uint16')) - b", IS(UINT16_MAX - b)},
    {"abs(a)", IS(std::abs(a))},
    {"likely(a < 0)", IS(a < 0)},
    {"tvm_thread_invariant(I[0, 0] < 0)", IS(Operands(0).a < 0)},
    {"[assume(b > 0), tvm_tuple(a, b), a // b][2]", IS(floor_of(a, b))},
    {"undef() & 0 | a", IS(a)},
    {"vscale() * a", IS(a)},
    {"isnullptr(address_of(I[0, t]))", IS(0)},
    {"tvm_warp_shuffle(0xFFFFFFFF, a, 3, 8, 32)", IS(Operands(t - t % 8 + 3).a)},
    {"tvm_warp_shuffle_up(0xFFFFFFFF, a, 2, 16, 32)", IS(Operands(t % 16 < 2 ? t : t - 2).a)},
    {"tvm_warp_shuffle_down(0xFFFFFFFF, a, 5, 32, 32)", IS(Operands(t % 32 > 26 ? t : t + 5).a)},
    {"call_extern('int32', '__umulhi', a, 1 << 20)", IS(static_cast<uint32_t>(a) >> 12)},
    {"call_extern('int32', '__byte_perm', a, b, 0x7140)", IS((a & 0xFF) | b << 8 | (a & 0xFF00) << 8)},
    {"call_extern('uint32', '__brev', call_llvm_intrin('int32', 'llvm.bitreverse', a))", IS(a)},
    {"call_llvm_intrin('int32', 'llvm.cttz.i32', b, False)", IS(std::countr_zero<uint32_t>(b))},
    {"call_llvm_pure_intrin('int32', 'llvm.lround', -y)", IS(std::round(-y))},
    {"call_llvm_pure_intrin('int64', 'llvm.llrint', y)", IS(std::nearbyint(y))},
    {"call_llvm_pure_intrin('int8', 'llvm.sadd.sat', T.int8(2 * t), T.int8(b))", IS(std::min(2 * t + b, 127))},
    {"mma_layout.shared_16x16_to_mma_b_32x8_layout(t % 16, b)[0]", IS(t % 8 * 4 + (b % 8 >> 1))},
    {"mma_layout.metal_ct_store_index_map()(t % 32, b)[1]", IS((b & 8) * 2 + (t & 8) + t % 2 * 4 + b % 4)},
    {"tilelang.layout.make_fully_replicated_layout_fragment(I, 64)(1, t)[0]", IS(64 + t)},
    {"mma_layout.get_swizzle_layout(t, 8 * b, 64, 'float16')[2]", IS((b % 8 ^ t % 8) * 8)},
};

class ScalarNames : public DeviceTest {
 protected:
  void expect_values(const std::vector<Case>& cases, const Type& type, double tolerance) const {
    std::string text =
        "import tilelang, tvm\n"
        "import tilelang.language as T\n"
        "from tilelang.language.tir.op import *\n"
        "from tilelang.contrib.ptodsl.simt import *\n"
        "from tilelang.cuda.intrinsics.layout import mma_layout\n"
        "@T.prim_func\n"
        "def all_of(F: T.Tensor((2, 64)), I: T.Tensor((2, 64), 'int32'), Out: T.Tensor((COUNT, 64), TYPE)):\n"
        " with T.Kernel(1, threads=64):\n"
        "  t = T.get_thread_binding()\n"
        "  x, y, a, b = F[0, t], F[1, t], I[0, t], I[1, t]\n";
    for (const Case& each : cases)
      text += "  Out[" + std::to_string(&each - cases.data()) + ", t] = " + each.expression + "\n";
    text += "COUNT = TYPE = None\n";

    const auto real = [](int64_t row, int64_t t) { return row == 0 ? Operands(t).x : Operands(t).y; };
    const auto integer = [](int64_t row, int64_t t) { return row == 0 ? Operands(t).a : Operands(t).b; };
    const Tensor out = output(type, {std::ssize(cases), kThreads});
    compile(text, "all_of", {{"COUNT", std::ssize(cases)}, {"TYPE", type}})(
        {input(kFloat32, {2, kThreads}, tabulate(2, kThreads, real)),
         input(kInt32, {2, kThreads}, tabulate(2, kThreads, integer)), out});
    const Values found = out.read();
    for (int64_t at = 0; at < std::ssize(found); ++at) {
      const Case& each = cases[at / kThreads];
      const double expected = each.expected(Operands(at % kThreads));
      ASSERT_NEAR(found[at], expected, tolerance * std::max(std::abs(expected), 1.0))
          << each.expression << " in thread " << at % kThreads;
    }
  }
};

TEST_P(ScalarNames, OfReals) { expect_values(kReals, kFloat32, 1e-6); }
TEST_P(ScalarNames, OfIntegers) { expect_values(kIntegers, kInt32, 0); }

TILERT_TEST_ON_EVERY_DEVICE(ScalarNames);
TILERT_TEST_ON_NVIDIA(ScalarNames);
TILERT_TEST_ON_AMD(ScalarNames, "sim:gfx942");

}  // namespace
}  // namespace tilert::device_test
