#include <algorithm>

#include "std_common.h"

namespace tilert::device_test {
namespace {

using Lengths = std::vector<int64_t>;

struct Model {
  int64_t heads = 8;
  int64_t kv_heads = 2;
  int64_t dim = 128;
  int64_t page_size = 0;  ///< 0 for a contiguous cache.
  int64_t window = 0;
  int64_t latent = 0;  ///< For latent attention, how much of a key is also its value.
  const Type* type = &kBFloat16;

  int64_t value_dim() const { return latent > 0 ? latent : dim; }
  double scale() const { return latent > 0 ? 0.0625 : 1 / std::sqrt(dim); }
};

/// Its keys and values are [length, kv_heads, dim].
struct Sequence {
  int64_t length;
  Values q;
  Values k;
  Values v;

  /// Scores this far apart give a few keys most of the weight, so that losing one of them shows.
  Sequence(const Model& model, int64_t count)
      : length(count),
        q(random_values(model.heads * model.dim, 4, 1.0 / 16)),
        k(random_values(count * model.kv_heads * model.dim, model.latent > 0 ? 1 : 2, 1.0 / 16)),
        v(model.latent > 0 ? k : random_values(std::ssize(k), 1, 1.0 / 16)) {}
};

Values expected_of(const Model& model, const std::vector<Sequence>& batch) {
  Values result;
  for (const Sequence& each : batch) {
    for (int64_t head = 0; head < model.heads; ++head) {
      std::vector<const double*> keys;
      std::vector<const double*> values;
      for (int64_t key = 0; key < each.length; ++key) {
        if (model.window > 0 && key < each.length - model.window) continue;
        const int64_t start = (key * model.kv_heads + head / (model.heads / model.kv_heads)) * model.dim;
        keys.push_back(&each.k[start]);
        values.push_back(&each.v[start]);
      }
      const Values row = attend(&each.q[head * model.dim], keys, values, model.dim, model.value_dim(), model.scale());
      result.insert(result.end(), row.begin(), row.end());
    }
  }
  return result;
}

/// Whatever no sequence has written is NaN, as are pages that a window has left, and the table's unused entries name no
/// page.
struct Cache {
  int64_t page_size;
  int64_t table_width;
  int64_t pages;
  Values table;
  Values k;
  Values v;

  Cache(const Model& model, const std::vector<Sequence>& batch, int64_t capacity)
      : page_size(model.page_size > 0 ? model.page_size : capacity),
        table_width((capacity + page_size - 1) / page_size),
        pages(std::ssize(batch) * table_width),
        table(pages, 1e9),
        k(pages * model.kv_heads * page_size * model.dim, NAN),
        v(k) {
    for (int64_t b = 0; b < std::ssize(batch); ++b) {
      for (int64_t row = 0; row < batch[b].length * model.kv_heads; ++row) {
        const int64_t key = row / model.kv_heads;
        const int64_t page = model.page_size > 0 ? pages - 1 - (key / page_size * std::ssize(batch) + b) : b;
        table[b * table_width + key / page_size] = static_cast<double>(page);
        if (model.window > 0 && (key / page_size + 1) * page_size <= batch[b].length - model.window) continue;
        const int64_t place =
            ((page * model.kv_heads + row % model.kv_heads) * page_size + key % page_size) * model.dim;
        std::copy_n(&batch[b].k[row * model.dim], model.dim, &k[place]);
        std::copy_n(&batch[b].v[row * model.dim], model.dim, &v[place]);
      }
    }
  }
};

class StdDecode : public DeviceTest {
 protected:
  Kernel kernel_for(const Model& model, Defines defines) const {
    defines.insert({{"heads", model.heads}, {"dtype", *model.type}});
    if (model.page_size > 0) defines.insert({"page_size", model.page_size});
    if (model.latent > 0) {
      defines.insert({{"latent_dim", model.latent}, {"rotary_dim", model.dim - model.latent}, {"scale", "0.0625"}});
      return compile("std.mla_decode", "mla_decode", defines);
    }
    defines.insert({{"kv_heads", model.kv_heads}, {"dim", model.dim}, {"window", model.window}});
    return compile("std.attention_decode", model.page_size > 0 ? "paged" : "attention_decode", defines);
  }

  Tensor run(const Kernel& kernel, const Model& model, const std::vector<Sequence>& batch, int64_t capacity) const {
    const int64_t count = std::ssize(batch);
    const Cache cache(model, batch, capacity);
    Values queries;
    for (const Sequence& each : batch) queries.insert(queries.end(), each.q.begin(), each.q.end());
    const Shape shape{cache.pages, model.kv_heads, cache.page_size, model.dim};
    const Tensor q = input(*model.type, {count, model.heads, model.dim}, queries);
    const Tensor k = input(*model.type, shape, cache.k);
    const Tensor v = input(*model.type, shape, cache.v);
    const Tensor table = input(kInt32, {count, cache.table_width}, cache.table);
    const Tensor lengths = input(kInt32, {count}, tabulate(count, [&](int64_t b) { return batch[b].length; }));
    Tensor out = output(*model.type, {count, model.heads, model.value_dim()});
    if (model.page_size == 0) {
      kernel({q, k, v, lengths, out}, {{"batch", count}, {"capacity", capacity}});
    } else {
      using Arguments = std::vector<tilert_argument>;
      kernel(model.latent > 0 ? Arguments{q, k, table, lengths, out} : Arguments{q, k, v, table, lengths, out},
             {{"batch", count}, {"pages", cache.pages}, {"table_width", cache.table_width}});
    }
    return out;
  }

  void expect_decode(const Model& model, const std::vector<Lengths>& batches, const Defines& defines = {}) const {
    const Kernel kernel = kernel_for(model, defines);
    for (const Lengths& lengths : batches) {
      std::vector<Sequence> batch;
      for (const int64_t length : lengths) batch.emplace_back(model, length);
      // The weights and the result are each rounded once, and no value exceeds 1.
      EXPECT_TRUE(run(kernel, model, batch, std::ranges::max(lengths))
                      .holds(expected_of(model, batch), 2 * rounding_of(*model.type)))
          << kernel.name() << " at " << testing::PrintToString(lengths);
    }
  }

  /// Batches that take no split, several, and splits that are empty.
  static std::vector<Lengths> ragged() { return {{0, 1, 17, 64, 65}, {on_gpu() ? 9001 : 700}, {3, 333}}; }
};

TEST_P(StdDecode, Contiguous) { expect_decode({}, ragged()); }

TEST_P(StdDecode, Paged) {
  expect_decode({.page_size = 16}, ragged());
  expect_decode({.heads = 7, .kv_heads = 1, .dim = 64, .page_size = 256, .type = &kFloat16}, ragged());
}

TEST_P(StdDecode, WideHeadsThatShareNothing) { expect_decode({.heads = 2, .dim = 256}, ragged()); }

TEST_P(StdDecode, MoreHeadsInAGroupThanInATile) { expect_decode({.heads = 72, .dim = 64}, {{130, 5}}); }

TEST_P(StdDecode, SlidingWindow) {
  expect_decode({.dim = 64, .window = 10}, ragged());
  expect_decode({.dim = 64, .page_size = 32, .window = 300}, ragged());
}

TEST_P(StdDecode, OnSeveralWarps) {
  expect_decode({}, ragged(), {{"tiling", "(16, 64, 2, 128, 2)"}});
  expect_decode({}, ragged(), {{"tiling", "(64, 64, 2, 128, 2)"}});
}

TEST_P(StdDecode, MoreSplitsThanAreMergedAtOnce) {
  expect_decode({.heads = 2, .kv_heads = 1, .dim = 32}, {{4500}}, {{"tiling", "(16, 64, 2, 32, 64)"}});
}

TEST_P(StdDecode, MoreSequencesThanTheDeviceHoldsAtOnce) {
  expect_decode({.heads = 2, .dim = 32}, {Lengths(on_gpu() ? 150 : 9, 260)});
}

TEST_P(StdDecode, BatchInvariantGivesASequenceTheSameBitsInAnyBatchAndCache) {
  const Model model{.heads = 4, .kv_heads = 1, .dim = 64, .type = &kFloat16};
  const Kernel kernel = kernel_for(model, {{"batch_invariant", true}});
  const std::vector<Sequence> batch{{model, 2100}, {model, 0}, {model, 900}, {model, 1100}};
  const Tensor together = run(kernel, model, batch, 4000);
  EXPECT_TRUE(together.holds(expected_of(model, batch), 2 * rounding_of(kFloat16)));
  const int64_t size = model.heads * model.dim;
  for (int64_t b = 0; b < std::ssize(batch); ++b) {
    EXPECT_TRUE(run(kernel, model, {batch[b]}, batch[b].length + 1).holds(slice(together.read(), b * size, size))) << b;
  }
}

TEST_P(StdDecode, Latent) {
  const std::vector<Lengths> batches{{0, 65}, {on_gpu() ? 3001 : 270}};
  expect_decode({.heads = 16, .kv_heads = 1, .dim = 576, .page_size = 64, .latent = 512}, batches);
  expect_decode({.heads = on_gpu() ? 128 : 40, .kv_heads = 1, .dim = 576, .page_size = 64, .latent = 512}, batches);
}

TEST_P(StdDecode, RefusesPagesThatATileDoesNotFit) {
  const std::optional<Failure> failure = failure_of([&] { kernel_for({.page_size = 8}, {}); });
  EXPECT_NE(failure.value().message.find("page_size must be a multiple of 16"), std::string::npos);
}

TILERT_TEST_ON_EVERY_DEVICE(StdDecode);
TILERT_TEST_ON_NVIDIA(StdDecode);
TILERT_TEST_ON_AMD(StdDecode, "sim:gfx942");

}  // namespace
}  // namespace tilert::device_test
