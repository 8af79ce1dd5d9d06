"""A warp-tiled product from ldmatrix and mma.sync: `tilelang.cuda.intrinsics.macro`."""

import tilelang.language as T
from tilelang.cuda.intrinsics import mma_layout


def _element(tile, row, column):
    """The indices, in the tile's buffer, of an element of its last two dimensions."""
    return (*tile.origin[:-2], tile.origin[-2] + row, tile.origin[-1] + column)


class TensorCoreIntrinEmitter:
    """Each warp keeps warp_rows tiles of A, warp_cols tiles of B, and their products, in its lanes' local arrays."""

    M_DIM = 16
    WARP_SIZE = 32

    def __init__(
        self,
        a_dtype="float16",
        b_dtype="float16",
        accum_dtype="float16",
        a_transposed=False,
        b_transposed=False,
        block_row_warps=2,
        block_col_warps=2,
        warp_row_tiles=8,
        warp_col_tiles=8,
        chunk=16,
        reduce_k=1,
        num_elems_per_byte=1,
        is_m_first=False,
        thread_var=None,
    ):
        widths = {T.dtype(a_dtype).bits, T.dtype(b_dtype).bits}
        assert widths in ({8}, {16}, {32}), f"this emitter cannot multiply {a_dtype} by {b_dtype}"
        assert warp_row_tiles % 16 == 0, f"warp_row_tiles must be a multiple of 16, not {warp_row_tiles}"
        assert warp_col_tiles % 8 == 0, f"warp_col_tiles must be a multiple of 8, not {warp_col_tiles}"
        self.a_dtype, self.b_dtype, self.accum_dtype = a_dtype, b_dtype, accum_dtype
        self.a_transposed, self.b_transposed = a_transposed, b_transposed
        self.block_row_warps, self.block_col_warps = block_row_warps, block_col_warps
        self.warp_row_tiles, self.warp_col_tiles = warp_row_tiles, warp_col_tiles
        self.chunk, self.reduce_k, self.num_elems_per_byte = chunk, reduce_k, num_elems_per_byte
        self.is_m_first, self.thread_var = is_m_first, thread_var

        self.micro_size_x = self.M_DIM
        self.micro_size_y = self.n_dim = 16 if warp_col_tiles % 16 == 0 else 8
        self.micro_size_k = self.k_dim = 256 // T.dtype(a_dtype).bits
        self.mma_prefix = f"m16n8k{self.k_dim}"
        self.warp_rows = warp_row_tiles // self.micro_size_x
        self.warp_cols = warp_col_tiles // self.micro_size_y
        self.local_size_a = self.M_DIM * self.k_dim // self.WARP_SIZE
        self.local_size_b = self.n_dim * self.k_dim // self.WARP_SIZE
        self.local_size_out = self.M_DIM * self.n_dim // self.WARP_SIZE
        self.threads = self.WARP_SIZE * block_row_warps * block_col_warps * reduce_k

    def get_thread_binding(self):
        return T.get_thread_binding() if self.thread_var is None else self.thread_var

    def extract_thread_binding(self, thread_id, is_m_first=None):
        """(lane, the warp's column, the warp's row)."""
        warp, rows, columns = thread_id // self.WARP_SIZE, self.block_row_warps, self.block_col_warps
        if self.is_m_first if is_m_first is None else is_m_first:
            return thread_id % self.WARP_SIZE, warp % columns, warp // columns % rows
        return thread_id % self.WARP_SIZE, warp // rows % columns, warp % rows

    def ldmatrix_a(self, A_local_buf, A_shared_buf, ki, rk=0):
        lane, _, warp_m = self.extract_thread_binding(self.get_thread_binding())
        holds = {
            8: mma_layout.mma_load_a_32x4_to_shared_16x8_layout,
            16: mma_layout.mma_load_a_32x8_to_shared_16x16_layout,
            32: mma_layout.mma_load_a_32x16_to_shared_16x32_layout,
        }[self.k_dim]
        corner = (warp_m * self.warp_row_tiles, rk * self.chunk + ki * self.k_dim)
        _load(A_local_buf, A_shared_buf, corner, self.warp_rows, self.M_DIM, not self.a_transposed, holds, lane)

    def ldmatrix_b(self, B_local_buf, B_shared_buf, ki, rk=0):
        lane, warp_n, _ = self.extract_thread_binding(self.get_thread_binding())
        holds = {
            8: mma_layout.mma_load_b_32x4_to_shared_16x8_layout,
            16: mma_layout.mma_load_b_32x8_to_shared_16x16_layout,
            32: mma_layout.mma_load_b_32x16_to_shared_16x32_layout,
        }[self.k_dim]
        corner = (warp_n * self.warp_col_tiles, rk * self.chunk + ki * self.k_dim)
        _load(B_local_buf, B_shared_buf, corner, self.warp_cols, self.n_dim, self.b_transposed, holds, lane)

    @T.macro
    def mma(self, A_local_buf, B_local_buf, C_local_buf, k_inner=0):
        for i, j in T.grid(self.warp_rows, self.warp_cols):
            self.mma_atom(A_local_buf, B_local_buf, C_local_buf, i, j)

    def mma_atom(self, A_local_buf, B_local_buf, C_local_buf, inst_m_idx, inst_n_idx, k_inner=0):
        types = (self.a_dtype, self.b_dtype, self.accum_dtype)
        for half in range(self.n_dim // 8):
            a = inst_m_idx * self.local_size_a
            b = inst_n_idx * self.local_size_b + half * self.k_dim // 4
            c = (inst_m_idx * self.warp_cols + inst_n_idx) * self.local_size_out + half * 4
            operands = (A_local_buf.data, a, B_local_buf.data, b, C_local_buf.data, c)
            T.ptx_mma(self.accum_dtype, self.mma_prefix, "row", "col", *types, *operands, False)

    @T.macro
    def stmatrix(self, C_local_buf, C_buf, pid_m=None, pid_n=None):
        """C_buf is a matrix, or a matrix of tiles. With pid_m and pid_n it is the whole of C, not this block's part."""
        lane, warp_n, warp_m = self.extract_thread_binding(self.get_thread_binding())
        first_row = ((0 if pid_m is None else pid_m) * self.block_row_warps + warp_m) * self.warp_rows
        first_column = ((0 if pid_n is None else pid_n) * self.block_col_warps + warp_n) * self.warp_cols
        for i, j, slot in T.grid(self.warp_rows, self.warp_cols, self.local_size_out):
            row, column = mma_layout.mma_store_index_map(lane, slot)
            value = C_local_buf[(i * self.warp_cols + j) * self.local_size_out + slot]
            if len(C_buf.shape) == 4:
                C_buf[first_row + i, first_column + j, row, column] = value
            else:
                C_buf[(first_row + i) * self.M_DIM + row, (first_column + j) * self.n_dim + column] = value


@T.macro
def _load(local, tile, corner, count, height, is_k_major, holds, lane):
    """Loads `count` tiles of `height` rows along M or N. `holds` gives the (row, k) in each slot of each lane."""
    bits = T.dtype(tile.dtype).bits
    packed = 32 // bits
    registers = height // 4
    is_shared = tile.buffer.scope().startswith("shared")
    for i in T.serial(count):
        mn, k = corner[0] + i * height, corner[1]
        if is_shared and (is_k_major or bits == 16):
            # Eight lanes point at the lines of the matrix that fills each register, which begins where lane 0's does.
            row, depth = holds(0, lane // 8 % registers * packed)
            at = (mn + row + lane % 8, k + depth) if is_k_major else (k + depth + lane % 8, mn + row)
            source = T.access_ptr(tile.buffer[_element(tile, *at)])
            T.ptx_ldmatrix(not is_k_major, registers, source, T.access_ptr(local[i * registers * packed], "w"))
        else:
            for slot in T.serial(registers * packed):
                row, depth = holds(lane, slot)
                at = (mn + row, k + depth) if is_k_major else (k + depth, mn + row)
                local[i * registers * packed + slot] = tile.buffer[_element(tile, *at)]
