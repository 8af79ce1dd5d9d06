#include "support/dtype.h"

#include <array>

#include "support/text.h"

namespace tilert {
namespace {

struct ScalarInfo {
  std::string_view name;
  int bits;
};

/// In the order of Scalar.
constexpr auto kScalars = std::to_array<ScalarInfo>({
    {"bool", 8},
    {"int4", 4},
    {"int8", 8},
    {"int16", 16},
    {"int32", 32},
    {"int64", 64},
    {"uint4", 4},
    {"uint8", 8},
    {"uint16", 16},
    {"uint32", 32},
    {"uint64", 64},
    {"float4_e2m1fn", 4},
    {"float4_e2m1_unpacked", 8},
    {"float6_e2m3fn", 8},
    {"float6_e3m2fn", 8},
    {"float8_e3m4", 8},
    {"float8_e4m3fn", 8},
    {"float8_e5m2", 8},
    {"float8_e4m3fnuz", 8},
    {"float8_e5m2fnuz", 8},
    {"float8_e4m3b11fnuz", 8},
    {"float8_e8m0fnu", 8},
    {"float16", 16},
    {"bfloat16", 16},
    {"float32", 32},
    {"float64", 64},
});

const ScalarInfo& info(Scalar scalar) { return kScalars.at(static_cast<size_t>(scalar)); }

}  // namespace

std::optional<DType> DType::parse(std::string_view name) {
  for (size_t index = 0; index < kScalars.size(); ++index) {
    if (!name.starts_with(kScalars[index].name)) continue;
    for (int lanes = 1; lanes <= 64; lanes *= 2) {
      const DType type = DType{static_cast<Scalar>(index)}.with_lanes(lanes);
      if (type.name() == name) return type;
    }
  }
  return std::nullopt;
}

std::string DType::name() const {
  return lanes == 1 ? std::string(info(scalar).name) : format("{}x{}", info(scalar).name, lanes);
}

int DType::scalar_bits() const { return info(scalar).bits; }

}  // namespace tilert
