"""Drawing operands, guarding results and comparing them.

    def test_negative(draw):
        for _ in draws(10):
            dtype, shape = draw.choice(FLOATS), draw.shape()
            x, values = draw.operand(dtype, shape)
            out = draw.out(dtype, shape)
            cubedock.negative(x, out=out.tensor)
            assert_close(out.read(), -values, dtype)

On the host, bf16 and e4m3 are float32 arrays that hold their values exactly. Views are laid out and
read as bytes, so no kernel has a part in that.
"""

import math
import os
from typing import NamedTuple

import numpy as np

import cubedock

FLOATS = ("f32", "f16", "bf16", "f64", "e4m3")
INTEGERS = ("i32", "i64", "i8", "u8", "u32")
DTYPES = (*FLOATS, *INTEGERS, "bool")
NUMPY = {
    **dict.fromkeys(("f32", "bf16", "e4m3"), np.float32),
    **{"f16": np.float16, "f64": np.float64, "bool": np.bool_},
    **{"i8": np.int8, "i32": np.int32, "i64": np.int64, "u8": np.uint8, "u32": np.uint32},
}
_STORAGE = NUMPY | {"bf16": np.uint16, "e4m3": np.uint8, "bool": np.uint8}
_GUARD_SIZE, _GUARD_BYTE = 256, 0xFF  # Which is NaN in every float type.


class Format(NamedTuple):
    fraction_bits: int
    least_exponent: int  # Of a normal number.
    largest: float


FORMATS = {
    "f64": Format(52, -1022, float(np.finfo(np.float64).max)),
    "f32": Format(23, -126, float(np.finfo(np.float32).max)),
    "bf16": Format(7, -126, (2 - 2**-7) * 2.0**127),
    "f16": Format(10, -14, 65504.0),
    "e4m3": Format(3, -6, 448.0),
}
_E4M3 = np.array(
    [
        (code & 7) / 512 if code < 8 else (8 + (code & 7)) * 2.0 ** (code // 8 - 10)
        for code in range(127)
    ]
    + [np.nan],
    np.float32,
)


def draws(count):
    """A loop of so many cases, times CUBEDOCK_TEST_DRAWS."""
    return range(math.ceil(count * float(os.environ.get("CUBEDOCK_TEST_DRAWS", "1"))))


def spacing(values, dtype):
    """A unit in the last place of a float type, at each value."""
    form = FORMATS[dtype]
    magnitudes = np.fmin(np.abs(np.asarray(values, np.float64)), form.largest)
    exponents = np.frexp(np.maximum(magnitudes, 2.0**form.least_exponent))[1] - 1
    return np.ldexp(1.0, exponents - form.fraction_bits)


@np.errstate(all="ignore")
def rounded(values, dtype):
    """The nearest values that a float type has. To other types, it converts as NumPy does."""
    values = np.asarray(values)
    if dtype in ("bf16", "e4m3"):
        step = spacing(values, dtype)
        values = np.rint(values / step) * step
    if dtype == "e4m3":
        values = np.clip(values, -448, 448)
    return np.asarray(values).astype(NUMPY[dtype])


def special_values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype in INTEGERS:
        low, high = np.iinfo(NUMPY[dtype]).min, np.iinfo(NUMPY[dtype]).max
        return np.array([0, 1, 2, -1 if low else 3, low, low + 1, high - 1, high], NUMPY[dtype])
    form = FORMATS[dtype]
    normal = 2.0**form.least_exponent
    positive = [0, 0.5, 1, 2, normal, normal / 2**form.fraction_bits, form.largest, np.inf]
    return rounded([*positive, *np.negative(positive), np.nan], dtype)


def _encoded(values, dtype):
    values = rounded(values, dtype)
    if dtype == "bf16":
        return values.view(np.uint32) >> 16
    if dtype == "e4m3":
        return np.searchsorted(_E4M3, np.abs(values)) + 128 * np.signbit(values)
    return values


def _decoded(stored, dtype):
    if dtype == "bf16":
        return np.asarray(stored.astype(np.uint32) << 16).view(np.float32)
    if dtype == "e4m3":
        return np.concatenate([_E4M3, -_E4M3])[stored][...]
    if dtype == "bool":
        assert (stored <= 1).all(), "a bool is neither 0 nor 1"
    return stored.astype(NUMPY[dtype])


def _elements(memory, dtype, shape, strides, offset):
    size = np.dtype(_STORAGE[dtype]).itemsize
    if 0 in shape:
        return np.empty(shape, _STORAGE[dtype])
    return np.ndarray(shape, _STORAGE[dtype], memory, offset, [size * step for step in strides])


class Guarded:
    """A `tensor` in a buffer of its own, every other byte of which is a guard."""

    def __init__(self, device, dtype, shape, strides, offset=0, values=None):
        """Strides and offset count elements. Without values, it holds NaN or a stray integer."""
        size = np.dtype(_STORAGE[dtype]).itemsize
        reach = sum(max(extent - 1, 0) * step for extent, step in zip(shape, strides, strict=True))
        self._layout = dtype, tuple(shape), tuple(strides), _GUARD_SIZE + offset * size
        memory = np.full(2 * _GUARD_SIZE + (offset + reach + 1) * size, _GUARD_BYTE, np.uint8)
        if values is not None:
            _elements(memory, *self._layout)[...] = _encoded(values, dtype)
        elif dtype in INTEGERS:
            _elements(memory, *self._layout)[...] = 91
        stream = device.default_stream
        self.tensor = cubedock.Tensor(stream.allocate_buffer(memory.size), *self._layout)
        stream.upload_bytes(self.tensor.buffer, memory)

    def read(self):
        """The values. It checks that no guard has changed."""
        stream = self.tensor.device.default_stream
        memory = np.frombuffer(stream.download_bytes(self.tensor.buffer), np.uint8)
        elements = _elements(memory, *self._layout)
        values = _decoded(elements.copy(), self.tensor.dtype)
        elements[...] = np.full(elements.itemsize, _GUARD_BYTE, np.uint8).view(elements.dtype)[0]
        assert (memory == _GUARD_BYTE).all(), f"a write went outside {self.tensor.layout}"
        return values


def read(tensor):
    """A tensor's values."""
    memory = tensor.device.default_stream.download_bytes(tensor.buffer)
    layout = tensor.dtype, tensor.shape, tensor.strides, tensor.layout.offset
    return _decoded(_elements(memory, *layout).copy(), tensor.dtype)


def read_part(view):
    """The values of a small view of a large tensor."""
    copy = cubedock.empty(view.shape, dtype=view.dtype, device=view.device)
    view.device.default_stream.copy(copy, view)
    return read(copy)


def ruled(device, operation, kernel, **params):
    """The same device in a runtime of its own, in which a rule forces a kernel on an operation."""
    rules = {operation: {"rules": [{"kernel": kernel, "params": params}]}}
    return cubedock.Runtime(cubedock.Config(backends=[device.backend], **rules)).device(device.id)


class Draw:
    """Cases for one device. `random` is NumPy's generator, for anything else."""

    EXTENTS = (1, 1, 2, 3, 4, 5, 7, 8, 16, 17, 31, 32, 33, 64, 100, 128, 257, 1000, 1024)

    def __init__(self, device, seed):
        self.device = device
        self.random = np.random.default_rng(seed)

    def chance(self, probability):
        return bool(self.random.random() < probability)

    def integer(self, low, high):
        """From low to high, both included."""
        return int(self.random.integers(low, high + 1))

    def choice(self, among):
        return among[self.integer(0, len(among) - 1)]

    def shape(self, ranks=(0, 1, 1, 2, 2, 2, 3, 3, 4, 5), *, most=4096, empty=0.05):
        """Of up to `most` elements. `empty` is the chance that it has none."""
        shape = []
        for _ in range(self.choice(ranks)):
            shape.append(self.choice([n for n in self.EXTENTS if n * math.prod(shape) <= most]))
        if shape and self.chance(empty):
            shape[0] = 0
        return tuple(int(extent) for extent in self.random.permutation(shape))

    def axis(self, rank):
        return self.integer(-rank, rank - 1)

    def broadcastable(self, shape):
        """A shape that broadcasts to this one."""
        kept = shape[self.integer(0, len(shape)) :] if self.chance(0.3) else shape
        return tuple(1 if self.chance(0.25) else extent for extent in kept)

    def values(self, dtype, shape, *, special=0.0, scale=3.0):
        """Normal floats times `scale`, or integers of about that size.

        `special` is the share of zeros, extremes, infinities and NaN.
        """
        if dtype == "bool":
            return np.asarray(self.random.random(shape) < 0.5)
        values = self.random.normal(0, scale, shape)
        if dtype in INTEGERS:
            values = np.rint(np.abs(values) if dtype[0] == "u" else values).astype(np.int64)
        others = self.random.choice(special_values(dtype), shape)
        return np.where(self.random.random(shape) < special, others, rounded(values, dtype))

    def _layout(self, shape):
        """Dense, or else sliced, stepped, permuted and offset, each by chance."""
        is_dense = self.chance(0.3)
        is_permuted = not is_dense and self.chance(0.5)
        order = self.random.permutation(len(shape)) if is_permuted else range(len(shape))
        strides, step = [0] * len(shape), 1
        for axis in reversed(order):
            strides[axis] = step * (1 if is_dense else self.choice((1, 1, 1, 1, 2, 3)))
            step = strides[axis] * max(
                shape[axis] + (0 if is_dense else self.choice((0, 0, 1, 8))), 1
            )
        return strides, 0 if is_dense else self.choice((0, 0, 1, 3, 16))

    def guarded(self, values, dtype):
        """A view that holds the values, for an operation in place."""
        shape = np.shape(values)
        return Guarded(self.device, dtype, shape, *self._layout(shape), values)

    def view(self, values, dtype):
        """A tensor that holds the values. A read beside its elements finds NaN."""
        return self.guarded(values, dtype).tensor

    def operand(self, dtype, shape, **options):
        """A tensor and its values. Some have strides of 0. The options are those of `values`."""
        own = self.broadcastable(shape) if self.chance(0.15) else shape
        values = self.values(dtype, own, **options)
        return self.view(values, dtype).broadcast_to(shape), np.broadcast_to(values, shape)

    def out(self, dtype, shape):
        """A view for a result."""
        return Guarded(self.device, dtype, shape, *self._layout(shape))


@np.errstate(all="ignore")
def assert_close(actual, expected, dtype, ulps=0, *, atol=0, signed_zeros=False, note=""):
    """`actual` is a tensor of that type, or an array. `expected` may be more exact than the type.

    Floats may be `ulps` units in the last place, and `atol`, from the rounded right value. Either
    may be an array. NaN must be NaN, and other types must be equal.
    """
    if isinstance(actual, cubedock.Tensor):
        assert actual.dtype == dtype, note
        actual = read(actual)
    actual, right = np.asarray(actual), rounded(expected, dtype)
    assert actual.shape == right.shape, note
    is_right = actual == right
    if dtype in FLOATS:
        # An infinity is one step past the largest number.
        largest = FORMATS[dtype].largest
        a, b = (np.clip(x.astype(np.float64), -largest, largest) for x in (actual, right))
        step = spacing(right, dtype)
        error = np.abs(a - b) + step * (np.isinf(actual) != np.isinf(right))
        is_right |= (error <= ulps * step + atol) & ~np.isinf(np.asarray(expected, np.float64))
        if signed_zeros:
            is_right &= (actual != 0) | (right != 0) | (np.signbit(actual) == np.signbit(right))
        is_right |= np.isnan(actual) & np.isnan(right)
    if not is_right.all():
        at = tuple(int(index) for index in np.argwhere(~is_right)[0])
        raise AssertionError(
            f"{np.count_nonzero(~is_right)} of {actual.size} {dtype} values differ; at {at} it is "
            f"{actual[at]!r}, not {right[at]!r}; {note}"
        )
