"""C[M, N] = activation(A[M, K] @ B[N, K].T + Bias[N]), summed in float32."""

import tilelang
import tilelang.language as T
from _checks import check_sizes
from _target import by_target, follow_previous_kernel
from _tiles import Tiling, add_parts, launch_all, rows_to_fill, tilings

ACTIVATIONS = {
    None: lambda x: x,
    "relu": lambda x: T.if_then_else(x < 0, 0.0, x),
    "silu": lambda x: x / (1.0 + T.exp(-x)),
    "gelu": lambda x: 0.5 * x * (1.0 + T.erf(x * 0.7071067811865476)),
    "gelu_tanh": lambda x: 0.5 * x * (1.0 + T.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))),
}


def space(N, K, *, batch_invariant=False, **_):
    # What counts most is that the tiles fill the last wave of blocks, so there are many sizes.
    hopper = [
        *tilings(128, 256, 64, 4, 256, persistent=True, cluster=[2, 1], panel=[16, 8]),
        *tilings(256, [144, 128], 64, 4, 256, persistent=True, panel=16, cluster_N=[2, 1]),
        *tilings(192, 192, 64, 4, 384, persistent=True, panel=16, cluster_N=[2, 1]),
        *tilings(128, 224, 64, 4, 256, persistent=True),
        *tilings(128, [192, 160], 64, 5, 256, persistent=True, cluster=[2, 1]),
        *tilings(128, [144, 128, 96], 64, 6, 256, cluster=[2, 1]),
        *tilings([144, 160], 256, 64, 4, 256, persistent=True, transposed=True),
        *tilings(176, 256, 64, 3, 256, persistent=True, transposed=True, cluster=[2, 1]),
        *tilings([144, 160, 176, 200], 192, 64, 4, 384, persistent=True, transposed=True),
        *tilings([72, 88], 192, 64, 6, 128, transposed=True, cluster=[2, 1]),
        *tilings([104, 112], 192, 64, 5, 384, transposed=True, cluster=[2, 1]),
        *tilings([160, 200], 128, 64, 5, 256, persistent=True, transposed=True, cluster=[2, 1]),
        *tilings([56, 80, 96, 104, 112], 128, 64, 7, 256, transposed=True),
        *tilings([24, 40], 64, 256, 4, 128, transposed=True),
        *tilings(64, 128, 64, 8, 128),
        *tilings(64, 96, 128, 5, 128, cluster=[1, 2]),
        *tilings(64, [64, 48, 32], 128, 6, 128, cluster=[1, 2]),
        *tilings(64, 32, 128, 8, 128, cluster_N=2),
    ]
    gpu = tilings([128, 64], [128, 256, 64], [32, 64], 3, [128, 256])
    amd = tilings([128, 64, 256], [128, 64], [64, 32], 2, [256, 512])
    cpu = tilings([128, 64, 16], [128, 256, 64], [128, 256], 0, 128)
    # These may add up a row in another order than the rest do.
    few_rows = [
        *tilings(16, [32, 64], 256, [4, 3], 128),
        *tilings([32, 48], [32, 64], 256, 3, 128),
        *tilings(16, [64, 128], 128, 4, 128),
        *tilings(16, [48, 16], 512, 3, 64),
        *tilings(16, [56, 112], 256, 3, 224),
        *tilings(16, 64, 128, 4, 128, split=4),
        *tilings(128, 128, 64, 4, 256, split=[2, 4]),
    ]
    more = [] if batch_invariant else few_rows
    return by_target(hopper + more, gpu + more, cpu, amd + more)


def defaults(N, K, batch_invariant):
    few_rows = [] if batch_invariant else [(16, (16, 32, 256, 4, 128))]
    # Sharing loads pays where B is large, or its rows straddle the cache's lines.
    cluster = 2 if N > 6144 or K % 64 else 1
    side_by_side = Tiling(192, 192, 64, 4, 384, persistent=True, panel=16, cluster_N=2)
    many_rows = [
        Tiling(128, 256, 64, 4, 256, persistent=True, panel=16, cluster=cluster),
        Tiling(160, 256, 64, 4, 256, persistent=True, panel=16, transposed=True),
        side_by_side if K % 64 else Tiling(128, 224, 64, 4, 256, persistent=True, panel=16),
        Tiling(128, 144, 64, 6, 256),
        *[Tiling(rows, 128, 64, 7, 256, transposed=True) for rows in (112, 96, 80)],
        Tiling(64, 128, 64, 8, 128),
    ]
    hopper = [
        (40, Tiling(40, 64, 256, 4, 128, transposed=True)),
        (128, (64, 64 if N <= 4096 else 96, 128, 5, 128)),
        (None, *many_rows),
    ]
    gpu = [(rows_to_fill(N, 128, 128), (64, 64, 64, 3, 128)), (None, (128, 128, 32, 3, 128))]
    amd = [(rows_to_fill(N, 128, 128), (64, 64, 64, 2, 256)), (None, (128, 128, 64, 2, 256))]
    cpu = [(16, (16, 128, 256, 0, 128)), (None, (128, 128, 128, 0, 128))]
    return by_target(few_rows + hopper, few_rows + gpu, cpu[1:] if batch_invariant else cpu, few_rows + amd)


@tilelang.autotune(configs=space)
@tilelang.jit(out_idx=[-1])
def gemm(
    N,
    K,
    dtype="bfloat16",
    out_dtype=None,
    bias=False,
    activation=None,
    batched=False,
    batch_invariant=False,
    tiling=None,
):
    check_sizes(N=N, K=K)
    assert activation in ACTIVATIONS, f"the activations are {list(ACTIVATIONS)}"
    M = T.dynamic("M")
    batch = T.dynamic("batch") if batched else 1

    def at(layer, *indices):
        return (layer, *indices) if batched else indices

    def finished(total, Bias, column):
        return ACTIVATIONS[activation](total + Bias[column] if bias else total)

    @T.macro
    def multiply(schedule, A, B, Bias, C):
        block_M, block_N, block_K, stages = schedule.tiling[:4]
        split, transposed = schedule.tiling.split, schedule.tiling.transposed
        steps = tilelang.cdiv(K, block_K * split)
        if split > 1:
            assert not batch_invariant, "a batch-invariant gemm cannot split K"
            Parts = T.alloc_global(schedule.parts, "float32")

        with schedule.launch() as block:
            follow_previous_kernel()
            a_tile = T.alloc_shared((block_M, block_K), dtype)
            b_tile = T.alloc_shared((block_N, block_K), dtype)
            left, right = (b_tile, a_tile) if transposed else (a_tile, b_tile)
            total = T.alloc_fragment((left.shape[0], right.shape[0]), "float32")

            for turn in T.serial(schedule.turns(block)):
                layer, row, column = schedule.tile(block, turn)
                T.clear(total)
                for step in T.Pipelined(steps, num_stages=stages):
                    k = (layer % split * steps + step) * block_K
                    T.copy(A[at(layer // split, row, k)], a_tile)
                    T.copy(B[at(layer // split, column, k)], b_tile)
                    T.gemm(left, right, total, transpose_B=True)
                for i, j in T.Parallel(block_M, block_N):
                    value = total[j, i] if transposed else total[i, j]
                    if split > 1:
                        Parts[layer, row + i, column + j] = value
                    else:
                        C[at(layer, row + i, column + j)] = finished(value, Bias, column + j)

        if split > 1:
            add_parts(Parts, schedule, T.reshape(C, (batch, M, N)), lambda total, j: finished(total, Bias, j))

    @T.prim_func
    def main(
        A: T.Tensor(at(batch, M, K), dtype),
        B: T.Tensor(at(batch, N, K), dtype),
        Bias: T.Tensor((N,), dtype),
        C: T.Tensor(at(batch, M, N), out_dtype or dtype),
    ):
        launch_all(multiply, (A, B, Bias, C), tiling, defaults(N, K, batch_invariant), M, N, batch)

    return main
