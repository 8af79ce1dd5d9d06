#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "support/error.h"
#include "support/source.h"

namespace tilert::autotune {

using Number = std::variant<int64_t, double>;
/// One launch to measure: its dynamic sizes and scalar arguments, by name.
using Point = std::map<std::string, Number>;

/// The values to try for each name: one or more.
template <class Value>
using Grid = std::map<std::string, std::vector<Value>>;

/// Adds up a space, or a list of points, before any of it is made. Throws if it passes the limits.
class SpaceSize {
 public:
  static constexpr size_t kMostCombinations = 20'000;
  static constexpr int64_t kMostBytes = 32 << 20;

  explicit SpaceSize(Location location = {}) : location_(std::move(location)) {}

  void add(double combinations, size_t bytes_each);

 private:
  Location location_;
  double combinations_ = 0;
  double bytes_ = 0;
};

/// About what one name and its value take in memory.
size_t bytes_of(const std::string& name, const std::string& value);
size_t bytes_of(const std::string& name, const Number& value);
size_t bytes_of(const Parameters& parameters);

/// Every way to pick one value for each name: {a: [1, 2], b: [3]} gives {a: 1, b: 3} and {a: 2, b: 3}.
template <class Value>
std::vector<std::map<std::string, Value>> combinations(const Grid<Value>& grid, SpaceSize& size) {
  double count = 1;
  size_t bytes_each = 0;
  for (const auto& [name, values] : grid) {
    size_t bytes = 0;
    for (const Value& value : values) bytes += bytes_of(name, value);
    bytes_each += bytes / values.size();
    count *= static_cast<double>(values.size());
  }
  size.add(count, bytes_each);
  std::vector<std::map<std::string, Value>> picks(static_cast<size_t>(count));
  size_t run = picks.size();  // How many picks in a row have the same value.
  for (const auto& [name, values] : grid) {
    run /= values.size();
    for (size_t index = 0; index < picks.size(); ++index)
      picks[index].emplace(name, values[index / run % values.size()]);
  }
  return picks;
}

template <class Value>
std::vector<std::map<std::string, Value>> combinations(const Grid<Value>& grid) {
  SpaceSize size;
  return combinations(grid, size);
}

/// Keeps the first of equal items, in their order.
template <class Item>
void drop_repeats(std::vector<Item>& items) {
  std::set<Item> seen;
  std::erase_if(items, [&](const Item& item) { return !seen.insert(item).second; });
}

/// "block_M=128 threads=256".
std::string describe(const Parameters& parameters);
std::string describe(const Point& point);
/// The same, but "(defaults)" for the configuration that sets nothing.
std::string name_of(const Parameters& configuration);

/// The number that a parameter's text is, if it is one that could be a size.
std::optional<int64_t> positive_integer(std::string_view text);

}  // namespace tilert::autotune
