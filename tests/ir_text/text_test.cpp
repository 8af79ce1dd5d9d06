#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ir/hardware_ops.h"
#include "ir/parser.h"
#include "ir/printer.h"
#include "ir/verifier.h"
#include "support/error.h"

namespace tilert::ir {
namespace {

constexpr std::string_view kTileProgram = R"ir(program everything, fast_math=true, allow_tma=false {
  size M: int32(min=0, divisor=8)
  tensor A: float16[M, n], strides=[4096, 1] @ "a \"b\".py":3:5
  scalar n: int32
  output C: float32[M, 64]
  workspace W: int64[M]
  annotate C(i, j) = i ^ j, safe_value=-inf
  kernel main(tx, bx, by, bz), grid=[M, 2, 1], threads=256, panel=8, columns=true @ "k.py":4:1 {
    shared a: float16[64, 64], swizzle_bytes=128, offset=0
    fragment c: float32[16, 8], layout="16x8:t(4@1*2,8@0*1):r(2@1*1,2@0*8)"
    local r: int32[1]
    view flat: float16[4096] of a
    tensor_map A, box=[64, 8], swizzle_bytes=128
    for k in n, stages=3 @ "k.py":7:9 {
      copy A[bx:+64, k:+64], a, allow_tma=false
      gemm a[0:+16, 0:+64], a[0:+8, 0:+64], c, transpose_b=true, clear=k == 0, policy=full_row
    }
    fill float16(0.1), flat[5]
    parallel i, j in [16, 8] {
      let x = exp(c[i, j])
      let x.1 = float64(x)
      if x < 0.5 {
        C[i, j] = 1.5
      } else {
        atomic old = x, C[i, j], combine=max, order=acq_rel
        atomic old, C[i, j]
      }
    }
    loop {
      let i: int32(min=1, max=9) = r[0]
      assert i < n, message="two\nlines"
      break
    }
  }
}
)ir";

constexpr std::string_view kThreadProgram = R"ir(program hardware, level=thread {
  tensor A: bfloat16[64, 64]
  kernel main(tx, bx, by, bz), grid=[1, 1, 1], shared_bytes=8200 {
    shared a: bfloat16[4096], offset=0
    shared full: uint64[1], offset=8192
    local acc: float32[4]
    tensor_map A, box=[64, 64]
    a[tx:+8] = A[tx:+8]
    acc[0:+4] = broadcast(0.0, 4)
    tma_load coordinates=[0, bx], to=a[0], barrier=full[0]
    mbarrier_wait full[0], 0
    let d = uint64(&a[64]) | 0x4000004000000000
    wgmma input=bfloat16, c=acc[0], a_descriptor=d, b_descriptor=d, accumulate=false
    wgmma_wait accumulators=[acc]
    shuffle y = bitcast(acc[1], uint32), 1
    barrier
  }
}
)ir";

/// The printed form of `text`, in a scope with a few variables.
std::string reprint(const std::string& text) {
  const Program program = parse(
      "program p { scalar a: int32; scalar b: int32; scalar w: int64; scalar x: float32; scalar y: float32\n"
      "kernel k { let result = " +
      text + " } }");
  return print(program.kernels[0].body[0].as<Let>()->value);
}

std::string failure(std::string_view text) {
  try {
    parse(text);
  } catch (const Error& error) {
    return format("{}: {}", error.location().to_string(), error.message());
  }
  return "no error";
}

TEST(TextForm, RoundTrips) {
  for (const std::string_view text : {kTileProgram, kThreadProgram}) {
    const Program program = parse(text);
    verify(program);
    EXPECT_EQ(print(program, {.locations = true}), text);
  }
}

TEST(TextForm, CountsTheElementsOfABufferOfVectors) {
  const Program program = parse("program p { kernel k { local r: uint32x4[4]; r[0] = r[1]; r[2:+2] = r[0:+2] } }");
  EXPECT_THAT(print(program),
              testing::AllOf(testing::HasSubstr("r[0] = r[1]"), testing::HasSubstr("r[2:+2] = r[0:+2]")));
}

TEST(TextForm, LeavesOutLocationsUnlessAsked) { EXPECT_EQ(print(parse(kTileProgram)).find("k.py"), std::string::npos); }

TEST(TextForm, ReadsFieldsAndImpliedRanges) {
  const Program program =
      parse("program p {\r\n kernel k(t), threads=96 { for i in 4, unroll=true { let j = i + t } } }");
  const Kernel& kernel = program.kernels[0];
  EXPECT_EQ(kernel.thread_index.range().max, 95);
  EXPECT_TRUE(kernel.grid[2].is_integer(1));
  const For& loop = *kernel.body[0].as<For>();
  EXPECT_TRUE(loop.unroll);
  EXPECT_EQ(loop.body[0].as<Let>()->var.range().max, 98);
}

TEST(TextForm, KeepsOnlyTheBracketsThatMatter) {
  EXPECT_EQ(reprint("(x - y) - (x * y)"), "x - y - x * y");
  EXPECT_EQ(reprint("x - (y - x)"), "x - (y - x)");
  EXPECT_EQ(reprint("(x + y) / (x * y)"), "(x + y) / (x * y)");
  EXPECT_EQ(reprint("x > y"), "y < x");
  EXPECT_EQ(reprint("select(x < y, int64(1), 2)"), "select(x < y, int64(1), int64(2))");
}

TEST(TextForm, ConstantsReadBackExactly) {
  for (const char* text : {"0.1", "-0.0", "1e+30", "7.0385307e-26", "float64(0.30000000000000004)", "bfloat16(3.14)",
                           "nan", "int64(-9223372036854775808)", "uint64(0xffffffffffffffff)", "uint8(200)", "true"}) {
    EXPECT_EQ(reprint(text), text);
  }
}

TEST(TextForm, SimplifiedSumsAreStable) {
  for (const char* text : {"3 * b - a + 7", "(a * 8 + b) // 16 - a % 3", "w * 2 + int64(a) * int64(b)", "0 - a"})
    EXPECT_EQ(reprint(reprint(text)), reprint(text));
}

TEST(TextForm, ErrorsNameThePlace) {
  EXPECT_EQ(failure("program p {\n kernel k {\n  let x = y\n } }"), "<ir>:3:11: 'y' is not defined here");
  EXPECT_EQ(failure("program p { kernel k { jump } }"), "<ir>:1:24: 'jump' is neither an op nor a buffer");
  EXPECT_EQ(failure("program p { kernel k { let x = tx + 0.5 } }"), "<ir>:1:37: 0.5 is not a number of type int32");
  EXPECT_EQ(failure("program p { kernel k { for i in 2, fast=true {} } }"),
            "<ir>:1:36: expected one of extent, unroll, stages, is_vector, but found 'fast'");
  EXPECT_EQ(failure("program p { kernel k { for i in 2 {}; let x = i } }"), "<ir>:1:47: 'i' is not defined here");
  EXPECT_EQ(failure("program p { kernel k {"), "<ir>:1:23: expected a statement, but found the end of the text");
}

}  // namespace
}  // namespace tilert::ir
