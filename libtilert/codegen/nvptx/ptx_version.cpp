// A driver takes no PTX that is newer than itself, so each program asks for the oldest version that can say it.

#include <algorithm>

#include "codegen/nvptx/nvptx.h"
#include "ir/matrix_ops.h"
#include "ir/walk.h"
#include "support/text.h"

namespace tilert::codegen {
namespace {

bool is_float8(DType type) { return type.is_float() && type.scalar_bits() == 8; }

/// The oldest driver that tilert can open takes 8.0, so nothing is gained below that.
int version_for(const Target& target) {
  if (target.compute_capability >= 120) return 87;
  return target.compute_capability >= 100 ? 86 : 80;
}

int version_for(const ir::Stmt& stmt, int capability) {
  if (stmt.is<ir::SparseMma>() && capability >= 89) return 85;
  if (const auto* op = stmt.as<ir::Mma>(); op != nullptr && is_float8(op->a.buffer->type))
    return op->c.buffer->type == kFloat16 ? 87 : 84;
  if (const auto* op = stmt.as<ir::Wgmma>(); op != nullptr && op->metadata.buffer) return 82;
  if (const auto* op = stmt.as<ir::Atomic>(); op != nullptr && capability >= 90 && op->value.type().lanes > 1)
    return 81;
  // sm_89 was given the conversions of 8-bit floats after sm_90.
  bool converts = false;
  for (const ir::Expr& expr : capability == 89 ? ir::expressions_of(stmt) : std::vector<ir::Expr>())
    ir::walk(expr, [&](const ir::Expr& part) { converts = converts || is_float8(part.type()); });
  return converts ? 81 : 0;
}

}  // namespace

Machine nvptx_machine(const Target& target, const ir::Program& program) {
  int version = version_for(target);
  for (const ir::Kernel& kernel : program.kernels) {
    ir::walk(kernel.body,
             [&](const ir::Stmt& stmt) { version = std::max(version, version_for(stmt, target.compute_capability)); });
  }
  return {"nvptx64-nvidia-cuda", target.arch, format("+ptx{}", version)};
}

}  // namespace tilert::codegen
