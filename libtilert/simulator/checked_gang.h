#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "runtime/host/gang.h"
#include "simulator/banks.h"
#include "simulator/mbarriers.h"
#include "simulator/register_pools.h"
#include "simulator/registers.h"
#include "simulator/tensor_memory.h"

namespace tilert::simulator {

/// A launch, with what its gangs have in common.
struct SimulatedCall : runtime::LaunchCall {
  GridHistory* history;
  std::span<const runtime::MemoryRange> allocations;  ///< All of the device's, which a kernel may reach by address.
  BankTotals* banks = nullptr;                        ///< If conflicts are counted.
};

/// A gang with the GPU's own instructions, which checks all that its threads do. Its parts are open to the models.
///
/// Data moves when an op is issued. Whether it could have moved at another moment, with another result, is decided by
/// happens-before, so a fault does not depend on the order in which the threads happen to run.
class CheckedGang final : public runtime::Gang {
 public:
  CheckedGang(int compute_capability, std::optional<AmdFamily> amd)
      : Gang(&clocks), compute_capability_(compute_capability), amd_(amd) {
    if (amd && wave_lanes(*amd) > kWarpThreads) scheduler.set_group(runtime::Scheduler::kWave);
  }

  /// For an access that the calling thread makes on one of its timelines.
  Accessor accessor(const Call& call, Instruction instruction, Timeline timeline) const {
    return {instruction, call.thread, call.site, clocks.now(call.thread, timeline)};
  }
  const runtime::TensorMap& tensor_map(Word index) const;

  Clocks clocks;
  Memory memory{*this, clocks};
  Registers registers{clocks, reporter};
  RegisterPools register_pools{*this};
  Mbarriers mbarriers{*this, clocks, memory};
  TensorMemory tensor_memory{*this, clocks};
  std::vector<std::optional<Accessor>> last_tma_stores;  ///< By thread.

 private:
  using Model = void (*)(CheckedGang& gang, Calls calls);

  static void on_access(host::Thread* thread, int32_t site, host::Access access, host::Space space,
                        const std::byte* address, int64_t bytes, const std::byte* buffer, int64_t buffer_bytes);
  void begin() override;
  void finish() override;
  void end_thread(int thread) override;
  void execute(const Call& call) override;
  [[noreturn]] void explain_stall() const override;
  const SimulatedCall& simulated_call() const { return *static_cast<const SimulatedCall*>(call_); }
  void order_atomic(const Call& call);
  void multiply_as_wave(const Call& call);
  void as_warp(const Call& call, Model model);
  void as_warp_group(const Call& call, Model model);

  /// What the atomics that release an address have handed to those that acquire it.
  struct Flag {
    Clocks::Release released;
    Clocks::Snapshot snapshot;  ///< Of that, if it has been acquired since it last changed.
  };

  int compute_capability_;
  std::optional<AmdFamily> amd_;
  std::unordered_map<Word, Flag> flags_;
  bool observes_atomics_ = false;
};

}  // namespace tilert::simulator
