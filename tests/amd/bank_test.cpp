// Counts that can be worked out by hand from the vendors' descriptions of shared memory.

#include <gtest/gtest.h>

#include <functional>

#include "simulator/banks.h"

namespace tilert::simulator {
namespace {

using enum AmdFamily;

constexpr std::optional<AmdFamily> kNvidia;

int64_t lost_turns(std::optional<AmdFamily> family, bool is_load, int bytes, const std::function<int(int)>& offset_of) {
  const int lanes = family ? wave_lanes(*family) : kWarpThreads;
  BankCounter counter(family, lanes, 1);
  for (int lane = 0; lane < lanes; ++lane) counter.note(lane, 7, is_load, offset_of(lane), bytes);
  const BankTotals::Count count = counter.finish().at(7);
  EXPECT_EQ(count.accesses, 1);
  return count.lost_turns;
}

TEST(Banks, NeighboursAndBroadcastsAreFree) {
  for (const std::optional<AmdFamily> family : {kNvidia, {Cdna2}, {Cdna3}, {Cdna4}, {Rdna3}, {Rdna4}}) {
    for (const int bytes : {1, 2, 4, 8, 16}) {
      for (const bool is_load : {true, false})
        EXPECT_EQ(lost_turns(family, is_load, bytes, [&](int lane) { return lane * bytes; }), 0) << bytes;
      EXPECT_EQ(lost_turns(family, true, bytes, [](int /*lane*/) { return 64; }), 0) << bytes;
    }
  }
}

TEST(Banks, AStrideTakesAsManyTurnsAsLanesShareABank) {
  EXPECT_EQ(lost_turns(kNvidia, true, 4, [](int lane) { return lane * 8; }), 1);
  EXPECT_EQ(lost_turns(kNvidia, true, 4, [](int lane) { return lane * 128; }), 31);
  EXPECT_EQ(lost_turns(kNvidia, true, 4, [](int lane) { return lane * 132; }), 0);
  EXPECT_EQ(lost_turns(kNvidia, true, 16, [](int lane) { return lane * 128; }), 4 * 7);
  EXPECT_EQ(lost_turns(Cdna3, true, 4, [](int lane) { return lane * 128; }), 2 * 31);
  EXPECT_EQ(lost_turns(Cdna3, false, 8, [](int lane) { return lane * 128; }), 4 * 15);
}

TEST(Banks, CdnaLoadsOfSixteenBytesMixTheLanes) {
  // Lanes 20 to 23 move onto the banks of 0 to 3, and 16 to 19 onto those of 4 to 7.
  const auto exchanged = [](int lane) { return (lane / 8 == 2 ? lane ^ 4 : lane) * 16; };
  EXPECT_EQ(lost_turns(Cdna3, true, 16, exchanged), 2);
  EXPECT_EQ(lost_turns(Cdna3, false, 16, exchanged), 0);
  // Sixteen lanes take a turn at twice the banks.
  EXPECT_EQ(lost_turns(Cdna4, true, 16, [](int lane) { return lane * 128; }), 4 * 7);
  EXPECT_EQ(lost_turns(Cdna3, true, 16, [](int lane) { return lane * 128; }), 8 * 7);
}

TEST(Banks, LanesThatRunOneAfterAnotherStillMakeEachAccessTogether) {
  BankCounter counter(kNvidia, 64, 1);
  for (int thread = 0; thread < 48; ++thread) {
    counter.note(thread, 0, true, thread * 4, 4);
    counter.note(thread, 0, true, thread * 128, 4);
  }
  EXPECT_EQ(counter.finish().at(0).accesses, 4);
  EXPECT_EQ(counter.finish().at(0).lost_turns, 31 + 15);
}

}  // namespace
}  // namespace tilert::simulator
