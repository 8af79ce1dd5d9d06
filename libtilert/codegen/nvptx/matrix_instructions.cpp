// mma.sync in all its forms.

#include <llvm/IR/IntrinsicsNVPTX.h>

#include "codegen/nvptx/instructions.h"
#include "support/error.h"

namespace tilert::codegen {
namespace {

using namespace llvm::Intrinsic;

/// Of one register in every lane.
constexpr int64_t kWarpBits = int64_t{32} * 32;

std::string shape_of(const ir::Mma& op) { return format("m{}n{}k{}.row.col", op.m, op.n, op.k); }

}  // namespace

std::string_view Instructions::ptx_name(DType type, bool is_input) {
  switch (type.scalar) {
    case Scalar::Float16: return "f16";
    case Scalar::BFloat16: return "bf16";
    case Scalar::Float32: return is_input ? "tf32" : "f32";
    case Scalar::Float8E4M3: return "e4m3";
    case Scalar::Float8E5M2: return "e5m2";
    case Scalar::Int4: return "s4";
    case Scalar::UInt4: return "u4";
    case Scalar::Int8: return "s8";
    case Scalar::UInt8: return "u8";
    case Scalar::Int32: return "s32";
    default: bug("no matrix instruction takes this type");
  }
}

Instructions::Registers Instructions::share_of(const ir::Element& first, int64_t elements) {
  return registers(first, elements * first.buffer->type.bits() / kWarpBits);
}

void Instructions::multiply_doubles(const ir::Mma& op) {
  const auto read_double = [&](Value* address) { return b_.CreateLoad(b_.getDoubleTy(), address); };
  Value* first = emitter_.address_of(op.c);
  Value* second = b_.CreateConstGEP1_64(b_.getDoubleTy(), first, 1);
  Value* sums = b_.CreateIntrinsic(nvvm_mma_m8n8k4_row_col_f64,
                                   {read_double(emitter_.address_of(op.a)), read_double(emitter_.address_of(op.b)),
                                    read_double(first), read_double(second)});
  b_.CreateStore(b_.CreateExtractValue(sums, 0), first);
  b_.CreateStore(b_.CreateExtractValue(sums, 1), second);
}

void Instructions::emit(const ir::Mma& op) {
  const DType input = op.a.buffer->type;
  if (input == kFloat64) return multiply_doubles(op);
  // LLVM names an instruction by just those of its types that tell it from the others.
  const std::string_view a = ptx_name(input, true);
  const std::string_view b = ptx_name(op.b.buffer->type, true);
  const std::string_view sum = ptx_name(op.c.buffer->type, false);
  std::string types = a == b ? std::string(a) : format("{}.{}", a, b);
  if (input == kFloat16) types = format("{0}.{0}", sum);
  if (input.is_float() && input.bits() == 8) types = format("{0}.{1}.{2}.{0}", sum, a, b);
  const ID instruction =
      lookupIntrinsicID(format("llvm.nvvm.mma.{}.{}{}", shape_of(op), op.saturates ? "satfinite." : "", types));
  expect(instruction != not_intrinsic, "LLVM lacks an mma that the target has");

  const llvm::ArrayRef<llvm::Type*> parameters = getType(b_.getContext(), instruction)->params();
  const Registers c = share_of(op.c, op.m * op.n);
  Values operands;
  read(share_of(op.a, op.m * op.k), parameters.front(), operands);
  read(share_of(op.b, op.k * op.n), parameters.front(), operands);
  read(c, parameters.back(), operands);
  write(c, b_.CreateIntrinsic(instruction, operands));
}

/// LLVM's intrinsics for it begin at sm_80.
void Instructions::emit(const ir::BitMma& op) {
  const Registers a = registers(op.a, op.m * op.k / kWarpBits);
  const Registers b = registers(op.b, op.k * op.n / kWarpBits);
  const Registers c = share_of(op.c, op.m * op.n);
  Values inputs;
  for (const Registers& each : {a, b}) read(each, b_.getInt32Ty(), inputs);
  assemble(format("mma.sync.aligned.{0}.s32.b1.b1.s32.{1}.popc {{{2}}}, {{{3}}}, {{{4}}}, {{{2}}};", shape_of(op),
                  op.counts_common ? "and" : "xor", operand_list(0, c.count), operand_list(2 * c.count, a.count),
                  operand_list(2 * c.count + a.count, b.count)),
           c, inputs);
}

void Instructions::assemble_mma(const std::string& name, const ir::Mma& op, int64_t a_elements,
                                llvm::ArrayRef<ir::Element> extras,
                                const std::function<std::string(int64_t first_extra)>& tail) {
  const Registers a = share_of(op.a, a_elements);
  const Registers b = share_of(op.b, op.k * op.n);
  const Registers c = share_of(op.c, op.m * op.n);
  Values inputs;
  for (const Registers& each : {a, b}) read(each, b_.getInt32Ty(), inputs);
  for (const ir::Element& extra : extras) read(registers(extra, 1), b_.getInt32Ty(), inputs);
  const int64_t first = 2 * c.count;
  assemble(
      format("{0} {{{1}}}, {{{2}}}, {{{3}}}, {{{1}}}, {4};", name, operand_list(0, c.count),
             operand_list(first, a.count), operand_list(first + a.count, b.count), tail(first + a.count + b.count)),
      c, inputs);
}

void Instructions::emit(const ir::SparseMma& op) {
  // From Hopper on only the ordered form is fast, and sm_89's code is what future GPUs get. Older parts can do without
  // the newer driver that it needs.
  const bool is_ordered = target_.compute_capability >= 89;
  const std::string name =
      format("mma.sp{0}.sync.aligned.{1}{2}.{3}.{4}.{5}.{3}", is_ordered ? "::ordered_metadata" : "", shape_of(op),
             op.saturates ? ".satfinite" : "", ptx_name(op.c.buffer->type, false), ptx_name(op.a.buffer->type, true),
             ptx_name(op.b.buffer->type, true));
  assemble_mma(name, op, op.m * op.k / 2, op.metadata,
               [&](int64_t metadata) { return format("${}, {}", metadata, op.selector); });
}

void Instructions::emit(const ir::ScaledMma& op) {
  const std::string name =
      format("mma.sync.aligned.{}.kind::mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1.e2m1.f32.ue4m3", shape_of(op));
  assemble_mma(name, op, op.m * op.k, {op.a_scales, op.b_scales}, [&](int64_t scales) {
    return format("${}, {{0, {}}}, ${}, {{0, {}}}", scales, op.a_selector, scales + 1, op.b_selector);
  });
}

}  // namespace tilert::codegen
