"""Parts of a block that work by themselves. Each kernel reads four tiles of 16 x 32 and writes one."""

import tilelang
import tilelang.language as T

Tiles = T.Tensor((64, 32), "float32")
Tile = T.Tensor((16, 32), "float32")


def shared():
    return T.alloc_shared((16, 32), "float32")


def fragment():
    return T.alloc_fragment((16, 32), "float32")


@T.macro
def add_tiles(A, total):
    tile = shared()
    for k in T.Pipelined(4, num_stages=2):
        T.copy(A[k * 16, 0], tile)
        for i, j in T.Parallel(16, 32):
            total[i, j] += tile[i, j]


@tilelang.jit
def reverse_in_a_range(A: Tiles, Y: Tile, first, count):
    with T.Kernel(1, threads=128):
        t = T.get_thread_binding()
        tile = shared()
        if t >= first and t < first + count:
            T.copy(A[0, 0], tile)
            for i, j in T.Parallel(16, 32):
                Y[i, j] = tile[15 - i, 31 - j]


@tilelang.jit
def reverse_under_any_condition(A: Tiles, Y: Tile):
    with T.Kernel(1, threads=640):
        t = T.get_thread_binding()
        values = T.alloc_shared((512,), "float32")
        if t < T.if_then_else(A[0, 0] > 1000, 32, 512):
            value = A[t // 32, t % 32]
            values[t] = 2 * value
            Y[t // 32, t % 32] = values[511 - t] / 2 + value - A[t // 32, t % 32]


@tilelang.jit
def pass_along_until_done(A: Tiles, Y: Tile):
    """Each thread takes its neighbour's value in every round but the second, for t % 5 rounds."""
    with T.Kernel(1, threads=512):
        t = T.get_thread_binding()
        values = T.alloc_shared((512,), "float32")
        values[t] = A[t // 32, t % 32]
        for k in T.serial(100):
            if k >= t % 5:
                break
            if k == 1:
                continue
            value = values[(t + 33) % 512]
            values[t] = value
        Y[t // 32, t % 32] = values[t]


@tilelang.jit
def add_up_in_a_tree(A: Tiles, Y: Tile):
    with T.Kernel(1, threads=512):
        t = T.get_thread_binding()
        values = T.alloc_shared((512,), "float32")
        half = T.alloc_var("int32")
        values[t] = A[t // 32, t % 32]
        half = 256
        while t < half:
            values[t] += values[t + half]
            half //= 2
        Y[t // 32, t % 32] = values[0]


@tilelang.jit
def reverse_in_each_arm(A: Tiles, Y: Tile):
    """Even threads use shared memory, and odd ones a fragment."""
    with T.Kernel(1, threads=512):
        t = T.get_thread_binding()
        even, odd = T.alloc_shared((512,), "float32"), T.alloc_fragment((512,), "float32")
        if t % 2 == 0:
            even[t] = A[t // 32, t % 32]
            Y[t // 32, t % 32] = even[510 - t]
        else:
            odd[t] = A[t // 32, t % 32]
            Y[t // 32, t % 32] = odd[512 - t]


@tilelang.jit
def exchange_after_a_wait(A: Tiles, Y: Tile, by_hand):
    with T.Kernel(1, threads=512):
        t = T.get_thread_binding()
        values = T.alloc_shared((512,), "float32")
        ready = T.alloc_barrier(512)
        T.barrier_arrive(ready)
        if A[0, t // 32] >= 0:
            T.barrier_wait(ready, 0)
            values[t] = A[t // 32, t % 32]
            if by_hand:
                T.sync_warp()
            Y[t // 32, t % 32] = values[t ^ 1]  # exchange_after_a_wait


@tilelang.jit
def scale_halves(A: Tiles, Y: Tile):
    with T.Kernel(1, threads=256):
        values, result = fragment(), fragment()
        T.copy(A[0, 0], values)
        if T.get_thread_binding() < 128:
            for i, j in T.Parallel(8, 32):
                values[i, j] *= 2
        else:
            for i, j in T.Parallel(8, 32):
                values[i + 8, j] *= 3
        T.copy(values, result)
        T.copy(result, Y)


@tilelang.jit
def hand_a_fragment_on(A: Tiles, Y: Tile):
    with T.Kernel(1, threads=256):
        values = fragment()
        T.copy(A[0, 0], values)
        with T.ws(0):
            for i, j in T.Parallel(16, 32):
                values[i, j] *= 2
        with T.ws(1):
            for i, j in T.Parallel(16, 32):
                values[i, j] += 1
            T.copy(values, Y)


@tilelang.jit
def two_pipelines_in_turn(A: Tiles, Y: Tile):
    with T.Kernel(1, threads=256):
        first, second, between = fragment(), fragment(), shared()
        with T.ws(0):
            T.clear(first)
            add_tiles(A, first)
            T.copy(first, between)
        with T.ws(1):
            T.copy(between, second)
            add_tiles(A, second)
            T.copy(second, Y)


@tilelang.jit
def load_what_is_signalled(A: Tiles, Y: Tile):
    Doubled = T.alloc_global((64, 32), "float32")
    with T.Kernel(1, threads=256):
        tile, total = shared(), fragment()
        ready = T.alloc_barrier([128] * 4)
        if T.get_thread_binding() < 128:
            for k in T.serial(4):
                for i, j in T.Parallel(16, 32):
                    Doubled[k * 16 + i, j] = 2 * A[k * 16 + i, j]
                T.barrier_arrive(ready[k])
        else:
            T.clear(total)
            for k in T.Pipelined(4, num_stages=2):
                T.barrier_wait(ready[k], 0)
                T.copy(Doubled[k * 16, 0], tile)
                for i, j in T.Parallel(16, 32):
                    total[i, j] += tile[i, j]
            T.copy(total, Y)


@tilelang.jit
def roles_after_common_work(A: Tiles, Y: Tile):
    with T.Kernel(1, threads=256):
        tile, start, total = shared(), shared(), fragment()
        full, empty = T.alloc_barrier(128), T.alloc_barrier(128)
        T.sync_threads()
        T.copy(A[0, 0], start)
        with T.ws(0):
            for k in T.serial(4):
                T.barrier_wait(empty, (k & 1) ^ 1)
                T.copy(A[k * 16, 0], tile)
                T.barrier_arrive(full)
        with T.ws(1):
            T.copy(start, total)
            for k in T.serial(4):
                T.barrier_wait(full, k & 1)
                for i, j in T.Parallel(16, 32):
                    total[i, j] += tile[i, j]
                T.barrier_arrive(empty)
            T.copy(total, Y)


@tilelang.jit
def teams_beside_a_producer(A: Tiles, Y: Tile):
    with T.Kernel(1, threads=256):
        t = T.get_thread_binding()
        total = fragment()
        T.clear(total)
        add_tiles(A, total)
        T.copy(total[:8, :], Y[:8, :])
        upper, lower = T.alloc_shared((128,), "float32"), T.alloc_shared((128,), "float32")
        if t < 128:
            upper[127 - t] = A[11 - t // 32, 31 - t % 32]
            T.sync_threads(1, 128)
            Y[8 + t // 32, t % 32] = upper[t]
        if t >= 128:
            lower[255 - t] = A[19 - t // 32, 31 - t % 32]
            T.sync_threads(2, 128)
            Y[8 + t // 32, t % 32] = lower[t - 128]
