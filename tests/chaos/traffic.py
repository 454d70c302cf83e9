"""Clients that predict and report outcomes, and remember all that they were told."""

import random
import re
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

import pandas as pd

from wocbots.errors import WocbotsError

CLIENTS = 3
PAUSE_SECONDS = 0.1  # on average, between a client's requests
REPORT_SHARE = 0.03  # of requests, after which a client reports its latest outcomes
WHILE_PRESENT = ("blank cells", "suspended")


@dataclass(frozen=True)
class Verdict:
    decision: int
    id: str
    release: int
    probability: float
    confidence: str
    absent: str
    asked: float  # on the monotonic clock
    answered: float

    @property
    def away(self):
        """The parties that it says had no part in its round."""
        named = re.findall(r"(\w+) \((.+?)\)(?:; |$)", self.absent)
        return frozenset(name for name, reason in named if reason not in WHILE_PRESENT)


class Traffic:
    def __init__(self, client, rows, seed):
        self.verdicts, self.failures = [], []
        self.outcomes = {}  # acknowledged labels, by decision
        self.releases = {}  # when each release that outcomes made live was first acknowledged
        self._client, self._rows, self._seed = client, rows, seed
        self._labels = rows.set_index("id")["default"].to_dict()
        self._stopped = threading.Event()

    @contextmanager
    def flowing(self):
        threads = [threading.Thread(target=self._ask_on, args=[each]) for each in range(CLIENTS)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stopped.set()
            for thread in threads:
                thread.join()

    def seen(self, party, since, deadline):
        """When the first verdict came that was asked for after `since`, and that the party had a part in."""
        while time.monotonic() < deadline:
            recent = self.verdicts[-200:]
            if times := [each.answered for each in recent if each.asked > since and party not in each.away]:
                return min(times)
            time.sleep(0.05)
        return float("inf")

    def _ask_on(self, number):
        draw, unreported = random.Random(f"{self._seed}/{number}"), []
        while not self._stopped.wait(draw.uniform(0, 2 * PAUSE_SECONDS)):
            try:
                unreported += self._predict(draw.sample(range(len(self._rows)), draw.randint(1, 3)))
                if draw.random() < REPORT_SHARE or not self.outcomes:
                    self._report([each for each in unreported[-20:] if each.confidence != "no verdict"])
                    unreported = []
            except WocbotsError as error:
                self.failures.append(repr(error))

    def _predict(self, places):
        asked, table = time.monotonic(), self._client.predict(self._rows.iloc[places])
        told = table[["decision", "id", "release", "probability", "confidence", "absent"]]
        verdicts = [Verdict(*row, asked, time.monotonic()) for row in told.itertuples(index=False)]
        self.verdicts += verdicts
        return verdicts

    def _report(self, verdicts):
        if labels := {each.decision: self._labels[each.id] for each in verdicts}:
            frame = pd.DataFrame({"decision": list(labels), "default": list(labels.values())})
            receipt = self._client.report_outcomes(frame, decision_column="decision")
            if receipt.live:
                self.releases.setdefault(receipt.release, time.monotonic())
            self.outcomes |= labels
