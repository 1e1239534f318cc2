"""A function gives the same results in a kernel as when Python itself runs it."""

import collections
import functools
import itertools
import math
import random
import runpy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cubedock
from cubedock import lang


@lang.kernel
def apply_to_pairs(results, a, b, function):
    i = lang.absolute_pos()
    if i < len(a):
        for at, result in enumerate(function(a[i], b[i])):
            results[i, at] = results.dtype(result)


def both_ways(stream, function, pairs, dtype):
    expected = np.array([function(a, b) for a, b in pairs], dtype)
    a, b = (stream.upload(np.array(column, dtype)) for column in zip(*pairs, strict=True))
    results = cubedock.zeros(expected.shape, dtype=dtype, stream=stream)
    cubes = -(-len(pairs) // 32)
    apply_to_pairs(results, a, b, function, cube_count=cubes, cube_size=32, stream=stream)
    return results.numpy(), expected


def operators(a, b):
    d = b or 5
    return (
        *divmod(a, d),
        a // 4,
        a % 4,
        -7 // d,
        a**3,
        a**0,
        2 ** abs(b),
        a ** abs(b),
        (a << 3 | b & 6) ^ ~b >> 1,
        min(a, b, 3),
        max([a, b]),
        int(a / d),
        round(a / 2),
        math.floor(a / 4),
        math.ceil(a / 4),
        sum(x > 0 for x in (a, b, 1)),
    )


def truths(a, b):
    return (
        a and b,
        a or b,
        a > 0 and b,
        not a,
        bool(a),
        isinstance(a, int) and not isinstance(a / 2, int),
        -2 < a <= b != 3,
        a in (1, b, -4),
        b not in range(3),
        any([a > 3, b > 3]),
        all((a, b)),
        a if a > b else b * 2 if b else -1,
        (c := a + b) > 0 and c * c,
    )


def loops(a, b):
    up = down = turns = 0
    for i in range(a, b):
        up += i
    for i in range(a, -8, -abs(b) - 1):
        if i % 3 == 0:
            continue
        down = 2 * down + i
    for i in range(b, a, a or 1):
        turns += i
    for i in reversed(range(a, 9, 2)):
        turns = 2 * turns + i
    n, steps = abs(a * b) + 1, 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
        if steps > 20:
            break
    else:
        steps = -steps
    for last in range(abs(a) + 1):  # noqa: B007
        a, b = b, a + b
    return up, down, turns, steps, last, a


def first_divisor(n):
    if n < 2:
        return 0
    for d in range(2, n):
        for times in range(n):
            if d * times == n:
                return d
    return n


def gcd(a, b):
    while True:
        if b == 0:
            return abs(a), True
        a, b = b, a % b


Span = collections.namedtuple("Span", "low high")


def ordered(a, b, *, margin=0):
    if a <= b:
        return Span(a - margin, b + margin)
    return Span(b, a)


class Scale:
    def __init__(self, factor):
        self.given = factor if factor < 5 else 5

    @property
    def factor(self):
        return self.given or 1

    def __call__(self, x):
        return self.factor * x if x > 0 else self.negative(x)

    def negative(self, x):
        return 0 if x < -3 else x


def helpers(a, b):
    calls = 0

    def counted(x):
        nonlocal calls
        calls += 1
        return x > 0

    def power(x, n):
        return 1 if n == 0 else x * power(x, n - 1)

    both, either = counted(a) and counted(b), counted(a) or counted(b)
    for _ in range(b):
        counted(a)
    span = functools.partial(ordered, margin=2)(a, b=b)
    largest = functools.reduce(lambda x, y: x if x > y else y, [a, b, 0])
    return (
        first_divisor(a * b),
        *gcd(a, b),
        both,
        either,
        calls,
        span.low,
        largest,
        power(a, 3),
        Scale(b)(a),
    )


def compile_time(a, b):
    size, powers = 1, []
    while size < 20:
        size *= 2
    for i in range(3):
        powers.append(10**i)
    terms = [a * p + b for p in powers if p != 10]
    first, *rest = terms
    names = {name: x for name, x in zip("xy", terms, strict=True)}
    found = -1
    for i in lang.unroll(size // 4):
        if i == a:
            continue
        if i > b:
            found = i
            break
        first += i
    else:
        found = 100
    return size, first, rest[0], names["y"], found, len(terms)


def lists_in_loops(a, b):
    weights, sums = (3, 5, 7), [0, 0]
    total = 0
    for row in range(2):
        for k in range(3):
            sums[row] += weights[k] * a + row * b
    for _ in range(abs(b)):
        for k in range(len(sums)):
            if k > a:
                break
            total += sums[k]
    return *sums, total


def long_loops(a, b):
    """They begin at compile time, and the device takes over."""
    total = n = 0
    for i in range(150):
        for j in range(150):
            total += i * j
    while n < 100:
        n += 7
    return total + a, n + b


def scoping(a, b):
    if a > 0:
        t, u = a, 1
    elif b > 0:
        t, u = b, 2
    else:
        t = u = 3
    for i in range(8):
        spare = i / 2
        if i == 0 or i == abs(a):
            kept = i + int(spare)
    for i in range(2):
        spare = (a, i)
        u += spare[1]
    return t, u, kept


@pytest.mark.parametrize(
    "function", [operators, truths, loops, helpers, compile_time, lists_in_loops, scoping]
)
def test_integers(stream, function):
    pairs = list(itertools.product(range(-7, 8), repeat=2))
    assert_array_equal(*both_ways(stream, function, pairs, np.int64))


@pytest.mark.parametrize(
    "holds",
    [
        lambda a: a + a > 0,
        lambda a: a * 4 < 5,
        lambda a: max(a << 3, 8) != 8,
    ],
)
def test_a_multiple_of_a_dividend_keeps_its_sign(stream, holds):
    def function(a, b):
        d = a
        if holds(a):
            a, b = b, a
        return a, b, d // (a or 3)

    pairs = list(itertools.product(range(-4, 4), repeat=2))
    assert_array_equal(*both_ways(stream, function, pairs, np.int64))


def test_long_loops_of_host_numbers(stream):
    assert_array_equal(*both_ways(stream, long_loops, [(1, 2)], np.int64))


def floats(a, b):
    total, scale = 0, 0.1 if a > b else 0.7
    for i in range(3):
        total += scale * a + i / 3
    return (
        total,
        a // b,
        a % b,
        a**2,
        abs(a) ** 0.3,
        b**-2,
        min(a, b),
        max(math.nan, a),
        max(a, math.nan),
        float(int(a)),
        math.sqrt(abs(round(a))),
        math.exp(a) + math.log(abs(b), 3) + math.tanh(b),
        math.atan2(a, b) + math.hypot(a, b, 1),
        math.copysign(math.fabs(a), b),
        math.isnan(a),
    )


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float64, 1e-13)])
def test_floats(stream, dtype, tolerance):
    pairs = np.random.default_rng(1).uniform(-4, 4, (64, 2)).astype(np.float32).tolist()
    assert_allclose(*both_ways(stream, floats, pairs, dtype), rtol=tolerance, atol=tolerance)


class Writer:
    """Writes random functions of two integers, whose values stay small."""

    NAMES = "a", "b", "c", "d"

    def __init__(self, seed):
        self.random, self.functions, self.loops = random.Random(seed), [], 0

    def pick(self, forms, **parts):
        """Each {part} of one of the forms is made anew."""
        head, *pieces = self.random.choice(forms).split("{")
        pairs = (piece.split("}") for piece in pieces)
        return head + "".join(str(parts[name]()) + text for name, text in pairs)

    def expression(self, depth=2):
        if depth == 0:
            return self.random.choice([*self.NAMES, f"({self.random.randint(-4, 4)})"])
        forms = ["{e}", "{e} + {e}", "{e} - {e}", "{e} * {e}", "{e} // ({e} or 3)", "{e} % 5"]
        forms += ["{e} if {c} else {e}", "{e} and {e}", "{e} or {e}", "min({e}, {e})"]
        forms += [f"{name}({{e}} % 9, {{e}} % 9)[1]" for name in self.functions[-1:] if depth == 1]
        inner = functools.partial(self.expression, depth - 1)
        return f"({self.pick(forms, e=inner, c=lambda: self.condition(depth - 1))})"

    def condition(self, depth=1):
        forms = ["{e} < {e}", "{e} == {e}", "{e} <= {e} < {e}", "not {e} % 3", "{e} > 0 and {e}"]
        return self.pick(forms, e=lambda: self.expression(depth))

    def block(self, depth, is_in_loop=False):
        lines = [
            x for _ in range(self.random.randint(1, 3)) for x in self.statement(depth, is_in_loop)
        ]
        if depth < 2 and self.random.random() < 0.3:
            lines += [
                self.random.choice(["return d, a, 1, c"] + ["break", "continue"] * is_in_loop)
            ]
        return ["    " + line for line in lines]

    def statement(self, depth, is_in_loop):
        parts = {"e": self.expression, "n": lambda: self.random.choice(self.NAMES)}
        kind = self.random.choice(["assign", "if", "if", "for", "while"]) if depth else "assign"
        if kind == "assign":
            forms = ["{n} = {e} % 19 - 9", "{n}, {n} = {n}, {e} % 7", "{n} += 1", "{n} = 2"]
            return [self.pick(forms, **parts)]
        if kind == "if":
            head = [f"if {self.condition()}:"]
        elif kind == "for":
            forms = ["range({n} % 4)", "range(3, {n} % 4 - 2, -2)", "lang.unroll(2)", "range(3)"]
            head = [self.pick([f"for {{n}} in {form}:" for form in forms], **parts)]
        else:
            self.loops += 1
            k = f"k{self.loops}"
            head = [f"{k} = 0", f"while {k} < 3 and ({self.condition(0)}):", f"    {k} += 1"]
        lines = head + self.block(depth - 1, is_in_loop or kind != "if")
        if self.random.random() < 0.4:
            lines += ["else:", *self.block(depth - 1, is_in_loop)]
        return lines

    def function(self, name, depth):
        lines = [f"def {name}(a, b):", "    c, d = 0, a - b", *self.block(depth)]
        self.functions.append(name)
        return "\n".join([*lines, "    return a, b, c, d\n"])


@pytest.mark.parametrize("seed", range(12))
def test_random_programs(stream, tmp_path, seed):
    writer, file = Writer(seed), tmp_path / "program.py"
    file.write_text(writer.function("helper", 1) + writer.function("main", 3))
    main = runpy.run_path(str(file), {"lang": lang})["main"]
    pairs = list(itertools.product(range(-4, 4), repeat=2))
    assert_array_equal(*both_ways(stream, main, pairs, np.int64), err_msg=file.read_text())
