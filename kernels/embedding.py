"""Out[token] = Table[Ids[token]], for Table[vocabulary, dim]. An id outside the table gives zeros."""

import tilelang
import tilelang.language as T
from _checks import check_sizes
from _rows import PER_THREAD, any_tile, space
from _target import follow_previous_kernel


@tilelang.autotune(configs=space)
@tilelang.jit(out_idx=[-1])
def embedding(dim, dtype="bfloat16", per_thread=PER_THREAD):
    check_sizes(dim=dim)
    block_M, block_N, threads = any_tile(dim, per_thread)
    tokens, vocabulary = T.dynamic("tokens, vocabulary")

    @T.prim_func
    def main(
        Ids: T.Tensor((tokens,), "int32"),
        Table: T.Tensor((vocabulary, dim), dtype),
        Out: T.Tensor((tokens, dim), dtype),
    ):
        with T.Kernel(T.ceildiv(tokens, block_M), T.ceildiv(dim, block_N), threads=threads) as (down, across):
            follow_previous_kernel()
            for i, j in T.Parallel(block_M, block_N):
                token, column = down * block_M + i, across * block_N + j
                Out[token, column] = Table[Ids[token], column]

    return main
