// Functions of numbers. Each applies to the lanes of a vector one by one.

#include <cmath>

#include "frontend/language/language.h"
#include "frontend/python/operations.h"
#include "frontend/trace/arithmetic.h"

namespace tilert::frontend {
namespace {

using enum ir::ExprKind;
using ir::Expr;
using ir::Rounding;

Expr argument(const Call& call, const char* parameter) { return to_expr(call[parameter], call.describe(parameter)); }

Expr with_element(const Expr& x, DType element) { return ir::cast(x, element.with_lanes(x.type().lanes)); }

/// The arguments, in the float type in which they all meet. Integers meet in float32.
std::vector<Expr> reals(const Call& call, const std::vector<std::string>& parameters) {
  Expr widest = argument(call, parameters[0].c_str());
  for (const std::string& name : parameters) widest = promote(widest, call[name], call.describe(name)).first;
  const DType type = widest.type().is_float() ? widest.type() : kFloat32.with_lanes(widest.type().lanes);
  std::vector<Expr> operands;
  operands.reserve(parameters.size());
  for (const std::string& name : parameters) operands.push_back(to_expr(call[name], type, call.describe(name)));
  return operands;
}

Expr real_argument(const Call& call, const char* parameter) { return reals(call, {parameter})[0]; }

/// For a function of several steps, which should round to a narrow float only once.
Expr in_float32(const Expr& x, const std::function<Expr(const Expr&)>& function) {
  return ir::cast(function(x.type().scalar_bits() < 32 ? with_element(x, kFloat32) : x), x.type());
}

Expr multiplied_out(const Expr& x, int64_t exponent) {
  if (exponent <= 1) return exponent == 1 ? x : ir::constant(1, x.type());
  const Expr half = multiplied_out(x, exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * x;
}

Value power(Call& call) {
  constexpr int kMostFactors = 256;
  const std::optional<Int> exponent = call["y"].integer();
  if (exponent && *exponent >= 0 && *exponent <= kMostFactors)
    return multiplied_out(argument(call, "x"), static_cast<int64_t>(*exponent));
  return ir::math(Pow, reals(call, {"x", "y"}));
}

Value ldexp(Call& call) {
  return in_float32(real_argument(call, "x1"), [&](const Expr& x) {
    return ir::math(Ldexp, {x, ir::math(Trunc, {to_expr(call["x2"], x.type(), call.describe("x2"))})});
  });
}

Value next_after(Call& call) {
  const std::vector<Expr> operands = reals(call, {"x1", "x2"});
  if (operands[0].type().scalar_bits() < 16) throw mistake("{} does not take {}", call.name, operands[0].type().name());
  return ir::math(NextAfter, operands);
}

Value round_to_whole(const Call& call, ir::ExprKind kind) {
  const Expr x = argument(call, "x");
  if (x.type().is_float()) return ir::math(kind, {x});
  return call["x"].uncut ? call["x"] : x;
}

Expr count_bits(const Call& call, ir::ExprKind kind) {
  const Expr x = argument(call, "x");
  if (!x.type().is_integer()) throw mistake("{} works on integers, not on {}", call.name, x.type().name());
  return ir::math(kind, {x});
}

Value first_set_bit(Call& call) {
  const Expr x = to_index(call["value"], call.describe("value"));
  const Expr bits = ir::cast(x, x.type() == kInt32 ? kUInt32 : kUInt64);
  return ir::cast(x.type().bits() - ir::math(Clz, {bits & (0 - bits)}), kInt32);
}

/// x · y · 2^(left - right), with halves rounded up.
Value fixed_point_product(const Call& call, const Expr& left, const Expr& right) {
  const Expr x = argument(call, "x");
  const Expr y = argument(call, "y");
  for (const DType type : {x.type(), y.type()})
    if (type.is_float()) throw mistake("{} works on integers, not on {}", call.name, type.name());
  const auto wide = [&](const Expr& value) { return to_expr(value, kInt64.with_lanes(x.type().lanes), ""); };
  const Expr product = ir::binary(Shl, wide(x), wide(left)) * wide(y);
  const Expr half = ir::binary(Shl, wide(ir::constant(1)), wide(right - 1));
  return with_element(ir::binary(Shr, product + half, wide(right)), kInt32);
}

void define_integer_functions(Library& library) {
  library.function("T.clz", "x * dtype?", [](Call& call) { return with_element(count_bits(call, Clz), kInt32); });
  library.function("T.popcount", "x * dtype?", [](Call& call) { return count_bits(call, Popcount); });
  library.function("T.__ffs", "value", first_set_bit);
  const auto count = [](const Call& call, const char* name) {
    return to_expr(call[name], kInt32, call.describe(name));
  };
  library.function("T.q_multiply_shift", "x y q s", [=](Call& call) {
    return fixed_point_product(call, ir::max(count(call, "s"), 0), ir::max(0 - count(call, "s"), 0) + count(call, "q"));
  });
  library.function("T.q_multiply_shift_per_axis", "x y ls rs q is_lshift_required is_rshift_required", [=](Call& call) {
    return fixed_point_product(call, choose(call["is_lshift_required"], count(call, "ls"), 0),
                               count(call, "rs") + count(call, "q"));
  });
}

void define_rounding(Library& library) {
  for (const ir::ExprKind kind : {Floor, Ceil, Trunc})
    library.function(format("T.{}", name_of(kind)), "x * dtype?",
                     [kind](Call& call) { return round_to_whole(call, kind); });
  library.function("T.nearbyint", "x * dtype?", [](Call& call) { return round_to_whole(call, RoundEven); });
  library.function("T.round", "x rounding_mode? * dtype?", [](Call& call) {
    return round_to_whole(
        call, call.choice("rounding_mode", {"ties-to-even", "ties-away-from-zero"}) == 0 ? RoundEven : Round);
  });

  const auto against_infinity = [](ir::ExprKind comparison) {
    return [comparison](Call& call) {
      const Expr x = argument(call, "x");
      const Expr real = x.type().element() == kFloat64 ? x : with_element(x, kFloat32);
      return ir::binary(comparison, ir::math(Abs, {real}), ir::real_constant(HUGE_VAL, real.type()));
    };
  };
  library.function("T.isinf", "x * dtype?", against_infinity(Eq));
  library.function("T.isfinite", "x * dtype?", against_infinity(Lt));
  library.function("T.isnan", "x * dtype?",
                   [](Call& call) { return ir::binary(Ne, argument(call, "x"), argument(call, "x")); });
}

Value exactly_rounded(const Call& call, ir::ExprKind kind, const std::vector<Expr>& operands) {
  constexpr std::array kRoundings{Rounding::Nearest, Rounding::TowardZero, Rounding::Up, Rounding::Down};
  const Rounding rounding = kRoundings.at(call.choice("rounding_mode", {"rn", "rz", "ru", "rd"}));
  const DType type = operands[0].type();
  if (rounding != Rounding::Nearest && type.scalar_bits() < 16)
    throw unsupported("tilert rounds {} only to the nearest value", type.name());
  return ir::rounded(kind, operands, type, rounding);
}

void define_precise_and_fast(Library& library) {
  for (const auto& [name, kind, parameters] : {std::tuple{"add", Add, "x y"},
                                               {"sub", Sub, "x y"},
                                               {"mul", Mul, "x y"},
                                               {"fdiv", Div, "x y"},
                                               {"fmaf", Fma, "x y z"},
                                               {"fsqrt", Sqrt, "x"}}) {
    library.function(
        format("T.ieee_{}", name), format("{} rounding_mode?", parameters),
        [kind, parameters](Call& call) { return exactly_rounded(call, kind, reals(call, split_words(parameters))); });
  }
  library.function("T.ieee_frcp", "x rounding_mode?", [](Call& call) {
    const Expr x = real_argument(call, "x");
    return exactly_rounded(call, Div, {ir::constant(1, x.type()), x});
  });
  const auto of_x = [](ir::ExprKind kind, Rounding rounding) {
    return [kind, rounding](Call& call) {
      const Expr x = real_argument(call, "x");
      return ir::rounded(kind, kind == Div ? std::vector{ir::constant(1, x.type()), x} : std::vector{x}, x.type(),
                         rounding);
    };
  };
  library.function("T.ieee_frsqrt", "x", of_x(Rsqrt, Rounding::Nearest));
  library.function("T.fast_rcp", "x", of_x(Div, Rounding::Approximate));
  for (const ir::ExprKind kind : {Exp, Exp10, Log, Log2, Log10, Sin, Cos, Tan})
    library.function(format("T.__{}", name_of(kind)), "x", of_x(kind, Rounding::Approximate));
}

}  // namespace

void define_math(Library& library) {
  const auto define = [&](const std::string& names, ir::ExprKind kind, const char* parameters) {
    library.function(names, format("{} * dtype?", parameters), [kind, parameters](Call& call) {
      const std::vector<Expr> operands = reals(call, split_words(parameters));
      return kind < Abs ? ir::binary(kind, operands[0], operands[1]) : ir::math(kind, operands);
    });
  };
  for (const ir::ExprKind kind : {Exp, Exp2, Exp10, Log,  Log2, Log10, Log1p, Sqrt,  Rsqrt, Sin,   Cos,
                                  Tan, Asin, Acos,  Atan, Sinh, Cosh,  Tanh,  Asinh, Acosh, Atanh, Erf}) {
    define(format("T.{}", name_of(kind)), kind, "x");
  }
  for (const ir::ExprKind kind : {Atan2, Hypot, CopySign}) define(format("T.{}", name_of(kind)), kind, "x1 x2");
  for (const ir::ExprKind kind : {Add, Sub, Mul, Min, Max}) define(format("T.{}2", name_of(kind)), kind, "x y");
  define("T.fmod", Fmod, "x y");
  define("T.fma T.fma2", Fma, "x y z");
  library.function("T.abs T.abs2 T.fabs", "x * dtype?",
                   [](Call& call) { return absolute(call["x"], call.describe("x")); });
  library.function("T.pow T.power T.pow_of_int", "x y * dtype?", power);
  library.function("T.ldexp", "x1 x2 * dtype?", ldexp);
  library.function("T.nextafter", "x1 x2 * dtype?", next_after);
  library.function("T.sigmoid", "x * dtype?", [](Call& call) {
    return in_float32(real_argument(call, "x"), [](const Expr& x) { return 1 / (1 + ir::math(Exp, {x * -1})); });
  });
  define_rounding(library);
  define_integer_functions(library);
  define_precise_and_fast(library);
}

}  // namespace tilert::frontend
