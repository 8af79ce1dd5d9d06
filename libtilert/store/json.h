#pragma once

// JSON with no tree. The arrays and objects of nlohmann::json allocate as they are destroyed, so one that is alive when
// memory runs out ends the process.

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/text.h"

namespace tilert::store {

struct JsonLeaf {
  std::optional<std::string> key;  ///< If it is in an object.
  nlohmann::json scalar;
};

/// The scalars of a text, in order. Nothing if it is not JSON, or if an object in it holds more than scalars.
std::optional<std::vector<JsonLeaf>> json_leaves(std::string_view text);

/// Of a map from names to scalars.
std::string json_object(const auto& map) {
  const auto member = [](const auto& pair) {
    return nlohmann::json(pair.first).dump() + ":" + nlohmann::json(pair.second).dump();
  };
  return "{" + join(map, ",", member) + "}";
}

}  // namespace tilert::store
