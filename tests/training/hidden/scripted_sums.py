"""The real holder of the labels, with no encryption, and parties that send whatever sums a test likes."""

import numpy as np

from benchmarks.privacy.hidden_labels import CLEAR
from wocbots.crowd.crowd import Settings
from wocbots.data.columns.column import Labels
from wocbots.learners.additive.messages import Sums
from wocbots.learners.learner import StageRequest
from wocbots.training.folds import assign_folds
from wocbots.training.hidden_labels.coverage import held_back_before
from wocbots.training.pipeline import empty_crowd

STAGES = 3


def split_of(ids, labels, sampling, entries=()):
    crowd = empty_crowd(Settings(), Labels("y", "0", "1"), "id")
    before = held_back_before(entries, ids, sampling)
    return assign_folds(
        crowd, ids, np.zeros(len(ids), int), labels, sampling, hides_labels=True, held_before=before
    )


def briefed(holder, members):
    """Go through both runs, and yield whether it is the last pass, a party, a stage and its agents' briefings."""
    for is_last_pass in (False, True):
        for member in members:
            holder.begin_run(member.name, is_last_pass)
            for stage in (*holder.survey_steps(member.name), *range(STAGES)):
                names = [agent.name for agent in member.agents]
                request = StageRequest(names, "", stage, "deliberate", 0, 0, None, None)
                yield is_last_pass, member, stage, holder.briefings(member.name, request)


def sums_of(values, step=1):
    return Sums(b"".join(CLEAR.encrypt(np.array(values))), b"a question", step)
