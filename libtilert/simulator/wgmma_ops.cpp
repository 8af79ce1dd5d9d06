#include <algorithm>
#include <cstring>

#include "runtime/host/matrix.h"
#include "simulator/ops.h"
#include "simulator/shared_matrix.h"

namespace tilert::simulator {

using runtime::accumulate;
using runtime::is_supported;
using runtime::kDepthBytes;
using runtime::kMostColumns;
using runtime::kMostDepth;
using runtime::kWarpRows;
using runtime::WarpA;

namespace {

struct Operands {
  int64_t n;
  Word input;
  ElementOperand c;
  ElementOperand a_registers;
  Word a_descriptor;
  Word b_descriptor;
  Word a_mn_major;
  Word b_mn_major;
  Word accumulate;
  Word negates;
  ElementOperand metadata;
  int64_t selector;

  DType input_type() const { return {static_cast<Scalar>(input)}; }
  bool is_sparse() const { return metadata.address != nullptr; }
  bool has_a_registers() const { return a_registers.address != nullptr; }
};

void require_valid(const CheckedGang& gang, Calls group) {
  const auto& op = group[0].operands<Operands>();
  const auto invalid = [&](const std::string& why) {
    return gang.reporter.fault(Fault::InvalidInstruction, group[0].site, "{}", why);
  };
  const DType input = op.input_type();
  if (!is_supported(input, op.c.type()))
    throw invalid(format("there is no wgmma of {} into {}", input.name(), op.c.type().name()));
  const int64_t n_step = input == kInt8 && op.n > 32 ? 16 : 8;
  if (op.n < 8 || op.n > kMostColumns || op.n % n_step != 0)
    throw invalid(format("there is no wgmma of {} with {} columns", input.name(), op.n));
  if ((op.a_mn_major != 0 || op.b_mn_major != 0) && input.bytes() != 2)
    throw invalid(format("a wgmma's operands of {} must be K-major", input.name()));
  if (op.has_a_registers() && (op.a_mn_major != 0 || op.a_registers.type() != input))
    throw invalid(format("a wgmma's A in registers must be K-major and of {}", input.name()));
  for (const Call& call : group) {
    const auto& other = call.operands<Operands>();
    if (other.a_descriptor != op.a_descriptor || other.b_descriptor != op.b_descriptor ||
        other.accumulate != op.accumulate)
      throw invalid(format("{} and {} give one wgmma different operands", gang.reporter.thread(group[0].thread),
                           gang.reporter.thread(call.thread)));
  }
}

}  // namespace

void wgmma(CheckedGang& gang, Calls group) {
  require_valid(gang, group);
  const auto& op = group[0].operands<Operands>();
  const DType input = op.input_type();
  const DType accumulator = op.c.type();
  const int n = static_cast<int>(op.n);
  const int64_t accumulator_bytes = op.n / 2 * accumulator.bytes();

  std::vector<const Clocks::Vector*> observers;
  for (const Call& call : group) {
    const auto& own = call.operands<Operands>();
    gang.registers.lend(call, {own.c.address, own.c.address + accumulator_bytes}, true);
    if (own.has_a_registers())
      gang.registers.lend(call, {own.a_registers.address, own.a_registers.address + 16}, false);
    if (own.is_sparse()) gang.registers.lend(call, {own.metadata.address, own.metadata.address + 4}, false);
    const Clocks::Vector* heard = &gang.clocks.heard(call.thread);
    if (std::ranges::find(observers, heard) == observers.end()) observers.push_back(heard);
  }
  Accessor who = gang.accessor(group[0], Instruction::Wgmma, Timeline::Wgmma);
  who.observers = observers;

  const std::byte* shared = gang.memory.shared_of(who.thread);
  const int a_depth = kDepthBytes / input.bytes();
  const int depth = op.is_sparse() ? 2 * a_depth : a_depth;
  std::array<float, size_t{kMostDepth} * kMostColumns> b;
  SharedMatrix(gang, who, shared, input, op.b_descriptor, op.b_mn_major != 0).read(0, n, depth, b.data(), 1, n);
  if (op.negates != 0) std::transform(b.begin(), b.begin() + depth * op.n, b.begin(), std::negate());
  for (int warp = 0; warp < kWarpGroupThreads / kWarpThreads; ++warp) {
    const Calls lanes = group.subspan(static_cast<size_t>(warp) * kWarpThreads, kWarpThreads);
    WarpA a;
    if (op.has_a_registers()) {
      for (int lane = 0; lane < kWarpThreads; ++lane)
        a.load(input, lane, lanes[lane].operands<Operands>().a_registers.address);
    } else {
      SharedMatrix(gang, who, shared, input, op.a_descriptor, op.a_mn_major != 0)
          .read(warp * kWarpRows, kWarpRows, a_depth, a.elements.data(), kMostDepth, 1);
    }
    if (op.is_sparse()) {
      std::array<uint32_t, kWarpThreads> metadata;
      for (int lane = 0; lane < kWarpThreads; ++lane)
        std::memcpy(&metadata[lane], lanes[lane].operands<Operands>().metadata.address, sizeof(uint32_t));
      if (!a.spread(input, metadata, static_cast<int>(op.selector))) throw invalid_metadata(gang, group[0]);
    }
    std::array<float, size_t{kWarpRows} * kMostColumns> product;
    multiply(a, b.data(), depth, n, product.data());
    for (int lane = 0; lane < kWarpThreads; ++lane)
      accumulate(accumulator, lane, product.data(), n, op.accumulate != 0, lanes[lane].operands<Operands>().c.address);
  }
}

void wgmma_fence(CheckedGang& gang, Calls group) {
  for (const Call& call : group) gang.registers.fence(call.thread);
}

void wgmma_commit(CheckedGang& gang, Calls group) {
  for (const Call& call : group) gang.clocks.commit_group(call.thread, Timeline::Wgmma);
}

void wgmma_wait(CheckedGang& gang, Calls group) {
  for (const Call& call : group) {
    gang.clocks.wait_for_groups(call.thread, Timeline::Wgmma, call.words[0]);
    gang.registers.take_back(call.thread, {&call.operands<BufferOperand>(2), call.words[1]});
  }
}

}  // namespace tilert::simulator
