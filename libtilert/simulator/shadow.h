#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "artifact/host_abi.h"
#include "simulator/clocks.h"

namespace tilert::simulator {

enum class Instruction : uint8_t {
  Load,
  Store,
  Atomic,
  Ldmatrix,
  Stmatrix,
  CpAsync,
  Mbarrier,
  TmaLoad,
  TmaStore,
  Wgmma,
  Tcgen05,
};

/// "a load", "an ldmatrix".
std::string_view describe(Instruction instruction);

/// Whether it reaches memory through the async proxy, which sees ordinary writes only after a proxy fence.
constexpr bool uses_async_proxy(Instruction instruction) { return instruction >= Instruction::TmaLoad; }

constexpr bool conflict(host::Access first, host::Access second) {
  return first != second || first == host::Access::Store;
}

/// Memory is watched in aligned chunks, the size of the widest access, with a bit for each byte.
inline constexpr int64_t kChunkBytes = 16;
using ByteMask = uint16_t;
using ChunkBytes = std::array<std::byte, kChunkBytes>;

/// The bytes in which two chunks differ.
ByteMask difference(const ChunkBytes& first, const ChunkBytes& second);

/// An access to one chunk.
struct Record {
  Stamp stamp;
  int32_t site = 0;
  ByteMask bytes = 0;
  uint16_t thread = 0;
  Instruction instruction = Instruction::Load;
};

/// The accesses to one chunk that a later one could race with.
class Shadow {
 public:
  static constexpr std::array kAccesses{host::Access::Load, host::Access::Store, host::Access::Atomic};

  std::vector<Record>& records(host::Access access) { return records_[static_cast<size_t>(access)]; }
  const std::vector<Record>& records(host::Access access) const { return records_[static_cast<size_t>(access)]; }
  ByteMask written() const { return written_; }

  void add(host::Access access, const Record& record);
  void clear();

 private:
  std::array<std::vector<Record>, kAccesses.size()> records_;
  ByteMask written_ = 0;
};

}  // namespace tilert::simulator
