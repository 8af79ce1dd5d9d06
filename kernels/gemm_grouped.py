"""C[rows] = A[rows] @ B[g].T for each group g of a mixture of experts, summed in float32.

A is [M, K], B is [groups, N, K] and C is [M, N]. Group g has the rows from Starts[g] to Starts[g + 1], so Starts
has groups + 1 elements and never falls. Rows of C that are in no group are left as they are.
"""

import tilelang
import tilelang.language as T
from _target import by_target, follow_previous_kernel


def space(**_):
    """Each tiling is (block_M, block_N, block_K, stages, threads). The first is the default."""
    few_rows = [(16, 128, 128, 3, 128), (16, 64, 256, 4, 128), (32, 128, 128, 4, 128)]
    hopper = [(128, 256, 64, 4, 256), (128, 128, 64, 3, 128), (64, 256, 64, 5, 128), (64, 128, 64, 4, 128), *few_rows]
    gpu = [(128, 128, 32, 3, 128), (128, 256, 64, 3, 256), (64, 128, 64, 3, 128), *few_rows]
    cpu = [(64, 128, 128, 0, 128), (128, 128, 128, 0, 128), (16, 128, 256, 0, 128)]
    return [{"tiling": tiling} for tiling in by_target(hopper, gpu, cpu)]


@tilelang.autotune(configs=space)
@tilelang.jit(out_idx=[-1])
def gemm_grouped(groups, N, K, dtype="bfloat16", tiling=None):
    block_M, block_N, block_K, stages, threads = tiling or space()[0]["tiling"]
    M = T.dynamic("M")

    def first_tile(Starts, group):
        """Each group gets a spare tile for its ragged edge, so its place follows from its own start alone."""
        return Starts[group] // block_M + group

    @T.prim_func
    def main(
        A: T.Tensor((M, K), dtype),
        B: T.Tensor((groups, N, K), dtype),
        Starts: T.Tensor((groups + 1,), "int32"),
        C: T.Tensor((M, N), dtype),
    ):
        with T.Kernel(T.ceildiv(N, block_N), M // block_M + groups, threads=threads) as (across, tile):
            follow_previous_kernel()
            a_tile = T.alloc_shared((block_M, block_K), dtype)
            b_tile = T.alloc_shared((block_N, block_K), dtype)
            total = T.alloc_fragment((block_M, block_N), "float32")
            T.use_swizzle(panel_size=8)

            # A binary search for the last group that starts no later than this tile.
            group = T.alloc_var("int32")
            for step in T.unroll(groups.bit_length()):
                later = T.min(group + ((1 << (groups.bit_length() - 1)) >> step), groups - 1)
                group = T.if_then_else(first_tile(Starts, later) <= tile, later, group)
            start, end = Starts[group], Starts[group + 1]
            row, column = start + (tile - first_tile(Starts, group)) * block_M, across * block_N

            if start <= row < end:
                T.clear(total)
                for step in T.Pipelined(T.ceildiv(K, block_K), num_stages=stages):
                    T.copy(A[row, step * block_K], a_tile)
                    T.copy(B[group, column, step * block_K], b_tile)
                    T.gemm(a_tile, b_tile, total, transpose_B=True)
                c_tile = T.alloc_shared((block_M, block_N), dtype)
                T.copy(total, c_tile)
                for i, j in T.Parallel(block_M, block_N):
                    if row + i < end:
                        C[row + i, column + j] = c_tile[i, j]

    return main
