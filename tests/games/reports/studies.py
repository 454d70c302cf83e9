"""Small studies and panels to report on."""

import re
from html import unescape

import numpy as np
import pandas as pd

from wocbots.games.records import SeatRecord, records_frame
from wocbots.games.simulation import Design, simulate_study

QUESTIONS = {"Will it ship?": 1, "Will they renew?": 0, "Will tickets fall?": None}


def simulated(**options):
    return simulate_study(Design(**options)).records


def own_questions(treatments):
    """Team n's three players give n + 20%, 30% and 70% at first, and 10 points more in the end."""
    return records_frame(
        SeatRecord(
            team=f"team-{team:02}",
            date="2026-01-01",
            treatment=treatment,
            round=number,
            phase="interaction",
            question=question,
            seat=seat,
            player=f"person-{seat}",
            kind="person",
            first=(team + first) / 100,
            final=(team + first + 10) / 100,
            outcome=outcome,
        )
        for team, treatment in enumerate(treatments, start=1)
        for number, (question, outcome) in enumerate(QUESTIONS.items(), start=1)
        for seat, first in enumerate((20, 30, 70), start=1)
    )


def panel_history(panels, people, resolved, still_open):
    """Everyone leans toward the outcome, timidly. The first two people of a panel share a source."""
    rng, rows = np.random.default_rng(0), []
    for panel in range(panels):
        for question in range(resolved + still_open):
            forecasts = 0.4 + 0.2 * (question % 2) + rng.uniform(-0.2, 0.2, people)
            forecasts[1] = forecasts[0]
            outcome = question % 2 if question < resolved else np.nan
            rows += [
                (f"q{panel}.{question}", f"p{panel}.{n}", each, outcome) for n, each in enumerate(forecasts)
            ]
    return pd.DataFrame(rows, columns=["question", "forecaster", "probability", "outcome"])


def words(page):
    return " ".join(unescape(re.sub(r"(?s)<style.*?</style>|<[^>]+>", " ", page)).split())
