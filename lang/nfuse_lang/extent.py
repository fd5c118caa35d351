"""Refuse text that is past a limit before it is parsed, which takes many times as long."""

from __future__ import annotations

import re
from collections.abc import Iterator

from nfuse_lang.diagnostic import Refused, refusal
from nfuse_lang.source import Source, Span

MAX_CHARACTERS = 4 * 1024 * 1024
MAX_TOKENS = 500_000
MAX_TOKEN_LENGTH = 200_000
MAX_NESTING = 400
MAX_STATEMENTS = 20_000  # of a handler, with its calls and lists written out

_HAS_STATEMENTS = ("on", "every", "control", "fn")
# Coarser than the grammar, and linear on any text: what is left open runs to its end.
_TOKEN = re.compile(
    rf"""//[^\n]* | /\*[\s\S]*?(?:\*/|\Z)
    | ( "[^"\\\n]*(?:\\.[^"\\\n]*){{0,{MAX_TOKEN_LENGTH}}}"? | \w+ | -> | \S )""",
    re.VERBOSE,
)


def check(source: Source) -> None:
    brackets: list[str] = []  # those that are open
    in_code = statements = 0  # `in_code` is the depth of a handler's or function's body
    first = ""  # of the declaration
    negations = 0  # in a row
    for token in _tokens(source):
        text = token[0]
        first = first or text
        negations = negations + 1 if text in "!~" else 0
        if negations > MAX_NESTING:
            raise too_deep(Span(source, *token.span()))
        if text in "([{":
            brackets.append(text)
            if len(brackets) > MAX_NESTING:
                raise too_deep(Span(source, *token.span()))
            if text == "{" and not in_code and first in _HAS_STATEMENTS:
                in_code, statements = len(brackets), 0
        elif text in ")]}":
            in_code *= len(brackets) > in_code
            del brackets[-1:]
        elif text == ";" and in_code and brackets[-1] == "{":
            statements += 1
            if statements > MAX_STATEMENTS:
                message = f"this body has over {MAX_STATEMENTS} statements"
                help = "use a `for` over a range, or a table"
                raise refusal(Span(source, *token.span()), message, help)
        if text in "{};" and brackets[-1:] != ["["]:
            first = ""


def check_size(source: Source) -> None:
    """The part of `check` that holds for any language with C's comments and strings."""
    for _ in _tokens(source):
        pass


def too_deep(span: Span) -> Refused:
    help = "split an expression with `let`, and move inner blocks into a `fn`"
    return refusal(span, f"this is nested more than {MAX_NESTING} deep", help)


def _tokens(source: Source) -> Iterator[re.Match[str]]:
    if len(source.text) > MAX_CHARACTERS:
        raise refusal(source.name, f"the file is over the limit of {MAX_CHARACTERS} characters")
    for count, token in enumerate(each for each in _TOKEN.finditer(source.text) if each.lastindex):
        if count == MAX_TOKENS:
            raise refusal(source.name, f"the file has over {MAX_TOKENS} words and signs")
        if len(token[0]) > MAX_TOKEN_LENGTH:
            message = f"this word or string has over {MAX_TOKEN_LENGTH} characters"
            raise refusal(Span(source, *token.span()), message)
        yield token
