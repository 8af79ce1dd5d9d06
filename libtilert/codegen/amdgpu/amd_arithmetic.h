#pragma once

#include "codegen/arithmetic.h"

namespace tilert::codegen {

/// Uses the GPU's 16-bit floats and its transcendental unit.
class AmdArithmetic final : public Arithmetic {
 public:
  using Arithmetic::Arithmetic;

 private:
  llvm::Type* narrow_type(DType element) const override;
  bool computes_in(DType type, ir::ExprKind kind) const override;
  Value* widen(const Term& narrow) override;
  Value* narrow(Value* wide, DType type) override;
  Value* apply_special(ir::ExprKind kind, llvm::ArrayRef<Value*> x, ir::Rounding rounding) override;
};

}  // namespace tilert::codegen
