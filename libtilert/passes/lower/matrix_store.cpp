// stmatrix writes matrices of 8 x 8 elements of 16 bits from the registers in which a matrix instruction leaves its
// result.

#include <numeric>

#include "passes/analysis/placement.h"
#include "passes/lower/lower.h"

namespace tilert::passes {
namespace {

constexpr int64_t kStripWidth = 16;
constexpr int64_t kMatrixSize = 8;
constexpr int64_t kLaneDigits = 2;
constexpr int64_t kLongestTransposedPiece = 64;

/// Each warp holds a strip of the tile. It runs along the rows as a gemm leaves it, and down the columns if transposed.
int strip_dim(const FragmentLayout& canonical) { return canonical.threads[0].dim; }

}  // namespace

std::vector<int64_t> matrix_store_piece(const Context& context, const FragmentLayout& layout, DType type) {
  using layout::Digit;
  const FragmentLayout held = layout.canonical();
  if (!context.target.has_store_matrix || type.bits() != 16 || type.lanes != 1 ||
      !context.threads().come_in_groups_of(kWarpThreads) || held.threads.size() < kLaneDigits ||
      held.registers.size() < 3 || held.span(0) != held.shape[0] || held.span(1) != held.shape[1]) {
    return {};
  }
  const int along = strip_dim(held);
  const Digit& steps = held.registers[2];
  const bool is_accumulator = held.threads[0] == Digit{4, along, 2} && held.threads[1] == Digit{8, 1 - along, 1} &&
                              held.registers[0] == Digit{2, along, 1} && held.registers[1] == Digit{2, 1 - along, 8} &&
                              steps == Digit{steps.extent, along, kMatrixSize};
  if (!is_accumulator) return {};
  const int64_t length = steps.extent * kMatrixSize;
  if (along == 1) {
    const int64_t columns = std::gcd(length, SharedLayout::kLineBytes / type.bytes());
    return columns < kStripWidth ? std::vector<int64_t>{} : std::vector{kStripWidth, columns};
  }
  int64_t rows = kLongestTransposedPiece;
  while (length % rows != 0) rows -= kMatrixSize;
  return {rows, kStripWidth};
}

Block lower_store_by_warps(Context& context, const StoreByWarps& store) {
  const Threads threads = context.threads();
  const FragmentLayout layout = context.layout_of(store.from.buffer).canonical();
  const BufferRef& scratch = store.scratch[0];
  const int64_t slots = scratch->extents()[1];
  const int along = strip_dim(layout);
  const int64_t length = scratch->extents()[2 + along];
  const int64_t piece_registers = length * kStripWidth / kWarpThreads;

  const Var warp = counter("warp", constant(threads.count / kWarpThreads));
  const Placement place({layout.shape, {layout.threads.begin() + kLaneDigits, layout.threads.end()}});
  const Expr lane = threads.index % kWarpThreads;
  Block pieces;
  for (int64_t piece = 0; piece * piece_registers < layout.register_count(); ++piece) {
    if (piece >= slots) append(pieces, {TmaStoreWait{slots - 1}, SyncWarp{}});
    const std::vector<int64_t> corner = layout.coordinate(0, piece * piece_registers);
    const Expr slot = constant(piece % slots);
    for (int64_t start = 0; start < length; start += 2 * kMatrixSize) {
      // Eight lanes name the rows of each matrix. The first two matrices lie across the strip, as do any others.
      const int64_t count = length - start > kMatrixSize ? 4 : 2;
      const Expr matrix = lane / kMatrixSize % count;
      Indices at(2, matrix % 2 * kMatrixSize);
      at[along] = matrix / 2 * kMatrixSize + start;
      std::vector<int64_t> first = corner;
      first[along] += start;
      const Element row{scratch, {warp, slot, at[0] + lane % kMatrixSize, at[1]}};
      pieces.emplace_back(StoreMatrix{{store.from.buffer, constants(first)}, row, count, along == 0});
    }
    append(pieces, {FenceProxyAsync{}, SyncWarp{}});
    const Element to = element_at(store.to, {place.coordinates[0] + corner[0], place.coordinates[1] + corner[1]});
    const Element from{scratch, {warp, slot, constant(0), constant(0)}};
    append(pieces, when(equal(lane, 0), {TmaStore{store.tensor_map, tma_coordinates(to), from}}));
    pieces.emplace_back(TmaStoreCommit{});
  }
  Block result{Let{warp, uniform_warp(context) - threads.first / kWarpThreads}};
  append(result, place.define_thread_digits(warp));
  append(result, when(place.is_first_replica, std::move(pieces)));
  return result;
}

}  // namespace tilert::passes
