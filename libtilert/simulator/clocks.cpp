#include "simulator/clocks.h"

#include <algorithm>
#include <utility>

namespace tilert::simulator {
namespace {

void raise(Clocks::Times& times, Clocks::Times other) {
  times = {std::max(times.seen, other.seen), std::max(times.fenced, other.fenced)};
}

void raise(Clocks::Vector& vector, const Clocks::Vector& other) {
  if (vector.size() < other.size()) vector.resize(other.size());
  for (size_t at = 0; at < other.size(); ++at) raise(vector[at], other[at]);
}

bool includes(const Clocks::Vector& vector, const Clocks::Vector& part) {
  return part.size() <= vector.size() && std::equal(part.begin(), part.end(), vector.begin(), [](auto less, auto more) {
           return less.seen <= more.seen && less.fenced <= more.fenced;
         });
}

}  // namespace

void Clocks::reset(int block_threads, int blocks) {
  // How many threads have each timeline in common.
  constexpr std::array<int, kOwnTimelines> kSharers{1, 1, 1, 1, 1, kWarpThreads, kWarpGroupThreads};
  const auto owners = [&](size_t line) { return (block_threads - 1) / kSharers[line] + 1; };
  for (size_t line = 0; line < kOwnTimelines; ++line)
    first_slot_[line + 1] = first_slot_[line] + static_cast<size_t>(owners(line)) * blocks;
  threads_.assign(static_cast<size_t>(block_threads) * blocks, {.heard = std::make_shared<Vector>(first_slot_.back())});
  for (int thread = 0; thread < std::ssize(threads_); ++thread) {
    for (size_t line = 0; line < kOwnTimelines; ++line)
      threads_[thread].owner[line] = thread / block_threads * owners(line) + thread % block_threads / kSharers[line];
    tick(thread);
  }
  gates_.clear();
  recent_steps_ = {};
}

Stamp Clocks::now(int thread, Timeline timeline) const {
  const ThreadClock& clock = threads_[thread];
  return {clock.committed[index(timeline)] + 1, clock.owner[index(timeline)], timeline};
}

void Clocks::commit_group(int thread, Timeline timeline) { ++threads_[thread].committed[index(timeline)]; }

void Clocks::wait_for_groups(int thread, Timeline timeline, uint64_t pending) {
  ThreadClock& clock = threads_[thread];
  const uint32_t committed = clock.committed[index(timeline)];
  if (pending < committed) raise(clock.own[index(timeline)], {.seen = committed - static_cast<uint32_t>(pending)});
}

void Clocks::commit_cp_async(int thread) {
  threads_[thread].cp_async_groups.push_back(now(thread, Timeline::CpAsync).time);
  commit_group(thread, Timeline::CpAsync);
}

void Clocks::wait_for_cp_async(int thread, uint64_t pending) {
  std::vector<uint32_t>& groups = threads_[thread].cp_async_groups;
  if (pending >= groups.size()) return;
  const auto first_pending = groups.end() - static_cast<ptrdiff_t>(pending);
  raise(threads_[thread].own[index(Timeline::CpAsync)], {.seen = first_pending[-1]});
  groups.erase(groups.begin(), first_pending);
}

/// A thread's own accesses are a group that it sees while it is still open.
void Clocks::tick(int thread) {
  commit_group(thread, Timeline::Thread);
  threads_[thread].own[index(Timeline::Thread)].seen = now(thread, Timeline::Thread).time;
}

void Clocks::fence_proxy(int thread) {
  ThreadClock& clock = threads_[thread];
  clock.heard = step(clock.heard, nullptr);
  for (Times& times : clock.own) times.fenced = times.seen;
  tick(thread);
}

void Clocks::release(int thread, Release& into) {
  const ThreadClock& clock = threads_[thread];
  if (into.last_added != clock.heard) {
    raise(into.times, *clock.heard);
    into.last_added = clock.heard;
  }
  for (size_t line = 0; line < kOwnTimelines; ++line)
    raise(into.times[first_slot_[line] + clock.owner[line]], clock.own[line]);
  tick(thread);
}

void Clocks::add(Stamp stamp, Release& into) const {
  const size_t at = slot(stamp.timeline, stamp.owner);
  if (into.times.size() <= at) into.times.resize(at + 1);
  raise(into.times[at], {.seen = stamp.time});
}

void Clocks::acquire(int thread, const Snapshot& from) { threads_[thread].heard = step(threads_[thread].heard, from); }

void Clocks::arrive(size_t gate, Lanes lanes) {
  if (gates_.size() <= gate) gates_.resize(gate + 1);
  lanes.for_each_thread([&](int thread) { release(thread, gates_[gate].arrived); });
}

void Clocks::open(size_t gate) {
  gates_[gate].opened = std::make_shared<Vector>(std::exchange(gates_[gate].arrived, {}).times);
}

void Clocks::pass(size_t gate, Lanes lanes) {
  lanes.for_each_thread([&](int thread) { acquire(thread, gates_[gate].opened); });
}

const Clocks::Snapshot& Clocks::step(const Snapshot& from, const Snapshot& other) {
  for (const Step& recent : recent_steps_)
    if (recent.from == from && recent.other == other) return recent.result;

  // Threads that learn all they know from one vector go on sharing it.
  Snapshot result = other;
  if (!other || !includes(*other, *from)) {
    auto changed = std::make_shared<Vector>(*from);
    if (other) {
      raise(*changed, *other);
    } else {
      for (Times& times : *changed) times.fenced = times.seen;
    }
    result = std::move(changed);
  }
  Step& oldest = recent_steps_[oldest_step_++ % recent_steps_.size()];
  oldest = {from, other, std::move(result)};
  return oldest.result;
}

}  // namespace tilert::simulator
