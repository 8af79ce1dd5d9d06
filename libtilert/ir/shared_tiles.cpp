#include "ir/shared_tiles.h"

#include "ir/tabulator.h"
#include "ir/walk.h"

namespace tilert::ir {

layout::SharedLayout shared_layout_of(const Allocation& tile) {
  const std::vector<int64_t> shape = tile.buffer->extents();
  return {.rows = shape.size() > 1 ? shape.end()[-2] : 1,
          .columns = shape.back(),
          .element_bytes = tile.buffer->type.bytes(),
          .swizzle_bytes = tile.swizzle_bytes,
          .packing = tile.buffer->type.is_packed() ? 2 : 1};
}

IndexMap index_map_of(const Allocation& tile) {
  if (tile.index_map) return *tile.index_map;
  const std::vector<Expr>& shape = tile.buffer->shape;
  IndexMap map;
  for (const Expr& extent : shape) map.indices.push_back(counter("i", extent));
  Expr matrix = constant(0);
  for (size_t dim = 0; dim + 2 < shape.size(); ++dim) matrix = matrix * shape[dim] + map.indices[dim];
  const layout::SharedLayout layout = shared_layout_of(tile);
  const Expr row = shape.size() > 1 ? map.indices.end()[-2] : constant(0);
  map.offset = matrix * (layout.rows * layout.columns) + layout.offset(row, map.indices.back());
  return map;
}

Expr offset_at(const IndexMap& map, const std::vector<Expr>& indices) {
  Rewriter at_element;
  for (size_t dim = 0; dim < indices.size(); ++dim)
    at_element.bind(map.indices[dim], cast(indices[dim], map.indices[dim].type()));
  return at_element.rewrite(map.offset);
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
