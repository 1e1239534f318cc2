"""The cuda plugin's own kernels for attention. Each is forced, so none can decline unnoticed."""

import math

import numpy as np
import pytest
from attending import AlignedDraw, Sizes, check, check_drawn, forced, reference
from support import draws, read

import cubedock

NARROW_TYPES = ("f16", "bf16")


@pytest.fixture(params=["mma", "wgmma"])
def kernel(request):
    return request.param


@pytest.fixture
def aligned(draw, kernel):
    """Draws for a device on which the kernel is forced."""
    if draw.device.backend != "cuda":
        pytest.skip("these kernels are the cuda plugin's")
    try:
        return forced(AlignedDraw(draw.device, draw.random), kernel)
    except cubedock.InvalidArgumentError:
        pytest.skip(f"the card is too old for {kernel}")


def draw_sizes(draw):
    sizes = (8, 24, 64, 64, 72, 96, 128, 128, 192, 256)
    size = draw.choice(sizes)
    return Sizes(
        *(draw.choice(among) for among in ((1, 1, 2, 3), (1, 2), (1, 1, 2, 3, 4, 7, 20))),
        draw.choice((1, 1, 2, 5, 16, 17, 50, 140)),
        draw.choice((1, 7, 33, 128, 150, 290, 700)),
        size,
        draw.choice(sizes) if draw.chance(0.3) else size,
    )


def draw_params(draw, kernel, sizes):
    params = {"parts": draw.choice((1, 1, 2, 3, 8, 24))}
    if kernel == "wgmma":
        return params | {"rows": draw.choice((64, 128))}
    if draw.chance(0.4):
        return params | {"rows": 128}
    return params | {"rows": 16 if max(sizes.size, sizes.value_size) <= 128 else 32}


def test_any_options(aligned, kernel):
    for _ in draws(40):
        sizes, dtype = draw_sizes(aligned), aligned.choice(NARROW_TYPES)
        params = draw_params(aligned, kernel, sizes)
        print(params)
        query_type = aligned.choice((dtype, dtype, "f32"))
        check_drawn(forced(aligned, kernel, **params), sizes, query_type, dtype)


@pytest.mark.parametrize("size", [64, 80, 128, 256])
def test_more_jobs_than_multiprocessors(aligned, size):
    """Some sequences are empty, and the others end anywhere."""
    q, k, v = Sizes(50, 2, 2, 130, 200, size, size).values(aligned, "bf16")
    lengths = np.maximum(aligned.random.integers(-40, 201, 50), 0)
    operands = [aligned.view(x, "bf16") for x in (q, k, v)]
    results = [cubedock.attention(*operands, causal=True, kv_lengths=lengths) for _ in range(12)]
    check(results[0], "bf16", q, k, v, causal=True, kv_lengths=lengths)
    assert len({read(result).tobytes() for result in results}) == 1


def test_hard_cases(aligned):
    def attend(*columns, **options):
        heads = [np.outer(x, np.eye(8)[0]).reshape(1, 1, -1, 8) for x in columns]
        heads = [aligned.view(np.nan_to_num(x, nan=np.nan), "f16") for x in heads]
        return read(cubedock.attention(*heads, scale=1, **options))[0, 0, :, 0].tolist()

    q, k, v = [0, 0], [0, 0, 0, 0], [0, 6, 12, 18]
    mask = np.array([[True, True, False, False], [False] * 4])
    assert attend(q, k, v, mask=mask) == [3, 0]
    assert attend(q, k, v, causal=True) == [6, 9]
    assert attend(q, k, v, causal=True, kv_lengths=[1]) == [0, 0]
    assert attend(q, k, v, causal=True, window=2**63) == [6, 9]
    assert attend(q, k, v, sinks=np.float32([-math.inf]), mask=mask) == [3, 0]
    assert attend(q, k, v, mask=np.full(4, np.finfo(np.float32).min)) == [9, 9]
    assert attend([60000, -60000], range(0, 60000, 200), range(300)) == [299, 0]
    hides_last = np.float32([0, 0, -math.inf])
    assert attend([1, 1], [0, 0, math.nan], [2, 4, math.nan], mask=hides_last) == [3, 3]


@pytest.mark.parametrize("dtype", NARROW_TYPES)
def test_the_error_is_at_most_twice_pytorchs(aligned, torch, dtype):
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no CUDA")
    their_type = {"f16": torch.float16, "bf16": torch.bfloat16}[dtype]
    backends = torch.nn.attention.SDPBackend
    for queries, keys, size in [(1, 5000, 128), (700, 700, 64), (300, 300, 256)]:
        q, k, v = Sizes(1, 2, 2, queries, keys, size, size).values(aligned, dtype)
        right, _ = reference(q, k, v, causal=True)
        ours = cubedock.attention(*(aligned.view(x, dtype) for x in (q, k, v)), causal=True)
        with torch.nn.attention.sdpa_kernel(backends.FLASH_ATTENTION):
            theirs = torch.nn.functional.scaled_dot_product_attention(
                *(torch.from_numpy(x).to("cuda", their_type) for x in (q, k, v)),
                is_causal=queries > 1,
                enable_gqa=True,
            )
        errors = [np.linalg.norm(x - right) for x in (read(ours), theirs.double().cpu().numpy())]
        print(dtype, queries, keys, size, errors[0] / errors[1])
        assert errors[0] <= 2 * errors[1]
