"""Internet checksums: mend them for each write (RFC 1624), test them, and fill them in."""

from __future__ import annotations

from nfuse.front import expressions, fields, mtu, places
from nfuse.front.context import Context
from nfuse.front.facts import View
from nfuse.front.flow import Flow
from nfuse.front.headers import Checksum
from nfuse.front.values import Data
from nfuse.ir import fold, types
from nfuse.ir.bounds import ceiling
from nfuse.ir.expr import ZERO, Const, Expr, Sum
from nfuse.ir.ops import Mend, Odds, Store
from nfuse_lang import syntax
from nfuse_lang.diagnostic import refusal
from nfuse_lang.quick import value_record
from nfuse_lang.source import Span

_FOLD = 0x0001_0001_0001_0001  # the top 16 bits of a product with this are the folded sum


@value_record
class Change:
    at: Expr
    gain: Expr  # of a sum that starts there: signed, and within 2^33 of zero

    def of_sum(self, start: Expr) -> Expr:
        odd = fold.binary("and", fold.sub(self.at, start), 1)
        return fold.binary("shl", self.gain, fold.binary("mul", odd, 8))


def changed(cx: Context, at: Expr, old: Expr, new: Expr) -> Change:
    """The bytes at `at` go from `old` to `new`, both as a Load gives them."""
    gain: Expr = ZERO
    for shift in range(0, old.bits, 32):
        gain = fold.add(gain, fold.sub(_word(new, shift), _word(old, shift)))
    return Change(at, cx.keep(gain, "gain"))


def _word(raw: Expr, shift: int) -> Expr:
    if shift >= raw.bits:
        return ZERO
    return fold.binary("and", fold.binary("shr", fold.cast(raw, 64), shift), 0xFFFF_FFFF)


def mend_around(cx: Context, view: View, change: Change, *, own: bool) -> None:
    """After a write in this view: its own checksum if that covers it, then those around it."""
    outer = [each for each in _covering_payload(cx, view) if each.identity is not view.identity]
    if own and view.header.checksum is not None:
        _mend_view(cx, view, outer, change.of_sum(view.at))
    _mend_each(cx, outer, change)


def mend_pseudo(cx: Context, view: View, pseudo: syntax.Pseudo, old: Data, new: Data) -> None:
    """Before a write to a `pseudo` field: the checksum of whatever header comes next."""
    skipped: list[Flow] = []
    if pseudo.test is not None:
        yes, skipped = expressions.test(fields.inside(cx, view, view.header.scope), pseudo.test)
        cx.code.join(yes)
    if cx.code.here is not None:
        stack = cx.code.facts.views
        inner = stack[cx.code.facts.depth(view) + 1 :][:1]
        outer, gain = _covering_payload(cx, view), cx.keep(fold.sub(_sum(new), _sum(old)), "gain")
        if not inner or inner[0].header.checksum is None:
            _mend_unknown(cx, view, outer, gain)
        elif inner[0].header.checksum.pseudo:
            _mend_view(cx, inner[0], outer, gain)
    cx.code.join(cx.code.leave() + skipped)


def mend_length(cx: Context, view: View, old_span: Expr) -> None:
    """After its payload has grown by zeros: a pseudo-header holds the length."""
    if view.header.checksum and view.header.checksum.pseudo:
        old, new = (_sum(Data(types.U16, (fold.cast(span, 16),))) for span in (old_span, view.span))
        _mend_view(cx, view, _covering_payload(cx, view)[:-1], fold.sub(new, old))


def _sum(value: Data) -> Expr:
    """What it adds to a pseudo-header."""
    total: Expr = ZERO
    for part, leaf in zip(value.parts, types.scalars(value.type), strict=True):
        raw = part if leaf.kind == "address" else fold.swap(fold.cast(part, max(16, part.bits)))
        total = fold.add(total, fold.add(_word(raw, 0), _word(raw, 32)))
    return total


def _mend_unknown(cx: Context, view: View, outer: list[View], gain: Expr) -> None:
    ends: list[Flow] = []
    at, room = fold.add(view.at, view.size), fold.sub(view.span, view.size)
    for header in cx.world.all_headers():
        linked = header.link_from(view.header)
        if linked and linked[0].test and header.checksum and header.checksum.pseudo:
            yes, no = expressions.test(fields.inside(cx, view, linked[1]), linked[0].test)
            cx.code.join(yes)
            ends += cx.code.fail_if(fold.less(room, header.checksum.start + 2), "")
            if cx.code.here is not None:
                _mend(cx, at, header.checksum, outer, gain)
            ends += cx.code.leave()
            cx.code.join(no)
    cx.code.join(ends + cx.code.leave())


def _mend_each(cx: Context, views: list[View], change: Change) -> None:
    for depth in reversed(range(len(views))):
        _mend_view(cx, views[depth], views[:depth], change.of_sum(views[depth].at))


def _mend_view(cx: Context, view: View, outer: list[View], gain: Expr) -> None:
    checksum = view.header.checksum
    assert checksum is not None
    end, absent = checksum.start + 2, []
    if view.sure < end:  # a quote may stop short of it
        absent = cx.code.fail_if(fold.less(view.span, end), "", Odds.USUAL)
    if cx.code.here is not None:
        _mend(cx, view.at, checksum, outer, gain)
    cx.code.join(cx.code.leave() + absent)


def _mend(cx: Context, header_at: Expr, checksum: Checksum, outer: list[View], gain: Expr) -> None:
    base, at = cx.code.facts.base, fold.add(header_at, checksum.start)
    stored = fold.load(base, at, 2)
    old = cx.keep(stored, "old_checksum") if outer else stored
    cx.code.emit(Mend((base, at, gain), _form(checksum)))
    mtu.note_write(cx.code, at, 2)
    if outer:
        _mend_each(cx, outer, changed(cx, at, old, stored))


def _form(checksum: Checksum) -> str:
    if checksum.optional:
        return "optional"
    # With no pseudo-header, a message can be all zeros, and then only 0xffff is right.
    return "nonzero" if checksum.payload and not checksum.pseudo else "plain"


def is_right(cx: Context, view: View, span: Span) -> Expr:
    checksum = _declared(view, span)
    right = fold.equal(_total(cx, view, checksum, span), 0xFFFF)
    if not checksum.optional:
        return right
    stored = fold.load(cx.code.facts.base, fold.add(view.at, checksum.start), 2)
    return fold.binary("or", fold.equal(stored, 0), right)


def fill(cx: Context, view: View, span: Span) -> None:
    checksum = _declared(view, span)
    base, at = cx.code.facts.base, fold.add(view.at, checksum.start)
    old = cx.keep(fold.load(base, at, 2), "old_checksum")
    cx.code.emit(Store((base, at, Const(0, 16)), 2))
    new = cx.keep(fold.invert(_total(cx, view, checksum, span)), "checksum")
    if checksum.optional:
        new = cx.keep(fold.select(fold.equal(new, 0), Const(0xFFFF, 16), new), "checksum")
    cx.code.emit(Store((base, at, new), 2))
    mtu.note_write(cx.code, at, 2)
    mend_around(cx, view, changed(cx, at, old, new), own=False)


def _total(cx: Context, view: View, checksum: Checksum, span: Span) -> Expr:
    covered = Sum((cx.code.facts.base, view.at, view.span if checksum.payload else view.size), 16)
    cx.code.work += cx.code.trips * ceiling(covered.args[2]) // 4
    if not checksum.pseudo:
        return covered
    depth = cx.code.facts.depth(view)
    if depth == 0:
        help = "push the header that comes before it first"
        raise refusal(span, f"the checksum of {view.header.name} needs a pseudo-header", help)
    total, length = fold.cast(covered, 64), Data(types.U16, (fold.cast(view.span, 16),))
    for value in (length, *_pseudo_values(cx, cx.code.facts.views[depth - 1], span)):
        total = fold.add(total, _sum(value))
    return fold.cast(fold.binary("shr", fold.binary("mul", total, _FOLD), 48), 16)


def _pseudo_values(cx: Context, view: View, span: Span) -> list[Data]:
    scope = fields.inside(cx, view, view.header.scope).scope
    return [
        places.data(cx, scope.get(member.name), span)
        for member in view.header.node.members
        if isinstance(member, (syntax.Field, syntax.Finding)) and member.pseudo
    ]


def _declared(view: View, span: Span) -> Checksum:
    if view.header.checksum is None:
        raise refusal(span, f"{view.header.name} has no checksum")
    if view.sure < view.header.size:
        raise refusal(span, f"only the first {view.sure} bytes of {view.header.name} are checked")
    return view.header.checksum


def _covering_payload(cx: Context, view: View) -> list[View]:
    """The views whose checksums cover this one's payload, outermost first."""
    views = cx.code.facts.views[: cx.code.facts.depth(view) + 1]
    return [each for each in views if each.header.checksum and each.header.checksum.payload]
