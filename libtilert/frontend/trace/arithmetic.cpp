#include "frontend/trace/arithmetic.h"

#include <cmath>

#include "frontend/python/operations.h"
#include "frontend/trace/buffers.h"
#include "frontend/trace/builder.h"
#include "frontend/trace/dtypes.h"
#include "ir/linear.h"
#include "ir/walk.h"
#include "support/numeric.h"

namespace tilert::frontend {
namespace {

using enum ast::Operator;
using Kind = ir::ExprKind;

DType literal_type(const Value& number) {
  if (!number.is_int()) return kFloat32;
  if (number.is_bool()) return kBool;
  const Int value = *number.integer();
  if (value >= INT32_MIN && value <= INT32_MAX) return kInt32;
  if (value < INT64_MIN || value > UINT64_MAX) raise("OverflowError", "{} does not fit in 64 bits", value);
  return value <= INT64_MAX ? kInt64 : kUInt64;
}

DType type_of(const Value& given, std::string_view what) {
  const Value value = as_operand(given);
  if (!is_scalar(value)) wrong_type(value, what, "a number");
  return value.expr() != nullptr ? value.expr()->type() : literal_type(value);
}

DType common_type(DType a, DType b) {
  if (a == b) return a;
  if (a.lanes > 1 || b.lanes > 1) {
    if (a.lanes != b.lanes && a.lanes > 1 && b.lanes > 1)
      throw mistake("{} and {} differ in their number of lanes", a.name(), b.name());
    return common_type(a.element(), b.element()).with_lanes(std::max(a.lanes, b.lanes));
  }
  if (a.is_float() != b.is_float()) return a.is_float() ? a : b;
  if (a.is_bool() || b.is_bool()) return a.is_bool() ? b : a;
  const auto width = [](DType type) { return DTypeName::parse(type.name())->scalar_bits; };
  if (width(a) != width(b)) return width(a) > width(b) ? a : b;
  if (a.is_integer()) return a.is_unsigned() ? a : b;
  if (a.bits() == 16) return kFloat16;
  throw mistake("{} and {} have no common type", a.name(), b.name()).note("cast one of them with T.cast");
}

/// Whether C computes it as an int.
bool is_narrow(DType type) { return !type.is_float() && type.lanes == 1 && type.bits() < 32; }

bool holds(DType type, const ir::Range& range) {
  return range.min >= ir::Range::of(type).min && range.max <= ir::Range::of(type).max;
}

bool is_uncut(const Value& value, DType type) { return value.uncut && value.expr()->type() == type; }

/// The int32 that C makes of an operand of a narrow type.
ir::Expr to_word(const Value& value, DType type) {
  return is_uncut(value, type) ? value.uncut : ir::cast(to_expr(value, type, "an operand"), kInt32);
}

Value from_word(const ir::Expr& word, DType type) {
  Value result = ir::cast(word, type);
  if (!holds(type, word.range())) result.uncut = word;
  return result;
}

/// A product of two uint16 can overflow an int32, which must not spoil its low bits.
ir::Expr word_binary(Kind kind, const ir::Expr& a, const ir::Expr& b) {
  const ir::Expr result = ir::binary(kind, a, b);
  if (kind > Kind::Mul || (result.range().min > INT32_MIN && result.range().max < INT32_MAX)) return result;
  return ir::cast(ir::binary(kind, ir::cast(a, kUInt32), ir::cast(b, kUInt32)), kInt32);
}

/// TileLang moves a cast to int64 into sums and multiples, so that `T.int64(page * 4096 + row)` does not overflow.
ir::Expr to_int64(const ir::Expr& value) {
  const bool is_linear = value.is(Kind::Add) || value.is(Kind::Sub) ||
                         (value.is(Kind::Mul) && (value->operands[0].as_integer() || value->operands[1].as_integer()));
  if (value.type() != kInt32 || !is_linear) return ir::cast(value, kInt64);
  const ir::Expr wide = ir::binary(value->kind, to_int64(value->operands[0]), to_int64(value->operands[1]));
  return holds(kInt32, wide.range()) ? ir::cast(value, kInt64) : wide;
}

void require_integers(ast::Operator op, DType type) {
  if (!type.is_float()) return;
  Error error = mistake("'{}' works on integers, not on {}", spelling(op), type.name());
  if (op == FloorDivide || op == Modulo) error.note("for floats use {}", op == Modulo ? "T.fmod" : "T.floor(a / b)");
  throw Exception("TypeError", error);
}

ir::Expr counted(const Value& truth) {
  return to_expr(truth, kInt32.with_lanes(type_of(truth, "an operand").lanes), "an operand");
}

/// Here alone a Python int takes the type of the other operand, if that has the bits for it.
Value adapted(const Value& literal, const Value& other) {
  if (!literal.is_int() || other.expr() == nullptr || other.expr()->type().is_float()) return literal;
  const DType type = other.expr()->type();
  const Int value = *literal.integer();
  const bool is_mask = type.scalar_bits() == 64 || (type.scalar_bits() == 32 && value >= 0 && value <= UINT32_MAX) ||
                       (type.is_unsigned() && value < 0);
  const bool fits = value >= ir::Range::of(type).min && value <= ir::Range::of(type).max;
  return fits || is_mask ? to_expr(literal, type, "an operand") : literal;
}

/// As in `(x << 4) >> 4`, which only makes sense if the first shift loses bits, as it does in TileLang's vector code.
bool extracts_field(const Value& shifted, const Value& amount) {
  if (!shifted.uncut || !shifted.uncut.is(Kind::Shl) || acts_as_run_time(amount)) return false;
  const std::optional<int64_t> left = shifted.uncut->operands[1].as_integer();
  return left && *left <= amount.integer() && amount.integer() < shifted.expr()->type().bits();
}

Value bitwise(ast::Operator op, const Value& left, const Value& right) {
  Value a = adapted(left, right);
  const Value b = adapted(right, left);
  const DType type = common_type(type_of(a, "an operand"), type_of(b, "an operand"));
  require_integers(op, type);
  if (op >= BitAnd) return combine(op == BitAnd ? Kind::And : op == BitOr ? Kind::Or : Kind::Xor, a, b, "an operand");
  const int width = type.scalar_bits() == 64 ? 64 : 32;
  if (right.integer() && !right.simplified && (right.integer() < 0 || right.integer() >= width))
    throw mistake("an {} cannot be shifted by {} bits", type.name(), *right.integer())
        .note("cast it to a wider type first");
  if (type.is_bool()) a = counted(a);
  if (op == ShiftRight && is_uncut(a, type) && extracts_field(a, right)) a.uncut = {};
  return combine(op == ShiftLeft ? Kind::Shl : Kind::Shr, a, b, "an operand");
}

bool is_written_zero(const Value& value) { return !acts_as_run_time(value) && value.real() == 0; }

Value divide(ast::Operator op, const Value& a, const Value& b) {
  const auto [x, y] = promote(a, b, "an operand");
  if (op != Divide) require_integers(op, x.type());
  if (x.type().is_float()) return is_written_zero(a) && acts_as_run_time(b) ? x : x / y;
  if (op == Divide && x.type().is_signed() && !type_of(a, "").is_unsigned() && !type_of(b, "").is_unsigned())
    throw mistake("'/' on two integers is ambiguous").note("use '//', or cast an operand to a float type");
  if (!b.simplified && y.is_integer(0) && !is_uncut(b, y.type())) raise("ZeroDivisionError", "division by zero");
  return combine(op == Divide ? Kind::TruncDiv : op == Modulo ? Kind::FloorMod : Kind::FloorDiv, a, b, "an operand");
}

/// As in TileLang, `0 * x` is 0 even if x is a NaN: a kernel with `beta = 0` may scale memory that nothing has set.
Value multiply(const Value& a, const Value& b) {
  const auto [x, y] = promote(a, b, "an operand");
  if (is_written_zero(a) && acts_as_run_time(b)) return x;
  if (is_written_zero(b) && acts_as_run_time(a)) return y;
  return combine(Kind::Mul, a, b, "an operand");
}

/// Whether evaluating it where the source would not could go wrong.
bool may_fault(const ir::Expr& expr) {
  bool divides = false;
  ir::walk(expr, [&](const ir::Expr& part) {
    divides =
        divides || (part->kind >= Kind::FloorDiv && part->kind <= Kind::TruncMod && part->operands[1].range().min <= 0);
  });
  return divides || expr->reads_memory;
}

/// The value of `operand` where `condition` is as `wanted`. If that takes statements, the condition is replaced by
/// what it was before them.
Value only_if(Interpreter& in, Value& condition, bool wanted, const Lazy& operand) {
  if (in.tracing == nullptr || !in.tracing->in_kernel() || type_of(condition, "a condition").lanes > 1)
    return operand();
  Builder& builder = *in.tracing;
  Value result;
  ir::BufferRef kept;
  ir::Block steps = builder.nested(Builder::Frame::Kind::Branch, {}, [&] {
    result = as_operand(operand());
    if (builder.frames().back().block.empty() || !result.is_run_time()) return;
    kept = builder.allocate({"operand", result.expr()->type(), ir::Scope::Local, {ir::constant(1)}});
    builder.emit(ir::Store{{kept, {ir::constant(0)}}, *result.expr()});
  });
  if (steps.empty()) return result;
  condition = builder.snapshot(to_expr(condition, "a condition"), "condition");
  const ir::Expr holds = to_condition(condition, "a condition");
  if (kept) builder.emit(ir::Store{{kept, {ir::constant(0)}}, ir::constant(0, kept->type)});
  builder.emit(ir::If{wanted ? holds : ir::logical_not(holds), std::move(steps)});
  return kept ? builder.snapshot(ir::load(kept, {ir::constant(0)}), "operand") : result;
}

}  // namespace

Value as_operand(const Value& given) {
  const auto* slice = given.as<RegionValue>();
  return slice != nullptr ? Value(load_lanes(lanes_of(slice->region))) : underlying(given);
}

bool is_scalar(const Value& value) { return value.is_number() || value.expr() != nullptr; }

ir::Expr to_expr(const Value& value, std::string_view what) { return to_expr(value, type_of(value, what), what); }

ir::Expr to_expr(const Value& given, DType type, std::string_view what) {
  const Value value = as_operand(given);
  if (const DType own = type_of(value, what); own.lanes != type.lanes) {
    if (own.lanes > 1) throw mistake("{} is a {}, which cannot become a {}", what, own.name(), type.name());
    return ir::broadcast(to_expr(value, type.element(), what), type.lanes);
  }
  if (value.expr() != nullptr) {
    const ir::Expr& source = value.uncut && value.expr()->type() != type ? value.uncut : *value.expr();
    return type == kInt64 ? to_int64(source) : ir::cast(source, type);
  }
  if (value.is_float()) return ir::real_constant(*value.real(), type);
  return ir::cast(ir::constant(static_cast<int64_t>(value.integer().value_or(0)), type_of(value, what)), type);
}

Value converted(const Value& value, DType type, std::string_view what) {
  Value result = to_expr(value, type, what);
  const std::optional<double> written = acts_as_run_time(value) ? std::nullopt : value.real();
  if (written && type.is_float() && type.lanes == 1 && std::abs(*written) <= largest_float(type))
    result.uncut = ir::real_constant(*written, kFloat64);
  return result;
}

ir::Expr to_index(const Value& given, std::string_view what) {
  const Value value = underlying(given);
  if (!is_scalar(value) || type_of(value, what).is_float() || type_of(value, what).lanes > 1)
    wrong_type(value, what, "an integer");
  if (value.integer()) return to_expr(to_integer(value, what), what);
  const DType type = value.expr()->type();
  return to_expr(value, type.bits() == 64 || type == kUInt32 ? kInt64 : kInt32, what);
}

ir::Expr to_condition(const Value& value, std::string_view what) { return to_expr(value, kBool, what); }

Value from_expr(const ir::Expr& expr) { return expr.type() == kInt32 ? Value(expr).untyped() : Value(expr); }

ir::Expr limit_of(DType type, bool is_highest) {
  if (type.element() == kUInt64) return ir::constant(is_highest ? -1 : 0, type);
  if (!type.is_float()) return ir::constant(is_highest ? ir::Range::of(type).max : ir::Range::of(type).min, type);
  if (type.element() == kFloat8E8M0) return ir::real_constant(is_highest ? HUGE_VAL : 0, type);
  return ir::real_constant((is_highest ? 1 : -1) * largest_float(type), type);
}

std::pair<ir::Expr, ir::Expr> promote(const Value& a, const Value& b, std::string_view what) {
  const DType type = common_type(type_of(a, what), type_of(b, what));
  return {to_expr(a, type, what), to_expr(b, type, what)};
}

ir::Expr index_binary(Kind kind, const ir::Expr& a, const ir::Expr& b) {
  const ir::Expr result = a.type() == b.type() ? ir::binary(kind, a, b) : ir::binary(kind, ir::widen(a), ir::widen(b));
  return result.type() == kInt64 && result.as_integer() ? to_expr(*result.as_integer(), "an index") : result;
}

Value combine(Kind kind, const Value& left, const Value& right, std::string_view what) {
  const Value a = as_operand(left);
  const Value b = as_operand(right);
  const auto [x, y] = promote(a, b, what);
  const DType type = x.type();
  const bool is_logic = (kind >= Kind::And && kind <= Kind::Xor) || kind == Kind::Eq || kind == Kind::Ne;
  const bool counts = type.is_bool() && !is_logic;
  if (!is_narrow(type)) return counts ? ir::binary(kind, counted(x), counted(y)) : ir::binary(kind, x, y);

  const ir::Expr word = word_binary(kind, to_word(a, type), to_word(b, type));
  const bool is_plain = !counts && !is_uncut(a, type) && !is_uncut(b, type);
  if (kind >= Kind::Eq) return is_plain ? ir::binary(kind, x, y) : word;
  const bool folds = kind <= Kind::Mul && !acts_as_run_time(a) && !acts_as_run_time(b);
  if (!is_plain || (word.is(Kind::Constant) && !folds)) return from_word(word, type);
  Value result = ir::binary(kind, x, y);
  const bool may_overflow = kind <= Kind::Mul || kind == Kind::Shl || kind == Kind::TruncDiv;
  if (may_overflow && !folds) result.uncut = from_word(word, type).uncut;
  return result;
}

Value typed_binary(ast::Operator op, const Value& a, const Value& b) {
  const bool are_known = !acts_as_run_time(a) && !acts_as_run_time(b);
  if (op == Power && !are_known) throw mistake("'**' works only on compile-time values").note("use T.pow");
  if (op == Power || (op == Divide && are_known && a.integer() && b.integer()))
    return number_arithmetic(op, a.untyped(), b.untyped());
  if (op >= ShiftLeft && op <= BitXor) return bitwise(op, a, b);
  switch (op) {
    case Add: return combine(Kind::Add, a, b, "an operand");
    case Subtract: return combine(Kind::Sub, a, b, "an operand");
    case Multiply: return multiply(a, b);
    case Equal: return combine(Kind::Eq, a, b, "an operand");
    case NotEqual: return combine(Kind::Ne, a, b, "an operand");
    case Less: return combine(Kind::Lt, a, b, "an operand");
    case LessEqual: return combine(Kind::Le, a, b, "an operand");
    case Greater: return combine(Kind::Lt, b, a, "an operand");
    case GreaterEqual: return combine(Kind::Le, b, a, "an operand");
    default: return divide(op, a, b);
  }
}

Value typed_unary(ast::Operator op, const Value& value) {
  const ir::Expr& x = *value.expr();
  const DType type = x.type();
  if (op == Plus) return value;
  if (op == Not || (op == Invert && type.is_bool()))
    return ir::logical_not(to_expr(value, kBool.with_lanes(type.lanes), "an operand"));
  if (op == Negate && type.is_float()) return x * -1;
  if (op == Negate) return combine(Kind::Sub, ir::constant(0, type.is_bool() ? kInt32 : type), value, "an operand");
  require_integers(op, type);
  Value result = x ^ -1;
  if (is_narrow(type) && (value.uncut || type.is_unsigned())) result.uncut = to_word(value, type) ^ -1;
  return result;
}

Value absolute(const Value& given, std::string_view what) {
  const Value value = as_operand(given);
  const ir::Expr x = to_expr(value, what);
  if (!is_narrow(x.type())) return ir::math(Kind::Abs, {x});
  if (!x.type().is_signed()) return value.expr() != nullptr ? value : x;
  return from_word(ir::math(Kind::Abs, {to_word(value, x.type())}), x.type());
}

ir::Expr short_circuit(bool is_and, const Value& left, const Value& right) {
  const std::string what = format("an operand of a run-time '{}'", is_and ? "and" : "or");
  for (const Value* operand : {&left, &right}) {
    if (operand->is_run_time() && !operand->expr()->type().is_bool()) wrong_type(*operand, what, "a bool");
  }
  const ir::Expr first = to_condition(left, what);
  const ir::Expr second = to_condition(right, what);
  if (!may_fault(second)) return is_and ? first & second : first | second;
  return is_and ? ir::select(first, second, ir::boolean(false)) : ir::select(first, ir::boolean(true), second);
}

ir::Expr choose(const Value& condition, const Value& if_true, const Value& if_false) {
  const auto [first, second] = promote(if_true, if_false, "what a run-time condition chooses");
  const int lanes = type_of(condition, "a condition").lanes;
  if (lanes == 1) return ir::select(to_condition(condition, "a condition"), first, second);
  const ir::Expr tests = to_expr(condition, kBool.with_lanes(lanes), "a condition");
  const auto lane_of = [&](const ir::Expr& arm, int lane) {
    return ir::lane(to_expr(arm, arm.type().with_lanes(lanes), "what the lanes of a condition choose"), lane);
  };
  std::vector<ir::Expr> chosen(lanes);
  for (int lane = 0; lane < lanes; ++lane)
    chosen[lane] = ir::select(ir::lane(tests, lane), lane_of(first, lane), lane_of(second, lane));
  return ir::pack(std::move(chosen));
}

Value choose_uncut(const Value& condition, const Value& if_true, const Value& if_false) {
  const ir::Expr chosen = choose(condition, if_true, if_false);
  const DType type = chosen.type();
  if (!is_narrow(type) || (!is_uncut(if_true, type) && !is_uncut(if_false, type))) return chosen;
  return from_word(choose(condition, to_word(if_true, type), to_word(if_false, type)), type);
}

ir::Expr short_circuit(Interpreter& in, bool is_and, const Value& left, const Lazy& right) {
  Value first = left;
  const Value second = only_if(in, first, is_and, right);
  return short_circuit(is_and, first, second);
}

Value choose(Interpreter& in, const Value& condition, const Lazy& if_true, const Lazy& if_false) {
  Value test = condition;
  const Value first = only_if(in, test, true, if_true);
  const Value second = only_if(in, test, false, if_false);
  return acts_as_run_time(condition) ? choose(test, first, second) : choose_uncut(test, first, second);
}

}  // namespace tilert::frontend
