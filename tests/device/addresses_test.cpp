#include <gmock/gmock.h>

#include <algorithm>
#include <map>

#include "device.h"

namespace tilert::device_test {
namespace {

constexpr const char* kFile = "addresses.py";

/// Where each layout of the kernels puts the elements of a tile of 32 by 32, and a stride that stays inside it.
struct Layout {
  const char* name;
  int64_t (*offset)(int64_t i, int64_t j);
  int64_t stride;

  int64_t offset_of(int64_t element) const { return offset(element / 32, element % 32); }
};

// clang-format off
const std::vector<Layout> kLayouts{
    {"padded", [](int64_t i, int64_t j) { return i * 40 + j; }, 40},
    {"transposed", [](int64_t i, int64_t j) { return j * 32 + i; }, 32},
    {"blocked", [](int64_t i, int64_t j) { return i / 16 * 512 + j / 16 * 256 + i % 16 * 16 + j % 16; }, 16},
    {"one_panel", [](int64_t i, int64_t j) { return i * 32 + ((j / 8) ^ (i % 8 / 2)) * 8 + j % 8; }, 32},
    {"panels", [](int64_t i, int64_t j) { return j / 16 * 512 + i * 16 + ((j / 8 % 2) ^ (i % 8 / 4)) * 8 + j % 8; }, 16},
};
// clang-format on

/// What `store_numbers` leaves at an offset from its corner.
double after_store(int64_t offset, int64_t stride, double before) {
  const bool is_written = offset >= 0 && offset < 16 * stride && offset % stride < 16;
  const int64_t number = offset / stride * 16 + offset % stride;
  return is_written ? static_cast<double>(-1 - number) : before;
}

class Addresses : public DeviceTest {
 protected:
  Tensor numbered() const { return input(kFloat16, {32, 32}, tabulate(1024, std::identity())); }
};

TEST_P(Addresses, ALoadsStrideCountsThroughMemory) {
  for (const Layout& layout : kLayouts) {
    std::map<int64_t, double> memory;
    for (int64_t element = 0; element < 1024; ++element)
      memory[layout.offset_of(element)] = static_cast<double>(element);
    const Tensor y = output(kFloat16, {16, 16});
    compile(kFile, "wmma_load", {{"layout", layout.name}, {"stride", layout.stride}})({numbered(), y});
    const auto expected = [&](int64_t i, int64_t j) { return memory.at(layout.offset(16, 0) + i * layout.stride + j); };
    EXPECT_TRUE(y.holds(tabulate(16, 16, expected))) << layout.name;
  }
}

TEST_P(Addresses, AStoresStrideCountsThroughMemory) {
  TILERT_NEEDS_SM(75);
  std::vector<Layout> layouts = kLayouts;
  layouts.push_back({"padded", kLayouts[0].offset, 32});  // Some of these rows lie in the padding.
  for (const Layout& layout : layouts) {
    for (const bool by_wmma : {false, true}) {
      const Tensor x = numbered();
      compile(kFile, "store_to_tile", {{"layout", layout.name}, {"stride", layout.stride}, {"by_wmma", by_wmma}})({x});
      EXPECT_TRUE(x.holds(tabulate(1024,
                                   [&](int64_t at) {
                                     return after_store(layout.offset_of(at) - layout.offset(16, 0), layout.stride,
                                                        static_cast<double>(at));
                                   })))
          << layout.name << " with the stride " << layout.stride;
    }
  }
}

TEST_P(Addresses, SoDoesOneInATensorWithALayoutOrStrides) {
  TILERT_NEEDS_SM(75);
  for (const char* kind : {"transposed", "strided"}) {
    for (const bool by_wmma : {false, true}) {
      const Tensor x = numbered();
      compile(kFile, "store_to_tensor", {{"kind", kind}, {"by_wmma", by_wmma}})({x});
      EXPECT_TRUE(x.holds(tabulate(1024, [](int64_t at) { return after_store(at - 16, 32, static_cast<double>(at)); })))
          << kind;
    }
  }
}

TEST_P(Addresses, ABulkCopysOffsetCountsThroughMemory) {
  TILERT_NEEDS_SM(80);
  for (const Layout& layout : kLayouts) {
    const Tensor x = numbered();
    compile(kFile, "bulk_copy", {{"layout", layout.name}})({x});
    EXPECT_TRUE(x.holds(tabulate(1024, [&](int64_t at) {
      return layout.offset_of(at) / 256 == 1 ? layout.offset_of(at) - 256 : at;
    }))) << layout.name;
  }
}

TEST_P(Addresses, BytesAndRunsAreNeighboursInMemory) {
  const Values bytes = tabulate(1024, [](int64_t at) { return at % 251; });
  const Tensor in_order = output(kUInt8, {1024});
  compile(kFile, "byte_at")({input(kUInt8, {32, 32}, bytes), in_order});
  EXPECT_TRUE(in_order.holds(transposed(bytes, 32, 32)));

  const Tensor runs = output(kFloat16, {32, 8});
  compile(kFile, "copy_from_columns")({numbered(), runs});
  EXPECT_TRUE(runs.holds(tabulate(32, 8, [](int64_t lane, int64_t at) { return lane * 32 + 8 + at; })));
}

TILERT_TEST_ON_EVERY_DEVICE(Addresses);
TILERT_TEST_ON_NVIDIA(Addresses);

class ChosenOperands : public DeviceTest {
 protected:
  struct Mistake {
    size_t position;
    double offset;
    const char* line;
    const char* report;
  };

  /// `run` is right for `offsets`, and is given them with each mistake in turn.
  void expect_reports(const std::function<void(const Tensor&)>& run, const Values& offsets,
                      const std::vector<Mistake>& mistakes) const {
    for (const auto& [position, offset, line, report] : mistakes) {
      Values wrong = offsets;
      wrong[position] = offset;
      const std::optional<Failure> failure = failure_of([&] { run(input(kInt32, {8}, wrong)); });
      ASSERT_TRUE(failure) << offset << " at " << position;
      EXPECT_EQ(failure->code, TILERT_ERROR_KERNEL_FAULT);
      EXPECT_EQ(failure->line, line_of(kFile, line)) << failure->message;
      EXPECT_THAT(failure->message, testing::ContainsRegex(report));
    }
    run(input(kInt32, {8}, offsets));
  }
};

TEST_P(ChosenOperands, OfAWarpMustStayInTheirBuffers) {
  const Kernel kernel = compile(kFile, "chosen_operands");
  const Tensor c = output(kFloat32, {32, 8});
  expect_reports([&](const Tensor& at) { kernel({at, c}); }, {48, 4, 8, 4, 4, 0, 0, 0},
                 {{0, 49, "# ldmatrix", "out of bounds.*'tile'"},
                  {0, -1, "# ldmatrix", "out of bounds.*'tile'"},
                  {1, 6, "# ldmatrix", "out of bounds.*'b'"},
                  {1, 1 << 28, "# ldmatrix", "out of bounds.*'b'"},
                  {1, 1, "# ldmatrix", "misaligned.*'b'"},
                  {2, 10, "# mma", "out of bounds.*'a'"},
                  {2, 3, "# mma", "misaligned.*'a'"},
                  {3, INT32_MIN, "# mma", "out of bounds.*'b'"},
                  {4, 5, "# mma", "out of bounds.*'c'"},
                  {4, INT32_MAX, "# mma", "out of bounds.*'c'"}});
  EXPECT_TRUE(c.holds(tabulate(32, 8, [](int64_t /*lane*/, int64_t slot) { return slot < 4 ? 0 : 16; })));
}

TILERT_TEST_ON(ChosenOperands, "cpu", "sim:sm_80");

class ChosenOnHopper : public ChosenOperands {};

TEST_P(ChosenOnHopper, MustStayInTheirBuffers) {
  const Kernel kernel = compile(kFile, "chosen_on_hopper");
  const Tensor x = input(kFloat16, {64, 16}, Values(1024));
  const Tensor c = output(kFloat32, {128, 8});
  expect_reports([&](const Tensor& at) { kernel({at, x, c}); }, {512, 1024, 0, 0, 32, 8, 4, 0},
                 {{0, 520, "# bulk", "out of bounds.*'rest'"},
                  {1, 1040, "# bulk", "out of bounds.*'rest'"},
                  {2, 2, "# arrive", "out of bounds.*'landed'"},
                  {3, 1, "# async", "out of bounds.*'rest'"},
                  {4, 33, "# stmatrix", "out of bounds.*'rest'"},
                  {5, 10, "# wgmma", "out of bounds.*'a'"},
                  {6, 1 << 28, "# wgmma", "out of bounds.*'c'"}});
  EXPECT_TRUE(c.holds(tabulate(128, 8, [](int64_t /*thread*/, int64_t slot) { return slot < 4 ? 0 : 16; })));
}

TILERT_TEST_ON(ChosenOnHopper, "sim:sm_90a");

}  // namespace
}  // namespace tilert::device_test
