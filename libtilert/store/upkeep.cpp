// The methods of Store behind `tilert db`.

#include <algorithm>

#include "store/rows.h"
#include "store/schema.h"
#include "store/store.h"
#include "store/store_file.h"
#include "support/error.h"

namespace tilert::store {
namespace {

/// Times break ties between results of one second, so that merging in any order gives one outcome.
bool is_superseded(Database& database, const Tuning& tuning) {
  return database.integer(
             "SELECT count(*) FROM tunings WHERE kernel = ? AND tokens = ? AND parameters = ? AND target = ? "
             "AND imports = ? AND device_model = ? AND sizes = ? AND (tuned_at, -microseconds) >= (?, -?) AND checksum "
             "= " +
                 std::string(kTuningChecksum),
             tuning.problem.kernel, tuning.problem.tokens, key_of(tuning.problem.parameters), tuning.target,
             to_json(tuning.imports), tuning.device_model, to_json(tuning.sizes), tuning.tuned_at,
             tuning.microseconds) > 0;
}

int64_t copy_artifacts(Database& from, Database& to) {
  constexpr std::string_view kColumns =
      "kernel, parameters, options, target, source, build, files, device_answers, compiled_at, checksum, bytes";
  int64_t copied = 0;
  Statement row =
      from.query(format("SELECT {} FROM artifacts WHERE checksum = {} ORDER BY rowid", kColumns, kArtifactChecksum));
  while (row.step()) {
    to.run(format("INSERT OR IGNORE INTO artifacts ({}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", kColumns),
           row.bytes(0), row.bytes(1), row.bytes(2), row.bytes(3), row.bytes(4), row.bytes(5), row.bytes(6),
           row.bytes(7), row.bytes(8), row.bytes(9), Blob{row.bytes(10)});
    copied += to.changes();
  }
  return copied;
}

}  // namespace

std::vector<Tuning> Store::list_tunings() {
  std::vector<Tuning> tunings;
  bool has_damage = false;
  file_->read([&](Database& database) {
    for (Statement row = database.query(select_tunings()); row.step();) {
      std::optional<Tuning> tuning = read_tuning(row);
      std::optional<std::vector<Trial>> trials = read_trials(database, row);
      has_damage |= !tuning || !trials;
      if (tuning && trials) tuning->trials = std::move(*trials);
      if (tuning) tunings.push_back(std::move(*tuning));
    }
  });
  if (has_damage) file_->warn_of_damaged("a tuning result");
  std::ranges::stable_sort(tunings, {}, [](const Tuning& tuning) {
    return std::tie(tuning.problem.kernel, tuning.problem.parameters, tuning.device_model, tuning.sizes);
  });
  return tunings;
}

std::vector<ArtifactSummary> Store::list_artifacts() {
  std::vector<ArtifactSummary> artifacts;
  file_->read([&](Database& database) {
    Statement row = database.query(
        "SELECT kernel, parameters, options, target, length(bytes), compiled_at FROM artifacts "
        "ORDER BY kernel, target, parameters, compiled_at");
    while (row.step()) {
      artifacts.push_back(
          {{row.text(0), texts_from_json(row.bytes(1)), row.text(2), row.text(3)}, row.integer(4), row.text(5)});
    }
  });
  return artifacts;
}

Counts Store::merge(Store& other) {
  const std::vector<Tuning> tunings = other.list_tunings();
  Counts copied;
  file_->write([&](Database& database) {
    for (const Tuning& tuning : tunings) {
      if (is_superseded(database, tuning)) continue;
      write_tuning(database, tuning);
      ++copied.tunings;
    }
    other.file_->read([&](Database& from) { copied.artifacts = copy_artifacts(from, database); });
  });
  return copied;
}

int64_t Store::forget_tunings(const std::string& kernel) {
  int64_t dropped = 0;
  file_->write([&](Database& database) {
    database.run("DELETE FROM tunings WHERE kernel = ?", kernel);
    dropped = database.changes();
  });
  return dropped;
}

int64_t Store::prune(const Pruning& pruning) {
  int64_t dropped = 0;
  file_->write([&](Database& database) {
    database.execute(format("DELETE FROM unfinished; DELETE FROM tunings WHERE checksum != {}", kTuningChecksum));
    for (Statement row = database.query(select_tunings()); row.step();) {
      if (!read_trials(database, row)) database.run("DELETE FROM trials WHERE tuning = ?", row.integer(0));
    }
    database.run(format("DELETE FROM artifacts WHERE instr(build, ?) != 1 OR checksum != {} "
                        "OR julianday('now') - julianday(compiled_at) >= ?",
                        kArtifactChecksum),
                 pruning.build, pruning.days.value_or(INT64_MAX));
    dropped = database.changes();
    if (pruning.max_bytes) dropped += evict_artifacts(database, *pruning.max_bytes);
  });
  file_->shrink();
  return dropped;
}

void Store::require_writable() {
  const auto touch = [](Database& database) {
    database.execute(format("PRAGMA user_version = {}", database.integer("PRAGMA user_version")));
  };
  file_->write_patiently(touch, {});
}

std::vector<std::string> Store::verify() {
  std::vector<std::string> faults;
  file_->read([&](Database& database) {
    for (Statement row = database.query("PRAGMA integrity_check"); row.step();) {
      if (row.bytes(0) != "ok") faults.push_back(row.text(0));
    }
    const auto check_rows = [&](std::string_view table, std::string_view checksum, std::string_view what) {
      Statement row = database.query(format("SELECT kernel, target FROM {} WHERE checksum != {}", table, checksum));
      while (row.step()) faults.push_back(format("{} of {} for {} is damaged", what, row.bytes(0), row.bytes(1)));
    };
    check_rows("tunings", kTuningChecksum, "a tuning result");
    check_rows("artifacts", kArtifactChecksum, "the code");
    for (Statement row = database.query(select_tunings()); row.step();) {
      if (const std::optional<Tuning> tuning = read_tuning(row); tuning && !read_trials(database, row))
        faults.push_back(format("a trial of {} for {} is damaged", tuning->problem.kernel, tuning->target));
    }
  });
  return faults;
}

}  // namespace tilert::store
