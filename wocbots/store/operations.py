"""What a crowd file is asked to do beyond storing: change members, replay and report."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from wocbots.crowd.agent import Agent, Model
from wocbots.crowd.answers import Member, Status
from wocbots.crowd.crowd import Crowd
from wocbots.crowd.explanation import Explanation, explain
from wocbots.crowd.outcomes import OutcomeLog
from wocbots.crowd.rule_sets import rules_of
from wocbots.errors import InputError, NotFoundError, did_you_mean
from wocbots.store.crowd_file import CrowdFile
from wocbots.tables.arrays import Floats, Ints
from wocbots.training.pipeline import Trained, remove_agents

ROWS_CORRELATED = 20_000  # so that a big crowd's file is not held for long
FEWEST_ROWS_SHARED = 10


def install(file: CrowdFile, trained: Trained, models: Mapping[str, Model]) -> Crowd:
    """Make this the file's crowd. Outcomes go on counting for the agents whose models are unchanged."""
    with file.transaction():
        crowd, log = trained.crowd, OutcomeLog(file.outcomes.newest, lambda: trained.out_of_fold)
        trust = rules_of(crowd).revised_trust(crowd, file.latest() or crowd, log)
        return file.save(replace(crowd, trust=trust), trained.out_of_fold, models)


def remove(file: CrowdFile, name: str) -> list[str]:
    """Take an agent or a party out of the crowd, and say which agents went."""
    crowd = file.crowd()
    names = [agent.name for agent in crowd.agents if name and name in (agent.name, agent.party)]
    if not names:
        known = [agent.name for agent in crowd.agents]
        raise InputError(f'The crowd has no agent or party "{name}". {did_you_mean(name, known)}')
    install(file, remove_agents(crowd, file.out_of_fold(crowd), names), {})
    return names


def replay(file: CrowdFile, row_id: str) -> Explanation:
    for stored in file.history.latest_for([row_id]):
        return explain(stored.crowd, stored.transcript, 0, row_id)
    raise NotFoundError(
        f'No verdict on the id "{row_id}" is stored. An aggregator stores those that it gives.'
    )


def count_trained(file: CrowdFile, prints: Ints) -> int:
    return int(np.isin(prints, file.out_of_fold(file.crowd()).fingerprints).sum())


def correlate(file: CrowdFile) -> tuple[list[str], Floats]:
    """The agents, and the correlation (agents, agents) of their first opinions in training."""
    crowd = file.crowd()
    first = file.out_of_fold(crowd).final.opinions[0]
    sample = np.random.default_rng(0).permutation(first.shape[1])[:ROWS_CORRELATED]
    correlations = pd.DataFrame(first[:, sample].T).corr(min_periods=FEWEST_ROWS_SHARED)
    return [agent.name for agent in crowd.agents], correlations.to_numpy(np.float32)


def status(file: CrowdFile, whereabouts: Callable[[Agent], tuple[str, list[str]]]) -> Status:
    """`whereabouts` gives an agent's state, with notes on it."""
    if (crowd := file.latest()) is None:
        return Status((), "", 0, 0, 0)
    members = []
    for agent in crowd.agents:
        record, (state, notes) = crowd.trust.records[agent.name], whereabouts(agent)
        if record.suspended:
            state, notes = "suspended", [record.suspended, *notes]
        members.append(
            Member(agent.name, agent.party, agent.columns, state, tuple(notes), agent.version, record)
        )
    return Status(
        tuple(members), crowd.settings.rules, crowd.version, file.history.count(), file.outcomes.count()
    )
