// float64 arithmetic that rounds in a direction. No wider type holds its exact results, so each operation finds the
// nearest result and on which side of it the exact one lies.

#include <cmath>

#include "codegen/math/functions.h"

namespace tilert::codegen::math {
namespace {

/// Whether a · b + c is above zero, however slightly: an underflow keeps its sign, and terms that cancel make +0.
Number is_positive(const Number& a, const Number& b, const Number& c) {
  const Number negated = fma(-a, b, -c);
  return (negated.bits() < 0) & !is_nan(negated);
}

/// `nearest`, of which a · b + c has the sign of the error.
Inexact with_error(const Number& nearest, const Number& a, const Number& b, const Number& c) {
  return {nearest, is_positive(a, b, c), is_positive(-a, b, -c)};
}

/// a · b + c - nearest, with its exact sign unless a step overflows or underflows (Boldo and Muller, 2011).
Number fma_error(const Number& a, const Number& b, const Number& c, const Number& nearest) {
  const DoubleWord product = exact_product(a, b);
  const DoubleWord low = exact_sum(c, product.tail);
  const DoubleWord high = exact_sum(product.head, low.head);
  return ((high.head - nearest) + high.tail) + low.tail;
}

}  // namespace

Inexact inexact_product(const Number& a, const Number& b) { return with_error(a * b, a, b, -(a * b)); }

Inexact inexact_quotient(const Number& a, const Number& b) {
  const Number quotient = a / b;
  return with_error(quotient, -quotient, abs(b), a * copysign(1, b));
}

Inexact inexact_root(const Number& a) { return with_error(sqrt(a), -sqrt(a), sqrt(a), abs(a)); }

Inexact inexact_fma(const Number& a, const Number& b, const Number& c) {
  const Number nearest = fma(a, b, c);
  // Terms at either end of the range are scaled toward its middle. Beside a huge product, a small c counts only by
  // its sign, and must not be scaled to zero.
  const Number is_tiny = abs(a * b) < 0x1p-960;
  const Number is_huge = (abs(a * b) > 0x1p1020) | (abs(c) > 0x1p1020);
  const Number up = select(is_tiny, 0x1p600, a.like(1));
  const Number down = select(is_huge, 0x1p-4, a.like(1));
  const Number is_first_larger = abs(a) > abs(b);
  const Number error = fma_error(select(is_first_larger, a, b) * up * down, select(is_first_larger, b, a) * up,
                                 select(abs(c) < 1, c, c * down) * up * up, nearest * down * up * up);
  // Beside a large c, a tiny product is the whole error.
  const Number is_product_lost = is_tiny & (abs(c) > 0x1p-800);
  const Number like_product = select(equal(a, 0), 0, b * copysign(1, a));
  const Number like_error = select(is_finite(nearest), select(is_product_lost, like_product, error), -nearest);
  const Number are_finite = is_finite(a) & is_finite(b) & is_finite(c);
  return {nearest, are_finite & (like_error > 0), are_finite & (like_error < 0)};
}

Number Inexact::rounded(ir::Rounding direction) const {
  const Number code = nearest.bits();
  const Number is_negative = code < 0;
  if (direction == ir::Rounding::TowardZero)
    return nearest.from_bits(select(select(is_negative, is_low, is_high), code - 1, code));
  const bool goes_up = direction == ir::Rounding::Up;
  const Number next = select(goes_up ? is_negative : !is_negative, code - 1, code + 1);
  return nearest.from_bits(select(goes_up ? is_low : is_high, next, code));
}

}  // namespace tilert::codegen::math
