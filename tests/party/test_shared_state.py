"""The nodes of a party share its state, in a folder or in PostgreSQL."""

import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pandas as pd
import pytest

from tests.cluster import eventually
from tests.consortium import Consortium
from tests.party.parties import party_of
from tests.samples import loans
from wocbots.errors import InputError
from wocbots.party import state as state_module
from wocbots.party.data.last_good_copy import LastGoodCopy
from wocbots.party.data.sources import FileSource
from wocbots.party.terms import Terms
from wocbots.store.location import locate
from wocbots.store.postgres import last_good

pytestmark = pytest.mark.usefixtures("quick_cryptography")

ROWS = loans(400).dropna()
TABLE, LABELS, ASKED = ROWS[["id", "score"]], ROWS[["id", "default"]][:300], ROWS[["id"]][300:320]
TRAIN = {"target": "default", "id_column": "id"}
BANK = "bank", "bank#2"


@pytest.fixture(autouse=True)
def hurry(monkeypatch):
    monkeypatch.setattr(state_module, "WATCH_SECONDS", 0.05)
    monkeypatch.setattr(last_good, "PART_BYTES", 2000)


@pytest.fixture
def state(new_location):
    return new_location("state")


def named(state):
    """Return the state as the commands of a party's owner name it."""
    return state / "bank.models" if isinstance(state, Path) else state


@contextmanager
def trained(folder, state, **options):
    with Consortium(folder) as consortium:
        TABLE.to_csv(consortium.file_of("bank"), index=False)
        consortium.serve_aggregator()
        for name in BANK:
            consortium.serve_party(name, state=state, **options)
        eventually(lambda: consortium.beat() or not any(each.unready for each in consortium.replies.values()))
        assert not consortium.client().train(LABELS, **TRAIN).notes
        yield consortium


def probabilities(consortium):
    verdicts = consortium.client().predict(ASKED)
    assert not verdicts["absent"].any()
    return verdicts["probability"].tolist()


def new_ids(count, prefix):
    return pd.DataFrame({"id": [f"{prefix}-{each}" for each in range(count)]})


def test_nodes_that_start_at_once_agree_on_their_keys(tmp_path, state):
    def start(_):
        with closing(party_of(FileSource(tmp_path / "bank.csv"), state)) as party:
            return party.heartbeat().state, eventually(lambda: party.matching._list_tags(False).public_key)

    TABLE.to_csv(tmp_path / "bank.csv", index=False)
    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(start, range(4)))) == 1


def test_a_new_node_has_the_models_the_earlier_answers_and_the_last_good_copy(tmp_path, state):
    with trained(tmp_path, state) as consortium:
        before = probabilities(consortium)
        for name in BANK:
            consortium.kill(name)
        TABLE[:40].to_csv(consortium.file_of("bank"), index=False)
        consortium.serve_party("bank#3", state=state)
        with pytest.warns(match="answers from the last good copy"):
            assert probabilities(consortium) == before
        assert consortium.client().train(LABELS, **TRAIN, everyone=True).epsilon == 0
    assert [each.name for each in (tmp_path / "bank").iterdir()] == ["bank.csv"]


def test_a_node_that_no_aggregator_asks_loads_new_models_by_itself(tmp_path, state):
    source = FileSource(tmp_path / "bank/bank.csv")
    with trained(tmp_path, state) as consortium, closing(party_of(source, state)) as apart:
        consortium.client().train(LABELS, **TRAIN, everyone=True, candidate=True)
        eventually(lambda: len(apart.versions("bank")) == 2)


def test_the_cap_and_the_log_are_of_all_nodes_together(tmp_path, state, wocbots):
    with trained(tmp_path, state, terms=Terms(look_ups_a_day=len(LABELS) + 50)) as consortium:
        absent = [consortium.client().predict(new_ids(20, each))["absent"][0] for each in "abcd"]
        assert ["would pass its cap" in each for each in absent] == [False, False, True, True]
        for _ in BANK:
            consortium.client().predict(LABELS[["id"]][:1])
        assert all(consortium.sent(name, "truth") for name in BANK)
    first = LABELS.id.iloc[0]
    shown = wocbots("asked", named(state), "--row", first, "--json").out
    assert shown.count('"decision"') == 2 and f": {len(LABELS) + 40}" in shown
    assert f'still holds the cells of "{first}"' in wocbots("forget", named(state), first).notes


def test_each_node_changes_over_to_a_new_key(tmp_path, state, wocbots):
    with trained(tmp_path, state) as consortium:
        before = probabilities(consortium)
        assert wocbots("rotate-key", named(state)).ok
        eventually(lambda: all(consortium.nodes[name].heartbeat().tags_edition == 2 for name in BANK))
        assert probabilities(consortium) == probabilities(consortium) == before


def test_a_backup_takes_the_keys_to_a_new_state_and_holds_no_cells(tmp_path, new_location, wocbots):
    old, new, backup = new_location("old"), new_location("new"), tmp_path / "backup.models"
    with trained(tmp_path, old) as consortium:
        before = probabilities(consortium)
        assert len(LastGoodCopy(named(old)).read_frame()) == len(TABLE)
        assert wocbots("backup", named(old), "--out", backup).ok and b"PAR1" not in backup.read_bytes()
        if isinstance(new, Path):
            new.mkdir()
        assert wocbots("restore", backup, "--to", named(new)).ok
        for name in BANK:
            consortium.kill(name)
        consortium.serve_party("bank", state=new)
        assert probabilities(consortium) == before
        assert consortium.client().train(LABELS, **TRAIN, everyone=True).epsilon == 0


def test_only_its_owner_can_read_the_seal_file(tmp_path):
    TABLE.to_csv(tmp_path / "bank.csv", index=False)
    party_of(FileSource(tmp_path / "bank.csv"), tmp_path).close()
    assert stat.S_IMODE((tmp_path / "bank.seal").stat().st_mode) == 0o600


def test_two_parties_cannot_share_a_schema(tmp_path, postgres_url):
    with Consortium(tmp_path) as consortium:
        for party in ("bank", "shop"):
            TABLE.to_csv(consortium.file_of(party), index=False)
        consortium.serve_party("bank", state=locate(postgres_url))
        with pytest.raises(InputError, match='holds the state of "bank", and this node is of "shop"'):
            consortium.serve_party("shop", state=locate(postgres_url))


def test_nodes_answer_but_are_not_healthy_while_their_database_is_unusable(tmp_path, postgres, postgres_url):
    def every_node_says(cause):
        eventually(lambda: all(cause in consortium.nodes[name].trouble for name in BANK))
        (note,) = consortium.states()["bank"].notes
        assert "can't use its state" in note and postgres.address not in note
        assert probabilities(consortium) == probabilities(consortium) == before

    def recovers():
        eventually(lambda: not any(consortium.nodes[name].trouble for name in BANK))

    def set_read_only(value):
        postgres.execute(f"ALTER SYSTEM SET default_transaction_read_only = {value}")
        postgres.execute("SELECT pg_reload_conf()")

    with trained(tmp_path, state := locate(postgres_url)) as consortium:
        before = probabilities(consortium)
        postgres.stop()
        try:
            every_node_says("Can't connect to")
            assert (
                len(consortium.client().predict(ROWS[["id"]][320:])["probability"].dropna())
                == len(ROWS) - 320
            )
        finally:
            postgres.start()
        recovers()
        set_read_only("on")
        try:
            every_node_says("is read-only")
        finally:
            set_read_only("off")
        recovers()
        postgres.execute(f"UPDATE {state.schema}.store_format SET version = version + 1")
        every_node_says("Upgrade wocbots")


def test_a_password_in_the_url_is_refused_and_not_repeated(tmp_path, wocbots):
    TABLE.to_csv(tmp_path / "bank.csv", index=False)
    flags = f"--data={tmp_path / 'bank.csv'}", "--id=id", "--join=127.0.0.1:1"
    error = wocbots("serve", "agent", *flags, "--state=postgresql://bank:hunter2@127.0.0.1:1/bank").error
    assert "PGPASSWORD" in error and "hunter2" not in error
