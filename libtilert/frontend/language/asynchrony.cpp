// Copies and matrix products that the kernel starts, and later waits for.

#include <bit>

#include "frontend/language/gemm.h"
#include "frontend/language/instructions.h"
#include "frontend/language/language.h"
#include "frontend/language/threads.h"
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

ir::Element advanced(ir::Element element, const ir::Expr& offset) {
  element.indices.back() = index_binary(ir::ExprKind::Add, element.indices.back(), offset);
  return element;
}

/// What the instruction cannot do, as inside a T.vectorized loop or at the tensor's edge, is copied at once.
Value cp_async(Call& call) {
  Builder& builder = call.in.builder();
  const ir::Element to = to_element(call.in, call["dst_access_ptr"], call.describe("dst_access_ptr"));
  const ir::Element from = to_element(call.in, call["src_access_ptr"], call.describe("src_access_ptr"));
  if (from.buffer->scope != Scope::Global || to.buffer->scope != Scope::Shared || from.buffer->type != to.buffer->type)
    throw mistake("{} moves elements of one type from global to shared memory", call.name);
  const int64_t count = integer_within(call, "num_elems", 1, 128 / to.buffer->type.bits());
  const ir::Expr valid = builder.snapshot(to_condition(call.value_or("predicate", true), call.describe("predicate")));
  const int64_t bits = count * to.buffer->type.bits();
  if (!std::has_single_bit<uint64_t>(bits))
    throw mistake("{} moves 4, 8 or 16 bytes, which {} elements of {} never come to", call.name, count,
                  to.buffer->type.name());
  check_alignment(to, bits / 8, call.describe("dst_access_ptr"));
  if (from.buffer->shape.back().range().is_multiple_of(count))
    check_alignment(from, bits / 8, call.describe("src_access_ptr"));
  if ((bits == 32 || bits == 64 || bits == 128) && from.buffer->shape.back().range().is_multiple_of(count)) {
    builder.emit(ir::CpAsync{from, to, bits / 8, valid & in_bounds(from)});
    return {};
  }
  builder.for_each({ir::constant(count)}, [&](const Indices& at) {
    const ir::Expr value = ir::select(valid, load(advanced(from, at[0])), ir::constant(0, to.buffer->type));
    builder.emit(ir::Store{advanced(to, at[0]), value});
  });
  return {};
}

Value address_of(const Call& call, std::string_view parameter, const Value& offset) {
  const ir::Element element = to_element(call.in, call[parameter], call.describe(parameter));
  return call.in.make<Address>(advanced(element, to_index(offset, "an offset")));
}

Value access_ptr(Call& call) {
  Value address = address_of(call, "base", call.value_or("offset", 0));
  ir::Element& element = address.as<Address>()->element;
  if (element.indices.size() > 1 && call.value_or("offset", 0).integer() != 0)
    throw mistake("{} takes an offset only into one dimension; index the buffer instead", call.name);
  const int64_t ignored = std::clamp<int64_t>(call.integer("ignore_last_ndim", 0), 0, std::ssize(element.indices));
  std::fill_n(element.indices.rbegin(), ignored, ir::constant(0));
  return address;
}

/// Of the element at a row-major position.
Value address_at(const Call& call, std::string_view buffer, std::string_view offset) {
  return call.in.make<Address>(element_at_position(call.object<BufferValue>(buffer, "a buffer").buffer,
                                                   to_index(call.value_or(offset, 0), call.describe(offset))));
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

  library.function("T.access_ptr", "base access_type? *extents offset? extent? ignore_last_ndim?", access_ptr);
  library.function("T.address_of", "obj dtype?", [](Call& call) { return address_of(call, "obj", 0); });
  library.function("T.tvm_access_ptr", "ptype data offset extent rw_mask dtype?",
                   [](Call& call) { return address_at(call, "data", "offset"); });
  library.function("Buffer.access_ptr", "self access_mask ptr_type? content_lanes? offset? extent?",
                   [](Call& call) { return address_at(call, "self", "offset"); });
  library.function("T.isnullptr", "x", [](Call& call) {
    call.object<Address>("x", "an address");
    return false;
  });
  library.function("T.type_annotation", "dtype", [](Call& call) { return call["dtype"]; });

  library.function("T.wgmma_gemm T.wgmma_mma", "A B C transpose_A? transpose_B? policy? clear_accum? * annotations?",
                   wgmma_gemm);
  library.function("T.wait_wgmma", "id", wait_for_gemms("id"));
  library.function("T.warpgroup_wait", "num_mma", wait_for_gemms("num_mma"));
}

}  // namespace tilert::frontend
