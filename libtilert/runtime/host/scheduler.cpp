#include "runtime/host/scheduler.h"

#include <algorithm>
#include <utility>

namespace tilert::runtime {

using host::Op;

namespace {

bool same_instruction(const Call& first, const Call& second) {
  return first.op == second.op && first.site == second.site;
}

}  // namespace

bool Scheduler::run(const Launch& launch, int blocks, size_t stack_bytes, Fibers::Body body, void* argument) {
  if (!is_fresh_ || blocks > 1 || blocks != blocks_ || launch.threads != block_threads_) reset(launch, blocks);
  return fibers_.run(launch.threads * blocks, stack_bytes, body, argument);
}

void Scheduler::reset(const Launch& launch, int blocks) {
  block_threads_ = launch.threads;
  blocks_ = blocks;
  cluster_blocks_ = launch.cluster_blocks();
  const int block_warps = (block_threads_ + kWarpThreads - 1) / kWarpThreads;
  calls_.resize(static_cast<size_t>(block_threads_) * blocks);
  threads_.resize(calls_.size());
  warps_.assign(static_cast<size_t>(block_warps) * blocks, {});
  gates_.assign(warp_gate(), {});
  for (int index = 0; index < std::ssize(warps_); ++index) {
    Warp& warp = warps_[index];
    const int skipped = index % block_warps * kWarpThreads;
    const int lanes = std::min(kWarpThreads, block_threads_ - skipped);
    warp.block = index / block_warps;
    warp.first = warp.block * block_threads_ + skipped;
    warp.expected = warp.running = kEveryLane >> (kWarpThreads - lanes);
    std::fill_n(&threads_[warp.first], lanes, Thread{.warp = index});
    for (size_t id = 0; id < kBarriers; ++id) ++gates_[barrier_gate(warp.block, id)].members;
    for (const size_t gate : {warp_group_gate(warp), cluster_gate(warp.block), grid_gate()}) ++gates_[gate].members;
  }
  is_fresh_ = true;
}

void Scheduler::sleep(const Call& call) {
  is_fresh_ = false;
  calls_[call.thread] = call;
  threads_[call.thread].is_asleep = true;
  fibers_.sleep();
  threads_[call.thread].is_asleep = false;
}

void Scheduler::resume(Lanes lanes) {
  lanes.for_each_thread([&](int thread) {
    if (thread != fibers_.current()) fibers_.wake(thread);
  });
}

void Scheduler::resume(Calls calls) {
  for (const Call& call : calls)
    if (call.thread != fibers_.current()) fibers_.wake(call.thread);
}

Scheduler::Meeting& Scheduler::join(const Call& call, uint32_t mask) {
  is_fresh_ = false;
  Warp& warp = warp_of(call.thread);
  const uint32_t lane = 1U << (call.thread - warp.first);
  if ((mask & lane) == 0) {
    throw reporter_.fault(Fault::InvalidInstruction, call.site, "{} runs a {} whose mask, {:#010x}, leaves it out",
                          reporter_.thread(call.thread), op_name(call.op), mask);
  }
  const bool is_placed = call.op == Op::ActiveLanes || (observer_ != nullptr && call.op != Op::SyncWarp);
  const int32_t site = is_placed ? call.site : 0;
  auto meeting = std::ranges::find_if(
      warp.meetings, [&](const Meeting& each) { return each.op == call.op && each.site == site && each.mask == mask; });
  if (meeting == warp.meetings.end()) meeting = warp.meetings.insert(meeting, {call.op, site, mask});
  meeting->present |= lane;
  calls_[call.thread] = call;
  return *meeting;
}

Lanes Scheduler::close(Warp& warp, const Meeting& meeting) {
  const Lanes lanes{warp.first, meeting.present};
  warp.meetings.erase(warp.meetings.begin() + (&meeting - warp.meetings.data()));
  return lanes;
}

std::optional<Lanes> Scheduler::meet(const Call& call, uint32_t mask) {
  Warp& warp = warp_of(call.thread);
  const Meeting& meeting = join(call, mask);
  if ((mask & warp.expected & ~meeting.present) == 0) return close(warp, meeting);
  sleep(call);
  if (!std::exchange(threads_[call.thread].must_act, false)) return std::nullopt;
  return close(warp, join(call, mask));
}

std::optional<Lanes> Scheduler::meet_running(const Call& call) {
  if (!std::has_single_bit(join(call, kEveryLane).present)) {
    sleep(call);
    return std::nullopt;
  }
  fibers_.yield();
  return close(warp_of(call.thread), join(call, kEveryLane));
}

Calls Scheduler::meet_whole_warp(const Call& call) {
  const std::optional<Lanes> lanes = meet(call);
  if (!lanes) return {};
  if (lanes->mask == kEveryLane) return calls(*lanes);
  throw reporter_.fault(Fault::InvalidInstruction, call.site, "{} needs {} threads, and this warp has {}",
                        op_name(call.op), kWarpThreads, std::popcount(lanes->mask));
}

void Scheduler::require_same_instruction(const Gate& gate, const Call& call, std::string_view group) {
  if (observer_ == nullptr || gate.present == 0 || same_instruction(gate.first, call)) return;
  threads_[call.thread].is_asleep = true;
  throw divergence(gate.first, call.thread, group);
}

Calls Scheduler::meet_warp_group(const Call& call, bool may_be_short) {
  const std::optional<Lanes> lanes = meet(call);
  if (!lanes) return {};
  const Warp& warp = warp_of(call.thread);
  Gate& gate = gates_[warp_group_gate(warp)];
  const int skipped = warp.first % block_threads_ / group_.threads * group_.threads;
  const int count = std::min(block_threads_ - skipped, group_.threads);
  if (count < group_.threads && !may_be_short) {
    throw reporter_.fault(Fault::InvalidInstruction, call.site,
                          "{} needs {} threads, and the block's last group has {}", op_name(call.op), group_.threads,
                          count);
  }
  if (std::popcount(lanes->mask) < std::min(kWarpThreads, block_threads_ - warp.first % block_threads_))
    throw divergence(call, warp.first + std::countr_one(lanes->mask), group_.name);
  require_same_instruction(gate, call, group_.name);
  if (gate.present == 0) gate.first = calls_[warp.first];
  if (++gate.present < gate.members) {
    sleep(call);
    return {};
  }
  gate.present = 0;
  return Calls(calls_).subspan(warp.block * block_threads_ + skipped, count);
}

bool Scheduler::open_if_full(size_t index) {
  Gate& gate = gates_[index];
  if (gate.present == 0 || gate.present < (gate.asked > 0 ? gate.asked : gate.members)) return false;
  if (observer_ != nullptr) observer_->open(index);
  for (const Lanes lanes : gate.waiting) {
    if (observer_ != nullptr) observer_->pass(index, lanes);
    if (gate.first.op == Op::BarrierCount) lanes.for_each_thread([&](int thread) { result(thread) = gate.votes; });
    resume(lanes);
  }
  gate.waiting.clear();
  gate.present = 0;
  gate.votes = 0;
  ++gate.openings;
  return true;
}

void Scheduler::arrive(size_t index, const Call& call, Lanes lanes, bool waits) {
  Gate& gate = gates_[index];
  if (gate.present++ == 0) gate.first = calls_[lanes.lowest()];
  if (observer_ != nullptr) observer_->arrive(index, lanes);
  if (waits) {
    gate.waiting.push_back(lanes);
  } else {
    resume(lanes);
  }
  if (!open_if_full(index) && waits) sleep(call);
}

void Scheduler::barrier(const Call& call, Word id, Word threads, bool waits, bool votes) {
  threads_[call.thread].votes = votes;
  const std::optional<Lanes> lanes = meet(call);
  if (!lanes) return;
  const auto invalid = [&](const std::string& why) {
    return reporter_.fault(Fault::InvalidInstruction, call.site, "{}", why);
  };
  if (id >= kBarriers) throw invalid(format("barriers are numbered from 0 to 15, not {}", static_cast<int32_t>(id)));
  if (threads % kWarpThreads != 0) throw invalid(format("a barrier is for whole warps, not {} threads", threads));

  const size_t index = barrier_gate(warp_of(call.thread).block, id);
  Gate& gate = gates_[index];
  const int asked = static_cast<int>(threads / kWarpThreads);
  const auto threads_of = [&](int warps) { return (warps > 0 ? warps : gate.members) * kWarpThreads; };
  if (gate.present > 0 && threads_of(asked) != threads_of(gate.asked)) {
    throw invalid(format("{} comes to barrier {} for {} threads, while it is in use for {}",
                         reporter_.thread(call.thread), id, threads_of(asked), threads_of(gate.asked)))
        .note("the other use is at {}", reporter_.place(gate.first.site));
  }
  if (asked == 0 && gate.asked == 0) require_same_instruction(gate, calls_[lanes->lowest()], "block");
  gate.asked = asked;
  if (call.op == Op::BarrierCount)
    lanes->for_each_thread([&](int each) { gate.votes += threads_[each].votes ? 1 : 0; });
  arrive(index, call, *lanes, waits);
}

void Scheduler::sync_warp(const Call& call, uint32_t mask) {
  const std::optional<Lanes> lanes = meet(call, mask);
  if (!lanes) return;
  if (observer_ != nullptr) {
    observer_->arrive(warp_gate(), *lanes);
    observer_->open(warp_gate());
    observer_->pass(warp_gate(), *lanes);
  }
  resume(*lanes);
}

void Scheduler::cluster_arrive(const Call& call) {
  const std::optional<Lanes> lanes = meet(call);
  if (!lanes) return;
  Warp& warp = warp_of(call.thread);
  if (std::exchange(warp.owes_cluster_wait, true)) {
    throw reporter_.fault(Fault::MissingWait, call.site,
                          "{} arrives at the cluster's barrier twice with no wait between",
                          reporter_.thread(lanes->lowest()));
  }
  ++warp.cluster_arrivals;
  arrive(cluster_gate(warp.block), call, *lanes, false);
}

void Scheduler::cluster_wait(const Call& call) {
  const std::optional<Lanes> lanes = meet(call);
  if (!lanes) return;
  Warp& warp = warp_of(call.thread);
  if (!std::exchange(warp.owes_cluster_wait, false)) {
    throw reporter_.fault(Fault::Deadlock, call.site, "{} waits at the cluster's barrier without having arrived",
                          reporter_.thread(lanes->lowest()));
  }
  const size_t index = cluster_gate(warp.block);
  if (gates_[index].openings < warp.cluster_arrivals) {
    gates_[index].waiting.push_back(*lanes);
    return sleep(call);
  }
  if (observer_ != nullptr) observer_->pass(index, *lanes);
  resume(*lanes);
}

void Scheduler::grid_barrier(const Call& call) {
  const std::optional<Lanes> lanes = meet(call);
  if (!lanes) return;
  require_same_instruction(gates_[grid_gate()], call, "grid");
  arrive(grid_gate(), call, *lanes, true);
}

void Scheduler::excuse(Warp& warp, uint32_t lane) {
  if ((warp.expected & lane) == 0) return;
  warp.expected &= ~lane;
  for (const Meeting& meeting : warp.meetings) {
    const bool is_complete = (meeting.mask & lane) != 0 && (meeting.mask & warp.expected & ~meeting.present) == 0;
    if (!is_complete || meeting.op == Op::ActiveLanes) continue;
    const int actor = Lanes{warp.first, meeting.present}.lowest();
    threads_[actor].must_act = true;
    fibers_.wake(actor);
  }
  if (warp.expected != 0) return;
  for (size_t id = 0; id < kBarriers; ++id) {
    --gates_[barrier_gate(warp.block, id)].members;
    open_if_full(barrier_gate(warp.block, id));
  }
  --gates_[grid_gate()].members;
  open_if_full(grid_gate());
}

void Scheduler::exit(int thread) {
  is_fresh_ = false;
  Warp& warp = warp_of(thread);
  const Lanes lane{warp.first, 1U << (thread - warp.first)};
  if (observer_ != nullptr) observer_->arrive(barrier_gate(warp.block, 0), lane);
  excuse(warp, lane.mask);
}

void Scheduler::end_thread(int thread) {
  // Most kernels on the CPU are one thread, which nothing waits for.
  if (threads_.size() == 1) return;
  is_fresh_ = false;
  Warp& warp = warp_of(thread);
  const uint32_t lane = 1U << (thread - warp.first);
  if (observer_ == nullptr) excuse(warp, lane);
  warp.running &= ~lane;
  if (warp.running != 0) return;
  Gate& cluster = gates_[cluster_gate(warp.block)];
  --cluster.members;
  if (warp.cluster_arrivals > cluster.openings) --cluster.present;
  open_if_full(cluster_gate(warp.block));
}

Error Scheduler::explain_stall() const {
  for (const Warp& warp : warps_) {
    for (const Meeting& meeting : warp.meetings) {
      const Lanes absent{warp.first, meeting.mask & warp.expected & ~meeting.present};
      return divergence(calls_[Lanes{warp.first, meeting.present}.lowest()], absent.lowest(), "warp");
    }
  }
  for (size_t index = 0; index < gates_.size(); ++index) {
    const Gate& gate = gates_[index];
    if (!gate.waiting.empty() ||
        (gate.present > 0 && gate.first.op != Op::Barrier && gate.first.op != Op::ClusterArrive))
      return explain_closed_gate(index);
  }
  bug("a block stalled with no thread waiting");
}

Error Scheduler::explain_closed_gate(size_t index) const {
  const Gate& gate = gates_[index];
  const Call& waiting = gate.waiting.empty() ? gate.first : calls_[gate.waiting.front().lowest()];
  const Warp& own = warps_[threads_[waiting.thread].warp];
  const bool is_warp_group = index == warp_group_gate(own);
  const bool is_grid = index == grid_gate();
  if (gate.asked > 0 || index == cluster_gate(own.block)) {
    Error error = reporter_.fault(Fault::Deadlock, waiting.site, "{} waits at a barrier that {} of {} threads reach",
                                  reporter_.thread(waiting.thread), gate.present * kWarpThreads,
                                  (gate.asked > 0 ? gate.asked : gate.members) * kWarpThreads);
    return note_sleepers(error);
  }
  for (const Warp& warp : warps_) {
    if (!is_grid && (warp.block != own.block || (is_warp_group && warp_group_gate(warp) != index))) continue;
    const Lanes lanes{warp.first, is_warp_group ? kEveryLane : warp.expected};
    if (lanes.mask == 0 || (threads_[lanes.lowest()].is_asleep && same_instruction(calls_[lanes.lowest()], waiting)))
      continue;
    const std::string_view smaller = is_warp_group ? group_.name : "block";
    return divergence(waiting, lanes.lowest(), is_grid ? "grid" : smaller);
  }
  return reporter_.fault(Fault::Divergence, waiting.site, "the block's warps give this barrier different numbers");
}

Error& Scheduler::note_sleepers(Error& error) const {
  constexpr int kMostNotes = 8;
  int notes = 0;
  for (int first = 0, end = 1; first < std::ssize(threads_) && notes < kMostNotes; first = end++) {
    if (!threads_[first].is_asleep) continue;
    while (end % block_threads_ != 0 && threads_[end].is_asleep && same_instruction(calls_[end], calls_[first])) ++end;
    const std::string others = end - first == 1 ? "is" : format("and the next {} are", end - first - 1);
    error.note("{} {} at the {} at {}", reporter_.thread(first), others, op_name(calls_[first].op),
               reporter_.place(calls_[first].site));
    ++notes;
  }
  return error;
}

Error Scheduler::divergence(const Call& waiting, int absent, std::string_view group) const {
  const Call& other = calls_[absent];
  const std::string instead = threads_[absent].is_asleep
                                  ? format("is at the {} at {}", op_name(other.op), reporter_.place(other.site))
                                  : "has ended";
  return reporter_
      .fault(Fault::Divergence, waiting.site, "{} waits at this {}, but {} {}", reporter_.thread(waiting.thread),
             op_name(waiting.op), reporter_.thread(absent), instead)
      .note("every thread of the {} must reach it, so it cannot be under a condition that differs among them", group);
}

}  // namespace tilert::runtime
