#include "autotune/surroundings.h"

#include <algorithm>
#include <cmath>

#include "autotune/point.h"
#include "support/integer.h"

namespace tilert::autotune {
namespace {

constexpr int64_t kPastAnyTile = 257;
constexpr int64_t kWithinAnyTile = 17;
constexpr size_t kFreeBytes = size_t{256} << 10;  // A problem this small takes no time to speak of,
constexpr size_t kCheapBytes = size_t{16} << 20;  // and one this small takes little.

int64_t odd_multiple(int64_t least, int64_t granule) { return (round_up(least, granule) / granule | 1) * granule; }

}  // namespace

Surroundings::Surroundings(Signature signature, Point point, std::span<const Point> tuned, const Supplied& supplied)
    : signature_(std::move(signature)),
      point_(std::move(point)),
      tuned_(tuned),
      // Indices that were chosen for these tensors could lie outside smaller ones.
      may_shrink_(supplied.ranges.empty() && supplied.inputs.empty()),
      affordable_(2 * bytes_at(signature_, point_) + kCheapBytes) {
  std::set<std::string> fixed;
  for (const Signature::Parameter& parameter : signature_.parameters) {
    const bool is_supplied = supplied.inputs.contains(parameter.name) || supplied.expected.contains(parameter.name);
    (is_supplied ? fixed : extents_).merge(names_in(signature_, parameter.shape));
  }
  exist_ = !extents_.empty() || !fixed.empty();
  std::erase_if(extents_, [&](const std::string& name) { return fixed.contains(name); });
}

bool Surroundings::takes_at_most(const Point& point, size_t bytes) const {
  try {
    return bytes_at(signature_, point) <= bytes;
  } catch (const Error&) {
    return false;  // No tensor has such a shape.
  }
}

std::optional<Point> Surroundings::next(int64_t granule) const {
  Point next = point_;
  for (const std::string& name : extents_)
    next[name] = granule == 1 ? size_of(name) + 1 : odd_multiple(size_of(name) + 1, granule);
  return next != point_ && takes_at_most(next, affordable_) ? std::optional(next) : std::nullopt;
}

/// The largest that is affordable of several, or else `point_`.
Point Surroundings::far_along(const std::string& extent, int64_t granule) const {
  const int64_t size = size_of(extent);
  Point farthest = point_;
  const auto reach = [&](int64_t least, size_t bytes) {
    Point point = point_;
    point[extent] = odd_multiple(least, granule);
    if (least <= size || !takes_at_most(point, bytes)) return false;
    farthest[extent] = std::max(farthest[extent], point[extent]);
    return true;
  };
  reach(kPastAnyTile, affordable_);
  reach(2 * size, kCheapBytes);
  for (int64_t times = 4; times <= 1024 && reach(times * size, kFreeBytes);) times *= 2;

  // Where the next tuned size takes over.
  const Point* above = nullptr;
  for (const Point& other : tuned_) {
    if (other.at(extent) > point_.at(extent) && (!above || other.at(extent) < above->at(extent))) above = &other;
  }
  if (above) {
    const double edge =
        std::sqrt(static_cast<double>(size) * static_cast<double>(std::get<int64_t>(above->at(extent))));
    reach(static_cast<int64_t>(edge), bytes_at(signature_, *above));
  }
  return farthest;
}

std::vector<Point> Surroundings::far(int64_t granule) const {
  std::vector<Point> points;
  Point small = point_;
  for (const std::string& name : extents_) {
    small[name] = std::min(size_of(name), odd_multiple(kWithinAnyTile, granule));
    points.push_back(far_along(name, granule));
  }
  if (may_shrink_ && takes_at_most(small, affordable_)) points.push_back(small);
  std::erase(points, point_);
  return points;
}

}  // namespace tilert::autotune
