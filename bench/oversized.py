"""Each limit of the compiler and the importer, with an input of any size for it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

WIRE = "port a, b;\na -> b;\n"
HUGE = 2**62

Text = Callable[[int], str]


@dataclass(frozen=True)
class Limit:
    most: int  # the largest size that is accepted
    text: Callable[[int], str | dict[str, str]]  # the main file, or all files with that one first
    words: str  # of the refusal
    far: int  # a size that is far beyond, and may meet the limit of a file's size first
    slow: bool = False  # to accept at its largest
    command: str = "check"

    def arguments(self, folder: Path, size: int) -> list[str]:
        """Writes the files, and gives the arguments for `nfuse`."""
        files, is_click = self.text(size), self.command == "import"
        if isinstance(files, str):
            files = {"main.click" if is_click else "main.nf": files}
        for name, text in files.items():
            (folder / name).write_text(text)
        output = ["-o", str(folder / "imported.nf")] if is_click else []
        return [self.command, str(folder / next(iter(files))), *output]


def each(count: int, form: str, joint: str = "\n") -> str:
    """In `form`, {k} is a number from 0 and {n} is the next."""
    return joint.join(form.replace("{k}", str(k)).replace("{n}", str(k + 1)) for k in range(count))


def element(body: str = "", members: str = "", top: str = "", graph: str = "E") -> str:
    handler = f"on in(p) {{\n{body}\nemit out;\n}}"
    inside = f"input in;\noutput out;\n{members}\n{handler}"
    return f"port a, b;\n{top}\nelement E {{\n{inside}\n}}\na -> {graph} -> b;\n"


def state(declaration: str) -> Text:
    return lambda n: element(members=f"state t: {declaration.replace('SIZE', str(n))};")


def top(declaration: str) -> Text:
    return lambda n: WIRE + declaration.replace("SIZE", str(n))


def buffered(settings: Text) -> Text:
    return lambda n: f"port a, b buffered(1Gbps, {settings(n)});\na -> b;"


def filtered(expression: Text) -> Text:
    return lambda n: f'port a, b;\na -> Filter("{expression(n)}") -> b;'


def imports(depth: int) -> dict[str, str]:
    files = {f"{k}.nf": f'import "{k + 1}.nf";' for k in range(1, depth)}
    return {"main.nf": f'import "1.nf";\n{WIRE}', **files, f"{depth}.nf": ""}


def pipelines(depth: int) -> str:
    outer = each(depth - 1, "pipeline P{k} { input -> P{n} -> output; }")
    return f"port a, b;\n{outer}\npipeline P{depth - 1} {{ input -> output; }}\na -> P0 -> b;"


def calls(depth: int) -> str:
    outer = each(depth - 1, "fn f{k}() { f{n}(); }")
    return element("f0();", top=f"{outer}\nfn f{depth - 1}() {{}}")


def in_sum(total: int, size: Callable[[int], int]) -> list[int]:
    """Numbers k whose `size(k)` add up to `total`, or nearly. So a short text has any size."""
    chosen = []
    for k in reversed(range(total.bit_length())):
        while total >= size(k):
            chosen.append(k)
            total -= size(k)
    return chosen


def doubled_pipelines(count: int) -> str:
    parts = each(count.bit_length(), "pipeline P{n} { input -> P{k} -> P{k} -> output; }")
    uses = " -> ".join(f"P{k}" for k in in_sum(count, lambda k: 2 ** (k + 1) - 1))
    return f"port a, b;\npipeline P0 {{ input -> output; }}\n{parts}\na -> {uses} -> b;"


def doubled_calls(count: int) -> str:
    parts = each(count.bit_length(), "fn f{n}() { f{k}(); f{k}(); }")
    uses = "".join(f"f{k}();" for k in in_sum(count - 1, lambda k: 2 ** (k + 1) - 1))
    return element(uses, top=f"fn f0() {{}}\n{parts}")


def doubled(doublings: int, first: str, double: str) -> str:
    return f"{WIRE}{first}\n{each(doublings, double)}"


def copies(count: int, elements: int = 1) -> str:
    """Each reads and writes 4,096 values."""
    arrays = "state x: [u8; 4096]; state y: [u8; 4096];"
    return element("x = y;" * count, arrays, graph=" -> ".join(["E"] * elements))


def arithmetic(statements: int, elements: int) -> str:
    body, numbers = "n = n + m * 3;" * statements, "state n: u32; state m: u32;"
    return element(body, numbers, graph=" -> ".join(["E"] * elements))


def counting(rounds: int) -> str:
    return f"for i in 0..{rounds} {{ n += 1; }}"


def click_pattern(pattern: str) -> str:
    return click(f"CheckIPHeader(14) -> IPFilter(allow {pattern})")


def click(path: str) -> str:
    return f"FromDevice(a) -> {path} -> Queue -> ToDevice(b);\n"


def doubled_compounds(count: int) -> str:
    def size(k: int) -> int:
        return (5 << k) - 2  # a compound's `input` and `output` count too

    parts = each(count.bit_length(), "elementclass C{n} { input -> C{k} -> C{k} -> output }")
    uses = in_sum(count - 3, size)
    path = [f"C{k}" for k in uses] + ["Null"] * (count - 3 - sum(map(size, uses)))
    return f"elementclass C0 {{ input -> Null -> output }}\n{parts}\n{click(' -> '.join(path))}"


def meeting_branches(forks: int) -> str:
    links = each(forks, "t{k}[0] -> t{n}; t{k}[1] -> t{n};")
    end = f"t{forks} :: Counter -> Discard;"
    return f"{each(forks, 't{k} :: Tee(2);')}\n{end}\n{links}\nFromDevice(a) -> t0;"


LIMITS = {
    # docs/language.md
    "characters in a file": Limit(
        2**22, lambda n: WIRE.ljust(n), "limit of 4194304 characters", 2**26
    ),
    "nested parentheses": Limit(
        398,  # with the file and the declaration
        lambda n: f"{WIRE}const X = {'(' * n}1{')' * n};",
        "nested more than 400 deep",
        10**6,
    ),
    "nested sums": Limit(
        398, lambda n: f"{WIRE}const X = 1{' + 1' * n};", "nested more than 400 deep", 249_000
    ),
    "nested negations": Limit(
        398, lambda n: f"{WIRE}const X = {'!' * n}true;", "nested more than 400 deep", 499_000
    ),
    "nested blocks": Limit(
        132,  # each is an `if`, its arm and its block
        lambda n: element("if true {\n" * n + "}" * n),
        "nested more than 400 deep",
        10**5,
    ),
    "nested imports": Limit(64, imports, "imports are nested more than 64", 1000),
    "nested pipelines": Limit(64, pipelines, "over 64 deep", 1000),
    "nested calls": Limit(64, calls, "calls are nested more than 64", 1000),
    "ports": Limit(
        64, lambda n: f"port {each(n, 'p{k}', ', ')};\np0 -> p1;", "at most 64 ports", 400_000
    ),
    "elements, one by one": Limit(
        20_000,
        lambda n: "port a, b;\na\n" + "-> Counter\n" * n + "-> b;",
        "more than 20000 elements",
        300_000,
        slow=True,
    ),
    "elements, by doubling": Limit(
        20_000, doubled_pipelines, "more than 20000 elements", 2**50, slow=True
    ),
    "members of an array of outputs": Limit(
        1024,
        lambda n: element(members=f"optional output more[{n}];"),
        "it may have 1 to 1024",
        HUGE,
    ),
    "lanes": Limit(32, lambda n: f"port a, b[{n}];\na -> b;", "it may have 1 to 32", HUGE),
    "statements, one by one": Limit(
        20_000,
        lambda n: element("n += 1;\n" * (n - 1), "state n: u8;"),
        "over 20000 statements",
        100_000,
        slow=True,
    ),
    "statements, by doubling": Limit(
        20_000, doubled_calls, "over 20000 statements", 2**50, slow=True
    ),
    "rounds of a loop": Limit(
        2**30,
        lambda n: element(members=f"on start {{ for i in 0..{n} {{ break; }} }}"),
        "this loop could run",
        HUGE,
    ),
    "values of a range in an `emit`": Limit(
        4096,
        lambda n: element(f"if p.length > 99 {{ emit out for k in 0..{n} if k == 0; }}"),
        "more than 4096 values",
        HUGE,
    ),
    "entries in a table": Limit(2**27, state("Set<u32>(SIZE)"), "1 to 134217728", HUGE),
    "entries in an Allocator": Limit(2**27 - 3, state("Allocator(SIZE)"), "134217728", HUGE),
    "entries in a PrefixMap": Limit(2**23, state("PrefixMap<ip4, u8>(SIZE)"), "to 8388608", HUGE),
    "entries in an Acl": Limit(2**20, state("Acl<u8, u8>(SIZE)"), "to 1048576", HUGE),
    "entries in a Matcher": Limit(2**16, state("Matcher<u8>(SIZE)"), "to 65536", HUGE),
    "values in an array": Limit(2**27, state("[u8; SIZE]"), "1 to 134217728 values", HUGE),
    "values in all state": Limit(
        2**27,
        lambda n: element(members=f"state x: [u8; {n // 2}]; state y: [u8; {n - n // 2}];"),
        "the limit is 134217728",
        2**28,
    ),
    "bytes in a key": Limit(64, state("Set<[u8; SIZE]>(4)"), "at most 64 bytes", 2**27),
    "bytes in an Acl's fields": Limit(
        64,
        lambda n: element("", "state t: Acl<F, u8>(4);", f"struct F {{ {each(n, 'f{k}: u8;')} }}"),
        "at most 64 bytes",
        256,
    ),
    "values in an entry": Limit(4096, state("Map<u8, [u8; SIZE]>(4)"), "at most 4096", 2**27),
    "values handled at once": Limit(
        4096,
        lambda n: element("y = x;", f"state x: [u8; {n}]; state y: [u8; {n}];"),
        "the limit is 4096",
        2**26,
    ),
    "members of an enum": Limit(
        256, lambda n: f"{WIRE}enum E {{ {each(n, 'm{k},')} }}", "1 to 256 members", 400_000
    ),
    "values in a header's fields": Limit(
        8192, top("header H { x: [u8; SIZE]; }"), "at most 8192 values", 2**27
    ),
    "bytes in a string": Limit(
        63, lambda n: f'{WIRE}param s: string = "{"x" * n}";', "at most 63 bytes", 4 * 10**6
    ),
    "words and signs in a file": Limit(
        500_000, lambda n: "port a;" + " a" * (n - 3), "over 500000 words", 2 * 10**6, slow=True
    ),
    "characters in a word": Limit(
        200_000, lambda n: f"{WIRE}const {'x' * n} = 1;", "over 200000 characters", 4 * 10**6
    ),
    "nested types": Limit(
        64,
        lambda n: doubled(n, "type T0 = u8;", "struct T{n} { a: T{k}; }"),
        "nested more than 64",
        1000,
    ),
    "fields, by doubling": Limit(
        13,
        lambda n: doubled(n, "type T0 = u8;", "struct T{n} { a: T{k}; b: T{k}; }"),
        "over 20000 fields",
        60,
    ),
    "items of a list, by doubling": Limit(
        16,
        lambda n: doubled(n, "const L0 = 1;", "const L{n} = [L{k}, L{k}];"),
        "over 100000 operations",
        60,
    ),
    "operations of a handler, by copying": Limit(
        12, copies, "over 100000 operations", 1000, slow=True
    ),
    "operations of a handler, by unrolling": Limit(
        2,
        lambda n: element(each(n, "for i{k} in L {") + "}" * n, top=f"const L = {[*range(60)]};"),
        "over 100000 operations",
        50,
    ),
    "operations of a program": Limit(
        20, lambda n: copies(12, n), "over 2000000 operations", 10_000, slow=True
    ),
    "operations of a program, in arithmetic": Limit(
        333, lambda n: arithmetic(1000, n), "over 2000000 operations", 10_000, slow=True
    ),
    "inputs and outputs of all elements": Limit(
        195,
        lambda n: element(members="optional output more[1022];", graph=" -> ".join(["E"] * n)),
        "over 200000 inputs and outputs",
        5000,
        slow=True,
    ),
    "steps of a handler": Limit(
        1,
        lambda n: element(counting(300_000) * n, "state n: u8;"),
        "the limit is 2000000",
        100,
    ),
    "steps of `on start`": Limit(
        1,
        lambda n: element(members=f"state n: u8; on start {{ {counting(600_000_000) * n} }}"),
        "the limit is 4294967296",
        100,
    ),
    "errors": Limit(0, lambda n: WIRE + each(51 * n, "const C{k} = none;"), "than 50 errors", 20),
    "declarations that need a later one": Limit(
        400,
        lambda n: f"{WIRE}{each(n - 1, 'const C{k} = C{n};')} const C{n - 1} = 1;",
        "more than 400 deep",
        2000,
    ),
    # docs/traffic.md
    "classes": Limit(
        32,
        lambda n: f"port a, b buffered(classes: {n}); a -> SetClass(0) -> b;",
        "1 to 32 classes",
        HUGE,
    ),
    "frames in a port's queues": Limit(
        2**18, buffered(lambda n: f"queue: {n}"), "1 to 262144 frames", HUGE
    ),
    "time slots": Limit(
        64, buffered(lambda n: f"slots: [{each(n, '1ms', ', ')}]"), "at most 64 slots", 400_000
    ),
    # docs/filters.md
    "characters in a filter": Limit(
        100_000, filtered(lambda n: "ip".ljust(n)), "than 100,000 characters", 4 * 10**6
    ),
    "tests in a filter": Limit(
        4000, filtered(lambda n: each(n, "len={n}", " or ")), "than 4,000 tests", 8000, slow=True
    ),
    "levels in a filter": Limit(
        100, filtered(lambda n: f"{'(' * n}ip{')' * n}"), "100 levels", 49_000
    ),
    "nested reads in a filter": Limit(
        8, filtered(lambda n: f"{'ip[' * n}0{']' * n} = 1"), "8 levels", 20_000
    ),
    # docs/click.md
    "Click: characters in a file": Limit(
        2**22, lambda n: click("Null").ljust(n), "4194304 characters", 2**26, command="import"
    ),
    "Click: elements, one by one": Limit(
        20_000,
        lambda n: click(" -> ".join(["Null"] * (n - 3))),
        "over 20000 elements",
        400_000,
        slow=True,
        command="import",
    ),
    "Click: elements, by doubling": Limit(
        20_000, doubled_compounds, "over 20000 elements", 2**50, slow=True, command="import"
    ),
    "Click: elements after unrolling": Limit(
        11, meeting_branches, "over 5000 elements", 50, slow=True, command="import"
    ),
    "Click: connections": Limit(
        195,
        lambda n: f"t :: Tee; t[{each(n, '0-1023', ',')}] -> Discard;",
        "over 200000 connections",
        100_000,
        slow=True,
        command="import",
    ),
    "Click: characters in arguments": Limit(
        21,
        lambda n: "define($a0 x);" + each(n, "define($a{n} $a{k}$a{k});") + click("Null"),
        "past 4194304 characters",
        60,
        command="import",
    ),
    "Click: nesting": Limit(
        64,
        lambda n: click("{ input -> " * n + "Null" + " -> output }" * n),
        "over 64 deep",
        10**5,
        command="import",
    ),
    "Click: words in a pattern": Limit(
        2000, lambda n: click_pattern("tcp " * n), "over 2000 words", 10**6, command="import"
    ),
    "Click: nesting in a pattern": Limit(
        64,
        lambda n: click_pattern("(" * (n - 1) + "tcp" + " ? udp : icmp)" * (n - 1)),
        "more than 64 deep",
        300,
        command="import",
    ),
}
