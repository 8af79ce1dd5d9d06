#include <cmath>

#include "frontend/language/language.h"
#include "frontend/language/regions.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "ir/tile_ops.h"

namespace tilert::frontend {
namespace {

using ir::Combine;

struct Reduction {
  std::string name;
  Combine combine;
  bool absolute = false;
};

const std::vector<Reduction> kReductions{
    {"sum", Combine::Add},          {"max", Combine::Max},    {"min", Combine::Min},  {"abssum", Combine::Add, true},
    {"absmax", Combine::Max, true}, {"bitand", Combine::And}, {"bitor", Combine::Or}, {"bitxor", Combine::Xor}};

const Reduction& reduction_named(const Call& call, std::string_view parameter) {
  std::vector<std::string> names;
  for (const Reduction& each : kReductions) names.push_back(each.name);
  return kReductions[call.choice(parameter, names)];
}

/// `region` with only the element at `index` along `dim`.
ir::Region layer(ir::Region region, int64_t dim, const ir::Expr& index) {
  region.origin[dim] = index_binary(ir::ExprKind::Add, region.origin[dim], index);
  region.extents[dim] = ir::constant(1);
  return region;
}

void reduce_in_each_thread(const Call& call, const ir::Reduce& op) {
  Builder& builder = call.in.builder();
  builder.for_each(without_ones(op.to.extents), [&](const Indices& at) {
    builder.for_each({op.from.extents[op.dim]}, [&](const Indices& step) {
      ir::Expr value = ir::cast(load_at(layer(op.from, op.dim, step[0]), at), op.to.buffer->type);
      if (op.absolute) value = ir::math(ir::ExprKind::Abs, {value});
      const ir::Expr old = load_at(op.to, at);
      ir::Expr result = joined(op.combine, old, value);
      if (op.propagate_nan) result = ir::select(ir::equal(old, old) & ir::equal(value, value), result, old + value);
      store_element(call.in, element_at(op.to, at),
                    op.clear ? ir::select(ir::equal(step[0], 0), value, result) : result);
    });
  });
}

Value reduce(Call& call, const Reduction& reduction) {
  ir::Reduce op{to_region(call.in, call["buffer"], call.describe("buffer")),
                to_region(call.in, call["out"], call.describe("out"))};
  check_lanes(*op.from.buffer, *op.to.buffer);
  std::vector<int64_t> kept = tile_extents(op.from, call.describe("buffer"));
  const std::vector<int64_t> given = tile_extents(op.to, call.describe("out"));
  op.dim = axis_of(call, op.from, -1);
  kept[op.dim] = 1;
  if (given != kept && kept.size() > 1) kept.erase(kept.begin() + op.dim);
  if (given != kept)
    throw mistake("reducing axis {} of {} gives the shape {}, not that of {}", op.dim, spell(op.from),
                  spell_shape(ir::constants(kept)), spell(op.to));
  const DType type = op.to.buffer->type;
  if (reduction.combine >= Combine::And && type.is_float())
    throw mistake("{} works on integers, but {} is {}", call.name, op.to.buffer->name, type.name());
  op.combine = reduction.combine;
  op.absolute = reduction.absolute;
  op.clear = call.flag("clear", true);
  op.propagate_nan = call.flag("nan_propagate", false) && type.is_float() && op.combine != Combine::Add;
  if (is_local(op.from) != is_local(op.to))
    throw mistake("{} works on two local buffers, or on fragments and shared tiles, but not on a mix", call.name);
  is_local(op.from) ? reduce_in_each_thread(call, op) : call.in.builder().emit_collective(op, call.name);
  return {};
}

Native::Body quantifier(Combine combine) {
  return [combine](Call& call) {
    const ir::Region region = to_region(call.in, call["buffer"], call.describe("buffer"));
    const std::optional<std::vector<int64_t>> extents = ir::as_integers(without_ones(region.extents));
    if (!extents) throw mistake("{} needs a constant shape, not {}", call.name, spell(region));
    if (region.buffer->type.lanes > 1) throw mistake("{} takes scalars, not {}", call.name, region.buffer->type.name());
    Builder& builder = call.in.builder();
    const ir::Element result{builder.allocate({"result", kBool, ir::Scope::Local, {ir::constant(1)}}),
                             {ir::constant(0)}};
    const ir::Expr so_far = ir::load(result.buffer, result.indices);
    store_element(call.in, result, combine == Combine::And);
    builder.for_each(ir::constants(*extents), [&](const Indices& at) {
      store_element(call.in, result, joined(combine, so_far, ir::cast(load_at(region, at), kBool)));
    });
    return builder.snapshot(so_far);
  };
}

}  // namespace

void define_reductions(Library& library) {
  for (const Reduction& reduction : kReductions) {
    library.function("T.reduce_" + reduction.name, "buffer out dim? clear? batch? nan_propagate? annotations?",
                     [&reduction](Call& call) { return reduce(call, reduction); });
  }
  library.function("T.reduce", "buffer out reduce_type dim clear batch? nan_propagate? annotations?",
                   [](Call& call) { return reduce(call, reduction_named(call, "reduce_type")); });
  library.function("T.any_of", "buffer", quantifier(Combine::Or));
  library.function("T.all_of", "buffer", quantifier(Combine::And));
}

}  // namespace tilert::frontend
