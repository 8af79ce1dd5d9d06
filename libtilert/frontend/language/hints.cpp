// What may change a kernel's speed, and never its results.

#include "frontend/language/language.h"
#include "frontend/trace/builder.h"

namespace tilert::frontend {
namespace {

Value use_swizzle(Call& call) {
  const int64_t panel = call.integer("panel_size");
  const bool columns = call.choice("order", {"row", "column", "col", "mlx"}) % 3 != 0;
  if (panel < 0 || panel > INT16_MAX) throw mistake("panel_size must be from 0 to {}, not {}", INT16_MAX, panel);
  if (call.flag("enable", true)) call.in.builder().kernel().block_order = {panel, columns};
  return {};
}

}  // namespace

void define_hints(Library& library) {
  library.function("T.use_swizzle", "panel_size order? enable?", use_swizzle);
  library.function(
      "T.tvm_tuple "
      "T.assume T.evaluate T.annotate_l2_hit_ratio T.disable_warp_group_reg_alloc "
      "T.no_set_max_nreg T.import_source T.func_attr T.reads T.writes tilelang.disable_cache tilelang.enable_cache "
      "tilelang.set_log_level tilelang.tools.cuda.iket.mark tilelang.tools.cuda.iket.payload T.annotate_ws_schedule",
      "*arguments **keywords", ignore);
}

}  // namespace tilert::frontend
