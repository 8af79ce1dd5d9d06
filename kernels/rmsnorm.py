"""Out = H / sqrt(mean(H^2) + eps) * Weight along each row, for X[rows, cols] and Weight[cols], in float32.

H is X. With `residual` it is X + Residual, and is also stored in Sum; without, those two may be absent.
"""

import tilelang
import tilelang.language as T
from _checks import check_sizes
from _rows import FAST_MATH, PER_THREAD, space, whole_rows
from _target import follow_previous_kernel


@tilelang.autotune(configs=space)
@tilelang.jit(out_idx=[-2, -1], pass_configs=FAST_MATH)
def rmsnorm(cols, residual=False, eps=1e-5, dtype="bfloat16", batch_invariant=False, per_thread=PER_THREAD):
    check_sizes(cols=cols)
    block_M, threads = whole_rows(cols, PER_THREAD if batch_invariant else per_thread)
    rows = T.dynamic("rows")

    @T.prim_func
    def main(
        X: T.Tensor((rows, cols), dtype),
        Residual: T.Tensor((rows, cols), dtype),
        Weight: T.Tensor((cols,), dtype),
        Out: T.Tensor((rows, cols), dtype),
        Sum: T.Tensor((rows, cols), dtype),
    ):
        with T.Kernel(T.ceildiv(rows, block_M), threads=threads) as block:
            follow_previous_kernel()
            h = T.alloc_fragment((block_M, cols), "float32")
            squares = T.alloc_fragment((block_M, cols), "float32")
            weight = T.alloc_fragment((cols,), dtype)
            total = T.alloc_fragment((block_M,), "float32")
            row = block * block_M

            T.copy(Weight, weight)
            for i, j in T.Parallel(block_M, cols):
                h[i, j] = T.float32(X[row + i, j]) + Residual[row + i, j] if residual else X[row + i, j]
                squares[i, j] = h[i, j] * h[i, j]
            if residual:
                T.copy(h, Sum[row, 0])
            T.reduce_sum(squares, total)
            for i, j in T.Parallel(block_M, cols):
                Out[row + i, j] = h[i, j] * T.rsqrt(total[i] * (1 / cols) + eps) * weight[j]

    return main
