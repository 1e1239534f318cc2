"""The reductions, against NumPy."""

import math

import numpy as np
import pytest
from formulas import REDUCTIONS, expected_reduction
from support import DTYPES, FLOATS, INTEGERS, assert_close, draws, read, rounded

import cubedock


def draw_axes(draw, rank):
    if rank and draw.chance(0.5):
        return draw.axis(rank)
    listed = [int(axis) - rank * draw.chance(0.5) for axis in draw.random.permutation(rank)]
    return draw.choice([None, tuple(listed[: draw.integer(0, rank)])])


def draw_terms(draw, name, dtype, shape):
    """Values whose result does not hang on the order of the steps, as an overflow would."""
    orders = name in ("min", "max", "argmin", "argmax", "any", "all")
    wraps = name in ("sum", "prod") and dtype not in FLOATS
    values = draw.values(
        dtype, shape, special=0.01 if wraps or (orders and dtype not in FLOATS) else 0
    )
    if name in ("any", "all"):
        is_odd = draw.random.random(shape) < draw.choice((0.001, 0.03, 0.5))
        values = np.where(is_odd == (name == "any"), values + (values == 0), 0).astype(values.dtype)
    if name == "prod":
        factors = np.sign(values + 0.5) * (1 + values / 256)
        values = rounded(factors, dtype) if dtype in FLOATS else values | values.dtype.type(1)
    if dtype in FLOATS and draw.chance(0.3):
        others = draw.random.choice([np.nan, np.inf, -np.inf, 0], shape)
        is_other = draw.random.random(shape) < 3 / max(values.size, 1)
        values = rounded(np.where(is_other, others, values), dtype)
    return values


def check_drawn_reduction(draw, name, shape, axis, view=None):
    dtype, options = draw.choice(DTYPES), {"axis": axis, "keepdims": draw.chance(0.5)}
    if name in ("var", "std"):
        options["correction"] = draw.choice((0, 0, 1, 1.5))
    own = draw.broadcastable(shape) if draw.chance(0.1) else shape
    values = draw_terms(draw, name, dtype, own)
    x = (view or draw.guarded)(values, dtype).tensor.broadcast_to(shape)
    function, note = getattr(cubedock, name), f"{name} of {x.layout} with {options}"
    try:
        expected = expected_reduction(name, np.broadcast_to(values, shape), dtype, **options)
    except ValueError:
        axes = range(len(shape)) if axis is None else np.atleast_1d(axis) % len(shape)
        if math.prod(extent for each, extent in enumerate(shape) if each not in axes):
            with pytest.raises(cubedock.InvalidArgumentError, match="no elements"):
                function(x, **options)
        return
    right, result_type, tolerance = expected
    if draw.chance(0.3):
        result = function(x, **options)
    else:
        out = draw.out(result_type, np.shape(right))
        assert function(x, **options, out=out.tensor) is out.tensor
        result = out.read()
    assert_close(result, right, result_type, note=note, **tolerance)


@pytest.mark.parametrize("name", REDUCTIONS)
def test_drawn_calls(draw, name):
    for _ in draws(3):
        shape = draw.shape(most=20000, empty=0.1)
        check_drawn_reduction(draw, name, shape, draw_axes(draw, len(shape)))


def test_the_elements_are_converted_to_dtype_first(draw):
    for _ in draws(4):
        dtype, wanted = draw.choice((*INTEGERS, "bool")), draw.choice((*INTEGERS, "f32", "f64"))
        x, _ = draw.operand(dtype, draw.shape((1, 2, 3)), scale=30)
        converted = read(x.astype(wanted))
        assert_close(cubedock.sum(x, axis=0, dtype=wanted), converted.sum(0), wanted, note=dtype)
    x = cubedock.asarray(np.float32([1.5, 2.5, 2**24, 1]), device=draw.device)
    assert read(cubedock.sum(x, dtype="f64")) == 2**24 + 5
    assert read(cubedock.prod(x[:2], dtype="i32")) == 2


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", ["bf16", "f16"])
def test_narrow_floats_are_summed_in_f32(device, dtype, axis):
    shape = (8192, 3) if axis == 0 else (3, 8192)
    ones = cubedock.asarray(np.ones(shape), dtype, device=device)
    assert_close(cubedock.sum(ones, axis=axis), [8192] * 3, dtype)
    large = cubedock.asarray(np.full(shape, 500), dtype, device=device)
    assert_close(cubedock.mean(large, axis=axis), [500] * 3, dtype)


def test_a_long_sum_keeps_growing(device):
    tenth = cubedock.asarray(np.float32([0.1]), device=device).broadcast_to(2**22)
    assert_close(cubedock.sum(tenth), np.float32(0.1) * 2**22, "f32", 256)


def test_the_variance_survives_a_large_mean(draw):
    values = np.float32(1e4 + draw.random.normal(size=(2, 3000)))
    values[1] = 777.7
    result = read(cubedock.var(cubedock.asarray(values, device=draw.device), axis=1))
    np.testing.assert_allclose(result, values.astype(float).var(1), rtol=1e-3, atol=1e-20)
    assert result[1] == 0


def test_the_first_of_equals_wins_and_nan_beats_all(device):
    values = np.zeros((4, 3000), np.float32)
    values[0, [700, 2999]], values[1], values[2, [5, 1500, 2000]] = 1, -np.inf, [9, np.nan, np.nan]
    values[3, 0] = -0.0
    result = cubedock.argmax(cubedock.asarray(values, device=device), axis=-1)
    assert read(result).tolist() == [700, 0, 1500, 0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("sum", 0), ("prod", 1), ("mean", np.nan), ("std", np.nan), ("any", False), ("all", True)],
)
def test_no_elements(cpu, name, expected):
    result = getattr(cubedock, name)(cubedock.empty((2, 0), device=cpu), axis=1)
    np.testing.assert_array_equal(read(result), [expected] * 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: cubedock.sum(x, axis=2), "rank 2 has no axis 2"),
        (lambda x: cubedock.sum(x, axis=(0, -2)), "named twice"),
        (lambda x: cubedock.max(x[:0], axis=0), "no elements"),
        (lambda x: cubedock.argmin(x[:0]), "no elements"),
        (lambda x: cubedock.sum(x, axis=0, out=x[0]), "overlaps"),
        (lambda x: cubedock.sum(x, axis=0, out=np.zeros(2)), "shape"),
        (lambda x: cubedock.mean(x, axis=0, out=np.zeros(3, np.int32)), "i32 cannot take"),
    ],
)
def test_bad_calls_are_refused(cpu, call, message):
    with pytest.raises(cubedock.InvalidArgumentError, match=message):
        call(cubedock.zeros((2, 3), device=cpu))


@pytest.mark.large
def test_more_elements_than_an_i32_counts(device):
    count = 2**31 + 1000
    x = cubedock.ones(count, dtype="u8", device=device)
    device.default_stream.fill(x[count - 7 : count - 5], 3)
    assert read(cubedock.sum(x)) == count + 4
    assert read(cubedock.argmax(x)) == count - 7
    assert read(cubedock.max(x.reshaped((-1, 8)), axis=0)).tolist() == [1, 3, 3, 1, 1, 1, 1, 1]
