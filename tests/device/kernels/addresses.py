"""What instructions add to an address: offsets that count through memory, and offsets that are chosen at run time."""

import tilelang
import tilelang.language as T
from tilelang.contrib.ptodsl import simt
from tilelang.layout import make_half_bank_swizzled_layout, make_quarter_bank_swizzled_layout

LAYOUTS = {
    "padded": lambda tile: T.Layout(tile.shape, lambda i, j: i * 40 + j),
    "transposed": lambda tile: T.Layout(tile.shape, lambda i, j: (j, i)),
    "blocked": lambda tile: T.Layout(tile.shape, lambda i, j: (i // 16, j // 16, i % 16, j % 16)),
    "one_panel": make_half_bank_swizzled_layout,
    "panels": make_quarter_bank_swizzled_layout,
}
Square = T.Tensor((32, 32), "float16")


@T.macro
def tile_of(X, layout):
    tile = T.alloc_shared(X.shape, X.dtype)
    T.annotate_layout({tile: LAYOUTS[layout](tile)})
    T.copy(X, tile)
    return tile


@tilelang.jit
def wmma_load(X: Square, Y: T.Tensor((16, 16), "float16"), layout, stride):
    """Y is the 16 rows of memory, `stride` apart, from where X[16, 0] lies."""
    with T.Kernel(1, threads=32):
        tile = tile_of(X, layout)
        c = T.alloc_buffer((16, 16), "float16", scope="wmma.accumulator")
        corner = T.tvm_access_ptr(T.type_annotation("float16"), tile.data, 16 * 32, 256, 1)
        T.tvm_load_matrix_sync(c, 16, 16, 16, 0, corner, stride, "row_major")
        T.tvm_store_matrix_sync(c, 16, 16, 16, 0, Y.access_ptr("w"), 16, "row_major")


@T.macro
def store_numbers(corner, stride, by_wmma):
    """Writes 16 rows of 16, counting down from -1."""
    numbers = T.alloc_shared((16, 16), "float16")
    for i, j in T.Parallel(16, 16):
        numbers[i, j] = -1 - (16 * i + j)
    if by_wmma:
        c = T.alloc_buffer((16, 16), "float16", scope="wmma.accumulator")
        T.tvm_load_matrix_sync(c, 16, 16, 16, 0, numbers.access_ptr("r"), 16, "row_major")
        T.tvm_store_matrix_sync(c, 16, 16, 16, 0, corner, stride, "row_major")
    else:
        sums, lane = T.alloc_local((8,), "float16"), T.get_lane_idx()
        T.ptx_ldmatrix(False, 4, T.access_ptr(numbers[lane % 16, lane // 16 * 8]), sums)
        T.mma_store("float16", 16, 16, corner, sums.data, 0, stride)


@tilelang.jit
def store_to_tile(X: Square, layout, stride, by_wmma):
    with T.Kernel(1, threads=32):
        tile = tile_of(X, layout)
        store_numbers(T.access_ptr(tile[16, 0], "w"), stride, by_wmma)
        T.copy(tile, X)


@tilelang.jit
def store_to_tensor(X: Square, kind, by_wmma):
    """Each kind of tensor has the corner at element 16 of memory."""
    with T.Kernel(1, threads=32):
        if kind == "transposed":
            T.annotate_layout({X: LAYOUTS[kind](X)})
            store_numbers(T.access_ptr(X[16, 0], "w"), 32, by_wmma)
        else:
            narrow = T.make_tensor(X, (32, 24), "float16", strides=(32, 1))
            store_numbers(T.access_ptr(narrow[0, 16], "w"), 32, by_wmma)


@tilelang.jit
def bulk_copy(X: Square, layout):
    """The first 256 elements of X go to the tile's memory from 256 on."""
    with T.Kernel(1, threads=32):
        tile, landed = tile_of(X, layout), T.alloc_barrier(1)
        T.sync_threads()
        if T.get_thread_binding() == 0:
            T.ptx_cp_async_bulk("float16", tile.data, 256, X.data, 0, 512, landed)
            T.ptx_arrive_barrier_expect_tx(landed, 512)
        T.ptx_wait_barrier(landed)
        T.copy(tile, X)


@tilelang.jit
def byte_at(X: T.Tensor((32, 32), "uint8"), Y: T.Tensor((1024,), "uint8")):
    with T.Kernel(1, threads=32):
        tile = tile_of(X, "transposed")
        for i in T.Parallel(1024):
            Y[i] = simt.fp8_byte_load(tile, i, "float8_e4m3fn")


@tilelang.jit
def copy_from_columns(X: Square, Y: T.Tensor((32, 8), "float16")):
    """X lies column by column, so each thread copies from its own column."""
    with T.Kernel(1, threads=32):
        T.annotate_layout({X: LAYOUTS["transposed"](X)})
        tile, lane = T.alloc_shared((32, 8), "float16"), T.get_lane_idx()
        T.ptx_cp_async(T.access_ptr(tile[lane, 0], "w"), T.access_ptr(X[8, lane]), 8)
        T.ptx_commit_group()
        T.ptx_wait_group(0)
        T.copy(tile, Y)


@tilelang.jit
def chosen_operands(At: T.Tensor((8,), "int32"), C: T.Tensor((32, 8))):
    """Adds 16 to four sums. At holds the offsets, of which each array has room for one more than 0."""
    with T.Kernel(1, threads=32):
        tile, other = T.alloc_shared((64, 8), "float16"), T.alloc_shared((64, 8), "float16")
        a, b = T.alloc_local((16,), "float16"), T.alloc_local((8,), "float16")
        c, lane = T.alloc_local((8,), "float32"), T.get_lane_idx()
        T.fill(tile, 1)
        T.fill(other, 1)
        T.fill(a, 1)
        T.mma_fill("float32", 8, c.data, 0)
        # Only the first 16 lanes give rows to two matrices, so the others may point anywhere.
        row = T.access_ptr(tile[lane + At[0] + lane // 16 * 1000, 0])
        T.ptx_ldmatrix(False, 2, row, T.access_ptr(b[At[1]], "w"))  # ldmatrix
        form = ("float32", "m16n8k16", "row", "col", "fp16", "fp16", "fp32")
        T.ptx_mma(*form, a.data, At[2], b.data, At[3], c.data, At[4], False)  # mma
        for slot in T.serial(8):
            C[lane, slot] = c[slot] * other[lane, slot]


@tilelang.jit
def chosen_on_hopper(At: T.Tensor((8,), "int32"), X: T.Tensor((64, 16), "float16"), C: T.Tensor((128, 8))):
    with T.Kernel(1, threads=128):
        b, rest = T.alloc_shared((8, 16), "float16"), T.alloc_shared((64, 16), "float16")
        a, c = T.alloc_local((16,), "float16"), T.alloc_local((8,), "float32")
        thread, of_b, landed = T.get_thread_binding(), T.alloc_wgmma_desc(), T.alloc_barrier([1, 1])
        T.annotate_layout({b: make_quarter_bank_swizzled_layout(b)})
        T.fill(b, 1)
        T.fill(a, 1)
        T.clear(c)
        if thread == 0:
            T.ptx_cp_async_bulk("float16", rest.data, At[0], X.data, 0, At[1], landed[0])  # bulk
            T.ptx_arrive_barrier_expect_tx(landed[At[2]], At[1])  # arrive
        T.ptx_wait_barrier(landed[0])
        T.ptx_cp_async(T.access_ptr(rest[thread // 2 + At[3], thread % 2 * 8]), T.access_ptr(X[0, 0]), 8)  # async
        T.ptx_commit_group()
        T.ptx_wait_group(0)
        T.ptx_stmatrix(False, T.access_ptr(rest[thread // 32 * 8 + thread % 8 + At[4], 0]), thread)  # stmatrix
        T.initialize_wgmma_descriptor(of_b, b.access_ptr("r"), 3, 1, 16)
        T.warpgroup_arrive()
        types = ("fp16", "fp16", "fp32")
        T.ptx_wgmma_rs("float32", "m64n8k16", True, *types, a, At[5], of_b, 0, c, At[6], True, 1, 1)  # wgmma
        T.warpgroup_commit_batch()
        T.warpgroup_wait(0)
        T.copy(c, C[thread, :])
