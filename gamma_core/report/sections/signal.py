"""The signal itself, with its parts and its events marked."""

from typing import Any

import numpy as np

from gamma_core.datasets.dataset import SPLITS, Dataset
from gamma_core.datasets.signal import run_lengths
from gamma_core.plot.style import BLUE, VERMILION
from gamma_core.report import charts
from gamma_core.report.document import Chart
from gamma_core.report.timeline import Timeline, column_name
from gamma_core.report.words import count

PARTS = ("training", "validation", "test")
_MOST_CHANNELS = 8
_MOST_POINTS = 120_000


def chart(dataset: Dataset, marks: list[tuple[int, int]], most_values: int) -> Chart:
    """`marks` are the events' (row, channel), the strongest first."""
    signal, channels = dataset.signal, telling_channels(dataset, marks, _MOST_CHANNELS)
    timeline = Timeline(signal, min(_MOST_POINTS, most_values // (len(channels) + 1)))
    panels = []
    for channel in channels:
        name, values = column_name(signal, channel), signal.values[:, channel]
        traces = [charts.line(None, timeline.y(values), name, BLUE, "solid", 1, showlegend=False)]
        if rows := [row for row, blamed in marks if blamed == channel]:
            heights, ring = (
                charts.numbers(values[rows]),
                {"symbol": "circle-open", "line": {"width": 2}},
            )
            style = {"marker": ring, "hoverinfo": "skip", "showlegend": channel == marks[0][1]}
            traces.append(
                charts.dots(
                    timeline.at(rows), heights, "The strongest events", VERMILION, 9, **style
                )
            )
        panels.append((name, traces))

    caption = "Drag to zoom; on a touch screen, tap the magnifier first."
    if len(channels) < len(signal.columns):
        which = "those with the strongest events" if marks else "the first"
        caption += f" Of {len(signal.columns):,} columns, these are {which}."
    if timeline.bin > 1:
        caption += (
            f" Each {count(timeline.bin, 'row')} are drawn by their lowest and highest value."
        )
    view = charts.stacked(panels, timeline.x, xaxis=timeline.axis, **part_marks(dataset, timeline))
    return Chart(views=[view], caption=caption)


def telling_channels(dataset: Dataset, marks: list[tuple[int, int]], most: int) -> list[int]:
    """The columns of the strongest events, and then the first, in the file's order."""
    ranked = dict.fromkeys(
        [*(channel for _, channel in marks), *range(len(dataset.signal.columns))]
    )
    return sorted(list(ranked)[:most])


def part_of_rows(dataset: Dataset) -> np.ndarray:
    """Each row's index into `PARTS`."""
    parts = np.zeros(len(dataset.signal), np.int8)
    for part, split in enumerate(SPLITS):
        parts[dataset.index(split)] = part
    return parts


def part_starts(dataset: Dataset) -> dict[str, int]:
    """Each part's first row. Empty if several series are each split in their own time."""
    parts = part_of_rows(dataset)
    stretches = run_lengths(np.diff(parts) != 0)
    starts = np.cumsum(stretches) - stretches
    return {PARTS[parts[start]]: start for start in starts} if len(starts) <= len(PARTS) else {}


def part_marks(dataset: Dataset, timeline: Timeline) -> dict[str, Any]:
    """A layout's lines and labels for where the validation and the test part begin."""
    places = {part: timeline.at(start) for part, start in part_starts(dataset).items() if start}
    top = {"y": 1, "yref": "paper", "yanchor": "top", "xanchor": "left"}
    return {
        "shapes": [charts.rule(x) for x in places.values()],
        "annotations": [{"text": part, "x": x, **top} for part, x in places.items()],
    }
