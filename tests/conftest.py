import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if not os.environ.get("WOCBOTS_DATA"):
        pytest.skip("WOCBOTS_DATA does not name a folder of real data")
    return Path(os.environ["WOCBOTS_DATA"]).resolve()
