#include "support/numeric.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "support/error.h"

namespace tilert {
namespace {

constexpr int kScaleBias = 127;
constexpr uint64_t kScaleNan = 0xFF;

uint64_t encode_scale(double value) {
  if (std::isnan(value)) return kScaleNan;
  const double magnitude = std::clamp(std::abs(value), std::ldexp(1, -kScaleBias), std::ldexp(1, kScaleBias));
  const int exponent = std::ilogb(magnitude);
  return exponent + kScaleBias + (magnitude > std::ldexp(1, exponent) ? 1 : 0);
}

}  // namespace

NarrowFloat NarrowFloat::of(DType type) {
  switch (type.scalar) {
    case Scalar::Float4E2M1:
    case Scalar::Float4E2M1Unpacked: return {4, 1, 1, 0x7, 0, 0x7};
    case Scalar::Float6E2M3: return {6, 3, 1, 0x1F, 0, 0x1F};
    case Scalar::Float6E3M2: return {6, 2, 3, 0x1F, 0, 0x1F};
    case Scalar::Float8E3M4: return {8, 4, 3, 0x6F, 0x70, 0x7F};
    case Scalar::Float8E4M3: return {8, 3, 7, 0x7E, 0, 0x7F};
    case Scalar::Float8E5M2: return {8, 2, 15, 0x7B, 0x7C, 0x7F};
    case Scalar::Float8E4M3Fnuz: return {8, 3, 8, 0x7F, 0, 0x80};
    case Scalar::Float8E5M2Fnuz: return {8, 2, 16, 0x7F, 0, 0x80};
    case Scalar::Float8E4M3B11Fnuz: return {8, 3, 11, 0x7F, 0, 0x80};
    case Scalar::Float16: return {16, 10, 15, 0x7BFF, 0x7C00, 0x7FFF};
    case Scalar::BFloat16: return {16, 7, 127, 0x7F7F, 0x7F80, 0x7FFF};
    default: bug("not a narrow float type");
  }
}

uint64_t encode_float(double value, DType type) {
  if (type.scalar == Scalar::Float64) return std::bit_cast<uint64_t>(value);
  if (type.scalar == Scalar::Float32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (type.scalar == Scalar::Float8E8M0) return encode_scale(value);
  const NarrowFloat kind = NarrowFloat::of(type);
  if (std::isnan(value)) return kind.nan;
  const uint64_t sign = std::signbit(value) ? kind.sign() : 0;
  if (std::isinf(value)) return sign | kind.overflow();
  // Codes count steps of one unit in the last place, so a mantissa that rounds up carries into the exponent.
  const int exponent = std::max(std::ilogb(value), 1 - kind.bias);
  const auto steps = static_cast<uint64_t>(std::nearbyint(std::ldexp(std::abs(value), kind.mantissa_bits - exponent)));
  const uint64_t code = (static_cast<uint64_t>(exponent + kind.bias - 1) << kind.mantissa_bits) + steps;
  if (code == 0 && !kind.has_negative_zero()) return 0;
  return sign | (code > kind.largest ? kind.overflow() : code);
}

double decode_float(uint64_t bits, DType type) {
  if (type.scalar == Scalar::Float64) return std::bit_cast<double>(bits);
  if (type.scalar == Scalar::Float32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (type.scalar == Scalar::BFloat16) return std::bit_cast<float>(static_cast<uint32_t>(bits << 16));
  if (type.scalar == Scalar::Float8E8M0)
    return bits == kScaleNan ? NAN : std::ldexp(1, static_cast<int>(bits) - kScaleBias);
  const NarrowFloat kind = NarrowFloat::of(type);
  const uint64_t code = bits & (kind.sign() - 1);
  const double sign = (bits & kind.sign()) != 0 ? -1 : 1;
  if (bits == kind.sign() && !kind.has_negative_zero()) return NAN;
  if (code > kind.largest) return code == kind.infinity ? sign * HUGE_VAL : NAN;
  const int field = std::max(static_cast<int>(code >> kind.mantissa_bits), 1);
  const uint64_t steps = code - (static_cast<uint64_t>(field - 1) << kind.mantissa_bits);
  return sign * std::ldexp(static_cast<double>(steps), field - kind.bias - kind.mantissa_bits);
}

double largest_float(DType type) {
  // The code that saturation gives, or the one below infinity's.
  return decode_float(encode_float(HUGE_VAL, type) - (type.scalar_bits() <= 8 ? 0 : 1), type);
}

int64_t wrap_integer(int64_t value, DType type) {
  if (type.is_bool()) return value != 0 ? 1 : 0;
  const int spare = 64 - type.scalar_bits();
  const uint64_t top = static_cast<uint64_t>(value) << spare;
  return type.is_signed() ? static_cast<int64_t>(top) >> spare : static_cast<int64_t>(top >> spare);
}

double load_element(const void* array, size_t index, DType type) {
  uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const char*>(array) + index * type.bits() / 8, type.bytes());
  if (type.is_packed()) bits = (bits >> (index % 2 * 4)) & 0xF;
  if (type.is_float()) return decode_float(bits, type);
  if (type.is_unsigned()) return static_cast<double>(bits);
  return static_cast<double>(wrap_integer(static_cast<int64_t>(bits), type));
}

void store_element(void* array, size_t index, DType type, double value) {
  uint64_t bits = value != 0 ? 1 : 0;
  if (type.is_float()) bits = encode_float(value, type);
  if (type.is_signed()) bits = static_cast<uint64_t>(static_cast<int64_t>(value));
  if (type.is_unsigned()) bits = static_cast<uint64_t>(value);
  uint8_t* place = static_cast<uint8_t*>(array) + index * type.bits() / 8;
  if (type.is_packed()) bits = index % 2 == 0 ? (*place & 0xF0) | (bits & 0xF) : (*place & 0xF) | (bits << 4);
  std::memcpy(place, &bits, type.bytes());
}

}  // namespace tilert
