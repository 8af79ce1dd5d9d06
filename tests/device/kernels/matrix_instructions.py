"""Single matrix instructions. Each thread takes its registers from its own row of a tensor."""

import tilelang
import tilelang.language as T
from tilelang.layout import make_half_bank_swizzled_layout, make_quarter_bank_swizzled_layout


@T.macro
def registers(Tensor, dtype):
    array = T.alloc_local((Tensor.shape[1],), dtype)
    T.copy(Tensor[T.get_thread_binding(), :], array)
    return array


@tilelang.jit
def saturating():
    """Unsigned by signed bytes."""

    @T.prim_func
    def main(A: T.Tensor((32, 4), "float32"), B: T.Tensor((32, 4), "float32"), C: T.Tensor((32, 2), "int32")):
        with T.Kernel(1, threads=32):
            a, b, c = registers(A, "uint8"), registers(B, "int8"), registers(C, "int32")
            T.ptx_mma("int32", "m8n8k16", "row", "col", "uint8", "int8", "int32", a, 0, b, 0, c, 0, True)
            T.copy(c, C[T.get_thread_binding(), :])

    return main


@tilelang.jit
def single_bits(A, B, C, m, k, operator):
    A: T.Tensor((32, m * k // 1024), "int32")
    B: T.Tensor((32, k // 128), "int32")
    C: T.Tensor((32, m // 4), "int32")
    with T.Kernel(1, threads=32):
        a, b, c = registers(A, "uint32"), registers(B, "int32"), registers(C, "int32")
        T.ptx_mma("int32", f"m{m}n8k{k}", "row", "col", "int1", "int1", "int32", a, 0, b, 0, c, 0, False, operator)
        T.copy(c, C[T.get_thread_binding(), :])


@tilelang.jit
def bytes_into_halves(A: T.Tensor((32, 16)), B: T.Tensor((32, 8)), C: T.Tensor((32, 4))):
    with T.Kernel(1, threads=32):
        a, b, c = registers(A, "float8_e4m3fn"), registers(B, "float8_e5m2"), registers(C, "float16")
        T.ptx_mma("float16", "m16n8k32", "row", "col", "e4m3", "e5m2", "fp16", a, 0, b, 0, c, 0, False)
        T.copy(c, C[T.get_thread_binding(), :])


@tilelang.jit
def sparse():
    @T.prim_func
    def main(
        A: T.Tensor((32, 8), "float32"),
        E: T.Tensor((32, 1), "int32"),
        B: T.Tensor((32, 8), "float32"),
        C: T.Tensor((32, 4), "float32"),
    ):
        with T.Kernel(1, threads=32):
            a, e, b = registers(A, "float16"), registers(E, "uint32"), registers(B, "float16")
            c = T.alloc_local((4,), "float32")
            T.clear(c)
            T.ptx_mma_sp("float32", "m16n8k32", "row", "col", "fp16", "fp16", "fp32", a, 0, b, 0, c, 0, e, 0, 1, False)
            T.copy(c, C[T.get_thread_binding(), :])

    return main


@tilelang.jit
def scaled():
    @T.prim_func
    def main(
        A: T.Tensor((32, 32), "float32"),
        B: T.Tensor((32, 16), "float32"),
        Scales: T.Tensor((32, 2), "int32"),
        C: T.Tensor((32, 4), "float32"),
    ):
        with T.Kernel(1, threads=32):
            lane = T.get_thread_binding()
            a, b = registers(A, "float4_e2m1fn"), registers(B, "float4_e2m1fn")
            c = T.alloc_local((4,), "float32")
            of_a, of_b = T.address_of(Scales[lane, 0]), T.address_of(Scales[lane, 1])
            form = ("float32", "m16n8k64", "row", "col", "mxf4nvf4", 4, "e2m1", "e2m1", "ue4m3")
            T.clear(c)
            T.ptx_mma_block_scale(*form, a, 0, b, 0, c, 0, of_a, of_b, 0, 1, 0, 2)
            T.copy(c, C[lane, :])

    return main


@tilelang.jit
def sparse_warp_group():
    """Adds the same product twice: with A in shared memory, and in registers."""

    @T.prim_func
    def main(
        A: T.Tensor((64, 16), "float16"),
        Held: T.Tensor((128, 8), "float32"),
        E: T.Tensor((128, 1), "int32"),
        B: T.Tensor((8, 32), "float16"),
        C: T.Tensor((128, 4), "float32"),
    ):
        with T.Kernel(1, threads=128):
            a, b = T.alloc_shared(A.shape, "float16"), T.alloc_shared(B.shape, "float16")
            held, e = registers(Held, "float16"), registers(E, "uint32")
            c = T.alloc_local((4,), "float32")
            of_a, of_b = T.alloc_wgmma_desc(), T.alloc_wgmma_desc()
            types = ("fp16", "fp16", "fp32")
            T.annotate_layout({a: make_quarter_bank_swizzled_layout(a), b: make_half_bank_swizzled_layout(b)})
            T.copy(A, a)
            T.copy(B, b)
            T.initialize_wgmma_descriptor(of_a, a.access_ptr("r"), 3, 1, 16)
            T.initialize_wgmma_descriptor(of_b, b.access_ptr("r"), 2, 1, 32)
            T.warpgroup_arrive()
            T.ptx_wgmma_sp_ss("float32", "m64n8k32", True, True, *types, of_a, 0, e, 0, 1, of_b, 0, c, 0, False, 1, 1)
            T.ptx_wgmma_sp_rs("float32", "m64n8k32", True, *types, held, 0, e, 0, 1, of_b, 0, c, 0, True, 1, 1)
            T.warpgroup_commit_batch()
            T.warpgroup_wait(0)
            T.copy(c, C[T.get_thread_binding(), :])

    return main


@tilelang.jit
def tensor_unit():
    """Adds A @ B.T three times: with A in shared memory, in tensor memory, and scaled by 2 and 4."""
    shape = 16 // 8 << 17 | 128 // 16 << 24
    plain, with_scales = shape | 1 << 4, shape | 1 << 23

    @T.prim_func
    def main(A: T.Tensor((128, 32), "float32"), B: T.Tensor((16, 32), "float32"), C: T.Tensor((128, 16), "float32")):
        with T.Kernel(1, threads=128):
            a, b = T.alloc_shared(A.shape, "float8_e4m3fn"), T.alloc_shared(B.shape, "float8_e4m3fn")
            held = T.alloc_tmem(A.shape, "float8_e4m3fn")
            scales = T.alloc_tmem((128, 16), "uint32")
            c = T.alloc_tmem(C.shape, "float32")
            of_a, of_b = T.alloc_tcgen05_smem_desc(), T.alloc_tcgen05_smem_desc()
            done = T.alloc_barrier(1)
            T.annotate_layout({tile: make_quarter_bank_swizzled_layout(tile) for tile in (a, b)})
            T.copy(A, a)
            T.copy(A, held)
            T.copy(B, b)
            T.fill(scales[:, :8], 128)
            T.fill(scales[:, 8:], 129)
            T.initialize_tcgen05_descriptor(of_a, a.access_ptr("r"), 1, 16, 0, False, 6)
            T.initialize_tcgen05_descriptor(of_b, b.access_ptr("r"), 1, 16, 0, False, 6)
            if T.get_thread_binding() < 32:
                T.ptx_tcgen05_mma_ss("e4m3", of_a, 0, of_b, 0, c, 0, plain, False, 0, 0, 0, 0)
                T.ptx_tcgen05_mma_ts("e4m3", held, 0, of_b, 0, c, 0, plain, True, 0, 0, 0, 0)
                T.ptx_tcgen05_mma_blockscaled_ss(
                    "e4m3", of_a, 0, of_b, 0, c, 0, with_scales, True, scales, 0, scales, 8
                )
                T.tcgen05_mma_arrive(done)
            T.mbarrier_wait_parity(done, 0)
            T.copy(c, C)

    return main
