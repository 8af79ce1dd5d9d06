#include "ir/tabulator.h"

#include <algorithm>

#include "support/integer.h"

namespace tilert::ir {
namespace {

using enum ExprKind;

int64_t quotient(int64_t a, int64_t b, bool rounds_down) {
  if (b == 0 || b == -1) return static_cast<int64_t>(static_cast<uint64_t>(a) * b);
  return a / b - (rounds_down && a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

/// Add to Le, on 64 bits that wrap.
int64_t apply(ExprKind kind, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a);
  switch (kind) {
    case Add: return static_cast<int64_t>(x + b);
    case Sub: return static_cast<int64_t>(x - b);
    case Mul: return static_cast<int64_t>(x * b);
    case FloorDiv:
    case TruncDiv: return quotient(a, b, kind == FloorDiv);
    case FloorMod:
    case TruncMod: return static_cast<int64_t>(x - static_cast<uint64_t>(quotient(a, b, kind == FloorMod)) * b);
    case Min: return std::min(a, b);
    case Max: return std::max(a, b);
    case And: return a & b;
    case Or: return a | b;
    case Xor: return a ^ b;
    case Shl: return static_cast<int64_t>(x << (b & 63));
    case Shr: return a >> (b & 63);
    case Eq: return a == b ? 1 : 0;
    case Ne: return a != b ? 1 : 0;
    case Lt: return a < b ? 1 : 0;
    default: return a <= b ? 1 : 0;
  }
}

int64_t narrowed(int64_t value, DType type) {
  if (type.is_bool()) return value != 0 ? 1 : 0;
  const int unused = 64 - type.scalar_bits();
  const uint64_t high = static_cast<uint64_t>(value) << unused;
  return type.is_signed() ? static_cast<int64_t>(high) >> unused : static_cast<int64_t>(high >> unused);
}

}  // namespace

Tabulator::Tabulator(const std::vector<Var>& indices, const std::vector<int64_t>& shape) : points_(product(shape)) {
  int64_t pitch = points_;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    pitch /= shape[dim];
    Column& column = columns_[indices[dim].node()];
    for (int64_t point = 0; point < points_; ++point) column.push_back(point / pitch % shape[dim]);
  }
}

std::optional<Tabulator::Column> Tabulator::evaluate(const Expr& expr) const {
  const DType type = expr.type();
  if (type.is_float() || type.lanes > 1) return std::nullopt;
  if (expr.is(Constant)) return Column(points_, expr->integer);
  if (const auto bound = columns_.find(expr.node()); bound != columns_.end()) return bound->second;
  if (!expr.is(Cast) && !expr.is(Bitcast) && (expr->kind < Select || expr->kind > Le)) return std::nullopt;

  std::vector<Column> operands;
  for (const Expr& operand : expr->operands) {
    std::optional<Column> column = evaluate(operand);
    if (!column) return std::nullopt;
    operands.push_back(*std::move(column));
  }
  Column& result = operands[0];
  const bool may_wrap = type != kInt32 || operands.size() == 1;
  for (int64_t point = 0; point < points_; ++point) {
    int64_t& value = result[point];
    if (operands.size() == 3) value = operands[value != 0 ? 1 : 2][point];
    if (operands.size() == 2) value = apply(expr->kind, value, operands[1][point]);
    if (may_wrap) value = narrowed(value, type);
  }
  return std::move(result);
}

}  // namespace tilert::ir
