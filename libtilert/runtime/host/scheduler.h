#pragma once

#include <optional>
#include <vector>

#include "runtime/host/call.h"
#include "runtime/host/fibers.h"
#include "runtime/host/report.h"

namespace tilert::runtime {

/// Runs the threads of a gang, each until it must wait, and brings together those that run an op as one.
///
/// As on the GPU, that takes two steps. The lanes of a warp *meet*, and the last to come acts for all. If the op is
/// wider than a warp, that lane then takes the warp to a *gate*, which opens when enough warps have come.
class Scheduler {
 public:
  /// Is told what each gate orders. Gates have small numbers.
  class Observer {
   public:
    virtual ~Observer() = default;
    virtual void arrive(size_t gate, Lanes lanes) = 0;
    virtual void open(size_t gate) = 0;
    /// The lanes now follow all that arrived before the gate last opened.
    virtual void pass(size_t gate, Lanes lanes) = 0;
  };

  /// The warps that can run an op as one.
  struct Group {
    int threads = kWarpGroupThreads;
    std::string_view name = "warp group";
  };
  static constexpr Group kWave{2 * kWarpThreads, "wave"};

  /// With an observer it is strict: threads that run an op as one must all reach it, at one place in the source.
  Scheduler(const Reporter& reporter, Observer* observer) : reporter_(reporter), observer_(observer) {}

  /// Returns whether every thread ended. `body` must call `end_thread` last.
  bool run(const Launch& launch, int blocks, size_t stack_bytes, Fibers::Body body, void* argument);
  /// Comes before the first run.
  void set_group(Group group) { group_ = group; }
  Fibers& fibers() { return fibers_; }
  /// After a run that stalled: why, if it is that threads went different ways or that a gate never opens.
  Error explain_stall() const;
  /// Adds where the threads are asleep.
  Error& note_sleepers(Error& error) const;

  // The rest is for the running thread to call.

  /// The last of the lanes to come is given them all, runs the op, and must `resume` them. The others sleep until
  /// then, and are given nothing.
  std::optional<Lanes> meet(const Call& call, uint32_t mask = kEveryLane);
  /// The same for whichever lanes come here before they wait for anything else.
  std::optional<Lanes> meet_running(const Call& call);
  /// The same for all 32 lanes of a warp, and for a warp group.
  Calls meet_whole_warp(const Call& call);
  Calls meet_warp_group(const Call& call, bool may_be_short = false);
  void resume(Lanes lanes);
  void resume(Calls calls);

  /// A `threads` of 0 is the block. Each waiting thread's result is how many voted.
  void barrier(const Call& call, Word id, Word threads, bool waits, bool votes);
  void sync_warp(const Call& call, uint32_t mask);
  void cluster_arrive(const Call& call);
  void cluster_wait(const Call& call);
  void grid_barrier(const Call& call);
  void exit(int thread);
  void end_thread(int thread);
  /// Until another thread wakes the fiber.
  void sleep(const Call& call);

  /// Of the threads of a meeting, from lane 0 of their warp on.
  Calls calls(Lanes lanes) const { return Calls(calls_).subspan(lanes.first, std::bit_width(lanes.mask)); }
  /// What the op that the thread is in returns to it.
  Word& result(int thread) { return threads_[thread].result; }

 private:
  static constexpr size_t kBarriers = 16;
  static constexpr size_t kWarpGroups = 16;

  struct Thread {
    int warp = 0;
    bool is_asleep = false;
    bool votes = false;
    bool must_act = false;  ///< It is woken to act for its meeting, since the lane that all waited for has exited.
    Word result = 0;
  };
  struct Meeting {
    host::Op op;
    int32_t site;
    uint32_t mask;
    uint32_t present = 0;
  };
  struct Warp {
    int first = 0;
    int block = 0;
    uint32_t expected = 0;  ///< The lanes that exist, less those that are excused from meetings.
    uint32_t running = 0;   ///< Those that have not ended.
    uint32_t cluster_arrivals = 0;
    bool owes_cluster_wait = false;
    std::vector<Meeting> meetings;
  };
  struct Gate {
    int members = 0;  ///< The warps that may still come.
    int asked = 0;    ///< How many it waits for, if not all of them.
    int present = 0;
    uint32_t openings = 0;
    Word votes = 0;
    Call first;
    std::vector<Lanes> waiting;
  };

  size_t barrier_gate(int block, size_t id) const { return block * (kBarriers + kWarpGroups) + id; }
  size_t warp_group_gate(const Warp& warp) const {
    return barrier_gate(warp.block, kBarriers + warp.first % block_threads_ / group_.threads);
  }
  size_t cluster_gate(int block) const { return barrier_gate(blocks_, block / cluster_blocks_); }
  size_t grid_gate() const { return cluster_gate(blocks_); }
  size_t warp_gate() const { return grid_gate() + 1; }
  Warp& warp_of(int thread) { return warps_[threads_[thread].warp]; }

  void reset(const Launch& launch, int blocks);
  Meeting& join(const Call& call, uint32_t mask);
  Lanes close(Warp& warp, const Meeting& meeting);
  void require_same_instruction(const Gate& gate, const Call& call, std::string_view group);
  void arrive(size_t gate, const Call& call, Lanes lanes, bool waits);
  bool open_if_full(size_t gate);
  void excuse(Warp& warp, uint32_t lane);
  Error divergence(const Call& waiting, int absent, std::string_view group) const;
  Error explain_closed_gate(size_t index) const;

  const Reporter& reporter_;
  Observer* observer_;
  Group group_;
  Fibers fibers_;
  int block_threads_ = 0;
  int blocks_ = 0;
  int cluster_blocks_ = 0;
  bool is_fresh_ = false;    ///< Nothing has changed since `reset`.
  std::vector<Call> calls_;  ///< Each thread's latest.
  std::vector<Thread> threads_;
  std::vector<Warp> warps_;
  std::vector<Gate> gates_;
};

}  // namespace tilert::runtime
