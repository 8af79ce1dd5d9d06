// Tensors, allocations and views.

#include <algorithm>

#include "frontend/language/instructions.h"
#include "frontend/language/language.h"
#include "frontend/limits.h"
#include "frontend/python/containers.h"
#include "frontend/python/operations.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "frontend/trace/builder.h"
#include "frontend/trace/definitions.h"
#include "frontend/trace/dtypes.h"
#include "frontend/trace/views.h"

namespace tilert::frontend {
namespace {

using ir::Scope;

const std::vector<std::pair<std::string, Scope>> kScopes{{"global", Scope::Global}, {"shared.dyn", Scope::Shared},
                                                         {"shared", Scope::Shared}, {"local.fragment", Scope::Fragment},
                                                         {"local", Scope::Local},   {"local.var", Scope::Local}};

Scope scope_of(const Call& call, Scope fallback) {
  if (!call.has("scope")) return fallback;
  const std::string name = call.text("scope");
  const auto found = std::ranges::find(kScopes, name, &std::pair<std::string, Scope>::first);
  if (found == kScopes.end())
    throw unsupported("tilert has no scope '{}'", name).note("it has {}", join(kScopes, ", ", [](const auto& each) {
                                                               return each.first;
                                                             }));
  return found->second;
}

std::string name_of_result(const Call& call, const char* fallback) {
  return call.rest.result_name.empty() ? fallback : call.rest.result_name;
}

ir::Buffer describe_buffer(const Call& call, const Value& shape, const Value& dtype, Scope scope) {
  ir::Buffer buffer{.name = name_of_result(call, "buffer"),
                    .type = to_device_dtype(call.in, dtype, call.describe("dtype")),
                    .scope = scope_of(call, scope),
                    .shape = to_shape(call.in, shape, call.describe("shape")),
                    .location = call.in.location};
  if (constant_factor(buffer.shape) > limits::kTensorElements)
    throw mistake("no memory holds a tensor of the shape {}", spell_shape(buffer.shape));
  if (call.has("strides")) {
    buffer.strides = to_shape(call.in, call["strides"], call.describe("strides"));
    if (buffer.strides.size() != buffer.shape.size())
      throw mistake("the shape {} and the strides {} differ in length", spell_shape(buffer.shape),
                    spell_shape(buffer.strides));
  }
  return buffer;
}

void require_tile_shape(const ir::Buffer& buffer) {
  if (buffer.scope == Scope::Global) return;
  if (!buffer.constant_shape())
    throw mistake("the sizes of a tile must be compile-time constants, but {} has the shape {}", buffer.name,
                  spell_shape(buffer.shape))
        .note("allocate a tile of a constant size, and loop over the run-time extent");
  if (constant_factor(buffer.shape) == 0)
    throw mistake("{} has no elements: its shape is {}", buffer.name, spell_shape(buffer.shape));
  if (constant_factor(buffer.shape) > limits::kTileElements)
    throw Error(ErrorCode::DoesNotFit,
                format("no block has room for {} of the shape {}", buffer.name, spell_shape(buffer.shape)))
        .note("no tile may have more than {} elements", limits::kTileElements);
}

/// `shown` as it is called and stored if it is a view of `source`.
ir::Buffer as_view(const Call& call, const ir::Buffer& source, ir::Buffer shown) {
  shown.name = name_of_result(call, source.name.c_str());
  shown.scope = source.scope;
  require_tile_shape(shown);
  return shown;
}

Value tensor_over(const Call& call, const Value& memory) {
  ir::Buffer tensor = describe_buffer(call, call["shape"], call.value_or("dtype", "float32"), Scope::Global);
  Builder& builder = call.in.builder();
  if (const auto* source = memory.as<BufferValue>())
    return call.in.make<BufferValue>(view_of_memory(builder, source->buffer, as_view(call, *source->buffer, tensor)));
  const auto* pointer = memory.as<Pointer>();
  if (pointer != nullptr) {
    tensor.name = pointer->name;
    return call.in.make<BufferValue>(builder.give_shape(std::move(tensor)));
  }
  if (memory.expr() == nullptr || !memory.expr()->type().is_integer() || memory.expr()->type().bits() != 64)
    wrong_type(memory, format("the address given to {}", call.name), "a T.ptr or a 64-bit integer");
  return call.in.make<BufferValue>(builder.place(std::move(tensor), ir::cast(*memory.expr(), kInt64)));
}

Native::Body tensor_type(Scope scope) {
  return [scope](Call& call) -> Value {
    if (call.has("data")) return tensor_over(call, call["data"]);
    return call.in.make<TensorType>(describe_buffer(call, call["shape"], call.value_or("dtype", "float32"), scope));
  };
}

Native::Body allocation(Scope scope) {
  return [scope](Call& call) -> Value {
    if (call.text("scope", "").starts_with("wmma.")) return wmma_fragment(call);
    const bool in_kernel = call.in.builder().in_kernel();
    ir::Buffer buffer = describe_buffer(call, call["shape"], call.value_or("dtype", "float32"), scope);
    if (call.name == "T.alloc_buffer" && in_kernel && buffer.scope == Scope::Global)
      throw mistake("T.alloc_buffer inside a kernel needs a scope, such as \"shared\" or \"local\"");
    require_tile_shape(buffer);
    return call.in.make<BufferValue>(call.in.builder().allocate(std::move(buffer)));
  };
}

Value alloc_var(Call& call) {
  Builder& builder = call.in.builder();
  const DType type = to_device_dtype(call.in, call["dtype"], call.describe("dtype"));
  const ir::BufferRef buffer =
      builder.allocate({name_of_result(call, "variable"), type, Scope::Local, {ir::constant(1)}});
  builder.variables.insert(buffer);
  auto* variable = call.in.make<Reference>(ir::Element{buffer, {ir::constant(0)}});
  store_element(call.in, variable->element, call["init"].text() != nullptr ? 0 : call.value_or("init", 0));
  return variable;
}

Value empty(Call& call) {
  Builder& builder = call.in.builder();
  if (!builder.is_eager) throw mistake("T.empty belongs in a @tilelang.jit function whose own body is the kernel");
  Values extents = call.rest.positional;
  Value dtype = call.value_or("dtype", "float32");
  if (!extents.empty() && !is_scalar(extents.back()) && extents.back().as<Sequence>() == nullptr) {
    dtype = extents.back();
    extents.pop_back();
  }
  const Value shape = call.value_or("shape", extents.size() == 1 ? extents[0] : make_tuple(call.in, extents));
  if (call.rest.result_name.empty()) throw mistake("the result of T.empty must be assigned to a name");
  const ir::BufferRef tensor = ir::make_buffer(describe_buffer(call, shape, dtype, Scope::Global));
  builder.add_parameter({.tensor = tensor, .is_output = true});
  return call.in.make<BufferValue>(tensor);
}

Value view(Call& call) {
  const ir::BufferRef source = call.object<BufferValue>("src", "a buffer").buffer;
  const Value shape = call.value_or("shape", get_attribute(call.in, call["src"], "shape"));
  const ir::Buffer shown = describe_buffer(call, shape, call.value_or("dtype", source->type.name()), source->scope);
  return call.in.make<BufferValue>(view_of_elements(call.in.builder(), source, as_view(call, *source, shown)));
}

/// Despite its name, it says that the tensors may share memory.
Value annotate_restrict_buffers(Call& call) {
  Builder& builder = call.in.builder();
  for (const Value& each : call.rest.positional) {
    const ir::BufferRef tensor =
        ir::storage_of(to_region(call.in, each, format("an argument of {}", call.name)).buffer);
    if (std::ranges::count(builder.program.parameters, tensor, &ir::Parameter::tensor) > 0)
      builder.overlapping.push_back(tensor);
  }
  return {};
}

Value as_list(Interpreter& in, const std::vector<ir::Expr>& exprs) {
  Values values;
  for (const ir::Expr& expr : exprs) values.push_back(Value(expr).untyped());
  return make_list(in, std::move(values));
}

/// The elements that hold a vector of so many lanes, from the index `begin` on.
std::vector<ir::Element> run_at(const Call& call, int lanes) {
  ir::Region run = to_region(call.in, get_item(call.in, call["self"], call["begin"]), call.describe("begin"));
  run.extents.back() = ir::constant(std::max(lanes / run.buffer->type.lanes, 1));
  return lanes_of(run);
}

void define_attributes(Library& library) {
  const auto self = [](const Call& call) { return *as_region(call["self"]); };
  library.property("Buffer.shape BufferRegion.shape", [=](Call& call) { return as_list(call.in, self(call).extents); });
  library.property("Buffer.strides",
                   [=](Call& call) { return as_list(call.in, self(call).buffer->element_strides()); });
  library.property("Buffer.dtype BufferRegion.dtype", [=](Call& call) { return self(call).buffer->type.name(); });
  library.property("Buffer.name", [=](Call& call) { return self(call).buffer->name; });
  library.property("Buffer.elem_offset", [](Call& /*call*/) { return 0; });
  library.property("Buffer.data", [](Call& call) { return call["self"]; });
  library.property("BufferRegion.buffer", [=](Call& call) { return call.in.make<BufferValue>(self(call).buffer); });
  library.function("Buffer.get_flattened_buffer", "self", [=](Call& call) {
    const Value count =
        frontend::call(call.in, *call.in.library.find("math.prod"), {{as_list(call.in, self(call).extents)}});
    return frontend::call(call.in, *call.in.library.find("T.reshape"), {{call["self"], count}});
  });
  library.function("Buffer.vload", "self begin dtype?", [](Call& call) {
    const bool has_type = call.has("dtype");
    return load_lanes(run_at(call, has_type ? to_dtype(call["dtype"], call.describe("dtype")).lanes : 1));
  });
  library.function("Buffer.vstore", "self begin value", [](Call& call) {
    store_lanes(call.in, run_at(call, to_expr(call["value"], call.describe("value")).type().lanes), call["value"]);
    return Value();
  });
  library.function("Buffer.scope", "self", [=](Call& call) {
    return std::ranges::find(kScopes, self(call).buffer->scope, &std::pair<std::string, Scope>::second)->first;
  });
}

}  // namespace

void define_storage(Library& library) {
  constexpr auto kSubscripted = &Native::takes_subscript;
  constexpr std::string_view kTensor = "shape dtype? data? scope? * strides? **alignment";
  library.function("T.Tensor T.Buffer", kTensor, tensor_type(Scope::Global), kSubscripted);
  library.function("T.SharedBuffer", kTensor, tensor_type(Scope::Shared), kSubscripted);
  library.function("T.FragmentBuffer", kTensor, tensor_type(Scope::Fragment), kSubscripted);
  library.function("T.LocalBuffer", kTensor, tensor_type(Scope::Local), kSubscripted);
  library.function("T.StridedTensor", "shape strides dtype? scope?", tensor_type(Scope::Global), kSubscripted);
  library.function("T.empty", "*extents shape? dtype?", empty);
  library.function("T.alloc_shared", "shape dtype scope?", allocation(Scope::Shared));
  library.function("T.alloc_fragment", "shape dtype scope?", allocation(Scope::Fragment));
  library.function("T.alloc_local", "shape dtype scope?", allocation(Scope::Local));
  library.function("T.alloc_global T.alloc_buffer", "shape dtype? scope? * annotations?", allocation(Scope::Global));
  library.function("T.alloc_var", "dtype init? scope?", alloc_var);
  library.function("T.reshape T.view", "src shape? dtype?", view);
  library.function("T.annotate_restrict_buffers", "*buffers", annotate_restrict_buffers);
  library.constant("T.ptr T.handle", "handle");
  library.function("T.make_tensor T.make_tensor_from_addr T.match_buffer", "ptr shape dtype? strides? **alignment",
                   [](Call& call) { return tensor_over(call, call["ptr"]); });
  // A tensor that the kernel never touches may be absent from any launch.
  library.function(
      "typing.Optional TensorAnnotation.__or__", "type other?", [](Call& call) { return call["type"]; }, kSubscripted);
  define_attributes(library);
}

}  // namespace tilert::frontend
