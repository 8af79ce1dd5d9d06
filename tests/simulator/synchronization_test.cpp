// Barriers and warp operations, which the cpu device and the simulator have in common.

#include <gmock/gmock.h>

#include "rig.h"

namespace tilert::test {
namespace {

using host::Op;

constexpr uint64_t kAll = UINT32_MAX;

class Threads : public testing::TestWithParam<const char*> {
 protected:
  static Rig rig(int threads) { return {.device = GetParam(), .threads = threads}; }
};
INSTANTIATE_TEST_SUITE_P(, Threads, testing::Values("cpu", "sim:sm_80"),
                         [](const auto& info) { return std::string(info.param, 3); });

TEST_P(Threads, ShuffleWithinTheirWarpOrItsGroups) {
  enum Mode : uint64_t { Index, Xor, Up, Down };
  EXPECT_TRUE(rig(96).passes([](Thread& t) {
    const uint64_t own = (uint64_t{1} << 40) + t.index;
    EXPECT_EQ(t.run(Op::Shuffle, {own, 5, Xor, 32, kAll}), own ^ 5);
    EXPECT_EQ(t.run(Op::Shuffle, {own, 32 + 7, Index, 32, kAll}), own / 32 * 32 + 7);
    EXPECT_EQ(t.run(Op::Shuffle, {own, 9, Index, 8, kAll}), own / 8 * 8 + 1);
    EXPECT_EQ(t.run(Op::Shuffle, {own, 3, Up, 16, kAll}), own % 16 < 3 ? own : own - 3);
    EXPECT_EQ(t.run(Op::Shuffle, {own, 3, Down, 16, kAll}), own % 16 > 12 ? own : own + 3);
    EXPECT_EQ(t.run(Op::Shuffle, {own, 8, Xor, 8, kAll}), own & ~uint64_t{8});
  }));
}

TEST_P(Threads, VoteAndMatchAmongTheLanesOfTheirMask) {
  EXPECT_TRUE(rig(40).passes([](Thread& t) {
    const bool is_full = t.index < 32;
    EXPECT_EQ(t.run(Op::Ballot, {t.index % 4 == 1, kAll, 32}), is_full ? 0x2222'2222U : 0x22U);
    const uint64_t half = t.index % 2 == 0 ? 0x5555'5555U : 0xaaaa'aaaaU;
    EXPECT_EQ(t.run(Op::Ballot, {true, half, 32}), is_full ? half : half & 0xff);
    EXPECT_EQ(t.run(Op::Match, {t.index / 4U, kAll}), 0xfU << (t.index % 32 / 4 * 4));
    EXPECT_EQ(t.run(Op::Elect), t.index % 32 == 0);
    if (t.index % 32 < 5) {
      EXPECT_EQ(t.run(Op::ActiveLanes), 0x1fU);
    }
  }));
}

TEST_P(Threads, CountAtABarrier) {
  EXPECT_TRUE(rig(100).passes([](Thread& t) {
    EXPECT_EQ(t.run(Op::BarrierCount, {t.index % 3 == 0}), 34U);
    EXPECT_EQ(t.run(Op::BarrierCount, {false}), 0U);
  }));
}

TEST_P(Threads, ThatExitAreNotWaitedFor) {
  EXPECT_TRUE(rig(128).passes([](Thread& t) {
    if (t.index == 127) t.store(t.shared(), 7);
    if (t.index >= 40) return void(t.run(Op::Exit));
    EXPECT_EQ(t.run(Op::Ballot, {true, kAll, 32}), t.index < 32 ? kAll : 0xff);
    EXPECT_EQ(t.run(Op::BarrierCount, {true}), 40U);
    EXPECT_EQ(t.load(t.shared()), 7);
  }));
}

TEST_P(Threads, TakeTurnsThroughNumberedBarriers) {
  EXPECT_TRUE(rig(96).passes([](Thread& t) {
    constexpr uint64_t kFull = 1;
    constexpr uint64_t kEmpty = 2;
    for (int round = 0; round < 4 && t.index < 64; ++round) {
      if (t.index >= 32) {
        t.store(t.shared() + t.index - 32, round);
        t.run(Op::Barrier, {kFull, 64, false});
        t.run(Op::Barrier, {kEmpty, 64, true});
      } else {
        t.run(Op::Barrier, {kFull, 64, true});
        EXPECT_EQ(t.load(t.shared() + 31 - t.index), round);
        t.run(Op::Barrier, {kEmpty, 64, false});
      }
    }
    t.barrier();
  }));
}

TEST_P(Threads, TakeTurnsThroughMbarriers) {
  EXPECT_TRUE(rig(64).passes([](Thread& t) {
    auto* full = t.shared<uint64_t>(256);
    if (t.index < 2) t.mbarrier_init(full + t.index, 32);
    t.barrier();
    for (int round = 0; round < 5; ++round) {
      const bool produces = t.index >= 32;
      t.mbarrier_wait(full + (produces ? 1 : 0), (round + (produces ? 1 : 0)) % 2);
      if (produces) t.store(t.shared() + t.index - 32, round);
      EXPECT_TRUE(produces || t.load(t.shared() + 31 - t.index) == round);
      t.mbarrier_arrive(full + (produces ? 0 : 1));
    }
  }));
}

TEST_P(Threads, ThatCanNeverGoOnAreADeadlock) {
  EXPECT_TRUE(
      rig(64).catches("deadlock: thread 0 waits at a barrier that 64 of 96 threads reach",
                      [](Thread& t, bool planted) { t.culprit().run(Op::Barrier, {3, planted ? 96U : 64U, true}); }));
  EXPECT_TRUE(rig(64).faults("thread 32 and the next 31 are at the barrier", [](Thread& t) {
    if (t.index == 0) t.mbarrier_init(t.shared<uint64_t>(), 1);
    t.barrier();
    if (t.index < 32) t.culprit().mbarrier_wait(t.shared<uint64_t>(), 0);
    t.barrier();
  }));
}

TEST_P(Threads, MustGiveABarrierOrAMaskThatExists) {
  EXPECT_TRUE(
      rig(32).faults("numbered from 0 to 15, not 16", [](Thread& t) { t.culprit().run(Op::Barrier, {16, 32, true}); }));
  EXPECT_TRUE(rig(64).faults("for 96 threads, while it is in use for 64",
                             [](Thread& t) { t.culprit().run(Op::Barrier, {1, t.index < 32 ? 64U : 96U, true}); }));
  EXPECT_TRUE(rig(32).faults("thread 1 runs a sync_warp whose mask, 0x00000001, leaves it out",
                             [](Thread& t) { t.culprit().run(Op::SyncWarp, {1}); }));
}

TEST(Ordering, ANumberedBarrierOrdersOnlyThoseThatWaitAtIt) {
  const auto kernel = [](int reader) {
    return [=](Thread& t) {
      if (t.index == 0 || t.index == 32) t.store(t.shared() + t.index, 1);
      if (t.index < 64) t.run(Op::Barrier, {1, 64, t.index >= 32});
      t.shuffle_xor(0, 1);
      if (t.index == reader) t.culprit().load(t.shared() + (reader == 1 ? 32 : 0));
    };
  };
  EXPECT_TRUE(Rig{}.passes(kernel(33)));
  EXPECT_TRUE(Rig{}.faults("data race", kernel(1)));
  EXPECT_TRUE(Rig{}.faults("data race", kernel(64)));
}

TEST(Ordering, SyncWarpOrdersTheLanesOfItsMask) {
  EXPECT_TRUE(Rig{.threads = 32}.catches("data race", [](Thread& t, bool planted) {
    t.store(t.shared() + t.index, 1);
    t.run(Op::SyncWarp, {t.index < 16 ? 0xffffU : 0xffff'0000U});
    if (t.index == 31) t.culprit().load(t.shared() + (planted ? 15 : 16));
  }));
}

TEST(RegisterPools, GiveOnlyWhatOthersHaveGivenUp) {
  const Rig rig{.threads = 384, .entry_registers = 168};
  EXPECT_TRUE(rig.catches("began with 168 each, and now hold 240, 168, 40", [](Thread& t, bool planted) {
    if (t.index >= 256) return void(t.run(Op::SetRegisters, {planted ? 40U : 24U, false}));
    t.culprit().run(Op::SetRegisters, {240, true});
  }));
  EXPECT_TRUE(rig.faults("warp group 0 cannot raise its registers from 168 to 160",
                         [](Thread& t) { t.culprit().run(Op::SetRegisters, {160, true}); }));
}

}  // namespace
}  // namespace tilert::test
