#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/host/gang.h"
#include "simulator/memory.h"

namespace tilert::simulator {

/// The tensor memory of a gang's blocks. Its columns begin as NaNs. Each method throws the fault that its use is, if
/// any.
class TensorMemory {
 public:
  static constexpr int kLanes = 128;
  static constexpr int kColumns = 512;
  /// No instruction touches fewer lanes.
  static constexpr int kStripLanes = 16;

  /// Neighbouring columns of one strip of lanes.
  struct Strip {
    uint32_t* first;
    uint32_t& at(ptrdiff_t lane, ptrdiff_t column) const { return first[lane * kColumns + column]; }
  };

  TensorMemory(const runtime::Gang& gang, const Clocks& clocks) : gang_(gang), clocks_(clocks) {}

  void reset() { blocks_.assign(gang_.blocks().size(), {}); }
  /// Returns the address.
  uint32_t allocate(const Call& call, int64_t columns);
  void release(const Call& call, Word address, int64_t columns);
  void require_released() const;

  Strip touch(const Accessor& who, host::Access access, int block, Word address, int64_t columns);

 private:
  /// The accesses to one column of a strip that a later one could race with.
  struct History {
    std::optional<Record> write;
    std::vector<Record> reads;
  };
  struct Block {
    std::optional<Call> allocation;
    int64_t first_column = kColumns;
    std::vector<uint32_t> words;
    std::vector<History> histories;
  };

  void require_order(const Accessor& who, const Record& earlier, size_t history) const;

  const runtime::Gang& gang_;
  const Clocks& clocks_;
  std::vector<Block> blocks_;
};

}  // namespace tilert::simulator
