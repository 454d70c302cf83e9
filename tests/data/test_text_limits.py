"""Ids and other text that would be stored have a length limit, and no text of ours starts a formula."""

import pandas as pd
import pytest

from tests.samples import loans, round_of, runner_of, trained
from wocbots.aggregator.predict.requests import Request, batch_of
from wocbots.client.local import LocalCrowd
from wocbots.crowd.answers import Batch, Description
from wocbots.data.columns.column import Labels
from wocbots.data.escaping import defuse, restore
from wocbots.data.ids.canonical import read_id
from wocbots.data.limits import LONGEST_ID
from wocbots.errors import LimitError
from wocbots.rpc.messages.train_requests import unpack_plan
from wocbots.store import at_rest
from wocbots.store.crowd.decisions import Origin
from wocbots.targets.reading import labelled_rows
from wocbots.training.fitting import require_trainable
from wocbots.v1 import aggregator_pb2 as pb

NEEDS_IDS = Description(Labels("bad", "yes", "no"), "id", True, (), 0.5, 1000, (), "")
HUGE = "x" * 10**6


def through_json(row_id):
    return Request(Batch(1), [{"id": row_id}]).read(NEEDS_IDS)


def through_a_batch(row_id):
    return Request(Batch(1, [row_id], what_if=True)).read(NEEDS_IDS)


def through_a_frame(row_id):
    return batch_of(pd.DataFrame({"id": [row_id]}), NEEDS_IDS, None)[0]


@pytest.mark.parametrize("door", [through_json, through_a_batch, through_a_frame])
def test_an_id_past_the_limit_gets_no_prediction(door):
    assert door("é" * LONGEST_ID).ids == ["é" * LONGEST_ID]
    for row_id in ("é" * (LONGEST_ID + 1), HUGE, "1" * 2 * 10**6 + ".0"):
        with pytest.raises(LimitError, match=r"over the limit of 256.*use a hash") as refusal:
            door(row_id)
        assert len(str(refusal.value)) < 200


def test_an_id_past_the_limit_is_not_fitted():
    frame = loans(100)
    frame.loc[5, "id"] = HUGE
    with pytest.raises(LimitError, match="over the limit of 256"):
        require_trainable(labelled_rows(frame, "default", None, "id"))


@pytest.mark.parametrize(
    ("fields", "limit"),
    [
        ({"ids": [HUGE]}, "256"),
        ({"id_column": HUGE}, "1,000"),
        ({"labels": {"positive": HUGE}}, "1,000"),
        ({"own_cells": {"columns": [{"texts": {"names": ["a", HUGE]}}]}}, "1,000"),
        ({"wordings": {HUGE: {"positive": "high"}}}, "1,000"),
    ],
)
def test_a_training_with_text_past_the_limit_is_refused_before_any_work(fields, limit):
    with pytest.raises(LimitError, match=f"over the limit of {limit}:"):
        unpack_plan(pb.TrainRequest(**fields))


def test_a_longer_id_that_was_stored_can_be_found_and_forgotten(tmp_path):
    trained().save(path := tmp_path / "a.crowd")
    transcript, tallied = round_of(runner_of(trained()), loans(1))
    with at_rest.writing(path) as file, file.transaction():
        file.decisions.add(1, [HUGE], transcript, tallied.verdicts.probability, Origin("web"))
    crowd = LocalCrowd(path)
    assert crowd.decisions(HUGE)["id"].tolist() == [crowd.explain(HUGE).id] == [HUGE]
    assert crowd.report_outcomes(pd.DataFrame({"id": [HUGE], "default": "yes"}), id_column="id").new == 1
    assert crowd.forget(HUGE).decisions == 1 and not crowd.count_decisions()


@pytest.mark.parametrize("sign", "\uff1d\uff0b\uff0d\uff20")
def test_a_full_width_sign_starts_no_formula(sign):
    assert defuse(f"{sign}SUM(A1);{sign}A1") == f"'{sign}SUM(A1);'{sign}A1"
    for text in (f"{sign}SUM(A1)", f"{sign}5", sign):
        assert restore(defuse(text)) == text and read_id(defuse(text)) == read_id(text)
