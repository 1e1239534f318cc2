"""Running sums, against NumPy's in long double."""

import itertools

import numpy as np
import pytest
from support import (
    DTYPES,
    FLOATS,
    NUMPY,
    assert_close,
    draws,
    read,
    read_part,
    rounded,
    ruled,
)

import cubedock

KERNELS = ("along", "across", "split_along", "split_across")


@np.errstate(all="ignore")
def check(actual, dtype, values, axis, include_initial=False):
    """`values` have been converted to `dtype`."""
    running = np.longdouble if dtype in FLOATS else np.int64
    if include_initial:
        values = np.insert(values, 0, 0, axis)
    sizes = np.nan_to_num(np.cumsum(np.abs(values.astype(float)), axis))
    # Some devices take subnormal numbers for zero.
    error = sizes * (2.0**-50 if dtype == "f64" else 2.0**-21) + 2.0**-120
    right = np.cumsum(values, axis, running)
    right = right.astype(float) if dtype in FLOATS else right
    assert_close(actual, right, dtype, 1, atol=error, note=f"{values.shape} along {axis}")


def check_drawn(draw, shape, axis):
    dtype, include_initial = draw.choice(DTYPES), draw.chance(0.3)
    values = draw.values(dtype, shape, special=draw.choice((0, 0, 2 / max(shape[axis], 9))))
    if dtype in FLOATS:
        # Whether the largest numbers overflow depends on the order of the additions.
        values[np.isfinite(values) & (np.abs(values.astype(float)) > 1e30)] = 1
    summed = dtype if dtype in FLOATS or draw.chance(0.3) else "i64"
    longer = list(shape)
    longer[axis] += include_initial
    x = draw.guarded(values, dtype)
    is_in_place = summed == dtype and not include_initial and draw.chance(0.3)
    out = x if is_in_place else draw.out(summed, longer)
    cubedock.cumulative_sum(
        x.tensor, axis=axis, dtype=summed, include_initial=include_initial, out=out.tensor
    )
    check(out.read(), summed, values, axis, include_initial)


def test_any_view_type_and_axis(draw):
    for _ in draws(100 if draw.device.backend == "cpu" else 6):
        shape = draw.shape((1, 1, 2, 2, 2, 3, 3, 4, 5), most=20000, empty=0.1)
        check_drawn(draw, shape, draw.axis(len(shape)))


@pytest.mark.parametrize(
    ("kernel", "segments"), [*itertools.product(KERNELS, (1, 4)), ("along", 8), ("across", 32)]
)
def test_each_kernel(draw, kernel, segments):
    draw.device = ruled(draw.device, "scan", kernel, segments=segments)
    for _ in draws(4 if draw.device.backend == "cpu" else 1):
        check_drawn(draw, (draw.choice((9000, 12288, 20001)), draw.choice((2, 3, 8))), 0)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("dtype", "width"), [("bf16", 8), ("f32", 4)])
def test_each_kernel_with_vectors(draw, kernel, dtype, width):
    device = ruled(draw.device, "scan", kernel, width=width)
    shape, axis = ((3, 20008), 1) if "along" in kernel else ((3001, 40), 0)
    values = draw.values(dtype, shape)
    x = device.default_stream.upload(values, dtype)
    check(cubedock.cumulative_sum(x, axis=axis), dtype, values, axis)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_error_does_not_grow_and_runs_agree(device, kernel):
    """A serial sum of f32 ends a hundredth too high."""
    values = np.full((10**6, 2), 0.1, np.float32)
    x = ruled(device, "scan", kernel).default_stream.upload(values)
    first, second = (read(cubedock.cumulative_sum(x, axis=0)) for _ in range(2))
    assert_close(first, np.cumsum(values, 0, float), "f32", 3)
    assert np.array_equal(first, second)


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@pytest.mark.parametrize("axis", [0, 1])
def test_narrow_floats_are_summed_in_f32(device, dtype, axis):
    shape = (8192, 8) if axis == 0 else (8, 8192)
    sums = cubedock.cumulative_sum(cubedock.ones(shape, dtype=dtype, device=device), axis=axis)
    assert_close(sums, np.cumsum(np.ones(shape), axis), dtype)


@pytest.mark.parametrize("kernel", KERNELS)
def test_infinities_and_zeros_go_as_in_numpy(cpu, kernel):
    values = np.full((9000, 3), -0.0, np.float32)
    values[3000, 1:], values[7000, 2] = np.inf, -np.inf
    x = ruled(cpu, "scan", kernel).default_stream.upload(values)
    with np.errstate(invalid="ignore"):
        right = np.cumsum(values, 0)
    assert_close(cubedock.cumulative_sum(x, axis=0), right, "f32", signed_zeros=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_types_are_those_of_the_standard(cpu, dtype):
    x = cubedock.ones(3, dtype=dtype, device=cpu)
    assert_close(cubedock.cumulative_sum(x), [1, 2, 3], dtype if dtype in FLOATS else "i64")


@pytest.mark.parametrize("dtype", ["i8", "i32", "bf16", "f64"])
def test_elements_are_converted_before_they_are_summed(cpu, dtype):
    values = np.full(300, 1.7, np.float32)
    sums = cubedock.cumulative_sum(cpu.default_stream.upload(values), dtype=dtype)
    running = float if dtype in FLOATS else NUMPY[dtype]
    assert_close(sums, np.cumsum(rounded(values, dtype), dtype=running), dtype)


def test_out_may_have_another_type(cpu):
    narrow, wide = np.zeros(3, np.int8), np.zeros(300, np.float32)
    cubedock.cumulative_sum(np.full(3, 100), out=narrow, device=cpu)
    assert narrow.tolist() == [100, 127, 127]
    cubedock.cumulative_sum(cubedock.ones(300, dtype="bf16", device=cpu), out=wide)
    assert wide.tolist() == list(range(1, 301))


def test_an_empty_row_has_only_its_initial_zero(device):
    sums = cubedock.cumulative_sum(np.ones((2, 0)), axis=1, include_initial=True, device=device)
    assert sums.tolist() == [[0], [0]]


def test_a_graph_keeps_the_totals_of_its_parts(draw):
    device = ruled(draw.device, "scan", "split_along")
    stream = device.default_stream
    x, out = (cubedock.empty(30000, dtype="i32", device=device) for _ in range(2))
    graph = device.record(lambda _: cubedock.cumulative_sum(x, dtype="i32", out=out))
    for _ in range(2):
        values = draw.values("i32", 30000)
        stream.upload_into(x, values)
        stream.replay(graph)
        check(out, "i32", values, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "rank 2 needs an axis"),
        ({"axis": 2}, "has no axis 2"),
        ({"axis": 0, "out": np.ones((2, 3), np.int64)}, "a tensor of i64 cannot take"),
        ({"axis": 0, "include_initial": True, "out": np.ones((2, 3))}, r"has shape \[3, 3\]"),
    ],
)
def test_bad_arguments_are_refused(cpu, arguments, message):
    with pytest.raises(cubedock.InvalidArgumentError, match=message):
        cubedock.cumulative_sum(np.ones((2, 3)), device=cpu, **arguments)


@pytest.mark.large
@pytest.mark.parametrize("shape", [(2**31 + 1000,), (2**21 + 1, 1024)])
def test_past_two_to_the_31(device, shape):
    x = cubedock.ones(shape, dtype="u8", device=device)
    cubedock.cumulative_sum(x, axis=0, dtype="u8", out=x)
    for start in 0, shape[0] - 2000:
        sums = read_part(x[start : start + 2000])
        assert np.equal(sums.T, np.arange(start + 1, start + 2001) % 256).all()
