"""Times products with quantised weights and with experts, in bf16, beside PyTorch's dense ones.

    python benchmarks/quantized.py cuda 1234

Both sides replay a graph whose calls take turns over more weights than the cache holds. On `cpu`
they are called one by one. Each result is first compared with PyTorch's.
"""

import argparse
import functools
import math
import random
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from operations import Bench, copied, torch

import cubedock
from cubedock import QuantizedTensor

Calls = Sequence[Callable[[], Any]]
Cases = Iterator[tuple[str, float, float]]

FORMATS = ("q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q5_k", "q6_k", "mxfp4", "int4_g128")
# The slots, the experts, n and k of four models' layers.
MIXTURES = ((2, 8, 14336, 4096), (8, 128, 1536, 2048), (8, 128, 2048, 768), (4, 32, 5760, 2880))


class Products(Bench):
    def __init__(self, device: cubedock.Device, seed: int, precision: str) -> None:
        super().__init__(device, time.perf_counter)
        self.random = random.Random(seed)
        self.options: dict[str, Any] = {"precision": precision}

    def normal(self, *shape: int) -> tuple[cubedock.Tensor, Any]:
        theirs = torch.randn(shape, dtype=torch.bfloat16, device=self.place)
        return copied(cubedock.asarray(theirs, device=self.device)), theirs

    def weights(self, format: Any, *shape: int) -> tuple[list[QuantizedTensor], Any]:
        """Copies of random blocks whose scales are finite, and their values for PyTorch."""
        size = QuantizedTensor.size_for(format, shape, repack=False, device=self.device)
        low, high = (112, 128) if format == "mxfp4" else (16, 40)
        blocks = torch.randint(low, high, (size,), dtype=torch.uint8).numpy()
        made = [
            QuantizedTensor.from_blocks(blocks, format, shape, device=self.device)
            for _ in range(copies_of(size))
        ]
        values = torch.empty(shape, dtype=torch.bfloat16, device=self.place)
        return made, made[0].dequantize(out=values)

    def ours(self, calls: Calls) -> float:
        stream, work = self.device.default_stream, functools.partial(call_all, calls)
        if self.place == "cpu":
            return self.seconds(work, stream.synchronize) / len(calls)
        graph = self.device.record(lambda _: work())
        return self.seconds(lambda: stream.replay(graph), stream.synchronize) / len(calls)

    def theirs(self, calls: Calls) -> float:
        if self.place == "cpu":
            return self.seconds(lambda: call_all(calls), lambda: None) / len(calls)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            call_all(calls)
        return self.seconds(graph.replay, torch.cuda.synchronize) / len(calls)

    def layer(self) -> tuple[int, int]:
        return 128 * self.random.randint(16, 128), 256 * self.random.randint(8, 48)

    def product(self, format: str, m: int, n: int, k: int) -> tuple[float, float]:
        """The seconds of ours, and of the dense product."""
        (x, their_x), (weights, values) = self.normal(m, k), self.weights(format, n, k)
        ours = [functools.partial(cubedock.matmul, x, w.T, **self.options) for w in weights]
        dense = [values.clone().T for _ in range(copies_of(values.nbytes))]
        theirs = [functools.partial(torch.matmul, their_x, w) for w in dense]
        self.check(ours[0](), theirs[0]())
        return self.ours(ours), self.theirs(theirs)

    def rows(self, low: int, high: int) -> Cases:
        """Q4_K beside the dense product."""
        for _ in range(6):
            m, (n, k) = round(low * (high / low) ** self.random.random()), self.layer()
            yield f"{m}x{n}x{k}", *self.product("q4_k", m, n, k)

    def formats(self) -> Cases:
        """One row, beside the time in which Q4_K moves as many bytes."""
        n, k = self.layer()
        size_for = functools.partial(QuantizedTensor.size_for, shape=(n, k), device=self.device)
        per_byte = self.product("q4_k", 1, n, k)[0] / size_for("q4_k")
        format: Any
        for format in FORMATS:
            yield format, self.product(format, 1, n, k)[0], per_byte * size_for(format)

    def routed(self, tokens: int, slots: int, count: int) -> tuple[cubedock.Tensor, Any]:
        ids = torch.rand(tokens, count, device=self.place).topk(slots).indices.int()
        return copied(cubedock.asarray(ids, device=self.device)), ids

    def grouped(self, x: cubedock.Tensor, weights: Sequence[Any], ids: cubedock.Tensor) -> Calls:
        return [
            functools.partial(cubedock.grouped_matmul, x, w, ids, **self.options) for w in weights
        ]

    def experts(self) -> Cases:
        """Dense ones, beside `torch._grouped_mm` on rows that are sorted already."""
        for slots, count, n, k in MIXTURES:
            w, their_w = self.normal(count, n, k)
            for tokens in 1, 32, 512, 4096:
                (x, their_x), (ids, their_ids) = (
                    self.normal(tokens, k),
                    self.routed(tokens, slots, count),
                )
                order = their_ids.flatten().argsort(stable=True)
                ends = their_ids.flatten().bincount(minlength=count).cumsum(0).int()
                theirs = functools.partial(
                    torch._grouped_mm, their_x[order // slots], their_w.mT, offs=ends
                )
                ours = self.grouped(x, [w] * 4, ids)
                self.check(ours[0](), theirs()[order.argsort()].reshape(tokens, slots, n)[:64])
                yield (
                    f"{tokens}, {slots} of {count}x{n}x{k}",
                    self.ours(ours),
                    self.theirs([theirs] * 4),
                )

    def narrow_experts(self) -> Cases:
        """MXFP4 beside our dense ones."""
        for slots, count, n, k in MIXTURES:
            weights, values = self.weights("mxfp4", count, n, k)
            dense = copied(cubedock.asarray(values, device=self.device))
            for tokens in 1, self.random.randint(2, 32):
                x, ids = self.normal(tokens, k)[0], self.routed(tokens, slots, count)[0]
                ours, theirs = self.grouped(x, weights * 4, ids), self.grouped(x, [dense] * 4, ids)
                self.check(ours[0](), torch.from_numpy(theirs[0]().numpy()))
                yield f"{tokens}, {slots} of {count}x{n}x{k}", self.ours(ours), self.ours(theirs)


def copies_of(size: int) -> int:
    return math.ceil(150e6 / size)


def call_all(calls: Calls) -> None:
    for call in calls:
        call()


SUITES: dict[str, Callable[[Products], Cases]] = {
    "1-16": lambda bench: bench.rows(1, 16),
    "17-128": lambda bench: bench.rows(17, 128),
    "512+": lambda bench: bench.rows(512, 4096),
    "formats": Products.formats,
    "experts": Products.experts,
    "4-bit-experts": Products.narrow_experts,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("device", help="BACKEND[:INDEX]")
    parser.add_argument("seed", type=int, help="for the shapes; take a new one for each claim")
    parser.add_argument("--suite", choices=SUITES, action="append")
    parser.add_argument("--precision", choices=["full", "int8"], default="full")
    arguments = parser.parse_args()

    bench = Products(cubedock.device(arguments.device), arguments.seed, arguments.precision)
    print(bench.device.info.name)
    for suite in arguments.suite or SUITES:
        print(f"\n{suite:34}{'ours, us':>12}{'beside':>12}{'speedup':>9}")
        speedups = []
        for name, ours, theirs in SUITES[suite](bench):
            speedups.append(theirs / ours)
            print(f"{name:34}{1e6 * ours:12.1f}{1e6 * theirs:12.1f}{speedups[-1]:9.2f}", flush=True)
        print(f"{'geometric mean':58}{statistics.geometric_mean(speedups):9.2f}")


if __name__ == "__main__":
    main()
