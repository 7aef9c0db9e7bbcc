"""Ways to see, from outside, what the package read."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

import dca_surv as dca


class Witness(ClassifierMixin, BaseEstimator):
    """A classifier that shows `tell` what it was fitted to and what it is asked about."""

    def __init__(self, tell=None):
        self.tell = tell

    def fit(self, X, y):
        self.classes_, self.training_, self.risk_ = np.unique(y), X.copy(), np.mean(y)
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.array(X.columns, object)
        return self

    def predict_proba(self, X):
        self.tell(self.training_, X.copy())
        return np.tile([1 - self.risk_, self.risk_], (len(X), 1))


def folds_of(data, columns, **options):
    """The training and the held-out predictors of each fold of `cross_fit`."""
    folds = []
    witness = Witness(lambda *both: folds.append(both))
    dca.cross_fit(data, {"m": (witness, columns)}, **options)
    return folds


def plain(values):
    return [None if pd.isna(value) else value for value in values.tolist()]


def predictors(source, *names):
    """The columns as a fitted model gets them, as lists with None for a missing value."""
    blocks = []
    witness = Witness(lambda _, block: blocks.append(block))
    dca.predict_risk(witness.fit(pd.DataFrame(columns=list(names)), [0, 1]), source)
    return {name: plain(column) for name, column in pd.concat(blocks).items()}


def risks(source, name):
    """A column that must be numbers from 0 to 1."""
    return plain(dca.two_stage(source, first=name, second=name, between=(0, 1))["two_stage"])


def scores(source, name, ids):
    """A column that must be numbers, for each of `ids` in the source's column `id`."""
    cohort = dca.build_cohort(
        {"id": ids, "entry": [50] * len(ids), "onset": [55] * len(ids)},
        id="id",
        baseline="entry",
        event="onset",
        end_of_follow_up=60,
        scores=source,
        score_names={"score": name},
    )
    return plain(cohort.data.set_index("id")["score"].reindex(ids))


def group_sizes(source, by="g"):
    """The groups of a source with the columns `risk` and `event`."""
    curve = dca.decision_curve(source, "risk", "event", by=by, thresholds=0.2, missing="drop")
    return curve.counts().set_index("group")["n"].to_dict()
