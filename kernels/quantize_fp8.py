"""Out = X / Scale in 8-bit floats, for X[rows, cols], with float32 scales laid out as gemm_fp8 takes those of its A.

scales      Scale
"row"       [rows]                      written: what takes the row's greatest magnitude to the format's
"block"     [rows, ceil(cols / 128)]    written: the same for each 128 columns
"tensor"    [1]                         read; what is too large for the format saturates
"""

import tilelang
import tilelang.language as T
from _checks import check_sizes
from _rows import PER_THREAD, space, whole_rows
from _target import follow_previous_kernel

BLOCK = 128
GREATEST = {"float8_e4m3fn": 448.0, "float8_e5m2": 57344.0}
LEAST_MAGNITUDE = 1e-12  # Zeros get a scale that can be divided by.


@tilelang.autotune(configs=space)
@tilelang.jit
def quantize_fp8(cols, scales="row", dtype="bfloat16", out_dtype="float8_e4m3fn", per_thread=PER_THREAD):
    check_sizes(cols=cols)
    rows = T.dynamic("rows")
    block_N = BLOCK if scales == "block" else cols
    across = tilelang.cdiv(cols, block_N)
    block_M, threads = whole_rows(block_N, per_thread)
    shapes = {"row": (rows,), "block": (rows, across), "tensor": (1,)}
    assert scales in shapes, f"scales are per {', '.join(shapes)}"
    assert out_dtype in GREATEST, f"out_dtype is {' or '.join(GREATEST)}"

    @T.prim_func
    def main(
        X: T.Tensor((rows, cols), dtype),
        Out: T.Tensor((rows, cols), out_dtype),
        Scale: T.Tensor(shapes[scales], "float32"),
    ):
        with T.Kernel(T.ceildiv(rows, block_M) * across, threads=threads) as block:
            follow_previous_kernel()
            x = T.alloc_fragment((block_M, block_N), "float32")
            scale = T.alloc_fragment((block_M,), "float32")
            row, part = block // across * block_M, block % across

            T.copy(X[row, part * block_N], x)
            if scales == "tensor":
                T.fill(scale, Scale[0])
            else:
                T.reduce_absmax(x, scale)
                for i in T.Parallel(block_M):
                    scale[i] = T.max(scale[i], LEAST_MAGNITUDE) / GREATEST[out_dtype]
                    Scale[(row + i, part) if scales == "block" else row + i] = scale[i]
            for i, j in T.Parallel(block_M, block_N):
                Out[row + i, part * block_N + j] = x[i, j] * (1.0 / scale[i])

    return main
