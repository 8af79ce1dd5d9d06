#include "frontend/trace/buffers.h"

#include <algorithm>

#include "frontend/limits.h"
#include "frontend/python/containers.h"
#include "frontend/python/operations.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/builder.h"
#include "ir/ops.h"
#include "ir/printer.h"

namespace tilert::frontend {
namespace {

using Kind = ir::ExprKind;

/// An index that is surely negative counts from the end. One that is negative only because a loop or the grid has a
/// single step, as `block * 16 - 1` may be, does not: the meaning of a kernel should not change at that size.
ir::Expr position(const Value& given, const ir::Expr& extent, std::string_view what) {
  const ir::Expr index = to_index(given, what);
  const bool counts_back = index.range().max < 0 && !(index.as_integer() && given.simplified);
  return counts_back ? index_binary(Kind::Add, extent, index) : index;
}

void require_lanes(int64_t count) {
  if (count < 1 || count > limits::kLanes)
    throw mistake("a vector has 1 to {} lanes, not {}", limits::kLanes, count).note("use T.copy, or a loop");
}

/// What the last index picks if it is a vector, or a slice with a step.
ir::Expr vector_index(const Value& part, const ir::Expr& extent, std::string_view what) {
  if (part.expr() != nullptr && part.expr()->type().lanes > 1) return *part.expr();
  const auto* slice = part.as<Slice>();
  if (slice == nullptr || slice->step.is_none() || slice->step.integer() == 1) return {};
  const int64_t step = to_integer(slice->step, "the step of a slice");
  if (step < 1) throw mistake("the step of a slice of a buffer must be positive, not {}", step);
  const ir::Expr start = slice->start.is_none() ? ir::constant(0) : position(slice->start, extent, what);
  const ir::Expr stop = slice->stop.is_none() ? extent : position(slice->stop, extent, what);
  const int64_t length = to_integer(index_binary(Kind::Sub, stop, start), "the length of a slice with a step");
  return ramp(start, to_index(step, what), (length + step - 1) / step);
}

ir::Expr gather(const ir::BufferRef& buffer, const Values& parts, const ir::Expr& last, std::string_view what) {
  ir::Element element{buffer};
  for (size_t dim = 0; dim + 1 < parts.size(); ++dim)
    element.indices.push_back(position(parts[dim], buffer->shape[dim], what));
  std::vector<ir::Element> elements(last.type().lanes, element);
  for (int lane = 0; lane < last.type().lanes; ++lane)
    elements[lane].indices.push_back(position(ir::lane(last, lane), buffer->shape.back(), what));
  return load_lanes(elements);
}

}  // namespace

Value BufferValue::item(Interpreter& in, const Value& index) {
  Values parts = index.as<Sequence>() != nullptr ? iterate(in, index) : Values{index};
  if (parts.empty() && buffer->rank() == 1 && buffer->shape[0].is_integer(1)) parts = {0};
  if (std::ssize(parts) != buffer->rank())
    raise("IndexError", "{} has the shape {}, so it needs {} {}, not {}", buffer->name, spell_shape(buffer->shape),
          buffer->rank(), buffer->rank() == 1 ? "index" : "indices", parts.size());
  const std::string what = format("an index of {}", buffer->name);
  if (const ir::Expr last = vector_index(parts.back(), buffer->shape.back(), what))
    return in.account(gather(buffer, parts, last, what));
  ir::Region region{buffer};
  bool is_element = true;
  for (size_t dim = 0; dim < parts.size(); ++dim) {
    const ir::Expr& extent = buffer->shape[dim];
    const auto* slice = parts[dim].as<Slice>();
    if (slice == nullptr) {
      region.origin.push_back(position(parts[dim], extent, what));
      region.extents.push_back(ir::constant(1));
      continue;
    }
    is_element = false;
    if (!slice->step.is_none() && slice->step.integer() != 1)
      throw mistake("only the last index of {} can be a slice with a step", buffer->name);
    const ir::Expr start = slice->start.is_none() ? ir::constant(0) : position(slice->start, extent, what);
    const ir::Expr stop = slice->stop.is_none() ? extent : position(slice->stop, extent, what);
    region.origin.push_back(start);
    region.extents.push_back(index_binary(Kind::Sub, stop, start));
    if (region.extents.back().range().max < 0)
      throw mistake("this slice of {} ends before it starts: {}:{}", buffer->name, ir::print(start), ir::print(stop));
  }
  return is_element ? in.account(ir::load(buffer, region.origin)) : in.make<RegionValue>(std::move(region));
}

Value Reference::item(Interpreter& /*in*/, const Value& index) {
  if (index.integer() != 0)
    raise("IndexError", "{} is a single variable, so its only index is 0", element.buffer->name);
  return load();
}

Reference* variable_read_by(Interpreter& in, const Value& value) {
  const ir::Expr* expr = value.expr();
  if (expr == nullptr || in.tracing == nullptr || !in.tracing->variables.contains((*expr)->buffer)) return nullptr;
  return in.make<Reference>(ir::Element{(*expr)->buffer, (*expr)->operands});
}

std::optional<ir::Element> as_element(Interpreter& in, const Value& given) {
  if (const auto* address = given.as<Address>()) return address->element;
  const Value value = underlying(given);
  if (value.expr() == nullptr) return std::nullopt;
  const ir::Expr source = in.builder().source_of(*value.expr());
  return source.is(Kind::Load) ? std::optional(ir::Element{source->buffer, source->operands}) : std::nullopt;
}

ir::Element to_element(Interpreter& in, const Value& value, std::string_view what) {
  if (std::optional<ir::Element> element = as_element(in, value)) return *std::move(element);
  const std::optional<ir::Region> region = as_region(value);
  if (!region) wrong_type(value, what, "an element of a buffer");
  return {region->buffer, region->origin};
}

std::optional<ir::Region> as_region(const Value& value) {
  if (const auto* whole = value.as<BufferValue>()) return ir::Region::whole(whole->buffer);
  return value.as<RegionValue>() != nullptr ? std::optional(value.as<RegionValue>()->region) : std::nullopt;
}

ir::Region to_region(Interpreter& in, const Value& value, std::string_view what) {
  if (std::optional<ir::Region> region = as_region(value)) return *std::move(region);
  const std::optional<ir::Element> element = as_element(in, value);
  if (!element) wrong_type(value, what, "a buffer or a part of one");
  return {element->buffer, element->indices, std::vector(element->indices.size(), ir::constant(1))};
}

std::vector<ir::Expr> to_shape(Interpreter& in, const Value& value, std::string_view what) {
  constexpr size_t kMostDimensions = 16;
  std::vector<ir::Expr> shape;
  for (const Value& extent : value.as<Sequence>() != nullptr ? iterate(in, value) : Values{value}) {
    shape.push_back(to_index(extent, format("an extent in {}", what)));
    if (shape.back().range().max < 0) throw mistake("{} has the negative extent {}", what, ir::print(shape.back()));
  }
  if (shape.size() > kMostDimensions) throw mistake("{} has more than {} dimensions", what, kMostDimensions);
  return shape.empty() ? std::vector{ir::constant(1)} : shape;
}

void store_element(Interpreter& in, const ir::Element& element, const Value& value) {
  const std::string what = format("what is stored to an element of {}", element.buffer->name);
  Builder& builder = in.builder();
  const auto reducer = builder.reducers.find(element.buffer);
  if (reducer != builder.reducers.end() && reducer->second.is_open &&
      !builder.is_inside(Builder::Frame::Kind::Parallel))
    throw mistake("the reducer {} can be updated only inside a T.Parallel loop", element.buffer->name);
  builder.emit(ir::Store{element, to_expr(value, element.buffer->type, what)});
}

ir::Expr ramp(const ir::Expr& base, const ir::Expr& stride, int64_t lanes) {
  require_lanes(lanes);
  const auto [first, step] = promote(base, stride, "an index");
  std::vector<ir::Expr> indices;
  for (int64_t lane = 0; lane < lanes; ++lane) indices.push_back(first + step * lane);
  return ir::pack(std::move(indices));
}

std::vector<ir::Element> lanes_of(const ir::Region& slice) {
  const std::optional<std::vector<int64_t>> extents = ir::as_integers(slice.extents);
  if (!extents || constant_factor(slice.extents) != extents->back())
    throw mistake("a slice of the shape {} is no vector", spell_shape(slice.extents))
        .note("a vector runs along the last dimension and has a constant length; for tiles use T.copy and T.fill");
  require_lanes(extents->back());
  std::vector<ir::Element> elements(extents->back(), {slice.buffer, slice.origin});
  for (int64_t lane = 0; lane < extents->back(); ++lane) elements[lane].indices.back() = slice.origin.back() + lane;
  return elements;
}

ir::Expr load_lanes(const std::vector<ir::Element>& elements) {
  std::vector<ir::Expr> lanes;
  std::ranges::transform(elements, std::back_inserter(lanes), load);
  return ir::pack(std::move(lanes));
}

void store_lanes(Interpreter& in, const std::vector<ir::Element>& elements, const Value& vector) {
  Builder& builder = in.builder();
  const ir::Expr own = to_expr(vector, "what is stored");
  // A scalar is converted straight from what it was written as, as it is for one element.
  const ir::Expr value =
      builder.snapshot(own.type().lanes > 1 ? own : to_expr(vector, elements[0].buffer->type.element(), "a lane"));
  const int width = elements[0].buffer->type.lanes;
  if (value.type().lanes != 1 && value.type().lanes != width * std::ssize(elements))
    throw mistake("a {} cannot be stored to {} elements of {}", value.type().name(), elements.size(),
                  elements[0].buffer->name);
  std::vector<ir::Element> places = elements;
  for (ir::Element& place : places) {
    for (ir::Expr& index : place.indices) index = builder.snapshot(index, "index");
  }
  for (int at = 0; at < std::ssize(places); ++at) {
    std::vector<ir::Expr> lanes;
    for (int lane = 0; lane < width; ++lane) lanes.push_back(ir::lane(value, (at * width + lane) % value.type().lanes));
    store_element(in, places[at], ir::pack(lanes));
  }
}

void store_subscript(Interpreter& in, const Value& subscript, const Value& value) {
  const std::optional<ir::Region> source = as_region(value);
  const Value stored = source ? load_lanes(lanes_of(*source)) : value;
  if (const std::optional<ir::Region> slice = as_region(subscript)) return store_lanes(in, lanes_of(*slice), stored);
  const ir::Expr& target = *subscript.expr();
  if (target.is(Kind::Load)) return store_element(in, {target->buffer, target->operands}, stored);
  std::vector<ir::Element> elements;
  for (const ir::Expr& lane : target->operands) elements.push_back({lane->buffer, lane->operands});
  store_lanes(in, elements, stored);
}

int64_t constant_factor(const std::vector<ir::Expr>& shape) {
  Int count = 1;
  for (const ir::Expr& extent : shape) count = std::clamp<Int>(count * extent.as_integer().value_or(1), 0, INT64_MAX);
  return static_cast<int64_t>(count);
}

std::string spell_shape(const std::vector<ir::Expr>& extents) {
  return format("({}{})", join(extents, ", ", [](const ir::Expr& extent) { return ir::print(extent); }),
                extents.size() == 1 ? "," : "");
}

std::vector<ir::Expr> without_ones(std::vector<ir::Expr> extents) {
  std::erase_if(extents, [](const ir::Expr& extent) { return extent.is_integer(1); });
  return extents;
}

}  // namespace tilert::frontend
