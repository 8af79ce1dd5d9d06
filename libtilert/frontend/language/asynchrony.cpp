// Copies and matrix products that the kernel starts, and later waits for.

#include <bit>

#include "frontend/language/gemm.h"
#include "frontend/language/instructions.h"
#include "frontend/language/language.h"
#include "frontend/language/layout_tables.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"

namespace tilert::frontend {
namespace {

using ir::CopyEngine;
using ir::Scope;

/// The hardware counts this many groups in flight.
constexpr int64_t kMostPending = 63;

bool goes(const Transfer& transfer, Scope from, Scope to) {
  return transfer.from.buffer->scope == from && transfer.to.buffer->scope == to;
}

Value tma_copy(Call& call) {
  Builder& builder = call.in.builder();
  const Transfer transfer = pair_up(call, "src", "dst");
  if (goes(transfer, Scope::Shared, Scope::Global)) {
    if (call.has("cluster_mask")) throw mistake("only a load can have a cluster_mask");
    builder.emit_collective(
        ir::StartCopy{
            .from = transfer.from, .to = transfer.to, .engine = CopyEngine::Tma, .eviction = eviction_of(call)},
        call.name);
    builder.emit(ir::TmaStoreCommit{});
    return {};
  }
  if (!goes(transfer, Scope::Global, Scope::Shared))
    throw mistake("{} moves data between global and shared memory", call.name).note("use T.copy");
  if (!call.has("barrier"))
    throw mistake("a load by {} needs a barrier", call.name).note("pass barrier=, made by T.alloc_barrier");
  const ir::Element barrier = mbarrier_argument(call, "barrier");
  // It holds only in a kernel whose gemms use pairs of blocks.
  const bool is_paired = builder.cluster_barriers.contains(barrier.buffer);
  emit_multicast(call, transfer.from, [&](const ir::Region& from, const ir::Expr& mask) {
    builder.emit_collective(
        ir::StartCopy{from, transfer.to, CopyEngine::Tma, barrier, mask, eviction_of(call), is_paired}, call.name);
  });
  return {};
}

Value async_copy(Call& call) {
  const Transfer transfer = pair_up(call, "src", "dst");
  if (!goes(transfer, Scope::Global, Scope::Shared))
    throw mistake("{} moves data from global to shared memory", call.name).note("use T.copy");
  call.in.builder().emit_collective(ir::StartCopy{transfer.from, transfer.to, CopyEngine::CpAsync}, call.name);
  call.in.builder().emit(ir::CpAsyncCommit{});
  return {};
}

/// From a step to the element that far after `first`, in a run of `count`.
std::function<ir::Element(const ir::Expr&)> run_from(Interpreter& in, const ir::Element& first, int64_t count) {
  if (auto permuted = neighbours_in_memory(in, first, static_cast<int>(count))) return permuted;
  return [first](const ir::Expr& step) {
    ir::Element element = first;
    element.indices.back() = index_binary(ir::ExprKind::Add, first.indices.back(), step);
    return element;
  };
}

/// Whether each aligned run of `count` elements lies side by side in memory, inside one row.
bool has_whole_runs(Interpreter& in, const ir::Element& first, int64_t count) {
  const ir::Buffer& tensor = *first.buffer;
  return tensor.shape.back().range().is_multiple_of(count) && tensor.element_strides().back().is_integer(1) &&
         !neighbours_in_memory(in, first, static_cast<int>(count));
}

/// What the instruction cannot do, as inside a T.vectorized loop or at the tensor's edge, is copied at once.
Value cp_async(Call& call) {
  Builder& builder = call.in.builder();
  const ir::Element to = to_element(call.in, call["dst_access_ptr"], call.describe("dst_access_ptr"));
  const ir::Element from = to_element(call.in, call["src_access_ptr"], call.describe("src_access_ptr"));
  check_global_to_shared(call, from, to);
  const int64_t count = integer_within(call, "num_elems", 1, 128 / to.buffer->type.bits());
  const ir::Expr valid = builder.snapshot(to_condition(call.value_or("predicate", true), call.describe("predicate")));
  const int64_t bits = count * to.buffer->type.bits();
  if (!std::has_single_bit<uint64_t>(bits))
    throw mistake("{} moves 4, 8 or 16 bytes, which {} elements of {} never come to", call.name, count,
                  to.buffer->type.name());
  if (count > 1 && from.buffer->element_strides().back().as_integer().value_or(1) != 1)
    throw mistake("{} moves neighbours in memory, which the elements of a row of {} are not", call.name,
                  from.buffer->name);
  check_inside(call.in, to, bits / 8, call.describe("dst_access_ptr"));
  check_own_alignment(call.in, to, bits / 8, call.describe("dst_access_ptr"));
  valid.is_integer(1) ? check_own_alignment(call.in, from, bits / 8, call.describe("src_access_ptr"))
                      : check_alignment(call.in, from, bits / 8, call.describe("src_access_ptr"));
  if (bits >= 32 && has_whole_runs(call.in, from, count)) {
    builder.emit(ir::CpAsync{from, to, bits / 8, valid & in_bounds(from)});
    return {};
  }
  const auto source = run_from(call.in, from, count);
  const auto target = run_from(call.in, to, count);
  builder.for_each({ir::constant(count)}, [&](const Indices& at) {
    builder.emit(ir::Store{target(at[0]), ir::select(valid, load(source(at[0])), ir::constant(0, to.buffer->type))});
  });
  return {};
}

Value wgmma_gemm(Call& call) {
  ir::Gemm op = checked_gemm(call);
  op.in_flight = true;
  call.in.builder().emit_collective(std::move(op), call.name);
  return {};
}

Native::Body wait_for_gemms(const char* parameter) {
  return [parameter](Call& call) {
    call.in.builder().emit_collective(ir::GemmWait{integer_within(call, parameter, 0, kMostPending)}, call.name);
    return Value();
  };
}

Value tma_store_wait(Call& call) {
  const int64_t pending = call.has("count") ? integer_within(call, "count", 0, kMostPending) : 0;
  call.in.builder().emit(ir::TmaStoreWait{pending, !call.flag("read", true)});
  return {};
}

}  // namespace

void define_asynchrony(Library& library) {
  library.function("T.tma_copy", "src dst * barrier? cluster_mask? leader_scope_threads? eviction_policy? annotations?",
                   tma_copy);
  library.function("T.tma_store_arrive", "", emits(ir::TmaStoreCommit{}));
  library.function("T.tma_store_wait", "count? read?", tma_store_wait);
  library.function("T.fence_proxy_async", "", emits(ir::FenceProxyAsync{}));

  library.function("T.async_copy", "src dst * coalesced_width? annotations? loop_layout?", async_copy);
  library.function("T.ptx_cp_async", "dst_access_ptr src_access_ptr num_elems predicate?", cp_async);
  library.function("T.ptx_commit_group", "", emits(ir::CpAsyncCommit{}));
  library.function("T.ptx_wait_group", "num", [](Call& call) {
    call.in.builder().emit(ir::CpAsyncWait{integer_within(call, "num", 0, kMostPending)});
    return Value();
  });

  library.function("T.wgmma_gemm T.wgmma_mma", "A B C transpose_A? transpose_B? policy? clear_accum? * annotations?",
                   wgmma_gemm);
  library.function("T.wait_wgmma", "id", wait_for_gemms("id"));
  library.function("T.warpgroup_wait", "num_mma", wait_for_gemms("num_mma"));
}

}  // namespace tilert::frontend
