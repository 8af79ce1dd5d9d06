"""Time the compiler on kernels of the usual length, about 30 statements, and on multiples of it."""

import argparse
import os
import resource
import subprocess
import tempfile
import textwrap
from pathlib import Path
from typing import NamedTuple

BUILD = Path(os.environ.get("TILERT_BUILD", Path(__file__).resolve().parent.parent / "build"))
USUAL_STATEMENTS = 30

FRAME = """import tilelang.language as T

n = T.dynamic("n")
Rows = T.Tensor((n, 64), "float16")


@T.prim_func
def kernel(X: Rows, Y: Rows, Z: Rows):
    with T.Kernel(T.ceildiv(n, 64), threads=128) as b:
        tx = T.get_thread_binding()
        v = T.alloc_var("float32")
        left = T.alloc_shared((64, 64), "float16")
        right = T.alloc_shared((64, 64), "float16")
        total = T.alloc_fragment((64, 64), "float32")
        top = T.alloc_fragment((64,), "float32")
{body}
"""


class Shape(NamedTuple):
    """A kernel that repeats `piece`, numbered by {k}, under the line `opening` if it has one."""

    piece: str
    opening: str = ""

    def source(self, multiple: int) -> str:
        pieces = USUAL_STATEMENTS * multiple // len(self.piece.splitlines())
        body = "\n".join(self.piece.format(k=k + 1) for k in range(pieces))
        if self.opening:
            body = f"{self.opening}\n{textwrap.indent(body, '    ')}"
        return FRAME.format(body=textwrap.indent(body, " " * 8))


SHAPES = {
    "scalars": Shape("x{k} = X[b + {k}, tx % 64]\nv = v * x{k} + {k}\nZ[b + {k}, tx] = v"),
    "branches": Shape("if X[b + {k}, tx % 64] > v:\n    v = v * 0.5 + {k}\n    Z[b + {k}, tx] = v"),
    "shared-scalars": Shape(
        "left[tx // 2, tx % 2] = v + {k}\nv = v * left[tx // 2, tx % 2]\nZ[b + r, tx] = v", "for r in range(n):"
    ),
    "parallel-body": Shape(
        "x{k} = X[b * 64 + i, j] * {k}\ntotal[i, j] = x{k} - i\nZ[b * 64 + i, j] += total[i, j]",
        "for i, j in T.Parallel(64, 16):",
    ),
    "tile-ops": Shape(
        "T.copy(X[(b + {k}) * 64, 0], left)\nT.copy(left, total)\nT.reduce_max(total, top, dim=1)\n"
        "for i, j in T.Parallel(64, 64):\n    total[i, j] -= top[i]\nT.copy(total, Z[(b + {k}) * 64, 0])"
    ),
    "buffers": Shape(
        's{k} = T.alloc_shared((16, 64), "float16")\nf{k} = T.alloc_fragment((16, 64), "float32")\n'
        "T.copy(X[(b + {k}) * 16, 0], s{k})\nT.copy(s{k}, f{k})\nT.copy(f{k}, Z[(b + {k}) * 16, 0])"
    ),
    "gemm-loops": Shape(
        "T.clear(total)\nfor r in T.Pipelined(n // 64, num_stages=2):\n"
        "    T.copy(X[(r + {k}) * 64, 0], left)\n    T.copy(Y[(r + b) * 64, 0], right)\n"
        "    T.gemm(left, right, total)\nT.copy(total, Z[(b + {k}) * 64, 0])"
    ),
}


def cpu_seconds(command: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="sm_90a")
    parser.add_argument("--multiples", type=int, nargs="+", default=[1, 10, 100])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--emit", default="asm", help="thread-ir leaves out LLVM")
    parser.add_argument("--runs", type=int, default=3, help="the least time is reported")
    args = parser.parse_args()

    print(f"{'CPU seconds':16}" + "".join(f"{multiple:>8}x" for multiple in args.multiples))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.py")
        command = [str(BUILD / "bin/tilert"), "compile", str(path), "--no-db", "--target", args.target]
        command += ["--emit", args.emit, "-o", str(Path(folder, "output"))]
        for name in args.shapes:
            print(f"{name:16}", end="")
            for multiple in args.multiples:
                path.write_text(SHAPES[name].source(multiple))
                print(f"{min(cpu_seconds(command) for _ in range(args.runs)):9.3f}", end="", flush=True)
            print()


if __name__ == "__main__":
    main()
