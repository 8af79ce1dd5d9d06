// Regions of a kernel that time themselves by the processor's cycle counter.

#include <algorithm>

#include "frontend/language/instructions.h"
#include "frontend/language/language.h"
#include "frontend/trace/buffers.h"
#include "ir/call_ops.h"
#include "ir/walk.h"

namespace tilert::frontend {
namespace {

/// Each thread keeps a region's counts in an array whose name starts so, as no name in the source can.
constexpr std::string_view kPrefix = "region ";
enum Count : uint8_t { kStarted, kCycles, kRuns, kCounts };

ir::Element count_of(const ir::BufferRef& region, Count count) { return {region, {ir::constant(count)}}; }

ir::BufferRef region_of(const Call& call, bool may_be_new) {
  Builder& builder = call.in.builder();
  const std::string name = format("{}{}", kPrefix, call.integer("id"));
  for (const ir::Allocation& allocation : builder.kernel().allocations) {
    if (allocation.buffer->name == name) return allocation.buffer;
  }
  if (!may_be_new) throw mistake("no T.start_profile_intrinsic of this kernel has started {}", name);
  return builder.allocate({name, kInt64, ir::Scope::Local, {ir::constant(kCounts)}});
}

ir::Expr read_clock(const Call& call) {
  const ir::CallFunction op{ir::variable("clock", kInt64), "llvm.readcyclecounter", ir::Linkage::Intrinsic};
  call.in.builder().emit_collective(op, call.name);
  return op.result;
}

Value start(Call& call) {
  const ir::BufferRef region = region_of(call, true);
  call.in.builder().emit(ir::Store{count_of(region, kStarted), read_clock(call)});
  return {};
}

Value end(Call& call) {
  const ir::BufferRef region = region_of(call, false);
  const ir::Expr cycles = read_clock(call) - load(count_of(region, kStarted));
  call.in.builder().emit(ir::Store{count_of(region, kCycles), load(count_of(region, kCycles)) + cycles});
  call.in.builder().emit(ir::Store{count_of(region, kRuns), load(count_of(region, kRuns)) + 1});
  return {};
}

}  // namespace

void report_regions(ir::Kernel& kernel) {
  for (const ir::Allocation& allocation : kernel.allocations) {
    const ir::BufferRef& region = allocation.buffer;
    if (!region->name.starts_with(kPrefix)) continue;
    for (const Count count : {kStarted, kCycles, kRuns})
      kernel.body.emplace(kernel.body.begin(), ir::Store{count_of(region, count), ir::constant(0, kInt64)});

    const ir::Expr runs = load(count_of(region, kRuns));
    ir::Expr reports = ir::equal(kernel.thread_index % kWarpThreads, 0) & (0 < runs);
    for (const ir::Var& block : kernel.block_index) reports = reports & ir::equal(block, 0);
    const ir::Print line{region->name + ", warp %lld: %lld cycles in %lld runs\n",
                         {ir::cast(kernel.thread_index / kWarpThreads, kInt64), load(count_of(region, kCycles)), runs}};
    kernel.body.emplace_back(ir::If{reports, {line}});
    ir::locate(kernel.body, region->location);
  }
}

void define_profiling(Library& library) {
  library.function("T.start_profile_intrinsic", "id", start);
  library.function("T.end_profile_intrinsic", "id", end);
}

}  // namespace tilert::frontend
