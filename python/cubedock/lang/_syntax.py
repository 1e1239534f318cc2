"""A function's syntax tree, and what can be seen in it."""

import ast
import contextlib
import functools
import inspect
import linecache
import os
import sys
import time
import warnings
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType

from .._errors import InvalidArgumentError

FunctionNode = ast.FunctionDef | ast.Lambda

UNSUPPORTED = {
    "AsyncFor": "`async for`",
    "AsyncFunctionDef": "`async def`",
    "AsyncWith": "`async with`",
    "Await": "`await`",
    "ClassDef": "`class`",
    "Global": "`global`",
    "Import": "`import`",
    "ImportFrom": "`import`",
    "Match": "`match`",
    "Try": "`try`",
    "TryStar": "`try`",
    "With": "`with`",
    "Yield": "`yield`",
    "YieldFrom": "`yield`",
}
"""By the names of their nodes."""

_COMPREHENSIONS = ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp
_LIBRARIES = sys.stdlib_module_names | {"cubedock", "numpy"}
_IMPORT_TIME = time.time()


def is_users(function: object) -> bool:
    """Whether it is a Python function that may have been written for kernels."""
    if not isinstance(function, FunctionType):
        return False
    return str(function.__globals__.get("__name__")).partition(".")[0] not in _LIBRARIES


def tree_of(function: FunctionType) -> FunctionNode | None:
    """None where there is no source."""
    code = function.__code__
    file = code.co_filename
    text = "".join(linecache.getlines(file, function.__globals__))
    if not text or _is_outdated(code, text):
        with contextlib.suppress(OSError):
            text = "".join(inspect.findsource(code)[0])  # It reads the file anew.
        if text and _is_outdated(code, text):
            raise InvalidArgumentError(
                f"{file}:{code.co_firstlineno}: the file has changed since Python read "
                f"{code.co_name} from it; reload its module"
            )
    nodes = _functions_in(text).get((code.co_name, code.co_firstlineno), [])
    if len(nodes) > 1:
        nodes = _innermost(code, nodes)
    return nodes[0] if len(nodes) == 1 else None


def _is_outdated(code: CodeType, text: str) -> bool:
    try:
        is_recent = os.stat(code.co_filename).st_mtime > _IMPORT_TIME - 1
    except OSError:
        return False
    # Test runners rewrite functions as they load them, and name their additions so.
    is_rewritten = any(not name.isidentifier() for name in code.co_names)
    return is_recent and not is_rewritten and code not in _codes_in(text)


@functools.lru_cache(maxsize=32)
def _codes_in(text: str) -> list[CodeType]:
    try:
        with warnings.catch_warnings(record=True):
            codes = [compile(text, "", "exec", dont_inherit=True)]
    except SyntaxError:
        return []
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return codes


@functools.lru_cache(maxsize=256)
def _functions_in(text: str) -> dict[tuple[str, int], list[FunctionNode]]:
    """By their names and first lines."""
    found: dict[tuple[str, int], list[FunctionNode]] = {}
    with contextlib.suppress(SyntaxError):
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.FunctionDef):
                line = min([node.lineno, *(x.lineno for x in node.decorator_list)])
                found.setdefault((node.name, line), []).append(node)
            elif isinstance(node, ast.Lambda):
                found.setdefault(("<lambda>", node.lineno), []).append(node)
    return found


def _innermost(code: CodeType, lambdas: list[FunctionNode]) -> list[FunctionNode]:
    """Of those on one line, the one that holds the code. Python 3.10 cannot tell."""
    places: Iterable[tuple[int, ...]] = getattr(code, "co_positions", list)()
    starts = [(line, column) for line, _, column, end in places if end]

    def holds_code(body: ast.expr) -> bool:
        first, last = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
        return any(first <= start < last for start in starts)

    holders = [x for x in lambdas if isinstance(x, ast.Lambda) and holds_code(x.body)]
    # The code that makes an inner lambda starts at its keyword, which is outside its body.
    return [max(holders, key=lambda x: x.col_offset)] if holders else lambdas


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Those below it that belong to its scope."""
    for child in ast.iter_child_nodes(node):
        yield child
        if isinstance(child, _COMPREHENSIONS):
            yield from (x.target for x in ast.walk(child) if isinstance(x, ast.NamedExpr))
        elif not isinstance(child, FunctionNode):
            yield from _own_nodes(child)


@functools.lru_cache(maxsize=4096)
def assigned_in(node: ast.AST) -> frozenset[str]:
    """For a function, its local names."""
    names, outer = set(), set()
    for child in _own_nodes(node):
        if isinstance(child, ast.Name) and not isinstance(child.ctx, ast.Load):
            names.add(child.id)
        elif isinstance(child, ast.FunctionDef):
            names.add(child.name)
        elif isinstance(child, ast.arg):
            names.add(child.arg)
        elif isinstance(child, ast.Nonlocal):
            outer.update(child.names)
    return frozenset(names - outer)


@functools.lru_cache(maxsize=4096)
def read_in(node: ast.AST) -> frozenset[str]:
    """With the names that `+=` and its like read."""
    names = [x for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Load)]
    targets = (x.target for x in ast.walk(node) if isinstance(x, ast.AugAssign))
    return frozenset(x.id for x in (*names, *targets) if isinstance(x, ast.Name))


@functools.lru_cache(maxsize=4096)
def is_supported(node: FunctionNode) -> bool:
    return "super" not in read_in(node) and not any(
        type(child).__name__ in UNSUPPORTED for child in ast.walk(node)
    )


def is_harmless(node: ast.AST) -> bool:
    """Whether an expression touches no memory, and so may be computed where Python would not."""
    if isinstance(node, ast.Subscript):
        is_shape = isinstance(node.value, ast.Attribute) and node.value.attr == "shape"
        return is_shape and is_harmless(node.value) and is_harmless(node.slice)
    if isinstance(node, (ast.Call, ast.NamedExpr, *_COMPREHENSIONS)):
        return False
    return all(map(is_harmless, ast.iter_child_nodes(node)))
