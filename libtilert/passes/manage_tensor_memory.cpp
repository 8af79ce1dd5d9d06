// tcgen05 has no groups to wait for, only mbarriers. So each gemm in flight arrives at the next of a ring of them, and
// a GemmWait has the issuing warp wait for each in turn. The others learn of it at a barrier: were they to wait by
// themselves, the ring could come round again before a slow one had looked.

#include <bit>
#include <map>

#include "passes/analysis/tensor_memory.h"
#include "passes/passes.h"
#include "passes/stages.h"

namespace tilert::passes {
namespace {

struct Ring {
  int64_t size = 0;
  BufferRef barriers;
  Element started;  ///< Counts of gemms.
  Element finished;

  Element barrier(const Element& count) const { return {barriers, {cast(load(count) % size, kInt32)}}; }

  Block wait_until(int64_t pending) const {
    const Expr parity = cast(load(finished) / size % 2, kInt32);
    return {Loop{{If{load(started) - load(finished) <= pending, {Break{}}}, MbarrierWait{barrier(finished), parity},
                  Store{finished, load(finished) + 1}}}};
  }
};

bool is_in_flight(const Stmt& stmt) { return stmt.is<Gemm>() && is_for_tensor_unit(stmt); }

std::map<Threads, Ring> allocate_rings(Context& context) {
  std::map<Threads, Ring> rings;
  // A gemm may still be running when the next iteration starts it again.
  context.visit_each([&](const Stmt& stmt) {
    if (is_in_flight(stmt)) rings[context.threads()].size += 2;
  });
  for (auto& [threads, ring] : rings) {
    ring.size = static_cast<int64_t>(std::bit_ceil<uint64_t>(ring.size));
    for (Element* count : {&ring.started, &ring.finished}) {
      *count = {context.kernel.allocate("gemms", kUInt32, Scope::Local, {1}), {constant(0)}};
      context.prologue.emplace_back(Store{*count, constant(0, kUInt32)});
    }
    ring.barriers = allocate_mbarriers(context, "gemm_done", ring.size, 1);
  }
  return rings;
}

void signal_gemms(Context& context) {
  const std::map<Threads, Ring> rings = allocate_rings(context);
  context.expand_each([&](Stmt stmt, Block& out) {
    const auto found = rings.find(context.threads());
    if (is_in_flight(stmt)) {
      const Ring& ring = found->second;
      out = {StartGemm{*stmt.as<Gemm>()}, ArriveAfterGemms{ring.barrier(ring.started)},
             Store{ring.started, load(ring.started) + 1}};
    } else if (stmt.is<GemmWait>() && found != rings.end()) {
      out = when(context.threads().index < kWarpThreads, found->second.wait_until(stmt.as<GemmWait>()->pending));
      append(out, {std::move(stmt), Barrier{}});
    } else {
      out.push_back(std::move(stmt));
    }
  });
}

/// Returns how many columns to ask for.
int64_t place_buffers(Context& context) {
  constexpr uint64_t kFewestColumns = 32;
  const std::vector<Touch> used = touches(context.kernel.body);
  std::vector<Allocation*> tiles;
  for (Allocation& allocation : context.kernel.allocations) {
    if (allocation.buffer->scope == Scope::TensorMemory && uses_buffer(used, allocation.buffer))
      tiles.push_back(&allocation);
  }
  const auto columns_of = [](const Allocation* tile) {
    return tensor_columns(tile->buffer->type, tile->buffer->extents());
  };
  // The most aligned go first, and so all stay as aligned as their size is.
  std::ranges::stable_sort(tiles, std::greater(),
                           [&](const Allocation* tile) { return columns_of(tile) & -columns_of(tile); });
  int64_t total = 0;
  for (Allocation* tile : tiles) tile->offset = std::exchange(total, total + columns_of(tile));
  if (total <= context.target.tensor_memory_columns)
    return static_cast<int64_t>(std::bit_ceil(std::max<uint64_t>(total, kFewestColumns)));
  throw Error(ErrorCode::DoesNotFit,
              format("this kernel needs {} columns of tensor memory; {} has {}", total, context.target.arch,
                     context.target.tensor_memory_columns),
              tiles[0]->buffer->location)
      .note("it holds {}", join(tiles, ", ", [&](const Allocation* tile) {
              return format("{} ({})", tile->buffer->name, columns_of(tile));
            }));
}

/// Has the first of the threads that run `body` hold the memory for as long as that runs.
void reserve(Context& context, Block& body, int64_t columns) {
  const Threads threads = context.threads();
  if (threads.count < kWarpThreads || contains<Exit>(body)) {
    throw Error(ErrorCode::Unsupported, "a kernel with tensor memory needs a whole warp, and no thread may end early",
                context.kernel.location);
  }
  const bool paired = works_in_pairs(context.kernel);
  const Element address{context.kernel.allocate("tensor_memory", kUInt32, Scope::Shared, {1}), {constant(0)}};
  const Block cluster_meeting = paired ? Block{ClusterArrive{}, ClusterWait{}} : Block();
  const auto meet = [&](Block& out) {
    out.emplace_back(Barrier{});
    append(out, cluster_meeting);
  };
  Block result = cluster_meeting;
  append(result, when(threads.index < kWarpThreads, {TensorAllocate{address, columns, paired}}));
  meet(result);
  append(result, std::move(body));
  meet(result);
  append(result, when(threads.index < kWarpThreads, {TensorFree{load(address), columns, paired}}));
  locate(result, context.kernel.location);
  body = std::move(result);
}

}  // namespace

void manage_tensor_memory(Context& context) {
  if (tensor_columns(context.kernel) == 0) return;
  signal_gemms(context);
  const int64_t columns = place_buffers(context);
  Block& body = context.kernel.body;
  if (context.has_producer) {
    Team& consumers = *body.back().as<Team>();
    context.within(consumers, [&] { reserve(context, consumers.body, columns); });
  } else {
    reserve(context, body, columns);
  }
  context.place_prologue();
}

}  // namespace tilert::passes
