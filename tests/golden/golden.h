#pragma once

// Reads the tables, made from the vendors' own descriptions, of where each matrix element lives. They are kept outside
// the repository, in ../shared/layouts, and tests that need them skip without them.

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tilert::golden {

struct Table {
  int64_t rows = 0;  ///< Of the logical tile, as is `columns`.
  int64_t columns = 0;
  int64_t element_bits = 0;
  std::string note;
  /// Each line without its id: {lane, element, row, column} for registers, {mn, k, byte} for a shared operand,
  /// {byte, swizzled byte} for a swizzle.
  std::vector<std::vector<int64_t>> entries;
  std::string name;
};

bool available();

/// The name and the operand of each table in a file.
std::vector<std::pair<std::string, std::string>> tables_in(std::string_view file);

/// Several may have one name, for tiles of different shapes.
std::vector<Table> all_tables(std::string_view file);

/// For example `table("nv_mma_sync.tsv", "m16n8k16.f32.f16", "A")`. Throws if the index lists no such table.
Table table(std::string_view file, std::string_view name, std::string_view operand);

}  // namespace tilert::golden

#define TILERT_SKIP_WITHOUT_GOLDEN_TABLES() \
  if (!tilert::golden::available()) GTEST_SKIP() << "the golden tables are not in ../shared/layouts"
