#pragma once

// Those most likely to win are tried first, in case the budget does not reach to all.

#include <vector>

#include "autotune/patience.h"
#include "autotune/search.h"

namespace tilert::autotune {

/// Sorts them by the estimate of their time on the request's device. Those that are not traced by the deadline follow,
/// and last come those that failed or were cut short. Returns the least time that any needs for its matrix products.
double sort_by_estimate(std::vector<Parameters>& candidates, const compiler::Request& request, const Sizes& sizes,
                        const Patience& patience);

/// Moves to the front the candidates that won the few most similar of the `related` searches.
void favour_nearby_winners(std::vector<Parameters>& candidates, const Parameters& fixed, const Sizes& sizes,
                           std::vector<store::Tuning> related);

}  // namespace tilert::autotune
