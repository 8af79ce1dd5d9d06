"""A wave-tiled product from MFMA: `tilelang.rocm.intrinsics`.

Each instruction is given B first and A second, so a lane holds neighbours in one row of C.
"""

import tilelang.language as T
from tilelang.layout import make_swizzled_layout

_SUMS = {"float32": "f32", "float64": "f64", "int32": "i32"}
_FLOAT8S = {"float8_e4m3fn": "fp8", "float8_e4m3fnuz": "fp8", "float8_e5m2": "bf8", "float8_e5m2fnuz": "bf8"}


def mfma_store_index_map(thread_id, local_id):
    return thread_id % 16, thread_id // 16 * 4 + local_id


def mfma_store_index_map_32x32(thread_id, local_id):
    return thread_id % 32, local_id // 4 * 8 + thread_id // 32 * 4 + local_id % 4


def make_mfma_swizzle_layout(shared_buf, vecSize=8):
    return make_swizzled_layout(shared_buf)


def _suffix(a_dtype, b_dtype, held):
    """The end of the name of the instruction for which a lane holds that many elements of each input."""
    if a_dtype in _FLOAT8S and b_dtype in _FLOAT8S:
        return f"_{_FLOAT8S[b_dtype]}_{_FLOAT8S[a_dtype]}"
    first = {"float16": "f16", "bfloat16": "bf16_1k", "float32": "f32", "int8": "i8"}
    assert a_dtype == b_dtype and a_dtype in first, f"the emitter has no MFMA of {a_dtype} by {b_dtype}"
    return first[a_dtype] if held <= 4 else "_" + first[a_dtype].split("_")[0]


class MatrixCoreIntrinEmitter:
    """Each wave keeps warp_rows tiles of A, warp_cols tiles of B, and their products, in its lanes' local arrays.

    One step along K is `k_pack` instructions deep.
    """

    WARP_SIZE = 64

    def __init__(
        self,
        a_dtype="float16",
        b_dtype="float16",
        accum_dtype="float32",
        a_transposed=False,
        b_transposed=False,
        block_row_warps=2,
        block_col_warps=2,
        warp_row_tiles=16,
        warp_col_tiles=16,
        chunk=16,
        reduce_k=1,
        num_elems_per_byte=1,
        k_pack=None,
        is_m_first=False,
        b_preshuffle=False,
        thread_var=None,
        target=None,
        mfma_shape=None,
    ):
        self.a_dtype, self.b_dtype, self.accum_dtype = T.dtype(a_dtype), T.dtype(b_dtype), T.dtype(accum_dtype)
        self.a_transposed, self.b_transposed = a_transposed, b_transposed
        self.block_row_warps, self.block_col_warps = block_row_warps, block_col_warps
        self.warp_row_tiles, self.warp_col_tiles = warp_row_tiles, warp_col_tiles
        self.chunk, self.reduce_k, self.num_elems_per_byte = chunk, reduce_k, num_elems_per_byte
        self.k_pack, self.is_m_first, self.b_preshuffle = k_pack or 1, is_m_first, b_preshuffle
        self.thread_var, self.target = thread_var, target

        side, columns, depth = mfma_shape or (16, 16, {8: 32, 16: 16}.get(self.a_dtype.bits, 4))
        assert side == columns, f"an MFMA's result is square, not {side} by {columns}"
        assert self.accum_dtype in _SUMS, f"an MFMA adds up in {', '.join(_SUMS)}, not {accum_dtype}"
        assert warp_row_tiles % side == 0, f"warp_row_tiles must be a multiple of {side}, not {warp_row_tiles}"
        assert warp_col_tiles % side == 0, f"warp_col_tiles must be a multiple of {side}, not {warp_col_tiles}"
        self.M_DIM = self.N_DIM = self.micro_size_x = self.micro_size_y = side
        self.k_dim = self.micro_size_k = depth
        self.warp_rows, self.warp_cols = warp_row_tiles // side, warp_col_tiles // side
        self.local_size_a = self.local_size_b = side * depth // self.WARP_SIZE
        self.local_size_out = side * side // self.WARP_SIZE
        self.threads = self.WARP_SIZE * block_row_warps * block_col_warps * reduce_k
        suffix = _suffix(self.a_dtype, self.b_dtype, self.local_size_a)
        self.mfma_suffix = f"{_SUMS[self.accum_dtype]}_{side}x{side}x{depth}{suffix}"

    def get_thread_binding(self):
        return T.get_thread_binding() if self.thread_var is None else self.thread_var

    def extract_thread_binding(self, thread_id, is_m_first=None):
        """(lane, the wave's column, the wave's row)."""
        wave, rows, columns = thread_id // self.WARP_SIZE, self.block_row_warps, self.block_col_warps
        if self.is_m_first if is_m_first is None else is_m_first:
            return thread_id % self.WARP_SIZE, wave % columns, wave // columns % rows
        return thread_id % self.WARP_SIZE, wave // rows % columns, wave % rows

    def _first_tiles(self, pid_m, pid_n):
        """The wave's first tile along M and along N: in the block, or with its indices in the whole matrix."""
        _, wave_n, wave_m = self.extract_thread_binding(self.get_thread_binding())
        return (
            ((0 if pid_m is None else pid_m) * self.block_row_warps + wave_m) * self.warp_rows,
            ((0 if pid_n is None else pid_n) * self.block_col_warps + wave_n) * self.warp_cols,
        )

    @T.macro
    def _load(self, local, source, first_tile, count, ki, rk, is_k_major, is_tiled):
        """A source that `is_tiled` is a matrix of tiles, each one step deep."""
        lane = self.get_thread_binding() % self.WARP_SIZE
        held, depth = self.k_pack * self.local_size_a, self.k_pack * self.k_dim
        for i, slot in T.grid(count, held):
            row, k = lane % self.M_DIM, lane // self.M_DIM * held + slot
            if is_tiled:
                step = rk * (self.chunk // depth) + ki
                at = (first_tile + i, step, row, k) if is_k_major else (step, first_tile + i, k, row)
            else:
                mn, along = (first_tile + i) * self.M_DIM + row, rk * self.chunk + ki * depth + k
                at = (mn, along) if is_k_major else (along, mn)
            inner = [start + index for start, index in zip(source.origin[-len(at) :], at, strict=True)]
            local[i * held + slot] = source.buffer[(*source.origin[: -len(at)], *inner)]

    def ldmatrix_a(self, A_local_buf, A_shared_buf, ki, rk=0):
        first, _ = self._first_tiles(None, None)
        self._load(A_local_buf, A_shared_buf, first, self.warp_rows, ki, rk, not self.a_transposed, False)

    def ldmatrix_b(self, B_local_buf, B_shared_buf, ki, rk=0):
        _, first = self._first_tiles(None, None)
        self._load(B_local_buf, B_shared_buf, first, self.warp_cols, ki, rk, self.b_transposed, False)

    @T.macro
    def mfma(self, A_local_buf, B_local_buf, C_local_buf, k_inner=0):
        lanes = f"x{self.local_size_a}" if self.local_size_a > 1 else ""
        types = (self.b_dtype + lanes, self.a_dtype + lanes, f"{self.accum_dtype}x{self.local_size_out}")
        for part, i, j in T.grid(self.k_pack, self.warp_rows, self.warp_cols):
            inputs = (B_local_buf.data, j * self.k_pack + part, A_local_buf.data, i * self.k_pack + part)
            T.tvm_mfma(
                types[2], self.mfma_suffix, "row", "row", *types, *inputs, C_local_buf.data, i * self.warp_cols + j
            )

    @T.macro
    def stmatrix(self, C_local_buf, C_buf, pid_m=None, pid_n=None):
        """C_buf is a matrix, or a matrix of tiles. With pid_m and pid_n it is the whole of C, not this block's part."""
        lane = self.get_thread_binding() % self.WARP_SIZE
        first_row, first_column = self._first_tiles(pid_m, pid_n)
        holds = mfma_store_index_map if self.M_DIM == 16 else mfma_store_index_map_32x32
        for i, j, slot in T.grid(self.warp_rows, self.warp_cols, self.local_size_out):
            row, column = holds(lane, slot)
            value = C_local_buf[(i * self.warp_cols + j) * self.local_size_out + slot]
            if len(C_buf.shape) == 4:
                C_buf[first_row + i, first_column + j, row, column] = value
            else:
                C_buf[(first_row + i) * self.M_DIM + row, (first_column + j) * self.N_DIM + column] = value


class MatrixCorePreshuffleIntrinEmitter(MatrixCoreIntrinEmitter):
    """A preshuffled operand is a matrix of tiles. With the block's index, it is read straight from its tensor."""

    def __init__(self, *arguments, a_preshuffle=False, **options):
        super().__init__(*arguments, **options)
        self.a_preshuffle = a_preshuffle

    def ldmatrix_a(self, A_local_buf, A_buf, ki, rk=0, pid_m=None, pid_n=None):
        first, _ = self._first_tiles(pid_m if self.a_preshuffle else None, None)
        self._load(A_local_buf, A_buf, first, self.warp_rows, ki, rk, not self.a_transposed, self.a_preshuffle)

    def ldmatrix_b(self, B_local_buf, B_buf, ki, rk=0, pid_m=None, pid_n=None):
        _, first = self._first_tiles(None, pid_n if self.b_preshuffle else None)
        self._load(B_local_buf, B_buf, first, self.warp_cols, ki, rk, self.b_transposed, self.b_preshuffle)
