"""Scaled dot-product attention."""

from typing import Any

from . import _native
from ._compiling import compilable
from ._dtypes import unsigned
from ._guests import autocast
from ._operate import operate
from ._quantized import QuantizedTensor
from ._runtime import Device
from ._stream import Stream


def _number(name: str, value: Any) -> float | None:
    try:
        return None if value is None else float(value)
    except (TypeError, ValueError):
        raise TypeError(f"attention: {name} is a number, not {value!r:.60}") from None


@compilable
def attention(
    q: Any,
    k: Any,
    v: Any,
    *,
    causal: bool = False,
    mask: Any = None,
    scale: float | None = None,
    window: int | None = None,
    softcap: float | None = None,
    sinks: Any = None,
    kv_lengths: Any = None,
    block_table: Any = None,
    out: Any = None,
    device: Device | str | None = None,
    stream: Stream | None = None,
) -> Any:
    """`softmax(scale * q @ k.mT) @ v`, for arrays of [batch, heads, length, size].

    Neighbouring heads of `q` share one of `k` and `v`, where those have fewer. A sequence's last
    query has the position of its last key. A query that sees no key gives zeros. Each of `k` and
    `v` may be a `QuantizedTensor` of "q8_0" that was made with `repack=False`.

    causal: a query sees no key after its own position.
    mask: it broadcasts to [batch, heads, queries, keys]. A bool is true for a key that is seen, and
        a float is added to the score.
    scale: by default `size ** -0.5`.
    window: a query sees only keys that are fewer than so many positions from its own.
    softcap: a scaled score x becomes `softcap * tanh(x / softcap)`, before the mask is added.
    sinks: for each head, the score of one more key, whose value is zero.
    kv_lengths: for each sequence, how many of its keys it has.
    block_table: for each sequence, its pages. `k` and `v` are then [pages, heads, page_size, size].
    """
    if out is None:
        q, k, v, mask = autocast(q, k, v, mask)
    options = {"mask": mask, "sinks": sinks, "kv_lengths": kv_lengths, "block_table": block_table}
    blocks = [x._handle if isinstance(x, QuantizedTensor) else None for x in (k, v)]
    k, v = (x._memory if isinstance(x, QuantizedTensor) else x for x in (k, v))
    return operate(
        "attention",
        _native.attention,
        {"q": q, "k": k, "v": v, **options},
        *blocks,
        bool(causal),
        _number("scale", scale),
        None if window is None else unsigned(window, "attention: window", least=1),
        _number("softcap", softcap),
        optional=options,
        out=out,
        device=device,
        stream=stream,
    )
