"""Change where a frame starts and ends, or which buffer it is in."""

from __future__ import annotations

from nfuse.check import branches
from nfuse.front import checksums, fields, mtu, views
from nfuse.front.context import Context
from nfuse.front.facts import View
from nfuse.front.flow import Builder, Flow
from nfuse.front.headers import Header
from nfuse.front.values import NOTHING, Data, Fallible
from nfuse.ir import fold
from nfuse.ir.bounds import bounds
from nfuse.ir.expr import BYTES, Expr, Var, wide
from nfuse.ir.ops import HEADROOM, MAX_LENGTH, MIN_SENT, ROOM, Call, Copy
from nfuse_lang.diagnostic import refusal
from nfuse_lang.quick import replace
from nfuse_lang.source import Span


def copy(code: Builder, index: int) -> None:
    facts = code.facts
    base, address = Var("copy", 64, points_to=BYTES), Var("copy_address", 64)
    code.emit(Copy((facts.base, facts.start, facts.length), index, result=base))
    code.emit(Copy((), index, "address", result=address))
    code.facts = replace(facts, base=base, address=address, fork=None)


def truncate(cx: Context, limit: Expr) -> None:
    facts = cx.code.facts
    kept = _of_any_length(facts.views)
    if limit == fold.cast(fold.cast(facts.length, 16), 64):  # p.length, so nothing is cut
        cx.code.facts = replace(facts, views=kept, shape=object())
        return
    limit = fold.binary("max", limit, kept[0].header.size if kept else 0)
    length = cx.keep(fold.binary("min", facts.length, limit), "length")
    cx.code.facts = replace(
        facts,
        length=length,
        views=tuple(replace(view, span=length) for view in kept),
        shape=object(),
        shortened=facts.shortened or bounds(limit)[0] < MIN_SENT,
    )


def _of_any_length(stack: tuple[View, ...]) -> tuple[View, ...]:
    """What stays known when the frame's end moves: an outermost header such as Ethernet."""
    return tuple(v for v in stack[:1] if not (v.header.parse or v.header.checksum) and v.whole)


def grow(cx: Context, count: Expr, span: Span) -> Fallible:
    facts = cx.code.facts
    failures = _append(cx, fold.add(facts.start, facts.length), count, span)
    stack = tuple(replace(v, span=cx.code.facts.length) for v in _of_any_length(facts.views))
    cx.code.facts = replace(cx.code.facts, views=stack)
    return Fallible(NOTHING, failures)


def grow_payload(cx: Context, view: View, count: Expr, span: Span) -> Fallible:
    """The frame then ends with that payload, which the headers around it take in too."""
    code, stack = cx.code, cx.code.facts.views
    stack = stack[: code.facts.depth(view) + 1]
    if not all(each.whole for each in stack):
        raise refusal(span, "a quoted packet cannot grow")
    end, failures = fold.add(view.at, view.span), []
    for outer in (each for each in stack if each.header.checksum and each.header.checksum.payload):
        elsewhere = fold.invert(fold.equal(fold.add(outer.at, outer.span), end))
        failures += code.fail_if(elsewhere, "not_at_end")
    if code.here is None:
        return Fallible(NOTHING, failures)
    failures += _append(cx, end, count, span)
    end = fold.add(code.facts.start, code.facts.length)
    longer = [
        replace(v, span=code.length(fold.sub(end, v.at), "span"), changed=True) for v in stack
    ]
    code.facts = replace(code.facts, views=tuple(longer), shortened=True)
    for old, new in zip(stack, longer, strict=True):
        checksums.mend_length(cx, new, old.span)
    return Fallible(NOTHING, failures)


def _append(cx: Context, end: Expr, count: Expr, span: Span) -> list[Flow]:
    branches.refuse_shared_write(cx, span)
    facts, count = cx.code.facts, cx.keep(count, "count")
    if bounds(count)[0] > MAX_LENGTH:
        raise refusal(span, f"no frame can grow by more than {MAX_LENGTH} bytes")
    room = Var("room_left", 64)
    cx.code.assign(room, fold.sub(ROOM, end))
    failures = cx.code.fail_if(fold.less(room, count), "no_room")
    zero(cx.code, end, count)
    length = cx.code.length(fold.add(fold.sub(end, facts.start), count), "length")
    cx.code.facts = replace(facts, length=length, shape=object(), may_be_too_long=True)
    return failures


def pop(cx: Context, header: Header, span: Span) -> None:
    stack = cx.code.facts.views
    if not stack or stack[0].header is not header or not stack[0].visible:
        help = f"headers come off from the outside in; `p.pop_to({header.name})` uncovers this one"
        raise refusal(span, f"{header.name} is not known to be the outermost header", help)
    outer, rest = stack[0], stack[1:]
    if outer.sure < header.size:
        raise refusal(span, f"only part of this {header.name} header is checked")
    start, length = fold.add(outer.at, outer.size), fold.sub(outer.span, outer.size)
    _start_at(cx, start, length, () if rest and rest[0].gap else rest)


def pop_to(cx: Context, view: View) -> None:
    inner = cx.code.facts.views[cx.code.facts.depth(view) + 1 :]
    _start_at(cx, view.at, view.span, (replace(view, gap=False), *inner))


def _start_at(cx: Context, start: Expr, length: Expr, stack: tuple[View, ...]) -> None:
    is_moved = start != cx.code.facts.start
    start, length = cx.keep(start, "start"), cx.code.length(length, "length")
    cx.code.facts = replace(
        cx.code.facts, start=start, length=length, views=stack, shape=object(), shortened=True
    )
    if is_moved:
        mtu.note_new_start(cx.code)


def push(cx: Context, header: Header, given: dict[str, Data], span: Span) -> Fallible:
    branches.refuse_shared_write(cx, span)
    code, facts = cx.code, cx.code.facts
    failures = code.fail_if(fold.less(fold.add(facts.start, HEADROOM), header.size), "no_room")
    if code.here is None:
        return Fallible(NOTHING, failures)
    start = cx.keep(fold.sub(facts.start, header.size), "start")
    length = code.length(fold.add(facts.length, header.size), "length")
    view = View(header, start, wide(header.size), length, header.size, {})
    code.facts = replace(
        facts,
        start=start,
        length=length,
        views=(view, *facts.views),
        shape=object(),
        may_be_too_long=True,
    )
    zero(code, start, view.size)
    for name, value in given.items():
        fields.initialise(cx, view, header.fields[name].cells, value)
    view = replace(view, findings=views.first_findings(cx, view))
    code.facts = replace(code.facts, views=(view, *facts.views))
    if header.checksum and not header.checksum.pseudo:
        checksums.fill(cx, view, span)
    return Fallible(view.handle, failures)


def zero(code: Builder, at: Expr, count: Expr) -> None:
    code.emit(Call((code.facts.base, at, count), "nf_zero"))
