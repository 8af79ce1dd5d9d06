"""Out = (X - mean) / sqrt(variance + eps) * Weight + Bias along each row, for X[rows, cols], in float32.

Weight and Bias are [cols]. With `bias=False`, Bias may be absent.
"""

import tilelang
import tilelang.language as T
from _checks import check_sizes
from _rows import FAST_MATH, PER_THREAD, space, whole_rows
from _target import follow_previous_kernel


@tilelang.autotune(configs=space)
@tilelang.jit(out_idx=[-1], pass_configs=FAST_MATH)
def layernorm(cols, bias=True, eps=1e-5, dtype="bfloat16", batch_invariant=False, per_thread=PER_THREAD):
    check_sizes(cols=cols)
    block_M, threads = whole_rows(cols, PER_THREAD if batch_invariant else per_thread)
    rows = T.dynamic("rows")

    @T.prim_func
    def main(
        X: T.Tensor((rows, cols), dtype),
        Weight: T.Tensor((cols,), dtype),
        Bias: T.Tensor((cols,), dtype),
        Out: T.Tensor((rows, cols), dtype),
    ):
        with T.Kernel(T.ceildiv(rows, block_M), threads=threads) as block:
            follow_previous_kernel()
            x = T.alloc_fragment((block_M, cols), "float32")
            squares = T.alloc_fragment((block_M, cols), "float32")
            total = T.alloc_fragment((block_M,), "float32")
            spread = T.alloc_fragment((block_M,), "float32")
            row = block * block_M

            T.copy(X[row, 0], x)
            T.reduce_sum(x, total)
            # Centring before squaring keeps the variance of a row whose mean is large.
            for i, j in T.Parallel(block_M, cols):
                x[i, j] -= total[i] / cols
                squares[i, j] = x[i, j] * x[i, j]
            T.reduce_sum(squares, spread)
            for i, j in T.Parallel(block_M, cols):
                scaled = x[i, j] * T.rsqrt(spread[i] * (1 / cols) + eps) * Weight[j]
                Out[row + i, j] = scaled + Bias[j] if bias else scaled

    return main
