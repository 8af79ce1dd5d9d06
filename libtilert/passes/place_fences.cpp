// TMA and wgmma reach shared memory through the async proxy, which barriers do not order with ordinary accesses. So a
// thread fences its own before it next signals: its writes to what those units touch, and its reads of what TMA
// refills.

#include <algorithm>
#include <map>

#include "ir/call_ops.h"
#include "passes/analysis/divergence.h"
#include "passes/analysis/gemm_plan.h"
#include "passes/analysis/tensor_memory.h"
#include "passes/build.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

using Signals = OpList<Barrier, BarrierCount, SyncWarp, MbarrierArrive, ClusterArrive, GridBarrier, StartCopy, BulkCopy,
                       AtomicStore>;
/// These touch shared memory, but not by ordinary loads and stores that are still to be fenced.
using Unfenced = OpList<StartCopy, GemmWait, StoreByWarps, MbarrierArrive, MbarrierExpect, MbarrierWait, CpAsyncArrive,
                        Wgmma, WgmmaWait, TakeAddress, ArriveAfterGemms, CancelCluster>;

class FencePlacer {
 public:
  explicit FencePlacer(Context& context) : context_(context), divergences_(find_divergences(context)) {
    walk(context.kernel.body, [&](const Stmt& stmt) {
      const auto* copy = stmt.as<StartCopy>();
      const bool is_tma = copy != nullptr && copy->engine == CopyEngine::Tma;
      if (!is_tma && !is_among(stmt, OpList<BulkCopy, Wgmma, CancelCluster>{}) && !is_warp_group_gemm(context, stmt))
        return;
      for (const Touch& touch : own_touches(stmt)) {
        if (touch.buffer->scope == Scope::Shared) asynchronous_[touch.buffer] |= touch.writes();
      }
    });
  }

  /// Takes and returns whether there may be an access that is not fenced.
  bool place(Block& block, bool is_owed) {
    for (auto stmt = block.begin(); stmt != block.end(); ++stmt) {
      const bool is_whole = blocks_of(*stmt).empty() || stmt->is<Parallel>() ||
                            (!stmt->is<Team>() && divergences_.at(context_.threads()).splits(*stmt));
      if (is_owed && (is_whole || stmt->is<Team>()) && signals(*stmt))
        stmt = block.emplace(stmt, FenceProxyAsync{}, stmt->location);
      if (stmt->is<FenceProxyAsync>()) {
        is_owed = false;
      } else if (is_whole && !blocks_of(*stmt).empty() && signals(*stmt) && needs_fence(*stmt)) {
        fence_each_access(*stmt);
      } else {
        is_owed = is_whole ? is_owed || needs_fence(*stmt) : place_inside(*stmt, is_owed);
      }
    }
    return is_owed;
  }

 private:
  bool place_inside(Stmt& stmt, bool is_owed) {
    is_owed = is_owed || conflicts(stmt);
    bool is_owed_after = is_owed;
    context_.enter(stmt, [&](Block& inner) {
      const bool leaves = leaves_early(inner) && needs_fence(stmt);
      const bool at_end = place(inner, is_owed && !stmt.is<Team>()) || leaves;
      if (at_end && !is_owed && (stmt.is<For>() || stmt.is<Loop>())) place(inner, true);
      is_owed_after = is_owed_after || at_end;
    });
    return is_owed_after;
  }

  /// For code that threads go through each in their own way.
  void fence_each_access(Stmt& stmt) const {
    for (Block* inner : blocks_of(stmt)) {
      expand_each(*inner, [&](Stmt each, Block& out) {
        const bool fences = conflicts(each);
        out.push_back(std::move(each));
        if (fences) out.emplace_back(FenceProxyAsync{});
      });
    }
  }

  static bool signals(const Stmt& stmt) {
    return any_within(stmt, [](const Stmt& each) {
      return is_among(each, Signals{}) || (each.is<Atomic>() && each.as<Atomic>()->order != MemoryOrder::Relaxed);
    });
  }
  bool needs_fence(const Stmt& stmt) const {
    return any_within(stmt, [&](const Stmt& each) { return conflicts(each); });
  }

  /// Of the statement's own fields.
  bool conflicts(const Stmt& stmt) const {
    if (is_among(stmt, Unfenced{}) || is_warp_group_gemm(context_, stmt)) return false;
    for (const Touch& touch : own_touches(stmt)) {
      for (const auto& [tile, is_written] : asynchronous_) {
        if ((touch.writes() || is_written) && share_memory(context_.kernel, touch.buffer, tile)) return true;
      }
    }
    return false;
  }

  Context& context_;
  Divergences divergences_;
  std::map<BufferRef, bool> asynchronous_;  ///< The tiles that TMA or wgmma touches, and whether it writes them.
};

}  // namespace

void place_fences(Context& context) {
  if (context.target.has_tma) FencePlacer(context).place(context.kernel.body, false);
}

}  // namespace tilert::passes
