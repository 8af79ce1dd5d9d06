#pragma once

#include <string_view>

#include "store/database.h"

namespace tilert::store {

/// What the `checksum` of a row must equal. It covers the key too: a flipped bit there would answer another request.
inline constexpr std::string_view kArtifactChecksum =
    "digest(kernel, parameters, options, target, source, build, files, device_answers, bytes)";
inline constexpr std::string_view kTuningChecksum =
    "digest(kernel, tokens, parameters, target, device_model, sizes, configuration, imports, tuned_at)";

enum class Contents : uint8_t { Nothing, Older, Current };

/// Throws for another program's database, and for a store of a newer version.
Contents inspect(Database& database);

/// Makes the tables, or brings them up to date. The caller holds a transaction.
void migrate(Database& database);

}  // namespace tilert::store
