"""Prints a shape list for `cubedock bench`. One seed always gives the same list."""

import argparse
import csv
import math
import random
import sys
from pathlib import Path
from typing import NamedTuple

MAX_ROWS = 8192


class Shape(NamedTuple):
    suite: str
    batch: int
    m: int
    n: int
    k: int
    layout: str


def log_uniform(generator: random.Random, low: int, high: int) -> int:
    return int(math.exp(generator.uniform(math.log(low), math.log(high + 1))))


def read_layers() -> list[tuple[int, int]]:
    """The outputs and inputs of each model's linear layers, fused as a server runs them."""
    layers = []
    with Path(__file__).with_name("models.csv").open(newline="") as file:
        for model in csv.DictReader(file):
            hidden, intermediate = int(model["hidden"]), int(model["intermediate"])
            queries = int(model["heads"]) * int(model["head_size"])
            keys = int(model["kv_heads"]) * int(model["head_size"])
            layers += [
                (queries + 2 * keys, hidden),
                (hidden, queries),
                (intermediate * (2 if model["gated"] == "yes" else 1), hidden),
                (hidden, intermediate),
            ]
    return layers


def draw_layers(generator: random.Random, count: int) -> list[Shape]:
    shapes = []
    for n, k in generator.choices(read_layers(), k=count):
        m = log_uniform(generator, 1, MAX_ROWS)
        rows = "1-128" if m <= 128 else "129-1024" if m <= 1024 else f"1025-{MAX_ROWS}"
        shapes.append(Shape(f"{rows} rows", 1, m, n, k, "NT"))
    return sorted(shapes, key=lambda shape: shape.m)


def draw_random(generator: random.Random, options: argparse.Namespace) -> Shape:
    for _ in range(10000):
        sides = (log_uniform(generator, options.low, options.high) for _ in range(3))
        m, n, k = (-(-side // options.multiple) * options.multiple for side in sides)
        batch = log_uniform(generator, 1, options.batch)
        if batch * (m * k + k * n + m * n) <= options.elements:
            return Shape("random", batch, m, n, k, generator.choice(["NN", "NT", "TN", "TT"]))
    sys.exit("hardly any product with such sides has so few elements; raise --elements")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "kind",
        choices=["layers", "random"],
        help=f"layers: those of models.csv, with 1 to {MAX_ROWS} rows; random: any product",
    )
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--count", type=int, default=150)
    parser.add_argument("--low", type=int, default=8, help="the shortest random side")
    parser.add_argument("--high", type=int, default=16384, help="the longest random side")
    parser.add_argument("--multiple", type=int, default=1, help="rounds random sides up")
    parser.add_argument("--batch", type=int, default=1, help="the largest random batch")
    parser.add_argument("--elements", type=int, default=2**30, help="of A, B and D, at most")
    options = parser.parse_args()
    if min(options.count, options.low, options.multiple, options.batch) < 1:
        parser.error("--count, --low, --multiple and --batch must be at least 1")
    if options.low > options.high:
        parser.error("--low must not exceed --high")

    generator = random.Random(options.seed)
    if options.kind == "layers":
        shapes = draw_layers(generator, options.count)
    else:
        shapes = [draw_random(generator, options) for _ in range(options.count)]
    csv.writer(sys.stdout, lineterminator="\n").writerows([Shape._fields, *shapes])


if __name__ == "__main__":
    main()
