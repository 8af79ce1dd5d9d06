#include "ir/shared_tiles.h"

#include "ir/tabulator.h"

namespace tilert::ir {

layout::SharedLayout shared_layout_of(const Allocation& tile) {
  const std::vector<int64_t> shape = tile.buffer->extents();
  return {.rows = shape.size() > 1 ? shape.end()[-2] : 1,
          .columns = shape.back(),
          .element_bytes = tile.buffer->type.bytes(),
          .swizzle_bytes = tile.swizzle_bytes,
          .packing = tile.buffer->type.is_packed() ? 2 : 1};
}

std::vector<int64_t> element_offsets(const Allocation& tile) {
  if (const std::optional<IndexMap>& map = tile.index_map)
    return Tabulator(map->indices, tile.buffer->extents()).evaluate(map->offset).value();
  const layout::SharedLayout layout = shared_layout_of(tile);
  const int64_t size = layout.rows * layout.columns;
  std::vector<int64_t> offsets(tile.buffer->element_count());
  for (int64_t at = 0; at < std::ssize(offsets); ++at)
    offsets[at] = at / size * size + layout.offset(at % size / layout.columns, at % layout.columns);
  return offsets;
}

}  // namespace tilert::ir
