"""Indices[row] is the first column that holds the greatest element of X[rows, cols]. NaN counts as the greatest."""

import tilelang
import tilelang.language as T
from _checks import check_sizes
from _select import SPACE, select


@tilelang.autotune(configs=SPACE)
@tilelang.jit(out_idx=[-1])
def argmax(cols, dtype="bfloat16", chunk=4096):
    check_sizes(cols=cols)
    rows = T.dynamic("rows")

    @T.macro
    def store(Indices, row, column):
        Indices[row] = column

    @T.prim_func
    def main(X: T.Tensor((rows, cols), dtype), Indices: T.Tensor((rows,), "int32")):
        select(X, 1, chunk, lambda row, _, column: store(Indices, row, column))

    return main
