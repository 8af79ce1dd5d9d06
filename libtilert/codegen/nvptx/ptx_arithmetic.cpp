#include "codegen/nvptx/ptx_arithmetic.h"

#include <llvm/IR/IntrinsicsNVPTX.h>

#include <numbers>
#include <optional>

#include "support/text.h"

namespace tilert::codegen {
namespace {

using enum ir::ExprKind;
using namespace llvm::Intrinsic;
using ir::Rounding;
using std::numbers::ln10;
using std::numbers::ln2;
using std::numbers::log2e;

/// e^x = 2^t · e^(x - t ln 2), where the second factor makes up for the rounding of t and is all but 1.
Number precise_exp(const Number& x) {
  constexpr double kLn2Head = static_cast<float>(ln2);
  const Number t = x * log2e;
  const Number lost = codegen::fma(t, kLn2Head - ln2, codegen::fma(t, -kLn2Head, x));
  const Number power = call(nvvm_ex2_approx, {t});
  const Number corrected = codegen::fma(power, lost, power);
  // Where the power is infinite, or t is, there is nothing to make up for.
  return select(is_finite(corrected), corrected, power);
}

std::optional<Number> precise(ir::ExprKind kind, const Number& x) {
  switch (kind) {
    case Exp: return precise_exp(x);
    case Exp2: return call(nvvm_ex2_approx, {x});
    case Rsqrt: return call(nvvm_rsqrt_approx_f, {x});
    default: return std::nullopt;
  }
}

/// `y` is the second operand, if there is one.
std::optional<Number> approximate(ir::ExprKind kind, const Number& x, const Number& y) {
  switch (kind) {
    case Div: return x * call(nvvm_rcp_approx_ftz_f, {y});
    case Exp: return call(nvvm_ex2_approx_ftz, {x * log2e});
    case Exp2: return call(nvvm_ex2_approx_ftz, {x});
    case Exp10: return call(nvvm_ex2_approx_ftz, {x * (ln10 / ln2)});
    case Log: return call(nvvm_lg2_approx_ftz_f, {x}) * ln2;
    case Log2: return call(nvvm_lg2_approx_ftz_f, {x});
    case Log10: return call(nvvm_lg2_approx_ftz_f, {x}) * (ln2 / ln10);
    case Sqrt: return call(nvvm_sqrt_approx_ftz_f, {x});
    case Rsqrt: return call(nvvm_rsqrt_approx_ftz_f, {x});
    case Sin: return call(nvvm_sin_approx_ftz_f, {x});
    case Cos: return call(nvvm_cos_approx_ftz_f, {x});
    case Tan: return approximate(Div, call(nvvm_sin_approx_ftz_f, {x}), call(nvvm_cos_approx_ftz_f, {x}));
    case Tanh: {
      const Number result = call(llvm::Intrinsic::tanh, {x});
      if (auto* instruction = llvm::dyn_cast<llvm::Instruction>(result.value())) instruction->setHasApproxFunc(true);
      return result;
    }
    default: return std::nullopt;
  }
}

}  // namespace

llvm::Type* PtxArithmetic::narrow_type(DType element) const {
  if (element.bits() < 16) return Arithmetic::narrow_type(element);
  return element == kFloat16 ? b_.getHalfTy() : b_.getBFloatTy();
}

bool PtxArithmetic::computes_in(DType type, ir::ExprKind kind) const {
  return type.bits() == 16 &&
         ((kind >= Add && kind <= Mul) || kind == Min || kind == Max || kind == Abs || kind == Fma);
}

bool PtxArithmetic::converts(DType type) const {
  return target_.compute_capability >= 89 && (type.element() == kFloat8E4M3 || type.element() == kFloat8E5M2);
}

Value* PtxArithmetic::in_pairs(Value* from, int lanes, llvm::function_ref<Value*(Value*)> convert) {
  llvm::SmallVector<Value*> parts;
  for (int low = 0; low < lanes; low += 2) {
    const bool is_alone = low + 1 == lanes;
    Value* pair = convert(pack({lane(from, low), lane(from, is_alone ? low : low + 1)}));
    parts.push_back(is_alone ? lane(pair, 0) : pair);
  }
  return pack(parts);
}

Value* PtxArithmetic::widen_to_half(const Term& narrow, DType type) {
  if (!converts(narrow.type)) return Arithmetic::widen_to_half(narrow, type);
  if (type.element() != kFloat16) return nullptr;
  const ID convert = narrow.type.element() == kFloat8E4M3 ? nvvm_e4m3x2_to_f16x2_rn : nvvm_e5m2x2_to_f16x2_rn;
  return in_pairs(narrow.value, type.lanes,
                  [&](Value* pair) { return b_.CreateIntrinsic(convert, {b_.CreateBitCast(pair, b_.getInt16Ty())}); });
}

Value* PtxArithmetic::widen(const Term& narrow) {
  if (narrow.type.scalar_bits() < 16) return Arithmetic::widen(narrow);
  return b_.CreateFPExt(narrow.value, type_of(kFloat32.with_lanes(narrow.type.lanes)));
}

/// LLVM makes one instruction of two 16-bit conversions that end in one register.
Value* PtxArithmetic::narrow(Value* wide, DType type) {
  if (type.scalar_bits() == 16) return b_.CreateFPTrunc(wide, type_of(type));
  if (!converts(type)) return Arithmetic::narrow(wide, type);
  const ID convert = type.element() == kFloat8E4M3 ? nvvm_ff_to_e4m3x2_rn : nvvm_ff_to_e5m2x2_rn;
  return in_pairs(wide, type.lanes, [&](Value* pair) {
    return b_.CreateBitCast(b_.CreateIntrinsic(convert, {lane(pair, 1), lane(pair, 0)}), type_of(type.with_lanes(2)));
  });
}

Value* PtxArithmetic::apply_special(ir::ExprKind kind, llvm::ArrayRef<Value*> x, Rounding rounding) {
  if (rounding == Rounding::Nearest) return nullptr;
  if (rounding > Rounding::Nearest) {
    if (kind == Sub) return apply_special(Add, {x[0], b_.CreateFNeg(x[1])}, rounding);
    const char* mode = rounding == Rounding::TowardZero ? "rz" : rounding == Rounding::Up ? "rp" : "rm";
    return b_.CreateIntrinsic(lookupIntrinsicID(format("llvm.nvvm.{}.{}.f", name_of(kind), mode)), x);
  }
  if (kind == Tanh && target_.compute_capability < 75) return nullptr;
  const Number first(b_, x.front());
  const std::optional<Number> result =
      rounding == Rounding::Approximate ? approximate(kind, first, {b_, x.back()}) : precise(kind, first);
  return result ? result->value() : nullptr;
}

}  // namespace tilert::codegen
