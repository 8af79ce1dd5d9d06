// What makes a function a kernel, and the sizes of its tensors.

#include <cctype>

#include "frontend/language/language.h"
#include "frontend/python/classes.h"
#include "frontend/python/containers.h"
#include "frontend/python/operations.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/builder.h"
#include "frontend/trace/definitions.h"
#include "frontend/trace/dtypes.h"

namespace tilert::frontend {
namespace {

/// For a decorator that may be written with or without parentheses.
Value decorate(Call& call, const Native::Body& body) {
  auto* decorator = call.in.make<Native>(std::string(call.name), "func", body);
  return call.has("func") ? decorator->call(call.in, {{call["func"]}}) : decorator;
}

CompileOptions compile_options(const Call& call) {
  return {forced(call.in, call["out_idx"]), forced(call.in, call["pass_configs"]),
          forced(call.in, call["compile_flags"])};
}

Value jit(Call& call) {
  return decorate(call, [options = compile_options(call)](Call& inner) -> Value {
    if (const auto* traced = inner["func"].as<PrimFunc>()) return options.applied_to(inner.in, *traced);
    return inner.in.make<Jit>(inner.object<Function>("func", "a function"), options);
  });
}

Value with_configs(Interpreter& in, const Value& kernel, const Value& configs) {
  if (kernel.as<Function>() == nullptr && kernel.as<Jit>() == nullptr)
    wrong_type(kernel, "what is tuned", "a @tilelang.jit function");
  auto* tuned = kernel.as<Jit>() != nullptr ? in.make<Jit>(*kernel.as<Jit>())
                                            : in.make<Jit>(*kernel.as<Function>(), CompileOptions{});
  tuned->configs = configs;
  return tuned;
}

Value autotune(Call& call) {
  return decorate(call,
                  [configs = call["configs"]](Call& inner) { return with_configs(inner.in, inner["func"], configs); });
}

/// An `AutoTuner`, and the result of its `run`, stand for the kernel with its space.
void define_tuner(Library& library) {
  library.function(
      "tilelang.AutoTuner tilelang.AutoTuner.from_kernel", "kernel configs",
      [](Call& call) { return with_configs(call.in, forced(call.in, call["kernel"]), call["configs"]); },
      &Native::defers_operands);
  library.function("JITFunc.set_compile_args", "self out_idx? * pass_configs? **host_options", [](Call& call) {
    call.object<Jit>("self").options = compile_options(call);
    return call["self"];
  });
  library.function("JITFunc.set_profile_args JITFunc.run", "self *arguments **options",
                   [](Call& call) { return call["self"]; });
  library.property("JITFunc.kernel", [](Call& call) { return call["self"]; });
}

Value macro(Call& call) {
  return decorate(call, [](Call& inner) { return inner.in.make<Macro>(inner.object<Function>("func", "a function")); });
}

bool assigns_to_a_subscript(const ast::Function& function) {
  bool found = false;
  walk(function.body, [&](const ast::Stmt& stmt) {
    for (const ast::Expr& target : stmt.targets) found = found || target.is(ast::Expr::Kind::Subscript);
  });
  return found;
}

Value meta_class(Call& call) {
  for (auto& [name, member] : call.object<Class>("cls", "a class").members) {
    const auto* method = member.as<Function>();
    if (method != nullptr && assigns_to_a_subscript(method->syntax)) member = call.in.make<Macro>(*method);
  }
  return call["cls"];
}

/// One value for each name in the string: a tuple of them, or a lone one.
Value for_each_name(Call& call, const std::function<Value(const std::string&)>& value_of) {
  Values values;
  for (const std::string& name : split_words(call.text("name"), ", \t\n")) values.push_back(value_of(name));
  if (values.empty()) raise("ValueError", "{} needs a name", call.name);
  return values.size() == 1 ? values[0] : make_tuple(call.in, values);
}

Value dynamic(Call& call) {
  const DType type = to_dtype(call.value_or("dtype", "int32"), call.describe("dtype"));
  if (type != kInt32 && type != kInt64) throw mistake("a dynamic size is an int32 or an int64, not {}", type.name());
  return for_each_name(call, [&](const std::string& name) { return call.in.dynamic_size(name, type); });
}

Value constant(Call& call) {
  const Builder& builder = call.in.builder();
  if (!builder.is_eager) throw mistake("T.const belongs in a @tilelang.jit function whose own body is the kernel");
  return for_each_name(call, [&](const std::string& name) {
    const std::optional<Value> given =
        builder.constants.contains(name) ? builder.constants.at(name) : call.in.parameters.take(call.in, name);
    if (!given) throw call.in.parameters.missing(name);
    if (!given->is_run_time()) to_integer(*given, format("the size '{}'", name));
    return *given;
  });
}

/// `tilelang.PassConfigKey`, whose `TL_SOME_KEY` is "tl.some_key".
class PassConfigKeys final : public Object {
 public:
  std::string type_name() const override { return "PassConfigKey"; }
  std::optional<Value> attribute(Interpreter& /*in*/, const std::string& name) override {
    if (name == "TL_DISABLE_SAFE_MEMORY_ACCESS") return "tl.disable_safe_memory_legalize";
    std::string key;
    for (const char letter : name) key += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    if (key.find('_') != std::string::npos) key[key.find('_')] = '.';
    return key;
  }
};

}  // namespace

void define_decorators(Library& library) {
  library.function("tilelang.jit tilelang.lazy_jit tilelang.compile",
                   "func? out_idx? * pass_configs? compile_flags? **host_options", jit, &Native::defers_arguments);
  library.function("tilelang.autotune", "func? * configs? **host_options", autotune, &Native::defers_arguments);
  define_tuner(library);
  library.function("T.prim_func", "func? **options", [](Call& call) {
    return decorate(
        call, [](Call& inner) { return trace_prim_func(inner.in, inner.object<Function>("func", "a function")); });
  });
  library.function("T.macro T.inline", "func? **options", macro);
  library.function("T.meta_class", "cls", meta_class);
  library.function("tilelang.simplify_prim_func T.meta_var", "value", [](Call& call) { return call["value"]; });
  library.function("T.dynamic T.symbolic", "name dtype?", dynamic);
  library.function("T.const", "name dtype?", constant);
  library.property("tilelang.PassConfigKey", [](Call& call) { return call.in.make<PassConfigKeys>(); });
  library.function("T.annotate_pass_configs", "configs", [](Call& call) {
    CompileOptions{.pass_configs = call["configs"]}.apply(call.in, call.in.builder().program);
    return Value();
  });
  library.function("T.annotate_compile_flags", "flags", [](Call& call) {
    CompileOptions{.compile_flags = call["flags"]}.apply(call.in, call.in.builder().program);
    return Value();
  });
}

}  // namespace tilert::frontend
