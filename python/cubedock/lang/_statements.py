"""Statements.

The core can leave a run-time loop and the kernel. Any other jump sets a flag, which is a name like
any other, and what follows it is traced under the condition that the flag is not set.
"""

import ast
import contextlib
import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import BuiltinFunctionType
from typing import Any

from .. import _native
from .._errors import InvalidArgumentError, UnsupportedError
from ._builtins import Range, unrolled
from ._expressions import Expressions, unsupported
from ._flow import Body, Loop
from ._host import MISSING
from ._kinds import common_fits
from ._memory import Tensor
from ._parameters import dtype_in
from ._syntax import assigned_in, read_in
from ._trace import current
from ._values import Value, native, unify
from ._watch import CONTAINERS

FLAGS = "$return", "$break", "$continue"
_MOST_TURNS_UNASKED = 1024


def _is_host_data(x: Any) -> bool:
    if isinstance(x, CONTAINERS):
        return all(map(_is_host_data, x.items() if isinstance(x, Mapping) else x))
    if isinstance(x, BuiltinFunctionType | type):
        return x.__module__ in ("builtins", "math") and x is not print
    return x is MISSING or x is None or x is math or isinstance(x, int | float | str | range)


class Statements(Expressions):
    _host_turns = 10_000
    """That remain for loops which need nothing of the device. It is quicker, and takes the rest."""

    def block(self, statements: Sequence[ast.stmt]) -> None:
        for at, node in enumerate(statements):
            if self.is_dead:
                return
            if any(self.names[flag] is not False for flag in FLAGS):
                self._unless_stopped(node, functools.partial(self.block, statements[at:]))
                return
            self.go_to(node.lineno)
            if isinstance(node, ast.If) and self._sets_flag(node.body[-1]):
                # What follows is the other branch, which needs no test of the flag.
                self._If(node, statements[at + 1 :])
                return
            if (method := getattr(self, f"_{type(node).__name__}", None)) is None:
                raise unsupported(node)
            method(node)

    def _unless_stopped(self, site: ast.AST, body: Body) -> None:
        flag = next((flag for flag in FLAGS if self.names[flag] is not False), None)
        if flag is None:
            body()
            return

        def go_on() -> None:
            self.names[flag] = False
            self._unless_stopped(site, body)

        self.branch((site, flag), self.names[flag], lambda: self._set_flag(flag), go_on)

    def _set_flag(self, flag: str) -> None:
        self.names[flag] = True
        if flag == "$return" and not self.frame.scope.is_captured:
            # The names no longer matter on this path, and so take the other paths' types.
            for name in self.frame.scope.declared:
                self.names.pop(name, None)

    def _sets_flag(self, node: ast.stmt) -> bool:
        if isinstance(node, ast.Return):
            return len(self.frames) > 1 and self._run_time_loop() is None
        return isinstance(node, ast.Break | ast.Continue) and self.frame.loops[-1].join is None

    def _run_time_loop(self) -> Loop | None:
        return next((loop for loop in reversed(self.frame.loops) if loop.join), None)

    def _jump(self, loop: Loop, jump: Body) -> None:
        assert loop.join is not None
        loop.join.arrive()
        jump()
        self.is_dead = True

    def _Return(self, node: ast.Return) -> None:
        result = node.value and self.evaluate(node.value)
        if len(self.frames) > 1:
            self.names["$result"] = result
            self._leave_function()
        elif result is not None:
            raise InvalidArgumentError("a kernel returns nothing; store its results to a tensor")
        else:
            _native.leave()
            self.is_dead = True

    def _leave_function(self) -> None:
        self._set_flag("$return")
        if loop := self._run_time_loop():
            self._jump(loop, _native.break_loop)

    def _Break(self, node: ast.Break) -> None:
        loop = self.frame.loops[-1]
        if loop.node.orelse:
            self.names[f"$else{loop.node.lineno}"] = False
        self._leave_loop(loop)

    def _leave_loop(self, loop: Loop) -> None:
        loop.ends_only_by_return = False
        if loop.join:
            self._jump(loop, _native.break_loop)
        else:
            self._set_flag("$break")

    def _Continue(self, node: ast.Continue) -> None:
        if (loop := self.frame.loops[-1]).join:
            self._jump(loop, _native.continue_loop)
        else:
            self._set_flag("$continue")

    def _If(self, node: ast.If, rest: Sequence[ast.stmt] = ()) -> None:
        others = [*node.orelse, *rest]
        otherwise = functools.partial(self.block, others) if others else None
        self.branch(node, self.test(node.test), lambda: self.block(node.body), otherwise)

    def _For(self, node: ast.For) -> None:
        items = self.evaluate(node.iter)

        def turn(item: Any) -> None:
            self.assign(node.target, item)
            self.block(node.body)

        def host_turns() -> Iterator[int]:
            nonlocal items
            while items and not items[self._host_turns :]:
                self._host_turns -= 1
                yield items[0]
                items = items[1:]

        with self._with_else(node):
            is_short = isinstance(items, range) and not items[_MOST_TURNS_UNASKED:]
            turns = len(items) if is_short else None
            must_unroll = is_short and node in current().guesses.unrolled
            if must_unroll or not isinstance(items, range | Range):
                self._unroll(Loop(node, turns=turns), self.iterate(items), turn)
                return
            if isinstance(items, range) and self._is_for_host(node):
                has_jumped = self._unroll(Loop(node), host_turns(), turn)
                if has_jumped or not items:
                    return
            bounds, is_plain = unify((items.start, items.stop))
            start = functools.partial(_native.for_range, [*bounds, native(items.step)])
            fits = common_fits(items.start, items.stop)
            self._repeat(Loop(node, turns=turns), start, lambda i: turn(Value(i, is_plain, fits)))

    def _While(self, node: ast.While) -> None:
        loop, has_ended = Loop(node, ends_only_by_return=True), False

        def host_turns() -> Iterator[None]:
            nonlocal has_ended
            while self._host_turns > 0 and not (has_ended := not self.test(node.test)):
                self._host_turns -= 1
                yield

        def turn() -> None:
            leave = functools.partial(self._leave_loop, loop)
            self.branch(node.test, self.test(node.test), lambda: None, leave)
            self.block(node.body)

        with self._with_else(node):
            if self._is_for_host(node):
                has_jumped = self._unroll(Loop(node), host_turns(), lambda _: self.block(node.body))
                if has_jumped or has_ended:
                    return
            self._repeat(loop, _native.loop, turn)

    def unroll_more(self) -> None:
        """Starts again, to unroll the innermost short loop that is open, if there is one."""
        turns = 1
        for loop in reversed([loop for frame in self.frames for loop in frame.loops]):
            turns *= loop.turns or 1
            if loop.join and loop.turns is not None and turns <= _MOST_TURNS_UNASKED:
                current().need_unrolled(loop.node)

    def _is_for_host(self, node: ast.For | ast.While) -> bool:
        """Whether a loop names nothing but Python's numbers, their containers and its builtins."""
        if isinstance(node, ast.While):
            names = read_in(node)
        else:
            names = frozenset().union(*map(read_in, node.body))
            names -= {node.target.id} if isinstance(node.target, ast.Name) else set()
        return all(_is_host_data(self.find(name)) for name in names)

    @contextlib.contextmanager
    def _with_else(self, node: ast.For | ast.While) -> Iterator[None]:
        name = f"$else{node.lineno}"
        if node.orelse:
            self.names[name] = True
        yield
        if node.orelse and not self.is_dead:
            is_whole, body = self.names.pop(name), functools.partial(self.block, node.orelse)
            self._unless_stopped(node, lambda: self.branch(node.orelse[0], is_whole, body))

    def _unroll(self, loop: Loop, items: Iterable[Any], turn: Callable[[Any], None]) -> bool:
        """Gives whether every unit has left the loop by a jump."""
        node, has_jumped = loop.node, False
        self.frame.loops.append(loop)
        for item in unrolled(items):
            self.host.note(item)
            self._unless_stopped(node, functools.partial(turn, item))
            self.names["$continue"] = False
            self.go_to(node.lineno)
            if has_jumped := self.is_dead or any(self.names[flag] is True for flag in FLAGS):
                break
        self.names["$break"] = False
        self.frame.loops.pop()
        return has_jumped

    def _repeat(
        self, loop: Loop, start: Callable[[Callable[..., None]], None], turn: Callable[..., None]
    ) -> None:
        loop.join = join = self.join(loop.node, assigned_in(loop.node))
        join.arrive()

        def body(*index: Any) -> None:
            join.begin_turn()
            self.names["$return"] = False
            self.trace_path(join, lambda: turn(*index))
            self.go_to(loop.node.lineno)

        self.frame.loops.append(loop)
        start(body)
        self.frame.loops.pop()
        join.finish()
        returned = self.names["$return"]
        if returned is not False and loop.ends_only_by_return:
            self._leave_function()
        elif returned is not False and self._run_time_loop():
            self.branch((loop.node, "return"), returned, self._leave_function)
            self.names["$return"] = False

    def _Assign(self, node: ast.Assign) -> None:
        value = self.evaluate(node.value)
        for target in node.targets:
            self.assign(target, value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if isinstance(node.target, ast.Name) and (dtype := self.annotated(node.annotation)):
            self.scope_of(node.target.id).dtypes[node.target.id] = dtype
        if node.value:
            self.assign(node.target, self.evaluate(node.value))

    def annotated(self, node: ast.expr | None) -> Any:
        """The type that an annotation fixes, if any. Others may name what does not exist."""
        if node is None or any(self.find(name) is MISSING for name in read_in(node)):
            return None
        is_simple = isinstance(node, ast.Name | ast.Attribute | ast.Constant)
        return dtype_in(self.evaluate(node)) if is_simple else None

    def _AugAssign(self, node: ast.AugAssign) -> None:
        def changed(old: Any) -> Any:
            if isinstance(old, Tensor) and not old.ndim:  # NumPy would write to it.
                name = ast.unparse(node.target)
                raise InvalidArgumentError(
                    f"`{name}` is a tensor; change its element as {name}[()], or start from a copy"
                    " of that element"
                )
            return self.operate(node.op, old, self.evaluate(node.value), in_place=True)

        target = node.target
        if isinstance(target, ast.Name):
            self.bind(target.id, changed(self.look_up(target.id)))
        elif isinstance(target, ast.Subscript):
            holder, index = self.evaluate(target.value), self.evaluate(target.slice)
            self.store(holder, index, operator.setitem, changed(self.item(holder, index)))
        else:
            holder = self.evaluate(target.value)
            self.store(holder, target.attr, setattr, changed(self.attribute(holder, target.attr)))

    def _Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Name):
                del self.scope_of(target.id).names[target.id]
            elif isinstance(target, ast.Subscript):
                self.store(
                    self.evaluate(target.value), self.evaluate(target.slice), operator.delitem
                )
            else:
                raise unsupported(node)

    def _FunctionDef(self, node: ast.FunctionDef) -> None:
        decorators = list(map(self.evaluate, node.decorator_list))
        function = self.define(node)
        for decorator in reversed(decorators):
            function = self.call(decorator, [function], {})
        self.bind(node.name, function)

    def _Assert(self, node: ast.Assert) -> None:
        holds = self.test(node.test)
        if isinstance(holds, Value):
            raise UnsupportedError("a kernel can assert only what is known at compile time")
        if not holds:
            raise AssertionError(self.evaluate(node.msg) if node.msg else ast.unparse(node.test))

    def _Raise(self, node: ast.Raise) -> None:
        if node.exc is None:
            raise unsupported(node)
        error = self.evaluate(node.exc)
        if self.host.is_conditional:
            raise UnsupportedError(f"a kernel cannot raise at run time: {error!r}")
        raise error

    def _Expr(self, node: ast.Expr) -> None:
        self.evaluate(node.value)

    def _Pass(self, node: ast.Pass | ast.Nonlocal) -> None:
        pass

    _Nonlocal = _Pass
