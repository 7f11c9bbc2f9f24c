"""Gamma memory, one equation at a time in float64."""

import numpy as np


def stage_weights(order):
    first = np.full(order + 1, 0.5 / order) if order else np.ones(1)
    first[0] = 0.5 if order else 1
    second = order + 1.0 - np.arange(order + 1)
    return first, second / second.sum()


def query(sample, previous, beta):
    return np.vstack([sample, beta * previous[1:] + (1 - beta) * previous[:-1]])


def distances(taps, units, alpha):
    return ((taps - units) ** 2).sum(axis=2) @ alpha


def sequence_starts(lengths):
    return set(np.cumsum([0, *lengths]).tolist())


def train(x, init, beta, epochs, shape=None, lengths=(), first_width=None):
    """A SOM of the given shape, or a neural gas."""
    units, order = init.astype(float), init.shape[1] - 1
    first_width = first_width or 0.1 * len(units)
    for alpha, first_rate in zip(stage_weights(order), (0.3, 0.001), strict=True):
        for step in range(epochs * len(x)):
            n, progress = step % len(x), step / (epochs * len(x))
            if n in sequence_starts(lengths):
                previous = np.tile(x.mean(axis=0), (order + 1, 1))
            taps = query(x[n], previous, beta)
            ranking = np.argsort(distances(taps, units, alpha), kind="stable")
            if shape:
                places = np.array(list(np.ndindex(*shape)))
                remoteness = abs(places - places[ranking[0]]).sum(axis=1)
            else:
                remoteness = np.argsort(ranking)
            pull = np.exp(-remoteness / (first_width * (0.01 / first_width) ** progress))
            rates = np.array([first_rate] + [0.3] * order)
            rates *= (0.001 / rates) ** progress
            units += pull[:, None, None] * rates[:, None] * (taps - units)
            previous = units[ranking[0]]
    return units


def encode(x, units, beta, mean, lengths=()):
    """Winners, runners-up, the winners' distances and the queries, with the winner's context."""
    alpha, rows = stage_weights(units.shape[1] - 1)[1], []
    for n, sample in enumerate(x):
        if n in sequence_starts(lengths):
            previous = np.tile(mean, (units.shape[1], 1))
        taps = query(sample, previous, beta)
        d = distances(taps, units, alpha)
        winner, second = np.argsort(d, kind="stable")[:2]
        rows.append((winner, second, d[winner], taps.ravel()))
        previous = units[winner]
    return [np.array(column) for column in zip(*rows, strict=True)]


def gamma_filter(x, order, beta, mean):
    taps, rows = np.tile(mean, (order + 1, 1)), []
    for sample in x:
        taps = query(sample, taps, beta)
        rows.append(taps.ravel())
    return np.array(rows)


def trailing_mean(x, window):
    return np.array([x[max(0, n + 1 - window) : n + 1].mean(axis=0) for n in range(len(x))])


def forecast_surprise(level, mean, spread, stride, warm_up, cold_spread):
    """`mean` and `spread` are each row's forecasts, (time, lead, channel)."""
    scores, spread = np.zeros(len(level)), spread.copy()
    spread[:warm_up] = cold_spread
    for n in range(len(level)):
        origins = [(n - (lead + 1) * stride, lead) for lead in range(mean.shape[1])]
        errors = [(level[n] - mean[at]) / spread[at] for at in origins if at[0] >= 0]
        scores[n] = np.sqrt(np.mean(np.square(errors))) if errors else 0
    return scores


def stalls(column):
    rows = [0]
    for before, now in zip(column[:-1], column[1:], strict=True):  # noqa: RUF007
        rows.append(rows[-1] + 1 if now == before else 0)
    return np.array(rows)
