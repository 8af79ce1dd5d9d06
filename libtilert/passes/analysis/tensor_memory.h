#pragma once

// Where a buffer's elements lie in tensor memory, and which gemms its matrix unit takes.
//
// A row of a matrix runs along a lane, with narrow elements packed into the columns. Each further 128 rows follow in
// the next columns. A matrix of 64 rows uses the first 16 lanes of each quarter.

#include "ir/tensor_memory_ops.h"
#include "passes/build.h"

namespace tilert::passes {

inline constexpr int64_t kTensorLanes = 128;

inline bool is_in_tensor_memory(const Region& region) {
  return region.buffer && region.buffer->scope == Scope::TensorMemory;
}

int64_t tensor_columns(DType type, const std::vector<int64_t>& shape);
/// Those of all the buffers that the kernel uses.
int64_t tensor_columns(const Kernel& kernel);
/// The element's uint32 address, counted from that of its buffer.
Expr tensor_offset_of(const Element& element);
/// Why the region is no matrix that an instruction can name; empty if it is.
std::string tensor_region_obstacle(const Region& region);

/// How the threads, which are whole warp groups, hold a matrix that they move to or from tensor memory. In each 16 rows
/// that is as for mma.sync, and as far as possible a warp has whole rows. Its digits are not merged.
FragmentLayout tensor_fragment_layout(DType type, int64_t rows, int64_t columns, int64_t threads);

/// Absent if the unit does not take these types.
std::optional<TensorKind> tensor_kind(DType input, DType accumulator);
/// How many columns one instruction covers, or 0 if no width suits.
int64_t tensor_instruction_columns(const Context& context, const StartGemm& op);
/// Whether the kernel uses the matrix units in pairs.
bool works_in_pairs(const Kernel& kernel);
/// Whether the op is done by the matrix unit, which reads shared memory through the async proxy.
bool is_for_tensor_unit(const Stmt& stmt);

}  // namespace tilert::passes
