#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "autotune/compile_queue.h"
#include "autotune/helpers.h"
#include "autotune/tester.h"

namespace tilert::autotune {

/// Ranks the candidates at one point: each is compiled, checked and timed once in the heats, and the leaders are then
/// timed against each other in rounds that halve their number.
///
/// Helpers share the heats. No two GPUs are quite as fast, so each first times the leader, and its times are scaled to
/// agree on that. The final is on one device.
class Race {
 public:
  struct Rules {
    CompileQueue::Rules compiling;
    std::function<void(const store::Trial&)> tried;  ///< Called on the thread that runs the race.
    bool device_is_host = false;
    Patience patience;  ///< Its deadline always holds. The next two hold once the seeds are tried and one has passed.
    Clock::time_point end_of_heats = kNever;
    Clock::time_point end_of_final = kNever;
    std::set<Parameters> seeds;  ///< The first of the candidates, which a result must not be slower than.
  };

  /// The tester is prepared. `earlier` has trials from a race that was interrupted, which are not run again.
  Race(Tester& tester, Rules rules, std::span<const store::Trial> earlier);

  void run_heats(std::span<const Parameters> candidates, Helpers& helpers);
  void run_final();

  /// Those that passed, best first, and then the rest.
  const std::vector<store::Trial>& ranking() const { return trials_; }

 private:
  struct Finalist;

  /// A device that runs trials.
  struct Lane {
    Tester& tester;
    std::stop_token stop;
    double scale = 1;  ///< From its times to those of the race's own device.
  };

  bool is_settled() const;
  std::optional<store::Trial> leader() const;
  Patience patience_of(const Lane& lane, Clock::time_point end) const;
  void record(store::Trial trial, bool is_proven);
  void report();
  bool run_heat(const Lane& lane, CompileQueue& queue);
  void help(Tester& tester, const std::stop_token& stop, CompileQueue& queue);
  std::function<Code()> code_of(const Parameters& configuration) const;
  store::Trial try_out(const Lane& lane, const Parameters& configuration, const std::function<Code()>& code,
                       const Patience& patience) const;
  double typical(const std::vector<double>& times) const;
  bool time_each(std::vector<Finalist>& finalists);
  void prove_winner(bool was_timed_here);

  Rules rules_;
  Lane own_;
  std::map<Parameters, store::Trial> earlier_;
  size_t reported_ = 0;
  mutable std::mutex mutex_;  ///< For the rest, and the seeds, while helpers are at work.
  std::vector<store::Trial> trials_;
  std::optional<store::Trial> leader_;
  std::set<Parameters> unproven_;  ///< Not yet checked by this device against this reference.
};

}  // namespace tilert::autotune
