#include "common/errors.h"
#include "passes/lowering.h"
#include "support/error.h"
#include "support/text.h"

namespace tilert::test {
namespace {

Lowering with_body(std::string_view body) {
  return {"sm_90a", format(R"(program p {{
  tensor A: float32[64, 64]
  output C: float32[64, 64]
  output D: float32[64, 64]
  kernel main(tx), grid=[1], threads=256 {{
    shared a: float32[64, 64]
    fragment f: float32[64, 64]
    {}
  }}
}})",
                           body)};
}

TEST(Teams, WholeWarpsMeetAtANumberedBarrier) {
  EXPECT_THAT(with_body("if tx < 128 { copy A, a; copy a, C }").after("lower_tiles"),
              HasSubstr("barrier 15, threads=128"));
}

TEST(Teams, LanesOfOneWarpMeetByAMask) {
  const Lowering lowering = with_body("if tx < 8 { copy A, a; copy a, C }");
  EXPECT_EQ(lowering.count("sync_warp"), 1);
  EXPECT_EQ(lowering.count("barrier"), 0);
}

TEST(Teams, OthersMeetAtAnMbarrier) {
  EXPECT_EQ(with_body("if tx < 48 { copy A, a; copy a, C }").count("mbarrier_wait"), 1);
}

TEST(Teams, OneThreadMeetsNobody) {
  const Lowering lowering = with_body("if tx == 5 { copy A, a; copy a, C }");
  EXPECT_EQ(lowering.count("barrier") + lowering.count("sync_warp"), 0);
}

TEST(Teams, TheBlockMeetsBetweenTwoTeams) {
  EXPECT_EQ(with_body("if tx < 128 { copy A, a }; if 128 <= tx { copy a, C }").count("barrier"), 1);
}

TEST(Teams, NoBarrierSeparatesTheArmsOfABranch) {
  EXPECT_EQ(with_body("if tx < 128 { copy A, a } else { copy a, C }").count("barrier"), 0);
}

TEST(Teams, AWriteThatOneTeamHasSeenIsStillNewsToAnother) {
  const Lowering lowering = with_body("if tx == 0 { copy A, a }; if tx < 32 { copy a, C }; if 32 <= tx { copy a, D }");
  EXPECT_EQ(lowering.count("sync_warp"), 1);
  EXPECT_EQ(lowering.count("barrier"), 1);
}

TEST(Teams, AFillOutsideIsLeftToTheTeamThatWorksOnTheFragment) {
  const Lowering lowering =
      with_body("fill 1.0, f; if tx < 128 { parallel i, j in [64, 64] { f[i, j] = f[i, j] + A[i, j] }; copy f, C }");
  EXPECT_EQ(lowering.kernel().shared_bytes, 0);
  EXPECT_THAT(lowering.after("lower_tiles"), HasSubstr("local f: float32[32]"));
}

TEST(Teams, AFragmentThatATeamOnlyReadsGoesToSharedMemory) {
  EXPECT_THAT(with_body("copy A, f; if tx < 32 { copy f, C }").remarks(), HasSubstr("f is kept in shared memory"));
}

TEST(Teams, TheThreadsOnEitherSideOfOneCannotExchangeValues) {
  const auto around = [](std::string_view arm) {
    with_body(format("if (64 <= tx) & (tx < 128) {{ copy A, C }} else {{ a[tx // 64, tx % 64] = 1.0; {} }}", arm));
  };
  EXPECT_NO_THROW(around("D[0, tx] = a[tx // 64, tx % 64]"));
  EXPECT_THAT([&] { around("D[0, tx] = a[0, tx % 64]"); },
              testing::Throws<Error>(testing::Property(&Error::code, ErrorCode::Unsupported)));
}

TEST(Teams, TheThreadsThatDoNotReturnAreOne) {
  EXPECT_THAT(with_body("if 128 <= tx { exit }; copy A, a; copy a, C").after("lower_tiles"),
              HasSubstr("barrier 15, threads=128"));
}

TEST(Teams, ATileOpNeedsAllItsThreadsAndOneRegion) {
  for (const char* body : {"if tx % 2 == 0 { exit }; copy A, C", "for k in 2 { copy A, C; if 128 <= tx { exit } }",
                           "copy A[tx:+1, 0:+64], C[tx:+1, 0:+64]", "fill 1.0, a[tx // 128 * 32:+32, 0:+64]"}) {
    EXPECT_THAT([&] { with_body(body); },
                testing::Throws<Error>(testing::Property(&Error::code, ErrorCode::Unsupported)))
        << body;
  }
}

TEST(Teams, ARegionOfAViewIsHeldToTheSameRule) {
  const auto fill = [](std::string_view condition) {
    Lowering("sm_80", format(R"(program p {{
  output C: float32[64, 64]
  kernel main(tx), grid=[1], threads=64 {{
    shared a: float32[64, 64]
    view flat: float32[4096] of a
    if {} {{ fill 1.0, flat[tx // 32 * 64:+64] }}
    copy a, C
  }}
}})",
                             condition));
  };
  EXPECT_NO_THROW(fill("tx < 32"));
  EXPECT_THAT([&] { fill("tx < 48"); },
              testing::Throws<Error>(testing::Property(&Error::code, ErrorCode::Unsupported)));
}

TEST(Teams, ThreadsThatAreNoRangeCannotShareATileOp) {
  EXPECT_THAT([] { with_body("if tx % 2 == 0 { copy A, C }"); },
              testing::Throws<Error>(testing::Property(&Error::code, ErrorCode::Unsupported)));
}

TEST(Teams, TheBranchIsBlamedForACounterThatVariesUnderIt) {
  EXPECT_THAT(error_of([] { with_body("if tx % 2 == 0 { for k in 2 { fill 1.0, a[k * 32:+32, 0:+64] } }"); }),
              HasSubstr("which threads reach this tile operation"));
  EXPECT_THAT(error_of([] { with_body("fill 1.0, a[tx // 128 * 32:+32, 0:+64]"); }), HasSubstr("its region of a"));
}

}  // namespace
}  // namespace tilert::test
