#include "passes/context.h"

#include <algorithm>

#include "ir/shared_tiles.h"
#include "passes/build.h"

namespace tilert::passes {
namespace {

void visit_block(Context& context, Block& block, const std::function<void(Stmt&)>& visit) {
  for (Stmt& stmt : block) {
    visit(stmt);
    if (!stmt.is<Parallel>()) context.enter(stmt, [&](Block& inner) { visit_block(context, inner, visit); });
  }
}

/// Each statement stays in the kernel until its turn, so that `expand` may look at the others.
void expand_block(Context& context, Block& block, const std::function<void(Stmt, Block&)>& expand) {
  for (auto stmt = block.begin(); stmt != block.end();) {
    if (!stmt->is<Parallel>()) context.enter(*stmt, [&](Block& inner) { expand_block(context, inner, expand); });
    Block replacement;
    expand(*stmt, replacement);
    locate(replacement, stmt->location);
    // Erasing and inserting would move the rest of a long block twice for each statement.
    if (replacement.size() == 1) {
      *stmt++ = std::move(replacement.front());
      continue;
    }
    stmt =
        block.insert(block.erase(stmt), std::move_iterator(replacement.begin()), std::move_iterator(replacement.end()));
    stmt += std::ssize(replacement);
  }
}

}  // namespace

void Context::enter(Stmt& stmt, const std::function<void(Block&)>& work) {
  if (auto* inner = stmt.as<Team>()) return within(*inner, [&] { work(inner->body); });
  for (Block* block : blocks_of(stmt)) work(*block);
}

void Context::visit_each(const std::function<void(Stmt&)>& visit) { visit_block(*this, kernel.body, visit); }

void Context::expand_each(const std::function<void(Stmt, Block&)>& expand) { expand_block(*this, kernel.body, expand); }

void Context::place_prologue() {
  locate(prologue, kernel.location);
  append(prologue, std::move(kernel.body));
  kernel.body = std::exchange(prologue, {});
}

BufferRef Context::temporary(std::string name, DType type, Scope scope, const std::vector<int64_t>& shape,
                             const Location& location) {
  BufferRef buffer = kernel.allocate(std::move(name), type, scope, shape, location);
  if (scope == Scope::Shared) {
    transient.insert(buffer);
    temporaries.insert(buffer);
    swizzle(buffer);
  }
  return buffer;
}

void Context::swizzle(const BufferRef& tile) {
  if (!swizzles()) return;
  const SharedLayout plain = shared_layout(tile);
  kernel.allocation(tile).swizzle_bytes =
      SharedLayout::widest(plain.rows, plain.columns % plain.packing == 0 ? plain.columns / plain.packing : 1,
                           plain.element_bytes)
          .swizzle_bytes;
}

SharedLayout Context::shared_layout(const BufferRef& tile) const { return shared_layout_of(kernel.allocation(tile)); }

const FragmentLayout& Context::layout_of(const BufferRef& fragment) const {
  const std::optional<FragmentLayout>& layout = kernel.allocation(fragment).layout;
  if (!layout) bug(format("the fragment {} has no layout", fragment->name));
  return *layout;
}

const TensorAnnotation* Context::annotation(const BufferRef& tensor) const {
  const auto found = std::ranges::find(program().annotations, tensor, &TensorAnnotation::tensor);
  return found == program().annotations.end() ? nullptr : &*found;
}

std::optional<size_t> Context::parameter_of(const BufferRef& tensor) const {
  const std::vector<Parameter>& parameters = program().parameters;
  const auto found = std::ranges::find(parameters, storage_of(tensor), &Parameter::tensor);
  return found == parameters.end() ? std::nullopt : std::optional<size_t>(found - parameters.begin());
}

bool Context::may_assume_aligned(const BufferRef& tensor) const {
  return parameter_of(tensor) ? options.assume_aligned
                              : std::ranges::count(program().workspace, storage_of(tensor)) > 0;
}

void Context::assume_aligned(const BufferRef& tensor) {
  lowered.assumptions.alignment = kTensorAlignment;
  if (const std::optional<size_t> position = parameter_of(tensor)) add_once(lowered.assumptions.aligned, *position);
}

void Context::assume_nonempty(const BufferRef& tensor) {
  const auto may_be_empty = [](const Expr& extent) { return extent.range().min < 1; };
  const std::optional<size_t> position = parameter_of(tensor);
  if (position && std::ranges::any_of(tensor->shape, may_be_empty)) add_once(lowered.assumptions.nonempty, *position);
}

}  // namespace tilert::passes
