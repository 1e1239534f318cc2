"""The rotary position embedding, against angles in long double."""

import numpy as np
import pytest
from support import FLOATS, assert_close, draws, read, read_part, rounded, ruled

import cubedock


@np.errstate(all="ignore")
def check(actual, dtype, x, positions, *, is_f64=False, **options):
    size = options.get("rotary_size", x.shape[-1])
    pairs = np.arange(size // 2)
    frequencies = options.get("frequencies")
    if frequencies is None:
        frequencies = np.longdouble(options.get("base", 10000)) ** (
            pairs / np.longdouble(-size / 2)
        )
    angles = np.asarray(positions, np.longdouble)[..., None] * frequencies * options.get("scale", 1)
    first = 2 * pairs if options.get("interleaved") else pairs
    second = first + (1 if options.get("interleaved") else size // 2)

    right, error = x.astype(np.float64), np.zeros(x.shape)
    a, b = right[..., first], right[..., second]
    right[..., first] = a * np.cos(angles) - b * np.sin(angles)
    right[..., second] = a * np.sin(angles) + b * np.cos(angles)
    share = 2.0**-50 + 2.0**-57 * np.abs(angles) if is_f64 else 2.0**-22 + 2.0**-44 * np.abs(angles)
    error[..., first] = error[..., second] = np.nan_to_num((np.abs(a) + np.abs(b)) * share)
    error[..., :size] += 2.0**-125  # Some devices take subnormal numbers for zero.
    assert_close(actual, right, dtype, np.sign(error), atol=error, note=f"{x.shape} {options}")


def draw_positions(draw, shape):
    dtype = draw.choice(("i32", "i64", "i64", "u32", "u8", "f32", "f64", "bf16"))
    most = 200 if dtype == "u8" else draw.choice((100, 10**7, 2**31 - 1))
    values = rounded(draw.random.uniform(0 if dtype[0] == "u" else -most, most, shape), dtype)
    return draw.view(values, dtype), values


def check_drawn(draw, shape, rotary_size, positions_shape, interleaved, dtype):
    options = {"rotary_size": rotary_size, "interleaved": interleaved}
    options["base"] = draw.choice((10000, 500000, 1e6, 1.5, 0.9))
    options["scale"] = draw.choice((1, 1, 0.25, 1 / 3))
    values = draw.values(dtype, shape, special=draw.choice((0, 0, 0.05)))
    values[np.abs(values) > 1e4] = np.nan  # Products of the largest numbers may overflow.
    positions, at = draw_positions(draw, positions_shape)
    given = dict(options)
    if draw.chance(0.3):
        kind = draw.choice(("f32", "f64", "f16"))
        given["frequencies"], options["frequencies"] = draw.operand(kind, (rotary_size // 2,))
    x = draw.guarded(values, dtype)
    out = x if draw.chance(0.4) else draw.out(dtype, shape)
    cubedock.rope(x.tensor, positions, out=out.tensor, **given)
    check(out.read(), dtype, values, at, is_f64=dtype == "f64", **options)


def test_the_last_pairs_of_a_long_head_are_as_exact_as_the_first(draw):
    x, positions = draw.values("f64", (4, 2000)), np.arange(4) + 2**30
    result = cubedock.rope(x, positions, base=0.9, device=draw.device)
    check(result, "f64", x, positions, is_f64=True, base=0.9)


def test_any_view_type_and_option(draw):
    for _ in draws(60 if draw.device.backend == "cpu" else 5):
        rows = draw.shape((0, 1, 2, 2, 3, 4), most=200)
        size = draw.choice((0, 2, 6, 7, 16, 64, 80, 128, 600))
        rotary_size = 2 * (size // 2 if draw.chance(0.5) else draw.integer(0, size // 2))
        check_drawn(
            draw,
            (*rows, size),
            rotary_size,
            draw.broadcastable(rows),
            draw.chance(0.5),
            draw.choice(FLOATS),
        )


@pytest.mark.parametrize(("width", "count"), [(1, 8), (2, 4), (4, 2), (8, 1)])
def test_each_variant(draw, width, count):
    draw.device = ruled(draw.device, "rope", "pairs", width=width, count=count)
    for _ in draws(6 if draw.device.backend == "cpu" else 1):
        tokens, heads, rotary_size = draw.integer(1, 9), draw.integer(5, 19), draw.choice((16, 96))
        shape = tokens, heads, rotary_size + draw.choice((0, 0, 3, 32, 200))
        interleaved = width < 8 and draw.chance(0.5)
        check_drawn(
            draw, shape, rotary_size, (tokens, 1), interleaved, draw.choice(("f16", "bf16"))
        )


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_every_pairs_angle_is_accurate_at_far_positions(draw, dtype):
    positions = np.array([1001, 100003, 2**24 + 1, 9_999_991, 2**33 + 5])
    x = np.tile(np.repeat(np.float32([1, 0]), 64), (5, 1))
    turned = read(cubedock.rope(draw.view(x, dtype), positions, base=500000))
    check(turned, dtype, x, positions, base=500000)
    known = [[-0.3919, 0.9200], [0.9843, -0.1764]]
    assert_close(turned[:2, ::64], known, dtype, 1, atol=1e-4)


def test_a_partial_turn_pairs_and_scales_by_its_own_size(device):
    turned = cubedock.rope(np.arange(1, 9, dtype=np.float32), 2, rotary_size=4, device=device)
    assert_close(turned, [-3.1440, 1.9196, -0.3391, 4.0392, 5, 6, 7, 8], "f32", atol=1e-4)


def test_a_position_that_is_not_finite_gives_nan(cpu):
    turned = cubedock.rope(np.ones((3, 4), np.float32), [np.inf, np.nan, 0], device=cpu)
    assert np.array_equal(turned, [[np.nan] * 4, [np.nan] * 4, [1] * 4], equal_nan=True)


def test_a_graph_reads_the_positions_at_each_replay(draw):
    device, values = draw.device, draw.values("f32", (2, 3, 8))
    x, out = draw.view(values, "f32"), draw.out("f32", values.shape)
    position = cubedock.zeros((), dtype="i32", device=device)
    graph = device.record(lambda _: cubedock.rope(x, position, out=out.tensor))
    for at in 5, 70000:
        device.default_stream.fill(position, at)
        device.default_stream.replay(graph)
        check(out.read(), "f32", values, at)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rotary_size": 3}, "rotary_size is 3, and must be even"),
        ({"rotary_size": 10}, "at most the head's 8"),
        ({"rotary_size": -2}, "rotary_size is a number from 0"),
        ({"x": np.ones((3, 7), np.float32)}, "rotary_size is 7"),
        ({"x": np.ones((3, 8), np.int32)}, "floats, not i32"),
        ({"x": np.ones((), np.float32)}, "rank 0"),
        ({"positions": np.arange(4)}, "the positions"),
        ({"positions": np.ones(3, bool)}, "the positions are bool"),
        ({"frequencies": np.ones(8, np.float32)}, r"floats of shape \[4\]"),
        ({"base": 0}, "the base is 0"),
        ({"scale": np.inf}, "the scale is inf"),
        ({"out": np.ones((3, 6), np.float32)}, r"the result has shape \[3, 8\]"),
    ],
)
def test_bad_arguments_are_refused(cpu, arguments, message):
    usual = {"x": np.ones((3, 8), np.float32), "positions": np.arange(3)}
    with pytest.raises(cubedock.InvalidArgumentError, match=message):
        cubedock.rope(**usual | arguments, device=cpu)


@pytest.mark.large
def test_past_two_to_the_31(device):
    tokens = 2**21 + 3
    x = cubedock.ones((tokens, 8, 128), dtype="e4m3", device=device)
    positions = np.arange(tokens)[:, None]
    cubedock.rope(x, positions, out=x)
    for part in slice(0, 5), slice(-5, None):
        check(read_part(x[part]), "e4m3", np.ones((5, 8, 128)), positions[part])
