#include "passes/build.h"

#include "ir/tensor_memory_ops.h"

#include <algorithm>
#include <limits>

#include "ir/linear.h"

namespace tilert::passes {
namespace {

std::pair<Expr, Expr> in_one_type(const Expr& a, const Expr& b) {
  const Expr left = as_index(a);
  const Expr right = as_index(b);
  return left.type() == right.type() ? std::pair(left, right) : std::pair(widen(left), widen(right));
}

Block nest_from(const Indices& extents, Indices& indices, const NestBody& body) {
  if (indices.size() == extents.size()) return body(indices);
  return serial(extents[indices.size()], [&](const Expr& index) {
    indices.push_back(index);
    return nest_from(extents, indices, body);
  });
}

}  // namespace

Block serial(const Expr& extent, const LoopBody& body) {
  if (extent.is_integer(1)) return body(constant(0, extent.type()));
  if (extent.range().max <= 0) return {};
  const Var index = counter("i", extent);
  return {For{index, extent, body(index)}};
}

Block unrolled(int64_t extent, const LoopBody& body) {
  Block loop = serial(constant(extent), body);
  if (extent > 1) loop[0].as<For>()->unroll = true;
  return loop;
}

Block serial_nest(const Indices& extents, const NestBody& body) {
  Indices indices;
  return nest_from(extents, indices, body);
}

Block parallel(const Indices& extents, const NestBody& body) {
  Parallel loop;
  Indices indices;
  for (const Expr& extent : extents) {
    if (extent.is_integer(1)) {
      indices.push_back(constant(0));
      continue;
    }
    loop.extents.push_back(as_index(extent));
    indices.push_back(loop.indices.emplace_back(counter("i", loop.extents.back())));
  }
  if (loop.extents.empty()) loop = {{counter("i", constant(1))}, {constant(1)}};
  loop.body = body(indices);
  return {std::move(loop)};
}

Block when(const Expr& condition, Block body) {
  if (condition.is_integer(1)) return body;
  if (condition.is_integer(0) || body.empty()) return {};
  return {If{condition, std::move(body)}};
}

Var let(Block& block, std::string name, const Expr& value) {
  Var var = variable(std::move(name), value.type(), value.range());
  block.emplace_back(Let{var, value});
  return var;
}

Expr load(const Element& element, int64_t lanes) { return ir::load(element.buffer, element.indices, lanes); }

Expr as_index(const Expr& value) {
  if (is_index_type(value.type())) return value;
  return cast(value, value.type().bits() < 32 ? kInt32 : kInt64);
}

Expr index_sum(const Expr& a, const Expr& b) {
  const auto [left, right] = in_one_type(a, b);
  return left + right;
}

Expr index_less(const Expr& a, const Expr& b) {
  const auto [left, right] = in_one_type(a, b);
  return left < right;
}

Expr is_within(const Expr& index, const Expr& extent) { return (0 <= as_index(index)) & index_less(index, extent); }

Expr in_bounds(const Element& element) {
  Expr inside = boolean(true);
  for (size_t dim = 0; dim < element.indices.size(); ++dim) {
    inside = inside & is_within(element.indices[dim], element.buffer->shape[dim]);
  }
  return inside;
}

Expr linearize(const Indices& indices, const Indices& shape) {
  Expr position = constant(0);
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    const auto [outer, extent] = in_one_type(position, shape[dim]);
    position = index_sum(outer * extent, indices[dim]);
  }
  return position;
}

Indices delinearize(Expr position, const Indices& shape) {
  Indices indices(shape.size());
  for (size_t dim = shape.size(); dim-- > 1;) {
    const auto [rest, extent] = in_one_type(position, shape[dim]);
    indices[dim] = rest % extent;
    position = rest / extent;
  }
  indices[0] = position;
  return indices;
}

Indices varying_extents(const Region& region) {
  Indices extents = region.extents;
  std::erase_if(extents, [](const Expr& extent) { return extent.is_integer(1); });
  return extents;
}

Element element_at(const Region& region, const Indices& indices) {
  Element element{region.buffer, region.origin};
  size_t next = 0;
  for (size_t dim = 0; dim < region.extents.size(); ++dim) {
    if (!region.extents[dim].is_integer(1)) element.indices[dim] = index_sum(region.origin[dim], indices.at(next++));
  }
  return element;
}

Element matrix_element(const Region& region, const Expr& row, const Expr& column, bool transposed) {
  Element element{region.buffer, region.origin};
  element.indices.end()[-2] = index_sum(element.indices.end()[-2], transposed ? column : row);
  element.indices.back() = index_sum(element.indices.back(), transposed ? row : column);
  return element;
}

std::vector<int64_t> constant_extents(const Region& region) {
  std::optional<std::vector<int64_t>> extents = as_integers(region.extents);
  if (!extents) bug(format("a region of {} has a run-time extent", region.buffer->name));
  return *std::move(extents);
}

Expr identity_of(const Reduce& reduce) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const DType type = reduce.to.buffer->type;
  if (type.is_bool()) return boolean(reduce.combine == Combine::Min || reduce.combine == Combine::And);
  switch (reduce.combine) {
    case Combine::Max: return real_constant(reduce.absolute ? 0 : -kInfinity, type);
    case Combine::Min: return real_constant(kInfinity, type);
    case Combine::And: return constant(-1, type);
    default: return constant(0, type);
  }
}

Expr join_values(const Reduce& reduce, const Expr& a, const Expr& b) {
  switch (reduce.combine) {
    case Combine::Add: return a + b;
    case Combine::And: return a & b;
    case Combine::Or: return a | b;
    case Combine::Xor: return a ^ b;
    default: break;
  }
  Expr extreme = reduce.combine == Combine::Max ? max(a, b) : min(a, b);
  if (!reduce.propagate_nan || !a.type().is_float()) return extreme;
  return select(equal(a, a) & equal(b, b), extreme, a + b);
}

Expr reduction_input(const Reduce& reduce, const Expr& element) {
  const Expr value = cast(element, reduce.to.buffer->type);
  return reduce.absolute ? math(ExprKind::Abs, {value}) : value;
}

bool is_tile_op(const Stmt& stmt) { return is_among(stmt, TileOps{}) || is_among(stmt, TensorTileOps{}); }

bool any_within(const Stmt& stmt, const std::function<bool(const Stmt&)>& test) {
  return test(stmt) || std::ranges::any_of(blocks_of(stmt), [&](const Block* block) {
           return std::ranges::any_of(*block, [&](const Stmt& inner) { return any_within(inner, test); });
         });
}

bool holds_tile_op(const Stmt& stmt) {
  return any_within(stmt, [](const Stmt& each) { return is_tile_op(each) && !each.is<Team>(); });
}

bool share_memory(const Kernel& kernel, const BufferRef& a, const BufferRef& b) {
  if (a->scope != Scope::Shared || b->scope != Scope::Shared) return may_alias(*a, *b);
  const int64_t a_start = kernel.allocation(a).offset;
  const int64_t b_start = kernel.allocation(b).offset;
  return a_start < b_start + b->bytes() && b_start < a_start + a->bytes();
}

bool orders_by_hand(const Stmt& stmt) {
  if (const auto* barrier = stmt.as<Barrier>()) return barrier->threads > 0 || !barrier->id.is_integer(0);
  if (const auto* copy = stmt.as<StartCopy>()) return copy->barrier.buffer != nullptr;
  return is_among(stmt,
                  OpList<MbarrierArrive, MbarrierWait, CpAsyncArrive, AtomicLoad, AtomicStore, ArriveAfterGemms>{});
}

bool leaves_early(const Block& body) {
  return std::ranges::any_of(body, [](const Stmt& stmt) {
    const auto* branch = stmt.as<If>();
    if (branch != nullptr) return leaves_early(branch->then) || leaves_early(branch->otherwise);
    return stmt.is<Break>() || stmt.is<Continue>();
  });
}

bool writes(const std::vector<Touch>& touches, const BufferRef& buffer) {
  return std::ranges::any_of(touches,
                             [&](const Touch& touch) { return touch.writes() && may_alias(*touch.buffer, *buffer); });
}

bool reads(const std::vector<Touch>& touches, const BufferRef& buffer) {
  return std::ranges::any_of(touches,
                             [&](const Touch& touch) { return touch.reads() && may_alias(*touch.buffer, *buffer); });
}

}  // namespace tilert::passes
