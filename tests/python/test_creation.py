"""New tensors, and the types that hold whole numbers exactly."""

import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cubedock

EXTREMES = {
    "bool": np.array([True, False]),
    "u8": np.uint8([0, 255]),
    "u32": np.uint32([1, 2**32 - 1]),
    "i64": np.int64([-(2**63), 2**63 - 1, 2**53 + 1]),
}


def test_new_tensors(device, stream):
    for tensor, expected in [
        (cubedock.zeros((2, 3), device=device), np.zeros((2, 3), np.float32)),
        (cubedock.ones(2, dtype=bool, stream=stream), np.ones(2, bool)),
        (cubedock.ones((), dtype=cubedock.lang.u8, device=device.id), np.ones((), np.uint8)),
        (cubedock.full(2, 2**53 + 1, stream=stream), np.full(2, 2**53 + 1)),
        (cubedock.full([1], fill_value=0.5, stream=stream), np.float32([0.5])),
        (cubedock.full(1, True, stream=stream), np.array([True])),
        (cubedock.full(1, np.float16(3), stream=stream), np.float16([3])),
        (cubedock.empty((0, 2), dtype="u32", stream=stream), np.empty((0, 2), np.uint32)),
    ]:
        assert tensor.device.id == device.id
        assert_array_equal(tensor.numpy(), expected, strict=True)
    with stream:
        assert cubedock.empty(1).device is device
    with pytest.raises(OverflowError, match="is no i64"):
        cubedock.full(1, 2**63, stream=stream)
    with pytest.raises(TypeError, match="expected a number, not str"):
        cubedock.full(1, "1", dtype="i64", stream=stream)


@pytest.mark.parametrize("dtype", EXTREMES)
def test_a_type_passes_to_and_from_numpy(stream, dtype):
    values = EXTREMES[dtype]
    for tensor in (
        stream.upload(values),
        stream.upload(values.tolist(), dtype),
        cubedock.from_dlpack(values, stream=stream),
    ):
        assert tensor.dtype == dtype
        assert_array_equal(tensor.numpy(), values, strict=True)
        assert_array_equal(np.from_dlpack(tensor, device="cpu"), values, strict=True)


@pytest.mark.parametrize("dtype", EXTREMES)
def test_a_type_passes_to_and_from_torch(torch, cpu, dtype):
    array = torch.from_numpy(EXTREMES[dtype].copy())
    tensor = cubedock.from_dlpack(array, device=cpu, copy=False)
    back = torch.from_dlpack(tensor)
    assert (tensor.dtype, back.dtype, back.data_ptr()) == (dtype, array.dtype, array.data_ptr())


@pytest.mark.parametrize(
    ("number", "expected"),
    [
        (2**62 + 1, 2**62 + 1),
        (np.uint64(2**62 + 1), 2**62 + 1),
        (Fraction(-(2**61) - 3, 2), -(2**60) - 1),
        (np.uint64(2**63), 2**63 - 1),
        (-(10**30), -(2**63)),
        (math.inf, 2**63 - 1),
        (math.nan, 0),
    ],
)
def test_an_i64_is_exact_or_saturates(stream, number, expected):
    filled = stream.allocate("i64", 1)
    stream.fill(filled, number)
    assert filled.numpy() == expected
    assert stream.upload([number], "i64").numpy() == expected
    assert stream.upload([number, 0.5], "i64").numpy().tolist() == [expected, 0]


def test_plain_numbers_are_still_f32(stream):
    assert [stream.upload(x).dtype for x in ([1, 2], 3, [True])] == ["f32"] * 3
    assert cubedock.matmul([[1, 2]], [[3], [4]], stream=stream).tolist() == [[11]]
