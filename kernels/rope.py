"""Rotary position embedding: each head's pair (x[j], x[j + rotary_dim / 2]) turns by its token's angle j.

Cos and Sin are float32 [positions, rotary_dim / 2], and Positions[tokens] gives each token's row of them. What lies
beyond `rotary_dim` in a head stays as it is.

`rope` turns X[tokens, heads, dim] into Out.
`append` takes a fused projection QKV[tokens, heads + 2 * kv_heads, dim]. It turns the queries into Q, and puts the
turned keys and the values in the caches K and V, [pages, kv_heads, page_size, dim], at Slots[token], which is
page * page_size + offset. A negative slot stores nothing. A contiguous cache has one page for each sequence.
"""

import tilelang
import tilelang.language as T
from _checks import check_sizes
from _target import follow_previous_kernel

SPACE = [{"threads": count} for count in (128, 256, 64, 512)]


@T.macro
def turn(X, token, first, count, Cos, Sin, position, Out, at):
    """Turns `count` of a token's heads, from the `first` on, and stores element j of the i-th in Out[at(i, j)]."""
    dim, half = X.shape[2], Cos.shape[1]
    low = T.alloc_fragment((count, half), "float32")
    high = T.alloc_fragment((count, half), "float32")
    cos = T.alloc_fragment((half,), "float32")
    sin = T.alloc_fragment((half,), "float32")

    T.copy(X[token, first, 0], low)
    T.copy(X[token, first, half], high)
    T.copy(Cos[position, 0], cos)
    T.copy(Sin[position, 0], sin)
    for i, j in T.Parallel(count, half):
        Out[at(i, j)] = low[i, j] * cos[j] - high[i, j] * sin[j]
        Out[at(i, half + j)] = high[i, j] * cos[j] + low[i, j] * sin[j]
    for i, j in T.Parallel(count, dim - 2 * half):
        Out[at(i, 2 * half + j)] = X[token, first + i, 2 * half + j]


def table_shape(dim, rotary_dim):
    rotary_dim = dim if rotary_dim is None else rotary_dim
    check_sizes(dim=dim, rotary_dim=rotary_dim)
    assert rotary_dim % 2 == 0 and rotary_dim <= dim, "rotary_dim must be even, and at most dim"
    return T.dynamic("positions"), rotary_dim // 2


@tilelang.autotune(configs=SPACE)
@tilelang.jit(out_idx=[-1])
def rope(heads, dim, rotary_dim=None, dtype="bfloat16", threads=128):
    check_sizes(heads=heads)
    tokens = T.dynamic("tokens")
    table = table_shape(dim, rotary_dim)

    @T.prim_func
    def main(
        X: T.Tensor((tokens, heads, dim), dtype),
        Cos: T.Tensor(table, "float32"),
        Sin: T.Tensor(table, "float32"),
        Positions: T.Tensor((tokens,), "int32"),
        Out: T.Tensor((tokens, heads, dim), dtype),
    ):
        with T.Kernel(tokens, threads=threads) as token:
            follow_previous_kernel()
            turn(X, token, 0, heads, Cos, Sin, Positions[token], Out, lambda i, j: (token, i, j))

    return main


@tilelang.autotune(configs=SPACE)
@tilelang.jit(out_idx=[5])
def append(heads, dim, kv_heads=None, rotary_dim=None, dtype="bfloat16", threads=128):
    kv_heads = kv_heads or heads
    check_sizes(heads=heads, kv_heads=kv_heads)
    tokens, pages, page_size = T.dynamic("tokens, pages, page_size")
    table = table_shape(dim, rotary_dim)

    @T.prim_func
    def main(
        QKV: T.Tensor((tokens, heads + 2 * kv_heads, dim), dtype),
        Cos: T.Tensor(table, "float32"),
        Sin: T.Tensor(table, "float32"),
        Positions: T.Tensor((tokens,), "int32"),
        Slots: T.Tensor((tokens,), "int32"),
        Q: T.Tensor((tokens, heads, dim), dtype),
        K: T.Tensor((pages, kv_heads, page_size, dim), dtype),
        V: T.Tensor((pages, kv_heads, page_size, dim), dtype),
    ):
        with T.Kernel(tokens, 2, threads=threads) as (token, part):
            follow_previous_kernel()
            position, slot = Positions[token], Slots[token]
            page, offset = slot // T.max(page_size, 1), slot % T.max(page_size, 1)
            if part == 0:
                turn(QKV, token, 0, heads, Cos, Sin, position, Q, lambda i, j: (token, i, j))
            else:
                turn(QKV, token, heads, kv_heads, Cos, Sin, position, K, lambda i, j: (page, i, offset, j))
                for i, j in T.Parallel(kv_heads, dim):
                    V[page, i, offset, j] = QKV[token, heads + kv_heads + i, j]

    return main
