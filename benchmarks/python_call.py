"""The host's time for a small product and kernel from Python, on cuda. Needs PyTorch and CuPy."""

import functools
import importlib
import statistics
import time
from collections.abc import Callable
from typing import Any

import cubedock
from cubedock import lang

CALLS = 200


def report(name: str, call: Callable[[Any, Any], object], operand: object) -> None:
    turns = []
    for _ in range(9):
        cubedock.device("cuda").synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            call(operand, operand)
        turns.append((time.perf_counter() - start) / CALLS)
    print(f"{name:36}{1e6 * statistics.median(turns):7.1f} us")


@lang.kernel
def add(y: lang.Tensor[lang.f32], x: lang.Tensor[lang.f32]) -> None:
    y[lang.cube_pos(), lang.unit_pos()] += x[lang.cube_pos(), lang.unit_pos()]


def main() -> None:
    torch, cupy = map(importlib.import_module, ("torch", "cupy"))
    square = torch.ones(64, 64, device="cuda")
    report("torch.matmul", torch.matmul, square)
    report("cubedock.matmul of Tensors", cubedock.matmul, cubedock.asarray(square))
    report("cubedock.matmul of shared Tensors", cubedock.matmul, cubedock.from_dlpack(square))
    report("cubedock.matmul of PyTorch's tensors", cubedock.matmul, square)
    report("cubedock.matmul of CuPy's arrays", cubedock.matmul, cupy.from_dlpack(square))
    launch = functools.partial(add, cube_count=64, cube_size=64)
    report("a kernel on Tensors", launch, cubedock.asarray(square))
    report("a kernel on PyTorch's tensors", launch, square)


if __name__ == "__main__":
    main()
