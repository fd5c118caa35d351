"""Text to syntax tree."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from nfuse_lang import extent, literals, syntax
from nfuse_lang.diagnostic import refusal
from nfuse_lang.source import Source, Span

if TYPE_CHECKING:  # lark is imported once there is text to parse: a caller may have cached trees
    from lark import Lark, Token, Tree

# Rules whose children are the node's fields, in order.
_PLAIN: dict[str, Callable[..., syntax.Node]] = {
    "import_": syntax.Import,
    "port": syntax.Port,
    "buffering": syntax.Buffering,
    "const": syntax.Const,
    "param": syntax.Param,
    "annotation": syntax.Annotation,
    "alias": syntax.Alias,
    "member": syntax.Member,
    "state": syntax.State,
    "function": syntax.Function,
    "parameter": syntax.Parameter,
    "argument": syntax.Argument,
    "array_type": syntax.ArrayType,
    "hop": syntax.Hop,
    "mention": syntax.Mention,
    "instance": syntax.Instance,
    "field": syntax.Field,
    "pseudo": syntax.Pseudo,
    "link": syntax.Link,
    "finding": syntax.Finding,
    "parse": syntax.Parse,
    "transparent": syntax.Transparent,
    "handler": syntax.Handler,
    "every": syntax.Every,
    "command": syntax.Command,
    "assign": syntax.Assign,
    "arm": syntax.Arm,
    "for_": syntax.For,
    "span": syntax.Range,
    "target": syntax.Target,
    "drop": syntax.Drop,
    "reject": syntax.Reject,
    "report": syntax.Report,
    "return_": syntax.Return,
    "break_": syntax.Break,
    "continue_": syntax.Continue,
    "rare": syntax.Rare,
    "shard": syntax.Shard,
    "property": syntax.Property,
    "departure": syntax.Departure,
    "binary": syntax.Binary,
    "convert": syntax.Convert,
    "unary": syntax.Unary,
    "attribute": syntax.Attribute,
    "index": syntax.Index,
    "call": syntax.Call,
}

# Rules whose last field is a tuple of the remaining children, with the number of fields before it.
_LISTS: dict[str, tuple[Callable[..., syntax.Node], int]] = {
    "start": (syntax.File, 0),
    "ports": (syntax.Ports, 0),
    "enum": (syntax.Enum, 1),
    "struct": (syntax.Struct, 1),
    "named_type": (syntax.NamedType, 1),
    "chain": (syntax.Chain, 0),
    "header": (syntax.Header, 1),
    "terminal": (syntax.Terminal, 2),
    "block": (syntax.Block, 0),
    "match": (syntax.Match, 1),
    "emit": (syntax.Emit, 0),
    "list": (syntax.List, 0),
}


class Parser:
    def __init__(self, table_cache: Path | None = None) -> None:
        """`table_cache` is a file that only this user can write; it saves building the tables."""
        self._table_cache = table_cache

    @cached_property
    def _lark(self) -> Lark:
        from nfuse_lang.depth import ShallowTree

        return self._load("", propagate_positions=True, tree_class=ShallowTree)

    @cached_property
    def _lark_for_tokens(self) -> Lark:
        return self._load("-tokens", keep_all_tokens=True)

    def _load(self, suffix: str, **options: object) -> Lark:
        from lark import Lark

        return Lark(
            Path(__file__).with_name("nf.lark").read_text(encoding="utf-8"),
            parser="lalr",
            start=["start", "lone_expression"],
            cache=f"{self._table_cache}{suffix}" if self._table_cache else False,
            **options,
        )

    @cached_property
    def fingerprint(self) -> bytes:
        """Changes whenever the same text could give another tree."""
        files = sorted(Path(__file__).parent.glob("*.*"))
        return b"".join(file.read_bytes() for file in files if file.suffix in (".py", ".lark"))

    def file(self, source: Source) -> syntax.File:
        return cast(syntax.File, self._parse(source, "start"))

    def expression(self, source: Source) -> syntax.Expr:
        return cast(syntax.Expr, self._parse(source, "lone_expression"))

    def tokens(self, source: Source) -> Tree[Token]:
        """The grammar's own tree, punctuation included, of a file that is known to parse."""
        return self._lark_for_tokens.parse(source.text, start="start")

    def _parse(self, source: Source, rule: str) -> object:
        from nfuse_lang.depth import TooDeep

        extent.check(source)
        try:
            return _convert(self._tree(source, rule), source, 0)
        except TooDeep as chain:
            raise extent.too_deep(Span(source, chain.start, chain.end)) from None

    def _tree(self, source: Source, rule: str) -> Tree[Token]:
        from lark import UnexpectedInput

        from nfuse_lang import mistakes

        try:
            return self._lark.parse(source.text, start=rule)
        except UnexpectedInput as error:
            raise mistakes.explain(error, source, self._lark, rule) from None


def _convert(tree: Tree[Token], source: Source, depth: int) -> Any:
    meta = tree.meta
    span = Span(source, 0, 0) if meta.empty else Span(source, meta.start_pos, meta.end_pos)
    if depth > extent.MAX_NESTING:
        raise extent.too_deep(span)
    parts = [
        child if child is None or isinstance(child, str) else _convert(child, source, depth + 1)
        for child in tree.children
    ]
    rule = str(tree.data)
    if rule in _PLAIN:
        return _PLAIN[rule](span, *parts)
    if rule in _LISTS:
        node, fixed = _LISTS[rule]
        return node(span, *parts[:fixed], tuple(parts[fixed:]))
    return _build(rule, span, parts)


def _build(rule: str, span: Span, parts: list[Any]) -> Any:
    match rule:
        case "name" | "every_member":
            return syntax.Name(span, span.text)
        case "literal":
            read = literals.number if parts[0].type == "NUMBER" else literals.address
            return syntax.Literal(span, read(span))
        case "string":
            return syntax.String(span, literals.string(span))
        case "parameters" | "arguments" | "checks" | "names":
            return tuple(parts)
        case "selector" | "lone_expression":
            return parts[0]
        case "parenthesis":
            return replace(parts[0], span=span)
        case "positional":
            return syntax.Argument(span, None, parts[0])
        case "boundary":
            return syntax.Boundary(span, span.text)
        case "element":
            return syntax.Element(span, parts[0], parts[1] or (), tuple(parts[2:]))
        case "pipeline":
            return syntax.Pipeline(span, parts[0], parts[1] or (), tuple(parts[2:]))
        case "terminals" | "optional_terminals":
            return syntax.Terminals(span, parts[0], rule != "terminals", tuple(parts[1:]))
        case "on_start":
            _expect_event(parts[0], "start", "configure")
            return syntax.OnStart(span, parts[0].text, parts[1])
        case "on_expire":
            _expect_event(parts[0], "expire")
            return syntax.OnExpire(span, *parts[1:])
        case "let":
            return syntax.Let(span, parts[0], parts[1], parts[2], _otherwise(parts[3:]))
        case "evaluate":
            return syntax.Evaluate(span, parts[0], _otherwise(parts[1:]))
        case "if_":
            return syntax.If(span, tuple(parts[:-1]), parts[-1])
        case "case":
            return syntax.Case(span, tuple(parts[:-1]), parts[-1])
    return span.text  # an operator or a keyword


def _otherwise(parts: list[Any]) -> syntax.Block | None:
    if not parts:
        return None
    (body,) = parts
    return body if isinstance(body, syntax.Block) else syntax.Block(body.span, (body,))


def _expect_event(name: syntax.Name, *events: str) -> None:
    if name.text not in events:
        help = f"write `on {name.text}(p) {{`, `on start {{` or `on expire TABLE(entry) {{`"
        raise refusal(name.span, "this handler does not name its packet", help)
