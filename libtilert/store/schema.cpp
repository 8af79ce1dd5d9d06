#include "store/schema.h"

#include <array>

#include "support/text.h"

namespace tilert::store {
namespace {

constexpr int64_t kApplicationId = 0x74696C72;  // "tilr"

// Step n makes version n + 1 of version n. A step never changes once released, and each version has a fixture in
// tests/store. Maps are JSON objects with sorted keys, so equal maps are equal texts.
constexpr std::array kMigrations{
    R"sql(
CREATE TABLE artifacts (
  kernel TEXT NOT NULL,
  parameters TEXT NOT NULL,
  options TEXT NOT NULL,
  target TEXT NOT NULL,
  source TEXT NOT NULL,
  build TEXT NOT NULL,
  files TEXT NOT NULL,
  device_answers TEXT NOT NULL,
  compiled_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
  bytes BLOB NOT NULL,
  UNIQUE (kernel, parameters, options, target, source, build, files, device_answers));
CREATE TABLE tunings (
  id INTEGER PRIMARY KEY,
  kernel TEXT NOT NULL,
  tokens TEXT NOT NULL,
  parameters TEXT NOT NULL,
  target TEXT NOT NULL,
  device_model TEXT NOT NULL,
  sizes TEXT NOT NULL,
  configuration TEXT NOT NULL,
  microseconds REAL NOT NULL,
  tuned_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
  UNIQUE (kernel, tokens, parameters, target, device_model, sizes));
CREATE TABLE trials (
  tuning INTEGER NOT NULL REFERENCES tunings ON DELETE CASCADE,
  position INTEGER NOT NULL,
  configuration TEXT NOT NULL,
  status TEXT NOT NULL,
  microseconds REAL NOT NULL,
  reason TEXT NOT NULL,
  PRIMARY KEY (tuning, position)) WITHOUT ROWID;
)sql",
    R"sql(
DELETE FROM artifacts;
ALTER TABLE artifacts ADD COLUMN checksum TEXT NOT NULL DEFAULT '';
ALTER TABLE tunings ADD COLUMN imports TEXT NOT NULL DEFAULT '{}';
ALTER TABLE tunings ADD COLUMN search TEXT NOT NULL DEFAULT '';
ALTER TABLE tunings ADD COLUMN build TEXT NOT NULL DEFAULT '';
ALTER TABLE tunings ADD COLUMN multiprocessors INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tunings ADD COLUMN roofline_microseconds REAL NOT NULL DEFAULT 0;
ALTER TABLE tunings ADD COLUMN checksum TEXT NOT NULL DEFAULT '';
UPDATE tunings SET checksum = digest(kernel, tokens, parameters, target, device_model, sizes, configuration, imports);
CREATE INDEX tunings_by_name ON tunings (kernel, target, parameters);
CREATE TABLE unfinished (search TEXT PRIMARY KEY, trials TEXT NOT NULL, checksum TEXT NOT NULL);
)sql",
    R"sql(
CREATE TABLE new_tunings (
  id INTEGER PRIMARY KEY,
  kernel TEXT NOT NULL,
  tokens TEXT NOT NULL,
  parameters TEXT NOT NULL,
  target TEXT NOT NULL,
  device_model TEXT NOT NULL,
  sizes TEXT NOT NULL,
  configuration TEXT NOT NULL,
  microseconds REAL NOT NULL,
  tuned_at TEXT NOT NULL,
  imports TEXT NOT NULL,
  search TEXT NOT NULL,
  build TEXT NOT NULL,
  multiprocessors INTEGER NOT NULL,
  roofline_microseconds REAL NOT NULL,
  checksum TEXT NOT NULL DEFAULT '',
  UNIQUE (kernel, target, parameters, tokens, imports, device_model, sizes));
CREATE TABLE new_trials (
  tuning INTEGER NOT NULL REFERENCES new_tunings ON DELETE CASCADE,
  position INTEGER NOT NULL,
  configuration TEXT NOT NULL,
  status TEXT NOT NULL,
  microseconds REAL NOT NULL,
  reason TEXT NOT NULL,
  PRIMARY KEY (tuning, position)) WITHOUT ROWID;
INSERT INTO new_tunings SELECT * FROM tunings;
UPDATE new_tunings
  SET checksum = digest(kernel, tokens, parameters, target, device_model, sizes, configuration, imports, tuned_at)
  WHERE checksum = digest(kernel, tokens, parameters, target, device_model, sizes, configuration, imports);
INSERT INTO new_trials SELECT * FROM trials WHERE tuning IN (SELECT id FROM tunings);
DROP TABLE trials;
DROP TABLE tunings;
ALTER TABLE new_tunings RENAME TO tunings;
ALTER TABLE new_trials RENAME TO trials;
)sql"};

constexpr int64_t kVersion = kMigrations.size();

}  // namespace

Contents inspect(Database& database) {
  using Cause = DatabaseError::Cause;
  const int64_t application = database.integer("PRAGMA application_id");
  if (application == 0 && database.integer("PRAGMA page_count") <= 1) return Contents::Nothing;
  if (application != kApplicationId) throw DatabaseError(Cause::Other, "it is the database of another program");
  const int64_t version = database.integer("PRAGMA user_version");
  if (version < 1) throw DatabaseError(Cause::Damaged, "it is damaged");
  if (version > kVersion) {
    throw DatabaseError(Cause::Other, format("it has version {}, and this tilert reads up to version {}; upgrade "
                                             "tilert, or name another store",
                                             version, kVersion));
  }
  return version == kVersion ? Contents::Current : Contents::Older;
}

void migrate(Database& database) {
  const Contents contents = inspect(database);
  if (contents == Contents::Current) return;
  const int64_t version = contents == Contents::Nothing ? 0 : database.integer("PRAGMA user_version");
  for (int64_t step = version; step < kVersion; ++step) database.execute(kMigrations.at(step));
  database.execute(format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId, kVersion));
}

}  // namespace tilert::store
