#include "ir/unrolling.h"

#include <algorithm>

#include "ir/walk.h"

namespace tilert::ir {
namespace {

/// A loop that would grow beyond this many statements stays a loop, which is slower but compiles.
constexpr double kMostUnrolledStatements = 1 << 14;

double unrolled_size(const Block& block);

double unrolled_size(const For& loop) {
  const int64_t copies = loop.unroll ? loop.extent.as_integer().value_or(1) : 1;
  return static_cast<double>(std::max<int64_t>(copies, 1)) * std::max(unrolled_size(loop.body), 1.0);
}

double unrolled_size(const Block& block) {
  double size = 0;
  for (const Stmt& stmt : block) {
    if (const auto* loop = stmt.as<For>()) {
      size += unrolled_size(*loop);
      continue;
    }
    size += stmt.is<Let>() ? 0 : 1;
    for (const Block* inner : blocks_of(stmt)) size += unrolled_size(*inner);
  }
  return size;
}

}  // namespace

bool is_unrolled(const For& loop) { return loop.unroll && unrolled_size(loop) <= kMostUnrolledStatements; }

}  // namespace tilert::ir
