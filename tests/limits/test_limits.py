"""Each limit is where the docs say, and its refusal names it. bench/limits.py times them."""

import pytest

from nfuse.cc import Compiler
from nfuse.check import termination
from nfuse.cli import main
from nfuse.paths import DRIVER, RUNTIME
from oversized import LIMITS, WIRE, each, element
from support.frames import ether_frame
from support.nf import translated
from support.tools import nfuse, run

# That limit takes many seconds to reach, so it has a test of its own.
QUICK = [name for name in LIMITS if not name.startswith("operations of a program")]


@pytest.fixture
def outcome(tmp_path, capsys):
    return lambda limit, size: (main(limit.arguments(tmp_path, size)), capsys.readouterr().err)


@pytest.mark.parametrize("name", QUICK)
def test_one_more_than_the_limit_is_refused_with_its_cause(outcome, name):
    limit = LIMITS[name]
    if not limit.slow:
        assert outcome(limit, limit.most)[0] == 0
    status, message = outcome(limit, limit.most + 1)
    assert status == 1 and limit.words in message


@pytest.mark.parametrize("name", [name for name in QUICK if "doubling" in name])
def test_a_short_text_that_stands_for_a_huge_one_is_not_written_out(outcome, name):
    limit = LIMITS[name]
    status, message = outcome(limit, limit.far)
    assert status == 1 and limit.words in message


def test_the_operations_of_all_handlers_add_up(outcome, monkeypatch):
    monkeypatch.setattr(termination, "MAX_OPERATIONS_IN_ALL", 100_000)
    status, message = outcome(LIMITS["operations of a program"], 2)
    assert status == 1 and "the program has over 100000 operations" in message


@pytest.mark.parametrize(
    "chain",
    ["1" + " + 1 - 1" * 500, "y" + ".y" * 1000, "y" + "()[0]" * 500, "!~" * 500 + "1"],
    ids=["operators", "fields", "calls", "negations"],
)
def test_a_chain_that_is_too_long_is_refused_before_its_end_is_parsed(refuse, chain):
    (fault,) = refuse(f"{WIRE}const X = {chain} this is no program")
    assert "nested more than 400 deep" in fault.message
    assert fault.line == 3


@pytest.mark.parametrize("other", ["// {}\n", "/* {} */", 'const T = "{}";'])
def test_brackets_in_comments_and_strings_are_not_nested(tmp_path, other):
    (tmp_path / "main.nf").write_text(other.format('\\"' + "(" * 500) + WIRE)
    assert main(["check", str(tmp_path / "main.nf")]) == 0


def test_a_message_does_not_repeat_a_huge_word(refuse):
    (fault,) = refuse(f"{WIRE}const X = {'y' * 100_000};")
    assert fault.message.startswith("there is no name `yyy") and len(fault.message) < 1000


@pytest.mark.parametrize(
    "body",
    [
        f"match p.length {{ {each(300, '{n}0', ', ')} => {{ drop round; }} }}",
        f"n = n{' - m + n' * 195};",
    ],
    ids=["match", "sum"],
)
def test_clang_takes_an_expression_of_over_256_brackets(monkeypatch, body):
    monkeypatch.setenv("CC", "clang")
    clang, text = Compiler(), translated(element(body, "state n: u8; state m: u8;"))
    flags = [*clang.flags, *clang.program_flags, f"-I{DRIVER}", f"-I{RUNTIME}", "-Werror"]
    run("clang", *flags, "-fsyntax-only", "-xc", "-", input=text)


def test_a_case_may_have_hundreds_of_values(build):
    nf = build(element(f"match p.length {{ {each(150, '{n}0', ', ')} => {{ drop round; }} }}"))
    frames = [ether_frame(length=length) for length in (60, 61, 1499, 1500)]
    assert nf.run(a=frames).sent["b"] == frames[1:3]


def test_too_many_threads_are_bad_usage():
    assert "expected 1 to 64" in nfuse("check", "any.nf", "--threads=65", status=2).stderr


@pytest.mark.parametrize("start", ["set n 1", "# Title", "set n 1 #"])
def test_a_table_files_endless_line_is_refused(build, tmp_path, start):
    (tmp_path / "load").write_text(start.ljust(2**25, "1"))
    binary = build(f"{WIRE}param n: u8 = 1;").sanitized
    done = run(binary, "--port=a=pcap:,", "--port=b=pcap:,", f"--load={tmp_path}/load", status=1)
    assert "a line may have at most 8192 bytes" in done.stderr
