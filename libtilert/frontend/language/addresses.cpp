#include "frontend/language/addresses.h"

#include <algorithm>

#include "frontend/language/language.h"
#include "frontend/language/layout_tables.h"
#include "frontend/python/containers.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "frontend/trace/dtypes.h"
#include "frontend/trace/views.h"
#include "ir/call_ops.h"
#include "ir/linear.h"
#include "ir/printer.h"
#include "ir/walk.h"

namespace tilert::frontend {
namespace {

using ir::ExprKind;

/// Whether position_of counts its elements as memory does, but for a layout, and without overflow.
bool is_small_and_dense(const ir::Buffer& buffer) {
  return buffer.strides.empty() && buffer.constant_shape() && constant_factor(buffer.shape) <= INT32_MAX;
}

ir::Expr offset_by_strides(const ir::Element& element) {
  if (is_small_and_dense(*element.buffer)) return position_of(element);
  const std::vector<ir::Expr> strides = element.buffer->element_strides();
  ir::Expr offset = ir::constant(0, kInt64);
  for (size_t dim = 0; dim < strides.size(); ++dim)
    offset = offset + ir::widen(element.indices[dim]) * ir::widen(strides[dim]);
  return offset;
}

/// In elements from the start of the memory. Absent if only the passes can tell: under a layout, for another width.
ir::Expr offset_in_memory(Builder& builder, const ir::Element& element) {
  const ir::BufferRef& storage = ir::storage_of(element.buffer);
  const std::optional<ir::IndexMap> layout = annotated_layout(builder, storage);
  if (!layout) return offset_by_strides(element);
  if (element.buffer == storage) return ir::offset_at(*layout, element.indices);
  if (element.buffer->type.bits() != storage->type.bits()) return {};
  return ir::offset_at(*layout, element_at_position(storage, offset_by_strides(element)).indices);
}

bool is_never_multiple(const ir::Expr& offset, int64_t count) { return (offset % count).range().min > 0; }

/// The first lane that is sure to be misaligned, whichever warp it is in.
std::optional<int64_t> misaligned_lane(const ir::Kernel& kernel, const ir::Expr& offset, int64_t count, int64_t lanes) {
  const ir::Expr warp = ir::counter("warp", ir::constant((kernel.threads + kWarpThreads - 1) / kWarpThreads));
  for (int64_t lane = 0; lane < std::min(lanes, kernel.threads); ++lane) {
    if (is_never_multiple(ir::substitute(offset, kernel.thread_index, warp * kWarpThreads + lane), count)) return lane;
  }
  return std::nullopt;
}

bool may_be_skipped(const Builder& builder) {
  return std::ranges::any_of(builder.frames(), [](const Builder::Frame& frame) {
    return frame.kind == Builder::Frame::Kind::Branch || ir::contains<ir::Continue>(frame.block) ||
           ir::contains<ir::Break>(frame.block) || ir::contains<ir::Exit>(frame.block);
  });
}

void require_alignment(Builder& builder, const ir::Element& element, int64_t bytes, const std::string& what,
                       const std::function<int64_t()>& sure_lanes) {
  const int64_t count = bytes * 8 / element.buffer->type.bits();
  const ir::Expr offset = offset_in_memory(builder, element);
  if (count <= 1 || !offset || offset.range().is_multiple_of(count)) return;
  const std::string& name = element.buffer->name;
  if (is_never_multiple(offset, count))
    throw mistake("{} must be aligned to {} bytes, which element {} of {} is not", what, bytes, ir::print(offset),
                  name);
  const std::optional<int64_t> lane = misaligned_lane(builder.kernel(), offset, count, kWarpThreads);
  if (lane && *lane < sure_lanes())
    throw mistake("{} must be aligned to {} bytes, which element {} of {} is not in lane {}", what, bytes,
                  ir::print(offset), name, *lane);
}

/// "r", "w" and "rw", or TVM's bits for them. What an instruction does with an address is known without it.
void check_access_mask(const Call& call, std::string_view parameter) {
  if (!call.has(parameter)) return;
  if (call[parameter].text() != nullptr) return void(call.choice(parameter, {"r", "w", "rw", "wr"}));
  integer_within(call, parameter, 1, 3);
}

Value access_ptr(Call& call) {
  check_access_mask(call, "access_type");
  ir::Element element = to_element(call.in, call["base"], call.describe("base"));
  const ir::Expr offset = to_index(call.value_or("offset", 0), call.describe("offset"));
  if (element.indices.size() > 1 && !offset.is_integer(0))
    throw mistake("{} takes an offset only into one dimension; index the buffer instead", call.name);
  element.indices.back() = index_binary(ExprKind::Add, element.indices.back(), offset);
  const int64_t ignored = std::clamp<int64_t>(call.integer("ignore_last_ndim", 0), 0, std::ssize(element.indices));
  std::fill_n(element.indices.rbegin(), ignored, ir::constant(0));
  return call.in.make<Address>(std::move(element));
}

/// The offsets of TVM's two functions are row-major positions, to which a layout is then applied.
Value address_at(const Call& call, const ir::BufferRef& buffer, int64_t scale) {
  const ir::Expr position = to_index(call.value_or("offset", 0), call.describe("offset")) * scale;
  if (buffer->strides.empty()) return call.in.make<Address>(element_at_position(buffer, position));
  return call.in.make<Address>(element_after(call.in, {buffer, ir::Region::whole(buffer).origin}, position));
}

Value buffer_access_ptr(Call& call) {
  check_access_mask(call, "access_mask");
  return address_at(call, call.object<BufferValue>("self", "a buffer").buffer, 1);
}

Value tvm_access_ptr(Call& call) {
  const ir::BufferRef& buffer = call.object<BufferValue>("data", "a buffer").buffer;
  const DType type = to_device_dtype(call.in, call["ptype"], call.describe("ptype"));
  if (type.element() != buffer->type.element() || type.lanes % buffer->type.lanes != 0) {
    throw mistake("{} is {}, but {} holds {}", call.describe("ptype"), type.name(), buffer->name, buffer->type.name())
        .note("to point at its bytes as another type, take the address of a T.view");
  }
  to_index(call["extent"], call.describe("extent"));
  check_access_mask(call, "rw_mask");
  return address_at(call, buffer, type.lanes / buffer->type.lanes);
}

/// For the modules of ../modules, which take a buffer, a region, an element and an address alike.
void define_members(Library& library) {
  library.property("Buffer.buffer PrimExpr.buffer address.buffer", [](Call& call) {
    return call.in.make<BufferValue>(to_region(call.in, call["self"], "this").buffer);
  });
  library.property("Buffer.origin BufferRegion.origin", [](Call& call) {
    const ir::Region region = *as_region(call["self"]);
    return make_list(call.in, {region.origin.begin(), region.origin.end()});
  });
  library.function("address.load", "self offset", [](Call& call) {
    const ir::Element element = offset_element(call, "self", "offset");
    return ir::bitcast(load(element), call["self"].as<Address>()->element.buffer->type);
  });
  library.function("address.store", "self offset value", [](Call& call) {
    store_after(call.in, call["self"].as<Address>()->element, to_index(call["offset"], call.describe("offset")),
                call["value"]);
    return Value();
  });
  library.function("address.check_alignment", "self bytes what", [](Call& call) {
    check_alignment(call.in, call["self"].as<Address>()->element, integer_within(call, "bytes", 1, INT16_MAX),
                    call.text("what"));
    return Value();
  });
}

}  // namespace

ir::Element element_after(Interpreter& in, const ir::Element& first, const ir::Expr& step) {
  Builder& builder = in.builder();
  const ir::BufferRef& storage = ir::storage_of(first.buffer);
  const bool is_first_step = !step.is_integer(0) && builder.stepped.insert(storage).second;
  if (!annotated_layout(builder, storage)) {
    return element_at_position(is_small_and_dense(*first.buffer) ? first.buffer : flat_view(first.buffer),
                               index_binary(ExprKind::Add, offset_by_strides(first), step));
  }
  if (step.is_integer(0)) return first;
  const ir::Expr start = offset_in_memory(builder, first);
  if (!start)
    throw unsupported("tilert cannot count through the layout of {} in elements of another width", storage->name);
  // The step may land in padding, which is there only if the passes keep the layout. They do for an address.
  if (is_first_step && storage->scope == ir::Scope::Shared && builder.kernel().allocation(storage).index_map) {
    const ir::Element corner{storage, ir::Region::whole(storage).origin};
    builder.kernel().body.emplace_back(ir::TakeAddress{ir::variable("address", kUInt64), corner}, in.location);
  }
  return elements_by_offset(in, storage)(index_binary(ExprKind::Add, start, step));
}

ir::Element offset_element(const Call& call, std::string_view base, std::string_view offset) {
  return element_after(call.in, to_element(call.in, call[base], call.describe(base)),
                       to_index(call[offset], call.describe(offset)));
}

void store_after(Interpreter& in, const ir::Element& first, const ir::Expr& step, const Value& value) {
  const ir::Element element = element_after(in, first, step);
  const ir::Expr cast = to_expr(value, first.buffer->type, format("what is stored to {}", first.buffer->name));
  store_element(in, element, ir::bitcast(cast, element.buffer->type));
}

void check_alignment(Interpreter& in, const ir::Element& element, int64_t bytes, const std::string& what,
                     int64_t lanes) {
  require_alignment(in.builder(), element, bytes, what, [&] { return lanes; });
}

void check_own_alignment(Interpreter& in, const ir::Element& element, int64_t bytes, const std::string& what) {
  require_alignment(in.builder(), element, bytes, what,
                    [&] { return may_be_skipped(in.builder()) ? 0 : kWarpThreads; });
}

void check_inside(Interpreter& in, const ir::Element& first, int64_t bytes, const std::string& what) {
  const ir::BufferRef& storage = ir::storage_of(first.buffer);
  const std::optional<ir::IndexMap> layout = annotated_layout(in.builder(), storage);
  const ir::Expr offset = offset_in_memory(in.builder(), first);
  if (!offset) return;
  const int bits = first.buffer->type.bits();
  const int64_t room = layout ? layout->offset.range().max : storage->bytes() * 8 / bits - 1;
  const int64_t count = bytes * 8 / bits;
  if (offset.range().max < 0 || offset.range().min > room - (count - 1))
    throw mistake("{} takes {} elements, and reaches outside {}", what, count, spell(ir::Region::whole(storage)));
}

ir::Expr take_address(Builder& builder, const ir::Element& element, DType type) {
  const ir::BufferRef& storage = ir::storage_of(element.buffer);
  if (storage->scope == ir::Scope::Fragment)
    throw mistake("{} is spread over the threads' registers, so it has no address", storage->name)
        .note("copy it to a shared tile or a local array");
  ir::Expr address = emit_for_result(builder, type, ir::TakeAddress{{}, element});
  if (storage->scope == ir::Scope::Shared) builder.kernel().allocation(storage).keeps_layout = true;
  return address;
}

void define_addresses(Library& library) {
  library.function("T.access_ptr", "base access_type? *extents offset? extent? ignore_last_ndim?", access_ptr);
  library.function("T.address_of", "obj dtype?", [](Call& call) {
    return call.in.make<Address>(to_element(call.in, call["obj"], call.describe("obj")));
  });
  library.function("T.tvm_access_ptr", "ptype data offset extent rw_mask dtype?", tvm_access_ptr);
  library.function("Buffer.access_ptr", "self access_mask ptr_type? content_lanes? offset? extent?", buffer_access_ptr);
  library.function("T.isnullptr", "x", [](Call& call) {
    call.object<Address>("x", "an address");
    return false;
  });
  library.function("T.type_annotation", "dtype", [](Call& call) { return call["dtype"]; });
  define_members(library);
}

}  // namespace tilert::frontend
