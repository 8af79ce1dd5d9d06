"""C[M, N] = A[M, K] @ B[N, K].T for AMD's CDNA, with the matrix instructions written by hand.

tilert compile gemm_mfma.py -D N=4096 -D K=4096 --target gfx942 --emit asm
"""

import tilelang
import tilelang.language as T

WAVE = 64
SIDE = 16  # One instruction multiplies 16 x 16 by 16 x 16, and each lane holds 4 elements of each matrix.
STEP = 32  # Along K. A lane reads its inputs for two instructions as 16 bytes, which is free of bank conflicts.


@tilelang.jit(out_idx=[-1])
def gemm(N, K, block_M=128, block_N=128, block_K=64):
    M = T.dynamic("M")
    # Four waves stand two by two, and each has this many tiles of C along M and along N.
    rows, columns = block_M // (2 * SIDE), block_N // (2 * SIDE)

    @T.prim_func
    def main(A: T.Tensor((M, K), "float16"), B: T.Tensor((N, K), "float16"), C: T.Tensor((M, N), "float16")):
        with T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, block_M), threads=4 * WAVE) as (bx, by):
            a_tile = T.alloc_shared((block_M, block_K), "float16")
            b_tile = T.alloc_shared((block_N, block_K), "float16")
            a = T.alloc_local((rows * 8,), "float16")
            b = T.alloc_local((columns * 8,), "float16")
            c = T.alloc_local((rows * columns * 4,), "float32")

            thread = T.get_thread_binding()
            line, group = thread % SIDE, thread % WAVE // SIDE
            top, left = thread // WAVE % 2 * rows * SIDE, thread // WAVE // 2 * columns * SIDE

            T.clear(c)
            for block in T.Pipelined(T.ceildiv(K, block_K), num_stages=2):
                T.copy(A[by * block_M, block * block_K], a_tile)
                T.copy(B[bx * block_N, block * block_K], b_tile)
                for step in T.unroll(block_K // STEP):
                    k = step * STEP + group * 8
                    for i in T.unroll(rows):
                        a[i * 8 : i * 8 + 8] = a_tile[top + i * SIDE + line, k : k + 8]
                    for j in T.unroll(columns):
                        b[j * 8 : j * 8 + 8] = b_tile[left + j * SIDE + line, k : k + 8]
                    # B goes first. The result is then transposed, and a lane has neighbours in a row of C.
                    for half, i, j in T.grid(2, rows, columns):
                        types = ("float16x4", "float16x4", "float32x4")
                        operands = (b.data, 2 * j + half, a.data, 2 * i + half, c.data, i * columns + j)
                        T.mfma("f32_16x16x16f16", "row", "row", *types, *operands, dtype="float32x4")

            for i, j, slot in T.grid(rows, columns, 4):
                row, column = top + i * SIDE + line, left + j * SIDE + group * 4 + slot
                C[by * block_M + row, bx * block_N + column] = c[(i * columns + j) * 4 + slot]

    return main
