"""Out = exp(X) / sum(exp(X)) along each row of X[rows, cols], in float32. An element of -inf gets no weight."""

import tilelang
import tilelang.language as T
from _checks import check_sizes
from _rows import FAST_MATH, MOST_THREADS, PER_THREAD, space, whole_rows
from _target import follow_previous_kernel

WIDEST_IN_REGISTERS = 32 * MOST_THREADS
LOWEST = -3.4028234663852886e38  # Finite, since -inf less -inf is not a number.


@tilelang.autotune(configs=space)
@tilelang.jit(out_idx=[-1], pass_configs=FAST_MATH)
def softmax(cols, dtype="bfloat16", per_thread=None):
    check_sizes(cols=cols)
    block_N = cols if cols <= WIDEST_IN_REGISTERS else 16 * MOST_THREADS
    chunks = tilelang.cdiv(cols, block_N)
    block_M, threads = whole_rows(block_N, per_thread or (PER_THREAD if chunks == 1 else 2 * PER_THREAD))
    rows = T.dynamic("rows")

    @T.prim_func
    def main(X: T.Tensor((rows, cols), dtype), Out: T.Tensor((rows, cols), dtype)):
        with T.Kernel(T.ceildiv(rows, block_M), threads=threads) as block:
            follow_previous_kernel()
            x = T.alloc_fragment((block_M, block_N), "float32")
            top = T.alloc_fragment((block_M,), "float32")
            before = T.alloc_fragment((block_M,), "float32")
            mass = T.alloc_fragment((block_M,), "float32")
            row = block * block_M

            if chunks > 1 and threads < MOST_THREADS:
                T.annotate_min_blocks_per_sm(2)  # One block loads while the other waits at a barrier.
            T.annotate_safe_value({X: -T.infinity(dtype)})
            T.fill(top, LOWEST)
            T.clear(mass)
            for chunk in T.serial(chunks):
                T.copy(X[row, chunk * block_N], x)
                T.copy(top, before)
                T.reduce_max(x, top, clear=False)
                for i in T.Parallel(block_M):
                    mass[i] *= T.exp(before[i] - top[i])
                for i, j in T.Parallel(block_M, block_N):
                    x[i, j] = T.exp(x[i, j] - top[i])
                T.reduce_sum(x, mass, clear=False)

            # The last chunk is still in registers. Any others are read again.
            for i, j in T.Parallel(block_M, block_N):
                Out[row + i, (chunks - 1) * block_N + j] = x[i, j] * (1.0 / mass[i])
            for chunk in T.serial(chunks - 1):
                for i, j in T.Parallel(block_M, block_N):
                    column = chunk * block_N + j
                    Out[row + i, column] = T.exp(X[row + i, column] - top[i]) * (1.0 / mass[i])

    return main
