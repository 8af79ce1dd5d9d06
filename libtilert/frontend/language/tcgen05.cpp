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

Native::Body allocator(DType type) {
  return [type](Call& call) { return allocate_descriptor(call, type); };
}

Value initialize_descriptor(Call& call) {
  constexpr uint64_t kVersion = uint64_t{1} << 46;
  if (const int64_t mode = call.integer("swizzle_mode", 0); mode > 1 && mode % 2 != 0)
    throw mistake("{} must be 0, 1, 2, 4 or 6, not {}", call.describe("swizzle_mode"), mode);
  const uint64_t is_absolute = call.flag("leading_is_absolute", false) ? uint64_t{1} << 52 : 0;
  start_descriptor(call, descriptor_field(call, "leading_byte_offset", 16) |
                             descriptor_field(call, "stride_byte_offset", 32) | kVersion |
                             descriptor_field(call, "base_offset", 49, 7) | is_absolute |
                             descriptor_field(call, "swizzle_mode", 61, 6));
  return {};
}

/// Unlike wgmma's, the offset is in bytes.
ir::Expr descriptor_operand(const Call& call, std::string_view descriptor, std::string_view offset) {
  return load(descriptor_argument(call, descriptor)) + descriptor_step(call, offset);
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

/// Unsigned words may stand for anything.
void check_sum_type(const Call& call, ir::TensorKind kind) {
  const ir::BufferRef sums = to_element(call.in, call["C_ptr"], call.describe("C_ptr")).buffer;
  if (sums->type != kUInt32 && (kind == ir::TensorKind::I8 ? sums->type != kInt32 : !sums->type.is_float()))
    throw mistake("a tcgen05.mma of {} cannot add into {}, which is {}", call.text("kind_dtype"), sums->name,
                  sums->type.name());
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
  check_sum_type(call, op.kind);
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
  library.function("T.alloc_tcgen05_smem_desc", "dtype?", allocator(kUInt64));
  library.function("T.alloc_tcgen05_instr_desc T.alloc_tcgen05_instruction_desc", "dtype?", allocator(kUInt32));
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
