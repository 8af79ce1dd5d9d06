// The operations on floats.

#include <llvm/ADT/SmallVectorExtras.h>

#include "codegen/arithmetic.h"
#include "codegen/math/functions.h"
#include "support/error.h"

namespace tilert::codegen {
namespace {

using enum ir::ExprKind;
using ir::Rounding;
namespace intrinsic = llvm::Intrinsic;

/// a + b, made odd if it is not exact, so that it lies on the same side of every shorter float as the true sum.
Number sum_rounded_to_odd(const Number& a, const Number& b) {
  const auto [sum, lost] = exact_sum(a, b);
  const Number bits = sum.bits();
  const Number truncated = select(lost * copysign(1, sum) < 0, bits - 1, bits);
  return select(abs(lost) > 0, sum.from_bits(truncated | 1), sum);
}

Number directed_float64(ir::ExprKind kind, llvm::ArrayRef<Number> x, Rounding rounding) {
  if (kind == Mul) return math::inexact_product(x[0], x[1]).rounded(rounding);
  if (kind == Div) return math::inexact_quotient(x[0], x[1]).rounded(rounding);
  if (kind == Sqrt) return math::inexact_root(x[0]).rounded(rounding);
  const Number factor = kind == Fma ? x[1] : x[0].like(1);
  const Number term = kind == Sub ? -x[1] : x.back();
  // Rounding down, terms that cancel make -0.
  if (rounding == Rounding::Down) return -math::inexact_fma(-x[0], factor, -term).rounded(Rounding::Up);
  return math::inexact_fma(x[0], factor, term).rounded(rounding);
}

}  // namespace

Value* Arithmetic::apply_float(ir::ExprKind kind, llvm::ArrayRef<Term> operands, Rounding rounding) {
  const DType type = operands[0].type;
  if (kind == NextAfter) return next_after(operands[0], operands[1]);
  if (is_directed(rounding) && type.element() == kFloat64) {
    const auto x = llvm::map_to_vector<3>(operands, [&](const Term& operand) { return number(operand.value); });
    return directed_float64(kind, x, rounding).value();
  }
  const bool widens = is_narrow(type) && (is_directed(rounding) || !computes_in(type.element(), kind));
  const auto reals = llvm::map_to_vector(operands, [&](const Term& x) { return widens ? widen(x) : x.value; });
  Value* result = nullptr;
  if (type.element() == kFloat32 || (widens && !is_directed(rounding))) result = apply_to_lanes(kind, reals, rounding);
  if (result == nullptr) {
    const bool would_round_twice = (kind == Fma && widens) || (kind == Rsqrt && rounding == Rounding::Nearest);
    if (is_directed(rounding) || (would_round_twice && type.scalar_bits() < 64))
      return apply_in_float64(kind, operands, rounding);
    result = apply_real(kind, reals);
  }
  return widens && !is_comparison(kind) ? narrow(result, type) : result;
}

/// Null unless the target has a special way.
Value* Arithmetic::apply_to_lanes(ir::ExprKind kind, llvm::ArrayRef<Value*> x, Rounding rounding) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(x[0]->getType());
  llvm::SmallVector<Value*> results;
  for (int position = 0; position < (vector != nullptr ? static_cast<int>(vector->getNumElements()) : 1); ++position) {
    const auto scalars = llvm::map_to_vector(x, [&](Value* operand) { return lane(operand, position); });
    if (results.emplace_back(apply_special(kind, scalars, rounding)) == nullptr) return nullptr;
  }
  return pack(results);
}

/// There a product of shorter floats is exact, and a quotient or a root never equals a shorter float by accident.
Value* Arithmetic::apply_in_float64(ir::ExprKind kind, llvm::ArrayRef<Term> operands, Rounding rounding) {
  const DType type = operands[0].type;
  const DType wide = kFloat64.with_lanes(type.lanes);
  const auto x = llvm::map_to_vector(operands, [&](const Term& operand) { return cast(operand, wide); });
  if (kind != Add && kind != Sub && kind != Fma) return cast({apply_real(kind, x), wide}, type, rounding);
  const Number a = kind == Fma ? number(x[0]) * number(x[1]) : number(x[0]);
  const Number b = kind == Sub ? -number(x[1]) : number(x.back());
  // Rounding down, terms that cancel make -0.
  const Number sum = rounding == Rounding::Down ? -sum_rounded_to_odd(-a, -b) : sum_rounded_to_odd(a, b);
  return cast({sum.value(), wide}, type, rounding);
}

Value* Arithmetic::apply_real(ir::ExprKind kind, llvm::ArrayRef<Value*> operands) {
  const Number x = number(operands.front());
  const Number y = number(operands.back());
  const auto result = [&]() -> Number {
    switch (kind) {
      case Add: return x + y;
      case Sub: return x - y;
      case Mul: return x * y;
      case Div: return x / y;
      case Min: return call(intrinsic::minimumnum, {x, y});
      case Max: return call(intrinsic::maximumnum, {x, y});
      case Eq: return equal(x, y);
      case Ne: return !equal(x, y);
      case Lt: return x < y;
      case Le: return x <= y;
      case Abs: return abs(x);
      case Exp: return math::exp(x);
      case Exp2: return math::exp2(x);
      case Exp10: return math::exp10(x);
      case Log: return math::log(x);
      case Log2: return math::log2(x);
      case Log10: return math::log10(x);
      case Log1p: return math::log1p(x);
      case Sqrt: return sqrt(x);
      case Rsqrt: return 1 / sqrt(x);
      case Sin: return math::sin(x);
      case Cos: return math::cos(x);
      case Tan: return math::tan(x);
      case Asin: return math::asin(x);
      case Acos: return math::acos(x);
      case Atan: return math::atan2(x, x.like(1));
      case Sinh: return math::sinh(x);
      case Cosh: return math::cosh(x);
      case Tanh: return math::tanh(x);
      case Asinh: return math::asinh(x);
      case Acosh: return math::acosh(x);
      case Atanh: return math::atanh(x);
      case Erf: return math::erf(x);
      case Floor: return call(intrinsic::floor, {x});
      case Ceil: return call(intrinsic::ceil, {x});
      case Trunc: return trunc(x);
      case RoundEven: return call(intrinsic::rint, {x});
      case Round: return math::round(x);
      case Atan2: return math::atan2(x, y);
      case Hypot: return math::hypot(x, y);
      case Pow: return math::pow(x, y);
      case Fmod: return math::fmod(x, y);
      case Ldexp: return math::ldexp(x, y);
      case CopySign: return copysign(x, y);
      case Fma: return fma(x, number(operands[1]), y);
      default: bug(format("{} is applied to floats", name_of(kind)));
    }
  };
  return result().value();
}

/// Neighbouring floats of one sign have neighbouring codes.
Value* Arithmetic::next_after(const Term& from, const Term& toward) {
  const auto real = [&](const Term& term) { return number(is_narrow(term.type) ? widen(term) : term.value); };
  const Number x = real(from);
  const Number y = real(toward);
  const Number code = code_of(from.value);
  const Number goal = code_of(toward.value);
  const Number sign = code.like(1) << (from.type.scalar_bits() - 1);
  const Number step = select(equal(x, 0), (goal & sign) | 1, select(equal(x < y, x > 0), code + 1, code - 1));
  return from_code(select(is_nan(x), code, select((x < y) | (x > y), step, goal)), from.type);
}

}  // namespace tilert::codegen
