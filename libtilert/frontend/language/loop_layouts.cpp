#include "frontend/language/loop_layouts.h"

#include <algorithm>
#include <iterator>
#include <span>

#include "frontend/language/layout_tables.h"
#include "frontend/trace/buffers.h"
#include "ir/walk.h"

namespace tilert::frontend {
namespace {

/// Whether the body meets anything that differs between threads.
bool can_tell_its_thread(Builder& builder, const ir::Parallel& loop, size_t first_own) {
  const ir::Kernel& kernel = builder.kernel();
  const auto is_private = [&](const ir::BufferRef& buffer) {
    const std::span earlier = std::span(kernel.allocations).first(first_own);
    return buffer && buffer->scope == ir::Scope::Local &&
           std::ranges::count(earlier, ir::storage_of(buffer), &ir::Allocation::buffer) > 0;
  };
  bool found = std::ranges::any_of(ir::touches(loop.body), is_private, &ir::Touch::buffer);
  ir::walk(loop.body, [&](const ir::Stmt& stmt) {
    found = found || !(ir::is_among(stmt, ir::CommonOps{}) || stmt.is<ir::Parallel>());
    for (const ir::Expr& expr : ir::expressions_of(stmt)) {
      ir::walk(expr, [&](const ir::Expr& part) {
        if (!part.is(ir::ExprKind::Variable)) return;
        const ir::Expr source = builder.source_of(part);
        found = found || ir::depends_on(source, kernel.thread_index) || is_private(source->buffer);
      });
    }
  });
  return found;
}

/// Right for any layout, and slow: each thread goes through all the iterations, and runs its own.
void search_for_own(Interpreter& in, ir::Parallel& loop, const Layout& layout) {
  if (layout.replicas > 1)
    throw unsupported("this loop can tell which thread runs it, and tilert cannot keep its replicated layout");
  const int64_t block = in.builder().kernel().threads;
  int64_t threads = std::max<int64_t>(std::ranges::max(hold_elements(in, layout).threads) + 1, 1);
  if (threads > block) throw mistake("the layout of this loop needs {} threads, but the block has {}", threads, block);
  while (block % threads != 0) ++threads;
  const ir::Var thread = ir::counter("thread", ir::constant(threads));
  const ir::Expr owner = ir::cast(layout.thread(loop.indices, ir::constant(0)), kInt32);
  ir::Block body{ir::If{ir::equal(owner, thread), std::move(loop.body)}};
  for (size_t dim = loop.indices.size(); dim-- > 0;) body = {ir::For{loop.indices[dim], loop.extents[dim], body}};
  ir::locate(body, in.location);
  loop = {{thread}, {ir::constant(threads)}, std::move(body), layout::FragmentLayout{{threads}, {{threads, 0, 1}}}};
}

/// The annotation that no digits describe, of a fragment that the loop goes through.
const Layout* unkept_layout(const Builder& builder, const ir::Parallel& loop) {
  const ir::Buffer* stray = nullptr;
  for (const ir::Touch& touch : ir::touches(loop.body)) {
    const auto found = builder.unkept_layouts.find(touch.buffer);
    if (found == builder.unkept_layouts.end()) continue;
    if (std::ranges::equal(touch.indices, loop.indices, ir::same) &&
        std::ranges::equal(touch.buffer->shape, loop.extents, ir::same))
      return found->second.as<Layout>();
    stray = touch.buffer.get();
  }
  if (stray == nullptr) return nullptr;
  throw unsupported("this loop can tell which thread runs it, and tilert cannot keep the layout of {} here",
                    stray->name)
      .note("go through all of {} with the loop's own indices, or give the loop a loop_layout", stray->name);
}

}  // namespace

void follow_layouts(Interpreter& in, ir::Parallel& loop, const Layout* given, size_t first_own) {
  Builder& builder = in.builder();
  if (given == nullptr && builder.unkept_layouts.empty()) return;
  // One layout may be for a whole nest.
  while (given != nullptr && given->shape.size() > loop.indices.size() && loop.body.size() == 1 &&
         loop.body[0].is<ir::Parallel>()) {
    ir::Parallel inner = std::move(*loop.body[0].as<ir::Parallel>());
    std::ranges::copy(inner.indices, std::back_inserter(loop.indices));
    std::ranges::copy(inner.extents, std::back_inserter(loop.extents));
    loop.body = std::move(inner.body);
  }
  if (given != nullptr && (!given->thread || !std::ranges::equal(given->shape, loop.extents, ir::same))) {
    if (!can_tell_its_thread(builder, loop, first_own)) return;
    throw mistake("loop_layout must be a T.Fragment of the loop's shape, {}", spell_shape(loop.extents));
  }
  if (given != nullptr) loop.layout = as_kept_digits(in, *given);
  if (loop.layout || !can_tell_its_thread(builder, loop, first_own)) return;
  if (const Layout* layout = given != nullptr ? given : unkept_layout(builder, loop)) search_for_own(in, loop, *layout);
}

}  // namespace tilert::frontend
