"""C[M, N] = ScaleA[M] * ScaleB[N] * (A[M, K] @ B[N, K].T) for int8, summed exactly in int32.

With `out_dtype="int32"` the result is the sum itself, and the scales may be absent.
"""

import tilelang
import tilelang.language as T
from _checks import check_sizes
from _target import by_target, follow_previous_kernel
from _tiles import Tiling, launch_all, rows_to_fill, tilings


def space(N, K, **_):
    few_rows = tilings(16, [32, 64], [256, 512], 4, 128)
    hopper = tilings(128, [256, 128], 128, 4, 256, persistent=True, cluster=[1, 2])
    hopper += tilings(64, [128, 64], 128, 5, 128)
    gpu = tilings([128, 64], [128, 256], [64, 128], 3, [256, 128])
    return by_target(hopper + few_rows, gpu + few_rows, tilings([128, 16], [128, 64], [128, 256], 0, 128))


def defaults(N):
    few_rows = (16, (16, 32, 512, 4, 128))
    large = Tiling(128, 256, 128, 4, 256, persistent=True)
    hopper = [few_rows, (rows_to_fill(N, 128, 256), (64, 64, 128, 5, 128)), (None, large)]
    return by_target(hopper, [few_rows, (None, (128, 128, 64, 3, 256))], [(None, (128, 128, 128, 0, 128))])


@tilelang.autotune(configs=space)
@tilelang.jit(out_idx=[-1])
def gemm_int8(N, K, out_dtype="bfloat16", tiling=None):
    check_sizes(N=N, K=K)
    M = T.dynamic("M")

    @T.macro
    def multiply(schedule, A, B, ScaleA, ScaleB, C):
        block_M, block_N, block_K, stages = schedule.tiling[:4]
        with schedule.launch() as block:
            follow_previous_kernel()
            a_tile = T.alloc_shared((block_M, block_K), "int8")
            b_tile = T.alloc_shared((block_N, block_K), "int8")
            total = T.alloc_fragment((block_M, block_N), "int32")

            for turn in T.serial(schedule.turns(block)):
                _, row, column = schedule.tile(block, turn)
                T.clear(total)
                for step in T.Pipelined(T.ceildiv(K, block_K), num_stages=stages):
                    T.copy(A[row, step * block_K], a_tile)
                    T.copy(B[column, step * block_K], b_tile)
                    T.gemm(a_tile, b_tile, total, transpose_B=True)
                for i, j in T.Parallel(block_M, block_N):
                    scale = 1 if out_dtype == "int32" else ScaleA[row + i] * ScaleB[column + j]
                    C[row + i, column + j] = total[i, j] * scale

    @T.prim_func
    def main(
        A: T.Tensor((M, K), "int8"),
        B: T.Tensor((N, K), "int8"),
        ScaleA: T.Tensor((M,), "float32"),
        ScaleB: T.Tensor((N,), "float32"),
        C: T.Tensor((M, N), out_dtype),
    ):
        launch_all(multiply, (A, B, ScaleA, ScaleB, C), tiling, defaults(N), M, N)

    return main
