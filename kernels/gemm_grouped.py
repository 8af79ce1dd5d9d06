"""C[rows] = A[rows] @ B[g].T for each group g of a mixture of experts, summed in float32.

A is [M, K], B is [groups, N, K] and C is [M, N]. Group g has the rows from Starts[g] to Starts[g + 1], so Starts
has groups + 1 elements and never falls. Rows of C that are in no group are left as they are.
"""

import math

import tilelang
import tilelang.language as T
from _checks import check_sizes
from _target import by_target, follow_previous_kernel, multiprocessors
from _tiles import Schedule, Tiling


def space(**_):
    """Each tiling is (block_M, block_N, block_K, stages, threads, blocks for each multiprocessor)."""
    few_rows = [(16, 64, 256, 4, 128, 1), (16, 128, 128, 3, 128, 2), (32, 128, 128, 4, 128, 1)]
    hopper = [(128, 256, 64, 4, 256, 1), (192, 192, 64, 4, 384, 1), (64, 256, 64, 5, 128, 1), (64, 128, 64, 4, 128, 2)]
    gpu = [(128, 128, 32, 3, 128, 2), (128, 256, 64, 3, 256, 1), (64, 128, 64, 3, 128, 2)]
    amd = [(128, 64, 64, 2, 256, 2), (128, 128, 32, 2, 256, 1), (64, 64, 64, 2, 256, 2)]
    cpu = [(64, 128, 128, 0, 128, 4), (128, 128, 128, 0, 128, 4), (16, 128, 256, 0, 128, 4)]
    return [{"tiling": tiling} for tiling in by_target(hopper + few_rows, gpu + few_rows, cpu, amd + few_rows)]


@tilelang.autotune(configs=space)
@tilelang.jit(out_idx=[-1])
def gemm_grouped(groups, N, K, dtype="bfloat16", tiling=None):
    check_sizes(groups=groups, N=N, K=K)
    *tiling, resident = tiling or space()[0]["tiling"]
    block_M, block_N, block_K, stages, threads = tiling
    width = math.gcd(block_N, 128)  # A tile is stored in strips, for which there is room beside the next tile's loads.
    M = T.dynamic("M")
    blocks = T.min(resident * multiprocessors(), M * T.ceildiv(N, block_N))

    @T.macro
    def multiply(A, B, C, group, row, column, end):
        a_tile = T.alloc_shared((block_M, block_K), dtype)
        b_tile = T.alloc_shared((block_N, block_K), dtype)
        strip = T.alloc_shared((block_M, width), dtype)
        total = T.alloc_fragment((block_M, block_N), "float32")

        T.clear(total)
        for step in T.Pipelined(T.ceildiv(K, block_K), num_stages=stages):
            T.copy(A[row, step * block_K], a_tile)
            T.copy(B[group, column, step * block_K], b_tile)
            T.gemm(a_tile, b_tile, total, transpose_B=True)
        for part in T.unroll(block_N // width):
            T.copy(total[:, part * width : (part + 1) * width], strip)
            for i, j in T.Parallel(block_M, width):
                if row + i < end:
                    C[row + i, column + part * width + j] = strip[i, j]

    @T.prim_func
    def main(
        A: T.Tensor((M, K), dtype),
        B: T.Tensor((groups, N, K), dtype),
        Starts: T.Tensor((groups + 1,), "int32"),
        C: T.Tensor((M, N), dtype),
    ):
        with T.Kernel(blocks, threads=threads) as block:
            follow_previous_kernel()
            # The tiles of all groups are dealt out in turn. This is the block's next, counted from its group's first.
            number = T.alloc_var("int32", init=block)
            for group in T.serial(groups):
                start, end = T.max(Starts[group], 0), T.min(Starts[group + 1], M)
                schedule = Schedule(Tiling(*tiling), T.max(end - start, 0), N)
                while number < schedule.tiles:
                    _, row, column = schedule.tile((number, 0), 0)
                    multiply(A, B, C, group, start + row, column, end)
                    number += blocks
                number -= schedule.tiles

    return main
