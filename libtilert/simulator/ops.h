#pragma once

// The models of the hardware ops, after the PTX manual. Those that take Calls run once for a warp or a warp group.

#include "simulator/checked_gang.h"

namespace tilert::simulator {

void load_matrix(CheckedGang& gang, Calls warp);
void store_matrix(CheckedGang& gang, Calls warp);
void mma(CheckedGang& gang, Calls warp);
void bit_mma(CheckedGang& gang, Calls warp);
/// For a sparse matrix instruction.
Error invalid_metadata(const CheckedGang& gang, const Call& call);

void cp_async(CheckedGang& gang, const Call& call);
void tma_load(CheckedGang& gang, const Call& call);
void tma_store(CheckedGang& gang, const Call& call);
void tma_store_commit(CheckedGang& gang, const Call& call);
void tma_store_wait(CheckedGang& gang, const Call& call);
void bulk_copy(CheckedGang& gang, const Call& call);

void wgmma_fence(CheckedGang& gang, Calls group);
void wgmma(CheckedGang& gang, Calls group);
void wgmma_commit(CheckedGang& gang, Calls group);
void wgmma_wait(CheckedGang& gang, Calls group);

void tensor_allocate(CheckedGang& gang, Calls warp);
void tensor_free(CheckedGang& gang, Calls warp);
/// A load or a store.
void tensor_move(CheckedGang& gang, Calls warp);
void tensor_copy(CheckedGang& gang, const Call& call);
void tensor_mma(CheckedGang& gang, const Call& call);
void tensor_commit(CheckedGang& gang, const Call& call);
void cancel_cluster(CheckedGang& gang, const Call& call);
void query_cancellation(CheckedGang& gang, const Call& call);

}  // namespace tilert::simulator
