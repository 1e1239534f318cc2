"""Times models of `transformers` as they are, and after `swap_linear_layers`.

The weights and tokens are random. Both versions start from the same weights, get the same batches
and take turns, step by step. GPT-2 trains with f32 weights under autocast to bf16, and the Llama
has bf16 weights.
"""

import argparse
import copy
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers

import cubedock

WARM_STEPS = 2


def gpt2(is_tiny: bool) -> Any:
    sizes = {"n_layer": 1, "n_embd": 96, "vocab_size": 101} if is_tiny else {}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(use_cache=False, **sizes))
    model.loss_type = "ForCausalLM"
    return model


def llama(is_tiny: bool) -> Any:
    """With the sizes of Llama 3.2 1B."""
    config = transformers.LlamaConfig(
        hidden_size=64 if is_tiny else 2048,
        intermediate_size=128 if is_tiny else 8192,
        num_hidden_layers=1 if is_tiny else 16,
        num_attention_heads=32,
        num_key_value_heads=8,
        vocab_size=101 if is_tiny else 128256,
        tie_word_embeddings=True,
        eos_token_id=None,
    )
    return transformers.LlamaForCausalLM(config).bfloat16()


def trainer(model: Any) -> Callable[[Any], float]:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
    casts = model.dtype == torch.float32

    def step(tokens: Any) -> float:
        with torch.autocast(tokens.device.type, torch.bfloat16, enabled=casts):
            loss = model(tokens, labels=tokens, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.detach())

    model.train()
    return step


def generator(model: Any, count: int) -> Callable[[Any], float]:
    model.eval()
    return lambda tokens: float(model.generate(tokens, max_new_tokens=count)[0, -1])


def compare(
    title: str, versions: dict[str, Callable[[Any], float]], batches: Any, profiles: bool
) -> None:
    seconds: dict[str, list[float]] = {name: [] for name in versions}
    values: dict[str, list[float]] = {name: [] for name in versions}
    for turn, tokens in enumerate(batches):
        for name, step in [*versions.items()][:: -1 if turn % 2 else 1]:
            torch.manual_seed(turn)  # For dropout.
            start = time.perf_counter()
            values[name].append(step(tokens))
            seconds[name].append(time.perf_counter() - start)
        latest = (f"{name} {turns[-1]:.3f} s" for name, turns in seconds.items())
        print(f"turn {turn + 1}:", ", ".join(latest), file=sys.stderr)
    medians = {name: statistics.median(turns[WARM_STEPS:]) for name, turns in seconds.items()}
    for name, median in medians.items():
        line = f"{title}, {name}: {1e3 * median:.2f} ms, {medians['PyTorch'] / median:.3f} as fast"
        if "training" in title:
            gap = max(abs(a - b) for a, b in zip(values[name], values["PyTorch"], strict=True))
            line += f", last loss {values[name][-1]:.4f}, losses within {gap:.4f}"
        print(line, flush=True)
    for name, step in versions.items() if profiles else ():
        with torch.profiler.profile(activities=torch.profiler.supported_activities()) as profile:
            step(batches[0])
        kernels = [x for x in profile.key_averages() if x.device_type.name == "CUDA"]
        print(
            f"{title}, {name}: {sum(x.device_time_total for x in kernels) / 1e3:.2f} ms of kernels"
        )
        for x in sorted(kernels, key=lambda x: -x.device_time_total)[:24]:
            print(f"  {x.device_time_total / 1e3:7.2f} ms {x.count:5} {x.key[:120]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", choices=["gpt2", "llama", "generation"])
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--profile", action="store_true", help="list the kernels of one step")
    parser.add_argument("--tiny", action="store_true", help="try the script, on the CPU")
    arguments = parser.parse_args()
    swap, is_tiny = cubedock.torch.swap_linear_layers, arguments.tiny
    place = "cpu" if is_tiny else "cuda"

    def batches(model: Any, rows: int, length: int) -> Any:
        shape = WARM_STEPS + arguments.steps, rows, 8 if is_tiny else length
        return torch.randint(model.config.vocab_size, shape, device=place)

    for task in arguments.tasks:
        torch.manual_seed(arguments.seed)
        with torch.device(place):
            model = gpt2(is_tiny) if task == "gpt2" else llama(is_tiny)
        models = {"PyTorch": model, "cubedock": swap(copy.deepcopy(model))}
        if task == "generation":
            models["q4_0"] = swap(copy.deepcopy(model), quantize="q4_0")
            steps = {version: generator(each, 8) for version, each in models.items()}
            compare("llama generation", steps, batches(model, 1, 128), arguments.profile)
        else:
            steps = {version: trainer(each) for version, each in models.items()}
            tokens = batches(model, 8 if task == "gpt2" else 4, 1024)
            compare(f"{task} training", steps, tokens, arguments.profile)


if __name__ == "__main__":
    main()
