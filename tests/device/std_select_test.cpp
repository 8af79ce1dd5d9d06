#include <algorithm>
#include <numeric>

#include "std_common.h"

namespace tilert::device_test {
namespace {

/// Rows with many ties: any values, negative ones, zeros of both signs, only -inf, and NaNs beside +inf.
Values awkward_rows(int64_t rows, int64_t cols) {
  Values x = random_values(rows * cols, 100, 1);
  for (int64_t j = 0; j < cols; ++j) {
    x[cols + j] = -1 - std::abs(x[cols + j]);
    x[2 * cols + j] = j % 2 == 0 ? -0.0 : 0.0;
    x[3 * cols + j] = -INFINITY;
  }
  x[cols - 1] = 101;
  x[4 * cols] = INFINITY;
  x[4 * cols + cols / 2] = -NAN;
  x[5 * cols - 1] = NAN;
  return x;
}

/// The columns of the k greatest of each row.
Values greatest_columns(const Values& x, int64_t cols, int64_t k) {
  Values result;
  for (int64_t start = 0; start < std::ssize(x); start += cols) {
    std::vector<int64_t> order(cols);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
      return x[start + a] > x[start + b] || (std::isnan(x[start + a]) && !std::isnan(x[start + b]));
    });
    result.insert(result.end(), order.begin(), order.begin() + k);
  }
  return result;
}

class StdSelect : public DeviceTest {
 protected:
  static constexpr int64_t kRows = 7;

  void expect_topk(const Type& type, int64_t cols, int64_t k) const {
    const Kernel kernel = compile("std.topk", "topk", {{"cols", cols}, {"k", k}, {"dtype", type}});
    const Values x = awkward_rows(kRows, cols);
    const Tensor values = output(type, {kRows, k});
    const Tensor indices = output(kInt32, {kRows, k});
    kernel({input(type, {kRows, cols}, x), values, indices}, {{"rows", kRows}});
    const Values columns = greatest_columns(x, cols, k);
    const auto value = [&](int64_t i) { return x[i / k * cols + static_cast<int64_t>(columns[i])]; };
    EXPECT_TRUE(indices.holds(columns)) << kernel.name();
    EXPECT_TRUE(values.holds(tabulate(kRows * k, value))) << kernel.name();
  }
};

TEST_P(StdSelect, TopkOfExperts) {
  expect_topk(kFloat32, 256, 8);
  expect_topk(kFloat16, 5, 5);
}

// The last chunk has fewer than k columns.
TEST_P(StdSelect, TopkOfAVocabulary) { expect_topk(kBFloat16, (on_gpu() ? 31 : 2) * 4096 + 3, on_gpu() ? 50 : 5); }

TEST_P(StdSelect, Argmax) {
  for (const int64_t cols : {1, 1000, on_gpu() ? 128256 : 9000}) {
    const Values x = awkward_rows(kRows, cols);
    const Tensor indices = output(kInt32, {kRows});
    compile("std.argmax", "argmax", {{"cols", cols}})({input(kBFloat16, {kRows, cols}, x), indices}, {{"rows", kRows}});
    EXPECT_TRUE(indices.holds(greatest_columns(x, cols, 1))) << cols;
  }
}

TILERT_TEST_ON_EVERY_DEVICE(StdSelect);
TILERT_TEST_ON_NVIDIA(StdSelect);
TILERT_TEST_ON_AMD(StdSelect, "sim:gfx942");

}  // namespace
}  // namespace tilert::device_test
