"""How the matrix kernels cut their result into tiles, and deal those out to blocks."""

import functools
import itertools
from typing import NamedTuple

import tilelang
import tilelang.language as T
from _target import follow_previous_kernel, multiprocessors

LOAD_COST = 88  # On the H100, loading a row of A or B takes as long as summing this many elements of a tile.


class Tiling(NamedTuple):
    """The tuned parameters that the matrix kernels share."""

    block_M: int
    block_N: int
    block_K: int
    stages: int
    threads: int
    persistent: bool = False  # one block stays on each multiprocessor, and loads a tile while it stores the last
    cluster: int = 1  # this many blocks take tiles one above the other, and share their loads of B
    panel: int = 8  # tiles are taken in bands this many high, so that their operands stay in the L2 cache
    split: int = 1  # K is cut into this many parts, which a second launch adds up
    transposed: bool = False  # the product is worked out transposed, so that block_M can be any multiple of 8
    cluster_N: int = 1  # and this many take tiles side by side, and share their loads of A


def tilings(*choices, **options):
    """A configuration for each Tiling that takes one value from every list. A value that is no list stays fixed."""
    names = [*Tiling._fields[: len(choices)], *options]
    lists = [value if isinstance(value, list) else [value] for value in [*choices, *options.values()]]
    return [{"tiling": tuple(Tiling(**dict(zip(names, values, strict=True))))} for values in itertools.product(*lists)]


class Schedule:
    """Shares `layers` results of M x N among the blocks of one launch, which has none unless `is_chosen` is 1."""

    def __init__(self, tiling, M, N, layers=1, is_chosen=1, most_rows=None):
        self.tiling, self.is_chosen = tiling, is_chosen
        # The workspace follows this shape. It must never shrink as M grows, since callers size it for their greatest.
        self.parts = (layers * tiling.split, M if most_rows is None else T.min(M, most_rows), N)
        self.cluster = tiling.cluster * tiling.cluster_N
        self.rows = T.ceildiv(M, tiling.block_M * tiling.cluster)
        self.columns = T.ceildiv(N, tiling.block_N * tiling.cluster_N)
        self.tiles = layers * tiling.split * self.rows * self.columns
        self.waves = T.ceildiv(self.tiles, max(multiprocessors() // self.cluster, 1))
        # No more blocks than it takes to finish in the fewest turns, so that each turn is a compact patch of tiles.
        self.clusters = T.ceildiv(self.tiles, T.max(self.waves, 1)) if tiling.persistent else self.tiles

    def launch(self):
        tiling = self.tiling
        clusters = self.clusters * self.is_chosen
        if self.cluster == 1:
            return T.Kernel(clusters, 1, threads=tiling.threads)
        shape = (tiling.cluster, tiling.cluster_N, 1)
        return T.ClusterKernel(clusters * shape[0], shape[1], cluster_dims=shape, threads=tiling.threads)

    def turns(self, block):
        if not self.tiling.persistent:
            return 1
        return T.ceildiv(self.tiles - block[0] // self.tiling.cluster, T.max(self.clusters, 1))

    def tile(self, block, turn):
        """The layer, counting each part of a split as one, and the first row and column of a block's tile."""
        tiling = self.tiling
        down, beside = block
        number = down // tiling.cluster + turn * self.clusters
        per_layer = T.max(self.rows, 1) * self.columns
        band = max(tiling.panel // tiling.cluster, 1)
        top = number % per_layer // (band * self.columns) * band
        within = number % per_layer % (band * self.columns)
        height = T.max(T.min(self.rows - top, band), 1)
        row = (top + within % height) * tiling.cluster + down % tiling.cluster
        # Bands run in turn to the right and to the left, so that each begins with the columns that are in the cache.
        across = T.if_then_else(top // band % 2 == 0, within // height, T.max(self.columns - 1 - within // height, 0))
        return number // per_layer, row * tiling.block_M, (across * tiling.cluster_N + beside) * tiling.block_N


def rows_to_fill(N, block_M, block_N):
    """Up to this many rows, tiles so large would leave over a third of the multiprocessors idle."""
    return 2 * multiprocessors() // 3 // tilelang.cdiv(N, block_N) * block_M


def is_above(a, b):
    """1 or 0, in the few steps that a launch has time for."""
    return T.min(T.max(a - b, 0), 1)


def least_wasteful(choices, M, N, layers):
    """1 for the tiling that would finish first, and 0 for the others."""
    costs = []
    for index, tiling in enumerate(choices):
        sums, loads = tiling.block_M * tiling.block_N, (tiling.block_M + tiling.block_N) * LOAD_COST
        per_wave = max(sums, loads) // 64 * len(choices)
        costs.append(Schedule(tiling, M, N, layers).waves * per_wave + index)  # No two are equal.
    least = functools.reduce(T.min, costs)
    return [is_above(least + 1, cost) for cost in costs]


def launch_all(multiply, tensors, tiling, defaults, M, N, layers=1):
    """Calls the macro `multiply` with a Schedule and the tensors, for the tuned tiling if there is one.

    Otherwise each of `defaults` is (most rows, tiling, ...), with no limit in the last, and each tiling is a launch.
    Of the first entry that allows M, the tiling that wastes least has blocks. A launch with none is skipped.
    """
    fewest = 0
    for most, *choices in [(None, tiling)] if tiling else defaults:
        if most is not None and most <= fewest:
            continue
        is_in_range = (is_above(M, fewest) if fewest else 1) * (1 if most is None else is_above(most + 1, M))
        choices = [Tiling(*each) for each in choices]
        for each, is_chosen in zip(choices, least_wasteful(choices, M, N, layers), strict=True):
            multiply(Schedule(each, M, N, layers, is_in_range * is_chosen, most), *tensors)
        fewest = most


@T.macro
def add_parts(Parts, schedule, Result, finish):
    """A launch that adds up each `split` neighbouring layers of Parts into one of Result, through `finish`."""
    layers, _, N = Result.shape
    split = schedule.tiling.split
    with T.Kernel(Parts.shape[1] * schedule.is_chosen, T.ceildiv(N, 512), layers) as (row, chunk, layer):
        follow_previous_kernel()
        sums = T.alloc_fragment((512,), "float32")
        T.clear(sums)
        for part in T.unroll(split):
            for j in T.Parallel(512):
                sums[j] += Parts[layer * split + part, row, chunk * 512 + j]
        for j in T.Parallel(512):
            Result[layer, row, chunk * 512 + j] = finish(sums[j], chunk * 512 + j)
