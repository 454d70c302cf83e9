"""Models from elsewhere as an agent's first opinion: a scikit-learn classifier, or probabilities in a file."""

import logging
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from wocbots.crowd.agent import ExternalModel
from wocbots.data.arrays import Bools, Floats, logit
from wocbots.data.cells import Categories, Table
from wocbots.errors import InputError, StateError
from wocbots.learners.networks.job import Job

log = logging.getLogger(__name__)

MARGIN = 1e-3  # a model's 0 or 1 is not taken as certainty


@dataclass(frozen=True)
class ProbabilityColumn:
    """The agent's one column is its probability of the positive label."""

    def by_fold(self, table: Table, inputs: Floats) -> Floats:
        (cells,) = table.values()
        assert not isinstance(cells, Categories)
        return logit(cells, MARGIN)[None]


@dataclass(frozen=True)
class SklearnModel:
    """A fitted copy of a classifier for each fold. They read the encoded inputs, which have no blanks or text."""

    copies: list[Any]

    def by_fold(self, table: Table, inputs: Floats) -> Floats:
        return np.array([_log_odds(copy, inputs.astype(np.float32)) for copy in self.copies])


def read_probabilities(job: Job) -> ProbabilityColumn:
    job.target.require_yes_or_no("A node with --probability")
    return ProbabilityColumn()


def find_classifier(name: str) -> Any:
    """Return the classifier that `module:attribute` is, or that calling it gives. The module may be in this folder."""
    from sklearn.base import is_classifier

    sys.path.append(str(Path.cwd()))
    try:
        found = resolve_name(name)
        classifier = found() if callable(found) else found
        if is_classifier(classifier):
            return classifier
    except (AttributeError, ImportError, TypeError, ValueError) as error:
        raise InputError(f'Can\'t load the model "{name}": {error}. Write it as module:name.') from error
    raise InputError(f'"{name}" is not a scikit-learn classifier.')


def fit_sklearn(classifier: Any, job: Job) -> SklearnModel:
    """Fit a copy for each fold. A classifier that takes no weights learns without them; the pool still has them."""
    from sklearn.base import clone
    from sklearn.utils.validation import has_fit_parameter

    job.target.require_yes_or_no("A node with --model")
    labels, weights = job.labels.astype(int), job.weights[0]
    weighs = not np.isin(weights, (0, 1)).all() and has_fit_parameter(classifier, "sample_weight")

    def fit(rows: Bools) -> Any:
        extra = {"sample_weight": weights[rows]} if weighs else {}
        return clone(classifier).fit(job.inputs[rows], labels[rows], **extra)

    return SklearnModel([fit((job.folds != fold) & (weights > 0)) for fold in range(job.copies)])


def pack_external(external: ExternalModel) -> bytes:
    if isinstance(external, SklearnModel):
        import skops.io

        return skops.io.dumps(external.copies)
    return b""


def unpack_external(packed: bytes) -> ExternalModel:
    """Load a model, from a party's own model file only: this builds objects of whatever types the bytes name."""
    if not packed:
        return ProbabilityColumn()
    import sklearn
    import skops.io

    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            copies = skops.io.loads(packed, trusted=skops.io.get_untrusted_types(data=packed))
            if saved_by := _saved_by(caught):
                _try_out(copies[0])
                log.warning("model is from another scikit-learn", extra={"saved_by": saved_by})
        except Exception as error:  # which one depends on what has changed in the library
            other = (
                f"scikit-learn {saved_by}" if (saved_by := _saved_by(caught)) else "what it was trained with"
            )
            raise StateError(
                f"Its --model can't be run with scikit-learn {sklearn.__version__} and what else is installed now. "
                f"Install {other}, or train again with --all."
            ) from error
    return SklearnModel(copies)


def _saved_by(caught: list[warnings.WarningMessage]) -> str:
    """Return the version that scikit-learn warned of, if it did."""
    return max((getattr(each.message, "original_sklearn_version", "") for each in caught), default="")


def _try_out(classifier: Any) -> None:
    """Predict one row, since a model from another version may load and yet lack an attribute that this needs."""
    if hasattr(classifier, "n_features_in_"):
        _log_odds(classifier, np.zeros((1, classifier.n_features_in_), np.float32))


def _log_odds(classifier: Any, inputs: Floats) -> Floats:
    if hasattr(classifier, "predict_proba"):
        return logit(classifier.predict_proba(inputs)[:, 1], MARGIN)
    if hasattr(classifier, "decision_function"):
        return classifier.decision_function(inputs)
    return 2.0 * classifier.predict(inputs) - 1
