// tcgen05 and cluster launch control.

#include <bit>
#include <cstring>

#include "runtime/host/matrix.h"
#include "simulator/ops.h"
#include "simulator/shared_matrix.h"
#include "support/numeric.h"

namespace tilert::simulator {

using host::Access;
using runtime::kMostColumns;
using runtime::kMostDepth;

namespace {

constexpr int kStripLanes = TensorMemory::kStripLanes;
constexpr int kQuarterLanes = 32;

Word lanes_further(Word address, int lanes) { return address + (static_cast<Word>(lanes) << 16); }

/// The blocks whose memories an instruction works on.
std::vector<int> blocks_of(const CheckedGang& gang, const Call& call, bool is_paired) {
  const int own = gang.block_of(call.thread);
  if (!is_paired) return {own};
  if (gang.launch().cluster_blocks() % 2 != 0)
    throw gang.reporter.fault(Fault::InvalidInstruction, call.site,
                              "a pair needs a cluster of an even number of blocks");
  return {own / 2 * 2, own / 2 * 2 + 1};
}

struct MmaOperands {
  Word kind;
  Word c_address;
  Word a_descriptor;
  Word a_address;
  Word b_descriptor;
  Word instruction;
  Word accumulate;
  Word a_scales;
  Word b_scales;
  Word paired;

  int field(int first_bit, int bits) const { return static_cast<int>(instruction >> first_bit & ((1U << bits) - 1)); }
  bool is_scaled() const { return a_scales != host::kAbsent; }
};

class Multiplication {
 public:
  Multiplication(CheckedGang& gang, const Call& call)
      : gang_(gang),
        call_(call),
        op_(call.operands<MmaOperands>()),
        who_(gang.accessor(call, Instruction::Tcgen05, Timeline::TensorUnit)),
        blocks_(blocks_of(gang, call, op_.paired != 0)),
        a_type_(input_type(op_.field(7, 3))),
        b_type_(input_type(op_.field(10, 3))),
        rows_(op_.field(24, 5) * 16 / static_cast<int>(blocks_.size())),
        columns_(op_.field(17, 6) * 8),
        depth_(runtime::kDepthBytes / a_type_.bytes()) {
    const int step = (rows_ == 64 ? 8 : 16) * static_cast<int>(blocks_.size());
    const bool has_rows = rows_ == 128 || (rows_ == 64 && blocks_.size() == 1 && !op_.is_scaled());
    require(has_rows && columns_ > 0 && columns_ <= kMostColumns && columns_ % step == 0, "its shape");
    require(op_.is_scaled() ? op_.field(23, 1) == 1 : op_.field(4, 2) == (a_type_.is_integer() ? 2 : 1),
            "its sum or scales");
    require(op_.field(0, 4) == 0 && op_.field(13, 2) == 0, "sparsity, saturation or negation");
    require(op_.field(15, 2) == 0 || a_type_ != kFloat32, "a transposed tf32");
    require(op_.field(15, 1) == 0 || op_.a_address == host::kAbsent, "a transposed A in tensor memory");
  }

  void run() {
    const int share = columns_ / static_cast<int>(blocks_.size());
    std::array<float, size_t{runtime::kDepthBytes} * kMostColumns> b;
    for (size_t half = 0; half < blocks_.size(); ++half) {
      SharedMatrix(gang_, who_, gang_.shared(blocks_[half]), b_type_, op_.b_descriptor, op_.field(16, 1) != 0)
          .read(0, share, depth_, &b[half * share], 1, columns_);
    }
    for (const int block : blocks_) {
      for (int row = 0; row < rows_; row += kStripLanes) multiply_strip(block, row, b.data());
    }
  }

 private:
  void require(bool is_known, std::string_view what) const {
    if (is_known) return;
    throw gang_.reporter.fault(Fault::InvalidInstruction, call_.site,
                               "the instruction descriptor {:#010x} is invalid or not modelled, for {}",
                               op_.instruction, what);
  }

  DType input_type(int code) const {
    static const std::array<std::vector<DType>, 4> kByKind{
        {{kFloat16, kBFloat16}, {kBool, kBool, kFloat32}, {kFloat8E4M3, kFloat8E5M2}, {kUInt8, kInt8}}};
    const std::vector<DType>& types = kByKind.at(op_.kind);
    require(code < std::ssize(types) && types[code] != kBool, "an input's type");
    return types[code];
  }

  /// Each quarter of the lanes has the factors of all rows or columns, 32 to a column.
  std::vector<float> factors(int block, int lane, Word address, int first, int count, int byte) const {
    std::vector<float> found;
    for (int mn = first; mn < first + count; mn += kStripLanes) {
      const Word place = lanes_further(address + mn / 32, lane / kQuarterLanes * kQuarterLanes + mn % 32);
      const TensorMemory::Strip strip = gang_.tensor_memory.touch(who_, Access::Load, block, place, 1);
      for (int i = 0; i < kStripLanes; ++i)
        found.push_back(static_cast<float>(decode_float(strip.at(i, 0) >> 8 * byte & 0xff, kFloat8E8M0)));
    }
    return found;
  }

  runtime::WarpA rows_of_a(int block, int row, int lane) const {
    runtime::WarpA a;
    if (op_.a_address == host::kAbsent) {
      SharedMatrix(gang_, who_, gang_.shared(block), a_type_, op_.a_descriptor, op_.field(15, 1) != 0)
          .read(row, kStripLanes, depth_, a.elements.data(), kMostDepth, 1);
      return a;
    }
    const auto strip = gang_.tensor_memory.touch(who_, Access::Load, block, lanes_further(op_.a_address, lane), 8);
    for (ptrdiff_t i = 0; i < kStripLanes; ++i)
      runtime::decode(a_type_, reinterpret_cast<const std::byte*>(&strip.at(i, 0)), depth_, &a.elements[i * kMostDepth],
                      1);
    return a;
  }

  void multiply_strip(int block, int row, const float* b) const {
    const int lane = rows_ == 64 ? 2 * row : row;
    std::array<float, size_t{kStripLanes} * kMostColumns> product;
    runtime::multiply(rows_of_a(block, row, lane), b, depth_, columns_, product.data());
    if (op_.is_scaled()) {
      const std::vector<float> of_rows = factors(block, lane, op_.a_scales, row, kStripLanes, op_.field(29, 2));
      const std::vector<float> of_columns = factors(block, lane, op_.b_scales, 0, columns_, op_.field(4, 2));
      for (int at = 0; at < kStripLanes * columns_; ++at)
        product[at] *= of_rows[at / columns_] * of_columns[at % columns_];
    }
    const auto sums =
        gang_.tensor_memory.touch(who_, Access::Store, block, lanes_further(op_.c_address, lane), columns_);
    const bool is_integer = a_type_.is_integer();
    for (int i = 0; i < kStripLanes; ++i) {
      for (int j = 0; j < columns_; ++j) {
        const uint32_t old = op_.accumulate != 0 ? sums.at(i, j) : 0;
        const float term = product[i * columns_ + j];
        sums.at(i, j) =
            is_integer ? old + static_cast<int32_t>(term) : std::bit_cast<uint32_t>(std::bit_cast<float>(old) + term);
      }
    }
  }

  CheckedGang& gang_;
  const Call& call_;
  const MmaOperands& op_;
  Accessor who_;
  std::vector<int> blocks_;
  DType a_type_;
  DType b_type_;
  int rows_;  ///< In each block.
  int columns_;
  int depth_;
};

}  // namespace

void tensor_allocate(CheckedGang& gang, Calls warp) {
  const Call& call = warp[0];
  const uint32_t address = gang.tensor_memory.allocate(call, static_cast<int64_t>(call.words[2]));
  gang.memory.write(gang.accessor(call, Instruction::Store, Timeline::Thread), host::Space::Shared,
                    call.operands<ElementOperand>().address, sizeof address, &address);
}

void tensor_free(CheckedGang& gang, Calls warp) {
  gang.tensor_memory.release(warp[0], warp[0].words[0], static_cast<int64_t>(warp[0].words[1]));
}

/// In each step a thread has one or two neighbouring columns in the lane of its group, then in the lane 8 below.
void tensor_move(CheckedGang& gang, Calls warp) {
  struct Operands {
    ElementOperand registers;
    Word address;
    int64_t bits;
    int64_t count;
  };
  const auto& op = warp[0].operands<Operands>();
  const int quarter = warp[0].thread % gang.launch().threads / kWarpThreads % 4;
  for (const Call& call : warp) {
    if (call.operands<Operands>().address == op.address &&
        static_cast<int>(op.address >> 16) / kQuarterLanes == quarter)
      continue;
    throw gang.reporter.fault(Fault::InvalidInstruction, call.site,
                              "{} must name what the rest of its warp does, within lanes {} to {} of tensor memory",
                              gang.reporter.thread(call.thread), quarter * kQuarterLanes, quarter * kQuarterLanes + 31);
  }
  const bool loads = warp[0].op == host::Op::TensorLoad;
  const int64_t run = op.bits / 128;
  const TensorMemory::Strip strip = gang.tensor_memory.touch(
      gang.accessor(warp[0], Instruction::Tcgen05, Timeline::Warp), loads ? Access::Load : Access::Store,
      gang.block_of(warp[0].thread), op.address, op.count * 4 * run);
  for (int64_t lane = 0; lane < kWarpThreads; ++lane) {
    std::byte* registers = warp[lane].operands<Operands>().registers.address;
    for (int64_t i = 0; i < op.count * 2 * run; ++i, registers += sizeof(uint32_t)) {
      uint32_t& word = strip.at(lane / 4 + i / run % 2 * 8, (i / (2 * run) * 4 + lane % 4) * run + i % run);
      loads ? std::memcpy(registers, &word, sizeof word) : std::memcpy(&word, registers, sizeof word);
    }
    gang.clocks.commit_group(warp[lane].thread, Timeline::Warp);
    gang.clocks.wait_for_groups(warp[lane].thread, Timeline::Warp, 0);
  }
}

void tensor_copy(CheckedGang& gang, const Call& call) {
  const Accessor who = gang.accessor(call, Instruction::Tcgen05, Timeline::TensorUnit);
  for (const int block : blocks_of(gang, call, call.words[2] != 0)) {
    const SharedMatrix source(gang, who, gang.shared(block), kUInt8, call.words[1], false);
    for (int lane = 0; lane < TensorMemory::kLanes; lane += kStripLanes) {
      const auto strip = gang.tensor_memory.touch(who, Access::Store, block, lanes_further(call.words[0], lane), 4);
      for (int i = 0; i < kStripLanes; ++i)
        std::memcpy(&strip.at(i, 0), source.k_major_chunk(lane % kQuarterLanes + i, 0).data(), kChunkBytes);
    }
  }
}

void tensor_mma(CheckedGang& gang, const Call& call) { Multiplication(gang, call).run(); }

void tensor_commit(CheckedGang& gang, const Call& call) {
  std::byte* barrier = call.operands<ElementOperand>().address;
  const Word multicast = call.words[2];
  if (multicast == host::kAbsent) gang.mbarriers.arrive_after_tensor_unit(call, barrier);
  for (Word ranks = multicast == host::kAbsent ? 0 : multicast; ranks != 0; ranks &= ranks - 1)
    gang.mbarriers.arrive_after_tensor_unit(call, gang.map_shared(call, barrier, std::countr_zero(ranks)));
  gang.clocks.commit_group(call.thread, Timeline::TensorUnit);
}

/// It always fails, as it may on the GPU: every cluster of a simulated launch runs.
void cancel_cluster(CheckedGang& gang, const Call& call) {
  struct Operands {
    ElementOperand answer;
    ElementOperand barrier;
    Word multicast;
  };
  const auto& op = call.operands<Operands>();
  const int count = op.multicast != 0 ? gang.launch().cluster_blocks() : 1;
  for (int block = 0; block < count; ++block) {
    const Word rank = op.multicast != 0 ? block : host::kAbsent;
    const Stamp stamp = gang.mbarriers.deliver(call, gang.map_shared(call, op.barrier.address, rank), kChunkBytes);
    const Accessor who{Instruction::TmaLoad, call.thread, call.site, stamp};
    gang.memory.require_aligned(who, op.answer.address, kChunkBytes);
    gang.memory.write(who, host::Space::Cluster, gang.map_shared(call, op.answer.address, rank), kChunkBytes,
                      ChunkBytes{}.data());
  }
}

void query_cancellation(CheckedGang& gang, const Call& call) {
  gang.memory.announce(gang.accessor(call, Instruction::Load, Timeline::Thread), Access::Load, host::Space::Shared,
                       call.operands<ElementOperand>().address, kChunkBytes);
  gang.scheduler.result(call.thread) = 0;
}

}  // namespace tilert::simulator
