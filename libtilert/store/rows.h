#pragma once

// The store's records, to and from the rows of its tables.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/database.h"
#include "store/store.h"

namespace tilert::store {

using Texts = std::map<std::string, std::string>;

std::string to_json(const Texts& texts);
std::string to_json(const Sizes& sizes);
std::string to_json(std::span<const Trial> trials);
Texts texts_from_json(std::string_view json);
std::vector<Trial> trials_from_json(std::string_view json);

/// Spelt one way, however they were quoted.
std::string key_of(Parameters parameters);

/// A query for `read_tuning` and `read_trials`, to which a WHERE may be added.
std::string select_tunings();
/// Each gives nothing for what is damaged.
std::optional<Tuning> read_tuning(const Statement& row);
std::optional<std::vector<Trial>> read_trials(Database& database, const Statement& row);
void write_tuning(Database& database, const Tuning& tuning);

/// Drops the oldest artifacts until the rest take no more than `max_bytes`. Returns how many it dropped.
int64_t evict_artifacts(Database& database, int64_t max_bytes);

}  // namespace tilert::store
