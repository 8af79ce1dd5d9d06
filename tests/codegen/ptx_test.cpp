// The spelling of PTX, which only NVIDIA's assembler can vouch for.

#include <gmock/gmock.h>

#include "codegen/reference.h"
#include "codegen/rig.h"
#include "common/errors.h"
#include "ir/expr.h"

namespace tilert::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Ptx : public testing::Test {
 protected:
  /// The PTX of the first variant, once every variant has assembled with no spill and no warning.
  static std::string assembled(const std::string& text, const std::string& arch) {
    const Artifact artifact = compile_text(text, arch);
    for (const Variant& variant : artifact.variants) {
      const std::optional<std::string> log = assemble(variant.code.ptx, arch);
      if (!log) [] { GTEST_SKIP() << "ptxas is not on the PATH"; }();
      if (log) {
        EXPECT_THAT(*log, AllOf(HasSubstr(" 0 bytes stack frame, 0 bytes spill stores"), Not(HasSubstr("(C75")),
                                Not(HasSubstr("warning"))))
            << variant.code.ptx;
      }
    }
    return artifact.variants[0].code.ptx;
  }

  /// A kernel with a tile `s`, registers `a` and `c` that come from and go to memory, and an mbarrier.
  static std::string kernel(const std::string& body, DType input = kFloat16, DType accumulator = kFloat32) {
    return format(R"(program p, level=thread {{
        tensor A: {0}[64, 64]; output C: {1}[4096]; scalar n: int32
        kernel main(tx), threads=128, shared_bytes=16392 {{
          shared s: {0}[4096], offset=0; shared full: uint64[1], offset=16384
          local a: {0}[32]; local c: {1}[16]
          tensor_map A, box=[16, 64]
          for i in 32, unroll=true {{ a[i] = A[i * 128 + tx] }}
          for i in 16, unroll=true {{ c[i] = C[i * 128 + tx] }}
          {2}
          for i in 16, unroll=true {{ C[i * 128 + tx] = c[i]; C[2048 + i * 128 + tx] = {1}(a[i] + a[i + 16]) }}
        }} }})",
                  input.name(), accumulator.name(), body);
  }
};

const std::vector<std::tuple<DType, DType, std::string>> kMatrixTypes{{kFloat16, kFloat32, "f32.f16.f16"},
                                                                      {kBFloat16, kFloat32, "f32.bf16.bf16"},
                                                                      {kFloat16, kFloat16, "f16.f16.f16"},
                                                                      {kFloat32, kFloat32, "f32.tf32.tf32"},
                                                                      {kInt8, kInt32, "s32.s8.s8"}};

TEST_F(Ptx, WarpOps) {
  for (const auto& [input, accumulator, spelling] : kMatrixTypes)
    EXPECT_THAT(
        assembled(kernel(format("mma a[0], a[16], c[4], k={}", 256 / input.bits()), input, accumulator), "sm_80"),
        HasSubstr("row.col." + spelling));
  EXPECT_THAT(assembled(kernel(R"(
      load_matrix a[0], s[tx * 8]; load_matrix a[8], s[tx * 8], count=2, transpose=true
      load_matrix a[12], s[tx * 8], count=1; store_matrix a[16], s[tx * 8]
      store_matrix a[24], s[tx * 8], count=1, transpose=true
      shuffle x = a[0], 1; shuffle y = float64(c[0]), n, mode=index; c[1] = float32(x) + float32(y))"),
                        "sm_90a"),
              AllOf(HasSubstr("ldmatrix.sync.aligned.m8n8.x2.trans"), HasSubstr("stmatrix.sync.aligned.m8n8.x4"),
                    HasSubstr("shfl.sync.bfly"), HasSubstr("shfl.sync.idx")));
}

TEST_F(Ptx, AsynchronousCopies) {
  EXPECT_THAT(assembled(kernel(R"(
      cp_async A[tx * 8], s[tx * 8]; cp_async A[tx * 4], s[tx * 4], bytes=8, valid=tx < n
      cp_async A[tx * 2], s[tx * 2], bytes=4; cp_async_commit; cp_async_wait pending=1
      mbarrier_init full[0], arrivals=128; barrier; mbarrier_arrive full[0]; mbarrier_wait full[0], n)"),
                        "sm_80"),
              AllOf(HasSubstr("cp.async.cg"), HasSubstr("cp.async.ca"), HasSubstr("mbarrier.test_wait")));
  EXPECT_THAT(assembled(kernel(R"(
      mbarrier_arrive full[0], expect_bytes=2048; tma_load coordinates=[0, n], to=s[0], barrier=full[0]
      mbarrier_wait full[0], 0; mbarrier_wait full[0], 1; fence_proxy_async
      tma_store coordinates=[n, 0], from=s[0]; tma_store_commit; tma_store_wait)"),
                        "sm_90a"),
              AllOf(HasSubstr("tensor.2d.shared::cluster.global"), HasSubstr("tensor.2d.global.shared::cta")));
}

TEST_F(Ptx, WarpGroupOps) {
  for (const auto& [input, accumulator, spelling] : kMatrixTypes) {
    const std::string body = format(R"(
        let d = uint64(&s[0])
        wgmma_fence
        wgmma n=16, input={0}, c=c[0], a_descriptor=d, b_descriptor=d, accumulate=n < 3, a_mn_major={1}
        wgmma n=16, input={0}, c=c[8], a_registers=a[16], b_descriptor=d, b_mn_major={1}
        wgmma_commit; wgmma_wait accumulators=[c])",
                                    input.name(), input.bytes() == 2);
    EXPECT_THAT(assembled(kernel(body, input, accumulator), "sm_90a"), HasSubstr(spelling));
  }
}

TEST_F(Ptx, OpsAmongThreads) {
  const std::string body = R"(
      barrier id=n, threads=64; barrier id=1, threads=64, waits=false; sync_warp; elect one: bool =
      shuffle u = tx, 1, mode=up, width=8; ballot v: uint32 = one; match w: uint32 = int64(u); active_lanes x: uint32 =
      barrier_count y: int32 = tx < n; atomic_load z: float32 = C[0], order=acquire; atomic_store z, C[1], order=release
      cp_async_arrive full[0]; grid_barrier; if tx < n { exit }; c[0] = float32(v + w + x + uint32(y)))";
  EXPECT_THAT(assembled(kernel(body), "sm_80"), AllOf(HasSubstr("bar.arrive"), HasSubstr("ld.acquire.gpu")));
  EXPECT_THAT(assembled(kernel(body), "sm_90a"), HasSubstr("elect.sync"));
}

TEST_F(Ptx, OpsAmongBlocksAndKernels) {
  const std::string ptx = assembled(kernel(R"(
      await_previous_kernel; start_next_kernel; prefetch_tensor_map; cluster_arrive relaxed=true; cluster_wait
      mbarrier_expect full[0], n; mbarrier_arrive full[0], expect_bytes=16, block=n; mbarrier_wait full[0], 0
      tma_load coordinates=[0, n], to=s[0], barrier=full[0], multicast=3, eviction=first
      tma_store coordinates=[0, n], from=s[0], eviction=last; tma_store_wait until_written=true
      bulk_copy A[0], s[0], 64, full[0]; bulk_copy s[0], s[64], 64, full[0], n
      remote_load r: float16x8 = s[tx * 8], n; remote_store r, s[tx * 8], 1; cluster_arrive; cluster_wait)"),
                                    "sm_90a");
  EXPECT_THAT(ptx, AllOf(HasSubstr("multicast::cluster.L2::cache_hint"), HasSubstr("st.shared::cluster.v4"),
                         HasSubstr("parity.acquire.cluster"), Not(HasSubstr("ld.global.nc"))));
}

TEST_F(Ptx, AnAssertionTraps) { EXPECT_THAT(assembled(kernel("assert tx < n"), "sm_80"), HasSubstr("trap;")); }

TEST_F(Ptx, EveryConversionAndAtomic) {
  std::vector<DType> types = kIntegerTypes;
  types.insert(types.end(), kFloatTypes.begin(), kFloatTypes.end());
  types.insert(types.end(), kStorageFloatTypes.begin(), kStorageFloatTypes.end());
  std::string tensors;
  std::string body;
  for (const DType to : types) {
    tensors += format("tensor all_{0}: {0}[4096]\n", to.name());
    int place = 0;
    for (const DType from : types) {
      body += format("all_{0}[tx + {2}] = {0}(all_{1}[tx]); all_{0}[tx * 4 + {2}:+4] = {0}x4(all_{1}[tx * 4:+4])\n",
                     to.name(), from.name(), place += 128);
    }
    if (to.is_packed()) continue;
    for (const int lanes : {2, 4, 8}) body += format("atomic all_{0}[tx * 8:+{1}], all_{0}[0]\n", to.name(), lanes);
    for (const char* how : {"add", "max, order=release", "min, order=seq_cst"})
      body += format("atomic all_{0}[tx], all_{0}[0], combine={1}\n", to.name(), how);
  }
  const std::string text = format("program p, level=thread {{ {} kernel main(tx) {{ {} }} }}", tensors, body);
  EXPECT_THAT(assembled(text, "sm_80"), HasSubstr("cvt.rn.bf16x2.f32"));
  EXPECT_THAT(assembled(text, "sm_90a"),
              AllOf(HasSubstr("cvt.rn.satfinite.e4m3x2.f32"), HasSubstr("add.v4.f32"), Not(HasSubstr(".sys"))));
}

TEST_F(Ptx, MathCallsNoLibrary) {
  std::string sum = "a / b";
  for (auto kind = ir::ExprKind::Exp; kind <= ir::ExprKind::Fma; kind = ir::ExprKind(static_cast<int>(kind) + 1))
    sum += format(" + {}({})", name_of(kind), std::string("a, b, a", 3 * operand_count(kind) - 2));
  for (const DType type : {kFloat16, kFloat32, kFloat64}) {
    for (const bool fast_math : {false, true}) {
      const Elementwise function{"min(a, b) + " + sum, type, type, 2, fast_math};
      EXPECT_THAT(assembled(function.program(2), "sm_80"), Not(HasSubstr("call")));
    }
  }
}

TEST_F(Ptx, ALargeGemmStaysInRegisters) {
  const std::string gemm = R"(program matmul {
      size M: int32(min=0)
      tensor A: bfloat16[M, 4096]; tensor B: bfloat16[4096, 4096]; output C: bfloat16[M, 4096]
      kernel main(tx, bx, by), grid=[16, (M + 127) // 128], threads=256, panel=8 {
        shared a: bfloat16[128, 64]; shared b: bfloat16[256, 64]; fragment c: float32[128, 256]
        fill 0.0, c
        for k in 64, stages=3 {
          copy A[by * 128:+128, k * 64:+64], a
          copy B[bx * 256:+256, k * 64:+64], b
          gemm a, b, c, transpose_b=true
        }
        copy c, C[by * 128:+128, bx * 256:+256]
      } })";
  const auto is_lean = AllOf(HasSubstr("cvt.rn.bf16x2.f32"), Not(HasSubstr("cvt.rn.bf16.f32")), Not(HasSubstr("prmt")),
                             Not(testing::ContainsRegex("shared[^;]*\\[%rd[0-9]*[]+]")));
  EXPECT_THAT(assembled(gemm, "sm_90a"), AllOf(is_lean, HasSubstr("wgmma.wait_group.sync.aligned 1")));
  EXPECT_THAT(assembled(gemm, "sm_80"), AllOf(HasSubstr("cvt.rn.bf16x2.f32"), Not(HasSubstr("prmt"))));
}

TEST_F(Ptx, WhatTheTargetLacksIsAnErrorAtItsLine) {
  const auto refusal = [](const std::string& op, const std::string& target, DType input = kFloat16) {
    return error_of([&] { compile_text(kernel(op + " @ \"k.py\":5:2", input), target); });
  };
  EXPECT_THAT(refusal("store_matrix a[0], s[0]", "sm_80"), HasSubstr("k.py:5:2: error: sm_80 has no stmatrix"));
  EXPECT_THAT(refusal("tma_store coordinates=[0, 0], from=s[0]", "sim:sm_80"), HasSubstr("sim:sm_80 has no TMA"));
  EXPECT_THAT(refusal("cluster_wait", "sm_80"), HasSubstr("sm_80 has no clusters"));
  EXPECT_THAT(refusal("mma a[0], a[16], c[0]", "sm_90a", kInt16), HasSubstr("no mma of int16 by int16 into float32"));
}

TEST_F(Ptx, AFloat16AccumulatorMayBeTheNextWgmmasOperand) {
  EXPECT_THAT(assembled(R"(program p {
    tensor A: float16[256, 64]
    output D: float32[64, 64]
    kernel main(tx), grid=[1] {
      shared a: float16[64, 64]
      shared b: float16[64, 64]
      fragment c: float16[64, 64]
      fragment d: float32[64, 64]
      fill 0.0, d
      for k in 4, stages=2 {
        copy A[k * 64:+64, 0:+64], a
        copy A[k * 64:+64, 0:+64], b
        gemm a, b, c, clear=true
        parallel i, j in [64, 64] { c[i, j] = c[i, j] * float16(0.125) }
        gemm c, b, d
      }
      copy d, D
    }
  })",
                        "sm_90a"),
              HasSubstr("wgmma.mma_async"));
}

TEST_F(Ptx, HasNoSumOfPairsForPtxasToGetWrong) {
  const std::string body = "let bytes = int8x2(pack(n, tx)); a[0:+2] = float16x2(bytes)";
  EXPECT_THAT(assembled(kernel(body), "sm_90a"), AllOf(HasSubstr("0x7FFF7FFF"), Not(HasSubstr("add.s16x2"))));
}

}  // namespace
}  // namespace tilert::test
