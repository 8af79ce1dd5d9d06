// `layout`, and the calls whose mistakes only a whole compile finds.

#include "cli/program.h"

namespace tilert::cli {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr const char* kTranspose = R"(import tilelang.language as T
PITCH = 32
@T.prim_func
def transpose(X: T.Tensor((32, 32)), Y: T.Tensor((32, 32))):
    with T.Kernel(1, threads=32):
        tile, lane = T.alloc_shared((32, 32), "float32"), T.get_thread_binding()
        T.annotate_layout({tile: lambda i, j: i * PITCH + j})
        for i in range(32):
            tile[i, lane] = X[i, lane]
        for i in range(32):
            Y[i, lane] = tile[lane, i]
)";

TEST_F(Program, LayoutShowsWhoHoldsEachElement) {
  // Row 9 of an accumulator is in lanes 4 to 7, as their registers 2 and 3.
  const auto row_nine = ContainsRegex("\n9 +4:2 +4:3 +5:2 +5:3 +6:2 +6:3 +7:2 +7:3");
  EXPECT_THAT(output_of("layout m16n8k16.f32.f16:C"), row_nine);
  EXPECT_THAT(output_of("layout mma_store_32x8_to_shared_16x16_layout"), row_nine);
  EXPECT_THAT(output_of("layout mma_store_index_map"), row_nine);
  EXPECT_THAT(output_of("layout mfma_store_index_map"), ContainsRegex("\n9 +9:0 +9:1 +9:2 +9:3 +25:0 "));
  EXPECT_THAT(output_of("layout metal_ct_store_index_map"), ContainsRegex("\n9 +2:4 +2:5 +2:6 +2:7 +3:4 "));
  EXPECT_THAT(output_of("layout matmul.py -D N=256 -D K=128 --buffer total --rows 9:10"), row_nine);
  EXPECT_THAT(output_of("layout 'make_gemm_fragment_8x8().replicate(2)'"), ContainsRegex("\n1 +4:0\\+ +4:1\\+"));
}

TEST_F(Program, LayoutShowsBanksAndConflicts) {
  EXPECT_THAT(
      output_of("layout make_full_bank_swizzled_layout"),
      AllOf(ContainsRegex("\n1 +4-7.? +0-3.? +12-15"), HasSubstr("down a column, 16 bytes a lane: no conflict")));
  EXPECT_THAT(output_of("layout make_linear_layout"),
              AllOf(ContainsRegex("\n1 +0-3! +4-7 "), HasSubstr("down a column, 16 bytes a lane: 8-way conflict")));
  EXPECT_THAT(output_of("layout make_linear_layout --shape 8x16"), HasSubstr("16 bytes a lane: 2-way conflict"));
}

TEST_F(Program, LayoutFindsTheConflictsOfAKernel) {
  scratch_.write("transpose.py", kTranspose);
  EXPECT_THAT(output_of("layout transpose.py"), HasSubstr("32-way conflict at line 11: load"));
  EXPECT_THAT(output_of("layout transpose.py -D PITCH=33"), AllOf(HasSubstr("no conflict"), Not(HasSubstr("-way"))));
  EXPECT_THAT(output_of("layout matmul.py -D N=256 -D K=128 --target sm_80 --buffer a_tile"),
              AllOf(HasSubstr("line 23: ldmatrix, 16 bytes a lane: no conflict"), HasSubstr("cp.async")));
}

TEST_F(Program, LayoutDrawsAPicture) {
  output_of("layout 'lambda i, j: (i, j ^ i << 3 & 63)' -o swizzle.svg");
  EXPECT_THAT(read_file(scratch_.path("swizzle.svg")),
              AllOf(StartsWith("<svg "), HasSubstr("i &lt;&lt; 3 &amp; 63"), HasSubstr(">28-31</text>")));
}

TEST_F(Program, ALayoutThatIsSetAsideIsExplained) {
  scratch_.write("k.py", R"(import tilelang.language as T
@T.prim_func
def k(X: T.Tensor((8, 8))):
    with T.Kernel(1, threads=96):
        kept = T.alloc_fragment((8, 8), "float32")
        crossed = T.alloc_fragment((8, 8), "float32")
        wide = T.alloc_fragment((8, 8), "float32")
        small = T.alloc_fragment((8, 8), "float32")
        teamed = T.alloc_fragment((8, 6), "float32")
        T.annotate_layout({
            kept: T.Fragment((8, 8), lambda i, j: (i, j)),
            crossed: T.Fragment((8, 8), lambda i, j: (i ^ j, j)),
            wide: T.Fragment((8, 8), lambda i, j: (8 * i + j, 0)),
            small: T.Fragment((4, 8), lambda i, j: (i, j)),
            teamed: T.Fragment((8, 6), lambda i, j: (6 * i + j, 0)),
        })
        [(T.copy(X, fragment), T.copy(fragment, X)) for fragment in (kept, crossed, wide, small)]
        if T.get_thread_binding() < 32:
            T.clear(teamed)
            T.copy(teamed, X[:, :6])
)");
  const Outcome outcome = tilert("compile k.py --target sm_80 --no-db --explain");
  const std::string remarks = outcome.out + outcome.err;
  for (const char* name : {"crossed", "wide", "small", "teamed"})
    EXPECT_THAT(remarks, HasSubstr(format("the layout of {} is set aside, since ", name)));
  EXPECT_THAT(remarks, AllOf(HasSubstr("48 threads do not divide the 32"), Not(HasSubstr("the layout of kept"))));
}

TEST_F(Program, LayoutSaysWhatIsWrong) {
  expect_failure("layout make_swizled_layout", 1, "did you mean 'make_swizzled_layout'");
  expect_failure("layout make_full_bank_swizzled_layout --shape 8x24", 1, "a multiple of 64 columns");
  expect_failure("layout make_linear_layout --rows 20:30", 1, "holds none of the 16");
  expect_failure("layout make_linear_layout --access 9", 1, "there is no access 9");
  expect_failure("layout make_linear_layout --shape 0x4", 2, "--shape");
  expect_failure("layout make_linear_layout -o a.png", 1, "should end in .svg");
  expect_failure("layout m1n1:A", 1, "m16n8k16.f32.f16");
  expect_failure("layout matmul.py -D N=256 -D K=128 --buffer c", 1, "it has total");
}

class Calls : public Program {
 protected:
  /// A command that compiles a kernel with `statement` at line 5.
  std::string compiling(const std::string& statement, const char* target = "sm_80") {
    scratch_.write("k.py",
                   "import tilelang.language as T\n@T.prim_func\ndef k(I: T.Tensor(8, 'int32'), F: T.Tensor(8)):\n"
                   " with T.Kernel(1):\n  " +
                       statement + "\n");
    return format("compile k.py -I . --emit asm --target {}", target);
  }

  void expect_mistake(const std::string& statement, const std::string& complaint, const char* target = "sm_80") {
    const Outcome outcome = tilert(compiling(statement, target));
    EXPECT_EQ(outcome.status, 1) << statement;
    EXPECT_THAT(outcome.err, AllOf(StartsWith("k.py:5:"), HasSubstr(complaint)));
  }
};

TEST_F(Calls, AnIntrinsicsSignatureIsChecked) {
  EXPECT_THAT(output_of(compiling("I[0] = T.call_llvm_intrin('int32', 'llvm.nvvm.prmt', I[1], I[2], I[3])")),
              HasSubstr("prmt.b32"));
  expect_mistake("I[0] = T.call_llvm_intrin('int32', 'llvm.nvvm.prmt', I[1], F[2])",
                 "has the signature i32 (i32, i32, i32), but is called as i32 (i32, float)");
  expect_mistake("I[0] = T.call_llvm_intrin('int32', 'llvm.ctpop', F[0])", "no form with the signature i32 (float)");
  expect_mistake("I[0] = T.call_llvm_intrin('int32', 'llvm.ctpop.i64', I[0])", "which is llvm.ctpop.i32");
  expect_mistake("I[0] = T.call_llvm_intrin('int32', 'llvm.ctlz', I[0], I[1] > 0)", "compile-time constant");
  expect_mistake("T.call_llvm_intrin('void', 'llvm.nothing')", "LLVM has no intrinsic");
  expect_mistake("T.call_llvm_intrin('void', 'llvm.eh.unwind.init')", "means nothing in a kernel");
  expect_mistake("T.call_llvm_intrin('void', 'llvm.nvvm.membar.gl')", "cpu has no llvm.nvvm.membar.gl", "cpu");
  expect_mistake("T.call_llvm_intrin('void', 'llvm.nvvm.wgmma.fence.sync.aligned')", "cannot be compiled for sm_80");
}

TEST_F(Calls, AnIntrinsicThatTheTargetLacksNamesThoseThatHaveIt) {
  expect_mistake("T.call_llvm_intrin('void', 'llvm.nvvm.wgmma.fence.sync.aligned')", "this compiles for sm_90a\n");
  expect_mistake("I[0] = T.call_llvm_intrin('int32', 'llvm.nvvm.redux.sync.add', I[1], -1)",
                 "this compiles for sm_80, sm_86, sm_89, sm_90a, sm_100a, sm_120a\n", "sm_75");
  for (const char* target : {"gfx90a", "sm_80", "cpu"}) {
    expect_mistake("I[0] = T.call_llvm_intrin('int32', 'llvm.amdgcn.permlane64', I[T.get_thread_binding()])",
                   "this compiles for gfx1100, gfx1201\n", target);
  }
}

TEST_F(Calls, WhatNoLoaderCouldLinkDoesNotCompile) {
  scratch_.write("rest.ll", "define float @rest(float %x) {\n %y = frem float 7.0, %x\n ret float %y\n}\n");
  compiling("T.import_llvm('rest.ll'); F[0] = T.call_extern('float32', 'rest', F[1])");
  const Outcome outcome = tilert("compile k.py -I . --target cpu --no-db");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, AllOf(StartsWith("k.py:5:"), HasSubstr("rest cannot be compiled"), HasSubstr("fmodf")));
}

TEST_F(Calls, ExternalFunctionsComeFromImportedModules) {
  const auto importing = [](const char* file, const char* call = "'int32', 'twice', I[1]") {
    return format("T.import_llvm('{}'); I[0] = T.call_extern({})", file, call);
  };
  const auto twice = [](int factor) {
    return format("define i32 @twice(i32 %x) noinline {{\n %y = mul i32 %x, {}\n ret i32 %y\n}}\n", factor);
  };
  scratch_.write("a.ll", "\xEF\xBB\xBF; Saved on Windows.\r\n" + twice(12345));
  EXPECT_THAT(output_of(compiling(importing("a.ll"))), AllOf(HasSubstr("12345"), Not(HasSubstr("call"))));
  expect_mistake(importing("a.ll", "'int32', 'twice', F[1]"), "has the signature i32 (i32)");
  expect_mistake(importing("a.ll", "'int32', 'thrice', I[1]"), "there is no device function 'thrice'");

  scratch_.write("clash.ll", "define i32 @k_kernel() {\n ret i32 7\n}\n");
  EXPECT_THAT(output_of(compiling(importing("clash.ll", "'int32', 'k_kernel'"))), HasSubstr(".entry k_kernel("));

  scratch_.write("other.ll", "target triple = \"x86_64-unknown-linux-gnu\"\n" + twice(2));
  expect_mistake(importing("other.ll"), "other.ll is for x86_64");
  scratch_.write("open.ll", "declare i32 @f()\ndefine i32 @twice(i32 %x) {\n %y = call i32 @f()\n ret i32 %y\n}\n");
  expect_mistake(importing("open.ll"), "needs 'f'");
  scratch_.write("bad.bc", "BC\xC0\xDE and no more");
  expect_mistake(importing("bad.bc"), "LLVM cannot read");
  expect_mistake("T.call_packed('log', 1)", "cannot call the host's callback 'log'");
}

}  // namespace
}  // namespace tilert::cli
