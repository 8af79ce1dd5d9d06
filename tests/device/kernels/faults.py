"""Kernels with a mistake that shows when Index holds certain values. A comment marks the line to be reported."""

import tilelang
import tilelang.language as T

Row = T.Tensor((64,), "int32")


@tilelang.jit
def gather(Index: Row, Y: Row, filled: int = 64):
    with T.Kernel(1, threads=64):
        table = T.alloc_shared((64,), "int32")
        for i in T.Parallel(filled):
            table[i] = i
        for i in T.Parallel(64):
            Y[i] = table[Index[i]]  # gather


@tilelang.jit
def second_table(Index: Row, Y: Row, filled: int = 64):
    """The table takes the place of a tile that is no longer needed."""
    with T.Kernel(1, threads=64):
        first = T.alloc_shared((64,), "int32")
        table = T.alloc_shared((64,), "int32")
        T.copy(Index, first)
        T.copy(first, Y)
        for i in T.Parallel(filled):
            table[i] = i
        for i in T.Parallel(64):
            Y[i] = table[Index[i]]  # second_table


@tilelang.jit
def own_array(Index: Row, Y: Row):
    with T.Kernel(1, threads=64):
        thread = T.get_thread_binding()
        values = T.alloc_local((64,), "int32")
        values[Index[thread]] = thread  # own_array
        Y[thread] = values[thread]


@tilelang.jit
def scatter(Index: Row, Y: Row, blocks: int = 1):
    with T.Kernel(blocks, threads=32) as block:
        for i in T.Parallel(64 // blocks):
            Y[Index[block * 32 + i]] = block * 32 + i  # scatter


@tilelang.jit
def divide(Index: Row, Y: Row):
    with T.Kernel(1, threads=64):
        for i in T.Parallel(64):
            Y[i] = i * (63 - i + 1) // (Index[63 - i] + 1)  # divide


@tilelang.jit
def wait(Index: Row, Y: Row):
    with T.Kernel(1, threads=64):
        thread = T.get_thread_binding()
        if Index[thread] >= 0:
            T.sync_threads()  # wait
        Y[thread] = thread


@tilelang.jit
def follow(Table: T.Tensor((1,), T.ptr), Y: Row):
    with T.Kernel(1, threads=64):
        row = T.make_tensor(Table[0], (64,), "int32")
        T.copy(row, Y)  # follow
