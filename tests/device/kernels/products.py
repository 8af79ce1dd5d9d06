"""One block's product in any type. The tensors hold float32, and the copies into the tiles cast."""

import tilelang
import tilelang.language as T


def stored(rows, columns, transposed):
    return (columns, rows) if transposed else (rows, columns)


@tilelang.jit
def dense(M, N, K, dtype, sum_dtype, transpose_A=False, transpose_B=True, a_in_fragment=False, threads=128):
    a_shape, b_shape = stored(M, K, transpose_A), stored(K, N, transpose_B)

    @T.prim_func
    def main(A: T.Tensor(a_shape, "float32"), B: T.Tensor(b_shape, "float32"), C: T.Tensor((M, N), "float32")):
        with T.Kernel(1, threads=threads):
            a = (T.alloc_fragment if a_in_fragment else T.alloc_shared)(a_shape, dtype)
            b = T.alloc_shared(b_shape, dtype)
            total = T.alloc_fragment((M, N), sum_dtype)
            T.copy(A, a)
            T.copy(B, b)
            T.gemm(a, b, total, transpose_A, transpose_B, clear_accum=True)
            T.copy(total, C)

    return main


@tilelang.jit
def sparse(
    M,
    N,
    K,
    dtype,
    sum_dtype,
    word="int16",
    transpose_A=False,
    transpose_B=True,
    a_in_fragment=False,
    threads=128,
):
    """E holds each word of the metadata in an int32. K is covered in two steps."""
    words = K // tilelang.get_e_factor(dtype, word)

    @T.prim_func
    def main(
        A: T.Tensor(stored(M, K // 2, transpose_A), "float32"),
        E: T.Tensor((M, words), "int32"),
        B: T.Tensor(stored(K, N, transpose_B), "float32"),
        C: T.Tensor((M, N), "float32"),
    ):
        with T.Kernel(1, threads=threads):
            a = (T.alloc_fragment if a_in_fragment else T.alloc_shared)(stored(M, K // 4, transpose_A), dtype)
            e = T.alloc_shared((M, words // 2), word)
            b = T.alloc_shared(stored(K // 2, N, transpose_B), dtype)
            total = T.alloc_fragment((M, N), sum_dtype)
            T.clear(total)
            for step in T.Pipelined(2, num_stages=2):
                T.copy(A[stored(0, step * K // 4, transpose_A)], a)
                T.copy(E[0, step * words // 2], e)
                T.copy(B[stored(step * K // 2, 0, transpose_B)], b)
                T.gemm_sp(a, e, b, total, transpose_A=transpose_A, transpose_B=transpose_B)
            T.copy(total, C)

    return main


@tilelang.jit
def scaled(M, N, K, sf_layout="rowmajor"):
    """Each word of SFA and SFB holds the factors of four runs of 16."""

    @T.prim_func
    def main(
        A: T.Tensor((M, K), "float32"),
        B: T.Tensor((N, K), "float32"),
        SFA: T.Tensor((M, K // 64), "int32"),
        SFB: T.Tensor((N, K // 64), "int32"),
        C: T.Tensor((M, N), "float32"),
    ):
        with T.Kernel(1, threads=128):
            a = T.alloc_shared((M, K), "float4_e2m1fn")
            b = T.alloc_shared((N, K), "float4_e2m1fn")
            a_scales = T.alloc_shared(SFA.shape, "uint32")
            b_scales = T.alloc_shared(SFB.shape, "uint32")
            total = T.alloc_fragment((M, N), "float32")
            T.copy(A, a)
            T.copy(B, b)
            T.copy(SFA, a_scales)
            T.copy(SFB, b_scales)
            T.mma_gemm_blockscaled(
                a,
                b,
                total,
                a_scales,
                b_scales,
                transpose_B=True,
                clear_accum=True,
                k_start=0,
                sf_a_granularity_k=16,
                sf_b_granularity_k=16,
                sf_layout=sf_layout,
            )
            T.copy(total, C)

    return main
