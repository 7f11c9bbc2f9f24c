"""The regime kernels, written slowly."""

import itertools

import numpy as np


def block_links(winners, blocks, gap):
    block, links = np.arange(len(winners)) * blocks // len(winners), np.zeros((blocks, blocks))
    for i, j in itertools.product(range(len(winners)), repeat=2):
        if block[i] - block[j] > gap:
            shared = winners[i][winners[i] == winners[j]]
            links[block[i], block[j]] += sum(1 / np.sum(winners == unit) for unit in shared)
    return links


def weakest_cut(links, gap, margin):
    size, links = len(links), links + links.T
    far = abs(np.subtract.outer(range(size), range(size))) > gap
    degree, pull = links.sum(axis=1), np.ones(size)
    for _ in range(4):
        pull = np.sqrt(pull * degree / (far @ pull))
    excess = links - far * np.outer(pull, pull)
    return min(
        range(margin, size - margin + 1),
        key=lambda cut: excess[:cut, cut:].sum() / (degree[:cut].sum() * degree[cut:].sum()),
    )


def crossing_ratio(links, cut):
    observed = expected = 0
    for lag in range(1, len(links)):
        values, firsts = np.diagonal(links, -lag), np.arange(len(links) - lag)
        crosses = (firsts < cut) & (firsts + lag >= cut)
        observed += values[crosses].sum() * np.mean(~crosses)
        expected += values[~crosses].sum() * np.mean(crosses)
    return observed / expected


def likeliest_path(scores, cost):
    """Tries every path through (step, regime) scores."""
    return max(
        itertools.product(range(scores.shape[1]), repeat=len(scores)),
        key=lambda path: (
            scores[range(len(path)), path].sum() - cost * np.count_nonzero(np.diff(path))
        ),
    )


def covering(truth, found):
    def segments(labels):
        runs = itertools.groupby(range(len(labels)), labels.__getitem__)
        return [set(rows) for _, rows in runs]

    best = (len(a) * max(len(a & b) / len(a | b) for b in segments(found)) for a in segments(truth))
    return sum(best) / len(truth)
