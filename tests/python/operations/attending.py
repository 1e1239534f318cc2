"""Drawn calls of attention, and their reference in f64."""

import dataclasses
import math

import numpy as np
from blocks import place
from support import Draw, assert_close, rounded, ruled

import cubedock

TYPES = ("f32", "f16", "bf16")
# Of the weighted sum of the values' sizes. Narrow weights may be rounded before they multiply.
ERRORS = {"f32": 2.0**-15, "f16": 2.0**-9, "bf16": 2.0**-7}


@np.errstate(all="ignore")
def reference(
    q, k, v, causal=False, mask=None, scale=None, window=None, softcap=None, sinks=None,
    kv_lengths=None,
):  # fmt: skip
    """The result, and the same for the values' sizes."""
    group, queries, keys = q.shape[1] // k.shape[1], q.shape[2], np.arange(k.shape[2])
    lengths = np.reshape(len(keys) if kv_lengths is None else kv_lengths, (-1, 1, 1, 1))
    k, v = (np.repeat(x.astype(float), group, 1) for x in (k, v))
    is_nan, v = np.isnan(v), np.nan_to_num(v)
    scores = q.astype(float) @ k.mT * (q.shape[3] ** -0.5 if scale is None else scale)
    if softcap:
        scores = softcap * np.tanh(scores / softcap)
    ahead = keys - (lengths - queries + np.arange(queries)[:, None])
    seen = (keys < lengths) & ((ahead <= 0) | (not causal)) & (abs(ahead) < (window or math.inf))
    if mask is not None:
        seen = seen & (mask if mask.dtype == bool else mask != -math.inf)
        scores = scores + (0 if mask.dtype == bool else mask)
    scores = np.where(seen, scores, -math.inf)
    sink = -math.inf if sinks is None else sinks.astype(float)[:, None, None]
    top = np.maximum(scores.max(-1, keepdims=True, initial=-1e300), sink)
    weights = np.exp(scores - top)
    total = weights.sum(-1, keepdims=True) + np.exp(sink - top)
    weights /= np.where(total == 0, 1, total)
    spoilt = np.broadcast_to(seen, weights.shape).astype(float) @ is_nan > 0
    return np.where(spoilt, np.nan, weights @ v), weights @ abs(v)


def check(actual, dtype, q, k, v, *, rounds=None, note="", **options):
    right, sizes = reference(q, k, v, **options)
    # The smallest weights are subnormal in f16.
    floor = 2.0**-18 * ((rounds or dtype) == "f16")
    assert_close(actual, right, dtype, 1, atol=sizes * ERRORS[rounds or dtype] + floor, note=note)


class AlignedDraw(Draw):
    """Its views have contiguous lines, which start on 16 bytes if they are long enough."""

    def _layout(self, shape):
        strides, step = [1] * len(shape), 1
        for axis in [-1, *self.random.permutation(len(shape) - 1)] if shape else []:
            strides[axis] = step
            step *= max(shape[axis], 1) + self.choice((0, 0, 8))
        return strides, self.choice((0, 8))


def forced(draw, kernel, **params):
    return type(draw)(ruled(draw.device, "attention", kernel, **params), draw.integer(0, 2**30))


def draw_mask(draw, shape):
    """Some hide whole tiles."""
    keys, shape = shape[-1], draw.broadcastable(shape)
    if isinstance(draw, AlignedDraw):
        shape = (*shape[:-1], keys)
    seen = draw.random.random(shape) < draw.choice((0.02, 0.5, 0.9, 1))
    if shape and draw.chance(0.5):
        seen &= np.arange(shape[-1]) // draw.choice((70, 300)) % 2 == draw.integer(0, 1)
    dtype = draw.choice(("bool", "bool", *TYPES))
    if dtype == "bool":
        return np.asarray(seen), dtype
    return np.where(seen, draw.values(dtype, shape) * draw.chance(0.6), -math.inf), dtype


def paged(draw, page_size, lengths, *caches):
    """A table, and the caches in its pages. What no sequence has is NaN, or no page at all."""
    batch, heads, keys, _ = caches[0].shape
    count = keys // page_size
    table = draw.random.permutation(batch * count + 2)[2:].reshape(batch, count)
    pools = []
    for cache in caches:
        pools.append(np.full((table.size + 2, heads, page_size, cache.shape[3]), np.nan))
        pages = cache.reshape(batch, heads, count, page_size, cache.shape[3])
        pools[-1][table] = pages.swapaxes(1, 2)
    unused = np.arange(count) * page_size >= np.reshape(lengths, (-1, 1))
    return np.where(unused, draw.choice((-1, 0, 2**31 - 1)), table), *pools


@dataclasses.dataclass
class Sizes:
    batch: int
    kv_heads: int
    group: int
    queries: int
    keys: int
    size: int
    value_size: int

    @classmethod
    def drawn(cls, draw, largest=256):
        sizes = [n for n in (1, 5, 8, 16, 24, 32, 40, 64, 64, 72, 128, 192, 256) if n <= largest]
        size = draw.choice(sizes)
        return cls(
            *(draw.choice(among) for among in ((1, 1, 2, 3), (1, 2), (1, 1, 2, 3, 4, 7))),
            draw.choice((1, 1, 2, 5, 16, 17, 50, 70)),
            draw.choice((0, 1, 7, 16, 33, 64, 100, 150, 290)),
            size,
            draw.choice(sizes) if draw.chance(0.3) else size,
        )

    def values(self, draw, dtype, cache_type=None):
        cache = self.batch, self.kv_heads, self.keys
        q = self.batch, self.kv_heads * self.group, self.queries, self.size
        return (
            draw.values(dtype, q, scale=draw.choice((1, 4))),
            draw.values(cache_type or dtype, (*cache, self.size), scale=1),
            draw.values(cache_type or dtype, (*cache, self.value_size)),
        )


def as_q8_0(draw, values):
    """Of values that it holds exactly, with a scale of 1/32, or of NaN, in each block."""
    blocks = values.reshape(*values.shape[:-1], values.shape[-1] // 32, 32)
    scales = np.where(np.isnan(blocks[..., :1]), np.nan, 1 / 32).astype(np.float16)
    codes = np.nan_to_num(blocks * 32).astype(np.int8)
    stored = np.concatenate([scales.view(np.uint8), codes.view(np.uint8)], -1)
    offsets = (0, 2, 16) if isinstance(draw, AlignedDraw) else None
    return place(draw, stored, "q8_0", values.shape, repack=False, offsets=offsets)


def check_drawn(draw, sizes, dtype, cache_type):
    page_size = draw.choice((None, None, None, 1, 5, 16, 64, 256))
    sizes.keys += -sizes.keys % (page_size or 1)
    quantized = [draw.chance(0.2), draw.chance(0.2)]
    if isinstance(draw, AlignedDraw):
        quantized[1] = quantized[0]
    sizes.size += -sizes.size % (32 if quantized[0] else 1)
    sizes.value_size += -sizes.value_size % (32 if quantized[1] else 1)
    q, *caches = sizes.values(draw, dtype, cache_type)
    # A kernel may round q to the type that it multiplies in, and here that loses nothing.
    rounds = dtype if dtype != "f32" else "f16" if quantized[0] else cache_type
    q = rounded(q, rounds)
    k, v = (
        np.clip(np.rint(32 * x), -128, 127) / 32 if is_q8_0 else x
        for x, is_q8_0 in zip(caches, quantized, strict=True)
    )
    settings = {"causal": draw.chance(0.5)}
    for name, among in [("scale", (0.05, -0.1, 0)), ("window", (1, 9, 80)), ("softcap", (2, 30))]:
        if draw.chance(0.3):
            settings[name] = draw.choice(among)

    arrays = {}
    if draw.chance(0.4):
        arrays["mask"] = draw_mask(draw, (*q.shape[:3], sizes.keys))
    if draw.chance(0.3):
        arrays["sinks"] = draw.values(sink_type := draw.choice(TYPES), q.shape[1:2]), sink_type
    lengths = np.full(sizes.batch, sizes.keys)
    if draw.chance(0.5):
        lengths = draw.random.integers(0, sizes.keys + 1, sizes.batch)
        arrays["kv_lengths"] = lengths, draw.choice(("i32", "i64", "u32"))
        for sequence, length in enumerate(lengths):
            k[sequence, :, length:] = v[sequence, :, length:] = np.nan

    if v.size and not quantized[1] and draw.chance(0.2):
        v.flat[draw.random.integers(0, v.size, 3)] = np.nan

    tensors = {name: draw.view(*array) for name, array in arrays.items()}
    caches = k, v
    if page_size:
        table, *caches = paged(draw, page_size, lengths, k, v)
        tensors["block_table"] = draw.view(table, draw.choice(("i32", "i64")))
    operands = [draw.view(q, dtype)]
    for cache, is_q8_0 in zip(caches, quantized, strict=True):
        operands.append(as_q8_0(draw, cache) if is_q8_0 else draw.view(cache, cache_type))
    out = draw.out(draw.choice((dtype, dtype, *TYPES)), (*q.shape[:3], sizes.value_size))
    cubedock.attention(*operands, **settings, **tensors, out=out.tensor)

    note = f"{sizes} {dtype} {cache_type} {settings} {list(tensors)} {page_size} {quantized}"
    options = settings | {name: values for name, (values, _) in arrays.items()}
    first = out.read()
    check(first, out.tensor.dtype, q, k, v, rounds=rounds, note=note, **options)
    cubedock.attention(*operands, **settings, **tensors, out=out.tensor)
    assert out.read().tobytes() == first.tobytes()
