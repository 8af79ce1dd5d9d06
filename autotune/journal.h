#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "store/store.h"

namespace tilert::autotune {

/// Keeps the trials of a search that is under way in the store, so that a kill loses at most a second of them.
/// It saves on a thread of its own, since the next trial may take long and the store may be locked.
class Journal {
 public:
  /// With no store it keeps nothing.
  Journal(store::Store* store, std::string key);

  /// What an interrupted search with this key had done.
  const std::vector<store::Trial>& earlier() const { return earlier_; }
  void add(const store::Trial& trial);
  /// For a search that there is no more point in taking up.
  void discard();

 private:
  void keep_saving(const std::stop_token& stop);

  store::Store* store_;
  std::string key_;
  std::vector<store::Trial> earlier_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<store::Trial> trials_;
  size_t saved_;
  std::jthread saver_;
};

}  // namespace tilert::autotune
