"""Statements, blocks and whole programs.

Every statement holds the expressions that it reads in `args` and the variable that it sets, if
any, in `result`, so that most passes need not tell the kinds apart.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import field
from enum import IntEnum

from nfuse.ir.expr import BYTES, Expr, Read, Root, Setting, Var
from nfuse.ir.types import Scalar, Struct, Type
from nfuse_lang.quick import record, value_record
from nfuse_lang.source import Span

HEADROOM = 128  # NF_HEADROOM
MIN_FRAME, MIN_SENT, MAX_LENGTH = 14, 17, 0xFFFF
TAG_BYTES, TAG_TYPES_AT = 4, (12, 16)  # of the VLAN tags that nf_mtu_needed leaves out

# What a routine is given.
PACKET = Var("packet", 64, points_to=BYTES)
LENGTH = Var("length", 64, floor=MIN_SENT, ceiling=MAX_LENGTH)
ADDRESS = Var("address", 64)  # of the packet, as devices see it
ROOM = Var("room", 64, ceiling=MAX_LENGTH)  # bytes in a buffer from the packet's first on
NOW = Var("now", 64)
THREAD = Var("nf_thread", 64)
WORDS = Var("words", 64, points_to=BYTES)  # that came with a frame from another thread
RESUMED = Var("resumed", 1)  # see passes/handover.py
GIVEN = (PACKET, LENGTH, ADDRESS, ROOM, NOW, THREAD, WORDS, RESUMED)


@record
class Variable(Root):
    type: Type
    transient: bool


@record
class Premise(Variable):
    """Counts the packets that a property applies to."""


@record
class Claim(Variable):
    """Counts the failures of one `assert` in one element or property."""

    span: Span
    owner: str
    premise: Premise | None  # of the property that it is in
    says_false: bool  # it is `assert(false)`


@record
class Arguments(Root):
    """Those of a command."""

    type: Struct
    defaults: dict[str, tuple[Expr, ...]]


@value_record
class Event:
    element: str
    type: Struct


@record
class Param(Setting):
    type: Type
    default: tuple[Expr, ...]
    help: str


@record
class Mtu(Setting):
    port: int


@record
class Derived(Setting):
    """Worked out whenever params change."""

    value: Expr


@record
class Table(Root):
    keys: tuple[Type, ...]
    value: Type | None
    capacity: int
    idle: Expr
    evicts: bool
    transient: bool
    index: str = ""  # "prefixes", "rules" or "patterns": see runtime/indexes
    ignores_case: bool = False

    @property
    def small_value(self) -> Scalar | None:
        """The value's type, if it is one that the index holds itself."""
        most = {"prefixes": 24, "patterns": 32}.get(self.index, 0)
        return self.value if isinstance(self.value, Scalar) and self.value.bits <= most else None


@value_record
class Statement:
    args: tuple[Expr, ...]
    result: Var | None = field(default=None, kw_only=True)
    span: Span | None = field(default=None, kw_only=True, compare=False)


class Assign(Statement):
    """result = args[0]"""


@value_record
class Store(Statement):
    """(base, offset, value): the inverse of Load."""

    size: int


@value_record
class Mend(Statement):
    """(base, offset, change): the bytes under this checksum now sum to `change` more (signed)."""

    form: str  # "plain", "nonzero" (0 is written 0xffff) or "optional" (and 0 stays 0)
    # "either" has a fourth argument, which is all ones for "optional" and 0 for "plain".


@value_record
class Write(Statement):
    """(*place.args, value): the inverse of Read."""

    place: Read


@value_record
class Call(Statement):
    """A function of the runtime's. It may read and write the packet."""

    function: str


@value_record
class Copy(Statement):
    """(base, start, length): result = the base of private buffer `index`, holding those bytes."""

    index: int
    part: str = "data"  # with no args, "address" gives the buffer's address for devices


@value_record
class TableOp(Statement):
    """`find`, `probe`, `insert`, `lookup` and `prefetch` take a key's words, and `search` takes
    (base, offset, length, below). `refresh`, `renew`, `set_idle`, `remove` and `index` take an
    entry first."""

    table: Table
    action: str
    key: int = 0
    hint: int | None = None  # look-ahead: `probe` fills this hint and `find` tries it first


@value_record
class Count(Statement):
    """Adds args[0] to a counter."""

    group: str  # "drops" or "books"
    name: str


@value_record
class Send(Statement):
    """(address, length), and the class if the port has several"""

    port: str
    lane: int


@value_record
class TooLong(Statement):
    """(base, start, length): result = whether the port's MTU refuses this frame."""

    port: str
    lane: int


@value_record
class Choice(Statement):
    """On one of these ports and lanes, `send` takes (index, address, length). `fits` takes (index,
    length), and its result is true only if the port's MTU allows any frame of that length."""

    rings: tuple[tuple[str, int], ...]
    action: str


@value_record
class Report(Statement):
    """(time, *leaves)"""

    event: Event


@value_record
class Reject(Statement):
    """Ends a command, whose changes are then undone."""

    reason: str


class Handover(Statement):
    """(thread, base, start, length, *words): result = whether that thread had room for it."""


class Restart(Statement):
    """Hands the packet, which is as it arrived, to the loop's `general` routine."""


class Odds(IntEnum):
    USUAL = 0
    UNLIKELY = 1
    RARE = 2  # worth a second copy of what follows, to keep the usual path free of it


@value_record
class Block:
    """Goes to `targets[0]` if `test` holds or is None, else to `targets[1]`. No target: the end."""

    label: int
    name: str
    statements: tuple[Statement, ...]
    test: Expr | None
    targets: tuple[int, ...]
    odds: Odds = Odds.USUAL
    trips: int = 1  # the most times that it runs for one packet


# The entry comes first, and only the jump that repeats a loop goes backwards.
Blocks = tuple[Block, ...]


@record
class Column(Var):
    """In a screen: the four bytes at this offset of each packet."""

    offset: int = 0


Word = tuple[Expr, Expr]  # in a screen: the low and the high half of 64 bits


@record
class Screen:
    """Work for eight packets at once, in the expressions of ir/lanes.py, and what it leaves."""

    fails: Expr
    keys: dict[int, tuple[Word, ...]]  # for each hint
    prefetches: tuple[TableOp, ...]  # of carried words
    carried: dict[Var, Word]
    blocks: Blocks  # for a packet that passed; they read the carried variables


@value_record
class Pace:
    """Of `every RATE for COUNT`. Both may read params."""

    rate: Expr
    count: Expr


@value_record
class Buffer:
    """A buffered port."""

    port: str
    classes: int
    frames: int  # in each class's queue
    slots: int
    settings: tuple[tuple[str, Expr], ...]  # members of struct nf_shaping; they may read params


@value_record
class Loop:
    """What one agent does with one packet."""

    name: str
    port: str | None
    period: int  # of an `every` handler, in nanoseconds; 0 for a port
    blocks: Blocks
    general: Blocks = ()  # all that `blocks` was before its rare paths were taken out
    look_ahead: Blocks = ()
    screen: Screen | None = None
    resume: Blocks = ()  # for a packet that another thread hands over
    pace: Pace | None = None  # then the period never ends


@value_record
class Expiry:
    table: Table
    entry: Var
    blocks: Blocks


@value_record
class Command:
    name: str
    help: str
    arguments: Arguments | None
    blocks: Blocks


@value_record
class Program:
    name: str
    help: str
    ports: tuple[str, ...]
    params: tuple[Param, ...]
    variables: tuple[Variable, ...]
    tables: tuple[Table, ...]
    start: Blocks
    configure: Blocks
    expiries: tuple[Expiry, ...]
    commands: tuple[Command, ...]
    loops: tuple[Loop, ...]
    threads: int
    derived: tuple[Derived, ...] = ()
    buffers: tuple[Buffer, ...] = ()

    def routines(self) -> list[Blocks]:
        found = [self.start, self.configure, *(expiry.blocks for expiry in self.expiries)]
        found += [command.blocks for command in self.commands]
        return found + [b for loop in self.loops for b in (loop.blocks, loop.general, loop.resume)]


def statements_in(blocks: Iterable[Block]) -> list[Statement]:
    return [statement for block in blocks for statement in block.statements]


def expressions(block: Block) -> list[Expr]:
    found = [arg for statement in block.statements for arg in statement.args]
    return found if block.test is None else [*found, block.test]
