"""Nodes give up on an aggregator whose event loop is silent for long, so no step of it may go through every row."""

import asyncio
import gc
import sys
from collections import Counter

import numpy as np
import pandas as pd

from tests.consortium import Consortium
from wocbots.aggregator.nodes import id_matching

ROWS, AT_ONCE = 1200, 50
STEP = asyncio.Handle._run.__code__


class LongLoops:
    """Traces an event loop's thread, and finds our lines that run in one of its steps for a quarter of the rows."""

    def __init__(self):
        self.found, self._runs = set(), Counter()

    def on_call(self, frame, event, argument):
        if frame.f_code is STEP:
            self._runs.clear()
        return self._on_line if frame.f_globals.get("__name__", "").startswith("wocbots.") else None

    def _on_line(self, frame, event, argument):
        self._runs[line := (frame.f_code.co_filename, frame.f_lineno)] += event == "line"
        if self._runs[line] > ROWS / 4:
            self.found.add(line)
        return self._on_line


def test_a_training_goes_through_its_rows_off_the_event_loop(tmp_path, monkeypatch):
    monkeypatch.setattr(id_matching, "IDS_A_CALL", AT_ONCE)
    monkeypatch.setattr(id_matching, "IDS_PLACED_AT_ONCE", AT_ONCE)
    gc.collect()  # or one step might free all the working arrays of earlier tests, which runs our lines too
    random, loops = np.random.default_rng(0), LongLoops()
    frame = pd.DataFrame({"id": [f"c{row}" for row in range(ROWS)], "x": random.normal(size=ROWS)})
    labels = frame[["id"]].assign(outcome=frame["x"] + random.logistic(size=ROWS) > 0)

    async def trace(function):
        sys.settrace(function)

    def train(*parties):
        consortium.run(trace(loops.on_call))
        report = consortium.client().train(labels, target="outcome", id_column="id")
        consortium.run(trace(None))
        assert report.trained == parties

    with Consortium(tmp_path) as consortium:
        consortium.serve_aggregator()
        for party, rows in (("shop", frame[::2]), ("newcomer", frame[1::2])):
            rows.to_csv(consortium.file_of(party), index=False)
            consortium.serve_party(party)
            train(party)
    assert not loops.found
