"""The text of a status, with its privacy loss and its certificates."""

from collections.abc import Sequence
from math import ceil

from wocbots.crowd.answers import Certificate, LabelBudget, PartyStanding, Status
from wocbots.data.escaping import printable
from wocbots.errors import counted
from wocbots.privacy.budget import best_guess
from wocbots.reports.short_names import shortened
from wocbots.reports.terminal import command, listed, release_text, table
from wocbots.targets.registry import TASKS

DAYS_TO_RENEW = 30


def total_spent(budget: LabelBudget, left_out: int) -> str:
    ceiling = f" The ceiling for a year is ε = {budget.max_epsilon:g}." if budget.max_epsilon else ""
    return (
        f"Parties have been given noisy sums of the labels of {budget.people:,} people.\n"
        f"The highest privacy loss of any one person is ε = {budget.year_epsilon:.2f} in the last 365 days, and "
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
        "Take the person with the highest loss. Suppose that the parties work together to guess that person's label, "
        "and that they know all other labels.\n"
        "If they had a 50% chance without the sums, their chance is now at most "
        f"{ceil(100 * best_guess(budget.epsilon))}%. "
        "This assumes that they follow the protocol."
    )
    return f"{total_spent(budget, budget.left_out)}\n{meaning}\n{table(header, rows, numbers=(1, 2, 3))}"


def status_text(status: Status, source: str) -> str:
    rows, title = [], main_score_title(status.task)
    for each in status.members:
        trust = f"{each.record.trust:.2f}" if each.record else ""
        rows.append((each.name, each.state, trust, score_alone(status, each.name), listed(each.columns)))
    worths = table(("party", f"adds to {title}", "95% interval", "measured on"), worth_rows(status), (1, 2))
    parts = [
        _questions(status),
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


def standing_text(own: PartyStanding) -> str:
    """Lay out what a party is told of its own agents."""
    rows, several = [], len({each.question for each in own.agents}) > 1
    for each in own.agents:
        question, worth = (
            str(each.question) if several else "",
            "" if each.worth is None else f"{each.worth:.0%}",
        )
        rows.append((each.agent, question, each.state, each.version, worth, "; ".join(each.notes)))
    agents = table(("agent", "question", "state", "model", "worth", "notes"), rows, numbers=(1, 4))
    parts = [agents or printable(f"{own.party} is not in the crowd, and no node of it has joined.")]
    if any(each.worth is not None for each in own.agents):
        parts.append("Your worth is the share of the crowd's information that would be lost if you left.")
    return "\n".join([*parts, "", certificates_text(own.certificates)])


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


def _questions(status: Status) -> str:
    """List the questions, if there are several."""
    if len(status.questions) < 2:
        return ""
    rows = []
    for each in status.questions:
        figures = str(each.release or "none"), f"{each.decisions:,}", f"{each.outcomes:,}"
        rows.append((shortened(each.name), shortened(each.target), *figures, listed(each.awaited)))
    header = "question", "predicts", "live release", "decisions", "outcomes", "awaited"
    about = (
        f'What follows is about "{shortened(status.question)}". For another question, give --question NAME.'
    )
    return f"{table(header, rows, numbers=(2, 3, 4))}\n\n{printable(about)}"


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
    text = certificates_table(certificates, "certificate")
    lasting = {each.name for each in certificates if each.days_left >= DAYS_TO_RENEW}
    if due := printable(", ".join(sorted({each.name for each in certificates} - lasting))):
        text += f"\nDue for renewal within {DAYS_TO_RENEW} days: {due}. `wocbots certs request` begins one."
    return text


def certificates_table(certificates: Sequence[Certificate], heading: str) -> str:
    rows = []
    for each in certificates:
        life = f"{each.days_left:,.0f}", each.expires[:10]
        rows.append((each.name, each.role, ", ".join(each.grants), *life, each.serial))
    return table((heading, "role", "grants", "days left", "expires", "serial"), rows, numbers=(3,))


def _summary(status: Status, source: str) -> str:
    live, newest = status.trust_version, status.newest_release
    if not newest:
        return "The crowd is not trained yet. Once the parties have joined, run `wocbots train`."
    if not live:
        return f"No release is live yet. {release_text(newest, False, source)}"
    stored = f"Stored: {status.verdicts:,} decisions and {status.outcomes:,} outcomes."
    task = f" ({status.task})" if status.task and not TASKS[status.task].has_threshold else ""
    target = printable(shortened(status.target))
    text = f'Rules: {status.rules}. Release {live} is live. It predicts "{target}"{task}. {stored}'
    if newest > live:
        text += f"\nRelease {newest} is newer. To make it live, run {command('promote', source, newest)}."
    return text
