"""Builds a routine's blocks. A flow is a path that has been built up to some point."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from nfuse.front.facts import Facts, Pick, meet
from nfuse.ir.bounds import bounds
from nfuse.ir.expr import SETTINGS, Const, Expr, Memory, Var, reads, weight
from nfuse.ir.ops import MAX_LENGTH, Assign, Block, Blocks, Odds, Statement
from nfuse_lang.quick import replace, value_record
from nfuse_lang.source import Span

_LARGEST_REPEATED = 24  # nodes of an expression that is repeated rather than given a variable


@dataclass(eq=False)
class Draft:
    label: int
    name: str
    statements: list[Statement] = field(default_factory=list)
    test: Expr | None = None
    targets: tuple[int, ...] = ()
    odds: Odds = Odds.USUAL
    trips: int = 1


@value_record
class Flow:
    draft: Draft
    facts: Facts | None  # None where there is no packet
    reason: str = ""  # why a call failed, for `else drop;`


class Builder:
    def __init__(self, name: str, facts: Facts | None = None) -> None:
        self.name = name  # given to new blocks
        self.span: Span | None = None  # given to new statements
        self.trips = 1
        self.work = 0  # statements that run, at worst
        self.loop_may_untag = False  # see front/mtu.py
        self._drafts: list[Draft] = []
        self._labels = 0
        self._mutable: set[Var] = set()
        self.here: Flow | None = Flow(self.new_draft(), facts)

    @property
    def flow(self) -> Flow:
        assert self.here is not None
        return self.here

    @property
    def facts(self) -> Facts:
        assert self.flow.facts is not None
        return self.flow.facts

    @facts.setter
    def facts(self, facts: Facts) -> None:
        self.here = Flow(self.flow.draft, facts)

    @property
    def untouched(self) -> bool:
        return not self._drafts and self.here is not None and not self.here.draft.statements

    def new_draft(self) -> Draft:
        self._labels += 1
        return Draft(self._labels, self.name)

    def emit(self, statement: Statement) -> None:
        object.__setattr__(statement, "span", self.span)
        self.flow.draft.statements.append(statement)
        self.work += self.trips

    def assign(self, variable: Var, value: Expr) -> None:
        self.emit(Assign((value,), result=variable))

    def variable(self, name: str, bits: int, ceiling: int) -> Var:
        """One that may be assigned again."""
        variable = Var(name, bits, ceiling=ceiling)
        self._mutable.add(variable)
        return variable

    def keep(self, expr: Expr, name: str) -> Expr:
        """The value that `expr` has now, whatever is written later."""
        if isinstance(expr, Const):
            return expr
        changing = any(
            source is not SETTINGS if isinstance(source, Memory) else source in self._mutable
            for source in reads(expr)
        )
        if not changing and weight(expr) <= _LARGEST_REPEATED:
            return expr
        variable = Var(name, expr.bits, *bounds(expr))
        self.assign(variable, expr)
        return variable

    def length(self, expr: Expr, name: str) -> Expr:
        """Like `keep`, for a number of bytes that was just tested to lie within the buffer."""
        if bounds(expr)[1] <= MAX_LENGTH:
            return self.keep(expr, name)
        variable = Var(name, expr.bits, ceiling=MAX_LENGTH)
        self.assign(variable, expr)
        return variable

    def mark(self, flows: Sequence[Flow], odds: Odds) -> None:
        if self.trips > 1:  # a second copy of half a loop would have two entries
            odds = min(odds, Odds.UNLIKELY)
        for flow in flows:
            flow.draft.odds = max(flow.draft.odds, odds)

    def leave(self) -> list[Flow]:
        flows = [] if self.here is None else [self.here]
        self.here = None
        return flows

    def branch(self, test: Expr) -> tuple[list[Flow], list[Flow]]:
        if isinstance(test, Const):
            return (self.leave(), []) if test.value else ([], self.leave())
        (flow,) = self.leave()
        then, otherwise = self.new_draft(), self.new_draft()
        flow.draft.test = test
        self.close(flow.draft, then, otherwise)
        return [Flow(then, flow.facts)], [Flow(otherwise, flow.facts)]

    def fail_if(self, test: Expr, reason: str, odds: Odds = Odds.UNLIKELY) -> list[Flow]:
        """Goes on where the test is false, and returns the other path."""
        if self.here is None:
            return []
        failed, passed = self.branch(test)
        if passed:
            self.mark(failed, odds)
        self.join(passed)
        return [replace(flow, reason=reason) for flow in failed]

    def close(self, draft: Draft, *targets: Draft) -> None:
        draft.targets = tuple(target.label for target in targets)
        draft.trips = self.trips
        self.work += self.trips
        self._drafts.append(draft)

    def join(self, flows: Sequence[Flow]) -> None:
        """Goes on from where all these paths meet."""
        if len(flows) <= 1:
            self.here = flows[0] if flows else None
            return
        self.here = Flow(self.gather([flow.draft for flow in flows]), self.meet(flows))

    def gather(self, drafts: Sequence[Draft]) -> Draft:
        joined = self.new_draft()
        for draft in drafts:
            self.close(draft, joined)
        return joined

    def meet(self, flows: Sequence[Flow]) -> Facts | None:
        facts = [flow.facts for flow in flows if flow.facts is not None]
        return meet(facts, self.picker(flows)) if facts else None

    def picker(self, flows: Sequence[Flow]) -> Pick:
        def pick(exprs: Sequence[Expr], name: str) -> Expr:
            first = exprs[0]
            if all(expr == first for expr in exprs):
                return first
            floors, ceilings = zip(*map(bounds, exprs), strict=True)
            points_to = first.points_to if isinstance(first, Var) else None
            variable = Var(name, first.bits, min(floors), max(ceilings), points_to)
            for flow, expr in zip(flows, exprs, strict=True):
                flow.draft.statements.append(Assign((expr,), result=variable))
            return variable

        return pick

    def finish(self, ends: Sequence[Flow] = ()) -> Blocks:
        for flow in (*ends, *self.leave()):
            self.close(flow.draft)
        return tuple(
            Block(d.label, d.name, tuple(d.statements), d.test, d.targets, d.odds, d.trips)
            for d in self._drafts
        )
