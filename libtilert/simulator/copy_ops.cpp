#include <algorithm>

#include "simulator/ops.h"
#include "simulator/tensor_map.h"

namespace tilert::simulator {

using host::Space;

namespace {

/// The box that one TMA instruction moves. Its operands are the map, the coordinates, and then the shared address.
class Box {
 public:
  Box(CheckedGang& gang, const Call& call, Instruction instruction)
      : map_(decode(gang.tensor_map(call.words[0]))), element_bytes_(map_.type.bytes()) {
    const auto invalid = [&](const std::string& why) {
      return gang.reporter.fault(Fault::InvalidInstruction, call.site, "{} {}", describe(instruction), why);
    };
    if (call.words[1] != map_.rank)
      throw invalid(format("gives {} coordinates to a tensor map of rank {}", call.words[1], map_.rank));
    for (size_t d = 0; d < map_.rank; ++d) {
      origin_[d] = static_cast<int32_t>(call.words[2 + d]);
      if (origin_[d] < 0 && instruction == Instruction::TmaStore)
        throw invalid(format("cannot begin before the tensor, at coordinate {}", origin_[d]));
      if (d > 0) rows_ *= map_.box[d];
    }
    if (origin_[0] * element_bytes_ % kChunkBytes != 0) {
      throw gang.reporter.fault(Fault::Misaligned, call.site, "{} begins at byte {} of a row, not at a multiple of 16",
                                describe(instruction), origin_[0] * element_bytes_);
    }
    elements_ = &call.operands<ElementOperand>(2 + map_.rank);
    shared_ = gang.memory.shared_of(call.thread);
    const Accessor who{instruction, call.thread, call.site};
    gang.memory.require_aligned(who, elements_[0].address, 128);
    gang.memory.require_inside(who, elements_[0].address, bytes(), shared_, gang.launch().shared_bytes);
  }

  int64_t bytes() const { return rows_ * row_bytes(); }
  /// Of a load.
  std::byte* mbarrier() const { return elements_[1].address; }
  Word multicast() const { return *reinterpret_cast<const Word*>(elements_ + 2); }
  bool is_paired() const { return reinterpret_cast<const Word*>(elements_ + 2)[2] != 0; }

  /// Calls `move(shared, global, bytes)` for each 16 bytes of the box, of which the first `bytes` are in the tensor.
  template <class Move>
  void for_each_chunk(Move move) const {
    const int64_t tensor_row_bytes = static_cast<int64_t>(map_.extents[0]) * element_bytes_;
    int64_t offset = elements_[0].address - shared_;
    for (int64_t row = 0; row < rows_; ++row) {
      std::byte* global_row = find_row(row);
      const int64_t first = origin_[0] * element_bytes_;
      for (int64_t at = first; at < first + row_bytes(); at += kChunkBytes, offset += kChunkBytes) {
        const int64_t inside =
            global_row == nullptr || at < 0 ? 0 : std::clamp<int64_t>(tensor_row_bytes - at, 0, kChunkBytes);
        move(shared_ + swizzle(offset, map_.swizzle_bytes), inside > 0 ? global_row + at : nullptr, inside);
      }
    }
  }

 private:
  int64_t row_bytes() const { return map_.box[0] * element_bytes_; }

  /// Null if the row is outside the tensor.
  std::byte* find_row(int64_t row) const {
    auto* address = static_cast<std::byte*>(map_.address);
    for (size_t d = 1; d < map_.rank; row /= map_.box[d++]) {
      const auto coordinate = static_cast<uint64_t>(origin_[d] + row % map_.box[d]);
      if (coordinate >= map_.extents[d]) return nullptr;
      address += coordinate * map_.byte_strides[d - 1];
    }
    return address;
  }

  runtime::TensorMapLayout map_;
  int64_t element_bytes_;
  std::array<int64_t, runtime::TensorMapLayout::kMaxRank> origin_{};
  int64_t rows_ = 1;
  const ElementOperand* elements_;
  std::byte* shared_;
};

}  // namespace

void cp_async(CheckedGang& gang, const Call& call) {
  const auto& [from, to, bytes, valid] = call.operands<runtime::CpAsyncOperands>();
  if (bytes != 4 && bytes != 8 && bytes != 16)
    throw gang.reporter.fault(Fault::InvalidInstruction, call.site, "cp.async copies 4, 8 or 16 bytes, not {}", bytes);
  const Accessor who = gang.accessor(call, Instruction::CpAsync, Timeline::CpAsync);
  ChunkBytes data{};
  if (valid != 0) {
    gang.memory.require_aligned(who, from.address, bytes);
    gang.memory.read(who, Space::Global, from.address, bytes, data.data());
  }
  gang.memory.require_aligned(who, to.address, bytes);
  gang.memory.write(who, Space::Shared, to.address, bytes, data.data());
}

void tma_load(CheckedGang& gang, const Call& call) {
  const Box box(gang, call, Instruction::TmaLoad);
  const auto send_to = [&](Word rank) {
    const std::byte* mbarrier = gang.map_shared(call, box.mbarrier(), rank);
    const bool is_odd = box.is_paired() && gang.memory.block_at(mbarrier) % 2 != 0;
    const Accessor who{Instruction::TmaLoad, call.thread, call.site,
                       gang.mbarriers.deliver(call, mbarrier - (is_odd ? gang.shared_stride() : 0), box.bytes())};
    box.for_each_chunk([&](std::byte* shared, const std::byte* global, int64_t bytes) {
      ChunkBytes data{};
      if (bytes > 0) gang.memory.read(who, Space::Global, global, bytes, data.data());
      gang.memory.write(who, Space::Cluster, shared + (mbarrier - box.mbarrier()), kChunkBytes, data.data());
    });
  };
  if (box.multicast() == host::kAbsent) return send_to(host::kAbsent);
  for (Word ranks = box.multicast(); ranks != 0; ranks &= ranks - 1) send_to(std::countr_zero(ranks));
}

void bulk_copy(CheckedGang& gang, const Call& call) {
  struct Operands {
    ElementOperand from;
    ElementOperand to;
    Word bytes;
    ElementOperand barrier;
    Word block;
  };
  const auto& op = call.operands<Operands>();
  const int64_t bytes = static_cast<int32_t>(op.bytes);
  if (bytes < 0 || bytes % kChunkBytes != 0) {
    throw gang.reporter.fault(Fault::InvalidInstruction, call.site, "a bulk copy moves a multiple of 16 bytes, not {}",
                              bytes);
  }
  std::byte* to = gang.map_shared(call, op.to.address, op.block);
  const Accessor who{Instruction::TmaLoad, call.thread, call.site,
                     gang.mbarriers.deliver(call, gang.map_shared(call, op.barrier.address, op.block), bytes)};
  gang.memory.require_aligned(who, op.from.address, kChunkBytes);
  gang.memory.require_aligned(who, to, kChunkBytes);
  const bool is_remote = op.block != host::kAbsent;
  for (int64_t at = 0; at < bytes; at += kChunkBytes) {
    ChunkBytes data;
    gang.memory.read(who, is_remote ? Space::Shared : Space::Global, op.from.address + at, kChunkBytes, data.data());
    gang.memory.write(who, is_remote ? Space::Cluster : Space::Shared, to + at, kChunkBytes, data.data());
  }
}

void tma_store(CheckedGang& gang, const Call& call) {
  const Accessor reader = gang.accessor(call, Instruction::TmaStore, Timeline::TmaStore);
  const Accessor writer = gang.accessor(call, Instruction::TmaStore, Timeline::TmaWrite);
  Box(gang, call, Instruction::TmaStore).for_each_chunk([&](const std::byte* shared, std::byte* global, int64_t bytes) {
    if (bytes == 0) return;
    ChunkBytes data;
    gang.memory.read(reader, Space::Shared, shared, bytes, data.data());
    gang.memory.write(writer, Space::Global, global, bytes, data.data());
  });
  gang.last_tma_stores[call.thread] = reader;
}

void tma_store_commit(CheckedGang& gang, const Call& call) {
  gang.clocks.commit_group(call.thread, Timeline::TmaStore);
  gang.clocks.commit_group(call.thread, Timeline::TmaWrite);
}

void tma_store_wait(CheckedGang& gang, const Call& call) {
  const Word pending = call.words[0];
  const bool until_written = call.words[1] != 0;
  gang.clocks.wait_for_groups(call.thread, Timeline::TmaStore, pending);
  if (until_written) gang.clocks.wait_for_groups(call.thread, Timeline::TmaWrite, pending);
}

}  // namespace tilert::simulator
