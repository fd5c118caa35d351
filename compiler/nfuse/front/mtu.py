"""Which frames are tested against the MTU as they leave.

A frame fitted when it came, so most need no test. But two VLAN tags do not count against the MTU,
so a frame can become too long without growing: it need only lose a tag and keep the bytes.
"""

from __future__ import annotations

from nfuse.front.facts import Facts
from nfuse.front.flow import Builder
from nfuse.ir.bounds import Range, Ranges, bounds
from nfuse.ir.expr import Expr
from nfuse.ir.ops import TAG_BYTES, TAG_TYPES_AT
from nfuse_lang.quick import replace


def needs_test(code: Builder) -> bool:
    """A loop's facts are those of its first round, though a later round may follow a write."""
    return code.facts.may_be_too_long or code.trips > 1 or code.loop_may_untag


def note_write(code: Builder, at: Expr, most_bytes: int) -> None:
    if _relies_on_tags(code.facts):
        first, last = bounds(at, _header_places(code.facts))
        if any(first < place + 2 and place < last + most_bytes for place in TAG_TYPES_AT):
            code.loop_may_untag |= code.trips > 1
            code.facts = replace(code.facts, may_be_too_long=True)


def note_new_start(code: Builder) -> None:
    if _relies_on_tags(code.facts):
        code.facts = replace(code.facts, may_be_too_long=True)


def _relies_on_tags(facts: Facts) -> bool:
    """Not if it is tested anyway, or if as many bytes as the tags have came off its front."""
    return not facts.may_be_too_long and bounds(facts.start)[0] < TAG_BYTES * len(TAG_TYPES_AT)


def _header_places(facts: Facts) -> Ranges:
    """Each header lies behind the fixed parts of those around it."""
    known: dict[Expr, Range] = {}
    earliest = 0
    for view in facts.views:
        for expr, least in ((view.at, earliest), (view.size, view.sure)):
            low, high = bounds(expr, known)
            known[expr] = max(low, least), high
        earliest += view.sure
    return known
