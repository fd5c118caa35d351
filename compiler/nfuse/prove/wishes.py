"""What a solution should be like, so that it can be replayed and is easy to read."""

from __future__ import annotations

from collections.abc import Iterator

import z3

from nfuse.ir import ops, types
from nfuse.ir.expr import Expr
from nfuse.prove import operators, tables
from nfuse.prove.execute import Run
from nfuse.prove.formula import Given, Translation
from nfuse.prove.machine import general, mtu
from nfuse.prove.operators import Formula, resized
from nfuse.prove.terms import Unknown

USUAL_MTU = 1500
MOST_LEAVES = 256  # of a variable that `set` takes
_USUAL_ROOM = 2048
_USUAL_TIME = 1_700_000_000 * 10**9
_LAST_TIME = 2**32 * 10**9 - 1  # of a capture
_LENGTHS = (512, 256, 128, 80)


def needs(run: Run, formula: Translation) -> list[Formula]:
    """Without these a replay may go another way. The most important come first."""
    length, now, room = (formula(run.given[each]) for each in (ops.LENGTH, ops.NOW, ops.ROOM))
    return [
        *(z3.Not(formula(guess)) for guess in formula.guesses),
        z3.Not(formula(run.too_long)),
        z3.ULE(length, resized(formula(mtu(run.terms)), 64) + ops.MIN_FRAME),
        z3.ULE(now, _LAST_TIME),
        room == _USUAL_ROOM,
        *_usual_tables(formula),
        *(wish for given in list(formula.given) for wish in _settable(given)),
    ]


def likes(run: Run, formula: Translation) -> list[Formula]:
    """These only make it plainer."""
    length, now = formula(run.given[ops.LENGTH]), formula(run.given[ops.NOW])
    return [
        formula(mtu(run.terms)) == USUAL_MTU,
        *(wish for given in list(formula.given) for wish in _default(formula, given)),
        *(wish for given in list(formula.given) for wish in _empty(given)),
        *(z3.ULE(length, limit) for limit in _LENGTHS),
        now == _USUAL_TIME,
    ]


def _usual_tables(formula: Translation) -> Iterator[Formula]:
    for term, value in list(formula.done.items()):
        match formula.terms.definitions[term]:
            case Unknown(name=tables.Room()):
                yield value
            case Unknown(name=tables.Normal(word=word), args=words):
                yield value == formula(words[word])
            case Unknown(name=tables.Search(), args=(_, length, below)):
                yield z3.And(z3.ULE(value, formula(below)), z3.Or(value == 0, formula(length) != 0))


def _settable(given: Given) -> Iterator[Formula]:
    root, value = given.memory.root, given.value
    if isinstance(root, ops.Variable) and root.type.leaf_count > MOST_LEAVES:
        yield _is_zero(value)
    elif "mask" in given.path[-2:] and z3.is_bv(value) and value.size() >= types.IP4.bits:
        hosts = ~operators.apply("swap", [value], value.size())
        yield hosts & (hosts + 1) == 0


def _default(formula: Translation, given: Given) -> Iterator[Formula]:
    if isinstance(param := given.memory.root, ops.Param):
        defaults: list[Expr] = [
            value
            for (path, _), value in zip(types.leaves(param.type), param.default, strict=True)
            if general(path) == given.path
        ]
        indexed = (z3.And(*(k == index for k in given.address)) for index in range(len(defaults)))
        yield z3.And(*map(z3.Implies, indexed, (given.value == formula(d) for d in defaults)))


def _empty(given: Given) -> Iterator[Formula]:
    if given.path in (*tables.HOLDERS, tables.ANSWER) or isinstance(
        given.memory.root, ops.Variable
    ):
        yield _is_zero(given.value)


def _is_zero(value: Formula) -> Formula:
    return z3.Not(value) if z3.is_bool(value) else value == 0
