// What the simulator cannot vouch for: the instructions, the registers and the file that ROCm is given.

#include <filesystem>
#include <regex>
#include <vector>

#include "cli/program.h"

namespace tilert {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class CodeObjects : public cli::Program {
 protected:
  /// Runs one of LLVM's programs, which must have nothing to complain of.
  std::string llvm(std::string_view command) const {
    const std::string line = format("cd '{}' && {}/{} >out 2>err", scratch_.folder(), TILERT_LLVM_PROGRAMS, command);
    EXPECT_EQ(std::system(line.c_str()), 0) << command;  // NOLINT(bugprone-command-processor)
    EXPECT_EQ(read_file(scratch_.path("err")), "") << command;
    return read_file(scratch_.path("out"));
  }

  std::string disassemble(std::string_view request, std::string_view target) const {
    output_of(format("compile {} --no-db --target {} --emit object -o kernel.co", request, target));
    const std::string text = llvm("llvm-objdump -d kernel.co");
    EXPECT_THAT(text, Not(HasSubstr("<unknown>")));
    return text;
  }

  void expect_no_scratch() const {
    const std::string description = llvm("llvm-readobj --all kernel.co");
    EXPECT_THAT(description, HasSubstr(".private_segment_fixed_size: 0"));
    EXPECT_THAT(description, Not(ContainsRegex("(private_segment_fixed_size|vgpr_spill_count): +[1-9]")));
  }
};

struct Part {
  const char* arch;
  const char* bfloat16;
  const char* int8;
  const char* float8;
};

class EveryPart : public CodeObjects, public testing::WithParamInterface<Part> {};

TEST_P(EveryPart, TheStandardGemmUsesItsMatrixUnits) {
  const std::string code = disassemble("std.gemm -D N=4096 -D K=4096", GetParam().arch);
  EXPECT_THAT(code, HasSubstr(GetParam().bfloat16));
  EXPECT_THAT(code, ContainsRegex("buffer_load_(dwordx4|b128)"));
  EXPECT_THAT(code, ContainsRegex("ds_(read|load)_b128"));
  EXPECT_THAT(code, ContainsRegex("ds_(write|store)_b128"));
}

TEST_P(EveryPart, TheStandardAttentionReadsItsValuesAsVectors) {
  const std::string code = disassemble("std.attention -D heads=32 -D dim=64", GetParam().arch);
  EXPECT_THAT(code, HasSubstr(GetParam().bfloat16));
  EXPECT_THAT(code, Not(ContainsRegex("ds_(read|load)_u16|v_accvgpr")));
}

/// A correctly rounded fma of bfloat16 would take float64.
TEST_P(EveryPart, DecodesWeightsInFloat32) {
  EXPECT_THAT(disassemble("std.gemm_w4a16 -D N=64 -D K=256 -D 'tiling=(16, 16, 256, 2, 64)'", GetParam().arch),
              Not(HasSubstr("_f64")));
}

TEST_P(EveryPart, TheEmittersKeepFragmentsInRegisters) {
  const std::string request = format("'{}/tests/device/kernels/amd.py:emitter_on_fragments'", TILERT_SOURCE_DIR);
  EXPECT_THAT(disassemble(request + " -D a_transposed=False -D b_transposed=True", GetParam().arch),
              Not(HasSubstr("s_barrier")));
  expect_no_scratch();
}

TEST_P(EveryPart, MultipliesBytes) {
  const std::string small = " -D N=64 -D K=256 -D 'tiling=(32, 32, 128, 2, 128)'";
  EXPECT_THAT(disassemble("std.gemm_int8" + small, GetParam().arch), HasSubstr(GetParam().int8));
  EXPECT_THAT(disassemble("std.gemm_fp8" + small + " -D dtype=float8_e4m3", GetParam().arch),
              HasSubstr(GetParam().float8));
}

TEST_P(EveryPart, TheRarerTypesTakeMatrixInstructionsAndAreRight) {
  scratch_.write("types.py", R"(
import tilelang.language as T

def product(dtype, sum):
    @T.prim_func
    def main(A: T.Tensor((32, 64), dtype), B: T.Tensor((16, 64), dtype), C: T.Tensor((32, 16), sum)):
        with T.Kernel(1, threads=64):
            a, b = T.alloc_shared((32, 64), dtype), T.alloc_shared((16, 64), dtype)
            c = T.alloc_fragment((32, 16), sum)
            T.copy(A, a)
            T.copy(B, b)
            T.gemm(a, b, c, transpose_B=True, clear_accum=True)
            T.copy(c, C)
    return main
)");
  const std::string_view arch = GetParam().arch;
  std::vector<std::pair<const char*, const char*>> types{{"float16", "float16"},
                                                         {"float8_e4m3fnuz", "float32"},
                                                         {"float8_e5m2fnuz", "float32"},
                                                         {"float8_e5m2", "float32"}};
  if (arch.starts_with("gfx9")) types.insert(types.end(), {{"float32", "float32"}, {"float64", "float64"}});
  for (const auto& [input, sum] : types) {
    const std::string request = format("types.py -D dtype={} -D sum={}", input, sum);
    EXPECT_THAT(disassemble(request, arch), ContainsRegex("v_(mfma|wmma)_")) << input;
    EXPECT_THAT(output_of(format("check {} --no-db --device sim:{}", request, arch)), testing::StartsWith("ok"))
        << input;
  }
}

TEST_P(EveryPart, IntrinsicsKnowWhichEncodingE4m3Means) {
  scratch_.write("bytes.py", R"(
import tilelang.language as T

@T.prim_func
def main(X: T.Tensor((64,), "uint8"), Y: T.Tensor((16,), "uint16")):
    with T.Kernel(1, threads=64):
        tile, landed = T.alloc_shared((64,), "float8_e4m3"), T.alloc_barrier(1)
        if T.get_thread_binding() == 0:
            start = T.tvm_access_ptr(T.type_annotation("float8_e4m3"), tile.data, 0, 64, 2)
            T.ptx_cp_async_bulk("float8_e4m3", start, 0, T.view(X, (64,), "float8_e4m3").data, 0, 64, landed)
            T.ptx_arrive_barrier_expect_tx(landed, 64)
        T.ptx_wait_barrier(landed)
        for i in T.Parallel(16):
            pair = T.vectorlow("float8_e4m3x2", T.view(tile, (16,), "float8_e4m3x4")[i])
            Y[i] = T.reinterpret(pair, "uint16")
)");
  EXPECT_THAT(output_of(format("check bytes.py --no-db --device sim:{}", GetParam().arch)), testing::StartsWith("ok"));
}

TEST_P(EveryPart, HasItsOwnWayWithLanesBarriersAndAtomics) {
  scratch_.write("lanes.py", R"(
import tilelang.language as T

@T.prim_func
def main(A: T.Tensor((256,), "int64"), B: T.Tensor((256,), "float32")):
    with T.Kernel(1, threads=256):
        tile = T.alloc_shared((192,), "float32")
        t = T.get_thread_binding()
        A[t] = T.shfl_xor(A[t], 4) + T.shfl_up(A[t], 3) + T.ballot(B[t] > 0) + T.match_any_sync(t % 5)
        if t < 192:
            T.copy(B[:192], tile)
            T.atomic_add(B[255], tile[191 - t])
        A[t] += T.syncthreads_count(B[t] > 1)
)");
  const std::string code = disassemble("lanes.py", GetParam().arch);
  EXPECT_THAT(code, ContainsRegex("ds_swizzle_b32 .* offset:swizzle.SWAP,4."));
  for (const char* instruction : {"ds_bpermute_b32", "ds_inc_u32", "s_sleep", "s_barrier", "global_atomic_"})
    EXPECT_THAT(code, HasSubstr(instruction));
  expect_no_scratch();
}

INSTANTIATE_TEST_SUITE_P(
    , EveryPart,
    testing::Values(Part{"gfx90a", "v_mfma_f32_16x16x16bf16_1k", "v_mfma_i32_16x16x16i8", "v_mfma_f32_16x16x16f16"},
                    Part{"gfx942", "v_mfma_f32_16x16x16_bf16", "v_mfma_i32_16x16x32_i8", "v_mfma_f32_16x16x32_fp8_fp8"},
                    Part{"gfx950", "v_mfma_f32_16x16x32_bf16", "v_mfma_i32_16x16x64_i8", "v_mfma_f32_16x16x32_fp8_fp8"},
                    Part{"gfx1100", "v_wmma_f32_16x16x16_bf16", "v_wmma_i32_16x16x16_iu8", "v_wmma_f32_16x16x16_f16"},
                    Part{"gfx1201", "v_wmma_f32_16x16x16_bf16", "v_wmma_i32_16x16x16_iu8",
                         "v_wmma_f32_16x16x16_fp8_fp8"}),
    [](const auto& part) { return part.param.arch; });

/// Only the second gemm may read its B as vectors, since that changes the layout of the result.
TEST_F(CodeObjects, AResultThatIsMultipliedAgainStaysInRegisters) {
  scratch_.write("chain.py", R"(
import tilelang.language as T

@T.prim_func
def main(A: T.Tensor((64, 64), "float16"), C: T.Tensor((64, 64), "float32")):
    with T.Kernel(1, threads=256):
        a = T.alloc_shared((64, 64), "float16")
        first, second = T.alloc_fragment((64, 64), "float32"), T.alloc_fragment((64, 64), "float32")
        narrow = T.alloc_fragment((64, 64), "float16")
        T.copy(A, a)
        T.gemm(a, a, first, clear_accum=True, policy=T.GemmWarpPolicy.FullRow)
        T.copy(first, narrow)
        T.gemm(narrow, a, second, clear_accum=True)
        T.copy(second, C)
)");
  const std::string code = disassemble("chain.py", "gfx942");
  EXPECT_THAT(code, ContainsRegex("ds_read.*_b64"));
  EXPECT_EQ(code.find("s_barrier"), code.rfind("s_barrier")) << "only the copy into the tile needs one";
}

TEST_F(CodeObjects, ATensorIsReadAgainAfterAWriteToOneThatMayOverlapIt) {
  scratch_.write("overlap.py", R"(
import tilelang.language as T

@T.prim_func
def main(A: T.Tensor(64, "int32"), B: T.Tensor(64, "int32"), C: T.Tensor(64, "int32")):
    with T.Kernel(1, threads=64):
        T.annotate_restrict_buffers(A, B)
        thread = T.get_thread_binding()
        before = A[thread]
        B[thread] = 7
        C[thread] = A[thread] - before
)");
  EXPECT_THAT(disassemble("overlap.py", "gfx942"), ContainsRegex("global_load.*global_store.*global_load"));
}

/// Two kernels, one of which reads a table of constants, have every kind of relocation.
TEST_F(CodeObjects, AreLinkedAsLldLinksThem) {
  if (!std::filesystem::exists(TILERT_LLVM_PROGRAMS "/ld.lld"))
    GTEST_SKIP() << "there is no lld of this LLVM's version";
  scratch_.write("two.py", R"(
import tilelang.language as T

@T.prim_func
def main(A: T.Tensor((64,), "float32")):
    with T.Kernel(1, threads=64):
        A[T.get_thread_binding()] += 1.0
    with T.Kernel(1, threads=64):
        A[T.get_thread_binding()] = T.sin(A[T.get_thread_binding()])
)");
  output_of("compile two.py --no-db --target gfx942 --emit asm -o two.s");
  ASSERT_THAT(read_file(scratch_.path("two.s")), HasSubstr("two_over_pi@rel32@hi"));
  output_of("compile two.py --no-db --target gfx942 --emit object -o ours.co");
  const std::string sections = llvm("llvm-readelf --sections --wide ours.co");
  std::string placement;
  for (const std::string name : {"rodata", "text"}) {
    std::smatch found;
    ASSERT_TRUE(std::regex_search(sections, found, std::regex("\\." + name + " +PROGBITS +([0-9a-f]+)"))) << sections;
    placement += format(" --section-start=.{}=0x{}", name, found.str(1));
  }
  llvm("llvm-mc -triple=amdgcn-amd-amdhsa -mcpu=gfx942 -filetype=obj two.s -o two.o");
  llvm("ld.lld -shared --no-check-sections two.o -o theirs.co" + placement);
  for (const char* view :
       {"llvm-readelf -x .rodata -x .text", "llvm-readelf --notes", "llvm-nm --dynamic --print-size"})
    EXPECT_EQ(llvm(format("{} ours.co", view)), llvm(format("{} theirs.co", view))) << view;
}

TEST_F(CodeObjects, WhatATargetLacksIsAnErrorAtItsLine) {
  scratch_.write("lacks.py", R"(
import tilelang.language as T

def kernel(action):
    @T.prim_func
    def main(A: T.Tensor((128,), "float32")):
        with T.Kernel(2, threads=128):
            if action == "grid":
                T.sync_grid()
            if action == "print":
                T.print(A[0])
            if action == "barrier":
                T.sync_threads(1, 64)
            if action == "wait":
                ready = T.alloc_barrier(32)
                if T.get_thread_binding() < 32:
                    T.mbarrier_wait_parity(ready, 0)
                    T.fill(A, 1.0)
                else:
                    T.mbarrier_arrive(ready)
    return main
)");
  const std::string compile = "compile lacks.py --no-db --target gfx942 -D action=";
  expect_failure(compile + "grid", 1, "lacks.py:9:17: error: gfx942 has no barrier for the whole grid");
  expect_failure(compile + "grid", 1, "sm_90a");
  expect_failure(compile + "print", 1, "lacks.py:11:17: error: gfx942 has no printing");
  expect_failure(compile + "barrier", 1, "lacks.py:13:17: error: gfx942 has no barriers for some of a block's threads");
  expect_failure(compile + "wait", 1, "threads 0 to 31 wait for others, but on gfx942 they are not whole waves of 64");
}

TEST_F(CodeObjects, SoIsAnIntrinsicThatLlvmCannotEncode) {
  scratch_.write("swap.py", R"(
import tilelang.language as T

@T.prim_func
def main(A: T.Tensor((64,), "int32")):
    with T.Kernel(1, threads=64):
        t = T.get_thread_binding()
        first = T.call_llvm_intrin("int32", "llvm.amdgcn.readfirstlane", A[t])
        other = T.call_llvm_intrin("int32", "llvm.amdgcn.permlane64", A[t])
        A[t] = T.call_llvm_intrin("int32", "llvm.amdgcn.perm", first, other, t)
)");
  EXPECT_THAT(disassemble("swap.py", "gfx1100"), HasSubstr("v_permlane64_b32"));
  expect_failure("compile swap.py --no-db --target gfx90a", 1,
                 "swap.py:9:17: error: llvm.amdgcn.permlane64 cannot be compiled for gfx90a");
}

}  // namespace
}  // namespace tilert
