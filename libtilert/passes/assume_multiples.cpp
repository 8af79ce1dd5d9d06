#include <algorithm>
#include <map>

#include "passes/passes.h"

namespace tilert::passes {
namespace {

/// Makes the tensors anew, since their shapes hold the sizes that are replaced.
class TensorRewriter final : public Rewriter {
 public:
  BufferRef on_buffer(const BufferRef& buffer) override {
    if (buffer->scope != Scope::Global) return buffer;
    if (const auto found = made_.find(buffer); found != made_.end()) return found->second;
    Buffer fresh = *buffer;
    for (Expr& extent : fresh.shape) extent = rewrite(extent);
    for (Expr& stride : fresh.strides) stride = rewrite(stride);
    if (fresh.base) fresh.base = on_buffer(fresh.base);
    return made_[buffer] = make_buffer(std::move(fresh));
  }

 private:
  std::map<BufferRef, BufferRef> made_;
};

std::vector<BufferRef> pipelined_sources(const Program& program) {
  std::vector<BufferRef> sources;
  for (const Kernel& kernel : program.kernels) {
    walk(kernel.body, [&](const Stmt& stmt) {
      const auto* loop = stmt.as<For>();
      if (loop == nullptr || loop->stages < 2) return;
      for (const Stmt& inner : loop->body) {
        const auto* copy = inner.as<Copy>();
        if (copy == nullptr || copy->to.buffer->scope != Scope::Shared) continue;
        if (copy->from.buffer->scope == Scope::Global) sources.push_back(copy->from.buffer);
      }
    });
  }
  return sources;
}

int64_t factor_for(const Var& size, const std::vector<BufferRef>& sources) {
  int64_t factor = 1;
  for (const BufferRef& tensor : sources) {
    if (tensor->rank() < 2) continue;
    const auto is_size = [&](const Expr& value) { return same(value, size); };
    if (is_size(tensor->shape.back()) || std::ranges::any_of(tensor->strides, is_size)) {
      const bool is_innermost_stride = !tensor->strides.empty() && is_size(tensor->strides.back());
      if (!is_innermost_stride)
        factor = std::max(factor, kTensorAlignment * (tensor->type.is_packed() ? 2 : 1) / tensor->type.bytes());
    }
  }
  return factor;
}

}  // namespace

void assume_multiples(Lowered& lowered) {
  Program& program = lowered.program;
  const std::vector<BufferRef> sources = pipelined_sources(program);
  TensorRewriter rewriter;
  for (size_t index = 0; index < program.sizes.size(); ++index) {
    Var& size = program.sizes[index];
    const int64_t factor = factor_for(size, sources);
    if (size.range().is_multiple_of(factor)) continue;
    const Var multiple = variable(size->name, size.type(), {size.range().min, size.range().max, factor});
    rewriter.bind(size, multiple);
    size = multiple;
    lowered.assumptions.multiples.push_back({index, factor});
  }
  if (lowered.assumptions.multiples.empty()) return;

  for (Parameter& parameter : program.parameters) {
    if (parameter.tensor) parameter.tensor = rewriter.on_buffer(parameter.tensor);
  }
  for (BufferRef& piece : program.workspace) piece = rewriter.on_buffer(piece);
  for (TensorAnnotation& annotation : program.annotations) {
    annotation.tensor = rewriter.on_buffer(annotation.tensor);
    if (annotation.index_map) annotation.index_map->offset = rewriter.rewrite(annotation.index_map->offset);
    if (annotation.safe_value) annotation.safe_value = rewriter.rewrite(annotation.safe_value);
  }
  for (Kernel& kernel : program.kernels) {
    for (Expr& extent : kernel.grid) extent = rewriter.rewrite(extent);
    for (Allocation& allocation : kernel.allocations) allocation.buffer = rewriter.on_buffer(allocation.buffer);
    rewriter.rewrite(kernel.body);
  }
}

}  // namespace tilert::passes
