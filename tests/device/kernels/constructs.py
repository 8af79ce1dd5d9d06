"""Kernels that check their own results. Each gets zeroed tensors, and a 3 that the compiler cannot see."""

import contextlib

import tilelang.language as T

Ints = T.Tensor((512,), T.int32)
Reals = T.Tensor((512,), T.float32)


def count(Z, at):
    return T.atomic_add(Z[at], 1, return_prev=True)


@T.prim_func
def check_a_skipped_operand_has_no_effect(Z: Ints, R: Reals, three: T.int32):
    with T.Kernel(1, threads=64):
        tx = T.get_thread_binding()
        first = count(Z, 0) if tx < three else -1
        second = T.if_then_else(tx < 5, -1, count(Z, 1))
        third = tx < 7 and count(Z, 2) >= 0
        fourth = tx < 9 or count(Z, 3) < 0
        assert (first >= 0) == (tx < 3) and (second >= 0) == (tx >= 5) and third == (tx < 7) and fourth == (tx < 9)
        assert T.shfl_xor(tx, 1) == tx ^ 1 and T.shfl_sync(tx, three) == tx // 32 * 32 + 3
        T.sync_threads()
        assert Z[0] == 3 and Z[1] == 59 and Z[2] == 7 and Z[3] == 55


@T.prim_func
def check_a_condition_is_read_before_its_operand_changes_it(Z: Ints, R: Reals, three: T.int32):
    with T.Kernel(1, threads=1):
        assert Z[0] == 0 and count(Z, 0) == 0
        assert (count(Z, 0) + three if Z[0] == 1 else 0) == 4


@T.prim_func
def check_a_block_without_with_lasts_to_the_end_of_its_scope(Z: Ints, R: Reals, three: T.int32):
    block = T.Kernel(1, threads=256)
    if three > block:
        if len(Z.shape) == 1:
            T.ws(1)
        step = T.serial(three)
        T.atomic_add(Z[step], 1)
    T.atomic_add(Z[3], 1)
    T.sync_threads()
    assert Z[0] == 128 and Z[2] == 128 and Z[3] == 256


@T.prim_func
def check_launches_in_a_loop_and_under_a_condition(Z: Ints, R: Reals, three: T.int32):
    for level in range(1, 4):
        with T.Kernel(1 << level, threads=1) as block:
            Z[block] = Z[block] * 10 + level
    if three > 3:
        assert three == 4
        with T.Kernel(1, threads=1):
            Z[8] = 1
    else:
        with T.Kernel(1, threads=1):
            Z[9] = 1
    with T.Kernel(1, threads=1):
        assert Z[1] == 123 and Z[3] == 23 and Z[7] == 3 and Z[8] == 0 and Z[9] == 1


def store_sign(Z, at, value):
    with T.If(value < 0):
        with T.Then():
            T.buffer_store(Z, -1, [at])
        with T.Else():
            T.buffer_store(Z, 1, [at])


@contextlib.contextmanager
def only_thread(number):
    with T.If(T.get_thread_binding() == number), T.Then():
        yield number


@T.prim_func
def check_plain_python_opens_blocks(Z: Ints, R: Reals, three: T.int32):
    with T.Kernel(1, threads=32):
        store_sign(Z, T.get_thread_binding(), T.get_thread_binding() - three)
        with only_thread(5) as number:
            Z[32] += number
        T.sync_threads()
        assert Z[2] == -1 and Z[3] == 1 and Z[32] == 5


@T.prim_func
def check_views_with_strides(Z: Ints, R: Reals, three: T.int32):
    with T.Kernel(1, threads=32):
        tile = T.alloc_shared((8, 16), T.int32)
        for i, j in T.Parallel(8, 16):
            tile[i, j] = 16 * i + j
        T.copy(T.make_tensor(tile.data, (16, 8), T.int32, (1, 16)), T.make_tensor(Z.data, (16, 8), T.int32, (20, 2)))
        pairs = T.make_tensor(tile.data, (4, 2), T.int64, (16, three))
        assert pairs[1, 1] == (39 << 32) + 38
    with T.Kernel(1, threads=32):
        tx = T.get_thread_binding()
        assert Z[tx // 8 * 20 + tx % 8 * 2] == 16 * (tx % 8) + tx // 8 and Z[1] == 0 and Z[16] == 0
        assert T.make_tensor(Z.data, (4,), T.int64, (11,))[1] == 17


@T.prim_func
def check_atomics_on_a_view_of_another_type(Z: Ints, R: Reals, three: T.int32):
    with T.Kernel(1, threads=64):
        largest = T.alloc_shared((2,), T.float32)
        counts = T.view(T.alloc_shared((8,), T.uint8), (2,), T.int32)
        T.clear(largest)
        T.clear(counts)
        T.atomic_max(T.view(largest, dtype=T.int32)[1], T.reinterpret(T.get_thread_binding() * 0.5, T.int32))
        T.atomic_add(counts[1], three)
        assert largest[1] == 31.5 and counts[1] == 192


@T.prim_func
def check_one_thread_moves_vectors(Z: Ints, R: Reals, three: T.int32):
    with T.Kernel(1, threads=32):
        for i in T.Parallel(512):
            Z[i] = i
    with T.Kernel(1, threads=32):
        tx = T.get_thread_binding()
        tile = T.alloc_shared((256,), T.int32)
        held = T.alloc_local((8,), T.float32)
        for lane in T.vectorized(8):
            tile[tx * 8 + lane] = Z[tx * 8 + lane + 300 + three]
        T.copy(tile[(31 - tx) * 8], held)
        for lane in T.vectorized(8):
            source = (31 - tx) * 8 + lane + 303
            assert held[lane] == (source if source < 512 else 0)
        T.sync_threads()
        T.sts128(tile[tx * 4], T.ldg128(Z[tx * 4 + 8], pred=tx != three))
        assert tile[127 - tx] == 135 - tx and tile[11] == 19 and tile[12] == 0
        rows = T.Tensor((20, 6), T.int32, Z.data)
        assert T.extract_lane(T.ldg128(rows[0, 4]), 3) == 7 and T.extract_lane(T.ldg64(rows[three, 2]), 1) == 21
        T.fill(held, tx)
        T.atomic_addx4(R[4], held[0])
        T.atomic_addx2(R[three + 8], held[0])
        T.sync_threads()
        assert R[3] == 0 and R[4] == 496 and R[7] == 496 and R[8] == 0 and R[12] == 496 and R[13] == 0


@T.prim_func
def check_slices_are_vectors(Z: Ints, R: Reals, three: T.int32):
    with T.Kernel(1, threads=1):
        R[0:4] = R[4:8] + three
        R[0:4] *= R[0:4]
        assert R[3] == 9 and R[4] == 0


@T.prim_func
def check_a_shift_past_a_narrow_type_widens(Z: Ints, R: Reals, three: T.int32):
    with T.Kernel(1, threads=1):
        assert (T.uint16(three << 14) << 16) + T.uint16(three) == 0xC0000003
        assert T.uint8(three) << 7 == 128


@T.prim_func
def check_iterations_run_where_their_layout_says(Z: Ints, R: Reals, three: T.int32):
    with T.Kernel(1, threads=32):
        tx = T.get_thread_binding()
        for i in T.Parallel(128, loop_layout=T.Fragment((128,), forward_fn=lambda i: (i % 32, i // 32))):
            Z[i] = tx
        for i in T.Parallel(128, loop_layout=T.Fragment((128,), forward_fn=lambda i: (31 - i // 4, i % 4))):
            Z[128 + i] = tx
        rows, skewed = T.alloc_fragment((32, 8), T.int32), T.alloc_fragment((32, 8), T.int32)
        T.annotate_layout({rows: T.Fragment((32, 8), forward_fn=lambda i, j: (i, j))})
        T.annotate_layout({skewed: T.Fragment((32, 8), forward_fn=lambda i, j: ((i + j) % 32, j))})
        total, diagonal = T.alloc_var(T.int32), T.alloc_var(T.int32)
        for i, j in T.Parallel(32, 8):
            rows[i, j] = i * j
        for i, j in T.Parallel(32, 8):
            skewed[i, j] = (i + j) % 32 * three
        for i, j in T.Parallel(32, 8):
            total += rows[i, j]
        for i, j in T.Parallel(32, 8):
            diagonal += skewed[i, j]
        T.sync_threads()
        assert Z[64 + tx] == tx and Z[128 + 4 * tx + 1] == 31 - tx and total == 28 * tx and diagonal == 24 * tx


@T.prim_func
def check_a_wide_access_takes_neighbours_in_memory(Z: Ints, R: Reals, three: T.int32):
    with T.Kernel(1, threads=8):
        tx = T.get_thread_binding()
        columns = T.Layout((4, 8), lambda i, j: [j, i])
        tile, padded = T.alloc_shared((4, 8), T.int32), T.alloc_shared((4, 8), T.int32)
        T.annotate_layout({tile: columns, padded: lambda i, j: 12 * i + j})
        for i, j in T.Parallel(4, 8):
            tile[i, j] = padded[i, j] = 10 * i + j
        assert T.extract_lane(T.lds128(tile[0, tx]), 2) == 20 + tx
        assert T.extract_lane(T.lds128(padded[three, 4]), 2) == 36
        row, column = columns.inverse().map_forward_index([tx, three])
        assert row == 3 and column == tx
        Z.vstore([2 * tx], padded.vload([tx // 4, 2], "int32x2"))
        assert Z[2 * tx + 1] == tx // 4 * 10 + 3 and padded.get_flattened_buffer()[8 + tx] == 10 + tx


class Diagonals(T.BaseTileScheduler):
    def __init__(self, count):
        super().__init__()
        self._total_tiles = count

    @T.inline
    def update_current_idx(self, linear_idx):
        self._m_idx[0] = linear_idx
        self._n_idx[0] = self._total_tiles - 1 - linear_idx


class Backwards(T.PersistentTileScheduler):
    def coord(self, tile_id):
        return super().coord(self._total_tiles - 1 - tile_id)


@T.prim_func
def check_schedulers_of_ones_own(Z: Ints, R: Reals, three: T.int32):
    with T.Kernel(1, threads=1):
        tiles = Diagonals(8)
        tiles.init(1)
        while tiles.valid():
            Z[tiles.current_iter] = 10 * tiles.m_idx + tiles.n_idx
            tiles.next_tile(three)
        assert Z[0] == 16 and Z[1] == 43 and Z[2] == 70 and Z[3] == 0 and tiles.linear_idx == 10
        back = Backwards(three, 4, num_workers=2)
        back.init(0)
        back.next_tile()
        assert back.m_idx == 0 and back.n_idx == 3


@T.prim_func
def shift_in_place(X: T.Tensor((8, 64, 64), T.float32), Y: T.Tensor((8, 64, 64), T.float32)):
    """Given one tensor twice, each step reads what the one before it wrote."""
    T.annotate_restrict_buffers(X, Y)
    with T.Kernel(1):
        tile = T.alloc_shared((64, 64), T.float32)
        for step in T.Pipelined(7, num_stages=3):
            T.copy(X[step, :, :], tile)
            for i, j in T.Parallel(64, 64):
                Y[step + 1, i, j] = tile[j, i] + 1
