"""Comparing forecasts by their errors, which have the shape (target, row, lead)."""

import numpy as np

from gamma_core.inputs import Floats

TINY = 1e-12  # an error this small, in standard deviations, is none
_LUCK = 4  # the gain that chance can give, for each independent sample's share of the data


def rms(errors: Floats) -> Floats:
    """The root mean square over rows, as (target, 1, lead), and never zero."""
    squares = np.einsum("trl,trl->tl", errors, errors)[:, None]
    return np.sqrt(squares / errors.shape[1]) + TINY


def mean_error(errors: Floats) -> float:
    """The RMS error at each lead, averaged over the leads."""
    return float(np.sqrt((rms(errors) ** 2).mean(axis=0)).mean())


def confidence(simple: Floats, better: Floats, n_rows: int) -> Floats:
    """From 0 to 1 for each target, how surely `better` beats `simple` by more than luck.

    The errors are a sample from `n_rows` consecutive rows. Errors that last over many leads also
    last over many rows, which leaves fewer independent samples.
    """
    _, checked, horizon = better.shape
    scaled = better / rms(better)
    correlations = scaled.transpose(0, 2, 1) @ scaled / checked
    lasting = ((correlations**2).sum(axis=(1, 2)) / horizon).clip(1)
    luck = _LUCK * lasting * (1 / n_rows + 1 / (checked * horizon))
    gain = 2 * np.log(rms(simple).mean(axis=(1, 2)) / rms(better).mean(axis=(1, 2)))
    return (gain / luck - 1).clip(0, 1)
