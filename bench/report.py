"""Turn the results of compare.py into the tables and the chart of docs/performance.md."""

import argparse
import json
import sys
import tomllib
from pathlib import Path
from statistics import geometric_mean
from typing import Any

Record = dict[str, Any]

ROW, LABELS, PIXELS_PER_UNIT, LEAST, MOST = 15, 200, 600, 0.7, 1.4
LAST_FIXED = "silu_mul_16384"  # The cases of suite.toml after this one are outside the fixed suite.
WEAK_PEERS = ("gemm_w4a16", "mla_decode", "gemm_grouped")


def speed(case: Record) -> float:
    return float(case["peer_us"] / case["tilert_us"])


def is_loss(case: Record) -> bool:
    return round(speed(case), 2) < 1


def table(cases: list[Record]) -> str:
    lines = ["| Case | Fastest peer | Its µs | tilert µs | Speed | Untuned µs |", "|---|---|--:|--:|--:|--:|"]
    for case in cases:
        ratio = f"**{speed(case):.2f}**" if is_loss(case) else f"{speed(case):.2f}"
        peer, tuned, untuned = (
            f"{case[key]:.1f}" if case[key] else "failed" for key in ("peer_us", "tilert_us", "untuned_us")
        )
        lines.append(f"| `{case['name']}` | {case['peer']} | {peer} | {tuned} | {ratio} | {untuned} |")
    return "\n".join(lines)


def families(cases: list[Record]) -> str:
    """The speeds of each family, over those of its cases that are in the fixed suite."""
    suite = tomllib.loads(Path(__file__).with_name("suite.toml").read_text(encoding="utf-8"))["case"]
    names = [case["name"] for case in suite]
    fixed = [case for case in cases if case["name"] in names[: names.index(LAST_FIXED) + 1]]
    lines = ["| Family | Cases | Geometric mean | Least |", "|---|--:|--:|--:|"]
    for family in dict.fromkeys(case["family"] for case in fixed):
        speeds = [speed(case) for case in fixed if case["family"] == family]
        lines.append(f"| `{family}` | {len(speeds)} | {geometric_mean(speeds):.3f} | {min(speeds):.3f} |")
    return "\n".join(lines)


def ceilings(cases: list[Record], reading: Record, multiplying: Record) -> str:
    """The cases whose peers are too weak to measure by, against the peers' rates in the two cases given."""
    most_tbps = reading["bytes"] / reading["peer_us"] / 1e6
    most_tflops = multiplying["flops"] / multiplying["peer_us"] / 1e6
    lines = [f"| Case | TB/s | Of {most_tbps:.2f} | TFLOP/s | Of {most_tflops:.0f} |", "|---|--:|--:|--:|--:|"]
    for case in cases:
        if case["family"] in WEAK_PEERS:
            tbps, tflops = (case[key] / case["tilert_us"] / 1e6 for key in ("bytes", "flops"))
            rates = f"{tbps:.2f} | {tbps / most_tbps:.0%} | {tflops:.0f} | {tflops / most_tflops:.0%}"
            lines.append(f"| `{case['name']}` | {rates} |")
    return "\n".join(lines)


def chart(cases: list[Record]) -> str:
    """A bar for each case, from the peer's speed to tilert's."""

    def x_of(ratio: float) -> float:
        return LABELS + (min(max(ratio, LEAST), MOST) - LEAST) * PIXELS_PER_UNIT

    width, height, even = x_of(MOST) + 50, ROW * (len(cases) + 3), x_of(1)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" '
        'font-family="sans-serif" font-size="11">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{even:.0f}" y="{ROW}" text-anchor="middle">tilert\'s speed over that of the fastest peer</text>',
    ]
    for row, case in enumerate(cases, start=2):
        x, y, wins = x_of(speed(case)), row * ROW, not is_loss(case)
        parts += [
            f'<text x="8" y="{y + 10}">{case["name"]}</text>',
            f'<rect x="{min(x, even):.1f}" y="{y + 1}" width="{abs(x - even):.1f}" height="{ROW - 3}" '
            f'fill="{"#2a7ab0" if wins else "#c8501e"}"/>',
            f'<text x="{max(x, even) + 4:.0f}" y="{y + 10}">{speed(case):.2f}</text>',
        ]
    parts.append(f'<path d="M{even:.0f} {2 * ROW} V{height - ROW}" stroke="black"/>')
    return "\n".join([*parts, "</svg>\n"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, metavar="FILE.json")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="write the chart here")
    args = parser.parse_args()
    results = json.loads(args.results.read_text(encoding="utf-8"))
    named = {case["name"]: case for case in results["cases"]}
    cases = [case for case in named.values() if "tilert_us" in case]
    print(table(cases), families(cases), sep="\n\n")
    if "ceiling_read" in named and "gemm_8192" in named:
        print("\n" + ceilings(cases, named["ceiling_read"], named["gemm_8192"]))
    if args.chart:
        args.chart.write_text(chart(cases), encoding="utf-8")
    for what, reason in results["failures"].items():
        print(f"error: the figures leave out {what}, which failed: {reason}", file=sys.stderr)
    return 1 if results["failures"] else 0


if __name__ == "__main__":
    raise SystemExit(main())
