"""Out[rows, cols] = silu(X[:, :cols]) * X[:, cols:], in float32, where silu(x) = x / (1 + exp(-x))."""

import tilelang
import tilelang.language as T
from _checks import check_sizes
from _rows import FAST_MATH, any_tile, space
from _target import follow_previous_kernel


@tilelang.autotune(configs=space)
@tilelang.jit(out_idx=[-1], pass_configs=FAST_MATH)
def silu_mul(cols, dtype="bfloat16", per_thread=8):
    check_sizes(cols=cols)
    block_M, block_N, threads = any_tile(cols, per_thread)
    across = tilelang.cdiv(cols, block_N)
    rows = T.dynamic("rows")

    @T.prim_func
    def main(X: T.Tensor((rows, 2 * cols), dtype), Out: T.Tensor((rows, cols), dtype)):
        with T.Kernel(T.ceildiv(rows, block_M) * across, threads=threads) as block:
            follow_previous_kernel()
            gate = T.alloc_fragment((block_M, block_N), "float32")
            up = T.alloc_fragment((block_M, block_N), "float32")
            row, column = block // across * block_M, block % across * block_N

            T.copy(X[row, column], gate)
            T.copy(X[row, cols + column], up)
            for i, j in T.Parallel(block_M, block_N):
                Out[row + i, column + j] = gate[i, j] / (1.0 + T.exp(-gate[i, j])) * up[i, j]

    return main
