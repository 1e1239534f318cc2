"""Expressions. Python itself applies the operators; values overload them."""

import abc
import ast
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .._errors import InvalidArgumentError, UnsupportedError
from ._builtins import stand_in
from ._flow import Flow, Scope, settled
from ._handles import read
from ._host import MISSING
from ._kinds import DeviceObject, common_kind, kind_of
from ._memory import Tensor
from ._syntax import UNSUPPORTED, FunctionNode, assigned_in, is_harmless, is_users
from ._values import Value, cast, check_index, select
from ._watch import CONTAINERS

OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.MatMult: "matmul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
_CONVERSIONS: dict[int, Callable[[Any], str]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
_Compute = Callable[[], Any]


def unsupported(node: ast.AST) -> UnsupportedError:
    name = type(node).__name__
    return UnsupportedError(f"a kernel cannot use Python's {UNSUPPORTED.get(name, name)}")


def _negate(holds: Any) -> Any:
    return ~holds if isinstance(holds, Value) else not holds


def _are_tuples_of_values(a: Any, b: Any) -> bool:
    """As shapes are. Python would compare them by asking for each element's truth."""
    are_tuples = isinstance(a, tuple) and isinstance(b, tuple)
    return are_tuples and any(isinstance(x, DeviceObject) and kind_of(x) for x in (*a, *b))


def _is(a: Any, b: Any) -> bool:
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        if a is not b and a._parameter and b._parameter:
            raise UnsupportedError("`is` cannot tell whether two parameters were given one array")
    elif any(isinstance(x, DeviceObject) for x in (a, b)) and kind_of(a) and kind_of(b):
        raise UnsupportedError("`is` cannot compare a kernel's numbers; use ==")
    return a is b


class Expressions(Flow, abc.ABC):
    """Each kind of node has a method of its name."""

    @abc.abstractmethod
    def call(self, function: Any, arguments: Sequence[Any], named: dict[str, Any]) -> Any: ...

    @abc.abstractmethod
    def define(self, node: FunctionNode) -> Any: ...

    def evaluate(self, node: ast.expr) -> Any:
        outer = self.frame.line
        self.go_to(node.lineno)
        if (method := getattr(self, f"_{type(node).__name__}", None)) is None:
            raise unsupported(node)
        value = method(node)
        self.host.note(value)
        self.go_to(outer)
        return value

    def test(self, node: ast.expr) -> bool | Value:
        """Only an expression's truth, for which the sides of `and` need no common type."""
        if isinstance(node, ast.BoolOp):
            return self.truth(self._chain(node, node.values, self.test))
        return self.truth(self.evaluate(node))

    def operate(self, op: ast.AST, *operands: Any, in_place: bool = False) -> Any:
        function = getattr(operator, f"__{'i' * in_place}{OPERATORS[type(op)]}__")
        return self.host.call(function, *operands)

    def iterate(self, items: Any) -> Iterator[Any]:
        iterator: Iterator[Any] = self.host.call(iter, items)
        if isinstance(items, (*CONTAINERS, range, DeviceObject)):
            yield from iterator
            return
        # Each step of any other may run code of the host.
        while (item := self.host.call(next, iterator, MISSING)) is not MISSING:
            yield item

    def item(self, holder: Any, index: Any) -> Any:
        if isinstance(holder, (*CONTAINERS, str)):
            check_index(type(holder).__name__, index)
        if isinstance(holder, DeviceObject) or type(holder) not in (list, tuple):
            return self.host.call(operator.getitem, holder, index)
        return holder[index]

    def attribute(self, holder: Any, name: str) -> Any:
        found = getattr(type(holder), name, None)
        if isinstance(holder, Value) and found is None and hasattr(Tensor, name):
            holder._refuse_as_tensor()
        if isinstance(found, property) and is_users(found.fget):
            return self.call(found.fget, [holder], {})
        return self.host.attribute(holder, name)

    def store(self, holder: Any, key: Any, change: Callable[..., None], *value: Any) -> None:
        """`change` is `setattr`, `setitem` or their opposite."""
        if isinstance(holder, CONTAINERS):
            check_index(type(holder).__name__, key)
        if not isinstance(holder, DeviceObject):
            self.host.check_store(holder)
        change(holder, key, *value)

    def assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self.bind(target.id, value)
        elif isinstance(target, ast.Subscript):
            holder = self.evaluate(target.value)
            self.store(holder, self.evaluate(target.slice), operator.setitem, value)
        elif isinstance(target, ast.Attribute):
            self.store(self.evaluate(target.value), target.attr, setattr, value)
        elif isinstance(target, ast.Tuple | ast.List):
            self._unpack(target.elts, list(self.iterate(value)))
        else:
            raise unsupported(target)

    def _unpack(self, targets: list[ast.expr], values: list[Any]) -> None:
        for at, target in enumerate(targets):
            if isinstance(target, ast.Starred) and len(values) >= len(targets) - 1:
                end = at + len(values) - len(targets) + 1
                values[at:end] = [values[at:end]]
                self.host.note(values[at])
        if len(values) != len(targets):
            raise InvalidArgumentError(f"cannot unpack {len(values)} values to {len(targets)}")
        for target, value in zip(targets, values, strict=True):
            self.assign(target.value if isinstance(target, ast.Starred) else target, value)

    def _choose(
        self, node: ast.expr, holds: Value, sides: tuple[_Compute, _Compute], is_eager: bool
    ) -> Any:
        """Computes one of two sides, or both if that is harmless."""
        if is_eager:
            a, b = (side() for side in sides)
            if kind := common_kind([a, b]):
                chosen = select(holds, cast(a, kind.dtype), cast(b, kind.dtype))
                return Value(chosen._handle, kind.is_plain, kind.fits)
            sides = (lambda: a), (lambda: b)

        def keep(side: _Compute) -> None:
            self.names["$value"] = side()

        self.branch(node, holds, *(functools.partial(keep, side) for side in sides))
        return settled(self.names.pop("$value"), "this expression")

    def _short_circuit(
        self, node: ast.expr, left: Any, right: _Compute, is_and: bool, is_eager: bool
    ) -> Any:
        holds = self.truth(left)
        if not isinstance(holds, Value):
            return right() if holds == is_and else left
        if is_eager:
            other = right()
            # The core learns more from a conjunction than from a choice.
            if holds is left and kind_of(other) == holds._kind:
                return holds & other if is_and else holds | other
            right = lambda: other  # noqa: E731
        sides = (right, lambda: left) if is_and else (lambda: left, right)
        return self._choose(node, holds, sides, is_eager)

    def _chain(
        self, node: ast.BoolOp, operands: list[ast.expr], compute: Callable[[ast.expr], Any]
    ) -> Any:
        first, *rest = operands
        left = compute(first)
        if not rest:
            return left
        right = functools.partial(self._chain, node, rest, compute)
        is_and = isinstance(node.op, ast.And)
        return self._short_circuit(node, left, right, is_and, all(map(is_harmless, rest)))

    def _BoolOp(self, node: ast.BoolOp) -> Any:
        return self._chain(node, node.values, self.evaluate)

    def _IfExp(self, node: ast.IfExp) -> Any:
        holds = self.test(node.test)
        if not isinstance(holds, Value):
            return self.evaluate(node.body if holds else node.orelse)
        sides = (lambda: self.evaluate(node.body)), (lambda: self.evaluate(node.orelse))
        return self._choose(node, holds, sides, is_harmless(node.body) and is_harmless(node.orelse))

    def _Compare(self, node: ast.Compare) -> Any:
        def link(left: Any, at: int) -> Any:
            right, rest = self.evaluate(node.comparators[at]), node.comparators[at + 1 :]
            holds = self._compare(node.ops[at], left, right)
            if not rest:
                return holds
            following = functools.partial(link, right, at + 1)
            return self._short_circuit(node, holds, following, True, all(map(is_harmless, rest)))

        return link(self.evaluate(node.left), 0)

    def _compare(self, op: ast.cmpop, a: Any, b: Any) -> Any:
        if isinstance(op, ast.Is | ast.IsNot):
            return _is(a, b) == isinstance(op, ast.Is)
        if isinstance(op, ast.Eq | ast.NotEq) and _are_tuples_of_values(a, b):
            pairs = (self._compare(ast.Eq(), x, y) for x, y in zip(a, b, strict=True))
            holds = len(a) == len(b) and stand_in(all, ())(pairs)
            return holds if isinstance(op, ast.Eq) else _negate(holds)
        if not isinstance(op, ast.In | ast.NotIn):
            return self.operate(op, a, b)
        a = read(a) if kind_of(a) else a
        if isinstance(a, Value) or (kind_of(a) and isinstance(b, tuple | list | Value)):
            holds = stand_in(any, ())(a == x for x in self.iterate(b))
        else:
            holds = self.host.call(operator.contains, b, a)
        return holds if isinstance(op, ast.In) else _negate(holds)

    def _UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return _negate(self.test(node.operand))
        return self.operate(node.op, self.evaluate(node.operand))

    def _BinOp(self, node: ast.BinOp) -> Any:
        return self.operate(node.op, self.evaluate(node.left), self.evaluate(node.right))

    def _Constant(self, node: ast.Constant) -> Any:
        return node.value

    def _Name(self, node: ast.Name) -> Any:
        return self.look_up(node.id)

    def _NamedExpr(self, node: ast.NamedExpr) -> Any:
        self.assign(node.target, value := self.evaluate(node.value))
        return value

    def _Attribute(self, node: ast.Attribute) -> Any:
        return self.attribute(self.evaluate(node.value), node.attr)

    def _Subscript(self, node: ast.Subscript) -> Any:
        holder, index = self.evaluate(node.value), self.evaluate(node.slice)
        is_by_axis = (
            getattr(node.value, "attr", "") in ("shape", "strides") and type(holder) is tuple
        )
        if is_by_axis and isinstance(index, int) and not -len(holder) <= index < len(holder):
            raise InvalidArgumentError(f"a tensor of rank {len(holder)} has no axis {index}")
        return self.item(holder, index)

    def _Slice(self, node: ast.Slice) -> slice:
        return slice(*(x and self.evaluate(x) for x in (node.lower, node.upper, node.step)))

    def _Lambda(self, node: ast.Lambda) -> Any:
        return self.define(node)

    def _Call(self, node: ast.Call) -> Any:
        function, arguments = self.evaluate(node.func), self._spread(node.args)
        named: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.evaluate(keyword.value)
            named = dict(**named, **({keyword.arg: value} if keyword.arg else value))
        return self.call(function, arguments, named)

    def _spread(self, nodes: list[ast.expr]) -> list[Any]:
        values: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values += self.iterate(self.evaluate(node.value))
            else:
                values.append(self.evaluate(node))
        return values

    def _Tuple(self, node: ast.Tuple) -> tuple[Any, ...]:
        return tuple(self._spread(node.elts))

    def _List(self, node: ast.List) -> list[Any]:
        return self._spread(node.elts)

    def _Set(self, node: ast.Set) -> set[Any]:
        return set(self._spread(node.elts))

    def _Dict(self, node: ast.Dict) -> dict[Any, Any]:
        result: dict[Any, Any] = {}
        for key, value in zip(node.keys, node.values, strict=True):
            result |= {self.evaluate(key): self.evaluate(value)} if key else self.evaluate(value)
        return result

    def _JoinedStr(self, node: ast.JoinedStr) -> str:
        return "".join(map(self.evaluate, node.values))

    def _FormattedValue(self, node: ast.FormattedValue) -> Any:
        value = self.evaluate(node.value)
        if node.conversion in _CONVERSIONS:
            value = self.host.call(_CONVERSIONS[node.conversion], value)
        specification = self.evaluate(node.format_spec) if node.format_spec else ""
        return self.host.call(format, value, specification)

    def _comprehend(self, clauses: list[ast.comprehension], compute: _Compute) -> list[Any]:
        """Comprehensions are unrolled, and a generator is run to its end at once."""
        results: list[Any] = []

        def run(at: int, items: Any) -> None:
            for item in self.iterate(items):
                self.assign(clauses[at].target, item)
                if not all(self.test(condition) for condition in clauses[at].ifs):
                    continue
                if at + 1 < len(clauses):
                    run(at + 1, self.evaluate(clauses[at + 1].iter))
                else:
                    results.append(compute())

        first, frame = self.evaluate(clauses[0].iter), self.frame
        outer = frame.scope
        frame.scope = Scope(frozenset().union(*map(assigned_in, clauses)), outer)
        self.scopes.append(frame.scope)
        run(0, first)
        self.close(frame.scope)
        frame.scope = outer
        return results

    def _ListComp(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp) -> list[Any]:
        return self._comprehend(node.generators, lambda: self.evaluate(node.elt))

    def _SetComp(self, node: ast.SetComp) -> set[Any]:
        return set(self._ListComp(node))

    def _GeneratorExp(self, node: ast.GeneratorExp) -> Iterator[Any]:
        return iter(self._ListComp(node))

    def _DictComp(self, node: ast.DictComp) -> dict[Any, Any]:
        def compute() -> tuple[Any, Any]:
            return self.evaluate(node.key), self.evaluate(node.value)

        return dict(self._comprehend(node.generators, compute))
