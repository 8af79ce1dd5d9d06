#include "autotune/random_values.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "autotune/parallel.h"
#include "autotune/words.h"
#include "support/numeric.h"

namespace tilert::autotune {
namespace {

/// Random elements are drawn from a palette, since encoding a narrow float costs more than all the rest.
template <class Word>
std::vector<Word> random_palette(DType type, Range range, size_t size, std::mt19937_64& random) {
  std::vector<Word> palette(size);
  const size_t per_word = type.is_packed() ? 2 : 1;
  for (size_t index = 0; index < size * per_word; ++index) {
    const double fraction = std::ldexp(static_cast<double>(random() >> 11), -53);
    const double value = type.is_float() ? std::lerp(range.low, range.high, fraction)
                                         : range.low + std::floor(fraction * (range.high - range.low + 1));
    store_element(palette.data(), index, type, value);
  }
  return palette;
}

Range usual_range(DType type) {
  if (type.is_float()) return {type.scalar == Scalar::Float8E8M0 ? 0.5 : -1, 1};
  if (type.is_bool() || type.bits() > 8) return {0, 1};
  const double count = std::ldexp(1, type.bits());
  return type.is_signed() ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
}

template <class Word>
void fill_words(std::span<std::byte> elements, DType type, uint64_t seed, Range range) {
  constexpr int kPaletteBits = 14;
  std::mt19937_64 seeded(seed);
  const std::vector<Word> palette = random_palette<Word>(type, range, size_t{1} << kPaletteBits, seeded);
  const uint64_t stream = seeded();
  const size_t count = elements.size() / sizeof(Word);
  for_each_in_parallel((count + kChunk - 1) / kChunk, [&](size_t chunk) {
    // The top bits of Knuth's linear congruential generator, from a well-mixed start.
    uint64_t state = std::mt19937_64(stream + chunk)();
    std::byte* const out = elements.data();
    const Word* const colours = palette.data();
    for (size_t i = chunk * kChunk, end = std::min(count, i + kChunk); i < end; ++i) {
      state = state * 6364136223846793005U + 1442695040888963407U;
      std::memcpy(out + i * sizeof(Word), &colours[state >> (64 - kPaletteBits)], sizeof(Word));
    }
  });
}

}  // namespace

void fill_random(std::span<std::byte> elements, DType type, uint64_t seed, std::optional<Range> range) {
  with_word(type, [&]<class Word>(Word) {
    fill_words<Word>(elements, type.element(), seed, range.value_or(usual_range(type.element())));
  });
}

}  // namespace tilert::autotune
