// The kernels under kernels/cases. Each one's docstring gives its inputs, its result and the fault that it guards
// against.

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "device.h"

namespace tilert::device_test {
namespace {

using testing::HasSubstr;

class Cases : public DeviceTest {
 protected:
  Kernel compile_case(const std::string& name) const { return compile(name + ".py", "kernel"); }
};

double sum(const Values& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

TEST_P(Cases, AtomicAddWithRepeatingDestinations) {
  const auto x = [](int64_t b, int64_t i) { return (b + i) % 3 + i % 2; };
  const Tensor runs = input(kFloat32, {64}, tabulate(64, std::identity()));
  const Tensor all = input(kFloat32, {4}, {5, 6, 7, 8});
  compile_case("atomic_add_with_repeating_destinations")({input(kFloat32, {3, 256}, tabulate(3, 256, x)), runs, all});
  EXPECT_TRUE(runs.holds(tabulate(
      64, [&](int64_t q) { return q + sum(tabulate(3, 4, [&](int64_t b, int64_t i) { return x(b, 4 * q + i); })); })));
  EXPECT_TRUE(all.holds({5 + sum(tabulate(3, 256, x)), 6, 7, 8}));
}

TEST_P(Cases, BarrierAfterSharedAtomics) {
  const Values keys = tabulate(1024, [](int64_t i) { return (i * i + i / 3) % 128; });
  const Kernel kernel = compile_case("barrier_after_shared_atomics");
  for (int repeat = on_gpu() ? 100 : 1; repeat > 0; --repeat) {
    const Tensor tally = output(kInt32, {128});
    kernel({input(kInt32, {1024}, keys), tally});
    ASSERT_TRUE(tally.holds(tabulate(128, [&](int64_t b) { return std::ranges::count(keys, 127 - b); })));
  }
}

TEST_P(Cases, CopyFromUnalignedStart) {
  const Values starts{0, 1, 262, 515};
  const Kernel kernel = compile_case("copy_from_unaligned_start");
  for (const int64_t offset : {0, 1}) {
    const Tensor rows = input(kFloat16, {4, 257}, Values(4UL * 257, -1));
    kernel({input(kFloat16, {1024}, tabulate(1024, std::identity()), offset), input(kInt32, {4}, starts), rows});
    EXPECT_TRUE(rows.holds(tabulate(4, 257, [&](int64_t s, int64_t j) { return j == 0 ? -1 : starts[s] + j - 1; })));
  }
}

TEST_P(Cases, FloorDivisionOfNegativeValues) {
  const Values numerators = tabulate(64, [](int64_t i) { return i - 32; });
  const Values denominators = tabulate(64, [](int64_t i) { return Values{3, -3, 8, -5, 7}[i % 5]; });
  const Tensor quotients = output(kInt32, {64});
  const Tensor remainders = output(kInt32, {64});
  const Tensor picks = output(kInt32, {64});
  compile_case("floor_division_of_negative_values")(
      {input(kInt32, {64}, numerators), input(kInt32, {64}, denominators),
       input(kInt32, {12}, tabulate(12, [](int64_t s) { return 100 + s; })), quotients, remainders, picks});
  const auto quotient = [&](int64_t i) { return std::floor(numerators[i] / denominators[i]); };
  EXPECT_TRUE(quotients.holds(tabulate(64, quotient)));
  EXPECT_TRUE(remainders.holds(tabulate(64, [&](int64_t i) { return numerators[i] - quotient(i) * denominators[i]; })));
  EXPECT_TRUE(picks.holds(tabulate(64, [](int64_t i) { return 100 + (i + 3) % 12 + 1000 * ((i + 3) / 12 - 2); })));
}

TEST_P(Cases, Fp8E4m3EveryCodeAndTie) {
  const auto value = [](int64_t code) -> double {
    const int exponent = static_cast<int>(code >> 3 & 15);
    const double mantissa = code & 7;
    if (exponent == 15 && mantissa == 7) return NAN;
    return (code < 128 ? 1 : -1) * (exponent == 0 ? mantissa / 512 : std::ldexp(8 + mantissa, exponent - 10));
  };
  const Tensor wide = input(kFloat32, {256}, Values(256, -999));
  const Tensor narrow = output(kUInt8, {126});
  compile_case("fp8_e4m3_every_code_and_tie")(
      {input(kUInt8, {256}, tabulate(256, std::identity())),
       input(kFloat32, {126}, tabulate(126, [&](int64_t c) { return (value(c) + value(c + 1)) / 2; })), wide, narrow});
  EXPECT_TRUE(wide.holds(tabulate(256, value)));
  EXPECT_TRUE(std::signbit(wide.read()[128]));
  EXPECT_TRUE(narrow.holds(tabulate(126, [](int64_t c) { return c + c % 2; })));
}

TEST_P(Cases, FragmentWiderThanBlockNotAMultiple) {
  const auto x = [](int64_t r, int64_t j) { return (7 * r + j) % 23 - 11; };
  const auto gain = [](int64_t j) { return j % 4 + 1; };
  const Tensor y = output(kFloat32, {3, 151});
  compile_case("fragment_wider_than_block_not_a_multiple")(
      {input(kFloat32, {3, 151}, tabulate(3, 151, x)), input(kFloat32, {151}, tabulate(151, gain)), y});
  EXPECT_TRUE(y.holds(tabulate(3, 151, [&](int64_t r, int64_t j) { return x(r, j) * gain(j) + r; })));
}

TEST_P(Cases, GemmRaggedKTailOfOne) {
  const auto a = [](int64_t i, int64_t k) { return (3 * i + 5 * k) % 7 - 3; };
  const auto b = [](int64_t k, int64_t j) { return (2 * k + 3 * j) % 5 - 1; };
  const Tensor c = output(kFloat32, {70, 40});
  compile_case("gemm_ragged_k_tail_of_one")(
      {input(kFloat16, {70, 65}, tabulate(70, 65, a)), input(kFloat16, {65, 40}, tabulate(65, 40, b)), c});
  EXPECT_TRUE(c.holds(tabulate(
      70, 40, [&](int64_t i, int64_t j) { return sum(tabulate(65, [&](int64_t k) { return a(i, k) * b(k, j); })); })));
}

TEST_P(Cases, MaskedSoftmaxWithNanOutsideWindow) {
  const auto in_window = [](int64_t r, int64_t j, double inside) { return 7 * r <= j && j < 9 * r ? inside : NAN; };
  const auto score = [&](int64_t r, int64_t j) { return in_window(r, j, (5 * j + r) % 11 - 200); };
  const auto value = [&](int64_t r, int64_t j) { return in_window(r, j, j % 6 - 2); };
  const Tensor means = output(kFloat32, {8});
  compile_case("masked_softmax_with_nan_outside_window")(
      {input(kInt32, {8}, tabulate(8, [](int64_t r) { return 7 * r; })),
       input(kInt32, {8}, tabulate(8, [](int64_t r) { return 9 * r; })),
       input(kFloat32, {8, 64}, tabulate(8, 64, score)), input(kFloat32, {8, 64}, tabulate(8, 64, value)), means});
  const auto mean = [&](int64_t r) {
    const Values weights = softmax_of_rows(tabulate(2 * r, [&](int64_t j) { return score(r, 7 * r + j); }), 2 * r);
    return sum(tabulate(2 * r, [&](int64_t j) { return weights[j] * value(r, 7 * r + j); }));
  };
  EXPECT_TRUE(means.holds(tabulate(8, mean), 1e-5));
}

TEST_P(Cases, PageOffsetBeyondInt32) {
  const Shape pool_shape{65540, 65536};
  const auto pool_memory = allocate(device(), pool_shape[0] * pool_shape[1]);
  const tilert_tensor pool = describe_tensor(device(), pool_memory.get(), kInt8, pool_shape);
  const Values pages{3, 32771, 65539};
  const Values source = tabulate(3, 64, [](int64_t p, int64_t j) { return 40 * p + j - 70; });
  const Tensor back = output(kInt8, {3, 64});
  compile_case("page_offset_beyond_int32")(
      {input(kInt32, {3}, pages), input(kInt8, {3, 64}, source), {.tensor = &pool}, back});
  EXPECT_TRUE(back.holds(source));

  std::vector<int8_t> stored(source.size());
  for (size_t p = 0; p < pages.size(); ++p) {
    const std::byte* page = pool_memory.get() + static_cast<int64_t>(pages[p]) * pool_shape[1];
    check(tilert_device_copy(device(), &stored[p * 64], page, 64, 0));
  }
  EXPECT_EQ(Values(stored.begin(), stored.end()), source);
}

TEST_P(Cases, PipelineBodyUnderLoadedCondition) {
  const std::vector<int> bits{6, 3, 0, 7, 1, 4, 2};
  const auto x = [](int64_t t, int64_t j) { return (j % 5 + 1) << t; };
  const Tensor y = output(kFloat32, {4, 128});
  compile_case("pipeline_body_under_loaded_condition")(
      {input(kInt32, {7}, {bits.begin(), bits.end()}), input(kFloat32, {7, 128}, tabulate(7, 128, x)), y});
  EXPECT_TRUE(y.holds(tabulate(4, 128, [&](int64_t g, int64_t j) {
    return sum(tabulate(7, [&](int64_t t) { return (bits[t] >> g & 1) * x(t, j); }));
  })));
}

TEST_P(Cases, PipelineFewerTripsThanStages) {
  const std::vector<int> trips{0, 1, 2, 3, 4, 6};
  const auto x = [](int64_t s, int64_t t, int64_t j) { return (s + 3 * t + j) % 9 + 1; };
  const Values tiles = tabulate(36, 128, [&](int64_t tile, int64_t j) { return x(tile / 6, tile % 6, j); });
  const Tensor y = output(kFloat32, {6, 128});
  compile_case("pipeline_fewer_trips_than_stages")(
      {input(kInt32, {6}, {trips.begin(), trips.end()}), input(kFloat32, {6, 6, 128}, tiles), y});
  EXPECT_TRUE(y.holds(tabulate(6, 128, [&](int64_t s, int64_t j) {
    return sum(tabulate(trips[s], [&](int64_t t) { return x(s, t, j) * (t + 1) + 1; }));
  })));
}

TEST_P(Cases, PipelineReadsTileBeforeRefill) {
  const auto x = [](int64_t t, int64_t j) { return t < 0 ? -j : (t + 1) * (t + 1) * 10 + j % 7; };
  const Tensor y = output(kInt32, {6, 64});
  compile_case("pipeline_reads_tile_before_refill")(
      {input(kInt32, {64}, tabulate(64, std::negate())), input(kInt32, {6, 64}, tabulate(6, 64, x)), y});
  EXPECT_TRUE(y.holds(tabulate(6, 64, [&](int64_t t, int64_t j) { return x(t, j) - x(t - 1, j); })));
}

TEST_P(Cases, ReduceOver96Threads) {
  const auto x = [](int64_t r, int64_t j) { return j == 32 * r + 29 ? -1 : -(j + 2 + r); };
  const Tensor sums = output(kFloat32, {3});
  const Tensor peaks = output(kFloat32, {3});
  compile_case("reduce_over_96_threads")({input(kFloat32, {3, 96}, tabulate(3, 96, x)), sums, peaks});
  EXPECT_TRUE(sums.holds(tabulate(3, [&](int64_t r) { return sum(tabulate(96, std::bind_front(x, r))); })));
  EXPECT_TRUE(peaks.holds({-1, -1, -1}));
}

TEST_P(Cases, RejectGemmTileOfRuntimeSize) {
  const std::string name = "reject_gemm_tile_of_runtime_size";
  const std::optional<Failure> failure = failure_of([&] { compile_case(name); });
  ASSERT_TRUE(failure);
  EXPECT_EQ(failure->code, TILERT_ERROR_COMPILE);
  EXPECT_EQ(failure->line, line_of(name + ".py", "act = "));
  EXPECT_THAT(failure->message, testing::ContainsRegex("error: [^\n]*tokens"));
  EXPECT_THAT(failure->message, HasSubstr("compile-time constant"));
  EXPECT_NO_THROW(compile_case("reduce_over_96_threads"));
}

TILERT_TEST_ON_EVERY_DEVICE(Cases);
TILERT_TEST_ON_NVIDIA(Cases, "sim:sm_70", "sim:sm_75", "sim:sm_86", "sim:sm_89", "sim:sm_100a", "sim:sm_120a");
TILERT_TEST_ON_AMD(Cases, "sim:gfx90a", "sim:gfx942", "sim:gfx950", "sim:gfx1100", "sim:gfx1201");

}  // namespace
}  // namespace tilert::device_test
