#include "values.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

namespace tilert::device_test {
namespace {

template <class T>
void encode(double value, std::byte* to) {
  const auto element = static_cast<T>(value);
  std::memcpy(to, &element, sizeof element);
}

template <class T>
double decode(const std::byte* from) {
  T element;
  std::memcpy(&element, from, sizeof element);
  return static_cast<double>(element);
}

void encode_bfloat16(double value, std::byte* to) {
  int exponent = 0;
  const double eight_bits = std::nearbyint(std::frexp(value, &exponent) * 256);
  encode<uint16_t>(std::bit_cast<uint32_t>(static_cast<float>(std::ldexp(eight_bits, exponent - 8))) >> 16, to);
}

double decode_bfloat16(const std::byte* from) {
  return std::bit_cast<float>(static_cast<uint32_t>(decode<uint16_t>(from)) << 16);
}

std::mt19937 generator;  // NOLINT(*-random-generator-seed): runs are to be repeatable.

/// Makes `matrix` of rows drawn from `pool`, and returns which each is.
std::vector<int64_t> draw_rows(const Values& pool, int64_t pool_rows, int64_t rows, Values& matrix) {
  const int64_t length = std::ssize(pool) / pool_rows;
  std::vector<int64_t> drawn(rows);
  for (int64_t row = 0; row < rows; ++row) {
    drawn[row] = row < pool_rows ? row : static_cast<int64_t>(generator() % pool_rows);
    matrix.insert(matrix.end(), pool.begin() + drawn[row] * length, pool.begin() + (drawn[row] + 1) * length);
  }
  return drawn;
}

double dot(const double* a, const double* b, int64_t count) { return std::inner_product(a, a + count, b, 0.0); }

}  // namespace

const Type kFloat16{"float16", {TILERT_DTYPE_FLOAT, 16, 1}, encode<_Float16>, decode<_Float16>};
const Type kBFloat16{"bfloat16", {TILERT_DTYPE_BFLOAT, 16, 1}, encode_bfloat16, decode_bfloat16};
const Type kFloat32{"float32", {TILERT_DTYPE_FLOAT, 32, 1}, encode<float>, decode<float>};
const Type kInt8{"int8", {TILERT_DTYPE_INT, 8, 1}, encode<int8_t>, decode<int8_t>};
const Type kUInt8{"uint8", {TILERT_DTYPE_UINT, 8, 1}, encode<uint8_t>, decode<uint8_t>};
const Type kInt32{"int32", {TILERT_DTYPE_INT, 32, 1}, encode<int32_t>, decode<int32_t>};

Values rounded(Values values, const Type& type) {
  std::array<std::byte, 8> element{};
  for (double& value : values) {
    type.encode(value, element.data());
    value = type.decode(element.data());
  }
  return values;
}

Values tabulate(int64_t count, const std::function<double(int64_t)>& value) {
  Values values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = value(i);
  return values;
}

Values tabulate(int64_t rows, int64_t columns, const std::function<double(int64_t, int64_t)>& value) {
  return tabulate(rows * columns, [&](int64_t i) { return value(i / columns, i % columns); });
}

Values transposed(const Values& matrix, int64_t rows, int64_t columns) {
  return tabulate(columns, rows, [&](int64_t column, int64_t row) { return matrix[row * columns + column]; });
}

Values random_values(int64_t count, double limit, double step) {
  const auto most_steps = static_cast<int64_t>(limit / step);
  std::uniform_int_distribution<int64_t> steps(-most_steps, most_steps);
  return tabulate(count, [&](int64_t /*i*/) { return static_cast<double>(steps(generator)) * step; });
}

void reset_random_values() { generator.seed(); }  // NOLINT(*-random-generator-seed)

Product::Product(int64_t m, int64_t n, int64_t k, const std::function<Values(int64_t)>& draw) {
  const int64_t a_rows = std::clamp<int64_t>(m, 1, 61);
  const int64_t b_rows = std::clamp<int64_t>(n, 1, 67);
  const Values a_pool = draw(a_rows * k);
  const Values b_pool = draw(b_rows * k);
  const Values dots = tabulate(
      a_rows, b_rows, [&](int64_t i, int64_t j) { return dot(a_pool.data() + i * k, b_pool.data() + j * k, k); });
  const std::vector<int64_t> a_drawn = draw_rows(a_pool, a_rows, m, a);
  const std::vector<int64_t> b_drawn = draw_rows(b_pool, b_rows, n, b);
  c = tabulate(m, n, [&](int64_t i, int64_t j) { return dots[a_drawn[i] * b_rows + b_drawn[j]]; });
}

Values product_of(const Values& a, const Values& b, int64_t k) {
  return tabulate(std::ssize(a) / k, std::ssize(b) / k,
                  [&](int64_t i, int64_t j) { return dot(&a[i * k], &b[j * k], k); });
}

Values attention(const Values& q, const Values& k, const Values& v, int64_t heads, int64_t dim, bool causal) {
  const int64_t length = std::ssize(q) / (heads * dim);
  Values result(q.size());
  for (int64_t query = 0; query < length * heads; ++query) {
    const auto start = [&](int64_t position) { return (position * heads + query % heads) * dim; };
    const int64_t visible = causal ? query / heads + 1 : length;
    const auto score = [&](int64_t key) { return dot(&q[query * dim], &k[start(key)], dim) / std::sqrt(dim); };
    const Values weights = softmax_of_rows(tabulate(visible, score), visible);
    for (int64_t key = 0; key < visible; ++key)
      for (int64_t d = 0; d < dim; ++d) result[query * dim + d] += weights[key] * v[start(key) + d];
  }
  return result;
}

Values softmax_of_rows(Values matrix, int64_t columns) {
  for (auto row = matrix.begin(); row != matrix.end(); row += columns) {
    const double peak = *std::max_element(row, row + columns);
    std::for_each_n(row, columns, [&](double& value) { value = std::exp(value - peak); });
    const double mass = std::accumulate(row, row + columns, 0.0);
    std::for_each_n(row, columns, [&](double& value) { value /= mass; });
  }
  return matrix;
}

}  // namespace tilert::device_test
