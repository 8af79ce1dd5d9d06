#include <algorithm>
#include <array>
#include <bit>
#include <cfenv>
#include <cmath>
#include <limits>
#include <numbers>
#include <random>

#include "codegen/reference.h"
#include "codegen/rig.h"
#include "support/text.h"

namespace tilert::test {
namespace {

/// A bound of half a unit in the last place says that the result is correctly rounded.
struct Function {
  std::string expression;
  Real (*exact)(Real, Real);
  double ulps = 0.5;
};

template <Real (*kFunction)(Real)>
Real of_first(Real a, Real /*b*/) {
  return kFunction(a);
}

/// Zeros of either sign are equal to Min and Max, so the sum hides which one they chose.
const std::vector<Function> kFunctions{
    {"a + b", [](Real a, Real b) { return a + b; }},
    {"a - b", [](Real a, Real b) { return a - b; }},
    {"a * b", [](Real a, Real b) { return a * b; }},
    {"a / b", [](Real a, Real b) { return a / b; }},
    {"abs(min(a, b))", [](Real a, Real b) { return std::abs(std::fmin(a, b)); }},
    {"abs(max(a, b))", [](Real a, Real b) { return std::abs(std::fmax(a, b)); }},
    {"fma(a, a, b)", [](Real a, Real b) { return std::fma(a, a, b); }, 0.501},
    {"floor(a)", of_first<floorl>},
    {"ceil(a)", of_first<ceill>},
    {"trunc(a)", of_first<truncl>},
    {"round(a)", of_first<roundl>},
    {"roundeven(a)", of_first<nearbyintl>},
    {"copysign(a, max(b, -1.0))", [](Real a, Real b) { return std::isnan(b) ? -std::abs(a) : std::copysign(a, b); }},
    {"fmod(a, b)", fmodl},
    {"ldexp(a, trunc(min(b, 30000.0)))",
     [](Real a, Real b) { return std::ldexp(a, static_cast<int>(std::fmax(std::fmin(b, 5000), -5000))); }},
    {"sqrt(a)", of_first<sqrtl>},
    {"rsqrt(a)", [](Real a, Real) { return 1 / sqrtl(a); }, 2},
    {"hypot(a, b)", hypotl, 1.5},
    {"exp(a)", of_first<expl>, 3},
    {"exp2(a)", of_first<exp2l>, 2.5},
    {"exp10(a)", of_first<exp10l>, 2},
    {"pow(a, b)", powl, 2},
    {"log(a)", of_first<logl>, 1.5},
    {"log2(a)", of_first<log2l>, 2},
    {"log10(a)", of_first<log10l>, 2.5},
    {"log1p(a)", of_first<log1pl>, 2},
    {"sin(a)", of_first<sinl>, 2},
    {"cos(a)", of_first<cosl>, 2},
    {"tan(a)", of_first<tanl>, 4},
    {"asin(a)", of_first<asinl>, 3},
    {"acos(a)", of_first<acosl>, 3},
    {"atan(a)", of_first<atanl>, 2},
    {"atan2(a, b)", atan2l, 2.5},
    {"sinh(a)", of_first<sinhl>, 3},
    {"cosh(a)", of_first<coshl>, 2},
    {"tanh(a)", of_first<tanhl>, 3},
    {"asinh(a)", of_first<asinhl>, 3},
    {"acosh(a)", of_first<acoshl>, 3},
    {"atanh(a)", of_first<atanhl>, 3},
    {"erf(a)", of_first<erfl>, 1.5},
};

/// The samples against a shuffle of themselves, and every pair of the special values.
std::vector<Words> operands_for(DType type) {
  Words a = samples_of(type, 20'000);
  if (type.bits() == 16) std::erase_if(a, [](uint64_t bits) { return bits % 5 != 0; });
  // Where most functions change their method, and the hardest arguments of the circular ones.
  for (int step = -4000; step < 4000 && type.bits() > 16; ++step)
    a.insert(a.end(),
             {bits_of(step * 0.000773L, type), bits_of(std::numbers::pi_v<Real> / 2 * step * step * step, type)});
  a.insert(a.end(), {bits_of(0x1.6ac5b262ca1ffp849L, type), bits_of(0x1.f37c8ap95L, type)});
  Words b = a;
  std::ranges::shuffle(b, std::mt19937(1));
  // Powers that reach the ends of the exponent's range.
  for (int step = 1; step < 4000 && type.bits() > 16; ++step) {
    const Real base = 0.5L + step * 0.000377L;
    a.push_back(bits_of(base, type));
    b.push_back(bits_of((step % 2 == 0 ? 1 : -1) * (type == kFloat32 ? 88 : 709) / std::log(base), type));
  }
  const std::vector<Real> special{0.0, -0.0, 0.5, -0.5, 1, -1, 2, -2, 3, -3, HUGE_VALL, -HUGE_VALL, NAN};
  for (const Real x : special) {
    for (const Real y : special) {
      a.push_back(bits_of(x, type));
      b.push_back(bits_of(y, type));
    }
  }
  return {a, b};
}

class Math : public OnDevice {
 protected:
  static void check(const Function& function, DType type, int lanes, const std::vector<Words>& operands) {
    // A narrow float is rounded from a float32, whose own error is small beside that. 0.001 is the reference's own.
    const double bound = (type.bits() < 32 ? 0.5 : function.ulps) + 0.001;
    const Words results = Elementwise{function.expression, type, type, lanes}.apply(device(), operands);
    double worst = 0;
    std::string where;
    for (size_t index = 0; index < results.size(); ++index) {
      const Real a = value_of(operands[0][index], type);
      const Real b = value_of(operands[1][index], type);
      const Real exact = function.exact(a, b);
      const double error = ulps_between(results[index], exact, type);
      if (error <= std::max(worst, bound) || same_value(results[index], bits_of(exact, type), type)) continue;
      worst = error;
      where = format("at {} and {} it is {}, not {}", a, b, value_of(results[index], type), exact);
    }
    EXPECT_LE(worst, bound) << function.expression << " of " << type.with_lanes(lanes).name() << ": " << where;
  }
};

TEST_P(Math, ScalarsOfEveryTypeKeepTheirBounds) {
  for (const DType type : kFloatTypes) {
    const std::vector<Words> operands = operands_for(type);
    test_each(kFunctions, [&](const Function& function) { check(function, type, 1, operands); });
  }
}

TEST_P(Math, VectorsGiveTheBitsOfScalars) {
  for (const DType type : {kBFloat16, kFloat32, kFloat64}) {
    const std::vector<Words> operands = operands_for(type);
    test_each(kFunctions, [&](const Function& function) {
      const Words scalars = Elementwise{function.expression, type}.apply(device(), operands);
      const Words vectors = Elementwise{function.expression, type, type, 4}.apply(device(), operands);
      EXPECT_TRUE(std::ranges::equal(scalars, vectors, [&](uint64_t a, uint64_t b) { return same_value(a, b, type); }))
          << function.expression << " of " << type.name();
    });
  }
}

TEST_P(Math, NextAfterStepsByOneCode) {
  const std::vector<Words> operands = operands_for(kFloat32);
  const Words results = Elementwise{"nextafter(a, b)", kFloat32}.apply(device(), operands);
  for (size_t index = 0; index < results.size(); ++index) {
    const auto operand = [&](int which) { return static_cast<float>(value_of(operands[which][index], kFloat32)); };
    ASSERT_TRUE(same_value(results[index], bits_of(std::nextafter(operand(0), operand(1)), kFloat32), kFloat32))
        << operand(0) << " toward " << operand(1);
  }
  EXPECT_EQ((Elementwise{"nextafter(a, b)", kFloat16}.apply(device(), {{0, 0x3C00, 0x7C00}, {0xBC00, 0x4000, 0}})),
            (Words{0x8001, 0x3C01, 0x7BFF}));
}

/// The reference is this processor's own arithmetic, in each of its modes.
template <class Float>
void check_directed_rounding(const std::string& device, DType type) {
  using Operation = std::pair<const char*, Float (*)(Float, Float, Float)>;
  std::vector<Operation> operations{{"add.{}(a, b)", [](Float a, Float b, Float) { return a + b; }},
                                    {"sub.{}(a, b)", [](Float a, Float b, Float) { return a - b; }},
                                    {"mul.{}(a, b)", [](Float a, Float b, Float) { return a * b; }},
                                    {"div.{}(a, b)", [](Float a, Float b, Float) { return a / b; }},
                                    {"sqrt.{}(a)", [](Float a, Float, Float) { return std::sqrt(a); }},
                                    {"fma.{}(a, b, c)", [](Float a, Float b, Float c) { return std::fma(a, b, c); }}};
  if (type == kFloat32) {
    operations.emplace_back("float32.{}(float64(a) * float64(b))",
                            [](Float a, Float b, Float) { return static_cast<Float>(double{a} * b); });
  }
  std::vector<Words> operands = operands_for(type);
  using Word = std::conditional_t<sizeof(Float) == 4, uint32_t, uint64_t>;
  const auto real = [](uint64_t bits) { return std::bit_cast<Float>(static_cast<Word>(bits)); };
  // A third of the sums all but cancel.
  operands.emplace_back(operands[0].rbegin(), operands[0].rend());
  for (size_t index = 0; index < operands[0].size(); index += 3)
    operands[2][index] = std::bit_cast<Word>(-real(operands[0][index]) * real(operands[1][index])) ^ index % 2;
  // Results that overflow or underflow.
  using Limits = std::numeric_limits<Float>;
  const std::vector<Real> ends{0,
                               Limits::denorm_min(),
                               -3 * Limits::denorm_min(),
                               Limits::min(),
                               std::sqrt(Limits::min()),
                               -0.3L,
                               1,
                               3,
                               std::sqrt(Limits::max()),
                               Limits::max(),
                               -Limits::max(),
                               HUGE_VALL};
  for (size_t index = 0; index < ends.size() * ends.size() * ends.size(); ++index) {
    for (size_t which = 0, rest = index; which < 3; ++which, rest /= ends.size())
      operands[which].push_back(bits_of(ends[rest % ends.size()], type));
  }

  test_each(operations, [&](const Operation& operation) {
    for (const auto& [name, mode] :
         {std::pair{"rn", FE_TONEAREST}, {"rz", FE_TOWARDZERO}, {"ru", FE_UPWARD}, {"rd", FE_DOWNWARD}}) {
      const std::string expression = format_erased(operation.first, fmt::make_format_args(name));
      const Words results =
          Elementwise{.expression = expression, .operand = type, .fast_math = true}.apply(device, operands);
      for (size_t index = 0; index < results.size(); ++index) {
        const auto [a, b, c] = std::array{real(operands[0][index]), real(operands[1][index]), real(operands[2][index])};
        std::fesetround(mode);
        const volatile Float expected = operation.second(a, b, c);
        std::fesetround(FE_TONEAREST);
        ASSERT_TRUE(same_value(results[index], std::bit_cast<Word>(Float{expected}), type))
            << format("{} of {:a}, {:a} and {:a} is {:a}", expression, a, b, c, real(results[index]));
      }
    }
  });
}

TEST_P(Math, DirectedRoundingIsExact) {
  check_directed_rounding<float>(device(), kFloat32);
  check_directed_rounding<double>(device(), kFloat64);
}

TEST_P(Math, ACastToHalfRoundsInTheDirectionAskedFor) {
  Words inputs;
  for (const Real value : {1.0003L, -1.0003L, 1e6L, 1e-9L, 2.0L}) inputs.push_back(bits_of(value, kFloat32));
  const auto cast = [&](const char* how) { return Elementwise{how, kFloat32, kFloat16}.apply(device(), {inputs}); };
  EXPECT_EQ(cast("float16.rz(a)"), (Words{0x3C00, 0xBC00, 0x7BFF, 0, 0x4000}));
  EXPECT_EQ(cast("float16.ru(a)"), (Words{0x3C01, 0xBC00, 0x7C00, 1, 0x4000}));
  EXPECT_EQ(cast("float16.rd(a)"), (Words{0x3C00, 0xBC01, 0x7BFF, 0, 0x4000}));
}

TEST_P(Math, ApproximationsAreWithinAFewMillionths) {
  Words inputs;
  for (int step = 1; step < 1000; ++step) inputs.push_back(bits_of(step * 0.00123L, kFloat32));
  for (const Function& function : kFunctions) {
    const Words results = Elementwise{.expression = function.expression, .operand = kFloat32, .fast_math = true}.apply(
        device(), {inputs, Words(inputs.size(), bits_of(3, kFloat32))});
    const Real bound = function.expression == "tanh(a)" ? 0x1p-10 : 0x1p-18;
    for (size_t index = 0; index < results.size(); ++index) {
      const Real exact = function.exact(value_of(inputs[index], kFloat32), 3);
      if (std::isnan(exact)) continue;
      ASSERT_LE(std::abs(value_of(results[index], kFloat32) - exact), bound * std::max(std::abs(exact), 1.0L))
          << function.expression;
    }
  }
}

TEST_P(Math, OnlyInequalityHoldsOfANan) {
  for (const DType type : kFloatTypes) {
    const uint64_t nan = bits_of(NAN, type);
    const uint64_t one = bits_of(1, type);
    const std::vector<Words> operands{{nan, one, one, 0, bits_of(-1, type)}, {one, nan, one, bits_of(-0.0, type), 0}};
    const auto compare = [&](const char* how) { return Elementwise{how, type, kBool}.apply(device(), operands); };
    EXPECT_EQ(compare("a == b"), (Words{0, 0, 1, 1, 0})) << type.name();
    EXPECT_EQ(compare("a != b"), (Words{1, 1, 0, 0, 1})) << type.name();
    EXPECT_EQ(compare("a < b"), (Words{0, 0, 0, 0, 1})) << type.name();
    EXPECT_EQ(compare("a <= b"), (Words{0, 0, 1, 1, 1})) << type.name();
  }
}

TEST_P(Math, FastMathKeepsTheInfinitiesOfAMask) {
  const Words inputs{bits_of(-HUGE_VALL, kFloat32), 0, bits_of(HUGE_VALL, kFloat32)};
  for (const char* expression : {"exp(a)", "exp2(a)"}) {
    EXPECT_EQ((Elementwise{.expression = expression, .operand = kFloat32, .fast_math = true}.apply(device(), {inputs})),
              (Words{0, bits_of(1, kFloat32), inputs[2]}));
  }
}

INSTANTIATE_TEST_SUITE_P(On, Math, testing::Values("cpu", "cuda"), name_by_device);

}  // namespace
}  // namespace tilert::test
