"""Asking the example crowd about its applicants."""

import httpx
import pandas as pd
from sklearn.metrics import roc_auc_score

from tests.deploy.hosts import eventually


def verdicts(client, outcomes, **options):
    """Without their numbers, which are new each time."""
    return client.predict(outcomes[["customer"]], **options).drop(columns="decision")


def over_http(port, token, outcomes):
    answer = httpx.post(
        f"http://127.0.0.1:{port}/v1/predict",
        json={"rows": outcomes[["customer"]].to_dict("records")},
        headers={"Authorization": f"Bearer {token}"},
        timeout=60,
        trust_env=False,
    )
    return pd.DataFrame(answer.raise_for_status().json()["verdicts"])


def auc(client, outcomes, **options):
    return roc_auc_score(outcomes["default"] == "yes", verdicts(client, outcomes, **options)["probability"])


def wait_for_states(client, expected):
    def check():
        assert {member.name: member.state for member in client.status().members} == expected

    eventually(check)
