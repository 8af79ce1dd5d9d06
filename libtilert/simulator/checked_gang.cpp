#include "simulator/checked_gang.h"

#include <algorithm>

#include "simulator/ops.h"

namespace tilert::simulator {

using host::Op;

namespace {

bool has_op(int capability, Op op) {
  if (op >= Op::TensorAllocate) return capability == 100;
  if (op >= Op::WgmmaFence && op <= Op::WgmmaWait) return capability == 90;
  if (op == Op::ScaledMma) return capability == 120;
  return capability >= 90 ||
         (op < Op::FenceProxyAsync && op != Op::StoreMatrix && op != Op::ClusterArrive && op != Op::ClusterWait);
}

Instruction instruction_of(host::Access access) {
  if (access == host::Access::Atomic) return Instruction::Atomic;
  return access == host::Access::Load ? Instruction::Load : Instruction::Store;
}

}  // namespace

void CheckedGang::begin() {
  for (Thread& thread : threads_) thread.announce = on_access;
  clocks.reset(launch().threads, static_cast<int>(blocks().size()));
  memory.reset(*function_->signature, call_->memory, simulated_call().allocations);
  registers.reset(static_cast<int>(threads_.size()));
  register_pools.reset();
  mbarriers.reset();
  tensor_memory.reset();
  if (simulated_call().banks != nullptr) memory.banks.emplace(amd_, launch().threads, blocks().size());
  flags_.clear();
  observes_atomics_ = false;
  last_tma_stores.assign(threads_.size(), std::nullopt);
}

void CheckedGang::finish() {
  mbarriers.require_loads_waited_for();
  tensor_memory.require_released();
  memory.require_visitors_gone();
  memory.require_no_race_with_other_gangs(*simulated_call().history, observes_atomics_);
  if (memory.banks) simulated_call().banks->add(memory.banks->finish());
}

void CheckedGang::explain_stall() const {
  register_pools.require_no_waiters();
  mbarriers.require_no_waiters();
  throw scheduler.explain_stall();
}

const runtime::TensorMap& CheckedGang::tensor_map(Word index) const {
  const std::vector<LaunchArgument>& arguments = launch().arguments;
  const auto found = std::ranges::find_if(arguments, [&](LaunchArgument argument) {
    return argument.kind == LaunchArgument::Kind::TensorMap && static_cast<Word>(argument.index) == index;
  });
  expect(found != arguments.end(), "host code names a tensor map that its launch lacks");
  return *static_cast<const runtime::TensorMap*>(call_->arguments[found - arguments.begin()]);
}

void CheckedGang::end_thread(int thread) {
  memory.settle();
  const std::optional<Accessor>& store = last_tma_stores[thread];
  if (store && clocks.order(store->stamp, thread) == Order::Unordered) {
    throw reporter.fault(Fault::MissingWait, store->site,
                         "{} ends while this TMA store may still be reading shared memory", reporter.thread(thread));
  }
  if (launch().cluster_blocks() > 1) clocks.release(thread, memory.known_at_end(block_of(thread)));
}

void CheckedGang::on_access(host::Thread* thread, int32_t site, host::Access access, host::Space space,
                            const std::byte* address, int64_t bytes, const std::byte* buffer, int64_t buffer_bytes) {
  auto& self = *static_cast<CheckedGang*>(static_cast<Thread*>(thread)->gang);
  const int index = static_cast<Thread*>(thread)->number;
  self.scheduler.fibers().guard([&] {
    self.memory.settle();
    // A thread may be spinning until another changes this.
    if (access == host::Access::Atomic) self.scheduler.fibers().yield();

    const Accessor who{instruction_of(access), index, site, self.clocks.now(index, Timeline::Thread)};
    self.memory.require_inside(who, address, bytes, buffer, buffer_bytes);
    if (space == host::Space::Registers) return self.registers.touch(index, site, {address, address + bytes}, buffer);
    self.memory.require_aligned(who, address, std::min(bytes & -bytes, kChunkBytes));
    if (space == host::Space::Cluster) self.memory.visit_block(who, address);
    self.memory.announce(who, access, space, address, bytes);
  });
}

void CheckedGang::order_atomic(const Call& call) {
  struct Operands {
    Word address;
    Word releases;
    Word acquires;
    Word observes;
  };
  const auto& [address, releases, acquires, observes] = call.operands<Operands>();
  observes_atomics_ = observes_atomics_ || observes != 0;
  if (const auto flag = flags_.find(address); acquires != 0 && flag != flags_.end()) {
    auto& [released, snapshot] = flag->second;
    if (!snapshot) snapshot = std::make_shared<Clocks::Vector>(released.times);
    clocks.acquire(call.thread, snapshot);
  }
  if (releases == 0) return;
  clocks.release(call.thread, flags_[address].released);
  flags_[address].snapshot = nullptr;
}

void CheckedGang::multiply_as_wave(const Call& call) {
  run_as_one(wave_lanes(*amd_) > kWarpThreads ? scheduler.meet_warp_group(call) : scheduler.meet_whole_warp(call),
             [&](Calls wave) { amd_mma(reporter, *amd_, wave); });
}

void CheckedGang::as_warp(const Call& call, Model model) {
  run_as_one(scheduler.meet_whole_warp(call), [&](Calls warp) { model(*this, warp); });
}

void CheckedGang::as_warp_group(const Call& call, Model model) {
  run_as_one(scheduler.meet_warp_group(call), [&](Calls group) { model(*this, group); });
}

void CheckedGang::execute(const Call& call) {
  memory.settle();
  if (!has_op(compute_capability_, call.op)) {
    throw reporter.fault(Fault::InvalidInstruction, call.site, "sm_{} has no {}", compute_capability_,
                         op_name(call.op));
  }
  switch (call.op) {
    case Op::OrderAtomic: return order_atomic(call);
    case Op::LoadMatrix: return as_warp(call, load_matrix);
    case Op::StoreMatrix: return as_warp(call, store_matrix);
    case Op::Mma: return amd_ ? multiply_as_wave(call) : as_warp(call, mma);
    case Op::SparseMma:
    case Op::ScaledMma: return as_warp(call, mma);
    case Op::BitMma: return as_warp(call, bit_mma);
    case Op::CpAsync: return cp_async(*this, call);
    case Op::CpAsyncCommit: return clocks.commit_cp_async(call.thread);
    case Op::CpAsyncWait: return clocks.wait_for_cp_async(call.thread, call.words[0]);
    case Op::CpAsyncArrive: return mbarriers.arrive_after_cp_async(call);
    case Op::FenceProxyAsync: return clocks.fence_proxy(call.thread);
    case Op::MbarrierInit: return mbarriers.init(call);
    case Op::MbarrierArrive: return mbarriers.arrive(call);
    case Op::MbarrierExpect: return mbarriers.expect_bytes(call);
    case Op::MbarrierWait: return mbarriers.wait(call);
    case Op::TmaLoad: return tma_load(*this, call);
    case Op::TmaStore: return tma_store(*this, call);
    case Op::TmaStoreCommit: return tma_store_commit(*this, call);
    case Op::TmaStoreWait: return tma_store_wait(*this, call);
    case Op::BulkCopy: return bulk_copy(*this, call);
    case Op::WgmmaFence: return as_warp_group(call, wgmma_fence);
    case Op::Wgmma: return as_warp_group(call, wgmma);
    case Op::WgmmaCommit: return as_warp_group(call, wgmma_commit);
    case Op::WgmmaWait: return as_warp_group(call, wgmma_wait);
    case Op::TensorAllocate: return as_warp(call, tensor_allocate);
    case Op::TensorFree: return as_warp(call, tensor_free);
    case Op::TensorLoad:
    case Op::TensorStore: return as_warp(call, tensor_move);
    case Op::TensorCopy: return tensor_copy(*this, call);
    case Op::TensorMma: return tensor_mma(*this, call);
    case Op::TensorCommit: return tensor_commit(*this, call);
    case Op::CancelCluster: return cancel_cluster(*this, call);
    case Op::QueryCancellation: return query_cancellation(*this, call);
    case Op::SetRegisters:
      return run_as_one(scheduler.meet_warp_group(call), [&](Calls /*group*/) { register_pools.set(call); });
    default: return Gang::execute(call);
  }
}

}  // namespace tilert::simulator
