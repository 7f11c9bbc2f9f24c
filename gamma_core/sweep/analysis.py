"""The tasks, fitted to a sweep's dataset. The report describes them, and `export` saves them."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

import gamma_core
from gamma_core.datasets.dataset import Dataset
from gamma_core.datasets.signal import Signal
from gamma_core.errors import InputError
from gamma_core.sweep.config.tasks import TASKS, TaskSettings
from gamma_core.sweep.store.folder import Folder, read_json, write_json

_USUAL_HORIZON, _LONGEST_USUAL_HORIZON = 10, 100
# The default is the longest of these that the clock can count in at most 100 rows.
_USUAL_SPANS = ("1 year", "2 weeks", "1 day", "1 hour", "1 minute", "1 second")


class Analysis(NamedTuple):
    """A task is None if the data did not allow it, and `refusals` then says why, by its name."""

    forecaster: "gamma_core.Forecaster | None"  # fitted on the training and validation parts
    detector: "gamma_core.AnomalyDetector | None"  # on the first, and calibrated on the second
    regimes: "gamma_core.RegimeFinder | None"  # on all rows
    refusals: dict[str, str]


def analysis_of(
    folder: Folder, dataset_id: str, dataset: Dataset, settings: TaskSettings
) -> Analysis:
    """What a run stored or, where it stored nothing, the same fitted now."""
    found = {
        task: _stored(folder, settings.key(task, dataset_id)) or _fit(task, dataset, settings)
        for task in TASKS
    }
    refusals = {task: cause for task, cause in found.items() if isinstance(cause, str)}
    return Analysis(**found | dict.fromkeys(refusals), refusals=refusals)


def store_task(
    folder: Folder, task: str, dataset_id: str, dataset: Dataset, settings: TaskSettings
) -> None:
    path, fitted = folder.analyses / settings.key(task, dataset_id), _fit(task, dataset, settings)
    if isinstance(fitted, str):
        write_json(path.with_suffix(".json"), {"refusal": fitted})
    else:
        fitted.save(path.with_suffix(".npz"))


def forecast_settings(dataset: Dataset, settings: TaskSettings) -> tuple[int, list[int] | None]:
    """The horizon in rows, and the targets' positions."""
    signal, room = dataset.signal, dataset.part("test").typical_length
    horizon = settings.horizon or max(1, min(_usual_horizon(signal), room // 4))
    if isinstance(horizon, str):
        if signal.step is None:
            raise InputError(f"the data has no clock, so give the horizon in rows, not {horizon!r}")
        horizon = signal.step.rows(horizon)
    if settings.horizon and horizon >= room > 0:
        raise InputError(
            f"a horizon of {signal.span(horizon)} cannot be judged on the test part, whose"
            f" sequences have about {room:,} rows: choose a shorter one"
        )
    names = {_plain(name): at for at, name in enumerate(signal.columns)}
    for target in settings.targets or ():
        if _plain(target) not in names:
            raise InputError(f"the target {target!r} is not among the columns {signal.columns}")
    return horizon, [*dict.fromkeys(names[_plain(t)] for t in settings.targets or ())] or None


def _stored(folder: Folder, key: str) -> Any:
    with suppress(OSError, InputError):
        return gamma_core.load_model(folder.analyses / f"{key}.npz")
    return read_json(folder.analyses / f"{key}.json").get("refusal")


def _fit(task: str, dataset: Dataset, settings: TaskSettings) -> Any:
    """The fitted task, or why the data does not allow it."""
    fit = {"forecaster": _fit_forecaster, "detector": _fit_detector, "regimes": _fit_regimes}[task]
    try:
        fitted = fit(dataset, settings)
    except InputError as error:
        return str(error)
    fitted.feature_names_in_ = np.array(dataset.signal.columns, object)
    return fitted


def _fit_forecaster(dataset: Dataset, settings: TaskSettings) -> "gamma_core.Forecaster":
    known = dataset.signal.take(np.union1d(dataset.index("train"), dataset.index("validation")))
    forecaster = gamma_core.Forecaster(*forecast_settings(dataset, settings), random_state=0)
    return forecaster.fit(known.values, lengths=known.lengths)


def _fit_detector(dataset: Dataset, _: TaskSettings) -> "gamma_core.AnomalyDetector":
    train, validation = dataset.part("train"), dataset.part("validation")
    detector = gamma_core.AnomalyDetector(random_state=0)
    detector.fit(train.measured, lengths=train.lengths)
    follows_on = len(dataset.signal.lengths) == 1
    with suppress(InputError):  # no row is ordinary, so the threshold of the fit stays
        before = train.measured if follows_on else None
        detector.calibrate(validation.measured, validation.lengths, before=before)
    return detector


def _fit_regimes(dataset: Dataset, _: TaskSettings) -> "gamma_core.RegimeFinder":
    signal = dataset.signal
    return gamma_core.RegimeFinder(random_state=0).fit(signal.values, lengths=signal.lengths)


def _usual_horizon(signal: Signal) -> int:
    if signal.step and signal.step.unit == "working day":
        return _USUAL_HORIZON
    for span in _USUAL_SPANS if signal.step else ():
        with suppress(InputError):  # the clock cannot count it
            if signal.step and 4 <= (rows := signal.step.rows(span)) <= _LONGEST_USUAL_HORIZON:
                return rows
    return _USUAL_HORIZON


def _plain(name: str) -> str:
    return "".join(name.casefold().split())
