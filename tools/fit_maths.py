"""Fits the polynomials of the kernel language's maths, and writes them out with its constants.

    tools/dev run python tools/fit_maths.py > core/src/lang/maths/tables.hpp
    tools/dev run clang-format -i core/src/lang/maths/tables.hpp

Each polynomial is the shortest whose worst error, by Remez's exchange, is within its tolerance.
"""

import itertools
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal, getcontext

Function = Callable[[Decimal], Decimal]

getcontext().prec = 420  # 2/pi is needed to 1,200 bits
ONE, TWO = Decimal(1), Decimal(2)


def series(term: Decimal, ratio: Callable[[int], Decimal]) -> Decimal:
    """Adds up terms, of which number n is the one before it times `ratio(n)`."""
    total, n = term, 1
    while total + (term := term * ratio(n)) != total:
        total, n = total + term, n + 1
    return total


def sin(x: Decimal) -> Decimal:
    return series(x, lambda n: -x * x / (2 * n * (2 * n + 1)))


def cos(x: Decimal) -> Decimal:
    return series(ONE, lambda n: -x * x / (2 * n * (2 * n - 1)))


def atan(x: Decimal) -> Decimal:
    return series(x / (1 + x * x), lambda n: 2 * n * x * x / ((2 * n + 1) * (1 + x * x)))


def erf(x: Decimal) -> Decimal:
    return series(x, lambda n: 2 * x * x / (2 * n + 1)) * 2 / PI.sqrt() / (x * x).exp()


PI, LN2 = 4 * atan(ONE), TWO.ln()


def rounded(value: Decimal, bits: int) -> Decimal:
    unit = TWO ** (math.frexp(value)[1] - bits)
    return round(value / unit) * unit


def pieces(value: Decimal, *widths: int) -> list[Decimal]:
    """Numbers of so many bits, whose sum is nearest to the value."""
    found: list[Decimal] = []
    for bits in widths:
        found.append(rounded(value - sum(found), bits))
    return found


def solve(rows: list[list[Decimal]]) -> list[Decimal]:
    """The unknowns of linear equations, each of which ends with its right side."""
    for i in range(len(rows)):
        _, best = max((abs(rows[k][i]), k) for k in range(i, len(rows)))
        rows[i], rows[best] = rows[best], rows[i]
        pivot = [cell / rows[i][i] for cell in rows[i]]
        rows = [[a - row[i] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
        rows[i] = pivot
    return [row[-1] for row in rows]


@dataclass
class Point:
    x: Decimal
    value: Decimal
    weight: Decimal  # from an error in the value to the relative one of the function's result

    def error(self, coefficients: list[Decimal]) -> Decimal:
        total = Decimal(0)
        for coefficient in reversed(coefficients):
            total = total * self.x + coefficient
        return (total - self.value) * self.weight


def remez(points: list[Point], count: int) -> list[Decimal]:
    chosen = [points[i * (len(points) - 1) // count] for i in range(count + 1)]
    for _ in range(20):
        rows = [
            [*(point.x**k for k in range(count)), (-1) ** i / point.weight, point.value]
            for i, point in enumerate(chosen)
        ]
        coefficients = solve(rows)[:-1]
        errors = [(point.error(coefficients), point) for point in points]
        runs = itertools.groupby(errors, key=lambda pair: pair[0] > 0)
        peaks = [max(run, key=lambda pair: abs(pair[0])) for _, run in runs]
        while len(peaks) > count + 1:
            peaks.pop(0 if abs(peaks[0][0]) < abs(peaks[-1][0]) else -1)
        before, chosen = chosen, [point for _, point in peaks]
        if chosen == before:
            break
    return coefficients


def fit(
    digits: int,
    span: tuple[float, float],
    value: Function,
    weight: Callable[[Decimal, Decimal], Decimal],
    tolerance: float = 0.3,
) -> list[Decimal]:
    """`weight` takes x and the value there. The tolerance is in units of 2^-digits."""
    low, high = span
    steps = (math.sin(math.pi / 2 * (i + 0.5) / 400) ** 2 for i in range(400))
    values = ((x, value(x)) for x in (Decimal(low + (high - low) * step) for step in steps))
    points = [Point(x, y, abs(weight(x, y))) for x, y in values]
    for count in range(2, 40):
        coefficients = remez(points, count)
        if max(abs(point.error(coefficients)) for point in points) * 2**digits < tolerance:
            return [rounded(coefficient, digits) for coefficient in coefficients]
    sys.exit("no polynomial is close enough")


def tables(digits: int) -> Iterator[tuple[str, str, list[Decimal]]]:
    """The name, meaning and numbers of each table, for floats of so many binary digits."""
    is_f32 = digits == 24
    getcontext().prec = 420
    limb, limbs = (16, 14) if is_f32 else (32, 38)
    yield (
        "two_over_pi",
        "The digits of 2/pi from its whole part on, in base 2^16 or 2^32",
        [Decimal(int(2 / PI * 2 ** (limb * i)) % 2**limb) for i in range(limbs)],
    )
    getcontext().prec = 80
    short = 16 if is_f32 else 42
    yield "ln2", "The first piece times an exponent is exact.", pieces(LN2, short, digits)
    yield "log10_of_2", "The same", pieces(TWO.log10(), short, digits)
    yield (
        "quarter_turn",
        "pi/2. Each piece but the last, times a whole number below 2^16 or 2^24, is exact.",
        pieces(PI / 2, *([8] * 5 if is_f32 else [29] * 3), digits),
    )
    yield "half_pi_pair", "pi/2", pieces(PI / 2, digits, digits)
    yield "ln2_pair", "log(2)", pieces(LN2, digits, digits)
    yield "atanh_to_log2_pair", "2 / (3 log(2))", pieces(2 / (3 * LN2), digits, digits)

    def over_one(x: Decimal, p: Decimal) -> Decimal:
        return x / (1 + x * p)

    def over_x(x: Decimal, p: Decimal) -> Decimal:
        return x * x / (x + x * x * p)

    yield (
        "exp_series",
        "exp(x) = 1 + x P(x), up to |x| = log(2)",
        fit(digits, (-0.6932, 0.6932), lambda x: (x.exp() - 1) / x, over_one, 0.5),
    )
    yield (
        "exp2_series",
        "exp2(x) = 1 + x P(x), up to |x| = 1/2",
        fit(digits, (-0.5, 0.5), lambda x: (TWO**x - 1) / x, over_one),
    )
    yield (
        "expm1_series",
        "expm1(x) = x + x^2 P(x), up to |x| = log(2) / 2",
        fit(digits, (-0.3467, 0.3467), lambda x: (x.exp() - 1 - x) / x**2, over_x, 0.15),
    )
    yield (
        "log1p_series",
        "log1p(x) = x + x^2 P(x), for 1 + x from sqrt(1/2) to sqrt(2)",
        fit(digits, (-0.2929, 0.4143), lambda x: ((1 + x).ln() - x) / x**2, over_x, 0.6),
    )
    yield (
        "atanh_series",
        "3 atanh(x) = 3 x + x^3 + x^5 P(x^2), up to x = 0.172, with ten more bits",
        fit(
            digits,
            (0, 0.0295),
            lambda z: series(Decimal("0.6"), lambda n: z * (2 * n + 3) / (2 * n + 5)),
            lambda z, _: 1024 * z * z / 3,
        ),
    )
    yield (
        "cos_series",
        "cos(x) = 1 + x^2 P(x^2), up to x = 0.8",
        fit(digits, (0, 0.64), lambda z: (cos(z.sqrt()) - 1) / z, over_one),
    )

    def odd(name: str, limit: float, function: Function) -> tuple[str, str, list[Decimal]]:
        return (
            f"{name}_series",
            f"{name}(x) = x + x^3 P(x^2), up to x = {limit}",
            fit(digits, (0, limit**2), lambda z: (function(z.sqrt()) / z.sqrt() - 1) / z, over_one),
        )

    yield odd("sin", 0.8, sin)
    yield odd("tan", 0.8, lambda x: sin(x) / cos(x))
    yield odd("asin", 0.5, lambda x: atan(x / (1 - x * x).sqrt()))
    yield odd("atan", 1, atan)
    yield odd("sinh", 1, lambda x: (x.exp() - (-x).exp()) / 2)
    yield odd("tanh", 1, lambda x: 1 - 2 / ((2 * x).exp() + 1))
    yield (
        "tanh_tail",
        "tanh(x) = 1 + u P(u), where u = exp(-2 x), from x = 1",
        fit(digits, (0, 0.1354), lambda u: -2 / (1 + u), over_one, 0.5),
    )
    yield (
        "erf_series",
        "erf(x) = x + x P(x^2), up to x = 1",
        fit(digits, (0, 1), lambda z: erf(z.sqrt()) / z.sqrt() - 1, lambda _, p: 1 / (1 + p), 0.6),
    )
    yield (
        "erf_tail",
        "erf(1 + x) = 1 - exp2(P(x)), up to x = 3 or 5, where it rounds to 1",
        fit(
            digits,
            (0, 3 if is_f32 else 5),
            lambda x: (1 - erf(1 + x)).ln() / LN2,
            lambda _, p: LN2 * (TWO**p + TWO ** (3 - digits)),
            0.5,
        ),
    )


def main() -> None:
    print("// Written by tools/fit_maths.py. A polynomial starts with its constant term.")
    print("#pragma once\n\n#include <array>\n\nnamespace cubedock::lang::maths {\n")
    print("template <std::size_t Short, std::size_t Long>\nstruct Table {")
    print("  std::array<double, Short> f32;\n  std::array<double, Long> f64;\n};")
    for (name, meaning, short), (*_, long) in zip(list(tables(24)), tables(53), strict=True):
        f32 = ", ".join(f"{float(number):.9g}" for number in short)
        f64 = ", ".join(f"{float(number):.17g}" for number in long)
        print(f"\n/// {meaning}")
        print(f"inline constexpr Table<{len(short)}, {len(long)}> {name}{{{{{f32}}}, {{{f64}}}}};")
    print("\n}  // namespace cubedock::lang::maths")


if __name__ == "__main__":
    main()
