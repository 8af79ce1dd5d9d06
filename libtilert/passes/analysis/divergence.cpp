#include "passes/analysis/divergence.h"

#include <algorithm>

#include "ir/call_ops.h"
#include "ir/matrix_ops.h"
#include "passes/build.h"

namespace tilert::passes {

Divergence::Divergence(const Context& context, std::set<BufferRef> unknown, const std::vector<Var>& seeds)
    : threads_(context.threads()), buffers_(std::move(unknown)) {
  if (threads_.count == 1 && buffers_.empty()) return;
  variables_.insert(context.kernel.thread_index.node());
  for (const Var& seed : seeds) variables_.insert(seed.node());
  size_t known = 0;
  while (known != variables_.size() + buffers_.size()) {
    known = variables_.size() + buffers_.size();
    spread(context.kernel.body, false);
  }
}

bool Divergence::varies(const Expr& expr) const {
  return variables_.contains(expr.node()) || (expr->buffer && varies(expr->buffer)) ||
         std::ranges::any_of(expr->operands, [&](const Expr& operand) { return varies(operand); });
}

bool Divergence::splits(const Stmt& stmt) const {
  if (const auto* branch = stmt.as<If>()) return varies(branch->condition);
  if (const auto* loop = stmt.as<For>()) return varies(loop->extent) || has_varying_exit(loop->body);
  if (const auto* loop = stmt.as<Loop>()) return has_varying_exit(loop->body);
  if (const auto* team = stmt.as<Team>()) return !Threads::of(*team).covers(threads_);
  return stmt.is<Parallel>() && !variables_.empty();
}

bool Divergence::has_varying_exit(const Block& body) const {
  return std::ranges::any_of(body, [&](const Stmt& stmt) {
    const auto* branch = stmt.as<If>();
    if (branch == nullptr) return false;
    if (varies(branch->condition)) return leaves_early(branch->then) || leaves_early(branch->otherwise);
    return has_varying_exit(branch->then) || has_varying_exit(branch->otherwise);
  });
}

void Divergence::spread(const Block& block, bool is_split) {
  for (const Stmt& stmt : block) {
    if (const auto* team = stmt.as<Team>()) {
      if (!Threads::of(*team).overlaps(threads_)) continue;
      variables_.insert(team->thread.node());
    }
    const bool splits_here = splits(stmt);
    const bool differs = is_split || splits_here || stmt.is<Atomic>() || is_among(stmt, HardwareOps{}) ||
                         is_among(stmt, MatrixOps{}) || is_among(stmt, CallOps{}) ||
                         std::ranges::any_of(expressions_of(stmt), [&](const Expr& expr) { return varies(expr); });
    if (differs) {
      for (const Var& var : definitions_of(stmt)) variables_.insert(var.node());
      for (const Touch& touch : own_touches(stmt)) {
        if (touch.writes() && touch.buffer->scope == Scope::Local) buffers_.insert(touch.buffer);
      }
    }
    for (const Block* inner : blocks_of(stmt)) spread(*inner, is_split || splits_here);
  }
}

Divergences find_divergences(Context& context) {
  Divergences all{{context.threads(), Divergence(context)}};
  context.visit_each([&](const Stmt& stmt) {
    if (const auto* team = stmt.as<Team>()) context.within(*team, [&] { all.try_emplace(context.threads(), context); });
  });
  return all;
}

Error reached_by_some_threads(const Location& op, const Location& control_flow) {
  return Error(ErrorCode::Unsupported, "which threads reach this tile operation is not known at compile time", op)
      .note("the control flow at {} depends on the thread", control_flow.to_string())
      .note("move the operation out of it, or test for one range of threads, as in 'if tx < 128'");
}

}  // namespace tilert::passes
