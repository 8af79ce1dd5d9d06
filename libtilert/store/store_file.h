#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "store/database.h"
#include "store/store.h"

namespace tilert::store {

/// The way to the tables of a store, and what is done when they cannot be reached.
///
/// Each transaction has a connection of its own, which costs a tenth of a millisecond. So nothing is held between
/// calls, and the file may be deleted or replaced under a running process.
class Store::File {
 public:
  using Transaction = std::function<void(Database&)>;

  File(std::string path, Options options);

  const std::string& path() const { return path_; }
  const Options& options() const { return options_; }

  /// Runs nothing if there is no store yet. One of an older version is read through a copy, and stays as it is.
  void read(const Transaction& transaction);
  /// Makes the store if there is none, and migrates one of an older version.
  void write(const Transaction& transaction);
  /// Waits many times as long for a lock, but in short steps, so that it keeps no other thread waiting.
  void write_patiently(const Transaction& transaction, const std::stop_token& stop);
  /// Gives the pages that are free back to the file system.
  void shrink();

  /// The above throw an Io error. These warn and return false instead.
  bool try_read(const Transaction& transaction);
  bool try_write(const Transaction& transaction);
  bool succeeds(const std::function<void()>& action);

  /// `what` is the kind of row that was passed over.
  void warn_of_damaged(std::string_view what);

 private:
  using Milliseconds = std::chrono::milliseconds;

  /// A lock that outlasted one wait is not waited for again, until `action` has got through.
  void attempt(std::atomic<bool>& was_locked, const std::function<void(Milliseconds wait)>& action);
  void commit(const Transaction& transaction, Milliseconds wait);
  void warn_once(const std::string& message);
  bool exists();
  Database open(Database::Mode mode, Milliseconds wait) const;

  std::string path_;
  std::filesystem::path absolute_;  ///< Survives a change of directory, and is never taken by SQLite for a URI.
  Options options_;
  std::atomic<bool> reads_were_locked_ = false;
  std::atomic<bool> writes_were_locked_ = false;  ///< Another's write lock still lets reads through.
  std::mutex writer_;                             ///< Threads queue here, as SQLite's waiters only poll.
  std::mutex mutex_;                              ///< For the rest.
  std::string damage_;  ///< Once there is any, writing could destroy what might yet be recovered.
  std::set<std::string> warnings_;
};

}  // namespace tilert::store
