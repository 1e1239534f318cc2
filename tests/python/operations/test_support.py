"""The other tests are only as good as their tools."""

import numpy as np
import pytest
from support import DTYPES, FLOATS, assert_close, draws, read, rounded, special_values

import cubedock


def test_a_drawn_view_holds_its_values(draw):
    for _ in draws(30):
        x, values = draw.operand(draw.choice(DTYPES), draw.shape(), special=0.2)
        np.testing.assert_array_equal(read(x), values, strict=True)
        np.testing.assert_array_equal(x.numpy(), values, strict=True)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_host_rounds_as_a_device_does(cpu, dtype):
    values = np.concatenate([np.arange(-5000, 5000) / 8, 1.1 ** np.arange(-999, 999)])
    values = np.concatenate([values, special_values("f64")])
    assert_close(cubedock.asarray(values, dtype, device=cpu).numpy(), rounded(values, dtype), dtype)


def test_a_stray_write_is_seen(draw):
    out = draw.out("f32", (3, 4))
    assert np.isnan(out.read()).all()
    before = out.tensor.layout.offset - 1
    draw.device.default_stream.upload_bytes(out.tensor.buffer, b"\0", before)
    with pytest.raises(AssertionError, match="outside"):
        out.read()


@pytest.mark.parametrize(
    ("actual", "expected"),
    [(1 + 2**-9, 1), (np.nan, 1), (1, np.nan), (65504, np.inf), (-np.inf, np.inf), (-0.0, 0.0)],
)
def test_a_wrong_value_is_seen(actual, expected):
    assert_close(1 + 2**-10, 1, "f16", 1)
    with pytest.raises(AssertionError, match="differ"):
        assert_close(actual, expected, "f16", 1, signed_zeros=True)
