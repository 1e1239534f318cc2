"""A call of each function, on the floats x [rows, 8] and w [8, 8], and the integers i [rows]."""

import cubedock
from cubedock import lang


@lang.kernel
def scaled_sum(factor, x: lang.Tensor[lang.f32], y: lang.Tensor[lang.f32]):
    row, column = lang.cube_pos(), lang.unit_pos()
    y[row, column] += factor * x[row, column]


@cubedock.fuse
def norm_and_top(x, weight, shift):
    return cubedock.rms_norm(x + shift, weight), cubedock.max(x * weight, axis=-1)


def launched(x, w, i):
    y = x.new_ones(x.shape)
    scaled_sum(x.shape[0], x, y, cube_count=x.shape[0], cube_size=8)
    return y


def with_put(x, w, i):
    y = x.clone()
    cubedock.put(y, i, 2.5, axis=0)
    return y


def in_place(x, w, i):
    y = x.clone()
    return cubedock.add(y, w[0], out=y)


def heads(x):
    return x.reshape(1, -1, 2, 4).transpose(1, 2)


CALLS = {
    "exp": lambda x, w, i: cubedock.exp(x),
    "add": lambda x, w, i: cubedock.add(i, 0.5),
    "less": lambda x, w, i: cubedock.less(x[:, None], w),
    "where": lambda x, w, i: cubedock.where(i[:, None], x, 2),
    "in_place": in_place,
    "sum": lambda x, w, i: cubedock.sum(x > 0, axis=-1, keepdims=True),
    "argmax": lambda x, w, i: cubedock.argmax(x, axis=1),
    "softmax": lambda x, w, i: cubedock.softmax(x.T, 0),
    "layer_norm": lambda x, w, i: cubedock.layer_norm(x, w[0], w[1]),
    "astype": lambda x, w, i: cubedock.astype(x, i.dtype),
    "arange": lambda x, w, i: cubedock.arange(3, 11, out=i.new_empty(8)),
    "concat": lambda x, w, i: cubedock.concat([x, w]),
    "flat_concat": lambda x, w, i: cubedock.concat([x, i], axis=None),
    "stack": lambda x, w, i: cubedock.stack([x, x], axis=-1),
    "cumulative_sum": lambda x, w, i: cubedock.cumulative_sum(i.int(), include_initial=True),
    "take": lambda x, w, i: cubedock.take(w, i, axis=1),
    "take_one": lambda x, w, i: cubedock.take(x, 1, axis=1),
    "take_along_axis": lambda x, w, i: cubedock.take_along_axis(x, i[:, None]),
    "put": with_put,
    "index_add": lambda x, w, i: cubedock.index_add(w, 0, i, x, alpha=2),
    "sort": lambda x, w, i: cubedock.sort(x, descending=True),
    "argsort": lambda x, w, i: cubedock.argsort(x),
    "top_k": lambda x, w, i: cubedock.top_k(x, 3),
    "uniform": lambda x, w, i: cubedock.random.uniform((2, 3), offset=i[0]),
    "normal": lambda x, w, i: cubedock.random.normal(8, out=w.new_empty(8)),
    "rope": lambda x, w, i: cubedock.rope(x, i),
    "attention": lambda x, w, i: cubedock.attention(heads(x), heads(w), heads(w), causal=True),
    "matmul": lambda x, w, i: cubedock.matmul(x, w.T, bias=w[0], activation="gelu", alpha=2),
    "matmul_into": lambda x, w, i: cubedock.matmul(x, w, bias=1, out=x.new_empty(x.shape)),
    "grouped_matmul": lambda x, w, i: cubedock.grouped_matmul(x, w.view(2, 4, 8), i[:, None]),
    "fused": lambda x, w, i: norm_and_top(x, w[0], 0.25),
    "kernel": launched,
}


def operands(torch, place, rows=5):
    x, w = torch.randn(rows, 8, device=place), torch.randn(8, 8, device=place)
    return x, w, torch.arange(rows, device=place) % 2


def as_tuple(results):
    return tuple(results) if isinstance(results, tuple) else (results,)


def all_calls(*given):
    return {name: as_tuple(call(*given)) for name, call in CALLS.items()}
