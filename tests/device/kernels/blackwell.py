"""Kernels that use tensor memory by hand."""

import tilelang
import tilelang.language as T

ROWS, COLUMNS, DEPTH, STAGES = 128, 64, 64, 2


@tilelang.jit
def by_roles(M, K, blocks=1, waits=True):
    """One warp loads and one multiplies. With two blocks to a cluster, each holds half of B."""
    paired = blocks == 2

    @T.prim_func
    def main(
        A: T.Tensor((M, K), "float16"), B: T.Tensor((K, COLUMNS), "float16"), C: T.Tensor((M, COLUMNS), "float32")
    ):
        with T.ClusterKernel(M // ROWS, threads=128, cluster_dims=blocks) as block:
            a = T.alloc_shared((STAGES, ROWS, DEPTH), "float16")
            b = T.alloc_shared((STAGES, DEPTH, COLUMNS // blocks), "float16")
            total = T.alloc_tmem((2, ROWS, COLUMNS), "float32")
            half = T.alloc_fragment((ROWS, COLUMNS // 2), "float32")
            loaded = T.alloc_cluster_barrier([32 * blocks] * STAGES)
            consumed = T.alloc_cluster_barrier([1] * STAGES)
            done = T.alloc_barrier(1)
            thread = T.get_thread_binding()
            rank = T.block_rank_in_cluster()

            if thread < 32:
                for k in T.serial(K // DEPTH):
                    stage = k % STAGES
                    T.mbarrier_wait_parity(consumed[stage], k // STAGES % 2 ^ 1)
                    T.tma_copy(A[block * ROWS, k * DEPTH], a[stage, :, :], barrier=loaded[stage])
                    T.tma_copy(B[k * DEPTH, rank * COLUMNS // blocks], b[stage, :, :], barrier=loaded[stage])
                    T.mbarrier_arrive(loaded[stage], 0 if paired else None)
            elif thread < 64 and rank == 0:
                for k in T.serial(K // DEPTH):
                    stage = k % STAGES
                    T.mbarrier_wait_parity(loaded[stage], k // STAGES % 2)
                    T.tcgen05_gemm(
                        a[stage, :, :],
                        b[stage, :, :],
                        total[1, :, :],
                        mbar=consumed[stage],
                        clear_accum=k == 0,
                        use_2cta=paired,
                    )
                T.tcgen05_mma_arrive(done, arrive_2cta=paired)
            if waits:
                T.mbarrier_wait_parity(done, 0)
            for part in T.serial(2):
                T.copy(total[1, :, part * COLUMNS // 2 : (part + 1) * COLUMNS // 2], half)
                T.copy(half, C[block * ROWS, part * COLUMNS // 2])

    return main


@tilelang.jit
def chained(rows, threads):
    """D = 1 + (A @ B.T) @ B, with the first product passing through tensor memory as float16."""

    @T.prim_func
    def main(
        A: T.Tensor((rows, DEPTH), "float16"),
        B: T.Tensor((COLUMNS, DEPTH), "float16"),
        D: T.Tensor((rows, DEPTH), "float32"),
    ):
        with T.Kernel(1, threads=threads):
            a = T.alloc_shared(A.shape, "float16")
            b = T.alloc_shared(B.shape, "float16")
            first = T.alloc_tmem((rows, COLUMNS), "float32")
            narrow = T.alloc_tmem((rows, COLUMNS), "float16")
            second = T.alloc_tmem(D.shape, "float32")
            T.copy(A, a)
            T.copy(B, b)
            T.gemm(a, b, first, transpose_B=True, clear_accum=True)
            T.copy(first, narrow)
            T.fill(second, 1)
            T.gemm(narrow, b, second)
            T.copy(second, D)

    return main


@tilelang.jit
def block_scaled(blocks):
    """K is 128, and each word of SFA and SFB holds the factors of a row's four runs of 32."""
    N, K, paired = 128, 128, blocks == 2

    @T.prim_func
    def main(
        A: T.Tensor((blocks * ROWS, K), "float32"),
        B: T.Tensor((N, K), "float32"),
        SFA: T.Tensor((blocks * ROWS,), "int32"),
        SFB: T.Tensor((N,), "int32"),
        C: T.Tensor((blocks * ROWS, N), "float32"),
    ):
        with T.ClusterKernel(blocks, threads=128, cluster_dims=blocks) as block:
            a = T.alloc_shared((ROWS, K), "float8_e4m3fn")
            b = T.alloc_shared((N // blocks, K), "float8_e4m3fn")
            words = T.alloc_shared((2, 128), "uint32")
            a_scales = T.alloc_tmem((128, 4), "uint32")
            b_scales = T.alloc_tmem((128, 4), "uint32")
            total = T.alloc_tmem((ROWS, N), "float32")
            done = T.alloc_barrier(1)
            T.copy(A[block * ROWS, 0], a)
            T.copy(B[block * N // blocks, 0], b)
            T.copy(SFA[block * ROWS : (block + 1) * ROWS], words[0, :])
            T.copy(SFB, words[1, :])
            T.tcgen05_sf_warp_transpose(words[0, :])
            T.tcgen05_sf_warp_transpose(words[1, :])
            if paired:
                T.cluster_sync()
            if block == 0:
                T.tcgen05_cp_warpx4(words[0, :], a_scales, use_2cta=paired)
                T.tcgen05_cp_warpx4(words[1, :], b_scales, use_2cta=paired)
                T.tcgen05_gemm_blockscaled(
                    a,
                    b,
                    total,
                    a_scales,
                    b_scales,
                    transpose_B=True,
                    clear_accum=True,
                    mbar=done,
                    k_start=0,
                    sf_a_granularity_k=32,
                    sf_b_granularity_k=32,
                    use_2cta=paired,
                )
            T.mbarrier_wait_parity(done, 0)
            T.copy(total, C[block * ROWS, 0])

    return main


@tilelang.jit
def stealing(blocks):
    """Each block counts a visit to its own element, and to those of the blocks that it takes over."""

    @T.prim_func
    def main(Visits: T.Tensor((blocks,), "int32")):
        with T.Kernel(blocks, threads=32) as block:
            answer = T.alloc_shared((4,), "uint32")
            answered = T.alloc_barrier(1)
            if T.get_thread_binding() == 0:
                T.atomic_add(Visits[block], 1)
                for turn in T.serial(blocks):
                    T.mbarrier_arrive_expect_tx(answered, 16)
                    T.clc_try_cancel(answer, answered)
                    T.mbarrier_wait_parity(answered, turn % 2)
                    if T.clc_is_canceled(answer) == 0:
                        break
                    T.atomic_add(Visits[T.clc_get_first_ctaid_x(answer)], 1)

    return main


@tilelang.jit
def mistaken(mistake):
    @T.prim_func
    def main(C: T.Tensor((128, 64), "float32")):
        with T.Kernel(1, threads=64 if mistake == "threads" else 128):
            total = T.alloc_tmem((128, 640 if mistake == "size" else 64), "float32")
            T.clear(total[:, :64])
            if mistake == "element":
                C[0, 0] = total[0, 0]
            T.copy(total[:, :64], C)

    return main
