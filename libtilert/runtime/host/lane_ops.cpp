#include "runtime/host/lane_ops.h"

#include <algorithm>

namespace tilert::runtime {
namespace {

struct ShuffleOperands {
  enum class Mode : Word { Index, Xor, Up, Down };
  Word value;
  Word lane;
  Mode mode;
  int64_t width;
  Word mask;

  /// A lane that would look beyond its group reads itself, but Xor may look into an earlier group.
  int64_t source(int64_t own) const {
    const auto given = static_cast<int64_t>(lane % std::max<int64_t>(width, kWarpThreads));
    const int64_t first = own & -width;
    if (mode == Mode::Index) return first + given % width;
    if (mode == Mode::Up) return own - given >= first ? own - given : own;
    const int64_t other = mode == Mode::Xor ? own ^ given : own + given;
    return other < first + width ? other : own;
  }
};

struct VoteOperands {
  Word value;
  Word mask;
};

struct BallotOperands : VoteOperands {
  int64_t width;
};

/// For an op that spans both warps of a wave. The block's last wave may lack some lanes.
template <class Result>
void answer_wave(Scheduler& scheduler, const Call& call, Result result_of_lane) {
  const Calls wave = scheduler.meet_warp_group(call, true);
  for (int64_t lane = 0; lane < std::ssize(wave); ++lane)
    scheduler.result(wave[lane].thread) = result_of_lane(wave, lane);
  scheduler.resume(wave);
}

template <class Result>
void answer(Scheduler& scheduler, const std::optional<Lanes>& lanes, Result result_of_lane) {
  if (!lanes) return;
  lanes->for_each_thread([&](int thread) { scheduler.result(thread) = result_of_lane(*lanes, thread - lanes->first); });
  scheduler.resume(*lanes);
}

Word lanes_with_value(const Scheduler& scheduler, Lanes lanes, Word value) {
  Word found = 0;
  lanes.for_each_thread([&](int thread) {
    const int lane = thread - lanes.first;
    if (scheduler.calls(lanes)[lane].operands<VoteOperands>().value == value) found |= Word{1} << lane;
  });
  return found;
}

}  // namespace

void shuffle(Scheduler& scheduler, const Call& call) {
  // What a lane that takes no part gives is undefined. This is a NaN in every float type.
  constexpr Word kUndefined = ~Word{0};
  if (call.operands<ShuffleOperands>().width > kWarpThreads) {
    return answer_wave(scheduler, call, [&](Calls wave, int64_t lane) {
      const int64_t source = wave[lane].operands<ShuffleOperands>().source(lane);
      return source < std::ssize(wave) ? wave[source].operands<ShuffleOperands>().value : kUndefined;
    });
  }
  answer(scheduler, scheduler.meet(call, call.operands<ShuffleOperands>().mask), [&](Lanes lanes, int lane) {
    const Calls warp = scheduler.calls(lanes);
    const int64_t source = warp[lane].operands<ShuffleOperands>().source(lane);
    return lanes.has(source) ? warp[source].operands<ShuffleOperands>().value : kUndefined;
  });
}

void ballot(Scheduler& scheduler, const Call& call) {
  if (call.operands<BallotOperands>().width > kWarpThreads) {
    return answer_wave(scheduler, call, [](Calls wave, int64_t /*lane*/) {
      Word votes = 0;
      for (size_t lane = 0; lane < wave.size(); ++lane) votes |= wave[lane].operands<VoteOperands>().value << lane;
      return votes;
    });
  }
  const std::optional<Lanes> lanes = scheduler.meet(call, call.operands<VoteOperands>().mask);
  const Word votes = lanes ? lanes_with_value(scheduler, *lanes, 1) : 0;
  answer(scheduler, lanes, [&](Lanes /*lanes*/, int /*lane*/) { return votes; });
}

void match(Scheduler& scheduler, const Call& call) {
  answer(scheduler, scheduler.meet(call, call.operands<VoteOperands>().mask), [&](Lanes lanes, int lane) {
    return lanes_with_value(scheduler, lanes, scheduler.calls(lanes)[lane].operands<VoteOperands>().value);
  });
}

void active_lanes(Scheduler& scheduler, const Call& call) {
  answer(scheduler, scheduler.meet_running(call), [](Lanes lanes, int /*lane*/) { return lanes.mask; });
}

void elect(Scheduler& scheduler, const Call& call) {
  answer(scheduler, scheduler.meet(call),
         [](Lanes lanes, int lane) { return lanes.first + lane == lanes.lowest() ? 1 : 0; });
}

}  // namespace tilert::runtime
