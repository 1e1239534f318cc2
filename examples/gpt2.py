"""Generates text with GPT-2. Every activation stays on the device, and only tokens come back.

pip install huggingface_hub safetensors tokenizers
python examples/gpt2.py "The best way to learn is" --device vulkan
"""

import argparse
import itertools
import json
import math
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import snapshot_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import cubedock
from cubedock import Tensor


class GPT2:
    def __init__(self, folder: Path, device: cubedock.Device) -> None:
        self.config = config = json.loads((folder / "config.json").read_text())
        self.device = device
        upload = device.default_stream.upload
        self.weights = {
            name.removeprefix("transformer."): upload(values, "f32", persistent=True)
            for name, values in load_file(folder / "model.safetensors").items()
            if not name.endswith(".attn.bias")  # Older files store the causal mask.
        }
        self.heads, self.head_size = config["n_head"], config["n_embd"] // config["n_head"]

    def parameters(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def linear(self, name: str, x: Tensor, activation: cubedock.Activation = "none") -> Tensor:
        weight, bias = self.parameters(name)
        return cubedock.matmul(x, weight, bias=bias, activation=activation)

    def normalize(self, name: str, x: Tensor) -> Tensor:
        eps = self.config["layer_norm_epsilon"]
        normalized: Tensor = cubedock.layer_norm(x, *self.parameters(name), eps=eps)
        return normalized

    def attend(self, name: str, x: Tensor, cache: Tensor, mask: Tensor) -> Tensor:
        """`cache` has the keys and values so far, and room at its end for those of x."""
        projected = self.linear(f"{name}.c_attn", x)
        heads = projected.reshape(len(x), 3, self.heads, self.head_size).permuted((1, 2, 0, 3))
        cache[:, :, -len(x) :] = heads[1:]
        queries, (keys, values) = heads[0], cache

        scores = cubedock.matmul(queries, keys.mT, alpha=self.head_size**-0.5, c=mask)
        mixed = cubedock.softmax(scores) @ values
        return self.linear(f"{name}.c_proj", mixed.permuted((1, 0, 2)).reshape(x.shape))

    def create_caches(self) -> Tensor:
        """Room for each layer's keys and values."""
        shape = self.config["n_layer"], 2, self.heads, self.config["n_positions"], self.head_size
        return cubedock.empty(shape, device=self.device)

    def next_logits(self, tokens: Tensor, caches: Tensor, seen: int) -> Tensor:
        """Of the token after these, which follow `seen` earlier ones in the caches."""
        total = seen + len(tokens)
        positions = cubedock.arange(total, device=self.device)
        mask = cubedock.where(positions <= positions[seen:, None], 0.0, -math.inf)
        x = self.weights["wte.weight"][tokens] + self.weights["wpe.weight"][seen:total]
        for layer, cache in enumerate(caches[:, :, :, :total]):
            block = f"h.{layer}"
            x += self.attend(f"{block}.attn", self.normalize(f"{block}.ln_1", x), cache, mask)
            y = self.normalize(f"{block}.ln_2", x)
            hidden = self.linear(f"{block}.mlp.c_fc", y, "gelu_tanh")
            x += self.linear(f"{block}.mlp.c_proj", hidden)
        return self.normalize("ln_f", x[-1]) @ self.weights["wte.weight"].T

    def generate(self, prompt: list[int]) -> Iterator[int]:
        """The likeliest next token, again and again, until the context is full."""
        tokens, caches, seen = cubedock.asarray(prompt, device=self.device), self.create_caches(), 0
        while (total := seen + len(tokens)) <= self.config["n_positions"]:
            logits = self.next_logits(tokens, caches, seen)
            seen, tokens = total, cubedock.argmax(logits, keepdims=True)
            yield tokens.item()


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
