"""Where things are, and the Python binding of this checkout on its own build."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("TILERT_BUILD", ROOT / "build")).resolve()

sys.path.insert(0, str(ROOT / "bindings/python"))
os.environ["TILERT_LIBRARY"] = str(BUILD / "lib/libtilert.so")

import tilert  # noqa: E402

__all__ = ["BUILD", "ROOT", "tilert"]
