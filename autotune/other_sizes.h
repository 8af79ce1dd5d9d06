#pragma once

#include <functional>
#include <vector>

#include "autotune/surroundings.h"
#include "autotune/tester.h"

namespace tilert::autotune {

/// Makes sure that the winner at one point is right at those around it, since it will serve them too.
class OtherSizes {
 public:
  struct Means {
    std::function<bool(const Point&)> prepare;  ///< False for a point that the kernel was not written for.
    std::function<Outcome(const Parameters&, const Point&)> check;  ///< At the point that was prepared last.
    std::function<void(const store::Trial&)> rejected;
  };

  OtherSizes(const Surroundings& surroundings, Means means) : surroundings_(surroundings), means_(std::move(means)) {}

  /// About how many references `check` will need.
  static size_t samples_in(const Surroundings& surroundings);

  /// Leaves in the lead one that has passed at every sample that the kernel takes, if any has. Returns false if the
  /// kernel has other sizes, but takes none of the samples.
  bool check(std::vector<store::Trial>& ranking) const;

 private:
  bool check_leader_at(const Point& point, std::vector<store::Trial>& ranking) const;

  const Surroundings& surroundings_;
  Means means_;
};

}  // namespace tilert::autotune
