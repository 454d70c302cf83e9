"""Two parties and two releases, trained once in this process, for tests that copy their files."""

import sqlite3
from contextlib import closing

from pytest import approx

from tests.consortium import Consortium
from tests.samples import loans
from wocbots.crowd.crowd import Settings
from wocbots.store.backups import back_up

PARTIES = {"bank": ["score", "income"], "shop": ["age", "spend"]}
EVERYONE = loans(400).dropna()
TRAINING_ROWS, ASKED = EVERYONE[:300], EVERYONE[300:340]


def train(client, seed, rules="deliberate", **options):
    """Each seed leaves out some other number of rows, since the same labels would give the same models again."""
    settings = Settings(rules, seed, epochs=30 if rules == "paper" else 2)
    return client.train(TRAINING_ROWS[seed:], target="default", id_column="id", settings=settings, **options)


def probabilities(client, **options):
    return client.predict(ASKED, what_if=True, **options)["probability"].tolist()


def live(client):
    (release,) = (each.release for each in client.releases() if each.live)
    return release


def dump(crowd):
    with closing(sqlite3.connect(crowd)) as connection:
        return list(connection.iterdump())


def found(folder):
    """Return an ended consortium. Release 1 was held for approval, and then promoted. Release 2 is a candidate."""
    with Consortium(folder) as founded, founded.client() as client:
        for party, columns in PARTIES.items():
            EVERYONE[["id", *columns]].to_csv(founded.file_of(party), index=False)
            founded.serve_party(party)
        founded.serve_aggregator(approve_changes=True)
        founded.first_report, founded.first_status = train(client, 0), client.status()
        founded.first_models = folder / "first.models"
        back_up(folder / "shop/shop.models", founded.first_models)  # since its node may be writing
        founded.expected = {1: probabilities(client, release=1)}
        client.promote(1)
        founded.expected[2] = probabilities(client, release=train(client, 1, candidate=True).release)
    assert founded.expected[1] != approx(founded.expected[2], abs=1e-4)
    return founded
