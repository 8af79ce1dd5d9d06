#include "passes/lowering.h"
#include "support/text.h"

namespace tilert::test {
namespace {

int barriers_in(std::string_view body) {
  const std::string text = format(R"(program p {{
  tensor A: float32[64, 64]
  output C: float32[64, 64]
  output D: float32[64, 64]
  kernel main(tx), grid=[1] {{
    shared a: float32[64, 64]
    shared b: float32[64, 64]
    {}
  }}
}})",
                                  body);
  return Lowering("sm_80", text).count("barrier");
}

TEST(Barriers, AReadWaitsForTheWrite) { EXPECT_EQ(barriers_in("copy A, a; copy a, C"), 1); }

TEST(Barriers, TwoReadsShareOne) { EXPECT_EQ(barriers_in("copy A, a; copy a, C; copy a, D"), 1); }

TEST(Barriers, TwoTilesShareOne) { EXPECT_EQ(barriers_in("copy A, a; copy A, b; copy a, C; copy b, D"), 1); }

TEST(Barriers, TheUsersOwnIsEnough) { EXPECT_EQ(barriers_in("copy A, a; barrier; copy a, C"), 1); }

TEST(Barriers, TheNextIterationWaitsForTheReads) { EXPECT_EQ(barriers_in("for k in 4 { copy A, a; copy a, C }"), 2); }

TEST(Barriers, TilesThatShareMemoryAreHazardsToEachOther) {
  EXPECT_EQ(barriers_in("copy A, a; copy a, C; copy A, b; copy b, D"), 3);
}

TEST(Barriers, NoneGoesWhereOnlySomeThreadsReach) {
  EXPECT_EQ(barriers_in("copy A, a; if tx < 3 { C[0, tx] = a[0, tx]; a[1, tx] = 1.0 }"), 1);
}

TEST(Barriers, ALoopUnderAnyConditionHasThemIfThreadsExchangeValuesInIt) {
  EXPECT_EQ(barriers_in("if tx % 2 == 0 { for k in 4 { a[0, (tx + k) % 64] = 1.0 } }"), 1);
}

TEST(Barriers, ElementsThatBelongToOneThreadNeedNone) {
  EXPECT_EQ(barriers_in("if tx % 2 == 0 { for k in 4 { a[k, tx] = 1.0; C[k, tx] = a[3 - k, tx] } }"), 0);
  EXPECT_EQ(barriers_in("for k in tx % 4 { a[tx // 8, tx % 8 * 4 + k] = 1.0 }"), 0);
  EXPECT_GT(barriers_in("for k in tx % 4 { a[tx // 8, tx % 8 * 2 + k] = 1.0 }"), 0);
}

TEST(Barriers, ALoopOfAllThreadsNeedsNoneForTheirOwnElements) {
  EXPECT_EQ(barriers_in("for k in 8 { a[tx // 8, tx % 8 * 8 + k] = 1.0 }"), 0);
  EXPECT_EQ(barriers_in("for k in 8 { a[tx // 8, tx % 8 * 4 + k] = 1.0 }"), 1);
}

TEST(Barriers, OneIndexIsNotOneThreadsOwnElement) {
  EXPECT_EQ(barriers_in("if tx % 2 == 0 { if tx % 4 == 0 { a[0, tx // 4] = 1.0 }; C[0, tx] = a[0, tx // 4] }"), 1);
}

TEST(Barriers, AnAtomicThatReleasesIsASignalToFenceBefore) {
  const Lowering lowering("sm_90a", R"(program p {
    output Flag: int32[1]
    kernel main(tx), grid=[1] {
      shared a: float16[64, 64]
      fragment c: float32[64, 64]
      fill float16(1.0), a
      atomic 1, Flag[0], order=release
      gemm a, a, c, clear=true
    }
  })");
  const std::string text = lowering.after("place_fences");
  EXPECT_LT(text.find("fence_proxy_async"), text.find("atomic"));
}

TEST(Barriers, OrdinaryWritesAreFencedBeforeWgmmaReadsThem) {
  EXPECT_GE(Lowering("sm_90a", Matmul{.stages = 0}.text()).count("fence_proxy_async"), 1);
  EXPECT_EQ(Lowering("sm_80", Matmul{.stages = 0}.text()).count("fence_proxy_async"), 0);
}

}  // namespace
}  // namespace tilert::test
