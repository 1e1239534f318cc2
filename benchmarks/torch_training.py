"""Trains GPT-2 on PyTorch's own allocator and on cubedock's, and compares losses, memory and time.

The weights and tokens are random, and each step has another length. Each allocator has a process
of its own. They take turns, a few steps at a time, so that a change in the machine's speed meets
them all alike. The exit status is 1 unless all the losses are the same.
"""

import argparse
import multiprocessing
import os
import random
import statistics
import sys
import time
from multiprocessing.connection import Connection

import cubedock

STEPS_PER_TURN = 5


def train(allocator: str, batch: int, pipe: Connection) -> None:
    """For each list of lengths, answers with the losses, the seconds and the peak reserved."""
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"  # Deterministic products need it.
    if allocator == "expandable":
        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    import torch
    import transformers

    if allocator == "cubedock":
        cubedock.install_torch_allocator()
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    torch.manual_seed(1)
    with torch.device("cuda"):
        model = transformers.GPT2LMHeadModel(transformers.GPT2Config(use_cache=False))
    model.loss_type = "ForCausalLM"
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    def step(length: int) -> float:
        tokens = torch.randint(model.config.vocab_size, (batch, length), device="cuda")
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.detach())

    while lengths := pipe.recv():
        start = time.perf_counter()
        losses = [step(length) for length in lengths]
        seconds = time.perf_counter() - start
        if allocator == "cubedock":
            reserved = cubedock.device("cuda:0").memory_usage().total.peak_bytes_reserved
        else:
            reserved = torch.cuda.max_memory_reserved()
        pipe.send((losses, seconds, reserved))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=60, help=f"of {STEPS_PER_TURN} steps each")
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--max-length", type=int, default=1024)
    parser.add_argument(
        "--expandable", action="store_true", help="add PyTorch's expandable segments"
    )
    arguments = parser.parse_args()
    allocators = ["default", "cubedock"] + ["expandable"] * arguments.expandable

    context = multiprocessing.get_context("spawn")
    pipes = {}
    for name in allocators:
        pipes[name], far_end = context.Pipe()
        context.Process(target=train, args=(name, arguments.batch, far_end), daemon=True).start()
        far_end.close()

    # One short step, all at once and untimed, loads the libraries and their kernels.
    for pipe in pipes.values():
        pipe.send([32])
    losses = {name: pipe.recv()[0] for name, pipe in pipes.items()}
    seconds: dict[str, list[float]] = {name: [] for name in allocators}
    reserved = {}
    choice = random.Random(1)
    for turn in range(arguments.turns):
        lengths = [choice.randint(32, arguments.max_length) for _ in range(STEPS_PER_TURN)]
        for name in choice.sample(allocators, len(allocators)):
            pipes[name].send(lengths)
            new_losses, turn_seconds, reserved[name] = pipes[name].recv()
            losses[name] += new_losses
            seconds[name].append(turn_seconds)
        latest = (f"{name} {turns[-1]:.3f} s" for name, turns in seconds.items())
        print(f"turn {turn + 1}:", ", ".join(latest), file=sys.stderr)

    for pipe in pipes.values():
        pipe.send([])

    print("allocator,same_losses,last_loss,peak_reserved_mib,seconds,ratio,median_turn_ratio")
    for name, turns in seconds.items():
        ratios = [own / default for own, default in zip(turns, seconds["default"], strict=True)]
        print(
            f"{name},{losses[name] == losses['default']},{losses[name][-1]:.6f},"
            f"{reserved[name] >> 20},{sum(turns):.3f},{sum(turns) / sum(seconds['default']):.4f},"
            f"{statistics.median(ratios):.4f}"
        )
    return int(any(own != losses["default"] for own in losses.values()))


if __name__ == "__main__":
    sys.exit(main())
