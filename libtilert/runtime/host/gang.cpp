#include "runtime/host/gang.h"

#include <cstring>

#include "runtime/host/lane_ops.h"
#include "runtime/host/matrix_ops.h"
#include "runtime/host/print.h"
#include "support/integer.h"

namespace tilert::runtime {

using host::Op;

namespace {

BlockIndex index_of(int64_t block, const Launch& launch, const LaunchCall& call) {
  int64_t cluster = block / launch.cluster_blocks();
  int64_t rank = block % launch.cluster_blocks();
  BlockIndex index;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    const int64_t side = launch.cluster[axis];
    const int64_t clusters = call.grid[axis] / side;
    index[axis] = static_cast<int32_t>(cluster % clusters * side + rank % side);
    cluster /= clusters;
    rank /= side;
  }
  return index;
}

const host::Callee& find_callee(const HostFunction& function, const Call& call) {
  const std::string& name = function.site(call.site).message;
  const bool is_packed = call.words[0] != 0;
  if (const host::Callee* callee = function.callees->find(name, is_packed)) return *callee;
  const char* kind = is_packed ? "callback" : "function";
  throw Error(ErrorCode::NotFound, format("this device has no {} '{}'", kind, name), function.location(call.site))
      .note("give it one with tilert_device_register_{}", is_packed ? "packed" : "extern");
}

}  // namespace

void Gang::run(const HostFunction& function, const LaunchCall& call, int64_t first, int count) {
  function_ = &function;
  call_ = &call;
  constexpr int64_t kSharedAlignment = 1024;
  shared_stride_ = round_up(launch().shared_bytes + 1, kSharedAlignment);
  if (shared_.size() < static_cast<size_t>(count * shared_stride_)) shared_ = Mapping(count * shared_stride_);
  blocks_.resize(count);
  threads_.resize(static_cast<size_t>(count) * launch().threads);
  for (int block = 0, number = 0; block < count; ++block) {
    blocks_[block] = index_of(first + block, launch(), call);
    for (int index = 0; index < launch().threads; ++index, ++number)
      threads_[number] = {{on_call, nullptr, shared(block), blocks_[block], index}, this, number, block};
  }
  reporter.reset(function, blocks_);

  try {
    begin();
    if (!scheduler.run(launch(), count, function.stack_bytes, run_thread, this)) explain_stall();
    finish();
  } catch (Error& error) {
    error.note("in {}{}", count == 1 ? reporter.block(0) + " of " : "", launch().function);
    throw;
  }
}

void Gang::explain_stall() const {
  for (const auto& [address, barrier] : mbarriers_) barrier.require_no_waiters(scheduler, reporter);
  throw scheduler.explain_stall();
}

std::byte* Gang::map_shared(const Call& call, std::byte* address, Word rank) const {
  if (rank == host::kAbsent) return address;
  const int size = launch().cluster_blocks();
  if (rank >= static_cast<Word>(size)) {
    throw reporter.fault(Fault::OutOfBounds, call.site, "{} names the block of rank {} in a cluster of {}",
                         reporter.thread(call.thread), static_cast<int32_t>(rank), size);
  }
  return address + (static_cast<int>(rank) - block_of(call.thread) % size) * shared_stride_;
}

void Gang::run_thread(void* gang, int number) {
  Gang& self = *static_cast<Gang*>(gang);
  self.function_->entry(self.call_->arguments, &self.threads_[number]);
  self.scheduler.fibers().guard([&] {
    self.end_thread(number);
    self.scheduler.end_thread(number);
  });
}

uint64_t Gang::on_call(host::Thread* thread, Op op, int32_t site, const uint64_t* operands) {
  const Thread& caller = *static_cast<Thread*>(thread);
  Gang& self = *caller.gang;
  self.scheduler.fibers().guard([&] { self.execute({caller.number, op, site, operands}); });
  return self.scheduler.result(caller.number);
}

Mbarrier& Gang::mbarrier_at(const Call& call, const std::byte* address) {
  const auto found = mbarriers_.find(address);
  if (found != mbarriers_.end()) return found->second;
  throw reporter.fault(Fault::Uninitialised, call.site, "{} uses an mbarrier that nothing has initialised",
                       reporter.thread(call.thread));
}

void Gang::arrive(const Call& call, const std::byte* address) {
  Mbarrier& barrier = mbarrier_at(call, address);
  --barrier.missing_arrivals;
  barrier.advance(scheduler);
}

void Gang::execute(const Call& call) {
  const Word* words = call.words;
  const auto first_address = [&] { return call.operands<ElementOperand>().address; };
  switch (call.op) {
    case Op::Fail: {
      Error error(ErrorCode::KernelFault, reporter.message(call.site), function_->location(call.site));
      if (blocks_.size() > 1) error.note("in {}", reporter.block(block_of(call.thread)));
      throw error;
    }
    case Op::Print: return print(reporter.message(call.site), {words + 1, words[0]});
    case Op::Yield: return scheduler.fibers().yield();
    case Op::MapShared:
      scheduler.result(call.thread) = std::bit_cast<Word>(map_shared(call, first_address(), words[1]));
      return;
    case Op::FindFunction: scheduler.result(call.thread) = std::bit_cast<Word>(&find_callee(*function_, call)); return;
    case Op::Exit: return scheduler.exit(call.thread);
    case Op::Barrier: return scheduler.barrier(call, words[0], words[1], words[2] != 0, false);
    case Op::BarrierCount: return scheduler.barrier(call, 0, 0, true, words[0] != 0);
    case Op::SyncWarp: return scheduler.sync_warp(call, words[0]);
    case Op::Shuffle: return shuffle(scheduler, call);
    case Op::Ballot: return ballot(scheduler, call);
    case Op::Match: return match(scheduler, call);
    case Op::ActiveLanes: return active_lanes(scheduler, call);
    case Op::Elect: return elect(scheduler, call);
    case Op::LoadMatrix: return run_as_one(scheduler.meet_whole_warp(call), load_matrix);
    case Op::StoreMatrix: return run_as_one(scheduler.meet_whole_warp(call), store_matrix);
    case Op::Mma:
    case Op::SparseMma:
    case Op::ScaledMma: return run_as_one(scheduler.meet_whole_warp(call), mma);
    case Op::BitMma: return run_as_one(scheduler.meet_whole_warp(call), bit_mma);
    case Op::ClusterArrive: return scheduler.cluster_arrive(call);
    case Op::ClusterWait: return scheduler.cluster_wait(call);
    case Op::GridBarrier: return scheduler.grid_barrier(call);
    case Op::MbarrierInit: return mbarriers_[first_address()].init(reporter, call);
    case Op::MbarrierArrive:
      return arrive(call, map_shared(call, first_address(), call.operands<ArriveOperands>().block));
    case Op::MbarrierWait: return void(mbarrier_at(call, first_address()).wait(scheduler, reporter, call));
    case Op::CpAsyncArrive:
      if (call.operands<MbarrierOperands>().value != 0) arrive(call, first_address());
      return;
    case Op::CpAsync: {
      const auto& [from, to, bytes, valid] = call.operands<CpAsyncOperands>();
      valid != 0 ? std::memcpy(to.address, from.address, bytes) : std::memset(to.address, 0, bytes);
      return;
    }
    default: bug("host code calls an op that its device lacks");
  }
}

}  // namespace tilert::runtime
