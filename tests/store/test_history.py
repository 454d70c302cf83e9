import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from tests.cluster import Cluster
from tests.samples import loans, round_of, runner_of, trained
from wocbots.client.local import LocalCrowd
from wocbots.crowd.arena.policies import Policies
from wocbots.data.arrays import logit
from wocbots.store import at_rest
from wocbots.store.crowd.decisions import Origin
from wocbots.store.operations import history_export

ASKED = loans(12, seed=1)


@pytest.fixture
def stored(location):
    """A crowd file with two rounds of six verdicts, and the probabilities given. Outcomes followed each round."""

    def store(rules="deliberate"):
        trained(rules).save(path := location)
        given = []
        for part in (ASKED[:6], ASKED[6:]):
            given += LocalCrowd(path).predict(part)["probability"].tolist()
            LocalCrowd(path).report_outcomes(part, id_column="id")
        return path, given

    return store


@pytest.fixture
def export(wocbots, tmp_path):
    """Runs the command, and gives a function that queries what it wrote."""

    def query(sql):
        with closing(sqlite3.connect(tmp_path / "history.db")) as connection:
            return pd.read_sql(sql, connection)

    def run(*arguments):
        result = wocbots("history", *arguments, "--out", tmp_path / "history.db")
        assert result.ok, result.error
        return query

    return run


@pytest.mark.parametrize("rules", ["deliberate", "paper"])
def test_verdicts_replay_as_given_after_outcomes_have_moved_the_trust(stored, export, rules):
    path, given = stored(rules)
    verdicts = export(path)("SELECT * FROM verdicts ORDER BY verdict")
    assert verdicts["id"].tolist() == ASKED["id"].tolist()
    assert verdicts["outcome"].tolist() == ASKED["default"].tolist()
    assert verdicts["probability"].tolist() == pytest.approx(given, abs=1e-12)
    assert verdicts["trust_version"].tolist() == [1] * 6 + [2] * 6
    assert LocalCrowd(path).predict(ASKED)["probability"].tolist() != pytest.approx(given, abs=1e-6)


def test_shares_add_up_to_each_verdict(stored, export):
    path, given = stored()
    totals = export(path)(
        "SELECT base + sum(share) AS total FROM verdicts JOIN opinions USING (verdict) GROUP BY verdict"
    )
    assert totals["total"].tolist() == pytest.approx(logit(given), abs=1e-6)


@pytest.mark.parametrize("rules", ["deliberate", "paper"])
def test_the_tables_tell_the_story_that_explain_tells(stored, export, rules):
    path, _ = stored(rules)
    story, query = LocalCrowd(path).explain("c1-000002"), export(path)
    changes = query(
        "SELECT changes.* FROM changes JOIN verdicts USING (verdict) WHERE id = 'c1-000002' ORDER BY number"
    )
    told = [(each.agent, each.stage, each.step, each.partner, each.reason) for each in story.changes]
    assert told
    assert (
        list(changes[["agent", "pass", "step", "partner", "reason"]].fillna("").itertuples(index=False))
        == told
    )
    assert changes["opinion_after"].tolist() == pytest.approx([each.after for each in story.changes])
    moves = query("SELECT * FROM moves ORDER BY step").set_index("agent")
    for agent in story.agents:
        assert tuple(moves.loc[agent.name, ["x", "y", "floor"]].itertuples(index=False)) == agent.path
    meetings = query("SELECT * FROM meetings")
    pairs = {(each.step, *sorted([each.agent, each.partner])) for each in story.changes if each.partner}
    if rules == "paper":
        assert sorted(meetings[["step", "caller", "guest"]].itertuples(index=False)) == sorted(pairs)
    else:
        heard = {tuple(sorted([agent.name, other])) for agent in story.agents for other in agent.hears}
        assert set(meetings[["caller", "guest"]].itertuples(index=False)) == heard and not pairs


def test_absences_declined_meetings_and_rows_with_no_id_or_verdict_are_kept(export, tmp_path):
    trained("paper").save(path := tmp_path / "loans.crowd")
    runner = runner_of(trained("paper"), at_0=Policies(interaction="selective:-1"))
    frame = ASKED[:2].astype({"age": float}).assign(score=np.nan)
    frame.loc[1, ["age", "income", "spend"]] = np.nan
    transcript, tallied = round_of(runner, frame)
    with at_rest.writing(path) as file, file.transaction():
        file.decisions.add(1, (), transcript, tallied.verdicts.probability, Origin(""))
    query = export(path)
    assert query("SELECT verdict FROM verdicts WHERE id IS NULL AND prediction IS NULL")[
        "verdict"
    ].tolist() == [2]
    absent = query("SELECT agent, absent, share FROM opinions WHERE verdict = 1 AND first_opinion IS NULL")
    assert absent.to_numpy().tolist() == [["agent-04", "blank cells", 0]]
    meetings = query("SELECT * FROM meetings")
    assert meetings["declined"].any()
    assert meetings["declined"].tolist() == (meetings["caller"] == "agent-01").tolist()


@pytest.mark.parametrize(
    ("flags", "rows"),
    [
        (["--last=8"], range(4, 12)),
        (["--last=99"], range(12)),
        (["--row=c1-000009", "--row=c1-000001", "--row=c1-000009"], [1, 9]),
        (["--row=c1-000002", "--row=c1-000001", "--row=c1-000009", "--last=2"], [2, 9]),
    ],
)
def test_chosen_verdicts_are_numbered_from_the_oldest(stored, export, monkeypatch, flags, rows):
    monkeypatch.setattr(history_export, "ROWS_AT_A_TIME", 4)
    path, given = stored("paper")
    verdicts = export(path, *flags)("SELECT * FROM verdicts ORDER BY verdict")
    assert verdicts["verdict"].tolist() == list(range(1, len(rows) + 1))
    assert verdicts["id"].tolist() == [ASKED["id"][row] for row in rows]
    assert verdicts["probability"].tolist() == pytest.approx([given[row] for row in rows])


def test_it_reads_a_file_that_is_being_served_with_its_agents_gone(export, tmp_path):
    with Cluster(tmp_path, tls=False) as cluster:
        trained().save(cluster.crowd)
        cluster.serve_aggregator().wait_for("listening")
        cluster.serve("node", "agent", f"--crowd={cluster.crowd}", f"--join={cluster.address}").wait_for(
            "joined"
        )
        with cluster.client() as client:
            given = client.predict(ASKED, id_column="id")["probability"].tolist()
            cluster.kill("node")
            replayed = export(cluster.crowd)("SELECT * FROM verdicts ORDER BY verdict")[
                "probability"
            ].tolist()
            assert client.report_outcomes(ASKED, id_column="id").new == len(ASKED)
    assert replayed == pytest.approx(given, abs=1e-12)


def test_the_tables_join_to_say_who_changed_sides_who_was_wrong_and_where_agents_met(stored, export):
    query = export(stored()[0])
    assert len(query("SELECT agent, partner FROM changes WHERE changed_sides"))
    assert len(query("SELECT share FROM opinions JOIN verdicts USING (verdict) WHERE prediction != outcome"))
    assert len(
        query("""
        SELECT meetings.step, caller, guest, room, x, y, floor FROM verdicts JOIN meetings USING (walk)
        JOIN moves ON (moves.walk, moves.agent, moves.step) = (meetings.walk, caller, meetings.step)
        WHERE id = 'c1-000002'""")
    )


def test_each_mistake_gets_a_message_and_leaves_no_file(wocbots, stored, tmp_path):
    path, _ = stored("paper")
    trained("paper").save(fresh := tmp_path / "fresh.crowd")
    (text := tmp_path / "notes.txt").write_text("no database")
    out, before = ("--out", tmp_path / "history.db"), sorted(tmp_path.iterdir())
    mistakes = {
        'No verdict on the id "nobody"': (path, "--row", "nobody", *out),
        "holds no verdicts": (fresh, *out),
        "is not a crowd file": (text, *out),
        "There is no crowd file": (tmp_path / "missing.crowd", *out),
        "that the aggregator serves": ("grpc://127.0.0.1:1", *out),
        "one of this command's inputs": (fresh, "--out", fresh),
        "there is no folder": (path, "--out", tmp_path / "no/history.db"),
    }
    for message, arguments in mistakes.items():
        assert message in wocbots("history", *arguments).error
    assert sorted(tmp_path.iterdir()) == before
