"""Tries random programs until a folder's figures count so many. Run it again to go on."""

import argparse
import gc
import json
import os
import sys
from collections import Counter
from pathlib import Path

from generated.programs import Program, any_kind, examples
from generated.trial import Trial
from nfuse.cache import digest, replacing

_ROUND = 110  # about four batches of accepted programs


def _cpu_seconds():
    return sum(os.times()[:4])


def campaign(wanted, folder, seed, optimised_every=1):
    """Gives the figures. They are saved after each round."""
    record = folder / "figures.json"
    folder.mkdir(parents=True, exist_ok=True)
    figures = Counter(json.loads(record.read_text()) if record.exists() else {})
    while (left := wanted - figures["programs"]) > 0:
        began = _cpu_seconds()
        programs = examples(any_kind, min(left, _ROUND), seed << 32 | figures["rounds"])
        trial = Trial(optimised_every=optimised_every).judge(programs)
        for finding in trial.findings:
            (folder / f"{digest(finding.program.text)[:12]}.nf").write_text(str(finding))
        figures.update(trial.figures, rounds=1, findings=len(trial.findings))
        figures["CPU seconds"] = round(figures["CPU seconds"] + _cpu_seconds() - began, 1)
        with replacing(record) as draft:
            draft.write_text(json.dumps(figures, indent=1, sort_keys=True) + "\n")
        print(", ".join(f"{name}: {figures[name]}" for name in sorted(figures)), flush=True)
    return figures


def main():
    parser = argparse.ArgumentParser(prog="tests/generated/run", description=__doc__)
    parser.add_argument("--programs", type=int, default=20_000, metavar="N")
    parser.add_argument("--folder", type=Path, default=Path("build/generated"), metavar="DIR")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--optimised-every",
        type=int,
        choices=(1, 2, 4),
        default=1,
        help="so many batches, build one with -O2",
    )
    parser.add_argument("--again", type=Path, nargs="+", metavar="FILE", help="try these findings")
    options = parser.parse_args()
    gc.set_threshold(100_000)  # a compiler makes many objects, and few cycles
    if options.again:
        if missing := [each for each in options.again if not each.is_file()]:
            parser.error(f"there is no finding {missing[0]}")
        findings = Trial().judge([Program.saved(e.read_text()) for e in options.again]).findings
        print(*findings, f"{len(findings)} findings", sep="\n")
        return bool(findings)
    figures = campaign(options.programs, options.folder, options.seed, options.optimised_every)
    print(f"{figures['findings']} findings in {figures['programs']} programs: see {options.folder}")
    return bool(figures["findings"])


if __name__ == "__main__":
    sys.exit(main())
