"""Decisions and releases as text for a terminal."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from math import inf

from wocbots.crowd.answers import Decision, Promotion, Release
from wocbots.data.columns.column import Labels
from wocbots.reports.short_names import short_names
from wocbots.reports.terminal import INTERVAL, command, listed, percent, table
from wocbots.targets.registry import TASKS
from wocbots.targets.scales import decimals_for, number_text

NO_DECISION = (
    "No decision is stored. An aggregator stores those that it makes; `predict` on a file stores none."
)
_ASKED = "decision", "id", "as of", "time (UTC)", "caller"
_TERMS = "release", "target", "threshold"
_RELEASES = "release", "", "made (UTC)", "by", "change", "target", "threshold", "went live (UTC)"


def decisions_text(
    decisions: Sequence[Decision], more: int, narrowed: bool, labels: Labels | None = None
) -> str:
    """List decisions. `labels` are those of the live release."""
    if not decisions:
        return "No stored decision matches." if narrowed else NO_DECISION
    short, quantity = names_in(decisions, labels), quantity_in(decisions)
    header = *_ASKED, *_TERMS, "prediction", quantity, "outcome", "absent", "reasons"
    text = table(header, (_decision_row(each, short, quantity) for each in decisions), numbers=(0, 5, 7, 9))
    if more > 0:
        text += f"\n{more:,} more. --last N shows the newest N, and --out FILE writes all."
    return text


def releases_text(releases: Sequence[Release], source: str, in_full: bool = False) -> str:
    if not releases:
        return "There is no release yet. Once the parties have joined, `wocbots train` makes the first."
    runs = [[each] for each in releases] if in_full else list(_runs(releases))
    short = short_names(each.target for each in releases)
    lines = [table(_RELEASES, (row for run in runs for row in _release_rows(run, short)))]
    if len(runs) < len(releases):
        lines.append("Reweightings that follow each other share a line. --all lists each.")
    if not any(each.live for each in releases):
        lines.append(f"None is live yet. Choose one with {command('promote', source, 'N')}.")
    return "\n".join(lines)


def names_in(decisions: Sequence[Decision], labels: Labels | None) -> dict[str, str]:
    """Shorten the names in these decisions. A label is told from the others, even if no decision here has those."""
    names = [
        name
        for each in decisions
        for name in (each.id, each.caller, each.target, each.prediction, each.outcome)
    ]
    return short_names([*names, *(labels.names if labels else ())])


def quantity_in(decisions: Sequence[Decision]) -> str:
    """Return the heading for these decisions' figures, which depends on each one's task and rules."""
    decided = [each for each in decisions if each.prediction]
    return " or ".join(sorted({_quantity(each) for each in decided or decisions}))


def figure_of(decision: Decision, heading: str) -> str:
    """Return a decision's figure, and say what it is unless the heading does."""
    if not decision.prediction:
        return "no verdict"
    if decision.probability is None:
        figure = f"{_number(decision, decision.lower)} to {_number(decision, decision.upper)}"
    else:
        figure = percent(decision.probability)
    return figure if _quantity(decision) == heading else f"{_quantity(decision)} {figure}"


def prediction_of(decision: Decision, short: Mapping[str, str]) -> str:
    return short[decision.prediction] if decision.value is None else _number(decision, decision.value)


def has_threshold(record: Decision | Release) -> bool:
    return record.threshold is not None


def _quantity(decision: Decision) -> str:
    return decision.quantity if TASKS[decision.task].has_classes else INTERVAL


def _number(decision: Decision, value: float | None) -> str:
    """Round a number as finely as suits the decision's interval, but to at least two digits, as a rare count needs."""
    width, number = (decision.upper or 0) - (decision.lower or 0), value or 0
    return number_text(number, decimals_for(min(width or inf, 10 * abs(number))))


def _threshold(record: Decision | Release) -> str:
    return f"{record.threshold:g}" if has_threshold(record) else ""


def _decision_row(each: Decision, short: Mapping[str, str], heading: str) -> list[str]:
    asked = [str(each.decision), short[each.id], each.as_of, each.decided_at, each.caller]
    terms = [str(each.release), short[each.target], _threshold(each)]
    answer = [prediction_of(each, short), figure_of(each, heading), short[each.outcome]]
    return [*asked, *terms, *answer, listed([each.absent]), listed(each.reasons)]


def _runs(releases: Sequence[Release]) -> Iterator[list[Release]]:
    """Group routine reweightings in a row. The live release, the newest and any promoted by hand stand alone."""

    def kind(each: Release) -> object:
        as_made = each.promotions in ((), (Promotion(each.made_at, each.made_by),))
        is_routine = each.is_reweighting and as_made and not (each.live or each is releases[-1])
        return ("reweighting", bool(each.promotions)) if is_routine else each.release

    return (list(run) for _, run in groupby(releases, kind))


def _release_rows(run: Sequence[Release], short: Mapping[str, str]) -> Iterator[list[str]]:
    """Yield the lines for a run of releases. A lone release has a line for each time that it went live."""
    first, last = run[0], run[-1]
    by = listed(list(dict.fromkeys(name for each in run for name in each.made_by.split(", ") if name)))
    terms = short[first.target], _threshold(first)
    if len(run) > 1:
        change = f"{len(run):,} reweightings, until {last.made_at}"
        went_live = "each at once" if first.promotions else "never"
        yield [f"{first.release}-{last.release}", "", first.made_at, by, change, *terms, went_live]
        return
    times = [f"{each.at} by {each.by}" if each.by else each.at for each in first.promotions] or ["never"]
    state = "live" if first.live else ""
    yield [str(first.release), state, first.made_at, by, first.change, *terms, times[0]]
    yield from (["", "", "", "", "", "", "", again] for again in times[1:])
