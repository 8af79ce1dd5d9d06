#include "store/rows.h"

#include <algorithm>
#include <array>

#include "artifact/spelling.h"
#include "store/json.h"
#include "store/schema.h"
#include "support/error.h"

namespace tilert::store {
namespace {

using nlohmann::json;

/// In the order of Trial::Status.
constexpr auto kStatusNames = std::to_array<std::string_view>(
    {"timed", "does not fit", "compile failed", "wrong result", "faulted", "skipped", "timed out"});

Trial::Status status_named(std::string_view name) {
  const auto* status = std::ranges::find(kStatusNames, name);
  if (status == kStatusNames.end()) fail(ErrorCode::Io, "a trial has the unknown status '{}'", name);
  return static_cast<Trial::Status>(status - kStatusNames.begin());
}

/// Nothing unless the text is an object whose values all pass `is_value`.
template <class Map>
std::optional<Map> map_in(std::string_view text, bool (json::*is_value)() const noexcept) {
  const std::optional<std::vector<JsonLeaf>> leaves = json_leaves(text);
  if (!leaves || !text.starts_with('{')) return std::nullopt;
  Map map;
  for (const auto& [key, scalar] : *leaves) {
    if (!key || !(scalar.*is_value)()) return std::nullopt;
    scalar.get_to(map[*key]);
  }
  return map;
}

template <class Value>
Value well_formed(std::optional<Value> value) {
  if (!value) fail(ErrorCode::Io, "a row holds JSON of the wrong form");
  return std::move(*value);
}

}  // namespace

std::string_view to_string(Trial::Status status) { return kStatusNames.at(static_cast<size_t>(status)); }

std::string to_json(const Texts& texts) { return json_object(texts); }
std::string to_json(const Sizes& sizes) { return json_object(sizes); }
Texts texts_from_json(std::string_view text) { return well_formed(map_in<Texts>(text, &json::is_string)); }

std::string to_json(std::span<const Trial> trials) {
  const auto spell = [](const Trial& trial) {
    return format(R"([{},"{}",{},{}])", to_json(trial.configuration), to_string(trial.status),
                  json(trial.microseconds).dump(),
                  json(trial.reason).dump(-1, ' ', false, json::error_handler_t::replace));
  };
  return "[" + join(trials, ",", spell) + "]";
}

std::vector<Trial> trials_from_json(std::string_view text) {
  const std::vector<JsonLeaf> leaves = well_formed(json_leaves(text));
  std::vector<Trial> trials;
  for (size_t next = 0; next < leaves.size();) {
    Trial& trial = trials.emplace_back();
    for (; leaves.at(next).key; ++next) leaves[next].scalar.get_to(trial.configuration[*leaves[next].key]);
    trial.status = status_named(leaves.at(next++).scalar.get<std::string>());
    leaves.at(next++).scalar.get_to(trial.microseconds);
    leaves.at(next++).scalar.get_to(trial.reason);
  }
  return trials;
}

std::string key_of(Parameters parameters) {
  for (auto& [name, value] : parameters) value = without_quotes(value);
  return to_json(parameters);
}

std::string select_tunings() {
  return format(
      "SELECT id, checksum = {}, kernel, tokens, parameters, sizes, device_model, target, configuration, microseconds, "
      "tuned_at, imports, search, build, multiprocessors, roofline_microseconds FROM tunings",
      kTuningChecksum);
}

std::optional<Tuning> read_tuning(const Statement& row) {
  if (row.integer(1) == 0) return std::nullopt;
  return Tuning{.problem = {row.text(2), row.text(3), texts_from_json(row.bytes(4))},
                .sizes = well_formed(map_in<Sizes>(row.bytes(5), &json::is_number_integer)),
                .device_model = row.text(6),
                .target = row.text(7),
                .configuration = texts_from_json(row.bytes(8)),
                .microseconds = row.real(9),
                .tuned_at = row.text(10),
                .imports = texts_from_json(row.bytes(11)),
                .search = row.text(12),
                .build = row.text(13),
                .multiprocessors = row.integer(14),
                .roofline_microseconds = row.real(15)};
}

std::optional<std::vector<Trial>> read_trials(Database& database, const Statement& row) {
  std::vector<Trial> trials;
  Statement trial = database.query(
      "SELECT configuration, status, microseconds, reason FROM trials WHERE tuning = ? ORDER BY position",
      row.integer(0));
  while (trial.step()) {
    const std::optional<Texts> configuration = map_in<Texts>(trial.bytes(0), &json::is_string);
    if (!configuration || std::ranges::count(kStatusNames, trial.bytes(1)) == 0) return std::nullopt;
    trials.push_back({*configuration, status_named(trial.bytes(1)), trial.real(2), trial.text(3)});
  }
  return trials;
}

void write_tuning(Database& database, const Tuning& tuning) {
  const int64_t id = database.integer(
      "REPLACE INTO tunings (kernel, tokens, parameters, sizes, device_model, target, configuration, microseconds, "
      "tuned_at, imports, search, build, multiprocessors, roofline_microseconds) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, coalesce(nullif(?, ''), CURRENT_TIMESTAMP), ?, ?, ?, ?, ?) RETURNING id",
      tuning.problem.kernel, tuning.problem.tokens, key_of(tuning.problem.parameters), to_json(tuning.sizes),
      tuning.device_model, tuning.target, to_json(tuning.configuration), tuning.microseconds, tuning.tuned_at,
      to_json(tuning.imports), tuning.search, tuning.build, tuning.multiprocessors, tuning.roofline_microseconds);
  database.run(format("UPDATE tunings SET checksum = {} WHERE id = ?", kTuningChecksum), id);
  int64_t position = 0;
  for (const Trial& trial : tuning.trials) {
    database.run("INSERT INTO trials VALUES (?, ?, ?, ?, ?, ?)", id, position++, to_json(trial.configuration),
                 to_string(trial.status), trial.microseconds, trial.reason);
  }
}

int64_t evict_artifacts(Database& database, int64_t max_bytes) {
  if (database.integer("PRAGMA page_count") * database.integer("PRAGMA page_size") <= max_bytes) return 0;
  database.run(
      "DELETE FROM artifacts WHERE rowid IN (SELECT id FROM ("
      "SELECT rowid AS id, sum(length(bytes)) OVER (ORDER BY compiled_at DESC, rowid DESC) AS total FROM artifacts) "
      "WHERE total > ?)",
      max_bytes);
  return database.changes();
}

}  // namespace tilert::store
