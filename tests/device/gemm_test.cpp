// Unless a test says otherwise, inputs are multiples of 1/16 up to 1. Every partial sum is then exact in float32, in
// any order, and a result must equal the float64 reference rounded once.

#include <array>

#include "device.h"

namespace tilert::device_test {
namespace {

struct Extents {
  int64_t m;
  int64_t n;
  int64_t k;
};

/// How the tensors of a product are stored.
struct Storage {
  const Type* input = &kFloat16;
  const Type* output = &kFloat32;
  bool transpose_a = false;
  bool transpose_b = true;
  std::array<int64_t, 3> offsets{};
};

struct Tiling {
  int block_m;
  int block_n;
  int block_k;
  int stages;
  int threads;
  Defines more;
};

class Gemm : public DeviceTest {
 protected:
  Kernel compile_gemm(const Storage& storage, Defines defines = {}, uint64_t flags = 0) const {
    defines.insert({{"dtype", *storage.input},
                    {"out_dtype", *storage.output},
                    {"transpose_A", storage.transpose_a},
                    {"transpose_B", storage.transpose_b}});
    return compile("gemm.py", "gemm", defines, flags);
  }

  Tensor multiply(const Kernel& kernel, const Storage& storage, Extents extents, const Product& product) const {
    const auto [m, n, k] = extents;
    const auto operand = [&](const Values& values, int64_t rows, bool k_is_last, int64_t offset) {
      return k_is_last ? input(*storage.input, {rows, extents.k}, values, offset)
                       : input(*storage.input, {extents.k, rows}, transposed(values, rows, extents.k), offset);
    };
    Tensor c = output(*storage.output, {m, n}, storage.offsets[2]);
    kernel({operand(product.a, m, !storage.transpose_a, storage.offsets[0]),
            operand(product.b, n, storage.transpose_b, storage.offsets[1]), c});
    return c;
  }

  void expect_exact(const Kernel& kernel, const Storage& storage, const std::vector<Extents>& all, double limit = 1,
                    double step = 1.0 / 16) const {
    for (const Extents extents : all) {
      const auto [m, n, k] = extents;
      const Product product(m, n, k, [&](int64_t count) { return random_values(count, limit, step); });
      EXPECT_TRUE(multiply(kernel, storage, extents, product).holds(rounded(product.c, *storage.output)))
          << kernel.name() << " at M=" << m << " N=" << n << " K=" << k;
    }
  }

  /// Extents of 1, 17, 1000 and 4104 in each place. Multiples of 8 keep rows aligned, and the others do not.
  static std::vector<Extents> every_extent() {
    std::vector<Extents> all{{1, 1, 1}, {17, 17, 17}, {8, 8, 8}, {256, 256, 128}, {129, 127, 65}};
    for (const int64_t extent : {1, 17, 1000, 4104})
      all.insert(all.end(), {{extent, 24, 40}, {40, extent, 24}, {24, 40, extent}});
    if (!on_simulator()) all.insert(all.end(), {{1000, 1000, 1000}, {17, 4104, 1000}, {1000, 1, 4104}});
    if (on_gpu()) all.insert(all.end(), {{4104, 4104, 4104}, {4104, 1000, 17}, {1001, 4103, 999}});
    return all;
  }

  /// More steps than any pipeline has stages and fewer, on aligned rows; then on unaligned ones.
  static std::vector<Extents> ragged_extents() {
    std::vector<Extents> all{{264, 136, 712}, {72, 264, 24}, {67, 35, 131}};
    if (on_gpu()) all.push_back({2056, 2312, 1000});
    return all;
  }

  void expect_every_extent(bool transpose_a, bool transpose_b) const {
    for (const Type* type : {&kFloat16, &kBFloat16}) {
      const Storage storage{type, type, transpose_a, transpose_b};
      expect_exact(compile_gemm(storage), storage, every_extent());
    }
  }

  /// Each tiling is given another of the four transposes, and each pass over them another type.
  void expect_tilings(const std::vector<Tiling>& tilings) const {
    for (size_t i = 0; i < tilings.size(); ++i) {
      auto [block_m, block_n, block_k, stages, threads, defines] = tilings[i];
      const bool has_99_kib = target() == "sm_86" || target() == "sm_89" || target() == "sm_120a";
      if (has_99_kib && (block_m + block_n) * block_k * 2 * stages > 99 * 1024) continue;
      defines.insert(
          {{"block_M", block_m}, {"block_N", block_n}, {"block_K", block_k}, {"stages", stages}, {"threads", threads}});
      const Type* type = i / 4 % 2 == 0 ? &kBFloat16 : &kFloat16;
      const Storage storage{type, i % 3 == 2 ? &kFloat32 : type, i / 2 % 2 == 1, i % 2 == 0};
      EXPECT_NO_THROW(expect_exact(compile_gemm(storage, defines), storage, ragged_extents()));
    }
  }
};

TEST_P(Gemm, NeitherTransposed) { expect_every_extent(false, false); }
TEST_P(Gemm, BTransposed) { expect_every_extent(false, true); }
TEST_P(Gemm, ATransposed) { expect_every_extent(true, false); }
TEST_P(Gemm, BothTransposed) { expect_every_extent(true, true); }

TEST_P(Gemm, TheExample) {
  for (const Type* type : {&kFloat16, &kBFloat16}) {
    const int64_t n = on_gpu() ? 4104 : 136;
    const int64_t k = on_gpu() ? 1000 : 200;
    const Kernel kernel = compile("matmul.py", "matmul", {{"N", n}, {"K", k}, {"dtype", *type}});
    expect_exact(kernel, {type, type}, {{0, n, k}, {1, n, k}, {17, n, k}, {1000, n, k}, {4104, n, k}});
  }
}

TEST_P(Gemm, ExtentsKnownAtCompileTime) {
  std::vector<Extents> all{{1, 1, 1},     {17, 17, 17}, {256, 128, 192}, {1000, 24, 64},
                           {8, 4104, 17}, {1, 8, 4104}, {16, 1, 1000}};
  if (on_gpu()) all.insert(all.end(), {{4096, 4096, 4096}, {1000, 4104, 1000}});
  for (size_t i = 0; i < all.size(); ++i) {
    const Storage storage{&kBFloat16, &kBFloat16, i % 2 == 1, i / 2 % 2 == 1};
    expect_exact(compile_gemm(storage, {{"M", all[i].m}, {"N", all[i].n}, {"K", all[i].k}}), storage, {all[i]});
  }
}

TEST_P(Gemm, AnEmptySumIsZero) { expect_exact(compile_gemm({}), {}, {{24, 40, 0}, {24, 0, 40}}); }

TEST_P(Gemm, LargeTiles) {
  expect_tilings({{128, 256, 64, 3, 256, {{"panel", 8}}},
                  {256, 128, 64, 2, 256},
                  {128, 128, 128, 2, 256},
                  {128, 256, 32, 4, 256, {{"panel", 3}}},
                  {192, 128, 64, 2, 384},
                  {256, 128, 32, 3, 512}});
}

TEST_P(Gemm, SmallTiles) {
  expect_tilings({{64, 64, 32, 2, 128},
                  {64, 32, 16, 3, 128},
                  {16, 64, 64, 2, 128},
                  {32, 32, 32, 2, 64},
                  {64, 8, 64, 4, 128},
                  {16, 16, 16, 2, 32}});
}

TEST_P(Gemm, TilesThatAreNoPowerOfTwo) {
  expect_tilings({{128, 96, 48, 2, 128},
                  {64, 192, 64, 2, 128},
                  {96, 48, 32, 3, 96},
                  {64, 40, 96, 2, 128},
                  {20, 12, 10, 2, 64},
                  {48, 80, 16, 2, 160}});
}

TEST_P(Gemm, StageCounts) {
  expect_tilings({{64, 64, 64, 0, 128},
                  {64, 64, 64, 1, 128},
                  {128, 64, 64, 2, 256},
                  {64, 128, 64, 4, 256},
                  {64, 64, 64, 5, 128},
                  {128, 64, 32, 8, 128}});
}

TEST_P(Gemm, WarpPolicies) {
  expect_tilings({{128, 128, 32, 2, 256, {{"policy", "T.GemmWarpPolicy.FullRow"}}},
                  {128, 128, 32, 2, 256, {{"policy", "T.GemmWarpPolicy.FullCol"}}},
                  {64, 128, 32, 2, 128, {{"policy", "T.GemmWarpPolicy.FullCol"}}}});
}

TEST_P(Gemm, AInAFragment) {
  const Defines fragment{{"a_in_fragment", true}};
  expect_tilings({{128, 128, 64, 3, 256, fragment},
                  {64, 64, 32, 2, 128, fragment},
                  {128, 64, 32, 2, 128, fragment},
                  {32, 64, 32, 0, 128, fragment}});
}

TEST_P(Gemm, OutputThroughSharedMemory) {
  const Defines staged{{"staged_output", true}};
  expect_tilings({{128, 128, 64, 3, 256, staged}, {64, 96, 32, 2, 128, staged}, {64, 64, 32, 2, 128, staged}});
}

TEST_P(Gemm, OtherTypes) {
  for (const bool transposed : {false, true}) {
    const Storage floats{&kFloat32, &kFloat32, transposed, !transposed};
    expect_exact(compile_gemm(floats, {{"block_K", 32}}), floats, ragged_extents());
    const Storage integers{&kInt8, &kInt32, transposed, !transposed};
    expect_exact(compile_gemm(integers, {{"sum_dtype", kInt32}}), integers, {{144, 80, 400}, {67, 35, 131}}, 127, 1);
  }
  // Sums of up to 2048 terms of -1, 0 and 1 are exact in float16.
  const Storage halves{&kFloat16, &kFloat16};
  expect_exact(compile_gemm(halves, {{"sum_dtype", kFloat16}}), halves, ragged_extents(), 1, 1);
}

TEST_P(Gemm, ThePlainLowering) {
  const Storage storage{&kBFloat16, &kBFloat16, true, false};
  expect_exact(compile_gemm(storage, {{"block_M", 32}, {"block_N", 32}}, TILERT_REQUEST_PLAIN), storage,
               {{40, 72, 136}, {17, 17, 17}});
}

TEST_P(Gemm, EveryBitOfTheInputsCountsAndAlignmentChangesNone) {
  constexpr Extents kExtents{136, 72, 200};
  for (const Type* type : {&kFloat16, &kBFloat16}) {
    const Product product(kExtents.m, kExtents.n, kExtents.k,
                          [&](int64_t count) { return rounded(random_values(count, 1, 0x1p-20), *type); });
    const Kernel kernel = compile_gemm({type});
    const Tensor aligned = multiply(kernel, {type}, kExtents, product);
    // Each of the additions loses less than a unit in the last place of a sum below 32.
    EXPECT_TRUE(aligned.holds(product.c, kExtents.k * 0x1p-19)) << type->name;
    for (const std::array<int64_t, 3> offsets : {std::array<int64_t, 3>{1, 0, 0}, {0, 4, 0}, {0, 0, 1}, {8, 8, 4}}) {
      EXPECT_TRUE(multiply(kernel, {.input = type, .offsets = offsets}, kExtents, product).holds(aligned.read()))
          << type->name << " at offsets " << testing::PrintToString(offsets);
    }
  }
}

TEST_P(Gemm, SplitAlongK) {
  const Kernel kernel = compile("gemm.py", "split_k");
  for (const auto [m, n, k] : ragged_extents()) {
    const Product product(m, n, k, [](int64_t count) { return random_values(count, 1, 1.0 / 16); });
    const Tensor c = input(kFloat32, {m, n}, Values(m * n));
    kernel({input(kFloat16, {m, k}, product.a), input(kFloat16, {n, k}, product.b), c});
    EXPECT_TRUE(c.holds(product.c)) << "M=" << m;
  }
}

TEST_P(Gemm, BlocksThatTakeManyTiles) {
  expect_exact(compile("gemm.py", "persistent"), {&kFloat16, &kFloat16}, ragged_extents());
}

TILERT_TEST_ON_EVERY_DEVICE(Gemm);
TILERT_TEST_ON_NVIDIA(Gemm);
TILERT_TEST_ON_AMD(Gemm);

}  // namespace
}  // namespace tilert::device_test
