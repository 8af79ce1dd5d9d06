"""C[M, N] = A[M, K] @ B[N, K].T by hand, for sm_80 and later: cp.async, ldmatrix and mma.sync.

Four warps each sum a 64 by 64 quarter of the block's tile. matmul.py is the same product in tiles.
"""

import tilelang
import tilelang.language as T
from tilelang.cuda.intrinsics.layout import mma_layout
from tilelang.layout import make_full_bank_swizzled_layout

BLOCK, DEPTH, THREADS = 128, 64, 128


@T.macro
def start_loading(tile, stage, X, first_row, step):
    """Eight threads fetch each row, 16 bytes apiece. What lies outside X arrives as zeros."""
    thread = T.get_thread_binding()
    for turn in T.unroll(BLOCK * 8 // THREADS):
        row, column = turn * (THREADS // 8) + thread // 8, thread % 8 * 8
        source = T.access_ptr(X[first_row + row, step * DEPTH + column], "r")
        T.ptx_cp_async(T.access_ptr(tile[stage, row, column], "w"), source, 8)


@T.macro
def load_operands(registers, tile, stage, first_row, k, points_at):
    """Four tiles of 16 by 16. `points_at` says which 16 bytes of one each lane names."""
    row, column = points_at(T.get_lane_idx(), 0)
    for i in T.unroll(4):
        source = T.access_ptr(tile[stage, first_row + 16 * i + row, 16 * k + column], "r")
        T.ptx_ldmatrix(False, 4, source, T.access_ptr(registers[i, 0], "w"))


@tilelang.jit(out_idx=[-1], pass_configs={tilelang.PassConfigKey.TL_DISABLE_THREAD_STORAGE_SYNC: True})
def gemm_mma(N, K, stages=3):
    assert K % 8 == 0, "cp.async needs rows that are a multiple of 16 bytes"
    assert stages >= 2, "one stage is loaded while another is multiplied"
    M = T.dynamic("M")
    steps = tilelang.cdiv(K, DEPTH)
    form = ("float32", "m16n8k16", "row", "col", "fp16", "fp16", "fp32")

    @T.prim_func
    def main(A: T.Tensor((M, K), "float16"), B: T.Tensor((N, K), "float16"), C: T.Tensor((M, N), "float16")):
        with T.Kernel(T.ceildiv(N, BLOCK), T.ceildiv(M, BLOCK), threads=THREADS) as (bx, by):
            a_tile = T.alloc_shared((stages, BLOCK, DEPTH), "float16")
            b_tile = T.alloc_shared((stages, BLOCK, DEPTH), "float16")
            a = T.alloc_local((4, 8), "float16")
            b = T.alloc_local((4, 8), "float16")
            total = T.alloc_local((4, 4, 8), "float32")
            T.annotate_layout({tile: make_full_bank_swizzled_layout(tile) for tile in (a_tile, b_tile)})
            T.use_swizzle(panel_size=8)
            warp_m, warp_n = T.get_warp_idx() % 2 * 64, T.get_warp_idx() // 2 * 64

            @T.macro
            def start_step(step):
                if step < steps:
                    start_loading(a_tile, step % stages, A, by * BLOCK, step)
                    start_loading(b_tile, step % stages, B, bx * BLOCK, step)
                # An empty group counts too, so that every step waits alike.
                T.ptx_commit_group()

            T.clear(total)
            for step in T.serial(stages - 1):
                start_step(step)
            for step in T.serial(steps):
                T.ptx_wait_group(stages - 2)
                # Everyone's copies for this step have landed, and everyone has done with the last step's stage.
                T.sync_threads()
                start_step(step + stages - 1)
                stage = step % stages
                for k in T.unroll(DEPTH // 16):
                    load_operands(a, a_tile, stage, warp_m, k, mma_layout.ldmatrix_32x8_to_shared_16x16_layout)
                    load_operands(b, b_tile, stage, warp_n, k, mma_layout.ldmatrix_trans_32x8_to_shared_16x16_layout)
                    for i, j in T.grid(4, 8):
                        T.ptx_mma(*form, a.data, 8 * i, b.data, 4 * j, total.data, 32 * i + 4 * j, False)

            for i, j, pair in T.grid(4, 4, 4):
                row, column = mma_layout.mma_store_32x8_to_shared_16x16_layout(T.get_lane_idx(), 2 * pair)
                for half in T.vectorized(2):
                    at = (by * BLOCK + warp_m + 16 * i + row, bx * BLOCK + warp_n + 16 * j + column + half)
                    C[at] = total[i, j, 2 * pair + half]

    return main
