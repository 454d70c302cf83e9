"""The changes that make a release: new agents, fewer agents, and reweighting by outcomes.

Each is worked out by reading alone, and then written, so that an aggregator's writer is never held up.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from wocbots.crowd.agent import Model
from wocbots.crowd.answers import REWEIGHTED, Receipt
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.pooling.out_of_fold import OutOfFold
from wocbots.crowd.rules.outcomes import ImplausibleOutcomesError, OutcomeLog
from wocbots.crowd.rules.registry import rules_of
from wocbots.errors import InputError, counted, did_you_mean
from wocbots.store.crowd.file import CrowdFile, local_user
from wocbots.store.crowd.outcomes import ADDED, CORRECTED
from wocbots.store.notices import note_reweighting
from wocbots.training.pipeline import remove_agents


@dataclass(frozen=True)
class NewAgents:
    crowd: Crowd
    rows: OutOfFold
    what: str  # as `wocbots releases` will say
    models: Mapping[str, Model] = field(default_factory=dict)  # just trained, and not with a party

    def write(self, file: CrowdFile, by: str, live: bool = True) -> Crowd:
        with file.transaction():
            file.add_models(self.crowd, self.models)
            file.training_rows.write(self.crowd, self.rows)
            crowd = file.releases.add(self.crowd, self.what, by)
            if live:
                file.releases.promote(crowd.version, by)
        return crowd


@dataclass(frozen=True)
class Reweighting:
    crowd: Crowd
    what: str
    by: str

    def write(self, file: CrowdFile, live: bool = True) -> Receipt:
        """Store the release, and return the part of a receipt that is about the release."""
        resumed = self.crowd.version if live and self.crowd.version != file.crowd().version else 0
        crowd = file.releases.add_reweighted(self.crowd, self.what, self.by)
        file.outcomes.mark_weighed()
        if live:
            file.releases.promote(crowd.version, self.by)
        receipt = Receipt(
            0, 0, 0, (), crowd.trust.suspended, release=crowd.version, live=live, resumed=resumed
        )
        return note_reweighting(file.sql, crowd, receipt)


@dataclass(frozen=True)
class Hold:
    """Outcomes that stay stored, and make no release until later ones complete the picture."""

    reason: str

    def write(self, file: CrowdFile, live: bool = True) -> Receipt:
        crowd = file.crowd()
        return note_reweighting(
            file.sql, crowd, Receipt(0, 0, 0, (), crowd.trust.suspended, held=self.reason)
        )


def install(file: CrowdFile, crowd: Crowd, rows: OutOfFold, trained: Mapping[str, Model]) -> Crowd:
    """Make a crowd that was trained in this process the file's live release."""
    names = [agent.name for agent in crowd.agents if agent.version == crowd.agents[-1].version]
    with file.transaction():
        return after_training(file, crowd, rows, names, trained).write(file, local_user())


def after_training(
    file: CrowdFile, crowd: Crowd, rows: OutOfFold, names: Sequence[str], trained: Mapping[str, Model]
) -> NewAgents:
    what = f"trained {_named(names)} on {len(rows.labels):,} rows"
    what = what if len(names) == len(crowd.agents) else f"added {_named(names)}"
    return NewAgents(_with_outcomes(file, crowd, rows), rows, what, trained)


def after_removing(file: CrowdFile, name: str) -> NewAgents:
    """Take an agent or a party out of the live crowd."""
    crowd = file.crowd()
    if not (names := crowd.agents_of(name)):
        known = [agent.name for agent in crowd.agents]
        raise InputError(f'The crowd has no agent or party "{name}". {did_you_mean(name, known)}')
    if len(names) == len(crowd.agents) and len(file.questions.names()) > 1:
        raise InputError(
            f'That would leave the question "{crowd.question}" with no agents, so nothing was removed.'
        )
    rest = remove_agents(crowd, file.training_rows.read(crowd), names)
    return NewAgents(
        _with_outcomes(file, rest.crowd, rest.out_of_fold), rest.out_of_fold, f"removed {_named(names)}"
    )


def after_outcomes(file: CrowdFile) -> Reweighting | Hold | None:
    """Return the live agents with all the outcomes so far, or None if no outcome has come or changed."""
    added, corrected = file.outcomes.unweighed(ADDED), file.outcomes.unweighed(CORRECTED)
    if not (count := sum(len(each.labels) for each in (*added, *corrected))):
        return None
    crowd = file.releases.newest_like(file.crowd())
    rows = partial(file.training_rows.read, crowd, with_ids=False)
    unreported, first = file.outcomes.unreported_around, file.releases.first_like(crowd)
    log = OutcomeLog(file.outcomes.newest, rows, file.releases.get, added, corrected, unreported, first)
    try:
        crowd = replace(crowd, trust=rules_of(crowd).revised_trust(crowd, crowd, log))
    except ImplausibleOutcomesError as error:
        return Hold(f"The latest outcomes are stored, but they don't reweight the crowd yet, because {error}")
    what = f"{REWEIGHTED} {counted(count, 'outcome')}, from release {crowd.version}"
    return Reweighting(crowd, what, ", ".join(file.outcomes.unweighed_reporters()))


def _with_outcomes(file: CrowdFile, crowd: Crowd, rows: OutOfFold) -> Crowd:
    """Return the crowd with the outcomes that go on counting for the agents whose models are unchanged."""
    live = file.releases.live()
    log = OutcomeLog(file.outcomes.newest_weighed, lambda: rows, file.releases.get)
    earlier = file.releases.newest_like(live) if live else crowd
    return replace(crowd, trust=rules_of(crowd).revised_trust(crowd, earlier, log))


def _named(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) <= 5 else f"{len(names)} agents"
