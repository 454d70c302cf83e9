"""Predictions that go on while a test does something else to a crowd that was fitted on `loans`."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from threading import Event

from tests.cluster import eventually
from tests.samples import loans

ASKED = count()


def ask(client, rows=1, **keywords):
    """The same cells under new ids, so that no answer depends on how much traffic went before."""
    cases = loans(rows, 100).assign(id=lambda frame: f"{next(ASKED):06}-" + frame["id"])
    return client.predict(cases, id_column="id", **keywords)


@contextmanager
def traffic(served):
    """Gives the numbers of the decisions that have been acknowledged. No request may fail."""
    numbers, over = [], Event()

    def keep_asking():
        with served.client() as client:
            while not over.is_set():
                numbers.extend(ask(client, 3)["decision"])

    with ThreadPoolExecutor(2) as pool:
        askers = [pool.submit(keep_asking) for _ in range(2)]
        try:
            eventually(lambda: numbers)
            yield numbers
        finally:
            over.set()
    for each in askers:
        each.result()
