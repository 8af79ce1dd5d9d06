// tcgen05, and the launch control that came with it. The fences of tcgen05 cost nothing at run time: they only keep the
// assembler from moving an instruction across a barrier.

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

#include "codegen/nvptx/instructions.h"
#include "support/text.h"

namespace tilert::codegen {
namespace {

using llvm::Intrinsic::lookupIntrinsicID;

constexpr std::string_view kAfterBarrier = "tcgen05.fence::after_thread_sync;";
constexpr std::string_view kBeforeBarrier = "tcgen05.fence::before_thread_sync;";

std::string group_of(bool paired) { return format("cta_group::{}", paired ? 2 : 1); }

int64_t words_of(const auto& move) { return move.count * move.bits / 64; }

}  // namespace

void Instructions::emit(const ir::TensorAllocate& op) {
  assemble(format("tcgen05.alloc.{0}.sync.aligned.shared::cta.b32 [$0], {1}; "
                  "tcgen05.relinquish_alloc_permit.{0}.sync.aligned; {2}",
                  group_of(op.paired), op.columns, kBeforeBarrier),
           {}, emitter_.address_of(op.address));
}

void Instructions::emit(const ir::TensorFree& op) {
  assemble(format("{} tcgen05.dealloc.{}.sync.aligned.b32 $0, {};", kAfterBarrier, group_of(op.paired), op.columns), {},
           value_of(op.address));
}

Value* Instructions::tensor_pointer(const ir::Expr& address) {
  constexpr unsigned kTensorSpace = 6;
  return b_.CreateIntToPtr(value_of(address), b_.getPtrTy(kTensorSpace));
}

void Instructions::emit(const ir::TensorLoad& op) {
  Value* address = tensor_pointer(op.address);
  assemble(std::string(kAfterBarrier), {}, {});
  Value* words = b_.CreateIntrinsic(lookupIntrinsicID(format("llvm.nvvm.tcgen05.ld.16x{}b.x{}", op.bits, op.count)),
                                    {address, b_.getFalse()});
  assemble(format("tcgen05.wait::ld.sync.aligned; {}", kBeforeBarrier), {}, {});
  Registers word = registers(op.registers, 1);
  for (int64_t index = 0; index < words_of(op); ++index) {
    write(word, b_.CreateExtractElement(words, index));
    word.address = b_.CreateConstGEP1_64(b_.getInt32Ty(), word.address, 1);
  }
}

void Instructions::emit(const ir::TensorStore& op) {
  Values operands{value_of(op.address)};
  read(registers(op.registers, words_of(op)), b_.getInt32Ty(), operands);
  assemble(format("{} tcgen05.st.sync.aligned.16x{}b.x{}.b32 [$0], {{{}}}; tcgen05.wait::st.sync.aligned; {}",
                  kAfterBarrier, op.bits, op.count, operand_list(1, words_of(op)), kBeforeBarrier),
           {}, operands);
}

void Instructions::emit(const ir::TensorCopy& op) {
  assemble(format("{} tcgen05.cp.{}.32x128b.warpx4 [$0], $1;", kAfterBarrier, group_of(op.paired)), {},
           {value_of(op.address), value_of(op.descriptor)});
}

void Instructions::emit(const ir::TensorMma& op) {
  Values operands{value_of(op.c_address), value_of(op.a_address ? op.a_address : op.a_descriptor),
                  value_of(op.b_descriptor), value_of(op.instruction),
                  b_.CreateZExt(value_of(op.accumulate), b_.getInt32Ty())};
  if (op.a_scales) operands.append({value_of(op.a_scales), value_of(op.b_scales)});
  const std::string_view kind = ir::kTensorKindNames[static_cast<size_t>(op.kind)];
  assemble(
      format("{{ .reg .pred adds; setp.ne.b32 adds, $4, 0; {} tcgen05.mma.{}.kind::{} [$0], {}, $2, $3, {}adds; }}",
             kAfterBarrier, group_of(op.paired),
             op.a_scales ? format("mx{}.block_scale.scale_vec::1X", kind) : std::string(kind),
             op.a_address ? "[$1]" : "$1", op.a_scales ? "[$5], [$6], " : ""),
      {}, operands);
}

void Instructions::emit(const ir::TensorCommit& op) {
  Values operands{emitter_.address_of(op.barrier)};
  if (op.multicast) operands.push_back(b_.CreateTrunc(value_of(op.multicast), b_.getInt16Ty()));
  assemble(format("tcgen05.commit.{}.mbarrier::arrive::one.shared::cluster{};", group_of(op.paired),
                  op.multicast ? ".multicast::cluster.b64 [$0], $1" : ".b64 [$0]"),
           {}, operands);
}

void Instructions::emit(const ir::CancelCluster& op) {
  assemble(format("clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes{}.b128 [$0], [$1];",
                  op.multicast ? ".multicast::cluster::all" : ""),
           {}, {emitter_.address_of(op.answer), emitter_.address_of(op.barrier)});
}

/// An index may be asked only of an answer that has one.
void Instructions::emit(const ir::QueryCancellation& op) {
  const std::string use =
      op.axis < 0
          ? "mov.u32 $0, 1;"
          : format("clusterlaunchcontrol.query_cancel.get_first_ctaid::{}.b32.b128 $0, answer;", "xyz"[op.axis]);
  const std::string text = format(
      "{{ .reg .b128 answer; .reg .pred taken; ld.shared.b128 answer, [$1]; "
      "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 taken, answer; mov.u32 $0, 0; @taken {} }}",
      use);
  Value* answer = emitter_.address_of(op.answer);
  auto* type = llvm::FunctionType::get(b_.getInt32Ty(), {answer->getType()}, false);
  emitter_.define(op.result, b_.CreateCall(llvm::InlineAsm::get(type, text, "=r,r,~{memory}", true), {answer}));
}

}  // namespace tilert::codegen
