"""Results as text for a terminal."""

import shlex
from collections.abc import Iterable, Sequence
from math import ceil

from rich.cells import cell_len, set_cell_size

from wocbots.crowd.answers import Certificate, Contribution, LabelBudget, Scores, Status, TrainingReport
from wocbots.crowd.explain.explanation import Account, Explanation
from wocbots.crowd.rules import Change
from wocbots.data.arrays import entropy
from wocbots.data.escaping import printable as printable
from wocbots.errors import counted
from wocbots.privacy.budget import best_guess
from wocbots.reports.phrasing import Phrasing, phrasing_of
from wocbots.reports.phrasing import percent as percent
from wocbots.reports.short_names import short_names
from wocbots.reports.short_names import shortened as shortened
from wocbots.targets.measures import Measures
from wocbots.targets.registry import TASKS, target_for

WIDEST_CELL = 60
DAYS_TO_RENEW = 30


def table(header: Sequence[str], rows: Iterable[Sequence[str]], numbers: Sequence[int] = ()) -> str:
    """Lay out a table. The columns at the places in `numbers` are set to the right, and empty ones are left out."""
    body = [[printable(cell) for cell in row] for row in rows]
    columns = []
    for place, title in enumerate(header):
        cells = [title, *(row[place] for row in body)]
        width = max(map(cell_len, cells))
        if any(cells[1:]):
            columns.append(
                [cell.rjust(width) if place in numbers else set_cell_size(cell, width) for cell in cells]
            )
    return "\n".join(f"  {'  '.join(line)}".rstrip() for line in zip(*columns, strict=True))


def listed(names: Sequence[str]) -> str:
    text = ", ".join(names)
    return text if len(text) <= WIDEST_CELL else f"{text[: WIDEST_CELL - 3]}..."


def some_of(names: Sequence[str], among: Iterable[str] = (), most: int = 3) -> str:
    """List the first few names, and count the rest. Each is shortened so as to be told from those it is `among`."""
    short = short_names([*names, *among])
    text = ", ".join(short[name] for name in names[:most])
    return f"{text} and {len(names) - most:,} more" if len(names) > most else text


def command(*words: object) -> str:
    """Return a `wocbots` command that is ready to paste into a shell."""
    return printable(f"`wocbots {shlex.join(map(str, words))}`")


def release_text(release: int, live: bool, source: object) -> str:
    """Say whether a new release is live or held."""
    if live:
        return f"Release {release} is live."
    return f"Release {release} is held. To make it live, run {command('promote', source, release)}."


def leakage_text(column: str) -> str:
    return printable(f'"{column}" alone gives the label away. If it is known only afterwards, leave it out.')


def scores_text(scores: Scores) -> str:
    """Lay out each score beside what knowing only the base rate would give."""
    rate, all_yes = scores.base_rate, scores.base_rate >= 0.5
    lines = [
        ("accuracy", scores.accuracy, scores.majority_accuracy),
        ("balanced accuracy", scores.balanced_accuracy, 0.5),
        ("precision", scores.precision, rate if all_yes else 0.0),
        ("recall", scores.recall, float(all_yes)),
        ("ROC AUC", scores.roc_auc, 0.5),
        ("log loss", scores.log_loss, entropy(rate)),
    ]
    rows = [(name, f"{ours:.3f}", f"{base:.3f}") for name, ours, base in lines if ours is not None]
    text = table(("", "crowd", f"base rate ({rate:.1%})"), rows, numbers=(1, 2))
    if scores.roc_auc_low is not None:
        text += f"\nThe ROC AUC's 95% interval is {scores.roc_auc_low:.3f} to {scores.roc_auc_high:.3f}."
    if scores.undecided:
        text += (
            f"\n{scores.undecided:,} rows got no verdict. They count as not right and, "
            "in the ROC AUC and the log loss, as the base rate."
        )
    return text


def measures_text(measures: Measures) -> str:
    """Lay out each of a task's scores beside what giving every row the mean label would get."""

    def figure(value: float | None) -> str:
        return "" if value is None else f"{value:z,.3f}" if abs(value) < 100 else f"{value:,.0f}"

    rows = [
        (
            "deviance explained (D²)" if name == "d2" else name.replace("_", " "),
            figure(value),
            figure(measures.baseline.get(name)),
        )
        for name, value in sorted(measures.crowd.items(), key=lambda each: (each[0] != "d2", each[0]))
    ]
    undecided = f"\n{measures.undecided:,} rows got no verdict, and are scored as the baseline."
    return table(("", "crowd", "baseline"), rows, numbers=(1, 2)) + (undecided if measures.undecided else "")


def training_text(report: TrainingReport, source: object) -> str:
    parties = [
        (each.party, f"{each.rows:,}", f"{each.rows / report.rows:.0%}", *_worth(each))
        for each in report.parties
    ]
    who = (
        printable(", ".join(report.trained)) if len(report.trained) <= 5 else f"{len(report.trained)} agents"
    )
    which = printable(f" ({report.scored_on})") if report.scored_on else ""
    if report.scores:
        rows, chief, scores = report.scores.rows, "ROC AUC", scores_text(report.scores)
    else:
        assert report.measures
        rows, chief, scores = report.measures.rows, "D²", measures_text(report.measures)
    parts = [
        f"Trained {who} on {report.rows:,} rows.",
        table(
            ("party", "rows", "overlap", f"adds to {chief}", "95% interval"), parties, numbers=(1, 2, 3, 4)
        ),
        _note_on_worth(report),
        f"Scores on {rows:,} rows that no stage of training saw{which}:\n{scores}",
    ]
    if report.threshold != 0.5:
        parts.append(
            f"The threshold is {report.threshold:g}. Accuracy, precision and recall are scored at it."
        )
    parts += [_spending(report), release_text(report.release, report.live, source)]
    return "\n\n".join(filter(None, parts))


def _note_on_worth(report: TrainingReport) -> str:
    if not (outcomes := max((each.outcomes for each in report.parties), default=0)):
        return ""
    return f"What a party adds is measured on the held-out rows and on {outcomes:,} stored outcomes together."


def _spending(report: TrainingReport) -> str:
    if report.epsilon is None or (budget := report.label_budget) is None:
        return ""
    spent = (
        f"No party outside this organisation was sent a label. This training spent ε = {report.epsilon:.2f}"
    )
    if report.epsilon == 0:
        return f"{spent}, since it had no new labels to sum.\n{_total_spent(budget, report.left_out)}"
    rows = [(each.party, f"{each.bits:,}", f"{each.limit:,}") for each in report.bits]
    bits = table(("party", "bits sent about the labels", "limit"), rows, numbers=(1, 2))
    return f"{bits}\n\n{spent}.\n{_total_spent(budget, report.left_out)}"


def _total_spent(budget: LabelBudget, left_out: int) -> str:
    ceiling = f" The ceiling for a year is ε = {budget.max_epsilon:g}." if budget.max_epsilon else ""
    return (
        f"Parties have been given noisy sums of the labels of {budget.people:,} people.\n"
        f"The worst-off of them has lost ε = {budget.year_epsilon:.2f} in the last 365 days, and "
        f"ε = {budget.epsilon:.2f} in all, at δ = {budget.delta:g}.{ceiling}\n"
        f"People left out of the latest sums, because they would have passed the ceiling: {left_out:,}."
    )


def _label_budget(budget: LabelBudget | None) -> str:
    if budget is None:
        return ""
    rows = [
        (each.party, f"{each.sums:,}", f"{each.bits:,}", f"{each.epsilon:.2f}") for each in budget.parties
    ]
    header = "party", "noisy sums of labels", "bits", "ε of those alone"
    meaning = (
        "Suppose that the parties worked together, knew everyone else's label, "
        "and began with a 50:50 guess at this person's.\n"
        f"With all the sums, they would guess it right at most {ceil(100 * best_guess(budget.epsilon))}% of the time. "
        "This assumes that they follow the protocol."
    )
    return f"{_total_spent(budget, budget.left_out)}\n{meaning}\n{table(header, rows, numbers=(1, 2, 3))}"


def _worth(party: Contribution) -> tuple[str, str]:
    if party.adds_low is None:
        return "too few rows to tell", ""
    return f"{party.adds:+z.3f}", f"{party.adds_low:+z.3f} to {party.adds_high:+z.3f}"


def status_text(status: Status, source: str) -> str:
    rows = [
        (
            each.name,
            each.state,
            f"{each.record.trust:.2f}" if each.record else "",
            score_alone(status, each.name),
            listed(each.columns),
        )
        for each in status.members
    ]
    title = main_score_title(status.task)
    worths = table(("party", f"adds to {title}", "95% interval", "measured on"), worth_rows(status), (1, 2))
    parts = [
        _summary(status, source),
        table(("agent", "state", "trust", f"{title} alone", "columns"), rows, numbers=(2, 3)),
        note_on_scores(status),
        worths,
        _nodes(status),
        _data_ages(status),
        _ids_listed(status),
        _label_budget(status.label_budget),
        _aggregators(status.aggregators),
        status.training and f"A training is under way ({status.training}). `wocbots training` watches it.",
        "\n".join(printable(f"{member.name}: {note}") for member in status.members for note in member.notes),
        "\n".join(map(printable, status.notes)),
        certificates_text(status.certificates),
    ]
    return "\n\n".join(filter(None, parts))


def main_score_title(task: str) -> str:
    return "ROC AUC" if task and TASKS[task].has_threshold else "D²"


def score_alone(status: Status, agent: str) -> str:
    score = status.performance.scores.get(agent) if status.performance else None
    return "" if score is None else f"{score:z.3f}"


def note_on_scores(status: Status) -> str:
    """Say what the agents' own scores are of, if any agent has one."""
    if not (status.performance and status.performance.scores):
        return ""
    guessing = 0.5 if TASKS[status.task].has_threshold else 0
    return (
        f"An agent's {main_score_title(status.task)} alone is that of its first opinions, on the latest "
        f"{status.performance.outcomes:,} outcomes. Guessing scores {guessing}."
    )


def worth_rows(status: Status) -> list[tuple[str, str, str, str]]:
    """Return each party's name, worth, interval and evidence, with the greatest worth first."""
    worths, rows = status.performance.worths if status.performance else {}, []
    for party, each in sorted(worths.items(), key=lambda pair: -pair[1].adds):
        cases = {"held-out row": each.held_out_rows, "outcome": each.outcomes}
        evidence = " and ".join(counted(count, noun) for noun, count in cases.items() if count)
        rows.append((party, f"{each.adds:+z.3f}", f"{each.low:+z.3f} to {each.high:+z.3f}", evidence))
    return rows


def _nodes(status: Status) -> str:
    """Lay out the nodes, if any agent has several. The agents of one node share a line."""
    if all(len(member.nodes) < 2 for member in status.members):
        return ""
    rows = {
        (node.name, node.state, node.note): (member.party or member.name, node.name, node.state, node.note)
        for member in status.members
        for node in member.nodes
    }
    return table(("party", "node", "state", "note"), rows.values())


def _aggregators(names: Sequence[str]) -> str:
    return printable(f"{len(names)} aggregators serve the crowd: {', '.join(names)}.") if names else ""


def _data_ages(status: Status) -> str:
    ages = {each.party: each.data_age for each in status.members if each.data_age is not None}
    told = ", ".join(f"{party} {_duration(seconds)}" for party, seconds in ages.items())
    return told and printable(f"Age of each party's data: {told}.")


def _ids_listed(status: Status) -> str:
    counts = {each.party: each.ids_listed for each in status.members if each.ids_listed is not None}
    told = ", ".join(f"{party} {count:,}" for party, count in counts.items())
    return told and printable(f"Ids that each party lists for blind matching: {told}.")


def _duration(seconds: float) -> str:
    units = {"days": 86_400, "hours": 3600, "minutes": 60}
    name = next((name for name, length in units.items() if seconds >= 2 * length), None)
    return f"{seconds / units[name]:,.0f} {name}" if name else "under 2 minutes"


def certificates_text(certificates: Sequence[Certificate]) -> str:
    """Lay out certificates, and say which names are due for renewal: those whose last certificate expires soon."""
    header = "certificate", "role", "grants", "days left", "expires", "serial"
    text = table(header, map(_certificate_row, certificates), numbers=(3,))
    lasting = {each.name for each in certificates if each.days_left >= DAYS_TO_RENEW}
    if due := printable(", ".join(sorted({each.name for each in certificates} - lasting))):
        text += f"\nDue for renewal within {DAYS_TO_RENEW} days: {due}. `wocbots certs request` begins one."
    return text


def _certificate_row(each: Certificate) -> list[str]:
    days_left = f"{each.days_left:,.0f}"
    return [each.name, each.role, ", ".join(each.grants), days_left, each.expires[:10], each.serial]


def _summary(status: Status, source: str) -> str:
    live, newest = status.trust_version, status.newest_release
    if not newest:
        return "The crowd is not trained yet. Once the parties have joined, run `wocbots train`."
    if not live:
        return f"No release is live yet. {release_text(newest, False, source)}"
    stored = f"Stored: {status.verdicts:,} decisions and {status.outcomes:,} outcomes."
    task = f" ({status.task})" if status.task and not TASKS[status.task].has_threshold else ""
    text = f'Rules: {status.rules}. Release {live} is live. It predicts "{shortened(status.target)}"{task}. {stored}'
    if newest > live:
        text += f"\nRelease {newest} is newer. To make it live, run {command('promote', source, newest)}."
    return text


def explanation_text(story: Explanation, most_agents: int | None = None) -> str:
    """Tell the story of a verdict. With `most_agents`, give just the verdict and the biggest shares."""
    origin = f"\n{provenance(story)}" if most_agents is None else ""
    words = phrasing_of(story)
    outcome = story.outcome and printable(f" {words.outcome()}")
    parts = [_headline(story, words) + outcome + origin]
    if story.reasons:
        parts.append(_reasons(story))
    parts.append(_shares(story, words, most_agents))
    if most_agents is None and story.changes:
        parts += [_changes_of_mind(story, words), _who_heard_whom(story)]
    return "\n\n".join(parts)


def _reasons(story: Explanation) -> str:
    lines = (f"  {place}. {printable(text)}" for place, text in enumerate(story.reasons, 1))
    return "\n".join(["Reasons, strongest first:", *lines])


def provenance(story: Explanation) -> str:
    """Say which stored decision this is, or that it is a what-if."""
    settings = [f"release {story.trust_version}"] if story.trust_version else []
    if target_for(story.labels).has_threshold:
        settings.append(f"a threshold of {story.threshold:g}")
    terms = f", with {' and '.join(settings)}" if settings else ""
    notes = "".join(f" Note on {note}" for note in story.data_notes)
    if not story.decision:
        return printable(f"This is a what-if{terms}. It is not stored as a decision.{notes}")
    caller = f" for {story.caller}" if story.caller else ""
    text = f"This is decision {story.decision}, made{caller} at {story.decided_at} UTC{terms}."
    if story.as_of:
        text += f" It was asked as of {story.as_of}."
    if others := story.other_decisions:
        text += f" This id has {others:,} other {'decisions' if others > 1 else 'decision'}."
    return printable(text + notes)


def agent_names(story: Explanation) -> dict[str, str]:
    return short_names(agent.name for agent in story.agents)


def _shares(story: Explanation, words: Phrasing, most_agents: int | None) -> str:
    agents = sorted(story.agents, key=lambda agent: -abs(agent.share))
    shown, rest = agents[:most_agents], agents[len(agents[:most_agents]) :]
    short = agent_names(story)
    rows = [
        (
            short[each.name],
            *_opinions(each, words),
            words.share(each.share),
            listed(each.columns),
            each.absent,
        )
        for each in shown
    ]
    if rest:
        rows.append((f"{len(rest)} others", "", "", words.share(sum(each.share for each in rest)), "", ""))
    if story.has_verdict:
        rows.append(("verdict", "", words.opinion(words.verdict), words.total(story.total), "", ""))
        if story.threshold != 0.5:
            rows.append(
                ("threshold", "", percent(story.threshold), words.total(words.threshold_as_share), "", "")
            )
        if words.unit.is_probability:
            rows.insert(0, (words.start, words.opinion(words.base), "", words.total(story.base), "", ""))
    is_plain = words.unit.is_probability and not (story.has_verdict or story.compared)
    note = "" if is_plain else printable(f"{words.legend()}:") + "\n"
    return note + table(("agent", "at first", "at last", words.heading, "columns", "absent"), rows, (1, 2, 3))


def why_no_verdict(story: Explanation) -> str:
    return f"it required {' and '.join(story.lacking)}" if story.lacking else "too few agents had an opinion"


def _headline(story: Explanation, words: Phrasing) -> str:
    row = f"Row {story.id}" if story.id else "This row"
    if not story.has_verdict:
        return printable(f"{row} has no verdict, because {why_no_verdict(story)}.")
    return printable(f"{row}: {words.headline()}")


def _opinions(agent: Account, words: Phrasing) -> list[str]:
    return ["" if each is None else words.opinion(each) for each in (agent.first_opinion, agent.last_opinion)]


def when(change: Change) -> str:
    if change.partner:
        return f"step {change.step}"
    return "second thoughts again" if change.stage > 1 else "second thoughts"


def heard_by(story: Explanation) -> dict[str, list[str]]:
    """Return whose own opinions reached each agent. An absent agent neither heard nor was heard."""
    spoke = {agent.name for agent in story.agents if not agent.absent}
    heard: dict[str, dict[str, None]] = {agent.name: {} for agent in story.agents}
    hears = {agent.name: agent.hears for agent in story.agents}
    for change in story.changes:
        heard[change.agent] |= dict.fromkeys([change.partner] if change.partner else hears[change.agent])
    return {name: [other for other in others if other in spoke] for name, others in heard.items()}


def _changes_of_mind(story: Explanation, words: Phrasing) -> str:
    short = agent_names(story)
    rows = [
        (short[each.agent], when(each), words.opinion(each.before), words.opinion(each.after), each.reason)
        for each in story.changes
        if each.changed_sides
    ]
    changes = table(("agent", "when", "from", "to", "why"), rows, numbers=(2, 3))
    sides_at = story.changes[0].sides_at
    where = "" if sides_at == 0.5 else f", which divide at {words.opinion(sides_at)}"
    return f"Changes of sides{where}:\n{changes}" if rows else "No agent changed sides."


def _who_heard_whom(story: Explanation) -> str:
    short = agent_names(story)
    rows = [
        (short[name], ", ".join(short[each] for each in of)) for name, of in heard_by(story).items() if of
    ]
    return (
        f"Who heard whom:\n{table(('agent', 'heard'), rows)}" if rows else "No agent heard another by name."
    )
