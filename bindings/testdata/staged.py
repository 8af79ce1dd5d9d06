"""Y = X * factor, by way of a workspace."""

import tilelang.language as T


@T.prim_func
def staged(X: T.Tensor((2,), "float32"), Y: T.Tensor((2,), "float32"), factor: T.float32):
    Between = T.alloc_global((2,), "float32")
    with T.Kernel(1, threads=32):
        for i in T.Parallel(2):
            Between[i] = X[i]
    with T.Kernel(1, threads=32):
        for i in T.Parallel(2):
            Y[i] = Between[i] * factor
