"""Lower properties: code that watches what the graph does with a packet.

What stands before a property's `to` blocks runs before the graph, on a copy of the frame. If it
gets to its end, a flag is set. Behind that flag, a `to` block runs wherever a frame is sent to one
of its ports, and the rest runs when the last branch is over.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from nfuse.front import assertions, reshape, statements
from nfuse.front.context import Context, Frame
from nfuse.front.facts import Facts, as_frame, empty, received
from nfuse.front.flow import Builder, Flow
from nfuse.front.graph import Graph, Part
from nfuse.front.route import Router
from nfuse.front.scope import Scope
from nfuse.front.values import NOTHING, Arrived, Leaving, Packet, Value
from nfuse.front.world import World
from nfuse.ir.expr import FALSE, TRUE, wide
from nfuse.ir.ops import Premise
from nfuse.ir.types import COUNT
from nfuse_lang import syntax
from nfuse_lang.diagnostic import misspelt, refusal
from nfuse_lang.quick import replace, value_record


@value_record
class _Bystander(assertions.Onlooker):
    """A `drop` is a `return`, so that a property can call the elements' functions."""

    returns: list[tuple[Flow, Value]]

    def drop(self, reason: str) -> None:
        self.returns.extend((flow, NOTHING) for flow in self.code.leave())


class Watch:
    """One property, in the routine of one input."""

    def __init__(
        self, world: World, code: Builder, node: syntax.Property, home: Scope, premise: Premise
    ) -> None:
        name, body = node.name, node.body.statements
        self._before = list(takewhile(lambda each: not isinstance(each, syntax.Departure), body))
        rest = body[len(self._before) :]
        together = takewhile(lambda each: isinstance(each, syntax.Departure), rest)
        self._departures = syntax.only(syntax.Departure, together)
        self._after = rest[len(self._departures) :]
        self._code, self._span = code, name.span
        self._applies = code.variable("applies", 1, 1)
        self._arrived: Facts | None = None  # None: it applies to nothing
        self._premise, self._cx = premise, _context(world, code, node, home, premise)
        self._cx.scope.declare(node.packet, Packet())

    def begin(self, copy: int) -> None:
        code, facts = self._code, self._code.facts
        code.assign(self._applies, FALSE)
        reshape.copy(code, copy)
        code.facts = replace(code.facts, shape=Arrived(code.facts.base))
        self._cx, returned = self._lower(self._before)
        if code.here is not None:
            code.assign(self._applies, TRUE)
            assertions.count(code, self._premise, wide(1))
            self._arrived = code.facts
        self._go_on(returned, facts)

    def sent(self, port: str) -> None:
        for departure in self._departures:
            if any(name.text == port for name in departure.ports):
                self.departs(departure)

    def departs(self, departure: syntax.Departure) -> None:
        frame = as_frame(self._code.facts, self._cx.world.ethernet)
        self._if_it_applies(departure.body.statements, replace(frame, shape=Leaving()))

    def conclude(self) -> None:
        if self._after:
            self._if_it_applies(self._after, self._arrived)

    def _if_it_applies(self, nodes: Sequence[syntax.Statement], seen: Facts | None) -> None:
        if self._arrived is not None:
            code, facts = self._code, self._code.flow.facts
            (applies,), skipped = code.branch(self._applies)
            code.here = Flow(applies.draft, seen)
            self._go_on(self._lower(nodes)[1] + skipped, facts)

    def _lower(self, nodes: Sequence[syntax.Statement]) -> tuple[Context, list[Flow]]:
        """Gives the paths that return too."""
        returns: list[tuple[Flow, Value]] = []
        frame = replace(self._cx.frame, returns=returns)
        outlets = _Bystander(self._span, self._code, returns)
        cx = statements.in_turn(replace(self._cx.nested(), frame=frame, outlets=outlets), nodes)
        return cx, [flow for flow, _ in returns]

    def _go_on(self, others: list[Flow], facts: Facts | None) -> None:
        drafts = [flow.draft for flow in self._code.leave() + others]
        self._code.here = Flow(self._code.gather(drafts), facts)


def _context(
    world: World, code: Builder, node: syntax.Property, home: Scope, premise: Premise
) -> Context:
    owner = Part(node.name.text, node.name.text, node.name.span)
    cx = Context(world, code, Scope(home), Frame(node.body), element=owner)
    return replace(cx, observing=True, premise=premise)


def _new_premise(node: syntax.Property) -> Premise:
    return Premise(f"{node.name.text}.applies", COUNT, True)


def watch(world: World, router: Router, source: str) -> list[Watch]:
    watches = [
        Watch(world, router.code, node, home, premise)
        for node, home, premise in router.graph.properties
        if any(name.text == source for name in node.sources)
    ]
    for each in watches:
        each.begin(router.new_copy())
        router.watchers.append(each.sent)
    return watches


def switch_on(world: World, graph: Graph, file: syntax.File, home: Scope) -> None:
    for node in syntax.only(syntax.Property, file.declarations):
        if world.threads > 1:
            help = "leave out `--threads` or `--assertions`"
            raise refusal(node.name.span, "a property cannot follow a packet between threads", help)
        premise = _new_premise(node)
        world.variables.append(premise)
        graph.properties.append((node, home, premise))
        cx = _context(world, Builder("claims"), node, home, premise)
        for call in _assertions(node, home):
            assertions.claim(cx, node.name.text, call)


def _assertions(node: syntax.Property, home: Scope) -> list[syntax.Call]:
    """From the text, as code that plainly cannot run is never lowered."""
    if home.find("assert"):  # the user's own function
        return []
    calls = (each for each in syntax.find(syntax.Call, node) if each.callee.span.text == "assert")
    return sorted(calls, key=lambda call: call.span.start)


def check(world: World, graph: Graph, file: syntax.File, home: Scope) -> None:
    """Lowers each apart from the graph, to find its faults."""
    if world.threads > 1:  # its calls of elements' functions would `shard`
        return
    names = Scope()
    for node in syntax.only(syntax.Property, file.declarations):
        with world.recovering():
            names.declare(node.name, None)
            _check(world, graph, node, home)


def _check(world: World, graph: Graph, node: syntax.Property, home: Scope) -> None:
    ports = [port.name for port in graph.ports]
    timed = (each for each in graph.elements if syntax.only(syntax.Every, each.node.members))
    timers = [element.name.partition("/")[0] for element in timed]
    departures = syntax.only(syntax.Departure, node.body.statements)
    _require(node.sources, ports + timers, "port, or element with `every`,")
    _require([name for each in departures for name in each.ports], ports, "port")
    for from_port in {name.text in ports for name in node.sources}:
        code = Builder(node.name.text, received(world.ethernet) if from_port else empty())
        trial = Watch(world, code, node, home, _new_premise(node))
        trial.begin(0)
        for departure in departures:
            trial.departs(departure)
        trial.conclude()
        assertions.refuse_effects(code.finish(), "a property", node.name.span)


def _require(names: Sequence[syntax.Name], known: list[str], what: str) -> None:
    for name in names:
        if name.text not in known:
            raise misspelt(name.span, f"there is no {what} `{name.text}`", known)
