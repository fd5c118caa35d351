"""Sources as people save them, and literals as people write them."""

import pytest

from nfuse.build import translate
from nfuse_lang.diagnostic import Refused
from nfuse_lang.parse import Parser
from nfuse_lang.source import Source
from support.tools import nfuse

CLEAN = "// Title\nport a, b;\n\na -> SetEther(dst: 02:00:00:00:00:fe)\n    -> b;\n"


@pytest.fixture(scope="module")
def parser():
    return Parser()


def translated(tmp_path, data):
    path = tmp_path / "saved.nf"
    path.write_bytes(data)
    return translate(path, {})


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        "\n\n" + CLEAN.rstrip(),
        CLEAN.replace("    ", "\t").replace(" -> ", "\u00a0->\t"),
        CLEAN.replace("02:00:00:00:00:fe", "02-00-00-00-00-FE"),
        CLEAN.replace("02:00:00:00:00:fe", "0200.0000.00Fe"),
    ],
)
def test_a_saved_file_gives_the_clean_files_program(tmp_path, saved):
    assert translated(tmp_path, saved.encode()) == translated(tmp_path, CLEAN.encode())


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.encode("utf-16-le"), "not UTF-8"),
        (b"// caf\xe9\n" + CLEAN.encode(), "not UTF-8"),
        (("\u200b" + CLEAN).encode(), "invisible character, U.200B ZERO WIDTH SPACE"),
        (CLEAN.encode() + b"\x1a", "invisible character, U.001A"),
        (b"My first NF\n" + CLEAN.encode(), "needs `//`"),
        (b"# Title\n" + CLEAN.encode(), "comments start with `//`"),
        (b"", "declares no port"),
    ],
)
def test_or_else_a_message_names_the_cause(tmp_path, saved, cause):
    with pytest.raises(Refused, match=cause):
        translated(tmp_path, saved)


@pytest.mark.parametrize(
    ("text", "type", "value"),
    [
        ("1_000", "integer", 1000),
        ("0XfF", "integer", 255),
        ("0b101", "integer", 5),
        ("64kib", "integer", 65536),
        ("1.5MB", "integer", 1_500_000),
        ("2.5GBPS", "rate", 2_500_000_000),
        ("14.88Mpps", "packet_rate", 14_880_000),
        ("0.000001s", "time", 1000),
        ("2h", "time", 7200 * 10**9),
        ("2001:DB8::1", "ip6", 0x20010DB8 << 96 | 1),
        ("::ffff:192.0.2.1", "ip6", 0xFFFF_C0000201),
        ("10.0.0.0/8", "prefix4", 10 << 24),
    ],
)
def test_literals(parser, text, type, value):
    constant = parser.expression(Source("text", text)).value
    assert (constant.type, constant.value) == (type, value)


def test_a_diagnostic_points_at_the_column_behind_tabs(parser):
    with pytest.raises(Refused) as refused:
        parser.file(Source("x.nf", "port a;\n\tconst X = 1.5;"))
    assert str(refused.value).split("\n")[:3] == [
        "x.nf:2:12: error: `1.5` is not a whole number",
        "  2 |     const X = 1.5;",
        "    |               ^^^",
    ]


def test_the_locale_does_not_matter(tmp_path, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "accents.nf").write_bytes(f"// Zoë's\n{CLEAN}".encode())
    nfuse("build", tmp_path / "accents.nf", "-o", tmp_path / "binary")
    assert "Zoë".encode() in (tmp_path / "binary").read_bytes()
