#include "autotune/patience.h"

#include <condition_variable>
#include <mutex>

namespace tilert::autotune {
namespace {

/// Returns whether it slept that long.
bool sleep_until(Clock::time_point time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_until(lock, stop, time, [&] { return stop.stop_requested(); });
}

}  // namespace

void require_not_cancelled(const std::stop_token& stop) {
  if (stop.stop_requested()) fail(ErrorCode::Cancelled, "the work was cancelled");
}

void Patience::require() const {
  require_not_cancelled(stop);
  if (is_past_deadline()) throw Overdue(ErrorCode::InvalidArgument, kBudgetSpent);
}

void Patience::bear_with(const std::function<void()>& work) const {
  require();
  std::stop_source leash;
  const std::stop_callback on_cancel(stop, [&] { leash.request_stop(); });
  std::jthread alarm;
  if (deadline != kNever) {
    alarm = std::jthread([&](const std::stop_token& is_done) {
      if (sleep_until(deadline, is_done)) leash.request_stop();
    });
  }
  try {
    const OnLeash leashed({leash.get_token()});
    work();
  } catch (const Interrupted&) {
    require();
    throw;
  }
}

}  // namespace tilert::autotune
