#include <algorithm>

#include "passes/analysis/divergence.h"
#include "passes/analysis/tensor_memory.h"
#include "passes/build.h"
#include "passes/expand.h"
#include "passes/passes.h"

namespace tilert::passes {
namespace {

auto loops_for(const Context& context, const Stmt& stmt) { return is_private(context, stmt) ? serial_nest : parallel; }

/// Accesses to tensors are guarded wherever they are; a copy guards the varying dimensions of other buffers too.
Expr copy_guard(const Region& region, const Element& element) {
  Expr inside = boolean(true);
  if (region.buffer->scope == Scope::Global) return inside;
  for (size_t dim = 0; dim < region.extents.size(); ++dim) {
    if (!region.extents[dim].is_integer(1))
      inside = inside & is_within(element.indices[dim], region.buffer->shape[dim]);
  }
  return inside;
}

Block plain_gemm(Context& context, const Stmt& stmt) {
  const Gemm& gemm = *stmt.as<Gemm>();
  const auto over_c = [&](const std::function<Block(const Expr&, const Expr&)>& body) {
    return loops_for(context, stmt)(constants({gemm.m(), gemm.n()}),
                                    [&](const Indices& at) { return body(at[0], at[1]); });
  };
  const DType type = summation_type(gemm.c.buffer->type);
  const Scope scope = is_private(context, stmt) ? Scope::Local : Scope::Fragment;
  const BufferRef sums = context.temporary("sums", type, scope, {gemm.m(), gemm.n()}, stmt.location);

  Block result = over_c([&](const Expr& i, const Expr& j) -> Block {
    return {
        Store{{sums, {i, j}}, select(gemm.clear, constant(0, type), cast(load(matrix_element(gemm.c, i, j)), type))}};
  });
  append(result, serial(constant(gemm.k()), [&](const Expr& k) {
           return over_c([&](const Expr& i, const Expr& j) -> Block {
             const Expr a = cast(load(matrix_element(gemm.a, i, k, gemm.transpose_a)), type);
             const Expr b = cast(load(matrix_element(gemm.b, k, j, gemm.transpose_b)), type);
             return {Store{{sums, {i, j}}, multiply_add(a, b, ir::load(sums, {i, j}))}};
           });
         }));
  append(result, over_c([&](const Expr& i, const Expr& j) -> Block {
           return {Store{matrix_element(gemm.c, i, j), cast(ir::load(sums, {i, j}), gemm.c.buffer->type)}};
         }));
  return result;
}

/// For a Reduce that isolate_reductions has left on whole Local buffers.
Block private_reduce(const Reduce& reduce) {
  return serial_nest(reduce.to.extents, [&](Indices indices) {
    const Element to{reduce.to.buffer, indices};
    Block body{Store{to, identity_of(reduce)}};
    append(body, serial(reduce.from.extents[reduce.dim], [&](const Expr& step) -> Block {
             indices[reduce.dim] = step;
             const Expr value = reduction_input(reduce, ir::load(reduce.from.buffer, indices));
             return {Store{to, join_values(reduce, load(to), value)}};
           }));
    return body;
  });
}

void require_all_threads(Context& context, Block& block, const Divergence& divergence) {
  for (Stmt& stmt : block) {
    context.enter(stmt, [&](Block& inner) {
      const auto collective = std::ranges::find_if(inner, holds_tile_op);
      if (collective == inner.end()) return;
      if (stmt.is<Team>()) return require_all_threads(context, inner, Divergence(context));
      if (divergence.splits(stmt)) throw reached_by_some_threads(collective->location, stmt.location);
      require_all_threads(context, inner, divergence);
    });
  }
}

}  // namespace

bool is_private(const Context& context, const Stmt& stmt) {
  if (context.kernel.threads == 1) return false;
  const auto is_local = [](const Region& region) { return region.buffer->scope == Scope::Local; };
  if (const auto* copy = stmt.as<Copy>()) return is_local(copy->from) || is_local(copy->to);
  if (const auto* fill = stmt.as<Fill>()) return is_local(fill->to);
  if (const auto* gemm = stmt.as<Gemm>()) return is_local(gemm->c);
  return stmt.is<Reduce>() && is_local(stmt.as<Reduce>()->to);
}

Block expand_copy(const Context& context, const Stmt& stmt) {
  const Copy& copy = *stmt.as<Copy>();
  // Constant extents, on whichever side has them, let the loop take a layout.
  const Indices from_extents = varying_extents(copy.from);
  const Indices extents = as_integers(from_extents) ? from_extents : varying_extents(copy.to);
  return loops_for(context, stmt)(extents, [&](const Indices& indices) {
    const Element from = element_at(copy.from, indices);
    const Element to = element_at(copy.to, indices);
    const Expr value =
        cast(select(copy_guard(copy.from, from), load(from), constant(0, from.buffer->type)), to.buffer->type);
    return when(copy_guard(copy.to, to), {copy.atomic_add ? Stmt(Atomic{to, value}) : Stmt(Store{to, value})});
  });
}

Block expand_fill(const Context& context, const Stmt& stmt) {
  const Fill& fill = *stmt.as<Fill>();
  Block result;
  const Expr value = fill.value->reads_memory ? let(result, "value", fill.value) : fill.value;
  append(result, loops_for(context, stmt)(varying_extents(fill.to), [&](const Indices& indices) {
           const Element to = element_at(fill.to, indices);
           return when(copy_guard(fill.to, to), {Store{to, value}});
         }));
  return result;
}

DType summation_type(DType accumulator) {
  if (accumulator.bits() >= 32) return accumulator;
  return accumulator.is_float() ? kFloat32 : kInt32;
}

Expr multiply_add(const Expr& a, const Expr& b, const Expr& sum) {
  return sum.type().is_float() ? math(ExprKind::Fma, {a, b, sum}) : a * b + sum;
}

void expand_tile_ops(Context& context) {
  context.expand_each([&](Stmt stmt, Block& out) {
    const auto* gemm = stmt.as<Gemm>();
    const auto* copy = stmt.as<Copy>();
    if (copy != nullptr && !is_in_tensor_memory(copy->from) && !is_in_tensor_memory(copy->to)) {
      out = expand_copy(context, stmt);
    } else if (stmt.is<Fill>()) {
      out = expand_fill(context, stmt);
    } else if (gemm != nullptr && gemm->atom.empty()) {
      out = context.is_collapsed() && !context.options.plain ? vector_gemm(context, *gemm) : plain_gemm(context, stmt);
    } else if (stmt.is<Reduce>() && reduces_by_vectors(context, *stmt.as<Reduce>())) {
      out = vector_reduce(context, *stmt.as<Reduce>());
    } else if (stmt.is<Reduce>() && is_private(context, stmt)) {
      out = private_reduce(*stmt.as<Reduce>());
    } else {
      out.push_back(std::move(stmt));
    }
  });
  require_all_threads(context, context.kernel.body, Divergence(context));
}

}  // namespace tilert::passes
