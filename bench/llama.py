"""Tune, pack and run examples/llama at the shapes of Llama-3-8B, with random bfloat16 weights."""

import argparse
import json
import math
import struct
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from checkout import BUILD, tilert

HIDDEN, INTERMEDIATE, HEADS, KV_HEADS, VOCABULARY = 4096, 14336, 32, 8, 128256
KV = HIDDEN // HEADS * KV_HEADS
LAYER = {
    "input_layernorm": [HIDDEN],
    "self_attn.q_proj": [HIDDEN, HIDDEN],
    "self_attn.k_proj": [KV, HIDDEN],
    "self_attn.v_proj": [KV, HIDDEN],
    "self_attn.o_proj": [HIDDEN, HIDDEN],
    "post_attention_layernorm": [HIDDEN],
    "mlp.gate_proj": [INTERMEDIATE, HIDDEN],
    "mlp.up_proj": [INTERMEDIATE, HIDDEN],
    "mlp.down_proj": [HIDDEN, INTERMEDIATE],
}
RUN = 1 << 24  # Drawing 8 billion numbers would take minutes, so weights are runs of this many from one pool.


def bfloat16(values: np.ndarray) -> np.ndarray:
    return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)


def write_shard(path: Path, shapes: dict[str, list[int]], pool: np.ndarray, seed: int) -> None:
    index, end = {}, 0
    for name, shape in shapes.items():
        begin, end = end, end + 2 * math.prod(shape)
        index[f"{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": [begin, end]}
    header = json.dumps(index).encode()
    random = np.random.default_rng(seed)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        for shape in shapes.values():
            source = pool if len(shape) == 2 else bfloat16(np.ones(1)).repeat(2 * RUN)
            for left in range(math.prod(shape), 0, -RUN):
                file.write(source[random.integers(RUN) :][: min(left, RUN)].data)


def write_model(folder: Path, layers: int) -> None:
    config = {
        "model_type": "llama",
        "num_hidden_layers": layers,
        "hidden_size": HIDDEN,
        "intermediate_size": INTERMEDIATE,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KV_HEADS,
        "vocab_size": VOCABULARY,
        "rms_norm_eps": 1e-5,
        "rope_theta": 500000.0,
    }
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    shards = [{"model.embed_tokens": [VOCABULARY, HIDDEN], "model.norm": [HIDDEN]}, {"lm_head": [VOCABULARY, HIDDEN]}]
    shards += [{f"model.layers.{index}.{name}": shape for name, shape in LAYER.items()} for index in range(layers)]
    pool = bfloat16(0.02 * np.random.default_rng(0).standard_normal(2 * RUN, dtype=np.float32))
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda n: write_shard(folder / f"{n}.safetensors", shards[n], pool, n), range(len(shards))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=32, help="each takes 0.44 GB in $TMPDIR, and the rest 2.1")
    parser.add_argument("--prompt", type=int, default=512, help="tokens")
    parser.add_argument("--tokens", type=int, default=256, help="to decode")
    parser.add_argument("--db", type=Path, default=BUILD / "llama.db", help="the store of tuning results")
    args = parser.parse_args()
    with tilert.Device() as device:
        print(device.model, flush=True)
        target = device.target

    with tempfile.TemporaryDirectory() as folder:
        write_model(Path(folder), args.layers)
        tool, llama = str(BUILD / "bin/tilert"), [str(BUILD / "examples/llama-runtime"), folder]
        tuning, shipped = Path(folder, "llama.toml"), f"{folder}/shipped.db"
        tuning.write_bytes(subprocess.check_output([*llama, "--tuning-file"]))
        prompt = [str(token) for token in np.random.default_rng(0).integers(VOCABULARY, size=args.prompt)]

        def run_with(store: Path, title: str) -> None:
            pack = [tool, "pack", str(tuning), "--db", str(store), "--target", target, "-o", shipped]
            subprocess.run(pack, stdout=subprocess.DEVNULL, check=True)
            print(title, flush=True)
            options = ["--shipped", shipped, "--tokens", str(args.tokens + 1)]
            subprocess.run([*llama, *options, *prompt], stdout=subprocess.DEVNULL, check=True)

        run_with(Path(folder, "none.db"), "untuned")
        subprocess.run([tool, "tune", str(tuning), "--db", str(args.db)], check=True)
        run_with(args.db, "tuned")


if __name__ == "__main__":
    main()
