"""C[M, N] = silu(A @ W[:N].T) * (A @ W[N:].T), for A[M, K] and the gate's weights stacked on the up projection's."""

import tilelang
import tilelang.language as T
from _checks import check_sizes
from _target import by_target, follow_previous_kernel, shared_kib
from _tiles import Tiling, launch_all, rows_to_fill, tilings


def space(N, K, **_):
    few_rows = tilings(16, [32, 64], [128, 256], 3, 128) + tilings(16, 16, 256, 4, 64) + tilings(16, 56, 256, 3, 224)
    hopper = tilings(128, 128, 64, 4, 256, persistent=True, cluster=[2, 1], panel=[16, 8])
    hopper += tilings([128, 64], 64, 64, 5, 128)
    gpu = tilings([128, 64], [64, 128], [32, 64], 3, [128, 256])
    return by_target(hopper + few_rows, gpu + few_rows, tilings([128, 16], [64, 128], [128, 256], 0, 128))


def defaults(N):
    few_rows = (16, (16, 32, 256 if shared_kib() >= 128 else 128, 3, 128))
    large = Tiling(128, 128, 64, 4, 256, persistent=True, cluster=2, panel=16)
    hopper = [few_rows, (rows_to_fill(N, 128, 128), (64, 64, 64, 5, 128)), (None, large)]
    gpu, amd = [few_rows, (None, (128, 64, 32, 3, 128))], [few_rows, (None, (128, 32, 64, 2, 256))]
    return by_target(hopper, gpu, [(None, (128, 64, 128, 0, 128))], amd)


@tilelang.autotune(configs=space)
@tilelang.jit(out_idx=[-1], pass_configs={"tl.enable_fast_math": True})
def gemm_swiglu(N, K, dtype="bfloat16", tiling=None):
    check_sizes(N=N, K=K)
    M = T.dynamic("M")

    @T.macro
    def multiply(schedule, A, W, C):
        block_M, block_N, block_K, stages = schedule.tiling[:4]
        with schedule.launch() as block:
            follow_previous_kernel()
            a_tile = T.alloc_shared((block_M, block_K), dtype)
            # One wide gemm reads A once for both products.
            w_tile = T.alloc_shared((2 * block_N, block_K), dtype)
            total = T.alloc_fragment((block_M, 2 * block_N), "float32")

            for turn in T.serial(schedule.turns(block)):
                _, row, column = schedule.tile(block, turn)
                T.clear(total)
                for step in T.Pipelined(T.ceildiv(K, block_K), num_stages=stages):
                    T.copy(A[row, step * block_K], a_tile)
                    T.copy(W[column, step * block_K], w_tile[:block_N, :])
                    T.copy(W[N + column, step * block_K], w_tile[block_N:, :])
                    T.gemm(a_tile, w_tile, total, transpose_B=True)
                for i, j in T.Parallel(block_M, block_N):
                    C[row + i, column + j] = total[i, j] / (1.0 + T.exp(-total[i, j])) * total[i, block_N + j]

    @T.prim_func
    def main(A: T.Tensor((M, K), dtype), W: T.Tensor((2 * N, K), dtype), C: T.Tensor((M, N), dtype)):
        launch_all(multiply, (A, W, C), tiling, defaults(N), M, N)

    return main
