#pragma once

#include <llvm/IR/Intrinsics.h>

#include <set>

#include "codegen/emitter.h"

namespace tilert::codegen {

/// What the emitters for NVIDIA's and AMD's GPUs do alike.
class GpuEmitter : public Emitter {
 protected:
  static constexpr unsigned kGlobalSpace = 1;
  static constexpr unsigned kSharedSpace = 3;

  explicit GpuEmitter(const Unit& unit);

  /// Those of `arguments()`.
  std::vector<llvm::Type*> argument_types();
  /// Reads an index that is below `limit`.
  Value* special_register(llvm::Intrinsic::ID name, int64_t limit);
  /// Whether nothing writes the tensor while the kernel runs. It may then be read through NVIDIA's read-only cache or
  /// AMD's scalar one, and at any time.
  virtual bool stays_constant(const ir::Buffer& tensor) const;

  void emit_failure(const std::string& message) override;
  Value* guard_divisor(Value* divisor) override;
  Value* shared_window_address(Value* pointer) override;
  Value* emit_load(const ir::Buffer& buffer, Value* address, DType type) override;

 private:
  std::set<const ir::Buffer*> written_;
};

}  // namespace tilert::codegen
