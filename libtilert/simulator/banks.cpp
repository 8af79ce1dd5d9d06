#include "simulator/banks.h"

#include <algorithm>
#include <bit>

#include "support/integer.h"

namespace tilert::simulator {
namespace {

constexpr int kBankBytes = 4;
constexpr int kWidestAccess = 16;

}  // namespace

void BankTotals::add(const Counts& counts) {
  const std::lock_guard lock(mutex_);
  for (const auto& [site, count] : counts) {
    counts_[site].accesses += count.accesses;
    counts_[site].lost_turns += count.lost_turns;
  }
}

void BankTotals::require_no_conflicts(const runtime::HostFunction& function) const {
  std::vector<std::pair<int32_t, Count>> losers(counts_.begin(), counts_.end());
  std::erase_if(losers, [](const auto& entry) { return entry.second.lost_turns == 0; });
  if (losers.empty()) return;
  std::ranges::stable_sort(losers, std::greater(), [](const auto& entry) { return entry.second.lost_turns; });
  int64_t total = 0;
  for (const auto& [site, count] : losers) total += count.lost_turns;
  Error error(ErrorCode::KernelFault,
              format("bank conflicts: {} loses {} turns of shared memory", function.launch->function, total),
              function.location(losers[0].first));
  for (const auto& [site, count] : losers) {
    const Location location = function.location(site);
    const std::string& buffer = function.site(site).message;
    error.note("{}: {} turns in {} accesses{}", location ? location.to_string() : "with no source line",
               count.lost_turns, count.accesses, buffer.empty() ? "" : " to " + buffer);
  }
  throw error;
}

BankCounter::BankCounter(std::optional<AmdFamily> family, int block_threads, int blocks)
    : family_(family),
      wave_lanes_(family ? wave_lanes(*family) : kWarpThreads),
      block_threads_(block_threads),
      visits_(static_cast<size_t>(block_threads) * blocks) {}

void BankCounter::note(int thread, int32_t site, bool is_load, int64_t offset, int64_t bytes) {
  const int lane = thread % block_threads_ % wave_lanes_;
  for (int64_t done = 0; done < bytes; done += kWidestAccess) {
    const Kind kind{site, is_load, std::min<int64_t>(bytes - done, kWidestAccess)};
    const auto entry = incomplete_.try_emplace({thread - lane, kind, visits_[thread][kind]++}).first;
    Access& access = entry->second;
    access.lanes |= uint64_t{1} << lane;
    access.offsets[lane] = static_cast<int32_t>(offset + done);
    if (std::popcount(access.lanes) < wave_lanes_) continue;
    count(kind, access);
    incomplete_.erase(entry);
  }
}

const BankTotals::Counts& BankCounter::finish() {
  for (const auto& [key, access] : incomplete_) count(std::get<Kind>(key), access);
  incomplete_.clear();
  return counts_;
}

int BankCounter::banks(bool is_load, int64_t bytes) const {
  return family_ == AmdFamily::Cdna4 && is_load && bytes > kBankBytes ? 64 : 32;
}

/// Neighbouring lanes take a turn together, except in CDNA's loads of 16 bytes. There each four lanes go with four of
/// the next sixteen, 0 to 3 with 20 to 23 and 4 to 7 with 16 to 19, and CDNA 4 makes one turn of two such.
int BankCounter::turn_of(int lane, bool is_load, int64_t bytes) const {
  if (wave_lanes_ == kWarpThreads || !is_load || bytes != kWidestAccess)
    return static_cast<int>(lane * ceil_div(bytes, kBankBytes) / banks(is_load, bytes));
  const int turn = (lane / 4 % 4) ^ (lane / 16 % 2);
  const int half = lane / 32;
  return family_ == AmdFamily::Cdna4 ? half * 2 + (turn == 0 || turn == 3 ? 0 : 1) : half * 4 + turn;
}

void BankCounter::count(const Kind& kind, const Access& access) {
  const auto [site, is_load, bytes] = kind;
  std::vector<std::tuple<int, int, int>> wanted;  // The turn, the bank and the word.
  for (int lane = 0; lane < wave_lanes_; ++lane) {
    if ((access.lanes >> lane & 1) == 0) continue;
    const int first = access.offsets[lane] / kBankBytes;
    for (int word = first; word < first + ceil_div(bytes, kBankBytes); ++word)
      wanted.emplace_back(turn_of(lane, is_load, bytes), word % banks(is_load, bytes), word);
  }
  std::ranges::sort(wanted);
  wanted.erase(std::unique(wanted.begin(), wanted.end()), wanted.end());
  std::map<int, int64_t> lost_by_turn;
  for (size_t index = 1, repeats = 0; index < wanted.size(); ++index) {
    const auto [turn, bank, word] = wanted[index];
    repeats = std::get<0>(wanted[index - 1]) == turn && std::get<1>(wanted[index - 1]) == bank ? repeats + 1 : 0;
    if (repeats > 0) lost_by_turn[turn] = std::max<int64_t>(lost_by_turn[turn], repeats);
  }
  ++counts_[site].accesses;
  for (const auto& [turn, lost] : lost_by_turn) counts_[site].lost_turns += lost;
}

}  // namespace tilert::simulator
