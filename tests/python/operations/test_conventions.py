"""The rules that hold across the families: conversion, lists, types' names, and what errors say."""

import operator
import pickle

import numpy as np
import pytest

import cubedock
from cubedock import InvalidArgumentError, UnsupportedError, asarray, fuse


@pytest.fixture
def on_cpu(cpu):
    with cpu.default_stream:
        yield


@fuse
def add_in_place(small, wide):
    total = +small
    total += wide
    return total


CONVERSIONS = {
    "assignment": lambda u, wide: u.__setitem__(..., wide),
    "assignment at indices": lambda u, wide: u.__setitem__([0, 1], wide),
    "put": lambda u, wide: cubedock.put(u, [0, 1], wide),
    "index_add": lambda u, wide: cubedock.index_add(u, 0, [0, 1], wide, out=u),
    "take": lambda u, wide: cubedock.take(wide, [0, 1], out=u),
    "concat": lambda u, wide: cubedock.concat([wide], out=u),
    "in place": operator.iadd,
    "fused, in place": lambda u, wide: add_in_place(u, wide, out=u),
    "sum": lambda u, wide: cubedock.sum(wide[:, None], axis=1, out=u),
    "scan": lambda u, wide: cubedock.cumulative_sum(wide[:, None], axis=1, out=u[:, None]),
}


@pytest.mark.parametrize("convert", CONVERSIONS.values(), ids=CONVERSIONS)
def test_every_conversion_saturates(device, convert):
    with device.default_stream:
        u = cubedock.zeros(2, dtype="u8")
        convert(u, asarray([300, -1]))
        assert u.tolist() == [255, 0]


def test_arithmetic_wraps_before_it_is_converted(on_cpu):
    u, wide = asarray([200, 100], "u8"), cubedock.zeros(2, dtype="i32")
    assert cubedock.add(u, u, out=wide).tolist() == [144, 200]
    assert cubedock.sum(u, dtype="u8", out=wide[0]).item() == 44
    assert cubedock.cumulative_sum(u, dtype="u8", out=wide).tolist() == [200, 44]
    many = cubedock.ones(300, dtype="u8")
    assert cubedock.index_add(u, 0, [0] * 300, many).tolist() == [244, 100]


@pytest.mark.parametrize("number", [256, -1, 2**70, 256.0, float("nan")])
def test_a_plain_number_must_fit(on_cpu, number):
    u = cubedock.zeros(2, dtype="u8")
    for write in (
        lambda: u.__setitem__(0, number),
        lambda: u.__setitem__([0], number),
        lambda: u.__setitem__(u == 0, number),
        lambda: cubedock.put(u, [0], number),
        lambda: cubedock.full(2, number, dtype="u8"),
        lambda: cubedock.full_like(u, number),
    ):
        with pytest.raises(InvalidArgumentError, match="does not fit u8"):
            write()
    assert u.tolist() == [0, 0]


def test_a_bound_of_clip_may_lie_beyond_the_type(on_cpu):
    u = asarray([0, 9, 255], "u8")
    for clip in (cubedock.clip, fuse(cubedock.clip)):
        assert clip(u, -1, 300).tolist() == [0, 9, 255]
        assert clip(u, 5, 2**70).tolist() == [5, 9, 255]
        assert clip(u, asarray([280, 0, 0]), 300).tolist() == [280, 9, 255]
    with pytest.raises(InvalidArgumentError, match="does not fit"):
        cubedock.clip(u, 300, 400)


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_a_half_power_keeps_the_special_values_of_pow(device, dtype):
    x = asarray([-0.0, -np.inf, np.inf, 9, -1, np.nan], dtype, device=device)
    for root in (x**0.5, fuse(lambda a: a**0.5)(x)):
        assert (root.dtype, str(root.tolist())) == (dtype, "[0.0, inf, inf, 3.0, nan, nan]")


def test_a_list_loses_nothing_beside_f64(on_cpu):
    moment = 1700000001.5
    x = asarray(np.array([moment]))
    assert (x - [moment]).item() == fuse(lambda a: a - [moment])(x).item() == 0
    assert cubedock.equal([moment], np.array([moment])).all()
    assert cubedock.concat([x, [0.1, 10**20]]).tolist() == [moment, 0.1, 1e20]
    x += [0.1]
    assert x.item() == moment + 0.1
    assert (cubedock.ones(1) + [0.1]).dtype == "f32"  # noqa: RUF005


IN_PLACE = "add sub mul truediv floordiv mod pow and or xor lshift rshift".split()  # noqa: SIM905


@pytest.mark.parametrize("name", IN_PLACE)
def test_pytorchs_operators(on_cpu, torch, name):
    kind = torch.float32 if name == "truediv" else torch.int64
    matrix, other = torch.full((2, 2), 12, dtype=kind), torch.tensor([2, 3], dtype=kind)
    plain, row = getattr(operator, f"__{name}__"), matrix[0]
    expected = plain(row, other).tolist()
    result = plain(row, asarray(other))
    assert (type(result), result.tolist()) == (cubedock.Tensor, expected)
    assert getattr(operator, f"i{name}")(row, asarray(other)) is row
    assert matrix.tolist() == [expected, [12, 12]]


@pytest.mark.filterwarnings("ignore:Using a non-tuple sequence")  # It takes a tensor for a list.
def test_pytorchs_indices(on_cpu, torch):
    matrix = torch.arange(4.0).reshape(2, 2)
    assert matrix[asarray([1, 0])].tolist() == [[2, 3], [0, 1]]
    matrix[0, asarray([1, 0])] = asarray([8.0, 9.0])
    assert matrix[0].tolist() == [9, 8]
    with pytest.raises(UnsupportedError, match="PyTorch's add_"):
        fuse(lambda a: operator.iadd(matrix, a))(cubedock.ones(2))


def test_a_dtype_equals_each_name_of_its_type(on_cpu, torch):
    dtype = cubedock.ones(1).dtype
    for name in ("f32", "float32", np.float32, np.dtype("float32"), torch.float32):
        assert dtype == name
        assert (dtype != name) is False
    for name in ("f64", "float64", np.float64, torch.int16, None, 3, np.dtype("int16")):
        assert dtype != name
    assert asarray([1], "i8").dtype != np.dtype("int64")
    assert asarray([1], "u8").dtype != np.dtype("uint64")
    assert {"f32": 1}[dtype] == 1
    assert repr(dtype) == repr(pickle.loads(pickle.dumps(dtype))) == "'f32'"


def test_methods_and_numpys_functions_of_those_names(on_cpu):
    values = np.array([[[1, 0, 5]], [[4, 2, 3]]], np.float32)
    x = asarray(values)
    for name in ("sum", "mean", "min", "max", "argmin", "argmax", "any", "all"):
        expected = getattr(values, name)(0).tolist()
        assert getattr(x, name)(0).tolist() == expected
        result = getattr(np, name)(x, axis=0)
        assert (type(result), result.tolist()) == (np.ndarray, expected)
    assert fuse(lambda a: a - a.max(-1, keepdims=True))(x)[0].tolist() == [[-4, -5, 0]]
    x.copy()[...] = 7
    cubedock.expand_dims(x.squeeze(), -1)[0, 0, 0] = 9
    assert cubedock.squeeze(x, 1).tolist() == [[9, 0, 5], [4, 2, 3]]
    assert type(np.squeeze(x)) is np.ndarray


def test_narrow_floats_print_with_the_digits_that_they_need(on_cpu):
    assert "[0.1 , 3.14]" in repr(asarray([0.1, 3.14159], "bf16"))
    assert "[ 0.3, 88. ]" in repr(asarray([0.3, 88], "e4m3"))


MISTAKES = {
    "eps is given by its keyword": lambda x: cubedock.rms_norm(x, 1e-6),
    "the bias is an array": lambda x: cubedock.layer_norm(x, x[0], 1e-5),
    "no normalized_shape": lambda x: cubedock.layer_norm(x, (3,)),
    "put changes x in place": lambda x: cubedock.put([0.0, 0], [1], 5),
    r"^sum\(\).*'dim'.*axis": lambda x: cubedock.sum(x, dim=1),
    r"^var\(\).*correction": lambda x: cubedock.var(x, ddof=1),
    r"^softmax\(\)": lambda x: cubedock.softmax(x, dim=1),
    r"^clip\(\)": lambda x: cubedock.clip(x, a_min=1),
    "^NumPy's exp cannot": fuse(lambda a: np.exp(a)),
    "^NumPy's zeros_like cannot": fuse(lambda a: np.zeros_like(a)),
    "^zeros_like cannot": fuse(lambda a: cubedock.zeros_like(a)),
    "as an index": lambda x: fuse(lambda a: x[a])(asarray([0])),
    "a mask cannot be recorded": lambda x: x.device.record(lambda _: x[x > 1]),
    "^an assignment": lambda x: x.__setitem__(0, [1, 2]),
    "^an assignment.": lambda x: x.__setitem__([0], [1, 2]),
    "stack: an axis is an integer": lambda x: cubedock.stack([x], axis=None),
    "sum: an axis is an integer": lambda x: x.sum(0.5),
    "sort: no tensor has an axis": lambda x: cubedock.sort(x, axis=2**40),
    "squeeze: axis 0": lambda x: x.squeeze(0),
    "expand_dims: axis 3": lambda x: cubedock.expand_dims(x, 3),
}


@pytest.mark.parametrize(("message", "mistake"), MISTAKES.items(), ids=MISTAKES)
def test_an_error_names_its_cause(on_cpu, message, mistake):
    with pytest.raises((TypeError, cubedock.Error), match=message):
        mistake(cubedock.ones((2, 3)))
