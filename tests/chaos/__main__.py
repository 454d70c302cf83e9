"""`make chaos`: a long seeded run, and its summary."""

import sys
import time
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.chaos.checks import CHECKS
from tests.chaos.faults import PARTIES, plan
from tests.chaos.run import run

BREACHES_SHOWN = 10


def main():
    parser = ArgumentParser(description="Kill, freeze and cut off services while clients use them.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--faults", type=int, default=1000)
    options, started = parser.parse_args(), time.monotonic()

    def show_progress(fault):
        if fault.number % 50 == 0:
            print(f"{time.monotonic() - started:4.0f} s  {fault}", flush=True)

    with TemporaryDirectory() as folder:
        record = run(Path(folder), plan(options.seed, options.faults), options.seed, show_progress)
    print(f"\nSeed {options.seed}: {options.faults:,} faults in {time.monotonic() - started:.0f} s")
    show_faults(record.faults)
    show_traffic(record)
    sys.exit(any([show_breaches(check, record) for check in CHECKS]))  # noqa: C419 (each must be shown)


def show_faults(faults):
    def group_of(fault):
        return "party" if fault.service in PARTIES else fault.service, fault.kind

    for group, count in sorted(Counter(map(group_of, faults)).items()):
        took = [each.recovered - each.lifted for each in faults if group_of(each) == group]
        print(
            f"{count:6} {' '.join(group):20} recovery: median {median(took):4.1f} s, longest {max(took):4.1f} s"
        )


def show_traffic(record):
    absences = Counter(len(each.away) for each in record.verdicts)
    releases = {each.release for each in record.verdicts}
    print(
        f"{len(record.verdicts):,} verdicts from {len(releases):,} releases, and {len(record.outcomes):,} outcomes"
    )
    print(
        "Verdicts by parties absent:", ", ".join(f"{each}: {absences[each]:,}" for each in sorted(absences))
    )


def show_breaches(check, record):
    breaches = list(check(record))
    print(f"{f'{len(breaches):,} BREACHES' if breaches else 'holds':>12}  {check.__name__.replace('_', ' ')}")
    for breach in breaches[:BREACHES_SHOWN]:
        print(f"{'':14}{breach}")
    return breaches


if __name__ == "__main__":
    main()
