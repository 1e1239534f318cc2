"""Times attention beside the quickest of PyTorch's fused kernels.

    python benchmarks/attention.py cuda 1234
    python benchmarks/attention.py cpu 1234 --suite small --dtype f32 --threads 1

On a GPU, both sides replay a graph whose calls take turns over more inputs than the cache holds. On
`cpu` they are called one by one. Each result is first compared with PyTorch's.
"""

import argparse
import contextlib
import math
import random
import statistics
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from operations import Bench, copied, torch

import cubedock


class Case(NamedTuple):
    batch: int
    heads: int
    kv_heads: int
    queries: int
    keys: int
    size: int
    causal: bool = False

    def __str__(self) -> str:
        return "b{} h{}/{} q{} kv{} d{}".format(*self) + " causal" * self.causal

    @property
    def cache_elements(self) -> int:
        return 2 * self.batch * self.kv_heads * self.keys * self.size

    @property
    def operations(self) -> float:
        pairs = self.queries * (self.keys - self.causal * self.queries / 2)
        return 4 * self.batch * self.heads * pairs * self.size


LISTED = [
    *(Case(1, 32, 8, length, length, 128, True) for length in (512, 2048, 8192)),
    Case(2, 16, 16, 8192, 8192, 128),
    Case(4, 32, 32, 4096, 4096, 64, True),
    Case(32, 12, 12, 512, 512, 64),
    Case(64, 12, 12, 197, 197, 64),
    Case(1, 16, 8, 4096, 4096, 256, True),
    *(Case(1, 32, 8, 1, keys, 128) for keys in (512, 4096, 32768)),
    Case(32, 32, 8, 1, 4096, 128),
    Case(8, 14, 2, 1, 2048, 64),
]
SUITES = ("prompts", "decoding", "speculative", "small")


def cases(suite: str, seed: int) -> Iterator[Case]:
    """`small` is for a processor. The drawn caches of the others have 1 to 256 MB."""
    draw = random.Random(f"{suite} {seed}")

    def between(low: int, high: int) -> int:
        return round(math.exp(draw.uniform(math.log(low), math.log(high))))

    if suite in ("prompts", "decoding"):
        yield from (case for case in LISTED if (case.queries > 1) == (suite == "prompts"))
    for number in range(15):
        kv_heads, group = draw.choice((2, 4, 8)), draw.choice((1, 1, 2, 4, 7, 8))
        heads, size = kv_heads * group, draw.choice((64, 64, 80, 96, 128, 128, 128, 256))
        if suite == "prompts" or (suite == "small" and number < 9):
            length = between(256, 8192) if suite == "prompts" else between(64, 1024)
            batch = between(1, 32768 // length) if suite == "prompts" else 1
            yield Case(batch, heads, kv_heads, length, length, size, draw.random() < 0.6)
            continue
        most = (32 if suite == "small" else 256) << 20
        tokens = between(1 << 20, most) // (4 * kv_heads * size)
        batch = between(1, max(tokens // 4096, 1))
        if suite == "speculative":
            yield Case(
                batch, heads, kv_heads, draw.randint(2, 16), max(tokens // batch, 4096), size
            )
        else:
            yield Case(batch, heads, kv_heads, 1, tokens // batch, size)


class AttentionBench(Bench):
    def inputs(self, case: Case, dtype: Any) -> list[list[Any]]:
        cache = case.batch, case.kv_heads, case.keys, case.size
        shapes = (case.batch, case.heads, case.queries, case.size), cache, cache
        count = min(math.ceil(150e6 / (dtype.itemsize * case.cache_elements)), 100)
        if self.place == "cpu" and case.queries > 1:
            count = 1
        options = {"dtype": dtype, "device": self.place}
        return [[torch.randn(shape, **options) for shape in shapes] for _ in range(count)]

    def ours(self, case: Case, their_sets: list[list[Any]]) -> tuple[float, cubedock.Tensor]:
        """The seconds of one call, and its result."""
        sets = [[copied(cubedock.asarray(x, device=self.device)) for x in xs] for xs in their_sets]

        def run(_: object = None) -> None:
            for operands in sets:
                cubedock.attention(*operands, causal=case.causal)

        stream, result = (
            self.device.default_stream,
            cubedock.attention(*sets[0], causal=case.causal),
        )
        if self.place == "cpu":
            return self.seconds(run, stream.synchronize) / len(sets), result
        graph = self.device.record(run)
        return self.seconds(lambda: stream.replay(graph), stream.synchronize) / len(sets), result

    def theirs(self, case: Case, sets: list[list[Any]]) -> tuple[float, Any]:
        attend, kernels = torch.nn.functional.scaled_dot_product_attention, torch.nn.attention

        def run() -> list[Any]:
            return [attend(*operands, is_causal=case.causal, enable_gqa=True) for operands in sets]

        if self.place == "cpu":
            return self.seconds(run, lambda: None) / len(sets), run()[0]
        times = []
        for backend in kernels.SDPBackend.CUDNN_ATTENTION, kernels.SDPBackend.FLASH_ATTENTION:
            # One may decline a case.
            with contextlib.suppress(RuntimeError), kernels.sdpa_kernel(backend):
                result, graph = run()[0], torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph):
                    run()
                times.append(self.seconds(graph.replay, torch.cuda.synchronize))
        if not times:
            raise SystemExit(f"PyTorch has no fused kernel for {case}")
        return min(times) / len(sets), result


def main() -> None:
    dtypes = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("device", help="BACKEND[:INDEX]")
    parser.add_argument("seed", type=int, help="for the shapes; take a new one for each claim")
    parser.add_argument("--suite", choices=SUITES, action="append")
    parser.add_argument("--dtype", choices=dtypes, default="bf16")
    parser.add_argument("--threads", type=int, help="on cpu; with 1, the process's time is counted")
    arguments = parser.parse_args()

    if arguments.threads:
        torch.set_num_threads(arguments.threads)
        backend = {"name": "cpu", "options": {"threads": arguments.threads}}
        cubedock.set_default_runtime(cubedock.Config(backends=[backend]))
    device, dtype = cubedock.device(arguments.device), dtypes[arguments.dtype]
    clock = time.process_time if arguments.threads == 1 else time.perf_counter
    bench = AttentionBench(device, clock)

    print(device.info.name)
    for suite in arguments.suite or (SUITES[3:] if bench.place == "cpu" else SUITES[:3]):
        peer = "1 query" if suite == "speculative" else "PyTorch"
        print(f"\n{suite:40}{'ours, us':>10}{'TFLOPS':>9}{'GB/s':>7}{peer:>10}{'speedup':>9}")
        speedups = []
        for case in cases(suite, arguments.seed):
            sets = bench.inputs(case, dtype)
            ours, got = bench.ours(case, sets)
            if suite == "speculative":
                theirs, _ = bench.ours(case, [[q[:, :, :1], k, v] for q, k, v in sets])
                q, k, v = (x[-1:, -1:].float() for x in sets[0])
                wanted = (q @ k.mT / math.sqrt(case.size)).softmax(-1) @ v
            else:
                theirs, wanted = bench.theirs(case, sets)
            bench.check(got[-1, -1], wanted[-1, -1])
            speedups.append(theirs / ours)
            moved = case.cache_elements * dtype.itemsize
            rates = f"{case.operations / ours / 1e12:9.3f}{moved / ours / 1e9:7.0f}"
            times = f"{1e6 * ours:10.1f}{rates}{1e6 * theirs:10.1f}{speedups[-1]:9.2f}"
            print(f"{case!s:40}{times}", flush=True)
        print(f"{'geometric mean':76}{statistics.geometric_mean(speedups):9.2f}")
        print(f"{'least':76}{min(speedups):9.2f}")


if __name__ == "__main__":
    main()
