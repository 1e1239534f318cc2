"""Runs the operations that are kernels of the language, and names each as build_pipelines does."""

import itertools
from collections.abc import Callable, Iterator

from build_pipelines import finish, stream

import cubedock

Work = tuple[str, Callable[[], object]]


def on_a_matrix(dtype: str, rows: int, columns: int) -> Iterator[Work]:
    x, row = stream.allocate(dtype, (rows, columns)), stream.allocate(dtype, (columns,))
    ids = stream.allocate("i32", (rows,))
    works: dict[str, Callable[[], object]] = {
        "gate": lambda: cubedock.fuse(lambda x, y: cubedock.gelu(x) * cubedock.sin(y))(x, row),
        "transpose": lambda: cubedock.positive(x.T),
        "sum of columns": lambda: cubedock.sum(x, axis=0),
        "argmax": lambda: cubedock.argmax(x, axis=1),
        "softmax": lambda: cubedock.softmax(x),
        "layer_norm": lambda: cubedock.layer_norm(x, row, row),
        "cumulative_sum": lambda: cubedock.cumulative_sum(x, axis=1),
        "sort": lambda: cubedock.sort(x),
        "top_k": lambda: cubedock.top_k(x, 50),
        "take": lambda: cubedock.take(x, ids, axis=0),
    }
    yield from ((f"{name} {dtype} {rows}x{columns}", work) for name, work in works.items())


def on_tokens(count: int) -> Iterator[Work]:
    x, weights = stream.allocate("f16", (count, 1024)), stream.allocate("f16", (1024, 1024))
    q, k = stream.allocate("f16", (1, 8, count, 128)), stream.allocate("f16", (1, 2, 2048, 128))
    yield f"attention of {count}", lambda: cubedock.attention(q, k, k, causal=True)
    yield f"q8_0 by {count}", lambda: cubedock.matmul(x, cubedock.quantize(weights, "q8_0").T)
    yield f"q4_0 by {count}", lambda: cubedock.matmul(x, cubedock.quantize(weights, "q4_0").T)
    yield f"portable by {count}", lambda: cubedock.matmul(x, weights, kernel="portable")


def main() -> None:
    matrices = itertools.product(("f32", "f16"), ((1, 4096), (4096, 777), (8, 128256)))
    groups = [on_a_matrix(dtype, *shape) for dtype, shape in matrices]
    for name, work in itertools.chain(*groups, *map(on_tokens, (1, 16, 512))):
        work()
        finish(name, None, is_default=True)


if __name__ == "__main__":
    main()
