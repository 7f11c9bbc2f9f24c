"""Comparing forecasts by their errors, which have the shape (target, row, lead)."""

import numpy as np

from gamma_core.arrays import Floats

TINY = 1e-12  # an error this small, in standard deviations, is none
_BLOCKS = 16


def rms(errors: Floats) -> Floats:
    """The root mean square over rows, as (target, 1, lead), and never zero."""
    squares = np.einsum("trl,trl->tl", errors, errors)[:, None]
    return np.sqrt(squares / errors.shape[1]) + TINY


def mean_error(errors: Floats) -> float:
    """The RMS error at each lead, averaged over the leads."""
    return float(np.sqrt((rms(errors) ** 2).mean(axis=0)).mean())


def gain(simple: Floats, better: Floats) -> Floats:
    """For each target, the logarithm of the ratio of the squared errors."""
    return 2 * np.log(rms(simple).mean(axis=(1, 2)) / rms(better).mean(axis=(1, 2)))


def independent_samples(errors: Floats, n_rows: int) -> Floats:
    """For each target, how many there are among these errors, drawn from `n_rows` consecutive rows.

    Errors that last over many leads also last over many rows.
    """
    _, checked, horizon = errors.shape
    scaled = errors / rms(errors)
    correlations = scaled.transpose(0, 2, 1) @ scaled / checked
    lasting = ((correlations**2).sum(axis=(1, 2)) / horizon).clip(1)
    return 1 / (lasting * (1 / n_rows + 1 / (checked * horizon)))


def consistency(simple: Floats, better: Floats) -> Floats:
    """For each target, the t statistic of the gain over blocks of time. One event gives about 1."""
    saved = ((simple**2 - better**2) / rms(simple)).mean(axis=2)
    blocks = np.array_split(saved, min(_BLOCKS, saved.shape[1]), axis=1)
    means = np.array([block.mean(axis=1) for block in blocks])
    return means.mean(axis=0) * np.sqrt(len(means)) / (means.std(axis=0) + TINY)


def ramp(value: Floats, start: float, end: float) -> Floats:
    """0 up to `start`, and 1 from `end`."""
    return ((value - start) / (end - start)).clip(0, 1)
