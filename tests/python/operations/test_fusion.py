"""A fused function gives what its steps would give one by one, or says why it cannot."""

import collections
import json
import math
import threading
import types

import numpy as np
import pytest
from formulas import FUNCTIONS, NORMS, function_of, operand_count
from support import DTYPES, FLOATS, assert_close, draws, read

import cubedock

# Their results do not hang on the order of a row's elements.
EXACT_REDUCTIONS = ("min", "max", "argmin", "argmax", "any", "all")
# These do not magnify a change in the last place.
SMOOTH = ("add", "subtract", "maximum", "tanh", "sigmoid", "silu", "sin", "negative", "clip")


def gate(x, y, z):
    return x * cubedock.sigmoid(x) * y + z


def add_and_norm(x, residual, weight, eps=1e-6):
    total = x + residual
    return total, cubedock.rms_norm(total, weight, eps=eps)


def draw_step(draw, values, chain, is_exact, reduces):
    """A function of the list of values so far. `chain` are those that come from the first."""
    own = draw.choice([at for at in chain if not reduces or values[at].shape == values[0].shape])
    if reduces:
        name = draw.choice(EXACT_REDUCTIONS if is_exact else ("mean", "sum", "std", "var", *NORMS))
        function = getattr(cubedock, name)
        if name in NORMS:
            return lambda values: function(values[own])
        if draw.chance(0.5):
            return lambda values: function(values[own], axis=-1)[..., None]
        return lambda values: function(values[own], axis=-1, keepdims=True)
    if is_exact and draw.chance(0.1):
        dtype = draw.choice(DTYPES)
        return lambda values: values[own].astype(dtype)
    name = draw.choice(list(FUNCTIONS) if is_exact else SMOOTH)
    others = [draw.integer(0, len(values) - 1) for _ in range(operand_count(name) - 1)]
    positions = draw.random.permutation([own, *others])
    return lambda values: function_of(name)(*[values[at] for at in positions])


def check_drawn_formula(draw, shape, *, is_exact, reduces=True, unfused_on=None, view=None):
    dtypes = DTYPES if is_exact else ("f32", "f32", "f64")
    arguments, plain = [], []
    rows = (*shape[:-1], 1) if reduces else shape
    for own in (shape, shape, draw.choice([draw.broadcastable(shape), rows])):
        dtype = draw.choice(dtypes) if not plain or draw.chance(0.3) else plain[0].dtype
        values = draw.values(dtype, own, scale=3 if is_exact else 1)
        arguments.append((view or draw.guarded)(values, dtype))
        plain.append(cubedock.asarray(values, dtype, device=unfused_on or draw.device))
    numbers = [draw.random.normal(), draw.choice((True, 0, 2, 3, 5))]

    steps, values, chain = [], [*plain, *numbers], [0, 1]
    count = draw.integer(2, 5)
    reducing = {draw.integer(0, count - 1) for _ in range(2)} if reduces else ()
    while len(steps) < count:
        step = draw_step(draw, values, chain, is_exact, len(steps) in reducing)
        try:
            values.append(step(values))
        except cubedock.InvalidArgumentError as refusal:
            assert "does not take" in str(refusal)
            continue
        steps.append(step)
        chain.append(len(values) - 1)
    chosen = sorted({chain[-1], 5 + max(reducing, default=0), draw.choice(chain)})

    @cubedock.fuse
    def fused(*given):
        traced = list(given)
        for step in steps:
            value, unfused = step(traced), values[len(traced)]
            assert (value.dtype, value.shape) == (unfused.dtype, unfused.shape)
            traced.append(value.astype(value.dtype))  # Each unfused step rounds.
        return [traced[at] for at in chosen]

    given = [*(argument.tensor for argument in arguments), *numbers]
    if draw.chance(0.3):
        results = fused(*given)
    else:
        spare = {(x.tensor.dtype, x.tensor.shape): x for x in arguments if draw.chance(0.7)}
        kinds = [(values[at].dtype, values[at].shape) for at in chosen]
        outs = [spare.pop(kind, None) or draw.out(*kind) for kind in kinds]
        fused(*given, out=[out.tensor for out in outs])
        results = [out.read() for out in outs]
    size = 0 if is_exact else max(abs(read(values[at])).max(initial=1) for at in chain)
    for result, at in zip(results, chosen, strict=True):
        atol = 1e-3 * size if not is_exact else 0
        assert_close(result, read(values[at]), values[at].dtype, atol=atol, note=f"value {at}")


@pytest.mark.parametrize("kind", ["elementwise", "exact", "smooth"])
def test_drawn_formulas(draw, kind):
    for _ in draws(3):
        reduces = kind != "elementwise"
        shape = draw.shape((1, 2, 2, 3), empty=0) if reduces else draw.shape()
        check_drawn_formula(draw, shape, is_exact=kind != "smooth", reduces=reduces)


@pytest.mark.parametrize("function", [gate, add_and_norm])
def test_it_is_one_kernel(draw, tmp_path, function):
    config = cubedock.Config(log={"timeline": tmp_path / "timeline.json"})
    device = cubedock.Runtime(config).device(draw.device.id)
    values = [draw.values("bf16", shape) for shape in ((64, 512), (64, 512), 512)]
    tensors = [cubedock.asarray(x, "bf16", device=device) for x in values]

    def commands():
        device.synchronize()
        events = json.loads((tmp_path / "timeline.json").read_text())
        return [event for event in events if event["ph"] == "X"]

    before = len(commands())
    results = cubedock.fuse(function)(*tensors)
    (command,) = commands()[before:]
    assert "fusion" in command["name"]
    assert "runs split" not in command["args"]["detail"]  # Which has several launches.

    x, y, z = (each.astype(np.float64) for each in values)
    if function is gate:
        assert_close(results, x / (1 + np.exp(-x)) * y + z, "bf16", 1, atol=1e-3)
    else:
        assert_close(results[0], x + y, "bf16")
        scale = z / np.sqrt(((x + y) ** 2).mean(-1, keepdims=True) + 1e-6)
        assert_close(results[1], (x + y) * scale, "bf16", 1)


def test_the_results_may_be_the_arguments(draw):
    x, residual = (draw.values("f32", (5, 300)) for _ in range(2))
    first, second = draw.guarded(x, "f32"), draw.guarded(residual, "f32")
    out = second.tensor, first.tensor
    assert cubedock.fuse(add_and_norm)(first.tensor, second.tensor, None, out=out) == out
    assert_close(second.read(), x + residual, "f32")
    total = (x + residual).astype(float)
    assert_close(
        first.read(), total / np.sqrt((total**2).mean(-1, keepdims=True) + 1e-6), "f32", 16
    )


def in_place(x, y):
    total = alias = x * 2
    total += y
    total //= 3
    return alias


def wraps_in_place(x, y):
    small = x.astype("i8")
    small += (y * 100).astype("i32")
    return small


def on_rows(function):
    return lambda x, y: function(x, axis=-1) * 2 + cubedock.max(y * x, axis=x.ndim - 1)


SAME = {
    "arithmetic": lambda x, y: (-x + 1) * (2 - y) / 4 + abs(x) ** 2 + 2 ** (+y) + x // 2 + 7 % y,
    "comparisons": lambda x, y: (x < y) | ((x >= 1) & ~(y != 2)) ^ (x == y) ^ (x < 1) ^ (x <= y),
    "bits": lambda x, y: (x.astype("i32") << 2 | 1) >> (1 & y.astype("u8")),
    "in place": in_place,
    "wraps in place": wraps_in_place,
    "numbers in where": lambda x, y: (cubedock.where(x.astype("f64") > y, 0.1, 2), x),
    "a large int": lambda x, y: (x.astype("u8") < 300, x.astype("i8") > -300, x * 2**70),
    "NumPy's scalars": lambda x, y: np.float64(0.1) * x + np.int32(2),
    "a list": lambda x, y: x + list(range(x.shape[-1])),
    "types": lambda x, y: (x > y).astype(cubedock.result_type(x, "f64", 1)).astype(y.dtype),
    "shapes": lambda x, y: x / math.sqrt(x.shape[-1] * len(x) + x.size),
    "a dropped axis": on_rows(cubedock.sum),
    "dropped and whole": lambda x, y: (cubedock.argmax(x, axis=-1), x + y),
    "a correction": lambda x, y: cubedock.var(x + y, axis=(-1,), correction=1),
    "a dtype": lambda x, y: cubedock.sum(abs(x) * 50, axis=-1, dtype="i8"),
    "norms": lambda x, y: cubedock.layer_norm(cubedock.softmax(x), y, [0.5], eps=0.1),
    "one result in a tuple": lambda x, y: (x + y,),
    "nested": lambda x, y: cubedock.fuse(gate)(x, z=y, y=2.0) - x,
}


@pytest.mark.parametrize("shape", [(4, 4), (6,), (2, 1, 1)], ids=str)
@pytest.mark.parametrize("name", SAME)
def test_it_gives_what_the_function_gives(cpu, ints, name, shape):
    x, y = (cubedock.asarray(ints(*own), device=cpu) for own in (shape, shape[-1:]))
    fused, plain = cubedock.fuse(SAME[name])(x, y), SAME[name](x, y)
    assert type(fused) is type(plain)
    for ours, right in zip(fused, plain, strict=True) if type(plain) is tuple else [(fused, plain)]:
        assert_close(ours, read(right), right.dtype, 0 if right.dtype not in FLOATS else 8)


def test_a_single_row_needs_no_keepdims(cpu):
    centred = cubedock.fuse(lambda x: x - cubedock.mean(x))
    assert centred(np.float32([1, 2, 6]), device=cpu).tolist() == [-2, -1, 3]


def test_a_dropped_axis_is_not_in_out(cpu):
    totals, x = cubedock.fuse(lambda x: cubedock.sum(x, axis=-1)), np.ones((2, 3, 4), np.float32)
    out = np.zeros((3, 2), np.float32).T
    assert totals(x, out=out, device=cpu) is out
    assert (out == 4).all()
    with pytest.raises(cubedock.InvalidArgumentError, match=r"shape \[2, 3\].* \[3, 2\]"):
        totals(x, out=out.T, device=cpu)


def test_nothing_that_the_function_reads_goes_stale(cpu):
    settings = types.SimpleNamespace(scale=2.0, weight=cubedock.ones(2, device=cpu))

    @cubedock.fuse
    def scaled(x, how="plain", *, count=1):
        for _ in range(count):
            x = x * settings.scale * settings.weight
        return -x if how == "negated" else x

    x = cubedock.asarray([1.0, 2.0], device=cpu)
    assert read(scaled(x)).tolist() == [2, 4]
    settings.scale = 3
    assert read(scaled(x)).tolist() == [3, 6]
    settings.weight = np.float32([1, 0])
    assert read(scaled(x)).tolist() == [3, 0]
    assert read(scaled(x, "negated", count=2)).tolist() == [-9, 0]


def test_a_new_number_compiles_nothing(cpu, capfd):
    device = cubedock.Runtime(cubedock.Config(log={"level": "debug"})).device("cpu")
    step, x = cubedock.fuse(lambda x, rate, count: x * rate + count), np.ones(8, np.float32)
    for count in range(5):
        assert step(x, 0.5**count, count, device=device)[0] == 0.5**count + count
    assert capfd.readouterr().err.count(" runs ") == 1


def test_methods_lists_of_arrays_and_named_results(cpu):
    Pair = collections.namedtuple("Pair", "total product")

    class Layer:
        bias = 1

        @cubedock.fuse
        def combine(self, terms):
            """Its own words."""
            return Pair(sum(terms) + self.bias, math.prod(terms))

    result = Layer().combine([np.int32([2]), np.int32([3]), 4], device=cpu)
    assert (result.total.tolist(), result.product.tolist()) == ([10], [24])
    assert Layer.combine.__doc__ == "Its own words."


def test_threads_share_a_fused_function(cpu):
    fused, x, results = cubedock.fuse(lambda x, n: x * n + 1), np.ones(4, np.int32), {}

    def work(n):
        results[n] = {int(fused(x, n, device=cpu)[0]) for _ in range(50)}

    threads = [threading.Thread(target=work, args=[n]) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {n: {n + 1} for n in range(4)}


def changes_its_argument(x):
    x += 1
    return x


def loses_the_fraction(x):
    whole = x.astype("i32")
    whole *= 0.5
    return whole


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x if x > 0 else -x, "use where"),
        (lambda x: x * float(x), "as a Python number"),
        (lambda x: cubedock.sum(x, axis=0), "only along the last axis"),
        (lambda x: cubedock.sum(x), "only along the last axis"),
        (lambda x: cubedock.softmax(x, 0), "only along the last axis"),
        (lambda x: cubedock.sum(x, axis=2), "has no axis 2"),
        (lambda x: cubedock.sum(cubedock.sum(x, axis=1)), "has dropped the last axis"),
        (lambda x: x - cubedock.mean(x, axis=-1), "keepdims=True"),
        (lambda x: x[0], "an index other than"),
        (lambda x: x[..., None], "only where a reduction dropped"),
        (lambda x: x @ x, "matmul cannot be fused"),
        (lambda x: cubedock.matmul(x, x), "cannot be fused"),
        (lambda x: np.asarray(x), "cannot be fused"),
        (lambda x: cubedock.add(x, 1, out=x), "takes no out"),
        (lambda x: x + np.ones(2), "do not broadcast"),
        (lambda x: x & 1, "does not take f32"),
        (lambda x: x.astype("u8") + 256, "256 does not fit u8"),
        (lambda x: cubedock.rms_norm(x, eps=-1), "must not be negative"),
        (lambda x: cubedock.rms_norm(x, np.ones((2, 3, 3))), "must broadcast to x"),
        (lambda x: (x, x + np.ones((2, 3, 3))), "must have that of all the arguments"),
        (lambda x: sum(x * float(n) for n in range(70)), "up to 64"),
        (lambda x: 1.0, "must return what it computes"),
        (lambda x: (), "must return what it computes"),
        (changes_its_argument, "cannot change its argument"),
        (loses_the_fraction, "cannot take the result"),
    ],
)
def test_what_cannot_be_fused_says_why(cpu, function, message):
    with pytest.raises(cubedock.Error, match=message):
        cubedock.fuse(function)(cubedock.ones((3, 3), device=cpu))


def test_a_value_does_not_outlive_its_call(cpu):
    kept, x = [], cubedock.ones(3, device=cpu)
    cubedock.fuse(lambda x: kept.append(x) or -x)(x)

    def nested(x):
        return cubedock.fuse(gate)(kept[0], x, x)

    for use in (lambda x: x + kept[0], cubedock.fuse(lambda x: x + kept[0]), nested, nested):
        with pytest.raises(cubedock.UnsupportedError, match="outside the call that made it"):
            use(x)


def test_what_a_step_will_read_cannot_change_before_it_runs(cpu):
    x, state = cubedock.ones(3, device=cpu), types.SimpleNamespace()
    state.count, state.calls = cubedock.ones(3, device=cpu), cubedock.zeros((), device=cpu)

    @cubedock.fuse
    def scaled(x, advances):
        state.calls += 1
        y = x * state.count
        if advances:
            state.count += 1
        return y

    with pytest.raises(cubedock.UnsupportedError, match="cannot change a tensor that its steps"):
        scaled(x, True)
    state.count += 1
    assert (scaled(x, False).tolist(), state.calls.item()) == ([2, 2, 2], 2)


def test_a_parameter_cannot_have_the_name_of_an_option():
    with pytest.raises(TypeError, match="parameter out"):
        cubedock.fuse(lambda x, out: x)


@pytest.mark.large
def test_more_elements_than_an_i32_counts(device):
    x = cubedock.ones((2**21 + 1, 1024), dtype="u8", device=device)
    device.default_stream.fill(x[-1, 1000:], 5)
    fused = cubedock.fuse(
        lambda x: (cubedock.max(x, axis=-1, keepdims=True) - x, cubedock.sum(x, axis=-1))
    )
    totals = cubedock.empty(2**21 + 1, dtype="i64", device=device)
    fused(x, out=(x, totals))
    assert_close(x[-2:].numpy(), [[0] * 1024, [4] * 1000 + [0] * 24], "u8")
    assert totals[-2:].numpy().tolist() == [1024, 1120]
