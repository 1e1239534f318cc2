"""Generates text with GPT-2. Every linear layer is one fused cubedock matmul; NumPy does the rest.

pip install huggingface_hub safetensors tokenizers
python examples/gpt2.py "The best way to learn is" --device vulkan
"""

import argparse
import itertools
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import cubedock

Array = NDArray[np.float32]


class GPT2:
    def __init__(self, folder: Path, device: cubedock.Device) -> None:
        self.config = json.loads((folder / "config.json").read_text())
        self.weights: dict[str, Array] = {
            name.removeprefix("transformer."): values.astype(np.float32, copy=False)
            for name, values in load_file(folder / "model.safetensors").items()
        }
        self.on_device = {
            name: device.default_stream.upload(values, persistent=True)
            for name, values in self.weights.items()
            if ".c_" in name or name == "wte.weight"
        }

    def linear(
        self, name: str, x: Array | cubedock.Tensor, activation: cubedock.Activation = "none"
    ) -> cubedock.Tensor:
        weight, bias = self.on_device[f"{name}.weight"], self.on_device[f"{name}.bias"]
        return cubedock.matmul(x, weight, bias=bias, activation=activation)

    def normalize(self, name: str, x: Array) -> Array:
        deviation = np.sqrt(x.var(-1, keepdims=True) + self.config["layer_norm_epsilon"])
        unit: Array = (x - x.mean(-1, keepdims=True)) / deviation
        return unit * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def attend(self, name: str, x: Array, cache: Array) -> Array:
        """`cache` has the keys and values so far, and room at its end for those of x."""
        count, total = len(x), cache.shape[2]
        projected = self.linear(f"{name}.c_attn", x).numpy()
        heads = projected.reshape(count, 3, self.config["n_head"], -1).transpose(1, 2, 0, 3)
        cache[:, :, -count:] = heads[1:]
        queries, (keys, values) = heads[0], cache

        scores = queries @ keys.swapaxes(1, 2) / queries.shape[-1] ** 0.5
        scores[:, ~np.tri(count, total, total - count, dtype=bool)] = -np.inf
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = shares / shares.sum(-1, keepdims=True) @ values
        return self.linear(f"{name}.c_proj", mixed.swapaxes(0, 1).reshape(count, -1)).numpy()

    def generate(self, tokens: list[int]) -> Iterator[int]:
        """The likeliest next token, again and again, until the context is full."""
        layers, heads, context = (self.config[key] for key in ("n_layer", "n_head", "n_positions"))
        caches = np.empty((layers, 2, heads, context, self.config["n_embd"] // heads), np.float32)
        seen = 0
        while (total := seen + len(tokens)) <= context:
            x = self.weights["wte.weight"][tokens] + self.weights["wpe.weight"][seen:total]
            for layer, cache in enumerate(caches[:, :, :, :total]):
                block = f"h.{layer}"
                x += self.attend(f"{block}.attn", self.normalize(f"{block}.ln_1", x), cache)
                y = self.normalize(f"{block}.ln_2", x)
                hidden = self.linear(f"{block}.mlp.c_fc", y, "gelu_tanh")
                x += self.linear(f"{block}.mlp.c_proj", hidden).numpy()
            logits = cubedock.matmul(self.normalize("ln_f", x[-1]), self.on_device["wte.weight"].T)
            seen, tokens = total, [int(np.argmax(logits.numpy()))]
            yield tokens[0]


def find_model(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name)
    files = ["config.json", "model.safetensors", "tokenizer.json"]
    return Path(snapshot_download(name, allow_patterns=files))


def main() -> None:
    parser = argparse.ArgumentParser(description="Continues a text with GPT-2.")
    parser.add_argument("prompt", nargs="?", default="The best way to learn is")
    parser.add_argument(
        "--model", default="openai-community/gpt2", help="on Hugging Face, or a folder"
    )
    parser.add_argument("--device", help="BACKEND[:INDEX]; by default the best one")
    parser.add_argument("--tokens", type=int, default=32, help="how many to generate")
    arguments = parser.parse_args()

    try:
        device = cubedock.device(arguments.device)
    except cubedock.Error as error:
        parser.error(str(error))
    folder = find_model(arguments.model)
    model = GPT2(folder, device)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    if hasattr(tokenizer, "compile"):  # From tokenizers 1.0, which transformers 5 does not take.
        tokenizer = tokenizer.compile()
    prompt = tokenizer.encode(arguments.prompt).ids or [model.config["bos_token_id"]]
    room = model.config["n_positions"] - len(prompt)
    if not 0 <= arguments.tokens <= room:
        parser.error(f"the prompt has {len(prompt)} tokens, which leaves room for {max(room, 0)}")

    print(arguments.prompt, end="", flush=True)
    unprinted: list[int] = []
    for token in itertools.islice(model.generate(prompt), arguments.tokens):
        unprinted.append(token)
        text = tokenizer.decode(unprinted, skip_special_tokens=False)
        if not text.endswith("\N{REPLACEMENT CHARACTER}"):  # A character may take several tokens.
            print(text, end="", flush=True)
            unprinted.clear()
    print(tokenizer.decode(unprinted))


if __name__ == "__main__":
    main()
