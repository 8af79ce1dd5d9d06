#pragma once

#include "ir/stmt.h"

namespace tilert::ir {

/// How many of `touches` may be of one buffer's memory. Counting allocates nothing, so a pass can afford to ask about
/// a whole kernel for each of its copies.
struct Tally {
  int64_t reads = 0;
  int64_t writes = 0;
};

/// Of the statement's own fields.
Tally own_tally(const Stmt& stmt, const Buffer& buffer);
/// Of those, and everything inside their blocks.
Tally tally(std::span<const Stmt> statements, const Buffer& buffer);

}  // namespace tilert::ir
