"""Turn a parser's complaint into a message that leads to the fix."""

from __future__ import annotations

import re
import unicodedata
from contextlib import suppress

from lark import Lark, UnexpectedInput, UnexpectedToken

from nfuse_lang.diagnostic import Diagnostic, Fix, Refused, refusal
from nfuse_lang.repairs import repair
from nfuse_lang.source import Source, Span

_KINDS = {"NAME": "a name", "$END": "the end of the file", "STRING": "a string"}
_MOST_LISTED = 6
_BOUNDED = "every loop has a bound: write `for i in 0..LIMIT { ... break; ... }`"
# Habits that no change to one line mends, or that repairs.py may not find, by the word at fault.
_HABITS = {
    "=>": "connections are written with `->`",
    "#": "comments start with `//`",
    "$": "a constant or an argument goes by its bare name; `nfuse import` converts Click's files",
    "'": "strings stand in double quotes",
    '"': 'close the string on the same line; only `\\"` and `\\\\` are escapes',
    "/*": "close the comment with `*/`",
    "-": "numbers are unsigned; to subtract, write `a - b`",
    "?": "there is no `?:`; use `if` and an assignment",
}
# And by the line, up to the end of that word.
_LINES = {
    r"\b(while|loop)\b": _BOUNDED,
    r"\bassert +\w": "write `assert(TEST);`",
    r"\bfor ?\($": "write `for i in 0..n { ... }`",
    r"= *if\b": "`if` is no value: declare the variable first, and assign to it in each arm",
    r"\belementclass\b": "a compound element is a `pipeline Name { input -> ... -> output; }`",
    r"Classifier\(.*(/|-$)": 'a pattern is a filter, as in `Filter("ether proto 0x0800")`; '
    "`nfuse import` converts Click's files",
    r"\bparam \w+ *:[^=]*;$": "a param has a default: `param NAME: TYPE = VALUE;`",
}


def explain(error: UnexpectedInput, source: Source, lark: Lark, rule: str) -> Refused:
    text = source.text
    ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
    start = len(text.rstrip()) if ended else error.pos_in_stream or 0
    word = re.compile(r"\w+|-->|=>|->|/\*|\+\+|--|\S|").match(text, start)
    span = Span(source, start, word.end() if word else start)
    if source.name.lower().endswith(".click"):
        return refusal(
            span, "this is not the .nf language", "`nfuse import` converts Click's files"
        )
    if not span.text.isprintable():
        name = f"U+{ord(span.text[0]):04X} {unicodedata.name(span.text[0], '')}".strip()
        return refusal(span, f"here is an invisible character, {name}", "delete it", Fix(span, ""))
    found = "the end of the file" if ended else f"`{span.text[:40]}`"
    accepted = set(error.interactive_parser.accepts())  # type: ignore[no-untyped-call]
    past = _Past(source, start, lark)
    before = past.last

    at_an_end = ended or span.text == "}" or before.line < span.line
    if "SEMICOLON" in accepted and at_an_end and span.text not in _HABITS:
        place = Span(source, before.end, before.end + 1)
        fix = Fix(Span(source, before.end, before.end), ";")
        return refusal(place, f"expected `;` after `{before.text}`", "end the line with `;`", fix)
    if rule == "start" and not ended and (mended := _mended(span, past.declaration, lark)):
        return mended
    if past.braces and ("RBRACE" in accepted if ended else _starts_a_declaration(span)):
        return _open_brace(span, found, past.braces[-1], before)

    line = text[source.line_starts[span.line - 1] : span.end][-200:]
    help = next((help for form, help in _LINES.items() if re.search(form, line)), "")
    help = help or _HABITS.get(span.text, "")
    if not help and text[: before.start].strip() == "" and "ADDRESS" not in accepted:
        help = "a title or other remark needs `//` in front of it"
    if expected := _describe(accepted, lark):
        return refusal(span, f"expected {expected}, found {found}", help or f"write {expected}")
    return refusal(span, f"did not expect {found} here", help)


class _Past:
    """What the parser has read before a position."""

    def __init__(self, source: Source, position: int, lark: Lark) -> None:
        self.last = Span(source, 0, 0)
        self.braces: list[Span] = []  # those that are open
        self.declaration = 0  # where the last one before the position's line ends
        line_start = source.text.rfind("\n", 0, position) + 1
        with suppress(UnexpectedInput):  # a lone expression is no file
            for token in lark.parse_interactive(source.text[:position], "start").iter_parse():
                self.last = Span(source, token.start_pos or 0, token.end_pos or 0)
                if token == "{":
                    self.braces.append(self.last)
                elif token == "}":
                    del self.braces[-1:]
                ends = token == "}" or (
                    token == ";" and source.text.startswith("\n", self.last.end)
                )
                if ends and not self.braces and self.last.end <= line_start:
                    self.declaration = self.last.end


def _starts_a_declaration(span: Span) -> bool:
    """By the look of it: it is on a line that is not indented, in a file whose bodies are."""
    lines = span.source.lines
    is_indented = any(line[:1].isspace() for line in lines[: span.line])
    return is_indented and lines[span.line - 1][:1].isalpha()


def _open_brace(span: Span, found: str, brace: Span, before: Span) -> Refused:
    notes = ((brace, "this `{` is still open, or one inside it"),)
    source = span.source
    end = source.line_starts[before.line - 1] + len(source.lines[before.line - 1])
    fix = Fix(Span(source, end, end), "\n}") if before.text in ";}" else None
    return Refused(Diagnostic(span, f"expected `}}`, found {found}", "add the `}`", notes, fix))


def _mended(span: Span, declaration: int, lark: Lark) -> Refused | None:
    source = span.source
    line, start = source.lines[span.line - 1], source.line_starts[span.line - 1]
    head = source.text[declaration:start]

    def complaint(mended: str) -> int | None:
        try:
            lark.parse_interactive(head + mended, "start").exhaust_lexer()
        except UnexpectedInput as error:
            return (error.pos_in_stream or 0) - len(head)
        return None

    if (found := repair(line, span.column - 1, complaint)) is None:
        return None
    mended, message = found
    fix = Fix(Span(source, start, start + len(line)), mended)
    help = f"write `{mended.strip()}`" if mended.strip() else "leave it out"
    return refusal(span, message, help, fix)


def _describe(accepted: set[str], lark: Lark) -> str:
    if "ADDRESS" in accepted and "LET" not in accepted:
        return "a value"
    if "PLUS" in accepted:  # after a value, any operator may follow; name what would end it
        accepted &= {"SEMICOLON", "COMMA", "RPAR", "RSQB", "LBRACE", "$END"}
    if len(accepted) > _MOST_LISTED:
        return ""
    names = [_KINDS.get(kind) or _spelling(kind, lark) for kind in accepted]
    *most, last = sorted(set(names)) or [""]
    return f"{', '.join(most)} or {last}" if most else last


def _spelling(kind: str, lark: Lark) -> str:
    if kind in ("NUMBER", "ADDRESS"):
        return "a number"
    return f"`{lark.get_terminal(kind).pattern.value}`"
