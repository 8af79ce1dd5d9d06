#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <optional>
#include <vector>

#include "autotune/patience.h"
#include "autotune/tester.h"

namespace tilert::autotune {

/// Compiles candidates ahead of their trials, and hands them out in order to any thread. One that is slow to compile is
/// overtaken, so that it does not take the whole budget from the rest.
class CompileQueue {
 public:
  struct Rules {
    std::function<Code(const Parameters&)> compile;  ///< Called from many threads. It throws for a bad candidate.
    size_t compilers = 1;
    Seconds hold_up{};         ///< How long a compile may keep the others waiting.
    bool takes_turns = false;  ///< Nothing compiles during a trial, but for what has been overtaken.
  };

  struct Entrant {
    Parameters configuration;
    std::shared_future<Code> code;  ///< It is ready.
  };

  /// The first `seeds` are never overtaken.
  CompileQueue(Rules rules, std::deque<Parameters> candidates, size_t seeds);
  ~CompileQueue();

  /// Nothing once all are handed out, or the deadline has passed.
  std::optional<Entrant> next(const Patience& patience);
  /// Stops compiling, and returns those that were not handed out.
  std::vector<Parameters> close();

 private:
  struct Compile {
    Compile(const Rules& rules, Parameters candidate, Clock::time_point overtaken_at);

    bool is_awaited() const { return !work.has_ended() && Clock::now() < overtaken_at; }
    bool keeps_its_place() const { return work.has_ended() || is_awaited(); }

    Parameters configuration;
    Clock::time_point overtaken_at;
    Background<Code> work;
  };

  void start_compiles();
  /// The compile to hand out if it has ended, and else to wait for.
  std::list<Compile>::iterator next_in_line();

  Rules rules_;
  std::mutex mutex_;
  std::deque<Parameters> waiting_;
  size_t seeds_;  ///< Among those.
  std::list<Compile> started_;
};

}  // namespace tilert::autotune
