"""Second thoughts on the held-back rows, asked for again with one party left out. They measure what it is worth.

Striking out just its own opinions would not do: the others' second thoughts still carry what they heard from it.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from wocbots.crowd.agent import Agent, Model, Reading
from wocbots.crowd.hearing import Hearing
from wocbots.crowd.pooling.out_of_fold import Run
from wocbots.crowd.refusals import hear_if_allowed
from wocbots.data.arrays import Bools, Floats, Ints
from wocbots.data.cells import Table, take
from wocbots.errors import NotFoundError
from wocbots.learners.stage import HELD_BACK


@dataclass(frozen=True)
class Rethink:
    """Each agent answers with its second thought on each held-back row, from the model that it has just learned."""

    stage: int
    folds: Ints  # of all the training's rows
    heard: Mapping[str, Floats]  # by agent: (inputs, held-back rows)


Rethinker = Callable[[Rethink], Mapping[str, Floats]]


def opinions_without(
    absent: Collection[str], agents: Sequence[Agent], run: Run, hearing: Hearing | None, ask: Rethinker
) -> Floats:
    """The run's opinions (stages, agents, held-back rows), had the listeners of `hearing` not heard the `absent`."""
    opinions = run.opinions[..., run.folds == HELD_BACK]
    said = {each.name: opinions[:, place] for place, each in enumerate(agents) if each.name not in absent}
    for stage, listening in enumerate(hearing.stages if hearing else (), start=1):
        assert hearing is not None
        unheard = {name: authors for name, authors in hearing.unheard.items() if name in said}
        groups = hear_if_allowed(listening, said, unheard, hearing.refused_by, opinions.shape[-1])
        heard = {name: group.by(name) for group in groups for name in group.places}
        for name, thought in ask(Rethink(stage, run.folds, heard)).items():
            said[name][stage] = thought
    return opinions


class HeldBackRows:
    """What a learner keeps of a run, so that its agents can think again."""

    def __init__(self, models: Mapping[str, Model], table: Table, held_back: Bools) -> None:
        self._models = dict(models) if held_back.any() else {}
        self._table = take(table, held_back)

    def reading(self, agent: str) -> Reading:
        if agent not in self._models:
            raise NotFoundError(f"{agent} has no held-back rows of a training to think about again.")
        return Reading(self._models[agent], self._table, {}, "")
