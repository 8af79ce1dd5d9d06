#include <algorithm>

#include "ir/linear.h"
#include "ir/tile_ops.h"
#include "ir/walk.h"
#include "support/leash.h"

namespace tilert::ir {
namespace {

bool is_sum(const Expr& expr) { return expr.is(ExprKind::Add) || expr.is(ExprKind::Sub); }

/// Each addition simplifies the whole sum so far, so to rebuild such a one term by term would take cubic time.
bool is_long_sum(const Expr& expr) {
  constexpr int kManyTerms = 64;
  int terms = 1;
  for (const Expr* rest = &expr; is_sum(*rest) && terms < kManyTerms; rest = (*rest)->operands.data()) ++terms;
  return terms == kManyTerms && is_index_type(expr.type());
}

Linear rewritten_terms(Rewriter& rewriter, const Expr& expr) {
  if (!is_sum(expr)) return Linear::of(rewriter.rewrite(expr));
  Linear sum = rewritten_terms(rewriter, expr->operands[0]);
  sum.add(rewriter.rewrite(expr->operands[1]), expr.is(ExprKind::Add) ? 1 : -1);
  return sum;
}

}  // namespace

/// Relies on each op listing the values that bound a variable before the variable, and its blocks last.
class Rewriter::FieldRewriter final : public Fields {
 public:
  FieldRewriter(Rewriter& rewriter, const Stmt& stmt) : rewriter_(rewriter), stmt_(stmt) {}

  void value(std::string_view /*name*/, Expr& field) override {
    if (field) field = rewriter_.rewrite(field);
  }
  void values(std::string_view name, std::vector<Expr>& field) override {
    for (Expr& each : field) value(name, each);
  }
  void defines(std::string_view /*name*/, Var& field) override {
    if (field) redefine(field, 0);
  }
  void defines_each(std::string_view /*name*/, std::vector<Var>& field) override {
    for (size_t position = 0; position < field.size(); ++position) redefine(field[position], position);
  }
  void element(std::string_view name, Element& field, Access /*access*/) override {
    if (!field.buffer) return;
    values(name, field.indices);
    rewriter_.on_element(field);
  }
  void region(std::string_view name, Region& field, Access /*access*/) override {
    if (!field.buffer) return;
    values(name, field.origin);
    values(name, field.extents);
    rewriter_.on_region(field);
  }
  void buffers(std::string_view /*name*/, std::vector<BufferRef>& field, Access /*access*/) override {
    for (BufferRef& buffer : field) buffer = rewriter_.on_buffer(buffer);
  }
  void block(std::string_view /*name*/, Block& field) override { rewriter_.rewrite(field); }

 private:
  void redefine(Var& var, size_t position) {
    if (rewriter_.definitions_ == Definitions::Keep) return;
    Range range = var.range();
    if (const auto* let = stmt_.as<Let>()) range = let->value.range();
    if (const auto* loop = stmt_.as<For>()) range = counter({}, loop->extent).range();
    if (const auto* loop = stmt_.as<Parallel>()) range = counter({}, loop->extents[position]).range();
    const Var fresh = variable(var->name, var.type(), range);
    rewriter_.bind(var, fresh);
    var = fresh;
  }

  Rewriter& rewriter_;
  const Stmt& stmt_;
};

Expr Rewriter::rewrite(const Expr& expr) {
  if (expr.is(ExprKind::Variable)) {
    const auto found = values_.find(expr.node());
    return found == values_.end() ? expr : found->second.value;
  }
  if (is_long_sum(expr)) return rewritten_terms(*this, expr).build();
  std::vector<Expr> operands;
  operands.reserve(expr->operands.size());
  for (const Expr& operand : expr->operands) operands.push_back(rewrite(operand));
  if (expr.is(ExprKind::Load)) return on_load({expr->buffer, std::move(operands)}, expr.type());
  if (expr.is(ExprKind::SharedAddress)) return shared_address(on_buffer(expr->buffer), operands[0]);
  const bool unchanged = std::ranges::equal(operands, expr->operands, {}, &Expr::node, &Expr::node);
  return unchanged ? expr : with_operands(expr, std::move(operands));
}

void Rewriter::rewrite(Stmt& stmt) {
  heed_leash();
  FieldRewriter fields(*this, stmt);
  stmt.visit(fields);
}

void Rewriter::rewrite(Block& block) {
  for (Stmt& stmt : block) rewrite(stmt);
}

Expr Rewriter::on_load(Element from, DType type) {
  on_element(from);
  const int lanes = type.lanes / from.buffer->type.lanes;
  return load(std::move(from.buffer), std::move(from.indices), lanes);
}

void Rewriter::on_element(Element& element) { element.buffer = on_buffer(element.buffer); }

void Rewriter::on_region(Region& region) { region.buffer = on_buffer(region.buffer); }

Expr substitute(const Expr& expr, const Var& var, const Expr& value) {
  Rewriter rewriter;
  rewriter.bind(var, value);
  return rewriter.rewrite(expr);
}

}  // namespace tilert::ir
