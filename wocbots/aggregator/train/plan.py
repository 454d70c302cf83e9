"""What a caller asks of a training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

from wocbots.crowd.crowd import Settings
from wocbots.crowd.pushes import Wording
from wocbots.data.arrays import Bools
from wocbots.data.cells import Categories, Table, take
from wocbots.data.columns.column import Column, Labels
from wocbots.data.columns.constraints import Constraints, require_rules
from wocbots.data.labels.sampling import UNSTATED, Sampling
from wocbots.errors import InputError
from wocbots.targets.reading import require_sound
from wocbots.targets.target import Values


@dataclass(frozen=True)
class TrainingPlan:
    """The labelled rows, and how to train on them. For an option that is None, the live release's is kept."""

    ids: Sequence[str]
    values: Values  # the label of each id
    labels: Labels
    id_column: str
    sampling: Sampling = UNSTATED
    own_columns: Sequence[Column] = ()  # those that will come with each request
    own_cells: Table = field(default_factory=dict)
    everyone: bool = False  # train all agents again, and not just the newcomers
    candidate: bool = False  # make a release that doesn't go live
    settings: Settings | None = None
    threshold: float | None = None
    costs: Sequence[float] | None = None  # of a miss and a false alarm, which choose the threshold
    wordings: Mapping[str, Wording] = field(default_factory=dict)  # for own columns
    epsilon: float | None = None
    question: str = ""  # the crowd's first, unless one is named. A new name starts a question.
    constraints: Constraints = field(default_factory=dict)  # beside those that the live release has
    # The caller's other columns, which may be protected though no agent has them.
    unread_columns: Sequence[str] = ()
    job: str = ""  # the training's id, if the caller chooses it so that the plan is safe to send again

    def take(self, rows: Bools) -> "TrainingPlan":
        ids, sampling = list(compress(self.ids, rows)), self.sampling.take(rows)
        return replace(
            self, ids=ids, values=self.values[rows], sampling=sampling, own_cells=take(self.own_cells, rows)
        )

    def check(self) -> None:
        """Raise InputError if the parts don't fit together."""
        require_sound(self.labels)
        require_rules(self.constraints)
        if (exposures := self.sampling.exposures) is not None and (exposures <= 0).any():
            raise InputError("A row's exposure must be above 0.")
        time, weights = self.sampling.time_column, self.sampling.weights
        if time and time.kind != "date":
            raise InputError(
                f'Parties answer as of a date, so "{time.name}" must hold dates, such as 2024-01-31.'
            )
        if weights is not None and (weights <= 0).any():
            raise InputError("A row's weight must be above 0.")
        if sorted(self.own_cells) != sorted(column.name for column in self.own_columns):
            raise InputError("own_columns and own_cells must name the same columns, once each.")
        for column in self.own_columns:
            if isinstance(self.own_cells[column.name], Categories) != (column.kind == "category"):
                raise InputError(f'The cells of "{column.name}" are not those of a {column.kind} column.')
            if column.name in (self.labels.target, self.labels.exposure, self.id_column):
                raise InputError(
                    f'"{column.name}" is the label, the exposure or the id, so no agent may read it.'
                )
