"""The story of one verdict, as text for a terminal."""

from wocbots.crowd.explain.explanation import Explanation
from wocbots.crowd.rules import Change
from wocbots.data.escaping import printable
from wocbots.reports.explanation.phrasing import Phrasing, phrasing_of
from wocbots.reports.short_names import short_names
from wocbots.reports.terminal import listed, percent, table


def explanation_text(story: Explanation) -> str:
    """Tell the story of a verdict."""
    words = phrasing_of(story)
    outcome = story.outcome and f" {words.outcome()}"
    parts = [f"{printable(_headline(story, words) + outcome)}\n{provenance(story)}"]
    if story.reasons:
        reasons = (f"  {place}. {printable(text)}" for place, text in enumerate(story.reasons, 1))
        parts.append("\n".join(["Reasons, strongest first:", *reasons]))
    parts.append(_shares(story, words))
    if story.changes:
        parts += [_changes_of_mind(story, words), _who_heard_whom(story)]
    return "\n\n".join(parts)


def provenance(story: Explanation) -> str:
    """Say which stored decision this is, or that it is a what-if."""
    settings = [f"release {story.trust_version}"] if story.trust_version else []
    if story.threshold:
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


def _shares(story: Explanation, words: Phrasing) -> str:
    short, rows = agent_names(story), []
    for each in sorted(story.agents, key=lambda agent: -abs(agent.share)):
        said = ("" if one is None else words.opinion(one) for one in (each.first_opinion, each.last_opinion))
        rows.append((short[each.name], *said, words.share(each.share), listed(each.columns), each.absent))
    if story.has_verdict:
        rows.append(("verdict", "", words.opinion(words.verdict), words.total(story.total), "", ""))
        if story.threshold and story.threshold != 0.5:
            needed = words.total(words.threshold_as_share)
            rows.append(("threshold", "", percent(story.threshold), needed, "", ""))
        if words.unit.is_probability:
            rows.insert(0, (words.start, words.opinion(words.base), "", words.total(story.base), "", ""))
    is_plain = words.unit.is_probability and not (story.has_verdict or story.compared)
    note = "" if is_plain else printable(f"{words.legend()}:") + "\n"
    return note + table(("agent", "at first", "at last", words.heading, "columns", "absent"), rows, (1, 2, 3))


def _headline(story: Explanation, words: Phrasing) -> str:
    row = f"Row {story.id}" if story.id else "This row"
    if story.has_verdict:
        return f"{row}: {words.headline()}"
    why = f"it required {' and '.join(story.lacking)}" if story.lacking else "too few agents had an opinion"
    return f"{row} has no verdict, because {why}."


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
    short, heard = agent_names(story), heard_by(story)
    rows = [(short[name], ", ".join(short[each] for each in of)) for name, of in heard.items() if of]
    text = table(("agent", "heard"), rows)
    return f"Who heard whom:\n{text}" if rows else "No agent heard another by name."
