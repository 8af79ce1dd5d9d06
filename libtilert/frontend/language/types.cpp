// The names of data types, and their limits.

#include <array>
#include <cfloat>
#include <cmath>

#include "frontend/language/language.h"
#include "frontend/python/operations.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/dtypes.h"
#include "support/integer.h"
#include "support/numeric.h"

namespace tilert::frontend {
namespace {

DType dtype_of(const Call& call) { return to_device_dtype(call.in, call["dtype"], call.describe("dtype")); }

/// TileLang's limits are not all those of the types, and kernels were written against its own.
std::optional<std::array<double, 2>> limits_in_tilelang(DType type) {
  switch (type.scalar) {
    case Scalar::BFloat16: return {{-FLT_MAX, FLT_MAX}};
    case Scalar::Float8E3M4: return {{-31, 31}};
    case Scalar::Float8E4M3: return {{-448, 448}};
    case Scalar::Float8E4M3Fnuz: return {{0, 448}};
    case Scalar::Float8E5M2Fnuz:
    case Scalar::Float8E4M3B11Fnuz: return {{0, largest_float(type)}};
    case Scalar::Float8E8M0: return {{0, 0x1p128}};
    default: return std::nullopt;
  }
}

Value limit(const Call& call, bool is_highest) {
  const DType type = dtype_of(call);
  // They go by the name, whichever encoding the device gives float8_e4m3.
  const auto limits = limits_in_tilelang(to_dtype(call["dtype"], call.describe("dtype")));
  if (!limits) return limit_of(type, is_highest);
  Value result = ir::real_constant(limits->at(is_highest ? 1 : 0), type);
  if (type.lanes == 1) result.uncut = ir::real_constant(limits->at(is_highest ? 1 : 0), kFloat64);
  return result;
}

Value infinity(Call& call) {
  const DType type = dtype_of(call);
  const bool is_byte = type.scalar_bits() <= 8;
  if (!type.is_float() || type.element() == kFloat8E8M0 || (is_byte && NarrowFloat::of(type).infinity == 0))
    throw mistake("{} has no infinity", type.name()).note("T.max_value gives its largest value");
  // A constant of 8 bits would saturate.
  const auto code = static_cast<int64_t>(is_byte ? NarrowFloat::of(type).infinity : 0);
  return is_byte ? ir::bitcast(ir::constant(code, kUInt8.with_lanes(type.lanes)), type)
                 : ir::real_constant(HUGE_VAL, type);
}

std::string canonical_name(const DTypeName& name) {
  return name.lanes == 1 ? name.scalar : format("{}x{}", name.scalar, name.lanes);
}

void define_names(Library& library) {
  library.module("torch numpy");
  library.alias("T.dtypes", "T");
  for (const std::string& scalar : DTypeName::spellings()) {
    const std::string name = DTypeName::parse(scalar)->scalar;
    library.constant(format("T.{0} torch.{0} numpy.{0}", scalar), name);
    for (int lanes = 2; lanes <= 64; lanes *= 2)
      library.constant(format("T.{}x{}", scalar, lanes), format("{}x{}", name, lanes));
  }
  library.function("T.dtype tvm.DataType tilelang.DataType T.get_tvm_dtype numpy.dtype", "dtype",
                   [](Call& call) { return canonical_name(to_dtype_name(call["dtype"], call.describe("dtype"))); });
  const auto self = [](const Call& call) { return to_dtype_name(call["self"], "this string"); };
  library.property("str.bits", [=](Call& call) { return self(call).scalar_bits; });
  library.property("str.lanes", [=](Call& call) { return self(call).lanes; });
  library.property("str.bytes str.itemsize",
                   [=](Call& call) { return ceil_div(int64_t{self(call).scalar_bits} * self(call).lanes, 8); });
  library.function("str.with_lanes", "self lanes", [=](Call& call) {
    const std::string name = canonical_name({self(call).scalar, 0, static_cast<int>(call.integer("lanes"))});
    return canonical_name(to_dtype_name(name, "the result"));
  });
  library.property("str.is_floating_point",
                   [](Call& call) { return to_dtype(call["self"], "this string").is_float(); });
  library.function("T.is_float4 str.is_float4", "self",
                   [=](Call& call) { return self(call).scalar.starts_with("float4"); });
  library.function("str.as_torch", "self", [=](Call& call) { return canonical_name(self(call)); });
}

}  // namespace

void define_types(Library& library) {
  define_names(library);
  library.property("PrimExpr.dtype int.dtype", [](Call& call) { return to_expr(call["self"], "this").type().name(); });
  library.property("PrimExpr.value int.value", [](Call& call) {
    to_real(call["self"], "what has a '.value'");
    return call["self"].untyped();
  });
  library.function("T.infinity", "dtype", infinity);
  library.function("T.max_value", "dtype", [](Call& call) { return limit(call, true); });
  library.function("T.min_value", "dtype", [](Call& call) { return limit(call, false); });
}

}  // namespace tilert::frontend
