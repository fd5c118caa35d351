"""Read and write the fields of a header."""

from __future__ import annotations

from nfuse.check import branches, headers
from nfuse.front import checksums, mtu
from nfuse.front.context import Context, Frame
from nfuse.front.facts import View
from nfuse.front.headers import Cell
from nfuse.front.scope import Scope
from nfuse.front.values import Data, FieldOf, Value
from nfuse.ir import fold
from nfuse.ir.expr import Expr
from nfuse.ir.ops import Store
from nfuse_lang.diagnostic import refusal
from nfuse_lang.quick import replace
from nfuse_lang.source import Span


def inside(cx: Context, view: View, home: Scope) -> Context:
    """For code in a header's declaration, where fields go by their bare names."""
    handle = replace(view.handle, writable=False)
    names: dict[str, Value] = {
        name: FieldOf(field.type, handle, field, field.cells)
        for name, field in view.header.fields.items()
    }
    scope = Scope(home)
    for name, value in {**names, **view.findings}.items():
        scope.provide(name, value)
    return replace(cx, scope=scope, frame=Frame(None, caller=cx.frame), outlets=None, repeat=None)


def read(cx: Context, place: FieldOf, span: Span) -> Data:
    view = headers.covering(cx.code.facts, place, span)
    return Data(place.type, tuple(_decode(_load(cx, view, cell), cell) for cell in place.cells))


def write(cx: Context, place: FieldOf, value: Data, span: Span) -> None:
    if not place.view.writable:
        raise refusal(span, "a header's declaration may not change the packet")
    view = headers.covering(cx.code.facts, place, span)
    branches.refuse_shared_write(cx, span)
    is_checksum = view.header.checksum and view.header.checksum.start == place.cells[0].start
    for cell, part in zip(place.cells, value.parts, strict=True):
        old = _load(cx, view, cell)
        new = cx.keep(_encode(part, old, cell), f"new_{place.field.name}")
        change = checksums.changed(cx, fold.add(view.at, cell.start), old, new)
        if place.field.pseudo is not None:
            values = (Data(cell.type, (_decode(raw, cell),)) for raw in (old, new))
            checksums.mend_pseudo(cx, view, place.field.pseudo, *values)
        cx.code.emit(Store((cx.code.facts.base, change.at, new), cell.size))
        mtu.note_write(cx.code, change.at, cell.size)
        checksums.mend_around(cx, view, change, own=not is_checksum)
    if not view.changed:
        stack = (
            replace(v, changed=True) if v.identity is view.identity else v
            for v in cx.code.facts.views
        )
        cx.code.facts = replace(cx.code.facts, views=tuple(stack))


def initialise(cx: Context, view: View, cells: tuple[Cell, ...], value: Data) -> None:
    """Fills a field of a header that was just pushed, which no checksum covers yet."""
    for cell, part in zip(cells, value.parts, strict=True):
        new = _encode(part, _load(cx, view, cell), cell)
        cx.code.emit(Store((cx.code.facts.base, fold.add(view.at, cell.start), new), cell.size))


def _load(cx: Context, view: View, cell: Cell) -> Expr:
    return fold.load(cx.code.facts.base, fold.add(view.at, cell.start), cell.size)


def _decode(raw: Expr, cell: Cell) -> Expr:
    if cell.type.kind == "address":
        return raw
    word = fold.from_wire(raw, cell.size)
    if cell.type.bits == raw.bits:
        return word
    if cell.type.kind == "bool":
        return fold.invert(fold.equal(fold.binary("and", word, 1 << cell.shift), 0))
    number = fold.binary("and", fold.binary("shr", word, cell.shift), cell.type.ceiling)
    return fold.cast(number, cell.type.width)


def _encode(value: Expr, old: Expr, cell: Cell) -> Expr:
    if cell.type.kind == "address":
        return value
    placed = fold.to_wire(fold.binary("shl", fold.cast(value, old.bits), cell.shift), cell.size)
    if cell.type.bits == 8 * cell.size:
        return placed
    mask = (cell.type.ceiling << cell.shift).to_bytes(cell.size, "big")
    return fold.binary("or", fold.binary("and", old, ~int.from_bytes(mask, "little")), placed)
