"""The names below the tile level, each used as its documentation says."""

import tilelang
import tilelang.language as T
from tilelang.contrib.cutedsl import ldsm
from tilelang.contrib.ptodsl import simt
from tilelang.layout import make_gemm_fragment_8x8, make_swizzled_layout, make_volta_swizzled_layout


@tilelang.jit
def wmma(A, B, C, m, n, k, dtype, accum_dtype, b_layout):
    """C = A · B + 1, from two tiles along K."""
    A: T.Tensor((m, 2 * k), dtype)
    B: T.Tensor((2 * k, n) if b_layout == "row_major" else (n, 2 * k), dtype)
    C: T.Tensor((m, n), accum_dtype)
    with T.Kernel(1, threads=32):
        tile = T.alloc_shared((m, 2 * k), dtype)
        a = T.alloc_buffer((2 * m, k), dtype, scope="wmma.matrix_a")
        b = T.alloc_buffer((k, n), dtype, scope="wmma.matrix_b")
        c = T.alloc_buffer((3, m, n), accum_dtype, scope="wmma.accumulator")
        T.copy(A, tile)
        T.tvm_fill_fragment(c.data, m, n, k, 0, 1)
        for step in range(2):
            T.tvm_load_matrix_sync(a.data, m, n, k, step, T.access_ptr(tile[0, step * k]), 2 * k, "row_major")
            corner = B[step * k, 0] if b_layout == "row_major" else B[0, step * k]
            T.tvm_load_matrix_sync(b.data, m, n, k, 0, T.access_ptr(corner), B.shape[1], b_layout)
            T.tvm_mma_sync(c.data, step + 1, a.data, step, b.data, 0, c.data, step)
        T.tvm_store_matrix_sync(c.data, m, n, k, 2, C.access_ptr("w"), n, "row_major")


@tilelang.jit
def small_wmma(A, B, C, k, dtype, accum_dtype):
    """C = A · Bᵀ in a type that the tests cannot pass."""
    A: T.Tensor((8, k), "int32")
    B: T.Tensor((8, k), "int32")
    C: T.Tensor((8, 8), "int32")
    with T.Kernel(1, threads=32):
        tile, sums = T.alloc_shared((16, k), dtype), T.alloc_shared((8, 8), accum_dtype)
        a = T.alloc_buffer((8, k), dtype, scope="wmma.matrix_a")
        b = T.alloc_buffer((k, 8), dtype, scope="wmma.matrix_b")
        c = T.alloc_buffer((8, 8), accum_dtype, scope="wmma.accumulator")
        T.copy(A, tile[0:8, :])
        T.copy(B, tile[8:16, :])
        T.tvm_load_matrix_sync(a, 8, 8, k, 0, tile.access_ptr("r"), k, "row_major")
        T.tvm_load_matrix_sync(b, 8, 8, k, 0, tile.access_ptr("r", offset=8 * k), k, "col_major")
        T.tvm_fill_fragment(c, 8, 8, k, 0, 0)
        T.tvm_mma_sync(c, 0, a, 0, b, 0, c, 0)
        T.tvm_store_matrix_sync(c, 8, 8, k, 0, sums.access_ptr("w"), 8, "row_major")
        T.copy(sums, C)


@tilelang.jit
def differing_bits(A: T.Tensor((8, 4), "int32"), B: T.Tensor((8, 4), "int32"), C: T.Tensor((8, 8), "int32")):
    """Adds to C[j, i] the count of the bits in which A[i] and B[j] differ."""
    with T.Kernel(1, threads=32):
        a = T.alloc_buffer((8, 128), "int1", scope="wmma.matrix_a")
        b = T.alloc_buffer((128, 8), "int1", scope="wmma.matrix_b")
        c = T.alloc_buffer((8, 8), "int32", scope="wmma.accumulator")
        T.tvm_load_matrix_sync(a, 8, 8, 128, 0, A.access_ptr("r"), 128, "row_major")
        T.tvm_load_matrix_sync(b, 8, 8, 128, 0, B.access_ptr("r"), 128, "col_major")
        T.tvm_load_matrix_sync(c, 8, 8, 128, 0, C.access_ptr("r"), 8, "col_major")
        T.tvm_bmma_sync(c, 0, a, 0, b, 0, c, 0)
        T.tvm_store_matrix_sync(c, 8, 8, 128, 0, C.access_ptr("w"), 8, "col_major")


@T.macro
def load_with(load, X, Y, form):
    tile, words = T.alloc_shared((32, 8), "float16"), T.alloc_local((8,), "float16")
    T.copy(X, tile)
    T.clear(words)
    load(T.access_ptr(tile[T.get_lane_idx(), 0]), T.access_ptr(words, "w"))
    T.copy(words, Y[form, T.get_lane_idx(), :])


@tilelang.jit
def load_matrices(X: T.Tensor((32, 8), "float16"), Y: T.Tensor((6, 32, 8), "float16")):
    with T.Kernel(1, threads=32):
        load_with(ldsm.ptx_ldmatrix_x1, X, Y, 0)
        load_with(ldsm.ptx_ldmatrix_x2, X, Y, 1)
        load_with(ldsm.ptx_ldmatrix_x4, X, Y, 2)
        load_with(ldsm.ptx_ldmatrix_x1_trans, X, Y, 3)
        load_with(ldsm.ptx_ldmatrix_x2_trans, X, Y, 4)
        load_with(ldsm.ptx_ldmatrix_x4_trans, X, Y, 5)


@T.macro
def store_with(store, count, X, Y, form):
    tile, lane = T.alloc_shared((32, 8), "float16"), T.get_lane_idx()
    T.clear(tile)
    store(T.access_ptr(tile[lane, 0], "w"), *[T.ldg32(X[lane, 2 * word]) for word in range(count)])
    T.copy(tile, Y[form, :, :])


@tilelang.jit
def store_matrices(X: T.Tensor((32, 8), "float16"), Y: T.Tensor((6, 32, 8), "float16")):
    with T.Kernel(1, threads=32):
        store_with(ldsm.ptx_stmatrix_x1, 1, X, Y, 0)
        store_with(ldsm.ptx_stmatrix_x2, 2, X, Y, 1)
        store_with(ldsm.ptx_stmatrix_x4, 4, X, Y, 2)
        store_with(ldsm.ptx_stmatrix_x1_trans, 1, X, Y, 3)
        store_with(ldsm.ptx_stmatrix_x2_trans, 2, X, Y, 4)
        store_with(ldsm.ptx_stmatrix_x4_trans, 4, X, Y, 5)


@tilelang.jit
def numbered_barriers(X: T.Tensor((128,), "float32"), Y: T.Tensor((128,), "float32")):
    """Half of the threads fetch the first 100 of X and zeros, and the others reverse them."""
    with T.Kernel(1, threads=128):
        thread, row = T.get_thread_binding(), T.alloc_shared((128,), "float32")
        T.create_barriers(2)
        if thread == 0:
            T.ptx_init_barrier_thread_count(1, 64)
        T.tvm_storage_sync("shared")
        if thread < 64:
            T.ptx_cp_async(T.access_ptr(row[2 * thread], "w"), T.access_ptr(X[2 * thread], "r"), 2, thread < 50)
            T.ptx_cp_async_barrier(1)
            T.ptx_arrive_barrier(1)
        else:
            T.ptx_wait_barrier(1)
            for i in T.Parallel(128):
                Y[i] = row[127 - i]


@tilelang.jit
def allreduce(X: T.Tensor((192,), "float32"), Y: T.Tensor((3, 192), "float32"), threads, scale, offset):
    with T.Kernel(1, threads=192):
        thread, scratch = T.get_thread_binding(), T.alloc_shared((192,), "float32")
        group = {"threads": threads, "scale": scale, "thread_offset": offset, "scratch": scratch}
        Y[0, thread], Y[1, thread], Y[2, thread] = 0, 0, 0
        if thread >= offset:
            Y[0, thread] = simt.simt_allreduce_sum(X[thread], **group)
            Y[1, thread] = simt.simt_allreduce_max(X[thread], **group)
            Y[2, thread] = simt.simt_allreduce_min(X[thread], **group)


@tilelang.jit
def fp8_bytes(X: T.Tensor((256,), "uint8"), Y: T.Tensor((4, 256), "uint8")):
    """X + X reversed, X - 1 and X · X as e4m3, one at a time; and X · X again, four at a time."""
    fp8 = "float8_e4m3fn"
    with T.Kernel(1, threads=256):
        i, tile = T.get_thread_binding(), T.alloc_shared((256,), fp8)
        simt.fp8_byte_store(X[i], tile, i, fp8)
        own = simt.fp8_byte_load(tile, i, fp8)
        Y[0, i] = simt.scalar_binary_fp8("+", own, simt.fp8_byte_load(tile, 255 - i, fp8), fp8)
        Y[1, i] = simt.scalar_binary_fp8("-", own, 0x38, fp8)
        Y[2, i] = simt.scalar_binary_fp8("*", own, own, fp8)
        four = simt.vector_from_list(fp8, [tile[i // 4 * 4 + lane] for lane in range(4)])
        Y[3, i // 4 * 4 : i // 4 * 4 + 4] = T.reinterpret(simt.vectorize_binary_fp8("*", four, four, fp8), "uint8x4")


@tilelang.jit
def early_return(Y: T.Tensor((64,), "int32")):
    with T.Kernel(1, threads=64):
        thread = T.get_thread_binding()
        Y[thread] = 1
        if thread % 3 == 0:
            T.ret(0)
        Y[thread] = 2


LAYOUTS = {
    "hardware": make_swizzled_layout,
    "volta": make_volta_swizzled_layout,
    "padded": lambda tile: T.Layout(tile.shape, lambda i, j: i * 40 + j),
    "transposed": lambda tile: T.Layout(tile.shape, lambda i, j: (j, i)),
}

PEEK = """
define float @peek(ptr %tile, i32 %offset) {
  %at = getelementptr half, ptr %tile, i32 %offset
  %value = load half, ptr %at
  %wide = fpext half %value to float
  ret float %wide
}
"""


@tilelang.jit
def raw_tile(X: T.Tensor((32, 32), "float16"), Where: T.Tensor((1024,), "int32"), Y: T.Tensor((1024,)), layout):
    """Reads a tile at raw offsets."""
    T.import_llvm(PEEK)
    with T.Kernel(1, threads=64):
        tile = T.alloc_shared((32, 32), "float16")
        if layout is not None:
            T.annotate_layout({tile: LAYOUTS[layout](tile)})
        T.copy(X, tile)
        for i in T.Parallel(1024):
            Y[i] = T.call_pure_extern("float32", "peek", tile, Where[i])


@tilelang.jit
def annotated(A: T.Tensor((32, 64), "float16"), B: T.Tensor((32, 64), "float16"), C: T.Tensor((32, 32)), layout):
    """C = (A · Bᵀ)ᵀ, through tiles and a fragment that all have layouts."""
    with T.Kernel(1, threads=64):
        a, b = T.alloc_shared((32, 32), "float16"), T.alloc_shared((32, 32), "float16")
        staged = T.alloc_shared((32, 32), "float32")
        c = T.alloc_fragment((32, 32), "float32")
        T.annotate_layout({tile: LAYOUTS[layout](tile) for tile in (a, b, staged)})
        T.annotate_layout({c: make_gemm_fragment_8x8().repeat([1, 2], True).repeat([4, 2], False)})
        T.clear(c)
        for k in T.Pipelined(2, num_stages=2):
            T.copy(A[0, 32 * k], a)
            T.copy(B[0, 32 * k], b)
            T.gemm(a, b, c, transpose_B=True)
        T.copy(c, staged)
        halves = T.view(staged, (32, 64), "uint16")
        for i, j in T.Parallel(32, 32):
            C[i, j] = T.reinterpret(T.uint32(halves[j, 2 * i + 1]) << 16 | T.uint32(halves[j, 2 * i]), "float32")


@tilelang.jit
def through_workspace(X, Y):
    """Reverses X by way of scratch memory."""
    n = T.dynamic("n")
    X: T.Tensor((n,), "float32")
    Y: T.Tensor((n,), "float32")
    memory = T.TVMBackendAllocWorkspace(2, 0, 4 * n, 2, 32)
    scratch = T.make_tensor(memory, (n,), "float32")
    with T.Kernel(T.ceildiv(n, 32), threads=32) as block:
        scratch[n - 1 - (block * 32 + T.get_thread_binding())] = X[block * 32 + T.get_thread_binding()]
    with T.Kernel(T.ceildiv(n, 32), threads=32) as block:
        Y[block * 32 + T.get_thread_binding()] = scratch[block * 32 + T.get_thread_binding()]
    T.TVMBackendFreeWorkspace(2, 0, memory)


@tilelang.jit
def profiled(X: T.Tensor((2, 64), "float32")):
    """Region 1 runs once, and holds five runs of region 2."""
    with T.Kernel(2, threads=64) as block:
        T.start_profile_intrinsic(1)
        for _ in range(5):
            T.start_profile_intrinsic(2)
            X[block, T.get_thread_binding()] += 1
            T.end_profile_intrinsic(2)
        T.end_profile_intrinsic(1)


@tilelang.jit
def host_calls(X: T.Tensor((8,), "float32"), Y: T.Tensor((3, 8), "float32"), limit: T.int32):
    with T.Kernel(1, threads=8):
        i = T.get_thread_binding()
        Y[0, i] = T.call_extern("float32", "scaled", X[i], T.int8(-i))
        Y[1, i] = T.call_packed("sum_of", i, X[i], T.address_of(X[7 - i]), limit, dtype="float32")  # refused
        Y[2, i] = T.call_cpacked("sum_of", 1, 2.0, X, limit)


@tilelang.jit
def tickets(Y: T.Tensor((8,), "int32")):
    """Every thread holds the whole fragment, but each iteration must still call once."""
    with T.Kernel(1, threads=32):
        drawn = T.alloc_fragment((8,), "int32")
        T.annotate_layout({drawn: T.Fragment((8,), lambda i, replica: (replica, i), replicate=32)})
        for i in T.Parallel(8):
            drawn[i] = T.call_extern("int32", "next_ticket")
        T.copy(drawn, Y)


@tilelang.jit(pass_configs={"tl.disable_thread_storage_sync": True})
def storage_sync(X: T.Tensor((2, 64), "int32"), Y: T.Tensor((3, 2, 64), "int32")):
    """Reverses X in each warp, each block and the grid. No barrier is placed but these."""
    with T.Kernel(2, threads=64) as block:
        thread, rows = T.get_thread_binding(), T.alloc_shared((2, 64), "int32")
        rows[0, thread] = X[block, thread]
        T.tvm_storage_sync("warp")
        Y[0, block, thread] = rows[0, thread ^ 31]
        rows[1, thread] = X[block, thread]
        T.tvm_storage_sync("shared")
        Y[1, block, thread] = rows[1, thread ^ 63]
        T.tvm_storage_sync("global")
        Y[2, block, thread] = Y[1, 1 - block, thread]


@tilelang.jit
def active_lanes(Y: T.Tensor((2, 40), "int32")):
    """The second warp has eight threads."""
    with T.Kernel(1, threads=40):
        thread = T.get_thread_binding()
        Y[0, thread] = T.tvm_warp_activemask()
        Y[1, thread] = 0
        if thread % 3 == 0:
            Y[1, thread] = T.tvm_warp_activemask()
