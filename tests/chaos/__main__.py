"""`make chaos`: a long seeded run, and its summary."""

import sys
import time
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.chaos.checks import CHECKS, REPLICATED_CHECKS, overlaps
from tests.chaos.faults import PARTIES, plan, replicated_plan
from tests.chaos.replicated_run import replicated_run
from tests.chaos.run import run

BREACHES_SHOWN = 10


def main():
    parser = ArgumentParser(description="Kill, freeze and cut off services while clients use them.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument(
        "--replicated", action="store_true", help="two aggregators on PostgreSQL, and two nodes a party"
    )
    options, started = parser.parse_args(), time.monotonic()

    def show_progress(fault):
        if fault.number % 50 == 0:
            print(f"{time.monotonic() - started:4.0f} s  {fault}", flush=True)

    runner, planner, checks = (
        (replicated_run, replicated_plan, REPLICATED_CHECKS) if options.replicated else (run, plan, CHECKS)
    )
    with TemporaryDirectory() as folder:
        record = runner(Path(folder), planner(options.seed, options.faults), options.seed, show_progress)
    print(f"\nSeed {options.seed}: {options.faults:,} faults in {time.monotonic() - started:.0f} s")
    show_faults(record.faults)
    show_traffic(record)
    show_pauses(record)
    sys.exit(any([show_breaches(check, record) for check in checks]))  # noqa: C419 (each must be shown)


def show_faults(faults):
    def group_of(fault):
        return "party" if fault.group in PARTIES else fault.group, fault.kind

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


def show_pauses(record):
    """A pause is the time that one request took, with all its retries."""

    def pause_of(told):
        return told.answered - told.asked

    print(f"Median request: {median(map(pause_of, record.verdicts)) * 1000:.0f} ms")
    outages = [each for each in record.faults if each.service == "database"]
    spared = [told for told in record.verdicts if not any(overlaps(told, each) for each in outages)]
    for what, verdicts in {
        "": record.verdicts,
        " while the database was up": spared if outages else [],
    }.items():
        if longest := max(verdicts, key=pause_of, default=None):
            during = ", ".join(str(each) for each in record.faults if overlaps(longest, each))
            print(f"Longest pause{what}: {pause_of(longest):.1f} s, during {during or 'no fault'}")


def show_breaches(check, record):
    breaches = list(check(record))
    print(f"{f'{len(breaches):,} BREACHES' if breaches else 'holds':>12}  {check.__name__.replace('_', ' ')}")
    for breach in breaches[:BREACHES_SHOWN]:
        print(f"{'':14}{breach}")
    return breaches


if __name__ == "__main__":
    main()
