"""Generates text with GPT-2. Every activation stays on the device, and only tokens come back.

pip install huggingface_hub safetensors tokenizers
python examples/gpt2.py "The best way to learn is" --device vulkan
"""

import argparse
import itertools
import json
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

    def attend(self, name: str, x: Tensor, cache: Tensor, at: Tensor, length: Tensor) -> Tensor:
        """The keys and values of x go into `cache` at these positions, which make its length."""
        projected = self.linear(f"{name}.c_attn", x)
        heads = projected.reshape(len(x), 3, self.heads, self.head_size).permuted((1, 2, 0, 3))
        cubedock.put(cache, at, heads[1:], axis=2)
        mixed = cubedock.attention(heads[:1], cache[:1], cache[1:], causal=True, kv_lengths=length)
        return self.linear(f"{name}.c_proj", mixed[0].permuted((1, 0, 2)).reshape(x.shape))

    def create_caches(self) -> Tensor:
        """Room for each layer's keys and values."""
        shape = self.config["n_layer"], 2, self.heads, self.config["n_positions"], self.head_size
        return cubedock.empty(shape, device=self.device)

    def next_logits(self, tokens: Tensor, positions: Tensor, caches: Tensor) -> Tensor:
        """Of the token after these. The caches have all the earlier positions."""
        x = self.weights["wte.weight"][tokens] + self.weights["wpe.weight"][positions]
        length = positions[-1] + 1
        for layer, cache in enumerate(caches):
            block = f"h.{layer}"
            y = self.normalize(f"{block}.ln_1", x)
            x += self.attend(f"{block}.attn", y, cache, positions, length)
            y = self.normalize(f"{block}.ln_2", x)
            hidden = self.linear(f"{block}.mlp.c_fc", y, "gelu_tanh")
            x += self.linear(f"{block}.mlp.c_proj", hidden)
        return self.normalize("ln_f", x[-1]) @ self.weights["wte.weight"].T

    def generate(self, prompt: list[int]) -> Iterator[int]:
        """The likeliest next token, again and again, until the context is full."""
        caches = self.create_caches()
        token, position = cubedock.empty((2, 1), dtype="i64", device=self.device)

        def advance(tokens: Tensor, positions: Tensor) -> None:
            cubedock.argmax(self.next_logits(tokens, positions, caches), keepdims=True, out=token)
            cubedock.add(positions[-1:], 1, out=position)

        positions = cubedock.arange(len(prompt), device=self.device)
        advance(cubedock.asarray(prompt, device=self.device), positions)
        yield token.item()
        # All that changes from one token to the next is on the device, so one graph serves all.
        graph = self.device.record(lambda _: advance(token, position))
        for _ in range(len(prompt), self.config["n_positions"]):
            self.device.default_stream.replay(graph)
            yield token.item()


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
