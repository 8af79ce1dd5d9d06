#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tilert {

/// Saved forms hold a type's name, so these numbers are free to change.
enum class Scalar : uint8_t {
  Bool,
  Int4,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt4,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float4E2M1,
  Float4E2M1Unpacked,  ///< This and the next two take a byte each, with the code in its low bits.
  Float6E2M3,
  Float6E3M2,
  Float8E3M4,
  Float8E4M3,
  Float8E5M2,
  Float8E4M3Fnuz,  ///< AMD's: no infinity, and a NaN in place of -0.
  Float8E5M2Fnuz,
  Float8E4M3B11Fnuz,
  Float8E8M0,  ///< A power of two, for scales.
  Float16,
  BFloat16,
  Float32,
  Float64,
};

/// An element type: a scalar, or a short vector of them.
struct DType {
  Scalar scalar = Scalar::Int32;
  uint16_t lanes = 1;

  /// Reads a canonical name, such as "bfloat16", "float8_e4m3fn" or "float32x4".
  static std::optional<DType> parse(std::string_view name);
  std::string name() const;

  int scalar_bits() const;  ///< In memory, where a bool or a float6 takes a byte.
  int bits() const { return scalar_bits() * lanes; }
  /// Of `count` neighbouring elements, rounded up.
  int64_t bytes_of(int64_t count) const { return is_packed() ? (count + 1) / 2 : count * bytes(); }
  int bytes() const { return (bits() + 7) / 8; }
  /// Whether two elements share a byte, the even one in its low half.
  bool is_packed() const { return bits() < 8; }
  constexpr bool is_bool() const { return scalar == Scalar::Bool; }
  constexpr bool is_signed() const { return scalar >= Scalar::Int4 && scalar <= Scalar::Int64; }
  constexpr bool is_unsigned() const { return scalar >= Scalar::UInt4 && scalar <= Scalar::UInt64; }
  constexpr bool is_integer() const { return is_signed() || is_unsigned(); }
  constexpr bool is_float() const { return scalar >= Scalar::Float4E2M1; }
  constexpr DType with_lanes(int64_t count) const { return {scalar, static_cast<uint16_t>(count)}; }
  constexpr DType element() const { return with_lanes(1); }

  friend constexpr bool operator==(DType, DType) = default;
};

inline constexpr DType kBool{Scalar::Bool};
inline constexpr DType kInt4{Scalar::Int4};
inline constexpr DType kInt8{Scalar::Int8};
inline constexpr DType kInt16{Scalar::Int16};
inline constexpr DType kInt32{Scalar::Int32};
inline constexpr DType kInt64{Scalar::Int64};
inline constexpr DType kUInt4{Scalar::UInt4};
inline constexpr DType kUInt8{Scalar::UInt8};
inline constexpr DType kUInt16{Scalar::UInt16};
inline constexpr DType kUInt32{Scalar::UInt32};
inline constexpr DType kUInt64{Scalar::UInt64};
inline constexpr DType kFloat4E2M1{Scalar::Float4E2M1};
inline constexpr DType kFloat4E2M1Unpacked{Scalar::Float4E2M1Unpacked};
inline constexpr DType kFloat6E2M3{Scalar::Float6E2M3};
inline constexpr DType kFloat6E3M2{Scalar::Float6E3M2};
inline constexpr DType kFloat8E3M4{Scalar::Float8E3M4};
inline constexpr DType kFloat8E4M3{Scalar::Float8E4M3};
inline constexpr DType kFloat8E5M2{Scalar::Float8E5M2};
inline constexpr DType kFloat8E4M3Fnuz{Scalar::Float8E4M3Fnuz};
inline constexpr DType kFloat8E5M2Fnuz{Scalar::Float8E5M2Fnuz};
inline constexpr DType kFloat8E4M3B11Fnuz{Scalar::Float8E4M3B11Fnuz};
inline constexpr DType kFloat8E8M0{Scalar::Float8E8M0};
inline constexpr DType kFloat16{Scalar::Float16};
inline constexpr DType kBFloat16{Scalar::BFloat16};
inline constexpr DType kFloat32{Scalar::Float32};
inline constexpr DType kFloat64{Scalar::Float64};

}  // namespace tilert
