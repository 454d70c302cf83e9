import numpy as np
import pytest

from tests.consortium import Consortium
from tests.http_api.fronts import Fronts
from tests.made_up.policies import policies
from wocbots.crowd.crowd import Settings


@pytest.fixture(scope="package")
def fronts(tmp_path_factory):
    """Two parties answer a yes or no, a class and a number. Only the number needs the request's own `area`."""
    frame = policies(300).assign(id=[f"{row:06}" for row in range(300)])
    frame = frame.assign(customer=frame["id"], default=np.where(frame["claims"] > 2, "yes", "no"))
    with Consortium(tmp_path_factory.mktemp("fronts")) as consortium:
        consortium.serve_aggregator(in_house=["bank", "bureau"])
        for party, column, rows in (("bank", "age", 300), ("bureau", "power", 290)):
            frame[["id", column]][:rows].to_csv(consortium.file_of(party), index=False)
            consortium.serve_party(party)
        for target, options in {
            "default": {},
            "queue": {"task": "multiclass"},
            "premium": {"task": "regression", "own": ["area"]},
        }.items():
            client = consortium.client(question=target)
            client.train(frame, target=target, id_column="customer", settings=Settings(epochs=10), **options)
        with Fronts(consortium) as fronts:
            yield fronts
