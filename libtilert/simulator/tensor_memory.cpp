#include "simulator/tensor_memory.h"

#include <algorithm>
#include <bit>

namespace tilert::simulator {

/// The last columns are handed out, so that an address that ignores the allocation shows.
uint32_t TensorMemory::allocate(const Call& call, int64_t columns) {
  Block& block = blocks_[gang_.block_of(call.thread)];
  if (!block.words.empty() || columns < 32 || columns > kColumns || !std::has_single_bit<uint64_t>(columns)) {
    throw gang_.reporter.fault(Fault::InvalidInstruction, call.site,
                               "a block allocates tensor memory once, a power of two from 32 to 512 columns");
  }
  block = {call, kColumns - columns, std::vector<uint32_t>(size_t{kLanes} * kColumns, UINT32_MAX),
           std::vector<History>(size_t{kLanes} / kStripLanes * kColumns)};
  return block.first_column;
}

void TensorMemory::release(const Call& call, Word address, int64_t columns) {
  const int index = gang_.block_of(call.thread);
  Block& block = blocks_[index];
  if (static_cast<int64_t>(address) != block.first_column || block.first_column + columns != kColumns)
    throw gang_.reporter.fault(Fault::InvalidInstruction, call.site,
                               "this frees other tensor memory than was allocated");
  const Accessor who{Instruction::Tcgen05, call.thread, call.site, clocks_.now(call.thread, Timeline::Thread)};
  for (Word lane = 0; lane < kLanes; lane += kStripLanes)
    touch(who, host::Access::Store, index, address | lane << 16, columns);
  block.allocation.reset();
  block.first_column = kColumns;
}

void TensorMemory::require_released() const {
  for (const Block& block : blocks_) {
    if (!block.allocation) continue;
    throw gang_.reporter.fault(Fault::InvalidInstruction, block.allocation->site,
                               "the block ends without freeing this tensor memory");
  }
}

TensorMemory::Strip TensorMemory::touch(const Accessor& who, host::Access access, int block, Word address,
                                        int64_t columns) {
  Block& memory = blocks_[block];
  const auto lane = static_cast<int64_t>(address >> 16);
  const auto column = static_cast<int64_t>(address & 0xffff);
  if (lane >= kLanes || lane % kStripLanes != 0 || column < memory.first_column || column + columns > kColumns) {
    throw gang_.reporter.fault(Fault::OutOfBounds, who.site,
                               "{} touches {} columns at lane {}, column {} of tensor memory, which are not allocated",
                               gang_.reporter.thread(who.thread), columns, lane, column);
  }
  const Record record{who.stamp, who.site, 0, static_cast<uint16_t>(who.thread), who.instruction};
  const size_t first = lane / kStripLanes * kColumns + column;
  for (size_t at = first; at < first + columns; ++at) {
    History& history = memory.histories[at];
    if (history.write) require_order(who, *history.write, at);
    if (access == host::Access::Load) {
      std::erase_if(history.reads, [&](const Record& earlier) { return earlier.thread == record.thread; });
      history.reads.push_back(record);
      continue;
    }
    for (const Record& earlier : history.reads) require_order(who, earlier, at);
    history.reads.clear();
    history.write = record;
  }
  return {&memory.words[lane * kColumns + column]};
}

/// The matrix unit does one thread's work in order.
void TensorMemory::require_order(const Accessor& who, const Record& earlier, size_t history) const {
  const bool is_queued = who.stamp.timeline == Timeline::TensorUnit && earlier.stamp.timeline == Timeline::TensorUnit &&
                         who.thread == earlier.thread;
  if (is_queued || clocks_.order(earlier.stamp, who.thread) != Order::Unordered) return;
  const Reporter& reporter = gang_.reporter;
  throw reporter
      .fault(Fault::Race, who.site, "{} and {} both touch lane {}, column {} of tensor memory",
             reporter.thread(who.thread), reporter.thread(earlier.thread), history / kColumns * kStripLanes,
             history % kColumns)
      .note("the other access is at {}", reporter.place(earlier.site))
      .note("{}", earlier.stamp.timeline == Timeline::TensorUnit
                      ? "it owns its operands until the mbarrier that it is committed to is waited for"
                      : "no barrier orders the two");
}

}  // namespace tilert::simulator
