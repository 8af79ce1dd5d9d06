// What each op computes. Where an element lives comes from the golden tables alone.

#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "golden/golden.h"
#include "rig.h"
#include "simulator/simulator.h"
#include "support/numeric.h"

namespace tilert::test {
namespace {

using host::Op;
using testing::ElementsAre;
using testing::HasSubstr;

/// Small integers, whose sums of products are exact in every type.
struct Matrix {
  Matrix(int64_t rows, int64_t width) : columns(width), elements(rows * width) {
    static std::minstd_rand random;
    for (double& element : elements) element = static_cast<int>(random() % 9) - 4;
  }
  double& at(int64_t row, int64_t column) { return elements.at(row * columns + column); }

  void add_product(Matrix& a, Matrix& b) {
    for (int64_t i = 0; i < std::ssize(elements); ++i)
      for (int64_t k = 0; k < a.columns; ++k) elements[i] += a.at(i / columns, k) * b.at(k, i % columns);
  }

  int64_t columns;
  std::vector<double> elements;
};

using Registers = std::array<std::byte, 256>;

std::vector<Registers> distribute(Matrix& matrix, const golden::Table& table, DType type) {
  std::vector<Registers> lanes(128);
  for (const auto& at : table.entries) store_element(lanes[at[0]].data(), at[1], type, matrix.at(at[2], at[3]));
  return lanes;
}

Matrix collect(const std::vector<Registers>& lanes, const golden::Table& table, DType type) {
  Matrix matrix(table.rows, table.columns);
  for (const auto& at : table.entries) matrix.at(at[2], at[3]) = load_element(lanes[at[0]].data(), at[1], type);
  return matrix;
}

struct Product {
  std::string name;
  DType input;
  DType accumulator;
};

TEST(Models, MmaMatchesTheGoldenTables) {
  TILERT_SKIP_WITHOUT_GOLDEN_TABLES();
  for (const Product& product : {Product{"m16n8k16.f32.f16", kFloat16, kFloat32},
                                 {"m16n8k16.f32.bf16", kBFloat16, kFloat32},
                                 {"m16n8k16.f16.f16", kFloat16, kFloat16},
                                 {"m16n8k8.f32.tf32", kFloat32, kFloat32},
                                 {"m16n8k32.s32.s8", kInt8, kInt32}}) {
    SCOPED_TRACE(product.name);
    const auto table = [&](const char* operand) { return golden::table("nv_mma_sync.tsv", product.name, operand); };
    Matrix a(16, table("A").columns);
    Matrix b(a.columns, 8);
    Matrix c(16, 8);
    auto a_lanes = distribute(a, table("A"), product.input);
    auto b_lanes = distribute(b, table("B"), product.input);
    auto c_lanes = distribute(c, table("C"), product.accumulator);
    ASSERT_TRUE((Rig{.device = "sim:sm_80", .threads = 32}.passes([&](Thread& t) {
      t.mma({&a_lanes[t.index], product.input}, {&b_lanes[t.index], product.input},
            {&c_lanes[t.index], product.accumulator});
    })));
    c.add_product(a, b);
    EXPECT_EQ(collect(c_lanes, table("C"), product.accumulator).elements, c.elements);
  }
}

TEST(Models, MmaReadsOnlyTheUpper19BitsOfAFloat32) {
  std::array<float, 4> sums{};
  ASSERT_TRUE(Rig{.threads = 32}.passes([&](Thread& t) {
    const float value = 1 + 0x1p-10F + 0x1p-11F;
    const std::array a{value, value, value, value};
    const std::array b{1.0F, 1.0F};
    std::array<float, 4> c{};
    t.mma({&a, kFloat32}, {&b, kFloat32}, {&c, kFloat32});
    sums = c;
  }));
  EXPECT_THAT(sums, testing::Each(8 + 0x1p-7F));
}

TEST(Models, LdmatrixAndStmatrixMatchTheGoldenTables) {
  TILERT_SKIP_WITHOUT_GOLDEN_TABLES();
  using Row = std::array<uint16_t, 8>;
  for (const uint64_t count : {1, 2, 4}) {
    for (const bool transpose : {false, true}) {
      const std::string shape = format("matrix.x{}{}", count, transpose ? ".trans" : "");
      SCOPED_TRACE(shape);
      std::array<Row, 32> numbered{};
      for (size_t i = 0; i < 256; ++i) numbered[i / 8][i % 8] = i;
      std::array<Row, 32> loaded{};
      std::array<Row, 32> stored{};
      ASSERT_TRUE(Rig{.threads = 32}.passes([&](Thread& t) {
        Row* scattered = t.shared<Row>() + t.index * 5 % 32;
        t.store(scattered, numbered[t.index]);
        t.move_matrix(Op::LoadMatrix, &loaded[t.index], scattered, count, transpose);
        t.move_matrix(Op::StoreMatrix, &numbered[t.index], scattered, count, transpose);
        stored[t.index] = t.load(scattered);
      }));
      for (const auto& at : golden::table("nv_ldmatrix.tsv", "ld" + shape, "reg").entries)
        ASSERT_EQ(loaded[at[0]][at[1]], numbered[at[2]][at[3]]);
      for (const auto& at : golden::table("nv_ldmatrix.tsv", "st" + shape, "reg").entries)
        ASSERT_EQ(stored[at[2]][at[3]], numbered[at[0]][at[1]]);
    }
  }
}

/// Both operands of a wgmma in shared memory, with A also in registers.
class WgmmaCase {
 public:
  WgmmaCase(const Product& product, const std::string& placement)
      : product_(product),
        mn_major_(placement.starts_with("mn")),
        placement_(golden::table("nv_smem_operand.tsv", placement, "smem")),
        c_table_(golden::table("nv_wgmma.tsv", product.name, "C")),
        a_(64, 32 / product.input.bytes()),
        b_(a_.columns, kColumns) {
    // The tables stop at 64 columns, and some of a descriptor's strides only begin there.
    for (size_t i = 0, count = c_table_.entries.size(); i < count; ++i) {
      const std::vector<int64_t> at = c_table_.entries[i];
      c_table_.entries.push_back({at[0], at[1] + 32, at[2], at[3] + 64});
    }
    c_table_.columns = kColumns;
    place(0, 64, [&](int64_t m, int64_t k) { return a_.at(m, k); });
    place(kSecondTile, kColumns, [&](int64_t n, int64_t k) { return b_.at(k, n); });
  }

  void check(bool a_in_registers, bool accumulate) {
    Matrix c(64, kColumns);
    auto a_lanes = distribute(a_, golden::table("nv_wgmma.tsv", product_.name, "A"), product_.input);
    auto c_lanes = distribute(c, c_table_, product_.accumulator);
    const uint64_t descriptor = std::stoull(placement_.note.substr(placement_.note.find("0x")), nullptr, 16);
    ASSERT_TRUE(Rig{}.passes([&](Thread& t) {
      for (size_t i = t.index; i < image_.size(); i += 128) t.store(t.shared<uint64_t>() + i, image_[i]);
      t.run(Op::FenceProxyAsync);
      t.barrier();
      t.run(Op::WgmmaFence);
      t.wgmma({.n = kColumns,
               .input = product_.input,
               .c = {&c_lanes[t.index], product_.accumulator},
               .a_registers = {a_in_registers ? &a_lanes[t.index] : nullptr, product_.input},
               .a_descriptor = a_in_registers ? 0 : descriptor,
               .b_descriptor = descriptor + kSecondTile / 16,
               .a_mn_major = mn_major_ && !a_in_registers,
               .b_mn_major = mn_major_,
               .accumulate = accumulate});
      t.run(Op::WgmmaCommit);
      t.wgmma_wait(0, c_lanes[t.index]);
    }));
    if (!accumulate) std::ranges::fill(c.elements, 0);
    c.add_product(a_, b_);
    EXPECT_EQ(collect(c_lanes, c_table_, product_.accumulator).elements, c.elements);
  }

 private:
  static constexpr int64_t kColumns = 128;
  static constexpr int64_t kSecondTile = 16384;

  /// The table places pairs of bytes, which serves for elements of any width.
  void place(int64_t start, int64_t count, const std::function<double(int64_t, int64_t)>& element) {
    for (const auto& at : placement_.entries) {
      if (at[0] >= count) continue;
      std::array<uint16_t, 16> line{};
      for (int64_t k = 0; k < a_.columns; ++k) store_element(line.data(), k, product_.input, element(at[0], k));
      std::memcpy(reinterpret_cast<std::byte*>(image_.data()) + start + at[2], &line.at(at[1]), 2);
    }
  }

  Product product_;
  bool mn_major_;
  golden::Table placement_;
  golden::Table c_table_;
  Matrix a_;
  Matrix b_;
  std::vector<uint64_t> image_ = std::vector<uint64_t>(2 * kSecondTile / 8);
};

TEST(Models, WgmmaReadsEveryGoldenPlacement) {
  TILERT_SKIP_WITHOUT_GOLDEN_TABLES();
  for (const std::string major : {"k_major.", "mn_major."}) {
    for (const char* swizzle : {"none", "32B", "64B", "128B"}) {
      SCOPED_TRACE(major + swizzle);
      WgmmaCase({"m64n64k16.f32.f16", kFloat16, kFloat32}, major + swizzle).check(false, true);
    }
  }
}

TEST(Models, WgmmaMatchesTheGoldenTablesInEveryType) {
  TILERT_SKIP_WITHOUT_GOLDEN_TABLES();
  for (const Product& product : {Product{"m64n64k16.f32.f16", kFloat16, kFloat32},
                                 {"m64n64k16.f32.bf16", kBFloat16, kFloat32},
                                 {"m64n64k16.f16.f16", kFloat16, kFloat16},
                                 {"m64n64k8.f32.tf32", kFloat32, kFloat32},
                                 {"m64n64k32.s32.s8", kInt8, kInt32}}) {
    SCOPED_TRACE(product.name);
    WgmmaCase wgmma(product, "k_major.128B");
    wgmma.check(true, true);
    wgmma.check(false, false);
  }
}

/// Loads one box by TMA, and returns shared memory as it then is.
template <class T>
std::vector<T> load_box(const Rig& rig, int32_t column, int32_t row, size_t count) {
  std::vector<T> image(count);
  EXPECT_TRUE(rig.passes([&](Thread& t) {
    auto* full = t.shared<uint64_t>(4096);
    t.set_up_mbarriers(full, 1, 1);
    t.mbarrier_arrive(full, count * sizeof(T));
    t.tma_load(0, column, row, t.shared(), full);
    t.mbarrier_wait(full, 0);
    for (size_t i = 0; i < count; ++i) image[i] = t.load(t.shared<T>() + i);
  }));
  return image;
}

TEST(Models, TmaSwizzlesAsTheGoldenTablesDo) {
  TILERT_SKIP_WITHOUT_GOLDEN_TABLES();
  for (const int32_t swizzle : {32, 64, 128}) {
    std::vector<uint16_t> matrix(8 * swizzle / 2);
    std::iota(matrix.begin(), matrix.end(), 0);
    Rig rig{.threads = 1};
    rig.add_tensor_map(rig.add_tensor("X", matrix), kUInt16, 8, swizzle / 2, 8, swizzle);
    const auto image = load_box<uint16_t>(rig, 0, 0, matrix.size());
    for (const auto& at : golden::table("nv_swizzle.tsv", format("{}B", swizzle), "smem").entries)
      ASSERT_EQ(image.at(at[1] / 2), at[0] / 2) << swizzle;
  }
}

TEST(Models, TmaLoadsZerosFromOutsideTheTensor) {
  std::vector<int32_t> matrix(16);
  std::iota(matrix.begin(), matrix.end(), 1);
  Rig rig{.threads = 1};
  rig.add_tensor_map(rig.add_tensor("X", matrix), kInt32, 2, 8, 2, 0);
  rig.tensor_maps[0].extents[0] = 7;
  EXPECT_THAT(load_box<int32_t>(rig, 4, 1, 8), ElementsAre(13, 14, 15, 0, 0, 0, 0, 0));
  EXPECT_THAT(load_box<int32_t>(rig, 0, -1, 8), ElementsAre(0, 0, 0, 0, 1, 2, 3, 4));
  EXPECT_THAT(load_box<int32_t>(rig, -4, 0, 8), testing::Each(0));
}

TEST(Models, TmaStoresNothingOutsideTheTensor) {
  std::vector<int32_t> matrix(16);
  Rig rig{.threads = 1};
  rig.add_tensor_map(rig.add_tensor("X", matrix), kInt32, 2, 8, 2, 0);
  rig.tensor_maps[0].extents = {7, 1};
  ASSERT_TRUE(rig.passes([&](Thread& t) {
    for (int i = 0; i < 8; ++i) t.store(t.shared() + i, i + 1);
    t.run(Op::FenceProxyAsync);
    t.tma_store(0, 4, 0, t.shared());
    t.run(Op::TmaStoreCommit);
    t.run(Op::TmaStoreWait, {0, false});
  }));
  EXPECT_THAT(matrix, ElementsAre(0, 0, 0, 0, 1, 2, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0));
}

TEST(Models, ATensorMapThatTheDriverWouldRefuseIsRefused) {
  std::vector<uint16_t> matrix(1024);
  const auto refusal = [&](uint16_t* first, uint64_t columns, uint32_t box_rows) {
    Rig rig;
    rig.add_tensor_map(first, kFloat16, 4, columns, box_rows, 128);
    const std::optional<Error> error = rig.run([](Thread& /*t*/) {});
    return error ? error->message() : "";
  };
  EXPECT_EQ(refusal(matrix.data(), 64, 256), "");
  EXPECT_THAT(refusal(&matrix[1], 64, 8), HasSubstr("not aligned to 16 bytes"));
  EXPECT_THAT(refusal(matrix.data(), 65, 8), HasSubstr("a stride is 130 bytes"));
  EXPECT_THAT(refusal(matrix.data(), 64, 257), HasSubstr("a side of its box is 257"));
}

TEST(Models, CpAsyncCopiesOrFillsWithZeros) {
  std::vector<int32_t> source{1, 2, 3, 4};
  Rig rig{.device = "sim:sm_80", .threads = 1};
  rig.add_tensor("X", source);
  std::array<int32_t, 8> image{};
  ASSERT_TRUE(rig.passes([&](Thread& t) {
    t.cp_async(source.data(), t.shared(), 16);
    t.cp_async(&source[2], t.shared(16), 8);
    t.cp_async(nullptr, t.shared(24), 4, false);
    t.cp_async(&source[1], t.shared(28), 4);
    t.run(Op::CpAsyncCommit);
    t.run(Op::CpAsyncWait, {0});
    for (int i = 0; i < 8; ++i) image[i] = t.load(t.shared() + i);
  }));
  EXPECT_THAT(image, ElementsAre(1, 2, 3, 4, 3, 4, 0, 2));
}

TEST(Devices, AnUnknownNameIsAnsweredWithTheKnownOnes) {
  try {
    simulator::open_device("sim:sm_35", {});
    FAIL() << "it opened";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::NotFound);
    EXPECT_THAT(error.render(), HasSubstr("sim:sm_90a"));
  }
}

}  // namespace
}  // namespace tilert::test
