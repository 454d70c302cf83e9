from dataclasses import replace

import pytest

from tests.games.reports.studies import panel_history
from wocbots.games.panels.panel import Score, study_panels
from wocbots.games.reports.panel import tally, verdict

POOL, MEAN, CLOSE = Score(0.1, 0.2, 0.05), Score(0.2, 0.1, 0.05), Score(0.1, 0.2, 0.15)


@pytest.mark.parametrize(
    ("score", "opening"),
    [
        (POOL, "Pooling does better"),
        (MEAN, "The plain mean does better"),
        (CLOSE, "These questions cannot tell"),
        (None, "The pool has no score"),
    ],
)
def test_verdict_prefers_one_only_beyond_the_margin(score, opening):
    assert verdict(score)[0].startswith(opening)


def test_tally_counts_only_the_clear_panels():
    (panel,) = study_panels(panel_history(1, people=2, resolved=1, still_open=0))
    panels = [replace(panel, score=score) for score in (POOL, POOL, MEAN, CLOSE, None)]
    assert tally(panels).endswith("in 2 of 5 panels, and worse in 1.")
