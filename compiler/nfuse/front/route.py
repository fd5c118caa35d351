"""Carry a packet from one handler to the next, with each handler lowered once.

Handlers are lowered in an order in which packets only move forwards. When a packet fans out, one
branch goes on at once; each of the others sets a flag for its handler, and whoever passes that
handler's place in the order looks at the flag. So code grows with the graph, not with its paths.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from nfuse.front import mtu, reshape, traffic
from nfuse.front.facts import Facts
from nfuse.front.flow import Builder, Draft, Flow
from nfuse.front.graph import Edge, Graph, Handler, Port
from nfuse.ir import fold
from nfuse.ir.expr import FALSE, TRUE, Expr, Var, wide
from nfuse.ir.ops import MIN_FRAME, MIN_SENT, Assign, Blocks, Count, Odds, Send, TooLong
from nfuse_lang.quick import replace, value_record


@value_record
class Arrival:
    flow: Flow
    edge: Edge
    source: Handler | None


@dataclass
class _Stop:
    """The paths that meet at one handler's place in the order."""

    direct: list[Arrival] = field(default_factory=list)
    deferred: list[Arrival] = field(default_factory=list)
    passing: list[Flow] = field(default_factory=list)
    flag: Var | None = None


class Router:
    def __init__(self, graph: Graph, code: Builder, order: list[Handler]) -> None:
        self.graph, self.code = graph, code
        self.position = {handler: index for index, handler in enumerate(order)}
        self.copies = 0
        self.watchers: list[Callable[[str], None]] = []  # each hears of a frame that leaves a port
        self._stops: dict[int, _Stop] = defaultdict(_Stop)
        self._entry: Draft = code.flow.draft
        self._ends: list[Flow] = []

    def enter(self, handler: Handler) -> list[Arrival]:
        """Joins all paths to the handler, and tells which they were."""
        code, index = self.code, self.position[handler]
        stop = self._stops.pop(index, _Stop())
        code.name = handler.element.name
        flows = [arrival.flow for arrival in stop.direct]
        if stop.passing:
            assert stop.flag is not None
            waiting = frozenset().union(*(_waiting(flow) for flow in stop.passing)) - {index}
            code.here = Flow(code.gather([flow.draft for flow in stop.passing]), None)
            code.facts = replace(_facts(stop.passing[0]), waiting=waiting)
            resumed, skipped = code.branch(stop.flag)
            code.join(skipped)
            self.end()
            flows += resumed
        arrivals = stop.direct + stop.deferred
        if flows:
            facts = code.meet([arrival.flow for arrival in arrivals])
            assert facts is not None
            waiting = frozenset().union(*map(_waiting, flows)) - {index}
            draft = code.gather([flow.draft for flow in flows])
            code.here = Flow(draft, replace(facts, waiting=waiting))
        return arrivals

    def offer(self, edge: Edge, source: Handler | None) -> None:
        """Gives the edge a branch of the packet. The path goes on, with the same facts."""
        code, facts = self.code, self.code.facts
        handler = self.graph.handler_behind(edge)
        if handler is not None:
            if self._is_ahead(handler, source):
                self._defer(Arrival(code.flow, edge, source), self.position[handler])
        elif edge.target is not None and isinstance(edge.target.part, Port):
            mark = traffic.mark(edge.target.part, facts, edge.span)
            self._send(edge.target.part.name, edge.target.index or 0, mark)
            code.facts = facts
        else:
            self.count_drop(edge.drop)

    def follow(self, edge: Edge, source: Handler | None) -> None:
        """Gives the edge the packet, and leaves the path."""
        handler = self.graph.handler_behind(edge)
        if handler is not None and self._is_ahead(handler, source):
            index = self.position[handler]
            if min(self.code.facts.waiting, default=index) >= index:
                self._stops[index].direct.append(Arrival(self.code.leave()[0], edge, source))
                return
        if edge.target is None:
            self.code.mark([self.code.flow], Odds.UNLIKELY)
        self.offer(edge, source)
        self.end()

    def end(self) -> None:
        """This branch is over: on to the first that waits, or to the next packet."""
        for flow in self.code.leave():
            waiting = _waiting(flow)
            (self._stops[min(waiting)].passing if waiting else self._ends).append(flow)

    def forget_waiting(self) -> None:
        for index in sorted(self.code.facts.waiting):
            flag = self._stops[index].flag
            assert flag is not None
            self.code.assign(flag, FALSE)

    def count_drop(self, name: str) -> None:
        self.code.emit(Count((wide(1),), "drops", name))

    def new_copy(self) -> int:
        self.copies += 1
        return self.copies - 1

    def gather_ends(self) -> None:
        """Goes on from where every branch is over."""
        drafts = [flow.draft for flow in (*self._ends, *self.code.leave())]
        self.code.here, self._ends = Flow(self.code.gather(drafts), None), []

    def finish(self) -> Blocks:
        return self.code.finish(self._ends)

    def _is_ahead(self, handler: Handler, source: Handler | None) -> bool:
        """Only a cycle, which is refused elsewhere, leads backwards."""
        return source is None or self.position[handler] > self.position[source]

    def _defer(self, arrival: Arrival, index: int) -> None:
        stop, code = self._stops[index], self.code
        if stop.flag is None:
            stop.flag = Var("waiting", 1)
            self._entry.statements.insert(0, Assign((FALSE,), result=stop.flag))
        code.assign(stop.flag, TRUE)
        stop.deferred.append(arrival)
        code.facts = replace(code.facts, waiting=code.facts.waiting | {index})

    def _send(self, port: str, lane: int, mark: tuple[Expr, ...]) -> None:
        code, facts = self.code, self.code.facts
        refused: list[Flow] = []
        if facts.shortened:
            refused += code.fail_if(fold.less(facts.length, MIN_FRAME), "too_short")
        if code.here is not None and mtu.needs_test(code):
            too_long = Var("too_long", 1)
            code.emit(TooLong((facts.base, facts.start, facts.length), port, lane, result=too_long))
            refused += code.fail_if(too_long, "too_long")
        if facts.shortened and code.here is not None:
            self._pad()
        if code.here is not None:
            address = fold.add(code.facts.address, facts.start)
            code.emit(Send((address, code.facts.length, *mark), port, lane))
            for watcher in self.watchers:
                watcher(port)
        ends = code.leave()
        for flow in refused:
            code.join([flow])
            self.count_drop(f"{port}.{flow.reason}")
            ends += code.leave()
        code.here = Flow(code.gather([flow.draft for flow in ends]), facts)

    def _pad(self) -> None:
        """In a private buffer, as another branch may be sending the bytes that follow."""
        code, facts = self.code, self.code.facts
        short, enough = code.branch(fold.less(facts.length, MIN_SENT))
        code.mark(short, Odds.UNLIKELY)
        code.join(short)
        if short:
            reshape.copy(code, self.new_copy())
            end = fold.add(facts.start, facts.length)
            reshape.zero(code, end, fold.sub(wide(MIN_SENT), facts.length))
            code.facts = replace(code.facts, length=wide(MIN_SENT))
        code.join(code.leave() + enough)


def _waiting(flow: Flow) -> frozenset[int]:
    return _facts(flow).waiting


def _facts(flow: Flow) -> Facts:
    assert flow.facts is not None
    return flow.facts
