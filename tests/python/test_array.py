"""A tensor as an array: its operators, its values and its copies."""

import copy
import operator
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cubedock

A, B = np.int32([[7, 2, 3], [4, 5, 1]]), np.int32([1, 5, 3])
ARITHMETIC = "add sub mul truediv floordiv mod pow and or xor lshift rshift"
COMPARISONS = "lt le gt ge eq ne"


@pytest.fixture
def x(device):
    return cubedock.asarray(A, device=device)


@pytest.mark.parametrize("name", f"{ARITHMETIC} {COMPARISONS}".split())
def test_an_operator_takes_anything_on_either_side(cpu, name):
    apply, x = getattr(operator, f"__{name}__"), cubedock.asarray(A, device=cpu)
    for other in cubedock.asarray(B, device=cpu), B, B.tolist(), 3, np.int32(3):
        values = np.asarray(other)
        for result, expected in (
            (apply(x, other), apply(A, values)),
            (apply(other, x), apply(values, A)),
        ):
            assert isinstance(result, cubedock.Tensor)
            assert_allclose(result.numpy(), expected, rtol=2e-7)


@pytest.mark.parametrize("name", ARITHMETIC.split())
def test_an_operator_works_in_place(cpu, name):
    apply, values = getattr(operator, f"i{name}"), A.astype("f4" if name == "truediv" else "i4")
    x = cubedock.asarray(values, device=cpu)
    assert apply(x, B) is x
    assert_array_equal(x.numpy(), apply(values, B), strict=True)


def test_unary_operators(x):
    for apply in operator.neg, operator.pos, operator.abs, operator.invert:
        assert_array_equal(apply(x - 3).numpy(), apply(A - 3), strict=True)


def test_pytorchs_arrays_on_either_side(x, torch):
    other = torch.from_numpy(B)
    for result, expected in (x - other, A - B), (other - x, B - A), (other < x, B < A):
        assert isinstance(result, cubedock.Tensor)
        assert_array_equal(result.numpy(), expected, strict=True)


def test_in_place_reads_all_before_it_writes(x):
    expected = A.copy()
    for array in x, expected:
        array -= array[0]
        array[1, 1:] += array[1, :-1]
        array[:, :2] *= array[:, 1:].T
    assert_array_equal(x.numpy(), expected)
    with pytest.raises(ValueError, match="i32 cannot take"):
        x += 0.5
    with pytest.raises(ValueError, match="do not broadcast"):
        x += x.T
    assert_array_equal(x.numpy(), expected)


def test_an_operator_moves_no_tensor_between_devices(x):
    other = cubedock.asarray(A, device=cubedock.Runtime().device("cpu"))
    for apply in operator.add, operator.iadd:
        with pytest.raises(ValueError, match="device"):
            apply(x, other)


def test_numpys_functions_stay_numpys(x):
    for result, expected in [
        (np.exp(x), np.exp(A)),
        (np.multiply(x, 2), A * 2),
        (np.maximum(B, x), np.maximum(B, A)),
        (np.reshape(x, -1), A.ravel()),
        (np.array([x[0], x[1]]), A),
    ]:
        assert type(result) is np.ndarray
        assert_array_equal(result, expected, strict=True)


def test_operators_can_be_recorded(device, x):
    made = []

    def commands(_):
        x[0] += 1
        x[1, 0] = 9
        made.extend([np.int32(2) * x, np.int32(4) < x, repr(x)])

    device.default_stream.replay(device.record(commands))
    assert made[0].tolist() == [[16, 6, 8], [18, 10, 2]]
    assert made[1].tolist() == [[True, False, False], [True, True, False]]
    assert made[2] == f"Tensor(..., shape=(2, 3), dtype=i32, device={device.id})"


def test_it_is_hashed_by_identity(x):
    twin = copy.deepcopy(x)
    assert {x: 1, twin: 2}[twin] == 2 and len({x, twin, x}) == 2
    assert x in [None, "x", x] and x not in [None, "x"]
    assert (x == None) is False and (x != "x") is True  # noqa: E711
    with pytest.raises(ValueError, match="`is` to look for this very tensor"):
        assert x in [twin, x]
    with pytest.raises(TypeError, match="unsupported operand"):
        x + "1"


def test_it_is_a_sequence_of_its_rows(x):
    assert (len(x), [row.tolist() for row in x]) == (2, A.tolist())
    assert 5 in x and 6 not in x and None not in x
    for function in len, iter:
        with pytest.raises(TypeError, match="no axis"):
            function(x[0, 0])


def test_one_element_is_a_number(device, x):
    half = cubedock.full((1, 1), 2.5, dtype="bf16", device=device)
    numbers = half.item(), int(half), float(x[0, 0]), x[0, 0].tolist(), (x[0, 0] > 1).item()
    assert list(map(repr, numbers)) == ["2.5", "2", "7.0", "7", "True"]
    assert int(cubedock.full((), 2**53 + 1, device=device)) == 2**53 + 1
    assert ("abc"[x[0, 1]], f"{half[0, 0]:.2f}", f"{x}") == ("c", "2.50", repr(x))
    with pytest.raises(ValueError, match="6 elements is not one number"):
        float(x)
    for other in half[0, 0], x[0, :1]:
        with pytest.raises(TypeError, match="is not an integer"):
            operator.index(other)


def test_reshape_copies_only_where_it_must(x):
    assert x.reshape(3, -1).buffer == cubedock.reshape(x, (6,)).buffer == x.buffer
    assert x.reshape(-1, copy=True).buffer != x.buffer
    assert x.mT.reshape([6]).tolist() == A.T.ravel().tolist()
    assert cubedock.permute_dims(x, (1, 0)).layout == x.mT.layout
    assert (x.nbytes, cubedock.broadcast_to(x[0], (5, 3)).nbytes) == (24, 60)
    with pytest.raises(ValueError, match="contiguous"):
        x.mT.reshape(6, copy=False)
    with pytest.raises(ValueError, match="reshape"):
        x.reshape(4)


def test_repr_shows_the_values(device, x):
    end = f"device={device.id})"
    assert repr(x) == f"Tensor([[7, 2, 3],\n        [4, 5, 1]], dtype=i32, {end}"
    assert repr(x[0, 0].astype("bf16")) == f"Tensor(7., dtype=bf16, {end}"
    assert repr(x[:0]) == f"Tensor([], shape=(0, 3), dtype=i32, {end}"


@pytest.mark.parametrize("shape", [(1001,), (7, 8, 30), (2, 600, 6)])
def test_a_large_tensor_is_summarised_as_by_numpy(device, shape):
    values = np.random.default_rng(1).normal(size=shape).astype(np.float32)
    text = np.array2string(values, separator=", ", prefix="Tensor(")
    assert repr(cubedock.asarray(values, device=device)).startswith(f"Tensor({text}, shape={shape}")


def test_repr_downloads_only_what_it_shows(x):
    assert "[7, 7, 7, ..., 7, 7, 7]]" in repr(x[0, 0].broadcast_to((2**25, 2**25)))


@pytest.mark.parametrize("dtype", ["bf16", "e4m3", "i64", "bool"])
def test_pickles_and_deep_copies_keep_the_values(device, dtype):
    x = cubedock.asarray(A - 2, dtype, device=device).T
    for view in x, x[0, 0], x[:0]:
        for first, second in pickle.loads(pickle.dumps([view, view])), copy.deepcopy([view, view]):
            assert first is second and first.buffer != x.buffer
            assert (first.dtype, first.device) == (dtype, device)
            assert_array_equal(first.numpy(), view.numpy(), strict=True)
    assert copy.copy(x).buffer == x.buffer


def test_a_pickle_loads_where_its_device_is_missing(cpu):
    stored = pickle.dumps(cubedock.asarray(A, device=cpu)).replace(b"cpu:0", b"cpu:9")
    with cpu.default_stream:
        assert pickle.loads(stored).tolist() == A.tolist()


def test_types_have_their_long_names(cpu, torch):
    names = {"bf16": "bfloat16", "e4m3": "float8_e4m3fn", "i8": "int8", "i64": "int64"}
    for word, name in (names | {"f32": "float32", "bool": "bool"}).items():
        for dtype in word, name, getattr(torch, name):
            assert cubedock.empty(1, dtype=dtype, device=cpu).dtype == word
    for unknown in "i4", "int16", torch.complex64, torch.strided, 4:
        with pytest.raises(ValueError, match="unknown dtype"):
            cubedock.empty(1, dtype=unknown, device=cpu)


def test_lists_take_the_standards_types(cpu):
    with cpu.default_stream:
        lists = [True], [1, True], range(2), 3, [[1, 0.5]], [], 0.5, np.float64(1)
        dtypes = " ".join(cubedock.asarray(values).dtype for values in lists)
        assert dtypes == "bool i64 i64 i64 f32 f32 f32 f64"
        assert cubedock.asarray([2**53 + 1]).item() == 2**53 + 1
        with pytest.raises(OverflowError):
            cubedock.asarray([1, 2**63])
        with pytest.raises(BufferError):
            cubedock.asarray([1], copy=False)
