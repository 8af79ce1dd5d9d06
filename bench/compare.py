"""Time tilert against cuBLAS, cuDNN, PyTorch and Triton on suite.toml, in one process and by one method."""

import argparse
import json
import subprocess
import tomllib
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import peers
from checkout import BUILD, ROOT, tilert
from solutions import SOLUTIONS, Argument, Solution
from tuning import Search

Record = dict[str, Any]
Load = Callable[..., tilert.Kernel]

MAX_ERROR = 4e-3  # relative to a float64 reference; rounding a right result to bfloat16 gives 1.7e-3


class Launcher:
    """A kernel as `peers.time_launches` calls one: it makes its results, and runs on torch's current stream."""

    def __init__(self, kernel: tilert.Kernel, sizes: Mapping[str, int], input_count: int) -> None:
        self.kernel = kernel
        self.shapes = [kernel.shape_at(sizes, index) for index in range(input_count, len(kernel.parameters))]
        self.workspace = torch.empty(kernel.workspace_at(sizes), device="cuda", dtype=torch.uint8)

    def __call__(self, *inputs: Argument, poison: bool = False) -> peers.Inputs:
        results = tuple(torch.empty(shape, device="cuda", dtype=torch.bfloat16) for shape in self.shapes)
        if poison:  # fresh memory could still hold a peer's right answer
            for result in results:
                result.fill_(float("nan"))
        self.kernel(*inputs, *results, workspace=self.workspace)
        return results


def checked_error(got: Tensor | peers.Inputs, want: peers.Inputs) -> float:
    error = peers.relative_error(got, want)
    if not error <= MAX_ERROR:
        raise ValueError(f"wrong result: the relative error is {error:.2e}")
    return error


def time_peer(peer: peers.Kernel, sets: list[peers.Inputs], want: peers.Inputs) -> Record:
    return {"rel_error": checked_error(peer(*sets[0]), want), "us": peers.time_launches(peer, sets)}


def time_tilert(solution: Solution, load: Load, sets: list[peers.Inputs], want: peers.Inputs) -> Record:
    sizes, prepared = solution.search.sizes, [solution.prepare(*inputs) for inputs in sets]
    with load(solution.search) as kernel:
        launch = Launcher(kernel, sizes, len(prepared[0]))
        error = checked_error(launch(*prepared[0], poison=True), want)
        us = peers.time_launches(launch, prepared)
        return {"tilert_us": us, "rel_error": error, "configuration": solution.search.winner(kernel)}


class Failures:
    """Lets the run go on after one measurement has failed, and remembers that it did."""

    def __init__(self) -> None:
        self.reasons: dict[str, str] = {}

    def attempt(self, what: str, measure: Callable[[], Record]) -> Record:
        try:
            return measure()
        except Exception as error:
            self.reasons[what] = f"{type(error).__name__}: {error}"
            print(f"{what} failed: {self.reasons[what]}", flush=True)
            return {}


def run_case(case: Record, load: Load, skip: list[str], failures: Failures) -> Record:
    name, family = case["name"], case["family"]
    torch.manual_seed(0)
    torch.compiler.reset()
    problem = peers.FAMILIES[family](**case["shape"])
    sets = problem.input_sets()
    want = problem.wanted(sets[0])

    times = {}
    for peer, fn in problem.peers.items():
        if not any(word in peer for word in skip) and (
            timed := failures.attempt(f"{name}: {peer}", partial(time_peer, fn, sets, want))
        ):
            times[peer] = timed["us"]
    best = min(times, key=times.__getitem__)
    record: Record = {"name": name, "family": family, "peer": best, "peer_us": times[best], "peers_us": times}
    record |= {"flops": problem.flops, "bytes": problem.nbytes}
    if family in SOLUTIONS:
        solution = SOLUTIONS[family](**case["shape"])
        record |= failures.attempt(f"{name}: tilert", partial(time_tilert, solution, load, sets, want))
        untuned = partial(time_tilert, solution, partial(load, store=None), sets, want)
        record["untuned_us"] = failures.attempt(f"{name}: untuned", untuned).get("tilert_us")
    print(describe(record, problem), flush=True)
    return record


def describe(record: Record, problem: peers.Problem) -> str:
    line = f"{record['name']:25}" + "".join(f" {peer:>8}{us:9.2f} us" for peer, us in record["peers_us"].items())
    if "tilert_us" not in record:
        return line
    us = record["tilert_us"]
    configuration = " ".join(f"{name}={value}" for name, value in (record["configuration"] or {}).items())
    return (
        f"{line}  tilert{us:9.2f} us {problem.flops / us / 1e6:4.0f} TFLOP/s {problem.nbytes / us / 1e6:4.2f} TB/s"
        f"  {record['peer_us'] / us:.3f} of {record['peer']}  untuned {record['untuned_us'] or 0:.2f} us"
        f"  {configuration}"
    )


def measure_overheads(device: tilert.Device) -> Record:
    command = [str(BUILD / "bin/tilert-overheads"), device.name]
    figures: Record = json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)
    print("overheads:", json.dumps(figures), flush=True)
    return figures


def current_commit() -> str | None:
    try:
        return subprocess.check_output(
            ["git", "rev-parse", "HEAD"], cwd=ROOT, text=True, stderr=subprocess.PIPE
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def save(report: Record, path: Path | None) -> None:
    if path:
        path.write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")


def main() -> int:
    suite = tomllib.loads((ROOT / "bench/suite.toml").read_text(encoding="utf-8"))["case"]
    cases = {case["name"]: case for case in suite}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--family", choices=peers.FAMILIES, action="append", help="run only these families")
    parser.add_argument("--case", choices=cases, action="append", metavar="NAME", help="run only these cases")
    parser.add_argument("--out", type=Path, metavar="FILE.json", help="write the results here")
    parser.add_argument("--db", type=Path, default=BUILD / "bench.db", help="the store; trials are logged beside it")
    parser.add_argument("--retune", action="store_true", help="tune even what the store already has")
    parser.add_argument(
        "--skip", choices=["triton", "compile", "overheads"], action="append", default=[], help="leave this out"
    )
    args = parser.parse_args()
    if not torch.cuda.is_available():
        parser.exit(1, "error: PyTorch finds no CUDA GPU; bench/cpu_gemm.py is the benchmark for a CPU\n")

    failures = Failures()
    with tilert.Device(f"cuda:{torch.cuda.current_device()}") as device:
        load = partial(Search.load, device=device, store=args.db, retune=args.retune)
        report: Record = {"device": device.model, "commit": current_commit(), "cases": [], "failures": failures.reasons}
        for name, case in cases.items():
            wanted = (not args.family or case["family"] in args.family) and (not args.case or name in args.case)
            if wanted and (record := failures.attempt(name, partial(run_case, case, load, args.skip, failures))):
                report["cases"].append(record)
                save(report, args.out)  # a run that is cut short keeps what it has
        if "overheads" not in args.skip:
            report["overheads"] = failures.attempt("overheads", partial(measure_overheads, device))
    save(report, args.out)
    return 1 if failures.reasons else 0


if __name__ == "__main__":
    raise SystemExit(main())
