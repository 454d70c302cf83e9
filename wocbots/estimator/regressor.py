"""The crowd as a scikit-learn regressor."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.utils import Tags, check_array

from wocbots.crowd.arena.floor_plan import FloorPlan
from wocbots.crowd.crowd import Crowd
from wocbots.data.arrays import Floats
from wocbots.data.columns.column import Labels
from wocbots.data.labels.rows import LabelledRows
from wocbots.data.labels.sampling import Sampling
from wocbots.errors import InputError
from wocbots.estimator.arguments import Agents
from wocbots.estimator.base import CrowdEstimator, Wordings, directions_in
from wocbots.targets.reading import require_sound
from wocbots.targets.registry import TASKS, target_for, task_named


class CrowdRegressor(RegressorMixin, CrowdEstimator):  # type: ignore[misc]
    """A crowd of small agents, each reading a few columns, that predicts a number with a 90% interval.

    It takes the tables that `CrowdClassifier` takes, and the parameters that both have mean the same.
    `score` is R² for every task. To choose among models of counts, give `scoring="neg_mean_poisson_deviance"`.

    Parameters
    ----------
    task : "regression" for any numbers, "poisson" for counts, or "tweedie" for amounts that are often 0.
    range : the least and the greatest label that agents learn from, such as `(0, 5000)`.

    Attributes
    ----------
    crowd_ : the agents, their trust and the rules.
    measures_ : the crowd's scores on rows that no stage of training saw.
    """

    def __init__(
        self,
        agents: Agents = None,
        *,
        task: str = "regression",
        random_state: int | np.random.RandomState | None = None,
        range: tuple[float, float] | None = None,
        epochs: int | None = None,
        traits: Mapping[str, Any] | None = None,
        arena: FloorPlan | None = None,
        kinds: Mapping[str | int, str] | None = None,
        device: str = "cpu",
        reasons: Wordings | None = None,
        monotonic: Mapping[str | int, str] | None = None,
        protected: Sequence[str | int] | None = None,
    ) -> None:
        self.agents = agents
        self.task = task
        self.random_state = random_state
        self.range = range
        self.epochs = epochs
        self.traits = traits
        self.arena = arena
        self.kinds = kinds
        self.device = device
        self.reasons = reasons
        self.monotonic = monotonic
        self.protected = protected

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        times: Any = None,
        exposure: Any = None,
    ) -> Self:
        """Train the crowd. `exposure` is each row's time at risk, for a count or an amount.

        `groups`, `times` and `exposure` each have a value a row, or name a column of `X` that no agent may read.
        """
        return self._fit(X, y, sample_weight, groups, times, exposure)

    def predict(self, X: Any, exposure: Any = None) -> Floats:
        """Return each row's expected label. A row with no verdict warns and gets the mean label.

        Counts and amounts are for `exposure`, or else for the column of `X` that `fit` took it from, or else for 1.
        """
        batch = self._batch(X, exposure)
        numbers = self._verdicts(batch, "the mean label").probability
        exposures = np.asarray(batch.table.get(self.crowd_.labels.exposure, 1.0))
        return np.where(np.isnan(numbers), self.crowd_.base_rate * exposures, numbers)

    def predict_interval(self, X: Any, exposure: Any = None) -> Floats:
        """Return the ends (rows, 2) of each row's 90% interval. A row with no verdict warns and gets NaN."""
        return np.column_stack(self._verdicts(self._batch(X, exposure), "no interval").details)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.task in TASKS and TASKS[self.task].takes_exposure
        return tags

    @classmethod
    def _like(cls, crowd: Crowd) -> Self:
        labels = crowd.labels
        if crowd.target.has_classes:
            raise InputError(f'"{labels.target}" has classes, so load its crowd with `CrowdClassifier.load`.')
        reasons = {name: each.given for name, each in crowd.schema.wordings.items()} or None
        ends = (labels.range[0], labels.range[1]) if labels.range else None
        return cls(task=labels.task, range=ends, reasons=reasons, monotonic=directions_in(crowd))

    def _labelled(self, frame: pd.DataFrame, target: str, y: Any, sampling: Sampling) -> LabelledRows:
        if task_named(self.task).has_classes:
            raise InputError(f"The task {self.task} predicts classes, so use `CrowdClassifier`.")
        ends = () if self.range is None else tuple(map(float, np.ravel(self.range)))
        require_sound(labels := Labels(target, task=self.task, exposure=sampling.exposure_column, range=ends))
        values = check_array(y, dtype=np.float64, ensure_2d=False, ensure_min_samples=2, input_name="y")
        for rule, broken in target_for(labels).faults(values).items():
            if broken.any():
                raise InputError(
                    f"y holds {values[broken][0]:.15g} at position {broken.argmax()}, but {rule}."
                )
        return LabelledRows(frame, labels, values, sampling=sampling)
