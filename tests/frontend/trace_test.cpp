// What statements and operators mean in traced code.

#include "ir/printer.h"
#include "tracing.h"

namespace tilert::test {
namespace {

TEST(Trace, ACompileTimeBranchLeavesOneArm) {
  EXPECT_EQ(statements("if 2 > 1:\n n = 3\nelse:\n nonsense()\nI[0] = n"), "I[0] = 3");
  EXPECT_EQ(statements("if x > 1:\n I[0] = 1\nelif 0 < b < 3:\n I[0] = 2"),
            "if 1.0 < x { I[0] = 1 } else { if (0 < b) & (b < 3) { I[0] = 2 } }");
}

TEST(Trace, ANameKeepsWhatWasRead) {
  EXPECT_EQ(statements("v = I[0]\nI[0] = 1\nI[1] = v"), "let v = I[0] I[0] = 1 I[1] = v");
  EXPECT_EQ(statements("I[0], I[1] = I[1], I[0]"), "let value = I[1] let value.1 = I[0] I[0] = value I[1] = value.1");
  EXPECT_EQ(statements("i = b * 2\nI[i] = i"), "I[b * 2] = b * 2");
}

TEST(Trace, AssigningToAVariableStores) {
  EXPECT_EQ(statements("v = T.alloc_var('int32', 2)\nv += x\nold = v\nv[0] = 0\nI[0] = old"),
            "v[0] = 2 v[0] = int32(float32(v[0]) + x) let old = v[0] v[0] = 0 I[0] = old");
}

TEST(Trace, LoopsCountFromZero) {
  EXPECT_EQ(statements("for i in range(7, -1, -2): I[i] = 0"), "for i in 4 { I[i * -2 + 7] = 0 }");
  EXPECT_EQ(statements("for i in T.Pipelined(1, I[0], num_stages=3): I[i] = 0"),
            "let stop = I[0] for i in stop + -1, stages=3 { I[i + 1] = 0 }");
  EXPECT_EQ(statements("for i, j in T.grid(2, 4): I[i] = j"), "for i in 2 { for j in 4 { I[i] = j } }");
  EXPECT_EQ(statements("for i in T.unroll(2): I[i] = 0"), "for i in 2, unroll=true { I[i] = 0 }");
  EXPECT_EQ(statements("while I[0] < 3: I[0] += 1"), "loop { if (I[0] < 3) ^ true { break } I[0] = I[0] + 1 }");
}

TEST(Trace, AnOperandThatMayFaultIsSkipped) {
  EXPECT_EQ(statements("I[0] = b > 0 and I[b] > 0"), "I[0] = int32(select(0 < b, 0 < I[b], false))");
  EXPECT_EQ(statements("F[0] = I[b] if b else x"), "F[0] = select(bool(b), float32(I[b]), x)");
}

TEST(Trace, OnlyAnIndexThatIsSurelyNegativeCountsFromTheEnd) {
  EXPECT_EQ(statements("I[-1] = I[b - 4] + I[b - 1]"), "I[7] = I[b + 4] + I[b + -1]");
}

TEST(Trace, MacrosTakeScalarsByValueAndReferencesByPlace) {
  const std::string macros = R"py(
@T.macro
def move(to: T.Ref, value):
    to = 0
    to += value
    return value * 2
@T.macro
def count_down(A, n):
    if n > 0:
        A[n] = n
        count_down(A, n - 1)
)py";
  EXPECT_EQ(statements("I[1] = move(I[I[2]], I[0])", macros),
            "let index = I[2] let value = I[0] I[index] = 0 I[index] = I[index] + value I[1] = value * 2");
  EXPECT_EQ(statements("count_down(I, 2)", macros), "I[2] = 2 I[1] = 1");
  EXPECT_EQ(statements("I[0] = move(I[1], 1) if x > 0 else 0", macros),
            "if 0.0 < x { I[1] = 0 I[1] = I[1] + 1 } I[0] = select(0.0 < x, 2, 0)");
}

TEST(Trace, TheMethodsOfAMetaClassThatStoreAreMacros) {
  EXPECT_EQ(statements("c = Counter()\nc.step()\nI[0] = c.value()", R"py(
@T.meta_class
class Counter:
    def __init__(self): self.count = T.alloc_var("int32", 5)
    def step(self): self.count[0] += 1
    def value(self): return self.count[0]
)py"),
            "variable[0] = 5 variable[0] = variable[0] + 1 I[0] = variable[0]");
}

TEST(Trace, Assertions) {
  EXPECT_EQ(statements("assert I[0] > 0, 'empty'"), "assert 0 < I[0], message=\"empty\"");
  EXPECT_THAT(statements("assert 64 % 5 == 0, f'{64} is odd'"),
              StartsWith("k.py:5:3: error: assertion failed: 64 is odd"));
}

// The types are those that TileLang 0.1.13 gives.
TEST(Trace, OperandsArePromoted) {
  const std::vector<std::array<const char*, 2>> rules{{"f16 * 0.5", "float32"},
                                                      {"f16 * 2", "float16"},
                                                      {"u8 + 1", "int32"},
                                                      {"u8 << 4", "uint8"},
                                                      {"u8 & 15", "uint8"},
                                                      {"1 << i64", "int64"},
                                                      {"f16 + bf16", "float16"},
                                                      {"bf16 + f8", "bfloat16"},
                                                      {"i64 + f16", "float16"},
                                                      {"i8 + i8", "int8"},
                                                      {"i8 + u8", "uint8"},
                                                      {"u32 + i64", "int64"},
                                                      {"u32 - 1", "uint32"},
                                                      {"i8 + 2**40", "int64"},
                                                      {"(i8 < 0) + u8", "uint8"},
                                                      {"i8 // 2", "int32"},
                                                      {"(i8 < 0) + (u8 < 9)", "bool"},
                                                      {"(i8 < 0) & 1", "bool"},
                                                      {"u8 << 8", "uint8"},
                                                      {"T.ceildiv(u8, T.uint8(4))", "uint8"},
                                                      {"T.max(f16, 0)", "float16"},
                                                      {"T.max(f16, 0.0)", "float32"},
                                                      {"T.exp(i8)", "float32"},
                                                      {"T.abs(i8)", "int8"},
                                                      {"f16 if i8 < 0 else 0", "float16"},
                                                      {"T.ceildiv(u8, 4)", "int32"},
                                                      {"T.int32(5) * 0.5", "float32"},
                                                      {"-f16", "float16"}};
  const std::string operands =
      "i8, u8, u32, i64 = T.int8(I[0]), T.uint8(I[0]), T.uint32(I[0]), T.int64(I[0])\n"
      "f8, f16, bf16 = T.float8_e4m3fn(x), T.float16(x), T.bfloat16(x)\n";
  for (const auto& [expression, type] : rules)
    EXPECT_THAT(statements(format("{}assert False, ({}).dtype", operands, expression)),
                HasSubstr(format("failed: {}\n", type)))
        << expression;
}

TEST(Trace, ALiteralThatDoesNotFitKeepsItsBits) {
  EXPECT_EQ(statements("I[0] = T.int8(I[0]) & 255"), "I[0] = int32(int8(I[0])) & 255");
}

TEST(Trace, TheLimitsOfTorchAreTheTypesOwn) {
  EXPECT_EQ(statements("I[0] = torch.finfo(torch.float8_e4m3fnuz).max\nI[1] = T.max_value('float8_e4m3fnuz')",
                       "import torch"),
            "I[0] = 240 I[1] = 448");
}

TEST(Trace, TheLimitsOfFloat8E4M3GoByItsNameOnEveryTarget) {
  const Source source = kernel_of("I[0] = T.max_value('float8_e4m3')\nI[1] = T.min_value('float8_e4m3')");
  for (const char* target : {"sm_90a", "gfx942"}) {
    EXPECT_THAT(ir::print(frontend::trace(source, "k", {}, Target::named(target)).program),
                AllOf(HasSubstr("I[0] = 448\n"), HasSubstr("I[1] = -448\n")))
        << target;
  }
}

TEST(Trace, TypesDoNotDependOnWhatTheSimplifierProves) {
  EXPECT_THAT(statements("z = b // 4\nassert False, (T.uint8(I[0]) << z).dtype"), HasSubstr("failed: int32\n"));
}

TEST(Trace, DTypesAreStrings) {
  EXPECT_EQ(statements("assert T.half == 'float16' and T.float16.startswith('float') and T.dtype(int) == T.int32\n"
                       "I[T.bfloat16.bytes] = tilelang.DataType('float32x4').lanes * T.int8.bits"),
            "I[2] = 32");
}

}  // namespace
}  // namespace tilert::test
