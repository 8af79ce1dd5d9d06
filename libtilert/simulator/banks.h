#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>
#include <vector>

#include "simulator/amd_matrix.h"

namespace tilert::simulator {

/// The accesses to shared memory of a whole launch, and the turns that they lose to bank conflicts, by site.
class BankTotals {
 public:
  struct Count {
    int64_t accesses = 0;
    int64_t lost_turns = 0;
  };
  using Counts = std::map<int32_t, Count>;

  /// Safe to call from many threads.
  void add(const Counts& counts);
  /// Throws a KernelFault error that lists each place that has lost a turn, the worst first.
  void require_no_conflicts(const runtime::HostFunction& function) const;

 private:
  std::mutex mutex_;
  Counts counts_;
};

/// Counts the bank conflicts of a gang.
///
/// Shared memory is banks of 4 bytes. It serves a wave's access in turns, each for as many lanes as could fill the
/// banks once. If those lanes want n different words of one bank, the turn is repeated, and n - 1 are lost.
///
/// Threads run one by one, so the nth time that each lane of a wave comes to a site is taken for one access. That is
/// exact unless the lanes go round a loop at that site unevenly.
class BankCounter {
 public:
  /// Without a family, the GPU is NVIDIA's.
  BankCounter(std::optional<AmdFamily> family, int block_threads, int blocks);

  /// `offset` is from the start of the block's shared memory.
  void note(int thread, int32_t site, bool is_load, int64_t offset, int64_t bytes);
  const BankTotals::Counts& finish();

 private:
  using Kind = std::tuple<int32_t, bool, int64_t>;  ///< The site, whether it loads, and the bytes of each lane.
  struct Access {
    uint64_t lanes = 0;
    std::array<int32_t, 64> offsets;
  };

  int turn_of(int lane, bool is_load, int64_t bytes) const;
  int banks(bool is_load, int64_t bytes) const;
  void count(const Kind& kind, const Access& access);

  std::optional<AmdFamily> family_;
  int wave_lanes_;
  int block_threads_;
  std::vector<std::map<Kind, int64_t>> visits_;  ///< By thread.
  /// By the wave's first thread, the kind, and the visit.
  std::map<std::tuple<int, Kind, int64_t>, Access> incomplete_;
  BankTotals::Counts counts_;
};

}  // namespace tilert::simulator
