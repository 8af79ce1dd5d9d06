"""Times std.gemm, untuned, against cuBLAS at row counts that were chosen for neither."""

import statistics
from functools import partial

import peers
from checkout import tilert
from compare import time_peer, time_tilert
from solutions import gemm
from tuning import Search

LAYERS = [(6144, 4096), (4096, 4096), (4096, 14336), (4608, 3584), (3584, 18944)]  # N and K
ROW_COUNTS = [round(140 * 1.31**step) for step in range(12)]


def speed(device: tilert.Device, m: int, n: int, k: int) -> float:
    problem = peers.FAMILIES["gemm"](m=m, n=n, k=k)
    sets = problem.input_sets()
    want = problem.wanted(sets[0])
    ours = time_tilert(gemm(m, n, k), partial(Search.find, device=device, store=None), sets, want)
    return float(time_peer(problem.peers["cublas"], sets, want)["us"] / ours["tilert_us"])


def main() -> None:
    speeds = []
    with tilert.Device("cuda") as device:
        print(f"{device.model}\n{'N x K at M =':14}", *(f"{m:5}" for m in ROW_COUNTS))
        for n, k in LAYERS:
            row = [speed(device, m, n, k) for m in ROW_COUNTS]
            print(f"{n:5} x {k:<6}", *(f"{each:5.2f}" for each in row), flush=True)
            speeds += row
    print(f"geometric mean {statistics.geometric_mean(speeds):.3f}, least {min(speeds):.3f}, most {max(speeds):.3f}")


if __name__ == "__main__":
    main()
