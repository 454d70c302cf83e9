"""The crowd as a scikit-learn classifier."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.class_weight import compute_class_weight, compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from wocbots.casting import CrowdSpec, Role, plan_agents
from wocbots.crowd.answers import Batch, Scores, read_question
from wocbots.crowd.arena.floor_plan import FloorPlan
from wocbots.crowd.crowd import Settings, Vote
from wocbots.crowd.explain.explanation import Explanation, explain
from wocbots.crowd.explain.notes import listed, unseen_text, warn_of
from wocbots.crowd.explain.reasons import reasons_for
from wocbots.crowd.link import run_now
from wocbots.crowd.local_runner import LocalRunner
from wocbots.crowd.pushes import Wording, read_wordings
from wocbots.crowd.tally import joined, tally
from wocbots.crowd.threshold import chosen_threshold
from wocbots.data.arrays import Floats
from wocbots.data.cells import end_to_end
from wocbots.data.checks.drift import drift_notes
from wocbots.data.checks.leakage import leaking_columns
from wocbots.data.columns.column import Labels, require_kinds
from wocbots.data.columns.parsing import parse
from wocbots.data.headers import find_column
from wocbots.data.labels.rows import LabelledRows
from wocbots.data.labels.sampling import Sampling, read_sampling
from wocbots.data.labels.typed import label_values, text_headers
from wocbots.data.limits import check_cells
from wocbots.errors import InputError
from wocbots.learners.networks.local_trainer import local_trainer
from wocbots.reports.terminal import leakage_text
from wocbots.store.store import Store
from wocbots.training.fitting import fit_crowd, require_trainable
from wocbots.training.pipeline import fit_trust
from wocbots.training.scores import training_report


class CrowdClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A crowd of small agents, each reading a few columns, that gives one yes/no prediction.

    It takes data frames with numbers, text, categories, dates and blanks, and matches their columns by
    name. It also takes arrays, sparse or of any dtype, whose columns are called x0, x1 and so on.

    Parameters
    ----------
    agents : a count, or a list with each agent's columns (names or positions) or its `Role`.
        By default the columns are shared among at most 26 agents.
    rules : "deliberate" or "paper".
    random_state : a seed or a `RandomState`.
    vote : under paper rules, "trust", "accuracy", "unweighted" or "swarm".
    epochs : passes over the rows. By default the rules choose.
    traits : policies and shape for every agent, such as `{"movement": "teleport", "hidden": [8, 8]}`.
    arena : a `FloorPlan`. By default one open room.
    class_weight : "balanced", or a weight for each label.
    kinds : "number", "category", "date" or "time" for some columns, by name or position. By default the
        cells and the name tell.
    device : where torch trains: "cpu", "cuda" or "auto".
    threshold : the least probability of `classes_[1]` at which `predict` gives it. By default 0.5.
    costs : those of a miss and of a false alarm, such as `(5, 1)`, which choose the threshold.
    reasons : the words for each column in `predict_reasons`. By default its name.

    Attributes
    ----------
    classes_ : the two labels, sorted.
    crowd_ : the agents, their trust and the rules.
    scores_ : scores on rows that no stage of training saw.
    """

    _parameter_constraints: ClassVar = {"agents": [Integral, "array-like", None], "epochs": [Integral, None]}

    def __init__(
        self,
        agents: int | Sequence[Sequence[str | int] | Role] | None = None,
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
        reasons: Mapping[str, str | Mapping[str, str]] | None = None,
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None) -> Self:
        """Train the crowd. Whole numbers in `sample_weight` are counts.

        `groups` and `times` each have a value for every row, or name a column of `X` that no agent may read.
        `scores_` is then from groups that were not learned, and from the latest rows.
        """
        self.__dict__.pop("crowd_", None)  # if this fails, the old crowd must not answer with the new labels
        self._validate_params()
        if self.costs is not None and self.class_weight is not None:
            raise InputError(
                "`class_weight` shifts the probabilities that `costs` rely on, so the costs would count twice. "
                "Give one or the other."
            )
        frame = self._with_kinds(self._frame(X, fitting=True))
        rows = self._labelled(frame, y, sample_weight, groups, times)
        require_trainable(rows)
        settings = Settings(self.rules, self._seed(), int(self.epochs or 0), self.arena, self.vote)
        threshold = chosen_threshold(self.threshold, self.costs, self.rules) or 0.5
        wordings = read_wordings(self.reasons, frame.columns.tolist(), "`reasons`") if self.reasons else {}
        is_array = not hasattr(X, "columns")
        reserved = [find_column(frame, each) for each in (groups, times) if isinstance(each, str)]
        chosen = plan_agents(rows.frame, self._crowd_spec(frame), reserved, settings.seed, keep_all=is_array)
        for name, reason in chosen.left_out.items():
            warnings.warn(f'Column "{name}" is left out: {reason}.', stacklevel=2)
        for name in leaking_columns(parse(rows.frame, chosen.columns), rows.positive):
            warnings.warn(leakage_text(name), stacklevel=2)
        trainer, label_weights = local_trainer(self.device), self._label_weights(rows)
        fitted = fit_crowd(rows, chosen, settings, trainer, label_weights=label_weights)
        for note in fitted.notes:
            warnings.warn(note, stacklevel=2)
        are_text = isinstance(self.classes_[0], str)
        inputs = ("",) * self.n_features_in_ if is_array else tuple(frame.columns)  # an array names none
        crowd = replace(fitted.trained.crowd, threshold=threshold, wordings=wordings)
        self.crowd_ = crowd.with_schema(inputs=inputs, labels_are_text=are_text)
        self._out_of_fold, self._runner = fitted.trained.out_of_fold, LocalRunner(self.crowd_, fitted.models)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return probabilities (rows, 2), ordered as `classes_`. A row with no verdict warns and gets the base rate."""
        batches = (whole := self._batch(X)).split(self.crowd_.rows_a_round)
        verdicts = joined([tally(self.crowd_, self._runner.hold_round(batch)).verdicts for batch in batches])
        undecided = np.isnan(verdicts.probability)
        if undecided.any():
            why = verdicts.absent.names[verdicts.absent.codes[undecided][0]]
            rows = f"{undecided.sum():,} rows"
            warnings.warn(f"{rows} have no verdict and get the base rate. Absent: {why[:200]}", stacklevel=2)
        drift = drift_notes(self.crowd_.schema.profiles, whole.table, whole.rows).values()
        unseen = (unseen_text(*each) for each in verdicts.unseen.items())
        warn_of([*self._notes_on_parties(), *drift, *unseen], stacklevel=2)
        positive = np.where(undecided, self.crowd_.base_rate, verdicts.probability)
        return np.column_stack([1 - positive, positive])[:, [1 - self._positive, self._positive]]

    def predict(self, X: Any) -> Any:
        yes = self.predict_proba(X)[:, self._positive] >= self.crowd_.threshold
        return self.classes_[np.where(yes, self._positive, 1 - self._positive)]

    def predict_reasons(self, X: Any, n: int = 3) -> Any:
        """Return (rows, n) texts: what most pushed each row toward its prediction, strongest first, then blanks."""
        if not n:
            raise InputError("Ask for at least one reason.")
        batches, crowd = replace(self._batch(X), reasons=n).split(self.crowd_.rows_a_round), self.crowd_
        parts = [reasons_for(crowd, self._runner.hold_round(each), crowd.threshold, n) for each in batches]
        ranks = map(end_to_end, zip(*parts, strict=True))
        return np.column_stack([np.array([*each.names, ""], object)[each.codes] for each in ranks])

    def explain(self, X: Any) -> Explanation:
        """Explain the verdict on the one row of `X`."""
        batch = self._batch(X)
        if batch.rows != 1:
            raise InputError(f"An explanation is of one row, but X has {batch.rows:,}.")
        return explain(self.crowd_, self._runner.hold_round(batch), 0, "")

    @property
    def scores_(self) -> Scores:
        check_is_fitted(self)
        scores = training_report(fit_trust(self.crowd_, self._out_of_fold)).scores
        assert scores is not None
        return scores

    def save(self, path: str | PathLike[str], question: str | None = None) -> None:
        """Write a crowd file, which the `wocbots` command can serve. A `question` joins those that it has."""
        check_is_fitted(self)
        with Store.held(Path(path)) as whole:
            store = run_now(whole.to_train(read_question(question), self.crowd_.labels.target))
            run_now(store.install(self.crowd_, self._out_of_fold, self._runner.models))

    @classmethod
    def load(cls, path: str | PathLike[str], question: str | None = None) -> Self:
        crowd = (store := Store.at_rest(Path(path)).about(read_question(question))).crowd
        crowd.target.require_yes_or_no("CrowdClassifier")
        models, out_of_fold = run_now(store.models(crowd)), run_now(store.training_rows(crowd))
        if not models:
            raise InputError(
                f"The agents of {path} are with their parties. Use `wocbots.Client` to ask them."
            )
        settings = crowd.settings
        roles = [
            Role(each.columns, each.name, vars(each.policies) | vars(each.shape)) for each in crowd.agents
        ]
        loaded = cls(roles, settings.rules, settings.seed, vote=settings.vote, arena=settings.plan)
        loaded.epochs = settings.epochs or None
        loaded.crowd_, loaded._out_of_fold, loaded._runner = crowd, out_of_fold, LocalRunner(crowd, models)
        texts = [crowd.labels.negative, crowd.labels.positive]
        loaded.classes_ = np.sort(texts if crowd.schema.labels_are_text else label_values(crowd.labels))
        loaded._take_threshold_and_reasons()
        names = crowd.schema.inputs or [column.name for column in crowd.schema.columns]
        loaded.n_features_in_ = len(names)
        if any(names):
            loaded.feature_names_in_ = np.array(names, object)
        return loaded

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "crowd_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    @property
    def _positive(self) -> int:
        """The place in `classes_` of the crowd's positive label, which `wocbots fit` may have put first."""
        return int(str(self.classes_[1]) == self.crowd_.labels.positive)

    def _take_threshold_and_reasons(self) -> None:
        """Set these parameters from the crowd, in terms of `classes_[1]`, which another `fit` takes as positive."""
        threshold, words = self.crowd_.threshold, self.crowd_.wordings
        if not self._positive:
            threshold = 1 - threshold
            words = {name: Wording(each.negative, each.positive) for name, each in words.items()}
        self.threshold = None if threshold == 0.5 else threshold
        self.reasons = {name: each.given for name, each in words.items()} or None

    def _notes_on_parties(self) -> list[str]:
        parties = list(dict.fromkeys(agent.party for agent in self.crowd_.agents if agent.party))
        note = f"These verdicts lack {listed(parties)}, since a party keeps its own model. Ask with `wocbots.Client`."
        return [note] if parties else []

    def _frame(self, X: Any, fitting: bool) -> pd.DataFrame:
        if hasattr(X, "columns"):
            frame = text_headers(X)
            if fitting:
                validate_data(self, frame, skip_check_array=True)
            if frame.empty:
                raise InputError("X is empty.")
        elif not (fitting or self.crowd_.schema.inputs):
            raise InputError("This crowd knows its columns only by name, so X must be a data frame.")
        else:
            array = self._array(X, fitting)
            given = ("",) * array.shape[1] if fitting else self.crowd_.schema.inputs
            names = [name or f"x{place}" for place, name in enumerate(given)]
            frame = pd.DataFrame(array, columns=names).infer_objects()
        return frame

    def _array(self, X: Any, fitting: bool) -> Any:
        """Validate `X` as a dense array, since every cell becomes inputs of a network. Text is left to `parse`."""
        if issparse(X):
            check_cells(prod(X.shape), "The sparse matrix")
            X = X.toarray()
        if np.asarray(X).dtype.kind in "OSU":  # as objects, or a list's numbers and blanks would become text
            return validate_data(
                self, np.asarray(X, object), reset=fitting, dtype=None, ensure_all_finite=False
            )
        return validate_data(self, X, reset=fitting, dtype=np.float64, ensure_all_finite="allow-nan")

    def _with_kinds(self, frame: pd.DataFrame) -> pd.DataFrame:
        if not self.kinds:
            return frame
        kinds = dict(zip(_names_of(list(self.kinds), frame), self.kinds.values(), strict=True))
        require_kinds(kinds)
        stated = frame.copy(deep=False)
        stated.attrs["kinds"] = kinds
        return stated

    def _labelled(
        self, frame: pd.DataFrame, y: Any, sample_weight: Any, groups: Any, times: Any
    ) -> LabelledRows:
        """Set `classes_`, and return the rows that have any weight."""
        target, y = str(getattr(y, "name", None) or "target"), _two_labels(y)
        check_consistent_length(frame, y)
        self.classes_ = np.unique(y)
        weights = _check_sample_weight(sample_weight, y, ensure_non_negative=True)
        counted = weights * compute_sample_weight(self.class_weight, y) > 0
        sampling = _sampling(frame, groups, times)
        if sample_weight is not None:
            sampling = replace(sampling, weights=weights)
        no, yes = self.classes_
        labels, positive = Labels(target, str(no), str(yes)), y[counted] == yes
        return LabelledRows(frame[counted], labels, positive, sampling=sampling.take(counted))

    def _label_weights(self, rows: LabelledRows) -> tuple[float, float]:
        y, weights = self.classes_[rows.positive.astype(int)], rows.sampling.weights
        no, yes = compute_class_weight(self.class_weight, classes=self.classes_, y=y, sample_weight=weights)
        return no, yes

    def _batch(self, X: Any) -> Batch:
        check_is_fitted(self)
        frame = self._frame(X, fitting=False)
        return Batch(len(frame), (), parse(frame, self.crowd_.schema.columns))

    def _crowd_spec(self, frame: pd.DataFrame) -> CrowdSpec:
        traits = self.traits or {}
        if self.agents is None or isinstance(self.agents, int | np.integer):
            return CrowdSpec(count=None if self.agents is None else int(self.agents), traits=traits)
        if not len(self.agents):
            raise InputError(
                "`agents` is an empty list. Give each agent's columns, or None to have them shared out."
            )
        roles = [each if isinstance(each, Role) else Role(_names_of(each, frame)) for each in self.agents]
        return CrowdSpec(roles, traits=traits)

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))


def _names_of(columns: Sequence[str | int] | int, frame: pd.DataFrame) -> Sequence[str]:
    if isinstance(columns, str | int | np.integer):
        columns = [columns]
    positions = dict(enumerate(frame.columns))
    return [each if isinstance(each, str) else positions.get(each, str(each)) for each in columns]


def _sampling(frame: pd.DataFrame, groups: Any, times: Any) -> Sampling:
    columns, names = {}, []
    for name, given in (("groups", groups), ("times", times)):
        if isinstance(given, str):
            name = find_column(frame, given)
            columns[name] = frame[name].array
        elif given is not None:
            if np.shape(given) != (len(frame),):
                raise InputError(
                    f"`{name}` needs a value for each of the {len(frame):,} rows, or a column's name."
                )
            columns[name] = pd.Series(given).array
        names.append(None if given is None else name)
    return read_sampling(pd.DataFrame(columns), *names)


def _two_labels(y: Any) -> Any:
    if y is None:
        raise InputError("CrowdClassifier requires y to be passed, but the target y is None.")
    if isinstance(y, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        y = np.asarray(y)  # scikit-learn would turn pandas' nullable booleans and integers into floats
    y = column_or_1d(y, warn=True)
    if blank := int(pd.isna(y).sum()):
        raise InputError(f"Input y contains NaN: {blank:,} labels are blank. Drop those rows.")
    if y.dtype == object and infer_dtype(y) == "boolean":  # as pandas leaves them once blanks are dropped
        y = y.astype(bool)
    check_classification_targets(y)
    if (count := len(np.unique(y))) != 2:
        classes = "1 class" if count == 1 else f"{count} classes"
        raise InputError(f"Only binary classification is supported, and y has {classes}.")
    return y
