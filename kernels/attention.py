"""Out = softmax(scale * Q @ K.T) @ V for each head, where `heads // kv_heads` neighbouring heads share their K and V.

`attention` takes Q and Out as [batch, heads, q_len, dim], and K and V as [batch, kv_heads, kv_len, dim].
`varlen` takes sequences laid end to end, [tokens, heads, dim]; sequence b runs from Starts[b] to Starts[b + 1],
and has at most `longest` queries.

The queries are the last of their sequence: query i stands at position i + kv_len - q_len. With `causal` it sees the
keys up to its own position, and with `window` only the last `window` of those. A query that sees no key gives zeros.
"""

import math

import tilelang
import tilelang.language as T
from _checks import check_attention
from _target import by_target, follow_previous_kernel, multiprocessors, on_rdna, shared_kib

FAST_MATH = {"tl.enable_fast_math": True}


def space(heads, dim, **_):
    """Each tiling is (queries, keys, stages, threads)."""
    narrow = [(192, 96, 2, 384)] if dim <= 64 else []
    middle = [(128, 128, 2, 256), (128, 176, 2, 256)] if dim <= 128 else []
    hopper = [*narrow, *middle, (128, 64, 2, 256), (128, 80, 2, 256), (64, 64, 2, 128)]
    gpu = [(128, 64 if dim <= 128 else 32, 2, 256), (128, 64, 2, 128), (64, 64, 2, 128), (64, 32, 2, 128)]
    if shared_kib() <= 64:
        gpu.insert(0, (64, 32 if dim <= 128 else 16, 1, 128))
    elif shared_kib() < 128 and dim > 128:
        gpu.reverse()
    amd = [(128, 64 if dim <= 64 and not on_rdna() else 32, 2, 256), (64, 32, 2, 128)] if dim <= 128 else []
    amd += [(32, 32, 2, 256), (64, 16, 2, 128)]
    cpu = [(64, 128, 0, 128), (128, 256, 0, 128), (32, 64, 0, 128)]
    return [{"tiling": tiling} for tiling in by_target(hopper, gpu, cpu, amd)]


def make_attend(dim, dtype, causal, window, scale, tiling, is_packed=False):
    """A macro that gives the output of one tile of queries. `load(K, key, tile)` fills a tile from that key on.

    Past the last key it finds zeros or, if `is_packed`, another sequence.
    """
    assert causal or not window, "a sliding window needs causal=True"
    block_M, block_N, stages, _ = tiling
    exponent = (scale or dim**-0.5) * math.log2(math.e)

    def is_hidden(position, key, kv_len):
        if not causal:
            return key >= kv_len
        last = T.min(position, kv_len - 1)
        return T.Or(key > last, key <= position - window) if window else key > last

    @T.macro
    def weigh(scores, top, sums, rescale, position, key, kv_len):
        """Turns scores into weights against the greatest so far. What was added up before must then be rescaled."""
        before = T.alloc_fragment((block_M,), "float32")
        added = T.alloc_fragment((block_M,), "float32")
        if is_hidden(position, key + block_N - 1, kv_len) or is_hidden(position + block_M - 1, key, kv_len):
            for i, j in T.Parallel(block_M, block_N):
                scores[i, j] = T.if_then_else(
                    is_hidden(position + i, key + j, kv_len), -T.infinity("float32"), scores[i, j]
                )
        T.copy(top, before)
        T.reduce_max(scores, top, clear=False)
        for i, j in T.Parallel(block_M, block_N):
            scores[i, j] = T.exp2(scores[i, j] * exponent - top[i] * exponent)
        T.reduce_sum(scores, added)
        for i in T.Parallel(block_M):
            rescale[i] = T.exp2((before[i] - top[i]) * exponent)
            sums[i] = sums[i] * rescale[i] + added[i]

    @T.macro
    def first_rows(tile, count):
        """A weight of zero would not hide another sequence's infinities and NaNs."""
        rows = T.alloc_shared((block_N, dim), dtype)
        for i, j in T.Parallel(block_N, dim):
            rows[i, j] = T.if_then_else(i < count, tile[i, j], 0)
        return rows

    @T.macro
    def attend(q_tile, K, V, load, position, kv_len):
        k_tile = T.alloc_shared((block_N, dim), dtype)
        v_tile = T.alloc_shared((block_N, dim), dtype)
        scores = T.alloc_fragment((block_M, block_N), "float32")
        weights = T.alloc_fragment((block_M, block_N), dtype)
        total = T.alloc_fragment((block_M, dim), "float32")
        top = T.alloc_fragment((block_M,), "float32")
        sums = T.alloc_fragment((block_M,), "float32")
        rescale = T.alloc_fragment((block_M,), "float32")
        by_rows = T.GemmWarpPolicy.FullRow

        first = T.max(position - window + 1, 0) // block_N if window else 0
        end = T.max(T.ceildiv(T.min(position + block_M, kv_len) if causal else kv_len, block_N), first + 1)
        T.clear(total)
        T.clear(sums)
        T.fill(top, -1e30)
        load(K, first * block_N, k_tile)
        T.gemm(q_tile, k_tile, scores, transpose_B=True, clear_accum=True, policy=by_rows)
        weigh(scores, top, sums, rescale, position, first * block_N, kv_len)
        T.copy(scores, weights)
        # The values lag one tile behind the keys, so that their gemm can run under the next softmax.
        for tile in T.Pipelined(first + 1, end, num_stages=stages):
            load(K, tile * block_N, k_tile)
            T.gemm(q_tile, k_tile, scores, transpose_B=True, clear_accum=True, policy=by_rows)
            for i, j in T.Parallel(block_M, dim):
                total[i, j] *= rescale[i]
            load(V, (tile - 1) * block_N, v_tile)
            T.gemm(weights, v_tile, total, policy=by_rows)
            weigh(scores, top, sums, rescale, position, tile * block_N, kv_len)
            T.copy(scores, weights)
        for i, j in T.Parallel(block_M, dim):
            total[i, j] *= rescale[i]
        load(V, (end - 1) * block_N, v_tile)
        values = first_rows(v_tile, kv_len - (end - 1) * block_N) if is_packed else v_tile
        T.gemm(weights, values, total, policy=by_rows)
        for i in T.Parallel(block_M):
            rescale[i] = T.if_then_else(sums[i] > 0, 1.0 / sums[i], 0.0)
        for i, j in T.Parallel(block_M, dim):
            total[i, j] *= rescale[i]
        return total

    return attend


@tilelang.autotune(configs=space)
@tilelang.jit(out_idx=[-1], pass_configs=FAST_MATH)
def attention(heads, dim, kv_heads=None, causal=False, window=0, scale=None, dtype="bfloat16", tiling=None):
    kv_heads = kv_heads or heads
    check_attention(heads, kv_heads, dim, window, scale)
    tiling = tiling or space(heads, dim)[0]["tiling"]
    block_M, threads = tiling[0], tiling[3]
    attend = make_attend(dim, dtype, causal, window, scale, tiling)
    batch, q_len, kv_len = T.dynamic("batch, q_len, kv_len")
    per_head = T.max(T.ceildiv(q_len, block_M), 1)
    tiles = batch * heads * T.ceildiv(q_len, block_M)
    # On Hopper a block stays, and loads its next tile of queries while it finishes the last.
    blocks = by_target(T.min(tiles, multiprocessors()), tiles, tiles)

    def loader(b, head):
        return lambda X, key, tile: T.copy(X[b, head, key, 0], tile)

    @T.prim_func
    def main(
        Q: T.Tensor((batch, heads, q_len, dim), dtype),
        K: T.Tensor((batch, kv_heads, kv_len, dim), dtype),
        V: T.Tensor((batch, kv_heads, kv_len, dim), dtype),
        Out: T.Tensor((batch, heads, q_len, dim), dtype),
    ):
        with T.Kernel(blocks, threads=threads) as block:
            follow_previous_kernel()
            q_tile = T.alloc_shared((block_M, dim), dtype)
            for turn in T.serial(by_target(T.ceildiv(tiles, T.max(blocks, 1)), 1, 1)):
                # Later queries see more keys. They go first, and turns run back and forth, to share the work evenly.
                number = turn * blocks + T.if_then_else(turn % 2 == 0, block, T.max(blocks - 1 - block, 0))
                if number < tiles:
                    row = T.max(per_head - 1 - number % per_head, 0) * block_M
                    b, head = number // per_head // heads, number // per_head % heads
                    kv_head = head // (heads // kv_heads)
                    T.copy(Q[b, head, row, 0], q_tile)
                    result = attend(q_tile, K, V, loader(b, kv_head), row + kv_len - q_len, kv_len)
                    T.copy(result, Out[b, head, row, 0])

    return main


@tilelang.autotune(configs=space)
@tilelang.jit(out_idx=[-1], pass_configs=FAST_MATH)
def varlen(heads, dim, kv_heads=None, causal=False, window=0, scale=None, dtype="bfloat16", tiling=None):
    kv_heads = kv_heads or heads
    check_attention(heads, kv_heads, dim, window, scale)
    tiling = tiling or space(heads, dim)[0]["tiling"]
    block_M, block_N, _, threads = tiling
    attend = make_attend(dim, dtype, causal, window, scale, tiling, is_packed=True)
    q_tokens, kv_tokens, bounds = T.dynamic("q_tokens, kv_tokens, bounds")

    def loader(start, head):
        return lambda X, key, tile: T.copy(X[start + key : start + key + block_N, head, :], tile)

    @T.prim_func
    def main(
        Q: T.Tensor((q_tokens, heads, dim), dtype),
        K: T.Tensor((kv_tokens, kv_heads, dim), dtype),
        V: T.Tensor((kv_tokens, kv_heads, dim), dtype),
        QStarts: T.Tensor((bounds,), "int32"),
        KVStarts: T.Tensor((bounds,), "int32"),
        longest: T.int32,
        Out: T.Tensor((q_tokens, heads, dim), dtype),
    ):
        per_head = T.ceildiv(longest, block_M)
        with T.Kernel(per_head, heads, T.max(bounds - 1, 0), threads=threads) as (from_end, head, b):
            follow_previous_kernel()
            q_tile = T.alloc_shared((block_M, dim), dtype)
            q_start, kv_start = QStarts[b], KVStarts[b]
            q_len, kv_len = QStarts[b + 1] - q_start, KVStarts[b + 1] - kv_start
            row = (per_head - 1 - from_end) * block_M
            kv_head = head // (heads // kv_heads)
            if row < q_len:
                T.copy(Q[q_start + row : q_start + row + block_M, head, :], q_tile)
                result = attend(q_tile, K, V, loader(kv_start, kv_head), row + kv_len - q_len, kv_len)
                for i, j in T.Parallel(block_M, dim):
                    if row + i < q_len:
                        Out[q_start + row + i, head, j] = result[i, j]

    return main
