#pragma once

// The passes, each in the file of its name. pipeline.cpp runs them in this order.

#include "passes/context.h"

namespace tilert::passes {

/// Assumes that the dynamic row pitch of a tensor that feeds a pipeline keeps its rows aligned, and records that.
/// Unlike the others, it works on the whole program, whose sizes and tensors it replaces.
void assume_multiples(Lowered& lowered);

/// Puts small index expressions in place of their names, so that later passes see how addresses move; drops branches
/// and iterations that never run; and merges perfectly nested Parallel loops, making other inner ones serial.
void simplify(Context& context);

/// Applies Kernel::block_order, by computing the kernel's block indices from the hardware's.
void order_blocks(Context& context);

/// On the CPU, gives the block to one thread unless the kernel can tell.
void collapse_block(Context& context);

/// Leaves no view of an allocation. Views of tensors stay, since their own shape guards their accesses.
void resolve_views(Context& context);

/// Puts the elements of each shared tile where the user's layout says, if no swizzle does.
void apply_layouts(Context& context);

/// Turns a branch on a range of threads into Teams, if it holds tile ops or may need barriers.
void form_teams(Context& context);

/// Takes all threads through any other control flow that depends on the thread, if they exchange values inside it, so
/// that barriers can stand there. Those that would not have come skip each statement.
void keep_in_step(Context& context);

/// Leaves each fragment to one set of threads, or else moves it to shared memory.
void assign_fragments(Context& context);

/// Gives each shared tile the widest swizzle that its shape allows, and finds the transient ones.
void swizzle_tiles(Context& context);

/// Lets a gemm that is the next to touch what a Fill has cleared clear it itself.
void fold_clears(Context& context);

/// Gives to tcgen05 each gemm that it can do, with the sum in tensor memory, and makes every copy from or to that go
/// through a fragment. A target without tensor memory refuses the kernels that ask for it; the CPU stands in.
void use_tensor_memory(Context& context);

/// Chooses each other gemm's matrix instruction and how the warps share it. Fixes the layouts of its fragments, and
/// copies an operand that is not where the instruction needs it.
void choose_gemms(Context& context);

/// Makes every collective Reduce read a whole fragment and clear a new one of the same rank, whose layout is then free
/// to follow from the source's.
void isolate_reductions(Context& context);

/// Gives each of the user's asynchronous copies to its engine, or does it at once if that cannot.
void choose_copies(Context& context);

/// Lets each gemm that can run by itself do so, until a statement needs its result or overwrites an operand.
void overlap_gemms(Context& context);

/// Adds a warp that makes the kernel's TMA loads, as far ahead as For::stages allows.
void split_producer(Context& context);

/// Starts the remaining loads of a loop with For::stages that many iterations ahead by TMA or cp.async, or else one
/// ahead through registers, and keeps gemms in flight across iterations where nothing else needs their results.
void pipeline_loops(Context& context);

/// Places the buffers of tensor memory, allocates and frees it, and has the gemms in flight there signal mbarriers.
void manage_tensor_memory(Context& context);

/// Rewrites Copy, Fill, and gemms with no matrix instruction as loops.
void expand_tile_ops(Context& context);

/// Gives a layout to every fragment, and to every Parallel of constant extents that touches one.
void infer_layouts(Context& context);

/// Sends an accumulator to global memory through shared memory, so that whole rows are stored at a time.
void stage_epilogues(Context& context);

/// Sends a fragment through shared memory wherever a thread may need an element that it does not hold, and gives
/// reductions their scratch.
void convert_layouts(Context& context);

/// Places the shared tiles, letting those with disjoint lifetimes overlap. Throws DoesNotFit.
void plan_shared_memory(Context& context);

/// Puts a barrier wherever a thread may touch memory that another has written or is still reading.
void place_barriers(Context& context);

/// Puts a proxy fence between ordinary accesses to shared memory and the signals that let TMA or wgmma touch it.
void place_fences(Context& context);

/// Staggers the warp groups of a loop that has gemms and reductions, so that one multiplies while another reduces.
void take_turns(Context& context);

/// Turns tile IR into thread IR.
void lower_tiles(Context& context);

/// On a GPU, unrolls the loops that index registers.
void unroll_loops(Context& context);

/// On a GPU, makes a loop over narrow floats in registers take two at a time, as the instructions do.
void pair_lanes(Context& context);

}  // namespace tilert::passes
