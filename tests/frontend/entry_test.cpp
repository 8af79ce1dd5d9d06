// The styles in which a kernel is defined, and how parameters reach it.

#include "tracing.h"

namespace tilert::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr const char* kLazy = R"py(
@tilelang.jit(out_idx=[-1], pass_configs={tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True, "tl.unheard_of": 1})
def twice(n, tile=256, dtype="float32"):
    @T.prim_func
    def main(src: T.Tensor((n,), dtype), dst: "T.Tensor[n, dtype]"):
        with T.Kernel(T.ceildiv(n, tile)) as b:
            for i in T.Parallel(tile):
                dst[b * tile + i] = src[b * tile + i] * SCALE
    return main
SCALE = 2
)py";

constexpr const char* kEager = R"py(
@tilelang.jit
def shift(src, amount: T.float32, bias=None, tile: int = 64):
    n = T.const("length")
    src: T.Tensor[[n], T.float16]
    if bias is not None:
        bias: T.Tensor[[n], T.float16]
    low = T.empty((n,), T.float16)
    high = T.empty(n, 2, dtype=T.int8)
    with T.Kernel(T.ceildiv(n, tile), threads=(8, 4)) as b:
        low[b] = src[b] + amount + (0 if bias is None else bias[b])
    return high, low
)py";

/// What follows `decorators` and a factory's first line.
constexpr const char* kFactoryBody = R"py(
    @T.prim_func
    def main(A: T.Tensor((rows, columns))):
        with T.Kernel(1):
            T.clear(A)
    return main
)py";

TEST(Entry, Lazy) {
  EXPECT_EQ(outcome(source_of(kLazy), {{"n", "1000"}}), R"(program twice, fast_math=true {
  tensor src: float32[1000]
  output dst: float32[1000]
  kernel twice(tx, b, by, bz), grid=[4, 1, 1] {
    parallel i in [256] {
      dst[b * 256 + i] = src[b * 256 + i] * 2.0
    }
  }
}
)");
}

TEST(Entry, EagerOutputsFollowInTheOrderOfReturn) {
  EXPECT_THAT(outcome(source_of(kEager), {{"length", "100"}}), HasSubstr(R"(
  tensor src: float16[100]
  scalar amount: float32
  tensor bias: float16[100]
  output high: int8[100, 2]
  output low: float16[100]
  kernel shift(tx, b, by, bz), grid=[2, 1, 1], threads=32 {)"));
}

TEST(Entry, AnAnnotationTakesBackAParametersName) {
  EXPECT_THAT(outcome(source_of("@tilelang.jit\ndef k(K):\n K = 4\n K: T.Tensor(K)\n with T.Kernel(1): K[0] = 1")),
              HasSubstr("tensor K: float32[4]"));
}

TEST(Entry, ATensorGivenAsNoneIsLeftOut) {
  EXPECT_THAT(outcome(source_of(kEager), {{"length", "9"}, {"bias", "None"}}),
              AllOf(StartsWith("program"), Not(HasSubstr("bias"))));
}

TEST(Entry, AParameterIsAnExpressionInTheModuleOrABareWord) {
  EXPECT_THAT(outcome(source_of(kLazy), {{"n", "SCALE << 3"}, {"dtype", "bfloat16"}}), HasSubstr("bfloat16[16]"));
  EXPECT_THAT(outcome(source_of(kLazy), {{"n", "T.dynamic('m')"}, {"dtype", "T.half"}}), HasSubstr("float16[m]"));
  EXPECT_THAT(outcome(source_of(kEager), {{"length", "T.dynamic('m')"}}), HasSubstr("int8[m, 2]"));
  EXPECT_THAT(outcome(source_of(kLazy), {{"n", "8"}, {"SCALE", "5"}}), HasSubstr("* 5.0"));
}

TEST(Entry, AWrongParameterIsNamed) {
  EXPECT_THAT(outcome(source_of(kLazy)),
              AllOf(StartsWith("k.py:5:11: error: the compile-time parameter 'n' has no value"), HasSubstr("-D n=")));
  EXPECT_THAT(outcome(source_of(kEager)), StartsWith("k.py:6:9: error: the compile-time parameter 'length' has no"));
  EXPECT_THAT(outcome(source_of(kLazy), {{"n", "8"}, {"tiel", "4"}}),
              HasSubstr("no parameter 'tiel'; did you mean 'tile'?"));
  EXPECT_THAT(outcome(source_of(kLazy), {{"n", "8 +"}}),
              StartsWith("<parameter n>:1:4: error: expected an expression"));
  EXPECT_THAT(outcome(source_of(kEager), {{"length", "8"}, {"amount", "1"}}), HasSubstr("an argument of the launch"));
}

TEST(Entry, ParametersBindThroughFactoriesWrappersAndPartials) {
  const Source source = source_of(std::string(R"py(
import functools
def logged(f):
    @functools.wraps(f)
    def wrapper(*args, **kwargs):
        return f(*args, **kwargs)
    return wrapper
@functools.lru_cache(maxsize=8)
def outer(rows):
    @tilelang.jit
    def inner(columns):
        return plain(rows, columns)
    return inner
@logged
def plain(rows, columns=3):)py") + kFactoryBody +
                                  "narrow = functools.partial(plain, 7, columns=1)");
  EXPECT_THAT(outcome(source, {{"rows", "2"}, {"columns", "5"}}, "outer"), HasSubstr("A: float32[2, 5]"));
  EXPECT_THAT(outcome(source, {{"rows", "2"}}, "plain"), HasSubstr("A: float32[2, 3]"));
  EXPECT_THAT(outcome(source, {}, "narrow"), HasSubstr("A: float32[7, 1]"));
}

TEST(Entry, SeveralLaunchesShareAWorkspace) {
  EXPECT_THAT(outcome(source_of(R"py(
@T.prim_func
def both(A: T.StridedTensor((T.dynamic("n"),), (T.symbolic("step"),), "int8")):
    spare = T.alloc_global(A.shape, A.dtype)
    with T.Kernel(1):
        T.copy(A, spare)
    with T.Kernel(1):
        T.copy(spare, A)
)py")),
              AllOf(HasSubstr("tensor A: int8[n], strides=[step]"), HasSubstr("workspace spare: int8[n]"),
                    HasSubstr("kernel both("), HasSubstr("kernel both_1(")));
}

TEST(Entry, ASizeMayBeOnlyPartOfAnExtent) {
  EXPECT_THAT(
      outcome(source_of("n = T.dynamic('n')\n@T.prim_func\ndef k(A: T.Tensor(2 * n + 1)):\n with T.Kernel(n): pass")),
      HasSubstr("A: float32[n * 2 + 1]"));
}

TEST(Entry, ListedWithoutEvaluation) {
  const Source source = source_of(std::string(kLazy) + kEager + "import triton\n@triton.jit\ndef other(x): pass");
  const auto describe = [](const frontend::Entry& entry) {
    return format("{}:{}({})", entry.location.line, entry.name, join(entry.parameters, " ", [](const auto& each) {
                    return each.name + (each.default_value ? "=" + *each.default_value : "");
                  }));
  };
  EXPECT_EQ(join(frontend::list_entries(source), " ", describe),
            "5:twice(n tile=256 dtype=\"float32\") 15:shift(tile=64 length)");
  EXPECT_THAT(outcome(source), HasSubstr("its kernels are twice, shift"));
  EXPECT_THAT(outcome(source, {}, "twise"), HasSubstr("did you mean 'twice'?"));
  EXPECT_THAT(outcome(source_of("x = 1")), HasSubstr("defines no kernel"));
}

Source tuned(const std::string& configs) {
  return source_of(format(R"py(
from tilelang.autotuner import *
@autotune(configs={}, warmup=3, ref_prog=undefined_host_function)
@tilelang.jit
def tuned(rows, columns=None, name="x"):{})py",
                          configs, kFactoryBody));
}

std::vector<Parameters> configurations(const Source& source, const Parameters& parameters = {}) {
  return frontend::declared_configurations(source, "", parameters, Target::named("sm_90a"));
}

TEST(Autotune, ConfigurationsAreSpeltAsPython) {
  EXPECT_THAT(configurations(tuned("[dict(columns=c, name=T.half, pass_configs={}) for c in (4, 8)]")),
              ElementsAre(Parameters{{"columns", "4"}, {"name", "'float16'"}},
                          Parameters{{"columns", "8"}, {"name", "'float16'"}}));
  EXPECT_THAT(configurations(tuned("lambda rows, **rest: [{'columns': rows * 2}]"), {{"rows", "3"}}),
              ElementsAre(Parameters{{"columns", "6"}}));
  EXPECT_THAT(configurations(tuned("lambda name, **rest: [{'columns': len(name)}]"), {{"rows", "3"}}),
              ElementsAre(Parameters{{"columns", "1"}}));
  EXPECT_THAT(configurations(source_of(kLazy)), IsEmpty());
}

TEST(Autotune, UntunedTheFirstConfigurationFillsInWhatHasNoDefault) {
  EXPECT_THAT(outcome(tuned("[{'rows': 2, 'columns': 4}, {'rows': 3, 'columns': 8}]")), HasSubstr("A: float32[2, 4]"));
}

TEST(Autotune, ADefaultOfNoneStandsIfTheKernelCanUseIt) {
  const std::string start =
      "@tilelang.autotune(configs=[{'columns': 4}])\n@tilelang.jit\ndef k(rows=2, columns=None):\n";
  EXPECT_THAT(outcome(source_of(start + "    columns = columns or 9" + kFactoryBody)), HasSubstr("A: float32[2, 9]"));
}

TEST(Autotune, AFunctionThatRunsATunerStandsForItsKernel) {
  const Source source =
      source_of(format("from tilelang.autotuner import AutoTuner\ndef factory(rows, columns=None, name=''):{}"
                       "\ndef best():\n"
                       "    tuner = AutoTuner.from_kernel(factory, configs=[dict(rows=2, columns=4)])\n"
                       "    return tuner.set_compile_args(out_idx=[0]).set_profile_args(rtol=1).run(rep=2)",
                       kFactoryBody));
  EXPECT_THAT(outcome(source, {}, "best"), HasSubstr("output A: float32[2, 4]"));
  EXPECT_THAT(frontend::declared_configurations(source, "best", {}, Target::named("sm_90a")),
              ElementsAre(Parameters{{"columns", "4"}, {"rows", "2"}}));
}

TEST(Entry, TheDigestFollowsTokensAlone) {
  const auto digest = [](const char* text) { return frontend::token_digest({"k.py", text}); };
  EXPECT_EQ(digest("if a:\n  b = 1\n"), digest("# note\r\nif a :\r\n\r\n\tb=1  # more"));
  EXPECT_NE(digest("if a:\n  b\n  c\n"), digest("if a:\n  b\nc\n"));
  EXPECT_NE(digest("b = 1\n"), digest("b = 2\n"));
}

}  // namespace
}  // namespace tilert::test
