#include <algorithm>
#include <utility>

#include "passes/build.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

/// Larger expressions keep their names, so that a chain of them cannot grow exponentially.
constexpr int64_t kMaxInlinedSize = 48;

bool is_inlined(const Expr& value) {
  if (value.is(ExprKind::Constant) || value.is(ExprKind::Variable)) return true;
  return !value.type().is_float() && !value->reads_memory && value->size <= kMaxInlinedSize;
}

/// Whether the inner loop can join the outer one, which it cannot if its extents depend on that.
bool is_perfect_nest(const Parallel& outer) {
  const Parallel* inner = outer.body.size() == 1 ? outer.body[0].as<Parallel>() : nullptr;
  if (inner == nullptr || outer.layout) return false;
  for (const Expr& extent : inner->extents) {
    for (const Var& index : outer.indices) {
      if (extent->reads_memory || depends_on(extent, index)) return false;
    }
  }
  return true;
}

/// Later passes count the iterations in 64 bits.
void check_iterations(const Parallel& loop, const Location& location) {
  constexpr double kMostIterations = 0x1p56;
  double count = 1;
  for (const Expr& extent : loop.extents) count *= static_cast<double>(extent.as_integer().value_or(1));
  if (count > kMostIterations) throw compile_error(location, "this parallel loop has more than 2**56 iterations");
}

void make_serial(Block& block) {
  expand_each(block, [](Stmt stmt, Block& out) {
    auto* loop = stmt.as<Parallel>();
    if (loop == nullptr) return out.push_back(std::move(stmt));
    out = std::move(loop->body);
    for (size_t dim = loop->indices.size(); dim-- > 0;) out = {For{loop->indices[dim], loop->extents[dim], out}};
  });
}

/// Drops the iterations of a loop whose whole body is `if index < constant`, and the test. Returns whether there were
/// any.
bool narrow(Parallel& loop) {
  const If* guard = loop.body.size() == 1 ? loop.body[0].as<If>() : nullptr;
  if (guard == nullptr || loop.layout || !guard->otherwise.empty() || !guard->condition.is(ExprKind::Lt)) return false;
  const Expr& index = guard->condition->operands[0];
  const Expr& bound = guard->condition->operands[1];
  const auto dim = std::ranges::find(loop.indices, index.node(), &Expr::node) - loop.indices.begin();
  if (dim == std::ssize(loop.indices) || !bound.as_integer() || !loop.extents[dim].as_integer()) return false;
  loop.extents[dim] = min(loop.extents[dim], bound->integer);
  loop.body = Block(guard->then);
  return true;
}

class Simplifier {
 public:
  Block simplified(Block block) {
    Block result;
    for (Stmt& stmt : block) add(std::move(stmt), result);
    return result;
  }

 private:
  void add(Stmt stmt, Block& out) {
    std::vector<Block> blocks;
    for (Block* block : blocks_of(stmt)) blocks.push_back(std::exchange(*block, {}));
    const std::vector<Var> defined = definitions_of(stmt);
    rewriter_.rewrite(stmt);

    if (const auto* let = stmt.as<Let>(); let != nullptr && is_inlined(let->value)) {
      return rewriter_.bind(defined[0], let->value);
    }
    if (const auto* branch = stmt.as<If>(); branch != nullptr && branch->condition.as_integer()) {
      return append(out, simplified(std::move(blocks[branch->condition.is_integer(1) ? 0 : 1])));
    }
    if (const auto* loop = stmt.as<For>(); loop != nullptr && loop->extent.range().max <= 0) return;
    if (const auto* loop = stmt.as<For>(); loop != nullptr && loop->extent.is_integer(1) && !leaves_early(blocks[0])) {
      rewriter_.bind(defined[0], constant(0, defined[0].type()));
      return append(out, simplified(std::move(blocks[0])));
    }
    if (const auto* loop = stmt.as<Parallel>()) {
      for (size_t dim = 0; dim < defined.size(); ++dim) {
        if (loop->extents[dim].range().max <= 0) return;
        if (loop->extents[dim].is_integer(1)) rewriter_.bind(defined[dim], constant(0, defined[dim].type()));
      }
    }

    const std::vector<Block*> places = blocks_of(stmt);
    for (size_t index = 0; index < places.size(); ++index) *places[index] = simplified(std::move(blocks[index]));
    if (auto* loop = stmt.as<Parallel>()) {
      flatten(*loop);
      check_iterations(*loop, stmt.location);
      // The rest may then sweep a part of a fragment where that lives.
      if (narrow(*loop)) return add(std::move(stmt), out);
    }
    out.push_back(std::move(stmt));
  }

  static void flatten(Parallel& loop) {
    if (is_perfect_nest(loop)) {
      Parallel inner = std::move(*loop.body[0].as<Parallel>());
      loop.indices.insert(loop.indices.end(), inner.indices.begin(), inner.indices.end());
      loop.extents.insert(loop.extents.end(), inner.extents.begin(), inner.extents.end());
      loop.body = std::move(inner.body);
    }
    make_serial(loop.body);
  }

  Rewriter rewriter_;
};

}  // namespace

void simplify(Context& context) { context.kernel.body = Simplifier().simplified(std::move(context.kernel.body)); }

}  // namespace tilert::passes
