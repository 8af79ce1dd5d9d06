#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/expr.h"
#include "support/source.h"

namespace tilert::ir {

enum class Scope : uint8_t {
  Global,        ///< A tensor parameter, or a piece of the workspace.
  Shared,        ///< One for each block.
  Fragment,      ///< Tile IR: one for each block, spread over its threads' registers.
  Local,         ///< One for each thread. `T.alloc_var` makes one of shape [1].
  TensorMemory,  ///< Tile IR: one for each block, of which only copies and gemms can touch the elements.
};

/// Where a user's layout puts each element of a global tensor: `offset` is an expression of `indices`.
struct IndexMap {
  std::vector<Var> indices;
  Expr offset;
};

/// An array. It is immutable and its address is its identity; what the passes decide about it is in an Allocation.
struct Buffer {
  std::string name;  ///< Not unique.
  DType type;
  Scope scope = Scope::Global;
  std::vector<Expr> shape;    ///< Constants, unless the scope is Global. Never empty.
  std::vector<Expr> strides;  ///< Of a tensor or a view, in elements; empty means row-major.
  /// Set on a view, which shows the bits of `base`, from their start, under another shape or type.
  BufferRef base;
  Location location;
  bool may_overlap = false;  ///< A tensor that may share memory with any other that says so.

  int rank() const { return static_cast<int>(shape.size()); }
  std::optional<std::vector<int64_t>> constant_shape() const;
  /// For a buffer of constant shape.
  std::vector<int64_t> extents() const;
  int64_t element_count() const;
  int64_t bytes() const { return type.bytes_of(element_count()); }
  /// `strides`, or the row-major ones, as int64.
  std::vector<Expr> element_strides() const;
};

/// The values, if all are integer constants.
std::optional<std::vector<int64_t>> as_integers(const std::vector<Expr>& values);
/// int32 constants, or int64 where they need it.
std::vector<Expr> constants(const std::vector<int64_t>& values);

BufferRef make_buffer(Buffer buffer);
BufferRef make_buffer(std::string name, DType type, Scope scope, const std::vector<int64_t>& shape,
                      Location location = {});

/// The buffer that owns the memory: itself, unless it is a view.
const BufferRef& storage_of(const BufferRef& buffer);
/// Whether a write to one may change the other.
bool may_alias(const Buffer& a, const Buffer& b);

/// One element, indexed as a Load is. As the operand of a hardware op it is the address of that element.
struct Element {
  BufferRef buffer;
  std::vector<Expr> indices;
};

/// A box inside a buffer, with an entry for each dimension. It may reach outside a global buffer.
struct Region {
  BufferRef buffer;
  std::vector<Expr> origin;
  std::vector<Expr> extents;

  static Region whole(const BufferRef& buffer);
  bool is_whole() const;
};

}  // namespace tilert::ir
