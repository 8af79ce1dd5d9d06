"""For each family of peers.py, the TileLang kernel that solves it. A family with none is timed on its peers alone."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from checkout import BUILD, ROOT
from peers import MLA_SCALE, group_starts
from tuning import Grid, Search

Argument: TypeAlias = Tensor | int | float


@dataclass(frozen=True)
class Solution:
    """A kernel that takes what `prepare` makes of a problem's inputs, then a bfloat16 tensor for each result.

    Preparing is not timed, so it may repack weights or add scalars. Each result has the shape that the kernel declares.
    """

    search: Search
    prepare: Callable[..., tuple[Argument, ...]] = lambda *inputs: inputs


def gemm(m: int, n: int, k: int) -> Solution:
    return Solution(Search("std.gemm", {"N": n, "K": k}, {"M": m}), lambda a, b: (a, b, b.new_empty(n)))


def gemm_plain(m: int, n: int, k: int) -> Solution:
    space: Grid = {"block_M": 128, "block_N": [256, 128], "num_stages": [4, 3], "threads": 256, "panel": [16, 8]}
    params: dict[str, int | str] = {"N": n, "K": k, "dtype": "bfloat16"}
    return Solution(Search(str(ROOT / "examples/matmul.py"), params, {"M": m}, [space]))


def gemm_fp8(m: int, n: int, k: int, fast_accum: bool = False) -> Solution:
    search = Search("std.gemm_fp8", {"N": n, "K": k, "fast_accum": fast_accum}, {"M": m})
    return Solution(search, lambda a, b, a_scale, b_scale: (a, b, a_scale.view(1), b_scale.view(1)))


def gemm_int8(m: int, n: int, k: int) -> Solution:
    return Solution(Search("std.gemm_int8", {"N": n, "K": k}, {"M": m}))


def gemm_swiglu(m: int, n: int, k: int) -> Solution:
    return Solution(Search("std.gemm_swiglu", {"N": n, "K": k}, {"M": m}))


def gemm_w4a16(m: int, n: int, k: int, group: int) -> Solution:
    def prepare(a: Tensor, _: Tensor, scale_zero: Tensor, q: Tensor) -> tuple[Tensor, ...]:
        """Packs as std.gemm_w4a16:repack does."""
        nibbles = q.view(n, k // 256, 8, 4, 4, 2).permute(1, 0, 4, 2, 5, 3).reshape(k // 256, n, 128, 2)
        packed = (nibbles[..., 0] | nibbles[..., 1] << 4).view(torch.uint32)
        return a, packed, *(each.contiguous() for each in scale_zero.unbind(2))

    return Solution(Search("std.gemm_w4a16", {"N": n, "K": k, "group_size": group}, {"M": m}), prepare)


def attention(batch: int, heads: int, kv_heads: int, q_len: int, kv_len: int, dim: int, causal: bool) -> Solution:
    params = {"heads": heads, "kv_heads": kv_heads, "dim": dim, "causal": causal}
    return Solution(Search("std.attention", params, {"batch": batch, "q_len": q_len, "kv_len": kv_len}))


def attention_plain(batch: int, heads: int, q_len: int, dim: int, causal: bool, **_: object) -> Solution:
    params = {"heads": heads, "dim": dim, "causal": causal}
    sizes = {"batch": batch, "length": q_len}
    return Solution(Search(str(ROOT / "examples/attention.py"), params, sizes, [{"block_N": [128, 64]}]))


def int32s(values: Iterable[int]) -> Tensor:
    return torch.tensor(list(values), device="cuda", dtype=torch.int32)


def paged(caches: list[Tensor], page_size: int) -> tuple[Tensor, ...]:
    """Caches of [batch, heads, length, dim] as pages in random order, and the table that finds those."""
    pages = [cache.unflatten(2, (-1, page_size)).transpose(1, 2).flatten(0, 1) for cache in caches]
    order = torch.randperm(len(pages[0]), device="cuda")
    return *(each[order].contiguous() for each in pages), order.argsort().int().view(len(caches[0]), -1)


def decoding(source: str, params: Mapping[str, int | str], batch: int, kv_len: int, page_size: int) -> Search:
    """The tuner must see full sequences, and pages from all over the cache."""
    inputs = {"Lengths": {"min": kv_len, "max": kv_len}}
    if not page_size:
        return Search(source, params, {"batch": batch, "capacity": kv_len}, more={"inputs": inputs})
    sizes = {"batch": batch, "pages": batch * kv_len // page_size, "table_width": kv_len // page_size}
    inputs["Table"] = {"min": 0, "max": sizes["pages"] - 1}
    return Search(source, {**params, "page_size": page_size}, sizes, more={"inputs": inputs})


def attention_decode(
    batch: int, heads: int, kv_heads: int, kv_len: int, dim: int, page_size: int = 0, **_: object
) -> Solution:
    def prepare(q: Tensor, *caches: Tensor) -> tuple[Tensor, ...]:
        return q.squeeze(2), *(paged(list(caches), page_size) if page_size else caches), int32s([kv_len] * batch)

    source = "std.attention_decode:paged" if page_size else "std.attention_decode"
    params = {"heads": heads, "kv_heads": kv_heads, "dim": dim}
    return Solution(decoding(source, params, batch, kv_len, page_size), prepare)


def mla_decode(batch: int, heads: int, kv_len: int, page_size: int = 64) -> Solution:
    search = decoding("std.mla_decode", {"heads": heads, "scale": str(MLA_SCALE)}, batch, kv_len, page_size)
    return Solution(search, lambda q, cache: (q, *paged([cache.unsqueeze(1)], page_size), int32s([kv_len] * batch)))


def gemm_grouped(groups: int, m: int, n: int, k: int) -> Solution:
    starts, file = group_starts(groups, m), BUILD / f"bench-starts-{groups}-{m}.npy"
    np.save(file, np.array(starts, dtype=np.int32))
    more = {"inputs": {"Starts": str(file)}}
    search = Search("std.gemm_grouped", {"groups": groups, "N": n, "K": k}, {"M": m}, more=more)
    return Solution(search, lambda a, b, _: (a, b, int32s(starts)))


def rmsnorm(rows: int, cols: int) -> Solution:
    return Solution(Search("std.rmsnorm", {"cols": cols, "residual": True}, {"rows": rows}))


def softmax(rows: int, cols: int) -> Solution:
    return Solution(Search("std.softmax", {"cols": cols}, {"rows": rows}))


def rope(rows: int, heads: int, dim: int) -> Solution:
    more = {"inputs": {"Positions": {"min": 0, "max": rows - 1}}}
    search = Search("std.rope", {"heads": heads, "dim": dim}, {"tokens": rows, "positions": rows}, more=more)
    return Solution(search, lambda x, cos, sin: (x, cos.squeeze(1), sin.squeeze(1), int32s(range(rows))))


def silu_mul(rows: int, cols: int) -> Solution:
    return Solution(Search("std.silu_mul", {"cols": cols}, {"rows": rows}))


# Each takes the `shape` of a case in suite.toml.
SOLUTIONS: dict[str, Callable[..., Solution]] = {
    "gemm": gemm,
    "gemm_decode": gemm,
    "gemm_plain": gemm_plain,
    "gemm_fp8": gemm_fp8,
    "gemm_int8": gemm_int8,
    "gemm_swiglu": gemm_swiglu,
    "gemm_w4a16": gemm_w4a16,
    "attention": attention,
    "attention_plain": attention_plain,
    "attention_decode": attention_decode,
    "mla_decode": mla_decode,
    "gemm_grouped": gemm_grouped,
    "rmsnorm": rmsnorm,
    "softmax": softmax,
    "rope": rope,
    "silu_mul": silu_mul,
}
