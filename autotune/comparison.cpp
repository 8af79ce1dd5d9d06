#include "autotune/comparison.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "autotune/parallel.h"
#include "autotune/words.h"
#include "support/error.h"
#include "support/numeric.h"

namespace tilert::autotune {
namespace {

template <class Word>
Word word_at(const std::byte* elements, size_t index) {
  Word word;
  std::memcpy(&word, elements + index * sizeof(Word), sizeof(Word));
  return word;
}

/// What `task(begin, end)` returns for each chunk of [0, count), in order.
template <class Task>
auto map_chunks(size_t count, Task task) {
  std::vector<decltype(task(count, count))> results((count + kChunk - 1) / kChunk);
  for_each_in_parallel(results.size(), [&](size_t chunk) {
    results[chunk] = task(chunk * kChunk, std::min(count, (chunk + 1) * kChunk));
  });
  return results;
}

/// From bits to a number. Types of 16 bits or fewer are looked up, which is many times faster than decoding them.
template <class Word>
class Decoder {
 public:
  explicit Decoder(DType type) : type_(type.element()) {
    if constexpr (sizeof(Word) <= 2) {
      table_.resize(size_t{1} << type.scalar_bits());
      for (size_t bits = 0; bits < table_.size(); ++bits) table_[bits] = load_element(&bits, 0, type_);
    }
  }

  double operator()(Word bits) const {
    if constexpr (sizeof(Word) <= 2) {
      return table_[bits];
    } else {
      using Float = std::conditional_t<sizeof(Word) == 4, float, double>;
      return type_.is_float() ? std::bit_cast<Float>(bits) : load_element(&bits, 0, type_);
    }
  }

 private:
  DType type_;
  std::vector<double> table_;
};

/// Finite values, by their power of two.
class Magnitudes {
 public:
  void add(double value) {
    constexpr int kBias = 1023;
    const int exponent = static_cast<int>(std::bit_cast<uint64_t>(value) >> 52 & 0x7FF) - kBias;
    Bin& bin = bins_[std::clamp(exponent - kLowest, 0, kBins - 1)];
    bin.sum_of_squares += value * value;
    ++bin.count;
  }

  void add(const Magnitudes& other) {
    for (int index = 0; index < kBins; ++index) {
      bins_[index].sum_of_squares += other.bins_[index].sum_of_squares;
      bins_[index].count += other.bins_[index].count;
    }
  }

  size_t count() const { return below(kBins).count; }

  double root_mean_square_without_sentinels() const {
    int end = kBins;
    for (int top = highest_below(end); top + kLowest >= kLeastSentinel; top = highest_below(end)) {
      const int next = highest_below(top - 1);  // A constant with something added may straddle two bins.
      if (next < 0 || top - next < kGapUnderSentinels) break;
      end = next + 1;
    }
    const Bin all = below(end);
    return std::sqrt(all.sum_of_squares / static_cast<double>(std::max<size_t>(all.count, 1)));
  }

 private:
  // All are powers of two.
  static constexpr int kLowest = -16;
  static constexpr int kBins = 144;
  static constexpr int kLeastSentinel = 8;
  static constexpr int kGapUnderSentinels = 5;

  struct Bin {
    double sum_of_squares = 0;
    size_t count = 0;
  };

  /// Of the bins with more than zeros in them; -1 if there is none.
  int highest_below(int end) const {
    while (end > 0 && bins_[end - 1].sum_of_squares == 0) --end;
    return end - 1;
  }

  Bin below(int end) const {
    Bin all;
    for (const Bin& bin : std::span(bins_).first(end))
      all = {all.sum_of_squares + bin.sum_of_squares, all.count + bin.count};
    return all;
  }

  std::array<Bin, kBins> bins_;
};

template <class Word>
Survey survey_words(std::span<const std::byte> elements, DType type) {
  struct Part {
    Magnitudes written;
    std::optional<size_t> first_non_finite;
  };
  const Decoder<Word> decode(type);
  const auto survey_part = [&](size_t begin, size_t end) {
    Part part;
    for (size_t i = begin; i < end; ++i) {
      const Word bits = word_at<Word>(elements.data(), i);
      if (bits == std::numeric_limits<Word>::max()) continue;
      const double value = decode(bits);
      if (std::isfinite(value)) {
        part.written.add(value);
      } else if (!part.first_non_finite) {
        part.first_non_finite = i;
      }
    }
    return part;
  };
  Part whole;
  for (const Part& part : map_chunks(elements.size() / sizeof(Word), survey_part)) {
    if (!whole.first_non_finite) whole.first_non_finite = part.first_non_finite;
    whole.written.add(part.written);
  }
  return {whole.written.root_mean_square_without_sentinels(), whole.first_non_finite,
          !whole.first_non_finite && whole.written.count() < elements.size() / sizeof(Word)};
}

template <class Word>
std::optional<Mismatch> compare_words(std::span<const std::byte> got, std::span<const std::byte> want, DType type,
                                      double tolerance, double typical_magnitude) {
  const Decoder<Word> decode(type);
  const auto matches = [&](Word got_bits, Word want_bits) {
    if (got_bits == want_bits) return true;
    if (!type.is_float() && tolerance == 0) return false;  // A double cannot tell all 64-bit integers apart.
    const double wanted = decode(want_bits);
    constexpr Word kUnwritten = std::numeric_limits<Word>::max();
    if (std::isnan(wanted)) return std::isnan(decode(got_bits)) && got_bits != kUnwritten && want_bits != kUnwritten;
    return std::isfinite(wanted) &&
           std::abs(decode(got_bits) - wanted) <= tolerance * (std::abs(wanted) + typical_magnitude);
  };
  const auto compare_part = [&](size_t begin, size_t end) {
    Mismatch part;
    for (size_t i = begin; i < end; ++i) {
      if (!matches(word_at<Word>(got.data(), i), word_at<Word>(want.data(), i)) && part.count++ == 0) part.first = i;
    }
    return part;
  };
  Mismatch whole;
  for (const Mismatch& part : map_chunks(want.size() / sizeof(Word), compare_part)) {
    if (whole.count == 0) whole.first = part.first;
    whole.count += part.count;
  }
  return whole.count > 0 ? std::optional(whole) : std::nullopt;
}

}  // namespace

double tolerance_of(DType type) {
  switch (type.scalar) {
    // One step of a narrow type, or two, since either result may have been rounded the other way.
    case Scalar::Float8E5M2Fnuz:
    case Scalar::Float8E5M2: return 0x1p-2;
    case Scalar::Float8E4M3B11Fnuz:
    case Scalar::Float8E4M3Fnuz:
    case Scalar::Float8E4M3: return 0x1p-3;
    case Scalar::Float8E3M4: return 0x1p-4;
    case Scalar::BFloat16: return 0x1p-6;
    case Scalar::Float16: return 0x1p-9;
    // Sums are kept in these types, so the error grows with the root of their length. This allows for a million terms.
    case Scalar::Float32: return 0x1p-12;
    case Scalar::Float64: return 0x1p-41;
    default: return 0;
  }
}

Survey survey(std::span<const std::byte> elements, DType type) {
  return with_word(type, [&]<class Word>(Word) { return survey_words<Word>(elements, type); });
}

std::optional<Mismatch> compare(std::span<const std::byte> got, std::span<const std::byte> want, DType type,
                                double tolerance, double typical_magnitude) {
  expect(got.size() == want.size(), "compared arrays have one size");
  return with_word(
      type, [&]<class Word>(Word) { return compare_words<Word>(got, want, type, tolerance, typical_magnitude); });
}

}  // namespace tilert::autotune
