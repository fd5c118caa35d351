"""`nfuse prove`: decide each `assert` for every frame and any state. See docs/proving.md."""

from __future__ import annotations

import argparse
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from nfuse.commands._program import add_defines
from nfuse.failure import Failure

if TYPE_CHECKING:
    from nfuse.ir.ops import Claim
    from nfuse.prove.replay import Case

_MOST_SECONDS = 1_000_000  # Z3 counts milliseconds in 32 bits


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="the .nf program")
    add_defines(parser, "give a `const` another value")
    parser.add_argument(
        "-o",
        dest="folder",
        metavar="FOLDER",
        type=_folder,
        default=Path("counterexamples"),
        help="where to write what breaks an assertion (default: counterexamples)",
    )
    parser.add_argument(
        "--seconds",
        metavar="N",
        type=_seconds,
        default=300,
        help="give up on an assertion after so long (default: 300)",
    )


def run(args: argparse.Namespace) -> int:
    from nfuse.progress import progress
    from nfuse.prove import verdicts
    from nfuse_lang.diagnostic import Diagnostic

    prover = verdicts.Prover(args.file, dict(args.defines))
    if not prover.claims:
        raise Failure(
            f"{args.file} has no `assert` in a `property`, nor one that can run in an element"
        )
    proved = 0
    for claim in prover.claims:
        with progress(f"proving {claim.name}"):
            verdict = prover.decide(claim, args.seconds)
        match verdict:
            case verdicts.Proved():
                proved += 1
                print(
                    f"{claim.span}: proved: {claim.owner}: {' '.join(claim.span.text.split())}",
                    flush=True,
                )
                continue
            case verdicts.Broken(case=case):
                message, help = "can fail", _write(args, claim, case, prover.ports)
            case verdicts.Unreached(property_applies=True):
                message = "says nothing: no frame gets to it"
                help = "to prove that, write `assert(false);`"
            case verdicts.Unreached():
                message = "says nothing: the property applies to no frame"
                help = "see whether its `from` leads anywhere, and what makes it `return`"
            case verdicts.Undecided(reason=reason):
                message = f"is neither proved nor broken: {reason}"
                help = "ask less: `return` early for most frames, or assert one thing at a time"
        print(
            Diagnostic(claim.span, f"this assertion of `{claim.owner}` {message}", help), flush=True
        )
    print(f"{proved} of {len(prover.claims)} proved")
    return int(proved < len(prover.claims))


def _write(args: argparse.Namespace, claim: Claim, case: Case, ports: tuple[str, ...]) -> str:
    """Gives the command that replays it."""
    from nfuse.api import capture
    from nfuse.output import write_file
    from nfuse.prove.wishes import USUAL_MTU

    args.folder.mkdir(parents=True, exist_ok=True)
    stem = re.sub(r"\W+", "-", claim.name.replace(".assert@", "@"))
    frames, load = args.folder / f"{stem}.pcap", args.folder / f"{stem}.txt"
    write_file(frames, capture(case.frames))
    words = ["nfuse", "run", str(args.file), "--assertions"]
    words += [f"-D{name}={value}" for name, value in args.defines]
    for port in ports:
        words += ["--port", f"{port}=pcap:{frames}," if port == case.port else f"{port}=null"]
    if case.statements:
        write_file(load, case.load.encode())
        words += ["--load", str(load)]
    words += ["--mtu", str(case.mtu)] if case.mtu != USUAL_MTU else []
    return f"it does in `{shlex.join(words)}`"


def _folder(text: str) -> Path:
    if "," in text:
        raise argparse.ArgumentTypeError("a `pcap:` port cannot replay from a name with a comma")
    return Path(text)


def _seconds(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= _MOST_SECONDS):
        raise argparse.ArgumentTypeError(f"give a whole number from 1 to {_MOST_SECONDS:,}")
    return int(text)
