#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "autotune/tester.h"

namespace tilert::autotune {

/// Ranks the candidates at one point: each is compiled, checked and timed once in the heats, and the leaders are then
/// timed against each other in rounds that halve their number.
class Race {
 public:
  using Code = std::shared_ptr<const Artifact>;

  struct Rules {
    std::function<Code(const Parameters&)> compile;  ///< Called from many threads. It throws for a bad candidate.
    std::function<void(const store::Trial&)> tried;  ///< Called on the thread that runs the race.
    size_t compilers = 1;
    bool device_is_host = false;  ///< Then timing needs the cores that compiling does, so the two take turns.
    Patience patience;            ///< Its deadline ends the race, once a candidate has passed.
    Clock::time_point end_of_heats = Clock::time_point::max();
  };

  /// The tester is prepared. `earlier` has trials from a race that was interrupted, which are not run again.
  Race(Tester& tester, Rules rules, std::span<const store::Trial> earlier);

  void run_heats(std::span<const Parameters> candidates);
  void run_final();

  /// Those that passed, best first, and then the rest.
  const std::vector<store::Trial>& ranking() const { return trials_; }

 private:
  struct Finalist;

  bool is_past(Clock::time_point time) const { return best_ && Clock::now() >= time; }
  void record(store::Trial trial);
  store::Trial try_out(const Parameters& configuration, const std::function<Code()>& code);
  Outcome test(const std::function<Code()>& code, bool check, int launches);
  double typical(const std::vector<double>& times) const;
  bool time_each(std::vector<Finalist>& finalists);

  Tester& tester_;
  Rules rules_;
  std::map<Parameters, store::Trial> earlier_;
  std::vector<store::Trial> trials_;
  std::optional<double> best_;
};

}  // namespace tilert::autotune
