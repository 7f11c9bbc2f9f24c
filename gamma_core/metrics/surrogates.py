"""Series that keep some properties of a signal and lose the rest, to test a measure against."""

import numpy as np
from numpy.typing import ArrayLike

from gamma_core.inputs import as_starts, as_values, channel_scale

Seed = int | np.random.Generator | None

_MAX_ITERATIONS = 100


def shuffled_surrogate(
    x: ArrayLike, seed: Seed = None, *, lengths: ArrayLike | None = None
) -> np.ndarray:
    """Each sequence's rows in random order, (time, channel): the same values, with no memory.

    Examples
    --------
    >>> from gamma_core import metrics
    >>> metrics.shuffled_surrogate([1, 2, 3, 4], seed=0).shape
    (4, 1)
    """
    rng = np.random.default_rng(seed)
    return np.concatenate([rng.permutation(part) for part in _sequences(x, lengths)])


def iaaft_surrogate(
    x: ArrayLike, seed: Seed = None, *, lengths: ArrayLike | None = None
) -> np.ndarray:
    """The same values and nearly the same spectra, (time, channel): only linear memory is kept.

    This is the iterated amplitude-adjusted Fourier transform, sequence by sequence. All channels
    turn by one phase at each frequency, which keeps their cross-spectra too.

    Examples
    --------
    >>> from gamma_core import datasets, metrics
    >>> x = datasets.rossler(200)
    >>> sorted(metrics.iaaft_surrogate(x, seed=0).flat) == sorted(x.flat)
    True
    """
    rng = np.random.default_rng(seed)
    return np.concatenate([_iaaft(part, rng) for part in _sequences(x, lengths)])


def _sequences(x: ArrayLike, lengths: ArrayLike | None) -> list[np.ndarray]:
    x = as_values(x)
    return np.split(x, as_starts(lengths, len(x))[1:-1])


def _iaaft(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    mean, scale, ordered = x.mean(axis=0), channel_scale(x), np.sort(x, axis=0)
    spectrum = np.fft.rfft((x - mean) / scale, axis=0)
    surrogate = rng.permutation(x)
    for _ in range(_MAX_ITERATIONS):
        current = np.fft.rfft((surrogate - mean) / scale, axis=0)
        turn = np.angle((current * spectrum.conj()).sum(axis=1, keepdims=True))
        filtered = np.fft.irfft(spectrum * np.exp(1j * turn), len(x), axis=0)
        previous, surrogate = surrogate, np.empty_like(x)
        np.put_along_axis(surrogate, filtered.argsort(axis=0), ordered, axis=0)
        if np.array_equal(surrogate, previous):
            break
    return surrogate
