#include <gmock/gmock.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>

#include "device.h"

namespace tilert::device_test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

constexpr const char* kFile = "intrinsics.py";

Values small_integers(int64_t count) { return random_values(count, 3, 1); }

Values mapped(Values values, const std::function<double(double)>& function) {
  std::ranges::transform(values, values.begin(), function);
  return values;
}

/// Of 32 lanes with 8 elements each: the element of 32 rows of 8 that each is, or -1 past the form's matrices.
int64_t matrix_element(int64_t form, int64_t lane, int64_t slot) {
  if (slot / 2 >= 1 << form % 3) return -1;
  const int64_t along = lane % 4 * 2 + slot % 2;
  return slot / 2 * 64 + (form < 3 ? lane / 4 * 8 + along : along * 8 + lane / 4);
}

class Intrinsics : public DeviceTest {
 protected:
  void expect_wmma(int64_t m, int64_t n, int64_t k, const Type& type, const Type& sum, bool b_by_rows) const {
    const Product product(m, n, 2 * k, [&](int64_t count) {
      return mapped(small_integers(count), [&](double x) { return &type == &kUInt8 ? 60 * std::abs(x) : x; });
    });
    const Kernel kernel = compile(kFile, "wmma",
                                  {{"m", m},
                                   {"n", n},
                                   {"k", k},
                                   {"dtype", type},
                                   {"accum_dtype", sum},
                                   {"b_layout", b_by_rows ? "row_major" : "col_major"}});
    const Tensor c = output(sum, {m, n});
    kernel({input(type, {m, 2 * k}, product.a),
            b_by_rows ? input(type, {2 * k, n}, transposed(product.b, n, 2 * k)) : input(type, {n, 2 * k}, product.b),
            c});
    EXPECT_TRUE(c.holds(mapped(product.c, [](double x) { return x + 1; }))) << kernel.name();
  }

  void expect_offsets(const char* layout, const std::function<int64_t(int64_t, int64_t)>& offset) const {
    const Values x = tabulate(1024, std::identity());
    const Tensor y = output(kFloat32, {1024});
    compile(kFile, "raw_tile",
            {{"layout", layout}})({input(kFloat16, {32, 32}, x), input(kInt32, {1024}, tabulate(32, 32, offset)), y});
    EXPECT_TRUE(y.holds(x)) << layout;
  }
};

class PtxIntrinsics : public Intrinsics {};

TEST_P(PtxIntrinsics, WmmaMultipliesEachShapeAndType) {
  TILERT_NEEDS_SM(80);
  expect_wmma(16, 16, 16, kFloat16, kFloat32, true);
  expect_wmma(32, 8, 16, kFloat16, kFloat16, false);
  expect_wmma(8, 32, 16, kBFloat16, kFloat32, true);
  expect_wmma(16, 16, 8, kFloat32, kFloat32, false);
  expect_wmma(8, 32, 16, kInt8, kInt32, false);
  expect_wmma(32, 8, 16, kUInt8, kInt32, true);
}

TEST_P(Intrinsics, WmmaMultipliesDoublesAndNibbles) {
  for (const auto& [k, dtype, sum] : {std::tuple{4, "float64", "float64"}, {32, "int4", "int32"}}) {
    const Product product(8, 8, k, small_integers);
    const Tensor c = output(kInt32, {8, 8});
    compile(kFile, "small_wmma", {{"k", k}, {"dtype", dtype}, {"accum_dtype", sum}})(
        {input(kInt32, {8, k}, product.a), input(kInt32, {8, k}, product.b), c});
    EXPECT_TRUE(c.holds(product.c)) << dtype;
  }
}

TEST_P(Intrinsics, WmmaCountsDifferingBits) {
  const Values a = random_values(32, 2e9, 1);
  const Values b = random_values(32, 2e9, 1);
  const Values before = small_integers(64);
  const Tensor c = input(kInt32, {8, 8}, before);
  compile(kFile, "differing_bits")({input(kInt32, {8, 4}, a), input(kInt32, {8, 4}, b), c});
  EXPECT_TRUE(c.holds(tabulate(8, 8, [&](int64_t j, int64_t i) {
    double count = before[j * 8 + i];
    for (int64_t k = 0; k < 4; ++k)
      count += std::popcount<uint32_t>(static_cast<int32_t>(a[i * 4 + k]) ^ static_cast<int32_t>(b[j * 4 + k]));
    return count;
  })));
}

TEST_P(PtxIntrinsics, EveryFormOfLdmatrix) {
  TILERT_NEEDS_SM(75);
  const Tensor y = output(kFloat16, {6, 32, 8});
  compile(kFile, "load_matrices")({input(kFloat16, {32, 8}, tabulate(256, [](int64_t at) { return at + 1; })), y});
  EXPECT_TRUE(
      y.holds(tabulate(6, 256, [](int64_t form, int64_t at) { return matrix_element(form, at / 8, at % 8) + 1; })));
}

TEST_P(Intrinsics, NumberedBarriersWaitForCopies) {
  TILERT_NEEDS_SM(80);
  const Values x = small_integers(128);
  const Tensor y = output(kFloat32, {128});
  compile(kFile, "numbered_barriers")({input(kFloat32, {128}, x), y});
  EXPECT_TRUE(y.holds(tabulate(128, [&](int64_t i) { return i < 28 ? 0 : x[127 - i]; })));
}

TEST_P(PtxIntrinsics, StorageSyncOrdersEachScope) {
  const Tensor y = output(kInt32, {3, 2, 64});
  compile(kFile, "storage_sync")({input(kInt32, {2, 64}, tabulate(128, std::identity())), y});
  EXPECT_TRUE(y.holds(tabulate(3, 128, [](int64_t scope, int64_t at) { return at ^ ((32 << scope) - 1); })));
}

TEST_P(Intrinsics, ActiveMaskNamesTheLanesInABranch) {
  const Tensor y = output(kInt32, {2, 40});
  compile(kFile, "active_lanes")({y});
  const Values masks = y.read();
  for (int64_t at = 0; at < std::ssize(masks); ++at) {
    const int64_t thread = at % 40;
    const int64_t step = at < 40 ? 1 : 3;
    uint32_t arrived = 0;
    for (int64_t other = 0; other < 40 && thread % step == 0; other += step)
      arrived |= other / 32 == thread / 32 ? 1U << other % 32 : 0;
    // A GPU may run those lanes in several turns.
    const auto mask = static_cast<uint32_t>(static_cast<int32_t>(masks[at]));
    EXPECT_EQ(mask, on_gpu() ? (mask | 1U << thread % 32) & arrived : arrived) << "thread " << thread;
  }
}

TEST_P(Intrinsics, AllReducesJoinRunsOfThreads) {
  const Values x = random_values(192, 100, 1);
  for (const auto [threads, scale, offset] :
       {std::array<int64_t, 3>{8, 2, 0}, {64, 4, 64}, {96, 1, 0}, {24, 5, 0}, {16, 1, 16}, {4, 4, 0}}) {
    const Tensor y = output(kFloat32, {3, 192});
    const Kernel kernel = compile(kFile, "allreduce", {{"threads", threads}, {"scale", scale}, {"offset", offset}});
    kernel({input(kFloat32, {192}, x), y});
    const auto expected = [&, threads = threads, scale = scale, offset = offset](int64_t kind, int64_t thread) {
      if (thread < offset) return 0.0;
      const int64_t first = thread - (thread - offset) % threads;
      double total = kind == 0 ? 0 : x[thread];
      for (int64_t other = first + (thread - first) % scale; other < first + threads; other += scale)
        total = std::array{total + x[other], std::max(total, x[other]), std::min(total, x[other])}.at(kind);
      return total;
    };
    EXPECT_TRUE(y.holds(tabulate(3, 192, expected))) << kernel.name();
  }
}

double e4m3_value(double code) {
  const auto bits = static_cast<int>(code);
  const int exponent = bits >> 3 & 15;
  return (bits >= 128 ? -1 : 1) * std::ldexp((exponent > 0 ? 8 : 0) + bits % 8, std::max(exponent, 1) - 10);
}

/// The nearest finite value, and of two the even one.
double e4m3_code(double value) {
  int best = 0;
  for (int code = 1; code < 127; ++code) {
    const double gain = std::abs(e4m3_value(best) - std::abs(value)) - std::abs(e4m3_value(code) - std::abs(value));
    if (gain > 0 || (gain == 0 && code % 2 == 0)) best = code;
  }
  return best + (std::signbit(value) ? 128 : 0);
}

TEST_P(Intrinsics, Fp8ArithmeticRoundsAndSaturates) {
  const Values codes = tabulate(256, [](int64_t i) { return i % 128 == 127 ? 1 : i; });
  const Values x = mapped(codes, e4m3_value);
  const Tensor y = output(kUInt8, {4, 256});
  compile(kFile, "fp8_bytes")({input(kUInt8, {256}, codes), y});
  EXPECT_TRUE(y.holds(tabulate(4, 256, [&](int64_t row, int64_t i) {
    return e4m3_code(std::array{x[i] + x[255 - i], x[i] - 1, x[i] * x[i], x[i] * x[i]}.at(row));
  })));
}

TEST_P(Intrinsics, RetEndsTheThread) {
  const Tensor y = output(kInt32, {64});
  compile(kFile, "early_return")({y});
  EXPECT_TRUE(y.holds(tabulate(64, [](int64_t i) { return i % 3 == 0 ? 1 : 2; })));
}

TEST_P(Intrinsics, ATilesElementsLieWhereItsLayoutSays) {
  expect_offsets("None", [](int64_t i, int64_t j) { return i * 32 + j; });
  expect_offsets("hardware", [](int64_t i, int64_t j) { return i * 32 + ((j / 8) ^ (i % 8 / 2)) * 8 + j % 8; });
  expect_offsets("padded", [](int64_t i, int64_t j) { return i * 40 + j; });
  expect_offsets("transposed", [](int64_t i, int64_t j) { return j * 32 + i; });
  expect_offsets("volta", [](int64_t i, int64_t j) {
    return 128 * (j / 4) + 64 * (i / 16) + 16 * (i % 4) + 8 * ((i >> 4 ^ i >> 3 ^ j >> 4) & 1) +
           4 * ((i >> 2 ^ j >> 3) & 1) + j % 4;
  });
}

TEST_P(Intrinsics, LayoutsChangeNoResult) {
  const Product product(32, 32, 64, small_integers);
  for (const char* layout : {"hardware", "padded", "volta"}) {
    const Tensor c = output(kFloat32, {32, 32});
    compile(kFile, "annotated",
            {{"layout", layout}})({input(kFloat16, {32, 64}, product.a), input(kFloat16, {32, 64}, product.b), c});
    EXPECT_TRUE(c.holds(transposed(product.c, 32, 32))) << layout;
  }
}

TEST_P(Intrinsics, WorkspaceCallsUseTheLaunchsWorkspace) {
  const Values x = small_integers(70);
  const Tensor y = output(kFloat32, {70});
  const Kernel kernel = compile(kFile, "through_workspace");
  kernel({input(kFloat32, {70}, x), y}, {{"n", 70}});
  EXPECT_TRUE(y.holds({x.rbegin(), x.rend()}));
  EXPECT_TRUE(failure_of([&] { kernel({input(kFloat32, {70}, x), y}); }));
}

TEST_P(PtxIntrinsics, ProfiledRegionsReportTheirCycles) {
  const Tensor x = input(kFloat32, {2, 64}, Values(128));
  const Kernel kernel = compile(kFile, "profiled");
  testing::internal::CaptureStdout();
  kernel({x});
  const std::string report = testing::internal::GetCapturedStdout();
  EXPECT_TRUE(x.holds(Values(128, 5)));
  EXPECT_EQ(std::ranges::count(report, '\n'), 4) << report;
  EXPECT_THAT(report, ContainsRegex("region 1, warp 0: [1-9][0-9]* cycles in 1 runs"));
  EXPECT_THAT(report, ContainsRegex("region 2, warp 1: [1-9][0-9]* cycles in 5 runs"));
}

TEST_P(PtxIntrinsics, TheExampleByMmaSync) {
  TILERT_NEEDS_SM(80);
  const Product product(130, 136, 200, small_integers);
  const Tensor c = output(kFloat16, {130, 136});
  compile("gemm_mma.py", "gemm_mma", {{"N", 136}, {"K", 200}})(
      {input(kFloat16, {130, 200}, product.a), input(kFloat16, {136, 200}, product.b), c});
  EXPECT_TRUE(c.holds(product.c));
}

TILERT_TEST_ON_EVERY_DEVICE(Intrinsics);
TILERT_TEST_ON_NVIDIA(Intrinsics);
TILERT_TEST_ON_AMD(Intrinsics, "sim:gfx942");
TILERT_TEST_ON_EVERY_DEVICE(PtxIntrinsics);
TILERT_TEST_ON_NVIDIA(PtxIntrinsics);

class MatrixStores : public HopperTest {};

TEST_P(MatrixStores, EveryFormOfStmatrix) {
  Values expected(size_t{6} * 256);
  for (int64_t at = 0; at < std::ssize(expected); ++at) {
    const int64_t element = matrix_element(at / 256, at / 8 % 32, at % 8);
    if (element >= 0) expected[at / 256 * 256 + element] = static_cast<double>(at % 256 + 1);
  }
  const Tensor y = output(kFloat16, {6, 32, 8});
  compile(kFile, "store_matrices")({input(kFloat16, {32, 8}, tabulate(256, [](int64_t at) { return at + 1; })), y});
  EXPECT_TRUE(y.holds(expected));
}

TILERT_TEST_ON(MatrixStores, "cpu", "sim:sm_90a", "cuda:0");
TILERT_TEST_ON_NVIDIA(MatrixStores);

class WgmmaByHand : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (!IsSkipped() && target() != "sm_90a") GTEST_SKIP() << "it needs sm_90a";
  }

  void expect_product(const Type& type, const Type& sum, int width, bool negates, const char* mistake = "None") const {
    const auto k = static_cast<int64_t>(128 / type.bytes());
    const Product product(64, 32, k, small_integers);
    const Kernel kernel =
        compile("wgmma.py", "from_tiles",
                {{"dtype", type}, {"accum_dtype", sum}, {"width", width}, {"negates", negates}, {"mistake", mistake}});
    const Tensor c = output(sum, {64, 32});
    kernel({input(type, {64, k}, product.a), input(type, {32, k}, product.b), c});
    EXPECT_TRUE(c.holds(mapped(product.c, [=](double x) { return negates ? -x : x; }))) << kernel.name();
  }
};

TEST_P(WgmmaByHand, EachSwizzleAndType) {
  expect_product(kFloat16, kFloat32, 128, false);
  expect_product(kBFloat16, kFloat32, 64, true);
  expect_product(kFloat16, kFloat16, 32, false);
  expect_product(kFloat32, kFloat32, 128, true);
  expect_product(kInt8, kInt32, 64, false);
}

TEST_P(WgmmaByHand, FloatsOfEightBits) {
  const Product product(64, 32, 128, small_integers);
  for (const char* dtype : {"float8_e4m3fn", "float8_e5m2"}) {
    const Tensor c = output(kFloat32, {64, 32});
    compile("wgmma.py", "from_tiles",
            {{"dtype", dtype}, {"accum_dtype", kFloat32}, {"width", 128}, {"passed_as", kFloat16}})(
        {input(kFloat16, {64, 128}, product.a), input(kFloat16, {32, 128}, product.b), c});
    EXPECT_TRUE(c.holds(product.c)) << dtype;
  }
}

TEST_P(WgmmaByHand, AInRegistersAndBAlongN) {
  const Product product(64, 128, 32, small_integers);
  const Tensor c = output(kFloat32, {64, 128});
  compile("wgmma.py", "from_registers")(
      {input(kFloat16, {64, 32}, product.a), input(kFloat16, {32, 128}, transposed(product.b, 128, 32)), c});
  EXPECT_TRUE(c.holds(product.c));
}

TEST_P(WgmmaByHand, ThroughALayoutOfTheKernelsOwn) {
  const Product product(64, 16, 64, small_integers);
  const Tensor c = output(kFloat32, {64, 16});
  compile("wgmma.py",
          "through_own_layout")({input(kFloat16, {64, 64}, product.a), input(kFloat16, {16, 64}, product.b), c});
  EXPECT_TRUE(c.holds(product.c));
}

TEST_P(WgmmaByHand, TheExample) {
  const Product product(130, 264, 328, small_integers);
  const Kernel kernel = compile("gemm_wgmma.py", "gemm_wgmma", {{"N", 264}, {"K", 328}});
  for (const int64_t misalignment : {0, 1}) {
    const Tensor c = output(kFloat16, {130, 264}, misalignment);
    kernel({input(kFloat16, {130, 328}, product.a, misalignment), input(kFloat16, {264, 328}, product.b), c});
    EXPECT_TRUE(c.holds(product.c)) << misalignment;
  }
}

TILERT_TEST_ON(WgmmaByHand, "sim:sm_90a", "cuda:0");

class WgmmaMistakes : public WgmmaByHand {};

TEST_P(WgmmaMistakes, AreFoundByTheSimulator) {
  const auto message = [&](const char* mistake) {
    return failure_of([&] { expect_product(kFloat16, kFloat32, 128, false, mistake); }).value().message;
  };
  EXPECT_THAT(message("'no fence'"), HasSubstr("must follow a wgmma.fence"));
  EXPECT_THAT(message("'no wait'"), HasSubstr("registers that a wgmma still owns"));
}

TILERT_TEST_ON(WgmmaMistakes, "sim:sm_90a");

float scaled(float x, int8_t factor) { return x * static_cast<float>(factor); }

/// Adds an integer, a real and the float at an address, and fails if the first has reached the last argument.
int32_t sum_of(void* user_data, const tilert_packed_value* arguments, size_t count, tilert_packed_value* result) {
  if (count != 4 || arguments[0].kind != TILERT_PACKED_INTEGER || arguments[1].kind != TILERT_PACKED_REAL ||
      arguments[2].kind != TILERT_PACKED_ADDRESS || arguments[0].integer >= arguments[3].integer)
    return 1;
  const double sum = static_cast<double>(arguments[0].integer) + arguments[1].real +
                     *static_cast<const float*>(arguments[2].address) + *static_cast<const double*>(user_data);
  if (result->kind == TILERT_PACKED_REAL) result->real = sum;
  if (result->kind == TILERT_PACKED_INTEGER) result->integer = static_cast<int64_t>(sum);
  return 0;
}

class HostCalls : public DeviceTest {};

TEST_P(HostCalls, ReachWhatIsRegistered) {
  const auto own_device = own(tilert_device_release, tilert_device_open, GetParam().c_str(), nullptr);
  const Values values = small_integers(8);
  Tensor x(own_device.get(), kFloat32, {8});
  x.write(values);
  const Tensor y(own_device.get(), kFloat32, {3, 8});
  const Kernel kernel(own_device.get(), kFile, "host_calls", {}, 0);
  const auto run = [&](int64_t limit) { kernel({x, y, {.kind = TILERT_ARGUMENT_INTEGER, .integer = limit}}); };

  const Failure missing = failure_of([&] { run(8); }).value();
  EXPECT_EQ(missing.code, TILERT_ERROR_NOT_FOUND);
  EXPECT_EQ(missing.line, line_of(kFile, "\"scaled\""));

  const auto add_scaled = [&] {
    check(tilert_device_register_extern(own_device.get(), "scaled", reinterpret_cast<tilert_extern_function>(scaled)));
  };
  double bias = 100;
  add_scaled();
  check(tilert_device_register_packed(own_device.get(), "sum_of", sum_of, &bias));
  run(8);
  EXPECT_TRUE(y.holds(tabulate(3, 8, [&](int64_t row, int64_t i) {
    const auto index = static_cast<double>(i);
    return std::array{-index * values[i], index + values[i] + values[7 - i] + bias, 3 + values[0] + bias}.at(row);
  })));

  const Failure refused = failure_of([&] { run(7); }).value();
  EXPECT_EQ(refused.code, TILERT_ERROR_KERNEL_FAULT);
  EXPECT_EQ(refused.line, line_of(kFile, "# refused"));
  EXPECT_THAT(failure_of(add_scaled).value().message, HasSubstr("already has a function 'scaled'"));
}

TEST_P(HostCalls, AnIterationCallsOnce) {
  static int32_t issued = 0;
  issued = 0;
  int32_t (*next_ticket)() = [] { return issued++; };
  check(tilert_device_register_extern(device(), "next_ticket", reinterpret_cast<tilert_extern_function>(next_ticket)));
  const Tensor y = output(kInt32, {8});
  compile(kFile, "tickets")({y});
  EXPECT_TRUE(std::ranges::is_permutation(y.read(), tabulate(8, std::identity())));
  EXPECT_EQ(issued, 8);
}

TILERT_TEST_ON(HostCalls, "cpu", "sim:sm_90a");

}  // namespace
}  // namespace tilert::device_test
