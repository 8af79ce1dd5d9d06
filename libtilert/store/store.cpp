#include "store/store.h"

#include <algorithm>

#include "artifact/serialize.h"
#include "artifact/spelling.h"
#include "store/rows.h"
#include "store/schema.h"
#include "store/store_file.h"
#include "support/error.h"

namespace tilert::store {
namespace {

bool agree(const Texts& answers_then, const Texts& answers_now) {
  return std::ranges::all_of(answers_then, [&](const auto& then) {
    const auto now = answers_now.find(then.first);
    return now == answers_now.end() || now->second == then.second;
  });
}

/// 0, which no row has, unless the store holds that very winner.
int64_t id_of(Database& database, const Tuning& tuning) {
  return database.integer(
      "SELECT id FROM tunings WHERE kernel = ? AND target = ? AND parameters = ? AND tokens = ? AND imports = ? "
      "AND device_model = ? AND sizes = ? AND configuration = ?",
      tuning.problem.kernel, tuning.target, key_of(tuning.problem.parameters), tuning.problem.tokens,
      to_json(tuning.imports), tuning.device_model, to_json(tuning.sizes), to_json(tuning.configuration));
}

}  // namespace

Store::Store(std::string path, Options options) : file_(std::make_unique<File>(std::move(path), std::move(options))) {}

Store::~Store() = default;

const std::string& Store::path() const { return file_->path(); }

std::optional<Artifact> Store::find_artifact(const RequestKey& key, const std::optional<Origin>& origin,
                                             const Texts& device_answers) {
  Texts answers = device_answers;
  for (const auto& [name, value] : key.parameters) answers[spelling_question(name)] = value;
  std::optional<Artifact> artifact;
  bool has_damage = false;
  file_->try_read([&](Database& database) {
    Statement row = database.query(
        format("SELECT rowid FROM artifacts WHERE kernel = ? AND parameters = ? AND options = ? AND target = ? {} "
               "ORDER BY rowid DESC",
               origin ? "AND source = ? AND build = ?" : ""),
        key.kernel, key_of(key.parameters), key.options, key.target);
    if (origin) {
      row.bind(origin->source);
      row.bind(origin->build);
    }
    while (!artifact && row.step()) {
      // The key is compared again, since it is the index that has matched so far.
      Statement found = database.query(
          format("SELECT checksum = {} AND kernel = ? AND parameters = ? AND options = ? AND target = ?, "
                 "source, build, files, device_answers, bytes FROM artifacts WHERE rowid = ?",
                 kArtifactChecksum),
          key.kernel, key_of(key.parameters), key.options, key.target, row.integer(0));
      if (!found.step() || found.integer(0) == 0) {
        has_damage = true;
        continue;
      }
      if (origin && (found.bytes(1) != origin->source || found.bytes(2) != origin->build)) continue;
      if (origin && origin->imports_hold && !origin->imports_hold(texts_from_json(found.bytes(3)))) continue;
      if (agree(texts_from_json(found.bytes(4)), answers)) artifact = deserialize(found.bytes(5));
    }
  });
  if (has_damage) file_->warn_of_damaged("a compiled kernel");
  return artifact;
}

bool Store::save_artifact(const RequestKey& key, const Origin& origin, const Manifest& manifest,
                          const Artifact& artifact) {
  const std::string bytes = serialize(artifact);
  return file_->try_write([&](Database& database) {
    database.run(
        "REPLACE INTO artifacts (kernel, parameters, options, target, source, build, files, device_answers, bytes, "
        "checksum) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, digest(?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9))",
        key.kernel, key_of(key.parameters), key.options, key.target, origin.source, origin.build,
        to_json(manifest.files), to_json(manifest.device_answers), Blob{bytes});
    evict_artifacts(database, file_->options().max_artifact_bytes);
  });
}

std::vector<Tuning> Store::tunings_where(const std::string& condition, const std::vector<std::string>& values) {
  std::vector<Tuning> tunings;
  bool has_damage = false;
  const bool is_whole = file_->try_read([&](Database& database) {
    Statement row = database.query(select_tunings() + " WHERE " + condition);
    for (const std::string& value : values) row.bind(value);
    while (row.step()) {
      std::optional<Tuning> tuning = read_tuning(row);
      has_damage |= !tuning;
      if (tuning) tunings.push_back(std::move(*tuning));
    }
  });
  if (!is_whole) tunings.clear();
  if (has_damage) file_->warn_of_damaged("a tuning result");
  return tunings;
}

std::vector<Tuning> Store::find_all_tunings(const Problem& problem, const std::string& target,
                                            const ImportsCheck& imports_hold) {
  std::vector<Tuning> tunings = tunings_where("kernel = ? AND target = ? AND parameters = ? ORDER BY tuned_at, id",
                                              {problem.kernel, target, key_of(problem.parameters)});
  const std::string tokens =
      problem.tokens.empty() && !tunings.empty() ? tunings.back().problem.tokens : problem.tokens;
  std::erase_if(tunings, [&](const Tuning& tuning) {
    return tuning.problem.tokens != tokens || (imports_hold && !imports_hold(tuning.imports));
  });
  return tunings;
}

std::vector<Tuning> Store::find_tunings(const Problem& problem, const std::string& device_model,
                                        const std::string& target, const ImportsCheck& imports_hold) {
  std::map<Sizes, Tuning> of_model;
  std::map<Sizes, Tuning> of_target;
  for (const Tuning& tuning : find_all_tunings(problem, target, imports_hold))
    (tuning.device_model == device_model ? of_model : of_target)[tuning.sizes] = tuning;
  std::vector<Tuning> tunings;
  for (auto& [sizes, tuning] : of_model.empty() ? of_target : of_model) tunings.push_back(std::move(tuning));
  return tunings;
}

std::vector<Tuning> Store::find_related_tunings(const std::string& kernel, const std::string& target) {
  return tunings_where("id IN (SELECT id FROM tunings WHERE kernel = ? AND target = ? ORDER BY id DESC LIMIT 1000)",
                       {kernel, target});
}

bool Store::save_tunings(std::span<const Tuning> tunings, const std::stop_token& stop) {
  const auto write = [&](Database& database) {
    for (const Tuning& tuning : tunings) write_tuning(database, tuning);
  };
  return file_->succeeds([&] { file_->write_patiently(write, stop); });
}

bool Store::confirm_tuning(const Tuning& tuning) {
  return file_->try_write([&](Database& database) {
    database.run("UPDATE tunings SET build = ? WHERE id = ?", tuning.build, id_of(database, tuning));
  });
}

bool Store::forget_tuning(const Tuning& tuning, const std::stop_token& stop) {
  const auto forget = [&](Database& database) {
    database.run("DELETE FROM tunings WHERE id = ?", id_of(database, tuning));
  };
  return file_->succeeds([&] { file_->write_patiently(forget, stop); });
}

std::vector<Trial> Store::find_unfinished(const std::string& search) {
  std::vector<Trial> trials;
  file_->try_read([&](Database& database) {
    Statement row =
        database.query("SELECT checksum = digest(search, trials), trials FROM unfinished WHERE search = ?", search);
    if (row.step() && row.integer(0) != 0) trials = trials_from_json(row.bytes(1));
  });
  return trials;
}

bool Store::save_unfinished(const std::string& search, std::span<const Trial> trials) {
  return file_->try_write([&](Database& database) {
    if (trials.empty()) return database.run("DELETE FROM unfinished WHERE search = ?", search);
    database.run("REPLACE INTO unfinished VALUES (?1, ?2, digest(?1, ?2))", search, to_json(trials));
  });
}

}  // namespace tilert::store
