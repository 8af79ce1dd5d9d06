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
def check_views_of_bools(Z: Ints, R: Reals, three: T.int32):
    with T.Kernel(1, threads=32):
        flags, words = T.alloc_shared((128,), T.bool), T.alloc_shared((32,), T.int32)
        own = T.alloc_local((4,), T.bool)
        tx = T.get_thread_binding()
        for i in T.Parallel(128):
            flags[i] = i % 4 != three
        assert T.view(flags, (32,), T.int32)[31 - tx] == 0x00010101
        words[tx] = 0x07000500
        T.view(words, (128,), T.bool)[4 * tx] = True
        assert words[tx] == 0x07000501 and T.view(words, (128,), T.bool)[4 * tx + three]
        T.view(own, (1,), T.int32)[0] = three << 9
        assert own[1] and not own[0] and T.view(own, dtype=T.int8)[1] == 6
        T.view(Z, (2048,), T.bool)[4 * tx + 1] = own[1]
    with T.Kernel(1, threads=32):
        assert Z[T.get_thread_binding()] == 256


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
        Z[0:4] = T.uint8(three + 197) + T.uint8(100)
        R[0:4] = T.float16(0.1)
        assert Z[3] == 300 and R[3] == 0.1


@T.prim_func
def check_narrow_integers_are_computed_in_32_bits(Z: Ints, R: Reals, three: T.int32):
    """The values are those of the scalar CUDA code that TileLang 0.1.13 generates."""
    with T.Kernel(1, threads=1):
        a, b, c = T.uint8(Z[0] + 200), T.uint8(Z[1] + 100), T.int8(Z[2] - 128)
        high, low = T.uint16(Z[3] + 0xC000), T.uint16(Z[4] + 3)
        assert a + b == 300 and b - a == -100 and c * c == 16384 and T.float32(a * b) == 20000
        assert (a + b) >> 1 == 150 and (a + b) // b == 3 and T.max(a + b, a) == 300 and a < a + b
        assert a << 8 | b == 51300 and (high * high * low + low) & 0xFFFF == 3
        assert -c == 128 and T.abs(c) == 128 and T.Select(b < a, a + b, a) == 300
        assert T.int8(a + b) == 44 and T.reinterpret(a + b, T.int8) == 44 and T.if_then_else(b < a, a + b, a) == 44
        assert T.cast(a + b, T.float16, round="rz") == 300 and T.cast(a + b, T.uint8, round="rz") == 44
        assert T.cast(b - a, T.bfloat16, round="rm") == -100 and T.abs(b - a) == -100
        named, loaded = a + b, a + T.uint8(Z[1] + 100)
        Z[a + b] = named
        Z[5] = ~a
        Z[6] = high << 16 | low
        assert Z[300] == 300 and Z[5] == -201 and Z[6] == -0x3FFFFFFD
        assert loaded == 44 and T.uint8(200) + T.uint8(100) == 44


@T.prim_func
def check_bits_are_lost_where_that_is_the_point(Z: Ints, R: Reals, three: T.int32):
    """The values are those of TileLang's vector code."""
    with T.Kernel(1, threads=1):
        a, b = T.uint8(Z[0] + 0xC9), T.int8(Z[1] + 0x59)
        assert T.uint8(a + a) == 0x92 and (a << 4) >> 4 == 9 and (b << 4) >> 4 == -7
        assert T.extract_lane(T.uint8x2(a, 1) + T.uint8x2(a, 1), 0) == 0x92


@T.prim_func
def check_bools_count(Z: Ints, R: Reals, three: T.int32):
    with T.Kernel(1, threads=1):
        yes, no = Z[0] == 0, Z[1] == 1
        assert yes + yes == 2 and no - yes == -1 and (yes + yes + yes) * 0.5 == 1.5 and (yes + yes) & 1 == 0
        assert yes < yes + yes and (yes + yes and yes) and T.if_then_else(yes - yes, 1, 2) == 2
        named, loaded = yes + yes, yes + (Z[1] == 0)
        Z[2] = named
        assert Z[2] == 2 and loaded == 1


@T.prim_func
def check_constants_are_rounded_last(Z: Ints, R: Reals, three: T.int32):
    with T.Kernel(1, threads=1):
        one, tenth = R[0] + 1, T.float16(0.1)
        assert tenth * one == 0.1 and T.float32(tenth * T.float16(one)) == 0.0999755859375
        assert T.max_value(T.bfloat16) * one == T.max_value(T.float32) and T.min_value("float8_e3m4") * one == -31
        assert T.float32(T.max_value(T.bfloat16) * T.bfloat16(one)) == T.infinity(T.float32)
        assert T.int32(one / R[1] * 0) == 0 and 0 / R[1] == 0
        assert T.int64((Z[0] + 3_000_000) * 4096 + Z[1]) == 12_288_000_000


@T.prim_func
def check_a_fragment_grows_to_the_loop_that_fills_it(Z: Ints, R: Reals, three: T.int32):
    with T.Kernel(1, threads=32):
        short, total = T.alloc_fragment((2,), T.int32), T.alloc_fragment((1,), T.int32)
        for i in T.Parallel(200):
            short[i] = i * three
        for i in T.Parallel(200):
            Z[i] = short[i]
        T.reduce_sum(short, total)
        assert total[0] == 3
    with T.Kernel(1, threads=200):
        assert Z[T.get_thread_binding()] == 3 * T.get_thread_binding()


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
