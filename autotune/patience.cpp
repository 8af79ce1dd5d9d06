#include "autotune/patience.h"

#include <condition_variable>
#include <mutex>

namespace tilert::autotune {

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
  std::condition_variable_any sleep;  // Made here, since the alarm's thread could not report a failed allocation.
  std::jthread alarm;
  if (deadline != kNever) {
    alarm = std::jthread([&](const std::stop_token& is_done) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      if (!sleep.wait_until(lock, is_done, deadline, [&] { return is_done.stop_requested(); })) leash.request_stop();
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
