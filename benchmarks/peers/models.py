"""The models that a crowd is set against, each with its library's defaults, on one thread."""

import warnings

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.harness.tables import Split
from wocbots.data.arrays import logit

warnings.simplefilter("ignore", ConvergenceWarning)  # the peers keep their defaults


def lightgbm() -> LGBMClassifier:
    return LGBMClassifier(n_jobs=1, verbose=-1)


def logistic() -> Pipeline:
    return _on_numbers(LogisticRegression())


def mlp() -> Pipeline:
    return _on_numbers(MLPClassifier(random_state=0))


def _on_numbers(model: object) -> Pipeline:
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer(
        (categories, make_column_selector(dtype_include="category")), remainder=numbers
    )
    return make_pipeline(encoder, model)


def imputed(split: Split, columns: list[str]) -> pd.DataFrame:
    """The test rows with these columns at their training median, or their commonest category."""
    test = split.test.copy()
    for name in columns:
        seen = split.train[name]
        test[name] = (
            pd.Series(seen.mode()[0], test.index, seen.dtype) if seen.dtype == "category" else seen.median()
        )
    return test


class OwnModels:
    """Each party's own LightGBM model, and the ways of combining them that need no pooling."""

    def __init__(self, split: Split) -> None:
        labels = split.train_labels
        unseen = np.array(
            [
                cross_val_predict(lightgbm(), split.train[each], labels, cv=3, method="predict_proba")[:, 1]
                for each in split.parties
            ]
        )
        self.opinions = np.array(
            [
                lightgbm().fit(split.train[each], labels).predict_proba(split.test[each])[:, 1]
                for each in split.parties
            ]
        )
        self.best = self.opinions[np.argmax([roc_auc_score(labels, each) for each in unseen])]
        self.stacked = (
            LogisticRegression().fit(logit(unseen).T, labels).predict_proba(logit(self.opinions).T)[:, 1]
        )
