#include <bit>

#include "passes/analysis/async_copy.h"
#include "passes/analysis/placement.h"
#include "passes/lower/lower.h"

namespace tilert::passes {
namespace {

/// One thread announces the bytes of a load, and asks for the tile box by box.
Block by_tma(const Context& context, const StartCopy& copy) {
  const bool is_store = copy.to.buffer->scope == Scope::Global;
  const std::vector<int64_t>& box = context.kernel.tensor_maps[copy.tensor_map].box;
  const std::vector<int64_t> extents = *as_integers(varying_extents(copy.to));
  const int64_t rows = extents.size() > 1 ? extents[0] : 1;
  const int64_t box_rows = product(box) / box[0];

  Block body;
  for (int64_t column = 0; column < extents.back(); column += box[0]) {
    for (int64_t row = 0; row < rows; row += box_rows) {
      const Indices corner = rows > 1 ? constants({row, column}) : constants({column});
      const Element from = element_at(copy.from, corner);
      const Element to = element_at(copy.to, corner);
      body.push_back(is_store ? Stmt(TmaStore{copy.tensor_map, tma_coordinates(to), from, copy.eviction})
                              : Stmt(TmaLoad{copy.tensor_map, tma_coordinates(from), to, copy.barrier, copy.multicast,
                                             copy.eviction, copy.paired}));
    }
  }
  if (!is_store && !copy.is_expected) {
    // Every block of a multicast expects the bytes, and the first asks for them.
    const int64_t first = copy.multicast ? std::countr_zero<uint64_t>(*copy.multicast.as_integer()) : 0;
    body = when(copy.multicast ? equal(context.kernel.cluster_rank(), first) : boolean(true), std::move(body));
    const int64_t bytes = copy.to.buffer->type.bytes_of(product(extents)) * (copy.paired ? 2 : 1);
    const Block expectation = when(copy.paired ? equal(context.kernel.cluster_rank() % 2, 0) : boolean(true),
                                   {MbarrierExpect{copy.barrier, constant(bytes)}});
    body.insert(body.begin(), expectation.begin(), expectation.end());
  }
  return when(equal(context.threads().index, 0), std::move(body));
}

Block by_cp_async(const Context& context, const StartCopy& copy) {
  const int64_t lanes = cp_async_lanes(context, copy.from, copy.to);
  expect(lanes > 0, "a pipelined copy has lost its alignment");
  std::vector<int64_t> transfers = *as_integers(varying_extents(copy.to));
  transfers.back() /= lanes;
  const Placement place(FragmentLayout::blocked(transfers, context.threads().count, 1));
  Indices at = place.coordinates;
  at.back() = at.back() * lanes;
  const Element from = element_at(copy.from, at);

  const CpAsync transfer{from, element_at(copy.to, at), copy.to.buffer->type.bytes_of(lanes), in_bounds(from)};
  Block loops = place.for_each_register(when(place.is_element, {transfer}));
  constexpr int64_t kMaxUnrolled = 16;
  walk(loops, [&](Stmt& stmt) {
    if (auto* loop = stmt.as<For>()) loop->unroll = place.layout.register_count() <= kMaxUnrolled;
  });
  Block result = place.define_thread_digits(context.threads().index);
  append(result, when(place.is_first_replica, std::move(loops)));
  return result;
}

}  // namespace

Indices tma_coordinates(const Element& element) {
  Indices coordinates(element.indices.rbegin(), element.indices.rend());
  for (Expr& coordinate : coordinates) coordinate = cast(coordinate, kInt32);
  if (element.buffer->type.is_packed()) coordinates[0] = coordinates[0] / 2;
  return coordinates;
}

Block lower_start_copy(Context& context, const StartCopy& copy) {
  return copy.engine == CopyEngine::Tma ? by_tma(context, copy) : by_cp_async(context, copy);
}

}  // namespace tilert::passes
