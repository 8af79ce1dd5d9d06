#pragma once

// The addresses that instructions take. As in TileLang, an address names an element, wherever a layout has put that,
// but the offsets and strides that an instruction adds to it count through memory.

#include "frontend/language/threads.h"

namespace tilert::frontend {

/// The element that lies `step` places after `first` in memory. It may belong to another view of the same bytes.
ir::Element element_after(Interpreter& in, const ir::Element& first, const ir::Expr& step);
/// The same for the buffer or address `base`, and the argument `offset`.
ir::Element offset_element(const Call& call, std::string_view base, std::string_view offset);
/// Stores there, with a cast to the type of `first`.
void store_after(Interpreter& in, const ir::Element& first, const ir::Expr& step, const Value& value);

/// Throws if the element is sure not to lie at a multiple of `bytes`, in every thread or in one of the first `lanes`
/// of every warp.
void check_alignment(Interpreter& in, const ir::Element& element, int64_t bytes, const std::string& what,
                     int64_t lanes = 0);
/// The same for an instruction that a thread runs by itself, which some lanes may skip.
void check_own_alignment(Interpreter& in, const ir::Element& element, int64_t bytes, const std::string& what);
/// Throws if the `bytes` from `first` on are sure to reach outside its tile or array.
void check_inside(Interpreter& in, const ir::Element& first, int64_t bytes, const std::string& what);

/// As ir::TakeAddress. A shared tile then keeps the layout that the kernel has given it, or else is row-major.
ir::Expr take_address(Builder& builder, const ir::Element& element, DType type);

}  // namespace tilert::frontend
