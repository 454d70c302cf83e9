"""A crowd's tables, in a file or a database: its releases, their models, and its decisions and outcomes."""

import getpass
from collections.abc import Mapping
from contextlib import AbstractContextManager
from copy import copy

from wocbots.crowd.agent import Model
from wocbots.crowd.crowd import Crowd
from wocbots.errors import StateError
from wocbots.store import models
from wocbots.store.crowd.contexts import Contexts
from wocbots.store.crowd.continuity import Continuity
from wocbots.store.crowd.decision_columns import DecisionColumns
from wocbots.store.crowd.decisions import Decisions
from wocbots.store.crowd.erasure.forgotten_ids import ForgottenIds
from wocbots.store.crowd.erasure.receipts import Receipts
from wocbots.store.crowd.erasure.rounds import Erasure
from wocbots.store.crowd.label_answers import LabelAnswers
from wocbots.store.crowd.outcomes import Outcomes
from wocbots.store.crowd.parties import LookedUp
from wocbots.store.crowd.questions import Questions
from wocbots.store.crowd.releases import Releases
from wocbots.store.crowd.shut_out import ShutOut
from wocbots.store.crowd.training_rows import TrainingRows
from wocbots.store.sql import Sql


class CrowdFile:
    """The file's tables. Its releases, decisions and outcomes are the first question's, unless `about` names one."""

    def __init__(self, sql: Sql) -> None:
        self.sql = sql
        self.contexts = Contexts(sql)
        self.questions = Questions(sql)
        self.releases = Releases(sql)
        self.training_rows = TrainingRows(sql)
        self.decisions = Decisions(sql, self.releases, self.contexts)
        self.decision_columns = DecisionColumns(sql, self.releases)
        self.erasure = Erasure(sql, self.decision_columns)
        self.outcomes = Outcomes(sql, self.contexts)
        self.label_answers = LabelAnswers(sql)
        self.looked_up = LookedUp(sql)
        self.shut_out = ShutOut(sql)
        self.continuity = Continuity(sql)
        self.forgotten_ids = ForgottenIds(sql)
        self.receipts = Receipts(sql)
        sql.on_rollback = self.releases.clear_cache

    def about(self, question: str) -> "CrowdFile":
        """Return the same file, within the same transaction, with the records of the question of exactly this name."""
        file = copy(self)
        file.releases = self.releases.about(question)
        file.decisions = Decisions(self.sql, file.releases, self.contexts, question)
        file.outcomes = Outcomes(self.sql, self.contexts, question)
        return file

    def transaction(self) -> AbstractContextManager[None]:
        """Make the block all or nothing, and on disk by its end. A reader sees one moment throughout."""
        return self.sql.transaction()

    def crowd(self, release: int = 0) -> Crowd:
        """Return that release, or else the live one."""
        if (crowd := self.releases.get(release) if release else self.releases.live()) is None:
            raise no_live_release(self.releases.newest_number())
        return crowd

    def runnable(self, release: int = 0) -> Crowd:
        """Return a release as `crowd` does, unless its models are gone, so that it serves for replays alone."""
        if not self.training_rows.are_kept_for(crowd := self.crowd(release)):
            raise StateError(
                f"Release {release} serves only for replays: an earlier wocbots replaced its models. Use a later one."
            )
        if {agent.version for agent in crowd.agents if not agent.party} - set(models.versions(self.sql)):
            raise StateError(
                f"Release {release} serves only for replays: `wocbots prune` has deleted its models. Use another one."
            )
        return crowd

    def models(self, crowd: Crowd) -> dict[str, Model]:
        stored = models.read_models(self.sql, [agent.name for agent in crowd.agents])
        return {
            agent.name: stored[key]
            for agent in crowd.agents
            if (key := (agent.name, agent.version)) in stored
        }

    def delete_old_models(self, keep: int) -> int:
        """Delete the models that no release uses which is live or waits to be, but for the newest `keep` versions."""
        waiting = (
            number for name in self.questions.names() for number in self.releases.about(name).waiting()
        )
        crowds = *self.releases.all_live(), *map(self.releases.get, waiting)
        return models.delete_unused(
            self.sql, {agent.version for each in crowds for agent in each.agents}, keep
        )

    def add_models(self, crowd: Crowd, trained: Mapping[str, Model]) -> None:
        for name, model in trained.items():
            models.write_model(self.sql, (name, crowd.agent(name).version), model)


def local_user() -> str:
    """Return who is recorded as making a change to a file directly."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # as in a container that is run under a bare number
        return ""


def no_live_release(newest: int) -> StateError:
    if newest:
        return StateError(f"No release is live yet. To make release {newest} live, run `wocbots promote`.")
    return StateError("The crowd is not trained yet. Once the parties have joined, run `wocbots train`.")
