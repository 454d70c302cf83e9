"""Drift is found in recent requests, however few rows each has."""

import warnings

import numpy as np
import pytest

from aggregator_service.monitor_metrics import MonitorMetrics
from tests.consortium import Consortium
from tests.samples import loans, trained
from wocbots.aggregator.predict.request_drift import SILENT_SECONDS, RequestDrift
from wocbots.crowd.answers import Batch
from wocbots.data.checks.drift import profile_of
from wocbots.data.checks.recent_rows import RecentRows
from wocbots.data.columns.column import Column
from wocbots.data.columns.parsing import parse

HONEST = loans(3000, seed=5)
IN_MONTHS = HONEST.assign(age=12 * HONEST["age"])


def noted(drift, frame, caller="web", **terms):
    """The columns that each row's request is warned of."""
    crowd = trained().crowd_
    batch = Batch(len(frame), frame["id"].tolist(), parse(frame, crowd.schema.columns), **terms)
    return [[*drift.notes(crowd, each, caller)] for each in batch.split(1)]


def test_honest_rows_get_no_note_and_a_change_of_units_is_noted_until_it_is_mended():
    drift = RequestDrift()
    assert not any(noted(drift, HONEST[:2500]))
    assert noted(drift, IN_MONTHS[2500:2700])[75:] == [["age"]] * 125
    assert not any(noted(drift, HONEST[2700:])[150:])


@pytest.mark.parametrize(
    "changed",
    [{"job": "Clerk II"}, {"score": np.nan}, {"noise": HONEST["noise"] * 100}],
    ids=["categories", "blanks", "a percentage"],
)
def test_other_changes_are_noted_too(changed):
    assert noted(RequestDrift(), HONEST.assign(**changed)[:75])[-1] == [*changed]


def test_a_change_of_units_is_found_in_a_column_that_is_mostly_zero():
    random = np.random.default_rng(0)
    gains = random.lognormal(7, 0.7, 6000) * (random.random(6000) < 0.08)
    recent = RecentRows({"gain": profile_of(gains[:3000], Column("gain", "number"))})
    recent.add({"gain": gains[3000:]}, (), 2800)
    assert not recent.drifted
    recent.add({"gain": 100 * gains[-200:]}, (), 200)
    assert "times larger" in recent.drifted["gain"]


def test_a_health_check_that_repeats_one_case_is_no_drift():
    assert not any(noted(RequestDrift(), HONEST.iloc[[0] * 200]))


def test_what_ifs_are_kept_apart_from_decisions_and_a_silent_caller_is_forgotten():
    now = [0]
    drift, live = RequestDrift(lambda: now[0]), [trained().crowd_]
    assert noted(drift, IN_MONTHS[:75], what_if=True)[-1] and not [*drift.drifted(live)]
    assert not noted(drift, IN_MONTHS[:75])[0] and [*drift.drifted(live)]
    now[0] = SILENT_SECONDS
    assert not [*drift.drifted(live)] and noted(drift, HONEST[:1]) == [[]]


def test_a_caller_is_told_of_its_own_rows_only_and_an_operator_of_all(tmp_path):
    def notes(client, rows):
        with warnings.catch_warnings(action="ignore"):
            return " ".join(client.predict(rows).attrs["notes"])

    with Consortium(tmp_path) as consortium:
        trained().save(consortium.crowd)
        consortium.serve_aggregator()
        consortium.serve_agent("all", *(each.name for each in trained().crowd_.agents))
        web, branch = (consortium.client(name, "client") for name in ("web", "branch"))
        *_, last = (notes(web, IN_MONTHS[start : start + 5]) for start in range(0, 75, 5))
        assert 'Column "age" of recent requests is unlike the training rows: it is about 1' in last
        assert "unlike" not in notes(branch, HONEST[:1]) and not branch.status().notes
        assert web.status().notes == consortium.client().status().notes
        assert 'Column "age" of recent requests from web' in web.status().notes[0]
        (sample,) = next(MonitorMetrics(consortium.aggregator, consortium._loop).collect()).samples
        assert (sample.labels["caller"], sample.labels["column"], sample.value) == ("web", "age", 1)
