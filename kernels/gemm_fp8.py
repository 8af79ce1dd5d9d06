"""C[M, N] = (ScaleA * A[M, K]) @ (ScaleB * B[N, K]).T for 8-bit floats, with float32 scales.

    scales      ScaleA                ScaleB
    "tensor"    [1]                   [1]
    "row"       [M]                   [N]
    "block"     [M, ceil(K / 128)]    [ceil(N / 128), ceil(K / 128)]

Hopper's matrix units keep only about 14 bits of a sum of such products, so each step's sum is added to a float32 total
outside them. `fast_accum` leaves the whole sum to them.
"""

import tilelang
import tilelang.language as T
from _checks import check_sizes
from _target import by_target, follow_previous_kernel
from _tiles import Tiling, launch_all, rows_to_fill, tilings

BLOCK = 128


def space(N, K, **_):
    busy = {"persistent": True, "cluster": [2, 1], "panel": 16}
    hopper = tilings(128, 256, BLOCK, 4, 256, **busy) + tilings(128, [192, 176, 128], BLOCK, 5, 256, **busy)
    hopper += tilings(64, [128, 64, 32], BLOCK, 6, 128)
    gpu = tilings([64, 16], [128, 64], BLOCK, 3, [256, 128])
    return by_target(hopper, gpu, tilings([128, 16], 128, BLOCK, 0, 128))


def defaults(N):
    large = Tiling(128, 256, BLOCK, 4, 256, persistent=True, cluster=2, panel=16)
    hopper = [(rows_to_fill(N, 128, 256), (64, 64, BLOCK, 6, 128)), (None, large)]
    gpu, amd = [(None, (64, 64, BLOCK, 3, 256))], [(None, (64, 128, BLOCK, 2, 256))]
    return by_target(hopper, gpu, [(None, (128, 128, BLOCK, 0, 128))], amd)


@tilelang.autotune(configs=space)
@tilelang.jit(out_idx=[-1])
def gemm_fp8(N, K, dtype="float8_e4m3fn", out_dtype="bfloat16", scales="tensor", fast_accum=False, tiling=None):
    check_sizes(N=N, K=K)
    M = T.dynamic("M")
    shapes = {
        "tensor": [(1,), (1,)],
        "row": [(M,), (N,)],
        "block": [(M, tilelang.cdiv(K, BLOCK)), (tilelang.cdiv(N, BLOCK), tilelang.cdiv(K, BLOCK))],
    }
    assert scales in shapes, f"scales are per {', '.join(shapes)}"
    assert scales != "block" or not fast_accum, "block scales apply after every 128 along K"

    def step_scale(ScaleA, ScaleB, row, column, step):
        return ScaleA[row, step] * ScaleB[column // BLOCK, step] if scales == "block" else 1.0

    @T.macro
    def multiply(schedule, A, B, ScaleA, ScaleB, C):
        block_M, block_N, block_K, stages = schedule.tiling[:4]
        assert scales != "block" or block_K == BLOCK, "block scales apply after every 128 along K"
        # A wide tile takes its steps in halves, since registers would not hold two sums of all of it.
        width = block_N if block_N <= 192 else block_N // 2
        with schedule.launch() as block:
            follow_previous_kernel()
            a_tile = T.alloc_shared((block_M, block_K), dtype)
            b_tile = T.alloc_shared((block_N, block_K), dtype)
            total = T.alloc_fragment((block_M, block_N), "float32")
            part = T.alloc_fragment((block_M, width), "float32")
            column_scales = T.alloc_shared((block_N,), "float32")
            scale = ScaleA[0] * ScaleB[0] if scales == "tensor" else 1.0

            for turn in T.serial(schedule.turns(block)):
                _, row, column = schedule.tile(block, turn)
                if scales == "row":
                    T.copy(ScaleB[column], column_scales)
                T.clear(total)
                for step in T.Pipelined(T.ceildiv(K, block_K), num_stages=stages):
                    T.copy(A[row, step * block_K], a_tile)
                    T.copy(B[column, step * block_K], b_tile)
                    if fast_accum:
                        T.gemm(a_tile, b_tile, total, transpose_B=True)
                    else:
                        for half in T.unroll(block_N // width):
                            left = half * width
                            T.gemm(a_tile, b_tile[left : left + width, :], part, transpose_B=True, clear_accum=True)
                            for i, j in T.Parallel(block_M, width):
                                by = step_scale(ScaleA, ScaleB, row + i, column + left + j, step)
                                total[i, left + j] += part[i, j] * by
                for i, j in T.Parallel(block_M, block_N):
                    by = ScaleA[row + i] * column_scales[j] if scales == "row" else scale
                    C[row + i, column + j] = total[i, j] * by

    @T.prim_func
    def main(
        A: T.Tensor((M, K), dtype),
        B: T.Tensor((N, K), dtype),
        ScaleA: T.Tensor(shapes[scales][0], "float32"),
        ScaleB: T.Tensor(shapes[scales][1], "float32"),
        C: T.Tensor((M, N), out_dtype),
    ):
        launch_all(multiply, (A, B, ScaleA, ScaleB, C), tiling, defaults(N), M, N)

    return main
