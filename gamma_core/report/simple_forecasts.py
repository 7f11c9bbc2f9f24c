"""The forecasts that anyone can make without a model."""

import numpy as np

from gamma_core.inputs import positions


def repetition_errors(values: np.ndarray, lengths: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """The RMS error of repeating the last value, at each lead, within each sequence."""
    position, errors = positions(lengths, len(values)), np.full(len(leads), np.nan)
    for number, lead in enumerate(leads):
        if len(rows := np.flatnonzero(position >= lead)):
            errors[number] = np.sqrt(np.square(values[rows] - values[rows - lead]).mean())
    return errors
