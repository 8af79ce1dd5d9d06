#include "cli/banks.h"

#include <algorithm>
#include <array>

#include "support/integer.h"

namespace tilert::cli {

using layout::Table;

Conflict worst_conflict(const Table::Access& access) {
  const int64_t lanes = std::ssize(access.addresses);
  const int64_t together = std::max<int64_t>(kBanks * kBankBytes / std::max(access.bytes, kBankBytes), 1);
  Conflict worst;
  for (int64_t first = 0; first < lanes; first += together) {
    Conflict conflict;
    for (int64_t lane = first; lane < std::min(first + together, lanes); ++lane) {
      const int64_t address = access.addresses[lane];
      for (int64_t byte = address; address >= 0 && byte < address + access.bytes; ++byte)
        conflict.words.insert(byte / kBankBytes);
    }
    std::array<int64_t, kBanks> turns{};
    for (const int64_t word : conflict.words) conflict.ways = std::max(conflict.ways, ++turns[word % kBanks]);
    for (const int64_t word : conflict.words) {
      if (turns[word % kBanks] > 1) conflict.clashing.insert(word);
    }
    if (conflict.ways > worst.ways) worst = std::move(conflict);
  }
  return worst;
}

int64_t run_of(const Table& tile) {
  const auto holds = [&](int64_t run) {
    for (int64_t at = 0; at < std::ssize(tile.offsets); ++at) {
      const int64_t start = tile.offsets[at - at % run];
      if (start % run != 0 || tile.offsets[at] != start + at % run) return false;
    }
    return tile.shape.back() % run == 0;
  };
  int64_t run = 1;
  while (2 * run * tile.element_bits <= 128 && holds(2 * run)) run *= 2;
  return run;
}

std::vector<Table::Access> usual_accesses(const Table& tile) {
  const int64_t columns = tile.shape.back();
  const int64_t rows = tile.shape.size() > 1 ? tile.shape.end()[-2] : 1;
  const auto access = [&](const char* name, int64_t run, int64_t count, int64_t step) {
    Table::Access made{name, ceil_div(run * tile.element_bits, int64_t{8})};
    for (int64_t lane = 0; lane < std::min(count, kBanks); ++lane)
      made.addresses.push_back(tile.offsets[lane * step] * tile.element_bits / 8);
    return made;
  };
  const int64_t run = run_of(tile);
  std::vector all{access("along the rows", run, rows * columns / run, run)};
  if (run > 1) all.push_back(access("down a column", run, rows, columns));
  all.push_back(access("down a column of single elements", 1, rows, columns));
  return all;
}

}  // namespace tilert::cli
