"""The regressions of the paper's section 3, over the columns of `wocbots.games.analysis.measures`."""

from dataclasses import replace

import pandas as pd

from wocbots.games.analysis.comparison import Regression
from wocbots.games.analysis.measures import DISTANCES

CONTROLS = ("difficulty", "collective_error", "training_error")
TEAM_MEASURES = {
    "median_error": "Median error",
    "median_improvement": "Median improvement",
    "median_error_with_bot": "Median error, with the bot",
    "median_improvement_with_bot": "Median improvement, with the bot",
}

POLARISATION = (
    Regression("Change in spread", "sd_change", ("z_range",)),
    Regression("Final spread", "final_sd", ("z_range",)),
)
INFLUENCE = tuple(
    Regression(f"Distance from {start} to {end}", f"{start}_to_{end}", moderator=f"{end}_difficulty")
    for start, end in DISTANCES
)
IMPROVEMENT = Regression("Improvement", "improvement", CONTROLS, "indicator")
ACCURACY_WITHOUT_INDICATORS = (
    IMPROVEMENT,
    Regression("Improved or not", "improved", CONTROLS, "indicator", logistic=True),
    Regression("Final error", "final_error", CONTROLS, "indicator"),
)
ACCURACY = (
    Regression("Improvement, over all indicators", "improvement", (*CONTROLS, "indicator")),
    *ACCURACY_WITHOUT_INDICATORS,
    replace(IMPROVEMENT, title="Improvement, with |z| for difficulty", controls=("z_size", *CONTROLS[1:])),
)
PERFORMANCE = tuple(
    Regression(title, name, CONTROLS, "minority_indicator") for name, title in TEAM_MEASURES.items()
)


def subset_models(seats: pd.DataFrame) -> list[tuple[Regression, pd.DataFrame]]:
    """Return models of improvement for those who see each indicator, and for the teams whose minority sees it."""
    within = {"indicator": "players who see", "minority_indicator": "teams whose minority sees"}
    return [
        (Regression(f"Improvement in {who} {indicator}", "improvement", CONTROLS), rows)
        for column, who in within.items()
        for indicator, rows in seats.groupby(column)
    ]
