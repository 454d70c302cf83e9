"""A study's report, as one self-contained page."""

import pandas as pd

from wocbots.reports.page import render_page


def game_report(records: pd.DataFrame) -> str:
    """HTML for the tidy table of `wocbots.hybrid.records`, from one short game to a whole study."""
    headlines = {"Teams": records["team"].nunique(), "Rounds": records["round"].nunique()}
    return render_page("game_report.html", "Game report", headlines=headlines)
