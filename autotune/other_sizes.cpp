#include "autotune/other_sizes.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace tilert::autotune {
namespace {

using Status = store::Trial::Status;

constexpr int64_t kFinestGranule = 8;  // Of extents, but for 1, which takes the general variant.
constexpr int64_t kCoarsestGranule = 256;

}  // namespace

size_t OtherSizes::samples_in(const Surroundings& surroundings) {
  return surroundings.exist() ? 2 + surroundings.far(kFinestGranule).size() : 0;
}

/// Sends leaders to the back until one passes at `point`. Returns false if the kernel was not written for that.
bool OtherSizes::check_leader_at(const Point& point, std::vector<store::Trial>& ranking) const {
  if (!means_.prepare(point)) return false;
  while (ranking.front().status == Status::Timed) {
    store::Trial& leader = ranking.front();
    const Outcome outcome = means_.check(leader.configuration, point);
    if (outcome.status == Status::Timed || outcome.status == Status::Skipped) return outcome.status == Status::Timed;
    leader = {leader.configuration, outcome.status, 0, format("at {}: {}", describe(point), outcome.reason)};
    means_.rejected(leader);
    std::ranges::rotate(ranking, ranking.begin() + 1);
  }
  return true;
}

bool OtherSizes::check(std::vector<store::Trial>& ranking) const {
  std::vector<Point> taken;
  const auto visit = [&](const std::optional<Point>& point) {
    const bool is_taken = point && check_leader_at(*point, ranking);
    if (is_taken) taken.push_back(*point);
    return is_taken;
  };
  Parameters leader = ranking.front().configuration;
  visit(surroundings_.next(1));
  int64_t granule = kFinestGranule;
  while (!visit(surroundings_.next(granule)) && granule < kCoarsestGranule) granule *= 2;
  for (const Point& point : surroundings_.far(granule)) visit(point);
  while (ranking.front().status == Status::Timed &&
         std::exchange(leader, ranking.front().configuration) != ranking.front().configuration) {
    for (const Point& point : taken) check_leader_at(point, ranking);
  }
  return !taken.empty() || !surroundings_.exist();
}

}  // namespace tilert::autotune
