"""Times the hand-written gemms of examples/ against matmul.py with the same instructions, on a Hopper GPU."""

import statistics
from collections.abc import Callable
from functools import partial

import torch

from checkout import ROOT, tilert

SHAPES = [(4096, 4096, 4096), (8192, 8192, 8192), (4096, 14336, 4096)]
# The example, the target that gives matmul.py its instructions, and the same tiling in matmul.py's terms.
PAIRS: list[tuple[str, str, dict[str, int]]] = [
    ("gemm_mma", "sm_80", {"block_N": 128, "num_stages": 3, "threads": 128}),
    ("gemm_wgmma", "sm_90a", {"block_N": 256, "num_stages": 4, "threads": 256}),
]
ROUNDS, LAUNCHES = 7, 10


def microseconds(launch: Callable[[], None]) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    for _ in range(LAUNCHES):
        launch()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1000 / LAUNCHES


def compare(device: tilert.Device, example: str, target: str, tiling: dict[str, int], m: int, n: int, k: int) -> None:
    a, b, c = (torch.randn(shape, device="cuda", dtype=torch.float16) for shape in ((m, k), (n, k), (m, n)))
    expected = a @ b.T
    launches = []
    for name, defines in ((example, {}), ("matmul", tiling)):
        kernel = device.load(
            tilert.Context().compile(target, ROOT / f"examples/{name}.py", {"N": n, "K": k, **defines})
        )
        launches.append(partial(kernel, a, b, c.zero_()))
        launches[-1]()
        torch.testing.assert_close(c, expected, rtol=2e-3, atol=0.05)
    # In turns, so that both see the same clocks.
    rounds = [[microseconds(launch) for launch in launches] for _ in range(ROUNDS)]
    by_hand, by_tiles = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"| `{example}.py` | {m} x {n} x {k} | {by_hand:.0f} | {by_tiles:.0f} | {by_hand / by_tiles:.2f} |")


def main() -> None:
    with tilert.Device("cuda") as device:
        print(
            f"{device.model}\n\n| Example | M x N x K | By hand, us | `matmul.py`, us | Ratio |\n|---|---|---|---|---|"
        )
        for pair in PAIRS:
            for shape in SHAPES:
                compare(device, *pair, *shape)


if __name__ == "__main__":
    main()
