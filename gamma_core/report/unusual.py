"""Where the signal looks unusual to the chosen model."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gamma_core.datasets.dataset import SPLITS, Dataset
from gamma_core.datasets.signal import Signal, run_lengths
from gamma_core.inputs import channel_scale
from gamma_core.plot.series import trace
from gamma_core.plot.style import BLUE, GREEN, GREY, INK, PURPLE, SKY, VERMILION, panels, plain
from gamma_core.report.gallery import Gallery
from gamma_core.report.section import Block, Table
from gamma_core.report.words import count, number

_MOST_INTERVALS = 8

_CLOSE_UPS = 3
_CHANNEL_COLORS = (BLUE, GREEN, PURPLE, SKY)
_PARTS = ("training", "validation", "test")


def unusual_intervals(
    name: str, dataset: Dataset, model: Any, gallery: Gallery
) -> tuple[str, Block]:
    """A sentence for the finding, and the evidence. `model` is calibrated."""
    signal = dataset.signal
    scores = model.anomaly_score(signal.values, lengths=signal.lengths)
    found = model.anomalies(signal.values, lengths=signal.lengths)
    top = found.head(_MOST_INTERVALS)
    parts = np.zeros(len(signal), np.int8)
    for part, split in enumerate(SPLITS):
        parts[dataset.index(split)] = part

    block = Block(
        title="Where it looks unusual",
        text=[
            "The chosen model scores every row by how much it surprises it. The threshold comes"
            " from the validation part. Unusual need not mean faulty."
        ],
    )
    channels = _telling_channels(signal, top)
    caption = "The anomaly score with its threshold (dashed), and below it the signal."
    if len(top):
        caption += " The most unusual intervals are shaded, and numbered by rank."
    if len(channels) < len(signal.columns):
        which = "stray furthest in them" if len(top) else "come first"
        caption += f" Of {len(signal.columns):,} columns, these {which}."
    overview = _overview(signal, channels, parts, scores, model.threshold_, top)
    block.pictures.append(gallery.add(f"signal-{name}", overview, caption))
    if not len(top):
        return "No interval stands out as unusual.", block

    if not dataset.generated:
        caption = "The most unusual intervals, close up."
        if len(signal.columns) > 1:
            caption += " Each column keeps its colour, and is drawn in standard deviations."
        block.pictures.append(
            gallery.add(
                f"unusual-{name}",
                _close_ups(signal, channels, top, model.horizon * model.downsample),
                caption,
            )
        )
    block.text.append(
        f"{count(len(found), 'interval')} passed the threshold. Ordinary data does so now and then:"
        " look for scores far above the rest."
    )
    block.table = Table(
        header=["Rank", "From", "Length", "Part", "Score"],
        rows=[
            [
                str(rank),
                _place(signal, start),
                signal.span(stop - start),
                _PARTS[parts[peak]],
                number(score),
            ]
            for rank, (start, stop, peak, score) in enumerate(_rows(top), 1)
        ],
    )
    start, stop, _, score = _rows(top)[0]
    usual = (scores[parts == SPLITS.index("validation")] > model.threshold_).mean()
    return (
        f"The most unusual interval starts at {_place(signal, start)} and lasts"
        f" {signal.span(stop - start)}. It scores {number(score)}, against a threshold of"
        f" {number(model.threshold_)} that {usual:.1%} of the validation rows pass."
    ), block


def _rows(intervals: pd.DataFrame) -> list[tuple[int, int, int, float]]:
    return list(intervals[["start", "stop", "peak", "score"]].itertuples(index=False, name=None))


def _place(signal: Signal, index: int) -> str:
    """A sample as its owner would look for it."""
    place = f"row {signal.rows[index] + 1:,}"
    if signal.time is not None:
        time = signal.time[index]
        if signal.time.dtype.kind == "M":
            place = f"{str(pd.Timestamp(time)).removesuffix(' 00:00:00')} ({place})"
        else:
            place = f"time {time:.12g} ({place})"
    if signal.series is not None:
        place += f" of {signal.series_names[signal.series[index]]}"
    return place


def _time_axis(signal: Signal) -> tuple[np.ndarray, str]:
    for axis, label in ((signal.time, "Time"), (signal.rows + 1, "Row")):
        if axis is not None and (axis[1:] > axis[:-1]).all():
            return axis, label
    return np.arange(1, len(signal) + 1), "Rows, with the sequences end to end"


def _telling_channels(signal: Signal, top: pd.DataFrame) -> list[int]:
    """As many channels as can be drawn: those that lie furthest out, or jump most, in `top`."""
    strays = np.zeros(len(signal.columns))
    if len(strays) > len(_CHANNEL_COLORS) and len(top):
        rows = np.concatenate([np.arange(*row[:2]) for row in _rows(top)[:_CLOSE_UPS]])
        for channel, values in enumerate(signal.values.T):
            views = _standardised(np.column_stack([values, np.diff(values, prepend=values[0])]))
            strays[channel] = np.abs(views[rows]).max()
    return sorted(np.argsort(-strays, stable=True)[: len(_CHANNEL_COLORS)].tolist())


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / channel_scale(values)


def _overview(
    signal: Signal,
    channels: list[int],
    parts: np.ndarray,
    scores: np.ndarray,
    threshold: float,
    top: pd.DataFrame,
) -> Figure:
    time, label = _time_axis(signal)
    height = 1.0 if len(channels) == 1 else 0.75
    figure, axes = panels(len(channels) + 1, 1, (6.1, height), (0, 0.26), left=0.7, right=0.3)
    spans = [row[:2] for row in _rows(top)]
    above = trace(scores, axes[0], time, signal.lengths, spans, INK)
    above.axhline(threshold, color=VERMILION, linestyle="--", linewidth=0.8)
    above.set(ylabel="Anomaly score", ylim=(0, 1.25 * max(scores.max(), threshold) or 1))
    for rank, (_, _, peak, _) in enumerate(_rows(top), 1):
        point = time[peak], scores[peak]
        above.annotate(str(rank), point, (2, 1), textcoords="offset points", size=7)
    for ax, channel, color in zip(axes[1:], channels, _CHANNEL_COLORS, strict=False):
        trace(signal.values[:, channel], ax, time, signal.lengths, spans, color)
        column = signal.columns[channel]
        ax.set_title(plain("Column " * column.isdigit() + column, 80), loc="center", pad=3, size=7)
    for ax in axes:
        ax.set_xlim(time[0], time[-1])
        ax.xaxis.set_visible(ax is axes[-1])
    axes[-1].set_xlabel(label)

    stretches = run_lengths(np.diff(parts) != 0)
    if len(stretches) <= len(_PARTS):  # several series are each split in their own time
        for start in np.cumsum(stretches) - stretches:
            where = above.get_xaxis_transform()
            above.text(time[start], 1.05, _PARTS[parts[start]], transform=where, size=7)
            for ax in axes if start else ():
                ax.axvline(time[start], color=GREY, linewidth=0.6)
    return figure


def _close_ups(signal: Signal, channels: list[int], top: pd.DataFrame, reach: int) -> Figure:
    rows = _rows(top)[:_CLOSE_UPS]
    figure, axes = panels(1, len(rows), (1.75, 1.15), (0.47, 0), left=0.7, right=0.3)
    values = signal.values[:, channels]
    if len(signal.columns) > 1:
        values = _standardised(values)
    ends = np.cumsum(signal.lengths)
    for rank, (ax, (start, stop, _, _)) in enumerate(zip(axes, rows, strict=True), 1):
        sequence, margin = np.searchsorted(ends, start, "right"), max(50, stop - start, 4 * reach)
        first = max(start - margin, ends[sequence] - signal.lengths[sequence])
        window = slice(first, min(stop + margin, ends[sequence]))
        spans = [(start - first, stop - first)]
        for channel, color in zip(values[window].T, _CHANNEL_COLORS, strict=False):
            trace(channel, ax, signal.rows[window] + 1, None, spans, color)
            spans = []
        ax.locator_params("x", nbins=3)
        ax.set_title(f"Rank {rank}", loc="center")
        ax.set_xlabel("Row")
    return figure
