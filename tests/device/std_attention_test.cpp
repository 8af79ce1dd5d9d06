#include <algorithm>

#include "std_common.h"

namespace tilert::device_test {
namespace {

struct Model {
  int64_t heads = 2;
  int64_t kv_heads = 1;
  int64_t dim = 64;
  bool causal = false;
  int64_t window = 0;
  const Type* type = &kBFloat16;

  Defines defines() const {
    return {{"heads", heads},   {"kv_heads", kv_heads}, {"dim", dim},
            {"causal", causal}, {"window", window},     {"dtype", *type}};
  }
  /// The weights and the result are each rounded once, and no value exceeds 1.
  double tolerance() const { return 2 * rounding_of(*type); }
};

struct Extent {
  int64_t queries;
  int64_t keys;
};

/// Sequences laid end to end, each as [heads, length, dim] if `by_head`, and else as [length, heads, dim].
struct Batch {
  Values q;
  Values k;
  Values v;
  Values expected;

  Batch(const Model& model, const std::vector<Extent>& extents, bool by_head) {
    for (const Extent& extent : extents) add(model, extent, by_head);
  }

  void add(const Model& model, const Extent& extent, bool by_head) {
    // Scores this far apart give a few keys most of the weight, so that losing one of them shows.
    const int64_t q_start = extend(q, extent.queries * model.heads * model.dim, 4);
    const int64_t kv_start = extend(k, extent.keys * model.kv_heads * model.dim, 2);
    extend(v, extent.keys * model.kv_heads * model.dim, 1);
    for (int64_t row = 0; row < extent.queries * model.heads; ++row) {
      const int64_t kv_head = (by_head ? row / extent.queries : row % model.heads) / (model.heads / model.kv_heads);
      const int64_t position = (by_head ? row % extent.queries : row / model.heads) + extent.keys - extent.queries;
      std::vector<const double*> keys;
      std::vector<const double*> values;
      for (int64_t key = 0; key < extent.keys; ++key) {
        if ((model.causal && key > position) || (model.window > 0 && key <= position - model.window)) continue;
        const int64_t start =
            kv_start + (by_head ? kv_head * extent.keys + key : key * model.kv_heads + kv_head) * model.dim;
        keys.push_back(&k[start]);
        values.push_back(&v[start]);
      }
      const Values result =
          attend(&q[q_start + row * model.dim], keys, values, model.dim, model.dim, 1 / std::sqrt(model.dim));
      expected.insert(expected.end(), result.begin(), result.end());
    }
  }

  /// Returns where the new values start.
  static int64_t extend(Values& values, int64_t count, double limit) {
    const Values more = random_values(count, limit, 1.0 / 16);
    values.insert(values.end(), more.begin(), more.end());
    return std::ssize(values) - count;
  }
};

class StdAttention : public DeviceTest {
 protected:
  /// Among them a prompt that goes on from a cache, and more queries than keys.
  static std::vector<Extent> ragged() {
    const int64_t longest = on_gpu() ? 1100 : 270;
    return {{1, 1}, {longest, longest}, {17, 300}, {140, 5}};
  }

  void expect_attention(const Model& model) const {
    const Kernel kernel = compile("std.attention", "attention", model.defines());
    for (const Extent& extent : ragged()) {
      const Batch batch(model, {extent, extent}, true);
      const Shape queries{2, model.heads, extent.queries, model.dim};
      const Shape keys{2, model.kv_heads, extent.keys, model.dim};
      const Type& type = *model.type;
      const Tensor out = output(type, queries);
      kernel({input(type, queries, batch.q), input(type, keys, batch.k), input(type, keys, batch.v), out});
      EXPECT_TRUE(out.holds(batch.expected, model.tolerance()))
          << kernel.name() << " at " << extent.queries << " by " << extent.keys;
    }
  }

  void expect_varlen(const Model& model) const {
    std::vector<Extent> extents = ragged();
    extents.insert(extents.begin() + 2, {{0, 3}, {2, 0}});
    Values q_starts{0};
    Values kv_starts{0};
    for (const Extent& extent : extents) {
      q_starts.push_back(q_starts.back() + static_cast<double>(extent.queries));
      kv_starts.push_back(kv_starts.back() + static_cast<double>(extent.keys));
    }
    const Batch batch(model, extents, false);
    const Shape queries{static_cast<int64_t>(q_starts.back()), model.heads, model.dim};
    const Shape keys{static_cast<int64_t>(kv_starts.back()), model.kv_heads, model.dim};
    const Shape bounds{std::ssize(q_starts)};
    const tilert_argument longest{.kind = TILERT_ARGUMENT_INTEGER,
                                  .integer = std::ranges::max(extents, {}, &Extent::queries).queries};
    const Type& type = *model.type;
    const Tensor out = output(type, queries);
    const Kernel kernel = compile("std.attention", "varlen", model.defines());
    kernel({input(type, queries, batch.q), input(type, keys, batch.k), input(type, keys, batch.v),
            input(kInt32, bounds, q_starts), input(kInt32, bounds, kv_starts), longest, out});
    EXPECT_TRUE(out.holds(batch.expected, model.tolerance())) << kernel.name();
  }
};

TEST_P(StdAttention, Full) { expect_attention({.kv_heads = 2, .type = &kFloat16}); }

TEST_P(StdAttention, CausalWithGroupedHeads) {
  expect_attention({.heads = 4, .kv_heads = 2, .dim = 128, .causal = true});
}

TEST_P(StdAttention, WideHeads) { expect_attention({.heads = 1, .dim = 256, .causal = true}); }

TEST_P(StdAttention, SlidingWindow) { expect_attention({.causal = true, .window = 70}); }

TEST_P(StdAttention, VariableLengths) {
  expect_varlen({.dim = 128});
  expect_varlen({.heads = 4, .kv_heads = 2, .causal = true, .window = 150, .type = &kFloat16});
}

TEST_P(StdAttention, ASequenceIgnoresItsNeighboursAndThePadding) {
  const Model model{.heads = 1, .causal = true};
  Batch batch(model, {{10, 10}}, false);
  const auto among_nans = [&](Values values) {
    values.insert(values.begin(), 3 * model.dim, NAN);
    values.insert(values.end(), 7 * model.dim, NAN);
    return input(kBFloat16, {20, 1, model.dim}, values);
  };
  const Tensor out = output(kBFloat16, {10, 1, model.dim});
  compile("std.attention", "varlen", model.defines())({input(kBFloat16, {10, 1, model.dim}, batch.q),
                                                       among_nans(batch.k),
                                                       among_nans(batch.v),
                                                       input(kInt32, {2}, {0, 10}),
                                                       input(kInt32, {2}, {3, 13}),
                                                       {.kind = TILERT_ARGUMENT_INTEGER, .integer = 10},
                                                       out});
  EXPECT_TRUE(out.holds(batch.expected, model.tolerance()));
}

TILERT_TEST_ON_EVERY_DEVICE(StdAttention);
TILERT_TEST_ON_NVIDIA(StdAttention);
TILERT_TEST_ON_AMD(StdAttention, "sim:gfx942");

}  // namespace
}  // namespace tilert::device_test
