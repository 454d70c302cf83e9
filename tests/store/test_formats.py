"""A file that an earlier release wrote must open whole.

format-1.crowd has two agents, fitted to `loans(60)`. It has decided `loans(3, 1)`, and holds their outcomes.
"""

import shutil
from pathlib import Path

from pytest import approx

from tests.samples import loans
from wocbots.client.local import LocalCrowd

PROBABILITIES = [0.190499, 0.535842, 0.297788]


def test_a_crowd_file_of_format_1_predicts_replays_and_takes_outcomes(tmp_path):
    crowd, rows = (
        LocalCrowd(Path(shutil.copy(Path(__file__).with_name("format-1.crowd"), tmp_path))),
        loans(3, 1),
    )
    assert crowd.predict(rows)["probability"].tolist() == approx(PROBABILITIES, abs=1e-5)
    assert crowd.explain(rows["id"][0]).probability == approx(0.215660, abs=1e-5)
    receipt = crowd.report_outcomes(loans(3, 1).assign(default=["yes", "no", "yes"]))
    assert (receipt.new, receipt.repeated + receipt.corrected, crowd.status().outcomes) == (0, 3, 3)
