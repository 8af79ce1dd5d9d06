"""Values[rows, k] are the k greatest elements of each row of X[rows, cols], in order, and Indices are their columns.

NaN counts as the greatest, and of equal elements the lower column comes first. The time grows with k.
"""

import tilelang
import tilelang.language as T
from _checks import check_sizes
from _select import SPACE, select


@tilelang.autotune(configs=SPACE)
@tilelang.jit(out_idx=[-2, -1])
def topk(cols, k, dtype="bfloat16", chunk=4096):
    check_sizes(cols=cols)
    rows = T.dynamic("rows")

    @T.macro
    def store(X, Values, Indices, row, n, column):
        Values[row, n] = X[row, column]
        Indices[row, n] = column

    @T.prim_func
    def main(
        X: T.Tensor((rows, cols), dtype), Values: T.Tensor((rows, k), dtype), Indices: T.Tensor((rows, k), "int32")
    ):
        select(X, k, chunk, lambda row, n, column: store(X, Values, Indices, row, n, column))

    return main
