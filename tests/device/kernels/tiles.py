"""Elementwise kernels, reductions and copies, over tensors that their tiles do not divide."""

import tilelang
import tilelang.language as T

rows, columns = T.dynamic("rows, columns")


@tilelang.jit
def scale_and_add(X, Y, factor: T.float32, dtype: str, tile: int, threads: int):
    X: T.Tensor((columns,), dtype)
    Y: T.Tensor((columns,), dtype)
    with T.Kernel(T.ceildiv(columns, tile), threads=threads) as block:
        for i in T.Parallel(tile):
            Y[block * tile + i] += X[block * tile + i] * factor


@tilelang.jit
def bias_and_relu(block_M: int, block_N: int, threads: int):
    @T.prim_func
    def main(
        X: T.Tensor((rows, columns), "float16"),
        Bias: T.Tensor((columns,), "float32"),
        Y: T.Tensor((rows, columns), "bfloat16"),
    ):
        with T.Kernel(T.ceildiv(columns, block_N), T.ceildiv(rows, block_M), threads=threads) as (bx, by):
            tile = T.alloc_fragment((block_M, block_N), "float32")
            bias = T.alloc_fragment((block_N,), "float32")
            T.copy(X[by * block_M, bx * block_N], tile)
            T.copy(Bias[bx * block_N], bias)
            for i, j in T.Parallel(block_M, block_N):
                tile[i, j] = T.max(tile[i, j] + bias[j], 0)
            T.copy(tile, Y[by * block_M, bx * block_N])

    return main


@tilelang.jit
def copy(dtype: str, block_M: int, block_N: int, threads: int, first: str, second: str):
    """Through two tiles, each "shared" or "fragment"."""
    allocate = {"shared": T.alloc_shared, "fragment": T.alloc_fragment}

    @T.prim_func
    def main(X: T.Tensor((rows, columns), dtype), Y: T.Tensor((rows, columns), dtype)):
        with T.Kernel(T.ceildiv(columns, block_N), T.ceildiv(rows, block_M), threads=threads) as (bx, by):
            arrived = allocate[first]((block_M, block_N), dtype)
            leaving = allocate[second]((block_M, block_N), dtype)
            T.copy(X[by * block_M, bx * block_N], arrived)
            T.copy(arrived, leaving)
            T.copy(leaving, Y[by * block_M, bx * block_N])

    return main


@tilelang.jit
def transpose(block_M: int, block_N: int, threads: int, scope: str):
    allocate = T.alloc_shared if scope == "shared" else T.alloc_fragment

    @T.prim_func
    def main(X: T.Tensor((rows, columns), "float16"), Y: T.Tensor((columns, rows), "float16")):
        with T.Kernel(T.ceildiv(columns, block_N), T.ceildiv(rows, block_M), threads=threads) as (bx, by):
            tile = allocate((block_M, block_N), "float16")
            turned = T.alloc_fragment((block_N, block_M), "float16")
            T.copy(X[by * block_M, bx * block_N], tile)
            for j, i in T.Parallel(block_N, block_M):
                turned[j, i] = tile[i, j]
            T.copy(turned, Y[bx * block_N, by * block_M])

    return main


@tilelang.jit
def pad():
    """Y has a border of zeros, two rows and three columns wide, which is read from outside X."""

    @T.prim_func
    def main(X: T.Tensor((rows, columns), "float32"), Y: T.Tensor((rows + 4, columns + 6), "float32")):
        with T.Kernel(T.ceildiv(columns + 6, 32), T.ceildiv(rows + 4, 16)) as (bx, by):
            tile = T.alloc_shared((16, 32), "float32")
            T.copy(X[by * 16 - 2, bx * 32 - 3], tile)
            T.copy(tile, Y[by * 16, bx * 32])

    return main


@tilelang.jit
def sum_and_max(dim: int, block_M: int, block_N: int, threads: int, scope: str, stages: int = 2):
    """Reduces axis `dim` of X, a tile at a time. The maxima are at least 0."""
    allocate = T.alloc_shared if scope == "shared" else T.alloc_fragment
    kept, reduced = (rows, columns) if dim == 1 else (columns, rows)
    kept_tile, reduced_tile = (block_M, block_N) if dim == 1 else (block_N, block_M)

    @T.prim_func
    def main(
        X: T.Tensor((rows, columns), "float32"), Sum: T.Tensor((kept,), "float32"), Max: T.Tensor((kept,), "float32")
    ):
        with T.Kernel(T.ceildiv(kept, kept_tile), threads=threads) as block:
            tile = allocate((block_M, block_N), "float32")
            total = T.alloc_fragment((kept_tile,), "float32")
            peak = T.alloc_fragment((kept_tile,), "float32")
            T.clear(total)
            T.clear(peak)
            for step in T.Pipelined(T.ceildiv(reduced, reduced_tile), num_stages=stages):
                if dim == 1:
                    T.copy(X[block * block_M, step * block_N], tile)
                else:
                    T.copy(X[step * block_M, block * block_N], tile)
                T.reduce_sum(tile, total, dim=dim, clear=False)
                T.reduce_max(tile, peak, dim=dim, clear=False)
            T.copy(total, Sum[block * kept_tile])
            T.copy(peak, Max[block * kept_tile])

    return main


@tilelang.jit
def softmax(width: int, block_M: int, threads: int):
    @T.prim_func
    def main(X: T.Tensor((rows, width), "float32"), Y: T.Tensor((rows, width), "float32")):
        with T.Kernel(T.ceildiv(rows, block_M), threads=threads) as block:
            tile = T.alloc_fragment((block_M, width), "float32")
            peak = T.alloc_fragment((block_M,), "float32")
            mass = T.alloc_fragment((block_M,), "float32")
            T.copy(X[block * block_M, 0], tile)
            T.reduce_max(tile, peak)
            for i, j in T.Parallel(block_M, width):
                tile[i, j] = T.exp(tile[i, j] - peak[i])
            T.reduce_sum(tile, mass)
            for i, j in T.Parallel(block_M, width):
                Y[block * block_M + i, j] = tile[i, j] / mass[i]

    return main


@tilelang.jit
def reverse_through_workspace():
    @T.prim_func
    def main(X: T.Tensor((columns,), "int32"), Y: T.Tensor((columns,), "int32")):
        doubled = T.alloc_global((columns,), "int32")
        with T.Kernel(T.ceildiv(columns, 256)) as block:
            for i in T.Parallel(256):
                doubled[block * 256 + i] = 2 * X[block * 256 + i]
        with T.Kernel(T.ceildiv(columns, 100), threads=64) as block:
            for i in T.Parallel(100):
                Y[block * 100 + i] = doubled[columns - 1 - (block * 100 + i)]

    return main


@tilelang.jit
def add_nibble_tiles(X, Y, block_M: int, block_N: int, threads: int):
    """Adds up the tiles of each band of rows."""
    X: T.Tensor((rows, columns), "uint4")
    Y: T.Tensor((rows, block_N), "int32")
    with T.Kernel(T.ceildiv(rows, block_M), threads=threads) as block:
        tile = T.alloc_shared((block_M, block_N), "uint4")
        total = T.alloc_fragment((block_M, block_N), "int32")
        T.clear(total)
        for k in T.Pipelined(T.ceildiv(columns, block_N), num_stages=3):
            T.copy(X[block * block_M, k * block_N], tile)
            for i, j in T.Parallel(block_M, block_N):
                total[i, j] += T.int32(tile[i, j])
        T.copy(total, Y[block * block_M, 0])
