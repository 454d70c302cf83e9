"""A party's log of what it was asked, as text for a terminal and as a table."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import pandas as pd

from wocbots.data.escaping import printable
from wocbots.errors import counted
from wocbots.reports.short_names import short_names
from wocbots.reports.terminal import table
from wocbots.store.party.asked import Asking
from wocbots.store.party.thoughts import FREE_THOUGHTS
from wocbots.store.party.trainings import LoggedTraining

IDS_SHOWN = 3
DAYS_SHOWN = 14
TRAININGS_SHOWN = 20


def asked_text(askings: Sequence[Asking], most: int, look_ups: Mapping[str, int]) -> str:
    short = short_names(name for each in askings[:most] for name in each.ids[:IDS_SHOWN])
    rows = [
        (each.asked_at, each.purpose, f"{len(each.ids):,}", _first_ids(each.ids, short))
        for each in askings[:most]
    ]
    header = "time (UTC)", "purpose", "rows", "ids"
    lines = [table(header, rows, numbers=(2,)) if rows else "No row was asked about."]
    if len(askings) > most:
        lines.append("There are earlier ones. --out FILE writes all.")
    lines.append(f"\nIt served {sum(look_ups.values()):,} look-ups of blinded ids.")
    if days := [(day, f"{count:,}") for day, count in sorted(look_ups.items(), reverse=True)][:DAYS_SHOWN]:
        lines.append(table(("day (UTC)", "look-ups"), days, numbers=(1,)))
    return "\n".join(lines)


def most_asked_text(times_asked: Counter[str]) -> str:
    """Name the ids that were asked about most, since probing a party's second thoughts takes many requests on one."""
    most = times_asked.most_common(IDS_SHOWN)
    short = short_names(name for name, _ in most)
    shown = ", ".join(f"{short[name]} ({counted(count, 'time')})" for name, count in most)
    return printable(f"The ids asked about most: {shown}.")


def probed_text(month: str, count: int) -> str:
    return (
        f"In {month} it worked out over {FREE_THOUGHTS} different second thoughts on {counted(count, 'id')}. "
        "--probed-ids-a-month limits that number."
    )


def trainings_text(trainings: Sequence[LoggedTraining]) -> str:
    refused = sum(each.refused for each in trainings)
    rows = [
        (each.begun_at, f"{each.rows:,}", each.what, "refused" if each.refused else "")
        for each in trainings[:TRAININGS_SHOWN]
    ]
    lines = [f"It took part in {counted(len(trainings) - refused, 'training')}, and refused {refused:,}."]
    if rows:
        lines.append(table(("time (UTC)", "rows", "what", "answer"), rows, numbers=(1,)))
    if len(trainings) > len(rows):
        lines.append("There are earlier ones. --json gives all.")
    return "\n".join(lines)


def askings_frames(askings: Iterable[Asking]) -> Iterator[pd.DataFrame]:
    """Yield frames with a line for each id. The first frame is just the header."""
    yield pd.DataFrame(columns=["asked_at", "purpose", "round", "id"])
    for each in askings:
        yield pd.DataFrame(
            {"asked_at": each.asked_at, "purpose": each.purpose, "round": each.round, "id": each.ids}
        )


def _first_ids(ids: Sequence[str], short: Mapping[str, str]) -> str:
    shown = ", ".join(short[each] for each in ids[:IDS_SHOWN])
    return f"{shown}, ..." if len(ids) > IDS_SHOWN else shown
