"""Tuned kernels for the benchmarks: from a store if it has them, and else by running `tilert tune`."""

import json
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from checkout import BUILD, tilert

Grid = Mapping[str, int | str | Sequence[int | str]]

BUDGET_SECONDS = 8  # for one search


def toml_value(value: object) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{key} = {toml_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(toml_value, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


@dataclass(frozen=True)
class Search:
    source: str  # "std.gemm", or an absolute path; either may end with ":entry"
    params: Mapping[str, int | str]
    sizes: Mapping[str, int]
    space: Sequence[Grid] = ()  # none means the kernel's own
    more: Mapping[str, object] = field(default_factory=dict)  # other keys of the tuning file, such as "args"

    def to_toml(self) -> str:
        keys = {"source": self.source, "params": self.params, "sizes": self.sizes, "space": self.space, **self.more}
        lines = [f"{key} = {toml_value(value)}\n" for key, value in keys.items() if value]
        # A case runs at one size, and its result is checked there.
        return f'budget = "{BUDGET_SECONDS}s"\n[[kernel]]\ncheck_other_sizes = false\n' + "".join(lines)

    def load(self, device: tilert.Device, store: Path | None, retune: bool) -> tilert.Kernel:
        """With no store, the kernel is in its default configuration."""
        if store and (retune or not self.is_tuned(device, store)):
            self.tune(device, store)
        return self.find(device, store)

    def find(self, device: tilert.Device, store: Path | None) -> tilert.Kernel:
        path, _, entry = self.source.partition(":")
        with tilert.Context(store) as context:
            return context.kernel(device, path, self.params, entry)

    def winner(self, kernel: tilert.Kernel) -> dict[str, str] | None:
        """What tuning chose at exactly these sizes on this model of device, if it has been done."""
        chosen = kernel.configuration_at(self.sizes)
        return chosen.defines if (chosen.sizes, chosen.device_model) == (self.sizes, kernel.device.model) else None

    def is_tuned(self, device: tilert.Device, store: Path) -> bool:
        if not store.exists():
            return False
        with self.find(device, store) as kernel:
            return self.winner(kernel) is not None

    def tune(self, device: tilert.Device, store: Path) -> None:
        log = store.with_suffix(".log")
        log.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder, log.open("a", encoding="utf-8") as trials:
            config = Path(folder, "search.toml")
            config.write_text(self.to_toml(), encoding="utf-8")
            command = [
                str(BUILD / "bin/tilert"),
                "tune",
                str(config),
                "--device",
                device.name,
                "--db",
                str(store),
                "--retune",
            ]
            done = subprocess.run(command, stdout=trials, stderr=trials, timeout=8 * BUDGET_SECONDS, check=False)
        if done.returncode != 0:
            tail = log.read_text(encoding="utf-8")[-2000:]
            raise RuntimeError(f"tilert tune ended with status {done.returncode}:\n{tail}")
