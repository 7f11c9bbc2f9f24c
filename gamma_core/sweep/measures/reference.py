"""The stretch of training data whose recurrence is measured, and the state to compare it with."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gamma_core.datasets.dataset import Dataset
from gamma_core.inputs import channel_scale, positions
from gamma_core.metrics.embedding import Embedding, choose_embedding, delay_embedding
from gamma_core.sweep.measures.settings import MeasureSettings


class Reference(NamedTuple):
    rows: np.ndarray
    """The window's rows in the training part."""
    lengths: np.ndarray
    states: np.ndarray
    """At those rows, the generator's true state or else a delay embedding."""
    embedding: Embedding | None
    scale: np.ndarray
    """What standardises each channel: 1 if there is only one."""


def window(lengths: np.ndarray, stride: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The first `size` of every `stride`-th row of each sequence, and their sequences' lengths."""
    position = positions(lengths, lengths.sum())
    rows = np.flatnonzero(position % stride == 0)[:size]
    return rows, np.diff(np.flatnonzero(position[rows] == 0), append=len(rows))


@lru_cache(maxsize=64)
def reference(dataset: Dataset, replicate: int, settings: MeasureSettings) -> Reference:
    train = dataset.part("train", replicate)
    rows, lengths = window(train.lengths, settings.stride or 1, settings.recurrence_window)
    scale = pooling_scale(train.values)
    if train.state is not None:
        return Reference(rows, lengths, train.state[rows], None, scale)
    x = train.values[rows] / scale
    delay, dimension = settings.embedding_delay, settings.embedding_dimension
    if delay is None or dimension is None:
        found = choose_embedding(x, delay=delay, lengths=lengths)
        delay, dimension = found.delay, dimension or found.dimension
    states = delay_embedding(x, delay, dimension, lengths=lengths)
    return Reference(rows, lengths, states, Embedding(delay, dimension), scale)


def pooling_scale(train: np.ndarray) -> np.ndarray:
    """Several channels are measured in standard deviations, and one in its own units."""
    return channel_scale(train) if train.shape[1] > 1 else np.ones(1)
