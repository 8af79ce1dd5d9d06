"""Kernels that use what only AMD's GPUs have."""

import tilelang
import tilelang.language as T
from tilelang.rocm.intrinsics import (
    MatrixCoreIntrinEmitter,
    MatrixCorePreshuffleIntrinEmitter,
    WMMAIntrinEmitter,
    make_mfma_swizzle_layout,
)
from tilelang.rocm.target import target_is_rdna


@tilelang.jit
def one_instruction(A, B, C, shape, side, depth, held, dtype, accum_dtype):
    """C += A · Bᵀ. A lane holds `held` neighbours along k, as the manuals have it or in an order that does as well."""
    A: T.Tensor((side, depth), dtype)
    B: T.Tensor((side, depth), dtype)
    C: T.Tensor((side, side), accum_dtype)
    is_rdna = target_is_rdna(None)
    wave = 32 if is_rdna else 64
    multiply, store = (T.tvm_rdna_wmma, T.tvm_rdna_wmma_store) if is_rdna else (T.tvm_mfma, T.tvm_mfma_store)
    sums = side * side // wave
    inputs, result = f"{dtype}x{held}" if held > 1 else dtype, f"{accum_dtype}x{sums}"
    with T.Kernel(1, threads=wave):
        a = T.alloc_local((2 * held,), dtype)
        b = T.alloc_local((held,), dtype)
        c = T.alloc_local((2 * sums,), accum_dtype)
        lane = T.get_lane_idx()
        for i in T.serial(held):
            a[held + i] = A[lane % side, (lane // side * held + i) % depth]
            b[i] = B[lane % side, (lane // side * held + i) % depth]
        T.fill(c, 1)
        multiply(result, shape, "row", "row", inputs, inputs, result, a.data, 1, b.data, 0, c.data, 1)
        store(accum_dtype, side, side, T.access_ptr(C[0, 0], "w"), c.data, sums, side)


@tilelang.jit
def emitter_gemm(A, B, C, dtype, accum_dtype, a_transposed, b_transposed, k_pack=1, shape=None, preshuffled=False):
    """C = A · B for 64 rows, 128 columns and a depth of 128. A preshuffled B is a matrix of tiles, transposed."""
    M, N, K, chunk = 64, 128, 128, 64
    emitter = MatrixCorePreshuffleIntrinEmitter(
        *(dtype, dtype, accum_dtype, a_transposed, b_transposed, 2, 2, 32, 64, chunk),
        k_pack=k_pack,
        mfma_shape=shape,
        b_preshuffle=preshuffled,
    )
    depth = k_pack * emitter.micro_size_k
    A: T.Tensor((K, M) if a_transposed else (M, K), dtype)
    B: T.Tensor((N // 16, K // depth, 16, depth) if preshuffled else (N, K) if b_transposed else (K, N), dtype)
    C: T.Tensor((M, N), accum_dtype)
    with T.Kernel(1, threads=emitter.threads):
        a = T.alloc_shared((chunk, M) if a_transposed else (M, chunk), dtype)
        b = T.alloc_shared((N, chunk) if b_transposed else (chunk, N), dtype)
        own_a = T.alloc_local((emitter.warp_rows * k_pack * emitter.local_size_a,), dtype)
        own_b = T.alloc_local((emitter.warp_cols * k_pack * emitter.local_size_b,), dtype)
        own_c = T.alloc_local((emitter.warp_rows * emitter.warp_cols * emitter.local_size_out,), accum_dtype)
        T.annotate_layout({a: make_mfma_swizzle_layout(a)})
        T.clear(own_c)
        for k in T.serial(K // chunk):
            T.copy(A[k * chunk, 0] if a_transposed else A[0, k * chunk], a)
            if not preshuffled:
                T.copy(B[0, k * chunk] if b_transposed else B[k * chunk, 0], b)
            for step in T.serial(chunk // depth):
                emitter.ldmatrix_a(own_a, a, step)
                if preshuffled:
                    emitter.ldmatrix_b(own_b, B, step, k, pid_n=0)
                else:
                    emitter.ldmatrix_b(own_b, b, step)
                emitter.mfma(own_a, own_b, own_c)
        emitter.stmatrix(own_c, C, pid_m=0, pid_n=0)


@tilelang.jit
def emitter_on_fragments(A, B, C, a_transposed: bool, b_transposed: bool, k_pack: int = 1):
    """C = 1 + A · B for 64 rows, 96 columns and a depth of 64, by MFMA or WMMA."""
    M, N, K = 64, 96, 64
    arguments = ("float16", "float16", "float32", a_transposed, b_transposed, 2, 2, 32, 48, K)
    if target_is_rdna(None):
        emitter = WMMAIntrinEmitter(*arguments, k_pack=k_pack)
        multiply, operand, result = emitter.wmma, emitter.make_wmma_load_layout, emitter.make_wmma_store_layout
    else:
        emitter = MatrixCoreIntrinEmitter(*arguments, k_pack=k_pack)
        multiply, operand, result = emitter.mfma, emitter.make_mfma_load_layout, emitter.make_mfma_store_layout
    A: T.Tensor((K, M) if a_transposed else (M, K), "float16")
    B: T.Tensor((N, K) if b_transposed else (K, N), "float16")
    C: T.Tensor((M, N), "float32")
    with T.Kernel(1, threads=emitter.threads):
        a, b = T.alloc_fragment(A.shape, "float16"), T.alloc_fragment(B.shape, "float16")
        total = T.alloc_fragment((M, N), "float32")
        T.annotate_layout({a: operand(a, "A"), b: operand(b, "B"), total: result(total)})
        T.copy(A, a)
        T.copy(B, b)
        T.fill(total, 1)
        for step in T.unroll(K // (16 * k_pack)):
            multiply(a, b, total, step)
        T.copy(total, C)


@tilelang.jit
def whole_waves(Out):
    """The block's second wave has only 32 threads."""
    Out: T.Tensor((96, 5), "int32")
    with T.Kernel(1, threads=96):
        thread = T.get_thread_binding()
        Out[thread, 0] = T.get_warp_idx() * 100 + T.get_lane_idx()
        Out[thread, 1] = T.popcount(T.ballot(thread % 3 == 0))
        Out[thread, 2] = T.shfl_sync(thread, 5, width=64)
        Out[thread, 3] = T.shfl_sync(thread, 5)
        Out[thread, 4] = T.any_sync(thread == 40)
