#include "autotune/space.h"

#include <charconv>

namespace tilert::autotune {

constexpr size_t kBytesOfMapNode = 96;

void SpaceSize::add(double combinations, size_t bytes_each) {
  combinations_ += combinations;
  bytes_ += combinations * static_cast<double>(bytes_each);
  if (combinations_ <= kMostCombinations && bytes_ <= kMostBytes) return;
  throw Error(ErrorCode::InvalidArgument,
              combinations_ > kMostCombinations
                  ? format("these values make more than {} combinations", kMostCombinations)
                  : format("the combinations of these values would take more than {}", format_bytes(kMostBytes)),
              location_)
      .note("list fewer; those that constraints rule out count too");
}

size_t bytes_of(const std::string& name, const std::string& value) {
  return kBytesOfMapNode + name.size() + value.size();
}

size_t bytes_of(const std::string& name, const Number& /*value*/) { return kBytesOfMapNode + name.size(); }

size_t bytes_of(const Parameters& parameters) {
  size_t bytes = 0;
  for (const auto& [name, value] : parameters) bytes += bytes_of(name, value);
  return bytes;
}

std::string describe(const Parameters& parameters) {
  return join(parameters, " ", [](const auto& parameter) { return parameter.first + "=" + parameter.second; });
}

std::string describe(const Point& point) {
  return join(point, " ", [](const auto& named) {
    return std::visit([&](auto value) { return tilert::format("{}={}", named.first, value); }, named.second);
  });
}

std::string name_of(const Parameters& configuration) {
  return configuration.empty() ? "(defaults)" : describe(configuration);
}

std::optional<int64_t> positive_integer(std::string_view text) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() && number > 0 && number <= INT32_MAX ? std::optional(number)
                                                                                        : std::nullopt;
}

}  // namespace tilert::autotune
