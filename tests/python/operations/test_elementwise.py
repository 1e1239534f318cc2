"""The elementwise functions, against NumPy."""

import inspect
import itertools
import pickle

import numpy as np
import pytest
from formulas import (
    FUNCTIONS,
    expected_map,
    function_of,
    kind_of,
    least_float,
    operand_count,
    promoted,
    types_for,
    without_subnormals,
)
from support import DTYPES, NUMPY, assert_close, draws, read, rounded, special_values

import cubedock

# NumPy itself gives either zero for these.
EITHER_ZERO = {"maximum", "minimum", "clip", "relu", "sign"}


def check(device, name, actual, operands):
    values, dtype, tolerance = expected_map(name, operands)
    tolerance["atol"] = tolerance.get("atol", 0) + least_float(device, dtype)
    note = f"{name} of {[own or x for x, own in operands]}"
    assert_close(
        actual, values, dtype, signed_zeros=name not in EITHER_ZERO, note=note, **tolerance
    )


def draw_operand(draw, dtype, shape):
    values = draw.values(dtype, shape, special=0.1, scale=draw.choice((0.5, 3, 30)))
    values = without_subnormals(draw.device, values, dtype)
    return draw.view(values, dtype), values


@pytest.mark.parametrize("name", FUNCTIONS)
def test_drawn_calls(draw, name):
    for _ in draws(1):
        shape, types, count = draw.shape(), types_for(name), operand_count(name)
        dtype, leader = draw.choice(types), draw.integer(0, count - 1)
        given, operands = [], []
        for position in range(count):
            own = dtype if draw.chance(0.6) else draw.choice(types)
            if position != leader and draw.chance(0.25):
                x = values = (True, draw.integer(0, 5), draw.random.normal())[kind_of(own)]
                own = None
            else:
                x, values = draw_operand(
                    draw, own, shape if position == leader else draw.broadcastable(shape)
                )
            given.append(x)
            operands.append((values, own))
        if draw.chance(0.3):
            result = function_of(name)(*given)
        else:
            out = draw.out(expected_map(name, operands)[1], shape)
            assert function_of(name)(*given, out=out.tensor) is out.tensor
            result = out.read()
        check(draw.device, name, result, operands)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_combination_of_special_values(draw, name):
    """In f32 or i32, and with more draws in every type."""
    types = types_for(name)
    for dtype, _ in zip(types, draws(1), strict=False):
        special = np.concatenate([special_values(dtype), rounded([3, 7, 31, 32, 100], dtype)])
        special = without_subnormals(draw.device, special, dtype)
        columns = np.meshgrid(*[special] * operand_count(name))
        given = [cubedock.asarray(x.ravel(), dtype, device=draw.device) for x in columns]
        check(draw.device, name, function_of(name)(*given), [(x.ravel(), dtype) for x in columns])


def test_in_place(draw):
    for _ in draws(4):
        dtype, shape = draw.choice(DTYPES), draw.shape()
        values = draw.values(dtype, shape)
        x = draw.guarded(values, dtype)
        y, others = draw.operand(dtype, draw.broadcastable(shape))
        cubedock.multiply(*draw.choice([(x.tensor, y), (y, x.tensor)]), out=x.tensor)
        check(draw.device, "multiply", x.read(), [(values, dtype), (others, dtype)])


def test_out_may_have_another_type_of_that_kind_or_a_later_one(draw):
    for _ in draws(4):
        dtype, shape = draw.choice(DTYPES), draw.shape()
        stored = draw.choice([other for other in DTYPES if kind_of(other) >= kind_of(dtype)])
        (x, values), out = draw.operand(dtype, shape), draw.out(stored, shape)
        cubedock.maximum(x, x, out=out.tensor)
        if np.issubdtype(NUMPY[stored], np.integer):
            limits = np.iinfo(NUMPY[stored])
            values = np.clip(np.asarray(values, np.int64), limits.min, limits.max)
        assert_close(out.read(), values, stored, note=dtype)


def test_promotion(cpu):
    for a, b in itertools.product(DTYPES, DTYPES):
        x, y = (cubedock.empty(0, dtype=dtype, device=cpu) for dtype in (a, b))
        assert cubedock.add(x, y).dtype == promoted(a, b)
        assert cubedock.result_type(a, y) == promoted(a, b)
    for dtype, number in itertools.product(DTYPES, (True, 1, 1.0, np.float64(1), np.int8(1), [1])):
        x = cubedock.empty(0, dtype=dtype, device=cpu)
        assert cubedock.add(x, number).dtype == cubedock.result_type(x, number)


@pytest.mark.parametrize(
    ("dtype", "other", "result"),
    [
        ("f16", 1.5, "f16"),
        ("bf16", 2**70, "bf16"),
        ("u8", 255, "u8"),
        ("i32", 1.5, "f32"),
        ("bool", 1, "i64"),
        ("bool", True, "bool"),
        ("f16", np.float64(1.5), "f64"),
        ("u8", np.int32(1), "i32"),
        ("f16", [1.5], "f32"),
        ("u8", [1], "i64"),
        ("u8", (True,), "u8"),
        ("f16", [1, 2.5], "f32"),
    ],
)
def test_pythons_numbers_are_weak_and_all_else_has_a_type(cpu, dtype, other, result):
    assert cubedock.add(cubedock.empty((0, 1), dtype=dtype, device=cpu), other).dtype == result


def test_a_number_keeps_every_bit_that_its_type_has(device):
    x = cubedock.asarray([0], "f64", device=device)
    assert read(cubedock.add(x, 0.1)) == 0.1
    assert read(cubedock.add(x, 2**70 + 2**20)) == 2**70 + 2**20
    assert read(cubedock.add(x.astype("i64"), 2**62 + 1)) == 2**62 + 1


def test_a_comparison_takes_any_number(device):
    x = cubedock.asarray([0, 44, 255], "u8", device=device)
    assert read(cubedock.equal(x, 300)).tolist() == [False] * 3
    assert read(cubedock.greater(x, -1)).tolist() == [True] * 3
    assert read(cubedock.equal(cubedock.asarray([0.1], "f16", device=device), 0.1))


@pytest.mark.parametrize("number", [1000, 1e30, np.inf])
def test_a_number_past_the_range_of_e4m3_is_compared_as_it_is(device, number):
    x = cubedock.asarray([-448, 448], "e4m3", device=device)
    assert read((x < number) & (x > -number)).all()


@pytest.mark.parametrize("number", [1e-300, 2**32, np.nan])
def test_every_number_but_zero_is_true(device, number):
    x = cubedock.asarray([3], "u8", device=device)
    assert read(cubedock.logical_and(x, number))
    assert read(cubedock.where(number, x, 0)) == 3


def test_clip_takes_either_bound(cpu):
    x = np.array([-2, 0, 5], np.int8)
    for bounds in ({}, {"min": -1}, {"max": 3}, {"min": -1, "max": 3}, {"min": 3, "max": -1}):
        expected = np.clip(x, bounds.get("min", -128), bounds.get("max", 127))
        np.testing.assert_array_equal(cubedock.clip(x, **bounds, device=cpu), expected, strict=True)


def test_tanh_and_gelu_keep_their_tails(device):
    x = cubedock.asarray(np.float32([100, -100]), device=device)
    assert_close(cubedock.tanh(x), [1, -1], "f32")
    x = cubedock.asarray(np.float32([-14, -6, 25]), device=device)
    expected = [-0.0, -8.4396e-11, 25]
    assert_close(cubedock.gelu(x, "tanh"), expected, "f32", atol=[0, 1e-14, 0], signed_zeros=True)


@pytest.mark.parametrize("dtype", ["i8", "i32", "i64"])
def test_integer_division_rounds_down_and_never_faults(device, dtype):
    least = np.iinfo(NUMPY[dtype]).min
    x = cubedock.asarray([-9, 9, least] * 2, dtype, device=device)
    y = cubedock.asarray([4, -4, -1, 0, 0, 0], dtype, device=device)
    assert_close(cubedock.floor_divide(x, y), [-3, -3, least, 0, 0, 0], dtype)
    assert_close(cubedock.remainder(x, y), [3, -3, 0, 0, 0, 0], dtype)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: cubedock.add(x, [1, 2]), cubedock.InvalidArgumentError, "do not broadcast"),
        (lambda x: cubedock.add(x, 256), cubedock.InvalidArgumentError, "256 does not fit u8"),
        (lambda x: cubedock.add(x, 2**63), OverflowError, "fits no integer type"),
        (lambda x: cubedock.add(x, [2**63]), OverflowError, "too large"),
        (lambda x: cubedock.add(x, 1j), TypeError, "x2 is an array or real numbers"),
        (lambda x: cubedock.add(x, "1"), TypeError, "x2 is an array or real numbers"),
        (lambda x: cubedock.add(None, x), TypeError, "x1 is an array or real numbers"),
        (lambda x: cubedock.add(1, 2), cubedock.InvalidArgumentError, "must be a tensor"),
        (lambda x: cubedock.add(x, 0.5, out=x), cubedock.InvalidArgumentError, "u8 cannot take"),
        (lambda x: cubedock.add(x, 1, out=x[None]), cubedock.InvalidArgumentError, "shape"),
        (lambda x: cubedock.add(x, 1, out=[0] * 3), cubedock.InvalidArgumentError, "not a list"),
        (lambda x: cubedock.abs(x[1:], out=x[:2]), cubedock.InvalidArgumentError, "overlaps"),
        (lambda x: cubedock.bitwise_or(x, 0.5), cubedock.InvalidArgumentError, "not take f32"),
        (lambda x: cubedock.gelu(x, "erf"), cubedock.InvalidArgumentError, '"none" or "tanh"'),
        (lambda x: cubedock.exp(x=x), TypeError, "positional-only"),
        (lambda x: cubedock.exp(x, stream=0), TypeError, "Stream"),
    ],
)
def test_bad_calls_are_refused(cpu, call, error, message):
    with pytest.raises(error, match=message):
        call(cubedock.zeros(3, dtype="u8", device=cpu))


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - {"gelu_tanh"}))
def test_each_is_a_function_like_any_other(name):
    function = getattr(cubedock, name)
    assert name in cubedock.__all__
    assert (function.__name__, bool(function.__doc__)) == (name, True)
    assert pickle.loads(pickle.dumps(function)) is function
    assert next(iter(inspect.signature(function).parameters)) in ("x", "x1", "condition")


@pytest.mark.large
def test_more_elements_than_an_i32_counts(device):
    rows = cubedock.asarray(np.arange(2**15 + 1)[:, None] % 100, "u8", device=device)
    columns = cubedock.asarray(np.arange(2**16) % 101, "u8", device=device)
    y = cubedock.add(rows, columns)
    cubedock.add(y, 1, out=y)
    for row in (0, 2**14, 2**15 - 1, 2**15):
        assert_close(y[row].numpy(), row % 100 + np.arange(2**16) % 101 + 1, "u8")
