#pragma once

#include "codegen/unit.h"
#include "ir/stmt.h"

namespace tilert::codegen {

/// How much of a buffer a hardware op takes, from the element that is its operand.
struct Reach {
  ir::Expr bytes;
  ir::Expr is_used = ir::boolean(true);  ///< By this thread.
};

/// `operand` is a field of `stmt`. For a box of TMA, which the simulator measures itself, it is the first element.
Reach reach_of(const ir::Stmt& stmt, const ir::Element& operand, const Unit& unit);

}  // namespace tilert::codegen
