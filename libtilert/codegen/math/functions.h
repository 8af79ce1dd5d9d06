#pragma once

// C's math functions, for float32, float64 and vectors of them, as inline code that calls no library. They give what C
// gives for zeros, infinities and NaNs; docs/numerics.md has their error bounds.

#include "codegen/math/number.h"
#include "ir/expr.h"

namespace tilert::codegen::math {

// exponential.cpp
Number exp(const Number& x);
Number exp2(const Number& x);
Number exp10(const Number& x);
Number log(const Number& x);
Number log2(const Number& x);
Number log10(const Number& x);
Number log1p(const Number& x);
Number pow(const Number& x, const Number& y);
Number sinh(const Number& x);
Number cosh(const Number& x);
Number tanh(const Number& x);
Number asinh(const Number& x);
Number acosh(const Number& x);
Number atanh(const Number& x);
Number erf(const Number& x);

// circular.cpp
Number sin(const Number& x);
Number cos(const Number& x);
Number tan(const Number& x);
Number asin(const Number& x);
Number acos(const Number& x);
Number atan2(const Number& y, const Number& x);

// scaling.cpp
Number ldexp(const Number& x, const Number& exponent);
Number hypot(const Number& x, const Number& y);
Number fmod(const Number& x, const Number& y);
Number round(const Number& x);

/// A finite float above 0 as mantissa · 2^exponent, with the mantissa in [√½, √2). Both are floats.
struct Parts {
  Number mantissa;
  Number exponent;
};
Parts parts_of(const Number& x);
/// A power of two beyond this is zero or infinite.
inline double exponent_limit(const Number& x) { return x.bias() + x.mantissa_bits() + 2; }
/// 2^n, which is a normal float.
Number power_of_two(const Whole& n);
/// x · 2^n, for x near 1 and n within the limit. It may overflow or become subnormal.
Number scale(const Number& x, const Whole& n);

/// The float64 nearest to an exact result, and whether it is below or above that.
struct Inexact {
  Number nearest;
  Number is_low;
  Number is_high;

  Number rounded(ir::Rounding direction) const;
};
Inexact inexact_product(const Number& a, const Number& b);
Inexact inexact_quotient(const Number& a, const Number& b);
Inexact inexact_root(const Number& a);
Inexact inexact_fma(const Number& a, const Number& b, const Number& c);

}  // namespace tilert::codegen::math
