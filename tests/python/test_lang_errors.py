"""A wrong kernel gets an error that names the user's file and line."""

import importlib.util
import linecache
import os
import re
import runpy
import textwrap

import numpy as np
import pytest

import cubedock
from cubedock import lang

HEAD = """import cubedock, math, numpy as np
from cubedock import lang
TABLE, SEEN = [1, 2], []
class Box: pass
def remember(x): yield SEEN.append(x)
def pick(i):
    if i > 0:
        return 1
@lang.kernel
def wrong(x, n):
    i = lang.unit_pos()
"""
HOST = "changes a \\w+ of the host under a run-time"
DIFFERS = "depending on what happens at run time"
NO_NUMBER = "is a tensor of rank 1, not a number"

# The line that is to be named ends in `#`.
CASES = {
    "x[i] = x[i] + i #": "cannot combine f32 and i64; cast the i64 with float",
    "x[i] = n[i] * 0.5 #": "cannot combine i32 and float; cast the i32 with float",
    "x[i] = len(x) * float(x[i]) #": "cast the i64 with float",
    "n[i] = i + n[i] #": "cast the i32 with lang.i64",
    "x[i] = x[i] * lang.f16(1) #": "cast the f16 with lang.f32",
    "n[i] = 0.5 #": "0.5 is no i32: .* without a cast",
    "x[i] = lang.f16(x[i]) + 1e-8 #": "1e-08 is no f16: it would underflow",
    "x[i] = lang.f16(x[i]) + 1e8 #": "is no f16: it is out of range",
    "x[i] = (1 +\n  x[i] * n[i]) #": "cannot combine f32 and i32",
    "n[i] = x[i] #": "f32 does not become i32 without a cast",
    "n[i] = 2**40 #": "1099511627776 is no i32",
    "n[i] = 2**70 #": "is no i64",
    "t: lang.i32 = 0\nt = x[i] #": "f32 does not become i32",
    "n[i] = round(x[i]) #": "may not fit in i32; cast it with lang.i32",
    "n[i] = int(n[i]) * n[i] #": "may not fit in i32",
    "t: lang.i8 = int(n[i]) #": "may not fit in i8",
    "lang.atomic_add(n[0], int(x[i])) #": "may not fit in i32",
    "t = 0\nfor k in range(i):\n  n[k] = t #\n  t += 1": "may not fit in i32",
    "x = x[i] * 2 #": r"`x` is a tensor.* x\[i\] = ",
    "def put(y): y = 1 #\nput(x)": "`y` is a tensor",
    "x[i] = np.ones((2, 4))[0, i] #": "pass an array as an argument",
    "x[i] = np.exp(x[i]) #": "use lang.exp",
    "x[i] = np.where(x[i] > 0, x[i], 0) #": "numpy.where cannot .* lang.select",
    "x[i] = np.clip(x[i], 0, 1) #": "use lang.minimum and lang.maximum",
    "x[i] = np.sum(x) #": "use a `for` loop",
    "x[i] = cubedock.exp(x[i]) #": "cubedock.exp cannot .* use lang.exp",
    "x[i] = cubedock.sum(x) #": "use a `for` loop",
    "if x: pass #": "`x` is a tensor of rank 1, not a number",
    "t = lang.shared('f32', ())\nt += 1 #": r"`t` is a tensor.* t\[\(\)\]",
    "t = not x #": NO_NUMBER,
    "t = n or x #": NO_NUMBER,
    "t = x != 0 #": NO_NUMBER,
    "t = x[i] == x #": NO_NUMBER,
    "t = x == n #": NO_NUMBER,
    "t = x == [0, 0, 0, 0] #": NO_NUMBER,
    "t = x in (0, 1) #": NO_NUMBER,
    "t = 0 in [x] #": NO_NUMBER,
    "t = any([x]) #": NO_NUMBER,
    "x[i] = 2 * x #": NO_NUMBER,
    "x[i] = n #": NO_NUMBER,
    "while lang.local(lang.f32, 1): pass #": NO_NUMBER,
    "t = x in {0, 1} #": "unhashable",
    "t = x is n #": "whether two parameters were given one array",
    "if lang.Tile(0): pass #": "a tile is no number",
    "t = lang.Tile(0) == 0 #": "a tile is no number",
    "if range(i): pass #": "a range is no number",
    "t = range(i) == range(3) #": "a range is no number",
    "if x.vector(2)[0]: pass #": "a vector is neither true nor false",
    "t = x.vector(2)[0] == (0, 0) #": "cannot take a tuple; use lang.vector",
    "t = x[i] != np.array(0) #": "cannot take a ndarray",
    "x[i] = x[0][i] #": "this is a number, not a tensor",
    "lang.Tile(x[0], (0, 0)) #": "loaded from a tensor",
    "t = x.shape[1] #": "a tensor of rank 1 has no axis 1",
    "t = x.strides[-2] #": "a tensor of rank 1 has no axis -2",
    "h, w = n #": "or unpack it.* tuple .* becomes a tensor",
    "x[i] = sum(x[j] for j in range(len(x))) #": "write a plain `for`",
    "x[i] = x.vector(2)[0][i] #": "a vector of 2 is indexed at compile time",
    "t = [0, 0]\nt[i] = 1 #": "a list is indexed at compile time",
    "if i == 0: x[0] = lang.cube_sum(x[i]) #": "units of a cube must reach",
    "x[i, i] = 1 #": "rank 1",
    "x[1:] = 1 #": "one integer for each axis",
    "x[i] = 'a' #": "expected a number, not a str",
    "x[i] = TABLE[i] #": "known only when the kernel runs; use a lang.local array",
    "x[i] = y #": "`y` is not defined",
    "x[i] = TABLE #\nTABLE = 1": "`TABLE` is used before it has a value",
    "x[i] = 1 // 0 #": "ZeroDivisionError",
    "x[i] = math.gamma(x[i]) #": "known only when the kernel runs",
    "s = lang.shared(lang.f32, 2**28) #": "shared memory",
    "s = lang.shared(lang.f32, len(x)) #": "must be known",
    "if i < 3:\n  lang.barrier() #": "barrier|unit",
    "lang.atomic_add(i, 1) #": "takes one element of a tensor",
    "for v in x: pass #": "cannot iterate over a tensor",
    "for k in lang.unroll(len(x)): pass #": "known only when the kernel runs",
    "for k in lang.unroll(10**12): pass #": "has over 65536 turns",
    "for k in range(0, i, 0): pass #": "step cannot be 0",
    "return i #": "returns nothing",
    "print(f'{x[i]:.2f}') #": "no format",
    "assert i < 3 #": "only what is known at compile time",
    "assert x.dtype == 'f16', f'not {x.dtype}' #": "AssertionError: not f32",
    "if i > 0:\n  raise ValueError('no') #": "cannot raise at run time",
    "x[i] = 1 if (i > 0) is True else 2 #": "use ==",
    "try: pass #\nfinally: pass": "cannot use Python's `try`",
    "with x: pass #": "cannot use Python's `with`",
    "import os #": "cannot use Python's `import`",
    "global y #": "cannot use Python's `global`",
    "def f(k): return f(k - 1) if k else 0 #\nf(i)": "recursion must end at compile time",
    "def f(k): return f(k - 1) + f(k - 2) if k > 0 else 1 #\nf(i)": "recursion must end",
    "a, b = lang.local('f32', 2), lang.local('f32', 2)\nfor k in range(i):\n  a, b = b, a #": (
        f"`b` is one tensor or another, {DIFFERS}. .* switch the index"
    ),
    "t = x[i]\nif i: t = n[i]\nx[i] = t #": f"`t` is f32 or i32, {DIFFERS}",
    "t = n[i]\nfor k in range(i):\n  u = t #\n  t = x[i]": f"`t` is i32 or f32, {DIFFERS}",
    "t = 'a'\nwhile x[i]: t = 'b'\nprint(t) #": f"'a' or 'b', {DIFFERS}",
    "t = x if i else n #": DIFFERS,
    "if i: s = lang.local(lang.f32, 2)\nx[i] = s[0] #": "under a condition or in a loop",
    "t = []\nif i:\n  t.append(1) #": HOST,
    "t = [0]\nfor k in range(i):\n  t[0] += x[k] #": HOST,
    "t = [0]\nfor k in range(2):\n  if x[k]: t[0] += 1 #": HOST,
    "t = [0]\nfor k in range(99):\n  for j in range(99): t[0] += x[k] #": HOST,
    "t = u = []\nif i:\n  t += [1] #": HOST,
    "t = {'a': [1]}\nwhile i:\n  t['a'].pop() #": HOST,
    "t = Box()\nif i:\n  t.a = 1 #": HOST,
    "t = Box()\ni > 0 and setattr(t, 'a', 1) #": HOST,
    "if i:\n  Box.a = 1 #": HOST,
    "if i:\n  TABLE.sort(reverse=True) #": HOST,
    "t = iter(TABLE)\nfor k in range(i):\n  x[k] = next(t) #": HOST,
    "t = []\nfor k in lang.unroll(2):\n  if i == k: break\n  t.append(k) #": HOST,
    "t = []\nif i:\n  for _ in map(t.append, TABLE): pass #": HOST,
    "if i:\n  x[i] = len([*remember(1)]) #": HOST,
}


@pytest.fixture
def define(tmp_path):
    """Runs a file of this text, and gives its names."""

    def run(text):
        (file := tmp_path / "mine.py").write_text(textwrap.dedent(text))
        return runpy.run_path(str(file))

    return run


def launch(kernel, cpu):
    x, n = np.zeros(4, np.float32), np.zeros(4, np.int32)
    kernel(x, n, cube_size=32, device=cpu)


@pytest.mark.parametrize("body", CASES)
def test_the_line_is_named(cpu, define, body):
    text = HEAD + textwrap.indent(body, "    ")
    line = text[: text.index("#")].count("\n") + 1
    with pytest.raises(cubedock.Error, match=rf"^\S*mine\.py:{line}: .*({CASES[body]})"):
        launch(define(text)["wrong"], cpu)


def test_an_error_in_a_helper_names_its_caller_too(cpu, define):
    with pytest.raises(cubedock.InvalidArgumentError) as error:
        launch(define(HEAD + "    x[i] = pick(i)")["wrong"], cpu)
    pattern = (
        r"\S*mine\.py:6: .* result is 1 or None, .*\n    def pick.*\n  called from \S*mine.py:12"
    )
    assert re.fullmatch(pattern, str(error.value))


@pytest.mark.parametrize(
    ("function", "saying"),
    [
        ("def f(*x): pass", "must name each of its parameters"),
        ("def f(stream): pass", "has a parameter `stream`"),
        ("def f(x): yield", "cannot use Python's `yield`"),
        ("def f(x: 'lnag.f32'): pass", "has an unknown annotation, lnag.f32"),
    ],
)
def test_a_function_that_cannot_be_a_kernel(define, function, saying):
    with pytest.raises(cubedock.Error, match=f"mine.py:2: the kernel f {saying}"):
        define(f"from cubedock import lang\n@lang.kernel\n{function}")


@pytest.mark.parametrize(
    "use", ["x[0] = n[i]", "x[0] = n[0]", "n[i] = 1", "n[0, 0]", "len(n)", "n.shape", "max(n)"]
)
def test_a_number_is_not_taken_for_a_tensor(cpu, define, use):
    with pytest.raises(cubedock.Error, match=r"mine\.py:12: `n` is a number, not a tensor"):
        define(f"{HEAD}    {use}")["wrong"](np.zeros(4, np.float32), 3.0, device=cpu)


@pytest.mark.parametrize(
    ("argument", "error", "saying"),
    [
        (2**70, cubedock.InvalidArgumentError, f" is {2**70}, which is no i64"),
        ({}, TypeError, " is a dict, not an array or a number"),
        (np.zeros(2, np.int16), cubedock.UnsupportedError, ": an array of int16"),
        (np.ma.masked_all(2), cubedock.UnsupportedError, ": this MaskedArray"),
        ([[1], [1, 2]], cubedock.InvalidArgumentError, ": "),
    ],
)
def test_a_wrong_argument_is_named(cpu, define, argument, error, saying):
    with pytest.raises(error, match=rf"^cannot launch wrong: argument 2 \(n\){saying}"):
        define(HEAD)["wrong"](np.zeros(4, np.float32), argument, device=cpu)


def test_a_count_that_is_a_float_is_named(cpu):
    with pytest.raises(TypeError, match=r"cube_count takes integers, not 1\.0"):
        lang.kernel(lambda: None)(cube_count=4 / 4, device=cpu)


def test_a_value_is_of_no_use_outside_its_kernel(cpu):
    kept = []
    launch(lang.kernel(lambda x, n: kept.append(x[0])), cpu)
    for use in lang.unit_pos, lambda: lang.f32(1), lambda: kept[0] + 1:
        with pytest.raises(cubedock.InvalidArgumentError, match="only inside a kernel"):
            use()
    with pytest.raises(cubedock.InvalidArgumentError, match="while another kernel was traced"):
        launch(lang.kernel(lambda x, n: print(kept[0])), cpu)


CELL = "def fill(x, n):\n    if lang.unit_pos() == 1:\n        x[1] = 5\n"


def test_a_kernel_needs_its_source_which_a_notebook_keeps_in_linecache(cpu, monkeypatch):
    name, names = "<ipython-input-1-0f3a>", {"lang": lang}
    exec(compile(CELL, name, "exec"), names)
    with pytest.raises(cubedock.UnsupportedError, match=f"{name}:1: the kernel fill has no source"):
        lang.kernel(names["fill"])
    monkeypatch.setitem(linecache.cache, name, (len(CELL), None, CELL.splitlines(True), name))
    lang.kernel(names["fill"])(x := np.zeros(2, np.float32), 0, cube_size=2, device=cpu)
    assert x.tolist() == [0, 5]


def test_a_helper_with_no_source_is_run_by_python(cpu):
    twice, positive = eval("lambda v: 2 * v"), eval("lambda v: v if v > 0 else 0")

    @lang.kernel
    def change(x, function):
        x[0] = function(x[0])

    change(x := np.float32([3]), twice, device=cpu)
    assert x == 6
    with pytest.raises(cubedock.InvalidArgumentError, match="known only when the kernel runs"):
        change(x, positive, device=cpu)


def test_a_file_that_changed_is_not_taken_for_the_old_one(cpu, tmp_path):
    def load(number):
        file.write_text(f"def fill(x):\n    x[0] = {number}\n")
        os.utime(file, (file.stat().st_atime, file.stat().st_mtime + number))
        spec = importlib.util.spec_from_file_location("edited", file)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module.fill

    file, x = tmp_path / "edited.py", np.zeros(1, np.float32)
    first, second = lang.kernel(load(10)), load(20)
    third = lang.kernel(load(30))
    for kernel, number in (first, 10), (third, 30):
        kernel(x, device=cpu)
        assert x == number
    with pytest.raises(cubedock.InvalidArgumentError, match=r"edited\.py:1: the file has changed"):
        lang.kernel(second)
