#pragma once

// Everything that a search waits for gives way to a deadline and to cancellation, by what is here.

#include <chrono>
#include <functional>
#include <future>
#include <stop_token>
#include <thread>

#include "support/error.h"
#include "support/leash.h"

namespace tilert::autotune {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline constexpr Clock::time_point kNever = Clock::time_point::max();
/// How often a thread that waits looks at its patience.
inline constexpr std::chrono::milliseconds kGlance{10};

inline Clock::time_point after(Clock::time_point time, Seconds span) {
  return time + std::chrono::duration_cast<Clock::duration>(span);
}

/// Throws a Cancelled error if it is.
void require_not_cancelled(const std::stop_token& stop);

/// Why a candidate that was not reached is skipped.
inline constexpr const char* kBudgetSpent = "the budget was spent";

/// What is thrown when a timeout or a deadline passes.
struct Overdue : Error {
  using Error::Error;
};

struct Patience {
  Seconds timeout = Seconds::max();  ///< For one reply of a worker's.
  Clock::time_point deadline = kNever;
  std::stop_token stop;

  bool is_past_deadline() const { return Clock::now() >= deadline; }
  /// Throws a Cancelled error, or Overdue, if it has run out.
  void require() const;
  /// Runs `work` here, and cuts its traces and compiles short when it runs out. Then it throws as `require` does.
  void bear_with(const std::function<void()>& work) const;
};

/// Work on a thread of its own. The destructor cuts it short, by its token and its leash, and waits for it.
template <class Result>
class Background {
 public:
  explicit Background(std::function<Result(const std::stop_token&)> work)
      : task_(std::move(work)), thread_([this](const std::stop_token& stop) {
          const OnLeash leashed({stop});
          task_(stop);
        }) {}

  /// Waits no longer than `time`.
  bool ends_within(Seconds time) const { return result_.wait_for(time) == std::future_status::ready; }
  bool has_ended() const { return ends_within({}); }
  void interrupt() { thread_.request_stop(); }
  const std::shared_future<Result>& result() const { return result_; }

  /// Returns or throws what the work did, unless patience runs out first.
  Result get(const Patience& patience) const {
    while (!ends_within(kGlance)) patience.require();
    return result_.get();
  }

 private:
  std::packaged_task<Result(const std::stop_token&)> task_;
  std::shared_future<Result> result_ = task_.get_future();
  std::jthread thread_;
};

}  // namespace tilert::autotune
