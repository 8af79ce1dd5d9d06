"""Kernels that order their own asynchronous work. Each can be given one mistake; a comment marks where it shows."""

import tilelang
import tilelang.language as T

BY_HAND = {"tl.disable_thread_storage_sync": True}


@tilelang.jit
def specialized_gemm(A, B, C, mistake=None):
    """C = A · Bᵀ, with one warp group loading and two multiplying."""
    M, N, K = T.dynamic("M"), 64, T.const("K")
    A: T.Tensor((M, K), "float16")
    B: T.Tensor((N, K), "float16")
    C: T.Tensor((M, N), "float32")
    stages = 2
    with T.Kernel(T.ceildiv(M, 128), threads=384) as block:
        a = T.alloc_shared((stages, 128, 32), "float16")
        b = T.alloc_shared((stages, N, 32), "float16")
        c = T.alloc_fragment((128, N), "float32")
        full = T.alloc_barrier([129 if mistake == "arrivals" else 128] * stages)
        empty = T.alloc_barrier([256] * stages)
        with T.ws(2):
            T.dec_max_nreg(40)
            for k in range(T.ceildiv(K, 32)):
                T.barrier_wait(empty[k % stages], k // stages % 2 ^ 1)
                T.tma_copy(A[block * 128, k * 32], a[k % stages, :, :], barrier=full[k % stages])  # early release
                T.tma_copy(B[0, k * 32], b[k % stages, :, :], barrier=full[k % stages])
                T.barrier_arrive(full[k % stages])
        with T.ws(0, 1):
            T.inc_max_nreg(232)
            T.clear(c)
            for k in range(T.ceildiv(K, 32)):
                T.barrier_wait(full[k % stages], k // stages % 2)  # arrivals
                T.wgmma_gemm(a[k % stages, :, :], b[k % stages, :, :], c, transpose_B=True)
                if mistake == "early release":
                    T.barrier_arrive(empty[k % stages])
                T.wait_wgmma(0)
                if mistake != "early release":
                    T.barrier_arrive(empty[k % stages])
            T.copy(c, C[block * 128, 0])


@tilelang.jit
def tma_round_trip(X, Y, mistake=None):
    """Y = X + 1, through shared memory."""
    M = T.dynamic("M")
    X: T.Tensor((M, 64), "float32")
    Y: T.Tensor((M, 64), "float32")
    with T.Kernel(T.ceildiv(M, 16), threads=64) as block:
        tile = T.alloc_shared((16, 64), "float32")
        landed = T.alloc_barrier(64)
        T.tma_copy(X[block * 16, 0], tile, barrier=landed)
        T.mbarrier_arrive(landed)
        T.sync_threads()
        if mistake != "no wait":
            T.mbarrier_wait_parity(landed, 0)
        for i, j in T.Parallel(16, 64):
            tile[i, j] += 1  # no wait
        T.tma_copy(tile, Y[block * 16, 0])
        if mistake != "store in flight":
            T.tma_store_wait()
        T.clear(tile)  # store in flight


@tilelang.jit
def double_buffer(X: T.Tensor((6, 128), "float32"), Y: T.Tensor((6, 128), "float32"), mistake=None):
    """Reverses each row, while the next is on its way."""
    with T.Kernel(1, threads=32):
        rows = T.alloc_shared((2, 128), "float32")
        T.async_copy(X[0, :], rows[0, :])
        for i in range(6):
            T.async_copy(X[i + 1, :], rows[(i + 1) % 2, :])
            T.ptx_wait_group(2 if mistake == "pending" else 1)
            for j in T.Parallel(128):
                Y[i, j] = rows[i % 2, 127 - j]  # pending
        T.ptx_wait_group(0)


@tilelang.jit
def gather_rows(X, Index, Y, mistake=None):
    """One warp fetches the rows that Index names, and another transposes them. A row outside X is zeros."""
    X: T.Tensor((50, 8), "float32")
    Index: T.Tensor((16,), "int32")
    Y: T.Tensor((8, 16), "float32")
    with T.Kernel(1, threads=64):
        t = T.get_thread_binding()
        tile = T.alloc_shared((16, 8), "float32")
        landed = T.alloc_barrier(32)
        if t < 32:
            source = T.access_ptr(X[Index[t // 2], t % 2 * (3 if mistake == "offset" else 4)], "r", 4)
            T.ptx_cp_async(T.access_ptr(tile[t // 2, t % 2 * 4], "w", 4), source, 4)  # offset
            T.cp_async_barrier_noinc(landed)
        else:
            T.barrier_wait(landed, 0)
            for i, j in T.Parallel(8, 16):
                Y[i, j] = tile[j, i]


@tilelang.jit(pass_configs=BY_HAND)
def by_hand(X: T.Tensor((64,), "float32"), Y: T.Tensor((64,), "float32"), mistake=None):
    """Reverses X."""
    with T.Kernel(1, threads=64):
        t = T.get_thread_binding()
        row = T.alloc_shared((64,), "float32")
        row[t] = X[t]
        if mistake == "number":
            T.sync_threads(T.get_warp_idx() + 1, 64)  # number
        elif mistake == "mask":
            T.sync_warp(0xFFFF0000)  # mask
        elif mistake == "warp only":
            T.sync_warp()
        else:
            T.sync_threads(1, 64)
        Y[t] = row[63 - t]  # warp only


@tilelang.jit
def ring(X: T.Tensor((8, 96), "float32"), Y: T.Tensor((8, 96), "float32"), signals: bool):
    """Each block of a cluster of four sends its row to the next."""
    with T.ClusterKernel(8, threads=64, cluster_dims=4) as block:
        own = T.alloc_shared((96,), "float32")
        received = T.alloc_shared((96,), "float32")
        arrived = T.alloc_cluster_barrier(1)
        T.copy(X[block, :], own)
        T.copy_cluster(
            own, received, dst_block=(T.block_rank_in_cluster() + 1) % 4, remote_barrier=arrived if signals else None
        )
        if signals:
            T.barrier_wait(arrived, 0)
        else:
            T.cluster_sync()
        T.copy(received, Y[block, :])


@tilelang.jit
def multicast(X: T.Tensor((32, 256), "float16"), Y: T.Tensor((32, 256), "float16"), mask: int):
    """The blocks in the mask get the tile of the first of them, and the others their own."""
    with T.ClusterKernel(4, 2, threads=32, cluster_dims=(2, 2)) as (bx, by):
        tile = T.alloc_shared((16, 64), "float16")
        landed = T.alloc_cluster_barrier(32)
        T.tma_copy(X[by * 16, bx * 64], tile, barrier=landed, cluster_mask=mask)
        T.barrier_arrive(landed)
        T.barrier_wait(landed, 0)
        T.copy(tile, Y[by * 16, bx * 64])


@tilelang.jit
def cluster_gemm():
    """B's rows run along N, so its descriptor has strides, into which a block's rank must not spill."""

    @T.prim_func
    def main(A: T.Tensor((128, 64), "float16"), B: T.Tensor((64, 128), "float16"), C: T.Tensor((128, 128), "float32")):
        with T.ClusterKernel(2, cluster_dims=2, threads=128) as block:
            a = T.alloc_shared((64, 64), "float16")
            b = T.alloc_shared((64, 128), "float16")
            c = T.alloc_fragment((64, 128), "float32")
            T.copy(A[block * 64, 0], a)
            T.copy(B, b)
            T.gemm(a, b, c, clear_accum=True)
            T.copy(c, C[block * 64, 0])

    return main
