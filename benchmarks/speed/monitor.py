"""How long `monitor` takes on a million stored decisions, and whether it agrees with scikit-learn on them.

    WOCBOTS_DATA=... python -m benchmarks.speed.monitor [--decisions 1000000] [--rows-a-request 10000] [--keep FILE]
        [--database postgresql://...]

A default crowd decides rows of the table "credit". Its rounds are stored again and again under new ids, over twelve
months, and every decision gets an outcome that is drawn by its probability. They are then packed, as an aggregator
does in the background. The processor time leaves out a database server's.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.harness.tables import read
from wocbots import CrowdClassifier
from wocbots.client.local import LocalCrowd
from wocbots.crowd.answers import Batch
from wocbots.crowd.link import run_now
from wocbots.crowd.tally import tally
from wocbots.data.columns.parsing import parse
from wocbots.store.at_rest import writing
from wocbots.store.crowd.contexts import packed
from wocbots.store.location import locate
from wocbots.store.restoring import restore
from wocbots.store.store import Store

SAMPLE, MONTHS = 10_000, 12
ROUND = "id held_at first_decision rows ids probability opinions unheld beliefs release occasion threshold"
OUTCOME = "number decision id label opinions unheld beliefs release occasion exposure unweighed reported_at"


def store(path: Path, decisions: int, rows: int) -> float:
    """Fill a crowd file, and return scikit-learn's ROC AUC of its first month."""
    frame, labels = read("credit")
    fitted = CrowdClassifier(random_state=0).fit(frame[-3000:], labels[-3000:])
    fitted.save(path)
    crowd, numbers = fitted.crowd_, np.arange(decisions)
    said = fitted._runner.hold_round(Batch(SAMPLE, (), parse(frame[:SAMPLE], crowd.schema.columns)))
    given = tally(crowd, said).verdicts.probability
    happened = np.random.default_rng(0).random(decisions) < given[numbers % SAMPLE]
    months = (numbers - numbers % rows) * MONTHS // decisions + 1
    lone = [packed(said.take(slice(row, row + 1))) for row in range(SAMPLE)]
    parts = {
        start: (given[start : start + rows].tobytes(), *packed(said.take(slice(start, start + rows))))
        for start in range(0, SAMPLE, rows)
    }
    with writing(path) as file, file.transaction():
        context = file.contexts.number_of(said.context)
        rounds = (
            (
                *(first + 1, f"2030-{months[first]:02}-15 12:00:00", first + 1, rows),
                json.dumps([f"C{each:09}" for each in range(first, first + rows)]),
                *(*parts[first % SAMPLE], 1, context, 0.5),
            )
            for first in range(0, decisions, rows)
        )
        outcomes = (
            (
                each + 1,
                each + 1,
                f"C{each:09}",
                float(label),
                *lone[each % SAMPLE],
                1,
                context,
                1.0,
                0,
                "2031-01-01",
            )
            for each, label in enumerate(happened.tolist())
        )
        file.sql.insert_many("rounds", ROUND.split(), rounds)
        file.sql.insert_many("outcomes", OUTCOME.split(), outcomes)
    with Store.held(path) as held:
        while run_now(held.upkeep.pack_decisions()):
            pass
    return roc_auc_score(happened[months == 1], given[numbers[months == 1] % SAMPLE])


def timed(work: Callable[[], object]) -> str:
    """Say how long the work takes, as the median of three runs."""
    runs = []
    for _ in range(3):
        start = perf_counter(), sum(os.times()[:4])
        work()
        runs.append(np.subtract((perf_counter(), sum(os.times()[:4])), start))
    return "{:.2f} seconds, and {:.2f} of the processor".format(*np.median(runs, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--decisions", type=int, default=1_000_000)
    parser.add_argument("--rows-a-request", type=int, default=SAMPLE, choices=(1, 10, 100, 1000, SAMPLE))
    parser.add_argument("--keep", type=Path, help="write the crowd file here")
    parser.add_argument(
        "--database", metavar="URL", help="copy the crowd to this empty database, and ask that"
    )
    chosen = parser.parse_args()
    with TemporaryDirectory() as folder:
        path = chosen.keep or Path(folder, "many.crowd")
        expected, source = store(path, chosen.decisions, chosen.rows_a_request), chosen.database or str(path)
        if chosen.database:
            restore(path, locate(source))
        report, command = (
            LocalCrowd(locate(source)).monitor(),
            [sys.executable, "-m", "wocbots_cli", "monitor", source],
        )
        print(f"There are {sum(each.decisions for each in report.periods):,} decisions.")
        print(f"The call took {timed(lambda: LocalCrowd(locate(source)).monitor())}.")
        print(f"The command took {timed(lambda: subprocess.run(command, check=True, capture_output=True))}.")
    print(
        f"The first month's ROC AUC is {report.periods[0].roc_auc:.12f}, and scikit-learn's {expected:.12f}."
    )


if __name__ == "__main__":
    main()
