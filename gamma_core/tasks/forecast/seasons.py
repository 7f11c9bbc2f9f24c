"""Finding seasons: the lags at which a signal comes back closest to itself."""

import numpy as np
from scipy import fft

from gamma_core.inputs import Floats
from gamma_core.tasks.forecast.history import History

LONGEST_SEASON = 4096
_FEWEST_CYCLES = 2.5
_MOST_ROWS, _MOST_CHANNELS = 100_000, 32


def find_seasons(history: History) -> tuple[int, ...]:
    """The clearest season first, then any shorter one, and any longer one made of whole cycles.

    Hourly loads give (24, 168) or (168, 24). A signal with no season gives ().
    """
    values = history.values[:_MOST_CHANNELS, -_MOST_ROWS:]
    longest = min(int(history.typical_length() / _FEWEST_CYCLES), LONGEST_SEASON)
    if longest < 2:
        return ()
    distances, rows = _variogram(values, longest + 2), values.shape[1]
    if not (clearest := _deepest_dip(distances, rows)):
        return ()
    shorter = _deepest_dip(distances[: clearest // 3 + 2], rows)
    longer = clearest * _deepest_dip(distances[::clearest], rows)
    return tuple(season for season in (clearest, shorter, longer) if season)


def _variogram(values: Floats, lags: int) -> Floats:
    """The mean squared difference between rows 0 .. `lags` − 1 apart, once a line is removed."""
    rows = values.shape[1]
    time = np.linspace(-1, 1, rows)
    values = values - values.mean(1, keepdims=True) - np.outer(values @ time / (time @ time), time)
    size = fft.next_fast_len(rows + lags, real=True)
    products = fft.irfft((abs(fft.rfft(values, size)) ** 2).sum(0), size)[:lags]
    squares, lag = np.append(0, (values**2).sum(0).cumsum()), np.arange(lags)
    return (squares[rows - lag] + squares[rows] - squares[lag] - 2 * products) / (rows - lag)


def _deepest_dip(distances: Floats, rows: int) -> int:
    """The lag of the minimum that lies deepest under the peak before it, or 0 if none is clear."""
    # The floor makes near-exact repeats equal, so that the first of them wins.
    distances = np.log(distances.clip(0) + 0.02 * distances.max() + 1e-12)
    inner = distances[1:-1]
    lags = 1 + np.flatnonzero((inner < distances[:-2]) & (inner <= distances[2:]))
    peaks = np.array([distances[lag // 2 : lag].max() for lag in lags])
    # A random walk dips by about this much by chance.
    depths = peaks - distances[lags] - 2.5 * np.sqrt(lags / rows)
    return int(lags[depths.argmax()]) if (depths > 0).any() else 0
