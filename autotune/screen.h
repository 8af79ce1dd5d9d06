#pragma once

#include <cstddef>
#include <vector>

#include "autotune/patience.h"
#include "autotune/search.h"
#include "frontend/frontend.h"

namespace tilert::autotune {

/// A search's constraints at one point.
class Screen {
 public:
  struct Sifted {
    std::vector<Parameters> allowed;  ///< In the order given.
    size_t unseen = 0;
  };

  Screen(const Search& search, const frontend::Entry& entry, const Point& point);

  /// The search's candidates that meet them. Past `enough` it ends as soon as there is one, having seen a sample of the
  /// whole space. Throws if none does.
  Sifted sift(Clock::time_point enough) const;
  /// False only if a constraint is false. A default such as None may well be one that they cannot be evaluated for.
  bool lets_through(const Parameters& defaults) const;

 private:
  bool allows(const Parameters& candidate) const;

  const Search& search_;
  const Point& point_;
  Parameters rest_;  ///< The sizes, and the default of each parameter.
};

}  // namespace tilert::autotune
