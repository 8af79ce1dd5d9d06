// tcgen05.mma by hand, with its descriptors.

#include "frontend/language/gemm.h"
#include "frontend/language/instructions.h"
#include "frontend/language/language.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "ir/tensor_memory_ops.h"
#include "ir/walk.h"

namespace tilert::frontend {
namespace {

constexpr int64_t kChunkBytes = 16;
constexpr int64_t kLargestField = (1 << 14) - 1;

Native::Body allocate_descriptor(DType type) {
  return [type](Call& call) {
    const std::string& name = call.rest.result_name;
    return call.in.make<BufferValue>(
        call.in.builder().allocate({name.empty() ? "descriptor" : name, type, ir::Scope::Local, {ir::constant(1)}}));
  };
}

Value initialize_descriptor(Call& call) {
  const auto field = [&](const char* parameter, int64_t most, int first_bit) {
    return static_cast<uint64_t>(call.has(parameter) ? integer_within(call, parameter, 0, most) : 0) << first_bit;
  };
  constexpr uint64_t kVersion = uint64_t{1} << 46;
  const uint64_t is_absolute = call.flag("leading_is_absolute", false) ? uint64_t{1} << 52 : 0;
  start_descriptor(call, field("leading_byte_offset", kLargestField, 16) |
                             field("stride_byte_offset", kLargestField, 32) | kVersion | field("base_offset", 7, 49) |
                             is_absolute | field("swizzle_mode", 7, 61));
  return {};
}

/// Unlike wgmma's, the offset is in bytes.
ir::Expr descriptor_operand(const Call& call, std::string_view descriptor, std::string_view offset) {
  const ir::Expr chunks = to_index(call[offset], call.describe(offset)) / kChunkBytes;
  return load(descriptor_argument(call, descriptor)) + ir::cast(ir::cast(chunks, kInt64), kUInt64);
}

ir::Expr tensor_address(const Call& call, std::string_view buffer, std::string_view offset) {
  const ir::Element first = to_element(call.in, call[buffer], call.describe(buffer));
  if (first.buffer->scope != ir::Scope::TensorMemory)
    throw mistake("{} must be made by T.alloc_tmem, which {} is not", call.describe(buffer), first.buffer->name);
  return emit_for_result(call.in.builder(), kUInt32, ir::TensorAddress{.of = first}) +
         ir::cast(int32_argument(call, offset), kUInt32);
}

ir::TensorKind kind_argument(const Call& call) {
  const DType input = abbreviated_type(call, "kind_dtype");
  if (input == kFloat32) return ir::TensorKind::Tf32;
  if (input == kFloat16 || input == kBFloat16) return ir::TensorKind::F16;
  if (input == kInt8 || input == kUInt8) return ir::TensorKind::I8;
  if (input == kFloat8E4M3 || input == kFloat8E5M2) return ir::TensorKind::F8;
  throw unsupported("tilert has no tcgen05.mma of {}", input.name());
}

void refuse_variants(const Call& call) {
  for (const char* mask : {"mask0", "mask1", "mask2", "mask3"}) {
    if (call.integer(mask, 0) != 0)
      throw unsupported("{} must be 0: tilert switches no lanes off", call.describe(mask));
  }
  if (call.flag("enable_ws", false) || call.flag("ws", false) || call.flag("warp_specialized", false) ||
      call.choice("variant", {"default", "ws"}) == 1)
    throw unsupported("tilert does not have the .ws form of tcgen05.mma");
}

/// One lane of each warp that comes here issues it.
Value multiply(Call& call) {
  Builder& builder = call.in.builder();
  refuse_variants(call);
  ir::TensorMma op{.kind = kind_argument(call),
                   .c_address = tensor_address(call, "C_ptr", "C_offset"),
                   .b_descriptor = descriptor_operand(call, "desc_b", "B_offset"),
                   .instruction = to_expr(call["desc_val"], kUInt32, call.describe("desc_val")),
                   .accumulate = to_expr(call["scale_out"], kBool, call.describe("scale_out")),
                   .paired = pair_argument(call, "enable_2cta")};
  if (call.is_given("A_ptr")) {
    op.a_address = tensor_address(call, "A_ptr", "A_offset");
  } else {
    op.a_descriptor = descriptor_operand(call, "desc_a", "A_offset");
  }
  if (call.is_given("sfa_ptr")) {
    if (op.kind != ir::TensorKind::F8) throw unsupported("tilert's {} multiplies 8-bit floats", call.name);
    op.a_scales = tensor_address(call, "sfa_ptr", "sfa_offset");
    op.b_scales = tensor_address(call, "sfb_ptr", "sfb_offset");
  }
  builder.when(emit_for_result(builder, kBool, ir::Elect{}), [&] { builder.emit_collective(op, call.name); });
  return {};
}

}  // namespace

void connect_tensor_mmas(ir::Kernel& kernel) {
  if (!ir::contains<ir::TensorMma>(kernel.body)) return;
  const std::vector<ir::BufferRef> tiles = described_tiles(kernel);
  ir::walk(kernel.body, [&](ir::Stmt& stmt) {
    if (auto* op = stmt.as<ir::TensorMma>()) op->tiles = tiles;
    // A descriptor would not follow its tile from one stage to the next.
    if (auto* loop = stmt.as<ir::For>(); loop != nullptr && ir::contains<ir::TensorMma>(loop->body)) loop->stages = 0;
  });
}

void define_tcgen05(Library& library) {
  library.function("T.alloc_tcgen05_smem_desc", "dtype?", allocate_descriptor(kUInt64));
  library.function("T.alloc_tcgen05_instr_desc T.alloc_tcgen05_instruction_desc", "dtype?",
                   allocate_descriptor(kUInt32));
  library.function("T.initialize_tcgen05_descriptor",
                   "descriptor start_address leading_byte_offset stride_byte_offset base_offset? leading_is_absolute? "
                   "swizzle_mode?",
                   initialize_descriptor);
  constexpr std::string_view kCommon = "A_offset desc_b B_offset C_ptr C_offset desc_val scale_out";
  library.function(
      "T.ptx_tcgen05_mma_ss",
      format("kind_dtype desc_a {} mask0 mask1 mask2 mask3 enable_ws? enable_2cta? ws? warp_specialized? variant?",
             kCommon),
      multiply);
  library.function("T.ptx_tcgen05_mma_ts", format("kind_dtype A_ptr {} mask0 mask1 mask2 mask3 enable_2cta?", kCommon),
                   multiply);
  library.function(
      "T.ptx_tcgen05_mma_blockscaled_ss",
      format("kind_dtype desc_a {} sfa_ptr sfa_offset sfb_ptr sfb_offset reserved0? reserved1? enable_2cta?", kCommon),
      multiply);
}

}  // namespace tilert::frontend
