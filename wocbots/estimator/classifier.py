"""The crowd as a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight, compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets

from wocbots.crowd.answers import Scores
from wocbots.crowd.arena.floor_plan import FloorPlan
from wocbots.crowd.crowd import Crowd, Settings, Vote
from wocbots.crowd.pushes import Wording
from wocbots.crowd.threshold import chosen_threshold
from wocbots.data.arrays import Floats
from wocbots.data.labels.rows import LabelledRows
from wocbots.data.labels.sampling import Sampling
from wocbots.data.labels.typed import label_values
from wocbots.errors import InputError
from wocbots.estimator.arguments import Agents
from wocbots.estimator.base import CrowdEstimator, Wordings, directions_in
from wocbots.targets.registry import labels_among, target_for


class CrowdClassifier(ClassifierMixin, CrowdEstimator):  # type: ignore[misc]
    """A crowd of small agents, each reading a few columns, that predicts one of up to 20 classes.

    It takes data frames with numbers, text, categories, dates and blanks, and matches their columns by
    name. It also takes arrays, sparse or of any dtype, whose columns are called x0, x1 and so on.

    Parameters
    ----------
    agents : the number of agents, or a list with each agent's columns (names or positions) or its `Role`.
        By default the columns are shared among at most 26 agents.
    rules : the crowd's rules, "deliberate" or "paper".
    random_state : a seed or a `RandomState`, for the random choices in training.
    vote : how votes are counted under paper rules: "trust", "accuracy", "unweighted" or "swarm".
    epochs : how many passes training makes over the rows. By default the rules choose.
    traits : the policies and the shape for every agent, such as `{"movement": "teleport", "hidden": [8, 8]}`.
    arena : the arena's `FloorPlan`, as `wocbots.toml_files.read_floor_plan` gives. The default is one open room.
    class_weight : "balanced", or a weight for each label. It shifts the probabilities, so it is refused beside `costs`.
    kinds : the kind of some columns, by name or position: "number", "category", "date" or "time". By default a
        column's kind is inferred from its cells and its name.
    device : where torch trains: "cpu", "cuda" or "auto".
    threshold : the least probability of `classes_[1]` at which `predict` gives that label. The default is 0.5.
    costs : the costs of a miss and of a false alarm, such as `(5, 1)`, from which the threshold is chosen.
    reasons : the words for each column in `predict_reasons`. The default is the column's name.
    monotonic : "increasing" or "decreasing" for some columns, by name or position. The probability of `classes_[1]`
        never moves the other way as such a column grows. It needs the default rules.
    protected : the columns that no agent reads, by name or position.

    Paper rules, `threshold`, `costs` and `monotonic` need two labels.

    Attributes
    ----------
    classes_ : the labels, sorted.
    crowd_ : the agents, their trust and the rules.
    measures_ : the crowd's scores on rows that no stage of training saw.
    scores_ : more scores on the same rows, such as the ROC AUC, if there are two labels.
    """

    def __init__(
        self,
        agents: Agents = None,
        rules: str = "deliberate",
        random_state: int | np.random.RandomState | None = None,
        *,
        vote: Vote = "trust",
        epochs: int | None = None,
        traits: Mapping[str, Any] | None = None,
        arena: FloorPlan | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        kinds: Mapping[str | int, str] | None = None,
        device: str = "cpu",
        threshold: float | None = None,
        costs: tuple[float, float] | None = None,
        reasons: Wordings | None = None,
        monotonic: Mapping[str | int, str] | None = None,
        protected: Sequence[str | int] | None = None,
    ) -> None:
        self.agents = agents
        self.rules = rules
        self.random_state = random_state
        self.vote = vote
        self.epochs = epochs
        self.traits = traits
        self.arena = arena
        self.class_weight = class_weight
        self.kinds = kinds
        self.device = device
        self.threshold = threshold
        self.costs = costs
        self.reasons = reasons
        self.monotonic = monotonic
        self.protected = protected

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None) -> Self:
        """Train the crowd. Whole numbers in `sample_weight` are counts.

        `groups` and `times` each have a value for every row, or name a column of `X` that no agent may read.
        `scores_` is then from groups that were not learned, and from the latest rows.

        A row of weight 0 is left out. If a survey's weights are whole numbers, divide them by their mean, or they may
        be taken for counts. Each label needs at least three rows.
        """
        return self._fit(X, y, sample_weight, groups, times)

    def predict_proba(self, X: Any) -> Floats:
        """Return probabilities, ordered as `classes_`. A row with no verdict warns and gets the base rate."""
        verdicts, crowd = self._verdicts(self._batch(X), "the base rate"), self.crowd_
        undecided = np.isnan(verdicts.probability)
        if crowd.target.has_threshold:
            positive = np.where(undecided, crowd.base_rate, verdicts.probability)
            chances = np.array([1 - positive, positive])
        else:
            rows = self._out_of_fold
            shares = crowd.target.average(crowd.target.encode(rows.labels), rows.weights)
            chances = np.where(undecided, shares, verdicts.details)
        return chances.T[:, self._places]

    def predict(self, X: Any) -> Any:
        """Return each row's label. With two labels, that is `classes_[1]` if its probability reaches the threshold."""
        chances = self.predict_proba(X)
        if not self.crowd_.target.has_threshold:
            return self.classes_[chances.argmax(axis=1)]
        positive = self._places.index(1)
        return self.classes_[np.where(chances[:, positive] >= self.crowd_.threshold, positive, 1 - positive)]

    @property
    def scores_(self) -> Scores:
        if (scores := self._report().scores) is None:
            raise AttributeError("`scores_` needs two labels. This crowd's scores are in `measures_`.")
        return scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = (
            self.rules != "paper" and self.threshold is None and self.costs is None
        )
        return tags

    @property
    def _places(self) -> list[int]:
        """The place of each of `classes_` among the crowd's labels, which `wocbots fit` may order otherwise."""
        return [self.crowd_.labels.names.index(str(each)) for each in self.classes_]

    @classmethod
    def _like(cls, crowd: Crowd) -> Self:
        """Return a classifier whose parameters are in terms of `classes_[1]`, which another `fit` takes as positive."""
        if not crowd.target.has_classes:
            raise InputError(
                f'"{crowd.labels.target}" is a number, so load its crowd with `CrowdRegressor.load`.'
            )
        like, labels = cls(rules=crowd.settings.rules, vote=crowd.settings.vote), crowd.labels
        like.classes_ = np.sort(labels.names if crowd.schema.labels_are_text else label_values(labels))
        threshold, words = crowd.threshold, crowd.schema.wordings
        like.monotonic = directions_in(crowd)
        if crowd.target.has_threshold and str(like.classes_[1]) != labels.positive:
            threshold, like.monotonic = 1 - threshold, directions_in(crowd, sign=-1)
            words = {name: Wording(each.negative, each.positive) for name, each in words.items()}
        like.threshold = None if threshold == 0.5 else threshold
        like.reasons = {name: each.given for name, each in words.items()} or None
        return like

    def _labelled(self, frame: pd.DataFrame, target: str, y: Any, sampling: Sampling) -> LabelledRows:
        """Set `classes_`, and return the rows whose class has any weight."""
        if y.dtype == object and infer_dtype(y) == "boolean":  # as pandas leaves them once blanks are dropped
            y = y.astype(bool)
        check_classification_targets(y)
        self.classes_, places = np.unique(y, return_inverse=True)
        labels = labels_among(target, [str(each) for each in self.classes_])
        rows = LabelledRows(frame, labels, target_for(labels).typed(places.astype(float)), sampling=sampling)
        return rows.take(compute_sample_weight(self.class_weight, y) > 0)

    def _settings(self) -> Settings:
        return replace(super()._settings(), rules=self.rules, vote=self.vote)

    def _label_weights(self, rows: LabelledRows) -> Sequence[float]:
        y, weights = self.classes_[rows.values.astype(int)], rows.sampling.weights
        return tuple(
            compute_class_weight(self.class_weight, classes=self.classes_, y=y, sample_weight=weights)
        )

    def _threshold(self, rows: LabelledRows) -> float | None:
        if self.costs is not None and self.class_weight is not None:
            raise InputError(
                "`class_weight` shifts the probabilities that `costs` rely on, so the costs would count twice. "
                "Give one or the other."
            )
        if len(self.classes_) > 2 and not self.__sklearn_tags__().classifier_tags.multi_class:
            raise InputError(
                "Only binary classification is supported with paper rules, `threshold` or `costs`, "
                f"and y has {len(self.classes_)} classes."
            )
        return chosen_threshold(self.threshold, self.costs, self.rules)
