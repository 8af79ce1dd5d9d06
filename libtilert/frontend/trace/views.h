#pragma once

// The same memory under another shape, type or strides.

#include "frontend/trace/builder.h"

namespace tilert::frontend {

/// `shown` from the start of the memory that `source` lies in, beyond which it must not reach.
ir::BufferRef view_of_memory(Builder& builder, const ir::BufferRef& source, ir::Buffer shown);
/// `shown` over exactly the elements of `source`.
ir::BufferRef view_of_elements(Builder& builder, const ir::BufferRef& source, ir::Buffer shown);
/// All the memory that `source` lies in, as one row of its type.
ir::BufferRef flat_view(const ir::BufferRef& source);

/// Makes these parameters of a finished program, and their views, say that they may share memory.
void mark_overlapping(ir::Program& program, const std::vector<ir::BufferRef>& tensors);

}  // namespace tilert::frontend
