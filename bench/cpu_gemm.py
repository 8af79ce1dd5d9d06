"""Time examples/matmul.py, tuned, in float32 on the CPU, against NumPy's OpenBLAS on as many threads."""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from checkout import BUILD, ROOT, tilert
from tuning import Grid, Search

SPACE: list[Grid] = [{"block_M": [128, 256], "block_N": [128, 256], "block_K": [64, 128, 256], "num_stages": 1}]
MAX_ERROR = 1e-5  # relative to a float64 reference
ROUNDS, RUNS = 7, 15


def time_runs(work: Callable[[], object]) -> list[float]:
    time.sleep(0.3)  # the other side's idle threads spin for a while before they sleep
    work()
    seconds = []
    for _ in range(RUNS):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1024, help="M, N and K")
    parser.add_argument("--db", type=Path, default=BUILD / "bench.db", help="the store; trials are logged beside it")
    parser.add_argument("--retune", action="store_true", help="tune even if the store has a result")
    args = parser.parse_args()
    size = args.size

    blas = next((pool for pool in threadpool_info() if pool["internal_api"] == "openblas"), None)
    if blas is None:
        parser.exit(1, "error: this NumPy does not use OpenBLAS; the one from PyPI does\n")
    a, b, c = np.random.default_rng(0).standard_normal((3, size, size), dtype=np.float32)
    want = a.astype(np.float64) @ b.astype(np.float64).T
    search = Search(str(ROOT / "examples/matmul.py"), {"N": size, "K": size, "dtype": "float32"}, {"M": size}, SPACE)

    with (
        tilert.Device("cpu") as device,
        search.load(device, args.db, args.retune) as kernel,
        threadpool_limits(device.multiprocessors),
    ):
        print(f"{device.model}, {device.multiprocessors} threads, float32 {size}^3")
        print(f"OpenBLAS {blas['version']} with its {blas['architecture']} kernels")
        print(f"tilert tuned to {search.winner(kernel)}")
        sides: dict[str, Callable[[], object]] = {
            "tilert": lambda: kernel(a, b, c),
            "OpenBLAS": lambda: np.matmul(a, b.T, out=c),
        }
        seconds: dict[str, list[float]] = {name: [] for name in sides}
        for _ in range(ROUNDS):
            for name, work in sides.items():
                c.fill(np.nan)
                seconds[name] += time_runs(work)
                # Not np.linalg.norm, which would wake OpenBLAS's threads.
                error = np.sqrt(np.square(c - want).sum() / np.square(want).sum())
                if not error <= MAX_ERROR:
                    parser.exit(1, f"error: {name} has a relative error of {error:.2e}\n")

    medians = {name: statistics.median(times) for name, times in seconds.items()}
    for name, median in medians.items():
        print(f"{name:9}{median * 1e3:8.2f} ms{2 * size**3 / median / 1e9:7.0f} GFLOP/s")
    print(f"tilert runs at {medians['OpenBLAS'] / medians['tilert']:.2f} of OpenBLAS")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
