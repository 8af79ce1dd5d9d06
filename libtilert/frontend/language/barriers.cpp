// How the threads of a block, and of a grid, wait for each other.

#include <algorithm>

#include "frontend/language/language.h"
#include "frontend/language/threads.h"
#include "frontend/python/containers.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "ir/walk.h"
#include "support/integer.h"

namespace tilert::frontend {
namespace {

constexpr int64_t kLargestCount = (1 << 20) - 1;

Value emit_together(const Call& call, ir::Stmt stmt) {
  call.in.builder().emit_collective(std::move(stmt), call.name);
  return {};
}

Value numbered_barrier(const Call& call, const char* count, bool waits) {
  const int64_t block = round_up(call.in.builder().kernel().threads, kWarpThreads);
  const ir::Barrier op{call.has("barrier_id") ? int32_argument(call, "barrier_id") : ir::constant(0),
                       call.has(count) ? integer_within(call, count, 1, block) : block, waits};
  if (op.id.range().max < 0 || op.id.range().min >= ir::Barrier::kIds)
    throw mistake("{} must be from 0 to {}", call.describe("barrier_id"), ir::Barrier::kIds - 1);
  if (op.threads % kWarpThreads != 0)
    throw mistake("{} counts whole warps, so it must be a multiple of 32, not {}", call.describe(count), op.threads);
  return emit_together(call, op);
}

Value sync_threads(Call& call) {
  const bool is_numbered = call.has("barrier_id") || call.has("arrive_count");
  return is_numbered ? numbered_barrier(call, "arrive_count", true) : emit_together(call, ir::Barrier{});
}

Value storage_sync(Call& call) {
  const size_t scope = call.choice("storage_scope", {"warp", "global", "shared", "shared.dyn"});
  if (scope == 0) return emit_together(call, ir::SyncWarp{});
  return scope == 1 ? emit_together(call, ir::GridBarrier{}) : emit_together(call, ir::Barrier{});
}

ir::Expr count_at_barrier(const Call& call, bool wanted) {
  const ir::Expr predicate = to_condition(call["predicate"], call.describe("predicate"));
  const ir::BarrierCount op{ir::variable("count", kInt32), wanted ? predicate : ir::logical_not(predicate)};
  emit_together(call, op);
  return op.result;
}

/// The branch at the start of the kernel in which one thread initialises every mbarrier, wherever it is allocated.
ir::Block& initialisations(const Call& call) {
  ir::Kernel& kernel = call.in.builder().kernel();
  const auto found = std::ranges::find_if(kernel.body, [](const ir::Stmt& stmt) { return stmt.is<ir::If>(); });
  if (found != kernel.body.end()) return found->as<ir::If>()->then;
  ir::Block start{ir::If{ir::equal(kernel.thread_index, 0)}};
  if (kernel.cluster_blocks() > 1) ir::append(start, {ir::ClusterArrive{.relaxed = true}, ir::ClusterWait{}});
  ir::locate(start, call.in.location);
  ir::append(kernel.body, std::move(start));
  return initialisations(call);
}

ir::BufferRef allocate_mbarriers(const Call& call, int64_t count) {
  const std::string& name = call.rest.result_name;
  return call.in.builder().allocate(
      {name.empty() ? "barrier" : name, kUInt64, ir::Scope::Shared, {ir::constant(count)}});
}

Value alloc_barrier(Call& call) {
  const Values counts =
      call["arrive_count"].as<Sequence>() != nullptr ? call.items("arrive_count") : Values{call["arrive_count"]};
  if (counts.empty()) throw mistake("{} is empty", call.describe("arrive_count"));
  const ir::BufferRef barriers = allocate_mbarriers(call, std::ssize(counts));
  for (int64_t index = 0; index < std::ssize(counts); ++index) {
    const int64_t arrivals = to_integer(counts[index], call.describe("arrive_count"));
    if (arrivals < 1 || arrivals > kLargestCount)
      throw mistake("an mbarrier counts from 1 to {} arrivals, not {}", kLargestCount, arrivals);
    initialisations(call).emplace_back(ir::MbarrierInit{{barriers, {ir::constant(index)}}, arrivals}, call.in.location);
  }
  return call.in.make<BufferValue>(barriers);
}

Value create_barriers(Call& call) {
  call.in.builder().barrier_pool = allocate_mbarriers(call, integer_within(call, "barrier_count", 1, INT16_MAX));
  return {};
}

/// TVM's names call it by its number.
ir::Element barrier_of(const Call& call) {
  return mbarrier_argument(call, call.is_given("barrier_id") ? "barrier_id" : "mbarrier");
}

Value init(Call& call) {
  call.in.builder().emit(ir::MbarrierInit{barrier_of(call), integer_within(call, "thread_count", 1, kLargestCount)});
  return {};
}

Value arrive(Call& call) {
  const ir::Expr block = call.has("cta_id") ? rank_argument(call, "cta_id") : ir::Expr();
  call.in.builder().emit(ir::MbarrierArrive{barrier_of(call), 0, block});
  return {};
}

Native::Body expect_bytes(const char* parameter, bool arrives) {
  return [=](Call& call) {
    const ir::MbarrierExpect op{barrier_of(call), int32_argument(call, parameter)};
    if (op.bytes.range().max < 0 || op.bytes.range().min > kLargestCount)
      throw mistake("{} must be from 0 to {}", call.describe(parameter), kLargestCount);
    call.in.builder().emit(op);
    if (arrives) call.in.builder().emit(ir::MbarrierArrive{op.barrier});
    return Value();
  };
}

Value wait(Call& call) {
  const ir::Expr parity = to_expr(call.value_or("parity", 0), kInt32, call.describe("parity"));
  call.in.builder().emit(ir::MbarrierWait{barrier_of(call), parity & 1});
  return {};
}

Native::Body arrive_after_copies(const char* parameter, bool counts) {
  return [=](Call& call) {
    call.in.builder().emit(ir::CpAsyncArrive{mbarrier_argument(call, parameter), counts});
    return Value();
  };
}

void define_mbarriers(Library& library) {
  library.function("T.alloc_barrier", "arrive_count", alloc_barrier);
  library.function("T.alloc_cluster_barrier", "arrive_count", [](Call& call) {
    Value barriers = alloc_barrier(call);
    call.in.builder().cluster_barriers.insert(barriers.as<BufferValue>()->buffer);
    return barriers;
  });
  library.function("T.create_barriers", "barrier_count", create_barriers);
  library.function("T.ptx_init_barrier_thread_count", "barrier_id thread_count", init);
  // The passes fence each initialisation, and a cluster's barrier publishes it.
  library.function("T.ptx_fence_barrier_init", "", ignore);
  library.function("T.mbarrier_arrive T.barrier_arrive T.ptx_arrive_cluster_barrier", "mbarrier cta_id?", arrive);
  library.function("T.ptx_arrive_barrier", "barrier_id", arrive);
  library.function("T.mbarrier_expect_tx", "mbarrier tx", expect_bytes("tx", false));
  library.function("T.mbarrier_arrive_expect_tx", "mbarrier tx", expect_bytes("tx", true));
  library.function("T.ptx_arrive_barrier_expect_tx", "barrier_id byte_count", expect_bytes("byte_count", true));
  library.function("T.mbarrier_wait_parity T.barrier_wait", "mbarrier parity", wait);
  library.function("T.ptx_wait_barrier", "barrier_id parity?", wait);
  library.function("T.cp_async_barrier_noinc", "barrier", arrive_after_copies("barrier", true));
  library.function("T.ptx_cp_async_barrier", "barrier_id", arrive_after_copies("barrier_id", false));
}

}  // namespace

ir::Element mbarrier_argument(const Call& call, std::string_view parameter) {
  const Value& given = call[parameter];
  const ir::BufferRef& pool = call.in.builder().barrier_pool;
  const bool is_number = is_scalar(given) && !as_element(call.in, given);
  if (is_number && !pool) wrong_type(given, call.describe(parameter), "a barrier made by T.alloc_barrier");
  ir::Element barrier = is_number ? ir::Element{pool, {int32_argument(call, parameter)}}
                                  : to_element(call.in, given, call.describe(parameter));
  const ir::Buffer& buffer = *barrier.buffer;
  if (buffer.scope != ir::Scope::Shared || buffer.type != kUInt64)
    throw mistake("{} must be a barrier made by T.alloc_barrier, which {} is not", call.describe(parameter),
                  buffer.name);
  if (given.as<BufferValue>() != nullptr && buffer.element_count() > 1)
    throw mistake("{} holds {} barriers; say which, as in {}[0]", buffer.name, buffer.element_count(), buffer.name);
  if (const ir::Range index = barrier.indices[0].range(); index.max < 0 || index.min >= buffer.extents()[0])
    throw mistake("{} has only {} barriers", buffer.name, buffer.extents()[0]);
  return barrier;
}

void define_barriers(Library& library) {
  library.function("T.sync_threads", "barrier_id? arrive_count?", sync_threads);
  library.function("T.named_barrier_arrive", "barrier_id thread_count",
                   [](Call& call) { return numbered_barrier(call, "thread_count", false); });
  library.function("T.tvm_storage_sync", "storage_scope dtype?", storage_sync);
  library.function("T.sync_grid T.sync_global", "", [](Call& call) { return emit_together(call, ir::GridBarrier{}); });
  library.function("T.syncthreads_count", "predicate", [](Call& call) { return count_at_barrier(call, true); });
  library.function("T.syncthreads_or", "predicate",
                   [](Call& call) { return ir::cast(0 < count_at_barrier(call, true), kInt32); });
  library.function("T.syncthreads_and", "predicate",
                   [](Call& call) { return ir::cast(ir::equal(count_at_barrier(call, false), 0), kInt32); });
  library.function("T.pdl_trigger", "", emits(ir::StartNextKernel{}));
  library.function("T.pdl_sync", "", emits(ir::AwaitPreviousKernel{}));
  define_mbarriers(library);
}

}  // namespace tilert::frontend
