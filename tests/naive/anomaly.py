"""The anomaly detector's loops, one window at a time."""

import numpy as np


def nearest_unit(window, units, usual_variance):
    """The least squared distance over the known taps, the number of those, and the unit."""
    known = np.isfinite(window)
    if not known.any():
        return 0, 0, 0
    taps, doubt = window[known] - window[known].mean(), 0
    if usual_variance:
        taps = taps / (taps.var() / usual_variance + 0.01) ** 0.25
        doubt = (1 - known.mean()) ** 2 * (taps**2).sum()
    shapes = units[:, known] - units[:, known].mean(axis=1, keepdims=True)
    squares = ((taps - shapes) ** 2).sum(axis=1)
    return max(squares.min() - doubt, 0), known.sum(), squares.argmin()


def farthest_points(points, count):
    chosen = [0]
    while len(chosen) < count:
        gaps = [min(np.linalg.norm(point - points[c]) for c in chosen) for point in points]
        chosen.append(int(np.argmax(gaps)))
    return chosen


def conditional_error(values, mean, covariance):
    """How far the first value is from its estimate by the known others, in spreads."""
    others = np.flatnonzero(np.isfinite(values))[1:]
    weights = np.linalg.solve(covariance[np.ix_(others, others)], covariance[others, 0])
    estimate = mean[0] + weights @ (values - mean)[others]
    return (values[0] - estimate) / np.sqrt(covariance[0, 0] - weights @ covariance[others, 0])
