"""A frame that fitted only because of its VLAN tags is dropped once it has lost them."""

import pytest

ADDRESSES = bytes.fromhex("020000000002 020000000001")
TAGS = bytes.fromhex("88a8 0006 8100 0005")

HEADERS = """
    header Shim { id: u16; next: u16; after Ethernet; }
    header Summed { id: u16; sum: u16 checks(header); note: u16; after Ethernet; }
"""
UNTAGGING = {
    "the outer type": "p.ethernet.type = 0x0800;",
    "the inner type": "let tag = p.parse(VLAN) else drop; tag.next = 0x0800;",
    "a header of the user's": "let shim = p.parse(Shim) else drop; shim.next = 0x0800;",
    "a mended checksum": "let h = p.parse(Summed) else drop; h.note += 1;",
    "a filled checksum": "let h = p.parse(Summed) else drop; h.fill_checksum();",
    "bytes": "p.bytes.write(13, 0 as u8) else drop;",
    "bytes at any place": "p.bytes.write(p.ethernet.type % 4 + 12, 0 as u8) else drop;",
    "a slice": "let s = p.bytes.take(14) else drop; p.bytes.write(1, s) else drop;",
    "a loop": "for k in 0..2 { p.ethernet.type += 1; }",
    "a round before a break": "for k in 0..2 { if k == 1 { break; } p.ethernet.type = 7; }",
    "a round before the emit": "for k in 0..2 { if k == 1 { emit out; } p.ethernet.type = 7; }",
}


def tagged(length):
    return (ADDRESSES + TAGS + b"\x88\xb5").ljust(length, b"\0")


def program(body):
    handler = f"on in(p) {{ {body} emit out; }}"
    return f"port a, b; {HEADERS} element E {{ input in; output out; {handler} }} a -> E -> b;"


@pytest.mark.parametrize("body", UNTAGGING.values(), ids=UNTAGGING)
def test_a_frame_that_loses_a_tag_must_fit_without_it(build, body):
    result = build(program(body)).run(a=[tagged(1522), tagged(1514)])
    assert [len(frame) for frame in result.sent["b"]] == [1514]
    assert result.drops == {"b.too_long": 1}


@pytest.mark.parametrize(
    "body", ["p.ethernet.type = 0x8100;", "let tag = p.parse(VLAN) else drop; tag.id = 7;"]
)
def test_a_frame_that_keeps_its_tags_may_be_as_long_as_before(build, body):
    result = build(program(body)).run(a=[tagged(1522)])
    assert [len(frame) for frame in result.sent["b"]] == [1522]


def test_so_must_one_whose_tags_move_as_a_few_bytes_come_off(build):
    body = "if p.length == 99 { p.pop(Ethernet); } p.parse(Two) else drop; p.pop(Two);"
    result = build("header Two { x: u16; }" + program(body)).run(a=[tagged(1522), tagged(1516)])
    assert [len(frame) for frame in result.sent["b"]] == [1514]
    assert result.drops == {"b.too_long": 1}
