#include "frontend/language/layout_objects.h"

#include <algorithm>

#include "frontend/language/language.h"
#include "frontend/language/layout_tables.h"
#include "frontend/limits.h"
#include "frontend/python/containers.h"
#include "frontend/python/operations.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "ir/printer.h"
#include "ir/walk.h"

namespace tilert::frontend {
namespace {

using Indices = Layout::Indices;
using enum ir::ExprKind;

Indices to_indices(Interpreter& in, const Value& value) {
  Indices indices;
  for (const Value& each : value.as<Sequence>() != nullptr ? iterate(in, value) : Values{value})
    indices.push_back(to_index(each, "an index of a layout"));
  return indices;
}

Value to_list(Interpreter& in, const Indices& indices) {
  Values values;
  std::ranges::transform(indices, std::back_inserter(values), from_expr);
  return make_list(in, std::move(values));
}

Value apply(Interpreter& in, const Value& function, const Indices& indices) {
  Values arguments(indices.begin(), indices.end());
  for (Value& argument : arguments) argument.simplified = true;
  return call(in, function, {std::move(arguments)});
}

/// How many values `physical` takes as `counters` run through `shape`.
ir::Expr span_of(const ir::Expr& physical, const Indices& counters, const Indices& shape) {
  if (physical.range().min < 0 || physical->reads_memory)
    throw mistake("an index of a layout cannot be negative or read memory, as {} may", ir::print(physical));
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    const ir::Var& index = counters[dim];
    if (shape[dim].as_integer() || !ir::depends_on(physical, index)) continue;
    const bool is_quotient =
        physical.is(FloorDiv) && ir::same(physical->operands[0], index) && physical->operands[1].as_integer() > 0;
    if (is_quotient || ir::same(physical, index)) return ir::substitute(physical, index, shape[dim] - 1) + 1;
    if (physical.range().max >= INT32_MAX / 2)
      throw unsupported("tilert cannot tell how far the index {} of this layout reaches", ir::print(physical));
  }
  return to_index(Int{physical.range().max} + 1, "the extent of a layout");
}

ir::Expr row_major(const Indices& indices, const Indices& shape) {
  ir::Expr position = ir::constant(0);
  for (size_t dim = 0; dim < shape.size(); ++dim)
    position = index_binary(Add, index_binary(Mul, position, shape[dim]), indices[dim]);
  return position;
}

ir::Expr thread_count(const Layout& fragment) {
  const Indices counters = fragment.counters();
  return span_of(fragment.thread(counters, ir::counter("replica", ir::constant(fragment.replicas))), counters,
                 fragment.shape);
}

/// A layout that is made from `old`, which the interpreter keeps alive. `inner` gives the indices into `old`.
Layout* derived(Interpreter& in, const Layout& old, Indices shape,
                const std::function<Indices(const Indices&)>& inner) {
  auto* made = in.make<Layout>();
  made->shape = std::move(shape);
  made->replicas = old.replicas;
  // A chain of layouts may double the size of an index at each link.
  const auto bounded = [&in, inner](const Indices& at) {
    Indices indices = inner(at);
    for (const ir::Expr& index : indices) in.account(index);
    return indices;
  };
  made->index = [&in, &old, bounded](const Indices& at) {
    const Interpreter::Step step(in);
    return old.map(bounded(at));
  };
  if (!old.thread) return made;
  made->thread = [&in, &old, bounded](const Indices& at, const ir::Expr& replica) {
    const Interpreter::Step step(in);
    return old.thread(bounded(at), replica);
  };
  return made;
}

/// Puts more physical indices before those of `layout`.
Layout* prefixed(Layout* layout, const std::function<Indices(const Indices&)>& prefix) {
  layout->index = [prefix, rest = layout->index](const Indices& at) {
    Indices indices = prefix(at);
    std::ranges::copy(rest(at), std::back_inserter(indices));
    return indices;
  };
  return layout;
}

const Layout& self(const Call& call) { return call.object<Layout>("self"); }

int64_t copies(const Value& given) {
  const int64_t count = to_integer(given, "a number of copies");
  if (count < 1 || count > limits::kThreads) raise("ValueError", "a layout cannot have {} copies", count);
  return count;
}

Layout* tiled(Interpreter& in, const Layout& old, const std::vector<int64_t>& repeats) {
  if (repeats.size() != old.shape.size()) raise("ValueError", "this layout has {} dimensions", old.shape.size());
  Indices shape = old.shape;
  for (size_t dim = 0; dim < shape.size(); ++dim) shape[dim] = shape[dim] * repeats[dim];
  return derived(in, old, shape, [&old](Indices at) {
    for (size_t dim = 0; dim < at.size(); ++dim) at[dim] = index_binary(FloorMod, at[dim], old.shape[dim]);
    return at;
  });
}

Value repeat_layout(Call& call) {
  const Layout& old = self(call);
  const size_t dim = position_in(call["dim"], old.shape.size());
  std::vector<int64_t> repeats(old.shape.size(), 1);
  repeats[dim] = copies(call["factor"]);
  if (repeats[dim] == 1) return call["self"];
  return prefixed(tiled(call.in, old, repeats),
                  [&old, dim](const Indices& at) { return Indices{index_binary(FloorDiv, at[dim], old.shape[dim])}; });
}

Value repeat_fragment(Call& call) {
  const Layout& old = self(call);
  std::vector<int64_t> repeats;
  std::ranges::transform(call.items("repeats"), std::back_inserter(repeats), copies);
  Layout* made = tiled(call.in, old, repeats);
  const auto copy_of = [&old, repeats, last_first = call.flag("lower_dim_first", true)](Indices at) {
    Indices counts = ir::constants(repeats);
    for (size_t dim = 0; dim < at.size(); ++dim) at[dim] = index_binary(FloorDiv, at[dim], old.shape[dim]);
    return last_first ? row_major(at, counts) : row_major({at.rbegin(), at.rend()}, {counts.rbegin(), counts.rend()});
  };
  if (call.flag("repeat_on_thread", false)) {
    made->thread = [&old, copy_of, inner = made->thread](const Indices& at, const ir::Expr& replica) {
      return index_binary(Add, inner(at, replica), index_binary(Mul, copy_of(at), thread_count(old)));
    };
  } else {
    made->index = [&old, copy_of, inner = made->index](const Indices& at) {
      return Indices{index_binary(Add, inner(at).at(0), index_binary(Mul, copy_of(at), old.physical_shape().at(0)))};
    };
  }
  return made;
}

Value replicate(Call& call) {
  const Layout& old = self(call);
  Layout* made = derived(call.in, old, old.shape, std::identity());
  made->replicas = copies(old.replicas * copies(call["replicate"]));
  made->thread = [&old, inner = made->thread](const Indices& at, const ir::Expr& replica) {
    return index_binary(Add, inner(at, replica % old.replicas),
                        index_binary(Mul, replica / old.replicas, thread_count(old)));
  };
  return made;
}

Value expand(Call& call) {
  const Layout& old = self(call);
  Indices shape = to_indices(call.in, call["leading_shape"]);
  const int64_t added = std::ssize(shape);
  shape.insert(shape.end(), old.shape.begin(), old.shape.end());
  const auto trailing = [added](const Indices& at) { return Indices(at.begin() + added, at.end()); };
  return prefixed(derived(call.in, old, to_shape(call.in, to_list(call.in, shape), "a layout"), trailing),
                  [added](const Indices& at) { return Indices(at.begin(), at.begin() + added); });
}

Value reshape(Call& call) {
  const Layout& old = self(call);
  const Indices shape = to_shape(call.in, call["shape"], call.describe("shape"));
  if (constant_factor(shape) != constant_factor(old.shape))
    raise("ValueError", "a layout of {} cannot become one of {}", spell_shape(old.shape), spell_shape(shape));
  return derived(call.in, old, shape, [&old, shape](const Indices& at) {
    Indices inner = old.shape;
    ir::Expr rest = row_major(at, shape);
    for (size_t dim = inner.size(); dim-- > 0; rest = index_binary(FloorDiv, rest, old.shape[dim]))
      inner[dim] = index_binary(FloorMod, rest, old.shape[dim]);
    return inner;
  });
}

Value make_fragment(Call& call) {
  if (!call.has("forward_fn") && !call.has("forward_thread_fn"))
    raise("TypeError", "{} needs forward_fn or forward_thread_fn", call.name);
  Interpreter& in = call.in;
  auto* made = in.make<Layout>(layout_from(in, to_shape(in, call["shape"], "a layout"), call["forward_index_fn"]));
  made->replicas = copies(call.value_or("replicate", 1));
  const auto results = [&in, made, function = call.value_or("forward_fn", call["forward_thread_fn"])](
                           Indices at, const ir::Expr& replica) {
    if (made->replicas > 1) at.push_back(replica);
    const Value result = apply(in, function, at);
    return result.as<Sequence>() != nullptr && truth(in, result) ? iterate(in, result) : Values{result};
  };
  made->thread = [results](const Indices& at, const ir::Expr& replica) {
    return to_index(results(at, replica).front(), "the thread of a fragment's element");
  };
  if (call.has("forward_fn"))
    made->index = [&in, results](const Indices& at) { return to_indices(in, results(at, ir::constant(0)).back()); };
  return made;
}

Value thread_of(Call& call) {
  const Indices at = to_indices(call.in, call["indices"]);
  if (at.size() != self(call).shape.size())
    raise("IndexError", "this layout needs {} indices", self(call).shape.size());
  return to_list(call.in, {self(call).thread(at, ir::constant(0))});
}

Value inverse(Call& call) {
  const Layout& layout = self(call);
  auto* result = call.in.make<Layout>();
  result->shape = layout.physical_shape();
  const auto logical = layout.thread || !ir::as_integers(layout.shape) ? nullptr : invert(call.in, layout);
  if (!logical) return result;
  result->index = [logical, shape = result->shape](const Layout::Indices& at) {
    ir::Expr offset = ir::constant(0);
    for (size_t dim = 0; dim < at.size(); ++dim)
      offset = offset * ir::cast(shape[dim], kInt32) + ir::cast(at[dim], kInt32);
    return logical(offset);
  };
  return result;
}

Value is_equal(Call& call) {
  const Layout& a = self(call);
  const Layout& b = call.object<Layout>("other", "a layout");
  if (!std::ranges::equal(a.shape, b.shape, ir::same) || a.replicas != b.replicas || !a.thread != !b.thread)
    return false;
  const Indices at = a.counters();
  const ir::Var replica = ir::counter("replica", ir::constant(a.replicas));
  return std::ranges::equal(a.map(at), b.map(at), ir::same) &&
         (!a.thread || ir::same(a.thread(at, replica), b.thread(at, replica)));
}

void define_methods(Library& library) {
  const auto method = [&](std::string_view name, std::string_view signature, const Native::Body& body) {
    library.function(format("Layout.{0} Fragment.{0}", name), signature, body);
  };
  method("get_input_shape", "self", [](Call& call) { return to_list(call.in, self(call).shape); });
  method("get_output_shape", "self", [](Call& call) { return to_list(call.in, self(call).physical_shape()); });
  method("map_forward_index", "self indices",
         [](Call& call) { return to_list(call.in, self(call).map(to_indices(call.in, call["indices"]))); });
  method("expand", "self leading_shape", expand);
  method("reshape", "self shape", reshape);
  method("is_equal", "self other", is_equal);
  method("inverse", "self", inverse);
  library.function("Layout.repeat", "self dim factor", repeat_layout);
  library.function("Fragment.repeat", "self repeats repeat_on_thread? lower_dim_first?", repeat_fragment);
  library.function("Fragment.replicate", "self replicate", replicate);
  library.function("Fragment.condense_rep_var", "self", [](Call& call) { return call["self"]; });
  library.function("Fragment.map_forward_thread", "self indices", thread_of);
  library.function("Fragment.get_thread_size", "self", [](Call& call) { return from_expr(thread_count(self(call))); });
}

Value fragment_8x8(Call& call, size_t row) {
  auto* made = call.in.make<Layout>();
  made->shape = ir::constants({8, 8});
  made->index = [row](const Indices& at) { return Indices{at[1 - row] % 2}; };
  made->thread = [row](const Indices& at, const ir::Expr& /*replica*/) {
    return index_binary(Add, at[row] * 4, at[1 - row] / 2);
  };
  return made;
}

Value linear_layout(Call& call) {
  auto* made = call.in.make<Layout>();
  made->shape = to_region(call.in, call["buffer"], call.describe("buffer")).buffer->shape;
  made->index = [made](const Indices& at) { return Indices{row_major(at, made->shape)}; };
  return made;
}

Value replicated_fragment(Call& call) {
  auto* made = linear_layout(call).as<Layout>();
  made->replicas = copies(call["threads"]);
  made->thread = [](const Indices& /*at*/, const ir::Expr& replica) { return replica; };
  return made;
}

}  // namespace

Indices Layout::counters() const {
  Indices indices;
  for (const ir::Expr& extent : shape) indices.push_back(ir::counter(format("i{}", indices.size()), extent));
  return indices;
}

Indices Layout::map(const Indices& logical) const {
  if (logical.size() != shape.size())
    raise("IndexError", "a layout of the shape {} cannot map {} indices", spell_shape(shape), logical.size());
  Indices physical = index ? index(logical) : Indices();
  if (physical.empty())
    throw unsupported("to tilert this layout is only a hint, so it has no indices")
        .note("spell it out as T.Layout(shape, function)");
  return physical;
}

Indices Layout::physical_shape() const {
  const Indices at = counters();
  Indices spans = map(at);
  for (ir::Expr& span : spans) span = span_of(span, at, shape);
  return spans;
}

Value Layout::call(Interpreter& in, Arguments arguments) {
  return to_list(in, map(to_indices(in, make_list(in, std::move(arguments.positional)))));
}

Layout layout_from(Interpreter& in, Indices shape, const Value& function) {
  Layout layout;
  layout.shape = std::move(shape);
  if (!function.is_none())
    layout.index = [&in, function](const Indices& at) { return to_indices(in, apply(in, function, at)); };
  return layout;
}

void define_layout_objects(Library& library) {
  library.function("T.Layout tilelang.Layout", "shape forward_fn", [](Call& call) {
    return call.in.make<Layout>(layout_from(call.in, to_shape(call.in, call["shape"], "a layout"), call["forward_fn"]));
  });
  library.function("T.Fragment tilelang.Fragment", "shape forward_fn? forward_thread_fn? replicate? forward_index_fn?",
                   make_fragment);
  define_embedded(library, "swizzle",
                  "tilelang.make_swizzled_layout tilelang.make_wgmma_swizzled_layout "
                  "tilelang.make_volta_swizzled_layout tilelang.make_tcgen05mma_swizzled_layout "
                  "tilelang.make_full_bank_swizzled_layout tilelang.make_half_bank_swizzled_layout "
                  "tilelang.make_quarter_bank_swizzled_layout");
  define_embedded(library, "mma_layout", "tilelang.make_mma_swizzle_layout");
  library.function("tilelang.make_linear_layout", "buffer", linear_layout);
  library.function("tilelang.make_fully_replicated_layout_fragment", "buffer threads", replicated_fragment);
  library.function("tilelang.make_gemm_fragment_8x8", "", [](Call& call) { return fragment_8x8(call, 0); });
  library.function("tilelang.make_gemm_fragment_8x8_transposed", "", [](Call& call) { return fragment_8x8(call, 1); });
  define_methods(library);
}

}  // namespace tilert::frontend
