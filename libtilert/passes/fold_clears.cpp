#include <algorithm>

#include "passes/gemm_operands.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

void fold_in(Block& block) {
  for (auto stmt = block.begin(); stmt != block.end();) {
    for (Block* inner : blocks_of(*stmt)) fold_in(*inner);
    const auto* fill = stmt->as<Fill>();
    const bool clears =
        fill != nullptr && is_whole_matrix_fragment(fill->to) && same(fill->value, constant(0, fill->value.type()));
    const auto next = std::find_if(stmt + 1, block.end(), [&](const Stmt& later) {
      return !clears || leaves_early({later}) || uses_buffer(touches(later), fill->to.buffer);
    });
    auto* gemm = clears && next != block.end() ? next->as<Gemm>() : nullptr;
    if (gemm != nullptr && gemm->c.buffer == fill->to.buffer && gemm->c.is_whole() &&
        std::ranges::count(own_touches(*next), gemm->c.buffer, &Touch::buffer) == 1) {
      gemm->clear = boolean(true);
      stmt = block.erase(stmt);
    } else {
      ++stmt;
    }
  }
}

}  // namespace

void fold_clears(Context& context) { fold_in(context.kernel.body); }

}  // namespace tilert::passes
