#include "frontend/trace/builder.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "frontend/limits.h"
#include "frontend/trace/views.h"
#include "ir/linear.h"
#include "ir/ops.h"
#include "ir/walk.h"

namespace tilert::frontend {
namespace {

using Kind = Builder::Frame::Kind;

/// A launch solves for a size in an extent or a stride such as `n` or `2 * n + 1`.
bool can_be_read(const ir::Var& size, const ir::Program& program) {
  const auto is_size = [&](const ir::Expr& expr) { return ir::slope(expr, size).value_or(0) != 0; };
  return std::ranges::any_of(program.parameters, [&](const ir::Parameter& each) {
    return each.tensor &&
           (std::ranges::any_of(each.tensor->shape, is_size) || std::ranges::any_of(each.tensor->strides, is_size));
  });
}

}  // namespace

bool can_unroll(const ir::Expr& count) { return count.as_integer() > 0 && count.as_integer() <= limits::kUnrolled; }

Builder::Builder(Interpreter& in, std::string name) : program{.name = std::move(name)}, in_(in), frames_(1) {}

void Builder::emit(ir::Stmt stmt) {
  // An assertion about sizes and scalars is left to the next kernel.
  auto* early = in_kernel() ? nullptr : stmt.as<ir::Assert>();
  if (early == nullptr) kernel();
  if (early != nullptr) early->condition = ir::select(launch_condition_, early->condition, ir::boolean(true));
  if (++statements_ > limits::kStatements)
    throw mistake("this kernel has more than {} statements", limits::kStatements);
  if (stmt.is<ir::Break>() || stmt.is<ir::Continue>()) check_jump(stmt);
  for (const ir::Expr& expr : ir::expressions_of(stmt)) check_use(expr);
  for (const ir::Touch& touch : ir::own_touches(stmt)) check_use(touch.buffer);
  if (ir::blocks_of(stmt).empty()) {
    for (const ir::Var& variable : ir::definitions_of(stmt)) declare(variable);
  }
  if (!stmt.location) stmt.location = in_.location;
  (in_kernel() ? frames_.back() : frames_.front()).block.push_back(std::move(stmt));
}

void Builder::emit_collective(ir::Stmt stmt, std::string_view name) {
  if (is_inside(Kind::Parallel))
    throw mistake("{} cannot be inside a T.Parallel loop, since all threads run it together", name)
        .note("move it out of the loop, or make the loop T.serial");
  emit(std::move(stmt));
}

void Builder::check_jump(const ir::Stmt& stmt) const {
  for (const Frame& frame : frames_ | std::views::reverse) {
    if (frame.kind == Kind::Kernel) break;
    if (frame.kind == Kind::Loop) return;
    if (frame.kind == Kind::Parallel)
      throw mistake("'{}' cannot leave a T.Parallel loop", stmt.name()).note("put the rest of the body under an 'if'");
  }
  throw mistake("'{}' is outside any loop of the kernel", stmt.name());
}

ir::Block Builder::nested(Kind kind, const std::vector<ir::Var>& variables, const std::function<void()>& body) {
  if (std::ssize(frames_) > 2 * limits::kNesting)
    throw mistake("run-time blocks are nested more than {} deep", 2 * limits::kNesting);
  frames_.push_back({.kind = kind, .opened_at = in_.now()});
  const auto close = [&] {
    Frame frame = std::move(frames_.back());
    frames_.pop_back();
    for (const ir::Var& variable : frame.variables) visible_.erase(variable.node());
    for (const ir::BufferRef& tensor : frame.placed) owned_.erase(tensor);
    return std::move(frame.block);
  };
  try {
    for (const ir::Var& variable : variables) declare(variable);
    body();
  } catch (const Exception& exception) {
    // Whether the running kernel comes this way is not known, so no `except` outside may act on it.
    close();
    throw Error(exception);
  }
  return close();
}

void Builder::when(const ir::Expr& condition, const std::function<void()>& body) {
  if (condition.is_integer(1)) return body();
  if (condition.is_integer(0)) return;
  if (in_kernel()) return emit(ir::If{condition, nested(Kind::Branch, {}, body)});
  check_host_value(condition, "a condition outside T.Kernel");
  const Temporarily narrowed(launch_condition_, launch_condition_ & condition);
  nested(Kind::Branch, {}, body);
}

void Builder::for_each(const std::vector<ir::Expr>& extents,
                       const std::function<void(const std::vector<ir::Expr>&)>& body, bool is_vector) {
  std::vector<ir::Expr> indices;
  const std::function<void()> next = [&] {
    if (indices.size() == extents.size()) return body(indices);
    const ir::Expr& extent = extents[indices.size()];
    const ir::Var index = indices.emplace_back(extent.is_integer(1) ? ir::constant(0) : ir::counter("i", extent));
    if (extent.is_integer(1)) return next();
    ir::For loop{index, extent};
    loop.unroll = loop.is_vector = is_vector && indices.size() == extents.size() && can_unroll(extent);
    loop.body = nested(Kind::Loop, {index}, next);
    emit(std::move(loop));
  };
  next();
}

ir::Expr Builder::snapshot(const ir::Expr& expr, const std::string& name) {
  // Smaller ones stay in view of the simplifier.
  constexpr int64_t kLargestRepeated = 64;
  if (!expr->reads_memory && (expr->size <= kLargestRepeated || !in_kernel())) return expr;
  ir::Var variable = ir::variable(name, expr.type(), expr.range());
  emit(ir::Let{variable, expr});
  const auto reads_memory = [](const ir::Expr& index) { return index->reads_memory; };
  if (expr.is(ir::ExprKind::Load) && std::ranges::none_of(expr->operands, reads_memory))
    sources_[variable.node()] = {variable, expr};
  return variable;
}

ir::Expr Builder::source_of(const ir::Expr& expr) const {
  const auto found = sources_.find(expr.node());
  return found == sources_.end() ? expr : found->second.second;
}

void Builder::declare(const ir::Var& variable) {
  visible_.insert(variable.node());
  frames_.back().variables.push_back(variable);
}

void Builder::declare(const ir::BufferRef& buffer) {
  for (const ir::Expr& extent : buffer->shape) check_host_value(extent, format("the shape of {}", buffer->name));
  for (const ir::Expr& stride : buffer->strides) check_host_value(stride, format("a stride of {}", buffer->name));
  owned_.insert(buffer);
}

void Builder::check_use(const ir::Expr& expr) {
  in_.count_steps(expr->size / 8);
  ir::walk(expr, [&](const ir::Expr& part) {
    if (part->buffer) check_use(part->buffer);
    if (!part.is(ir::ExprKind::Variable) || visible_.contains(part.node())) return;
    if (!in_.is_dynamic_size(part))
      throw mistake("this uses '{}' outside the run-time branch, loop or kernel that defines it", part->name)
          .note("to carry a value out of a branch or loop, assign it to a variable made by T.alloc_var");
    visible_.insert(program.sizes.emplace_back(part).node());
  });
}

void Builder::check_use(const ir::BufferRef& buffer) {
  if (!owned_.contains(ir::storage_of(buffer)))
    throw mistake("{} belongs to another kernel, or to a branch or loop that has ended", buffer->name)
        .note("pass data between kernels in T.alloc_global");
  if (!buffer->base) return;
  for (const ir::Expr& extent : buffer->shape) check_host_value(extent, format("the shape of {}", buffer->name));
  for (const ir::Expr& stride : buffer->strides) check_host_value(stride, format("a stride of {}", buffer->name));
}

void Builder::require(const ir::Expr& condition, const std::string& complaint) {
  if (condition.is_integer(0)) throw mistake("{}", complaint);
  if (!condition.is_integer(1)) emit(ir::Assert{condition, complaint});
}

void Builder::check_host_value(const ir::Expr& expr, std::string_view what, const std::vector<ir::Var>& others) {
  ir::walk(expr, [&](const ir::Expr& part) {
    if (std::ranges::count(others, part.node(), &ir::Expr::node) > 0) return;
    const auto is_part = [&](const ir::Parameter& parameter) { return parameter.scalar.node() == part.node(); };
    const bool is_variable = part.is(ir::ExprKind::Variable);
    const bool is_known = !is_variable || in_.is_dynamic_size(part) || std::ranges::any_of(program.parameters, is_part);
    if (!is_known || part->buffer || part.type().is_float())
      throw mistake("{} must be known before the launch", what)
          .note("compute it from constants, T.dynamic sizes and integer parameters");
    if (is_variable) check_use(part);
  });
}

void Builder::add_parameter(ir::Parameter parameter) {
  for (const ir::Parameter& other : program.parameters) {
    if (other.name() == parameter.name()) throw mistake("the kernel already has a parameter '{}'", other.name());
  }
  if (parameter.tensor) declare(parameter.tensor);
  if (parameter.scalar) visible_.insert(parameter.scalar.node());
  program.parameters.push_back(std::move(parameter));
}

ir::BufferRef Builder::give_shape(ir::Buffer tensor) {
  const auto parameter = std::ranges::find(program.parameters, tensor.name, &ir::Parameter::name);
  if (parameter == program.parameters.end()) throw mistake("{} belongs to another kernel", tensor.name);
  tensor.base = parameter->tensor;
  ir::BufferRef made = ir::make_buffer(std::move(tensor));
  if (made->base) return made;
  declare(made);
  *parameter = {.tensor = made};
  return made;
}

ir::BufferRef Builder::allocate(ir::Buffer buffer) {
  in_.allocate(sizeof(ir::Allocation) + sizeof(ir::Buffer));
  if (program.workspace.size() + (kernel_ ? kernel_->allocations.size() : 0) >= limits::kBuffers)
    throw mistake("this kernel has more than {} buffers and variables", limits::kBuffers);
  buffer.location = in_.location;
  ir::BufferRef made = ir::make_buffer(std::move(buffer));
  made->scope == ir::Scope::Global ? program.workspace.push_back(made) : kernel().allocations.push_back({made});
  declare(made);
  return made;
}

ir::BufferRef Builder::place(ir::Buffer tensor, const ir::Expr& address) {
  tensor.may_overlap = true;
  ir::BufferRef made = ir::make_buffer(std::move(tensor));
  kernel().allocations.push_back({made});
  declare(frames_.back().placed.emplace_back(made));
  emit(ir::PlaceTensor{{made}, address});
  return made;
}

ir::TensorAnnotation& Builder::annotation(const ir::BufferRef& tensor) {
  check_use(tensor);
  if (kernel_ && std::ranges::count(kernel_->allocations, tensor, &ir::Allocation::buffer) > 0)
    throw unsupported("tilert cannot annotate {}, whose address the kernel computes", tensor->name);
  const auto found = std::ranges::find(program.annotations, tensor, &ir::TensorAnnotation::tensor);
  return found != program.annotations.end() ? *found : program.annotations.emplace_back(ir::TensorAnnotation{tensor});
}

void Builder::launch(ir::Kernel kernel, const std::function<void()>& body) {
  if (in_kernel()) throw mistake("a T.Kernel cannot be inside another");
  for (const ir::Expr& extent : kernel.grid) check_host_value(extent, "the grid");
  if (std::ssize(program.kernels) == limits::kLaunches)
    throw mistake("{} has more than {} launches", program.name, limits::kLaunches);
  kernel.grid[0] = ir::select(launch_condition_, kernel.grid[0], ir::constant(0));
  kernel.location = in_.location;
  kernel.body = std::exchange(frames_.front().block, {});
  kernel_ = std::move(kernel);
  const auto& blocks = kernel_->block_index;
  ir::append(kernel_->body, nested(Kind::Kernel, {kernel_->thread_index, blocks[0], blocks[1], blocks[2]}, body));
  for (const ir::Allocation& allocation : kernel_->allocations) owned_.erase(allocation.buffer);
  program.kernels.push_back(*std::exchange(kernel_, std::nullopt));
}

ir::Kernel& Builder::kernel() {
  if (!kernel_) throw mistake("this runs on the device, so it belongs inside 'with T.Kernel(...)'");
  return *kernel_;
}

bool Builder::is_inside(Kind kind) const { return std::ranges::find(frames_, kind, &Frame::kind) != frames_.end(); }

void Builder::note_change(const Object* object) {
  const auto innermost =
      std::find_if(frames_.rbegin(), frames_.rend(), [](const Frame& frame) { return frame.kind >= Kind::Branch; });
  if (object != nullptr && innermost != frames_.rend() && object->made_at <= innermost->opened_at)
    changes_[object] = {innermost->lifetime, in_.location};
}

void Builder::check_settled(const Object* object) const {
  const auto found = changes_.find(object);
  if (found == changes_.end() || !found->second.first.expired()) return;
  throw compile_error(found->second.second,
                      "this {} is a compile-time value, so it cannot be changed in a run-time branch or loop and then "
                      "used outside it, on line {}",
                      object->type_name(), in_.location.line)
      .note("to carry values out of a branch or loop, keep them in T.alloc_var or T.alloc_local");
}

ir::Program Builder::finish() {
  if (program.kernels.empty()) throw mistake("{} launches nothing", program.name).note("add 'with T.Kernel(...):'");
  ir::append(program.kernels.back().body, std::move(frames_.back().block));
  for (const ir::Kernel& each : program.kernels) {
    for (const ir::Touch& touch : program.annotations.empty() ? std::vector<ir::Touch>() : ir::touches(each.body)) {
      const ir::BufferRef& storage = ir::storage_of(touch.buffer);
      if (touch.buffer->type != storage->type &&
          std::ranges::count(program.annotations, storage, &ir::TensorAnnotation::tensor) > 0)
        throw unsupported("{} has a layout or a safe value, so tilert cannot view it as another type", storage->name)
            .locate(touch.buffer->location);
    }
  }
  for (const ir::Var& size : program.sizes) {
    if (!can_be_read(size, program))
      throw mistake("the dynamic size '{}' cannot be read from any tensor's extent or stride", size->name)
          .note("make it a scalar parameter, as in '{}: T.int32'", size->name);
  }
  if (!overlapping.empty()) mark_overlapping(program, overlapping);
  return std::move(program);
}

}  // namespace tilert::frontend
