// A descriptor's addresses and strides count 16-byte chunks.

#include "passes/lower/shared_operand.h"

#include <bit>

#include "passes/lower/lower.h"

namespace tilert::passes {

Expr SharedOperand::descriptor(const Context& context, Reader reader) const {
  const SharedLayout layout = context.shared_layout(region.buffer);
  const int64_t row_chunks = layout.swizzle_bytes / SharedLayout::kChunkBytes;
  const uint64_t next_panel = is_mn_major ? layout.rows * row_chunks : 1;
  const uint64_t next_eight_rows = SharedLayout::kPatternRows * row_chunks;
  const uint64_t swizzle = std::bit_width<uint64_t>(SharedLayout::kLineBytes / layout.swizzle_bytes);
  const uint64_t version = reader == Reader::Tcgen05 ? 1 : 0;
  const auto fields = static_cast<int64_t>(next_panel << 16 | next_eight_rows << 32 | version << 46 | swizzle << 62);
  const Expr address = shared_address(region.buffer, panel_offset(context, at(constant(0), constant(0))));
  Expr chunks = binary(ExprKind::Shr, address, constant(4, kUInt32));
  // In a cluster an address also holds the block's rank. That lands in `next_panel`, which a K-major wgmma ignores.
  if (context.kernel.cluster_blocks() > 1 && (is_mn_major || reader == Reader::Tcgen05)) chunks = chunks & 0x3FFF;
  return cast(chunks, kUInt64) + constant(fields, kUInt64);
}

Expr SharedOperand::descriptor_step(const Context& context, int64_t mn, int64_t k) const {
  const Expr elements =
      panel_offset(context, at(constant(mn), constant(k))) - panel_offset(context, at(constant(0), constant(0)));
  return cast(elements * region.buffer->type.bytes() / SharedLayout::kChunkBytes, kUInt64);
}

}  // namespace tilert::passes
