"""What `nfuse prove` says of each kind of assertion, and that its counterexamples replay."""

import json
import operator
import random
import re
import shlex
from pathlib import Path

import pytest

from support import ROOT, pcap
from support.nf import source_file
from support.tools import nfuse, parse_diagnostics

MIXED = Path(__file__).with_name("mixed.nf")
_WORDS = {"can fail": "broken", "says nothing": "idle", "is neither": "undecided"}


def verdicts(output):
    """By line."""
    found = {int(line): "proved" for line in re.findall(r":(\d+):\d+: proved: ", output)}
    for each in parse_diagnostics(output):
        (found[each.line],) = (word for text, word in _WORDS.items() if text in each.message)
    return found


def replay_commands(output):
    found = (
        (each.line, re.match(r"it does in `(.*)`", each.help)) for each in parse_diagnostics(output)
    )
    return {line: shlex.split(match[1]) for line, match in found if match}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("counterexamples")
    return nfuse("prove", MIXED, "-o", folder, status=1).stdout


def test_each_assertion_gets_the_verdict_beside_it(mixed):
    lines = enumerate(MIXED.read_text().splitlines(), 1)
    wanted = {k: found[1] for k, line in lines if (found := re.search(r"assert.*// (\w+)", line))}
    assert verdicts(mixed) == wanted
    assert mixed.endswith(f"{list(wanted.values()).count('proved')} of {len(wanted)} proved\n")


def test_each_printed_command_makes_its_assertion_fail(mixed, tmp_path):
    commands = replay_commands(mixed)
    assert set(commands) == {line for line, word in verdicts(mixed).items() if word == "broken"}
    for line, (_, *words) in commands.items():
        nfuse(*words, "--stats-json", tmp_path / "stats.json")
        counts = json.loads((tmp_path / "stats.json").read_text())["counters"]
        assert sum(n for name, n in counts.items() if name.endswith(f".assert@{line}")), words


def test_the_manuals_fault_is_found_and_shows_in_an_ordinary_build(build, tmp_path):
    page = (ROOT / "docs" / "proving.md").read_text()
    text = re.search(r"```nf\n(.*?)```", page, re.S)[1]
    shown = re.search(r"```console\n\$ nfuse prove hop.nf\n(.*?)```", page, re.S)[1]
    (tmp_path / "hop.nf").write_text(text)
    assert nfuse("prove", "hop.nf", cwd=tmp_path, status=1).stdout == shown

    (capture,) = (tmp_path / "counterexamples").glob("*.pcap")
    (sent,) = build(text).run(a=capture).sent["b"]
    ((_, came),) = pcap.read_pcap(capture)
    assert (came[22], sent[22]) == (0, 255)

    (tmp_path / "hop.nf").write_text(text.replace("ttl == 1", "ttl <= 1"))
    assert nfuse("prove", "hop.nf", cwd=tmp_path).stdout.endswith("1 of 1 proved\n")


# As docs/language.md defines them, before the result wraps.
_OPERATORS = {
    "{} + {}": operator.add,
    "{} - {}": operator.sub,
    "{} * {}": operator.mul,
    "{} / {}": lambda a, b: b and a // b,
    "{} % {}": lambda a, b: b and a % b,
    "{} & {}": operator.and_,
    "{} | {}": operator.or_,
    "{} ^ {}": operator.xor,
    "{} << {}": lambda a, b: a << min(b, 64),
    "{} >> {}": operator.rshift,
    "min({}, {})": min,
    "max({}, {})": max,
    "({} < {}) as u8": operator.lt,
    "saturating_sub({}, {})": lambda a, b: max(a - b, 0),
}


@pytest.mark.parametrize("bits", [8, 64])
def test_arithmetic_means_to_the_prover_what_the_manual_says(bits):
    top, chance = 2**bits - 1, random.Random(bits)
    rules = _OPERATORS | {
        "saturating_add({}, {})": lambda a, b: min(a + b, top),
        "saturating_mul({}, {})": lambda a, b: min(a * b, top),
    }
    pairs = [(top, 0), (top, top), (5, bits), (chance.randrange(top), 3), (3, top - 1)]
    cases = "\n".join(
        f"if x == {a} && y == {b} {{ assert(("
        + " && ".join(
            f"({text.format('x', 'y')}) == {int(rule(a, b)) & top}" for text, rule in rules.items()
        )
        + ")); }"
        for a, b in pairs
    )
    text = f"""port a; param x: u{bits} = 0; param y: u{bits} = 0; a -> a;
        property sums(p) from a {{\n{cases}\n}}"""
    assert nfuse("prove", source_file(text)).stdout.endswith("5 of 5 proved\n")


def test_a_question_that_is_too_hard_is_given_up():
    """Two primes of 32 bits, which it would have to find."""
    text = """port a; param x: u32 = 0; param y: u32 = 0; a -> a;
        property hard(p) from a { assert(x as u64 * y != 3221225473 * 2654435761); }"""
    done = nfuse("prove", source_file(text), "--seconds=1", status=1)
    assert "neither proved nor broken: Z3 gave no answer in 1 s" in done.stdout


def test_tags_count_against_the_mtu_as_they_do_in_a_binary(tmp_path):
    text = """port a, b; a -> PushVLAN(5) -> b;
        property all(p) from a { let s = false; to b { s = true; } assert(s); }
        property fits(p) from a { to b { assert(p.length <= b.mtu as u32 + 22); } }
        property untagged(p) from a {
            if p.length > a.mtu as u32 + 14 { return; }
            let s = false; to b { s = true; } assert(s);
        }"""
    found = verdicts(nfuse("prove", source_file(text), "-o", tmp_path, status=1).stdout)
    assert found == {2: "broken", 3: "proved", 6: "proved"}


@pytest.mark.parametrize("test", ["false /* never */", "false,", "(false)", "test: false"])
def test_assert_false_claims_the_same_however_it_is_spelt(test):
    text = f"port a, b; a -> b; property x(p) from a {{ to a {{ assert({test}); }} }}"
    assert nfuse("prove", source_file(text)).stdout.endswith("1 of 1 proved\n")


def test_a_folder_that_no_replay_could_name_is_refused(tmp_path):
    assert "comma" in nfuse("prove", MIXED, "-o", tmp_path / "a,b", status=2).stderr
