#include "passes/analysis/tensor_memory.h"

#include <numeric>

namespace tilert::passes {
namespace {

constexpr int64_t kColumnBytes = 4;
constexpr int64_t kQuarterLanes = 32;
constexpr int64_t kStripRows = 16;
constexpr int64_t kHalfLanes = kTensorLanes / 2;

/// Those of 128 rows. Rounding keeps every matrix aligned for the widest access.
int64_t columns_of_rows(DType type, int64_t row_length) {
  return round_up(ceil_div(type.bytes_of(row_length), kColumnBytes), 4);
}

/// The neighbours in a row that a thread holds.
int64_t run_of(DType type) { return std::max<int64_t>(2, kColumnBytes / type.bytes()); }

}  // namespace

int64_t tensor_columns(DType type, const std::vector<int64_t>& shape) {
  const int64_t matrices = product(std::span(shape).first(shape.size() - 2));
  return matrices * ceil_div(shape.end()[-2], kTensorLanes) * columns_of_rows(type, shape.back());
}

int64_t tensor_columns(const Kernel& kernel) {
  const std::vector<Touch> used = touches(kernel.body);
  int64_t total = 0;
  for (const Allocation& allocation : kernel.allocations) {
    const BufferRef& buffer = allocation.buffer;
    if (buffer->scope == Scope::TensorMemory && uses_buffer(used, buffer))
      total += tensor_columns(buffer->type, buffer->extents());
  }
  return total;
}

Expr tensor_offset_of(const Element& element) {
  const Buffer& buffer = *element.buffer;
  const std::vector<int64_t> shape = buffer.extents();
  Indices at = element.indices;
  for (Expr& index : at) index = cast(index, kInt32);
  const Expr& row = at.end()[-2];
  Expr matrix = constant(0);
  for (size_t dim = 0; dim + 2 < shape.size(); ++dim) matrix = matrix * shape[dim] + at[dim];
  const Expr piece = matrix * ceil_div(shape.end()[-2], kTensorLanes) + row / kTensorLanes;
  const Expr lane =
      shape.end()[-2] == kHalfLanes ? row / kStripRows * kQuarterLanes + row % kStripRows : row % kTensorLanes;
  const Expr column =
      piece * columns_of_rows(buffer.type, shape.back()) + at.back() * buffer.type.bytes() / kColumnBytes;
  return cast(lane * (int64_t{1} << 16) + column, kUInt32);
}

std::string tensor_region_obstacle(const Region& region) {
  const Buffer& buffer = *region.buffer;
  const std::optional<std::vector<int64_t>> extents = as_integers(region.extents);
  if (!extents || product(*extents) != extents->back() * extents->end()[-2])
    return format("the slice of {} is no matrix of a constant size", buffer.name);
  const int64_t rows = std::min(buffer.extents().end()[-2], kTensorLanes);
  if (extents->end()[-2] % rows != 0 || !region.origin.end()[-2].range().is_multiple_of(rows))
    return format("the slice of {} does not take its rows {} at a time", buffer.name, rows);
  const int64_t step = 4 * run_of(buffer.type);
  if (extents->back() % step != 0 || !region.origin.back().range().is_multiple_of(step))
    return format("the slice of {} does not take its columns {} at a time", buffer.name, step);
  return {};
}

FragmentLayout tensor_fragment_layout(DType type, int64_t rows, int64_t columns, int64_t threads) {
  const int64_t run = run_of(type);
  const int64_t halves = rows == kHalfLanes ? 1 : 2;
  FragmentLayout layout{
      {rows, columns}, {{4, 1, run}, {8, 0, 1}, {4, 0, halves * kStripRows}}, {{run, 1, 1}, {2, 0, 8}}};
  int64_t groups = threads / kWarpGroupThreads;
  // Gives the upper part of a digit to further warp groups, and returns what is left for the registers.
  const auto share = [&](layout::Digit digit) {
    const int64_t sharers = std::gcd(groups, digit.extent);
    groups /= sharers;
    digit.extent /= sharers;
    layout.threads.push_back({sharers, digit.dim, digit.stride * digit.extent});
    return digit;
  };
  const layout::Digit strips = share({halves, 0, kStripRows});
  const layout::Digit pieces = share({ceil_div(rows, kTensorLanes), 0, kTensorLanes});
  const layout::Digit steps = share({columns / (4 * run), 1, 4 * run});
  layout.registers.insert(layout.registers.end(), {steps, strips, pieces});
  return layout.replicate(groups);
}

std::optional<TensorKind> tensor_kind(DType input, DType accumulator) {
  if (accumulator == kInt32 && (input == kInt8 || input == kUInt8)) return TensorKind::I8;
  if (accumulator != kFloat32) return std::nullopt;
  if (input == kFloat16 || input == kBFloat16) return TensorKind::F16;
  if (input == kFloat8E4M3 || input == kFloat8E5M2) return TensorKind::F8;
  return input == kFloat32 ? std::optional(TensorKind::Tf32) : std::nullopt;
}

int64_t tensor_instruction_columns(const Context& context, const StartGemm& op) {
  constexpr int64_t kMostColumns = 256;
  const Gemm& gemm = op.gemm;
  const int64_t step = op.paired ? 32 : 16;
  if (gemm.n() <= kMostColumns) return gemm.n() % step == 0 ? gemm.n() : 0;
  if (op.paired || gemm.a_scales.buffer) return 0;
  // Where b's rows run along n, an instruction takes whole panels of them.
  const int64_t unit = gemm.transpose_b ? step : std::max(step, context.shared_layout(gemm.b.buffer).panel_columns());
  int64_t width = kMostColumns / unit * unit;
  while (width > 0 && gemm.n() % width != 0) width -= unit;
  return width;
}

bool works_in_pairs(const Kernel& kernel) {
  bool found = false;
  walk(kernel.body, [&](const Stmt& stmt) {
    found = found || (stmt.is<StartGemm>() && stmt.as<StartGemm>()->paired) ||
            (stmt.is<TensorMma>() && stmt.as<TensorMma>()->paired);
  });
  return found;
}

bool is_for_tensor_unit(const Stmt& stmt) {
  return is_among(stmt, OpList<StartGemm, CopyScales, TensorMma>{}) ||
         (stmt.is<Gemm>() && is_in_tensor_memory(stmt.as<Gemm>()->c));
}

}  // namespace tilert::passes
