#include <gmock/gmock.h>

#include <sstream>

#include "device.h"

namespace tilert::device_test {
namespace {

class BankConflicts : public DeviceTest {};

/// A result that is staged may have some, once for each tile.
void expect_none_but_on_the_way_out(const std::function<void()>& launch) {
  const std::optional<Failure> failure = failure_of(launch);
  std::istringstream lines(failure ? failure->message : "");
  for (std::string line; std::getline(lines, line);)
    EXPECT_TRUE(!line.starts_with("note: ") || line.ends_with(" accesses to C_staged")) << failure->message;
}

TEST_P(BankConflicts, TheStandardGemmHasNoneInItsLoop) {
  const Kernel kernel = compile("std.gemm", "gemm", {{"N", 384}, {"K", 256}, {"dtype", kFloat16}});
  // Each takes another of the default tilings.
  for (const int64_t rows : {16, 128}) {
    const Product product(rows, 384, 256, [](int64_t count) { return random_values(count, 2, 1); });
    const Tensor c = output(kFloat16, {rows, 384});
    expect_none_but_on_the_way_out([&] {
      kernel({input(kFloat16, {rows, 256}, product.a), input(kFloat16, {384, 256}, product.b), output(kFloat16, {384}),
              c});
    });
    EXPECT_TRUE(c.holds(product.c));
  }
}

/// gfx950 has twice the banks, and would need its loads that transpose.
TEST_P(BankConflicts, NorHasAGemmWhoseOperandsRunAlongMAndN) {
  if (target() == "gfx950") GTEST_SKIP();
  const int threads = target().starts_with("gfx9") ? 256 : 128;
  const Kernel kernel =
      compile("gemm.py", "gemm",
              {{"transpose_A", true}, {"transpose_B", false}, {"threads", threads}, {"block_K", 32}, {"stages", 2}});
  const Product product(128, 128, 64, [](int64_t count) { return random_values(count, 2, 1); });
  const Tensor c = output(kFloat32, {128, 128});
  expect_none_but_on_the_way_out([&] {
    kernel({input(kFloat16, {64, 128}, transposed(product.a, 128, 64)),
            input(kFloat16, {64, 128}, transposed(product.b, 128, 64)), c});
  });
  EXPECT_TRUE(c.holds(product.c));
}

TEST_P(BankConflicts, AreCountedAtTheirLine) {
  const Kernel kernel = compile(R"(
import tilelang.language as T

@T.prim_func
def main(Out: T.Tensor((32,), "int32")):
    with T.Kernel(1, threads=32):
        words = T.alloc_shared((1024,), "int32")
        T.fill(words, 7)
        Out[T.get_thread_binding()] = words[T.get_thread_binding() * 32]
)",
                                "main");
  const Tensor out = output(kInt32, {32});
  const std::optional<Failure> failure = failure_of([&] { kernel({out}); });
  ASSERT_TRUE(failure);
  EXPECT_EQ(failure->line, 9);
  EXPECT_THAT(failure->message, testing::HasSubstr("bank conflicts: main_kernel loses 31 turns"));
  EXPECT_TRUE(out.holds(Values(32, 7)));
}

INSTANTIATE_TEST_SUITE_P(, BankConflicts,
                         testing::Values("sim:sm_75+banks", "sim:sm_80+banks", "sim:sm_86+banks", "sim:sm_89+banks",
                                         "sim:sm_90a+banks", "sim:sm_100a+banks", "sim:sm_120a+banks",
                                         "sim:gfx90a+banks", "sim:gfx942+banks", "sim:gfx950+banks",
                                         "sim:gfx1100+banks", "sim:gfx1201+banks"),
                         [](const auto& device) { return device.param.substr(4, device.param.find('+') - 4); });

}  // namespace
}  // namespace tilert::device_test
