#pragma once

// The TOML file of `tilert tune`. docs/tuning.md lists its keys.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "autotune/search.h"

namespace tilert::autotune {

/// One [[kernel]] table.
struct KernelConfig {
  Search search;
  std::vector<Point> points;  ///< None if it is only to be packed.

  Location location;
  std::map<std::string, Location> name_locations;  ///< Of the keys under `params`, `space`, `sizes` and the like.
};

struct Config {
  std::optional<std::string> database;
  std::vector<std::string> devices{"auto"};
  Location devices_location;
  int64_t memory_limit = 0;  ///< Of a worker, in bytes; 0 is the default.
  std::vector<KernelConfig> kernels;
};

/// Reads the file and the kernel sources that it names. A mistake in it is an error at its line and column.
Config read_config(const std::string& path);

/// "512MiB", "8 GB" or "100".
std::optional<int64_t> parse_bytes(std::string_view text);

}  // namespace tilert::autotune
