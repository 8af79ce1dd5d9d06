#include "autotune/budget.h"

#include <algorithm>

namespace tilert::autotune {

constexpr Seconds kForever = std::chrono::years(10);

Budget::Budget(const Search& search, Seconds spent)
    : is_set_(search.budget.value_or(kForever) < kForever),
      whole_(is_set_ ? *search.budget : kForever),
      grace_(std::max(whole_, search.least_grace)),
      start_(after(Clock::now(), -spent)) {}

Seconds Budget::for_one_compile(double part) const {
  constexpr Seconds kOrdinaryCompile{0.5};
  return std::max(share(part), kOrdinaryCompile);
}

Clock::time_point Budget::end_of(double part, Seconds reserve) const {
  return is_set_ ? after(start_, share(part) - reserve) : kNever;
}

Clock::time_point Budget::limit() const { return end_of(1, -grace_); }

Error Budget::ran_out(std::string_view doing) const {
  return Error(ErrorCode::InvalidArgument, format("the budget of {:g} s ran out while {}", whole_.count(), doing))
      .note("no winner is stored, so the kernel stays as it was")
      .note("raise the budget, or tune again when the machine is less busy");
}

}  // namespace tilert::autotune
