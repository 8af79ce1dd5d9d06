#include "store/store_file.h"

#include <algorithm>
#include <thread>

#include "store/schema.h"
#include "support/error.h"

namespace tilert::store {

using Cause = DatabaseError::Cause;

Store::File::File(std::string path, Options options) : path_(std::move(path)), options_(std::move(options)) {
  std::error_code reported_on_use;
  absolute_ = std::filesystem::absolute(path_, reported_on_use);
}

bool Store::File::exists() {
  if (absolute_.empty()) throw DatabaseError(Cause::Other, "that is not a path");
  std::error_code failure;
  const std::filesystem::file_status status = std::filesystem::status(absolute_, failure);
  if (status.type() == std::filesystem::file_type::not_found && !options_.is_shipped) {
    const std::lock_guard lock(mutex_);
    damage_.clear();
    return false;
  }
  if (failure) throw DatabaseError(Cause::Other, failure.message());
  if (!is_regular_file(status)) throw DatabaseError(Cause::Other, "it is not a regular file");
  // SQLite would take it for an empty file, and write over it.
  if (file_size(absolute_, failure) == 1)
    throw DatabaseError(Cause::Damaged, "it is damaged, or is not an SQLite file");
  return true;
}

Database Store::File::open(Database::Mode mode, Milliseconds wait) const {
  return {absolute_, options_.is_shipped ? Database::Mode::Immutable : mode, wait};
}

void Store::File::attempt(std::atomic<bool>& was_locked, const std::function<void(Milliseconds)>& action) {
  std::string cause;
  try {
    action(was_locked ? Milliseconds() : options_.lock_wait);
    was_locked = false;
    return;
  } catch (const DatabaseError& error) {
    cause = error.what();
    if (error.cause() == Cause::Locked) was_locked = writes_were_locked_ = true;
    if (error.cause() == Cause::Damaged) {
      const std::lock_guard lock(mutex_);
      if (damage_.empty()) damage_ = cause + "; delete it to start a new one";
      cause = damage_;
    }
  } catch (const std::exception& error) {
    cause = error.what();
  }
  fail(ErrorCode::Io, "cannot use the store {}: {}", path_, cause);
}

void Store::File::read(const Transaction& transaction) {
  attempt(reads_were_locked_, [&](Milliseconds wait) {
    if (!exists()) return;
    Database database = open(Database::Mode::Existing, wait);
    database.execute("BEGIN");
    const Contents contents = inspect(database);
    if (contents == Contents::Older) {
      database = database.copy_in_memory();
      migrate(database);
    }
    if (contents != Contents::Nothing) transaction(database);
  });
}

void Store::File::commit(const Transaction& transaction, Milliseconds wait) {
  if (exists()) {
    const std::lock_guard lock(mutex_);
    if (!damage_.empty()) throw DatabaseError(Cause::Damaged, damage_);
  }
  Database database = open(Database::Mode::Create, wait);
  database.execute("PRAGMA foreign_keys = ON; BEGIN IMMEDIATE");
  migrate(database);
  transaction(database);
  database.execute("COMMIT");
}

void Store::File::write(const Transaction& transaction) {
  const std::lock_guard queue(writer_);
  attempt(writes_were_locked_, [&](Milliseconds wait) { commit(transaction, wait); });
}

void Store::File::write_patiently(const Transaction& transaction, const std::stop_token& stop) {
  constexpr int kUsualWaits = 15;
  const Milliseconds step = std::min(options_.lock_wait, Milliseconds(100));
  const auto end = std::chrono::steady_clock::now() + kUsualWaits * options_.lock_wait;
  attempt(writes_were_locked_, [&](Milliseconds /*wait*/) {
    for (;; std::this_thread::sleep_for(step / 4)) {
      try {
        const std::lock_guard queue(writer_);
        return commit(transaction, step);
      } catch (const DatabaseError& error) {
        if (error.cause() != Cause::Locked || stop.stop_requested() || std::chrono::steady_clock::now() >= end) throw;
      }
    }
  });
}

void Store::File::shrink() {
  attempt(writes_were_locked_, [&](Milliseconds wait) { open(Database::Mode::Existing, wait).execute("VACUUM"); });
}

void Store::File::warn_once(const std::string& message) {
  std::unique_lock lock(mutex_);
  const bool is_new = warnings_.insert(message).second;
  lock.unlock();
  if (is_new && options_.warn) options_.warn(message);
}

void Store::File::warn_of_damaged(std::string_view what) {
  warn_once(format("{} in the store {} is damaged, and is passed over; 'tilert db prune' drops it", what, path_));
}

bool Store::File::succeeds(const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    warn_once(error.message());
    return false;
  }
}

bool Store::File::try_read(const Transaction& transaction) {
  return succeeds([&] { read(transaction); });
}

bool Store::File::try_write(const Transaction& transaction) {
  return succeeds([&] { write(transaction); });
}

}  // namespace tilert::store
