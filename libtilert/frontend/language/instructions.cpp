// Single instructions on a warp's registers, for kernels that do their own tiling.

#include "frontend/language/instructions.h"

#include <algorithm>
#include <map>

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

int64_t checked_count(const Call& call, int64_t count) {
  if (count != 1 && count != 2 && count != 4) throw mistake("{} moves 1, 2 or 4 matrices, not {}", call.name, count);
  return count;
}

Value load_matrix(Call& call) {
  const int64_t count = checked_count(call, call.integer("num"));
  const ir::Element to = to_element(call.in, call["dst_access_ptr"], call.describe("dst_access_ptr"));
  check_registers(call.in, to, 4 * count, call.describe("dst_access_ptr"));
  const ir::Element row = shared_row(call, "src_access_ptr", 8 * count);
  emit_for_threads(call, kWarpThreads, ir::LoadMatrix{to, row, count, call.flag("trans", false)});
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
  const ir::Element row = shared_row(call, "dst_access_ptr", 8 * count);
  emit_for_threads(call, kWarpThreads,
                   ir::StoreMatrix{{words, {ir::constant(0)}}, row, count, call.flag("trans", false)});
  return {};
}

Value fill(Call& call) {
  const ir::Element first = offset_element(call, "local_ptr", "offset");
  const int64_t count = integer_within(call, "local_size", 1, INT16_MAX);
  check_registers(call.in, first, first.buffer->type.bytes_of(count), call.describe("local_ptr"));
  check_dtype(call, first);
  call.in.builder().for_each({ir::constant(count)}, [&](const Indices& at) {
    store_element(call.in, element_after(call.in, first, at[0]), 0);
  });
  return {};
}

/// Two accumulators side by side.
Value store(Call& call) {
  if (call.integer("m") != 16 || call.integer("n") != 16) throw unsupported("{} writes tiles of 16 by 16", call.name);
  const ir::Element from = offset_element(call, "src_ptr", "src_offset");
  check_registers(call.in, from, from.buffer->type.bytes_of(8), call.describe("src_ptr"));
  check_dtype(call, from);
  const ir::Expr lane = call.in.builder().kernel().thread_index % kWarpThreads;
  store_accumulator(call, from, 8, [&](const ir::Expr& slot, const ir::Expr& stride) {
    return (slot / 2 % 2 * 8 + lane / 4) * stride + (slot / 4 * 8 + lane % 4 * 2 + slot % 2);
  });
  return {};
}

Value bulk_copy(Call& call) {
  const ir::BulkCopy op{offset_element(call, "global_ptr", "global_offset"),
                        offset_element(call, "shared_ptr", "shared_offset"), int32_argument(call, "bytes"),
                        mbarrier_argument(call, "barrier_id")};
  check_global_to_shared(call, op.from, op.to);
  check_dtype(call, op.to);
  if (op.bytes.range().max < 0 || (op.bytes % 16).range().min > 0)
    throw mistake("{} must be a multiple of 16, not {}", call.describe("bytes"), ir::print(op.bytes));
  check_own_alignment(call.in, op.from, 16, call.describe("global_ptr"));
  check_own_alignment(call.in, op.to, 16, call.describe("shared_ptr"));
  check_inside(call.in, op.to, std::max<int64_t>(op.bytes.range().min, 0), call.describe("shared_ptr"));
  call.in.builder().emit(op);
  return {};
}

}  // namespace

void check_registers(Interpreter& in, const ir::Element& first, int64_t bytes, const std::string& what) {
  const ir::Buffer& buffer = *first.buffer;
  if (buffer.scope != Scope::Local)
    throw mistake("{} must be an array made by T.alloc_local, which {} is not", what, buffer.name);
  check_inside(in, first, bytes, what);
  const int64_t packed = 32 / buffer.type.bits();
  if (packed > 1 && buffer.strides.empty() && (position_of(first) % packed).range().min > 0)
    throw mistake("{} must begin at a whole register, not at element {} of {}", what, ir::print(position_of(first)),
                  buffer.name);
}

DType abbreviated_type(const Call& call, std::string_view parameter) {
  static const std::map<std::string, DType> kAbbreviations{
      {"fp16", kFloat16},    {"bf16", kBFloat16},   {"fp32", kFloat32}, {"tf32", kFloat32}, {"e4m3", kFloat8E4M3},
      {"e5m2", kFloat8E5M2}, {"e2m1", kFloat4E2M1}, {"fp64", kFloat64}, {"u4", kUInt4},     {"s4", kInt4},
      {"u8", kUInt8},        {"s8", kInt8},         {"s32", kInt32}};
  const auto found = kAbbreviations.find(call.text(parameter));
  return found != kAbbreviations.end() ? found->second
                                       : to_device_dtype(call.in, call[parameter], call.describe(parameter));
}

ir::Element register_operand(const Call& call, std::string_view base, std::string_view offset, DType type,
                             int64_t bytes) {
  ir::Element first = offset_element(call, base, offset);
  check_registers(call.in, first, bytes, call.describe(base));
  if (first.buffer->type != type)
    throw mistake("{} must hold {}, but {} is {}", call.describe(base), type.name(), first.buffer->name,
                  first.buffer->type.name());
  return first;
}

ir::Element integer_operand(const Call& call, std::string_view base, std::string_view offset, int64_t bytes) {
  ir::Element first = offset_element(call, base, offset);
  check_registers(call.in, first, bytes, call.describe(base));
  if (!first.buffer->type.is_integer())
    throw mistake("{} must hold integers, but {} is {}", call.describe(base), first.buffer->name,
                  first.buffer->type.name());
  return first;
}

ir::Element shared_row(const Call& call, std::string_view parameter, int64_t lanes) {
  ir::Element row = to_element(call.in, call[parameter], call.describe(parameter));
  if (row.buffer->scope != Scope::Shared)
    throw mistake("{} must be in shared memory, which {} is not", call.describe(parameter), row.buffer->name);
  check_alignment(call.in, row, 16, call.describe(parameter), lanes);
  check_inside(call.in, row, 16, call.describe(parameter));
  return row;
}

void check_dtype(const Call& call, const ir::Element& operand, int64_t lanes) {
  const std::string name = call.text("dtype", "");
  if (name.empty() || name == "void" || name == "handle") return;
  const DType given = abbreviated_type(call, "dtype");
  const DType type = operand.buffer->type;
  if (given != type && given != type.with_lanes(lanes))
    throw mistake("{} is {}, but {} holds {}", call.describe("dtype"), name, operand.buffer->name, type.name());
}

void check_global_to_shared(const Call& call, const ir::Element& from, const ir::Element& to) {
  if (from.buffer->scope != Scope::Global || to.buffer->scope != Scope::Shared || from.buffer->type != to.buffer->type)
    throw mistake("{} moves elements of one type from global to shared memory", call.name);
}

void emit_for_threads(const Call& call, int64_t threads, ir::Stmt op) {
  Builder& builder = call.in.builder();
  if (builder.kernel().threads < threads)
    throw mistake("{} needs {} threads, and the block has {}", call.name, threads, builder.kernel().threads);
  builder.emit_collective(std::move(op), call.name);
}

void store_accumulator(const Call& call, const ir::Element& from, int64_t slots, const SlotPlace& place) {
  Builder& builder = call.in.builder();
  const ir::Element to = to_element(call.in, call["dst_ptr"], call.describe("dst_ptr"));
  if (to.buffer->scope != Scope::Global && to.buffer->scope != Scope::Shared)
    throw mistake("{} must be in global or shared memory, which {} is not", call.describe("dst_ptr"), to.buffer->name);
  const ir::Expr stride = builder.snapshot(int32_argument(call, "dst_stride"));
  builder.for_each({ir::constant(slots)}, [&](const Indices& slot) {
    store_after(call.in, to, place(slot[0], stride), load(element_after(call.in, from, slot[0])));
  });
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
}

}  // namespace tilert::frontend
