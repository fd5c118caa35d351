"""Faults in the checker: each lets through programs that break one of its promises."""

from planted.fault import Fault

_CHECK, _FRONT = "compiler/nfuse/check/", "compiler/nfuse/front/"
_TEST = "tests/generated/test_generated.py::test_a_program_that_breaks_one_rule_is_refused_for_it"
RUNS = [
    "tests/generated/test_generated.py::"
    "test_well_typed_programs_are_accepted_and_do_as_the_interpreter_does"
]


def _slip(name):
    return f"{_TEST}[{name}]"


FAULTS = [
    Fault(
        "a-slice-outlives-a-cut",
        f"{_FRONT}reshape.py",
        "for view in kept),\n        shape=object(),\n",
        "for view in kept),\n",
        _slip("slice after truncate"),
    ),
    Fault(
        "a-slice-outlives-a-cut-on-one-path",
        f"{_FRONT}facts.py",
        "shape=_common([facts.shape for facts in paths]),",
        "shape=first.shape,",
        _slip("slice after truncate on one path"),
    ),
    Fault(
        "a-header-outlives-a-cut",
        f"{_FRONT}reshape.py",
        "for v in stack[:1] if not (v.header.parse or v.header.checksum) and v.whole)",
        "for v in stack if v.whole)",
        _slip("header after truncate"),
    ),
    Fault(
        "a-join-trusts-the-longer-check",
        f"{_FRONT}facts.py",
        "sure=min(view.sure for view in views),",
        "sure=max(view.sure for view in views),",
        _slip("field that one path did not check"),
    ),
    Fault(
        "a-join-forgets-a-shared-buffer",
        f"{_FRONT}facts.py",
        "fork=next((facts.fork for facts in paths if facts.fork), None),",
        "fork=first.fork,",
        _slip("shared write: copy on one path"),
    ),
    Fault(
        "an-index-may-equal-the-count",
        f"{_FRONT}places.py",
        "if ceiling(index) >= count:",
        "if ceiling(index) > count:",
        _slip("index n % 5"),
    ),
    Fault(
        "an-or-is-bounded-by-its-operands",
        "compiler/nfuse/ir/bounds.py",
        "return 0, (1 << max(b, d).bit_length()) - 1",
        "return 0, min(b, d)",
        _slip("index n % 3 | n % 5"),
    ),
    Fault(
        "a-loop-may-resize-the-packet",
        f"{_FRONT}loops.py",
        "if before.shape is not after.shape or before.base",
        "if before.base",
        _slip("resize in a loop"),
    ),
    Fault(
        "branches-are-followed-for-one-step",
        f"{_CHECK}verdict.py",
        "onward.get(handler, 0) if handler else 0",
        "0 if handler else 0",
        _slip("branches meet at a port"),
    ),
    Fault(
        "nested-loops-do-not-multiply",
        f"{_FRONT}loops.py",
        "code.trips, code.trips * (rounds + 1)",
        "code.trips, rounds + 1",
        _slip("long loops"),
    ),
    Fault(
        "a-slice-tests-only-its-first-byte",
        f"{_FRONT}slices.py",
        "fold.exceeds(at, size, slice.length)",
        "fold.exceeds(at, min(size, 1), slice.length)",
        RUNS,
    ),
    Fault(
        "a-payload-may-end-behind-the-frame",
        f"{_FRONT}views.py",
        "fold.less(room, total if view.whole else size)",
        "fold.less(room, size)",
        RUNS,
    ),
    Fault(
        "a-frame-that-lost-its-tags-is-not-measured",
        f"{_FRONT}mtu.py",
        "    if _relies_on_tags(code.facts):\n        first, last",
        "    if False:\n        first, last",
        RUNS,
    ),
]
