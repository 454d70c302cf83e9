"""The crowd as a scikit-learn classifier or regressor."""

from wocbots.estimator.classifier import CrowdClassifier
from wocbots.estimator.regressor import CrowdRegressor

__all__ = ["CrowdClassifier", "CrowdRegressor"]
