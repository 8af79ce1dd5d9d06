#define FMT_HEADER_ONLY
#include "support/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

namespace tilert {
namespace {

/// How many letters must be added, dropped, changed or swapped with a neighbour, blind to case.
size_t edit_distance(std::string_view from, std::string_view to) {
  const auto same = [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); };
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<size_t> above;
  for (size_t i = 1; i <= from.size(); ++i) {
    const std::vector<size_t> two_above = std::exchange(above, row);
    row[0] = i;
    for (size_t j = 1; j < row.size(); ++j) {
      row[j] = std::min({above[j - 1] + (same(from[i - 1], to[j - 1]) ? 0 : 1), above[j] + 1, row[j - 1] + 1});
      const bool is_swap = i > 1 && j > 1 && same(from[i - 1], to[j - 2]) && same(from[i - 2], to[j - 1]);
      if (is_swap) row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string format_erased(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

std::string format_bytes(int64_t bytes) {
  auto amount = static_cast<double>(bytes);
  for (const char* unit : {"B", "KiB", "MiB"}) {
    if (amount < 1024) return format("{:.4g} {}", amount, unit);
    amount /= 1024;
  }
  return format("{:.4g} GiB", amount);
}

std::optional<std::string> nearest_word(std::string_view word, std::span<const std::string> candidates) {
  std::optional<std::string> nearest;
  size_t distance_to_beat = std::min(word.size(), word.size() / 3 + 2);
  for (const std::string& candidate : candidates) {
    // The cost is the product of the lengths.
    constexpr size_t kLongestWord = 100;
    if (std::max(word.size(), candidate.size()) > kLongestWord) continue;
    if (std::max(word.size(), candidate.size()) - std::min(word.size(), candidate.size()) >= distance_to_beat) continue;
    const size_t distance = edit_distance(word, candidate);
    if (distance < distance_to_beat) {
      distance_to_beat = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

}  // namespace tilert
