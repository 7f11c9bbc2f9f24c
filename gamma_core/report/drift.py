"""Whether the test part has left the training level, or is much harder than validation."""

import numpy as np

from gamma_core.datasets.dataset import Dataset
from gamma_core.inputs import mean_and_spread
from gamma_core.report.study import Study
from gamma_core.report.timeline import column_name

ERROR_RATIO = 1.3
DEVIATIONS = 1.0


def cautions(study: Study) -> list[str]:
    moved, ratio = _moved_mean(study.dataset), np.nan
    if (net := study.chosen) and (usual := net.runs("forecast_error", "validation").mean()) > 0:
        ratio = net.runs("forecast_error").mean() / usual
    if ratio > ERROR_RATIO:
        # A rise in error alone may come from one bad stretch.
        verdict = f"has drifted: {moved}, and" if moved else "has drifted, or holds unusual events:"
        return [
            f"The test part {verdict} a net's error there is {ratio:.1f} times that on validation."
            " If the change lasts, expect larger errors and more alarms on new data."
        ]
    comfort = " Even so, a net's error there is close to or under that on validation."
    return [f"The test part has drifted: {moved}.{comfort if ratio >= 0 else ''}"] if moved else []


def _moved_mean(dataset: Dataset) -> str | None:
    """Words for the column whose mean has moved furthest, if that is far."""
    train, test = dataset.part("train"), dataset.part("test")
    if not len(test):
        return None
    mean, spread = mean_and_spread(train.values)
    shifts = (test.values.mean(axis=0) - mean) / np.where(spread > 0, spread, np.inf)
    if abs(shift := shifts[worst := int(np.abs(shifts).argmax())]) <= DEVIATIONS:
        return None
    return (
        f"the mean of {column_name(train, worst)} is {abs(shift):.1f} standard deviations"
        f" {'above' if shift > 0 else 'below'} that of the training part"
    )
