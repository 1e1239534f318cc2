"""Softmax and the norms, against NumPy and PyTorch."""

import numpy as np
import pytest
from formulas import NORMS, expected_norm
from support import FLOATS, assert_close, draws, read, rounded

import cubedock


def check_drawn_norm(draw, name, shape, view=None):
    dtype, options, given = draw.choice(FLOATS), {}, {}
    values = draw.values(dtype, shape, scale=draw.choice((0.1, 3, 10)))
    if draw.chance(0.3):
        others = draw.random.choice([np.nan, np.inf, -np.inf, -np.inf], shape)
        values = np.where(draw.random.random(shape) < 3 / max(values.size, 1), others, values)
        values = rounded(values, dtype)
    if name in ("softmax", "log_softmax"):
        options["axis"] = draw.axis(len(shape))
    else:
        options["eps"] = draw.choice((1e-5, 1e-12, 0.5))
        for role in ("weight", "bias")[: 2 if name == "layer_norm" else 1]:
            if draw.chance(0.7):
                own = shape[-1:] if draw.chance(0.7) else draw.broadcastable(shape)
                given[role], options[role] = draw.operand(draw.choice((dtype, "f32")), own)
    x = (view or draw.guarded)(values, dtype)
    out = draw.choice([None, draw.out(dtype, shape), x])
    result = getattr(cubedock, name)(x.tensor, **(options | given), out=out and out.tensor)
    right, _, tolerance = expected_norm(name, values, dtype, **options)
    tolerance["atol"] += 2.0**-126  # Some devices have no subnormal numbers.
    note = f"{name} of {x.tensor.layout} along {options.get('axis')} with {list(given)}"
    assert_close(out.read() if out else result, right, dtype, note=note, **tolerance)


@pytest.mark.parametrize("name", NORMS)
def test_drawn_calls(draw, name):
    for _ in draws(4):
        check_drawn_norm(draw, name, draw.shape((1, 2, 2, 3, 4), most=20000))


def test_they_mean_what_pytorchs_do(cpu, torch):
    functional = torch.nn.functional
    x, weight, bias = torch.randn(3, 5, 40), torch.randn(40), torch.randn(40)
    with cpu.default_stream:
        for ours, theirs in [
            (cubedock.softmax(x, 1), x.softmax(1)),
            (cubedock.log_softmax(x), x.log_softmax(-1)),
            (cubedock.layer_norm(x, weight, bias), functional.layer_norm(x, [40], weight, bias)),
            (cubedock.rms_norm(x, weight, eps=0.1), functional.rms_norm(x, [40], weight, 0.1)),
            (cubedock.gelu(x), functional.gelu(x)),
            (cubedock.gelu(x, approximate="tanh"), functional.gelu(x, approximate="tanh")),
            (cubedock.silu(x), functional.silu(x)),
        ]:
            np.testing.assert_allclose(ours.numpy(), theirs.numpy(), 1e-5, 1e-5, strict=True)


def check_hard_rows(device):
    """Rows that have broken other libraries."""
    logits = np.full((3, 40000), -np.inf, np.float32)
    logits[0, [39000, 39999]], logits[1, [0, 1]] = 0, 3e38
    expected = np.where(np.isinf(logits), 0, 0.5)
    expected[2] = np.nan
    assert_close(cubedock.softmax(cubedock.asarray(logits, device=device)), expected, "f32")

    constant = cubedock.asarray(np.full(256, 777), "f16", device=device)
    bias = cubedock.asarray(np.full(256, 0.5), "f16", device=device)
    assert_close(cubedock.layer_norm(constant, None, bias, eps=1e-12), np.full(256, 0.5), "f16")


def test_hard_rows(device):
    check_hard_rows(device)


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_the_denominator_keeps_growing(device, dtype):
    result = cubedock.softmax(cubedock.zeros(8192, dtype=dtype, device=device))
    assert_close(result, np.full(8192, 2.0**-13), dtype)


def test_squares_do_not_overflow_f16(device):
    result = cubedock.rms_norm(cubedock.asarray([3000, 4000] * 4, "f16", device=device), eps=1e-6)
    assert_close(result, [0.84853, 1.13137] * 4, "f16")


def test_log_softmax_stays_finite(device):
    result = cubedock.log_softmax(cubedock.asarray(np.float32([0, -1000, -np.inf]), device=device))
    assert read(result).tolist() == [0, -1000, -np.inf]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: cubedock.softmax(x, 2), "rank 2 has no axis 2"),
        (lambda x: cubedock.softmax(x.astype("i32")), "takes floats, not i32"),
        (lambda x: cubedock.rms_norm(x, x[:, 0]), "the weight"),
        (lambda x: cubedock.layer_norm(x[0], None, x), "the bias"),
        (lambda x: cubedock.layer_norm(x, eps=-1), "must not be negative"),
        (lambda x: cubedock.rms_norm(x, x[0], out=x), "overlaps"),
    ],
)
def test_bad_calls_are_refused(cpu, call, message):
    with pytest.raises(cubedock.InvalidArgumentError, match=message):
        call(cubedock.zeros((2, 3), device=cpu))


@pytest.mark.large
def test_more_elements_than_an_i32_counts(device):
    x = cubedock.zeros((2**25 + 1, 64), dtype="e4m3", device=device)
    device.default_stream.fill(x[-1, :32], -448)
    cubedock.softmax(x, out=x)
    assert_close(x[-2:].numpy(), [[1 / 64] * 64, [0] * 32 + [1 / 32] * 32], "e4m3")
