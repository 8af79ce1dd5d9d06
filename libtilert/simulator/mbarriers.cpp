#include "simulator/mbarriers.h"

#include <cstring>
#include <utility>

namespace tilert::simulator {

using runtime::MbarrierOperands;

namespace {

/// An mbarrier's bytes hold this plus its number, so that one that has been overwritten is noticed.
constexpr uint64_t kTag = 0x7ffb'a221'e200'0000;

}  // namespace

Accessor Mbarriers::accessor(const Call& call) const {
  return {Instruction::Mbarrier, call.thread, call.site, clocks_.now(call.thread, Timeline::Thread)};
}

Mbarriers::Mbarrier* Mbarriers::find(const std::byte* address) {
  uint64_t bits = 0;
  std::memcpy(&bits, address, sizeof bits);
  return bits - kTag < barriers_.size() ? &barriers_[bits - kTag] : nullptr;
}

Mbarriers::Mbarrier& Mbarriers::use(const Call& call, const std::byte* address, host::Space space) {
  const Accessor who = accessor(call);
  memory_.require_aligned(who, address, sizeof kTag);
  memory_.announce(who, host::Access::Load, space, address, sizeof kTag);
  if (Mbarrier* barrier = find(address)) return *barrier;
  throw reporter_.fault(Fault::Uninitialised, call.site,
                        "{} holds no mbarrier: none was initialised there, or it was overwritten",
                        memory_.describe_byte(address));
}

void Mbarriers::init(const Call& call) {
  std::byte* address = call.operands<MbarrierOperands>().barrier.address;
  const Accessor who = accessor(call);
  memory_.require_aligned(who, address, sizeof kTag);
  memory_.announce(who, host::Access::Store, host::Space::Shared, address, sizeof kTag);

  const auto [known, is_new] = numbers_.try_emplace(address, barriers_.size());
  if (is_new) barriers_.push_back({.number = known->second});
  Mbarrier& barrier = barriers_[known->second];
  barrier.init(reporter_, call);
  barrier.initialised = {.stamp = who.stamp,
                         .site = call.site,
                         .thread = static_cast<uint16_t>(call.thread),
                         .instruction = Instruction::Mbarrier};
  barrier.was_waited_for = true;
  barrier.released = {};
  barrier.completed = nullptr;
  const uint64_t bits = kTag + barrier.number;
  std::memcpy(address, &bits, sizeof bits);
  memory_.settle();
}

void Mbarriers::add_bytes(const Call& call, Mbarrier& barrier, Word bytes) const {
  if (bytes > Mbarrier::kLargestCount) {
    throw reporter_.fault(Fault::InvalidInstruction, call.site, "an mbarrier can expect from 0 to {} bytes, not {}",
                          Mbarrier::kLargestCount, static_cast<int32_t>(bytes));
  }
  barrier.missing_bytes += static_cast<int64_t>(bytes);
}

void Mbarriers::count_arrival(const Call& call, Mbarrier& barrier) {
  if (barrier.missing_arrivals == 0) {
    throw reporter_.fault(
        Fault::InvalidInstruction, call.site,
        "{} arrives at an mbarrier whose phase has had all its {} arrivals, and still expects {} bytes",
        reporter_.thread(call.thread), barrier.arrivals, barrier.missing_bytes);
  }
  if (!barrier.was_waited_for) {
    throw reporter_.fault(Fault::MissingWait, call.site,
                          "{} arrives in phase {} of an mbarrier before any thread has waited for the last one",
                          reporter_.thread(call.thread), barrier.phase);
  }
  clocks_.release(call.thread, barrier.released);
  --barrier.missing_arrivals;
  advance(barrier);
}

void Mbarriers::arrive(const Call& call) {
  const auto& op = call.operands<runtime::ArriveOperands>();
  const std::byte* address = gang_.map_shared(call, op.barrier.address, op.block);
  Mbarrier& barrier = use(call, address, op.block == host::kAbsent ? host::Space::Shared : host::Space::Cluster);
  if (op.block != host::kAbsent) memory_.visit_block(accessor(call), address);
  add_bytes(call, barrier, op.value);
  count_arrival(call, barrier);
}

void Mbarriers::arrive_after_cp_async(const Call& call) {
  const auto& [element, counts] = call.operands<MbarrierOperands>();
  Mbarrier& barrier = use(call, element.address);
  clocks_.add(clocks_.now(call.thread, Timeline::CpAsync), barrier.released);
  clocks_.commit_group(call.thread, Timeline::CpAsync);
  if (counts != 0) count_arrival(call, barrier);
}

void Mbarriers::arrive_after_tensor_unit(const Call& call, const std::byte* address) {
  Mbarrier& barrier = use(call, address, host::Space::Cluster);
  clocks_.add(clocks_.now(call.thread, Timeline::TensorUnit), barrier.released);
  count_arrival(call, barrier);
}

void Mbarriers::expect_bytes(const Call& call) {
  const auto& [element, bytes] = call.operands<MbarrierOperands>();
  Mbarrier& barrier = use(call, element.address);
  add_bytes(call, barrier, bytes);
  advance(barrier);
}

Stamp Mbarriers::deliver(const Call& call, const std::byte* address, int64_t bytes) {
  const bool is_remote = memory_.block_at(address) != gang_.block_of(call.thread);
  Mbarrier& barrier = use(call, address, host::Space::Cluster);
  // A cluster's barrier makes an mbarrier visible to the other blocks' TMA.
  if (!is_remote) memory_.require_order({Instruction::TmaLoad, call.thread, call.site}, barrier.initialised, address);
  const Stamp stamp = barrier.stamp();
  barrier.unawaited_load = {call, barrier.time};
  barrier.missing_bytes -= bytes;
  advance(barrier);
  return stamp;
}

void Mbarriers::advance(Mbarrier& barrier) {
  if (!barrier.advance(gang_.scheduler)) return;
  clocks_.add(barrier.stamp(), barrier.released);
  barrier.completed = std::make_shared<Clocks::Vector>(std::exchange(barrier.released, {}).times);
  ++barrier.time;
  barrier.was_waited_for = false;
}

void Mbarriers::wait(const Call& call) {
  Mbarrier& barrier = use(call, call.operands<MbarrierOperands>().barrier.address);
  // A thread that wakes to find the next phase complete too has missed its own, as it might on the GPU.
  while (barrier.wait(gang_.scheduler, reporter_, call)) {
  }
  barrier.was_waited_for = true;
  if (barrier.completed) clocks_.acquire(call.thread, barrier.completed);
  if (barrier.unawaited_load && barrier.unawaited_load->time < barrier.time) barrier.unawaited_load.reset();
}

void Mbarriers::require_no_waiters() const {
  for (const Mbarrier& barrier : barriers_) barrier.require_no_waiters(gang_.scheduler, reporter_);
}

void Mbarriers::require_loads_waited_for() const {
  for (const Mbarrier& barrier : barriers_) {
    if (!barrier.unawaited_load) continue;
    throw reporter_.fault(Fault::MissingWait, barrier.unawaited_load->call.site,
                          "the block ends while this TMA load may still be writing its shared memory");
  }
}

}  // namespace tilert::simulator
