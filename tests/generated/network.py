"""The interpreter's graph: carries frames from ports through elements, in time order."""

from collections import ChainMap, Counter
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

from generated import values
from generated.headers import Header
from generated.interpreter import Dropped, Emitted, Function, Interpreter, Variable
from generated.packets import Packet, View
from generated.tables import PrefixMap, Table
from generated.values import Broken
from nfuse.build import parser
from nfuse_lang import syntax as s
from nfuse_lang.source import Source
from support import ROOT

PARSER = parser()
MTU = 1500
_MOST_SHOWN = 256  # values of a variable, in a dump
_LIBRARY = ("headers/*.nf", "basic.nf", "ip.nf", "vlan.nf")
_TAGS = (b"\x81\x00", b"\x88\xa8")


@dataclass
class Outcome:
    sent: dict = field(default_factory=dict)  # for each port, pairs of a time and a frame
    drops: Counter = field(default_factory=Counter)
    state: dict = field(default_factory=dict)  # a variable's numbers, or those of a table's entries


@cache
def _standard():
    files = (path for pattern in _LIBRARY for path in sorted((ROOT / "elements").glob(pattern)))
    trees = (PARSER.file(Source(path.name, path.read_text())) for path in files)
    return [node for tree in trees for node in tree.declarations]


def _leaves(value):
    if values.parts(value.type):
        return [leaf for item in value.value for leaf in _leaves(item)]
    return list(value.value) if value.type == "prefix4" else [value.value]


class _Element:
    def __init__(self, name, node, scope, run):
        self.name, self.node, self.scope, self.pins = name, node, scope, {"input": [], "output": []}
        self.needs = {}
        for terminals in s.only(s.Terminals, node.members):
            for each in terminals.items:
                indexes = range(run.value(each.count, scope).value) if each.count else [None]
                self.pins[terminals.side] += [(each.name.text, index) for index in indexes]
                self.needs[each.name.text] = [name.text for name in each.needs]

    def pin(self, side, selector):
        if isinstance(selector, s.Name):
            return next(pin for pin in self.pins[side] if pin[0] == selector.text)
        return self.pins[side][selector.value.value if selector else 0]

    def handler(self, pin):
        (node,) = (e for e in s.only(s.Handler, self.node.members) if e.input.text == pin[0])
        return node


class Network:
    def __init__(self, tree, keeps_ethernet):
        """`keeps_ethernet` promises that wherever paths join, all their frames start with it."""
        self.run, self.outcome = Interpreter(keeps_ethernet), Outcome()
        self.scope, self.headers, self.state = ChainMap(), {}, {}
        self.elements, self.edges = {}, {}
        declarations = [*_standard(), *tree.declarations]
        self._declare(declarations, self.scope, "")
        for node in s.only(s.Header, declarations):
            header = Header(node, self.run, self.scope, self.headers)
            self.scope[header.name] = self.headers[header.name] = header
        text = tree.span.source.text
        self.run.has_tags = "VLAN" in text or "transparent" in text
        self.ports = [port.name.text for port in s.find(s.Port, tree)]
        for node in s.find(s.Instance, tree):
            self._instantiate(node)
        for chain in s.only(s.Chain, tree.declarations):
            for source, target in pairwise(chain.hops):
                self.edges[self._end(source, "output")] = self._end(target, "input")

    def _declare(self, members, scope, prefix):
        for node in members:
            if isinstance(node, s.Function):
                scope[node.name.text] = Function(node, scope)
            elif hasattr(node, "name"):
                scope[node.name.text] = node
        for node in s.only(s.State, members):
            scope[node.name.text] = self.state[prefix + node.name.text] = self._state(node, scope)

    def _state(self, node, scope):
        run, kind = self.run, getattr(node.type, "name", None)
        if not (kind and node.type.arguments):
            type = run.type(node.type, scope)
            given = node.value and values.convert(run.value(node.value, scope), type)
            return Variable(given or values.unpack(type, 0))
        types = [run.type(each, scope) for each in node.type.arguments]
        options = {each.name.text: run.value(each.value, scope).value for each in node.arguments}
        if kind.text == "PrefixMap":
            return PrefixMap(types[1], **options)
        keys, value = (types, None) if kind.text == "Set" else (types[:-1], types[-1])
        return Table(run, keys, value, **options)

    def _instantiate(self, instance):
        name, node, scope = instance.name.text, self.scope[instance.element.text], self.scope
        given = [
            (each.name, self.run.value(each.value, scope)) for each in instance.arguments or ()
        ]
        positional = [value for label, value in given if not label]
        named = {label.text: value for label, value in given if label}
        scope = scope.new_child(self.run.parameters(node.parameters, positional, named, scope))
        self._declare(node.members, scope, f"{name}.")
        self.elements[name] = _Element(name, node, scope, self.run)
        for each in s.only(s.OnExpire, node.members):
            scope[each.table.text].on_expire = lambda entry, each=each: self.run.body(
                each.body, scope.new_child({each.entry.text: entry})
            )

    def _end(self, hop, side):
        name, selector = hop.node.name.text, getattr(hop, side)
        return name, self.elements[name].pin(side, selector) if name in self.elements else None

    def play(self, frames, start, end):
        """`frames` are triples of a time, a port and bytes, in time order."""
        run = self.run
        run.now, events = start, [(time, 1, (port, data)) for time, port, data in frames]
        for element in self.elements.values():
            for node in s.only(s.OnStart, element.node.members):
                run.body(node.body, element.scope)
            for node in s.only(s.Every, element.node.members):
                period = run.value(node.period, element.scope).value
                events += [(t, 0, (element, node)) for t in range(start + period, end + 1, period)]
        for time, is_frame, what in sorted(events, key=lambda event: event[:2]):
            self._advance(time)
            self.used = set()
            if is_frame:
                self._receive(*what)
            else:
                self._handle(*what, Packet(b"", []), {})
        self._advance(end)
        self.outcome.state = {name: self._contents(each) for name, each in self.state.items()}
        return self.outcome

    def _advance(self, time):
        self.run.now, self.run.packet = time, None
        for table in self.state.values():
            if isinstance(table, Table):
                table.sweep()

    @staticmethod
    def _contents(state):
        if isinstance(state, Variable):
            numbers = _leaves(state.held)
            return numbers if len(numbers) <= _MOST_SHOWN else []
        if isinstance(state, PrefixMap):
            rows = state.values.items()
        else:
            rows = [(*entry.keys, entry.held) for entry in state.entries]
        return sorted([leaf for part in row if part for leaf in _leaves(part)] for row in rows)

    def _misfit(self, data):
        tags = (data[12:14] in _TAGS) * (1 + (data[16:18] in _TAGS))
        return "too_short" if len(data) < 14 else len(data) > MTU + 14 + 4 * tags and "too_long"

    def _receive(self, port, data):
        if reason := self._misfit(data) if (port, None) in self.edges else "unread":
            self.outcome.drops[f"{port}.{reason}"] += 1
            return
        data = data.ljust(17, b"\0")
        packet = Packet(data, [View(self.headers["Ethernet"], 0, 14, len(data))])
        self._deliver(self.edges[port, None], packet, joins=False)

    def _deliver(self, end, packet, joins):
        name, pin = end
        if name in self.ports:
            if reason := self._misfit(data := bytes(packet.data)):
                self.outcome.drops[f"{name}.{reason}"] += 1
            else:
                self.outcome.sent.setdefault(name, []).append((self.run.now, data.ljust(17, b"\0")))
            return
        if end in self.used:
            raise Broken(f"one packet reaches `{name}` twice")
        self.used.add(end)
        element, views = self.elements[name], iter(packet.views)
        for depth, view in enumerate(packet.views):
            view.visible = depth == 0 and view.header.name == "Ethernet"
        if joins or list(self.edges.values()).count(end) > 1:
            self.run.packet = packet
            self.run.join(0)
        for need in element.needs[pin[0]]:
            view = next((each for each in views if each.header.name == need and each.whole), None)
            if view is None:
                raise Broken(f"`{name}` needs {need}, which was not checked")
            view.visible = True
            packet.depth(view)
        node = element.handler(pin)
        index = {node.index.text: values.Value(None, pin[1])} if node.index else {}
        self._handle(element, node, packet, index)

    def _begins_with_copy(self, element, output):
        name, pin = self.edges.get((element.name, output), (None, None))
        statements = self.elements[name].handler(pin).body.statements if pin else ()
        return bool(statements) and statements[0].span.text == "p.copy();"

    def _handle(self, element, node, packet, names):
        self.run.packet = packet
        try:
            self.run.body(node.body, element.scope.new_child({node.packet.text: packet, **names}))
        except Dropped as dropped:
            self.outcome.drops[f"{element.name}.{dropped.args[0]}"] += 1
            return
        except Emitted as emitted:
            pins = [pin for pin in emitted.args if pin in element.pins["output"]]
        else:
            if isinstance(node, s.Every):
                return
            raise Broken(f"`{element.name}` gave no verdict")
        if not pins:
            self.outcome.drops[f"{element.name}.no_output"] += 1
        emits = Counter(target.output.text for target in s.find(s.Target, element.node))
        for name, index in sorted(pins, key=lambda pin: not self._begins_with_copy(element, pin)):
            if end := self.edges.get((element.name, (name, index))):
                self._deliver(end, packet.branch(), joins=emits[name] > 1)
            else:
                label = name if index is None else f"{name}[{index}]"
                self.outcome.drops[f"{element.name}.{label}"] += 1
