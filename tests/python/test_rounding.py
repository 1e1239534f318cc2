"""A conversion rounds once. Each input is so near a tie that an f64 or an f32 would land on it."""

from fractions import Fraction

import numpy as np
import pytest

import cubedock

TOP = 2**60
DIGITS = {"f32": 24, "bf16": 8, "f16": 11, "e4m3": 4}


def ways(stream, dtype, number, kinds):
    """The number as an element, by each way into a tensor."""
    for kind in kinds:
        array = np.array([number], kind)
        yield cubedock.asarray(array, dtype, stream=stream)
        yield stream.upload(array[0], dtype)
        stream.upload_into(tensor := stream.allocate(dtype, 1), array)
        yield tensor
        stream.fill(tensor := stream.allocate(dtype, 1), array[0])
        yield tensor
    yield stream.upload([number, 0.5], dtype)[0]
    stream.fill(tensor := stream.allocate(dtype, 1), number)
    yield tensor


def results(*arguments):
    return {tensor.numpy().item() for tensor in ways(*arguments)}


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
@pytest.mark.parametrize(
    ("top", "kinds"), [(TOP, ["i8", "u8"]), (-TOP, ["i8"]), (2**63, ["u8"]), (2**100, [object])]
)
def test_large_integers(stream, dtype, top, kinds):
    half, one = top >> DIGITS[dtype], 1 if top > 0 else -1
    assert results(stream, dtype, top + half + one, kinds) == {top + 2 * half}
    assert results(stream, dtype, top + half, kinds) == {top}
    assert results(stream, dtype, top + 3 * half - one, kinds) == {top + 2 * half}
    assert results(stream, "f64", top + one, kinds) == {top}


@pytest.mark.parametrize("dtype", DIGITS)
def test_wide_floats(stream, dtype):
    half = 2.0 ** -DIGITS[dtype]
    for number, kind in [
        (1 + half + 2.0**-50, "f8"),
        (np.nextafter(np.longdouble(1 + half), 2), np.longdouble),
        (Fraction(1 + half) + Fraction(1, 10**30), object),
    ]:
        assert results(stream, dtype, number, [kind]) == {1 + 2 * half}


def test_plain_numbers_with_no_type_and_out_of_range(stream):
    number = TOP + 2**36 + 1
    for given in number, [number], [number, 0.5], [number, 2**70]:
        assert stream.upload(given).numpy().flat[0] == TOP + 2**37
    zeros = stream.upload([[0]])
    assert cubedock.matmul(zeros, zeros, bias=[number]).numpy() == TOP + 2**37
    assert results(stream, "f32", -(10**400), [object]) == {-np.inf}
    assert results(stream, "i32", 10**400, [object]) == {2**31 - 1}
    assert results(stream, "i8", np.nextafter(np.longdouble(3), 0), [np.longdouble]) == {2}
    with pytest.raises(TypeError, match="expected a number, not str"):
        stream.fill(zeros, "1")
