"""A forecast's error beside those of three simple forecasts."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from gamma_core.arrays import Integers
from gamma_core.errors import InputError
from gamma_core.inputs import (
    Lengths,
    Series,
    as_series,
    channel_names,
    channel_scale,
    mean_and_spread,
)
from gamma_core.tasks.forecast.arguments import check_size, row_numbers, target_positions
from gamma_core.tasks.forecast.forecaster import Forecaster
from gamma_core.tasks.forecast.ridge import FOLDS, FoldedRidge, LinearFilter, make_folds
from gamma_core.tasks.forecast.scoring import mean_error
from gamma_core.tasks.forecast.views import last_season_lags, levels
from gamma_core.tasks.history import History, at_most, standardised
from gamma_core.tasks.seasons import find_seasons

_DIMENSIONS = ("predictor", "lead", "channel")
_MOST_RIDGE_INPUTS = 1024


def compare_forecasts(
    X: Any,
    forecaster: Forecaster | None = None,
    *,
    scored: int | ArrayLike,
    train: ArrayLike | None = None,
    lengths: Lengths = None,
    horizon: int | None = None,
    targets: Any = None,
    season: int | None = None,
    simple: bool = True,
    max_rows: int = 5000,
) -> xr.Dataset:
    """The errors of a fitted `Forecaster`, the last value, the last season and a ridge on lags.

    Parameters
    ----------
    X : array_like
        The whole signal. Rows before the scored ones serve as their history.
    lengths : array_like, optional
        The rows in each of several sequences.
    forecaster : Forecaster, optional
        Fitted without the scored rows. None gives only the simple forecasts.
    scored : int or array_like
        The first scored row, or a mask of them. A forecast counts if the row that it starts from
        and all that it reaches are scored.
    train : array_like, optional
        A mask of the rows that the ridge learns from; by default, all that are not scored.
    horizon : int, optional
        By default the forecaster's, or else 10 rows.
    targets : list, optional
        By default the forecaster's, or else all columns.
    season : int, optional
        By default the forecaster's, or else that found in the training rows.
    simple : bool
        False leaves the simple forecasts out.
    max_rows : int
        Forecasts start from at most this many rows, drawn the same way on every call.

    Returns
    -------
    xarray.Dataset
        It has `error` (predictor, lead, channel), the RMS error in the input's units; `scale`
        (channel), the training rows' standard deviation; with a forecaster, `within_two_spreads`
        (lead, channel). Its attributes are `season` and `n_forecasts`. The ridge's error is NaN if
        there are too few rows to train it.

    Examples
    --------
    >>> from gamma_core import compare_forecasts
    >>> import numpy as np
    >>> errors = compare_forecasts(np.tile([0.0, 1, 4, 2], 100), scored=300, horizon=2)
    >>> errors.season, float(errors.error.sel(predictor="last season").max())
    (4, 0.0)
    """
    names = channel_names(X)
    if forecaster is None:
        if not simple:
            raise InputError("simple=False needs a forecaster")
        series, horizon = as_series(X, lengths), 10 if horizon is None else horizon
        columns = target_positions(targets, names, series.values.shape[1])
    else:
        forecaster = forecaster._snapshot()
        if targets is not None:
            raise InputError("leave targets out: the forecaster's are compared")
        series, columns = forecaster._read(X, lengths), forecaster.targets_
        horizon = forecaster.horizon if horizon is None else horizon
        season = forecaster.season_ if season is None else season
    Forecaster(horizon, season=season)._checked()
    check_size(series.values.shape[1], len(columns), horizon)
    scored_rows, train_rows = _split(scored, train, len(series.values))
    raw = History(series.values.T.copy(), series.starts)
    whole = scored_rows[:-horizon][scored_rows[horizon:] - scored_rows[:-horizon] == horizon]
    rows = at_most(np.intersect1d(raw.origins(horizon), whole), max_rows, np.random.default_rng(0))
    if not len(rows):
        raise InputError(f"no sequence has more than horizon={horizon} scored rows in a row")

    learned = _part(series, train_rows if len(train_rows) else scored_rows)
    mean, scale = mean_and_spread(learned.values)[0], channel_scale(learned.values)
    training, history = standardised(learned, mean, scale), standardised(series, mean, scale)
    season = season or (*find_seasons(training.select(columns)), 1)[0]
    wanted, mean, scale = history.select(columns), mean[columns], scale[columns]
    truth, forecasts, variables = wanted.after(rows, horizon), {}, {}
    if forecaster is not None:
        ours = forecaster.forecast(series, horizon, rows=rows)
        forecasts["forecaster"] = ((ours.mean - mean) / scale).transpose(2, 0, 1)
        misses = ours.mean - raw.select(columns).after(rows, horizon).transpose(1, 2, 0)
        inside = (abs(misses) <= 2 * ours.spread).mean(axis=0)
        variables["within_two_spreads"] = (("lead", "channel"), inside)
    if simple:
        forecasts["last value"] = wanted.before(rows, last_season_lags(1, horizon))
        forecasts["last season"] = wanted.before(rows, last_season_lags(season, horizon))
        forecasts["ridge"] = np.full_like(truth, np.nan)
        if len(train_rows) and len(training.origins(horizon)) >= 2 * FOLDS:
            ridge = _fit_ridge(training, columns, horizon, season)
            forecasts["ridge"] = ridge.apply(history.before(rows, ridge.view.lags), columns)
    errors = [np.sqrt(((each - truth) ** 2).mean(axis=1)).T * scale for each in forecasts.values()]
    return xr.Dataset(
        {"error": (_DIMENSIONS, np.array(errors)), "scale": ("channel", scale), **variables},
        {
            "predictor": list(forecasts),
            "lead": np.arange(1, horizon + 1),
            "channel": [names[column] for column in columns] if names else columns,
        },
        {"season": int(season), "n_forecasts": len(rows)},
    )


def _split(
    scored: int | ArrayLike, train: ArrayLike | None, count: int
) -> tuple[Integers, Integers]:
    """The scored rows and the training rows, in order."""
    picked = slice(scored, None) if isinstance(scored, int | np.integer) else scored
    is_scored = np.zeros(count, bool)
    is_scored[row_numbers(picked, count, "scored")] = True
    train_rows = row_numbers(~is_scored if train is None else train, count, "train")
    return np.flatnonzero(is_scored), np.sort(train_rows)


def _part(series: Series, rows: Integers) -> Series:
    """Some rows as a signal of their own, in which each gap starts a new sequence."""
    starts = np.flatnonzero((np.diff(rows, prepend=-2) != 1) | np.isin(rows, series.starts))
    return Series(series.values[rows], np.append(starts, len(rows)))


def _fit_ridge(training: History, targets: Integers, horizon: int, season: int) -> LinearFilter:
    """A ridge on the lags of all channels, with their number and its penalty cross-validated."""
    origins, channels = training.origins(horizon), len(training.values)
    most = max(1, min(_MOST_RIDGE_INPUTS // channels, training.typical_length() // 4))
    counts = sorted({min(count, most) for count in (10, 60, 2 * season)})
    warm = origins[training.positions(origins) >= counts[-1]]
    origins = warm if len(warm) >= FOLDS else origins
    folds = make_folds(origins, 1, horizon * len(targets), np.random.default_rng(0))
    views = [levels(np.eye(count), horizon)._replace(joint=True) for count in counts]
    trials = [
        (mean_error(errors), ridge, number)
        for ridge in (FoldedRidge(view, training, targets, folds) for view in views)
        for number, errors in enumerate(ridge.held_out_errors(ridge.settings, np.arange(horizon)))
    ]
    _, ridge, number = min(trials, key=lambda trial: trial[0])
    return ridge.blend(np.outer(np.arange(len(ridge.settings)) == number, np.ones(len(targets))))
