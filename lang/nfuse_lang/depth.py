"""Stop the parser early in `1 + 1 + ...` or `a.b.c...`, which nest without any bracket."""

from __future__ import annotations

from lark import Token, Tree

from nfuse_lang.extent import MAX_NESTING


class TooDeep(Exception):
    def __init__(self, start: int, end: int) -> None:
        self.start, self.end = start, end


class ShallowTree(Tree[Token]):
    """Such a chain grows by its first children, so only those are counted."""

    _depth = 0

    def __init__(self, data: str, children: list[Token | Tree[Token]]) -> None:
        super().__init__(data, children)
        if children and isinstance(first := children[0], ShallowTree):
            self._depth = first._depth + 1
            if self._depth > MAX_NESTING:
                raise TooDeep(first.meta.start_pos, first.meta.end_pos)
