// Calls by name: of TileLang's operators, known device functions, LLVM's intrinsics, bitcode and the host.

#include <algorithm>

#include "frontend/language/addresses.h"
#include "frontend/language/language.h"
#include "frontend/python/containers.h"
#include "frontend/python/modules.h"
#include "frontend/python/operations.h"
#include "frontend/trace/arithmetic.h"
#include "frontend/trace/buffers.h"
#include "frontend/trace/dtypes.h"
#include "ir/call_ops.h"

namespace tilert::frontend {
namespace {

using ir::Linkage;

/// Empty for a call without a result.
std::optional<DType> result_type(const Call& call) {
  const std::string* text = call["dtype"].text();
  if (!call.has("dtype") || (text != nullptr && (text->empty() || *text == "void" || *text == "handle"))) return {};
  return to_device_dtype(call.in, call["dtype"], call.describe("dtype"));
}

void add_argument(const Call& call, const Value& given, ir::CallFunction& op) {
  const std::string what = format("argument {} of {}", op.arguments.size() + 1, op.function);
  if (given.as<Address>() == nullptr && !as_region(given)) return op.arguments.push_back(to_expr(given, what));
  const ir::Element element = to_element(call.in, given, what);
  op.pointers |= int64_t{1} << op.arguments.size();
  op.arguments.push_back(take_address(call.in.builder(), element, kUInt64));
  op.reached.push_back(ir::storage_of(element.buffer));
}

Value emit_call(const Call& call, Linkage linkage, std::optional<DType> type) {
  ir::CallFunction op{.function = call.text("name"), .linkage = linkage};
  op.is_pure = call.name.find("pure") != std::string_view::npos;
  if (call.rest.positional.size() > ir::CallFunction::kMostArguments)
    throw mistake("a call takes at most {} arguments", ir::CallFunction::kMostArguments);
  for (const Value& argument : call.rest.positional) add_argument(call, argument, op);
  if (type) op.result = ir::variable("result", *type);
  call.in.builder().emit(op);
  return type ? Value(op.result) : Value();
}

/// A function that ../modules/device_functions.py has becomes ordinary arithmetic, which runs on every target.
Native::Body call_by_name(Linkage linkage, const char* finder) {
  return [=](Call& call) {
    const std::optional<DType> type = result_type(call);
    const Value find = get_attribute(call.in, &call.in.modules->embedded("device_functions"), finder);
    const Value known = frontend::call(call.in, find, {{call.text("name")}});
    if (known.is_none()) return emit_call(call, linkage, type);
    Values arguments{type ? Value(type->name()) : Value()};
    std::ranges::copy(call.rest.positional, std::back_inserter(arguments));
    return frontend::call(call.in, known, {std::move(arguments)});
  };
}

Value call_packed(Call& call) {
  if (!call.in.builder().in_kernel())
    throw unsupported("tilert calls the host only from inside a kernel, on the CPU")
        .note("between launches, call the function from the program that launches them");
  return emit_call(call, Linkage::Packed, call.has("dtype") ? result_type(call) : kInt32);
}

Value call_operator(Call& call) {
  const std::string name = call.text("name");
  const size_t dot = name.find('.');
  const std::string space = name.substr(0, dot);
  const Value* function = call.in.library.find("T" + name.substr(std::min(dot, name.size())));
  if (function == nullptr || (space != "tl" && space != "tir" && space != "tirx"))
    throw unsupported("tilert has no operator '{}'", name)
        .note("the operators are the functions of T, named as in 'tirx.exp' or 'tl.sync_grid'");
  const Value result = frontend::call(call.in, *function, {call.rest.positional});
  const std::optional<DType> type = result_type(call);
  return type && is_scalar(result) ? to_expr(result, *type, "the result") : result;
}

Value import_llvm(Call& call) {
  const std::string given = call.text("source");
  const bool is_path = given.ends_with(".ll") || given.ends_with(".bc");
  const auto library = is_path ? call.in.modules->find_file(given)
                               : std::make_shared<const SourceFile>(SourceFile{"the text of T.import_llvm", given});
  auto& libraries = call.in.builder().program.libraries;
  if (std::ranges::none_of(libraries, [&](const auto& other) { return other->text == library->text; }))
    libraries.push_back(library);
  return {};
}

/// DLPack's code and width only say what the memory will be viewed as.
DType hinted_type(const Call& call) {
  const std::map<int64_t, std::string> kinds{{0, "int"}, {1, "uint"}, {2, "float"}, {4, "bfloat"}};
  const auto kind = kinds.find(call.integer("dtype_code_hint"));
  if (kind == kinds.end()) return kUInt8;
  const DType type = DType::parse(format("{}{}", kind->second, call.integer("dtype_bits_hint"))).value_or(kUInt8);
  return type.is_packed() ? kUInt8 : type;
}

Value allocate_workspace(Call& call) {
  Builder& builder = call.in.builder();
  if (builder.in_kernel())
    throw mistake("{} takes memory for whole launches, so it belongs outside 'with T.Kernel(...)'", call.name)
        .note("a thread or a block takes its own from T.alloc_local or T.alloc_shared");
  const DType type = hinted_type(call);
  const ir::Expr bytes = to_shape(call.in, call["nbytes"], call.describe("nbytes")).front();
  const std::string& name = call.rest.result_name;
  return call.in.make<BufferValue>(builder.allocate(
      {name.empty() ? "workspace" : name, type, ir::Scope::Global, {(bytes + (type.bytes() - 1)) / type.bytes()}}));
}

Value free_workspace(Call& call) {
  const ir::BufferRef& piece = ir::storage_of(call.object<BufferValue>("ptr", "a piece of the workspace").buffer);
  if (std::ranges::count(call.in.builder().program.workspace, piece) == 0)
    throw mistake("{} is not a piece of the workspace", piece->name);
  return 0;
}

}  // namespace

void define_calls(Library& library) {
  library.function("T.call_extern T.call_pure_extern", "dtype name *arguments",
                   call_by_name(Linkage::Function, "find_function"));
  library.function("T.call_llvm_intrin T.call_llvm_pure_intrin", "dtype name *arguments",
                   call_by_name(Linkage::Intrinsic, "find_intrinsic"));
  library.function("T.call_packed T.call_cpacked T.tvm_call_packed T.tvm_call_cpacked", "name *arguments dtype?",
                   call_packed);
  library.function("T.call_intrin", "dtype name *arguments annotations?", call_operator);
  library.alias("tvm.Op T.Op", "tvm.ir.Op");
  library.function("tvm.ir.Op.get", "name", [](Call& call) { return call.text("name"); });
  library.function("T.import_llvm", "source", import_llvm);
  library.function("T.TVMBackendAllocWorkspace", "device_type device_id nbytes dtype_code_hint dtype_bits_hint",
                   allocate_workspace);
  library.function("T.TVMBackendFreeWorkspace", "device_type device_id ptr", free_workspace);
}

}  // namespace tilert::frontend
