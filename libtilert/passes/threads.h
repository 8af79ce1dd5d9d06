#pragma once

#include "ir/tile_ops.h"
#include "support/warps.h"

namespace tilert::passes {

/// The threads that run a statement together: the block, or a Team.
struct Threads {
  int64_t first = 0;
  int64_t count = 1;
  ir::Var index;  ///< From 0 up to `count`.

  static Threads of(const ir::Team& team) { return {team.first, team.count, team.thread}; }

  int64_t end() const { return first + count; }
  bool covers(const Threads& other) const { return first <= other.first && other.end() <= end(); }
  bool overlaps(const Threads& other) const { return first < other.end() && other.first < end(); }
  /// Whether they are whole warps, say, for a size of 32.
  bool come_in_groups_of(int64_t size) const { return first % size == 0 && count % size == 0; }

  /// These threads running `body`, which does not use `index`.
  ir::Team run(ir::Block body) const {
    return {first, count, ir::counter("thread", ir::constant(count)), std::move(body)};
  }

  friend bool operator==(const Threads& a, const Threads& b) { return a.first == b.first && a.count == b.count; }
  friend bool operator<(const Threads& a, const Threads& b) {
    return std::pair(a.first, a.count) < std::pair(b.first, b.count);
  }
};

}  // namespace tilert::passes
