#include "autotune/point.h"

#include <algorithm>
#include <set>

#include "runtime/kernel.h"
#include "support/error.h"

namespace tilert::autotune {
namespace {

Error missing_size(const std::string& name) {
  return Error(ErrorCode::InvalidArgument, format("the dynamic size '{}' has no value", name))
      .note("give one: --arg {0}=1024 on the command line, or sizes = {{ {0} = [16, 1024] }} in a tuning file", name);
}

int64_t evaluate(const Signature& signature, const Formula& formula, const Sizes& sizes) {
  return runtime::evaluate(signature, {&formula, 1}, sizes).front();
}

/// The values of `point` that formulas may use.
Sizes integers_of(const Signature& signature, const Point& point) {
  Sizes sizes;
  for (const Signature::Value& value : signature.values) {
    const auto given = point.find(value.name);
    if (given == point.end()) continue;
    if (const double* real = std::get_if<double>(&given->second))
      fail(ErrorCode::InvalidArgument, "'{}' must be an integer, not {}", value.name, *real);
    sizes.emplace(value.name, std::get<int64_t>(given->second));
  }
  return sizes;
}

Geometry lay_out_tensor(const Signature& signature, const Signature::Parameter& tensor, Sizes& sizes) {
  const size_t rank = tensor.shape.size();
  Geometry geometry{std::vector<int64_t>(rank), std::vector<int64_t>(rank)};
  for (size_t d = 0; d < rank; ++d) geometry.shape[d] = evaluate(signature, tensor.shape[d], sizes);
  const auto refuse = [&](std::string_view why) {
    fail(ErrorCode::InvalidArgument, "'{}' of shape [{}] {}", tensor.name, join(geometry.shape, ", "), why);
  };

  int64_t spanned = 1;  // By the dimensions inside the one at hand, in elements.
  for (size_t d = rank; d-- > 0;) {
    if (const std::optional<int64_t> free = tensor.strides[d].as_value())
      sizes.emplace(signature.values[*free].name, spanned);
    const int64_t stride = geometry.strides[d] = evaluate(signature, tensor.strides[d], sizes);
    if (geometry.shape[d] < 0 || stride < 0) refuse("has a negative extent or stride");
    const int64_t steps = std::max<int64_t>(geometry.shape[d] - 1, 0);
    constexpr int64_t kMostElements = int64_t{1} << 48;
    if (stride > 0 && steps > (kMostElements - spanned) / stride) refuse("is too large to allocate");
    spanned += steps * stride;
  }
  if (std::ranges::count(geometry.shape, 0) == 0) geometry.bytes = tensor.type.bytes_of(spanned);
  return geometry;
}

}  // namespace

std::set<std::string> names_in(const Signature& signature, std::span<const Formula> formulas) {
  std::set<std::string> names;
  for (const Formula& formula : formulas) {
    for (const Formula::Step& step : formula.steps) {
      if (step.op == Formula::Op::Value) names.insert(signature.values[step.operand].name);
    }
  }
  return names;
}

void check_names(const Signature& signature, const Point& point) {
  std::vector<std::string> names;
  for (const Signature::Value& value : signature.values) names.push_back(value.name);
  for (const Signature::Parameter& parameter : signature.parameters) {
    if (!parameter.is_tensor) names.push_back(parameter.name);
  }
  drop_repeats(names);
  for (const auto& [name, number] : point) {
    if (std::ranges::count(names, name) > 0) continue;
    throw Error(ErrorCode::InvalidArgument,
                format("the kernel has no dynamic size or scalar parameter '{}'{}", name, did_you_mean(name, names)))
        .note("it has {}", names.empty() ? "none" : join(names, ", "));
  }
}

Sizes sizes_at(const Signature& signature, const Point& point) {
  check_names(signature, point);
  for (const Signature::Parameter& parameter : signature.parameters) {
    for (const std::string& name : names_in(signature, parameter.shape)) {
      if (!point.contains(name)) throw missing_size(name);
    }
  }
  return integers_of(signature, point);
}

Point with_default_sizes(const Signature& signature, Point point, int64_t size) {
  std::set<std::string> missing;
  for (const Signature::Parameter& parameter : signature.parameters) {
    std::set<std::string> names = names_in(signature, parameter.shape);
    std::erase_if(names, [&](const std::string& name) { return point.contains(name); });
    if (names.size() > 2) size = std::min<int64_t>(size, names.size() == 3 ? 72 : 24);
    missing.merge(names);
  }
  for (const std::string& name : missing) point.emplace(name, size);
  return point;
}

void infer_sizes(const Signature& signature, size_t parameter, std::span<const int64_t> shape, Point& point) {
  const std::vector<Formula>& extents = signature.parameters[parameter].shape;
  for (size_t d = 0; d < std::min(shape.size(), extents.size()); ++d) {
    std::set<std::string> unknown = names_in(signature, {&extents[d], 1});
    std::erase_if(unknown, [&](const std::string& name) { return point.contains(name); });
    if (unknown.size() != 1) continue;
    Sizes sizes = integers_of(signature, point);
    const auto extent_at = [&](int64_t value) {
      sizes[*unknown.begin()] = value;
      return evaluate(signature, extents[d], sizes);
    };
    // Solves `M`, `batch + 1` or `2 * n`. An extent such as ceildiv(M, 8) has many solutions, so it is left alone.
    const int64_t slope = extent_at(2) - extent_at(1);
    constexpr int64_t kFar = 1000;
    if (slope <= 0 || extent_at(1 + kFar) != extent_at(1) + kFar * slope) continue;
    point.emplace(*unknown.begin(), std::max<int64_t>(0, 1 + (shape[d] - extent_at(1)) / slope));
  }
}

void require_no_addresses(const Signature& signature) {
  if (!signature.takes_addresses) return;
  throw Error(ErrorCode::InvalidArgument,
              "this kernel's inputs hold the addresses of other tensors, so it cannot run on made-up or saved ones")
      .note("launch it from a program that allocates those tensors");
}

std::vector<Geometry> lay_out(const Signature& signature, Sizes& sizes) {
  std::vector<Geometry> geometries;
  for (const Signature::Parameter& parameter : signature.parameters)
    geometries.push_back(parameter.is_tensor ? lay_out_tensor(signature, parameter, sizes) : Geometry());
  return geometries;
}

size_t bytes_at(const Signature& signature, const Point& point) {
  Sizes sizes = sizes_at(signature, point);
  size_t bytes = 0;
  for (const Geometry& geometry : lay_out(signature, sizes)) bytes += geometry.bytes;
  return bytes;
}

}  // namespace tilert::autotune
