#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "artifact/artifact.h"
#include "autotune/search.h"

namespace tilert::autotune {

/// A winner serves all the sizes that are nearer to its own than to another's. These are samples of them, at which one
/// that suits only its own would go wrong. None is much more costly than a point that is tuned anyway.
///
/// A kernel may be written only for multiples of some granule, so each sample is an odd multiple of a given one.
class Surroundings {
 public:
  /// `tuned` has every point of the kernel. The extents of tensors that the caller supplies stay as they are.
  Surroundings(Signature signature, Point point, std::span<const Point> tuned, const Supplied& supplied);

  /// Whether the kernel has any dynamic extent.
  bool exist() const { return exist_; }
  /// Every extent a little larger; with a granule of 1, larger by one. Nothing if that is not to be had.
  std::optional<Point> next(int64_t granule) const;
  /// Every extent small, and each in turn far larger.
  std::vector<Point> far(int64_t granule) const;

 private:
  int64_t size_of(const std::string& extent) const { return std::get<int64_t>(point_.at(extent)); }
  bool takes_at_most(const Point& point, size_t bytes) const;
  Point far_along(const std::string& extent, int64_t granule) const;

  Signature signature_;
  Point point_;
  std::span<const Point> tuned_;
  std::set<std::string> extents_;  ///< Those that may change.
  bool exist_ = false;
  bool may_shrink_;
  size_t affordable_;  ///< In bytes.
};

}  // namespace tilert::autotune
