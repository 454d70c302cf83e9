"""Who may call each operation, and what each caller may see.

Agents' opinions, all that gives them away, and parties' columns need `--grant explain`.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from wocbots.access import EXPLAIN, NAME, REVOKED, Identity, has_grant, name_of, read_serial, require_grant
from wocbots.aggregator.nodes.registry import NodeRegistry
from wocbots.crowd.answers import Batch, Status, TrainingReport
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.explain.explanation import Explanation
from wocbots.crowd.explain.notes import DriftedColumn
from wocbots.crowd.tally import Verdicts
from wocbots.crowd.transcript import Transcript
from wocbots.errors import DeniedError, InputError

ASKERS = ("operator", "client")
ACCESS = {  # by operation: the roles and grants that may call it
    "Describe": ASKERS,
    "Predict": ASKERS,
    "PredictBatch": ASKERS,
    "PredictStream": ASKERS,
    "Explain": ("operator", EXPLAIN),
    "Status": ASKERS,
    "Correlate": ("operator", EXPLAIN),
    "ShowEffects": ("operator", EXPLAIN),
    "ReportOutcomes": ("operator", "outcomes"),
    "CountTrained": ("operator", "train"),
    "DescribeTraining": ("operator", "train"),
    "Train": ("operator", "train"),
    "WatchTraining": ("operator", "train"),
    "CancelTraining": ("operator", "train"),
    "ListDecisions": ("operator",),
    "CountDecisions": ("operator",),
    "Monitor": ("operator",),
    "ListReleases": ("operator", "train"),
    "Promote": ("operator",),
    "Forget": ("operator",),
    "ListErasures": ("operator",),
    "Prune": ("operator",),
    "Backup": ("operator",),
    "Remove": ("operator",),
    "ShutOut": ("operator",),
    "Standing": ("party",),
    "Resign": ("party",),
    "Attach": ("party", "service"),
    "Join": ("party", "service"),
    "Leave": ("party", "service"),
}


def is_operator(caller: Identity | None) -> bool:
    """Return whether the caller is an operator, or has no name and so is trusted as one."""
    return caller is None or caller.role == "operator"


def require_whole_crowd(caller: Identity | None, without: Sequence[str]) -> None:
    """Refuse to leave agents out. Call it before looking names up, since an error would tell which are columns."""
    if without:
        require_grant(caller, EXPLAIN, "Leaving agents out gives away their opinions")


def require_live(caller: Identity | None, release: int, live: Crowd | None) -> None:
    """Refuse other releases. They weigh the same opinions differently, so a few verdicts would solve for those."""
    if release and not (live and live.version == release):
        require_grant(
            caller, EXPLAIN, f"Release {release} is not live, and asking it gives away agents' opinions"
        )


def require_present_time(caller: Identity | None, batch: Batch, crowd: Crowd, registry: NodeRegistry) -> None:
    """Refuse dates, since a dated party gives no opinion for a time at which it has no row."""
    for agent in () if batch.times is None else crowd.agents:
        if any(node.data and node.data.dated for node in registry.nodes_of(agent.name)):
            why = f"Leave the dates out, to ask as of now. Naming them gives away {agent.party}'s opinions"
            require_grant(caller, EXPLAIN, why)


def requiring(agents: Iterable[str], transcript: Transcript, crowd: Crowd) -> Transcript:
    """Withhold the verdict if any of these is a party's: beside the whole one, it would give that party's opinion."""
    context = transcript.context
    if not (parties := {name: party for name in agents if (party := crowd.agent(name).party)}):
        return transcript
    why = {
        name: f"{context.absent[name]}, and a verdict without it needs --grant {EXPLAIN}" for name in parties
    }
    lacking = tuple(dict.fromkeys([*context.lacking, *parties.values()]))
    return replace(transcript, context=replace(context, absent={**context.absent, **why}, lacking=lacking))


def status_for(caller: Identity | None, status: Status) -> Status:
    """Hide parties' columns, and records: one more outcome in a record would show what its agent said on that row."""
    if has_grant(caller, EXPLAIN):
        return status
    members = (
        replace(each, columns=() if each.party else each.columns, record=None, ids_listed=None)
        for each in status.members
    )
    return replace(status, members=tuple(members))


def drift_for(caller: Identity | None, drifted: Iterable[DriftedColumn]) -> list[str]:
    """Return the notes on drift. Only an operator is told of other callers' requests."""
    return [each.note for each in drifted if is_operator(caller) or name_of(caller) == each.caller]


def verdicts_for(caller: Identity | None, verdicts: Verdicts, crowd: Crowd) -> Verdicts:
    """Count a party's unseen categories under its name alone, and not under "PARTY: COLUMN"."""
    if not verdicts.unseen or has_grant(caller, EXPLAIN):
        return verdicts
    sent, unseen = {column.name for column in crowd.schema.columns}, Counter[str]()
    for name, cells in verdicts.unseen.items():
        unseen[name if name in sent else name.partition(": ")[0]] += cells
    return replace(verdicts, unseen=unseen)


def report_for(caller: Identity | None, report: TrainingReport) -> TrainingReport:
    """Hide what each party adds, since that is scored without it, on labels and weights that the caller chose."""
    if has_grant(caller, EXPLAIN) or not report.parties:
        return report
    overlaps = ", ".join(f"{each.party} {each.rows:,}" for each in report.parties)
    note = f"Rows in common: {overlaps}. What each party adds is shown only with --grant {EXPLAIN}."
    return replace(report, parties=(), notes=(*report.notes, note))


def replay_for(caller: Identity | None, story: Explanation, is_by_number: bool) -> Explanation:
    """Hide a stored decision's outcome from all but operators, and its caller's name from other callers."""
    if is_operator(caller):
        return story
    if name_of(caller) == story.caller:
        return replace(story, outcome="")
    if is_by_number:
        raise DeniedError("Only an operator may look up by number a decision that another asked for.")
    return replace(story, caller="", outcome="")


def shut_out_entry(name: str, serial: str, caller: Identity) -> str:
    """Return the entry that shuts out a name or a certificate. Callers may not shut themselves out."""
    if serial and name:
        raise InputError("Give a name or a serial number, and not both.")
    if serial:
        if (serial := read_serial(serial)) == caller.serial:
            raise InputError("That is the certificate that you are calling with. Revoke it with another.")
        return REVOKED + serial
    if caller.name == name or not NAME.fullmatch(name):
        raise InputError(f'"{name}" is your own name, or none that a certificate could bear.')
    return name
