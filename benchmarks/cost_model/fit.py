"""Fits the corrections of a plugin's cost models to timings, and writes their weights."""

import argparse
import csv
import itertools
import lzma
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Indices = NDArray[np.int64]

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
WIDTHS = (64, 32, 1)  # Those of plugins/fitted/network.hpp.
PROBLEM_COLUMNS = ("batch", "m", "n", "k", "layout", "dtype", "precision", "machine")


@dataclass
class Timing:
    heat: int  # Variants that were timed in turns, and so at the same clock.
    is_held_out: bool
    network: str
    us: float
    rough_us: float
    features: list[float]
    estimate_us: float = 0


def read_timings(files: list[Path], program: Path, held_out: int) -> list[Timing]:
    timings = []
    heats = itertools.count()
    for file in files:
        text = lzma.decompress(file.read_bytes()).decode()
        with tempfile.NamedTemporaryFile("w", suffix=".csv") as plain:
            print(text, file=plain, flush=True)
            lines = subprocess.check_output([program, "features", plain.name], text=True)
        rows = zip(csv.DictReader(text.splitlines()), lines.splitlines(), strict=True)
        for problem, group in itertools.groupby(
            rows, lambda pair: [pair[0][name] for name in PROBLEM_COLUMNS]
        ):
            heat = next(heats)
            is_held_out = hash(tuple(map(int, problem[:4]))) % 100 < held_out
            for row, line in group:
                network, *numbers = line.split()
                rough, *features = map(float, numbers)
                timings.append(
                    Timing(heat, is_held_out, network, float(row["us"]), rough, features)
                )
    return timings


def braced(values: Floats) -> str:
    return "{" + ", ".join(f"{value:.4e}F" for value in values) + "},"


class Network:
    """Gives the logarithm of a time over its rough estimate."""

    def __init__(self, features: Floats, generator: np.random.Generator) -> None:
        self.lowest, self.highest = features.min(axis=0), features.max(axis=0)
        self.mean = features.mean(axis=0)
        self.spread = np.maximum(features.std(axis=0), (self.highest - self.lowest) / 8 + 1e-6)
        self.parameters: list[Floats] = []
        for inputs, outputs in itertools.pairwise((features.shape[1], *WIDTHS)):
            scale = (0.05 if outputs == 1 else 1) / np.sqrt(inputs)
            weights = generator.normal(0, scale, (inputs, outputs)).astype(np.float32)
            self.parameters += [np.zeros(outputs, np.float32), weights]

    def activations(self, features: Floats) -> list[Floats]:
        """The input of each layer, then the result."""
        clipped = np.clip(features, self.lowest, self.highest)
        values: list[Floats] = [(clipped - self.mean) / self.spread]
        for biases, weights in zip(self.parameters[::2], self.parameters[1::2], strict=True):
            sums = values[-1] @ weights + biases
            values.append(np.maximum(sums, 0) if len(biases) > 1 else sums[:, 0])
        return values

    def gradients(self, activations: list[Floats], of_result: Floats) -> list[Floats]:
        gradients: list[Floats] = []
        flow = of_result[:, None]
        for inputs, weights in zip(activations[-2::-1], self.parameters[::-2], strict=True):
            gradients[:0] = [flow.sum(axis=0), inputs.T @ flow]
            flow = (flow @ weights.T) * (inputs > 0)
        return gradients

    def source(self) -> str:
        """The initializer of a C++ `Network`, whose features count from their lowest values."""
        biases, weights, *rest = self.parameters
        biases = biases + (self.lowest - self.mean) / self.spread @ weights
        # A feature that never varied has taught nothing.
        weights = weights * ((self.highest > self.lowest) / self.spread)[:, None]
        lines = ["// Written by benchmarks/cost_model/fit.py."]
        lines += [braced(self.lowest), braced(self.highest)]
        for own, matrix in zip([biases, *rest[::2]], [weights, *rest[1::2]], strict=True):
            lines += ["{" + braced(own) + " {{", *map(braced, matrix), "}}},"]
        return "\n".join([*lines, ""])


def loss_gradient(errors: Floats, weights: Floats, heats: Indices) -> Floats:
    """A choice depends on the differences within a heat, while its clock moves all times alike."""
    shared = (np.bincount(heats, weights * errors) / np.bincount(heats, weights))[heats]
    own = weights * np.clip(errors - shared, -0.08, 0.08)
    own -= weights * (np.bincount(heats, own) / np.bincount(heats, weights))[heats]
    gradient: Floats = (own + 0.15 * weights * np.clip(shared, -0.1, 0.1)).astype(np.float32)
    return gradient / len(errors)


def favour_of(log_estimates: Floats, heats: Indices) -> Floats:
    """1 for the variant that a heat would choose, and a half for one that seems 4% slower."""
    starts = np.unique(heats, return_index=True)[1]
    lowest = np.minimum.reduceat(log_estimates, starts)[heats]
    favour: Floats = np.exp(16 * (lowest - log_estimates))
    return favour


def train(timings: list[Timing], best_us: dict[int, float], steps: int) -> Network:
    """By AdamW, on a few whole heats at a time."""
    generator = np.random.default_rng(0)
    features = np.array([timing.features for timing in timings], np.float32)
    targets = np.log([timing.us / timing.rough_us for timing in timings]).astype(np.float32)
    roughs = np.log([timing.rough_us for timing in timings]).astype(np.float32)
    # It matters little by how much a slow variant is slow, unless it is taken for a quick one.
    weights = np.array([max((best_us[t.heat] / t.us) ** 4, 0.15) for t in timings], np.float32)
    starts = np.unique([timing.heat for timing in timings], return_index=True)[1]
    heats = np.split(np.arange(len(timings)), starts[1:])

    network = Network(features, generator)
    means = [np.zeros_like(array) for array in network.parameters]
    squares = [np.zeros_like(array) for array in network.parameters]
    for step in range(steps):
        chosen = [heats[index] for index in generator.integers(len(heats), size=24)]
        rows = np.concatenate(chosen)
        labels = np.repeat(np.arange(len(chosen)), [len(heat) for heat in chosen])
        activations = network.activations(features[rows])
        favour = favour_of(activations[-1] + roughs[rows], labels)
        errors = activations[-1] - targets[rows]
        of_result = loss_gradient(errors, np.maximum(weights[rows], 2 * favour), labels)
        rate = 3e-3 * min((step + 1) / 300, 1 - step / steps)
        gradients = network.gradients(activations, of_result)
        for array, gradient, mean, square in zip(
            network.parameters, gradients, means, squares, strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            array -= rate * (mean / np.sqrt(square + 1e-16) + 0.1 * array)
    return network


def report(title: str, timings: list[Timing]) -> None:
    """How much longer the variant with the lowest estimate takes than the quickest one."""
    losses = []
    for _, group in itertools.groupby(timings, lambda timing: timing.heat):
        heat = list(group)
        chosen = min(heat, key=lambda timing: timing.estimate_us)
        losses.append(np.log(chosen.us / min(timing.us for timing in heat)))
    if losses:
        mean, rare = np.expm1([np.mean(losses), np.quantile(losses, 0.99)])
        print(f"{title}: {len(losses)} heats lose {mean:.1%} in the mean, 1 in 100 {rare:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=["cuda", "vulkan"])
    parser.add_argument("--programs", type=Path, default=ROOT / "build/bin")
    parser.add_argument("--held-out", type=int, default=0, help="percent of shapes to test on")
    parser.add_argument("--steps", type=int, default=80000)
    options = parser.parse_args()

    files = sorted((HERE / options.backend).glob("*.csv.xz"))
    program = options.programs / f"cubedock-{options.backend}-model"
    output = ROOT / "plugins" / options.backend / "matmul/fitted"
    timings = read_timings(files, program, options.held_out)
    best_us: dict[int, float] = {}
    for timing in timings:
        best_us[timing.heat] = min(timing.us, best_us.get(timing.heat, timing.us))
    for name in sorted({timing.network for timing in timings}):
        own = [timing for timing in timings if timing.network == name]
        network = train([t for t in own if not t.is_held_out], best_us, options.steps)
        (output / f"{name}.inc").write_text(network.source())
        results = network.activations(np.array([t.features for t in own], np.float32))[-1]
        for timing, result in zip(own, results, strict=True):
            timing.estimate_us = timing.rough_us * float(np.exp(result))
    report("fitted", [timing for timing in timings if not timing.is_held_out])
    report("held out", [timing for timing in timings if timing.is_held_out])


if __name__ == "__main__":
    main()
