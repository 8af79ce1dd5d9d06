#include "autotune/journal.h"

#include <algorithm>
#include <functional>
#include <new>

namespace tilert::autotune {

Journal::Journal(store::Store* store, std::string key)
    : store_(store),
      key_(std::move(key)),
      earlier_(store_ ? store_->find_unfinished(key_) : std::vector<store::Trial>()),
      trials_(earlier_),
      saved_(trials_.size()) {
  if (store_) saver_ = std::jthread(std::bind_front(&Journal::keep_saving, this));
}

void Journal::add(const store::Trial& trial) {
  if (trial.status == store::Trial::Status::Skipped) return;
  if (std::ranges::count(earlier_, trial.configuration, &store::Trial::configuration) > 0) return;
  const std::lock_guard lock(mutex_);
  trials_.push_back(trial);
  changed_.notify_one();
}

void Journal::discard() {
  std::unique_lock lock(mutex_);
  const bool is_in_store = saved_ > 0;
  saved_ = trials_.size();
  lock.unlock();
  saver_ = {};
  if (store_ && is_in_store) store_->save_unfinished(key_, {});
}

void Journal::keep_saving(const std::stop_token& stop) try {
  std::unique_lock lock(mutex_);
  // Once stopped, it saves what is left and ends.
  while (changed_.wait(lock, stop, [&] { return trials_.size() > saved_; })) {
    const std::vector<store::Trial> trials = trials_;
    saved_ = trials.size();
    lock.unlock();
    store_->save_unfinished(key_, trials);
    lock.lock();
    changed_.wait_for(lock, stop, std::chrono::seconds(1), [] { return false; });
  }
} catch (const std::bad_alloc&) {
  return;  // The search goes on, though it could no longer be resumed from here.
}

}  // namespace tilert::autotune
