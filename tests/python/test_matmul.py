import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cubedock


def require(device, dtype):
    if not any(dtype in kernel.dtypes for kernel in device.matmul_kernels):
        pytest.skip(f"{device.id} does not multiply {dtype}")


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((5, 7), (7, 37)),
        ((2, 1, 5, 7), (3, 7, 4)),
        ((7,), (7, 3)),
        ((3, 7), (7,)),
        ((7,), (7,)),
        ((3, 0), (0, 2)),
        ((0, 3), (3, 2)),
    ],
)
def test_numpy_arrays_give_what_numpy_gives(device, ints, left, right):
    a, b = ints(*left), ints(*right)
    d = cubedock.matmul(a, b, device=device)
    assert type(d) is type(a @ b)
    assert_array_equal(d, a @ b, strict=True)
    assert d.flags.c_contiguous
    assert d.flags.writeable or d.ndim == 0


def test_lists_multiply_on_the_best_device():
    assert cubedock.matmul([[1, 2], [3, 4]], [5, 6]).tolist() == [17, 39]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_plain_numbers_are_added_in_the_results_type(cpu, dtype):
    zeros = np.zeros((1, 2), dtype)
    for addend in {"bias": [0.1, 0.2]}, {"c": 0.1}:
        expected = zeros + np.array(*addend.values(), dtype)
        assert np.array_equal(cubedock.matmul(zeros[:, :1], zeros, device=cpu, **addend), expected)


@pytest.mark.filterwarnings("error")
def test_plain_numbers_do_not_pass_through_f32(cpu):
    assert cubedock.matmul(np.ones(1), np.ones((1, 1)), c=1e300, beta=2, device=cpu) == [2e300]


def test_one_tensor_among_the_operands_gives_a_tensor(device, ints):
    a, b = ints(4, 5), ints(5, 3)
    left, right = cubedock.asarray(a, device=device), cubedock.asarray(b, device=device)
    for d in (left @ right, left @ b, a @ right):
        assert d.device is device
        assert_array_equal(d.numpy(), a @ b)


def test_an_operand_may_change_as_soon_as_the_call_returns(cpu, ints, keep_busy):
    a, b = ints(4, 5), ints(5, 3)
    expected = a @ b
    keep_busy(cpu.default_stream)
    d = a @ cubedock.asarray(b, device=cpu)
    a[...] = 0
    assert_array_equal(d.numpy(), expected)


@pytest.mark.parametrize(
    ("activation", "function"),
    [
        ("none", lambda x: x),
        ("relu", lambda x: np.maximum(x, 0)),
        ("gelu", lambda x: x / 2 * (1 + np.vectorize(math.erf)(x / 2**0.5))),
        ("gelu_tanh", lambda x: x / 2 * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))),
        ("silu", lambda x: x / (1 + np.exp(-x))),
    ],
)
def test_the_epilogue(device, ints, activation, function):
    a, b, c, bias = ints(6, 5), ints(5, 9), ints(6, 9), ints(9)
    d = cubedock.matmul(
        a, b, alpha=0.25, beta=0.5, c=c, bias=bias, activation=activation, device=device
    )
    assert_allclose(d, function(0.25 * a @ b + 0.5 * c + bias), atol=1e-5)


@pytest.mark.parametrize(
    ("dtype", "options", "result"),
    [
        ("f16", {}, "f16"),
        ("f16", {"out_dtype": "f32"}, "f32"),
        ("bf16", {}, "bf16"),
        ("f64", {}, "f64"),
        ("i8", {}, "i32"),
        ("f32", {"precision": "tf32"}, "f32"),
        ("e4m3", {"scale_a": 0.5, "scale_b": [2] * 16}, "bf16"),
    ],
)
def test_types(stream, ints, dtype, options, result):
    require(stream.device, dtype)
    a, b = ints(16, 16), ints(16, 16)
    d = cubedock.matmul(stream.upload(a, dtype), stream.upload(b, dtype), **options)
    assert d.dtype == result
    assert_array_equal(d.numpy(), a @ b)


@pytest.mark.parametrize("step", [1, 2, -1])
def test_an_array_takes_the_result_and_may_be_c(device, ints, step):
    a, b, whole = ints(4, 5), ints(5, 3), ints(8, 3)
    expected = whole.copy()
    expected[::step][:4] += a @ b
    out = whole[::step][:4]
    assert cubedock.matmul(a, b, beta=1, c=out, out=out, device=device) is out
    assert_array_equal(whole, expected)


def test_a_read_only_array_takes_no_result(device, ints):
    out = np.zeros((3, 3), np.float32)
    out.flags.writeable = False
    with pytest.raises(cubedock.InvalidArgumentError, match=r"read-only|writable"):
        cubedock.matmul(ints(3, 3), ints(3, 3), out=out, device=device)
    assert not out.any()


def strided(array, *strides):
    return np.lib.stride_tricks.as_strided(array, (4, 4), [4 * stride for stride in strides])


@pytest.mark.parametrize(
    ("choose", "saying"),
    [
        (lambda x: {"a": x[:4], "out": x[1:5]}, "A overlaps D"),
        (lambda x: dict.fromkeys(["a", "out"], x[:4]), "A overlaps D"),
        (lambda x: {"b": x[:4].T, "out": x[:4]}, "B overlaps D"),
        (lambda x: {"b": x[3::-1], "out": x[:4]}, "B overlaps D"),
        (lambda x: {"c": x[:4].T, "out": x[:4]}, "C overlaps D"),
        (lambda x: {"c": x[0], "out": x[:4]}, "C overlaps D"),
        (lambda x: {"bias": x[3], "out": x[3::-1]}, "the bias overlaps D"),
        (lambda x: {"out": strided(x, 0, 1)}, "overlaps itself"),
        (lambda x: {"out": strided(x, 2, 1)}, "overlaps itself"),
        (lambda x: {"out": strided(x, 3, 4)}, "overlaps itself"),
        (lambda x: {"out": x[:4].view(">f4")}, "swapped bytes"),
        (lambda x: {"out": x[:4].tolist()}, "not a list"),
        (lambda x: {"a": x[0], "b": x[1], "out": np.float32(0)}, "not a float32"),
        (lambda x: {"out": x[:3]}, "D has shape"),
        (lambda x: {"a": x[:0], "out": np.broadcast_to(x[0], (0, 4))}, "read-only"),
    ],
)
def test_every_backend_refuses_the_same_outputs(device, ints, choose, saying):
    memory = ints(8, 4)
    before = memory.copy()
    with pytest.raises(cubedock.InvalidArgumentError, match=saying):
        cubedock.matmul(**{"a": ints(4, 4), "b": ints(4, 4), **choose(memory)}, device=device)
    assert_array_equal(memory, before)


def test_every_backend_takes_an_output_that_only_comes_near(device, ints):
    x, b = ints(4, 8), ints(4, 4)
    expected = x[:, :4] @ b + x[:, 4:]
    cubedock.matmul(x[:, :4], b, c=x[:, 4:], out=x[:, 4:], device=device)
    assert_array_equal(x[:, 4:], expected)
    cubedock.matmul(b, b, c=x[0, 4:], beta=0, out=x[:, 4:], device=device)
    assert_array_equal(x[:, 4:], b @ b)


@pytest.mark.parametrize(
    ("options", "error", "saying"),
    [
        ({"b": np.ones((4, 2), "f4")}, ValueError, "3 columns and B has 4 rows"),
        ({"b": np.ones((3, 2))}, ValueError, "A is f32 and B is f64"),
        ({"b": np.ones((3, 2), "i8")}, ValueError, "A is f32 and B is i64"),
        ({"b": np.ones((3, 2), "i2")}, cubedock.UnsupportedError, "int16"),
        ({"b": "text"}, cubedock.UnsupportedError, "str"),
        ({"b": None}, cubedock.UnsupportedError, "object"),
        ({"activation": "tanh"}, ValueError, "valid: none, relu"),
        ({"bais": 1}, TypeError, "no option 'bais'"),
        ({"alpha": "2"}, TypeError, "alpha is a number, not '2'"),
        ({"beta": None, "activation": None}, TypeError, "activation is a word, not None"),
        ({"params": ["tile_m"]}, TypeError, "params is a mapping"),
        ({"device": 0}, TypeError, r"expected a cubedock\.Device, not int"),
        ({"stream": "cpu"}, TypeError, r"expected a cubedock\.Stream, not str"),
        ({"kernel": "tield"}, cubedock.Error, "tiled"),
        ({"device": "cpu:9"}, cubedock.UnavailableError, "no device cpu:9"),
    ],
)
def test_refusals_name_the_cause(ints, options, error, saying):
    with pytest.raises(error, match=saying):
        cubedock.matmul(**{"a": ints(2, 3), "b": ints(3, 2), "device": "cpu", **options})


def test_explain_follows_a_named_kernel(device, ints):
    a = ints(32, 32)
    params = {"partition_buffering": cubedock.PartitionBuffering.DOUBLE}
    if (
        "partition_buffering"
        not in next(k for k in device.matmul_kernels if k.name == "tiled").params
    ):
        params = {}
    chosen = cubedock.explain_matmul(a, a, kernel="tiled", params=params, device=device).chosen
    assert chosen.kernel == "tiled"
    assert chosen.params.items() >= params.items()
    d = cubedock.matmul(a, a, kernel=chosen.kernel, params=chosen.params, device=device)
    assert_array_equal(d, a @ a)


def test_a_tuned_choice_loads_as_a_rule(cpu, ints):
    a = ints(24, 24)
    tuned = cubedock.tune_matmul(a, a, device=cpu)
    assert tuned.chosen == tuned.candidates[0]
    assert tuned.chosen.seconds > 0
    device = cubedock.Runtime(cubedock.Config.parse(tuned.yaml)).device("cpu")
    selection = cubedock.explain_matmul(a, a, device=device)
    assert "rule" in selection.reason
    assert selection.chosen.params == tuned.chosen.params
