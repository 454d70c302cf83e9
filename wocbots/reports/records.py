"""Decisions and releases as text for a terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from wocbots.crowd.answers import Decision, Promotion, Release
from wocbots.reports.terminal import command, listed, percent, shortened, table

_ASKED = "decision", "id", "time (UTC)", "caller"
_TERMS = "release", "target", "threshold"
_ANSWER = "prediction", "probability", "outcome", "absent"
_RELEASES = "release", "", "made (UTC)", "by", "change", "target", "threshold", "went live (UTC)"


def decisions_text(decisions: Sequence[Decision], more: int, narrowed: bool) -> str:
    if not decisions and narrowed:
        return "No stored decision matches."
    if not decisions:
        return "No decision is stored. An aggregator stores those that it makes; `predict` on a file stores none."
    text = table((*_ASKED, *_TERMS, *_ANSWER, "reasons"), map(_decision_row, decisions), numbers=(0, 4, 6, 8))
    if more > 0:
        text += f"\n{more:,} more. --last N shows the newest N, and --out FILE writes all."
    return text


def releases_text(releases: Sequence[Release], source: str, in_full: bool = False) -> str:
    if not releases:
        return "There is no release yet. Once the parties have joined, `wocbots train` makes the first."
    runs = [[each] for each in releases] if in_full else list(_runs(releases))
    lines = [table(_RELEASES, (row for run in runs for row in _release_rows(run)))]
    if len(runs) < len(releases):
        lines.append("Reweightings that follow each other share a line. --all lists each.")
    if not any(each.live for each in releases):
        lines.append(f"None is live yet. Choose one with {command('promote', source, 'N')}.")
    return "\n".join(lines)


def _decision_row(each: Decision) -> list[str]:
    asked = [str(each.decision), shortened(each.id), each.decided_at, each.caller]
    terms = [str(each.release), shortened(each.target), f"{each.threshold:g}"]
    probability = "no verdict" if each.probability is None else percent(each.probability)
    answer = [shortened(each.prediction), probability, shortened(each.outcome), listed([each.absent])]
    return [*asked, *terms, *answer, listed(each.reasons)]


def _runs(releases: Sequence[Release]) -> Iterator[list[Release]]:
    """Group routine reweightings in a row. The live release, the newest and any promoted by hand stand alone."""

    def kind(each: Release) -> object:
        as_made = each.promotions in ((), (Promotion(each.made_at, each.made_by),))
        is_routine = each.is_reweighting and as_made and not (each.live or each is releases[-1])
        return ("reweighting", bool(each.promotions)) if is_routine else each.release

    return (list(run) for _, run in groupby(releases, kind))


def _release_rows(run: Sequence[Release]) -> Iterator[list[str]]:
    """Yield the lines for a run of releases. A lone release has a line for each time that it went live."""
    first, last = run[0], run[-1]
    by = listed(list(dict.fromkeys(name for each in run for name in each.made_by.split(", ") if name)))
    terms = shortened(first.target), f"{first.threshold:g}"
    if len(run) > 1:
        change = f"{len(run):,} reweightings, until {last.made_at}"
        went_live = "each at once" if first.promotions else "never"
        yield [f"{first.release}-{last.release}", "", first.made_at, by, change, *terms, went_live]
        return
    times = [f"{each.at} by {each.by}" if each.by else each.at for each in first.promotions] or ["never"]
    yield [
        str(first.release),
        "live" if first.live else "",
        first.made_at,
        by,
        first.change,
        *terms,
        times[0],
    ]
    yield from (["", "", "", "", "", "", "", again] for again in times[1:])
