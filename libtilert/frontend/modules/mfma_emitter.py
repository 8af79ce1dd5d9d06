"""Wave-tiled products from MFMA and WMMA: `tilelang.rocm.intrinsics`."""

from collections.abc import Callable

import tilelang.language as T
from tilelang.layout import make_swizzled_layout
from tilelang.utils.target import determine_target

Index = T.PrimExpr

_SUMS = {"float32": "f32", "float64": "f64", "int32": "i32"}
_FLOAT8S = {f"float8_e4m3{end}": "fp8" for end in ("", "fn", "fnuz")} | {"float8_e5m2": "bf8", "float8_e5m2fnuz": "bf8"}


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


def _is_fragment(operand: T.Buffer) -> bool:
    return operand.buffer.scope() == "local.fragment"


class _Emitter:
    """Each wave keeps warp_rows tiles of A, warp_cols tiles of B, and their products, in its lanes' registers.

    Those are local arrays, or fragments of the whole block. One step along K is `k_pack` instructions deep.
    A subclass has `_multiply`; `_holds`, from a lane's slot of one product to its (row, column); and `_holder`, back.
    """

    def _set_tiles(self, side: int, depth: int, held: int) -> None:
        for name in ("warp_row_tiles", "warp_col_tiles"):
            assert getattr(self, name) % side == 0, f"{name} must be a multiple of {side}, not {getattr(self, name)}"
        self.M_DIM = self.N_DIM = self.micro_size_x = self.micro_size_y = side
        self.K_DIM = self.k_dim = self.micro_size_k = depth
        self.warp_rows, self.warp_cols = self.warp_row_tiles // side, self.warp_col_tiles // side
        self.local_size_a = self.local_size_b = held
        self.local_size_out = side * side // self.WARP_SIZE
        self.threads = self.WARP_SIZE * self.block_row_warps * self.block_col_warps * self.reduce_k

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

    def _lane(self) -> tuple[Index, Index]:
        """Its group in the wave, and its place in that. Spelt so, the compiler sees what it holds of a fragment."""
        thread = self.get_thread_binding()
        return thread // self.M_DIM % (self.WARP_SIZE // self.M_DIM), thread % self.M_DIM

    def _thread(self, lane: Index, wave_m: Index, wave_n: Index) -> Index:
        rows, columns = self.block_row_warps, self.block_col_warps
        return (wave_m * columns + wave_n if self.is_m_first else wave_n * rows + wave_m) * self.WARP_SIZE + lane

    @T.macro
    def _load(self, local, source, first_tile, count, ki, rk, is_k_major, is_tiled):
        """A source that `is_tiled` is a matrix of tiles, each one step deep."""
        group, row = self._lane()
        held, depth = self.k_pack * self.local_size_a, self.k_pack * self.k_dim
        for i in T.serial(count):
            for slot in T.vectorized(held):
                k = (group * held + slot) % depth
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

    def _element_of_c(self, C_buf: T.Buffer, tile: Index, slot: Index, pid_m: Index = 0, pid_n: Index = 0) -> tuple:
        """The indices of this lane's slot in the wave's tile of that number."""
        first_row, first_column = self._first_tiles(pid_m, pid_n)
        i, j = first_row + tile // self.warp_cols, first_column + tile % self.warp_cols
        row, column = self._holds(*self._lane(), slot)
        return (i, j, row, column) if len(C_buf.shape) == 4 else (i * self.M_DIM + row, j * self.N_DIM + column)

    def _in_slot(self, C_local_buf: T.Buffer, tile: Index, slot: Index) -> T.PrimExpr:
        if _is_fragment(C_local_buf):
            return C_local_buf[self._element_of_c(C_local_buf, tile, slot)]
        return C_local_buf[tile * self.local_size_out + slot]

    def _in_array(self, operand: T.Buffer, count: int, load: Callable, k_inner: Index) -> T.Buffer:
        """An instruction takes local arrays, so a lane picks its own elements out of a fragment."""
        if not _is_fragment(operand):
            return operand
        array = T.alloc_local((count * self.k_pack * self.local_size_a,), operand.dtype)
        load(self, array, operand, k_inner)
        return array

    @T.macro
    def _accumulate(self, A_local_buf: T.Buffer, B_local_buf: T.Buffer, C_local_buf: T.Buffer, k_inner: Index) -> None:
        a = self._in_array(A_local_buf, self.warp_rows, _Emitter.ldmatrix_a, k_inner)
        b = self._in_array(B_local_buf, self.warp_cols, _Emitter.ldmatrix_b, k_inner)
        tiles, slots = self.warp_rows * self.warp_cols, self.local_size_out
        c = T.alloc_local((tiles * slots,), self.accum_dtype) if _is_fragment(C_local_buf) else C_local_buf
        if _is_fragment(C_local_buf):
            for tile, slot in T.grid(tiles, slots):
                c[tile * slots + slot] = self._in_slot(C_local_buf, tile, slot)
        for part, i, j in T.grid(self.k_pack, self.warp_rows, self.warp_cols):
            self._multiply(
                (a.data, i * self.k_pack + part), (b.data, j * self.k_pack + part), (c.data, i * self.warp_cols + j)
            )
        if _is_fragment(C_local_buf):
            self.stmatrix(c, C_local_buf)

    def _types(self) -> tuple[str, str, str]:
        lanes = f"x{self.local_size_a}" if self.local_size_a > 1 else ""
        return self.a_dtype + lanes, self.b_dtype + lanes, f"{self.accum_dtype}x{self.local_size_out}"

    @T.macro
    def stmatrix(self, C_local_buf, C_buf, pid_m=None, pid_n=None):
        """C_buf is a matrix, or a matrix of tiles. With pid_m and pid_n it is the whole of C, not this block's part."""
        for tile, slot in T.grid(self.warp_rows * self.warp_cols, self.local_size_out):
            C_buf[self._element_of_c(C_buf, tile, slot, pid_m, pid_n)] = self._in_slot(C_local_buf, tile, slot)

    def _load_layout(self, local_buf: T.Buffer, matrix: str = "A") -> T.Fragment:
        assert matrix in ("A", "B"), f"matrix is 'A' or 'B', not {matrix!r}"
        is_a, side = matrix == "A", self.M_DIM
        is_k_major = not self.a_transposed if is_a else self.b_transposed
        count, others = (self.warp_rows, self.block_col_warps) if is_a else (self.warp_cols, self.block_row_warps)
        held, depth = self.k_pack * self.local_size_a, self.k_pack * self.k_dim
        in_wave = self.WARP_SIZE * held // (side * depth)

        def place(row: Index, column: Index, replica: Index = 0) -> tuple[Index, Index]:
            mn, k = (row, column) if is_k_major else (column, row)
            lane = (replica % in_wave + k % depth // held) * side + mn % side
            waves = (mn // (count * side), replica // in_wave)
            slot = (k // depth * count + mn // side % count) * held + k % held
            return self._thread(lane, *(waves if is_a else waves[::-1])), slot

        return T.Fragment(local_buf.shape, forward_fn=place, replicate=in_wave * others)

    def _store_layout(self, local_buf: T.Buffer) -> T.Fragment:
        side = self.M_DIM

        def place(row: Index, column: Index) -> tuple[Index, Index]:
            lane, slot = self._holder(row % side, column % side)
            tile = row // side % self.warp_rows * self.warp_cols + column // side % self.warp_cols
            thread = self._thread(lane, row // self.warp_row_tiles, column // self.warp_col_tiles)
            return thread, tile * self.local_size_out + slot

        return T.Fragment(local_buf.shape, forward_fn=place)


class MatrixCoreIntrinEmitter(_Emitter):
    """Each instruction is given B first and A second, so a lane holds neighbours in one row of C."""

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
        self._set_tiles(side, depth, side * depth // self.WARP_SIZE)
        suffix = _suffix(self.a_dtype, self.b_dtype, self.local_size_a)
        self.mfma_suffix = f"{_SUMS[self.accum_dtype]}_{side}x{side}x{depth}{suffix}"

    def _holds(self, group: Index, place: Index, slot: Index) -> tuple[Index, Index]:
        return place, (slot // 4 * (self.WARP_SIZE // self.M_DIM) + group) * 4 + slot % 4

    def _holder(self, row: Index, column: Index) -> tuple[Index, Index]:
        groups = self.WARP_SIZE // self.M_DIM
        return column // 4 % groups * self.M_DIM + row, column // (4 * groups) * 4 + column % 4

    def _multiply(self, a: tuple, b: tuple, c: tuple) -> None:
        a_type, b_type, c_type = self._types()
        T.tvm_mfma(c_type, self.mfma_suffix, "row", "row", b_type, a_type, c_type, *b, *a, *c)

    def mfma(self, A_local_buf: T.Buffer, B_local_buf: T.Buffer, C_local_buf: T.Buffer, k_inner: Index = 0) -> None:
        self._accumulate(A_local_buf, B_local_buf, C_local_buf, k_inner)

    make_mfma_load_layout = _Emitter._load_layout
    make_mfma_store_layout = _Emitter._store_layout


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


class WMMAIntrinEmitter(_Emitter):
    """A lane holds part of one column of C. On gfx11 both halves of a wave hold all of A and B."""

    WARP_SIZE = 32
    reduce_k = 1
    is_m_first = False

    def __init__(
        self,
        a_dtype: str = "float16",
        b_dtype: str = "float16",
        accum_dtype: str = "float32",
        a_transposed: bool = False,
        b_transposed: bool = False,
        block_row_warps: int = 2,
        block_col_warps: int = 2,
        warp_row_tiles: int = 16,
        warp_col_tiles: int = 16,
        chunk: int = 16,
        k_pack: int = 1,
        thread_var: Index | None = None,
        target: object = None,
    ) -> None:
        self.a_dtype, self.b_dtype, self.accum_dtype = T.dtype(a_dtype), T.dtype(b_dtype), T.dtype(accum_dtype)
        self.a_transposed, self.b_transposed = a_transposed, b_transposed
        self.block_row_warps, self.block_col_warps = block_row_warps, block_col_warps
        self.warp_row_tiles, self.warp_col_tiles = warp_row_tiles, warp_col_tiles
        self.chunk, self.k_pack, self.thread_var, self.target = chunk, k_pack, thread_var, target

        names = {"float16": "f16", "bfloat16": "bf16"}
        assert self.a_dtype in names, f"the emitter has no WMMA of {a_dtype}"
        self.rdna_gen = 11 if determine_target(return_object=True).arch.startswith("gfx11") else 12
        self._set_tiles(16, 16, 16 if self.rdna_gen == 11 else 8)
        self.wmma_shape = f"f32_16x16x16_{names[self.a_dtype]}_w32"

    def _holds(self, group: Index, place: Index, slot: Index) -> tuple[Index, Index]:
        return 2 * slot + group if self.rdna_gen == 11 else group * 8 + slot, place

    def _holder(self, row: Index, column: Index) -> tuple[Index, Index]:
        half, slot = (row % 2, row // 2) if self.rdna_gen == 11 else (row // 8, row % 8)
        return half * 16 + column, slot

    def _multiply(self, a: tuple, b: tuple, c: tuple) -> None:
        T.tvm_rdna_wmma(self._types()[2], self.wmma_shape, "row", "row", *self._types(), *a, *b, *c)

    def wmma(self, A_local_buf: T.Buffer, B_local_buf: T.Buffer, C_local_buf: T.Buffer, k_inner: Index = 0) -> None:
        self._accumulate(A_local_buf, B_local_buf, C_local_buf, k_inner)

    make_wmma_load_layout = _Emitter._load_layout
    make_wmma_store_layout = _Emitter._store_layout
