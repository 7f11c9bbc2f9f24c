"""Finding seasons: the lags at which a signal comes back closest to itself."""

import numpy as np
from scipy import fft
from scipy.signal import find_peaks

from gamma_core.arrays import Floats
from gamma_core.tasks.history import History

LONGEST_SEASON = 4096
_FEWEST_CYCLES = 2.5
_MOST_CYCLES = 12  # of the clearest season in a longer one
_MOST_ROWS, _MOST_CHANNELS = 100_000, 32


def find_seasons(history: History) -> tuple[int, ...]:
    """The clearest season first, then any shorter one, and any longer one made of whole cycles.

    Hourly loads give (24, 168) or (168, 24). A signal with no season gives ().
    """
    values = history.values[:_MOST_CHANNELS, -_MOST_ROWS:]
    longest = min(int(history.typical_length() / _FEWEST_CYCLES), LONGEST_SEASON)
    if longest < 2:
        return ()
    distances, rows = (
        _variogram(values, min(2 * longest, values.shape[1] // 2) + 2),
        values.shape[1],
    )
    if not (clearest := _deepest_dip(distances[:, : longest + 2], rows)):
        return ()
    clearest = _sharpened(clearest, distances)
    shorter = _deepest_dip(distances[:, : clearest // 3 + 2], rows)
    cycles = distances[:, : longest + clearest + 1 : clearest][:, : _MOST_CYCLES + 2]
    count = _deepest_dip(cycles, 4 * rows / clearest)
    longer = clearest * count if count > 2 else 0
    return tuple(season for season in (clearest, shorter, longer) if season)


def _variogram(values: Floats, lags: int) -> Floats:
    """(channel, lag): the mean squared difference between rows, once a line is removed."""
    rows = values.shape[1]
    time = np.linspace(-1, 1, rows)
    values = values - values.mean(1, keepdims=True) - np.outer(values @ time / (time @ time), time)
    size = fft.next_fast_len(rows + lags, real=True)
    products = fft.irfft(abs(fft.rfft(values, size)) ** 2, size)[:, :lags]
    squares, lag = np.pad((values**2).cumsum(axis=1), ((0, 0), (1, 0))), np.arange(lags)
    sums = squares[:, rows - lag] + squares[:, -1:] - squares[:, lag] - 2 * products
    return sums.clip(0) / (rows - lag)


def _deepest_dip(distances: Floats, rows: float) -> int:
    """The lag at which distances lie deepest under their highest so far, or 0 if none is clear."""
    peaks = np.maximum.accumulate(distances, axis=1) + 1e-12
    # The floor makes near-exact repeats equal, so that the first of them wins.
    depths = -np.log(distances / peaks + 0.02)
    # A random walk dips by about this much by chance.
    chance = 2.5 * np.sqrt(np.arange(depths.shape[1]) / rows)
    lags = find_peaks(depths.sum(axis=0))[0]
    clear = (depths - chance).clip(0).sum(axis=0)[lags]
    return int(lags[clear.argmax()]) if clear.any() else 0


def _sharpened(season: int, distances: Floats) -> int:
    """The nearby lag whose multiples repeat best. Drift and noise shift a single dip."""
    near = np.arange(season - season // 12, season + season // 12 + 1)
    near = near[near < distances.shape[1]]
    multiples = np.arange(1, min(4, (distances.shape[1] - 1) // near[-1]) + 1)
    return int(near[distances[:, np.outer(near, multiples)].sum(axis=(0, 2)).argmin()])
