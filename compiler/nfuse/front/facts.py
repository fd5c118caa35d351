"""What is known of a packet at one point of a program, and what stays known where paths join."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from typing import TYPE_CHECKING

from nfuse.front.values import Data, ViewOf
from nfuse.ir.expr import ZERO, Expr, wide
from nfuse.ir.ops import ADDRESS, LENGTH, PACKET
from nfuse_lang.quick import replace, value_record

if TYPE_CHECKING:
    from nfuse.front.headers import Header

# Given one expression for each joining path, and a name, gives one that serves after the join.
Pick = Callable[[Sequence[Expr], str], Expr]


@value_record
class View:
    """A header as it was when it was checked.

    Always: sure <= span, it lies within the view before it, and the first starts the frame.
    """

    header: Header
    at: Expr  # from the base
    size: Expr  # of the header
    span: Expr  # of the header and its payload
    sure: int  # bytes that fields may use
    findings: Mapping[str, Data]
    whole: bool = True
    gap: bool = False  # on some path, a transparent header lies just before it
    changed: bool = False  # since it was checked, so it may now measure otherwise
    visible: bool = True  # to the current handler: it asked for it, or parsed it
    identity: object = field(default_factory=object)

    @property
    def handle(self) -> ViewOf:
        return ViewOf(self.header, self.identity)


@value_record
class Fork:
    """A fan-out whose other branches use the same buffer."""

    element: str
    other: str  # where one of them leads


@value_record
class Facts:
    base: Expr
    address: Expr  # of the base, as devices see it
    start: Expr  # of the frame, from the base; it wraps below zero into the headroom
    length: Expr
    views: tuple[View, ...]
    annotations: Mapping[str, Data] = field(default_factory=dict)
    shape: object = None  # changes whenever the frame's start or length may have
    shortened: bool = False
    may_be_too_long: bool = False  # see front/mtu.py
    sharded: bool = False  # by this handler
    fork: Fork | None = None
    waiting: frozenset[int] = frozenset()  # handlers that other branches may still have to run

    def depth(self, view: View) -> int:
        return [each.identity for each in self.views].index(view.identity)


def received(ethernet: Header) -> Facts:
    return as_frame(Facts(PACKET, ADDRESS, ZERO, LENGTH, ()), ethernet)


def empty() -> Facts:
    """What an `every` handler is given."""
    return Facts(PACKET, ADDRESS, ZERO, ZERO, (), shortened=True)


def as_frame(facts: Facts, ethernet: Header) -> Facts:
    """The same bytes, with no more known of them than a port would know."""
    view = View(ethernet, facts.start, wide(ethernet.size), facts.length, ethernet.size, {})
    return Facts(facts.base, facts.address, facts.start, facts.length, (view,))


def meet(paths: Sequence[Facts], pick: Pick) -> Facts:
    first = paths[0]
    if all(facts is first for facts in paths):
        return first
    return Facts(
        base=pick([facts.base for facts in paths], "packet"),
        address=pick([facts.address for facts in paths], "address"),
        start=pick([facts.start for facts in paths], "start"),
        length=pick([facts.length for facts in paths], "length"),
        views=_meet_stacks([facts.views for facts in paths], pick),
        annotations=_meet_values([facts.annotations for facts in paths], pick),
        shape=_common([facts.shape for facts in paths]),
        shortened=any(facts.shortened for facts in paths),
        may_be_too_long=any(facts.may_be_too_long for facts in paths),
        sharded=all(facts.sharded for facts in paths),
        fork=next((facts.fork for facts in paths if facts.fork), None),
        waiting=frozenset().union(*(facts.waiting for facts in paths)),
    )


def meet_data(values: Sequence[Data], name: str, pick: Pick) -> Data:
    columns = zip(*(value.parts for value in values), strict=True)
    return Data(values[0].type, tuple(pick(column, name) for column in columns))


def _meet_stacks(stacks: list[tuple[View, ...]], pick: Pick) -> tuple[View, ...]:
    met: list[View] = []
    gap = False
    while all(stacks):
        tops = [stack[0] for stack in stacks]
        if all(view.header is tops[0].header for view in tops):
            met.append(_meet_views(tops, gap, pick))
            stacks, gap = [stack[1:] for stack in stacks], False
        elif met and any(view.header.transparent for view in tops):
            gap = True
            stacks = [stack[1:] if stack[0].header.transparent else stack for stack in stacks]
        else:
            break
    return tuple(met)


def _meet_views(views: list[View], gap: bool, pick: Pick) -> View:
    name = views[0].header.accessor
    return replace(
        views[0],
        at=pick([view.at for view in views], f"{name}_at"),
        size=pick([view.size for view in views], f"{name}_size"),
        span=pick([view.span for view in views], f"{name}_span"),
        sure=min(view.sure for view in views),
        findings=_meet_values([view.findings for view in views], pick),
        whole=all(view.whole for view in views),
        gap=gap or any(view.gap for view in views),
        changed=any(view.changed for view in views),
        visible=all(view.visible for view in views),
        identity=_common([view.identity for view in views]),
    )


def _meet_values(paths: list[Mapping[str, Data]], pick: Pick) -> dict[str, Data]:
    return {
        name: meet_data([values[name] for values in paths], name, pick)
        for name, first in paths[0].items()
        if all(name in values and values[name].type == first.type for values in paths)
    }


def _common(tokens: list[object]) -> object:
    return tokens[0] if all(token is tokens[0] for token in tokens) else object()
