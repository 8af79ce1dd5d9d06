#include "passes/lowering.h"
#include "support/text.h"

namespace tilert::test {
namespace {

Lowering with_loop(std::string_view body, std::string_view launch = "grid=[2]") {
  return {"sm_90a", format(R"(program p {{
  tensor A: float32[1024, 32]
  tensor Rows: int32[8]
  output C: float32[1024, 32]
  kernel main(tx, bx), {} {{
    shared a: float32[64, 32]
    shared rows: int32[8]
    copy Rows, rows
    for k in 8, stages=2 {{
      {}
    }}
  }}
}})",
                           launch, body)};
}

constexpr std::string_view kStore = "copy a, C[bx * 512 + k * 64:+64, 0:+32]";

TEST(Producer, IsOneWarpWhereRegistersAllow) {
  const Lowering lowering("sm_90a", Matmul{}.text());
  EXPECT_EQ(lowering.kernel().threads, 128 + 32);
  EXPECT_EQ(lowering.count("set_registers"), 0);
}

TEST(Producer, IsAWarpGroupThatGivesUpRegistersForLargeTiles) {
  const Lowering lowering("sm_90a", Matmul{.block_n = 256, .threads = 256}.text());
  EXPECT_EQ(lowering.kernel().threads, 256 + 128);
  EXPECT_THAT(lowering.after("lower_tiles"), HasSubstr("set_registers count=232, increase=true"));
}

/// Asking for more than the block was given would wait for ever.
TEST(Producer, SharesOutOnlyTheRegistersOfItsOwnBlock) {
  std::string text = Matmul{}.text();
  text.insert(text.find("threads="), "min_blocks=2, ");
  EXPECT_THAT(Lowering("sm_90a", text).after("lower_tiles"), HasSubstr("set_registers count=216, increase=true"));
}

TEST(Producer, FollowsConditionsAndAddressesReadFromTensors) {
  EXPECT_THAT(with_loop(format("if 0 < Rows[k] {{ copy A[Rows[k]:+64, 0:+32], a; {} }}", kStore)).remarks(),
              HasSubstr("from a producer warp"));
}

TEST(Producer, CannotFollowWhatOtherThreadsWrite) {
  EXPECT_THAT(with_loop(format("copy A[rows[k]:+64, 0:+32], a; {}", kStore)).remarks(), Not(HasSubstr("producer")));
}

TEST(Producer, FillsATileInParts) {
  const Lowering lowering = with_loop(
      format("copy A[k * 32:+32, 0:+32], a[0:+32, 0:+32]; copy A[512:+32, 0:+32], a[32:+32, 0:+32]; {}", kStore));
  EXPECT_EQ(lowering.count("tma_load"), 2);
  EXPECT_THAT(lowering.after("lower_tiles"), HasSubstr("expect_bytes=8192"));
}

TEST(Producer, SharesWithTheClusterOnlyTheLoadsThatAreTheSame) {
  const auto remarks = [](std::string_view row) {
    return with_loop(format("copy A[{}:+64, 0:+32], a; {}", row, kStore), "grid=[4], cluster_x=2").remarks();
  };
  EXPECT_THAT(remarks("bx // 2 * 512 + k * 64"), HasSubstr("shared with the cluster"));
  EXPECT_THAT(remarks("bx % 2 * 512 + k * 64"), Not(HasSubstr("shared with the cluster")));
}

TEST(Producer, SharesALoadAlongOneAxisOfTheCluster) {
  const Lowering lowering =
      with_loop(format("copy A[bx * 512 + k * 64:+64, 0:+32], a; {}", kStore), "grid=[2, 2], cluster_x=2, cluster_y=2");
  EXPECT_THAT(lowering.after("split_producer"), testing::ContainsRegex("multicast=[^,]*5[^,]*bx"));
}

/// Without the fence, an H100 refills the tile under loads that are still on their way.
TEST(Producer, OrdinaryReadsAreFencedBeforeTheTileIsGivenBack) {
  const std::string text = with_loop(format("copy A[k * 64:+64, 0:+32], a; {}", kStore)).after("place_fences");
  EXPECT_THAT(text, testing::ContainsRegex("fence_proxy_async\\s+sync_warp"));
}

/// A loop of two warp groups with a gemm, `between`, another gemm and a reduction.
std::string attention_like(std::string_view between) {
  return Lowering("sm_90a", format(R"(program p {{
  tensor A: float16[1024, 64]
  output M: float32[128]
  kernel main(tx), grid=[1], threads=256 {{
    shared a: float16[128, 64]
    shared b: float16[64, 64]
    shared x: float16[128, 64]
    fragment p: float16[128, 64]
    fragment q: float16[128, 64]
    fragment c: float32[128, 64]
    fragment d: float32[128, 64]
    fragment m: float32[128]
    for k in 8, stages=2 {{
      copy A[k * 128:+128, 0:+64], a
      copy A[k * 64:+64, 0:+64], b
      copy A[0:+128, 0:+64], p
      gemm p, b, c, clear=true
      {}
      gemm a, b, d, clear=true
      reduce c, m, dim=1
    }}
    copy m, M
  }}
}})",
                                   between))
      .after("take_turns");
}

TEST(Overlap, GroupsPassTheTurnAfterTheirLastGemm) {
  EXPECT_THAT(attention_like(""),
              testing::ContainsRegex(
                  "gemm p[^\n]*\n *let slot[^\n]*\n *mbarrier_wait[^\n]*\n *gemm a[^\n]*\n *barrier[^\n]*waits=false"));
}

TEST(Overlap, NoGroupHoldsTheTurnWhileItWaitsForARefill) {
  EXPECT_THAT(attention_like("for r in 4 { copy A[r * 128:+128, 0:+64], x; copy x, q }"),
              testing::ContainsRegex("gemm p[^\n]*\n *barrier[^\n]*waits=false"));
}

TEST(Overlap, AnOperandInRegistersIsNotEvenReadUnderItsGemm) {
  EXPECT_THAT(attention_like("copy p, q"), testing::ContainsRegex("gemm_wait[^\n]*accumulators=.c.[^\n]*\n *parallel"));
}

TEST(Epilogue, EachWarpStoresItsRowsByTma) {
  const Lowering lowering("sm_90a", Matmul{}.text());
  EXPECT_GT(lowering.count("store_matrix"), 0);
  EXPECT_GT(lowering.count("tma_store"), 0);
  EXPECT_THAT(Lowering("sm_80", Matmul{}.text()).remarks(), HasSubstr("staged through shared memory"));
}

}  // namespace
}  // namespace tilert::test
