"""Two verdicts on one id, with a party and without, give its opinion away. A plain client can't order the second."""

import numpy as np
import pandas as pd
import pytest

from tests.consortium import Consortium
from tests.samples import loans
from wocbots.party.terms import Terms

pytestmark = pytest.mark.usefixtures("quick_cryptography")

ROWS = loans(500).dropna()
TRAINED, ASKED = ROWS[:300], ROWS[["id"]][300:320]
TRAIN = {"target": "default", "id_column": "id"}
CAP = 1000


@pytest.fixture
def consortium(tmp_path):
    with Consortium(tmp_path) as consortium:
        for party, column in (("bureau", "score"), ("shop", "spend")):
            ROWS[["id", column]].to_csv(consortium.file_of(party), index=False)
        consortium.serve_party("bureau", terms=Terms(look_ups_a_day=CAP))
        consortium.serve_party("shop")
        consortium.serve_aggregator()
        yield consortium


def test_new_ids_past_a_cap_dont_take_a_party_out_of_the_verdicts_on_others(consortium):
    operator, plain = consortium.client(), consortium.client("web", "client")
    operator.train(TRAINED, **TRAIN)
    assert operator.predict(ASKED)["probability"].notna().all()
    padded = pd.concat([ASKED, pd.DataFrame({"id": [f"new-{each}" for each in range(CAP + 1)]})])
    withheld = plain.predict(padded, reasons=1)
    assert withheld["probability"].isna().all() and not withheld["reason_1"].fillna("").any()
    assert withheld["absent"].str.contains("bureau .new ids would pass its cap.* needs --grant explain").all()
    assert operator.explain(decision=withheld["decision"].iloc[0]).lacking == ("bureau",)
    analyst = consortium.client("analyst", "client", ["explain"])
    assert analyst.predict(padded, reasons=1)["probability"][: len(ASKED)].notna().all()
    assert plain.predict(ASKED, reasons=1)["probability"].notna().all()


def test_reasons_beside_a_clients_own_cells_are_ranked_exactly_only_with_the_grant(consortium):
    operator, plain = consortium.client(), consortium.client("web", "client")
    operator.train(TRAINED, **TRAIN, own=["income"])
    rows = ASKED.merge(pd.DataFrame({"income": np.linspace(-2, 2, 41)}), how="cross")
    given, true = (each.predict(rows, reasons=3, what_if=True) for each in (plain, operator))
    assert given["probability"].equals(true["probability"])
    assert 0.6 < (given["reason_1"] == true["reason_1"]).mean() < 1
    decided = plain.predict(rows, reasons=3)
    row = (given["reason_1"] != true["reason_1"]).argmax()
    assert operator.explain(decision=decided["decision"][row]).reasons[0] == given["reason_1"][row]
