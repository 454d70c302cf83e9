"""A crowd of small agents predicts from columns that different owners keep.

`Client` and `AsyncClient` ask a crowd that is served. `CrowdClassifier` and `CrowdRegressor` train a crowd on one
table. Every error is a `WocbotsError`, and an error about a table or a parameter is also a `ValueError`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from wocbots.errors import WocbotsError

if TYPE_CHECKING:
    from wocbots.client.aio import AsyncClient
    from wocbots.client.remote import Client
    from wocbots.estimator import CrowdClassifier, CrowdRegressor

__all__ = ["AsyncClient", "Client", "CrowdClassifier", "CrowdRegressor", "WocbotsError"]

# Imported on first use: an agent process must not pay for pandas and scikit-learn.
_HOMES = {
    "AsyncClient": "wocbots.client.aio",
    "Client": "wocbots.client.remote",
    "CrowdClassifier": "wocbots.estimator",
    "CrowdRegressor": "wocbots.estimator",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'wocbots' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
