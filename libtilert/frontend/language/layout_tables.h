#pragma once

// What a Layout of constant shape comes to, found by computing it for every element.

#include "frontend/language/layout_objects.h"
#include "ir/buffer.h"
#include "layout/fragment_layout.h"

namespace tilert::frontend {

struct Placed {
  ir::IndexMap map;
  std::vector<int64_t> offsets;  ///< Of each element, in row-major order.
};

/// Throws if two elements of the buffer `name` would share a place.
Placed place_elements(Interpreter& in, const Layout& layout, const std::string& name);

/// The thread, and the register unless that is left open, of each replica of each element, in row-major order.
struct Held {
  std::vector<int64_t> threads;
  std::vector<int64_t> registers;
};
Held hold_elements(Interpreter& in, const Layout& fragment);

/// Empty if no digits describe the fragment.
std::optional<layout::FragmentLayout> as_digits(Interpreter& in, const Layout& fragment);

/// The value of `expr` at each point of `shape`, in row-major order.
std::vector<int64_t> tabulate(Interpreter& in, const ir::Expr& expr, const std::vector<ir::Var>& indices,
                              const std::vector<int64_t>& shape);

}  // namespace tilert::frontend
