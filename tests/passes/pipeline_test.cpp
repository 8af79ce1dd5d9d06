#include "passes/lowering.h"
#include "support/text.h"

namespace tilert::test {
namespace {

std::string pipelined(std::string_view body) {
  return format(R"(program p {{
  tensor A: float32[512, 64]
  output C: float32[512, 64]
  kernel main(tx), grid=[1] {{
    shared a: float32[64, 64]
    local at: int32[1]
    at[0] = 0
    for k in 8, stages=2 {{
      {}
    }}
  }}
}})",
                body);
}

TEST(Pipeline, HopperLoadsByTmaAndKeepsAGemmInFlight) {
  const Lowering lowering("sm_90a", Matmul{}.text());
  EXPECT_THAT(lowering.remarks(), HasSubstr("copy: 3 stages, by TMA"));
  EXPECT_THAT(lowering.after("lower_tiles"), HasSubstr("wgmma_wait pending=1"));
  EXPECT_EQ(lowering.count("mbarrier_wait"), 2) << "one in the producer, and one for both tiles in the consumers";
}

TEST(Pipeline, AmpereLoadsByCpAsync) {
  const Lowering lowering("sm_80", Matmul{}.text());
  EXPECT_THAT(lowering.remarks(), HasSubstr("copy: 3 stages, by cp.async"));
  EXPECT_THAT(lowering.after("lower_tiles"), HasSubstr("cp_async_wait pending=1"));
}

TEST(Pipeline, RowsThatTmaCannotDescribeTakeCpAsync) {
  EXPECT_THAT(Lowering("sm_90a", Matmul{.k = 516}.text()).remarks(), HasSubstr("by cp.async"));
  EXPECT_THAT(Lowering("sm_90a", Matmul{.k = 517}.text()).remarks(), HasSubstr("not known to be aligned"));
}

std::string staging(std::string_view type, int rows, int columns) {
  return format(R"(program p {{
  tensor A: {0}[512, {2}]
  output C: float32[512, {2}]
  kernel main(tx), grid=[1] {{
    shared a: {0}[{1}, {2}]
    for k in 8, stages=2 {{ copy A[k * {1}:+{1}, 0:+{2}], a; copy a, C[k * {1}:+{1}, 0:+{2}] }}
  }}
}})",
                type, rows, columns);
}

TEST(Pipeline, AStageThatIsNoWholeNumberOfLinesTakesCpAsync) {
  EXPECT_THAT(Lowering("sm_90a", staging("int8", 2, 32)).remarks(), HasSubstr("by cp.async"));
}

TEST(Pipeline, FourBitTilesRunAheadToo) {
  EXPECT_THAT(Lowering("sm_90a", staging("int4", 16, 128)).remarks(), HasSubstr("by TMA"));
  EXPECT_THAT(Lowering("sm_80", staging("int4", 16, 128)).remarks(), HasSubstr("by cp.async"));
  EXPECT_THAT(Lowering("sm_80", staging("int4", 16, 12)).remarks(), HasSubstr("not known to be aligned"));
}

TEST(Pipeline, TheGeneralVariantAssumesNothing) {
  EXPECT_FALSE(Lowering("sm_90a", Matmul{}.text()).result.assumptions.empty());
  EXPECT_TRUE(Lowering("sm_90a", Matmul{}.text(), {.assume_aligned = false}).result.assumptions.empty());
}

TEST(Pipeline, ACopyRunsAheadOnlyIfThatChangesNothing) {
  const auto remarks = [](std::string_view body) { return Lowering("sm_80", pipelined(body)).remarks(); };
  EXPECT_THAT(remarks("copy A[k * 64:+64, 0:+64], a; copy a, C[k * 64:+64, 0:+64]"), HasSubstr("2 stages"));
  EXPECT_THAT(remarks("copy A[k * 64:+64, 0:+64], a; copy a, A[k * 64 + 64:+64, 0:+64]"),
              HasSubstr("the loop writes its source"));
  EXPECT_THAT(remarks("copy a, C[k * 64:+64, 0:+64]; copy A[k * 64:+64, 0:+64], a"),
              HasSubstr("its tile is read outside the iteration that fills it"));
  EXPECT_THAT(remarks("copy A[at[0]:+64, 0:+64], a; copy a, C[k * 64:+64, 0:+64]; at[0] = at[0] + 3"),
              HasSubstr("its address depends on earlier iterations"));
}

}  // namespace
}  // namespace tilert::test
