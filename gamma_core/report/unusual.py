"""Where the signal looks unusual to the chosen model."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gamma_core.datasets.dataset import SPLITS, Dataset
from gamma_core.datasets.signal import Signal, run_lengths
from gamma_core.plot.series import trace
from gamma_core.plot.style import COLORS, GREY, INK, VERMILION, panels, plain
from gamma_core.report.gallery import Gallery
from gamma_core.report.section import Block, Table
from gamma_core.report.words import count, number

_MOST_INTERVALS = 8
_MOST_CHANNELS = 4
_CLOSE_UPS = 3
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
            " from the validation part. Unusual need not mean faulty, and scores run lower in the"
            " training part, which the model has seen."
        ],
    )
    shown = "" if len(signal.columns) <= _MOST_CHANNELS else f"'s first {_MOST_CHANNELS} columns"
    caption = (
        f"The signal{shown}, and below it the anomaly score with its threshold (dashed)."
        + " The most unusual intervals are shaded and numbered by rank." * bool(len(top))
    )
    overview = _overview(signal, parts, scores, model.threshold_, top)
    block.pictures.append(gallery.add(f"signal-{name}", overview, caption))
    if not len(top):
        return "No interval stands out as unusual.", block

    if not dataset.generated:
        caption = "The most unusual intervals, close up."
        if len(signal.columns) > 1:
            caption += " Each column keeps its colour, and is drawn in standard deviations."
        block.pictures.append(gallery.add(f"unusual-{name}", _close_ups(signal, top), caption))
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
    start, stop = _rows(top)[0][:2]
    return (
        f"The model flags {count(len(found), 'unusual interval')}. The most unusual starts at"
        f" {_place(signal, start)} and lasts {signal.span(stop - start)}."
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


def _overview(
    signal: Signal, parts: np.ndarray, scores: np.ndarray, threshold: float, top: pd.DataFrame
) -> Figure:
    time, label = _time_axis(signal)
    columns = signal.columns[:_MOST_CHANNELS]
    height = 1.1 if len(columns) == 1 else 0.75
    figure, axes = panels(len(columns) + 1, 1, (6.2, height), (0, 0.16), left=0.8)
    spans = [row[:2] for row in _rows(top)]
    for ax, column, values, color in zip(
        axes, columns, signal.values.T, COLORS[::2] + COLORS[3:], strict=False
    ):
        trace(values, ax, time, signal.lengths, spans, color)
        ax.set_ylabel(plain(column, round(height * 16)), size=7)
        ax.xaxis.set_visible(False)
    below = trace(scores, axes[-1], time, signal.lengths, spans, INK)
    below.axhline(threshold, color=VERMILION, linestyle="--", linewidth=0.8)
    below.set(xlabel=label, ylabel="Score")
    below.set_ymargin(0.2)
    for ax in axes:
        ax.set_xlim(time[0], time[-1])
    for rank, (_, _, peak, _) in enumerate(_rows(top), 1):
        point = time[peak], scores[peak]
        below.annotate(str(rank), point, (2, 1), textcoords="offset points", size=7)

    stretches = run_lengths(np.diff(parts) != 0)
    if len(stretches) <= len(_PARTS):  # several series are each split in their own time
        for start in np.cumsum(stretches) - stretches:
            where = axes[0].get_xaxis_transform()
            axes[0].text(time[start], 1.05, _PARTS[parts[start]], transform=where, size=7)
            for ax in axes if start else ():
                ax.axvline(time[start], color=GREY, linewidth=0.6)
    return figure


def _close_ups(signal: Signal, top: pd.DataFrame) -> Figure:
    rows = _rows(top)[:_CLOSE_UPS]
    figure, axes = panels(1, len(rows), (1.75, 1.15), (0.47, 0), left=0.8, right=0.2)
    values = signal.values[:, :_MOST_CHANNELS]
    if len(signal.columns) > 1:
        spread = values.std(axis=0)
        values = (values - values.mean(axis=0)) / np.where(spread > 0, spread, 1)
    ends = np.cumsum(signal.lengths)
    for rank, (ax, (start, stop, _, _)) in enumerate(zip(axes, rows, strict=True), 1):
        sequence, margin = np.searchsorted(ends, start, "right"), max(50, 3 * (stop - start))
        first = max(start - margin, ends[sequence] - signal.lengths[sequence])
        window = slice(first, min(stop + margin, ends[sequence]))
        spans = [(start - first, stop - first)]
        for channel, color in zip(values[window].T, COLORS[::2] + COLORS[3:], strict=False):
            trace(channel, ax, signal.rows[window] + 1, None, spans, color)
            spans = []
        ax.xaxis.get_major_locator().set_params(nbins=3)
        ax.set(title=f"Rank {rank}", xlabel="Row")
    return figure
