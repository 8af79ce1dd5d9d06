#include "passes/lowering.h"

namespace tilert::test {
namespace {

constexpr const char* kAttentionStep = R"(program p {
  tensor Q: float16[128, 64]
  tensor K: float16[64, 64]
  output O: float32[128, 64]
  kernel main(tx), grid=[1], threads=256 {
    shared q: float16[128, 64]
    shared k: float16[64, 64]
    fragment scores: float32[128, 64]
    fragment weights: float16[128, 64]
    fragment highest: float32[128]
    fragment out: float32[128, 64]
    copy Q, q
    copy K, k
    gemm q, k, scores, transpose_b=true, clear=true, policy=full_row
    reduce scores, highest, dim=1, combine=max
    parallel i, j in [128, 64] { scores[i, j] = exp(scores[i, j] - highest[i]) }
    copy scores, weights
    gemm weights, k, out, clear=true, policy=full_row
    copy out, O
  }
})";

TEST(Layouts, AnAttentionStepStaysInRegisters) {
  for (const char* target : {"sm_80", "sm_90a"}) {
    const Lowering lowering(target, kAttentionStep);
    EXPECT_THAT(lowering.remarks(), Not(HasSubstr("goes through shared memory"))) << target;
    EXPECT_EQ(lowering.count("shuffle", "convert_layouts"), 0);
    EXPECT_GE(lowering.count("shuffle"), 2);
    EXPECT_EQ(lowering.count("barrier"), 1) << target;
  }
}

TEST(Layouts, ConflictingDemandsCostAConversionAndARemark) {
  const Lowering lowering("sm_80", R"(program p {
    tensor A: float32[32, 32]
    output C: float32[32, 32]
    kernel main(tx), grid=[1] {
      fragment x: float32[32, 32]
      copy A, x
      parallel i, j in [32, 32] { C[i, j] = x[i, j] + x[j, i] }
    }
  })");
  EXPECT_THAT(lowering.remarks(), HasSubstr("x goes through shared memory"));
}

TEST(Layouts, AGuardedLoopReadsItsPartOfAnAccumulatorInPlace) {
  const Lowering lowering("sm_80", R"(program p {
    output C: float32[16, 64]
    kernel main(tx), grid=[1] {
      shared a: float16[32, 64]
      shared b: float16[64, 64]
      fragment c: float32[32, 64]
      gemm a, b, c, clear=true, policy=full_col
      for half in 2 { parallel i, j in [32, 64] { if i < 16 { C[i, j] = c[half * 16 + i, j] } } }
    }
  })");
  EXPECT_THAT(lowering.remarks(), Not(HasSubstr("goes through shared memory")));
}

TEST(Layouts, NoThreadPicksARegisterOfAnAccumulatorByItsNumber) {
  // The two warp groups take half of c each in the first gemm, and both take all of it in the second.
  const Lowering lowering("sm_90a", R"(program p {
    output C: float32[64, 64]
    kernel main(tx), grid=[1], threads=256 {
      shared a: float16[64, 64]
      fragment c: float32[64, 64]
      gemm a, a, c, transpose_b=true, clear=true
      gemm a, a, c
      copy c, C
    }
  })");
  EXPECT_THAT(lowering.remarks(), HasSubstr("c_operand goes through shared memory"));
}

TEST(Layouts, APrimeNumberOfThreadsStillSharesAFragmentOut) {
  const Lowering lowering("sm_80", R"(program p {
    tensor A: float32[128, 128]
    output C: float32[128]
    kernel main(tx), grid=[1], threads=1021 {
      fragment x: float32[128, 128]
      fragment sum: float32[128]
      copy A, x
      reduce x, sum, dim=1
      copy sum, C
    }
  })");
  EXPECT_THAT(lowering.remarks(), HasSubstr("reduce: 128 registers a thread"));
}

TEST(Layouts, ACopySaysWhyItsVectorsAreNoWider) {
  const Lowering lowering("sm_80", R"(program p {
    tensor A: float32[64, 64]
    output C: float32[64, 64]
    kernel main(tx), grid=[1] {
      copy A[0:+64, 0:+6], C[0:+64, 0:+6]
      parallel i, j in [64, 64] { C[i, j] = A[j, i] }
    }
  })");
  EXPECT_THAT(lowering.remarks(), HasSubstr("2 at a time; not 4, since its rows are 6 long"));
  EXPECT_THAT(lowering.remarks(), HasSubstr("A by single elements, since neighbouring iterations"));
}

TEST(Layouts, ARowThatSpansWarpsIsJoinedThroughScratch) {
  const Lowering lowering("sm_80", R"(program p {
    tensor A: float32[1, 1152]
    output C: float32[1]
    kernel main(tx), grid=[1], threads=96 {
      fragment x: float32[1, 1152]
      fragment sum: float32[1]
      copy A, x
      reduce x, sum, dim=1
      copy sum, C
    }
  })");
  EXPECT_EQ(lowering.count("shuffle"), 5);
  EXPECT_EQ(lowering.kernel().shared_bytes, 3 * 4);
}

TEST(Layouts, FollowAnAccumulatorThroughAReshapeAndIntoPartOfAWiderFragment) {
  const Lowering lowering("sm_80", R"(program p {
  output C: float32[64, 2]
  output D: float32[64, 128]
  kernel main(tx), grid=[1] {
    shared a: float16[64, 64]
    fragment c: float32[64, 64]
    fragment wide: float32[64, 128]
    fragment sums: float32[64, 2]
    view halves: float32[64, 2, 32] of c
    fill float16(1.0), a
    gemm a, a, c, clear=true, policy=full_row
    reduce halves, sums, dim=2
    for half in 2 { parallel i, j in [64, 64] { wide[i, half * 64 + j] = c[i, j] } }
    copy sums, C
    copy wide, D
  }
})");
  EXPECT_THAT(lowering.remarks(), Not(HasSubstr("goes through shared memory")));
}

}  // namespace
}  // namespace tilert::test
