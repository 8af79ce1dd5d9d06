#include <algorithm>

#include "ir/call_ops.h"
#include "ir/matrix_ops.h"
#include "passes/build.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

/// An atomic or a call outside a Parallel runs once in each thread, and so does a copy that adds a thread's own values.
bool counts_threads(const Block& block) {
  return std::ranges::any_of(block, [](const Stmt& stmt) {
    if (const auto* copy = stmt.as<Copy>()) return copy->atomic_add && copy->from.buffer->scope == Scope::Local;
    if (const auto* call = stmt.as<CallFunction>()) return !call->is_pure;
    if (stmt.is<Parallel>()) return false;
    return stmt.is<Atomic>() ||
           std::ranges::any_of(blocks_of(stmt), [](const Block* inner) { return counts_threads(*inner); });
  });
}

bool tells_threads_apart(const Kernel& kernel) {
  bool found = false;
  walk(kernel.body, [&](const Stmt& stmt) {
    found = found || is_among(stmt, PerThreadOps{}) || is_among(stmt, MatrixOps{}) ||
            is_among(stmt, OpList<MbarrierWait, Exit, LoadMatrix, StoreMatrix, Mma>{});
    for (const Expr& expr : expressions_of(stmt)) found = found || depends_on(expr, kernel.thread_index);
  });
  return found;
}

}  // namespace

void collapse_block(Context& context) {
  Kernel& kernel = context.kernel;
  if (context.target.isa != Isa::Host) return;
  if (kernel.threads > 1) {
    if (tells_threads_apart(kernel) || counts_threads(kernel.body)) {
      return context.remark(kernel.location, "the kernel can tell its threads apart, so each runs as a fiber");
    }
    kernel.threads = 1;
    kernel.thread_index = counter(kernel.thread_index->name, constant(1));
  }
  expand_each(kernel.body, [](Stmt stmt, Block& out) {
    if (!stmt.is<Barrier>()) out.push_back(std::move(stmt));
  });
}

}  // namespace tilert::passes
