#include "ir/hardware_ops.h"

#include <algorithm>

#include "ir/program.h"
#include "ir/registers.h"
#include "ir/walk.h"

namespace tilert::ir {

int64_t entry_registers(const Kernel& kernel) {
  int64_t most_asked = 0;
  walk(kernel.body, [&](const Stmt& stmt) {
    if (const auto* op = stmt.as<SetRegisters>()) most_asked = std::max(most_asked, op->count);
  });
  return std::min(most_asked, registers_at_launch(kernel.threads, kernel.min_blocks));
}

}  // namespace tilert::ir
