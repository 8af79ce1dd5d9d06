#include "passes/size_limit.h"

#include <algorithm>

#include "ir/unrolling.h"
#include "passes/context.h"

namespace tilert::passes {
namespace {

constexpr int64_t kMostOperations = 5'000'000;
constexpr int64_t kMostInExpression = 100'000;

/// A math function, or this much of an assertion's message, takes about the room of so many operations.
constexpr int64_t kOperationsInFunction = 32;
constexpr int64_t kBytesInOperation = 64;

int64_t own_operations(const Stmt& stmt, const Location& location) {
  int64_t count = 1;
  for (const Expr& expr : expressions_of(stmt)) {
    // The check of an index repeats it, and so each load inside it.
    if (expr->size > kMostInExpression)
      throw compile_error(location, "with its bounds checks this expression has more than {} operations",
                          kMostInExpression)
          .note("assign the loads inside its indices to names");
    walk(expr, [&](const Expr& part) { count += part->kind >= ExprKind::Exp ? kOperationsInFunction : 1; });
  }
  if (const auto* assertion = stmt.as<Assert>()) count += std::ssize(assertion->message) / kBytesInOperation;
  return count;
}

void add_operations(const Block& block, int64_t copies, const Location& around, int64_t& total) {
  for (const Stmt& stmt : block) {
    const Location& location = stmt.location ? stmt.location : around;
    total += copies * own_operations(stmt, location);
    if (total > kMostOperations)
      throw compile_error(location, "with its loops unrolled this kernel has more than {} operations", kMostOperations)
          .note("use T.serial in place of T.unroll, or smaller fragments");
    const auto* loop = stmt.as<For>();
    const int64_t repeats = loop != nullptr && is_unrolled(*loop) ? std::max<int64_t>(loop->extent->integer, 0) : 1;
    for (const Block* inner : blocks_of(stmt)) add_operations(*inner, copies * repeats, location, total);
  }
}

}  // namespace

void check_size(const Program& program) {
  int64_t total = 0;
  for (const Kernel& kernel : program.kernels) add_operations(kernel.body, 1, kernel.location, total);
}

}  // namespace tilert::passes
