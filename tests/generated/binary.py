"""Builds a batch of programs as one binary, and reads from a run of it what each program did."""

import re
import subprocess
from functools import cache
from pathlib import Path

from generated.frames import END, START
from generated.network import PARSER, Outcome
from generated.scopes import KINDS
from nfuse import api, cc
from nfuse.grammar import grammar_c
from nfuse.paths import DRIVER, RUNTIME, c_files
from nfuse_lang.source import Source

HERE = Path(__file__).parent
MOST_PROGRAMS = 21  # with three ports each and the clock's, a binary has 64
# It gets the first frame and the last, so that no program's times depend on the others.
CLOCK = "port clock; clock -> Discard;\n"
_WARNINGS = ("-Wall", "-Wextra", "-Werror")
_INCLUDES = (f"-I{DRIVER}", f"-I{RUNTIME}", f"-I{HERE}")
_TIMEOUT_SECONDS = 600
_LOOK_AHEAD = re.compile(r"( ahead;\n)(.*?\n)(\n    for \(size_t i = from;[^\n]*\n)", re.S)


class Complaint(Exception):
    """A C compiler objected."""


def _call(*command):
    done = subprocess.run(command, capture_output=True, errors="replace", timeout=_TIMEOUT_SECONDS)
    if done.returncode != 0 or done.stderr:
        raise Complaint(f"{command[0]}: {done.stderr}")


@cache
def _compiler(sanitize):
    """With the runtime's objects. Only they go in the cache, which a campaign would fill."""
    compiler = cc.Compiler(sanitize=sanitize)
    sources = [*c_files(".c"), grammar_c(), *[HERE / "fence.c"] * sanitize]
    return compiler, [compiler._support_object(unit) for unit in cc._units(sources)]


def _build(path, sanitize, *flags):
    compiler, objects = _compiler(sanitize)
    binary, options = path.with_suffix(""), [*compiler.flags, *compiler.program_flags, *flags]
    _call(
        *compiler.command, *options, *_WARNINGS, *_INCLUDES, "-pipe", path, *objects, "-o", binary
    )
    return binary


def lint(c, folder):
    """clang gives all its warnings before it makes any code."""
    (path := folder / "linted.c").write_text(c)
    flags = _compiler(sanitize=True)[0].flags[:4]
    _call("clang", *flags, *_WARNINGS, *_INCLUDES, "-fsyntax-only", path)


def fenced(c, folder):
    c, count = _LOOK_AHEAD.subn(r"\1fence_guessing(true);\n\2fence_guessing(false);\3", c)
    assert count == c.count(" ahead;")
    (path := folder / "fenced.c").write_text(f'#include "fence.h"\n{c}')
    return _build(path, True, "-O0", "-g0", "-Dalways_inline=unused")


def as_shipped(c, folder):
    (path := folder / "shipped.c").write_text(c)
    return _build(path, False)


class _Built(api.NF):
    def __init__(self, binary, ports):
        self.binary, self.ports = binary, ports


def run(binary, frames):
    """`frames` has a list for the number of each program. Gives an Outcome for each number."""
    ports = [f"{port}_{number}" for number in frames for port in "abc"]
    events = [("clock", (time, bytes(60))) for time in (START, END)]
    events += [(port, (time, data)) for each in frames.values() for time, port, data in each]
    result = _Built(binary, [*ports, "clock"]).run(*events)
    outcomes = {number: Outcome() for number in frames}
    sent = {p: list(zip(result.times[p], result.sent[p], strict=True)) for p in ports}
    state = {name: _contents(value) for name, value in result.state.items()}
    for part, items in {"sent": sent, "drops": result.drops, "state": state}.items():
        for name, value in items.items():
            if (number := re.search(r"_(\d+)\b", name)) and (value or part == "state"):
                getattr(outcomes[int(number[1])], part)[name] = value
    return outcomes


def _contents(shown):
    if shown is None:
        return []
    if isinstance(shown, list):
        return sorted(_numbers({**entry, "expires": {}, "idle": {}}) for entry in shown)
    return _numbers(shown)


def _numbers(shown):
    if isinstance(shown, dict):
        return [number for part in shown.values() for number in _numbers(part)]
    if isinstance(shown, int):
        return [int(shown)]
    if shown in KINDS:
        return [KINDS.index(shown)]
    constant = PARSER.expression(Source("dump", shown)).value
    return [constant.value, *[constant.prefix_length] * (constant.type == "prefix4")]
