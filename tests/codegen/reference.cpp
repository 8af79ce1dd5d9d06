#include "codegen/reference.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

namespace tilert::test {
namespace {

/// As in IEEE 754, the highest exponent stands for infinity and the NaNs.
constexpr int kWholeBinade = -1;

struct Format {
  int exponent_bits;
  int mantissa_bits;
  int reserved_codes;         ///< How many of the highest codes are NaNs, or kWholeBinade.
  bool has_one_zero = false;  ///< The code of -0 is the NaN, and the bias is one more.
  int extra_bias = 0;

  int bias() const { return (1 << (exponent_bits - 1)) - (has_one_zero ? 0 : 1) + extra_bias; }
  uint64_t sign() const { return uint64_t{1} << (exponent_bits + mantissa_bits); }
  uint64_t first_reserved() const {
    return sign() -
           (reserved_codes == kWholeBinade ? uint64_t{1} << mantissa_bits : static_cast<uint64_t>(reserved_codes));
  }

  /// As if no code were reserved.
  Real magnitude(uint64_t code) const {
    const auto exponent = static_cast<int>(code >> mantissa_bits);
    const Real fraction = std::ldexp(static_cast<Real>(code % (uint64_t{1} << mantissa_bits)), -mantissa_bits);
    return exponent == 0 ? std::ldexp(fraction, 1 - bias()) : std::ldexp(1 + fraction, exponent - bias());
  }
};

const Format& format_of(DType type) {
  static const std::map<Scalar, Format> kFormats{{Scalar::Float4E2M1, {2, 1, 0}},
                                                 {Scalar::Float4E2M1Unpacked, {2, 1, 0}},
                                                 {Scalar::Float6E2M3, {2, 3, 0}},
                                                 {Scalar::Float6E3M2, {3, 2, 0}},
                                                 {Scalar::Float8E3M4, {3, 4, kWholeBinade}},
                                                 {Scalar::Float8E4M3B11Fnuz, {4, 3, 0, true, 3}},
                                                 {Scalar::Float8E4M3Fnuz, {4, 3, 0, true}},
                                                 {Scalar::Float8E5M2Fnuz, {5, 2, 0, true}},
                                                 {Scalar::Float8E4M3, {4, 3, 1}},
                                                 {Scalar::Float8E5M2, {5, 2, kWholeBinade}},
                                                 {Scalar::Float16, {5, 10, kWholeBinade}},
                                                 {Scalar::BFloat16, {8, 7, kWholeBinade}},
                                                 {Scalar::Float32, {8, 23, kWholeBinade}},
                                                 {Scalar::Float64, {11, 52, kWholeBinade}}};
  return kFormats.at(type.scalar);
}

uint64_t next_scale(Real value) {
  uint64_t code = 0;
  while (code < 254 && value_of(code, kFloat8E8M0) < std::abs(value)) ++code;
  return std::isnan(value) ? 255 : code;
}

uint64_t nearest_float(Real value, DType type) {
  const Format& format = format_of(type);
  if (std::isnan(value)) return format.sign() - (format.has_one_zero ? 0 : 1);
  const Real wanted = std::abs(value);
  uint64_t below = 0;
  uint64_t above = format.first_reserved() - (type.bits() <= 8 ? 1 : 0);
  while (above - below > 1) {
    const uint64_t middle = std::midpoint(below, above);
    (format.magnitude(middle) <= wanted ? below : above) = middle;
  }
  const Real halfway = (format.magnitude(below) + format.magnitude(above)) / 2;
  const bool goes_up = wanted > halfway || (wanted == halfway && above % 2 == 0);
  const uint64_t code = goes_up ? above : below;
  return code | (std::signbit(value) && (code != 0 || !format.has_one_zero) ? format.sign() : 0);
}

}  // namespace

uint64_t mask_of(DType type) {
  if (type.is_float() && type != kFloat8E8M0) return 2 * format_of(type).sign() - 1;
  return type.is_bool() ? 1 : UINT64_MAX >> (64 - type.bits());
}

Real value_of(uint64_t bits, DType type) {
  const bool has_top_bit = bits > mask_of(type) / 2;
  if (!type.is_float())
    return static_cast<Real>(bits) - (type.is_signed() && has_top_bit ? std::ldexp(1, type.bits()) : 0);
  if (type == kFloat8E8M0) return bits == 255 ? NAN : std::ldexp(1.0L, static_cast<int>(bits) - 127);
  const Format& format = format_of(type);
  const uint64_t code = bits % format.sign();
  if (format.has_one_zero && bits == format.sign()) return NAN;
  const bool is_infinite = code == format.first_reserved() && format.reserved_codes == kWholeBinade;
  if (code >= format.first_reserved() && !is_infinite) return NAN;
  return (has_top_bit ? -1 : 1) * (is_infinite ? HUGE_VALL : format.magnitude(code));
}

uint64_t bits_of(Real value, DType type) {
  if (type == kFloat8E8M0) return next_scale(value);
  if (type.is_float()) return nearest_float(value, type);
  if (type.is_bool()) return value != 0 ? 1 : 0;
  if (std::isnan(value)) return 0;
  const Real highest = type.is_signed() ? mask_of(type) / 2 : mask_of(type);
  const Real whole = std::clamp<Real>(std::trunc(value), type.is_signed() ? -highest - 1 : 0, highest);
  return (whole < 0 ? -static_cast<uint64_t>(-whole) : static_cast<uint64_t>(whole)) & mask_of(type);
}

bool same_value(uint64_t a, uint64_t b, DType type) {
  return a == b || (std::isnan(value_of(a, type)) && std::isnan(value_of(b, type)));
}

double ulps_between(uint64_t bits, Real exact, DType type) {
  const Format& format = format_of(type);
  const Real value = value_of(bits, type);
  if (!std::isfinite(value) || !std::isfinite(exact) || exact == 0)
    return same_value(bits, bits_of(exact, type), type) ? 0 : HUGE_VAL;
  const int exponent = std::max(std::ilogb(exact), 1 - format.bias());
  return static_cast<double>(std::ldexp(std::abs(value - exact), format.mantissa_bits - exponent));
}

std::vector<uint64_t> samples_of(DType type, int count) {
  const uint64_t mask = mask_of(type);
  std::vector<uint64_t> samples(type.bits() <= 16 ? mask + 1 : 0);
  std::iota(samples.begin(), samples.end(), 0);
  if (!samples.empty()) return samples;

  samples = {0, 1, 2, mask / 2, mask / 2 + 1, mask / 2 + 2, mask - 1, mask};
  if (type.is_float()) {
    for (const Real value : {0.5L, 1.0L, 1.5L, 2.0L, 2.5L, 3.0L, 0x1p31L, 0x1p32L, 0x1p63L, 0x1p64L, HUGE_VALL}) {
      for (const uint64_t bits : {bits_of(value, type), bits_of(-value, type)})
        samples.insert(samples.end(), {bits - 1, bits, bits + 1});
    }
  }
  std::mt19937_64 random(type.bits());
  for (int index = 0; index < count; ++index) {
    const uint64_t bits = random() & mask;
    const Real moderate = std::ldexp(static_cast<Real>(static_cast<int64_t>(random())), -75 + index % 23);
    if (type.is_float()) samples.push_back(index % 4 == 0 ? bits : bits_of(moderate, type));
    if (!type.is_float()) samples.push_back((index % 2 == 0 ? 1 : -1) * (bits >> random() % type.bits()) & mask);
  }
  for (uint64_t& bits : samples) bits &= mask;
  return samples;
}

}  // namespace tilert::test
