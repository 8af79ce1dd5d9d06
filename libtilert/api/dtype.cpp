#include "api/dtype.h"

#include <algorithm>
#include <array>

#include "support/error.h"

namespace tilert::api {
namespace {

struct Spelling {
  Scalar scalar;
  uint8_t code;
  uint8_t bits;
};

/// Every launch searches this, so the common ones come first.
constexpr auto kSpellings = std::to_array<Spelling>({
    {Scalar::BFloat16, TILERT_DTYPE_BFLOAT, 16},
    {Scalar::Float16, TILERT_DTYPE_FLOAT, 16},
    {Scalar::Float32, TILERT_DTYPE_FLOAT, 32},
    {Scalar::Int32, TILERT_DTYPE_INT, 32},
    {Scalar::Int64, TILERT_DTYPE_INT, 64},
    {Scalar::Float8E4M3, TILERT_DTYPE_FLOAT8_E4M3FN, 8},
    {Scalar::Float8E5M2, TILERT_DTYPE_FLOAT8_E5M2, 8},
    {Scalar::Float64, TILERT_DTYPE_FLOAT, 64},
    {Scalar::Bool, TILERT_DTYPE_BOOL, 8},
    {Scalar::Int8, TILERT_DTYPE_INT, 8},
    {Scalar::Int16, TILERT_DTYPE_INT, 16},
    {Scalar::UInt8, TILERT_DTYPE_UINT, 8},
    {Scalar::UInt16, TILERT_DTYPE_UINT, 16},
    {Scalar::UInt32, TILERT_DTYPE_UINT, 32},
    {Scalar::UInt64, TILERT_DTYPE_UINT, 64},
    {Scalar::Int4, TILERT_DTYPE_INT, 4},
    {Scalar::UInt4, TILERT_DTYPE_UINT, 4},
    {Scalar::Float4E2M1, TILERT_DTYPE_FLOAT4_E2M1FN, 4},
    {Scalar::Float8E4M3Fnuz, TILERT_DTYPE_FLOAT8_E4M3FNUZ, 8},
    {Scalar::Float8E5M2Fnuz, TILERT_DTYPE_FLOAT8_E5M2FNUZ, 8},
    {Scalar::Float8E8M0, TILERT_DTYPE_FLOAT8_E8M0FNU, 8},
    {Scalar::Float8E3M4, TILERT_DTYPE_FLOAT8_E3M4, 8},
    {Scalar::Float8E4M3B11Fnuz, TILERT_DTYPE_FLOAT8_E4M3B11FNUZ, 8},
    {Scalar::Float6E2M3, TILERT_DTYPE_FLOAT6_E2M3FN, 8},
    {Scalar::Float6E3M2, TILERT_DTYPE_FLOAT6_E3M2FN, 8},
    {Scalar::Float4E2M1Unpacked, TILERT_DTYPE_FLOAT4_E2M1FN, 8},
});

}  // namespace

tilert_dtype to_dlpack(DType type) {
  const auto* spelling = std::ranges::find(kSpellings, type.scalar, &Spelling::scalar);
  expect(spelling != kSpellings.end(), "every dtype has a DLPack spelling");
  return {spelling->code, spelling->bits, type.lanes};
}

std::optional<DType> from_dlpack(tilert_dtype type) {
  for (const Spelling& spelling : kSpellings) {
    if (spelling.code == type.code && spelling.bits == type.bits && type.lanes > 0)
      return DType{spelling.scalar, type.lanes};
  }
  return std::nullopt;
}

}  // namespace tilert::api
