#include "passes/lower/lower.h"
#include "passes/lower/tensor_memory.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

void check_private_memory(const Context& context) {
  int64_t total = 0;
  for (const Allocation& allocation : context.kernel.allocations) {
    if (allocation.buffer->scope != Scope::Local) continue;
    total += allocation.buffer->bytes();
    if (total <= context.target.max_private_bytes) continue;
    throw Error(ErrorCode::DoesNotFit,
                format("with {}, each thread needs {} for its fragments and local arrays; {} allows {}",
                       allocation.buffer->name, format_bytes(total), context.target.arch,
                       format_bytes(context.target.max_private_bytes)),
                allocation.buffer->location ? allocation.buffer->location : context.kernel.location)
        .note("use smaller tiles");
  }
}

/// A block's shared memory must outlast the TMA stores from it.
void await_stores(Kernel& kernel) {
  if (!contains<TmaStore>(kernel.body)) return;
  expand_each(kernel.body, [](Stmt stmt, Block& out) {
    if (stmt.is<Exit>()) out.emplace_back(TmaStoreWait{});
    out.push_back(std::move(stmt));
  });
  kernel.body.emplace_back(TmaStoreWait{}, kernel.location);
}

}  // namespace

void lower_tiles(Context& context) {
  lower_tensor_memory(context);
  context.expand_each([&](Stmt stmt, Block& out) {
    if (const auto* loop = stmt.as<Parallel>()) {
      out = lower_parallel(context, *loop);
    } else if (const auto* reduce = stmt.as<Reduce>()) {
      out = lower_reduce(context, *reduce);
    } else if (const auto* gemm = stmt.as<Gemm>()) {
      out = lower_gemm(context, *gemm);
    } else if (const auto* copy = stmt.as<StartCopy>()) {
      out = lower_start_copy(context, *copy);
    } else if (const auto* store = stmt.as<StoreByWarps>()) {
      out = lower_store_by_warps(context, *store);
    } else if (const auto* wait = stmt.as<GemmWait>()) {
      out = {WgmmaWait{wait->pending, wait->accumulators}};
    } else if (!stmt.is<CopiesLanded>()) {
      out.push_back(std::move(stmt));
    }
  });
  lower_vector_loops(context);
  Block prefetches;
  for (int64_t map = 0; map < std::ssize(context.kernel.tensor_maps); ++map)
    prefetches.emplace_back(PrefetchTensorMap{map});
  // By another warp than the one that initialises mbarriers, if there is one.
  append(context.prologue, when(equal(context.kernel.thread_index, context.kernel.threads - 1), std::move(prefetches)));
  lower_teams(context);
  await_stores(context.kernel);
  context.place_prologue();
  lower_addresses(context);
  check_private_memory(context);
}

}  // namespace tilert::passes
