"""The methods of a slice. Each tests its bounds, and fails with `truncated`."""

from __future__ import annotations

from dataclasses import replace

from nfuse.check import branches, headers
from nfuse.front import arguments, assertions, checksums, convert, expressions, mtu, places
from nfuse.front.context import Context
from nfuse.front.values import NOTHING, Data, Fallible, Slice, TypeName, Value
from nfuse.ir import fold, types
from nfuse.ir.bounds import ceiling
from nfuse.ir.expr import Expr, Sum
from nfuse.ir.ops import MAX_LENGTH, Call, Store
from nfuse.ir.types import Scalar, Type
from nfuse_lang import syntax
from nfuse_lang.diagnostic import refusal
from nfuse_lang.source import Span

METHODS = {
    "read": ["type", "at"],
    "write": ["at", "value"],
    "skip": ["at"],
    "take": ["at"],
    "equals": ["other"],
}


def method(cx: Context, slice: Slice, name: syntax.Name, node: syntax.Call) -> Value:
    parameters = arguments.signature("a slice", name, METHODS)
    given = arguments.match(name, node.arguments, parameters)
    if name.text == "equals":
        return assertions.equal_slices(cx, slice, given["other"], node.span)
    at = convert.integer(expressions.value(cx, given["at"]), given["at"].span)
    at = cx.keep(fold.binary("min", at, MAX_LENGTH + 1) if _may_wrap(at) else at, "at")
    value: Value = NOTHING
    layout: list[tuple[int, Scalar]] = []
    if name.text == "write":
        value = expressions.value(cx, given["value"])
        if isinstance(value, Slice):
            return _copy(cx, slice, at, value, node.span)
        value = _typed(cx, value, given["value"].span)
        layout = _layout(value.type, given["value"].span)
    elif name.text == "read":
        layout = _layout(type := _type(cx, given["type"]), given["type"].span)
    headers.refuse_stale_slice(cx.code.facts, slice, node.span)
    size = sum(leaf.bits // 8 for _, leaf in layout)
    failures = cx.code.fail_if(fold.exceeds(at, size, slice.length), "truncated")
    if cx.code.here is None:
        return Fallible(NOTHING, failures)
    start = fold.add(slice.offset, at)
    if isinstance(value, Data):
        _write(cx, slice, start, layout, value, node.span)
        return Fallible(NOTHING, failures)
    if name.text == "read":
        return Fallible(Data(type, tuple(_read(cx, start, *cell) for cell in layout)), failures)
    if name.text == "take":
        return Fallible(replace(slice, length=cx.code.length(at, "length")), failures)
    length = cx.code.length(fold.sub(slice.length, at), "length")
    return Fallible(replace(slice, offset=cx.keep(start, "offset"), length=length), failures)


def _may_wrap(at: Expr) -> bool:
    return ceiling(at) >= 2**63


def _type(cx: Context, node: syntax.Expr) -> Type:
    found = expressions.place(cx, node)
    if not isinstance(found, TypeName):
        raise refusal(node.span, "expected a type", "for example: `read(u16, 0)`")
    return found.type


def _typed(cx: Context, value: Value, span: Span) -> Data:
    if not isinstance(value, Data):
        help = f"give it a type: `{span.text} as u8`"
        raise refusal(span, "it is not clear how many bytes this writes", help)
    return places.kept(cx, value)


def _layout(type: Type, span: Span) -> list[tuple[int, Scalar]]:
    layout, offset = [], 0
    for leaf in types.scalars(type) if type.leaf_count <= places.MAX_LEAVES else [types.BOOL]:
        if leaf.kind not in ("uint", "address") or leaf.bits % 8:
            raise refusal(span, f"`{type.name}` is not a few whole bytes of numbers and addresses")
        layout.append((offset, leaf))
        offset += leaf.bits // 8
    return layout


def _read(cx: Context, start: Expr, offset: int, leaf: Scalar) -> Expr:
    raw = fold.load(cx.code.facts.base, fold.add(start, offset), leaf.bits // 8)
    return raw if leaf.kind == "address" else fold.from_wire(raw, leaf.bits // 8)


def _write(
    cx: Context,
    slice: Slice,
    start: Expr,
    layout: list[tuple[int, Scalar]],
    value: Data,
    span: Span,
) -> None:
    _refuse_read_only(cx, slice, span)
    base = cx.code.facts.base
    for (offset, leaf), part in zip(layout, value.parts, strict=True):
        at, size = fold.add(start, offset), leaf.bits // 8
        new = part if leaf.kind == "address" else fold.to_wire(part, size)
        change = checksums.changed(cx, at, fold.load(base, at, size), new)
        cx.code.emit(Store((base, at, new), size))
        mtu.note_write(cx.code, at, size)
        _mend(cx, slice, change, span)


def _copy(cx: Context, slice: Slice, at: Expr, source: Slice, span: Span) -> Fallible:
    """Writes all the bytes of `source`, which may overlap their new place."""
    code = cx.code
    for each in (slice, source):
        headers.refuse_stale_slice(code.facts, each, span)
    _refuse_read_only(cx, slice, span)
    failures = code.fail_if(fold.less(slice.length, fold.add(at, source.length)), "truncated")
    if code.here is None:
        return Fallible(NOTHING, failures)
    base, start = code.facts.base, cx.keep(fold.add(slice.offset, at), "offset")
    total = Sum((base, start, source.length), 16)
    old = cx.keep(total, "old_sum")
    code.emit(Call((base, start, source.offset, source.length), "nf_move"))
    mtu.note_write(code, start, ceiling(source.length))
    code.work += code.trips * min(ceiling(source.length), MAX_LENGTH) // 4
    _mend(cx, slice, checksums.changed(cx, start, old, total), span)
    return Fallible(NOTHING, failures)


def _refuse_read_only(cx: Context, slice: Slice, span: Span) -> None:
    if not slice.writable:
        raise refusal(span, "a header's declaration may not change the packet")
    branches.refuse_shared_write(cx, span)


def _mend(cx: Context, slice: Slice, change: checksums.Change, span: Span) -> None:
    if slice.view is not None:
        view = headers.current(cx.code.facts, slice.view, span)
        checksum = view.header.checksum
        own = checksum is not None and (checksum.payload or slice.in_header)
        checksums.mend_around(cx, view, change, own=own)
