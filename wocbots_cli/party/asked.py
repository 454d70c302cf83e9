"""`wocbots asked`."""

from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Option

from wocbots_cli.flags.parameters import Json, ModelFile, Row, Since, Until
from wocbots_cli.output import check_output, is_printed, note, print_json

ROWS_SHOWN = 20


def asked(
    model_file: ModelFile,
    row: Row = None,
    since: Since = None,
    until: Until = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write a line for each row asked about, as CSV.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show a party when it was asked about which of its rows, and why. It lists look-ups and trainings too.

    The purpose is `training`, `decision` or `what-if`, as the aggregator states it. A node writes this log once a
    second, so a node that is killed can lose its last second.

    \b
    Examples:
      wocbots asked bureau.models --row 1042
      wocbots asked bureau.models --since 2030-01-01 --out january.csv
    """
    from wocbots.client.records import search_for
    from wocbots.data.writing import write_csv
    from wocbots.reports.asked import asked_text, askings_frames, most_asked_text, probed_text, trainings_text
    from wocbots.store.location import locate
    from wocbots.store.party.store import PartyStore

    check_output(out, model_file, as_json=as_json)
    search = search_for(row, since, until)
    with closing(PartyStore(locate(model_file), read_only=True)) as store:
        look_ups = store.look_ups(search.since, search.until)
        trainings = store.trainings(search.since, search.until)
        probed = store.probed_ids()
        found = partial(store.askings, search.row, search.since, search.until)
        if out:
            write_csv(askings_frames(found()), out)
        if as_json:
            entries, runs = [each._asdict() for each in found()], [each._asdict() for each in trainings]
            print_json({"asked": entries, "look_ups": look_ups, "trainings": runs, "probed_ids": probed})
        elif not out:
            print(asked_text(list(islice(found(), ROWS_SHOWN + 1)), ROWS_SHOWN, look_ups))
            if not search.row and (times := store.times_asked(search.since, search.until)):
                print(f"\n{most_asked_text(times)}")
            for month, count in probed.items():
                print(f"\n{probed_text(month, count)}")
            print(f"\n{trainings_text(trainings)}")
    if out and not is_printed(out):
        note(f"Wrote {out}.")
