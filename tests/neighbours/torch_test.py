"""One process holds tilert, PyTorch and Triton, which has an LLVM of its own."""

import sys
import unittest

import tilert

try:
    import torch
    import triton
    import triton.language as tl
    from triton.backends.compiler import GPUTarget
except ModuleNotFoundError as missing:
    print(f"skipped: {missing}")
    sys.exit(77)

M, N, K = 200, 256, 512


@triton.jit
def double(values, BLOCK: tl.constexpr):
    at = values + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(at, 2 * tl.load(at))


def small_integers(*shape, device):
    """Whose products add up exactly."""
    return torch.randint(-2, 3, shape, device=device).bfloat16()


def gemm_on(device, k=K):
    return tilert.Context().kernel(tilert.Device(device), "std.gemm", {"N": N, "K": k, "out_dtype": "float32"})


class Neighbours(unittest.TestCase):
    def test_both_compile_in_turn(self):
        for size in (64, 128):
            source = triton.compiler.ASTSource(double, {"values": "*fp32", "BLOCK": "constexpr"}, {"BLOCK": size})
            with triton.knobs.compilation.scope():
                triton.knobs.compilation.always_compile = True
                self.assertIn(".entry double", triton.compile(source, GPUTarget("cuda", 90, 32)).asm["ptx"])
            a, b = small_integers(M, size, device="cpu"), small_integers(N, size, device="cpu")
            c = torch.empty(M, N)
            gemm_on("cpu", size)(a, b, None, c)
            self.assertTrue(torch.equal(c, a.float() @ b.float().T))

    @unittest.skipUnless(torch.cuda.is_available(), "there is no GPU")
    def test_all_three_share_a_stream_and_a_graph(self):
        gemm = gemm_on("cuda:0")
        a, b = small_integers(M, K, device="cuda"), small_integers(N, K, device="cuda")
        c = torch.empty(M, N, device="cuda")
        workspace = torch.empty(gemm.workspace_at({"M": M}), dtype=torch.uint8, device="cuda")

        def step():
            torch.cuda._sleep(10_000_000)  # A launch on any other stream would now overtake what it needs.
            a.neg_()
            gemm(a, b, None, c, workspace=workspace, dependent=True)
            double[(M,)](c, BLOCK=N)

        def expect_right():
            torch.cuda.synchronize()
            self.assertTrue(torch.equal(c.double(), 2 * a.double() @ b.double().T))

        torch.cuda.synchronize()
        for _ in range(2):
            with torch.cuda.stream(torch.cuda.Stream()):
                step()
            expect_right()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            step()
        for _ in range(2):
            a.copy_(small_integers(M, K, device="cuda"))
            graph.replay()
            expect_right()


if __name__ == "__main__":
    unittest.main()
