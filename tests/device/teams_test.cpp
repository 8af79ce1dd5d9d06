#include "device.h"

namespace tilert::device_test {
namespace {

class Teams : public DeviceTest {
 protected:
  void expect_tile(const char* entry, const std::function<double(int64_t, int64_t)>& wanted,
                   const Defines& defines = {}) const {
    const Tensor y = output(kFloat32, {16, 32});
    const Kernel kernel = compile("teams.py", entry, defines);
    const auto workspace = allocate(device(), kWorkspaceBytes);
    const Tensor given = input(kFloat32, {64, 32}, values_);
    kernel.launch({given, y}, {.workspace = workspace.get(), .workspace_bytes = kWorkspaceBytes});
    EXPECT_TRUE(y.holds(tabulate(16, 32, wanted))) << kernel.name();
  }

  double a(int64_t i, int64_t j) const { return values_[i * 32 + j]; }
  double sum(int64_t i, int64_t j) const { return a(i, j) + a(i + 16, j) + a(i + 32, j) + a(i + 48, j); }

 private:
  static constexpr size_t kWorkspaceBytes = 8192;
  Values values_ = tabulate(64 * 32, [](int64_t i) { return i * 37 % 251; });
};

TEST_P(Teams, AnyRangeOfThreadsHasItsOwnBarriers) {
  for (const auto& [first, count] : {std::pair{64, 64}, {0, 32}, {35, 7}, {5, 1}, {16, 77}}) {
    if (count == 77 && is_nvidia_before(80)) continue;  // Parts of several warps meet at an mbarrier.
    expect_tile("reverse_in_a_range", [&](int64_t i, int64_t j) { return a(15 - i, 31 - j); },
                {{"first", first}, {"count", count}});
  }
}

TEST_P(Teams, ABranchOnARunTimeRangeIsCutAtItsBarrier) {
  expect_tile("reverse_under_any_condition", [&](int64_t i, int64_t j) { return a(15 - i, 31 - j); });
}

TEST_P(Teams, ThreadsThatLeaveALoopAtDifferentTimesStillMeetInIt) {
  Values values = tabulate(16, 32, [&](int64_t i, int64_t j) { return a(i, j); });
  for (const int64_t round : {0, 2, 3})
    values = tabulate(512, [&](int64_t t) { return values[round < t % 5 ? (t + 33) % 512 : t]; });
  expect_tile("pass_along_until_done", [&](int64_t i, int64_t j) { return values[i * 32 + j]; });
}

TEST_P(Teams, FewerThreadsGoRoundAWhileLoopEachTime) {
  double total = 0;
  for (int64_t at = 0; at < 512; ++at) total += a(0, at);
  expect_tile("add_up_in_a_tree", [&](int64_t /*i*/, int64_t /*j*/) { return total; });
}

TEST_P(Teams, EachArmOfABranchOnAnyConditionHasItsBarriers) {
  expect_tile("reverse_in_each_arm", [&](int64_t i, int64_t j) { return a(15 - i, (31 - j) ^ 1); });
}

TEST_P(Teams, WhereNoBarrierCanBePlacedTheUserIsAskedForOne) {
  TILERT_NEEDS_SM(80);
  const std::optional<Failure> failure =
      failure_of([&] { compile("teams.py", "exchange_after_a_wait", {{"by_hand", false}}); });
  ASSERT_TRUE(failure);
  EXPECT_EQ(failure->code, TILERT_ERROR_UNSUPPORTED);
  EXPECT_EQ(failure->line, line_of("teams.py", "# exchange_after_a_wait"));
  expect_tile("exchange_after_a_wait", [&](int64_t i, int64_t j) { return a(i, j ^ 1); }, {{"by_hand", true}});
}

TEST_P(Teams, BothArmsChangeOneFragment) {
  expect_tile("scale_halves", [&](int64_t i, int64_t j) { return a(i, j) * (i < 8 ? 2 : 3); });
}

TEST_P(Teams, AFragmentPassesFromOneToTheNext) {
  expect_tile("hand_a_fragment_on", [&](int64_t i, int64_t j) { return 2 * a(i, j) + 1; });
}

TEST_P(Teams, PipeliningKeepsTheBarrierBetweenThem) {
  expect_tile("two_pipelines_in_turn", [&](int64_t i, int64_t j) { return 2 * sum(i, j); });
}

TEST_P(Teams, NoLoadRunsAheadOfTheSignalThatItWaitsFor) {
  TILERT_NEEDS_SM(80);
  expect_tile("load_what_is_signalled", [&](int64_t i, int64_t j) { return 2 * sum(i, j); });
}

TEST_P(Teams, NoBarrierStandsBetweenRolesThatWaitForEachOther) {
  TILERT_NEEDS_SM(80);
  expect_tile("roles_after_common_work", [&](int64_t i, int64_t j) { return a(i, j) + sum(i, j); });
}

TEST_P(Teams, ThoseThatRunSideBySideShareNoMemory) {
  if (on_amd()) GTEST_SKIP() << "AMD has no numbered barriers";
  expect_tile("teams_beside_a_producer", [&](int64_t i, int64_t j) { return i < 8 ? sum(i, j) : a(i, j); });
}

TILERT_TEST_ON_EVERY_DEVICE(Teams);
TILERT_TEST_ON_NVIDIA(Teams, "sim:sm_75", "sim:sm_100a");
TILERT_TEST_ON_AMD(Teams, "sim:gfx942");

}  // namespace
}  // namespace tilert::device_test
