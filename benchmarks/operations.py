"""Times the tensor operations in bf16 beside PyTorch's, and as a share of a copy's bandwidth.

    python benchmarks/operations.py cuda 1234
    python benchmarks/operations.py cpu 1234 --suite listed --threads 1

On a GPU, both sides replay a graph whose calls take turns over more inputs than the cache holds. On
`cpu` they are called one by one. Each result is first compared with PyTorch's.
"""

import argparse
import ctypes
import dataclasses
import importlib
import math
import random
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cubedock

torch: Any = importlib.import_module("torch")
Function = Callable[..., Any]


def gate(sigmoid: Function) -> Function:
    return lambda x, y, z: x * sigmoid(x) * y + z


def residual(rms_norm: Function) -> Function:
    return lambda x, y, w: (x + y, rms_norm(x + y, w))


def torch_rms_norm(x: Any, w: Any) -> Any:
    return torch.nn.functional.rms_norm(x, w.shape, w, 1e-5)


@dataclasses.dataclass
class Kind:
    ours: Function
    theirs: Function
    operands: str = "m"  # A letter for each: a matrix, or a row.
    moved: float = 2  # How many matrices must be read or written.
    is_compiled: bool = False


def copied(x: cubedock.Tensor) -> cubedock.Tensor:
    return x.astype(x.dtype)


COPY = Kind(copied, lambda x: x.clone())
KINDS = {
    "add-bias": Kind(cubedock.add, torch.add, "mr"),
    "silu": Kind(cubedock.silu, torch.nn.functional.silu),
    "softmax": Kind(cubedock.softmax, lambda x: x.softmax(-1)),
    "rms-norm": Kind(cubedock.rms_norm, torch_rms_norm, "mr"),
    "layer-norm": Kind(
        cubedock.layer_norm, lambda x, w, b: torch.layer_norm(x, w.shape, w, b), "mrr"
    ),
    "sum-rows": Kind(lambda x: cubedock.sum(x, axis=1), lambda x: x.sum(1), moved=1),
    "sum-columns": Kind(lambda x: cubedock.sum(x, axis=0), lambda x: x.sum(0), moved=1),
    "argmax": Kind(lambda x: cubedock.argmax(x, axis=1), lambda x: x.argmax(1), moved=1),
    "transpose": Kind(lambda x: x.T.contiguous(), lambda x: x.T.contiguous()),
}
OTHERS = {
    "fused-gate": Kind(cubedock.fuse(gate(cubedock.sigmoid)), gate(torch.sigmoid), "mmm", 4, True),
    "fused-norm": Kind(
        cubedock.fuse(residual(cubedock.rms_norm)), residual(torch_rms_norm), "mmr", 4, True
    ),
    "top-50": Kind(lambda x: cubedock.top_k(x, 50)[0], lambda x: x.topk(50)[0], moved=1),
    "sort": Kind(cubedock.sort, lambda x: x.sort(stable=True)[0]),
}


def cases(suite: str, seed: int) -> Iterator[tuple[str, int, int]]:
    draw = random.Random(f"{suite} {seed}")

    def between(low: int, high: int) -> int:
        return round(math.exp(draw.uniform(math.log(low), math.log(high))))

    def large() -> tuple[int, int]:
        columns = between(32, 200_000)
        return math.ceil(between(32 << 20, 128 << 20) / columns), columns

    if suite == "listed":
        for shape in [(8192, 4096), (65536, 768), (256, 128256), (1048576, 64)]:
            yield from ((kind, *shape) for kind in KINDS)
    elif suite == "drawn":
        yield from ((draw.choice(list(KINDS)), *large()) for _ in range(30))
    elif suite == "row":
        yield from ((kind, 1, 4096) for kind in KINDS if kind != "transpose")
    elif suite == "fused":
        for kind in ("fused-gate", "fused-norm"):
            yield from ((kind, between(256, 16384), 128 * between(6, 96)) for _ in range(3))
    else:
        yield from (("top-50", rows, 128256) for rows in (1, between(2, 16), between(17, 256)))
        for columns in (between(16, 256), between(257, 8192), between(8193, 1 << 22)):
            yield "sort", max(1, between(1 << 18, 1 << 22) // columns), columns


class Bench:
    def __init__(self, device: cubedock.Device, clock: Callable[[], float]) -> None:
        self.device, self.clock = device, clock
        self.place = "cpu" if device.backend == "cpu" else "cuda"

    def seconds(self, work: Callable[[], object], wait: Callable[[], object]) -> float:
        """The median of seven rounds, each of 3 ms or more."""
        times: list[float] = []
        count = 1
        while len(times) < 7:
            start = self.clock()
            for _ in range(count):
                work()
            wait()
            if (took := self.clock() - start) < 3e-3:
                count *= 2
            else:
                times.append(took / count)
        return statistics.median(times)

    def compare(self, kind: Kind, rows: int, columns: int) -> tuple[float, float]:
        """The seconds of one call of ours, and of theirs."""
        shapes = [(rows, columns) if letter == "m" else (columns,) for letter in kind.operands]
        count = min(max(math.ceil(150e6 / (2 * rows * columns)), 2), 100)
        options = {"dtype": torch.bfloat16, "device": self.place}
        their_sets = [[torch.randn(shape, **options) for shape in shapes] for _ in range(count)]
        our_sets = [[cubedock.asarray(x, device=self.device) for x in xs] for xs in their_sets[:1]]
        our_sets += [list(map(copied, our_sets[0])) for _ in range(count - 1)]
        theirs = torch.compile(kind.theirs, dynamic=False) if kind.is_compiled else kind.theirs
        self.check(kind.ours(*our_sets[0]), theirs(*their_sets[0]))

        def run(function: Function, sets: Sequence[Sequence[Any]]) -> None:
            for operands in sets:
                function(*operands)

        stream = self.device.default_stream
        if self.place == "cpu":
            ours = self.seconds(lambda: run(kind.ours, our_sets), stream.synchronize)
            return ours / count, self.seconds(lambda: run(theirs, their_sets), lambda: None) / count
        graph = self.device.record(lambda _: run(kind.ours, our_sets))
        their_graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(their_graph):
            run(theirs, their_sets)
        ours = self.seconds(lambda: stream.replay(graph), stream.synchronize)
        return ours / count, self.seconds(their_graph.replay, torch.cuda.synchronize) / count

    def check(self, ours: Any, theirs: Any) -> None:
        if isinstance(ours, tuple):
            ours, theirs = ours[-1], theirs[-1]
        got = torch.from_numpy(ours[:64].numpy()).double()
        wanted = theirs[:64].double().cpu()
        torch.testing.assert_close(got, wanted, rtol=0.02, atol=0.02 * wanted.abs().max().item())


def main() -> None:
    suites = ["listed", "drawn", "row", "fused", "sorting"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("device", help="BACKEND[:INDEX]")
    parser.add_argument("seed", type=int, help="for the shapes; take a new one for each claim")
    parser.add_argument("--suite", choices=suites, action="append")
    parser.add_argument("--kind", choices=[*KINDS, *OTHERS], action="append")
    parser.add_argument("--threads", type=int, help="on cpu; with 1, the process's time is counted")
    arguments = parser.parse_args()

    # Otherwise PyTorch's large results on the CPU would be timed with their page faults.
    mmap_max, trim_threshold = -4, -1
    ctypes.CDLL(None).mallopt(mmap_max, 0)
    ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
    if arguments.threads:
        torch.set_num_threads(arguments.threads)
        backend = {"name": "cpu", "options": {"threads": arguments.threads}}
        cubedock.set_default_runtime(cubedock.Config(backends=[backend]))
    device = cubedock.device(arguments.device)
    bench = Bench(device, time.process_time if arguments.threads == 1 else time.perf_counter)

    bandwidth = 4 * 65536 * 768 / min(bench.compare(COPY, 65536, 768))
    print(f"{device.info.name}: the quicker copy moves {bandwidth / 1e9:.0f} GB/s")
    for suite in arguments.suite or suites:
        print(f"\n{suite:30}{'ours, us':>12}{'PyTorch':>12}{'speedup':>9}{'of a copy':>11}")
        speedups, shares = [], []
        for name, rows, columns in cases(suite, arguments.seed):
            if name not in (arguments.kind or [name]):
                continue
            kind = (KINDS | OTHERS)[name]
            ours, theirs = bench.compare(kind, rows, columns)
            speedups.append(theirs / ours)
            shares.append(kind.moved * 2 * rows * columns / ours / bandwidth)
            times = f"{1e6 * ours:12.1f}{1e6 * theirs:12.1f}{speedups[-1]:9.2f}{shares[-1]:11.2f}"
            print(f"{name:12}{f'{rows}x{columns}':18}{times}", flush=True)
        if speedups:
            mean = statistics.geometric_mean
            print(f"{'geometric mean':54}{mean(speedups):9.2f}{mean(shares):11.2f}")
            print(f"{'least':54}{min(speedups):9.2f}{min(shares):11.2f}")


if __name__ == "__main__":
    main()
