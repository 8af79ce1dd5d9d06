#include "codegen/amdgpu/amd_arithmetic.h"

#include <llvm/IR/IntrinsicsAMDGPU.h>

#include <numbers>
#include <optional>

namespace tilert::codegen {
namespace {

using enum ir::ExprKind;
using namespace llvm::Intrinsic;
using std::numbers::ln10;
using std::numbers::ln2;
using std::numbers::log2e;

/// LLVM wraps the instruction in the scaling that subnormal results need.
std::optional<Number> precise(ir::ExprKind kind, const Number& x) {
  switch (kind) {
    case Exp: return call(llvm::Intrinsic::exp, {x});
    case Exp2: return call(llvm::Intrinsic::exp2, {x});
    default: return std::nullopt;
  }
}

/// `y` is the second operand, if there is one.
std::optional<Number> approximate(ir::ExprKind kind, const Number& x, const Number& y) {
  switch (kind) {
    case Div: return x * call(amdgcn_rcp, {y});
    case Exp: return call(amdgcn_exp2, {x * log2e});
    case Exp2: return call(amdgcn_exp2, {x});
    case Exp10: return call(amdgcn_exp2, {x * (ln10 / ln2)});
    case Log: return call(amdgcn_log, {x}) * ln2;
    case Log2: return call(amdgcn_log, {x});
    case Log10: return call(amdgcn_log, {x}) * (ln2 / ln10);
    case Sqrt: return call(amdgcn_sqrt, {x});
    case Rsqrt: return call(amdgcn_rsq, {x});
    default: return std::nullopt;
  }
}

}  // namespace

llvm::Type* AmdArithmetic::narrow_type(DType element) const {
  return element == kFloat16 ? b_.getHalfTy() : Arithmetic::narrow_type(element);
}

bool AmdArithmetic::computes_in(DType type, ir::ExprKind kind) const {
  return type == kFloat16 && ((kind >= Add && kind <= Mul) || kind == Min || kind == Max || kind == Abs || kind == Fma);
}

Value* AmdArithmetic::widen(const Term& narrow) {
  if (narrow.type.element() != kFloat16) return Arithmetic::widen(narrow);
  return b_.CreateFPExt(narrow.value, type_of(kFloat32.with_lanes(narrow.type.lanes)));
}

/// A bfloat16 is held as an integer, since LLVM would move it about as a float32.
Value* AmdArithmetic::narrow(Value* wide, DType type) {
  if (type.scalar_bits() != 16) return Arithmetic::narrow(wide, type);
  llvm::Type* element = type.element() == kFloat16 ? b_.getHalfTy() : b_.getBFloatTy();
  return b_.CreateBitCast(b_.CreateFPTrunc(wide, wide->getType()->getWithNewType(element)), type_of(type));
}

Value* AmdArithmetic::apply_special(ir::ExprKind kind, llvm::ArrayRef<Value*> x, ir::Rounding rounding) {
  if (rounding >= ir::Rounding::Nearest) return nullptr;
  const Number first(b_, x.front());
  const std::optional<Number> result =
      rounding == ir::Rounding::Approximate ? approximate(kind, first, {b_, x.back()}) : precise(kind, first);
  return result ? result->value() : nullptr;
}

}  // namespace tilert::codegen
