"""Attention, against a reference in f64 and beside PyTorch's kernel."""

import math

import numpy as np
import pytest
from attending import TYPES, Sizes, check, check_drawn, forced, paged, reference
from support import Draw, draws, read, read_part, rounded, ruled

import cubedock

KERNELS = ("decode", "blocks", "tiles")


def compiles_slowly(draw):
    return draw.device.info.kind == "software"


def test_any_options(draw):
    count, largest = (2, 32) if compiles_slowly(draw) else (60, 256)
    for _ in draws(count):
        dtype = draw.choice(TYPES)
        check_drawn(draw, Sizes.drawn(draw, largest), dtype, draw.choice((dtype, dtype, *TYPES)))


@pytest.mark.parametrize("kernel", KERNELS)
def test_each_kernel_with_any_options(draw, kernel):
    count, largest = (1, 24) if compiles_slowly(draw) else (25, 256)
    if kernel == "tiles" and draw.device.backend == "cpu":
        count, largest = 12, 72
    if kernel == "blocks" and draw.device.backend != "cpu":
        largest = min(largest, 128)  # A cube may have as little as 48 KiB of shared memory.
    for _ in draws(count):
        params = {"parts": draw.choice((1, 2, 4))}
        # Vulkan may have too little shared memory for some.
        if kernel == "tiles" and draw.device.backend in ("cpu", "cuda"):
            params |= {"rows": draw.choice((16, 32, 64, 128)), "keys": draw.choice((16, 32, 64))}
        dtype = draw.choice(TYPES[1:] if kernel == "tiles" else TYPES)
        query_type = draw.choice((dtype, dtype, "f32"))
        sizes = Sizes.drawn(draw, largest)
        check_drawn(forced(draw, kernel, **params), sizes, query_type, dtype)


@pytest.mark.parametrize(
    ("kernel", "dtype"),
    [
        (kernel, dtype)
        for kernel in KERNELS
        for dtype in TYPES
        if (kernel, dtype) != ("tiles", "f32")
    ],
)
def test_the_error_is_at_most_twice_pytorchs(cpu, torch, kernel, dtype):
    draw = forced(Draw(cpu, 1), kernel)
    their_type = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}[dtype]
    cases = [(1, 5000, 128, "plain"), (90, 90, 64, "causal"), (20, 300, 256, "masked")]
    for queries, keys, size, how in cases:
        q, k, v = Sizes(1, 2, 2, queries, keys, size, size).values(draw, dtype)
        mask = draw.random.random((queries, keys)) < 0.5 if how == "masked" else None
        right, _ = reference(q, k, v, causal=how == "causal", mask=mask)
        ours = cubedock.attention(
            *(draw.view(x, dtype) for x in (q, k, v)), causal=how == "causal", mask=mask
        )
        theirs = torch.nn.functional.scaled_dot_product_attention(
            *(torch.from_numpy(x).to(their_type) for x in (q, k, v)),
            None if mask is None else torch.from_numpy(mask),
            is_causal=how == "causal",
            enable_gqa=True,
        )
        our_error, their_error = (
            np.linalg.norm(x - right) for x in (read(ours), theirs.double().numpy())
        )
        assert our_error <= 2 * their_error, how


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_cache_that_quantize_fills(draw, kernel):
    draw = forced(draw, kernel)
    q, k, v = Sizes(2, 2, 3, 2, 40, 32 if compiles_slowly(draw) else 64, 32).values(draw, "f16")
    caches = [cubedock.quantize(x, "q8_0", repack=False, device=draw.device) for x in (k, v)]
    k, v = (read(cache.dequantize()) for cache in caches)
    actual = cubedock.attention(draw.view(q, "f16"), *caches, causal=True)
    check(actual, "f16", q, k, v, causal=True, rounds="bf16")


def test_other_quantised_caches_are_refused(cpu):
    x = np.ones((1, 1, 64, 64), np.float32)
    for cache, message in [
        (cubedock.quantize(x, "q4_0", repack=False, device=cpu), "must be q8_0"),
        (cubedock.quantize(x, "q8_0", device=cpu), "v is repacked.*repack=False"),
        (np.ones((1, 1, 64, 68), np.uint8), "v is u8"),
    ]:
        with pytest.raises(cubedock.InvalidArgumentError, match=message):
            cubedock.attention(x, x, cache, device=cpu)


def column(*values):
    return np.array(values, np.float16).reshape(1, 1, -1, 1)


@pytest.fixture(params=[(kernel, parts) for kernel in KERNELS for parts in (1, 2)], ids=str)
def attend(request, cpu):
    """Gives a list, from f16 arrays."""
    kernel, parts = request.param
    device = ruled(cpu, "attention", kernel, parts=parts)
    return lambda *x, **options: cubedock.attention(*x, **options, device=device).ravel().tolist()


def test_hard_cases(attend):
    q, k, v = column(0, 0), column(0, 0, 0, 0), column(0, 6, 12, 18)
    mask = np.array([[True, True, False, False], [False] * 4])
    assert attend(q, k, v, mask=mask) == [3, 0]
    assert attend(q, k, v, mask=np.where(mask, 0, -math.inf)) == [3, 0]
    assert attend(q, k, v, causal=True) == [6, 9]
    assert attend(q, k, v, causal=True, kv_lengths=[1]) == [0, 0]
    assert attend(q, k, v, causal=True, window=2) == [9, 15]
    assert attend(q, k, v, window=2) == [12, 15]
    assert attend(q, k, v, causal=True, window=2**63) == [6, 9]
    assert attend(q, k, v, sinks=[0.0], causal=True, window=1) == [6, 9]
    assert attend(q, k, v, sinks=[-math.inf], mask=mask) == [3, 0]
    # The lowest number is a score like any other.
    assert attend(q, k, v, mask=np.finfo(np.float32).min) == [9, 9]


def test_scores_may_be_large_and_keep_rising(attend):
    k, v = column(*range(0, 20000, 100)), column(*range(200))
    assert attend(column(1000, -1000), k, v) == [199, 0]


def test_nan_counts_only_in_a_key_that_is_seen(attend):
    q, k, v = column(1, 1), column(0, 0, math.nan), column(2, 4, 8)
    assert np.array_equal(attend(q, k, v, causal=True), [3, math.nan], equal_nan=True)
    assert attend(q, k, v, mask=[0, 0, -math.inf]) == [3, 3]


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_value_counts_only_where_it_is_seen(attend, bad):
    q, k, v = column(1, 1), column(0, 0, 0), column(2, 4, bad)
    assert np.array_equal(attend(q, k, v, causal=True), [3, bad], equal_nan=True)
    assert attend(q, k, v, mask=[0, 0, -math.inf]) == [3, 3]
    assert attend(q, k, v, mask=False) == [0, 0]
    assert attend(q, k, column(bad, 4, 8), causal=True, window=1) == [4, 8]


def test_whole_tiles_may_be_hidden(attend):
    seen = np.arange(640) // 128 % 2 == 1
    k, v = column(*[0] * 640), column(*np.where(seen, 5, math.nan))
    assert attend(column(0), k, v, mask=seen) == [5]
    assert attend(column(0), k, v, window=128, kv_lengths=[512]) == [5]


def test_bad_lengths_are_clamped_and_bad_pages_hold_zeros(draw):
    q, k, v = Sizes(3, 1, 2, 1, 8, 8, 8).values(draw, "f32")
    operands = [draw.view(x, "f32") for x in (q, k, v)]
    lengths = draw.view([-(2**40), 9, 2**32 + 1], "i64")
    check(cubedock.attention(*operands, kv_lengths=lengths), "f32", q, k, v, kv_lengths=[0, 8, 8])
    table = draw.view([[0, 3], [1, -1], [2, 2**32]], "i64")
    k, v = (np.concatenate([x, 0 * x], 2) for x in (k, v))
    check(cubedock.attention(*operands, block_table=table), "f32", q, k, v)


def test_a_graph_reads_lengths_and_pages_at_each_replay(draw):
    draw = forced(draw, "decode", parts=4)
    stream = draw.device.default_stream
    q, k, v = Sizes(2, 1, 2, 2, 320, 8, 8).values(draw, "f32")
    table, *pools = paged(draw, 16, [320, 320], k, v)
    operands = [draw.view(x, "f32") for x in (q, *pools)]
    given = {"kv_lengths": draw.view([0, 0], "i64"), "block_table": draw.view(table, "i64")}
    out = draw.out("f32", q.shape)
    graph = draw.device.record(
        lambda _: cubedock.attention(*operands, causal=True, **given, out=out.tensor)
    )
    for lengths, order in [([1, 320], [0, 1]), ([177, 0], [1, 0]), ([33, 64], [1, 1])]:
        given["kv_lengths"][:] = stream.upload(np.array(lengths))
        given["block_table"][:] = stream.upload(table[order])
        stream.replay(graph)
        check(out.read(), "f32", q, k[order], v[order], causal=True, kv_lengths=lengths)


def test_a_long_cache(draw):
    """Lavapipe ends a unit's loops after 65,535 turns."""
    q, k, v = Sizes(1, 1, 1, 1, 600_000, 2, 2).values(draw, "f32")
    check(cubedock.attention(q, k, v, device=draw.device), "f32", q, k, v)


@pytest.mark.parametrize("shape", [(0, 2, 3, 8), (1, 0, 3, 8), (1, 2, 0, 8)])
def test_a_result_may_be_empty(cpu, shape):
    x = np.ones(shape, np.float32)
    assert cubedock.attention(x, x, x, device=cpu).shape == shape


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"q": ones(4, 3, 8)}, r"q has the shape \[4, 3, 8\]"),
        ({"k": np.ones((1, 2, 5, 8))}, "k is f64"),
        ({"v": ones(1, 2, 5, 264)}, "the size 264"),
        ({"v": ones(1, 2, 6, 8)}, "differ only in their last axis"),
        ({"q": ones(1, 4, 3, 16)}, "must have one size"),
        ({"q": ones(1, 3, 3, 8)}, "a multiple of those of k"),
        ({"q": ones(2, 4, 3, 8)}, "one batch"),
        ({"mask": ones(3, 4)}, "the mask"),
        ({"mask": [1, 1, 0, 0, 0]}, "must be bool or floats"),
        ({"sinks": ones(2)}, "a float for each head"),
        ({"kv_lengths": [1.0]}, "must be integers"),
        ({"kv_lengths": [1, 2]}, "kv_lengths"),
        ({"block_table": [0]}, "a row of integers"),
        ({"window": 0}, "window is a number from 1"),
        ({"window": -1}, "window is a number from 1"),
        ({"softcap": 0}, "softcap is 0"),
        ({"scale": math.nan}, "the scale is nan"),
        ({"out": ones(1, 4, 5, 8)}, "shape"),
    ],
)
def test_errors_name_their_cause(cpu, arguments, message):
    given = {"q": ones(1, 4, 3, 8), "k": ones(1, 2, 5, 8), "v": ones(1, 2, 5, 8)} | arguments
    with pytest.raises(cubedock.InvalidArgumentError, match=message):
        cubedock.attention(**given, device=cpu)


@pytest.mark.parametrize("option", ["window", "scale", "softcap"])
def test_an_option_that_is_no_number_is_named(cpu, option):
    x = ones(1, 1, 2, 8)
    with pytest.raises(TypeError, match=rf"{option} is an? \w+, not \(2, 0\)"):
        cubedock.attention(x, x, x, **{option: (2, 0)}, device=cpu)


@pytest.mark.large
def test_a_mask_of_2_gib(device):
    queries, keys = 16385, 131072
    positions = cubedock.arange(keys, device=device)
    mask = positions[:queries, None] == positions
    v = device.default_stream.upload(rounded(np.arange(keys) % 251, "f16").reshape(1, 1, -1, 1))
    k = cubedock.zeros(v.shape, dtype="f16", device=device)
    result = cubedock.attention(k[:, :, :queries], k, v, mask=mask)
    assert np.array_equal(read_part(result).ravel(), np.arange(queries) % 251)
