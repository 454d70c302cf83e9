"""How much a party's worth changes from month to month, on the held-out rows alone and with the stored outcomes too.

    WOCBOTS_DATA=... python -m benchmarks.accuracy.worth [--table adult] [--months 12]

Three parties, which see no label, share a real table's columns. Each month 400 new rows are decided, their outcomes
are reported, and the crowd is trained again on the latest 2,000 rows. Nothing truly changes, so the worth should not
either. The true worth is what `evaluate --without` finds on 5,000 other rows.
"""

import argparse
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.harness.tables import read
from tests.consortium import Consortium

PARTIES = ("first", "second", "third")
A_MONTH, LEARNED, JUDGED = 400, 2000, 5000


def worths(table: str, months: int, folder: Path) -> pd.DataFrame:
    frame, labels = read(table)
    order = np.random.default_rng(0).permutation(len(frame))[: JUDGED + LEARNED + months * A_MONTH]
    frame, found = frame.iloc[order].assign(id=[f"C{row}" for row in order]), []
    rows = frame[["id"]].assign(outcome=labels[order])
    rows["month"] = (
        (np.datetime64("2020-01") + np.arange(len(rows)) // A_MONTH).astype("datetime64[D]").astype(str)
    )
    rows, judged = rows[:-JUDGED], rows[-JUDGED:]
    with Consortium(folder) as consortium, consortium.client() as client:
        consortium.serve_aggregator()
        for place, party in enumerate(PARTIES):
            frame[["id", *frame.columns[:-1][place :: len(PARTIES)]]].to_csv(
                consortium.file_of(party), index=False
            )
            consortium.serve_party(party)
        for month in range(months):
            start, end = month * A_MONTH, month * A_MONTH + LEARNED
            report = client.train(
                rows[start:end], target="outcome", id_column="id", time="month", everyone=True
            )
            with_all, *without = (
                roc_auc_score(
                    judged["outcome"],
                    client.predict(judged[["id"]], what_if=True, without=left)["probability"].fillna(0),
                )
                for left in ((), *(each.party for each in report.parties))
            )
            held_out = consortium.aggregator.store.live.worths
            for each, rest in zip(report.parties, without, strict=True):
                figures = {
                    "held out": held_out[each.party].adds,
                    "with outcomes": each.adds,
                    "true": with_all - rest,
                }
                found.append({"month": month, "party": each.party, **figures})
            client.predict(new := rows[end : end + A_MONTH])
            client.report_outcomes(new)
    return pd.DataFrame(found).set_index(["party", "month"]).sort_index()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--table", default="adult")
    parser.add_argument("--months", type=int, default=12)
    chosen = parser.parse_args()
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        found = worths(chosen.table, chosen.months, Path(folder))
    changes, errors = found.groupby("party").diff().abs(), found.sub(found["true"], axis=0)
    summary = {
        "mean change in a month": changes.mean(),
        "largest change": changes.max(),
        "mean distance from the truth": errors.abs().mean(),
        "mean bias": errors.mean(),
    }
    print(found.unstack("party").round(3).to_string(), pd.DataFrame(summary).round(4).to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
