#include "simulator/shadow.h"

#include <algorithm>
#include <tuple>

namespace tilert::simulator {
namespace {

/// Whoever is ordered after an access is also ordered after the earlier ones on its timeline.
void keep_latest(std::vector<Record>& records) {
  const auto key = [](const Record& r) { return std::tuple(r.stamp.timeline, r.stamp.owner, r.bytes); };
  std::ranges::sort(records, {}, [&](const Record& r) { return std::pair(key(r), ~r.stamp.time); });
  records.erase(std::ranges::unique(records, {}, key).begin(), records.end());
}

}  // namespace

std::string_view describe(Instruction instruction) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"a load", "a store", "an atomic", "an ldmatrix", "an stmatrix", "a cp.async", "an mbarrier operation",
       "a TMA load", "a TMA store", "a wgmma", "a tcgen05 operation"});
  return kNames[static_cast<size_t>(instruction)];
}

ByteMask difference(const ChunkBytes& first, const ChunkBytes& second) {
  ByteMask mask = 0;
  for (size_t byte = 0; byte < first.size(); ++byte)
    if (first[byte] != second[byte]) mask |= 1U << byte;
  return mask;
}

void Shadow::add(host::Access access, const Record& record) {
  if (access != host::Access::Load) written_ |= record.bytes;
  std::vector<Record>& list = records(access);
  if (!list.empty() && list.back().stamp == record.stamp && list.back().site == record.site) {
    list.back().bytes |= record.bytes;
    return;
  }
  constexpr size_t kWorthPruning = 256;
  if (list.size() >= kWorthPruning && list.size() == list.capacity()) {
    keep_latest(list);
    list.reserve(2 * list.size());
  }
  list.push_back(record);
}

void Shadow::clear() {
  for (std::vector<Record>& list : records_) list.clear();
  written_ = 0;
}

}  // namespace tilert::simulator
