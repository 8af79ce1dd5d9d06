"""Multi-head latent attention for one query of each sequence, with the projections absorbed into Q and Out.

With dim = latent_dim + rotary_dim, Out[batch, heads, latent_dim] = softmax(scale * Q @ C.T) @ C[:, :latent_dim], where
Q is [batch, heads, dim] and C is the Lengths[b] rows of sequence b, which all heads share. They lie in
Cache[pages, 1, page_size, dim], and Table[b, n] is the sequence's n-th page. A sequence with no rows gives zeros.
"""

import tilelang
import tilelang.language as T
from _checks import check_sizes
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
def mla_decode(
    heads, scale, page_size=64, latent_dim=512, rotary_dim=64, dtype="bfloat16", batch_invariant=False, tiling=None
):
    check_sizes(heads=heads, latent_dim=latent_dim)
    assert rotary_dim >= 0, "rotary_dim must not be negative"
    assert scale is not None and scale > 0, "scale must be positive, and has no default"
    tiling = Tiling(*tiling or space(heads, page_size)[0]["tiling"])
    batch, pages, table_width = T.dynamic("batch, pages, table_width")

    @T.prim_func
    def main(
        Q: T.Tensor((batch, heads, latent_dim + rotary_dim), dtype),
        Cache: T.Tensor((pages, 1, page_size, latent_dim + rotary_dim), dtype),
        Table: T.Tensor((batch, table_width), "int32"),
        Lengths: T.Tensor((batch,), "int32"),
        Out: T.Tensor((batch, heads, latent_dim), dtype),
    ):
        decode(Q, Cache, None, Table, Lengths, Out, scale, 0, batch_invariant, tiling)

    return main
