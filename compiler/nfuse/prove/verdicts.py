"""Decide each assertion of a program."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from nfuse import build
from nfuse.api import NF
from nfuse.ir import fold, ops
from nfuse.ir.expr import Expr
from nfuse.prove import replay, search
from nfuse.prove.execute import Counted, Run, execute
from nfuse.prove.formula import Translation
from nfuse.prove.questions import questions
from nfuse.prove.replay import Case, Routine
from nfuse.prove.solver import Clock, OutOfTime
from nfuse.prove.witness import Witness

ROUNDS = (16, 256)  # the longest loops that are written out: at first, and if that was not enough
_PLAIN_TERMS = 300  # how hard to look for a sign that nothing gets to an assertion


@dataclass(frozen=True)
class Proved:
    pass


@dataclass(frozen=True)
class Unreached:
    """Of a property's assertion, which then says nothing."""

    property_applies: bool  # to any frame


@dataclass(frozen=True)
class Broken:
    case: Case


@dataclass(frozen=True)
class Undecided:
    reason: str


Verdict = Proved | Unreached | Broken | Undecided


class Prover:
    def __init__(self, path: Path, defines: Mapping[str, str]) -> None:
        self._program = program = build.check(path, defines, assertions=True)
        claims = [each for each in program.variables if isinstance(each, ops.Claim)]
        self.claims = sorted(claims, key=lambda each: (each.span.source.name, each.span.start))
        self.ports = program.ports
        self._binary = cache(lambda: NF(path, defines, assertions=True))
        named: list[ops.Loop | ops.Expiry | ops.Command]
        named = [*program.loops, *program.expiries, *program.commands]
        self._routines: list[tuple[Routine, ops.Blocks]] = [(each, each.blocks) for each in named]
        self._routines += [(None, program.start), (None, program.configure)]
        self._run = cache(self._execute)

    def decide(self, claim: ops.Claim, seconds: float) -> Verdict:
        clock = Clock(seconds)
        try:
            verdicts = []
            for index in self._counting(claim):
                verdicts.append(self._in_routine(claim, index, clock))
                if isinstance(verdicts[-1], Broken):
                    return verdicts[-1]
            if doubts := [each for each in verdicts if isinstance(each, Undecided)]:
                return doubts[0]
            return self._unless_idle(claim, clock)
        except OutOfTime:
            return Undecided(f"Z3 gave no answer in {seconds:g} s")
        except RecursionError:
            return Undecided("it depends on too long a chain of writes")

    def _counting(self, counter: Counted) -> list[int]:
        return [k for k, (_, blocks) in enumerate(self._routines) if _writes(blocks, counter)]

    def _execute(self, index: int, rounds: int) -> Run:
        routine, blocks = self._routines[index]
        entry = routine.entry if isinstance(routine, ops.Expiry) else None
        return execute(self._program, blocks, rounds, entry)

    def _in_routine(self, claim: ops.Claim, index: int, clock: Clock) -> Verdict:
        verdict: Verdict = Proved()
        for rounds in ROUNDS:
            run, verdict, may_help = self._run(index, rounds), Proved(), False
            for fails, way in questions(run, claim):
                formula, facts = Translation(run.terms), [fails, _fits(run), *way]
                model = search.solution(run, formula, facts, clock)
                if model is None:
                    continue
                witness, binary = Witness(run, formula, model), self._binary()
                for case in replay.cases(self._program, self._routines[index][0], run, witness):
                    if case.breaks(binary, claim):
                        return Broken(case.shortened(binary, claim))
                verdict = Undecided("Z3 found a way to break it, but the binary did not take it")
                may_help |= bool(formula.guesses)
            if not may_help:
                break
        return verdict

    def _unless_idle(self, claim: ops.Claim, clock: Clock) -> Verdict:
        """`assert(false)` means that nothing gets there. Any other should be got to."""
        if claim.premise is None:
            return Proved()
        if not claim.says_false and self._may_reach(claim, clock):
            return Proved()
        applies = self._may_reach(claim.premise, clock)
        return Proved() if claim.says_false and applies else Unreached(applies)

    def _may_reach(self, counter: Counted, clock: Clock) -> bool:
        for run in (self._run(index, ROUNDS[0]) for index in self._counting(counter)):
            for _, way in questions(run, counter):
                if search.is_possible(Translation(run.terms), way, clock, _PLAIN_TERMS):
                    return True
        return False


def _writes(blocks: ops.Blocks, counter: Counted) -> bool:
    writes = (each for each in ops.statements_in(blocks) if isinstance(each, ops.Write))
    return any(write.place.root is counter for write in writes)


def _fits(run: Run) -> Expr:
    return run.terms.keep(fold.invert(fold.less(run.given[ops.ROOM], run.given[ops.LENGTH])))
