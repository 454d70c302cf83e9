"""The manual's page on several questions, run with real processes."""

import pandas as pd
from sklearn.metrics import roc_auc_score

from tests.test_docs import blocks, follow


def test_one_aggregator_and_one_node_at_each_party_answer_two_questions(tmp_path, capfd):
    follow("docs/questions.md", tmp_path, [2], labelled=1500)
    assert blocks("docs/questions.md", "text")[0] in capfd.readouterr().out
    defaults, leavers, defaulted, left = (
        pd.read_csv(tmp_path / f"{name}.csv")
        for name in ("defaults", "leavers", "outcomes", "churn-outcomes")
    )
    assert roc_auc_score(defaulted["default"], defaults["probability"]) > 0.65
    assert roc_auc_score(left["left"], leavers["probability"]) > 0.65
    assert leavers["prediction"].eq("yes").equals(leavers["probability"] >= 0.3)
    assert [*defaults["decision"], *leavers["decision"]] == list(range(1, 2001))
