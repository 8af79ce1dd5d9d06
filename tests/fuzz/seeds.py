"""Writes the fuzzers' first inputs: seeds.py PROGRAM FOLDER."""

import ast
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
TARGETS = ["sm_90a", "sm_80", "sm_100a", "gfx942", "cpu"]
CALLER = """
import tilelang.language as T
@T.prim_func
def main(A: T.Tensor((1,), "int32")):
    with T.Kernel(1):
        {}()
        A[0] = 1
"""


def names_in(node: ast.AST) -> set[str]:
    return {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}


def single_functions(path: Path, is_wanted: Callable[[ast.FunctionDef], bool]) -> Iterator[tuple[str, str]]:
    """Each wanted function of a file with only those that it needs, so that no change to it is wasted."""
    module = ast.parse(path.read_text())
    functions = {node.name: node for node in module.body if isinstance(node, ast.FunctionDef)}
    rest = [node for node in module.body if not isinstance(node, ast.FunctionDef)]
    for name, entry in functions.items():
        if not is_wanted(entry):
            continue
        needed = names_in(entry).union(*map(names_in, rest))
        for _ in functions:
            needed = needed.union(*(names_in(functions[other]) for other in needed & functions.keys()))
        body = [node for node in module.body if node in rest or getattr(node, "name", None) in needed - {name}]
        yield name, ast.unparse(ast.Module([*body, entry], []))


def is_entry(function: ast.FunctionDef) -> bool:
    return any(word in ast.unparse(decorator) for decorator in function.decorator_list for word in ("jit", "prim_func"))


def write_sources(folder: Path) -> None:
    for kernels in ["kernels", "examples", "tests/device/kernels"]:
        for path in (ROOT / kernels).rglob("*.py"):
            for name, text in single_functions(path, is_entry):
                (folder / f"{path.stem}.{name}.py").write_text(text)
    semantics = ROOT / "tests/frontend/python_semantics.py"
    for name, text in single_functions(semantics, lambda function: function.name.startswith("check_")):
        (folder / f"{name}.py").write_text(text + CALLER.format(name))


def write_compiled(program: str, folder: Path) -> None:
    for index, source in enumerate(sorted((folder / "source").glob("*.py"))):
        stage = ["tile-ir", "thread-ir", "tile-ir", "binary"][index % 4]
        output = folder / ("artifact" if stage == "binary" else "ir") / source.stem
        options = ["--target", TARGETS[index % len(TARGETS)], "--emit", stage, "-o", str(output), f"-I{ROOT}/kernels"]
        # A kernel that needs parameters or another target fails, and gives no seed.
        subprocess.run([program, "compile", "--no-db", source, *options], capture_output=True, check=False)


def write_arrays(folder: Path) -> None:
    for index, dtype in enumerate(["?", "i1", "<u2", ">i4", "<i8", "<f2", ">f4", "<f8", "<c8"]):
        values = np.arange(12).astype(dtype)
        for name, array in {"c": values.reshape(3, 4), "f": values.reshape(2, 3, 2).T, "scalar": values[1]}.items():
            np.save(folder / f"{index}{name}.npy", array)


def main(program: str, folder: Path) -> None:
    for name in ["source", "ir", "artifact", "npy"]:
        (folder / name).mkdir(parents=True, exist_ok=True)
    write_sources(folder / "source")
    write_compiled(program, folder)
    write_arrays(folder / "npy")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
