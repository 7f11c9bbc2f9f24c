"""The stretch of training data whose recurrence is measured, and the state to compare it with."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gamma_core.datasets.dataset import Dataset
from gamma_core.metrics.embedding import Embedding, choose_embedding, delay_embedding, first_steps
from gamma_core.sweep.measures.scaling import pooling_scale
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


@lru_cache(maxsize=64)
def reference(dataset: Dataset, replicate: int, settings: MeasureSettings) -> Reference:
    train = dataset.part("train", replicate)
    rows, lengths = first_steps(train.lengths, settings.stride or 1, settings.recurrence_window)
    scale = pooling_scale(dataset, replicate)
    if train.state is not None:
        return Reference(rows, lengths, train.state[rows], None, scale)
    x = train.values[rows] / scale
    delay, dimension = settings.embedding_delay, settings.embedding_dimension
    if delay is None or dimension is None:
        found = choose_embedding(x, delay=delay, lengths=lengths)
        delay, dimension = found.delay, dimension or found.dimension
    states = delay_embedding(x, delay, dimension, lengths=lengths)
    return Reference(rows, lengths, states, Embedding(delay, dimension), scale)
