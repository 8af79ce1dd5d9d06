#include "autotune/race.h"

#include <algorithm>
#include <deque>
#include <future>

#include "autotune/timing.h"

namespace tilert::autotune {
namespace {

using Status = store::Trial::Status;

constexpr size_t kMostFinalists = 16;
constexpr double kWithinReach = 1.25;      // Times the best so far: what still gets into the final,
constexpr double kHopeless = 2;            // and what is not even timed twice.
constexpr double kLongestHoldUp = 30'000;  // Microseconds: a few of the scheduler's time slices.
constexpr int kFewestLaunchesOnHost = 4;
constexpr int kPassesInRound = 2;
constexpr std::string_view kBudgetSpent = "the budget was spent";

bool has_passed(const store::Trial& trial) { return trial.status == Status::Timed; }

}  // namespace

struct Race::Finalist {
  store::Trial trial;
  std::vector<double> times;  ///< In the final; and on the host, where the fastest counts, that of its heat.
};

Race::Race(Tester& tester, Rules rules, std::span<const store::Trial> earlier)
    : tester_(tester), rules_(std::move(rules)) {
  for (const store::Trial& trial : earlier) {
    if (trial.status != Status::Skipped) earlier_.emplace(trial.configuration, trial);
  }
}

void Race::run_heats(std::span<const Parameters> candidates) {
  std::vector<Parameters> fresh;
  for (const Parameters& candidate : candidates) {
    if (earlier_.contains(candidate)) {
      record(earlier_.at(candidate));
    } else {
      fresh.push_back(candidate);
    }
  }
  std::deque<std::future<Code>> compiles;  // Of the candidate at hand and those after it.
  for (size_t index = 0; index < fresh.size(); ++index) {
    if (rules_.patience.stop.stop_requested()) fail(ErrorCode::Cancelled, "the work was cancelled");
    if (is_past(rules_.end_of_heats)) {
      record({fresh[index], Status::Skipped, 0, std::string(kBudgetSpent)});
      continue;
    }
    if (compiles.empty() || !rules_.device_is_host) {
      while (compiles.size() < std::min(rules_.compilers, fresh.size() - index))
        compiles.push_back(std::async(std::launch::async, rules_.compile, fresh[index + compiles.size()]));
    }
    if (rules_.device_is_host) std::ranges::for_each(compiles, &std::future<Code>::wait);
    const std::shared_future<Code> code = compiles.front().share();
    compiles.pop_front();
    record(try_out(fresh[index], [&] { return code.get(); }));
  }
  std::ranges::stable_sort(trials_, {},
                           [](const store::Trial& trial) { return std::pair(!has_passed(trial), trial.microseconds); });
}

void Race::record(store::Trial trial) {
  if (has_passed(trial)) best_ = std::min(best_.value_or(trial.microseconds), trial.microseconds);
  rules_.tried(trials_.emplace_back(std::move(trial)));
}

/// Other work on the cores holds launches up and speeds none, whereas a GPU's times scatter both ways.
double Race::typical(const std::vector<double>& times) const {
  return rules_.device_is_host ? std::ranges::min(times) : median(times);
}

store::Trial Race::try_out(const Parameters& configuration, const std::function<Code()>& code) {
  Outcome outcome = test(code, true, 1);
  if (outcome.status == Status::Timed) {
    const double once = outcome.microseconds.front();
    int launches = once < best_.value_or(once) * kHopeless ? repeats_for(once) : 1;
    // On the host a slow launch may only have lost its core for a while.
    if (rules_.device_is_host && once - kLongestHoldUp < best_.value_or(0) * kHopeless)
      launches = std::max(repeats_for(once), kFewestLaunchesOnHost);
    if (launches > 1) outcome = test(code, false, launches);
  }
  return {configuration, outcome.status, outcome.status == Status::Timed ? typical(outcome.microseconds) : 0,
          outcome.reason};
}

Outcome Race::test(const std::function<Code()>& code, bool check, int launches) {
  Code artifact;
  try {
    artifact = code();
  } catch (const Error& error) {
    return outcome_of(error, Status::CompileFailed);
  }
  Patience patience = rules_.patience;
  if (!best_) patience.deadline = Clock::time_point::max();
  try {
    return tester_.test(artifact, check, launches, patience);
  } catch (const Overdue& error) {
    if (is_past(patience.deadline)) return {Status::Skipped, std::string(kBudgetSpent)};
    return {Status::TimedOut, error.message()};
  }
}

/// One after another, so that a drifting clock or a moment's noise favours none. Returns whether there was time.
bool Race::time_each(std::vector<Finalist>& finalists) {
  const int launches = repeats_for(finalists.front().trial.microseconds);
  const std::chrono::duration<double, std::micro> needed(finalists.back().trial.microseconds * launches *
                                                         static_cast<double>(finalists.size()));
  if (rules_.patience.deadline - Clock::now() < needed) return false;
  std::vector<Outcome> outcomes;
  for (const Finalist& finalist : finalists) {
    const Parameters& configuration = finalist.trial.configuration;
    outcomes.push_back(test([&] { return rules_.compile(configuration); }, false, launches));
    if (outcomes.back().status == Status::Skipped) return false;
  }
  for (size_t index = 0; index < finalists.size(); ++index) {
    auto& [trial, times] = finalists[index];
    if (!has_passed(trial)) continue;
    times.insert(times.end(), outcomes[index].microseconds.begin(), outcomes[index].microseconds.end());
    trial.status = outcomes[index].status;
    trial.reason = outcomes[index].reason;
    trial.microseconds = has_passed(trial) ? typical(times) : 0;
  }
  return true;
}

void Race::run_final() {
  std::vector<Finalist> finalists;
  for (const store::Trial& trial : trials_) {
    if (has_passed(trial) && trial.microseconds <= trials_.front().microseconds * kWithinReach &&
        finalists.size() < kMostFinalists)
      finalists.push_back({trial, rules_.device_is_host ? std::vector{trial.microseconds} : std::vector<double>()});
  }
  // The finalists are always the first of the trials, so those that drop out stay ranked behind them.
  for (bool has_time = true; has_time && finalists.size() > 1; finalists.resize((finalists.size() + 1) / 2)) {
    for (int pass = 0; has_time && pass < kPassesInRound; ++pass) has_time = time_each(finalists);
    std::ranges::stable_sort(
        finalists, {}, [](const Finalist& one) { return std::pair(!has_passed(one.trial), one.trial.microseconds); });
    std::ranges::transform(finalists, trials_.begin(), &Finalist::trial);
  }
  std::ranges::stable_partition(trials_, has_passed);
  // A result from before an interruption is not taken on trust.
  while (has_passed(trials_.front()) && earlier_.erase(trials_.front().configuration) > 0) {
    store::Trial& leader = trials_.front();
    best_.reset();  // No deadline holds until there is a winner.
    const Outcome outcome = test([&] { return rules_.compile(leader.configuration); }, true, 0);
    if (outcome.status == Status::Timed) return;
    leader = {leader.configuration, outcome.status, 0, outcome.reason};
    std::ranges::rotate(trials_, trials_.begin() + 1);
  }
}

}  // namespace tilert::autotune
