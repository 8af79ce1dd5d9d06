#pragma once

// Inputs and references, in float64. Nothing here comes from the library under test.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "tilert.h"

namespace tilert::device_test {

using Values = std::vector<double>;

struct Type {
  const char* name;
  tilert_dtype dtype;
  /// Floats round to the nearest, ties to even.
  void (*encode)(double value, std::byte* to);
  double (*decode)(const std::byte* from);

  size_t bytes() const { return dtype.bits / 8; }
};

extern const Type kFloat16, kBFloat16, kFloat32, kInt8, kUInt8, kInt32;

Values rounded(Values values, const Type& type);

Values tabulate(int64_t count, const std::function<double(int64_t)>& value);
Values tabulate(int64_t rows, int64_t columns, const std::function<double(int64_t, int64_t)>& value);
Values transposed(const Values& matrix, int64_t rows, int64_t columns);

/// Random multiples of `step`, from -1 to 1 times `limit`. Each test gets the same ones whatever ran before it.
Values random_values(int64_t count, double limit, double step);
void reset_random_values();

/// c[m, n] = a[m, k] · b[n, k]ᵀ. The rows of a and b are drawn at random from a few dozen, so that the whole of a large
/// product can be checked at little cost.
struct Product {
  Values a;
  Values b;
  Values c;

  Product(int64_t m, int64_t n, int64_t k, const std::function<Values(int64_t count)>& draw);
};

/// Of a[m, k] and b[n, k].
Values product_of(const Values& a, const Values& b, int64_t k);

/// For tensors of [length, heads, dim].
Values attention(const Values& q, const Values& k, const Values& v, int64_t heads, int64_t dim, bool causal);
Values softmax_of_rows(Values matrix, int64_t columns);

}  // namespace tilert::device_test
