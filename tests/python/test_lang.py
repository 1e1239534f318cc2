"""What a kernel can do on a device, beyond plain Python."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cubedock
from cubedock import lang


@lang.kernel
def softmax(y, x):  # A cube for each row. Any strides, and any float type.
    row, first, width, step = lang.cube_pos(), lang.unit_pos(), x.shape[1], lang.cube_size()
    top, total = lang.f32(-math.inf), lang.f32(0)
    for j in range(first, width, step):
        top = lang.maximum(top, lang.f32(x[row, j]))
    top = lang.cube_max(top)
    for j in range(first, width, step):
        total += lang.exp(lang.f32(x[row, j]) - top)
    total = lang.cube_sum(total)
    for j in range(first, width, step):
        y[row, j] = lang.exp(lang.f32(x[row, j]) - top) / total


@pytest.fixture(autouse=True)
def on_the_stream(stream):
    with stream:
        yield


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_softmax(dtype):
    values = np.random.default_rng(1).normal(size=(300, 5)).astype(dtype)
    y = cubedock.zeros((5, 300), dtype="f32")
    softmax(y, cubedock.asarray(values).T, cube_count=5, cube_size=64)
    exact = np.exp(values.astype(np.float64))
    assert_allclose(y.numpy(), (exact / exact.sum(0)).T, rtol=1e-4)


def test_a_negative_step_as_an_argument():
    @lang.kernel
    def count_down(y, step):
        total = 0
        for i in range(9, -1, step):
            total += i
        y[0] = y.dtype(total)

    for dtype in "i32", "f32":
        for step, total in {-3: 18, -1: 45, 2: 0}.items():
            count_down(y := cubedock.ones(1, dtype=dtype), step)
            assert y.numpy() == total


def test_indices_out_of_bounds_and_an_early_return():
    @lang.kernel
    def shift(y, x):
        i = lang.absolute_pos()
        if i == 2:
            return
        y[i] = x[i - 1]

    y = np.full(8, 9, np.int32)
    shift(y[:6], np.int32([1, 2, 3, 4]), cube_size=32)
    assert y.tolist() == [0, 1, 9, 3, 4, 0, 9, 9]


def test_a_skipped_operand_does_nothing():
    @lang.kernel(check_bounds=False)
    def count(y, x):
        i = lang.unit_pos()
        if i < len(x) and x[i] > 0 and lang.atomic_add(y[0], 1) >= 0:
            lang.atomic_add(y[1], 1 if x[i] > 1 else lang.atomic_add(y[2], 1) * 0)

    count(y := np.zeros(3, np.int32), np.float32([1, 2, 0, 3]), cube_size=32)
    assert y.tolist() == [3, 2, 1]


def test_every_type_is_a_cast():
    @lang.kernel
    def through(y, x):
        i = lang.unit_pos()
        for row, dtype in enumerate(types):
            assert dtype(x[i]).dtype == dtype == str(dtype)
            y[row, i] = lang.cast(dtype(x[i]), y.dtype)
        y[len(types), i] = np.float32(lang.bit_cast(lang.bit_cast(x[i], lang.u32) >> 31, "i32"))

    expected = {
        lang.bool: [1, 1],
        lang.i8: [-2, 127],
        lang.u8: [0, 255],
        lang.i32: [-2, 2049],
        lang.u32: [0, 2049],
        lang.i64: [-2, 2049],
        lang.e4m3: [-2.5, 448],
        lang.f16: [-2.5, 2048],
        lang.bf16: [-2.5, 2048],
        lang.f32: [-2.5, 2049],
        lang.f64: [-2.5, 2049],
    }
    types = list(expected)
    through(y := np.zeros((12, 2), np.float32), np.float32([-2.5, 2049]), cube_size=2)
    assert y.tolist() == [*expected.values(), [1, 0]]


def test_plain_numbers_take_the_type_that_they_meet():
    @lang.kernel
    def mix(y, x, small, n):
        count, total = 0, 0.0
        for i in range(len(x)):
            count += x[i] > 0
            total += x[i]
        wrapped: lang.u8 = 250
        wrapped += 10
        assert (total.dtype, wrapped.dtype) == ("f64" if x.dtype == "f64" else "f32", "u8")
        y[0], y[1], y[2] = total / count, (n + 1) * 0.1 * x[0], x.dtype(wrapped)
        y[3] = 1 if small[0] < n and small[0] < 300 and small[0] > -1 else 0

    for dtype, tolerance in (np.float16, 1e-3), (np.float64, 1e-15):
        mix(y := np.zeros(4, dtype), np.array([1, 2, 0, 4], dtype), np.uint8([200]), 256)
        assert_allclose(y, [7 / 3, 25.7, 4, 1], rtol=tolerance)


def untaken_branch(x, n):
    total = 0
    for j in range(len(x)):
        total += int(x[j])
    if x[0] < 0:
        total = x[0]
    return total


def untaken_square(x, n):
    square = float(x[0]) ** 2
    if x[0] < 0:
        square = x[0]
    return square


def untaken_restart(x, n):
    total = 0
    for j in range(len(x)):
        if x[j] < 0:
            total = x[j]
        total += 100
    return total


def running_sum(x, n):
    total = 0
    for j in range(len(x)):
        total += x[j]
    return total


NEVER_NARROWED = [
    (untaken_branch, np.int8(100), 0, 400),
    (untaken_branch, np.int32(2**30), 0, 2**32),
    (untaken_square, np.float16(300), 0, 90000),
    (untaken_restart, np.int8(1), 0, 400),
    (running_sum, np.uint8(200), 0, 800),
    (running_sum, np.float16(30000), 0, 120000),
    (lambda x, n: x[0] if x[0] < 0 else n, np.int8(1), 1000, 1000),
    (lambda x, n: x[0] if x[0] < 0 else n, np.int32(1), 2**40, 2**40),
    (lambda x, n: (x[0] if x[0] < 0 else 100) * 3, np.int8(1), 0, 300),
    (lambda x, n: int(x[0]) * x[1], np.int8(100), 0, 10000),
    (lambda x, n: x[1] * round(x[0]), np.int8(100), 0, 10000),
    (lambda x, n: int(x[0]) << x[1], np.int8(10), 0, 10240),
    (lambda x, n: int(x[0]) ** x[1], np.int8(5), 0, 3125),
    (lambda x, n: max(x[0], n + 1), np.uint8(5), 299, 300),
    (lambda x, n: float(x[0]) * x[1], np.float16(300), 0, 90000),
    (lambda x, n: round(x[0]) * x[1], np.float16(300), 0, 90000),
    (lambda x, n: x[0] / n, np.float16(1000), 100000, 0.01),
    (lambda x, n: x[0] * (1000 / n), np.float16(2), 100000, 0.02),
    (lambda x, n: lang.f16(1000 / n), np.float16(0), 128000, 2**-7),
    (lambda x, n: x[0] / (x[0] + n), np.float16(0), 1e-8, 0),
]


@pytest.mark.parametrize(("function", "element", "n", "expected"), NEVER_NARROWED)
def test_a_computed_plain_number_is_never_narrowed(function, element, n, expected):
    @lang.kernel
    def compute(y, x, n):
        y[0] = float(function(x, n))

    compute(y := np.ones(1, np.float32), np.full(4, element), n)
    assert_allclose(y, expected, rtol=1e-6)


def test_an_int_that_is_sure_to_fit_is_stored_with_no_cast():
    @lang.kernel
    def store(y, x, v):
        top = -128
        for j in range(3):
            top = max(top, x[j])
            y[j] = j
        y[3], y[4], y[5] = top, 7 if x[0] > 0 else -7, int(x[1])
        y[6] += x[0] > 0
        y[7] = lang.i8(max(-128, min(127, round(v * 100))))

    store(y := np.zeros(8, np.int8), np.int8([3, -100, 90]), 2.0)
    assert y.tolist() == [0, 1, 2, 90, 7, -100, 1, 127]


def test_shapes_are_compared_and_a_table_of_numpy_is_read():
    table = np.float32([5, 7])

    @lang.kernel
    def look(y, x):
        y[0], y[1] = float(x.shape == (2, 4)), float(x.shape == (2, 5))
        y[2], y[3] = float(x.shape[1:] != y.shape), float(x.shape == y.shape)
        for k in range(2):
            y[4 + k] = table[k] * x[0, k]

    look(y := np.zeros(6, np.float32), np.ones((2, 4), np.float32))
    assert y.tolist() == [1, 0, 1, 0, 5, 7]


def test_positions():
    @lang.kernel
    def where(y):
        column, row = lang.absolute_pos(0), lang.absolute_pos(1)
        y[row, column] = 1000 * lang.cube_pos() + 10 * lang.unit_pos() + lang.cube_count(1)

    where(y := np.zeros((6, 8), np.int64), cube_count=(2, 3), cube_size=[4, 2])
    row, column = np.indices(y.shape)
    assert_array_equal(y, 1000 * (row // 2 * 2 + column // 4) + 10 * (row % 2 * 4 + column % 4) + 3)


def test_shared_and_local_arrays(ints):
    @lang.kernel
    def transpose(y, x):
        side = lang.cube_size(0)
        i, j = lang.unit_pos(1), lang.unit_pos(0)
        both = lang.shared(x.dtype, (side, side + 1))
        both[i, j] = x[i, j]
        lang.barrier()
        own = lang.local(lang.f32, 3)
        own[j % 3] += both.T[i, j]
        y[i, j] = sum(own[k] for k in range(len(own)))

    transpose(y := np.zeros((8, 8), np.float32), x := ints(8, 8), cube_size=(8, 8))
    assert_array_equal(y, x.T)


def test_vectors(ints):
    @lang.kernel
    def sums(y, totals, x):
        i, total = 4 * lang.unit_pos(), 0
        for row in range(len(x)):
            total += x.vector(4)[row, i]
        a, b, *_ = total
        y.vector(4)[i] += lang.select(total > 0, total, lang.vector(b, a, total[2:]))
        totals[i // 4] = lang.vector_sum(total) + total[-1] * total.width

    x, y, totals = ints(3, 16), np.ones(16, np.float32), np.zeros(4, np.float32)
    sums(y, totals, x, cube_size=4)
    total = x.sum(0).reshape(4, 4)
    assert_array_equal(y, 1 + np.where(total > 0, total, total[:, [1, 0, 2, 3]]).ravel())
    assert_array_equal(totals, total.sum(1) + 4 * total[:, -1])


def test_planes_and_cubes(ints):
    @lang.kernel
    def together(y, x):
        i = lang.unit_pos()
        v = x[i]
        results = [lang.plane_size(), lang.plane_pos() * lang.plane_size() + lang.lane_pos()]
        results += [f(v) for f in (lang.cube_sum, lang.cube_min, lang.cube_max)]
        results += [f(v) for f in (lang.plane_sum, lang.plane_min, lang.plane_max)]
        lang.plane_barrier()
        results += [lang.plane_any(v == 3), lang.plane_all(v), lang.plane_shuffle(v, 0)]
        results.append(lang.count_ones(lang.plane_ballot(v > 0)))
        for row, result in enumerate(results):
            y[row, i] = lang.i32(result)

    together(y := np.zeros((12, 64), np.int32), x := ints(64, dtype=np.int32), cube_size=64)
    planes = x.reshape(-1, y[0, 0])
    assert_array_equal(y[1], range(64))
    assert_array_equal(y[2:5].T, [[x.sum(), x.min(), x.max()]] * 64)
    expected = [planes.sum(1), planes.min(1), planes.max(1), (planes == 3).any(1), planes.all(1)]
    assert_array_equal(y[5:], np.repeat([*expected, planes[:, 0], (planes > 0).sum(1)], y[0, 0], 1))


def test_atomics():
    @lang.kernel
    def change(y):
        v = lang.i32(lang.absolute_pos())
        lang.atomic_add(y[0], v)
        lang.atomic_min(y[1], -v)
        lang.atomic_max(y[2], v)
        lang.atomic_and(y[3], ~v)
        lang.atomic_or(y[4], v)
        lang.atomic_xor(y[5], v + 1)
        lang.atomic_add(y[8], lang.atomic_exchange(y[6], 0))
        if lang.atomic_compare_exchange(y[7], -1, 5) == -1:
            lang.atomic_add(y[8], 100)

    change(y := np.int32([0, 0, 0, -1, 0, 0, 7, -1, 0]), cube_count=2, cube_size=32)
    assert y.tolist() == [2016, -63, 63, -64, 63, 64, 0, 5, 107]


def test_bits(ints):
    @lang.kernel
    def dot(y, a, b):
        total = 0
        for i in range(len(a)):
            total = lang.packed_dot(a[i], b[i], total)
        y[0], y[1] = total, lang.leading_zeros(lang.u32(len(a)))

    a, b = ints(2, 16, dtype=np.int8)
    dot(y := np.zeros(2, np.int32), a.view(np.int32), b.view(np.int32))
    assert y.tolist() == [a.astype(int) @ b, 29]


def test_tiles(ints):
    @lang.kernel
    def product(d, a, b):
        total = lang.Tile(1)
        for k in range(0, a.shape[1], lang.tile_size):
            total.add_product(lang.Tile(a, (0, k)), lang.Tile(b, (k, 16)))
        total.store(d, (0, 0))

    a, b = ints(16, 48, dtype=np.float16), ints(48, 32, dtype=np.float16)
    product(d := np.zeros((16, 16), np.float32), a, b, cube_size=64)
    assert_array_equal(d, 1 + a @ b[:, 16:])


def test_each_function_of_maths_is_the_one_of_its_name():
    unary = "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh"
    unary += " asinh atanh abs floor ceil trunc round isnan isinf isfinite"
    cases = [(name, (0.3,), getattr(np, name)(0.3)) for name in unary.split()]
    binary = ["pow", "atan2", "hypot", "fmod", "copysign", "minimum", "maximum"]
    cases += [(name, (2.5, -0.7), getattr(np, name)(2.5, -0.7)) for name in binary]
    cases += [("acosh", (2,), math.acosh(2)), ("erf", (1,), math.erf(1)), ("rsqrt", (4,), 0.5)]
    cases += [("fma", (2, 3, 4), 10)]

    @lang.kernel
    def compute(y, zero):
        for at, (name, operands, _) in enumerate(cases):
            y[at] = float(getattr(lang, name)(*(x + zero for x in operands)))

    compute(y := np.zeros(len(cases), np.float32), 0.0)
    assert_allclose(y, [expected for *_, expected in cases], rtol=1e-5)


def test_print(capfd):
    @lang.kernel
    def report(x, label):
        i = lang.unit_pos()
        if x[i] > 1:
            print(f"{label}[{i}] is {x[i]}, {{{x.dtype}}}", (i + 1, 2), sep="; ")

    report(np.float32([0, 2.5, 1]), "x{}", cube_size=3)
    assert capfd.readouterr().out == "x{}[1] is 2.5, {f32}; (2, 2)\n"


def test_the_code_is_shown(device):
    x = cubedock.ones((2, 8))
    code = softmax.code(x, x, cube_size=8)
    assert (code.name, len(code.content) > 100) == ("softmax", True)
    assert code.format == {"cuda": "ptx", "vulkan": "spirv"}.get(device.backend, code.format)
    assert isinstance(code.content, str) == (device.backend in ("cuda", "hip"))
    assert x.numpy().min() == 1


def uses_of_a_number(s, one):
    largest = s
    for j in range(one + one):
        largest = max(largest, lang.i32(j))
    return (
        *(1 if s else 0, not s, s and one, s or 7, s == 3, s != 0, one == s, s > 2, s in {0, 5}),
        *(3 in (s, one), (s, one) == (3, 1), any([s]), s + one, 1 - s, np.int32(2) * s, -s, s**2),
        *(abs(s), min(s, 2), round(s), int(s), math.sqrt(s * s), lang.maximum(s, 1), largest),
    )


@pytest.mark.parametrize("number", [0, 3])
def test_a_tensor_of_rank_0_is_read_as_its_element(number, capfd):
    @lang.kernel
    def use(y, total, s, one):
        for at, result in enumerate(uses_of_a_number(s, one)):
            y[at] = lang.i32(result)
        y[y.shape[0] - lang.i64(one)] = s
        lang.atomic_add(total, s)
        print(s, f"{one}")

    n = number
    expected = [n > 0, n == 0, n and 1, n or 7, n == 3, n != 0, n == 1, n > 2, n == 0]
    expected += [n == 3, n == 3, n > 0, n + 1, 1 - n, 2 * n, -n, n * n]
    expected += [n, min(n, 2), n, n, n, max(n, 1), max(n, 1), n]
    y, total = np.zeros(len(expected), np.int32), np.array(10, np.int32)
    use(y, total, np.array(n, np.int32), np.array(1, np.int32))
    assert (y.tolist(), total) == (expected, 10 + n)
    assert capfd.readouterr().out == f"{n} 1\n"


@pytest.mark.parametrize("dtype", ["f32", "bf16", "u8", "i64", "bool"])
def test_a_dtype_equals_in_a_kernel_what_it_equals_on_the_host(dtype):
    @lang.kernel
    def compare(x):
        for other, is_equal in expected:
            assert (x.dtype == other) == (other == x[0].dtype) == is_equal != (x.dtype != other)

    x = cubedock.zeros(1, dtype=dtype)
    kinds = np.float32, np.uint8, np.int64, np.uint64, bool, object
    others = *kinds, *map(np.dtype, kinds), "float32", "bfloat16", "u8", lang.f32, x.dtype, None
    expected = [(other, x.dtype == other) for other in others]
    assert sum(is_equal for _, is_equal in expected) >= 2
    compare(x)


def test_recursion_that_constants_end_may_branch_at_run_time():
    def count_below(x, value, low, high):
        if low == high:
            return low
        middle = (low + high) // 2
        if x[middle] < value:
            return count_below(x, value, middle + 1, high)
        return count_below(x, value, low, middle)

    @lang.kernel
    def search(y, x):
        y[lang.unit_pos()] = count_below(x, 5 * lang.unit_pos(), 0, 8)

    search(y := np.zeros(4, np.int64), np.arange(0, 16, 2), cube_size=4)
    assert y.tolist() == [0, 3, 5, 8]


@pytest.mark.parametrize("width", [1, 2])
def test_a_vector_of_any_width_is_indexed(width):
    @lang.kernel
    def add_up(y, x, width: lang.Constant[int]):
        twice = 2 * x.vector(width)[0]
        for at in range(len(twice)):
            y[0] += twice[at]

    add_up(y := np.zeros(1, np.float32), np.float32([3, 4]), width)
    assert y == [6, 14][width - 1]
