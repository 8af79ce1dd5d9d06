#include "frontend/trace/views.h"

#include <algorithm>
#include <map>

#include "frontend/trace/buffers.h"
#include "ir/linear.h"
#include "ir/walk.h"

namespace tilert::frontend {
namespace {

ir::Expr bit_count(const ir::Buffer& buffer) {
  ir::Expr count = ir::constant(buffer.type.bits(), kInt64);
  for (const ir::Expr& extent : buffer.shape) count = count * ir::widen(extent);
  return count;
}

/// The bits from the start of its first element to the end of its last.
ir::Expr reach(const ir::Buffer& buffer) {
  if (buffer.strides.empty()) return bit_count(buffer);
  ir::Expr last = ir::constant(0, kInt64);
  for (int dim = 0; dim < buffer.rank(); ++dim)
    last = last + (ir::widen(buffer.shape[dim]) - 1) * ir::widen(buffer.strides[dim]);
  return ir::select(0 < bit_count(buffer), (last + 1) * buffer.type.bits(), ir::constant(0, kInt64));
}

ir::Expr is_row_major(const ir::Buffer& buffer) {
  const std::vector<ir::Expr> dense = ir::Buffer{.shape = buffer.shape}.element_strides();
  ir::Expr holds = ir::boolean(true);
  for (size_t dim = 0; dim < buffer.strides.size(); ++dim)
    holds = holds & ((buffer.shape[dim] <= 1) | ir::equal(ir::widen(buffer.strides[dim]), dense[dim]));
  return holds;
}

std::string mismatch(const ir::Buffer& source, const ir::Buffer& shown, std::string_view reason) {
  return format("{}, a {} {}, cannot be viewed as a {} {}: {}", source.name, source.type.name(),
                spell_shape(source.shape), shown.type.name(), spell_shape(shown.shape), reason);
}

ir::BufferRef make_view(const Builder& builder, const ir::BufferRef& source, ir::Buffer shown) {
  if (builder.reducers.contains(source)) throw mistake("the reducer {} cannot have a view", source->name);
  shown.base = ir::storage_of(source);
  return ir::make_buffer(std::move(shown));
}

class OverlapMarker final : public ir::Rewriter {
 public:
  explicit OverlapMarker(const std::vector<ir::BufferRef>& tensors) : Rewriter(Definitions::Keep), tensors_(tensors) {}

  ir::BufferRef on_buffer(const ir::BufferRef& buffer) override {
    if (!buffer || std::ranges::count(tensors_, ir::storage_of(buffer)) == 0) return buffer;
    if (const auto found = made_.find(buffer); found != made_.end()) return found->second;
    ir::Buffer marked = *buffer;
    marked.base = on_buffer(buffer->base);
    marked.may_overlap = true;
    return made_[buffer] = ir::make_buffer(std::move(marked));
  }

 private:
  const std::vector<ir::BufferRef>& tensors_;
  std::map<ir::BufferRef, ir::BufferRef> made_;
};

}  // namespace

ir::BufferRef view_of_memory(Builder& builder, const ir::BufferRef& source, ir::Buffer shown) {
  builder.require(reach(shown) <= reach(*ir::storage_of(source)), mismatch(*source, shown, "that reaches beyond it"));
  return make_view(builder, source, std::move(shown));
}

ir::BufferRef view_of_elements(Builder& builder, const ir::BufferRef& source, ir::Buffer shown) {
  builder.require(ir::equal(bit_count(shown), bit_count(*source)), mismatch(*source, shown, "the sizes differ"));
  builder.require(is_row_major(*source), mismatch(*source, shown, "its strides are not row-major"));
  return make_view(builder, source, std::move(shown));
}

ir::BufferRef flat_view(const ir::BufferRef& source) {
  ir::Buffer row = *source;
  row.base = ir::storage_of(source);
  const ir::Expr count = reach(*row.base) / source->type.bits();
  row.shape = count.as_integer() ? ir::constants({*count.as_integer()}) : std::vector{count};
  row.strides.clear();
  return ir::make_buffer(std::move(row));
}

void mark_overlapping(ir::Program& program, const std::vector<ir::BufferRef>& tensors) {
  OverlapMarker marker(tensors);
  for (ir::Parameter& parameter : program.parameters) parameter.tensor = marker.on_buffer(parameter.tensor);
  for (ir::TensorAnnotation& annotation : program.annotations) annotation.tensor = marker.on_buffer(annotation.tensor);
  for (ir::Kernel& kernel : program.kernels) marker.rewrite(kernel.body);
}

}  // namespace tilert::frontend
