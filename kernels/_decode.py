"""Attention for one query of each sequence and head, over a cache of [pages, kv_heads, page_size, dim].

The heads that share their keys are the rows of one gemm. So that a few sequences can keep the whole device reading,
each is cut into splits that blocks attend to apart, and a second launch merges their results.
"""

import math
from typing import NamedTuple

import tilelang
import tilelang.language as T
from _target import follow_previous_kernel, multiprocessors

LOWEST = -1e30  # Finite, since -inf less -inf is not a number.
TINY = 1e-30  # With no keys, zero is divided by this.
FEWEST_KEYS = 128  # A split of fewer costs more to merge than it saves.
INVARIANT_KEYS = 1024
MERGED_AT_ONCE = 32
WAVES = 4


class Tiling(NamedTuple):
    block_H: int  # heads
    block_N: int  # keys
    stages: int
    threads: int
    resident: int  # the blocks that each multiprocessor should have at a time


def space_of(tilings, batch_invariant):
    """Any other tiling adds up in another order, so a batch-invariant kernel has the first at every size."""
    return [{"tiling": tiling} for tiling in (tilings[:1] if batch_invariant else tilings)]


def keys_in_a_tile(most, page_size):
    """A tile is whole pages, or lies within one."""
    assert page_size > 0 and page_size % 16 == 0, "page_size must be a multiple of 16"
    return most if most % page_size == 0 else math.gcd(most, page_size)


class Splits:
    """Cuts each of `batch` sequences into `count` runs of tiles. One run takes `blocks` blocks, for all its heads."""

    def __init__(self, tiling, batch, blocks, capacity, window, batch_invariant):
        self.block_N, self.capacity, self.window = tiling.block_N, capacity, window
        self.fixed_span = batch_invariant and tilelang.cdiv(INVARIANT_KEYS, tiling.block_N)
        tiles = T.ceildiv(T.min(capacity, window + tiling.block_N) if window else capacity, tiling.block_N)
        if batch_invariant:
            self.count = T.max(T.ceildiv(tiles, self.fixed_span), 1)
            self.bound = batch * self.count
            return
        # The blocks fill the device once, or else so many times that a last wave of few costs little.
        room = max(tiling.resident * multiprocessors() // blocks, 1)
        sequences = T.max(batch, 1)
        wanted = T.if_then_else(sequences <= room, room // sequences, T.ceildiv(WAVES * room, sequences))
        span = T.max(T.ceildiv(tiles, T.max(wanted, 1)), tilelang.cdiv(FEWEST_KEYS, tiling.block_N))
        self.count = T.max(T.ceildiv(tiles, span), 1)
        self.bound = batch + WAVES * room  # of batch * count; unlike that, it never shrinks as the sizes grow

    def visible(self, length):
        """The first key that the query sees, and the one after its last."""
        end = T.max(T.min(length, self.capacity), 0)
        return T.max(end - self.window, 0) if self.window else 0, end

    def tiles(self, length, split):
        """The first tile of a split, and the one after its last."""
        begin, end = self.visible(length)
        first, last = begin // self.block_N, T.ceildiv(end, self.block_N)
        span = self.fixed_span or T.ceildiv(last - first, self.count)
        return first + split * span, T.min(first + (split + 1) * span, last)

    def used(self, length):
        """How many of a sequence's splits give a result, if only that of no keys."""
        if not self.fixed_span:
            return self.count
        begin, end = self.visible(length)
        return T.max(T.ceildiv(T.ceildiv(end, self.block_N) - begin // self.block_N, self.fixed_span), 1)


@T.macro
def merge(Parts, Levels, Lengths, Out, splits):
    """Out is the mean of the splits' results, each weighted by 2 to the power of its level."""
    batch, heads, dim = Out.shape
    threads = min(tilelang.cdiv(dim, 32) * 32, 512)
    with T.Kernel(heads, batch * T.min(splits.count - 1, 1), threads=threads) as (head, b):
        follow_previous_kernel()
        parts = T.alloc_fragment((MERGED_AT_ONCE, dim), "float32")
        weights = T.alloc_fragment((MERGED_AT_ONCE,), "float32")
        total = T.alloc_fragment((dim,), "float32")
        top = T.alloc_fragment((1,), "float32")
        mass = T.alloc_fragment((1,), "float32")
        used = splits.used(Lengths[b])

        T.clear(total)
        T.clear(mass)
        T.fill(top, LOWEST)
        for first in T.serial(0, used, MERGED_AT_ONCE):
            T.clear(parts)
            T.fill(weights, -T.infinity("float32"))
            for s, j in T.Parallel(MERGED_AT_ONCE, dim):
                if first + s < used:
                    parts[s, j] = Parts[b * splits.count + first + s, head, j]
            for s in T.Parallel(MERGED_AT_ONCE):
                if first + s < used:
                    weights[s] = Levels[b * splits.count + first + s, head]
            before = top[0]
            T.reduce_max(weights, top, clear=False)
            rescale = T.exp2(before - top[0])
            mass[0] *= rescale
            for j in T.Parallel(dim):
                total[j] *= rescale
            for s in T.Parallel(MERGED_AT_ONCE):
                weights[s] = T.exp2(weights[s] - top[0])
            for s, j in T.Parallel(MERGED_AT_ONCE, dim):
                parts[s, j] *= weights[s]
            T.reduce_sum(weights, mass, clear=False)
            T.reduce_sum(parts, total, dim=0, clear=False)
        for j in T.Parallel(dim):
            Out[b, head, j] = total[j] * (1.0 / T.max(mass[0], TINY))


def moved_back(start, end, piece):
    """The cache may hold anything past the end, even NaNs, so a piece of a tile moves back to stop there."""
    return T.max(start + piece - end, 0)


def load_pieces(Cache, Table, b, kv_head, key, visible, piece, tile):
    begin, end = visible
    for row in range(0, tile.shape[0], piece):
        start = key + row
        page, offset = (b, start) if Table is None else (Table[b, start // Cache.shape[2]], start % Cache.shape[2])
        # A page before the window may be another's by now. One that does not exist reads as zeros.
        page = T.if_then_else(start + piece <= begin, -1, page) if begin is not None else page
        T.copy(Cache[page, kv_head, offset - moved_back(start, end, piece), 0], tile[row : row + piece, :])


@T.macro
def store_heads(total, Result, row, head, count):
    for i, j in T.Parallel(*total.shape):
        if i < count:
            Result[row, head + i, j] = total[i, j]


@T.macro
def decode(Q, K, V, Table, Lengths, Out, scale, window, batch_invariant, tiling):
    """With no Table, page b is all of sequence b. With no V, a key's first elements are also its value."""
    batch, heads, dim = Q.shape
    kv_heads, page_size, value_dim = K.shape[1], K.shape[2], Out.shape[2]
    block_H, block_N = tiling.block_H, tiling.block_N
    piece = block_N if Table is None else min(block_N, page_size)
    assert Table is None or (page_size % piece == 0 and block_N % piece == 0), "a tile must not cut pages unevenly"
    group = heads // kv_heads
    per_group = tilelang.cdiv(group, block_H)
    exponent = (scale or dim**-0.5) * math.log2(math.e)
    capacity = page_size if Table is None else Table.shape[1] * page_size
    splits = Splits(tiling, batch, kv_heads * per_group, capacity, window, batch_invariant)
    Parts = T.alloc_global((splits.bound, heads, value_dim), "float32")
    Levels = T.alloc_global((splits.bound, heads), "float32")

    with T.Kernel(kv_heads * per_group, splits.count, batch, threads=tiling.threads) as (block, split, b):
        follow_previous_kernel()
        q_tile = T.alloc_shared((block_H, dim), Q.dtype)
        k_tile = T.alloc_shared((block_N, dim), Q.dtype)
        v_tile = k_tile[:, :value_dim] if V is None else T.alloc_shared((block_N, value_dim), Q.dtype)
        scores = T.alloc_fragment((block_H, block_N), "float32")
        # A warp has 16 rows. Where several share those, each needs the weights that the others have worked out.
        weights = (T.alloc_shared if tiling.threads > 2 * block_H else T.alloc_fragment)((block_H, block_N), Q.dtype)
        total = T.alloc_fragment((block_H, value_dim), "float32")
        # Rows are added up only after the loop, since that takes an exchange among threads.
        sums = T.alloc_fragment((block_H, block_N), "float32")
        top = T.alloc_fragment((block_H,), "float32")
        mass = T.alloc_fragment((block_H,), "float32")
        rescale = T.alloc_fragment((block_H,), "float32")
        by_rows = T.GemmWarpPolicy.FullRow

        kv_head, in_group = block // per_group, block % per_group * block_H
        head = kv_head * group + in_group
        length = Lengths[b]
        begin, end = splits.visible(length)
        visible = (begin if window else None, end)
        first, last = splits.tiles(length, split)
        if split < splits.used(length):
            T.copy(Q[b, head, 0], q_tile)
            T.clear(total)
            T.clear(sums)
            T.fill(top, LOWEST)
            for tile in T.Pipelined(first, last, num_stages=tiling.stages):
                key = tile * block_N
                load_pieces(K, Table, b, kv_head, key, visible, piece, k_tile)
                if V is not None:
                    load_pieces(V, Table, b, kv_head, key, visible, piece, v_tile)
                T.gemm(q_tile, k_tile, scores, transpose_B=True, clear_accum=True, policy=by_rows)
                for i, j in T.Parallel(block_H, block_N):
                    start = key + j // piece * piece
                    is_hidden = j % piece < moved_back(start, end, piece) + T.max(begin - start, 0)
                    scores[i, j] = T.if_then_else(is_hidden, -T.infinity("float32"), scores[i, j] * exponent)

                T.copy(top, rescale)
                T.reduce_max(scores, top, clear=False)
                for i in T.Parallel(block_H):
                    rescale[i] = T.exp2(rescale[i] - top[i])
                for i, j in T.Parallel(block_H, block_N):
                    scores[i, j] = T.exp2(scores[i, j] - top[i])
                    sums[i, j] = sums[i, j] * rescale[i] + scores[i, j]
                T.copy(scores, weights)
                for i, j in T.Parallel(block_H, value_dim):
                    total[i, j] *= rescale[i]
                T.gemm(weights, v_tile, total, policy=by_rows)

            T.reduce_sum(sums, mass)
            for i, j in T.Parallel(block_H, value_dim):
                total[i, j] *= 1.0 / T.max(mass[i], TINY)
            if splits.count == 1:
                store_heads(total, Out, b, head, group - in_group)
            else:
                store_heads(total, Parts, b * splits.count + split, head, group - in_group)
                for i in T.Parallel(block_H):
                    # `i < 1` would cut the loop down to a read of top[0], for which every thread keeps all of top.
                    is_head = i < group - in_group if group > 1 else i == 0
                    if is_head:
                        Levels[b * splits.count + split, head + i] = top[i] + T.log2(mass[i])

    merge(Parts, Levels, Lengths, Out, splits)
