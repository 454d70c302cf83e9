"""Classes, numbers and counts are learned by parties that never see a label."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import d2_log_loss_score, d2_tweedie_score

from tests.consortium import Consortium
from tests.made_up.policies import QUESTIONS, policies
from wocbots.errors import StateError
from wocbots.privacy.budget import epsilon_of, rho_of
from wocbots.privacy.encrypted_sums import LONGEST
from wocbots.privacy.ledger import Ledger
from wocbots.rpc.nodes.training import _pack_sums_request, unpack_sums_request

pytestmark = pytest.mark.usefixtures("quick_matching")

KNOWN, NEW = policies(1500), policies(1500, seed=1)
PARTIES = {"driver": ["age"], "garage": ["power", "area"]}


def serve(consortium, held, **options):
    consortium.serve_aggregator(**options)
    for party, columns in PARTIES.items():
        held[["id", *columns]].to_csv(consortium.file_of(party), index=False)
        consortium.serve_party(party)


@pytest.fixture
def insurer(tmp_path, request):
    with Consortium(tmp_path) as consortium:
        serve(consortium, getattr(request, "param", KNOWN[:1000]))
        yield consortium


def train(consortium, task, rows=KNOWN, **more):
    return consortium.client().train(
        rows, id_column="id", task=task, everyone=True, **QUESTIONS[task], **more
    )


def entries(consortium):
    return consortium.run(consortium.aggregator.store.ledger.entries())


def briefings(consortium, party="driver"):
    return [each.request.briefings[party] for each in consortium.sent(party, "sum_labels")]


@pytest.mark.parametrize("insurer", [pd.concat([KNOWN, NEW])], indirect=True, ids=["all"])
@pytest.mark.parametrize(
    ("task", "least"), [("multiclass", 0.33), ("regression", 0.75), ("poisson", 0.65), ("tweedie", 0.45)]
)
def test_each_task_is_learned_within_the_budget_and_the_bits(insurer, task, least):
    report = train(insurer, task)
    verdicts, labels = insurer.client().predict(NEW[["id", "years"]]), NEW[QUESTIONS[task]["target"]]
    if task == "multiclass":
        assert d2_log_loss_score(labels, verdicts.filter(like="probability_")) > least
    else:
        power = {"poisson": 1, "tweedie": 1.5}.get(task, 0)
        assert d2_tweedie_score(labels, verdicts["prediction"], power=power) > least
        assert verdicts["prediction"].mean() == approx(labels.mean(), abs=0.07 * labels.std())
        assert labels.between(verdicts["lower"], verdicts["upper"]).mean() == approx(0.9, abs=0.04)
        assert any("That range was found privately" in note for note in report.notes)
    assert report.epsilon == approx(4) and all(0 < each.bits <= each.limit for each in report.bits)
    assert not insurer.sent("driver", "learn")

    # A label moves sums of fractions by one row's coefficients, and a change of class moves two outputs' sums.
    paid = [each.rho for each in entries(insurer) if each.agent == "driver"]
    reach = LONGEST * (2**0.5 if task == "multiclass" else 1)
    assert [reach**2 / (2 * each.offer.deviation**2) for each in briefings(insurer)] == approx(paid)

    for sent in (each.request for each in insurer.sent("driver", "sum_labels")[:2]):
        received = unpack_sums_request(_pack_sums_request(sent))
        one, other = sent.briefings["driver"], received.briefings["driver"]
        assert (one.fractions, one.offer.labels) == (other.fractions, other.offer.labels)
        assert np.array_equal(one.base_rate, other.base_rate)
    assert np.array_equal(sent.given.pooled, received.given.pooled)


@pytest.mark.usefixtures("quick_sums")
def test_the_noise_on_numbers_is_in_levels_and_all_of_it_is_in_the_ledger(tmp_path):
    drawn = []

    def noise(sums, deviation):
        drawn.append(deviation)
        return sums

    with Consortium(tmp_path) as consortium:
        serve(consortium, KNOWN[:500], noise=noise)
        train(consortium, "regression", KNOWN[:500])
        scale, *others = entries(consortium)
    moves = np.array([2**0.5] * 22 + [3600] * 2)  # two counts at each halving, and then two moments
    assert sum(moves**2 / (2 * np.square(drawn[:24]))) == approx(scale.rho)
    moves = np.array([60 * LONGEST if each.agent else 2**0.5 for each in others])
    assert moves**2 / (2 * np.square(drawn[24:])) == approx([each.rho for each in others])


@pytest.mark.usefixtures("quick_sums")
def test_labels_reach_a_party_only_through_the_noise(tmp_path):
    """Where the noise ignores the sums, so that it hides everything, other labels change nothing that is sent."""

    def sent(folder, rows):
        folder.mkdir()
        with Consortium(folder) as consortium:
            serve(consortium, rows, noise=lambda sums, deviation: np.full(len(sums), round(8 * deviation)))
            consortium.client().train(rows, id_column="id", target="cost", task="tweedie", range=(0, 9000))
            requests = [each.request for each in consortium.sent("driver", "sum_labels")]
        told = [each.briefings["driver"] for each in requests]
        heard = [each.given.pooled.tolist() for each in requests if each.stage]
        return [(each.base_rate, each.fractions, each.offer and each.offer.bits) for each in told], heard

    assert sent(tmp_path / "a", KNOWN[:400]) == sent(tmp_path / "b", KNOWN[:400].assign(cost=NEW["cost"] / 7))


@pytest.mark.usefixtures("quick_sums")
def test_the_range_is_kept_and_another_sums_the_labels_again(insurer):
    train(insurer, "regression", KNOWN[:700])
    before = briefings(insurer)[0].fractions
    train(insurer, "regression", KNOWN[:1000])
    ledger = Ledger(entries(insurer))
    assert briefings(insurer)[-1].fractions == before and epsilon_of(ledger.worst(ledger.entries)) == approx(
        4
    )
    report = train(insurer, "regression", KNOWN[:1000], range=(999_800, 1_000_300))
    assert report.label_budget.epsilon == approx(epsilon_of(2 * rho_of(4)))
    assert briefings(insurer)[-1].fractions != before and not any("range" in note for note in report.notes)


def test_corrected_classes_are_summed_as_changes(insurer):
    train(insurer, "multiclass", rows := KNOWN[:600])
    first = {each.key: each for each in entries(insurer)}
    report = train(insurer, "multiclass", rows.assign(queue=rows["queue"].mask(rows.index < 80, "slow")))
    added = [each for each in entries(insurer) if each.key not in first]
    changed = (rows["queue"][:80] != "slow").sum()
    assert added and all(each.corrects in first for each in added)
    assert np.count_nonzero(Ledger(added).totals(added)) == changed and report.measures.crowd["d2"] > 0.1


@pytest.mark.usefixtures("quick_sums")
def test_too_few_rows_to_find_a_range_need_one_and_spend_nothing(insurer):
    with pytest.raises(
        StateError, match=r"takes 3\d\d people, and the parties hold 200.*Give --range LOW:HIGH"
    ):
        train(insurer, "regression", KNOWN[:200])
    assert not entries(insurer)
    assert train(insurer, "regression", KNOWN[:200], range=(999_800, 1_000_300)).epsilon <= 4.001


@pytest.mark.usefixtures("quick_sums")
def test_a_party_that_joins_an_in_house_crowd_is_told_nothing_exact(tmp_path):
    with Consortium(tmp_path) as consortium:
        consortium.serve_aggregator()
        client, labels = consortium.client(), {"id_column": "id", "target": "premium", "task": "regression"}
        before = client.train(KNOWN[:600], own=["area"], **labels)
        KNOWN[["id", "age"]].to_csv(consortium.file_of("driver"), index=False)
        consortium.serve_party("driver")
        after = client.train(KNOWN[:600], **labels)
        (told,) = {each.fractions.target for each in briefings(consortium)}
        heard = consortium.sent("driver", "sum_labels")[1].request.given.pooled
    assert 0.3 < told.centre < 0.7 and 0.1 < told.spread < 0.45 and np.abs(heard).max() < 5
    assert after.measures.crowd["d2"] > before.measures.crowd["d2"] + 0.25
