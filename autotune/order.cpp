#include "autotune/order.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "autotune/candidates.h"
#include "autotune/estimate.h"
#include "autotune/parallel.h"
#include "autotune/request.h"
#include "compiler/back_end.h"

namespace tilert::autotune {
namespace {

/// The product of the ratios between the numbers, with a fixed penalty for what differs and is no number.
double distance(const Parameters& one, const Parameters& other) {
  constexpr double kUnlike = 4;
  double product = 1;
  for (const auto& [name, value] : one) {
    const std::string theirs = other.contains(name) ? other.at(name) : "";
    const std::optional<int64_t> a = positive_integer(value);
    const std::optional<int64_t> b = positive_integer(theirs);
    if (value != theirs)
      product *= a && b ? static_cast<double>(std::max(*a, *b)) / static_cast<double>(std::min(*a, *b)) : kUnlike;
  }
  return product;
}

Parameters with_sizes(Parameters parameters, const Sizes& sizes) {
  for (const auto& [name, size] : sizes) parameters.emplace(name, std::to_string(size));
  return parameters;
}

}  // namespace

double sort_by_estimate(std::vector<Parameters>& candidates, const compiler::Request& request, const Sizes& sizes,
                        const Patience& patience) {
  constexpr Estimate kNotReached{std::numeric_limits<double>::max(), HUGE_VAL};
  constexpr Estimate kNotTraced{HUGE_VAL, HUGE_VAL};
  const Target target = target_of(request);
  std::vector<Estimate> estimates(candidates.size(), kNotReached);
  const auto estimate_one = [&](size_t index) {
    estimates[index] = kNotTraced;
    try {
      const ir::Program program = trace(configured(request, candidates[index])).program;
      estimates[index] = estimate(program, sizes, target, target.multiprocessors);
    } catch (const Error&) {
      return;  // Its trial will record why.
    }
  };
  try {
    patience.bear_with([&] { for_each_scattered(candidates.size(), estimate_one); });
  } catch (const Overdue&) {  // NOLINT(bugprone-empty-catch): the estimates so far will do.
  }
  std::multimap<double, Parameters> by_time;
  for (size_t index = 0; index < candidates.size(); ++index)
    by_time.emplace(estimates[index].microseconds, std::move(candidates[index]));
  std::ranges::transform(by_time, candidates.begin(), [](auto& timed) { return std::move(timed.second); });
  return std::ranges::min(estimates, {}, &Estimate::arithmetic_microseconds).arithmetic_microseconds;
}

void favour_nearby_winners(std::vector<Parameters>& candidates, const Parameters& fixed, const Sizes& sizes,
                           std::vector<store::Tuning> related) {
  constexpr ptrdiff_t kMostFavoured = 4;
  const Parameters here = with_sizes(fixed, sizes);
  std::multimap<double, Parameters> by_distance;
  for (store::Tuning& tuning : related)
    by_distance.emplace(distance(here, with_sizes(tuning.problem.parameters, tuning.sizes)),
                        std::move(tuning.configuration));
  auto front = candidates.begin();
  for (const auto& [how_far, winner] : by_distance) {
    const auto found = std::find(front, candidates.end(), winner);
    if (found != candidates.end()) std::rotate(front++, found, found + 1);
    if (front - candidates.begin() == kMostFavoured) return;
  }
}

}  // namespace tilert::autotune
