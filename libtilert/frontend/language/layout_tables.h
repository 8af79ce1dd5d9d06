#pragma once

// What a Layout of constant shape comes to, found by computing it for every element.

#include "frontend/language/layout_objects.h"
#include "frontend/trace/builder.h"
#include "ir/shared_tiles.h"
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

/// The same, but empty too if the open kernel's threads cannot be dealt out so.
std::optional<layout::FragmentLayout> as_kept_digits(Interpreter& in, const Layout& fragment);

/// From an offset in memory to the indices of the element that lies there. Empty if no digits describe the layout.
std::function<Layout::Indices(const ir::Expr&)> invert(Interpreter& in, const Layout& layout);

/// Where an annotation has put the elements of a tensor or a shared tile, unless they are row-major.
std::optional<ir::IndexMap> annotated_layout(Builder& builder, const ir::BufferRef& buffer);
/// The reverse of that, which must exist. Padding continues the run of elements that it follows.
/// Throws unless the layout is a swizzle of the hardware's, or moves and spaces out digits of its indices.
std::function<ir::Element(const ir::Expr& offset)> elements_by_offset(Interpreter& in, const ir::BufferRef& buffer);

/// From a distance below `count` to the element that lies that far after `first` in memory. Empty if that is simply
/// the one so much further along its row.
std::function<ir::Element(const ir::Expr&)> neighbours_in_memory(Interpreter& in, const ir::Element& first, int count);

/// The value of `expr` at each point of `shape`, in row-major order.
std::vector<int64_t> tabulate(Interpreter& in, const ir::Expr& expr, const std::vector<ir::Var>& indices,
                              const std::vector<int64_t>& shape);

}  // namespace tilert::frontend
