"""The weights of an agent's confidence."""

from wocbots.crowd.pooling.trust import ConfidenceWeights

__all__ = ["ConfidenceWeights"]
