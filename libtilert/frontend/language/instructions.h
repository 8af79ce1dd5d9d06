#pragma once

// The operands of single instructions.

#include "frontend/language/threads.h"

namespace tilert::frontend {

/// The element `offset` places after the buffer or address `base`.
ir::Element offset_element(const Call& call, std::string_view base, std::string_view offset);
/// `first`, if it is the first of the elements that fill `bytes` of a thread's own array.
ir::Element checked_registers(const ir::Element& first, int64_t bytes, const std::string& what);
/// The same for an operand of a matrix instruction, which must also be of `type`.
ir::Element register_operand(const Call& call, std::string_view base, std::string_view offset, DType type,
                             int64_t bytes);
/// Throws if the element is sure not to lie at a multiple of `bytes` from the start of its buffer.
void check_alignment(const ir::Element& element, int64_t bytes, const std::string& what);
ir::Element shared_row(const Call& call, std::string_view parameter);
/// "fp16", "e4m3", or any dtype.
DType abbreviated_type(const Call& call, std::string_view parameter);

/// What T.alloc_buffer gives in a wmma scope.
Value wmma_fragment(const Call& call);

// calls.cpp
/// As ir::TakeAddress. A shared tile then keeps the layout that the kernel has given it, or else is row-major.
ir::Expr take_address(Builder& builder, const ir::Element& element, DType type);

// warp_mma.cpp
/// Which lanes of each four supply the metadata of a sparse instruction.
int64_t selector_argument(const Call& call, DType input);

// wgmma.cpp
ir::Element descriptor_argument(const Call& call, std::string_view parameter);
/// Sets the argument `descriptor` to `start_address`, with these other fields.
void start_descriptor(const Call& call, uint64_t fields);
/// Those whose address a descriptor may hold.
std::vector<ir::BufferRef> described_tiles(const ir::Kernel& kernel);
/// Comes after a kernel is traced: tells its waits and its hand-written wgmmas which buffers they concern.
void connect_wgmmas(ir::Kernel& kernel);

// tcgen05.cpp
/// Likewise for the hand-written instructions of tensor memory.
void connect_tensor_mmas(ir::Kernel& kernel);

// profiling.cpp
/// Likewise: makes the kernel print the times of its regions as it ends.
void report_regions(ir::Kernel& kernel);

}  // namespace tilert::frontend
