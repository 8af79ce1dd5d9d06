"""The problems of suite.toml, the existing GPU kernels that solve them, and the one method that times any kernel."""

import math
import random
import statistics
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

import triton_kernels

Inputs = tuple[Tensor, ...]
Kernel = Callable[..., Tensor | Inputs]

L2_MULTIPLE = 8  # one pass over the input sets touches at least this many L2 capacities
MLA_SCALE = 576**-0.5


@dataclass(frozen=True)
class Problem:
    flops: int
    nbytes: int
    make_inputs: Callable[[], Inputs]
    reference: Kernel  # receives its floating-point inputs widened to float64
    peers: dict[str, Kernel]

    def input_sets(self) -> list[Inputs]:
        """Draw enough input sets that a launch never finds its own in L2."""
        l2 = torch.cuda.get_device_properties().L2_cache_size
        return [self.make_inputs() for _ in range(max(2, math.ceil(L2_MULTIPLE * l2 / self.nbytes)))]

    def wanted(self, inputs: Inputs) -> Inputs:
        return as_tuple(self.reference(*(t.float().double() if t.is_floating_point() else t for t in inputs)))


def as_tuple(results: Tensor | Inputs) -> Inputs:
    return results if isinstance(results, tuple) else (results,)


def time_launches(
    fn: Kernel, sets: Sequence[tuple[object, ...]], burst_ms: float = 5.0, bursts: int = 11, rest: float = 6.0
) -> float:
    """The median microseconds of `fn(*inputs)`, which must launch on torch's current stream and not synchronize.

    A burst is one CUDA-graph replay of whole passes over `sets`, about `burst_ms` long. The GPU
    idles `rest` burst lengths before each, so that every kernel has the same power headroom.
    """
    stream = torch.cuda.Stream()

    def capture(passes: int) -> torch.cuda.CUDAGraph:
        graph, outputs = torch.cuda.CUDAGraph(), {}
        with torch.cuda.graph(graph, stream=stream):
            for i in range(passes * len(sets)):  # holding the outputs makes them rotate too
                outputs[i % len(sets)] = fn(*sets[i % len(sets)])
        graph.replay()
        return graph

    def replay_ms(graph: torch.cuda.CUDAGraph, idle_ms: float) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda.synchronize()
        time.sleep(idle_ms / 1e3)
        torch.cuda._sleep(2_000_000)  # spin about 1 ms while the host submits the graph
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end))

    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for inputs in sets[:2]:  # compile, tune and allocate workspaces outside the capture
            fn(*inputs)
        pass_ms = replay_ms(capture(1), 0)
        passes = max(1, round(burst_ms / pass_ms))
        graph, launches = capture(passes), passes * len(sets)
        return statistics.median(1e3 * replay_ms(graph, rest * passes * pass_ms) / launches for _ in range(bursts))


def relative_error(got: Tensor | Inputs, want: Inputs) -> float:
    """The largest among the results."""
    errors = [(g.flatten().double() - w.flatten()).norm() / w.norm() for g, w in zip(as_tuple(got), want, strict=True)]
    return float(torch.stack(errors).max())


def randn(*shape: int, std: float = 1.0) -> Tensor:
    return torch.empty(shape, device="cuda", dtype=torch.bfloat16).normal_(std=std)


def torch_peers(fn: Kernel) -> dict[str, Kernel]:
    return {"eager": fn, "compile": torch.compile(fn, dynamic=False, fullgraph=True)}


def torch_silu_mul(x: Tensor) -> Tensor:
    gate, up = x.chunk(2, dim=1)
    return F.silu(gate) * up


def gemm(m: int, n: int, k: int) -> Problem:
    return Problem(
        flops=2 * m * n * k,
        nbytes=2 * (m * k + n * k + m * n),
        make_inputs=lambda: (randn(m, k), randn(n, k, std=k**-0.5)),
        reference=F.linear,
        peers={"cublas": lambda a, b: torch.matmul(a, b.T), "triton": triton_kernels.matmul},
    )


def gemm_fp8(m: int, n: int, k: int, fast_accum: bool = False) -> Problem:
    def make() -> Inputs:
        a, b = (randn(rows, k, std=64).clamp(-448, 448).to(torch.float8_e4m3fn) for rows in (m, n))
        return a, b, *(torch.tensor(scale / 64, device="cuda") for scale in (1, k**-0.5))

    def scaled_mm(a: Tensor, b: Tensor, a_scale: Tensor, b_scale: Tensor) -> Tensor:
        return torch._scaled_mm(a, b.T, a_scale, b_scale, out_dtype=torch.bfloat16, use_fast_accum=fast_accum)

    return Problem(
        flops=2 * m * n * k,
        nbytes=m * k + n * k + 2 * m * n,
        make_inputs=make,
        reference=lambda a, b, a_scale, b_scale: F.linear(a * a_scale, b * b_scale),
        peers={"cublaslt": scaled_mm},
    )


def gemm_int8(m: int, n: int, k: int) -> Problem:
    """PyTorch has no fused form, so its peers store the int32 sums and scale them in a second kernel."""

    def make() -> Inputs:
        a, b = (torch.randint(-127, 128, (rows, k), device="cuda", dtype=torch.int8) for rows in (m, n))
        return a, b, *(torch.rand(rows, device="cuda") / 127 for rows in (m, n))

    def scaled_mm(a: Tensor, b: Tensor, a_scale: Tensor, b_scale: Tensor) -> Tensor:
        return (torch._int_mm(a, b.T) * a_scale[:, None] * b_scale).bfloat16()

    return Problem(
        flops=2 * m * n * k,
        nbytes=m * k + n * k + 2 * m * n,
        make_inputs=make,
        reference=lambda a, b, a_scale, b_scale: F.linear(a * a_scale[:, None], b * b_scale[:, None]),
        peers=torch_peers(scaled_mm),
    )


def gemm_swiglu(m: int, n: int, k: int) -> Problem:
    def unfused(activation: Kernel, a: Tensor, w: Tensor) -> Tensor | Inputs:
        return activation(torch.matmul(a, w.T))

    activations = torch_peers(torch_silu_mul) | {"triton": triton_kernels.silu_mul}
    return Problem(
        flops=4 * m * n * k,
        nbytes=2 * (m * k + 2 * n * k + m * n),
        make_inputs=lambda: (randn(m, k), randn(2 * n, k, std=k**-0.5)),
        reference=partial(unfused, torch_silu_mul),
        peers={f"cublas+{name}": partial(unfused, activation) for name, activation in activations.items()},
    )


def gemm_w4a16(m: int, n: int, k: int, group: int) -> Problem:
    """Its inputs are A, the weights in PyTorch's packing, their [k / group, n, 2] scales and zeros, and the weights."""

    def make() -> Inputs:
        q = torch.randint(16, (n, k), device="cuda", dtype=torch.uint8)
        packed = torch._convert_weight_to_int4pack(q[:, ::2] << 4 | q[:, 1::2], 8)
        return randn(m, k), packed, randn(k // group, n, 2, std=0.01), q

    def reference(a: Tensor, _: Tensor, scale_zero: Tensor, q: Tensor) -> Tensor:
        scale, zero = scale_zero.repeat_interleave(group, dim=0).unbind(2)
        return a @ ((q.T.double() - 8) * scale + zero)

    return Problem(
        flops=2 * m * n * k,
        nbytes=2 * m * k + n * k // 2 + 4 * n * k // group + 2 * m * n,
        make_inputs=make,
        reference=reference,
        peers={"int4pack_mm": lambda a, w, scale_zero, _: torch._weight_int4pack_mm(a, w, group, scale_zero)},
    )


def attention(batch: int, heads: int, kv_heads: int, q_len: int, kv_len: int, dim: int, causal: bool) -> Problem:
    def make() -> Inputs:
        return randn(batch, heads, q_len, dim), *(randn(batch, kv_heads, kv_len, dim) for _ in "kv")

    def sdpa(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        with sdpa_kernel(backend):
            return F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1])

    def folded(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """Present the query heads that share a KV head as query positions of one head."""
        return sdpa(backend, q.view(batch, kv_heads, -1, dim), k, v).reshape(q.shape)

    def reference(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        group = heads // kv_heads
        by_head = [sdpa(SDPBackend.MATH, q[:, [h]], k[:, [h // group]], v[:, [h // group]]) for h in range(heads)]
        return torch.cat(by_head, dim=1)

    backends = {"cudnn": SDPBackend.CUDNN_ATTENTION, "flash": SDPBackend.FLASH_ATTENTION}
    peers: dict[str, Kernel] = {name: partial(sdpa, backend) for name, backend in backends.items()}
    if q_len == 1:
        peers |= {f"{name}_folded": partial(folded, backend) for name, backend in backends.items()}
    return Problem(
        flops=4 * batch * heads * q_len * kv_len * dim // (2 if causal else 1),
        nbytes=4 * batch * dim * (heads * q_len + kv_heads * kv_len),
        make_inputs=make,
        reference=reference,
        peers=peers,
    )


def attention_decode(page_size: int = 0, **shape: Any) -> Problem:
    """No peer here takes a paged cache."""
    return attention(**shape)


def mla_decode(batch: int, heads: int, kv_len: int) -> Problem:
    def eager(q: Tensor, cache: Tensor) -> Tensor:
        scores = torch.bmm(q, cache.mT, out_dtype=torch.float32)
        return (scores * MLA_SCALE).softmax(2).to(q.dtype) @ cache[..., :512]

    return Problem(
        flops=2 * batch * heads * kv_len * (576 + 512),
        nbytes=2 * batch * (576 * kv_len + (576 + 512) * heads),
        make_inputs=lambda: (randn(batch, heads, 576), randn(batch, kv_len, 576)),
        reference=lambda q, cache: (q @ cache.mT * MLA_SCALE).softmax(2) @ cache[..., :512],
        peers={"eager": eager},
    )


def group_starts(groups: int, m: int) -> list[int]:
    """The first row of each group, and then m."""
    counts = Counter(random.Random(0).choices(range(groups), k=m))
    return list(accumulate((counts[group] for group in range(groups)), initial=0))


def gemm_grouped(groups: int, m: int, n: int, k: int) -> Problem:
    starts = group_starts(groups, m)
    spans = [(group, slice(*bounds)) for group, bounds in enumerate(pairwise(starts)) if bounds[0] < bounds[1]]

    def make() -> Inputs:
        ends = torch.tensor(starts[1:], device="cuda", dtype=torch.int32)
        return randn(m, k), randn(groups, n, k, std=k**-0.5), ends

    def one_by_one(a: Tensor, b: Tensor, _: Tensor) -> Tensor:
        c = a.new_empty(m, n)
        for group, rows in spans:
            torch.matmul(a[rows], b[group].T, out=c[rows])
        return c

    return Problem(
        flops=2 * m * n * k,
        nbytes=2 * (m * k + len(spans) * n * k + m * n),
        make_inputs=make,
        reference=one_by_one,
        peers={"cublas": one_by_one, "grouped_mm": lambda a, b, ends: torch._grouped_mm(a, b.mT, ends)},
    )


def whole_row_peer(cols: int, kernel: Kernel) -> dict[str, Kernel]:
    """Triton's tiles are powers of two."""
    return {"triton": kernel} if cols.bit_count() == 1 else {}


def rmsnorm(rows: int, cols: int) -> Problem:
    def add_norm(x: Tensor, r: Tensor, w: Tensor) -> Inputs:
        h = x + r
        return F.rms_norm(h, (cols,), w, 1e-5), h

    return Problem(
        flops=0,
        nbytes=8 * rows * cols + 2 * cols,
        make_inputs=lambda: (randn(rows, cols), randn(rows, cols), randn(cols)),
        reference=add_norm,
        peers=torch_peers(add_norm) | whole_row_peer(cols, triton_kernels.rmsnorm),
    )


def softmax(rows: int, cols: int) -> Problem:
    peers = torch_peers(lambda x: x.softmax(1)) | whole_row_peer(cols, triton_kernels.softmax)
    return Problem(0, 4 * rows * cols, lambda: (randn(rows, cols),), peers["eager"], peers)


def rope(rows: int, heads: int, dim: int) -> Problem:
    def make() -> Inputs:
        angle = math.tau * torch.rand(rows, 1, dim // 2, device="cuda")
        return randn(rows, heads, dim), angle.cos(), angle.sin()

    def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        low, high = x.chunk(2, dim=2)
        return torch.cat([(low * cos - high * sin).to(x.dtype), (high * cos + low * sin).to(x.dtype)], 2)

    return Problem(0, 4 * rows * heads * dim + 4 * rows * dim, make, rotate, torch_peers(rotate))


def silu_mul(rows: int, cols: int) -> Problem:
    peers = torch_peers(torch_silu_mul) | {"triton": triton_kernels.silu_mul}
    return Problem(0, 6 * rows * cols, lambda: (randn(rows, 2 * cols),), torch_silu_mul, peers)


def copy(rows: int, cols: int) -> Problem:
    return Problem(
        0, 4 * rows * cols, lambda: (randn(rows, cols),), torch.clone, {"memcpy": torch.clone, "eager": lambda x: x * 1}
    )


def read(rows: int, cols: int) -> Problem:
    return Problem(
        flops=0,
        nbytes=rows * (2 * cols + 4),
        make_inputs=lambda: (randn(rows, cols),),
        reference=lambda x: x.sum(1),
        peers={"eager": lambda x: x.sum(1, dtype=torch.float32), "triton": triton_kernels.row_sums},
    )


FAMILIES: dict[str, Callable[..., Problem]] = {
    "gemm": gemm,
    "gemm_decode": gemm,
    "gemm_plain": gemm,
    "gemm_fp8": gemm_fp8,
    "gemm_int8": gemm_int8,
    "gemm_swiglu": gemm_swiglu,
    "gemm_w4a16": gemm_w4a16,
    "attention": attention,
    "attention_plain": attention,
    "attention_decode": attention_decode,
    "mla_decode": mla_decode,
    "gemm_grouped": gemm_grouped,
    "rmsnorm": rmsnorm,
    "softmax": softmax,
    "rope": rope,
    "silu_mul": silu_mul,
    "copy": copy,
    "read": read,
}
