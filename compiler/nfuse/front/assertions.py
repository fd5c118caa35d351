"""Lower `assert`. It is always checked, but leaves code only if the build asks for assertions."""

from __future__ import annotations

from nfuse.check import headers
from nfuse.front import expressions
from nfuse.front.context import Context
from nfuse.front.flow import Builder, Flow
from nfuse.front.values import Arrived, Data, Slice, describe, truth
from nfuse.ir import fold, ops
from nfuse.ir.expr import FALSE, Expr, Read, Var
from nfuse.ir.types import COUNT
from nfuse_lang import syntax
from nfuse_lang.diagnostic import Diagnostic, Refused, refusal
from nfuse_lang.quick import replace, value_record
from nfuse_lang.source import Span

_LOOKS = ("find", "lookup", "search", "nf_hash_step", "nf_log2_up", "nf_same")


@value_record
class Onlooker:
    """The outlets of code that only looks at a packet."""

    span: Span
    code: Builder

    def emit(self, cx: Context, statement: syntax.Emit) -> None:
        raise refusal(self.span, "this may only look at the packet, but it can `emit`")

    def drop(self, reason: str) -> None:
        raise refusal(self.span, "this may only look at the packet, but it can `drop`")

    def leave_to_others(self) -> None:
        self.code.leave()

    def forget_other_branches(self) -> None:
        pass

    def new_copy(self) -> int:
        raise refusal(self.span, "this may only look at the packet, but it can copy it")


def lower(cx: Context, call: syntax.Call, test: syntax.Expr) -> None:
    span = call.span
    facts, trial = cx.code.flow.facts, Builder("assert", cx.code.flow.facts)
    holds = _holds(replace(cx, code=trial), test)
    refuse_effects(trial.finish(), "an `assert`", span)
    if cx.element is None and cx.code.untouched and holds == FALSE:
        raise refusal(span, "this assertion fails while a constant or an argument is worked out")
    if cx.world.claims is None or cx.element is None:
        return
    failed = fold.cast(fold.invert(_holds(cx, test)), 64)
    count(cx.code, claim(cx, cx.element.name, call), failed)
    cx.code.here = Flow(cx.code.flow.draft, facts)  # what the test parsed is not known after it


def count(code: Builder, counter: ops.Variable, more: Expr) -> None:
    place = Read((), 64, counter, (), COUNT)
    code.emit(ops.Write((fold.add(place, more),), place))


def _holds(cx: Context, test: syntax.Expr) -> Expr:
    outlets = cx.outlets and Onlooker(test.span, cx.code)
    frame = replace(cx.frame, rejects=None)
    yes, no = expressions.test(replace(cx, outlets=outlets, frame=frame, observing=True), test)
    return expressions.as_value(cx, yes, no).expr


def claim(cx: Context, owner: str, call: syntax.Call) -> ops.Claim:
    claims, span = cx.world.claims, call.span
    assert claims is not None
    if (owner, span) not in claims:
        others = sum(whose == owner and place.line == span.line for whose, place in claims)
        name = f"{owner}.assert@{span.line}" + (f"#{others + 1}" if others else "")
        tests = (argument.value for argument in call.arguments)
        says_false = any(isinstance(test, syntax.Name) and test.text == "false" for test in tests)
        claims[owner, span] = ops.Claim(name, COUNT, True, span, owner, cx.premise, says_false)
        cx.world.variables.append(claims[owner, span])
    return claims[owner, span]


def refuse_effects(blocks: ops.Blocks, what: str, span: Span) -> None:
    """A program must do the same with and without its assertions."""
    for statement in ops.statements_in(blocks):
        if effect := _effect(statement):
            help = "`get` refreshes an entry; `peek` does not" if "refresh" in effect else ""
            elsewhere = statement.span and statement.span.line != span.line
            notes = ((statement.span, "here"),) if statement.span and elsewhere else ()
            message = f"{what} may change nothing, but this one can {effect}"
            raise Refused(Diagnostic(span, message, help, notes))


def _effect(statement: ops.Statement) -> str:
    match statement:
        case ops.Assign() | ops.Copy() | ops.Write(place=Read(root=ops.Claim() | ops.Premise())):
            return ""
        case ops.TableOp(action=name) | ops.Call(function=name) if name in _LOOKS:
            return ""
        case ops.TableOp(action="refresh"):
            return f"refresh an entry of `{statement.table.name}`"
        case ops.TableOp(table=root) | ops.Write(place=Read(root=root)):
            return f"change `{root.name}`"
        case ops.Call(function="nf_random"):
            return "draw a random number"
        case ops.Report():
            return "report an event"
        case ops.Handover():
            return "change threads"
    return "write to the packet"


def equal_slices(cx: Context, slice: Slice, node: syntax.Expr, span: Span) -> Data:
    if not cx.observing:
        raise refusal(span, "`equals` belongs in an `assert` or a property", "compare with `read`")
    other = expressions.place(cx, node)
    if not isinstance(other, Slice):
        raise refusal(node.span, f"expected a slice, found {describe(other)}")
    places = [part for each in (slice, other) for part in (_base(cx, each, span), each.offset)]
    code, same = cx.code, Var("same", 1)
    differ = code.fail_if(fold.invert(fold.equal(slice.length, other.length)), "")
    if code.here is None:
        code.join(differ)
        return truth(FALSE)
    code.emit(ops.Call((*places, slice.length), "nf_same", result=same))
    flows = code.leave() + differ
    result = code.picker(flows)([same, *[FALSE] * len(differ)], "same")
    code.join(flows)
    return truth(result)


def _base(cx: Context, slice: Slice, span: Span) -> Expr:
    if isinstance(slice.shape, Arrived):
        return slice.shape.base
    headers.refuse_stale_slice(cx.code.facts, slice, span)
    return cx.code.facts.base
