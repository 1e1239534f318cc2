"""Random numbers, against the sequences as docs/random.md states them."""

import math

import numpy as np
import pytest
from support import FLOATS, FORMATS, assert_close, draws, read, read_part, ruled

import cubedock
from cubedock import random

WORD = np.uint64(2**32 - 1)


def philox(counter, key):
    a, b, c, d = (np.asarray(word, np.uint64) for word in counter)
    for turn in range(10):
        low, high = (key[0] + turn * 0x9E3779B9) % 2**32, (key[1] + turn * 0xBB67AE85) % 2**32
        first, second = a * np.uint64(0xD2511F53), c * np.uint64(0xCD9E8D57)
        a, b, c, d = (second >> 32) ^ b ^ low, second & WORD, (first >> 32) ^ d ^ high, first & WORD
    return a, b, c, d


def bits_at(positions, seed, size, *, is_normal):
    """Each position's `size` bits."""
    blocks, within = np.divmod(positions, np.uint64(128 // size))
    counter = blocks & WORD, blocks >> 32, int(is_normal), 0 if size == 32 else size
    words = np.stack(philox(counter, (seed % 2**32, seed >> 32)), axis=-1).astype("<u4")
    return words.view(f"<u{size // 8}")[np.arange(positions.size), within].astype(np.uint64)


def sequence(function, dtype, shape, seed, offset):
    """The values, and how far a result may lie from them before it is rounded."""
    positions = np.arange(math.prod(shape), dtype=np.uint64) + np.uint64(offset % 2**64)
    if function is random.uniform:
        size, digits = {"f64": 64, "f32": 32}.get(dtype, 16), FORMATS[dtype].fraction_bits + 1
        top = bits_at(positions, seed, size, is_normal=False) >> (size - digits)
        return (top / 2.0**digits).reshape(shape), 0
    size, real = (64, np.float64) if dtype == "f64" else (32, np.float32)
    even, odd = (bits_at(at, seed, size, is_normal=True) >> 1 for at in pair_of(positions))
    radius = np.sqrt(-2 * np.log((even.astype(real) + real(0.5)).astype(float) / 2.0 ** (size - 1)))
    angle = odd / 2.0 ** (size - 1) * 2 * np.pi
    values = radius * np.where(positions & 1, np.sin(angle), np.cos(angle))
    return values.reshape(shape), radius.reshape(shape) * 8 * np.finfo(real).eps


def pair_of(positions):
    return positions >> 1 << 1, positions | 1


def check(actual, function, dtype, seed, offset):
    values, error = sequence(function, dtype, actual.shape, seed, offset)
    ulps = 0 if function is random.uniform else 1
    assert_close(actual, values, dtype, ulps, atol=error, note=f"{seed=} {offset=}")


@pytest.mark.parametrize(
    ("counter", "key", "answer"),
    [
        ((0, 0, 0, 0), (0, 0), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
        ((2**32 - 1,) * 4, (2**32 - 1,) * 2, (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
        (
            (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
            (0xA4093822, 0x299F31D0),
            (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
        ),
    ],
)
def test_the_reference_gives_philoxs_known_answers(counter, key, answer):
    assert philox(counter, key) == answer


def test_the_first_values_are_philoxs_first_answer(device):
    first = read(random.uniform(4, device=device)) * 2**24
    assert first.tolist() == [0x6627E8, 0xE169C5, 0xBC57AC, 0x9B00DB]


@pytest.mark.parametrize("function", [random.uniform, random.normal])
@pytest.mark.parametrize("count", [1, 4, 16])
def test_any_view_takes_the_sequence_from_its_offset(draw, function, count):
    draw.device = ruled(draw.device, "random", "blocks", count=count)
    for _ in draws(5 if draw.device.backend == "cpu" else 2):
        dtype = draw.choice(FLOATS)
        out = draw.out(dtype, draw.shape(most=40000))
        for edge in 0, 2**32, 2**34, 2**35, 2**63, 2**64:
            seed = int(draw.random.integers(2**64, dtype=np.uint64))
            offset = (edge - draw.integer(0, 40)) % 2**64
            function(out.tensor.shape, seed=seed, offset=offset, out=out.tensor)
            check(out.read(), function, dtype, seed, offset)


@pytest.mark.parametrize("dtype", FLOATS)
def test_uniform_is_never_one_and_normal_is_finite(device, dtype):
    uniform = read(random.uniform(2**22, seed=1, dtype=dtype, device=device)).astype(float)
    step = 2.0 ** -(FORMATS[dtype].fraction_bits + 1)
    assert 0 <= uniform.min() < 1e-5
    assert 1 - step - 1e-5 <= uniform.max() < 1
    assert abs(uniform.mean() - (1 - step) / 2) < 1e-3
    normal = read(random.normal(2**22, seed=1, dtype=dtype, device=device)).astype(float)
    assert 4.4 < np.abs(normal).max() < 7
    assert abs(normal.mean()) < 0.01
    assert abs(normal.var() - 1) < 0.01
    assert abs(np.mean(normal**4) - 3) < 0.05
    for a, b in (normal, uniform), (normal[1:] ** 2, normal[:-1] ** 2), (uniform[1:], uniform[:-1]):
        assert abs(np.corrcoef(a, b)[0, 1]) < 0.003


@pytest.mark.parametrize("dtype", ["i64", "i32", "u32"])
def test_a_graphs_replays_follow_an_offset_on_the_device(device, dtype):
    stream = device.default_stream
    offset = cubedock.zeros((1,), dtype=dtype, device=device)
    drawn = cubedock.empty((3, 50), device=device)
    graph = device.record(lambda _: random.normal((3, 50), seed=7, offset=offset, out=drawn))
    for start in 0, 150, {"i64": 2**40 + 1, "i32": -3, "u32": 2**32 - 1}[dtype]:
        stream.fill(offset, start)
        stream.replay(graph)
        check(read(drawn), random.normal, "f32", 7, start)


def test_a_new_seed_or_offset_compiles_nothing(run_python):
    printed = run_python("""
        import os, cubedock
        os.dup2(1, 2)
        config = cubedock.Config(backends=["cpu"], log={"level": "debug"})
        device = cubedock.Runtime(config).device()
        cubedock.random.uniform(100, device=device)
        print("warm", flush=True)
        cubedock.random.uniform(100, seed=2**64 - 1, offset=2**63 + 3, device=device)
    """)
    first, second = printed.split("warm\n")
    assert "random" in first
    assert "random" not in second


def test_out_may_be_another_librarys_array(device):
    out = np.empty((5, 6), np.float16).T
    assert random.uniform((6, 5), seed=3, offset=np.int64(9), out=out, device=device) is out
    check(out, random.uniform, "f16", 3, 9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dtype": "i32"}, "uniform gives floats, not i32"),
        ({"seed": -1}, "the seed is a number from 0 to 2\\^64 - 1"),
        ({"offset": 2**64}, "the offset is a number from 0 to 2\\^64 - 1"),
        ({"offset": np.zeros(2, np.int64)}, "must be one integer"),
        ({"offset": np.zeros((), np.float32)}, "must be one integer"),
        ({"out": np.zeros(5, np.float32)}, "out must have the shape"),
        ({"out": np.zeros(4, np.float32), "dtype": "f16"}, "out must have the shape and the dtype"),
    ],
)
def test_bad_arguments_are_refused(cpu, arguments, message):
    with pytest.raises(cubedock.InvalidArgumentError, match=message):
        random.uniform(4, device=cpu, **arguments)


@pytest.mark.large
def test_past_two_to_the_31(device):
    drawn = random.uniform(2**31 + 1000, seed=5, offset=3, dtype="e4m3", device=device)
    for start in 0, 2**31 - 1000:
        check(read_part(drawn[start : start + 2000]), random.uniform, "e4m3", 5, 3 + start)
