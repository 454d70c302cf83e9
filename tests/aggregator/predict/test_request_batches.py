"""Requests that arrive together."""

import asyncio
import re
from time import monotonic

import pandas as pd
import pytest
from pytest import approx

from tests.cluster import Cluster
from tests.consortium import Consortium
from tests.samples import COLUMN_SETS, loans
from wocbots.aggregator.predict.requests import Request
from wocbots.client.local import LocalCrowd
from wocbots.crowd.answers import Batch

ROWS = loans(60, 1).dropna().to_dict("records")


@pytest.fixture(scope="module")
def consortium(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batches")
    agents = "".join(f"[[agent]]\ncolumns = {each}\n" for each in [*COLUMN_SETS, ["score"]])
    (folder / "agents.toml").write_text(agents + 'truth = "squeamish"')
    Cluster(folder, tls=False).fit(loans(400), f"--agents-file={folder / 'agents.toml'}", "--epochs=3")
    with Consortium(folder, identities=False) as consortium:
        consortium.serve_aggregator()
        consortium.serve_agent("node", *(f"agent-{number:02}" for number in range(1, 6)))
        yield consortium


def request(rows, without=(), seconds=300):
    return Request(Batch(len(rows), without=without), rows, deadline=monotonic() + seconds)


def together(consortium, requests):
    """Return each request's verdicts, and how many rounds were begun for them all."""

    async def ask():
        return await asyncio.gather(*map(consortium.aggregator.predict, requests))

    consortium.calls["node"].clear()
    verdicts = [decided.verdicts for (decided,) in consortium.run(ask())]
    return verdicts, len({call.rows.round for call in consortium.sent("node", "truth")})


def absent_in(verdicts):
    return [verdicts.absent.names[code] if code >= 0 else "" for code in verdicts.absent.codes]


def assert_as_alone(consortium, request, verdicts):
    alone = LocalCrowd(consortium.crowd).predict(pd.DataFrame(request.records), without=request.batch.without)
    assert verdicts.probability.tolist() == approx(alone["probability"].tolist(), abs=1e-6)
    assert absent_in(verdicts) == alone["absent"].tolist()


def test_they_share_a_round_and_each_gets_its_own_verdicts(consortium):
    blank = ROWS[20] | dict.fromkeys(COLUMN_SETS[0])
    requests = [request(rows) for rows in (ROWS[1:2], ROWS[2:9], [blank], ROWS[9:11])]
    verdicts, rounds = together(consortium, requests)
    for asked, told in zip(requests, verdicts, strict=True):
        assert_as_alone(consortium, asked, told)
    assert rounds == 1 and absent_in(verdicts[2])[0]


def test_a_what_if_is_kept_apart(consortium):
    requests = [request([ROWS[row]], ["agent-02"] if row % 2 else []) for row in range(4)]
    for asked, told in zip(requests, together(consortium, requests)[0], strict=True):
        assert_as_alone(consortium, asked, told)


def test_a_client_in_a_hurry_is_kept_apart(consortium):
    requests = [request([ROWS[row]], seconds=300 if row < 2 else 40) for row in range(4)]
    assert together(consortium, requests)[1] == 2


def test_a_row_that_fails_an_agent_costs_no_other_client_that_agent(consortium):
    requests = [request([row]) for row in (ROWS[1], ROWS[2] | {"score": None}, ROWS[3], ROWS[4])]
    absent = [absent_in(each)[0] for each in together(consortium, requests)[0]]
    assert ["agent-05" in each for each in absent] == [False, True, False, False]
    assert re.search(r"agent-05 \([^)]*policy", absent[1])
