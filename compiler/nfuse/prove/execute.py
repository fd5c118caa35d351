"""Run a routine on unknowns, along all of its paths at once, and note where assertions fail."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from nfuse.ir import fold, ops
from nfuse.ir.bounds import bounds
from nfuse.ir.dataflow import live_on_entry
from nfuse.ir.expr import FALSE, TRUE, Expr, Read, Root, Var, wide
from nfuse.ir.ops import Block, Blocks, Program, Statement
from nfuse.prove import tables
from nfuse.prove.loops import Cycle, cycles
from nfuse.prove.machine import FRAME, RECEIVED, Machine, general, place
from nfuse.prove.memory import Forgotten, Guess, Initial, Memory, Moved, Stored
from nfuse.prove.paths import START, Paths, Point, Step
from nfuse.prove.positions import BITS
from nfuse.prove.terms import Mended, Same, Terms, Unknown
from nfuse_lang.quick import record

Counted = ops.Claim | ops.Premise

_UNSEEN = (ops.Count, ops.Send, ops.Report, ops.Reject)


@record
class Site:
    """One time that an assertion is tested, or that a property applies."""

    claim: Counted
    reached: Expr
    fails: Expr


@dataclass
class Run:
    initial: Callable[[Root], Memory]
    terms: Terms = field(default_factory=Terms)
    given: dict[Var, Expr] = field(default_factory=dict)
    sites: list[Site] = field(default_factory=list)
    too_long: Expr = FALSE  # no port would let the frame in


def execute(program: Program, blocks: Blocks, rounds: int, entry: Var | None = None) -> Run:
    """Loops of up to so many rounds are written out. `entry` is that of `on expire`."""
    zeros = (ops.Variable, ops.Table) if blocks is program.start else ()
    run = Run(cache(lambda root: Initial(root, isinstance(root, zeros))))
    fresh = run.terms.fresh
    run.given = {
        ops.PACKET: wide(RECEIVED),
        ops.LENGTH: fresh(64, ops.MIN_SENT, ops.MAX_LENGTH),
        ops.ROOM: fresh(64, 0, ops.MAX_LENGTH),
        ops.NOW: fresh(64),
        **({entry: fresh(64, 1, tables.OLD_ENTRIES - 1)} if entry else {}),
    }
    machine = Machine(run.terms, run.initial)
    machine.values, machine.memories = dict(run.given), {RECEIVED: FRAME}
    run.too_long = machine.is_too_long(wide(RECEIVED), wide(0), run.given[ops.LENGTH])
    executor = _Executor(program, blocks, rounds, run)
    executor.arriving[blocks[0].label].append((START, machine))
    executor.follow(blocks)
    return run


def _places(write: Statement) -> range | None:
    """The bytes that it can change, where that is plain from its offset."""
    if isinstance(write, ops.Store | ops.Mend):
        first, last = bounds(write.args[1])
        end = last + (write.size if isinstance(write, ops.Store) else 2)
        return range(first, end) if end < 2**BITS else None
    return None


class _Executor:
    def __init__(self, program: Program, blocks: Blocks, rounds: int, run: Run) -> None:
        self.arriving: dict[int, list[tuple[Step, Machine]]] = defaultdict(list)
        self._run, self._terms, self._rounds = run, run.terms, rounds
        self._paths, self._tables = Paths(run.terms), tables.Tables(program.expiries)
        self._live, self._cycles = live_on_entry(blocks), cycles(blocks)

    def follow(self, blocks: Blocks) -> None:
        """A loop leaves nothing that arrives at its own blocks, so they are then passed over."""
        for block in blocks:
            if block.label in self._cycles:
                self._repeat(self._cycles[block.label])
            elif block.label in self.arriving:
                self._block(block, *self._enter(block))

    def _repeat(self, cycle: Cycle) -> None:
        head, followed = cycle.blocks[0], cycle.followed(self._rounds)
        for count in range(followed + 1):
            if head.label not in self.arriving:
                return
            point, machine = self._enter(head)
            if count == followed:
                self._forget(cycle, machine, self._paths.reaches(point))
            self._block(head, point, machine)
            self.follow(cycle.blocks[1:])
        if head.label in self.arriving:  # the round that stood for all others: the loop may end
            point, machine = self._enter(head)
            (after,) = set(head.targets) - cycle.labels
            self._statements(head, point, machine)
            self.arriving[after].append((Step(point, TRUE, point.share), machine))

    def _forget(self, cycle: Cycle, machine: Machine, when: Expr) -> None:
        """All that the loop can change now holds anything."""
        statements, before = ops.statements_in(cycle.blocks), dict(machine.values)
        for each in statements:
            if each.result is not None and each.result in before:
                limits = each.result.floor, min(each.result.ceiling, 2**each.result.bits - 1)
                machine.values[each.result] = self._terms.define(
                    Unknown(Guess(when)), each.result.bits, *limits
                )
            match each:
                case ops.Write(place=Read(root=root, path=path)):
                    paths = frozenset([general(path)])
                    machine.memories[root] = Forgotten(machine.memory(root), paths, Guess(when))
                case ops.TableOp(table=table, action=action) if action not in tables.LOOKS:
                    self._tables.make_room(machine, table)
                    machine.memories[table] = Forgotten(machine.memory(table), None, Guess(when))
                case ops.Store() | ops.Mend() | ops.Call(function="nf_zero" | "nf_move"):
                    assert isinstance(each.args[0], Var)
                    change = partial(Forgotten, guess=Guess(when), places=_places(each))
                    machine.change_buffer(before[each.args[0]], change)

    def _enter(self, block: Block) -> tuple[Point, Machine]:
        steps, machines = zip(*self.arriving.pop(block.label), strict=True)
        point, tests = self._paths.join(steps)
        ways = list(zip(tests, machines, strict=True))
        return point, machines[0].joined(ways, self._live[block.label])

    def _block(self, block: Block, point: Point, machine: Machine) -> None:
        self._statements(block, point, machine)
        if block.targets:
            for index, step in self._paths.branch(point, machine.value(block.test or TRUE)):
                self.arriving[block.targets[index]].append((step, machine))

    def _statements(self, block: Block, point: Point, machine: Machine) -> None:
        for statement in block.statements:
            if isinstance(statement, _UNSEEN):
                continue
            args = [machine.value(arg) for arg in statement.args]
            if isinstance(statement, ops.Write) and isinstance(statement.place.root, Counted):
                fails = self._terms.keep(fold.invert(fold.equal(args[-1], 0)))
                self._run.sites.append(
                    Site(statement.place.root, self._paths.reaches(point), fails)
                )
            elif (result := self._apply(statement, args, machine)) and statement.result:
                machine.values[statement.result] = result

    def _apply(self, statement: Statement, args: Sequence[Expr], machine: Machine) -> Expr | None:
        match statement:
            case ops.Assign():
                return args[0]
            case ops.Write(place=leaf):
                machine.write(leaf.root, *place(leaf, args[:-1]), args[-1])
            case ops.Store(size=size):
                machine.change_buffer(args[0], lambda old: Stored(old, args[1], size, args[2]))
            case ops.Mend(form=form):
                new = self._terms.define(
                    Mended(machine.load(args[0], args[1], 2), args[2], form), 16
                )
                machine.change_buffer(args[0], lambda old: Stored(old, args[1], 2, new))
            case ops.Copy(part="data"):  # of all bytes: the checker lets nothing see the others
                machine.memories[statement.index + 1] = machine.buffer(args[0])
                return wide(statement.index + 1)
            case ops.Copy():
                return wide(0)
            case ops.TooLong():
                return machine.is_too_long(*args)
            case ops.TableOp():
                return self._tables.apply(machine, statement, args)
            case ops.Call(function=function):
                return self._call(function, args, machine)
            case _:
                raise AssertionError(type(statement))
        return None

    def _call(self, function: str, args: Sequence[Expr], machine: Machine) -> Expr | None:
        match function, args:
            case "nf_zero", (base, start, length):
                machine.change_buffer(base, lambda old: Moved(old, start, length, None))
            case "nf_move", (base, start, source, length):
                machine.change_buffer(base, lambda old: Moved(old, start, length, source))
            case "nf_same", (base, start, other, other_start, length):
                memories = machine.buffer(base), machine.buffer(other)
                return self._terms.define(Same(memories, (start, other_start), length), 1)
            case "nf_log2_up", (value,):
                limits = [(fold.less(value, 2**k + 1), wide(k)) for k in range(64)]
                return self._terms.choose([*limits, (TRUE, wide(64))])
            case "nf_hash_step", _:
                return self._terms.define(Unknown(function, tuple(args)), 64)
            case _:
                assert function == "nf_random", function
                return self._terms.fresh(64)
        return None
