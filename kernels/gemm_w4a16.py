"""C[M, N] = A[M, K] @ ((Q[N, K] - 8) * Scale + Zero).T for 4-bit Q, with Scale and Zero of [K / group_size, N].

`repack` turns Q, one value to a byte, into the words that `gemm_w4a16` reads. It cuts K into slabs of 256, so that any
tile is one piece of memory. A word holds eight values that one thread of a matrix instruction needs, in the order that
makes a pair of floats with one mask.
"""

import tilelang
import tilelang.language as T
from _checks import check_sizes
from _target import by_target, follow_previous_kernel, multiprocessors, on_amd, shared_kib
from _tiles import Tiling, add_parts, launch_all, tilings

SLAB = 256
WORDS = SLAB // 8
RUN = 128  # how much of a slab is in registers at a time
# A nibble q under the first number's bits is a float, and times the second plus the third it is (q - 8) / the fourth.
# bfloat16 reads it as a denormal, which saves setting any bits. There is a row for each nibble of a byte.
DECODING = {
    "bfloat16": [(0, 2.0**127, -0.125, 64), (0, 2.0**123, -0.125, 64)],
    "float16": [(0x6400, 1.0, -1032.0, 1), (0x6400, 0.0625, -72.0, 1)],
}


def word_of(k):
    return k % 8 // 2 * 8 + k // 32


def pair_shift(k):
    return k % 32 // 8 * 4


@tilelang.jit(out_idx=[-1])
def repack(N, K):
    check_sizes(N=N, K=K)

    @T.prim_func
    def main(Q: T.Tensor((N, K), "uint8"), Packed: T.Tensor((tilelang.cdiv(K, SLAB), N, WORDS), "uint32")):
        with T.Kernel(T.ceildiv(N, 16), T.ceildiv(K, SLAB)) as (rows, slab):
            follow_previous_kernel()
            for n, index in T.Parallel(16, WORDS):
                word = T.alloc_var("uint32")
                for place in T.unroll(8):
                    k = index % 8 * 32 + place // 2 * 8 + index // 8 * 2 + place % 2
                    word |= T.uint32(Q[rows * 16 + n, slab * SLAB + k] & 15) << T.uint32(pair_shift(k) + k % 2 * 16)
                Packed[slab, rows * 16 + n, index] = word

    return main


def space(N, K, **_):
    gpu = [
        *tilings([16, 8], 64, SLAB, [2, 3], 128, split=[1, 4]),
        *tilings([16, 8], 128, SLAB, 3, 256, split=[1, 4]),
        *tilings([16, 8], 224, SLAB, [3, 2], 448),
        *tilings([64, 128], 128, SLAB, 2, 256),
    ]
    return by_target(gpu, gpu, tilings([16, 128], [64, 128], SLAB, 0, 128))


def defaults(N, K):
    is_narrow = 2 * multiprocessors() * 64 > N and K >= 8 * SLAB
    few_rows = Tiling(16, 64, SLAB, 3, 128, split=4) if is_narrow else Tiling(16, 64, SLAB, 2, 128)
    gpu = [(32, few_rows), (None, (64, 128, SLAB, 2, 256) if shared_kib() > 64 else (32, 64, SLAB, 2, 128))]
    # TMA is slow to load a tile that is mostly outside its tensor.
    hopper = [(8, few_rows._replace(block_M=8)), *gpu]
    return by_target(hopper, gpu, [(None, (16, 64, SLAB, 0, 128))])


@tilelang.autotune(configs=space)
@tilelang.jit(out_idx=[-1])
def gemm_w4a16(N, K, group_size=128, dtype="bfloat16", tiling=None):
    check_sizes(N=N, K=K, group_size=group_size)
    assert dtype in DECODING, "A is bfloat16 or float16"
    assert K % group_size == 0, "group_size must divide K"
    fits_slabs = SLAB % group_size == 0 or group_size % SLAB == 0 or group_size == K
    assert fits_slabs, "group_size must divide 256, be a multiple of it, or be K"
    M = T.dynamic("M")

    def both(value):
        return T.Broadcast(T.cast(value, dtype), 2)

    def weight(word, k, scale, zero):
        """Both values of a pair are worked out at once, and the compiler keeps one copy of that."""
        if on_amd() and dtype == "bfloat16":  # It has no such arithmetic.
            q = word >> T.uint32(pair_shift(k) + k % 2 * 16) & 15
            return (T.float32(q) - 8) * T.float32(scale) + T.float32(zero)
        byte = word >> T.uint32(pair_shift(k) // 8 * 8)
        pairs = []
        for nibble, (bits, factor, offset, unit) in enumerate(DECODING[dtype]):
            raw = T.reinterpret(byte & 0x000F000F << 4 * nibble | bits * 0x00010001, dtype + "x2")
            centred = T.fma2(raw, both(factor), both(offset))
            pairs.append(T.reinterpret(T.fma2(centred, both(scale * unit), both(zero)), "uint32"))
        pair = T.if_then_else(pair_shift(k) % 8 == 0, *pairs)
        return T.reinterpret(T.uint16(pair >> T.uint32(k % 2 * 16)), dtype)

    @T.macro
    def multiply(schedule, A, Packed, Scale, Zero, C):
        block_M, block_N, block_K, stages = schedule.tiling[:4]
        assert block_K == SLAB, "a step along K is one slab"
        split = schedule.tiling.split
        steps = tilelang.cdiv(K, SLAB * split)
        Result = T.alloc_global(schedule.parts, "float32") if split > 1 else T.reshape(C, (1, M, N))

        with schedule.launch() as block:
            follow_previous_kernel()
            a_tile = T.alloc_shared((block_M, SLAB), dtype)
            words = T.alloc_shared((block_N, WORDS), "uint32")
            scales = T.alloc_shared((tilelang.cdiv(SLAB, group_size), block_N), dtype)
            zeros = T.alloc_shared((tilelang.cdiv(SLAB, group_size), block_N), dtype)
            weights = T.alloc_fragment((block_N, RUN), dtype)
            # Transposed, since it is the left operand that a matrix instruction takes from registers.
            total = T.alloc_fragment((block_N, block_M), "float32")

            for turn in T.serial(schedule.turns(block)):
                part, row, column = schedule.tile(block, turn)
                T.clear(total)
                for step in T.Pipelined(steps, num_stages=stages):
                    start = (part * steps + step) * SLAB
                    T.copy(A[row, start], a_tile)
                    T.copy(Packed[start // SLAB, column, 0], words)
                    T.copy(Scale[start // group_size, column], scales)
                    T.copy(Zero[start // group_size, column], zeros)
                    for run in T.unroll(SLAB // RUN):
                        for n, j in T.Parallel(block_N, RUN):
                            k = run * RUN + j
                            group = k // group_size
                            weights[n, j] = weight(words[n, word_of(k)], k, scales[group, n], zeros[group, n])
                        T.gemm(weights, a_tile[:, run * RUN : (run + 1) * RUN], total, transpose_B=True)
                for n, i in T.Parallel(block_N, block_M):
                    Result[part, row + i, column + n] = total[n, i]

        if split > 1:
            add_parts(Result, schedule, T.reshape(C, (1, M, N)), lambda total, column: total)

    @T.prim_func
    def main(
        A: T.Tensor((M, K), dtype),
        Packed: T.Tensor((tilelang.cdiv(K, SLAB), N, WORDS), "uint32"),
        Scale: T.Tensor((K // group_size, N), dtype),
        Zero: T.Tensor((K // group_size, N), dtype),
        C: T.Tensor((M, N), dtype),
    ):
        launch_all(multiply, (A, Packed, Scale, Zero, C), tiling, defaults(N, K), M, N)

    return main
