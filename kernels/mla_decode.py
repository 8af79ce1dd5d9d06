"""Multi-head latent attention for one query of each sequence, with the projections absorbed into Q and Out.

Out[batch, heads, latent] = softmax(scale * Q @ C.T) @ C[:, :latent], where Q is [batch, heads, latent + rotary] and C
is the Lengths[b] rows of sequence b, which all heads share. They lie in Cache[pages, 1, page_size, latent + rotary],
and Table[b, n] is the sequence's n-th page. A sequence with no rows gives zeros.
"""

import tilelang
import tilelang.language as T
from _decode import Tiling, decode, keys_in_a_tile, space_of
from _rows import FAST_MATH
from _target import by_target, shared_kib


def space(heads, page_size=64, batch_invariant=False, **_):
    few_heads = [(16, 64, 2, 128, 1), (16, 32, 2, 128, 2), (16, 32, 4, 128, 1)]
    many_heads = [(64, 64, 2, 256, 1), (64, 32, 4, 256, 1)]
    hopper = many_heads + few_heads if heads > 32 else few_heads + many_heads
    gpu = [(16, 32, 3 if shared_kib() >= 128 else 2, 128, 1), (32, 32, 3, 256, 1)]
    amd = [(16, 16, 2, 256, 1), (16, 32, 2, 256, 1), (16, 32, 2, 128, 1)]
    cpu = [(min(heads, 32), 64, 0, 128, 4), (min(heads, 128), 64, 0, 128, 2)]
    tilings = [(each[0], keys_in_a_tile(each[1], page_size), *each[2:]) for each in by_target(hopper, gpu, cpu, amd)]
    return space_of(tilings, batch_invariant)


@tilelang.autotune(configs=space)
@tilelang.jit(out_idx=[-1], pass_configs=FAST_MATH)
def mla_decode(heads, scale, page_size=64, latent=512, rotary=64, dtype="bfloat16", batch_invariant=False, tiling=None):
    tiling = Tiling(*tiling or space(heads, page_size)[0]["tiling"])
    batch, pages, table_width = T.dynamic("batch, pages, table_width")

    @T.prim_func
    def main(
        Q: T.Tensor((batch, heads, latent + rotary), dtype),
        Cache: T.Tensor((pages, 1, page_size, latent + rotary), dtype),
        Table: T.Tensor((batch, table_width), "int32"),
        Lengths: T.Tensor((batch,), "int32"),
        Out: T.Tensor((batch, heads, latent), dtype),
    ):
        decode(Q, Cache, None, Table, Lengths, Out, scale, 0, batch_invariant, tiling)

    return main
