// `run`, `check` and `bench`.

#include <cstring>

#include "autotune/npy.h"
#include "cli/program.h"

namespace tilert::cli {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view kKernels = R"(
import tilelang
import tilelang.language as T

@tilelang.jit
def axpy(dtype="float32"):
    n = T.dynamic("n")

    @T.prim_func
    def main(X: T.Tensor((n,), dtype), Y: T.Tensor((n,), dtype), a: T.dtype(dtype)):
        with T.Kernel(T.ceildiv(n, 32), threads=32) as block:
            for i in T.Parallel(32):
                Y[block * 32 + i] += a * X[block * 32 + i]

    return main

@tilelang.jit
def transpose():
    @T.prim_func
    def main(X: T.StridedTensor((2, 3), (8, 1), "int32"), Y: T.Tensor((3, 2), "int32")):
        with T.Kernel(1, threads=32):
            for i, j in T.Parallel(2, 3):
                Y[j, i] = X[i, j]

    return main

@tilelang.jit
def last_of_a_terabyte():
    @T.prim_func
    def main(Pool: T.Tensor((2**20, 2**20), "int8"), Y: T.Tensor((1,), "int32")):
        with T.Kernel(1, threads=1):
            Y[0] = Pool[2**20 - 1, 2**20 - 1] + 7

    return main

@tilelang.jit
def asserts():
    @T.prim_func
    def main(X: T.Tensor((1,), "int32")):
        with T.Kernel(1, threads=1):
            T.device_assert(X[0] > 0, "must be positive")

    return main
)";

class Launching : public Program {
 protected:
  Launching() { scratch_.write("k.py", kKernels); }

  template <class Element>
  void save(std::string_view name, DType type, const std::vector<int64_t>& shape, const std::vector<Element>& values) {
    scratch_.write(name, autotune::npy_header(type, shape)
                             .append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Element)));
  }

  template <class Element>
  std::vector<Element> load(std::string_view name, DType type, const std::vector<int64_t>& shape) const {
    const autotune::Array array = autotune::read_npy(scratch_.path(name));
    EXPECT_EQ(array.type, type);
    EXPECT_EQ(array.shape, shape);
    std::vector<Element> values(array.bytes.size() / sizeof(Element));
    array.bytes.copy(reinterpret_cast<char*>(values.data()), array.bytes.size());
    return values;
  }
};

TEST_F(Launching, RunTakesDynamicSizesFromItsInputs) {
  save<float>("x.npy", kFloat32, {3}, {1, 2, 3});
  save<float>("y.npy", kFloat32, {3}, {10, 20, 30});
  for (const std::string device : {"auto", "cpu", "sim:sm_80"}) {
    output_of("run k.py:axpy --in X=x.npy --in Y=y.npy --arg a=-0.5 --out Y=z.npy --device " + device);
    EXPECT_THAT(load<float>("z.npy", kFloat32, {3}), ElementsAre(9.5, 19, 28.5)) << device;
  }
}

TEST_F(Launching, RunStartsTheOtherTensorsAsZeros) {
  output_of("run k.py:axpy --arg n=2 --arg a=3 --out Y=y.npy");
  EXPECT_THAT(load<float>("y.npy", kFloat32, {2}), ElementsAre(0, 0));
  output_of("run k.py:axpy --arg n=0 --arg a=3 --out Y=y.npy");
  EXPECT_THAT(load<float>("y.npy", kFloat32, {0}), ElementsAre());
}

TEST_F(Launching, RunDoesNotTouchThePagesOfZeros) {
  output_of("run k.py:last_of_a_terabyte --device cpu --out Y=y.npy");
  EXPECT_THAT(load<int32_t>("y.npy", kInt32, {1}), ElementsAre(7));
}

TEST_F(Launching, RunKeepsBFloat16AsFloat32) {
  save<float>("x.npy", kFloat32, {2}, {257, 259});  // Ties, which go to the even neighbour.
  output_of("run k.py:axpy -D dtype=bfloat16 --in X=x.npy --arg a=1 --out Y=y.npy");
  EXPECT_THAT(load<float>("y.npy", kFloat32, {2}), ElementsAre(256, 260));
}

TEST_F(Launching, RunKeepsEveryBitOfAnInt64) {
  constexpr int64_t kLarge = (int64_t{1} << 60) + 1;
  save<int64_t>("x.npy", kInt64, {1}, {kLarge});
  output_of("run k.py:axpy -D dtype=int64 --in X=x.npy --arg a=-3 --out Y=y.npy");
  EXPECT_THAT(load<int64_t>("y.npy", kInt64, {1}), ElementsAre(-3 * kLarge));
}

TEST_F(Launching, RunLaysADenseFileOutWithTheKernelsStrides) {
  save<int32_t>("x.npy", kInt32, {2, 3}, {1, 2, 3, 4, 5, 6});
  output_of("run k.py:transpose --in X=x.npy --out Y=y.npy --out X=back.npy");
  EXPECT_THAT(load<int32_t>("y.npy", kInt32, {3, 2}), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(load<int32_t>("back.npy", kInt32, {2, 3}), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST_F(Launching, RunNamesWhatIsWrongWithItsArguments) {
  save<float>("x.npy", kFloat32, {3}, {1, 2, 3});
  save<double>("wide.npy", kFloat64, {3}, {1, 2, 3});
  save<float>("lone.npy", kFloat32, {}, {1});
  const std::string run = "run k.py:axpy ";
  expect_failure(run + "--arg a=1", 1, "the dynamic size 'n' has no value");
  expect_failure(run + "--arg n=1", 1, "the scalar parameter 'a' has no value");
  expect_failure(run + "--arg a=1 --in x=x.npy", 1, "the kernel has no tensor 'x'");
  expect_failure(run + "--arg a=1 --in X=gone.npy", 1, "cannot read gone.npy");
  expect_failure(run + "--arg a=1 --in X=wide.npy", 1, "'X' has dtype float32, but wide.npy holds float64");
  expect_failure(run + "--arg a=1 --in X=lone.npy", 1, "'X' needs an array of rank 1, but lone.npy has shape ()");
  expect_failure(run + "--arg a=1 --arg n=4 --in X=x.npy", 1, "'X' must have shape (4,), but x.npy has shape (3,)");
  expect_failure(run + "--arg a=1 --arg n=1 --device tpu", 1, "tpu");
}

TEST_F(Launching, AFailedAssertionIsAnErrorAtItsLine) {
  expect_failure("run k.py:asserts --device cpu", 1, "k.py:41:13: error: ");
}

TEST_F(Launching, CheckPassesTheExampleOnEveryKindOfDevice) {
  for (const std::string device : {"cpu", "sim:sm_80", "sim:sm_90a"}) {
    EXPECT_EQ(output_of("check matmul.py -D N=72 -D K=200 --device " + device),
              "ok: matmul on " + device + " at M=136 matches the CPU's plain lowering\n");
  }
}

TEST_F(Launching, CheckFailsWhenTheResultsDiffer) {
  // The matrix instructions add in another order, which no tolerance at all will forgive.
  const Outcome outcome = tilert("check matmul.py -D N=64 -D K=4096 --arg M=64 --device sim:sm_80 --tolerance 0");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, ContainsRegex("note: C\\[[0-9]+, [0-9]+\\] is .* where the reference is"));
}

TEST_F(Launching, CheckOnASimulatorNamesAnAccessThatWouldCrashTheCpu) {
  scratch_.write("stray.py", R"(
import tilelang.language as T
@T.prim_func
def main(A: T.Tensor((32,), "int32")):
    with T.Kernel(1, threads=32):
        tile = T.alloc_shared((32,), "int32")
        T.clear(tile)
        A[T.get_thread_binding()] = tile[(A[T.get_thread_binding()] & 1) + (1 << 28)]
)");
  expect_failure("check stray.py --device sim:sm_90a", 1, "stray.py:8");
}

TEST_F(Launching, CheckWarnsWhenAMatchProvesLittle) {
  const Outcome outcome = tilert("check k.py:axpy --arg a=inf");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("so a match proves little"));
}

TEST_F(Launching, BenchSaysWhatItTimed) {
  EXPECT_THAT(output_of("bench k.py:axpy --device cpu --arg n=100"),
              ContainsRegex("^axpy on cpu at n=100\nmedian [0-9.]+ .?s .* \\([0-9]+ launches\\)\n$"));
}

TEST_F(Launching, NoAddressesAreMadeUp) {
  scratch_.write("table.py", R"(
import tilelang.language as T
@T.prim_func
def main(Table: T.Tensor((1,), T.ptr)):
    with T.Kernel(1, threads=1):
        T.make_tensor(Table[0], (1,), "int32")[0] = 1
)");
  for (const char* command : {"run", "check", "bench"})
    expect_failure(format("{} table.py --device cpu", command), 1, "hold the addresses of other tensors");
}

}  // namespace
}  // namespace tilert::cli
