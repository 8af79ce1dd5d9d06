"""Finds the greatest elements of each row.

An element and its column make one int64 key, and keys are ordered as the result must be: by value, with NaN above
everything, and then the lower column first. No two keys of a row are equal, so each maximum is the next result.
"""

import tilelang
import tilelang.language as T
from _rows import FEWEST_THREADS, WARP, whole_rows
from _target import follow_previous_kernel

SPACE = [{"chunk": columns} for columns in (4096, 2048, 8192, 16384)]
INT32_MAX = 2**31 - 1
NO_KEY = -(2**63)
PER_THREAD = 16


def key_of(element, column):
    value = T.float32(element)
    magnitude = T.reinterpret(value, "int32") & INT32_MAX
    rank = T.if_then_else(value >= 0, magnitude, T.if_then_else(value < 0, -magnitude, INT32_MAX))
    return T.int64(rank) << 32 | T.int64(INT32_MAX - column)


def column_of(key):
    return INT32_MAX - T.int32(key & INT32_MAX)


@T.macro
def greatest(rows, parts, width, k, load, store):
    """A launch that fills a tile by load(keys, row, part), and hands its k greatest to store(row, part, n, key)."""
    block_M, threads = (FEWEST_THREADS // WARP, FEWEST_THREADS) if width <= 512 else whole_rows(width, PER_THREAD)
    with T.Kernel(T.ceildiv(rows, block_M), parts, threads=threads) as (block, part):
        follow_previous_kernel()
        keys = T.alloc_fragment((block_M, width), "int64")
        best = T.alloc_fragment((block_M,), "int64")
        row = block * block_M

        load(keys, row, part)
        for n in T.serial(k):
            T.reduce_max(keys, best)
            for i in T.Parallel(block_M):
                store(row + i, part, n, best[i])
            for i, j in T.Parallel(block_M, width):
                keys[i, j] = T.if_then_else(keys[i, j] == best[i], NO_KEY, keys[i, j])


def select(X, k, chunk, found):
    """Calls found(row, n, column) for the n-th greatest element of each row of X, n < k.

    A row wider than `chunk` takes two launches: one finds k candidates in each chunk, and the next picks among those.
    """
    rows, cols = X.shape
    assert 1 <= k <= cols, "k must be from 1 to cols"
    assert X.dtype in ("float16", "bfloat16", "float32"), "dtype is float16, bfloat16 or float32"
    width = min(cols, chunk)
    parts = tilelang.cdiv(cols, width)

    @T.macro
    def load_elements(keys, row, part):
        for i, j in T.Parallel(*keys.shape):
            column = part * width + j
            key = key_of(X[row + i, column], column)
            keys[i, j] = T.if_then_else(column < cols, key, NO_KEY)

    def store_result(row, _, n, key):
        found(row, n, column_of(key))

    if parts == 1:
        greatest(rows, 1, width, k, load_elements, store_result)
        return
    Candidates = T.alloc_global((rows, parts * k), "int64")

    @T.macro
    def store_candidate(row, part, n, key):
        Candidates[row, part * k + n] = key

    greatest(rows, parts, width, k, load_elements, store_candidate)
    greatest(rows, 1, parts * k, k, lambda keys, row, _: T.copy(Candidates[row, 0], keys), store_result)
