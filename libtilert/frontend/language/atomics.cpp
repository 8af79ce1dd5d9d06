#include "frontend/language/language.h"
#include "frontend/language/layout_tables.h"
#include "frontend/language/regions.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "ir/tile_ops.h"

namespace tilert::frontend {
namespace {

using ir::Combine;
using ir::MemoryOrder;

MemoryOrder order_of(const Call& call, MemoryOrder fallback = MemoryOrder::Relaxed) {
  if (!call.has("memory_order")) return fallback;
  const size_t index = call.choice("memory_order", {"relaxed", "acquire", "release", "acq_rel", "seq_cst", "consume"});
  return index < ir::kMemoryOrderNames.size() ? static_cast<MemoryOrder>(index) : MemoryOrder::Acquire;
}

void check_destination(const Call& call, const ir::Buffer& buffer, Combine combine) {
  if (buffer.scope != ir::Scope::Global && buffer.scope != ir::Scope::Shared)
    throw mistake("{} works on global or shared memory, but {} is in registers", call.name, buffer.name)
        .note("use a plain assignment, or a reduction");
  if (buffer.type.scalar_bits() <= 8 || (combine >= Combine::And && buffer.type.is_float()))
    throw mistake("{} does not work on {}, which is {}", call.name, buffer.name, buffer.type.name());
}

/// Gives the previous value, if the call asks for it.
Value emit_atomic(const Call& call, const ir::Element& to, const Value& value, Combine combine) {
  check_destination(call, *to.buffer, combine);
  ir::Atomic op{to, to_expr(value, to.buffer->type, call.describe("value")), combine, order_of(call)};
  if (call.flag("return_prev", false)) op.previous = ir::variable("previous", to.buffer->type);
  call.in.builder().emit(op);
  return op.previous ? op.previous : Value();
}

Value atomic(Call& call, Combine combine) {
  const std::optional<ir::Region> whole = as_region(call["dst"]);
  if (!whole && !as_region(call["value"]))
    return emit_atomic(call, to_element(call.in, call["dst"], call.describe("dst")), call["value"], combine);
  if (call.flag("return_prev", false)) throw mistake("return_prev works only on single elements");
  if (!as_region(call["value"]) && !as_element(call.in, call["value"])) {
    for_all(call, without_ones(whole->extents), false,
            [&](const Indices& at) { emit_atomic(call, element_at(*whole, at), call["value"], combine); });
    return {};
  }
  const auto [from, to] = pair_up(call, "value", "dst");
  check_destination(call, *to.buffer, combine);
  if (combine == Combine::Add && order_of(call) == MemoryOrder::Relaxed && !is_local(from)) {
    call.in.builder().emit_collective(ir::Copy{from, to, true}, call.name);
  } else {
    for_all(call, without_ones(from.extents), is_local(from),
            [&](const Indices& at) { emit_atomic(call, element_at(to, at), load_at(from, at), combine); });
  }
  return {};
}

/// The hardware's vector atomics, too, are atomic only element by element.
Value add_neighbours(Call& call, int count) {
  const ir::Element to = to_element(call.in, call["dst"], call.describe("dst"));
  const ir::Element from = to_element(call.in, call["value"], call.describe("value"));
  const auto moved = [&](ir::Element element, const ir::Expr& step) {
    if (const auto permuted = neighbours_in_memory(call.in, element, count)) return permuted(step);
    element.indices.back() = index_binary(ir::ExprKind::Add, element.indices.back(), step);
    return element;
  };
  const auto add = [&](const ir::Expr& lane) {
    return emit_atomic(call, moved(to, lane), load(moved(from, lane)), Combine::Add);
  };
  if (!call.flag("return_prev", false)) {
    call.in.builder().for_each({ir::constant(count)}, [&](const Indices& at) { add(at[0]); }, true);
    return {};
  }
  std::vector<ir::Expr> previous;
  for (int lane = 0; lane < count; ++lane) previous.push_back(*add(ir::constant(lane)).expr());
  return ir::pack(std::move(previous));
}

}  // namespace

void define_atomics(Library& library) {
  const std::map<std::string, Combine> combines{
      {"add", Combine::Add}, {"max", Combine::Max}, {"min", Combine::Min}, {"or", Combine::Or}};
  for (const auto& [name, combine] : combines) {
    library.function("T.atomic_" + name, "dst value memory_order? return_prev? use_tma? annotations?",
                     [combine](Call& call) { return atomic(call, combine); });
  }
  library.function("T.atomic_addx2", "dst value return_prev?", [](Call& call) { return add_neighbours(call, 2); });
  library.function("T.atomic_addx4", "dst value return_prev?", [](Call& call) { return add_neighbours(call, 4); });
}

}  // namespace tilert::frontend
