"""`wocbots panel`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from wocbots_cli.flags.reading import Reading
from wocbots_cli.output import check_output, is_printed, note, write_page


def panel(
    forecasts: Annotated[Path, Argument(help="A table with one row for each question and forecaster.")],
    question: Annotated[str, Option(metavar="COL", help="The column that names the question.")] = "question",
    forecaster: Annotated[
        str, Option(metavar="COL", help="The column that names the person.")
    ] = "forecaster",
    probability: Annotated[str, Option(metavar="COL", help="The column of forecasts.")] = "probability",
    outcome: Annotated[str, Option(metavar="COL", help="The column of 1, 0 or blank if open.")] = "outcome",
    percent: Annotated[bool, Option("--percent", help="Forecasts run from 0 to 100.")] = False,
    top: Annotated[int, Option(min=1, metavar="N", help="How many people to list in each panel.")] = 12,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a page, which lists everyone.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print everything as JSON.")] = False,
    seed: Annotated[int, Option(min=0, metavar="N", help="Seeds the cross-validation's folds.")] = 0,
    *,
    reading: Reading,
) -> None:
    """Learn from a forecasting team's history, and pool its open questions.

    The command shows who shares information, how far to trust each person, and the pool's cross-validated Brier score
    beside the plain mean's. Trust is the weight on a person's log-odds, where 1 is an equal say. Below 0, the pool
    leans against that person.

    Names match whatever their case and spacing. If someone answers a question twice, the last row counts. People whom
    no chain of common questions links are in separate panels.

    --json prints a list called `panels`, whose entries have `resolved`, `brier`, `forecasters` and `open_questions`.
    With fewer than five resolved questions, `brier` is null and everyone's trust is 1.

    \b
    Example:
      wocbots panel forecasts.csv --html panel.html
    """
    from rich.console import Console

    from wocbots.data.read.reading import read_table
    from wocbots.games.panels.panel import study_panels
    from wocbots.games.parsing import parse_history
    from wocbots.games.reports.panel import panels_json
    from wocbots.games.reports.panel_page import panels_page
    from wocbots.games.reports.panel_text import panels_text

    check_output(html, forecasts, as_json=as_json)
    headers = {"question": question, "forecaster": forecaster, "probability": probability, "outcome": outcome}
    history, replaced = parse_history(read_table(forecasts, reading), headers, percent)
    if replaced:
        note(f"Where a person answered a question again, their last row counts: {replaced:,} replaced.")
    panels = study_panels(history, seed)
    if html:
        write_page(html, lambda: panels_page(panels, top))
    if as_json:
        echo(panels_json(panels))
    elif not is_printed(html):
        console = Console()
        console.print(panels_text(panels, top, console.width))
