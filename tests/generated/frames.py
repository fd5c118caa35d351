"""Random frames for a program: mostly sound, some damaged, some cut short."""

import struct
from random import Random

from generated.packets import word_sum
from support import MILLISECOND, SECOND

COUNT = 32
START, END = 5 * SECOND, 5 * SECOND + 50 * MILLISECOND
_IP4 = [bytes(each) for each in ((10, 0, 0, 1), (10, 0, 1, 2), (192, 0, 2, 255), (0, 0, 0, 0))]
_MACS = [bytes.fromhex(each) for each in ("020000000001", "ffffffffffff", "01005e008002")]
_OPTIONS = [b"\1\1\1\0", b"\x83\7\4\x0a\0\0\x09\0", b"\x83\7\x08\x0a\0\0\x09\0"]
_TYPES = {"IPv4": 0x0800, "IPv6": 0x86DD, "VLAN": 0x8100, "Own_0": 0x88B5}
_PROTOCOLS = {"UDP": 17, "TCP": 6, "ICMP": 1, "ICMPv6": 58}
_CHECKSUM_AT = {"UDP": 6, "TCP": 16, "ICMP": 2, "ICMPv6": 2}


def _summed(data, at, pseudo=b""):
    checksum = -word_sum(pseudo + data) % 0xFFFF or 0xFFFF
    return data[:at] + checksum.to_bytes(2, "big") + data[at + 2 :]


class _Maker:
    def __init__(self, text, random):
        self.text, self.random = text, random

    def header(self, *names):
        """Those that the program parses are likelier."""
        weights = [
            1 + 7 * any(f"{how}{n}" in self.text for how in ("parse(", "Check")) for n in names
        ]
        return self.random.choices(names, weights)[0]

    def junk(self, size):
        data = self.random.randbytes(size)
        return self.random.choice((data, data, bytes(b & 7 for b in data), data[:1] * size))

    def payload(self):
        return self.junk(self.random.choice((0, 1, 7, 18, 18, 33, 46, 64)))

    def ethernet(self):
        addresses = (self.random.choice([*_MACS, self.junk(6), self.junk(6)]) for _ in range(2))
        return b"".join(addresses) + self.typed()

    def typed(self):
        name = self.header("IPv4", "IPv4", "IPv6", "VLAN", "Own_0")
        make = {"IPv4": self.ipv4, "IPv6": self.ipv6, "VLAN": lambda: self.junk(2) + self.typed()}
        return struct.pack(">H", _TYPES[name]) + make.get(name, self.payload)()

    def ipv4(self):
        pick, name = self.random.choice, self.header("UDP", "TCP", "ICMP")
        addresses, options = pick(_IP4) + pick(_IP4), pick([b""] * 12 + _OPTIONS)
        body, size = self.transport(name, addresses), 20 + len(options)
        fragment, ttl = pick([0] * 8 + [0x4000, 0x2000, 3]), pick((64, 64, 0, 1, 2, 255))
        fields = (0x40 + size // 4, self.junk(1), size + len(body), self.junk(2), fragment, ttl)
        header = struct.pack(">BcH2sHBBxx", *fields, _PROTOCOLS[name]) + addresses + options
        return _summed(header, 10) + body

    def ipv6(self):
        name, addresses = self.header("UDP", "TCP", "ICMPv6"), self.junk(16) + self.junk(16)
        body, first = self.transport(name, addresses), _PROTOCOLS[name]
        if self.random.random() < 0.2:
            body = bytes((first, 0, 0, self.random.randrange(2))) + self.junk(4) + body
            first = self.random.choice((0, 43, 44))
        return struct.pack(">B3sHBB", 0x60, self.junk(3), len(body), first, 64) + addresses + body

    def transport(self, name, addresses):
        pick = self.random.choice
        source, port, body = pick((53, 7, 0xFFFF)), pick((7, 7, 53, 4789)), self.payload()
        if name == "UDP":
            body = b"\x08\0\0\0" + self.junk(4) + self.ethernet() if port == 4789 else body
            data = struct.pack(">HHHxx", source, port, 8 + len(body)) + body
        elif name == "TCP":
            fields = (source, port, self.junk(8), pick((0x50, 0x50, 0x60)), self.junk(3))
            data = struct.pack(">HH8sB3sxxxx", *fields) + body
        else:
            type = pick((8, 3, 11))
            body = self.ipv4()[: pick((24, 28, 28, 60))] if type != 8 else body
            data = struct.pack(">Bxxx4s", type, self.junk(4)) + body
        if name == "UDP" and self.random.random() < 0.2:
            return data
        pseudo = addresses + struct.pack(">HH", _PROTOCOLS[name], len(data))
        return _summed(data, _CHECKSUM_AT[name], b"" if name == "ICMP" else pseudo)

    def frame(self):
        random, data = self.random, bytearray(self.ethernet())
        match random.randrange(16):
            case 0 | 1 | 2:
                del data[random.randrange(13, len(data)) :]
            case 3:
                del data[-1]
            case 4 | 5:
                data[random.randrange(12, len(data))] = random.choice((0, 255, *self.junk(2)))
            case 6:
                data = data[:14] + self.payload()
            case 7:
                data += self.junk(random.choice((1, 6, 6, 1514 - len(data))))
            case 8:  # as long as tags let it be
                tags = random.choice((b"\x81\0\0\5", b"\x88\xa8\0\6\x81\0\0\5"))
                data = (data[:12] + tags + data[12:]).ljust(1514 + len(tags), b"\0")
        return bytes(data)


def frames_for(text):
    """Triples of a time, a port and bytes. Those of one time are a burst, at one port."""
    random = Random(text)
    maker, ports = _Maker(text, random), [p for p in ("a_0", "b_0", "c_0") if f"\n{p} ->" in text]
    time, frames = START, []
    while len(frames) < COUNT:
        port, size = random.choice(ports or ["a_0"]), random.choice((1, 1, 1, 2, 3, 9))
        frames += [(time, port, maker.frame()) for _ in range(size)]
        time += random.choice((1, 2, 2, 3)) * MILLISECOND // 2
    return frames[:COUNT]
