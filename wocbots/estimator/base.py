"""What the classifier and the regressor share: reading `X`, training, asking, saving and loading."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from numbers import Integral
from os import PathLike
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from wocbots.casting import CrowdSpec, Role, plan_agents
from wocbots.crowd.answers import Batch, TrainingReport, read_question
from wocbots.crowd.arena.floor_plan import FloorPlan
from wocbots.crowd.crowd import Crowd, Settings
from wocbots.crowd.explain.effects import EffectsReport, crowd_effects
from wocbots.crowd.explain.explanation import Explanation, explain
from wocbots.crowd.explain.notes import listed, unseen_text, warn_of
from wocbots.crowd.explain.reasons import reasons_for
from wocbots.crowd.link import run_now
from wocbots.crowd.local_runner import LocalRunner
from wocbots.crowd.pushes import read_wordings
from wocbots.crowd.tally import Verdicts, joined, tally
from wocbots.data.cells import end_to_end
from wocbots.data.checks.drift import drift_notes
from wocbots.data.checks.leakage import leaking_columns
from wocbots.data.columns.constraints import DIRECTIONS, PROTECTED, stated_constraints
from wocbots.data.columns.parsing import parse
from wocbots.data.headers import match_column
from wocbots.data.labels.rows import LabelledRows
from wocbots.data.labels.sampling import Sampling, read_exposures
from wocbots.data.labels.typed import text_headers
from wocbots.data.limits import check_cells
from wocbots.errors import InputError
from wocbots.estimator import arguments
from wocbots.learners.networks.local_trainer import local_trainer
from wocbots.reports.training import leakage_text
from wocbots.store.location import locate
from wocbots.store.store import Store
from wocbots.targets.measures import Measures
from wocbots.targets.registry import target_for
from wocbots.training.fitting import fit_crowd, require_trainable
from wocbots.training.pipeline import fit_trust
from wocbots.training.scores import training_report

Wordings = Mapping[str, str | Mapping[str, str]]


class CrowdEstimator(BaseEstimator, ABC):  # type: ignore[misc]
    """A crowd that is trained on one table. A subclass reads the labels, and puts the verdicts in their terms."""

    _parameter_constraints: ClassVar = {
        "agents": [Integral, "array-like", None],
        "epochs": [Integral, None],
        "monotonic": [Mapping, None],
        "protected": [str, "array-like", None],
    }

    agents: arguments.Agents
    random_state: int | np.random.RandomState | None
    epochs: int | None
    traits: Mapping[str, Any] | None
    arena: FloorPlan | None
    kinds: Mapping[str | int, str] | None
    device: str
    reasons: Wordings | None
    monotonic: Mapping[str | int, str] | None
    protected: Sequence[str | int] | None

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
        return explain(self.crowd_, self._runner.hold_round(batch), 0, "", table=batch.table)

    def effects(self) -> EffectsReport:
        """Return each column's importance, and how the prediction changes along it."""
        check_is_fitted(self)
        return crowd_effects(self.crowd_, self._runner.models)

    @property
    def measures_(self) -> Measures:
        measures = self._report().measures
        assert measures is not None
        return measures

    def save(self, path: str | PathLike[str], question: str | None = None) -> None:
        """Write a crowd file, which the `wocbots` command can serve. A `question` joins those that it has."""
        check_is_fitted(self)
        with Store.held(locate(path)) as whole:
            store = run_now(whole.to_train(read_question(question), self.crowd_.labels.target))
            run_now(store.install(self.crowd_, self._out_of_fold, self._runner.models))

    @classmethod
    def load(cls, path: str | PathLike[str], question: str | None = None) -> Self:
        """Read a crowd file's first question, or the one that is named. Its verdicts lack any parties' opinions."""
        crowd = (store := Store.at_rest(locate(path)).about(read_question(question))).crowd
        loaded = cls._like(crowd)
        models, out_of_fold = run_now(store.models(crowd)), run_now(store.training_rows(crowd))
        if not models:
            raise InputError(
                f"The agents of {path} are with their parties. Use `wocbots.Client` to ask them."
            )
        loaded.agents = [
            Role(each.columns, each.name, vars(each.policies) | vars(each.shape)) for each in crowd.agents
        ]
        protected = [name for name, rule in crowd.schema.constraints.items() if rule == PROTECTED]
        loaded.protected, settings = protected or None, crowd.settings
        loaded.random_state, loaded.arena = settings.seed, settings.plan
        loaded.epochs = settings.epochs or None
        loaded.crowd_, loaded._out_of_fold, loaded._runner = crowd, out_of_fold, LocalRunner(crowd, models)
        names = crowd.schema.inputs or [column.name for column in crowd.schema.columns]
        loaded.n_features_in_ = len(names)
        if any(names):
            loaded.feature_names_in_ = np.array(names, object)
        return loaded

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "crowd_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    @classmethod
    @abstractmethod
    def _like(cls, crowd: Crowd) -> Self:
        """Return an estimator with the subclass's own parameters set as this crowd has them."""

    @abstractmethod
    def _labelled(self, frame: pd.DataFrame, target: str, y: Any, sampling: Sampling) -> LabelledRows:
        """Return the rows with their labels, which are neither blank nor yet checked."""

    def _settings(self) -> Settings:
        return Settings(seed=self._seed(), epochs=int(self.epochs or 0), plan=self.arena)

    def _label_weights(self, rows: LabelledRows) -> Sequence[float]:
        return ()

    def _threshold(self, rows: LabelledRows) -> float | None:
        return None

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, times: Any, exposure: Any = None) -> Self:
        self.__dict__.pop("crowd_", None)  # if this fails, the old crowd must not answer with the new labels
        self._validate_params()
        frame = arguments.with_kinds(self._frame(X, fitting=True), self.kinds)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        target, y = str(getattr(y, "name", None) or "target"), arguments.filled_labels(y)
        check_consistent_length(frame, y)
        sampling = arguments.sampling_from(frame, groups, times, exposure)
        if sample_weight is not None:
            weights = _check_sample_weight(sample_weight, y, ensure_non_negative=True)
            sampling = replace(sampling, weights=weights)
        rows = self._labelled(frame, target, y, sampling)
        if rows.sampling.weights is not None:
            rows = rows.take(rows.sampling.weights > 0)
        require_trainable(rows)
        settings, threshold = self._settings(), self._threshold(rows) or 0.5
        wordings = read_wordings(self.reasons, frame.columns.tolist(), "`reasons`") if self.reasons else {}
        is_array = not hasattr(X, "columns")
        named = [each for each in (groups, times, sampling.exposure_column) if isinstance(each, str) and each]
        reserved = [header for each in named if (header := match_column(frame, each))]
        chosen = plan_agents(rows.frame, self._crowd_spec(frame), reserved, settings.seed, keep_all=is_array)
        for name, reason in chosen.left_out.items():
            warnings.warn(f'Column "{name}" is left out: {reason}.', stacklevel=3)
        sides = target_for(rows.labels).sides(rows.values)
        for name in leaking_columns(parse(rows.frame, chosen.columns), sides):
            warnings.warn(leakage_text(name), stacklevel=3)
        trainer, label_weights = local_trainer(self.device), self._label_weights(rows)
        fitted = fit_crowd(rows, chosen, settings, trainer, label_weights=label_weights)
        for note in fitted.notes:
            warnings.warn(note, stacklevel=3)
        inputs = ("",) * self.n_features_in_ if is_array else tuple(frame.columns)  # an array names none
        crowd = replace(fitted.trained.crowd, threshold=threshold)
        are_text = bool(rows.labels.names) and isinstance(y[0], str)
        self.crowd_ = crowd.with_schema(inputs=inputs, labels_are_text=are_text, wordings=wordings)
        self._out_of_fold, self._runner = fitted.trained.out_of_fold, LocalRunner(self.crowd_, fitted.models)
        return self

    def _verdicts(self, whole: Batch, otherwise: str) -> Verdicts:
        """Return the verdicts, and warn of their notes. `otherwise` says what a row with no verdict is given."""
        crowd, batches = self.crowd_, whole.split(self.crowd_.rows_a_round)
        parts = [tally(crowd, self._runner.hold_round(each), each.table).verdicts for each in batches]
        verdicts = joined(parts)
        undecided = np.isnan(verdicts.probability)
        if undecided.any():
            why = verdicts.absent.names[verdicts.absent.codes[undecided][0]]
            rows = f"{undecided.sum():,} rows"
            warnings.warn(f"{rows} have no verdict and get {otherwise}. Absent: {why[:200]}", stacklevel=3)
        drift = drift_notes(crowd.schema.profiles, whole.table, whole.rows).values()
        unseen = (unseen_text(*each) for each in verdicts.unseen.items())
        warn_of([*self._notes_on_parties(), *verdicts.notes.values(), *drift, *unseen], stacklevel=3)
        return verdicts

    def _report(self) -> TrainingReport:
        check_is_fitted(self)
        return training_report(fit_trust(self.crowd_, self._out_of_fold))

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
            X = np.asarray(X, object)
            return validate_data(self, X, reset=fitting, dtype=None, ensure_all_finite=False)
        return validate_data(self, X, reset=fitting, dtype=np.float64, ensure_all_finite="allow-nan")

    def _batch(self, X: Any, exposure: Any = None) -> Batch:
        check_is_fitted(self)
        frame, name = self._frame(X, fitting=False), self.crowd_.labels.exposure
        table = dict(parse(frame, self.crowd_.schema.columns))
        if exposure is not None and not name:
            raise InputError("This crowd was trained with no exposure, so it takes none. Give one to `fit`.")
        if exposure is not None or (name and match_column(frame, name)):
            header, cells = arguments.column_for(frame, "exposure", name if exposure is None else exposure)
            table[name] = read_exposures(pd.DataFrame({header: cells}), header)
        return Batch(len(frame), (), table)

    def _crowd_spec(self, frame: pd.DataFrame) -> CrowdSpec:
        protected = () if self.protected is None else arguments.names_of(self.protected, frame)
        constraints = stated_constraints(arguments.by_name(self.monotonic or {}, frame), protected)
        return replace(
            arguments.spec_for(self.agents, frame), traits=self.traits or {}, constraints=constraints
        )

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))


def directions_in(crowd: Crowd, sign: int = 1) -> dict[str | int, str] | None:
    """Return the crowd's constraints as the parameter `monotonic`. A `sign` of -1 turns each direction round."""
    names = {sign * direction: name for name, direction in DIRECTIONS.items()}
    return {
        name: names[DIRECTIONS[rule]] for name, rule in crowd.schema.constraints.items() if rule in DIRECTIONS
    } or None
