"""Asking the example crowd about its applicants."""

from sklearn.metrics import roc_auc_score

from tests.deploy.hosts import eventually


def verdicts(client, outcomes, **options):
    """Without their numbers, which are new each time."""
    return client.predict(outcomes[["customer"]], **options).drop(columns="decision")


def auc(client, outcomes, **options):
    return roc_auc_score(outcomes["default"] == "yes", verdicts(client, outcomes, **options)["probability"])


def wait_for_states(client, expected):
    def check():
        assert {member.name: member.state for member in client.status().members} == expected

    eventually(check)
