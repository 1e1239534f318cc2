"""`cubedock matmul` against NumPy in float64, on every backend."""

import math

import numpy as np
import pytest

ACTIVATIONS = {
    "none": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
    "gelu_tanh": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "silu": lambda x: x / (1 + np.exp(-x)),
}


def multiply(tool, backend, a, b, *flags):
    files = tool.save("a.npy", a), tool.save("b.npy", b)
    report = tool.json("matmul", *files, "-o", "d.npy", "--device", backend, "--check", *flags)
    assert report["device"].startswith(f"{backend}:")
    return tool.load("d.npy")


def exact(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def assert_close(actual, expected, tolerance):
    assert actual.shape == expected.shape
    scale = np.abs(expected).max(initial=0)
    np.testing.assert_allclose(actual.astype(np.float64), expected, rtol=0, atol=tolerance * scale)


@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-6), (np.float16, 1e-3)])
def test_odd_sizes_in_either_order(tool, backend, random, orders, dtype, tolerance):
    a = random.normal(size=(67, 131)).astype(dtype, order=orders[0])
    b = random.normal(size=(131, 45)).astype(dtype, order=orders[1])
    d = multiply(tool, backend, a, b)
    assert d.dtype == dtype
    assert_close(d, exact(a, b), tolerance)


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "order"),
    [
        ((5, 17, 33), (5, 33, 9), "C"),
        ((5, 17, 33), (5, 33, 9), "F"),
        ((2, 1, 7, 19), (3, 19, 5), "C"),
        ((2, 1, 7, 19), (3, 19, 5), "F"),
        ((4, 7, 19), (19, 5), "C"),
        ((19,), (3, 19, 5), "C"),
        ((3, 7, 19), (19,), "C"),
        ((19,), (19,), "C"),
        ((3, 0), (0, 4), "C"),
        ((0, 3), (3, 4), "C"),
    ],
)
def test_shapes_follow_numpy(tool, backend, random, a_shape, b_shape, order):
    a = random.integers(-3, 4, a_shape).astype(np.float32, order=order)
    b = random.integers(-3, 4, b_shape).astype(np.float32, order=order)
    np.testing.assert_array_equal(multiply(tool, backend, a, b), a @ b, strict=True)


@pytest.mark.parametrize(
    ("dtype", "saved_as", "tolerance"),
    [
        ("f64", np.float64, 1e-14),
        ("f32", np.float32, 2e-6),
        ("f16", np.float16, 2e-3),
        ("bf16", np.float32, 2e-2),
        ("e4m3", np.float32, 2e-1),
    ],
)
def test_float64_files_in_each_type(tool, backend, random, dtype, saved_as, tolerance):
    tool.require_dtype(backend, dtype)
    a, b = random.normal(size=(130, 96)), random.normal(size=(144, 96))
    d = multiply(tool, backend, a, b, "--dtype", dtype, "--transpose-b")
    assert d.dtype == saved_as
    assert_close(d, a @ b.T, tolerance)


def test_int8_gives_exact_int32(tool, backend, random):
    tool.require_dtype(backend, "i8")
    a = random.integers(-128, 128, (33, 300), np.int8)
    b = random.integers(-128, 128, (300, 21), np.int8)
    expected = a.astype(np.int32) @ b.astype(np.int32)
    np.testing.assert_array_equal(multiply(tool, backend, a, b), expected, strict=True)


def test_half_precision_accumulates_in_f32(tool, backend):
    a, b = np.ones((8, 5001), np.float16), np.ones((5001, 8), np.float16)
    d = multiply(tool, backend, a, b, "--out-dtype", "f32")
    np.testing.assert_array_equal(d, np.full((8, 8), 5001, np.float32), strict=True)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_whole_epilogue(tool, backend, random, activation):
    a, b = random.normal(size=(2, 21, 13)), random.normal(size=(2, 11, 21))
    c, bias = random.normal(size=(13, 11)), random.normal(size=11)
    d = multiply(
        *(tool, backend, a, b, "--dtype", "f32", "--transpose-a", "--transpose-b"),
        *("--alpha", "0.25", "--c", tool.save("c.npy", c), "--beta", "-0.5"),
        *("--bias", tool.save("bias.npy", bias), "--activation", activation),
    )
    product = a.swapaxes(1, 2) @ b.swapaxes(1, 2)
    assert_close(d, ACTIVATIONS[activation](0.25 * product - 0.5 * c + bias), 1e-5)


def test_c_alone_is_added(tool):
    ones = np.ones((3, 3))
    d = multiply(tool, "cpu", ones, ones, "--c", tool.save("c.npy", 10 * ones))
    np.testing.assert_array_equal(d, 13 * ones, strict=True)


def test_a_zero_alpha_leaves_c(tool, backend):
    nans = np.full((3, 3), np.nan, np.float32)
    c = tool.save("c.npy", np.full((3, 3), 7, np.float32))
    d = multiply(tool, backend, nans, nans, "--alpha", "0", "--c", c, "--kernel", "tiled")
    np.testing.assert_array_equal(d, tool.load(c), strict=True)


@pytest.mark.parametrize("dtype", ["e4m3", "bf16", "f16"])
@pytest.mark.parametrize("order", "CF")
def test_the_checked_error_is_against_the_files(tool, random, dtype, order):
    a, b = random.normal(size=(2, 40, 9)).copy(order), random.normal(size=(40, 7)).copy(order)
    c, bias = random.normal(size=(9, 1)), random.normal(size=7)
    files = tool.save("a.npy", a), tool.save("b.npy", b), "-o", "d.npy", "--transpose-a"
    addends = "--c", tool.save("c.npy", c), "--bias", tool.save("bias.npy", bias)
    report = tool.json("matmul", *files, *addends, "--dtype", dtype, "--check", "--device", "cpu")
    error = np.abs(tool.load("d.npy") - (a.swapaxes(1, 2) @ b + c + bias)).max()
    assert report["check"]["max_error"] == pytest.approx(error)


def test_a_long_integer_is_rounded_once(tool):
    a = np.array([[2**60 + 2**36 + 1], [-(2**60) - 3 * 2**36 + 1]])
    d = multiply(tool, "cpu", a, np.ones((1, 1)), "--dtype", "f32")
    assert d.ravel().tolist() == [2**60 + 2**37, -(2**60) - 2**37]


def test_yaml_alone_chooses_backend_kernel_and_parameters(tool, backend, random):
    a = random.integers(-3, 4, (128, 128)).astype(np.float16)
    files = tool.save("a.npy", a), tool.save("b.npy", np.asfortranarray(a))
    problem = "--shape", "128x128x128", "--layout", "NT", "--dtype", "f16"
    candidates = tool.json("kernels", "--device", backend, *problem)["candidates"]
    variants = {candidate["kernel"]: candidate["params"] for candidate in candidates}
    assert "tiled" in variants
    for kernel, params in variants.items():
        rule = f"{{kernel: {kernel}, params: {params}}}"
        tool.write("config.yaml", f"backends: [{backend}]\nmatmul: {{rules: [{rule}]}}\n")
        report = tool.json("matmul", *files, "-o", "d.npy", "--config", "config.yaml")
        assert report["device"].startswith(f"{backend}:")
        assert (report["kernel"], report["params"]) == (kernel, params)
        assert report["seconds"] > 0
        np.testing.assert_array_equal(tool.load("d.npy"), exact(a, a))
