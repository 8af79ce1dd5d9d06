// The emitter's expressions.

#include <llvm/ADT/SmallVectorExtras.h>

#include <algorithm>

#include "codegen/emitter.h"
#include "ir/linear.h"
#include "support/error.h"

namespace tilert::codegen {
namespace {

using enum ir::ExprKind;

/// What holds for every lane.
ir::Range lane_range(const ir::Expr& expr) {
  if (!expr.is(Broadcast) && !expr.is(Pack)) return expr.range();
  ir::Range range = lane_range(expr->operands[0]);
  for (const ir::Expr& part : llvm::drop_begin(expr->operands)) {
    const ir::Range other = lane_range(part);
    range = {std::min(range.min, other.min), std::max(range.max, other.max)};
  }
  return range;
}

bool is_fusable(const ir::Expr& expr, ir::ExprKind kind) {
  return expr.is(kind) && expr->rounding == ir::Rounding::Default;
}

bool may_divide_by_zero(const ir::Expr& expr) {
  if (expr->kind < FloorDiv || expr->kind > TruncMod) return false;
  const ir::Range divisor = lane_range(expr->operands[1]);
  return divisor.min <= 0 && divisor.max >= 0;
}

/// As in CUDA C++, a product that is added at once is not rounded. Deciding that here, by the shape of the expression,
/// gives every target and every variant the same bits.
bool is_sum_of_product(const ir::Expr& expr) {
  return (is_fusable(expr, Add) || is_fusable(expr, Sub)) && expr.type().is_float() &&
         expr.type().scalar_bits() >= 32 && (is_fusable(expr->operands[0], Mul) || is_fusable(expr->operands[1], Mul));
}

}  // namespace

void Emitter::define(const ir::Var& var, Value* value) {
  if (!value->hasName()) value->setName(var->name);
  variables_[var.node()] = value;
  known_.bind(var, var);
}

Term Emitter::compute(const ir::Expr& expr) { return {compute_value(expr), expr.type(), lane_range(expr)}; }

Value* Emitter::compute_value(const ir::Expr& expr) {
  const std::vector<ir::Expr>& operands = expr->operands;
  switch (expr->kind) {
    case Constant: return arithmetic_->constant(expr);
    case Variable: {
      Value* value = variables_.lookup(expr.node());
      expect(value != nullptr, "a variable is used before it is defined");
      return value;
    }
    case Load: return load(*expr->buffer, operands[0], expr.type());
    case SharedAddress: return shared_window_address(address_in(*expr->buffer, operands[0]));
    case Cast: return arithmetic_->cast(compute(operands[0]), expr.type(), expr->rounding);
    case Bitcast: {
      Value* stored = arithmetic_->to_stored(compute(operands[0]));
      return arithmetic_->from_stored(b_.CreateBitCast(stored, arithmetic_->stored_type_of(expr.type())), expr.type());
    }
    case Broadcast: return b_.CreateVectorSplat(expr.type().lanes, compute_value(operands[0]));
    case Lane: return arithmetic_->lane(compute_value(operands[0]), static_cast<int>(operands[1]->integer));
    case Pack:
      return arithmetic_->pack(
          llvm::map_to_vector(operands, [&](const ir::Expr& part) { return compute_value(part); }));
    case Select: return compute_select(expr);
    default: break;
  }
  if (is_sum_of_product(expr)) return compute_sum_of_product(expr);
  llvm::SmallVector<Term, 3> terms;
  for (const ir::Expr& operand : operands) terms.push_back(compute(operand));
  if (may_divide_by_zero(expr)) terms[1].value = guard_divisor(terms[1].value);
  const bool may_approximate = expr->rounding == ir::Rounding::Default && unit_.program.settings.fast_math;
  return arithmetic_->apply(expr->kind, terms, may_approximate ? ir::Rounding::Approximate : expr->rounding);
}

Value* Emitter::compute_sum_of_product(const ir::Expr& sum) {
  const bool product_is_first = is_fusable(sum->operands[0], Mul);
  const ir::Expr& product = sum->operands[product_is_first ? 0 : 1];
  Value* x = compute_value(product->operands[0]);
  Value* y = compute_value(product->operands[1]);
  Value* addend = compute_value(sum->operands[product_is_first ? 1 : 0]);
  if (sum.is(Sub)) {
    Value*& subtracted = product_is_first ? addend : x;
    subtracted = b_.CreateFNeg(subtracted);
  }
  return b_.CreateIntrinsic(x->getType(), llvm::Intrinsic::fmuladd, {x, y, addend});
}

/// Whether nobody could tell that it had been evaluated.
bool Emitter::is_harmless(const ir::Expr& expr) const {
  if (expr.is(Load)) {
    const ir::Range& offset = expr->operands[0].range();
    if (expr->buffer->scope != ir::Scope::Local || unit_.target.simulated) return false;
    const int64_t count = expr.type().lanes / expr->buffer->type.lanes;
    if (offset.min < 0 || offset.max > expr->buffer->element_count() - count) return false;
  }
  return !may_divide_by_zero(expr) &&
         std::ranges::all_of(expr->operands, [&](const ir::Expr& operand) { return is_harmless(operand); });
}

Value* Emitter::compute_select(const ir::Expr& select) {
  Value* condition = compute_value(select->operands[0]);
  const auto arms = llvm::ArrayRef(select->operands).drop_front();
  if (is_harmless(arms[0]) && is_harmless(arms[1])) {
    Value* if_true = compute_value(arms[0]);
    return b_.CreateSelect(condition, if_true, compute_value(arms[1]));
  }
  if (arms[0].is(Load) && arms[0]->buffer->scope == ir::Scope::Global &&
      ir::same(arms[1], ir::constant(0, select.type()))) {
    if (Value* loaded = emit_load_or_zero(condition, arms[0])) return loaded;
  }
  const std::array starts{new_block("if_true"), new_block("if_false")};
  llvm::BasicBlock* chosen = new_block("chosen");
  b_.CreateCondBr(condition, starts[0], starts[1]);
  llvm::PHINode* result = llvm::PHINode::Create(arithmetic_->type_of(select.type()), 2, "", chosen);
  for (const int arm : {0, 1}) {
    enter(starts[arm]);
    Value* value = compute_value(arms[arm]);
    result->addIncoming(value, b_.GetInsertBlock());
    jump(chosen);
  }
  enter(chosen);
  return result;
}

}  // namespace tilert::codegen
