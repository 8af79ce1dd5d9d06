// Moving and setting whole regions.

#include <algorithm>

#include "frontend/language/language.h"
#include "frontend/language/regions.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "ir/tile_ops.h"

namespace tilert::frontend {
namespace {

using enum ir::ExprKind;

/// Global accesses are guarded anyway; in other scopes a copy guards the dimensions that it moves along.
ir::Expr is_inside(const ir::Region& region, const Indices& indices) {
  ir::Expr inside = ir::boolean(true);
  if (region.buffer->scope == ir::Scope::Global) return inside;
  const ir::Element element = element_at(region, indices);
  for (size_t dim = 0; dim < region.extents.size(); ++dim) {
    const ir::Expr& index = element.indices[dim];
    if (!region.extents[dim].is_integer(1))
      inside = inside & (0 <= index) & index_binary(Lt, index, region.buffer->shape[dim]);
  }
  return inside;
}

void copy_in_each_thread(const Call& call, const Transfer& transfer) {
  Builder& builder = call.in.builder();
  const ir::Region& from = transfer.from;
  const ir::Region& to = transfer.to;
  builder.for_each(
      without_ones(from.extents),
      [&](const Indices& indices) {
        const ir::Expr value =
            ir::select(is_inside(from, indices), load_at(from, indices), ir::constant(0, from.buffer->type));
        builder.when(is_inside(to, indices), [&] { store_element(call.in, element_at(to, indices), value); });
      },
      !ir::may_alias(*from.buffer, *to.buffer));
}

Value copy(Call& call) {
  const Transfer transfer = pair_up(call, "src", "dst");
  as_region(call["src"]) || as_region(call["dst"]) ? emit_copy(call, transfer) : copy_in_each_thread(call, transfer);
  return {};
}

Value fill(Call& call) {
  Builder& builder = call.in.builder();
  const ir::Region to = to_region(call.in, call["buffer"], call.describe("buffer"));
  const ir::Expr value = builder.snapshot(to_expr(call.value_or("value", 0), to.buffer->type, call.describe("value")));
  if (is_local(to) || !as_region(call["buffer"])) {
    builder.for_each(without_ones(to.extents),
                     [&](const Indices& at) { store_element(call.in, element_at(to, at), value); });
  } else {
    builder.emit_collective(ir::Fill{to, value}, call.name);
  }
  return {};
}

Value transpose(Call& call) {
  const ir::Region from = to_region(call.in, call["src"], call.describe("src"));
  const ir::Region to = to_region(call.in, call["dst"], call.describe("dst"));
  std::vector<ir::Expr> swapped = from.extents;
  if (swapped.size() >= 2) std::swap(swapped.back(), swapped.end()[-2]);
  if (swapped.size() < 2 || !std::ranges::equal(swapped, to.extents, ir::same))
    throw mistake("{} is not the shape of {} with its last two axes swapped", spell(to), spell(from));
  if (ir::storage_of(from.buffer) == ir::storage_of(to.buffer)) throw mistake("T.transpose cannot work in place");
  const bool moves = !swapped.back().is_integer(1) && !swapped.end()[-2].is_integer(1);
  for_all(call, without_ones(to.extents), is_local(from) || is_local(to), [&](const Indices& indices) {
    Indices source = indices;
    if (moves) std::swap(source.back(), source.end()[-2]);
    store_element(call.in, element_at(to, indices), load_at(from, source));
  });
  return {};
}

Value im2col(Call& call) {
  const ir::BufferRef image = call.object<BufferValue>("img", "a buffer").buffer;
  const ir::Region tile = to_region(call.in, call["col"], call.describe("col"));
  const std::vector<ir::Expr> extents = without_ones(tile.extents);
  tile_extents(tile, call.describe("col"));
  if (image->rank() != 4 || image->scope != ir::Scope::Global || extents.size() != 2)
    throw mistake("{} takes a global NHWC image and a tile of two dimensions", call.name);
  const auto int32 = [&](const char* name) { return ir::cast(to_index(call[name], call.describe(name)), kInt32); };
  const ir::Expr taps = int32("kernel");
  const ir::Expr stride = int32("stride");
  const ir::Expr dilation = int32("dilation");
  const ir::Expr pad = int32("pad");
  const auto outputs = [&](int dim) {
    return (ir::cast(image->shape[dim], kInt32) + 2 * pad - dilation * (taps - 1) - 1) / stride + 1;
  };
  const ir::Expr channels = ir::cast(image->shape[3], kInt32);
  for_all(call, extents, false, [&](const Indices& at) {
    const ir::Expr row = int32("nhw_step") * extents[0] + at[0];
    const ir::Expr column = int32("c_step") * extents[1] + at[1];
    const ir::Expr tap = column / channels;
    const ir::Expr y = row / outputs(2) % outputs(1) * stride + tap / taps * dilation - pad;
    const ir::Expr x = row % outputs(2) * stride + tap % taps * dilation - pad;
    const ir::Expr pixel = ir::load(image, {row / outputs(2) / outputs(1), y, x, column % channels});
    store_element(call.in, element_at(tile, at), ir::select(tap < taps * taps, pixel, ir::constant(0, image->type)));
  });
  return {};
}

}  // namespace

ir::Eviction eviction_of(const Call& call) {
  return static_cast<ir::Eviction>(call.choice("eviction_policy", {"evict_normal", "evict_first", "evict_last"}));
}

void emit_copy(const Call& call, const Transfer& transfer) {
  if (is_local(transfer.from) || is_local(transfer.to)) return copy_in_each_thread(call, transfer);
  const ir::Copy op{.from = transfer.from,
                    .to = transfer.to,
                    .allow_tma = !call.flag("disable_tma", false),
                    .eviction = eviction_of(call)};
  call.in.builder().emit_collective(op, call.name);
}

void define_copies(Library& library) {
  library.function(
      "T.copy",
      "src dst coalesced_width? disable_tma? eviction_policy? * prefer_instruction? annotations? loop_layout?", copy);
  library.function("T.fill", "buffer value * annotations?", fill);
  library.function("T.clear", "buffer * annotations?", fill);
  library.function("T.transpose", "src dst", transpose);
  library.function("T.im2col T.c2d_im2col", "img col nhw_step c_step kernel stride dilation pad eviction_policy?",
                   im2col);
}

}  // namespace tilert::frontend
