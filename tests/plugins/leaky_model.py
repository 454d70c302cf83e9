"""A classifier whose first fit fails, with a cell value in the error."""

from sklearn.linear_model import LogisticRegression

failures = ["could not convert zq7marker"]


class Leaky(LogisticRegression):
    def fit(self, X, y):
        if failures:
            raise ValueError(failures.pop())
        return super().fit(X, y)
