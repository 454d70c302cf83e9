"""A party with several dated rows for an id."""

from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from tests.party.parties import party_of
from wocbots.crowd.agent import Agent
from wocbots.data.columns.column import Column
from wocbots.data.columns.days import now
from wocbots.errors import InputError
from wocbots.party.data.row_index import Dating
from wocbots.party.data.snapshot import Snapshot
from wocbots.party.data.sources import FileSource


def dates(days):
    return (np.datetime64(0, "D") + np.asarray(days)).astype(str)


def scores(frame, ids, times, max_age=None):
    snapshot = Snapshot(frame, "id", Dating("day", max_age))
    snapshot.read_as([score := Column("score", "number")])
    table, held = snapshot.look_up(ids, [score], times)
    assert (held == ~np.isnan(table["score"])).all()
    return table["score"]


@pytest.mark.parametrize("max_age", [None, 0, 6.5])
def test_the_latest_row_at_or_before_the_time_answers(max_age):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"id": random.integers(0, 30, 200), "at": random.integers(19_000, 19_060, 200)})
    rows = rows.drop_duplicates().assign(score=lambda kept: random.random(len(kept)))
    ids, times = random.integers(0, 33, 2000), random.integers(2 * 18_995, 2 * 19_070, 2000) / 2
    asked = pd.DataFrame({"id": ids, "at": times}).reset_index().sort_values("at")
    right = pd.merge_asof(
        asked, rows.astype({"at": float}).sort_values("at"), on="at", by="id", tolerance=max_age
    )
    found = scores(rows.assign(day=dates(rows["at"])), ids.astype(str).tolist(), times, max_age)
    np.testing.assert_array_equal(found, right.sort_values("index").score)


def test_no_time_means_now_and_a_blank_time_finds_nothing():
    frame = pd.DataFrame(
        {"id": list("aab"), "day": dates(int(now()) + np.array([-9, 2, 2])), "score": [0.5, 2, 3]}
    )
    np.testing.assert_array_equal(scores(frame, ["a", "b"], None), [0.5, np.nan])
    assert np.isnan(scores(frame, ["a"], None, max_age=5)).all()
    assert np.isnan(scores(frame, ["a"], np.array([np.nan]))).all()


def test_a_feed_that_has_stopped_is_noted_since_it_would_pass_for_having_no_record(tmp_path):
    rows = pd.DataFrame({"id": list("ab"), "day": dates([19_000, 19_030]), "score": [0.5, 2]})
    rows.to_csv(path := tmp_path / "bank.csv", index=False)
    with closing(party_of(FileSource(path), tmp_path, dating=Dating("day", 40))) as party:
        asked = np.array([18_000.0]), np.array([19_070.0]), np.array([19_040.0, 19_071.0]), None
        noted = ["--max-age" in party.file.note_on(party.file.snapshot, "", times) for times in asked]
    assert noted == [False, False, True, True]


def test_a_copy_lists_each_id_once_and_is_told_from_the_next():
    frame = pd.DataFrame({"id": list("bab"), "day": dates([1, 1, 2])})
    one, other = (Snapshot(frame, "id", Dating("day")) for _ in range(2))
    assert list(one.ids) == ["b", "a"] and one.copy_id != other.copy_id


def test_later_rows_decide_neither_the_columns_nor_their_kinds(tmp_path):
    ids = [f"c{number}" for number in range(40)]
    past = pd.DataFrame({"id": ids, "day": "2020-01-01", "grade": ["1", "2", "x", "y"] * 10, "late": ""})
    past["account_id"] = [f"A{number}" for number in range(40)]
    future = past.assign(grade=np.arange(40) + 0.5, late=np.arange(40) % 3)
    planted = pd.concat([past, *(future.assign(day=f"2021-0{month}-01") for month in range(1, 4))])
    read = []
    for rows in (past, planted):
        rows.to_csv(path := tmp_path / "bank.csv", index=False)
        party = party_of(FileSource(path), tmp_path, dating=Dating("day"))
        party.close()
        snapshot = party.file.snapshot
        read.append(snapshot.columns_to_learn(ids, [party.agent("bank")], np.full(40, 18_300.0)))
    assert read[0] == read[1]
    assert [(each.name, each.kind) for each in read[0][1]] == [("grade", "category")]


def test_a_training_that_later_cells_stop_quotes_none_of_them():
    frame = pd.DataFrame({"id": list("aba"), "day": dates([1, 1, 9]), "score": ["1.5", "2.5", "secret"]})
    with pytest.raises(InputError, match="see its log") as stopped:
        Snapshot(frame, "id", Dating("day")).columns_to_learn(
            ["a", "b"], [Agent("bank", ("score",))], np.ones(2)
        )
    assert "secret" not in str(stopped.value)


@pytest.mark.parametrize(
    ("days", "column", "message"),
    [
        (["2020-01-01", "2020-01-01"], "day", 'rows 1 and 2 are both of id "a"'),
        (["2020-01-01", ""], "day", '"day" is blank in row 2'),
        (["1", "2"], "day", "must name dates"),
        (["2020-01-01", "soon"], "day", "not a date"),
        (["2020-01-01", "2020-02-01"], "days", 'Did you mean "day"'),
        (["2020-01-01", "2020-02-01"], None, "name the dates with --time"),
    ],
)
def test_bad_dates_are_named(days, column, message):
    with pytest.raises(InputError, match=message):
        Snapshot(pd.DataFrame({"id": ["a", "a"], "day": days}), "id", column and Dating(column))


def test_an_age_is_not_negative():
    with pytest.raises(InputError, match="--max-age"):
        Dating("day", -1)


WRITTEN = 19_000 + np.arange(200)
ENDED = pd.Series(dates(WRITTEN + 90))
SOME = np.arange(200) % 3 == 0


def learned(name, cells, asked=WRITTEN + 20, reads=("score",), **attrs):
    """Whether a training reads this column of a party's dated rows."""
    ids = [f"c{number}" for number in range(200)]
    frame = pd.DataFrame({"id": ids, "day": dates(WRITTEN), "score": WRITTEN / 7, name: cells})
    frame.attrs = attrs
    snapshot = Snapshot(frame, "id", Dating("day"))
    (agent,), columns = snapshot.columns_to_learn(ids, [Agent("bank", (*reads, name))], asked * 1.0)
    assert [each.name for each in columns] == list(agent.columns) and snapshot.trained == set(columns)
    return name in agent.columns


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("valid_to", ENDED.where(SOME)),
        ("valid_to", ENDED.where(SOME, "9999-12-31")),
        ("end", ENDED.where(SOME, "1900-01-01")),
        ("closed_at", ENDED.where(SOME)),
        ("closed_at", ENDED),
        ("last_payment_date", ENDED),
        ("valid_to", ENDED.str.replace("-", "").where(SOME, "99991231")),
        ("valid_to", pd.Series(WRITTEN + 90 + 25_569).where(SOME)),
        ("valid_to", pd.Series((WRITTEN + 90) * 86_400).where(SOME, 0)),
    ],
)
def test_a_date_that_is_filled_in_later_is_not_learned_from(name, cells, caplog):
    assert not learned(name, cells)
    assert caplog.records[-1].column == name


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("due_date", ENDED.where(SOME)),
        ("expiry_date", ENDED),
        ("salary", pd.Series(np.linspace(20_000, 70_000, 200).round())),
        ("contract_end", pd.Series(dates(int(now()) - 150 + np.arange(200))).where(SOME)),
        ("opened_at", pd.Series(dates(WRITTEN - 90)).where(SOME)),
    ],
)
def test_a_date_that_is_known_ahead_or_is_past_is_learned_from(name, cells):
    assert learned(name, cells)


def test_a_late_date_is_learned_from_if_it_came_before_each_case_or_its_owner_vouches_for_it():
    assert learned("closed_at", ENDED.where(SOME), asked=WRITTEN + 90)
    assert learned("ends", ENDED.where(SOME), kinds={"ends": "date"})


def test_an_agent_with_only_late_dates_stops_the_training():
    with pytest.raises(InputError, match="only dates that are filled in after"):
        learned("valid_to", ENDED.where(SOME), reads=())
