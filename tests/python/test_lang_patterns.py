"""Short expressions of integers give what NumPy gives.

A driver's compiler rewrites a few instructions at a time, and the generated programs of tests/lang
meet each such pattern too seldom. CUBEDOCK_TEST_DRAWS multiplies the number of kernels.
"""

import os
import random
import runpy

import numpy as np
import pytest

import cubedock
from cubedock import lang

KERNELS = int(os.environ.get("CUBEDOCK_TEST_DRAWS", "1"))
PATTERNS = 100

STEPS = ["{a} + {a}", "-{a}", "~{a}", "abs({a})", "{a} << {n}", "{a} >> {n}", "{c} - {a}"]
STEPS += [f"{{a}} {symbol} {{c}}" for symbol in ("+", "*", "&", "|", "^", "//", "%")]
STEPS += [f"{{a}} {symbol} b" for symbol in (*"+-*&|^%", "//")]
STEPS += [f"{name}({{a}}, {other})" for name in ("minimum", "maximum") for other in ("b", "{c}")]
STEPS += ["own({t}({a}))", "select({a} > {c}, b, {c})", "own({a} < {c})"]
TESTS = [f"{{a}} {symbol} {{{c}}}" for symbol in ("<", "<=", ">", "==") for c in "cz"]
ENDS = ["{a}", "{a}", *TESTS, *(f"select({test}, a, b)" for test in TESTS)]
NAMES = {"int8": "i8", "uint8": "u8", "int32": "i32", "uint32": "u32", "int64": "i64"}


def numbers(dtype):
    """Those near zero and near each power of two, the simplest ones several times."""
    limits = np.iinfo(dtype)
    powers = [1 << bits for bits in (2, 3, 7, 8, 15, 16, 30, 31, 32, 62, 63)]
    sizes = [0, 1, 2] * 5 + [power + offset for power in powers for offset in (-1, 0, 1)]
    return [x for size in sizes for x in (size, -size) if limits.min <= x <= limits.max]


def pattern(draw, dtype):
    bits, text = 8 * np.dtype(dtype).itemsize, "a"
    for form in [*draw.choices(STEPS, k=draw.randint(1, 3)), draw.choice(ENDS)]:
        count = draw.choice([1, 2, bits // 2, bits - 1, draw.randrange(bits)])
        constant = f"own({draw.choice(numbers(dtype))})"
        other = draw.choice(list(NAMES.values()))
        text = f"({form.format(a=text, c=constant, z='own(0)', n=count, t=other)})"
    return text


def by_numpy(text, a, b):
    casts = {name: lambda x, to=to: np.asarray(x).astype(to) for to, name in NAMES.items()}
    functions = {"minimum": np.minimum, "maximum": np.maximum, "select": np.where}
    with np.errstate(all="ignore"):
        return eval(text, casts | functions | {"own": casts[NAMES[a.dtype.name]], "a": a, "b": b})


@pytest.mark.parametrize("seed", range(KERNELS))
@pytest.mark.parametrize("dtype", ["int32", "int64", "uint32", "int8"])
def test_patterns(stream, tmp_path, dtype, seed):
    draw = random.Random(f"{dtype} {seed}")
    texts = [pattern(draw, dtype) for _ in range(PATTERNS)]
    # Each has operands of its own, since a compiler leaves alone what has several uses.
    lines = ["def patterns(y, x):", "    i, own = unit_pos(), x.dtype"]
    for at, text in enumerate(texts):
        lines += [f"    a, b = x[{at}, 0, i], x[{at}, 1, i]", f"    y[{at}, i] = i64({text})"]
    file = tmp_path / "patterns.py"
    file.write_text("\n".join(lines))
    names = {name: getattr(lang, name) for name in lang.__all__}
    kernel = lang.kernel(runpy.run_path(str(file), names)["patterns"], check_bounds=False)

    x = np.random.default_rng(seed).choice(np.array(numbers(dtype), dtype), (PATTERNS, 2, 256))
    y = cubedock.empty((PATTERNS, 256), dtype="i64", stream=stream)
    kernel(y, stream.upload(x), cube_size=256, stream=stream)
    wrong = [
        f"{text} of {a[at]} and {b[at]} is {got[at]}"
        for text, (a, b), got in zip(texts, x, y.numpy(), strict=True)
        for at in np.flatnonzero(got != by_numpy(text, a, b))[:1]
    ]
    assert not wrong, "\n".join(wrong)
