// Single instructions on a warp's registers, for kernels that do their own tiling.

#include "frontend/language/instructions.h"

#include <algorithm>

#include "frontend/language/language.h"
#include "frontend/python/containers.h"
#include "frontend/python/modules.h"
#include "frontend/python/operations.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "frontend/trace/dtypes.h"
#include "ir/printer.h"

namespace tilert::frontend {
namespace {

using ir::Scope;

bool is_misaligned(const ir::Element& element, int64_t bytes) {
  const int64_t count = bytes * 8 / element.buffer->type.bits();
  return count > 1 && element.buffer->strides.empty() && (position_of(element) % count).range().min > 0;
}

int64_t checked_count(const Call& call, int64_t count) {
  if (count != 1 && count != 2 && count != 4) throw mistake("{} moves 1, 2 or 4 matrices, not {}", call.name, count);
  return count;
}

Value load_matrix(Call& call) {
  const int64_t count = checked_count(call, call.integer("num"));
  const std::string what = call.describe("dst_access_ptr");
  const ir::Element to = checked_registers(to_element(call.in, call["dst_access_ptr"], what), 4 * count, what);
  call.in.builder().emit_collective(
      ir::LoadMatrix{to, shared_row(call, "src_access_ptr"), count, call.flag("trans", false)}, call.name);
  return {};
}

Value store_matrix(Call& call) {
  Builder& builder = call.in.builder();
  const int64_t count = checked_count(call, std::ssize(call.rest.positional));
  const ir::BufferRef words = builder.allocate({"words", kUInt32, Scope::Local, {ir::constant(count)}});
  for (int64_t index = 0; index < count; ++index) {
    const ir::Expr value = to_expr(call.rest.positional[index], "a value of an stmatrix");
    if (value.type().bits() != 32)
      throw mistake("each value of an stmatrix has 32 bits, unlike a {}", value.type().name());
    builder.emit(ir::Store{{words, {ir::constant(index)}}, ir::bitcast(value, kUInt32)});
  }
  builder.emit_collective(
      ir::StoreMatrix{{words, {ir::constant(0)}}, shared_row(call, "dst_access_ptr"), count, call.flag("trans", false)},
      call.name);
  return {};
}

ir::Element step_from(const ir::Element& first, const ir::Expr& step) {
  return element_at_position(first.buffer, index_binary(ir::ExprKind::Add, position_of(first), step));
}

Value fill(Call& call) {
  const ir::Element first = offset_element(call, "local_ptr", "offset");
  const int64_t count = integer_within(call, "local_size", 1, INT16_MAX);
  checked_registers(first, count * first.buffer->type.bytes(), call.describe("local_ptr"));
  call.in.builder().for_each({ir::constant(count)},
                             [&](const Indices& at) { store_element(call.in, step_from(first, at[0]), 0); });
  return {};
}

/// Two accumulators side by side.
Value store(Call& call) {
  if (call.integer("m") != 16 || call.integer("n") != 16) throw unsupported("{} writes tiles of 16 by 16", call.name);
  const ir::Element from = offset_element(call, "src_ptr", "src_offset");
  checked_registers(from, int64_t{8} * from.buffer->type.bytes(), call.describe("src_ptr"));
  const ir::Element to = to_element(call.in, call["dst_ptr"], call.describe("dst_ptr"));
  const ir::Expr lane = call.in.builder().kernel().thread_index % kWarpThreads;
  call.in.builder().for_each({ir::constant(8)}, [&](const Indices& slot) {
    const ir::Expr row = slot[0] / 2 % 2 * 8 + lane / 4;
    const ir::Expr column = slot[0] / 4 * 8 + lane % 4 * 2 + slot[0] % 2;
    store_element(call.in, step_from(to, row * int32_argument(call, "dst_stride") + column),
                  load(step_from(from, slot[0])));
  });
  return {};
}

Value bulk_copy(Call& call) {
  const ir::BulkCopy op{offset_element(call, "global_ptr", "global_offset"),
                        offset_element(call, "shared_ptr", "shared_offset"), int32_argument(call, "bytes"),
                        mbarrier_argument(call, "barrier_id")};
  if (op.from.buffer->scope != Scope::Global || op.to.buffer->scope != Scope::Shared ||
      op.from.buffer->type != op.to.buffer->type)
    throw mistake("{} moves elements of one type from global to shared memory", call.name);
  if (!op.from.buffer->strides.empty())
    throw mistake("{} has strides, so its bytes are not one run", op.from.buffer->name);
  if (const auto bytes = op.bytes.as_integer(); bytes && (*bytes < 0 || *bytes % 16 != 0))
    throw mistake("{} must be a multiple of 16, not {}", call.describe("bytes"), *bytes);
  check_alignment(op.from, 16, call.describe("global_ptr"));
  check_alignment(op.to, 16, call.describe("shared_ptr"));
  call.in.builder().emit(op);
  return {};
}

Value buffer_of(Call& call) { return call.in.make<BufferValue>(to_region(call.in, call["self"], "this").buffer); }

Value indices_after(Call& call) {
  const ir::Element at = offset_element(call, "self", "count");
  if (!at.buffer->strides.empty())
    throw unsupported("tilert cannot step through {}, which has strides", at.buffer->name);
  Values indices;
  std::ranges::transform(at.indices, std::back_inserter(indices), at_run_time);
  return make_tuple(call.in, std::move(indices));
}

}  // namespace

ir::Element checked_registers(const ir::Element& first, int64_t bytes, const std::string& what) {
  const ir::Buffer& buffer = *first.buffer;
  if (buffer.scope != Scope::Local)
    throw mistake("{} must be an array made by T.alloc_local, which {} is not", what, buffer.name);
  const ir::Range position = position_of(first).range();
  const int64_t count = bytes * 8 / buffer.type.bits();
  if (position.max < 0 || position.min + count > buffer.element_count())
    throw mistake("{} takes {} elements, and reaches outside {}", what, count, spell(ir::Region::whole(first.buffer)));
  if (is_misaligned(first, 4))
    throw mistake("{} must begin at a whole register, not at element {} of {}", what, ir::print(position_of(first)),
                  buffer.name);
  return first;
}

ir::Element offset_element(const Call& call, std::string_view base, std::string_view offset) {
  const ir::Element first = to_element(call.in, call[base], call.describe(base));
  const ir::Expr more = to_index(call[offset], call.describe(offset));
  return element_at_position(first.buffer, index_binary(ir::ExprKind::Add, position_of(first), more));
}

DType abbreviated_type(const Call& call, std::string_view parameter) {
  const std::map<std::string, DType> abbreviations{{"fp16", kFloat16},    {"bf16", kBFloat16},   {"fp32", kFloat32},
                                                   {"tf32", kFloat32},    {"e4m3", kFloat8E4M3}, {"e5m2", kFloat8E5M2},
                                                   {"e2m1", kFloat4E2M1}, {"fp64", kFloat64},    {"u8", kUInt8},
                                                   {"s8", kInt8},         {"s32", kInt32}};
  const auto found = abbreviations.find(call.text(parameter));
  return found != abbreviations.end() ? found->second : to_dtype(call[parameter], call.describe(parameter));
}

ir::Element register_operand(const Call& call, std::string_view base, std::string_view offset, DType type,
                             int64_t bytes) {
  ir::Element first = checked_registers(offset_element(call, base, offset), bytes, call.describe(base));
  if (first.buffer->type != type)
    throw mistake("{} must hold {}, but {} is {}", call.describe(base), type.name(), first.buffer->name,
                  first.buffer->type.name());
  return first;
}

void check_alignment(const ir::Element& element, int64_t bytes, const std::string& what) {
  if (is_misaligned(element, bytes))
    throw mistake("{} must be aligned to {} bytes, which element {} of {} is not", what, bytes,
                  ir::print(position_of(element)), element.buffer->name);
}

ir::Element shared_row(const Call& call, std::string_view parameter) {
  ir::Element row = to_element(call.in, call[parameter], call.describe(parameter));
  if (row.buffer->scope != Scope::Shared)
    throw mistake("{} must be in shared memory, which {} is not", call.describe(parameter), row.buffer->name);
  check_alignment(row, 16, call.describe(parameter));
  return row;
}

Value wmma_fragment(const Call& call) {
  const Value shape = call["shape"].as<Sequence>() != nullptr ? call["shape"] : make_tuple(call.in, {call["shape"]});
  const std::string& name = call.rest.result_name;
  return frontend::call(call.in, call.in.modules->embedded("wmma").find(call.in, "Fragment").value(),
                        {{name.empty() ? "fragment" : name, shape, call.value_or("dtype", "float32"), call["scope"]}});
}

void define_instructions(Library& library) {
  library.function("T.ptx_ldmatrix", "trans num src_access_ptr dst_access_ptr", load_matrix);
  library.function("T.ptx_stmatrix", "trans dst_access_ptr *values", store_matrix);
  library.function("T.mma_fill", "dtype local_size local_ptr offset", fill);
  library.function("T.mma_store", "dtype m n dst_ptr src_ptr src_offset dst_stride", store);
  library.function("T.ptx_cp_async_bulk", "dtype shared_ptr shared_offset global_ptr global_offset bytes barrier_id",
                   bulk_copy);
  define_embedded(library, "wmma",
                  "T.tvm_fill_fragment T.tvm_load_matrix_sync T.tvm_store_matrix_sync T.tvm_mma_sync T.tvm_bmma_sync");
  library.function("T.undef", "dtype?", [](Call& /*call*/) { return at_run_time(ir::constant(0)); });
  // For the modules of ../modules, which take a buffer, a region, an element and an address alike.
  library.property("Buffer.buffer PrimExpr.buffer address.buffer", buffer_of);
  library.function("address.indices_after", "self count", indices_after);
  library.property("Buffer.origin BufferRegion.origin", [](Call& call) {
    const ir::Region region = *as_region(call["self"]);
    return make_list(call.in, {region.origin.begin(), region.origin.end()});
  });
}

}  // namespace tilert::frontend
