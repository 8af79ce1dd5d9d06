"""Single wgmma instructions, with descriptors made by hand."""

import tilelang
import tilelang.language as T
from tilelang.cuda.intrinsics.layout import mma_layout
from tilelang.language import ptx_wgmma_rs, ptx_wgmma_ss
from tilelang.layout import swizzle

SWIZZLES = {
    128: (1, swizzle.make_full_bank_swizzled_layout),
    64: (2, swizzle.make_half_bank_swizzled_layout),
    32: (3, swizzle.make_quarter_bank_swizzled_layout),
}


@T.macro
def store(sums, C):
    for slot in T.serial(C.shape[1] // 2):
        row, column = mma_layout.mma_store_32x8_to_shared_16x16_layout(T.get_lane_idx(), slot % 8)
        C[T.get_warp_idx() * 16 + row, slot // 8 * 16 + column] = sums[slot]


@tilelang.jit
def from_tiles(A, B, C, dtype, accum_dtype, width, negates=False, mistake=None, passed_as=None):
    """C = A · Bᵀ, for a depth of 128 bytes in strips of `width`."""
    K = 128 // T.dtype(dtype).bytes
    A: T.Tensor((64, K), passed_as or dtype)
    B: T.Tensor((32, K), passed_as or dtype)
    C: T.Tensor((64, 32), accum_dtype)
    mode, layout = SWIZZLES[width]
    with T.Kernel(1, threads=128):
        a, b = T.alloc_shared((64, K), dtype), T.alloc_shared((32, K), dtype)
        sums = T.alloc_local((16,), accum_dtype)
        of_a, of_b = T.alloc_wgmma_desc(), T.alloc_descriptor("wgmma")
        T.annotate_layout({a: layout(a), b: layout(b)})
        T.copy(A, a)
        T.copy(B, b)
        T.initialize_wgmma_descriptor(of_a, a.access_ptr("r"), mode, 1, width // 2)
        T.initialize_wgmma_descriptor(of_b, T.address_of(b[0, 0]), mode, 1, width // 2)
        T.fill(sums, 99)
        T.warpgroup_fence_operand(sums)
        if mistake != "no fence":
            T.warpgroup_arrive()
        for k in T.unroll(4):
            strip, within = 32 * k // width, 32 * k % width
            types = (dtype, dtype, accum_dtype)
            operands = (of_a, (strip * 64 * width + within) // 16, of_b, (strip * 32 * width + within) // 16, sums, 0)
            ptx_wgmma_ss(accum_dtype, f"m64n32k{K // 4}", True, True, *types, *operands, k > 0, not negates, 1)  # fence
        T.warpgroup_commit_batch()
        if mistake != "no wait":
            T.warpgroup_wait(0)
        store(sums, C)


@tilelang.jit
def from_registers(A: T.Tensor((64, 32), "float16"), B: T.Tensor((32, 128), "float16"), C: T.Tensor((64, 128))):
    """C = A · B, with B in two strips along N."""
    with T.Kernel(1, threads=128):
        a, b = T.alloc_local((2, 8), "float16"), T.alloc_shared((32, 128), "float16")
        sums = T.alloc_local((64,), "float32")
        of_b = T.alloc_wgmma_desc()
        T.annotate_layout({b: swizzle.make_wgmma_swizzled_layout(b, k_major=False)})
        T.copy(B, b)
        for k, slot in T.grid(2, 8):
            row, column = mma_layout.mma_load_a_32x8_to_shared_16x16_layout(T.get_lane_idx(), slot)
            a[k, slot] = A[T.get_warp_idx() * 16 + row, 16 * k + column]
        T.initialize_wgmma_descriptor(of_b, b.access_ptr("r"), 1, 32 * 128 // 16, 8 * 128 // 16)
        T.warpgroup_arrive()
        for k in T.unroll(2):
            ptx_wgmma_rs("float32", "m64n128k16", False, "fp16", "fp16", "fp32", a, 8 * k, of_b, 0, sums, 0, k, 1, 1)
            T.increase_descriptor_offset(of_b, 16 * 128)
        T.warpgroup_commit_batch()
        T.warpgroup_wait(0)
        store(sums, C)


@tilelang.jit
def through_own_layout(A: T.Tensor((64, 64), "float16"), B: T.Tensor((16, 64), "float16"), C: T.Tensor((64, 16))):
    """C = A · Bᵀ, from unswizzled squares of 8 by 8 that a loop with stages refills."""
    with T.Kernel(1, threads=128):
        a, b = T.alloc_shared((64, 16), "float16"), T.alloc_shared((16, 16), "float16")
        sums = T.alloc_local((8,), "float32")
        of_a, of_b = T.alloc_wgmma_desc(), T.alloc_wgmma_desc()
        T.annotate_layout({tile: lambda i, j: (i // 8, j // 8, i % 8, j % 8) for tile in (a, b)})
        T.initialize_wgmma_descriptor(of_a, a.access_ptr("r"), 0, 8, 16)
        T.initialize_wgmma_descriptor(of_b, b.access_ptr("r"), 0, 8, 16)
        T.clear(sums)
        for k in T.Pipelined(4, num_stages=2):
            T.copy(A[0, 16 * k], a)
            T.copy(B[0, 16 * k], b)
            T.warpgroup_arrive()
            ptx_wgmma_ss("float32", "m64n16k16", True, True, "fp16", "fp16", "fp32", of_a, 0, of_b, 0, sums, 0, 1, 1, 1)
            T.warpgroup_commit_batch()
            T.warpgroup_wait(0)
        store(sums, C)
