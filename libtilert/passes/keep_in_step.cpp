#include <algorithm>

#include "passes/analysis/divergence.h"
#include "passes/build.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

/// Code that waits for no other thread, so that a barrier cannot stop it.
using PlainOps = OpList<Let, Store, Atomic, For, If, Assert>;

/// Cuts before each statement that may touch what another thread has in the piece so far. Variables that a later piece
/// may need are kept in Local buffers.
std::vector<Block> pieces_of(Kernel& kernel, Block arm) {
  std::vector<Block> pieces(1);
  Rewriter kept(Rewriter::Definitions::Keep);
  for (Stmt& stmt : arm) {
    if (may_exchange(touches(pieces.back()), touches(stmt))) {
      for (const Stmt& earlier : Block(pieces.back())) {
        if (!blocks_of(earlier).empty()) continue;
        for (const Var& var : definitions_of(earlier)) {
          const Element place{kernel.allocate(var->name, var.type(), Scope::Local, {1}), {constant(0)}};
          pieces.back().emplace_back(Store{place, var}, earlier.location);
          kept.bind(var, load(place));
        }
      }
      pieces.emplace_back();
    }
    pieces.back().push_back(std::move(stmt));
    kept.rewrite(pieces.back().back());
  }
  return pieces;
}

}  // namespace

void split_branches(Context& context) {
  if (!context.program().settings.insert_barriers) return;
  const Divergences divergences = find_divergences(context);
  context.expand_each([&](Stmt stmt, Block& out) {
    const auto* branch = stmt.as<If>();
    const auto exchanges = [](const Block& arm) { return may_exchange(touches(arm), touches(arm)); };
    if (branch == nullptr || !divergences.at(context.threads()).splits(stmt) ||
        !(exchanges(branch->then) || exchanges(branch->otherwise)) ||
        any_within(stmt, [](const Stmt& each) { return !is_among(each, PlainOps{}); })) {
      return out.push_back(std::move(stmt));
    }
    std::vector<Block> then = pieces_of(context.kernel, branch->then);
    std::vector<Block> otherwise = pieces_of(context.kernel, branch->otherwise);
    const size_t count = std::max(then.size(), otherwise.size());
    then.resize(count);
    otherwise.resize(count);
    const Expr taken = branch->condition->reads_memory ? let(out, "taken", branch->condition) : branch->condition;
    for (size_t index = 0; index < count; ++index) out.emplace_back(If{taken, then[index], otherwise[index]});
  });
}

}  // namespace tilert::passes
