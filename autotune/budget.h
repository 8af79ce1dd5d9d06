#pragma once

#include <string_view>

#include "autotune/patience.h"
#include "autotune/search.h"

namespace tilert::autotune {

/// The clock of one search.
class Budget {
 public:
  /// It starts now, less what has been `spent` on getting ready.
  explicit Budget(const Search& search, Seconds spent = {});

  /// That share of it; years, if the search has no budget.
  Seconds share(double part) const { return whole_ * part; }
  /// The same, but no less than an ordinary compile takes.
  Seconds for_one_compile(double part) const;
  /// When that share will be spent, less `reserve`.
  Clock::time_point end_of(double part, Seconds reserve = {}) const;
  /// When even what a search cannot do without is given up: the reference, a candidate that passes, the winner's
  /// checks.
  Clock::time_point limit() const;
  /// Puts the limit off, for time that no search could have saved.
  void excuse(Seconds time) { grace_ += time; }

  /// The error for reaching the limit.
  Error ran_out(std::string_view doing) const;

 private:
  bool is_set_;
  Seconds whole_;
  Seconds grace_;
  Clock::time_point start_;
};

}  // namespace tilert::autotune
