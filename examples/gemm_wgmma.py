"""C[M, N] = A[M, K] @ B[N, K].T by hand, for sm_90a: TMA, mbarriers, wgmma and stmatrix.

One thread loads, and two warp groups each sum 64 rows of the block's tile. matmul.py is the same product in tiles.
"""

import tilelang
import tilelang.language as T
from tilelang.contrib.cutedsl.ldsm import ptx_stmatrix_x4
from tilelang.layout import make_full_bank_swizzled_layout

ROWS, DEPTH, CONSUMERS = 128, 64, 256
SWIZZLE_128_BYTES = 1
# A descriptor counts in 16 bytes.
ROW = DEPTH * 2 // 16


@T.macro
def describe(descriptor, tile):
    T.initialize_wgmma_descriptor(descriptor, tile.access_ptr("r"), SWIZZLE_128_BYTES, 1, 8 * ROW)


def packed(sums, first):
    return T.reinterpret(T.float16x2(sums[first], sums[first + 1]), "uint32")


@tilelang.jit(out_idx=[-1])
def gemm_wgmma(N, K, columns=256, stages=4):
    assert columns % 64 == 0 and stages >= 2, "the result leaves through two stages of B, 64 columns at a time"
    M = T.dynamic("M")
    steps = tilelang.cdiv(K, DEPTH)
    form = ("float32", f"m64n{columns}k16", True, True, "fp16", "fp16", "fp32")

    @T.prim_func
    def main(A: T.Tensor((M, K), "float16"), B: T.Tensor((N, K), "float16"), C: T.Tensor((M, N), "float16")):
        with T.Kernel(T.ceildiv(N, columns), T.ceildiv(M, ROWS), threads=CONSUMERS + 32) as (bx, by):
            a_tile = T.alloc_shared((stages, ROWS, DEPTH), "float16")
            b_tile = T.alloc_shared((stages, columns, DEPTH), "float16")
            T.annotate_layout({tile: make_full_bank_swizzled_layout(tile) for tile in (a_tile, b_tile)})
            full = T.alloc_barrier([1] * stages)
            empty = T.alloc_barrier([CONSUMERS // 32] * stages)
            T.use_swizzle(panel_size=8)
            thread, lane = T.get_thread_binding(), T.get_lane_idx()
            # Through a shuffle, the assembler knows that a warp's descriptors are all the same.
            group = T.shfl_sync(thread // 128, 0)

            if thread == CONSUMERS:
                for step in T.serial(steps):
                    stage = step % stages
                    T.mbarrier_wait_parity(empty[stage], step // stages % 2 ^ 1)
                    T.tma_copy(A[by * ROWS, step * DEPTH], a_tile[stage, :, :], barrier=full[stage])
                    T.tma_copy(B[bx * columns, step * DEPTH], b_tile[stage, :, :], barrier=full[stage])
                    T.mbarrier_arrive(full[stage])

            if thread < CONSUMERS:
                total = T.alloc_local((columns // 2,), "float32")
                a, b = T.alloc_wgmma_desc(), T.alloc_wgmma_desc()
                describe(a, a_tile)
                describe(b, b_tile)
                T.clear(total)
                for step in T.serial(steps):
                    stage = step % stages
                    T.mbarrier_wait_parity(full[stage], step // stages % 2)
                    T.warpgroup_arrive()
                    for k in T.unroll(DEPTH // 16):
                        in_a, in_b = (stage * ROWS + group * 64) * ROW + 2 * k, stage * columns * ROW + 2 * k
                        T.ptx_wgmma_ss(*form, a.data, in_a, b.data, in_b, total.data, 0, True, 1, 1)
                    T.warpgroup_commit_batch()
                    # This step's products go on, while the last step's stage is handed back.
                    T.warpgroup_wait(1)
                    if step > 0 and lane == 0:
                        T.mbarrier_arrive(empty[(step - 1) % stages])
                T.warpgroup_wait(0)

                # Each warp group stacks its result in one stage of B, as squares of 64 by 64.
                for j in T.unroll(columns // 16):
                    row, column = j // 4 * 64 + thread // 32 % 4 * 16 + lane % 16, j % 4 * 16 + lane // 16 * 8
                    words = [packed(total, 8 * j + 2 * word) for word in range(4)]
                    ptx_stmatrix_x4(T.access_ptr(b_tile[group, row, column], "w"), *words)
                for half, square in T.grid(2, columns // 64):
                    result = b_tile[half, square * 64 : square * 64 + 64, :]
                    T.tma_copy(result, C[by * ROWS + half * 64, bx * columns + square * 64])

    return main
