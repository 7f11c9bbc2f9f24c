"""The forecasts that anyone can make without a model, measured as the cube measures a net's."""

import numpy as np

from gamma_core.inputs import Series, as_starts, channel_scale, positions
from gamma_core.report.study import NetSetting
from gamma_core.sweep.measures.scaling import pooling_scale
from gamma_core.tasks.history import standardised
from gamma_core.tasks.seasons import find_seasons

LAST_VALUE, LAST_SEASON = "repeating the last value", "repeating the last season"


def repetition_errors(net: NetSetting) -> dict[str, np.ndarray]:
    """The RMS test error at each of the cube's leads. A signal may have no season to repeat."""
    dataset, leads = net.study.dataset, net.study.measuring.leads
    train, test = dataset.part("train"), dataset.part("test")
    series = Series(train.values, as_starts(train.lengths, len(train)))
    seasons = find_seasons(standardised(series, train.values.mean(0), channel_scale(train.values)))
    values = test.values / (1 if net.params["standardize"] is False else pooling_scale(dataset, 0))
    position = positions(test.lengths, len(test))

    def error(lag: int) -> float:
        rows = np.flatnonzero(position >= lag)
        return np.sqrt(np.square(values[rows] - values[rows - lag]).mean()) if len(rows) else np.nan

    periods = dict(zip((LAST_VALUE, LAST_SEASON), (1, *seasons), strict=False))
    errors = {
        name: np.array([error(-(-lead // period) * period) for lead in leads])
        for name, period in periods.items()
    }
    return {name: curve for name, curve in errors.items() if np.isfinite(curve).all()}
