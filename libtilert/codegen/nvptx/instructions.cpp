#include "codegen/nvptx/instructions.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "support/error.h"

namespace tilert::codegen {
namespace {

using namespace llvm::Intrinsic;

constexpr int kWordBytes = 4;

/// A bulk copy's `name` and `operands`, with the hint that goes after each.
std::string with_eviction(ir::Eviction eviction, const std::string& name, const std::string& operands) {
  if (eviction == ir::Eviction::Normal) return format("{} {};", name, operands);
  return format(
      "{{ .reg .b64 policy; createpolicy.fractional.L2::evict_{}.b64 policy, 1.0; {}.L2::cache_hint {}, policy; }}",
      ir::kEvictionNames[static_cast<size_t>(eviction)], name, operands);
}

}  // namespace

std::string Instructions::operand_list(int64_t first, int64_t count) {
  return join(llvm::seq(first, first + count), ", ", [](int64_t index) { return format("${}", index); });
}

Instructions::Instructions(Emitter& emitter, const Unit& unit)
    : emitter_(emitter),
      b_(emitter.builder()),
      target_(unit.target),
      has_remote_accesses_(ir::contains<ir::RemoteLoad>(unit.kernel.body) ||
                           ir::contains<ir::RemoteStore>(unit.kernel.body)) {}

Instructions::Registers Instructions::registers(const ir::Element& first, int64_t count) {
  return {emitter_.address_of(first), first.buffer->type.element(), count};
}

/// Registers keep their elements' type in memory, so that LLVM sees which values share one.
llvm::Type* Instructions::word_type(const Registers& registers) {
  if (registers.element.bytes() > kWordBytes || registers.element.is_packed()) return b_.getInt32Ty();
  return emitter_.arithmetic().stored_type_of(registers.element.with_lanes(kWordBytes / registers.element.bytes()));
}

void Instructions::read(const Registers& registers, llvm::Type* type, Values& values) {
  for (int64_t index = 0; index < registers.count; ++index) {
    Value* address = b_.CreateConstGEP1_64(b_.getInt32Ty(), registers.address, index);
    Value* word = b_.CreateAlignedLoad(word_type(registers), address, llvm::Align(registers.element.bytes()));
    values.push_back(b_.CreateBitCast(word, type));
  }
}

void Instructions::write(const Registers& registers, Value* result, unsigned first) {
  for (unsigned index = 0; index < registers.count; ++index) {
    Value* word = result->getType()->isStructTy() ? b_.CreateExtractValue(result, first + index) : result;
    Value* address = b_.CreateConstGEP1_64(b_.getInt32Ty(), registers.address, index);
    b_.CreateAlignedStore(b_.CreateBitCast(word, word_type(registers)), address,
                          llvm::Align(registers.element.bytes()));
  }
}

void Instructions::assemble(const std::string& text, llvm::ArrayRef<Registers> updated, llvm::ArrayRef<Value*> inputs) {
  Values operands;
  for (const Registers& each : updated)
    read(each, each.element == kFloat32 ? b_.getFloatTy() : b_.getInt32Ty(), operands);
  const size_t outputs = operands.size();
  operands.append(inputs.begin(), inputs.end());
  const auto types = llvm::map_to_vector(operands, [](Value* operand) { return operand->getType(); });

  const auto letter = [&](size_t index) {
    const uint64_t bits = b_.GetInsertBlock()->getDataLayout().getTypeSizeInBits(types[index]);
    if (types[index]->isFloatTy()) return 'f';
    return bits == 1 ? 'b' : "hrl"[bits / 32];
  };
  std::string constraints;
  for (size_t index = 0; index < outputs; ++index) constraints += format("={},", letter(index));
  for (size_t index = 0; index < operands.size(); ++index)
    constraints += index < outputs ? format("{},", index) : format("{},", letter(index));
  constraints += "~{memory}";

  llvm::Type* result = outputs == 0 ? b_.getVoidTy() : types[0];
  if (outputs > 1) result = llvm::StructType::get(b_.getContext(), llvm::ArrayRef(types).take_front(outputs));
  llvm::CallInst* call = b_.CreateCall(
      llvm::InlineAsm::get(llvm::FunctionType::get(result, types, false), text, constraints, true), operands);
  call->setConvergent();
  unsigned first = 0;
  for (const Registers& each : updated) {
    write(each, call, first);
    first += each.count;
  }
}

void Instructions::emit(const ir::LoadMatrix& op) {
  Value* row = emitter_.address_of(op.row);
  const ID instruction = lookupIntrinsicID(
      format("llvm.nvvm.ldmatrix.sync.aligned.m8n8.x{}{}.b16", op.count, op.transpose ? ".trans" : ""));
  Value* matrices = b_.CreateIntrinsic(instruction, {row->getType()}, {row});
  write(registers(op.registers, op.count), matrices);
}

void Instructions::emit(const ir::StoreMatrix& op) {
  Values operands{emitter_.address_of(op.row)};
  read(registers(op.registers, op.count), b_.getInt32Ty(), operands);
  const ID instruction = lookupIntrinsicID(
      format("llvm.nvvm.stmatrix.sync.aligned.m8n8.x{}{}.b16", op.count, op.transpose ? ".trans" : ""));
  b_.CreateIntrinsic(instruction, {operands[0]->getType()}, operands);
}

void Instructions::emit(const ir::CpAsync& op) {
  Values operands{emitter_.address_of(op.to), emitter_.address_of(op.from)};
  Value* valid = value_of(op.valid);
  const bool fills = valid != b_.getTrue();
  if (fills) operands.push_back(b_.CreateSelect(valid, b_.getInt32(op.bytes), b_.getInt32(0)));
  // Only the widest copy can go around the L1 cache.
  b_.CreateIntrinsic(lookupIntrinsicID(format("llvm.nvvm.cp.async.{}.shared.global.{}{}", op.bytes == 16 ? "cg" : "ca",
                                              op.bytes, fills ? ".s" : "")),
                     operands);
}

void Instructions::emit(const ir::CpAsyncCommit& /*op*/) { b_.CreateIntrinsic(nvvm_cp_async_commit_group, {}); }

void Instructions::emit(const ir::CpAsyncWait& op) {
  b_.CreateIntrinsic(nvvm_cp_async_wait_group, {b_.getInt32(op.pending)});
}

void Instructions::emit(const ir::CpAsyncArrive& op) {
  assemble(format("cp.async.mbarrier.arrive{}.shared.b64 [$0];", op.counts ? ".noinc" : ""), {},
           emitter_.address_of(op.barrier));
}

void Instructions::emit(const ir::FenceProxyAsync& /*op*/) { assemble("fence.proxy.async.shared::cta;", {}, {}); }

Instructions::Values Instructions::coordinates(const std::vector<ir::Expr>& expressions) {
  Values values;
  for (const ir::Expr& coordinate : expressions) values.push_back(value_of(coordinate));
  return values;
}

void Instructions::emit(const ir::PrefetchTensorMap& op) {
  assemble("prefetch.tensormap [$0];", {}, tensor_maps.at(op.tensor_map));
}

void Instructions::emit(const ir::TmaLoad& op) {
  Values operands{emitter_.address_of(op.to), emitter_.address_of(op.barrier), tensor_maps.at(op.tensor_map)};
  operands.append(coordinates(op.coordinates));
  if (op.paired) {
    Value* rank = b_.CreateIntrinsic(nvvm_read_ptx_sreg_cluster_ctarank, {});
    operands[1] = b_.CreateIntrinsic(nvvm_mapa_shared_cluster, {operands[1], b_.CreateAnd(rank, ~1U)});
  }
  // Blackwell has a form for the block's own memory, and on sm_120 only that one is done in hardware.
  const bool is_local = target_.compute_capability >= 100 && !op.multicast && !op.paired;
  std::string name = format("cp.async.bulk.tensor.{}d.shared::{}.global.mbarrier::complete_tx::bytes{}",
                            op.coordinates.size(), is_local ? "cta" : "cluster", op.paired ? ".cta_group::2" : "");
  std::string list = format("[$0], [$2, {{{}}}], [$1]", operand_list(3, std::ssize(op.coordinates)));
  if (op.multicast) {
    name += ".multicast::cluster";
    list += format(", ${}", operands.size());
    operands.push_back(b_.CreateTrunc(value_of(op.multicast), b_.getInt16Ty()));
  }
  assemble(with_eviction(op.eviction, name, list), {}, operands);
}

void Instructions::emit(const ir::TmaStore& op) {
  Values operands{emitter_.address_of(op.from), tensor_maps.at(op.tensor_map)};
  operands.append(coordinates(op.coordinates));
  assemble(with_eviction(op.eviction,
                         format("cp.async.bulk.tensor.{}d.global.shared::cta.bulk_group", op.coordinates.size()),
                         format("[$1, {{{}}}], [$0]", operand_list(2, std::ssize(op.coordinates)))),
           {}, operands);
}

void Instructions::emit(const ir::TmaStoreCommit& /*op*/) { assemble("cp.async.bulk.commit_group;", {}, {}); }

void Instructions::emit(const ir::TmaStoreWait& op) {
  assemble(format("cp.async.bulk.wait_group{} {};", op.until_written ? "" : ".read", op.pending), {}, {});
}

void Instructions::emit(const ir::BulkCopy& op) {
  assemble(format("cp.async.bulk.shared::cluster.{}.mbarrier::complete_tx::bytes [$0], [$1], $2, [$3];",
                  op.block ? "shared::cta" : "global"),
           {},
           {address_in_cluster(op.to, op.block), emitter_.address_of(op.from), value_of(op.bytes),
            address_in_cluster(op.barrier, op.block)});
}

void Instructions::emit(const ir::WgmmaFence& /*op*/) {
  wgmma_fence_ = b_.CreateIntrinsic(nvvm_wgmma_fence_sync_aligned, {});
  settled_.clear();
}

/// LLVM does not know that the fence orders registers, and would be free to compute a wgmma's operands after it.
/// Passing them through an empty instruction just before the fence forbids that.
void Instructions::settle_before_fence(const ir::Element& first, int64_t count) {
  const std::optional<int64_t> offset = emitter_.offset_of(first).as_integer();
  if (!wgmma_fence_ || !offset || !settled_.emplace(first.buffer.get(), *offset).second) return;
  const Builder::InsertPointGuard guard(b_);
  b_.SetInsertPoint(wgmma_fence_);
  assemble("", registers(first, count), {});
}

/// A float16 accumulator may have served as another wgmma's operand. If that value comes round a loop into the one
/// that overwrites it, ptxas cannot place its registers for both, and serialises them.
void Instructions::forget_before_fence(const ir::Element& first, int64_t count) {
  const std::optional<int64_t> offset = emitter_.offset_of(first).as_integer();
  if (!wgmma_fence_ || !offset || settled_.contains({first.buffer.get(), *offset})) return;
  const Builder::InsertPointGuard guard(b_);
  b_.SetInsertPoint(wgmma_fence_);
  write(registers(first, count), b_.getInt32(0), 0);
}

void Instructions::emit(const ir::Wgmma& op) {
  constexpr int kARegisters = 4;
  const DType accumulator = op.c.buffer->type;
  const Registers c = registers(op.c, op.n / 2 * accumulator.bytes() / kWordBytes);
  if (op.accumulate.is_integer(0) && accumulator == kFloat16) forget_before_fence(op.c, c.count);
  settle_before_fence(op.c, c.count);

  const int64_t first_input = 2 * c.count;
  Values inputs{value_of(op.b_descriptor)};
  std::string a = format("${}", first_input + 1);
  if (op.a_descriptor) {
    inputs.push_back(value_of(op.a_descriptor));
  } else {
    settle_before_fence(op.a_registers, kARegisters);
    read(registers(op.a_registers, kARegisters), b_.getInt32Ty(), inputs);
    a = format("{{{}}}", operand_list(first_input + 1, kARegisters));
  }

  std::string sparsity;
  if (op.metadata.buffer) {
    settle_before_fence(op.metadata, 1);
    sparsity = format("${}, {}, ", first_input + inputs.size(), op.selector);
    read(registers(op.metadata, 1), b_.getInt32Ty(), inputs);
  }

  Value* accumulate = value_of(op.accumulate);
  std::string options = accumulate == b_.getTrue() ? "1" : "0";
  if (!llvm::isa<llvm::ConstantInt>(accumulate)) {
    options = format("${}", first_input + inputs.size());
    inputs.push_back(accumulate);
  }
  if (op.input.is_float()) options += op.negates ? ", -1, 1" : ", 1, 1";
  if (op.input.bytes() == 2 && op.a_descriptor) options += op.a_mn_major ? ", 1" : ", 0";
  if (op.input.bytes() == 2) options += op.b_mn_major ? ", 1" : ", 0";

  const std::string_view input = ptx_name(op.input, true);
  assemble(
      format("wgmma.mma_async{}.sync.aligned.m64n{}k{}.{}.{}.{} {{{}}}, {}, ${}, {}{};", sparsity.empty() ? "" : ".sp",
             op.n, (sparsity.empty() ? 32 : 64) / op.input.bytes(), ptx_name(accumulator, false), input, input,
             operand_list(0, c.count), a, first_input, sparsity, options),
      c, inputs);
}

void Instructions::emit(const ir::WgmmaCommit& /*op*/) { b_.CreateIntrinsic(nvvm_wgmma_commit_group_sync_aligned, {}); }

void Instructions::emit(const ir::WgmmaWait& op) {
  llvm::SmallVector<Registers, 2> handed_back;
  for (const ir::BufferRef& buffer : op.accumulators)
    handed_back.push_back(registers({buffer, {ir::constant(0)}}, buffer->bytes() / kWordBytes));
  // ptxas would lift the wait above the arithmetic that is meant to run under the gemm. It moves nothing past a
  // pmevent.
  if (!handed_back.empty()) assemble("pmevent 0;", {}, {});
  assemble(format("wgmma.wait_group.sync.aligned {};", op.pending), handed_back, {});
}

}  // namespace tilert::codegen
