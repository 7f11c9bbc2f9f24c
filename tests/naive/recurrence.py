"""Recurrence analysis with the whole distance matrix."""

from collections import Counter
from itertools import groupby

import numpy as np


def plot(states, rate, theiler, lengths, threshold=None):
    """The threshold, the boolean plot and the number of pairs that count."""
    states = np.asarray(states, float).reshape(len(states), -1)
    distance = np.sqrt(sum((column[:, None] - column) ** 2 for column in states.T))
    time, sequence = np.arange(len(states)), np.repeat(range(len(lengths)), lengths)
    counted = (abs(time[:, None] - time) >= theiler) | (sequence[:, None] != sequence)
    if threshold is None:
        ordered = np.sort(distance[counted])
        threshold = ordered[np.arange(1, len(ordered) + 1) / len(ordered) >= rate][0]
    return threshold, (distance <= threshold) & counted, counted.sum()


def lines(matrix, lengths):
    """How many diagonal and vertical lines there are of each length."""
    diagonal, vertical = Counter(), Counter()
    cuts = np.cumsum(lengths)[:-1]
    for rows in np.split(matrix, cuts):
        for block in np.split(rows, cuts, axis=1):
            for offset in range(-block.shape[0], block.shape[1]):
                diagonal.update(_runs(block.diagonal(offset)))
            for column in block.T:
                vertical.update(_runs(column))
    return diagonal, vertical


def _runs(flags):
    return [len(list(run)) for flag, run in groupby(flags.tolist()) if flag]
