// A spill or a serialised wgmma leaves a kernel right and makes it slow, so no test of results would show one.

#include <regex>
#include <set>
#include <sstream>
#include <vector>

#include "cli/program.h"

namespace tilert::standard {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// Each kernel in its default configuration, at the sizes of common models.
const std::vector<std::string> kRequests{
    "std.argmax -D cols=128256",
    "std.attention -D heads=32 -D dim=64",
    "std.attention -D heads=32 -D dim=128 -D kv_heads=8 -D causal=True",
    "std.attention -D heads=16 -D dim=256 -D causal=True -D window=4096",
    "std.attention:varlen -D heads=32 -D dim=128 -D causal=True",
    "std.attention:varlen -D heads=16 -D dim=256",
    "std.attention_decode -D heads=32 -D dim=128 -D kv_heads=8",
    "std.attention_decode -D heads=16 -D dim=256 -D kv_heads=8 -D window=4096",
    "std.attention_decode:paged -D heads=32 -D dim=128 -D kv_heads=8 -D page_size=16",
    "std.attention_decode:paged -D heads=64 -D dim=64 -D kv_heads=8 -D page_size=64 -D batch_invariant=True",
    "std.attention_decode:paged -D heads=32 -D dim=128 -D kv_heads=8 -D page_size=16 -D window=4096",
    "std.embedding -D dim=4096",
    "std.gemm -D N=4096 -D K=4096",
    "std.gemm -D N=4104 -D K=4104 -D bias=True -D activation=gelu",
    "std.gemm_fp8 -D N=4096 -D K=4096",
    "std.gemm_fp8 -D N=4096 -D K=4096 -D fast_accum=True",
    "std.gemm_fp8 -D N=4096 -D K=4096 -D scales=row -D fast_accum=True",
    "std.gemm_fp8 -D N=4096 -D K=7168 -D scales=block",
    "std.gemm_grouped -D groups=128 -D N=1536 -D K=2048",
    "std.gemm_int8 -D N=4096 -D K=4096",
    "std.gemm_swiglu -D N=14336 -D K=4096",
    "std.gemm_w4a16 -D N=4096 -D K=14336",
    "std.gemm_w4a16:repack -D N=4096 -D K=14336",
    "std.layernorm -D cols=12288",
    "std.mla_decode -D heads=16 -D scale=0.07",
    "std.mla_decode -D heads=128 -D scale=0.07",
    "std.quantize_fp8 -D cols=28672",
    "std.quantize_fp8 -D cols=7168 -D scales=block",
    "std.rmsnorm -D cols=4096 -D residual=True",
    "std.rmsnorm -D cols=16384 -D residual=True",
    "std.rope -D heads=32 -D dim=128",
    "std.rope:append -D heads=128 -D dim=128 -D kv_heads=8",
    "std.silu_mul -D cols=14336",
    "std.softmax -D cols=32000",
    "std.softmax -D cols=128256",
    "std.topk -D cols=256 -D k=8",
    "std.topk -D cols=128256 -D k=50",
};

using Requests = cli::Program;

TEST_F(Requests, NameEveryStandardKernel) {
  std::set<std::string> listed;
  std::istringstream lines(output_of("list"));
  for (std::string line; std::getline(lines, line);) listed.insert(line.substr(0, line.find('(')));
  std::set<std::string> requested;
  for (const std::string& request : kRequests) requested.insert(request.substr(0, request.find(' ')));
  EXPECT_EQ(listed, requested);
}

/// Callers size a workspace once, for their greatest sizes.
TEST_F(Requests, NeedNoLessWorkspaceAtGreaterSizes) {
  EXPECT_THAT(output_of("compile std.gemm_w4a16 -D N=4096 -D K=14336 --no-db --target sm_80 --emit json"),
              HasSubstr("\"min(M, 32) * 65536\""));
}

class Assembly : public cli::Program, public testing::WithParamInterface<std::tuple<std::string, std::string>> {
 protected:
  bool ptxas(std::string_view arguments) const {
    const std::string command = format("cd '{}' && ptxas {} >notes 2>&1", scratch_.folder(), arguments);
    return std::system(command.c_str()) == 0;  // NOLINT(bugprone-command-processor)
  }
};

TEST_P(Assembly, StaysInRegistersAndKeepsItsGemmsInFlight) {
  if (!ptxas("--version")) GTEST_SKIP() << "there is no ptxas on the PATH";
  const auto& [target, request] = GetParam();
  output_of(format("compile {} --no-db --target {} --emit asm -o kernel.ptx", request, target));
  EXPECT_TRUE(ptxas(format("-v -arch={} kernel.ptx", target)));
  const std::string notes = read_file(scratch_.path("notes"));
  EXPECT_THAT(notes, HasSubstr(" 0 bytes spill stores"));
  EXPECT_THAT(notes, Not(ContainsRegex("[1-9][0-9]* bytes (spill|stack)|C75[0-9][0-9]")));
}

std::string label(const testing::TestParamInfo<Assembly::ParamType>& info) {
  const auto& [target, request] = info.param;
  return target + std::regex_replace(request, std::regex("^std.| -D |[=.:]"), "_");
}

INSTANTIATE_TEST_SUITE_P(, Assembly, testing::Combine(testing::Values("sm_90a", "sm_80"), testing::ValuesIn(kRequests)),
                         label);

}  // namespace
}  // namespace tilert::standard
