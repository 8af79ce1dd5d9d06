"""Out = softmax(scale * Q @ K.T) @ V for one query of each sequence, with Q and Out as [batch, heads, dim].

`heads // kv_heads` neighbouring heads share their K and V. Sequence b has Lengths[b] keys, of which the query sees the
last `window`, or all. With none it gives zeros.

`attention_decode` takes K and V as [batch, kv_heads, capacity, dim].
`paged` takes them as [pages, kv_heads, page_size, dim], where Table[b, n] is the n-th page of sequence b.
"""

import tilelang
import tilelang.language as T
from _checks import check_attention
from _decode import Tiling, decode, keys_in_a_tile, space_of
from _rows import FAST_MATH
from _target import by_target, on_gpu, on_rdna

KIB = 1024


def candidates(heads, dim, kv_heads, page_size):
    """Tilings, the default first."""
    if not on_gpu():
        group = heads // (kv_heads or heads)
        return [(min(group, 32), keys_in_a_tile(keys, page_size), 0, 128, 4) for keys in (64, 128, 32)]
    # (heads, keys, threads, resident blocks, KiB of keys and values in flight for each block)
    few_blocks = [(16, 64, 128, 2, 64), (16, 128, 128, 1, 128), (16, 64, 32, 2, 64), (16, 32, 32, 2, 64)]
    few_blocks += [(16, 64, 128, 1, 128), (64, 64, 128, 2, 64)]
    hopper = [*few_blocks, (16, 32, 32, 4, 32), (16, 16, 32, 4, 32), (16, 32, 32, 6, 24)]
    gpu = [(16, 64, 128, 2, 64), (16, 32, 32, 3, 48), (16, 128, 128, 1, 128), (16, 16, 32, 4, 32)]
    amd = [(16, 64, 128, 2, 0), (16, 64, 256, 2, 0), (16, 32, 64, 4, 0)]
    if on_rdna() and 64 < dim <= 128:  # It has half the registers.
        amd.insert(0, (16, 32, 128, 2, 0))
    tilings = []
    for block_H, keys, threads, resident, kib in by_target(hopper, gpu, None, amd):
        block_N = keys_in_a_tile(max(keys // 2, 16) if dim > 128 else keys, page_size)
        stages = min(max(kib * KIB // (4 * block_N * dim), 2), 8)
        tiling = (block_H, block_N, stages, threads if block_H == 64 else min(threads, 4 * block_N), resident)
        if tiling not in tilings:
            tilings.append(tiling)
    return tilings


def space(heads, dim, kv_heads=None, *, page_size=128, batch_invariant=False, **_):
    return space_of(candidates(heads, dim, kv_heads, page_size), batch_invariant)


@tilelang.autotune(configs=space)
@tilelang.jit(out_idx=[-1], pass_configs=FAST_MATH)
def attention_decode(
    heads, dim, kv_heads=None, window=0, scale=None, dtype="bfloat16", batch_invariant=False, tiling=None
):
    check_attention(heads, kv_heads or heads, dim, window, scale)
    tiling = Tiling(*tiling or space(heads, dim, kv_heads)[0]["tiling"])
    batch, capacity = T.dynamic("batch, capacity")
    cache = (batch, kv_heads or heads, capacity, dim)

    @T.prim_func
    def main(
        Q: T.Tensor((batch, heads, dim), dtype),
        K: T.Tensor(cache, dtype),
        V: T.Tensor(cache, dtype),
        Lengths: T.Tensor((batch,), "int32"),
        Out: T.Tensor((batch, heads, dim), dtype),
    ):
        decode(Q, K, V, None, Lengths, Out, scale, window, batch_invariant, tiling)

    return main


@tilelang.autotune(configs=space)
@tilelang.jit(out_idx=[-1], pass_configs=FAST_MATH)
def paged(
    heads, dim, page_size, kv_heads=None, window=0, scale=None, dtype="bfloat16", batch_invariant=False, tiling=None
):
    check_attention(heads, kv_heads or heads, dim, window, scale)
    tiling = Tiling(*tiling or space(heads, dim, kv_heads, page_size=page_size)[0]["tiling"])
    batch, pages, table_width = T.dynamic("batch, pages, table_width")
    cache = (pages, kv_heads or heads, page_size, dim)

    @T.prim_func
    def main(
        Q: T.Tensor((batch, heads, dim), dtype),
        K: T.Tensor(cache, dtype),
        V: T.Tensor(cache, dtype),
        Table: T.Tensor((batch, table_width), "int32"),
        Lengths: T.Tensor((batch,), "int32"),
        Out: T.Tensor((batch, heads, dim), dtype),
    ):
        decode(Q, K, V, Table, Lengths, Out, scale, window, batch_invariant, tiling)

    return main
