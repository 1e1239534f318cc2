"""The host's time for a small product and kernel from Python, on cuda. Needs PyTorch and CuPy."""

import copy
import functools
import importlib
import statistics
import time
from collections.abc import Callable
from typing import Any

import cubedock
from cubedock import lang

CALLS, TURNS = 200, 15


@lang.kernel
def add(y: lang.Tensor[lang.f32], x: lang.Tensor[lang.f32]) -> None:
    y[lang.cube_pos(), lang.unit_pos()] += x[lang.cube_pos(), lang.unit_pos()]


def seconds_for(call: Callable[[], object]) -> float:
    cubedock.device("cuda").synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - start) / CALLS


def main() -> None:
    torch, cupy = map(importlib.import_module, ("torch", "cupy"))
    torch.set_grad_enabled(False)
    square = torch.ones(64, 64, device="cuda")
    own, half = cubedock.asarray(square), square.bfloat16()
    layer = torch.nn.Linear(64, 64, device="cuda", dtype=torch.bfloat16)
    swap = cubedock.torch.swap_linear_layers
    launch = functools.partial(add, cube_count=64, cube_size=64)
    cases: dict[str, Any] = {
        "torch.matmul": (torch.matmul, square, square),
        "cubedock.matmul of Tensors": (cubedock.matmul, own, own),
        "... of shared Tensors": (cubedock.matmul, *[cubedock.from_dlpack(square.clone())] * 2),
        "... of PyTorch's tensors": (cubedock.matmul, square, square),
        "... of CuPy's arrays": (cubedock.matmul, *[cupy.from_dlpack(square)] * 2),
        "torch.matmul, bf16": (torch.matmul, half, half),
        "cubedock.matmul, bf16": (cubedock.matmul, half, half),
        "torch.nn.Linear, bf16": (layer, half),
        "... swapped": (swap(copy.deepcopy(layer)), half),
        "... swapped and quantised": (swap(copy.deepcopy(layer), quantize="q8_0"), half),
        "torch.softmax": (torch.softmax, square, -1),
        "cubedock.softmax of PyTorch's": (cubedock.softmax, square),
        "a kernel on Tensors": (launch, own, own),
        "a kernel on PyTorch's tensors": (launch, *[square.clone()] * 2),
    }
    # They take turns, so that a change in the machine's speed meets them all alike.
    calls = [functools.partial(*case) for case in cases.values()]
    turns = [[seconds_for(call) for call in calls] for _ in range(TURNS)]
    for name, seconds in zip(cases, zip(*turns, strict=True), strict=True):
        print(f"{name:36}{1e6 * statistics.median(seconds):7.1f} us")


if __name__ == "__main__":
    main()
