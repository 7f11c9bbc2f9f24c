"""A plugin: the chaotic flows of the dysts package (Gilpin 2021), a rival model, and a measure."""

import numpy as np
from dysts import flows
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin

import gamma_core as gc

TRANSIENT = 300  # samples


@gc.register_generator("dysts")
def flow(length, seed, system="Lorenz", samples_per_period=30):
    """A flow's first variable, and its whole state."""
    equations = getattr(flows, system)()
    equations.ic = equations.ic * (1 + 0.001 * seed)
    states = equations.make_trajectory(
        TRANSIENT + length, pts_per_period=samples_per_period, method="LSODA", rtol=1e-8, atol=1e-8
    )[TRANSIENT:]
    return states[:, 0], (states - states.mean(axis=0)) / states.std(axis=0)


@gc.register_model("kmeans")
class DelayKMeans(BaseEstimator):
    """k-means on the present sample and the `order` before it, `delay` rows apart."""

    def __init__(self, n_units=100, order=0, delay=1, random_state=None):
        self.n_units = n_units
        self.order = order
        self.delay = delay
        self.random_state = random_state

    def fit(self, X):
        self.centres_ = (
            KMeans(self.n_units, random_state=self.random_state).fit(self._taps(X)).cluster_centers_
        )
        return self

    def predict(self, X):
        return pairwise_distances_argmin(self._taps(X), self.centres_)

    def _taps(self, X):
        return gc.metrics.delay_embedding(X, self.delay, self.order + 1)


@gc.register_measure(
    "entropy", long_name="entropy of the winners", units="bits", higher_is_better=True
)
def entropy(cell):
    """How evenly the units are used on new data."""
    shares = np.unique(cell.winners("test"), return_counts=True)[1] / len(cell.x("test"))
    return -(shares * np.log2(shares)).sum()
