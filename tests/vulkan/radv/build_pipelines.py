"""Has the vulkan backend build its pipelines, and names each step on stderr once it is over.

A driver that prints there as it compiles is thus matched with what it compiled. Those that a
product gets by default come first, since a pipeline is built only once.
"""

import itertools
import json
import sys
from collections.abc import Iterator
from typing import Any

import cubedock

DTYPES = "f32", "f16", "bf16", "f64", "i8"
SHAPES = [(m, 4096, 4096) for m in (1, 2, 4, 16, 128, 4096)] + [(64, 64, 64), (512, 512, 512)]

Product = tuple[str, tuple[cubedock.Tensor, cubedock.Tensor], dict[str, Any]]

stream = cubedock.device("vulkan").default_stream


def operand(dtype: str, rows: int, columns: int, order: str, aligned: bool) -> cubedock.Tensor:
    if order == "T":
        return operand(dtype, columns, rows, "N", aligned).T
    start = 0 if aligned else 1
    return stream.allocate(dtype, (rows, start + columns))[:, start:]


def products() -> Iterator[Product]:
    forms = itertools.product(DTYPES, SHAPES, ("NN", "NT", "TN", "TT"), (True, False))
    for dtype, (m, n, k), layout, aligned in forms:
        name = f"{dtype} {m}x{n}x{k} {layout}" + ("" if aligned else " unaligned")
        pair = operand(dtype, m, k, layout[0], aligned), operand(dtype, k, n, layout[1], aligned)
        yield name, pair, {}
        if layout == "NT" and aligned:
            output, activation = ("i32", "relu") if dtype == "i8" else (dtype, "gelu")
            addends = {"c": stream.allocate(output, (m, n)), "bias": stream.allocate(output, (n,))}
            yield f"{name} epilogue", pair, {"activation": activation, **addends}


def finish(work: str, variant: cubedock.MatmulVariant | None, is_default: bool) -> None:
    stream.synchronize()
    words = [variant.kernel, *map("=".join, variant.params.items())] if variant else []
    words = [word for word in words if not word.startswith("split_k=")]  # One pipeline serves many.
    step = {"work": work, "variant": " ".join(words), "is_default": is_default}
    print("step", json.dumps(step), file=sys.stderr, flush=True)


def main() -> None:
    for source, target in itertools.product((*DTYPES, "e4m3", "i32"), repeat=2):
        tensor = stream.allocate(source, (64, 64))
        stream.fill(tensor, 1)
        stream.copy(stream.allocate(target, (64, 64)), tensor.T)
        finish(f"{source} to {target}", None, is_default=True)
    for is_default in True, False:
        for name, pair, options in products():
            selection = cubedock.explain_matmul(*pair, **options)
            for variant in [selection.chosen] if is_default else selection.candidates:
                cubedock.matmul(*pair, kernel=variant.kernel, params=variant.params, **options)
                finish(name, variant, is_default)


if __name__ == "__main__":
    main()
