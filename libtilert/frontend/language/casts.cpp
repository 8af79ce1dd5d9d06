// Conversions between types, and the ways in which they round.

#include <array>
#include <cmath>

#include "frontend/language/language.h"
#include "frontend/python/operations.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/builder.h"
#include "frontend/trace/dtypes.h"
#include "support/numeric.h"

namespace tilert::frontend {
namespace {

using enum ir::ExprKind;
using ir::Expr;

enum class Mode : uint8_t { Nearest, TowardZero, Up, Down, Stochastic };

DType dtype_of(const Call& call) { return to_device_dtype(call.in, call["dtype"], call.describe("dtype")); }

/// The magnitude of a float, counted in the steps that a narrower type takes there. It saturates.
struct Steps {
  Expr step;
  Expr whole;
  Expr fraction;

  Steps(const Expr& x, DType narrow) {
    const auto real = [&](double value) { return ir::real_constant(value, x.type()); };
    const double step_at_one = decode_float(encode_float(1, narrow) + 1, narrow) - 1;
    const double least_step = decode_float(narrow == kFloat8E8M0 ? 0 : 1, narrow);
    const Expr magnitude = ir::min(ir::math(Abs, {x}), real(largest_float(narrow)));
    const DType bits = x.type() == kFloat32 ? kInt32 : kInt64;
    const Expr binade = ir::bitcast(ir::bitcast(magnitude, bits) & ir::bitcast(real(HUGE_VAL), bits), x.type());
    step = ir::max(binade * real(step_at_one), real(least_step));
    const Expr count = ir::rounded(Div, {magnitude, step}, x.type(), ir::Rounding::Nearest);
    whole = ir::math(Floor, {count});
    fraction = count - whole;
  }
};

/// A number in [0, 1) from as many of the low `bits` as a cast to `narrow` drops, and at most 16. Neighbouring lanes
/// of a vector take different ones.
Expr chance(const Expr& bits, int lane, DType narrow, DType type) {
  const int count = narrow == kFloat16 ? 13 : 16;
  const Expr turn = ir::constant((16 * lane + 8 * (lane / 2)) % 32, kUInt32);
  const Expr rotated = ir::binary(Shr, bits, turn) | ir::binary(Shl, bits, 32 - turn);
  return ir::cast(rotated & ((1 << count) - 1), type) * ir::real_constant(1.0 / (1 << count), type);
}

/// Picks one of the two values of `type` that lie around each lane, so that the cast itself is exact.
Expr cast_by_steps(const Call& call, const Expr& value, DType type, Mode mode) {
  const auto kept = [&](const Expr& x) {
    return call.in.tracing != nullptr && call.in.tracing->in_kernel() ? call.in.tracing->snapshot(x) : x;
  };
  const DType narrow = type.element();
  const DType wide = value.type().scalar_bits() < 32 || value.type().element() == kFloat32 ? kFloat32 : kFloat64;
  const Expr source = kept(ir::cast(value, wide.with_lanes(type.lanes)));
  const Expr bits = call.has("rbits") ? kept(to_expr(call["rbits"], kUInt32, call.describe("rbits"))) : Expr();
  std::vector<Expr> lanes;
  for (int lane = 0; lane < type.lanes; ++lane) {
    const Expr x = ir::lane(source, lane);
    const Steps steps(x, narrow);
    Expr goes_outward = ir::boolean(false);
    if (mode == Mode::Stochastic) goes_outward = 1 - chance(bits, lane, narrow, wide) <= steps.fraction;
    if (mode == Mode::Up || mode == Mode::Down)
      goes_outward = (0 < steps.fraction) & (mode == Mode::Up ? 0 < x : x < 0);
    const Expr chosen = ir::math(CopySign, {(steps.whole + ir::cast(goes_outward, wide)) * steps.step, x});
    lanes.push_back(kept(ir::select(ir::equal(x, x), chosen, x)));
  }
  return ir::cast(ir::pack(std::move(lanes)), type);
}

/// To an integer too, a float may be rounded in a direction.
Expr rounded_cast(const Call& call, DType type, Mode mode) {
  using enum ir::Rounding;
  const auto index = static_cast<size_t>(mode);
  const Expr own = to_expr(call["value"], call.describe("value"));
  const Expr given = call["value"].uncut && !own.type().is_float() && own.type() != type ? call["value"].uncut : own;
  const Expr value = to_expr(given, given.type().with_lanes(type.lanes), "what is cast");
  if (mode == Mode::Stochastic && (!type.is_float() || type.scalar_bits() > 16))
    throw mistake("stochastic rounding gives a float of 16 bits or fewer, not {}", type.name());
  if (!type.is_float())
    return ir::cast(
        value.type().is_float() ? ir::math(std::array{RoundEven, Trunc, Ceil, Floor}.at(index), {value}) : value, type);
  if (mode == Mode::Nearest) return to_expr(call["value"], type, "what is cast");
  if (mode == Mode::Stochastic || type.scalar_bits() < 16) return cast_by_steps(call, value, type, mode);
  if (value.type().is_integer() && value.type().scalar_bits() == 64)
    throw unsupported("tilert casts {} to {} only to the nearest value", value.type().name(), type.name());
  return ir::rounded(Cast, {value}, type, std::array{Nearest, TowardZero, Up, Down}.at(index));
}

Value cast(Call& call) {
  const Value& value = call["value"];
  DType type = dtype_of(call);
  if (type.lanes == 1 && value.text() == nullptr) type = type.with_lanes(to_expr(value, "what is cast").type().lanes);
  const std::string rounding = call.text("round", "");
  if ((rounding == "rs") != call.has("rbits")) raise("ValueError", "round='rs' and rbits go together");
  if (!rounding.empty())
    return rounded_cast(call, type, static_cast<Mode>(call.choice("round", {"rn", "rz", "rp", "rm", "rs"})));
  // As in `T.float32("-inf")`.
  const std::optional<double> spelt = value.text() != nullptr ? parse_real(*value.text()) : std::nullopt;
  return converted(spelt ? *spelt : value, type, "what is cast");
}

/// `T.float32(x)` casts, and `T.float32x2(x, y)` makes a vector.
Value construct(Call& call) {
  if (call.rest.positional.empty()) return cast(call);
  const DType type = dtype_of(call);
  std::vector<Expr> lanes{to_expr(call["value"], type.element(), "a lane")};
  for (const Value& lane : call.rest.positional) lanes.push_back(to_expr(lane, type.element(), "a lane"));
  if (std::ssize(lanes) != type.lanes) throw mistake("a {} cannot be made of {} values", type.name(), lanes.size());
  return ir::pack(std::move(lanes));
}

Value reinterpret(Call& call) {
  const bool is_old_order = call["value"].text() != nullptr;
  const Expr value = to_expr(call[is_old_order ? "dtype" : "value"], call.describe("value"));
  const DType type = to_device_dtype(call.in, call[is_old_order ? "value" : "dtype"], call.describe("dtype"));
  if (type.bits() != value.type().bits())
    throw mistake("the {} bits of {} cannot be read as the {} of {}", value.type().bits(), value.type().name(),
                  type.bits(), type.name());
  if (type.lanes == value.type().lanes && (type.is_bool() || value.type().is_bool())) return ir::cast(value, type);
  return ir::bitcast(value, type);
}

}  // namespace

void define_casts(Library& library) {
  // TileLang takes `sat`, and saturates whatever it says.
  library.function("T.cast PrimExpr.astype int.astype float.astype", "value dtype round? sat? rbits? span?", cast);
  library.function("T.Cast T.IntImm T.FloatImm", "dtype value", cast);
  library.function("str.__call__", "dtype value *lanes", construct);
  library.function("tvm.tirx.const tvm.tir.const", "value dtype?", [](Call& call) {
    return call.has("dtype") ? cast(call) : to_expr(call["value"], call.describe("value"));
  });
  library.function("T.reinterpret", "value dtype span?", reinterpret);
}

}  // namespace tilert::frontend
