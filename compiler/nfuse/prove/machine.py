"""The variables and memories at one point of a run, and the values of expressions there."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from nfuse.ir import fold, ops
from nfuse.ir.dataflow import Live
from nfuse.ir.expr import TRUE, Const, Expr, Load, Read, Root, Sum, Var, wide
from nfuse.ir.types import Scalar
from nfuse.prove.memory import Initial, Memory, Merged, Path, Written
from nfuse.prove.terms import Bytes, Cell, Terms, Total, Unknown

T = TypeVar("T")
Store = Root | int  # a number is a packet buffer, and is the value of a pointer to it
RECEIVED = 0
FRAME = Initial(None)
_TAG_TYPES = (0x8100, 0x88A8)
_MTUS = (68, 64000)  # NF_LEAST_MTU and NF_MOST_MTU


class Machine:
    def __init__(self, terms: Terms, initial: Callable[[Root], Memory]) -> None:
        self.terms, self._initial = terms, initial
        self.values: dict[Var, Expr] = {}
        self.memories: dict[Store, Memory] = {}

    def joined(self, ways: Sequence[tuple[Expr, Machine]], live: Live) -> Machine:
        """A new machine, which is the first of these whose test holds, or else the last."""
        result = Machine(self.terms, self._initial)
        if len(ways) == 1:
            result.values = {each: value for each, value in self.values.items() if each in live}
            result.memories = dict(self.memories)
            return result
        for variable in dict.fromkeys(v for _, each in ways for v in each.values if v in live):
            values = [
                (test, each.values[variable]) for test, each in ways if variable in each.values
            ]
            result.values[variable] = self.terms.choose(self._distinct(values))
        for store in dict.fromkeys(store for _, each in ways for store in each.memories):
            having = [way for way in ways if isinstance(store, Root) or store in way[1].memories]
            result.memories[store] = self._merged([(t, each.memory(store)) for t, each in having])
        return result

    def _distinct(self, choices: Sequence[tuple[Expr, T]]) -> list[tuple[Expr, T]]:
        """Each value once. The one with the most ways to it comes last, as it needs no test."""
        tests: dict[T, list[Expr]] = {}
        for test, value in choices:
            tests.setdefault(value, []).append(test)
        *others, usual = sorted(tests, key=lambda value: len(tests[value]))
        return [*((self.terms.any(tests[value]), value) for value in others), (Const(1, 1), usual)]

    def _merged(self, choices: Sequence[tuple[Expr, Memory]]) -> Memory:
        distinct = self._distinct(choices)
        return self.terms.memory(Merged(tuple(distinct))) if len(distinct) > 1 else distinct[0][1]

    def memory(self, store: Store) -> Memory:
        if isinstance(store, Root) and store not in self.memories:
            return self._initial(store)
        return self.memories[store]

    def value(self, expr: Expr) -> Expr:
        return self.terms.keep(self._evaluate(expr))

    def _evaluate(self, expr: Expr) -> Expr:
        match expr:
            case Const():
                return expr
            case Var():
                return self.values.get(expr) or Const(0, expr.bits)  # as in the emitted C
            case Load():
                base, offset = map(self.value, expr.args)
                return self.load(base, offset, expr.size)
            case Sum():
                base, offset, length = map(self.value, expr.args)
                return self.terms.define(Total(self.buffer(base), offset, length), 16)
            case Read(root=ops.Claim() | ops.Premise()):
                return wide(0)
            case Read(root=ops.Mtu()):
                return mtu(self.terms)
            case Read():
                path, address = place(expr, [self.value(arg) for arg in expr.args])
                return self.read(expr.root, path, address, expr.type)
        return fold.rebuild(expr, tuple(map(self._evaluate, expr.args)))

    def load(self, base: Expr, offset: Expr, size: int) -> Expr:
        bits = fold.load(base, offset, size).bits
        return self.terms.define(Bytes(self.buffer(base), offset, size), bits, 0, 256**size - 1)

    def is_too_long(self, base: Expr, start: Expr, length: Expr) -> Expr:
        """As nf_too_long: the frame's first VLAN tags do not count against the MTU."""
        terms = self.terms
        longest: Expr = fold.add(fold.cast(mtu(terms), 64), ops.MIN_FRAME)
        is_tagged: Expr = TRUE
        for at in ops.TAG_TYPES_AT:
            type = fold.from_wire(self.load(base, fold.add(start, at), 2), 2)
            is_tagged = terms.both(is_tagged, terms.any([fold.equal(type, t) for t in _TAG_TYPES]))
            longest = fold.add(longest, fold.select(is_tagged, wide(ops.TAG_BYTES), wide(0)))
        return terms.keep(fold.less(longest, length))

    def buffer(self, base: Expr) -> Memory:
        return self._merged([(test, self.memories[number]) for test, number in self._buffers(base)])

    def change_buffer(self, base: Expr, change: Callable[[Memory], Memory]) -> None:
        for test, number in self._buffers(base):
            before = self.memories[number]
            after = self.terms.memory(change(before))
            is_sure = isinstance(base, Const)
            self.memories[number] = after if is_sure else Merged(((test, after), (test, before)))

    def _buffers(self, base: Expr) -> list[tuple[Expr, int]]:
        numbers = sorted(self.terms.constants(base))
        return [(self.terms.keep(fold.equal(base, number)), number) for number in numbers]

    def read(self, root: Root, path: Path, address: Sequence[Expr], type: Scalar) -> Expr:
        cell = Cell(self.memory(root), path, tuple(address))
        return self.terms.define(cell, type.width, 0, type.ceiling)

    def write(self, root: Root, path: Path, address: Sequence[Expr], value: Expr) -> None:
        self.memories[root] = Written(self.memory(root), path, tuple(address), value)


def mtu(terms: Terms) -> Expr:
    """That of every port."""
    return terms.define(Unknown(ops.Mtu), 16, *_MTUS)


def place(leaf: Read, args: Sequence[Expr]) -> tuple[Path, list[Expr]]:
    """The path, and the address: a table's entry, and then every index, constant or not."""
    given = iter(args)
    address = [next(given)] if isinstance(leaf.root, ops.Table) else []
    steps = [step for step in leaf.path if not isinstance(step, str)]
    address += [fold.cast(next(given), 64) if step is None else wide(step) for step in steps]
    return general(leaf.path), address


def general(path: Sequence[str | int | None]) -> Path:
    return tuple(step if isinstance(step, str) else None for step in path)
