"""Lower calls. A function's body is lowered in place, once for each call."""

from __future__ import annotations

from nfuse.check import termination
from nfuse.front import (
    allocators,
    arguments,
    assertions,
    convert,
    expressions,
    indexes,
    operators,
    packet,
    places,
    sharding,
    slices,
    statements,
    tables,
)
from nfuse.front.context import Context, Frame
from nfuse.front.facts import meet_data
from nfuse.front.scope import Scope
from nfuse.front.values import (
    NOTHING,
    Data,
    Definition,
    Entry,
    Packet,
    PartName,
    Slice,
    Stored,
    TableName,
    TypeName,
    Value,
    ViewOf,
    describe,
    scalar,
    truth,
)
from nfuse.ir import fold, types
from nfuse.ir.expr import Var, wide
from nfuse.ir.ops import NOW, Call
from nfuse.ir.types import Struct
from nfuse_lang import syntax
from nfuse_lang.diagnostic import Refused, misspelt, refusal
from nfuse_lang.quick import replace

_PAIRS = ("min", "max", "saturating_add", "saturating_sub", "saturating_mul")
BUILT_IN = (*_PAIRS, "now", "random", "hash", "owns", "assert")
_ELSEWHERE = {  # functions of other languages
    "len": "a packet, a slice and a list have a `length`: `p.length`",
    **dict.fromkeys(("print", "printf", "log"), "use `report`, or watch with `nfuse trace`"),
    **dict.fromkeys(("htons", "ntohs", "htonl", "ntohl"), "leave it out: byte order never shows"),
}


def call(cx: Context, node: syntax.Call) -> Value:
    callee = node.callee
    if isinstance(callee, syntax.Attribute):
        owner = expressions.place(cx, callee.owner)
        if isinstance(owner, PartName) and cx.premise:
            return _function(cx, expressions.inside(owner, callee.name), callee.name, node)
        return _method(cx, owner, callee.name, node)
    if not isinstance(callee, syntax.Name):
        raise refusal(callee.span, "only a function, a method or a struct's name can be called")
    return _function(cx, cx.scope.find(callee.text), callee, node)


def _function(cx: Context, meaning: Value | None, callee: syntax.Name, node: syntax.Call) -> Value:
    if isinstance(meaning, Definition) and isinstance(meaning.node, syntax.Function):
        return _inline(cx, meaning.node, meaning.scope, callee, node)
    if isinstance(meaning, TypeName) and isinstance(meaning.type, Struct):
        return _construct(cx, meaning.type, callee, node)
    if callee.text in BUILT_IN:
        return _built_in(cx, callee, node)
    if meaning is None:
        message = f"there is no function `{callee.text}`"
        if help := _ELSEWHERE.get(callee.text):
            raise refusal(callee.span, message, help)
        raise misspelt(callee.span, message, [*cx.scope.names(), *BUILT_IN])
    help = f"to convert, write `VALUE as {callee.text}`" if isinstance(meaning, TypeName) else ""
    raise refusal(callee.span, f"`{callee.text}` is {describe(meaning)}, not a function", help)


def _method(cx: Context, owner: Value, name: syntax.Name, node: syntax.Call) -> Value:
    match owner:
        case Packet():
            return packet.method(cx, name, node)
        case ViewOf():
            return packet.view_method(cx, owner, name, node)
        case Slice():
            return slices.method(cx, owner, name, node)
        case TableName() if owner.table.index:
            return indexes.method(cx, owner.table, name, node)
        case TableName():
            return tables.method(cx, owner.table, name, node)
        case Stored(type=types.Allocator()):
            return allocators.method(cx, owner, name, node)
        case Stored(type=types.HISTOGRAM):
            parameters = arguments.signature("a histogram", name, {"add": ["value"]})
            return _tally(cx, owner, arguments.match(name, node.arguments, parameters)["value"])
    address = places.read(cx, owner, name.span)
    if isinstance(address, Data) and types.is_address(address.type) and name.text == "byte":
        return _address_byte(cx, address, arguments.match(name, node.arguments, ["index"])["index"])
    raise refusal(name.span, f"{describe(owner)} has no method `{name.text}`")


def _tally(cx: Context, histogram: Stored, node: syntax.Expr) -> Value:
    places.type_of(histogram, node.span)
    value = cx.keep(convert.cast(expressions.value(cx, node), types.U64, node.span).expr)
    bucket = Var("bucket", 64, ceiling=64)
    cx.code.emit(Call((value,), "nf_log2_up", result=bucket))
    total, buckets = (places.member(cx, histogram, name, node.span) for name in ("sum", "up_to"))
    for place, more in ((total, value), (places.item(cx, buckets, bucket, node.span), wide(1))):
        count = fold.add(places.data(cx, place, node.span).expr, more)
        places.write(cx, place, scalar(types.COUNT, count), node.span)
    return NOTHING


def _address_byte(cx: Context, address: Data, index: syntax.Expr) -> Data:
    size = types.scalars(address.type)[0].size
    part, byte = divmod(expressions.known_number(cx, index), size)
    if part >= len(address.parts):
        raise refusal(index.span, f"this address has {size * len(address.parts)} bytes")
    return scalar(types.U8, fold.cast(fold.binary("shr", address.parts[part], 8 * byte), 8))


def _construct(cx: Context, struct: Struct, callee: syntax.Name, node: syntax.Call) -> Data:
    matched = arguments.match(callee, node.arguments, [name for name, _ in struct.fields])
    given = dict(zip(matched, expressions.operands(cx, list(matched.values())), strict=True))
    if struct is types.IP6:  # from two numbers
        for name, half in struct.fields:
            given[name] = convert.cast(given[name][0], half, given[name][1]), given[name][1]
    members = [convert.coerce(given[name][0], type, given[name][1]) for name, type in struct.fields]
    return Data(struct, tuple(part for member in members for part in member.parts))


def _built_in(cx: Context, callee: syntax.Name, node: syntax.Call) -> Value:
    name = callee.text
    if name in _PAIRS:
        matched = arguments.match(callee, node.arguments, ["a", "b"])
        a, b = expressions.operands(cx, [matched["a"], matched["b"]])
        return operators.arithmetic(name, a, b, node.span)
    if name == "assert":
        assertions.lower(cx, node, arguments.match(callee, node.arguments, ["test"])["test"])
        return NOTHING
    if name == "owns":
        (key,) = arguments.match(callee, node.arguments, ["value"]).values()
        return truth(sharding.owns(cx, convert.settle(expressions.value(cx, key), key.span)))
    result = Var(name, 64)
    if name == "hash":
        given = expressions.operands(cx, [argument.value for argument in node.arguments])
        words = [word for each in given for word in tables.key_words(convert.settle(*each))]
        cx.code.assign(result, wide(len(words)))
        for word in words:
            cx.code.emit(Call((result, word), "nf_hash_step", result=result))
        return scalar(types.U64, result)
    arguments.match(callee, node.arguments, [])
    if name == "now":
        return scalar(types.TIME, NOW)
    cx.code.emit(Call((), "nf_random", result=result))
    return scalar(types.U64, result)


def _inline(
    cx: Context, function: syntax.Function, home: Scope, callee: syntax.Name, node: syntax.Call
) -> Value:
    termination.refuse_recursion(cx.frame, function, callee.span)
    frame = Frame(function.body, function, cx.frame, returns=[], rejects=cx.frame.rejects)
    inner = replace(cx, scope=Scope(home), frame=frame, repeat=None)
    for name, value in arguments.bind(
        cx, callee, node.arguments, function.parameters, home
    ).items():
        if name.text in frame.assigned and isinstance(value, Data):
            value = places.new_local(cx, name.text, value)
        inner.scope.declare(name, value)
    faults = cx.world.faults
    statements.block(inner, function.body)
    assert frame.returns is not None
    ends = frame.returns + [(flow, NOTHING) for flow in cx.code.leave()]
    flows, results = [flow for flow, _ in ends], [result for _, result in ends]
    cx.code.join(flows)
    if cx.world.faults > faults:
        raise Refused()
    if function.result is None or not results:
        return NOTHING
    if NOTHING in results:
        message = f"`{function.name.text}` can end without returning a value"
        raise refusal(function.name.span, message, "end it with `return VALUE;`")
    first, pick = results[0], cx.code.picker(flows)
    if isinstance(first, Data):
        return meet_data([each for each in results if isinstance(each, Data)], callee.text, pick)
    if isinstance(first, Entry):
        pointers = [each.pointer for each in results if isinstance(each, Entry)]
        return Entry(first.table, pick(pointers, "entry"))
    if len(results) > 1:
        message = f"a function that returns {describe(first)} may have only one `return`"
        raise refusal(function.name.span, message)
    return first
