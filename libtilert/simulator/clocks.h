#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/host/scheduler.h"
#include "simulator/terms.h"

namespace tilert::simulator {

/// Accesses are timed on lines that each have their own count. An asynchronous access is stamped with a time that is
/// still to come, and nobody has seen that time until they wait for it: that is how it owns its bytes.
enum class Timeline : uint8_t {
  Thread,      ///< A thread's own accesses; it ticks whenever others may learn of them.
  CpAsync,     ///< A thread's cp.async groups.
  TmaStore,    ///< A thread's bulk groups, as they read,
  TmaWrite,    ///< and as they write.
  TensorUnit,  ///< What a thread has given to the matrix unit of tensor memory.
  Warp,        ///< A warp's moves of matrices, from and to shared or tensor memory.
  Wgmma,       ///< A warp group's wgmma groups.
  Mbarrier,    ///< An mbarrier's phases.
};

struct Stamp {
  uint32_t time = 0;
  uint16_t owner = 0;  ///< Which thread, warp, warp group or mbarrier.
  Timeline timeline = Timeline::Thread;

  friend bool operator==(const Stamp&, const Stamp&) = default;
};

/// What an observer knows of an access.
enum class Order : uint8_t {
  Unordered,
  Before,  ///< It happened before.
  Fenced,  ///< It happened before a proxy fence that happened before.
};

/// Happens-before for one gang, by vector clocks.
///
/// Threads that have just met know the same things, so they share one immutable vector, and each adds only the few
/// timelines that it advances itself. A barrier then costs a step for each thread, and not a vector for each.
class Clocks final : public runtime::Scheduler::Observer {
 public:
  struct Times {
    uint32_t seen = 0;
    uint32_t fenced = 0;
  };
  using Vector = std::vector<Times>;
  using Snapshot = std::shared_ptr<const Vector>;

  /// What threads have handed to a barrier or to a phase of an mbarrier.
  struct Release {
    Vector times;
    Snapshot last_added;
  };

  void reset(int block_threads, int blocks);

  /// The stamp for what the thread does next on one of its own timelines.
  Stamp now(int thread, Timeline timeline) const;
  void commit_group(int thread, Timeline timeline);
  /// The thread sees all but the last `pending` of the groups that it has committed.
  void wait_for_groups(int thread, Timeline timeline, uint64_t pending);
  /// A cp.async's time also moves on where an mbarrier is told to wait for it, so its groups are counted apart.
  void commit_cp_async(int thread);
  void wait_for_cp_async(int thread, uint64_t pending);
  void fence_proxy(int thread);

  void release(int thread, Release& into);
  void add(Stamp stamp, Release& into) const;
  void acquire(int thread, const Snapshot& from);

  void arrive(size_t gate, Lanes lanes) override;
  void open(size_t gate) override;
  void pass(size_t gate, Lanes lanes) override;

  Order order(Stamp stamp, int thread) const {
    const ThreadClock& clock = threads_[thread];
    const Order heard = order(stamp, *clock.heard);
    if (heard == Order::Fenced || !owns(clock, stamp)) return heard;
    return std::max(heard, order(stamp.time, clock.own[index(stamp.timeline)]));
  }
  Order order(Stamp stamp, const Vector& vector) const {
    const size_t at = slot(stamp.timeline, stamp.owner);
    return at < vector.size() ? order(stamp.time, vector[at]) : Order::Unordered;
  }
  /// What the thread has learnt from others.
  const Vector& heard(int thread) const { return *threads_[thread].heard; }

 private:
  static constexpr size_t kOwnTimelines = 7;

  struct ThreadClock {
    Snapshot heard;
    std::array<Times, kOwnTimelines> own{};
    std::array<uint32_t, kOwnTimelines> committed{};
    std::array<uint16_t, kOwnTimelines> owner{};  ///< Of each of its timelines.
    std::vector<uint32_t> cp_async_groups;        ///< The last time of each.
  };

  struct Gate {
    Release arrived;
    Snapshot opened;
  };

  /// `from` joined with `other`, or fenced if there is no other.
  struct Step {
    Snapshot from;
    Snapshot other;
    Snapshot result;
  };

  static size_t index(Timeline timeline) { return static_cast<size_t>(timeline); }
  static bool owns(const ThreadClock& clock, Stamp stamp) {
    return stamp.timeline != Timeline::Mbarrier && clock.owner[index(stamp.timeline)] == stamp.owner;
  }
  static Order order(uint32_t time, Times times) {
    if (time <= times.fenced) return Order::Fenced;
    return time <= times.seen ? Order::Before : Order::Unordered;
  }
  size_t slot(Timeline timeline, size_t owner) const { return first_slot_[index(timeline)] + owner; }
  void tick(int thread);
  const Snapshot& step(const Snapshot& from, const Snapshot& other);

  std::vector<ThreadClock> threads_;
  std::vector<Gate> gates_;
  std::array<size_t, kOwnTimelines + 1> first_slot_{};
  /// One thread after another takes the same few steps, and is given the same results.
  std::array<Step, 16> recent_steps_;
  size_t oldest_step_ = 0;
};

}  // namespace tilert::simulator
