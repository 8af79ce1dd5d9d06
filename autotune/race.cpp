#include "autotune/race.h"

#include <algorithm>
#include <deque>
#include <utility>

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

bool has_passed(const store::Trial& trial) { return trial.status == Status::Timed; }

std::pair<bool, double> rank_of(const store::Trial& trial) { return {!has_passed(trial), trial.microseconds}; }

}  // namespace

struct Race::Finalist {
  store::Trial trial;
  std::vector<double> times;  ///< In the final; and on the host, where the fastest counts, that of its heat.
};

Race::Race(Tester& tester, Rules rules, std::span<const store::Trial> earlier)
    : rules_(std::move(rules)), own_{tester, rules_.patience.stop} {
  for (const store::Trial& trial : earlier) earlier_.emplace(trial.configuration, trial);
}

bool Race::is_settled() const {
  const std::lock_guard lock(mutex_);
  return leader_ && rules_.seeds.empty();
}

std::optional<store::Trial> Race::leader() const {
  const std::lock_guard lock(mutex_);
  return leader_;
}

Patience Race::patience_of(const Lane& lane, Clock::time_point end) const {
  return {rules_.patience.timeout, is_settled() ? end : rules_.patience.deadline, lane.stop};
}

void Race::record(store::Trial trial, bool is_proven) {
  const std::lock_guard lock(mutex_);
  if (has_passed(trial) && (!leader_ || trial.microseconds < leader_->microseconds)) leader_ = trial;
  if (!is_proven) unproven_.insert(trial.configuration);
  rules_.seeds.erase(trial.configuration);
  trials_.push_back(std::move(trial));
}

void Race::report() {
  std::unique_lock lock(mutex_);
  while (reported_ < trials_.size()) {
    const store::Trial trial = trials_[reported_++];
    lock.unlock();
    rules_.tried(trial);
    lock.lock();
  }
}

void Race::run_heats(std::span<const Parameters> candidates, Helpers& helpers) {
  std::deque<Parameters> fresh;
  for (const Parameters& candidate : candidates) {
    if (earlier_.contains(candidate)) {
      record(earlier_.at(candidate), false);
    } else {
      fresh.push_back(candidate);
    }
  }
  CompileQueue queue(rules_.compiling, std::move(fresh), rules_.seeds.size());
  try {
    do {
      report();
      if (is_settled()) helpers.put_to([&](Tester& tester, const std::stop_token& stop) { help(tester, stop, queue); });
    } while (run_heat(own_, queue));
    for (Parameters& left : queue.close()) record({std::move(left), Status::Skipped, 0, kBudgetSpent}, true);
    helpers.finish();
  } catch (...) {
    helpers.dismiss();  // Before the queue goes.
    throw;
  }
  report();
  std::ranges::stable_sort(trials_, {}, rank_of);
}

/// Returns whether there was one to run.
bool Race::run_heat(const Lane& lane, CompileQueue& queue) {
  const std::optional<CompileQueue::Entrant> entrant = queue.next(patience_of(lane, rules_.end_of_heats));
  if (!entrant) return false;
  const auto code = [&] { return entrant->code.get(); };
  try {
    record(try_out(lane, entrant->configuration, code, patience_of(lane, rules_.end_of_final)), &lane == &own_);
  } catch (const Error& error) {
    record({entrant->configuration, Status::Skipped, 0, error.message()}, true);  // The race outlives a helper.
    throw;
  }
  return true;
}

void Race::help(Tester& tester, const std::stop_token& stop, CompileQueue& queue) {
  Lane lane{tester, stop};
  const store::Trial usual = leader().value();
  const store::Trial here =
      try_out(lane, usual.configuration, code_of(usual.configuration), patience_of(lane, rules_.end_of_heats));
  if (here.reason == kBudgetSpent) return;
  if (!has_passed(here))
    fail(ErrorCode::Device, "{} has passed, but not there: {}", name_of(usual.configuration), here.reason);
  if (here.microseconds > 0) lane.scale = usual.microseconds / here.microseconds;
  while (run_heat(lane, queue)) continue;
}

std::function<Code()> Race::code_of(const Parameters& configuration) const {
  return std::bind_front(rules_.compiling.compile, configuration);
}

/// Other work on the cores holds launches up and speeds none, whereas a GPU's times scatter both ways.
double Race::typical(const std::vector<double>& times) const {
  return rules_.device_is_host ? std::ranges::min(times) : median(times);
}

store::Trial Race::try_out(const Lane& lane, const Parameters& configuration, const std::function<Code()>& code,
                           const Patience& patience) const {
  Outcome outcome = run_trial(lane.tester, code, true, 1, patience);
  if (outcome.status == Status::Timed) {
    const double once = outcome.microseconds.front();
    const std::optional<store::Trial> best = leader();
    const double hopeless = best ? best->microseconds * kHopeless / lane.scale : 0;
    int launches = !best || once < hopeless ? repeats_for(once) : 1;
    // On the host a slow launch may only have lost its core for a while.
    if (rules_.device_is_host && once - kLongestHoldUp < hopeless)
      launches = std::max(repeats_for(once), kFewestLaunchesOnHost);
    if (launches > 1) outcome = run_trial(lane.tester, code, false, launches, patience);
  }
  return {configuration, outcome.status,
          outcome.status == Status::Timed ? typical(outcome.microseconds) * lane.scale : 0, outcome.reason};
}

/// One after another, so that a drifting clock or a moment's noise favours none. Returns whether there was time.
bool Race::time_each(std::vector<Finalist>& finalists) {
  const Patience patience = patience_of(own_, rules_.end_of_final);
  const int launches = repeats_for(finalists.front().trial.microseconds);
  const std::chrono::duration<double, std::micro> needed(finalists.back().trial.microseconds * launches *
                                                         static_cast<double>(finalists.size()));
  if (patience.deadline - Clock::now() < needed) return false;
  std::vector<Outcome> outcomes;
  for (const Finalist& finalist : finalists) {
    outcomes.push_back(run_trial(own_.tester, code_of(finalist.trial.configuration), false, launches, patience));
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
  const bool has_final = finalists.size() > 1;
  // The finalists are always the first of the trials, so those that drop out stay ranked behind them.
  for (bool has_time = true; has_time && finalists.size() > 1; finalists.resize((finalists.size() + 1) / 2)) {
    for (int pass = 0; has_time && pass < kPassesInRound; ++pass) has_time = time_each(finalists);
    std::ranges::stable_sort(finalists, {}, [](const Finalist& one) { return rank_of(one.trial); });
    std::ranges::transform(finalists, trials_.begin(), &Finalist::trial);
  }
  std::ranges::stable_partition(trials_, has_passed);
  prove_winner(has_final);
}

/// A result from a helper, or from before an interruption, is not taken on trust.
void Race::prove_winner(bool was_timed_here) {
  while (has_passed(trials_.front()) && unproven_.erase(trials_.front().configuration) > 0) {
    store::Trial& winner = trials_.front();
    const store::Trial here = try_out(own_, winner.configuration, code_of(winner.configuration), rules_.patience);
    if (here.status == Status::Skipped) rules_.patience.require();
    if (!has_passed(here) || !was_timed_here) winner = here;
    if (has_passed(here)) return;
    std::ranges::rotate(trials_, trials_.begin() + 1);
  }
}

}  // namespace tilert::autotune
