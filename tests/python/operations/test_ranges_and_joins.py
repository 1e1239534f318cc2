"""arange, astype, concat and stack, against NumPy."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import DTYPES, FLOATS, INTEGERS, NUMPY, assert_close, draws, rounded

import cubedock


def test_a_range_of_integers_is_exact(draw):
    for _ in draws(12):
        dtype = draw.choice(INTEGERS)
        limits = np.iinfo(NUMPY[dtype])
        start, stop = map(int, draw.random.integers(limits.min, limits.max, 2))
        step = (stop - start) // draw.integer(1, 700) or 1
        expected = np.array(range(start, stop, step), NUMPY[dtype])
        out = draw.out(dtype, expected.shape)
        cubedock.arange(start, stop, step, out=out.tensor)
        assert_close(out.read(), expected, dtype)


def test_a_range_of_floats_has_numpys_length(draw):
    for _ in draws(12):
        dtype, start = draw.choice(FLOATS), draw.integer(-99, 99) / 10
        step = draw.choice((0.1, -0.3, 1 / 3, 2.5, 1e-3))
        stop = start + step * draw.choice((-2, 0, 0.5, 1, 7, 100, 1001.5))
        expected = start + np.arange(len(np.arange(start, stop, step))) * step
        made = cubedock.arange(start, stop, step, dtype=dtype, device=draw.device)
        assert_close(made, expected, dtype, ulps=1, atol=1e-12)


@pytest.mark.parametrize(
    ("bounds", "dtype", "expected"),
    [
        ((3,), None, np.int64([0, 1, 2])),
        ((np.int8(3), 3), None, np.int64([])),
        ((1, 2, 0.5), None, np.float32([1, 1.5])),
        ((0, 1, math.inf), None, np.float32([0])),
        ((-(2**63), 2**63 - 1, 2**63 - 1), None, np.int64([-(2**63), -1, 2**63 - 2])),
        ((2**63 - 1, -2, -(2**63)), None, np.int64([2**63 - 1, -1])),
        ((2**24, 2**24 + 4), "f32", np.arange(2**24, 2**24 + 4).astype(np.float32)),
        ((256,), "u8", np.arange(256, dtype=np.uint8)),
        ((0, 2, 0.5), "i32", np.int32([0, 0, 1, 1])),
    ],
)
def test_ranges_at_the_edges(device, bounds, dtype, expected):
    made = cubedock.arange(*bounds, dtype=dtype, device=device)
    assert_array_equal(made.numpy(), expected, strict=True)


def test_astype_takes_any_view(draw):
    for _ in draws(10):
        given, wanted, shape = draw.choice(DTYPES), draw.choice(FLOATS), draw.shape()
        x, values = draw.operand(given, shape)
        out = draw.out(wanted, shape)
        cubedock.astype(x, wanted, out=out.tensor)
        assert_close(out.read(), values.astype(np.float64), wanted)
        assert cubedock.astype(x, given, copy=False) is x
    converted = cubedock.astype(np.float32([300, -1.5, np.nan]), np.int8, device=draw.device)
    assert_array_equal(converted, np.int8([127, -1, 0]), strict=True)


@pytest.mark.parametrize("name", ["concat", "stack"])
def test_joins(draw, name):
    join, reference = getattr(cubedock, name), np.stack if name == "stack" else np.concatenate
    for _ in draws(15):
        shape, usual = list(draw.shape((1, 2, 2, 3, 4), most=600)), draw.choice(DTYPES)
        axis = draw.axis(len(shape) + (name == "stack"))
        operands = []
        for _ in range(draw.integer(1, 4)):
            if name == "concat":
                shape[axis] = draw.integer(0, 9)
            dtype = draw.choice(DTYPES) if draw.chance(0.15) else usual
            operands.append(draw.operand(dtype, tuple(shape), special=0.1 * (dtype in FLOATS)))
        if name == "concat" and draw.chance(0.15):
            axis = None
        tensors, arrays = zip(*operands, strict=True)
        dtype = cubedock.result_type(*(x.dtype for x in tensors))
        expected = reference([rounded(values, dtype) for values in arrays], axis)
        assert_close(join(tensors, axis=axis), expected, dtype, signed_zeros=True)
        out = draw.out(dtype, expected.shape)
        join(tensors, axis=axis, out=out.tensor)
        assert_close(out.read(), expected, dtype)


def test_a_join_may_overlap_its_result(device):
    values = np.arange(36, dtype=np.float32).reshape(6, 6)
    for x in cubedock.asarray(values, device=device), values.copy():
        cubedock.concat([x[2:], x[:2]], out=x, device=device)
        assert_array_equal(x, np.roll(values, -2, 0))
        cubedock.concat([x[:, :3], x[:, :3]], axis=1, out=x, device=device)
        expected = np.tile(np.roll(values, -2, 0)[:, :3], 2)
        assert_array_equal(x, expected)
        cubedock.stack(x, axis=1, out=x, device=device)
        assert_array_equal(x, expected.T)


def test_many_arrays_of_any_library_join(device, torch):
    joined = cubedock.concat([torch.ones(2), np.float32([2]), [3]], device=device)
    assert torch.equal(joined, torch.tensor([1.0, 1, 2, 3]))
    assert cubedock.stack(range(100), device=device).tolist() == list(range(100))


def test_they_can_be_recorded(device):
    x, made = cubedock.zeros(3, device=device), []

    def commands(_):
        made.append(cubedock.concat([cubedock.arange(2), cubedock.astype(x, "i32")]))
        cubedock.concat([x[1:], x[:1]], out=x)

    graph = device.record(commands)
    x[:] = [4, 5, 6]
    for expected in [4, 5, 6], [5, 6, 4]:
        device.default_stream.replay(graph)
        assert made[0].tolist() == [0, 1, *expected]


def test_new_tensors_take_after_an_array(device):
    x = cubedock.empty((3, 2), dtype="f16", device=device).T
    for made, expected in [
        (cubedock.zeros_like(x), np.zeros((2, 3), np.float16)),
        (cubedock.ones_like(x, dtype=bool), np.ones((2, 3), bool)),
        (cubedock.full_like([1, 2], 7, device=device), np.int64([7, 7])),
        (cubedock.empty_like(np.uint8([]), device=device), np.uint8([])),
    ]:
        assert made.device is device and made.is_contiguous
        assert_array_equal(made.numpy(), expected, strict=True)


@pytest.mark.parametrize(
    ("call", "saying"),
    [
        (lambda x: cubedock.arange(0, 5, 0), "the step is 0"),
        (lambda x: cubedock.arange(math.nan), "cannot be counted"),
        (lambda x: cubedock.arange(0, math.inf), "cannot be counted"),
        (lambda x: cubedock.arange(257, dtype="u8"), "256 does not fit u8"),
        (lambda x: cubedock.arange(2, dtype=bool), "not bool"),
        (lambda x: cubedock.arange(2**63), "is no i64"),
        (lambda x: cubedock.arange("3"), "takes numbers, not str"),
        (lambda x: cubedock.arange(2, out=x[0]), r"has shape \[2\]"),
        (lambda x: cubedock.astype(x, "i8", out=x), "out is f32, not i8"),
        (lambda x: cubedock.astype(x[0], "f32", out=x), "shape of x"),
        (lambda x: cubedock.concat([]), "at least one"),
        (lambda x: cubedock.concat([x, x.T]), r"\[2, 3\] and \[3, 2\] do not join along axis 0"),
        (lambda x: cubedock.concat([x, x[0]]), "do not join"),
        (lambda x: cubedock.concat([x[0, 0]]), "rank 0 has no axis 0"),
        (lambda x: cubedock.stack([x, x[:1]]), "do not join"),
        (lambda x: cubedock.stack([x.reshape([1] * 7 + [6])]), "up to 8 axes"),
        (lambda x: cubedock.stack(x, out=x[0].broadcast_to((2, 3))), "overlaps itself"),
        (lambda x: cubedock.stack(x, out=x.astype("i32")), "cannot take"),
    ],
)
def test_bad_arguments_are_named(cpu, call, saying):
    with cpu.default_stream, pytest.raises((ValueError, TypeError, OverflowError), match=saying):
        call(cubedock.zeros((2, 3)))


@pytest.mark.large
def test_past_two_to_the_31(device):
    length = 2**31 + 2**24
    x = cubedock.arange(0, length / 2**24, 2**-24, dtype="u8", device=device)
    assert len(x) == length
    assert x[2**31 - 1 : 2**31 + 1].tolist() == [127, 128] and x[-1].item() == 128
    joined = cubedock.concat([x, x[2**24 : 2**24 + 1]])
    assert joined[-3:].tolist() == [128, 128, 1]
