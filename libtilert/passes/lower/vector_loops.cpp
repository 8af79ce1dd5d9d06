#include <numeric>
#include <utility>

#include "passes/lower/lower.h"

namespace tilert::passes {
namespace {

constexpr int64_t kMaxLanes = 16;

bool is_straight(const Stmt& stmt) {
  return std::ranges::none_of(stmt.as<For>()->body, [](const Stmt& each) {
    return any_within(each, [](const Stmt& inner) { return !is_among(inner, OpList<Let, Store, Atomic, If>{}); });
  });
}

/// `body` with `index` counting whole vectors and their lanes.
Block by_vectors(Context& context, const For& loop, int64_t lanes, const Expr& vector) {
  const Var lane = counter("lane", constant(lanes));
  Rewriter rewriter;
  rewriter.bind(loop.index, cast(vector * lanes + lane, loop.index.type()));
  Block body = loop.body;
  rewriter.rewrite(body);
  return vectorize(context, std::move(body), lane);
}

}  // namespace

void lower_vector_loops(Context& context) {
  context.expand_each([&](Stmt stmt, Block& out) {
    auto* loop = stmt.as<For>();
    const bool is_vector = loop != nullptr && std::exchange(loop->is_vector, false) && loop->unroll;
    const int64_t lanes = is_vector ? std::gcd(*loop->extent.as_integer(), kMaxLanes) : 1;
    if (lanes == 1 || context.options.plain || !is_straight(stmt)) return out.push_back(std::move(stmt));
    out = unrolled(*loop->extent.as_integer() / lanes,
                   [&](const Expr& vector) { return by_vectors(context, *loop, lanes, vector); });
  });
}

}  // namespace tilert::passes
