// A mistake in a kernel's source is reported at its line, and the device goes on working.

#include <gmock/gmock.h>

#include "device.h"

namespace tilert::device_test {
namespace {

class HostFaults : public DeviceTest {
 protected:
  /// Each kernel of faults.py writes Y[i] = i when Index[i] = i. Here Index[40] is `wrong_index` instead.
  void expect_fault(const char* entry, const Defines& defines, double wrong_index, const std::string& report) const {
    const Kernel kernel = compile("faults.py", entry, defines);
    const Tensor y = output(kInt32, {64});
    Values indices = tabulate(64, std::identity());
    indices[40] = wrong_index;
    const std::optional<Failure> failure = failure_of([&] { kernel({input(kInt32, {64}, indices), y}); });
    ASSERT_TRUE(failure) << kernel.name();
    EXPECT_EQ(failure->code, TILERT_ERROR_KERNEL_FAULT);
    EXPECT_EQ(failure->line, line_of("faults.py", std::string("# ") + entry)) << failure->message;
    EXPECT_THAT(failure->message, testing::HasSubstr(report));

    indices[40] = 40;
    compile("faults.py", entry)({input(kInt32, {64}, indices), y});
    EXPECT_TRUE(y.holds(indices));
  }
};

TEST_P(HostFaults, DivisionByZero) { expect_fault("divide", {}, -1, "by zero"); }

TILERT_TEST_ON(HostFaults, "cpu", "sim:sm_80", "sim:sm_90a");

class SimulatedFaults : public HostFaults {};

TEST_P(SimulatedFaults, OutOfBounds) { expect_fault("gather", {}, 64, "out of bounds: a load from 'table'"); }
TEST_P(SimulatedFaults, Uninitialised) { expect_fault("gather", {{"filled", 63}}, 0, "uninitialised read"); }
TEST_P(SimulatedFaults, OutOfBoundsOfALocalArray) {
  expect_fault("own_array", {}, 64, "out of bounds: a store to 'values'");
}
TEST_P(SimulatedFaults, UninitialisedWhereAnotherTileHasBeen) {
  expect_fault("second_table", {{"filled", 63}}, 0, "uninitialised read");
}
TEST_P(SimulatedFaults, APointerIntoNoKnownMemory) {
  const Tensor table = input(kInt32, {2}, {4096, 0});
  const Shape one{1};
  const tilert_tensor pointers = describe_tensor(device(), table.data(), {"int64", {kInt32.dtype.code, 64, 1}}, one);
  const std::optional<Failure> failure =
      failure_of([&] { compile("faults.py", "follow")({{.tensor = &pointers}, output(kInt32, {64})}); });
  ASSERT_TRUE(failure);
  EXPECT_EQ(failure->line, line_of("faults.py", "# follow"));
  EXPECT_THAT(failure->message, testing::HasSubstr("goes through a pointer into no argument"));
}
TEST_P(SimulatedFaults, RaceInABlock) { expect_fault("scatter", {}, 3, "data race: a store to 'Y'"); }
TEST_P(SimulatedFaults, RaceBetweenBlocks) { expect_fault("scatter", {{"blocks", 2}}, 3, "blocks run in no order"); }
TEST_P(SimulatedFaults, DivergentBarrier) { expect_fault("wait", {}, -1, "thread 40 has ended"); }

TILERT_TEST_ON(SimulatedFaults, "sim:sm_80", "sim:sm_90a");

}  // namespace
}  // namespace tilert::device_test
