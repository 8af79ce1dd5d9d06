// A spill or a serialised wgmma leaves a kernel right and makes it slow, so no test of results would show one.

#include <cstdlib>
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

const std::string kPlainGemm = "std.gemm -D N=4096 -D K=4096";
const std::string kUsualAttention = "std.attention -D heads=32 -D dim=128 -D kv_heads=8 -D causal=True";

/// Each kernel in its default configuration, at the sizes of common models.
const std::vector<std::string> kRequests{
    "std.argmax -D cols=128256",
    "std.attention -D heads=32 -D dim=64",
    "std.attention -D heads=32 -D dim=128",
    kUsualAttention,
    "std.attention -D heads=16 -D dim=256 -D causal=True -D window=4096",
    "std.attention:varlen -D heads=32 -D dim=128 -D causal=True",
    "std.attention:varlen -D heads=16 -D dim=256",
    "std.attention_decode -D heads=32 -D dim=128",
    "std.attention_decode -D heads=32 -D dim=128 -D kv_heads=8",
    "std.attention_decode -D heads=16 -D dim=256 -D kv_heads=8 -D window=4096",
    "std.attention_decode:paged -D heads=32 -D dim=128 -D kv_heads=8 -D page_size=16",
    "std.attention_decode:paged -D heads=64 -D dim=64 -D kv_heads=8 -D page_size=64 -D batch_invariant=True",
    "std.attention_decode:paged -D heads=32 -D dim=128 -D kv_heads=8 -D page_size=16 -D window=4096",
    "std.embedding -D dim=4096",
    kPlainGemm,
    "std.gemm -D N=28672 -D K=4096",
    "std.gemm -D N=4104 -D K=4104 -D bias=True -D activation=gelu",
    "std.gemm_fp8 -D N=4096 -D K=4096",
    "std.gemm_fp8 -D N=4096 -D K=4096 -D fast_accum=True",
    "std.gemm_fp8 -D N=4096 -D K=4096 -D scales=row -D fast_accum=True",
    "std.gemm_fp8 -D N=4096 -D K=7168 -D scales=block",
    "std.gemm_grouped -D groups=128 -D N=1536 -D K=2048",
    "std.gemm_int8 -D N=4096 -D K=4096",
    "std.gemm_swiglu -D N=14336 -D K=4096",
    "std.gemm_w4a16 -D N=4096 -D K=14336",
    "std.gemm_w4a16 -D N=28672 -D K=4096",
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

TEST_F(Requests, RefuseParametersThatMeanNothing) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"attention -D heads=2 -D dim=64 -D causal=True -D window=-1", "window must be positive, or 0 for none"},
      {"attention_decode -D heads=2 -D dim=64 -D window=-1", "window must be positive, or 0 for none"},
      {"attention:varlen -D heads=0 -D dim=64", "heads must be a positive integer, not 0"},
      {"attention_decode:paged -D heads=3 -D kv_heads=2 -D dim=64 -D page_size=16", "kv_heads must divide heads"},
      {"mla_decode -D heads=2 -D scale=None", "scale must be positive, and has no default"},
      {"gemm -D N=0 -D K=64", "N must be a positive integer, not 0"},
      {"gemm_w4a16 -D N=64 -D K=256 -D group_size=-1", "group_size must be a positive integer, not -1"},
      {"rmsnorm -D cols=64.0", "cols must be a positive integer, not 64.0"},
      {"rope -D heads=2 -D dim=64 -D rotary_dim=0", "rotary_dim must be a positive integer, not 0"},
  };
  for (const auto& [request, message] : mistakes)
    expect_failure(format("compile std.{} --no-db --target cpu", request), 1, message);
}

class Assembler : public cli::Program {
 protected:
  bool ptxas(std::string_view arguments) const {
    const std::string command = format("cd '{}' && ptxas {} >notes 2>&1", scratch_.folder(), arguments);
    return std::system(command.c_str()) == 0;  // NOLINT(bugprone-command-processor)
  }
};

class Assembly : public Assembler, public testing::WithParamInterface<std::tuple<std::string, std::string>> {};

TEST_P(Assembly, StaysInRegistersAndKeepsItsGemmsInFlight) {
  const auto& [target, request] = GetParam();
  const std::string compile = format("compile {} --no-db --target {} --emit asm", request, target);
  if (target.starts_with("gfx")) {
    const std::string code = output_of(compile);
    const std::string metadata = code.substr(code.find(".amdgpu_metadata"));
    EXPECT_THAT(metadata, HasSubstr(".private_segment_fixed_size: 0"));
    EXPECT_THAT(metadata, Not(ContainsRegex("(private_segment_fixed_size|vgpr_spill_count): +[1-9]")));
    return;
  }
  if (!ptxas("--version")) GTEST_SKIP() << "there is no ptxas on the PATH";
  output_of(compile + " -o kernel.ptx");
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

bool multiplies_matrices(const std::string& request) {
  return std::regex_search(request, std::regex("attention|gemm|mla"));
}

/// Each target gets the plain GEMM and the usual attention. They take turns at the other matrix kernels, unless
/// `variable` asks for every kernel on each.
std::vector<Assembly::ParamType> shared_among(const std::vector<std::string>& targets, const char* variable) {
  const bool takes_all = std::getenv(variable) != nullptr;  // NOLINT(concurrency-mt-unsafe)
  std::vector<Assembly::ParamType> pairs;
  size_t turn = 0;
  for (const std::string& request : kRequests) {
    if (takes_all || request == kPlainGemm || request == kUsualAttention) {
      for (const std::string& target : targets) pairs.emplace_back(target, request);
    } else if (multiplies_matrices(request)) {
      pairs.emplace_back(targets[turn++ % targets.size()], request);
    }
  }
  return pairs;
}

INSTANTIATE_TEST_SUITE_P(Nvidia, Assembly,
                         testing::ValuesIn(shared_among({"sm_86", "sm_89", "sm_100a", "sm_120a"},
                                                        "TILERT_TEST_EVERY_NVIDIA")),
                         label);
INSTANTIATE_TEST_SUITE_P(Amd, Assembly,
                         testing::ValuesIn(shared_among({"gfx90a", "gfx942", "gfx950", "gfx1201"},
                                                        "TILERT_TEST_EVERY_AMD")),
                         label);

/// It has the fewest registers, and holds each operand twice.
INSTANTIATE_TEST_SUITE_P(Rdna3, Assembly, testing::ValuesIn(shared_among({"gfx1100"}, "TILERT_TEST_EVERY_AMD")), label);

/// Defaults must fit the smaller shared memories too.
TEST_F(Requests, FitEveryTarget) {
  for (const char* target : {"sm_70", "sm_75", "sm_86", "sm_100a", "sm_120a", "gfx942"}) {
    for (const std::string& request : kRequests) {
      if (multiplies_matrices(request))
        output_of(format("compile {} --no-db --target {} --emit thread-ir", request, target));
    }
  }
}

TEST_F(Requests, MoveNoRegistersIfTheWarpsOfAGroupAskApart) {
  scratch_.write("apart.py", R"(
import tilelang.language as T

def kernel(split: int, second: int):
    @T.prim_func
    def main(A: T.Tensor((256,), "float32")):
        with T.Kernel(1, threads=256):
            thread = T.get_thread_binding()
            if thread < split:
                T.dec_max_nreg(40)
            elif thread < 128:
                T.dec_max_nreg(second)
            else:
                T.inc_max_nreg(224)
            A[thread] = 1
    return main
)");
  const std::string compile = "compile apart.py --no-db --target sm_100a --emit asm ";
  EXPECT_THAT(output_of(compile + "-D split=128 -D second=40"), HasSubstr("setmaxnreg"));
  EXPECT_THAT(output_of(compile + "-D split=32 -D second=40"), Not(HasSubstr("setmaxnreg")));
  expect_failure(compile + "-D split=32 -D second=48", 1, "apart.py:10:17: error: all 128 threads");
}

struct Spelling {
  std::string target;
  std::string request;  ///< Of a file of the device tests, which check its results.
  std::string version;
  std::string instruction;
};

std::string product(std::string_view entry, std::string_view input, std::string_view sum) {
  return format("products.py:{} -D M=64 -D N=32 -D K=128 -D dtype={} -D sum_dtype={}", entry, input, sum);
}

TEST_F(Assembler, TakesEachTargetsInstructionsInTheOldestPtx) {
  if (!ptxas("--version")) GTEST_SKIP() << "there is no ptxas on the PATH";
  const std::string bits = "matrix_instructions.py:single_bits ";
  const std::vector<Spelling> spellings{
      {"sm_70", product("dense", "bfloat16", "float32"), "8.0", "fma.rn.f32"},
      {"sm_75", product("dense", "float16", "float16"), "8.0", "m16n8k8.row.col.f16.f16.f16.f16"},
      {"sm_75", product("dense", "uint8", "int32"), "8.0", "m8n8k16.row.col.s32.u8.u8"},
      {"sm_75", product("dense", "int4", "int32"), "8.0", "m8n8k32.row.col.s32.s4.s4"},
      {"sm_75", "matrix_instructions.py:saturating", "8.0", "m8n8k16.row.col.satfinite.s32.u8.s8"},
      {"sm_75", bits + "-D m=8 -D k=128 -D operator=xor", "8.0", "m8n8k128.row.col.s32.b1.b1.s32.xor.popc"},
      {"sm_90a", bits + "-D m=16 -D k=256 -D operator=\"'and'\"", "8.0", "m16n8k256.row.col.s32.b1.b1.s32.and.popc"},
      {"sm_120a", bits + "-D m=16 -D k=128 -D operator=xor", "8.7", "m16n8k128.row.col.s32.b1.b1.s32.xor.popc"},
      {"sm_89", "matrix_instructions.py:bytes_into_halves", "8.7", "m16n8k32.row.col.f16.e4m3.e5m2.f16"},
      {"sm_80", product("dense", "float64", "float64"), "8.0", "m8n8k4.row.col.f64"},
      {"sm_80", product("dense", "float8_e4m3fn", "float32"), "8.0", "m16n8k16.row.col.f32.f16.f16"},
      {"sm_80", product("sparse", "float16", "float32"), "8.0", "mma.sp.sync.aligned.m16n8k32.row.col.f32.f16"},
      {"sm_86", product("dense", "uint4", "int32"), "8.0", "m16n8k64.row.col.s32.u4.u4"},
      {"sm_89", product("dense", "float8_e5m2", "float32"), "8.4", "m16n8k32.row.col.f32.e5m2.e5m2"},
      {"sm_89", product("sparse", "int8", "int32"), "8.5", "ordered_metadata.sync.aligned.m16n8k64"},
      {"sm_90a", product("sparse", "bfloat16", "float32"), "8.2", "wgmma.mma_async.sp.sync.aligned.m64n32k32"},
      {"sm_100a", product("dense", "int8", "int32"), "8.6", "tcgen05.mma.cta_group::1.kind::i8"},
      {"sm_100a", product("dense", "float32", "float32"), "8.6", "kind::tf32"},
      {"sm_100a", "blackwell.py:by_roles -D M=256 -D K=256 -D blocks=2", "8.6", "tcgen05.mma.cta_group::2.kind::f16"},
      {"sm_100a", "blackwell.py:block_scaled -D blocks=2", "8.6", "tcgen05.cp.cta_group::2"},
      {"sm_100a", "blackwell.py:stealing -D blocks=8", "8.6", "clusterlaunchcontrol.try_cancel"},
      {"sm_100a", "matrix_instructions.py:tensor_unit", "8.6", "kind::mxf8f6f4.block_scale"},
      {"sm_120a", "products.py:scaled -D M=64 -D N=32 -D K=128", "8.7", "kind::mxf4nvf4.block_scale"},
      {"sm_120a", "gemm.py:gemm", "8.7", "cp.async.bulk.tensor.2d.shared::cta.global"},
  };
  for (const auto& [target, request, version, instruction] : spellings) {
    SCOPED_TRACE(format("{} for {}", request, target));
    output_of(format("compile '{}/tests/device/kernels/'{} --no-db --target {} --emit asm -o kernel.ptx",
                     TILERT_SOURCE_DIR, request, target));
    const std::string ptx = read_file(scratch_.path("kernel.ptx"));
    EXPECT_TRUE(ptx.find(".version " + version) != std::string::npos && ptx.find(instruction) != std::string::npos);
    // ptxas 13 no longer knows Volta.
    EXPECT_TRUE(ptxas(format("-arch={} kernel.ptx", target == "sm_70" ? "sm_75" : target)))
        << read_file(scratch_.path("notes"));
  }
}

}  // namespace
}  // namespace tilert::standard
