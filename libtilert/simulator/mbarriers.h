#pragma once

#include <deque>
#include <map>
#include <optional>

#include "runtime/host/gang.h"
#include "simulator/memory.h"

namespace tilert::simulator {

/// A gang's mbarriers, with what each phase orders.
class Mbarriers {
 public:
  Mbarriers(runtime::Gang& gang, Clocks& clocks, Memory& memory)
      : gang_(gang), clocks_(clocks), memory_(memory), reporter_(gang.reporter) {}

  void reset() {
    barriers_.clear();
    numbers_.clear();
  }

  void init(const Call& call);
  void arrive(const Call& call);
  void arrive_after_cp_async(const Call& call);
  /// When the matrix unit has done what the thread has given it. The address may be in another block.
  void arrive_after_tensor_unit(const Call& call, const std::byte* address);
  void expect_bytes(const Call& call);
  void wait(const Call& call);
  /// Counts the bytes of a TMA load, and returns the stamp that waiting for them makes seen. The address may be in
  /// another block.
  Stamp deliver(const Call& call, const std::byte* address, int64_t bytes);

  /// After a run that stalled: throws if a thread is waiting for an mbarrier.
  void require_no_waiters() const;
  /// When the block ends, its shared memory goes to another.
  void require_loads_waited_for() const;

 private:
  struct Mbarrier : runtime::Mbarrier {
    Record initialised;
    uint16_t number = 0;
    uint32_t time = 1;           ///< Goes up with each phase, and does not begin anew when the mbarrier does.
    bool was_waited_for = true;  ///< The phase that completed last.
    Clocks::Release released;
    Clocks::Snapshot completed;
    struct Load {
      Call call;
      uint32_t time;
    };
    std::optional<Load> unawaited_load;

    Stamp stamp() const { return {time, number, Timeline::Mbarrier}; }
  };

  Accessor accessor(const Call& call) const;
  Mbarrier* find(const std::byte* address);
  Mbarrier& use(const Call& call, const std::byte* address, host::Space space = host::Space::Shared);
  void add_bytes(const Call& call, Mbarrier& barrier, Word bytes) const;
  void count_arrival(const Call& call, Mbarrier& barrier);
  void advance(Mbarrier& barrier);

  runtime::Gang& gang_;
  Clocks& clocks_;
  Memory& memory_;
  const Reporter& reporter_;
  std::deque<Mbarrier> barriers_;
  std::map<const std::byte*, uint16_t> numbers_;
};

}  // namespace tilert::simulator
