// A mistake is reported at its place, with a way out.

#include "tracing.h"

namespace tilert::test {
namespace {

auto reports(const std::string& place_and_message, const std::string& way_out) {
  return AllOf(StartsWith("k.py:" + place_and_message), HasSubstr(way_out));
}

TEST(Errors, HaveTheLineACaretAndNotes) {
  EXPECT_EQ(statements("width = 4\nI[0] = 1 + widht"), R"(k.py:6:14: error: unknown name 'widht'
  I[0] = 1 + widht
             ^
note: did you mean 'width'?
note: in k, called at k.py:8:5)");
}

TEST(Errors, Misspellings) {
  EXPECT_THAT(statements("T.alloc_shard(4, 'int8')"),
              reports("5:3: error: unknown name 'T.alloc_shard'", "'alloc_shared'?"));
  EXPECT_THAT(statements("T.alloc_shared(4, 'flaot16')"),
              reports("5:3: error: 'flaot16' is not a dtype", "'float16'?"));
  EXPECT_THAT(statements("T.Pipelined(4, num_stage=2)"),
              reports("5:3: error: T.Pipelined has no parameter", "'num_stages'?"));
  EXPECT_THAT(statements("I.shap"), reports("5:3: error: this Buffer has no attribute 'shap'", "'shape'?"));
  EXPECT_THAT(statements("exp2(x)"), reports("5:3: error: unknown name 'exp2'", "'T.exp2'?"));
}

TEST(Errors, AValueCannotLeaveARunTimeBranchOrLoop) {
  EXPECT_THAT(statements("n = 1\nif x > 0:\n n = 2\nI[0] = n"),
              reports("7:4: error: 'n' is a compile-time value", "T.alloc_var"));
  EXPECT_THAT(statements("n = 0\nfor i in range(4):\n n += 1\n I[i] = n"),
              reports("7:4: error: 'n' is a compile-time constant", "T.alloc_var"));
  EXPECT_THAT(statements("s = F[0]\nfor i in range(4):\n s += F[i]\nF[0] = s"),
              reports("8:10: error: 's' was set on line 7", "T.alloc_var"));
  EXPECT_THAT(statements("kept = []\nfor i in range(4): keep(kept, i)\nI[0] = kept[0]", "def keep(a, i): a.append(i)"),
              reports("7:3: error: this uses 'i' outside", "T.alloc_var"));
  for (const char* change : {"a[0] = 1", "a.append(1)", "a += [1]"}) {
    EXPECT_THAT(statements(format("a = [0]\nif x > 0:\n {}\nI[0] = a[-1]", change)),
                reports("7:4: error: this list is a compile-time value", "on line 8"));
  }
  EXPECT_EQ(statements("a = [0]\nif x > 0:\n a[0] = 1\n I[0] = a[0]"), "if 0.0 < x { I[0] = 1 }");
}

TEST(Errors, RunTimeValuesInPlainCode) {
  EXPECT_THAT(statements("f(x)", "def f(x):\n if x > 0: pass"),
              reports("7:2: error: a branch on a run-time value", "@T.macro"));
  EXPECT_THAT(statements("f(I)", "def f(A):\n A[0] = 1"), reports("7:2: error: a store to a buffer", "@T.macro"));
  EXPECT_THAT(statements("I[0] = [1, 2][b]"), reports("5:10: error: an index into a list", "not the run-time int32 b"));
  EXPECT_THAT(statements("I[0] = int(x)"), reports("5:10: error: int() needs a compile-time value", "T.cast"));
}

TEST(Errors, Operators) {
  EXPECT_THAT(statements("F[0] = b / 2"), reports("5:10: error: '/' on two integers", "use '//'"));
  EXPECT_THAT(statements("F[0] = x % 2"), reports("5:10: error: '%' works on integers", "T.fmod"));
  EXPECT_THAT(statements("F[0] = x ** 2"), reports("5:10: error: '**' works only on compile-time", "T.pow"));
  EXPECT_THAT(statements("T.any_of(T.view(F, 2, 'float32x4'))"), HasSubstr("takes scalars, not float32x4"));
  EXPECT_THAT(statements("F += 1"), reports("5:3: error: '+' does not work on Buffer and int", "T.Parallel"));
  EXPECT_THAT(statements("F[0] = H[0]"), reports("5:10: error: H has the shape (n, 64)", "2 indices, not 1"));
}

TEST(Errors, ControlFlow) {
  EXPECT_THAT(statements("if x > 0: return"), reports("5:13: error: 'return' cannot be under", "under an 'if'"));
  EXPECT_THAT(statements("for i in T.Parallel(4): break"),
              reports("5:27: error: 'break' cannot leave", "under an 'if'"));
  EXPECT_THAT(statements("for i in [1, 2]: pass"), reports("5:3: error: a loop of a kernel runs over", "T.macro"));
  EXPECT_THAT(statements("while True: I[0] = 1"), reports("5:3: error: this loop never ends", "T.alloc_var"));
}

TEST(Errors, Views) {
  EXPECT_THAT(statements("T.make_tensor(I.data, (2, 2), 'int32', (7, 1))"), HasSubstr("that reaches beyond it"));
  EXPECT_THAT(statements("T.reshape(T.make_tensor(I.data, (2, 2), 'int32', (4, 1)), 4)"),
              HasSubstr("its strides are not row-major"));
}

TEST(Errors, WhatCannotWorkIsRefusedOnlyWhereItIsCalled) {
  EXPECT_EQ(statements("T.import_source('// C++')\nf = T.CUDASourceCodeKernel\nI[0] = 1"), "I[0] = 1");
  EXPECT_THAT(statements("T.CUDASourceCodeKernel(1)"),
              reports("5:3: error: tilert does not support T.CUDASourceCodeKernel", "C++ compiler"));
  EXPECT_THAT(statements("T.sblock('root')"), reports("5:3: error: tilert does not support T.sblock", "TVM's IR"));
}

TEST(Errors, Signatures) {
  const auto kernel = [](const char* parameters, const char* body) {
    return outcome(source_of(format("@T.prim_func\ndef k({}):\n {}", parameters, body)));
  };
  EXPECT_THAT(kernel("A", "pass"), reports("4:7: error: 'A' needs an annotation", "T.Tensor(shape, dtype)"));
  EXPECT_THAT(kernel("A: T.Tensor(4)", "A[0] = 1"), reports("5:2: error: this runs on the device", "with T.Kernel"));
  EXPECT_THAT(kernel("A: T.Tensor(T.dynamic('n') // 2)", "with T.Kernel(1): pass"),
              reports("4:1: error: the dynamic size 'n'", "n: T.int32"));
  EXPECT_THAT(kernel("n: T.int32", "for i in range(n):\n  with T.Kernel(1): pass"),
              reports("5:2: error: a loop outside T.Kernel", "known at compile time"));
  EXPECT_THAT(kernel("n: T.int32", "for i in range(2000):\n  with T.Kernel(1): pass"), HasSubstr("1024 launches"));
  EXPECT_THAT(kernel("n: T.int32", "for i in range(2):\n  with T.Kernel(1): T.loop_break()"),
              HasSubstr("outside any loop of the kernel"));
  EXPECT_THAT(kernel("A: T.Tensor(4, 'int32')", "with T.Kernel(A[0]): pass"),
              reports("5:2: error: the grid must be known before", "T.dynamic"));
}

}  // namespace
}  // namespace tilert::test
