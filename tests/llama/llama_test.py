"""examples/llama against transformers.

tiny/ is a random model that transformers saved, with the logits that it gave, so that most of this runs without it.
`llama_test.py --record` writes that folder again.
"""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np

BUILD = Path(os.environ.get("TILERT_BUILD", "build"))
TINY = Path(__file__).resolve().parent / "tiny"
PROMPT, STEPS = [(7 * n * n + 3) % 48 for n in range(21)], 14  # Each of the two runs into a new page.
LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


def run(program, *arguments, check=True):
    done = subprocess.run([BUILD / program, *map(str, arguments)], capture_output=True, text=True, check=False)
    if check and done.returncode != 0:
        raise AssertionError(done.stderr)
    return done


def gpus():
    return ["cuda:0"] if "cuda:0" in run("bin/tilert", "devices").stdout else []


def relative_error(got, want):
    """That of the worst step."""
    return (np.linalg.norm(got - want, axis=1) / np.linalg.norm(want, axis=1)).max()


def random_llama(hidden, intermediate, layers, heads, kv_heads, vocabulary, **more):
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        hidden_size=hidden,
        intermediate_size=intermediate,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=kv_heads,
        vocab_size=vocabulary,
        eos_token_id=None,
        initializer_range=hidden**-0.5,  # Smaller weights would attend to everything alike, and hide wrong positions.
        **more,
    )
    model = transformers.LlamaForCausalLM(config).eval().requires_grad_(False)
    for name, weight in model.named_parameters():
        if "norm" in name:
            weight.uniform_(0.5, 1.5)
    return model


def logits_after(model, prompt, added):
    """Those that each added token was picked from."""
    import torch

    return model(torch.tensor([prompt + added[:-1]])).logits[0, len(prompt) - 1 :].float().numpy()


def record():
    import torch

    model = random_llama(32, 48, 2, 2, 1, 48, rope_parameters=LLAMA_3_ROPE)
    model.save_pretrained(TINY)
    (TINY / "generation_config.json").unlink()
    added = model.generate(torch.tensor([PROMPT]), max_new_tokens=STEPS, do_sample=False)[0, len(PROMPT) :].tolist()
    np.save(TINY / "logits.npy", logits_after(model, PROMPT, added))


class Llama(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory(suffix=" é[1]")))

    def generate(self, folder, *options, prompt=PROMPT, steps=STEPS, program="llama"):
        file = self.scratch / "logits"
        done = run(f"examples/{program}", folder, "--tokens", steps, "--logits", file, *options, *prompt)
        tokens = [int(word) for word in done.stdout.split()]
        logits = np.fromfile(file, np.float32).reshape(len(tokens), -1)
        self.assertEqual(tokens, logits.argmax(axis=1).tolist())
        return tokens, logits


class Recorded(Llama):
    def setUp(self):
        super().setUp()
        self.want = np.load(TINY / "logits.npy")
        self.folder = shutil.copytree(TINY, self.scratch / "tiny")

    def edit_config(self, **changes):
        config = json.loads((TINY / "config.json").read_text()) | changes
        (self.folder / "config.json").write_text(json.dumps(config, indent=1), encoding="utf-8-sig", newline="\r\n")

    def expect_refusal(self, message, *arguments, program="llama"):
        done = run(f"examples/{program}", self.folder, "--device", "cpu", *arguments, 1, check=False)
        self.assertEqual(done.returncode, 1)
        self.assertIn(message, done.stderr)

    def test_the_runtime_library_runs_it_from_a_shipped_store(self):
        tuning, shipped = self.scratch / "llama.toml", self.scratch / "shipped.db"
        tuning.write_text(run("examples/llama", self.folder, "--tuning-file").stdout)
        run("bin/tilert", "pack", tuning, "--target", "cpu", "-o", shipped)
        options = ["--device", "cpu", "--shipped", shipped]
        _, logits = self.generate(self.folder, *options, program="llama-runtime")
        self.assertLess(relative_error(logits, self.want), 1e-5)

        # As transformers 4 wrote it, and with a token to stop at.
        tokens = self.want.argmax(axis=1).tolist()
        self.edit_config(rope_parameters=None, rope_scaling=LLAMA_3_ROPE, rope_theta=500, eos_token_id=[99, tokens[5]])
        self.assertEqual(self.generate(self.folder, *options)[0], tokens[: tokens.index(tokens[5]) + 1])
        # This file, if it is there, has the only say.
        later = next(token for token in tokens if token not in tokens[:6])
        for stop, count in [(later, tokens.index(later) + 1), ([99, later], tokens.index(later) + 1), (None, STEPS)]:
            (self.folder / "generation_config.json").write_text(json.dumps({"eos_token_id": stop}))
            self.assertEqual(self.generate(self.folder, *options)[0], tokens[:count])

        self.edit_config(rms_norm_eps=0.5)
        self.expect_refusal("rmsnorm(cols=32 dtype=float32 eps=0.5) for cpu has not been built", *options)
        self.edit_config(num_hidden_layers=3)
        self.expect_refusal("has model.layers.2.input_layernorm.weight", *options)
        self.edit_config()
        os.truncate(self.folder / "model.safetensors", 30000)
        self.expect_refusal("model.safetensors is cut short", *options)

    def test_bad_input_is_refused_with_its_cause(self):
        self.expect_refusal("a token must be a whole number from 0 to 47, not '48'", 48)
        for changes, message in [
            ({"model_type": "qwen2"}, "'model_type' in config.json is qwen2"),
            ({"hidden_size": "32"}, "'hidden_size' in config.json must be a positive number"),
            ({"vocab_size": None}, "config.json has no 'vocab_size'"),
            ({"mlp_bias": True}, "biases"),
            ({"rope_parameters": {"rope_type": "yarn"}}, "yarn"),
            ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
            ({"rope_parameters": "linear"}, "must be objects"),
            ({"eos_token_id": "</s>"}, "'eos_token_id' in config.json must be an integer, or a list of them"),
            ({"eos_token_id": [2, None]}, "must be an integer"),
            ({"eos_token_id": [[2]]}, "must be an integer"),
        ]:
            self.edit_config(**changes)
            self.expect_refusal(message)
        self.edit_config()
        for text, message in [('{"eos_token_id": 2.5}', "in generation_config.json must be"), ("[]", "hold an object")]:
            (self.folder / "generation_config.json").write_text(text)
            self.expect_refusal(message)
        (self.folder / "generation_config.json").unlink()
        (self.folder / "old.safetensors").write_bytes((TINY / "model.safetensors").read_bytes())
        self.expect_refusal("is one left over?")
        (self.folder / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
        self.expect_refusal("is no safetensors file")


@unittest.skipUnless(importlib.util.find_spec("transformers"), "transformers is not installed")
class Live(Llama):
    def compare(self, folder: Path, prompt: list[int], dtype: str) -> None:
        """It must be as near to float32 as transformers itself is in that dtype, within a factor of 2."""
        import torch
        import transformers

        exact, rounded = (
            transformers.LlamaForCausalLM.from_pretrained(folder, dtype=getattr(torch, name)).requires_grad_(False)
            for name in ("float32", dtype)
        )
        stops = np.ravel(exact.generation_config.eos_token_id).tolist()
        for device in ["cpu", *gpus()]:
            with self.subTest(device=device):
                tokens, logits = self.generate(folder, "--device", device, prompt=prompt, steps=40)
                want = logits_after(exact, prompt, tokens)
                ours, theirs = relative_error(logits, want), relative_error(logits_after(rounded, prompt, tokens), want)
                print(f"{dtype} on {device}: {ours:.1e}, and transformers {theirs:.1e}", file=sys.stderr)
                self.assertEqual(len(tokens), next((at + 1 for at, one in enumerate(tokens) if one in stops), 40))
                self.assertLess(ours, 2 * theirs)

    def compare_random(self, dtype, prompt_tokens, model):
        import torch

        model.to(getattr(torch, dtype)).save_pretrained(self.scratch / "model", max_shard_size="1MB")
        prompt = np.random.default_rng(0).integers(model.config.vocab_size, size=prompt_tokens).tolist()
        self.compare(self.scratch / "model", prompt, dtype)

    @unittest.skipUnless("TILERT_TEST_LLAMA" in os.environ, "TILERT_TEST_LLAMA names no chat model in bfloat16")
    def test_a_trained_model(self) -> None:
        import transformers

        folder = Path(os.environ["TILERT_TEST_LLAMA"])
        chat = [{"role": "user", "content": "What is the capital of France?"}]
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=True)["input_ids"]
        self.compare(folder, prompt, "bfloat16")

    def test_bfloat16_with_grouped_heads_and_a_long_prompt(self):
        self.compare_random("bfloat16", 300, random_llama(512, 704, 3, 4, 2, 1000, rope_parameters=LLAMA_3_ROPE))

    def test_float16_with_tied_embeddings_and_one_token(self):
        self.compare_random("float16", 1, random_llama(192, 328, 2, 2, 2, 501, head_dim=64, tie_word_embeddings=True))


if __name__ == "__main__":
    record() if sys.argv[1:] == ["--record"] else unittest.main()
