#include "codegen/calls.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "artifact/host_calls.h"
#include "codegen/libraries.h"

namespace tilert::codegen {
namespace {

namespace Intrinsic = llvm::Intrinsic;
using Values = llvm::SmallVector<Value*>;

std::string spell(const llvm::Type* type) {
  std::string text;
  llvm::raw_string_ostream(text) << *type;
  return text;
}

/// As any other LLVM code would hold it, which for floats of 16 bits is not always how Arithmetic does.
llvm::Type* usual_type(Emitter& emitter, DType type) {
  llvm::Type* own = emitter.arithmetic().type_of(type);
  if (type.element() == kFloat16) return own->getWithNewType(emitter.builder().getHalfTy());
  return type.element() == kBFloat16 ? own->getWithNewType(emitter.builder().getBFloatTy()) : own;
}

/// One call, with its arguments in their usual types.
class Call {
 public:
  Call(Emitter& emitter, const ir::CallFunction& op) : emitter_(emitter), b_(emitter.builder()), op_(op) {
    for (const auto& [position, argument] : llvm::enumerate(op.arguments)) {
      Value* value = emitter.evaluate(argument).value;
      arguments_.push_back(op.is_pointer(position) ? b_.CreateIntToPtr(value, b_.getPtrTy())
                                                   : b_.CreateBitCast(value, usual_type(emitter, argument.type())));
    }
  }

  llvm::FunctionType* type() const {
    return llvm::FunctionType::get(op_.result ? usual_type(emitter_, op_.result.type()) : b_.getVoidTy(),
                                   llvm::map_to_vector(arguments_, std::mem_fn(&Value::getType)), false);
  }

  /// Throws unless the callee has the call's types, but for the spaces of pointers and the widths of literals.
  Value* make(llvm::Function* callee) {
    llvm::FunctionType* wanted = callee->getFunctionType();
    for (unsigned position = 0; position < std::min<size_t>(arguments_.size(), wanted->getNumParams()); ++position)
      arguments_[position] = adapted(position, wanted->getParamType(position));
    const bool drops_result = !op_.result && wanted->params() == type()->params();
    if (wanted != type() && !drops_result) {
      fail(ErrorCode::Compile, "{} has the signature {}, but is called as {}", op_.function, spell(wanted),
           spell(type()));
    }
    for (const auto& [position, argument] : llvm::enumerate(arguments_)) {
      if (callee->hasParamAttribute(position, llvm::Attribute::ImmArg) && !llvm::isa<llvm::Constant>(argument))
        fail(ErrorCode::Compile, "argument {} of {} must be a compile-time constant", position + 1, op_.function);
    }
    llvm::CallInst* call = b_.CreateCall(callee, arguments_);
    call->setCallingConv(callee->getCallingConv());
    return call;
  }

  void make_in_c(Value* code) {
    const auto is_vector = std::mem_fn(&llvm::Type::isVectorTy);
    if (llvm::any_of(type()->subtypes(), is_vector))
      fail(ErrorCode::Unsupported, "a registered function such as {} cannot take or return a vector", op_.function);
    llvm::CallInst* call = b_.CreateCall(type(), code, arguments_);
    for (const auto& [position, argument] : llvm::enumerate(op_.arguments)) {
      if (arguments_[position]->getType()->isIntegerTy() && argument.type().bits() < 32)
        call->addParamAttr(position, argument.type().is_signed() ? llvm::Attribute::SExt : llvm::Attribute::ZExt);
    }
    finish(call);
  }

  void finish(Value* result) {
    if (op_.result)
      emitter_.define(op_.result, b_.CreateBitCast(result, emitter_.arithmetic().type_of(op_.result.type())));
  }

 private:
  Value* adapted(unsigned position, llvm::Type* wanted) {
    Value* given = arguments_[position];
    if (given->getType()->isPointerTy() && wanted->isPointerTy()) return b_.CreateAddrSpaceCast(given, wanted);
    const std::optional<int64_t> literal = op_.arguments[position].as_integer();
    const unsigned bits = wanted->isIntegerTy() ? wanted->getIntegerBitWidth() : 0;
    const bool fits = literal && bits > 0 && (llvm::isIntN(bits, *literal) || llvm::isUIntN(bits, *literal));
    return fits ? b_.CreateSExtOrTrunc(b_.getInt64(*literal), wanted) : given;
  }

  Emitter& emitter_;
  Builder& b_;
  const ir::CallFunction& op_;
  Values arguments_;
};

/// The rest are for LLVM's own passes, for exceptions or for collectors, and could bring code generation down.
bool is_offered(Intrinsic::ID id) {
  constexpr std::array kOthers{"llvm.readcyclecounter", "llvm.readsteadycounter", "llvm.prefetch", "llvm.assume",
                               "llvm.memcpy",           "llvm.memmove",           "llvm.memset"};
  const llvm::StringRef name = Intrinsic::getBaseName(id);
  return Intrinsic::isTargetIntrinsic(id) || llvm::isTriviallyVectorizable(id) || llvm::is_contained(kOthers, name) ||
         name.starts_with("llvm.vector.reduce.");
}

llvm::Function* find_intrinsic(const Unit& unit, const std::string& name, llvm::FunctionType* type) {
  const Intrinsic::ID id = name.starts_with("llvm.") ? Intrinsic::lookupIntrinsicID(name) : Intrinsic::not_intrinsic;
  if (id == Intrinsic::not_intrinsic) fail(ErrorCode::Compile, "LLVM has no intrinsic '{}'", name);
  const std::string own =
      format("llvm.{}.", llvm::Triple::getArchTypePrefix(unit.module.getTargetTriple().getArch()).str());
  if (Intrinsic::isTargetIntrinsic(id) && !name.starts_with(own)) {
    throw Error(ErrorCode::Unsupported, format("{} has no {}", unit.target.name, name))
        .note("it has the intrinsics of every target, and those that start with '{}'", own);
  }
  if (!is_offered(id)) fail(ErrorCode::Unsupported, "{} means nothing in a kernel", name);
  llvm::SmallVector<llvm::Type*> overloads;
  if (Intrinsic::isOverloaded(id) && !Intrinsic::getIntrinsicSignature(id, type, overloads))
    fail(ErrorCode::Compile, "{} has no form with the signature {}", name, spell(type));
  llvm::Function* intrinsic = Intrinsic::getOrInsertDeclaration(&unit.module, id, overloads);
  if (name != Intrinsic::getBaseName(id) && name != intrinsic->getName())
    fail(ErrorCode::Compile, "{} is called as {}, which is {}", name, spell(type), intrinsic->getName().str());
  return intrinsic;
}

bool is_short_float(DType type) { return type.element() == kFloat16 || type.element() == kBFloat16; }

/// For a CPU, LLVM would convert floats of 16 bits by calls of a compiler's own library. So an arithmetic intrinsic
/// takes them as float64, and its result is rounded. Returns false for any other call.
bool call_widened(Emitter& emitter, const Unit& unit, const ir::CallFunction& op, Intrinsic::ID id) {
  const bool is_arithmetic = llvm::isTriviallyVectorizable(id) && id != Intrinsic::is_fpclass;
  if (!unit.target.runs_on_host() || !is_arithmetic || !op.result ||
      std::ranges::none_of(op.arguments, is_short_float, &ir::Expr::type))
    return false;
  const auto wide = [](DType type) { return is_short_float(type) ? kFloat64.with_lanes(type.lanes) : type; };
  ir::CallFunction widened = op;
  for (ir::Expr& argument : widened.arguments) argument = ir::cast(argument, wide(argument.type()));
  widened.result = ir::variable("wide", wide(op.result.type()));
  Call call(emitter, widened);
  Value* result = call.make(find_intrinsic(unit, Intrinsic::getBaseName(id).str(), call.type()));
  emitter.define(op.result, emitter.arithmetic().cast({result, widened.result.type()}, op.result.type()));
  return true;
}

Value* field_of(Builder& b, Value* base, size_t offset) { return b.CreateConstGEP1_64(b.getInt8Ty(), base, offset); }

/// The result comes after the arguments.
Value* call_packed(Emitter& emitter, const ir::CallFunction& op, Value* code, Value* user_data) {
  using host::PackedValue;
  Builder& b = emitter.builder();
  const size_t count = op.arguments.size();
  const size_t bytes = (count + 1) * sizeof(PackedValue);
  Value* values = emitter.allocate(llvm::ArrayType::get(b.getInt8Ty(), bytes), "packed");
  b.CreateMemSet(values, b.getInt8(0), bytes, {});
  const auto tag = [&](size_t position, DType type) {
    if (type.lanes > 1) fail(ErrorCode::Unsupported, "the callback {} cannot take or return a vector", op.function);
    using enum PackedValue::Kind;
    const PackedValue::Kind kind = op.is_pointer(position) ? Address : (type.is_float() ? Real : Integer);
    Value* value = field_of(b, values, position * sizeof(PackedValue));
    b.CreateStore(b.getInt64(static_cast<int64_t>(kind)), value);
    constexpr std::array kFields{offsetof(PackedValue, integer), offsetof(PackedValue, real),
                                 offsetof(PackedValue, address)};
    return field_of(b, value, kFields.at(static_cast<size_t>(kind)));
  };
  const auto wide = [](DType type) { return type.is_float() ? kFloat64 : kInt64; };
  for (const auto& [position, argument] : llvm::enumerate(op.arguments)) {
    Value* field = tag(position, argument.type());
    b.CreateStore(emitter.evaluate(ir::cast(argument, wide(argument.type()))).value, field);
  }
  const DType type = op.result ? op.result.type() : kInt64;
  Value* result = tag(count, type);

  llvm::Type* pointer = b.getPtrTy();
  Value* status =
      b.CreateCall(llvm::FunctionType::get(b.getInt32Ty(), {pointer, pointer, b.getInt64Ty(), pointer}, false), code,
                   {user_data, values, b.getInt64(count), field_of(b, values, count * sizeof(PackedValue))});
  Arithmetic& arithmetic = emitter.arithmetic();
  if (op.result)
    emitter.define(op.result,
                   arithmetic.cast({b.CreateLoad(arithmetic.type_of(wide(type)), result), wide(type)}, type));
  return b.CreateIsNotNull(status);
}

}  // namespace

void take_address(Emitter& emitter, const ir::TakeAddress& op) {
  if (op.result.type() == kUInt32)
    return emitter.define(op.result, emitter.evaluate(ir::shared_address(op.of.buffer, op.of.indices[0])).value);
  Builder& b = emitter.builder();
  emitter.define(op.result,
                 b.CreatePtrToInt(b.CreateAddrSpaceCast(emitter.address_of(op.of), b.getPtrTy()), b.getInt64Ty()));
}

bool call_linked(Emitter& emitter, const Unit& unit, const ir::CallFunction& op) {
  llvm::Function* linked =
      op.linkage == ir::Linkage::Function ? unit.module.getFunction(linked_name(op.function)) : nullptr;
  if (op.linkage == ir::Linkage::Intrinsic || linked != nullptr) {
    Call call(emitter, op);
    llvm::Function* callee = linked != nullptr ? linked : find_intrinsic(unit, op.function, call.type());
    if (!call_widened(emitter, unit, op, callee->getIntrinsicID())) call.finish(call.make(callee));
    return true;
  }
  if (unit.target.runs_on_host()) return false;
  if (op.linkage == ir::Linkage::Packed)
    fail(ErrorCode::Unsupported, "a kernel on {} cannot call the host's callback '{}'", unit.target.name, op.function);
  throw Error(ErrorCode::Unsupported, format("there is no device function '{}'", op.function))
      .note("tilert compiles no C++; write it in TileLang, or give its LLVM bitcode to T.import_llvm");
}

Value* call_registered(Emitter& emitter, const ir::CallFunction& op, Value* callee) {
  Builder& b = emitter.builder();
  Value* code = b.CreateLoad(b.getPtrTy(), field_of(b, callee, offsetof(host::Callee, code)));
  if (op.linkage == ir::Linkage::Packed)
    return call_packed(emitter, op, code,
                       b.CreateLoad(b.getPtrTy(), field_of(b, callee, offsetof(host::Callee, user_data))));
  Call(emitter, op).make_in_c(code);
  return b.getFalse();
}

}  // namespace tilert::codegen
