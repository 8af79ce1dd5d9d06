#include "frontend/trace/definitions.h"

#include <algorithm>

#include "frontend/python/containers.h"
#include "frontend/python/library.h"
#include "frontend/python/operations.h"
#include "frontend/trace/buffers.h"
#include "frontend/trace/dtypes.h"
#include "frontend/trace/signatures.h"
#include "frontend/trace/tracer.h"
#include "ir/walk.h"

namespace tilert::frontend {
namespace {

/// Adds a tensor or a scalar to the program, and gives what its name stands for.
Value declare_parameter(Interpreter& in, const std::string& name, const Value& annotation, const Location& location) {
  // As in `bias: T.Tensor(n) if has_bias else None`.
  if (annotation.is_none()) return {};
  try {
    if (const auto* type = annotation.as<TensorType>()) {
      ir::Buffer buffer = type->buffer;
      if (buffer.scope != ir::Scope::Global) throw mistake("a parameter of a kernel must be in global memory");
      std::tie(buffer.name, buffer.location) = std::tie(name, location);
      auto* tensor = in.make<BufferValue>(ir::make_buffer(std::move(buffer)));
      in.builder().add_parameter({.tensor = tensor->buffer});
      return tensor;
    }
    const auto* native = annotation.as<Native>();
    if (native != nullptr && !is_dtype_name(native->name))
      throw mistake("'{}' needs a shape and a dtype, as in T.Tensor((rows, columns), T.float16)", name);
    if (native == nullptr && annotation.text() == nullptr)
      wrong_type(annotation, format("the annotation of '{}'", name), "a T.Tensor or a dtype");
    const ir::Var scalar = ir::variable(name, to_device_dtype(in, annotation, "an annotation"));
    in.builder().add_parameter({.scalar = scalar});
    return identical(annotation, "handle") ? Value(in.make<Pointer>(name)) : scalar;
  } catch (Error& error) {
    error.locate(location);
    throw;
  }
}

/// A run-time parameter of an eager function, until the statement that annotates it.
class Unannotated final : public Object {
 public:
  explicit Unannotated(std::string name) : name_(std::move(name)) {}
  std::string type_name() const override { return "parameter that is not annotated yet"; }
  std::optional<Value> attribute(Interpreter& /*in*/, const std::string& /*name*/) override { refuse(); }
  Value item(Interpreter& /*in*/, const Value& /*index*/) override { refuse(); }

 private:
  [[noreturn]] void refuse() const {
    throw mistake("'{}' is used before its shape and dtype are given", name_)
        .note("annotate it first: {}: T.Tensor(shape, dtype), with sizes from T.const or T.dynamic", name_);
  }

  std::string name_;
};

class EagerTracer final : public Tracer {
 public:
  EagerTracer(Interpreter& in, Environment& environment) : Tracer(in, environment) {
    for (const auto& [name, binding] : environment.names) {
      if (binding.value.as<Unannotated>() != nullptr) awaited_.insert(name);
    }
  }

 private:
  /// The name may have stood for something else meanwhile.
  void annotate(const ast::Stmt& stmt) override {
    const ast::Expr& target = stmt.targets[0];
    if (target.is(ast::Expr::Kind::Name) && awaited_.erase(target.text) > 0)
      rebind(target.text, declare_parameter(in_, target.text, evaluate_annotation(stmt.detail), target.location));
  }

  std::set<std::string> awaited_;
};

/// None if it cannot be evaluated, as a mere hint need not be.
Value evaluate_hint(Interpreter& in, const Function& function, const ast::Expr& annotation) {
  try {
    return Evaluator(in, *function.closure).evaluate_annotation(annotation);
  } catch (const Exception&) {
    return {};
  }
}

/// The parameters in the order of the signature, then the outputs in the order of `result`.
void order_parameters(Interpreter& in, ir::Program& program, const ast::Function& function, const Value& result) {
  std::vector<ir::Parameter> ordered;
  for (const ast::Parameter& parameter : function.parameters) {
    const auto found = std::ranges::find(program.parameters, parameter.name, &ir::Parameter::name);
    if (found != program.parameters.end() && !found->is_output) ordered.push_back(*found);
  }
  const Values results = result.is_none() || result.as<Sequence>() == nullptr ? Values(result.is_none() ? 0 : 1, result)
                                                                              : iterate(in, result);
  for (const Value& each : results) {
    const ir::BufferRef tensor = each.as<BufferValue>() != nullptr ? each.as<BufferValue>()->buffer : nullptr;
    const auto found = std::ranges::find(program.parameters, tensor, &ir::Parameter::tensor);
    if (!tensor || found == program.parameters.end() || !found->is_output)
      throw mistake("{} can return only tensors made by T.empty", function.name);
    if (std::ranges::count(ordered, tensor, &ir::Parameter::tensor) == 0) ordered.push_back(*found);
  }
  for (const ir::Parameter& parameter : program.parameters) {
    if (parameter.is_output && std::ranges::count(ordered, parameter.tensor, &ir::Parameter::tensor) == 0)
      throw compile_error(parameter.tensor->location, "{} is made by T.empty but not returned", parameter.name())
          .note("for scratch memory use T.alloc_global");
  }
  program.parameters = std::move(ordered);
}

void apply_pass_configs(Interpreter& in, const Dict& configs, ir::Settings& settings) {
  const auto is_set = [&](const char* key, bool otherwise) {
    const std::optional<Value> value = configs.find(in, key);
    return value ? truth(in, *value) : otherwise;
  };
  settings.fast_math = is_set("tl.enable_fast_math", settings.fast_math);
  settings.allow_producer = !is_set("tl.disable_warp_specialized", !settings.allow_producer);
  settings.allow_tma = !is_set("tl.disable_tma_lower", !settings.allow_tma);
  settings.insert_barriers = !is_set("tl.disable_thread_storage_sync", !settings.insert_barriers);
  settings.guard_accesses = !is_set("tl.disable_safe_memory_legalize", !settings.guard_accesses);
}

}  // namespace

PrimFunc* trace_prim_func(Interpreter& in, const Function& function) {
  Builder builder(in, function.syntax.name);
  const Temporarily tracing(in.tracing, &builder);
  Environment& environment = *in.make<Environment>(function.closure);
  for (const ast::Parameter& parameter : function.syntax.parameters) {
    if (!parameter.annotation || parameter.is_variadic())
      throw compile_error(parameter.location, "'{}' needs an annotation", parameter.name)
          .note("write {0}: T.Tensor(shape, dtype) or {0}: T.int32", parameter.name);
    const Value annotation = Evaluator(in, *function.closure).evaluate_annotation(parameter.annotation);
    environment.names[parameter.name] = {declare_parameter(in, parameter.name, annotation, parameter.location)};
  }
  Tracer(in, environment).run_function(function.syntax);
  return in.make<PrimFunc>(builder.finish());
}

void CompileOptions::apply(Interpreter& in, ir::Program& program) const {
  if (!pass_configs.is_none()) apply_pass_configs(in, to_dict(pass_configs, "pass_configs"), program.settings);
  if (str(in, compile_flags).find("use_fast_math") != std::string::npos) program.settings.fast_math = true;
  if (out_idx.is_none()) return;
  const int64_t count = std::ssize(program.parameters);
  for (const Value& each : out_idx.integer() ? Values{out_idx} : iterate(in, out_idx)) {
    const int64_t index = to_integer(each, "an entry of out_idx");
    if (index < -count || index >= count)
      throw mistake("out_idx has {}, but {} has {} parameters", index, program.name, count);
    ir::Parameter& parameter = program.parameters[index < 0 ? index + count : index];
    if (!parameter.tensor) throw mistake("out_idx names '{}', which is not a tensor", parameter.name());
    parameter.is_output = true;
  }
}

PrimFunc* CompileOptions::applied_to(Interpreter& in, const PrimFunc& function) const {
  for (const ir::Kernel& kernel : function.program.kernels)
    ir::walk(kernel.body, [&](const ir::Stmt& /*stmt*/) { in.allocate(sizeof(ir::Stmt) + sizeof(ir::Region)); });
  auto* configured = in.make<PrimFunc>(function.program);
  apply(in, configured->program);
  return configured;
}

std::optional<Value> Jit::attribute(Interpreter& in, const std::string& name) {
  return name == "compile" || name == "get_tir" ? this : function.attribute(in, name);
}

bool Jit::is_run_time(Interpreter& in, const ast::Parameter& parameter) const {
  if (looks_run_time(function.syntax, parameter)) return true;
  if (!parameter.annotation || defines(function.syntax, "prim_func")) return false;
  return evaluate_hint(in, function, parameter.annotation).as<TensorType>() != nullptr;
}

bool Jit::is_eager(Interpreter& in) const {
  const auto is_launch_argument = [&](const ast::Parameter& parameter) { return is_run_time(in, parameter); };
  return !defines(function.syntax, "prim_func") &&
         (looks_traced(function.syntax) || std::ranges::any_of(function.syntax.parameters, is_launch_argument));
}

PrimFunc* Jit::trace_eagerly(Interpreter& in, Arguments arguments) const {
  const ast::Function& syntax = function.syntax;
  Builder builder(in, syntax.name);
  const Temporarily tracing(in.tracing, &builder);
  builder.is_eager = true;
  for (const std::string& name : constant_names(syntax)) {
    const auto given = std::ranges::find(arguments.keywords, name, &std::pair<std::string, Value>::first);
    if (given == arguments.keywords.end()) continue;
    builder.constants[name] = given->second;
    if (std::ranges::count(syntax.parameters, name, &ast::Parameter::name) == 0) arguments.keywords.erase(given);
  }
  Function with_placeholders = function;
  for (const ast::Parameter& parameter : syntax.parameters) {
    if (is_run_time(in, parameter)) with_placeholders.defaults[parameter.name] = in.make<Unannotated>(parameter.name);
  }
  Environment& environment = with_placeholders.bind(in, std::move(arguments));
  for (const ast::Parameter& parameter : syntax.parameters) {
    Value& value = environment.names.at(parameter.name).value;
    if (value.as<Unannotated>() == nullptr || !parameter.annotation) continue;
    const Value annotation = evaluate_hint(in, function, parameter.annotation);
    if (annotation.as<TensorType>() != nullptr || annotation.text() != nullptr)
      value = declare_parameter(in, parameter.name, annotation, parameter.location);
  }
  const Value result = EagerTracer(in, environment).run_function(syntax);
  for (const ast::Parameter& parameter : syntax.parameters) {
    if (parameter.annotation && environment.names.contains(parameter.name) &&
        environment.names.at(parameter.name).value.as<Unannotated>() != nullptr)
      declare_parameter(in, parameter.name, Evaluator(in, environment).evaluate_annotation(parameter.annotation),
                        parameter.location);
  }
  order_parameters(in, builder.program, syntax, result);
  return in.make<PrimFunc>(builder.finish());
}

Value Jit::call(Interpreter& in, Arguments arguments) {
  const Temporarily outside_kernels(in.tracing, nullptr);
  const Value result = is_eager(in) ? trace_eagerly(in, std::move(arguments)) : function.call(in, std::move(arguments));
  if (result.as<PrimFunc>() == nullptr)
    throw compile_error(function.syntax.location, "{} must return a @T.prim_func, not {}", function.syntax.name,
                        result.is_none() ? "None" : result.type_name())
        .note("return the function that it defines, or put 'with T.Kernel(...)' in its own body");
  return options.applied_to(in, *result.as<PrimFunc>());
}

Value Macro::call(Interpreter& in, Arguments arguments) {
  Builder& builder = in.builder();
  Environment& environment = function_.bind(in, std::move(arguments));
  Tracer tracer(in, environment);
  for (const ast::Parameter& parameter : function_.syntax.parameters) {
    Value value = environment.names.extract(parameter.name).mapped().value;
    if (last_name(parameter.annotation) == "Ref" && value.object() == nullptr) {
      if (value.expr() == nullptr || !value.expr()->is(ir::ExprKind::Load))
        wrong_type(value, format("the T.Ref parameter '{}'", parameter.name), "a variable or an element");
      ir::Element element = to_element(in, value, parameter.name);
      for (ir::Expr& index : element.indices) index = builder.snapshot(index, "index");
      value = in.make<Reference>(std::move(element));
    }
    tracer.rebind(parameter.name, value);
  }
  return tracer.run_function(function_.syntax);
}

}  // namespace tilert::frontend
