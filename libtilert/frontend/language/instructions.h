#pragma once

// The operands of single instructions.

#include "frontend/language/addresses.h"

namespace tilert::frontend {

/// Throws unless `first` can begin `bytes` of a thread's own array.
void check_registers(Interpreter& in, const ir::Element& first, int64_t bytes, const std::string& what);
/// An operand of a matrix instruction: so many bytes of an array of `type`.
ir::Element register_operand(const Call& call, std::string_view base, std::string_view offset, DType type,
                             int64_t bytes);
/// The same for one whose bytes may come as any integers, such as metadata.
ir::Element integer_operand(const Call& call, std::string_view base, std::string_view offset, int64_t bytes);
/// 16 aligned bytes of shared memory, at which at least the first `lanes` of each warp point.
ir::Element shared_row(const Call& call, std::string_view parameter, int64_t lanes = 0);
/// "fp16", "e4m3", or any dtype.
DType abbreviated_type(const Call& call, std::string_view parameter);

/// The leading `dtype` of TVM's intrinsics must be that of `operand`, or `lanes` of it, or say that there is no result.
void check_dtype(const Call& call, const ir::Element& operand, int64_t lanes = 1);
void check_global_to_shared(const Call& call, const ir::Element& from, const ir::Element& to);
/// Emits an op that so many threads run together.
void emit_for_threads(const Call& call, int64_t threads, ir::Stmt op);

/// How far after the corner of a matrix, whose rows are `stride` apart, a slot of this thread's accumulator belongs.
using SlotPlace = std::function<ir::Expr(const ir::Expr& slot, const ir::Expr& stride)>;
/// Writes so many slots to the arguments `dst_ptr` and `dst_stride`.
void store_accumulator(const Call& call, const ir::Element& from, int64_t slots, const SlotPlace& place);

/// What T.alloc_buffer gives in a wmma scope.
Value wmma_fragment(const Call& call);

// warp_mma.cpp
/// Which lanes of each four supply the metadata of a sparse instruction.
int64_t selector_argument(const Call& call, DType input);

// wgmma.cpp
ir::Element descriptor_argument(const Call& call, std::string_view parameter);
/// The argument `bytes`, which must be whole chunks of 16, as what it adds to a descriptor.
ir::Expr descriptor_step(const Call& call, std::string_view bytes);
/// The argument, if it is given, as the bits of a descriptor from `first_bit` on. By default it has 14.
uint64_t descriptor_field(const Call& call, std::string_view parameter, int first_bit, int64_t most = (1 << 14) - 1);
/// A thread's variable of this type.
Value allocate_descriptor(const Call& call, DType type);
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
