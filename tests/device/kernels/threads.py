"""Per-thread code: warp operations, barriers, flags, printing and random numbers."""

import tilelang
import tilelang.language as T


@tilelang.jit
def shuffles(X, Y, dtype):
    X: T.Tensor((64,), "int32")
    Y: T.Tensor((8, 64), "int32")
    with T.Kernel(1, threads=64):
        t = T.get_thread_binding()
        x = T.cast(X[t], dtype)
        Y[0, t] = T.shfl_sync(x, 3)
        Y[1, t] = T.shfl_xor(x, 5)
        Y[2, t] = T.shfl_up(x, 2, width=8)
        Y[3, t] = T.shfl_down(x, 3, width=16)
        Y[4, t] = T.tvm_warp_shuffle(0xFFFFFFFF, x, t + 1, 4, 32)
        Y[5, t] = T.warp_reduce_sum(x)
        Y[6, t] = T.warp_reduce_max(x)
        Y[7, t] = -1
        if t % 2 == 1:
            Y[7, t] = T.shfl_xor(x, 2, mask=0xAAAAAAAA)


@tilelang.jit
def votes(X: T.Tensor((64,), "int32"), Y: T.Tensor((10, 64), "int32")):
    with T.Kernel(1, threads=64):
        t = T.get_thread_binding()
        x = X[t]
        odd = T.ballot(x % 2 == 1)
        Y[0, t] = odd
        Y[1, t] = T.any_sync(x == 7)
        Y[2, t] = T.all_sync(x < 7)
        Y[3, t] = T.match_any_sync(x)
        Y[4, t] = T.match_all_sync(x * T.get_warp_idx())
        Y[5, t] = T.syncthreads_count(x == 1)
        Y[6, t] = T.syncthreads_and(x < 7) + 2 * T.syncthreads_or(x == 7)
        Y[7, t] = T.__ffs(odd)
        Y[8, t] = T.__fns(odd, T.get_lane_idx(), 2)
        Y[9, t] = T.shuffle_elect(32) + 2 * T.shuffle_elect(0)


@tilelang.jit
def allreduce(X, Y, width, height, axis):
    X: T.Tensor((height, width), "int32")
    Y: T.Tensor((height, width), "int32")
    with T.Kernel(1, threads=(width, height)):
        x, y, _ = T.get_thread_bindings()
        total = T.alloc_local((1,), "int32")
        with T.attr(T.comm_reducer(lambda a, b: a + b, [0]), "reduce_scope", T.reinterpret(T.uint64(0), "handle")):
            T.evaluate(T.tvm_thread_allreduce(T.uint32(1), X[y, x], x != 1, total[0], (x, y)[axis], dtype="handle"))
        Y[y, x] = total[0]


@tilelang.jit(pass_configs={"tl.disable_thread_storage_sync": True})
def relay(X: T.Tensor((5, 32), "int32"), Y: T.Tensor((5, 32), "int32")):
    """One warp hands each row to another, which reverses it, while a third has left."""
    with T.Kernel(1, threads=96):
        t = T.get_thread_binding()
        row = T.alloc_shared((32,), "int32")
        if t >= 64:
            T.thread_return()
        for i in range(5):
            if t < 32:
                row[t] = X[i, t]
                T.named_barrier_arrive(1, 64)
                T.sync_threads(2, 64)
            else:
                T.sync_threads(1, 64)
                Y[i, t - 32] = row[63 - t]
                T.named_barrier_arrive(2, 64)
        T.sync_threads()


@tilelang.jit
def rotate_grid(X: T.Tensor((4, 64), "int32"), Y: T.Tensor((4, 64), "int32")):
    """Each round, every block takes the next one's row and adds 1."""
    with T.Kernel(2, 2, threads=64) as (bx, by):
        block = 2 * by + bx
        row = T.alloc_fragment((64,), "int32")
        T.copy(X[block, :], Y[block, :])
        for _ in range(3):
            T.sync_grid()
            for i in T.Parallel(64):
                row[i] = Y[(block + 1) % 4, 63 - i] + 1
            T.sync_grid()
            T.copy(row, Y[block, :])


@tilelang.jit
def chain(X: T.Tensor((6, 32), "int32"), Done: T.Tensor((6,), "int32"), Y: T.Tensor((6, 32), "int32")):
    """A running sum of rows, in which each block waits for the one before it."""
    with T.Kernel(6, threads=32) as block:
        t = T.get_thread_binding()
        while T.atomic_load(Done[block - 1], "acquire") < T.min(block, 1):
            pass
        Y[block, t] = X[block, t] + T.if_then_else(block > 0, Y[block - 1, 31 - t], 0)
        T.sync_threads()
        if t == 0:
            T.atomic_store(Done[block], 1, "release")


@tilelang.jit
def hand_over(X: T.Tensor((32,), "int32"), Y: T.Tensor((32,), "int32")):
    """The first warp spins until the second has written."""
    with T.Kernel(1, threads=64):
        t = T.get_thread_binding()
        ready = T.alloc_shared((32,), "int32")
        T.clear(ready)
        T.sync_threads()
        if t >= 32:
            T.atomic_store(ready[t - 32], X[t - 32], "relaxed")
        else:
            value = T.alloc_var("int32")
            while value == 0:
                value = T.atomic_load(ready[31 - t], "relaxed")
            Y[t] = value


@tilelang.jit
def two_launches(X: T.Tensor((64,), "int32"), Y: T.Tensor((64,), "int32")):
    doubled = T.alloc_global((64,), "int32")
    with T.Kernel(1, threads=64):
        T.annotate_min_blocks_per_sm(4)
        T.pdl_trigger()
        for i in T.Parallel(64):
            doubled[i] = 2 * X[i]
    with T.Kernel(1, threads=64):
        T.pdl_sync()
        for i in T.Parallel(64):
            Y[i] = doubled[63 - i]


@tilelang.jit
def random(Words: T.Tensor((2, 7), "int32"), Reals: T.Tensor((2, 7)), generator="curandStatePhilox4_32_10_t"):
    with T.Kernel(1, threads=2):
        t = T.get_thread_binding()
        T.rng_init(0x123456789ABC, (1 << 33) + t, 6, generator)
        for i in range(7):
            Words[t, i] = T.rng_rand()
        Reals[t, 0] = T.rng_rand_float()
        Reals[t, 1] = T.rng_rand_float(dist="normal")
        Reals[t, 2] = T.rng_rand_float(64)
        Reals[t, 3] = T.rng_rand_float(64, "normal")
        Reals[t, 4] = T.rng_rand_float(dist="normal")
        Reals[t, 5] = T.rng_rand_float(64, "normal")
        Reals[t, 6] = T.rng_rand_float(dist="normal")


@tilelang.jit
def printing(X: T.Tensor((2,), "float32")):
    with T.Kernel(1, threads=(32, 2)):
        tile = T.alloc_fragment((2,), "float32")
        T.copy(X, tile)
        T.print(tile)
        if T.get_thread_binding(1) == 1 and T.get_thread_binding(0) == 3:
            T.print(T.cast(X[0], "int8"), "100%")
