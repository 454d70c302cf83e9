from contextlib import ExitStack

import pytest

from tests.samples import trained
from tests.store.postgresql.relay import Relay
from wocbots.store.location import locate
from wocbots.store.store import Store


@pytest.fixture
def url(postgres_url):
    """A database with a trained crowd."""
    trained().save(postgres_url)
    return locate(postgres_url)


@pytest.fixture
def serve(url):
    """Opens one more aggregator's store."""
    with ExitStack() as stack:
        yield lambda location=url: stack.enter_context(Store.open(location))


@pytest.fixture
def relay(postgres, url, monkeypatch):
    """Another way to the same crowd, which the test can cut."""
    with Relay(postgres, url, monkeypatch) as relay:
        yield relay
