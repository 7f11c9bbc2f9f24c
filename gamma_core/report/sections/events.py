"""What was unusual: every event, in every part of the signal, with its column."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gamma_core.datasets.dataset import Dataset
from gamma_core.datasets.signal import Signal
from gamma_core.inputs import channel_scale
from gamma_core.plot.series import trace
from gamma_core.plot.style import BLUE, GREEN, GREY, INK, PURPLE, SKY, VERMILION, panels, plain
from gamma_core.report import charts
from gamma_core.report.document import Chart, Section, TextTable, View
from gamma_core.report.gallery import Gallery
from gamma_core.report.sections.signal import PARTS, part_of_rows, part_starts, telling_channels
from gamma_core.report.timeline import Timeline, column_name, place, rising_axis
from gamma_core.report.words import count, listed, number

if TYPE_CHECKING:
    from gamma_core.models.base import GammaModel
    from gamma_core.tasks.anomaly.detector import AnomalyDetector

TITLE = "What was unusual?"
_STRONG = 2  # times the threshold
_FEWEST_MARKS, _MOST_MARKS = 20, 200
_MOST_LISTED = 2000
_MOST_CLOSE_UPS, _CLOSE_UP_POINTS, _CLOSE_UP_CHANNELS = 100, 500, 3
_SCORE_POINTS = 6000
_PRINTED_EVENTS, _PRINTED_CLOSE_UPS = 8, 3
_CHANNEL_COLORS = (BLUE, GREEN, PURPLE, SKY)


class Event(NamedTuple):
    start: int
    stop: int
    peak: int
    score: float
    channels: list[int]
    """The worst first."""
    kind: str


class Scan(NamedTuple):
    scores: np.ndarray
    threshold: float
    events: list[Event]
    """The strongest first."""

    @property
    def strong(self) -> int:
        """How many events lie far above the threshold, which chance alone passes now and then."""
        return sum(event.score >= _STRONG * self.threshold for event in self.events)

    @property
    def marks(self) -> list[tuple[int, int]]:
        """The peaks of the strongest events, as (row, channel)."""
        events = self.events[: int(np.clip(self.strong, _FEWEST_MARKS, _MOST_MARKS))]
        return [(event.peak, event.channels[0]) for event in events]


def scan_by_detector(detector: "AnomalyDetector", signal: Signal) -> Scan:
    scores, table = detector._scores_and_events(signal.measured, signal.lengths)
    table["channels"] = [list(map(signal.columns.index, names)) for names in table["channels"]]
    return Scan(scores, detector.threshold_, _events(table))


def scan_by_net(net: "GammaModel", signal: Signal) -> Scan:
    """A net names no column, so an event gets the one that lies furthest out, or jumps most."""
    table, x = net.anomalies(signal.values, lengths=signal.lengths), signal.values
    views = x - x.mean(axis=0), np.diff(x, axis=0, prepend=x[:1])
    strays = np.maximum(*(np.abs(view) / channel_scale(view) for view in views))
    spans = zip(table["start"], table["stop"], strict=True)
    table["channels"] = [[int(strays[start:stop].max(axis=0).argmax())] for start, stop in spans]
    scores = net.anomaly_score(x, lengths=signal.lengths)
    return Scan(scores, net.threshold_, _events(table.assign(kind="")))


def _events(table: pd.DataFrame) -> list[Event]:
    return [Event(*row) for row in table[list(Event._fields)].itertuples(index=False, name=None)]


def section(name: str, dataset: Dataset, found: Scan, gallery: Gallery) -> Section:
    signal, events = dataset.signal, found.events
    result = Section(
        title=TITLE, verdict="Nothing stands out", answer="Nothing stands out as unusual."
    )
    result.pictures.append(gallery.add(f"signal-{name}", printed_overview(dataset, found)))
    result.charts.append(_score_chart(signal, found))
    flagged = (found.scores[dataset.index("validation")] > found.threshold).sum()
    result.text.append(
        f"A row is flagged if it scores over {number(found.threshold)}, as {flagged:,} of the"
        f" {len(dataset.index('validation')):,} validation rows do. Ordinary data does so now and"
        " then, so an event is strong only from twice that score. Unusual need not mean faulty."
    )
    if not events:
        return result

    worst = events[0]
    result.verdict = f"{count(len(events), 'event')}, {found.strong or 'none'} strong"
    where = f", in {_columns(signal, worst)}," if len(signal.columns) > 1 else ""
    result.answer = (
        f"{count(len(events), 'unusual event')}, {found.strong or 'none'} strong."
        f" The strongest{where} lasts {signal.span(worst.stop - worst.start)} and peaks"
        f" at {place(signal, worst.peak)}, with a score of {number(worst.score)} against a"
        f" threshold of {number(found.threshold)}."
    )
    result.table = _table(dataset, events[:_MOST_LISTED])
    result.table.caption = "Every event, the strongest first."
    if len(events) > _MOST_LISTED:
        result.table.caption = f"The strongest {_MOST_LISTED:,}. The command encode flags them all."
    if not dataset.generated:
        views = [_close_up(signal, e, rank) for rank, e in enumerate(events[:_MOST_CLOSE_UPS], 1)]
        result.charts.append(Chart(views=views, menu="Close-up of"))
        result.table.caption += " A rank's button shows its close-up."
        result.table.linked_rows = len(views)
        result.pictures.append(gallery.add(f"unusual-{name}", printed_close_ups(signal, events)))
    return result


def _columns(signal: Signal, event: Event) -> str:
    return listed([column_name(signal, channel) for channel in event.channels], 3)


def _table(dataset: Dataset, events: list[Event]) -> TextTable:
    signal, parts = dataset.signal, part_of_rows(dataset)
    columns = {
        "Rank": [str(rank) for rank in range(1, len(events) + 1)],
        "Column": [_columns(signal, event) for event in events],
        "Peak": [place(signal, event.peak) for event in events],
        "Value": [f"{signal.values[e.peak, e.channels[0]]:,.6g}" for e in events],
        "From row": [f"{signal.rows[event.start] + 1:,}" for event in events],
        "Length": [signal.span(event.stop - event.start) for event in events],
        "Kind": [event.kind for event in events],
        "Score": [number(event.score) for event in events],
        "Part": [PARTS[parts[event.peak]] for event in events],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    return TextTable(
        header=list(columns), rows=list(map(list, zip(*columns.values(), strict=True)))
    )


def _score_chart(signal: Signal, found: Scan) -> Chart:
    timeline = Timeline(signal, _SCORE_POINTS)
    ends, level = [timeline.x[0], timeline.x[-1]], charts.significant([found.threshold] * 2)
    traces = [
        charts.line(timeline.x, timeline.y(found.scores), "Score", GREY, "solid", 1),
        charts.line(ends, level, "Threshold", VERMILION, "dash", 1.5, hoverinfo="skip"),
    ]
    return Chart(views=[charts.view(traces, height=130, xaxis=timeline.axis, hovermode="x")])


def _surroundings(signal: Signal, event: Event) -> tuple[Signal, tuple[int, int]]:
    """The rows around an event within its own series, and its (start, stop) among them."""
    margin = max(60, 2 * (event.stop - event.start))
    rows = np.arange(max(0, event.start - margin), min(len(signal), event.stop + margin))
    if signal.series is not None:
        rows = rows[signal.series[rows] == signal.series[event.start]]
    return signal.take(rows), (event.start - rows[0], event.stop - rows[0])


def _close_up(signal: Signal, event: Event, rank: int) -> View:
    near, (start, stop) = _surroundings(signal, event)
    timeline, drawn = Timeline(near, _CLOSE_UP_POINTS), []
    for channel in event.channels[:_CLOSE_UP_CHANNELS]:
        name, heights = column_name(signal, channel), timeline.y(near.values[:, channel])
        drawn.append(
            (name, [charts.line(None, heights, name, BLUE, "solid", 1.5, showlegend=False)])
        )
    shapes = [charts.shade(timeline.at(start), timeline.at(stop - 1), VERMILION)]
    label = f"{rank}. {column_name(signal, event.channels[0])}, {place(signal, event.peak)}"
    return charts.stacked(drawn, timeline.x, label=label, xaxis=timeline.axis, shapes=shapes)


def printed_overview(dataset: Dataset, found: Scan) -> Figure:
    """The score with its threshold, and below it the signal, with the strongest events shaded."""
    signal, events = dataset.signal, found.events[:_PRINTED_EVENTS]
    channels = telling_channels(dataset, found.marks, len(_CHANNEL_COLORS))
    time, label = rising_axis(signal)
    height = 1.0 if len(channels) == 1 else 0.75
    figure, axes = panels(len(channels) + 1, 1, (6.1, height), (0, 0.26), left=0.7, right=0.3)
    spans = [(event.start, event.stop) for event in events]
    above = trace(found.scores, axes[0], time, signal.lengths, spans, INK)
    above.axhline(found.threshold, color=VERMILION, linestyle="--", linewidth=0.8)
    top = 1.25 * max(found.scores.max(), found.threshold) or 1
    above.set(ylabel="Anomaly score", ylim=(0, top))
    for rank, event in enumerate(events, 1):
        point = time[event.peak], event.score
        above.annotate(str(rank), point, (2, 1), textcoords="offset points", size=7)
    for ax, channel, color in zip(axes[1:], channels, _CHANNEL_COLORS, strict=False):
        trace(signal.values[:, channel], ax, time, signal.lengths, spans, color)
        ax.set_title(plain(column_name(signal, channel), 80), loc="center", pad=3, size=7)
    for ax in axes:
        ax.set_xlim(time[0], time[-1])
        ax.xaxis.set_visible(ax is axes[-1])
    axes[-1].set_xlabel(label)
    for part, start in part_starts(part_of_rows(dataset)).items():
        above.text(time[start], 1.05, part, transform=above.get_xaxis_transform(), size=7)
        for ax in axes if start else ():
            ax.axvline(time[start], color=GREY, linewidth=0.6)
    return figure


def printed_close_ups(signal: Signal, events: list[Event]) -> Figure:
    """The strongest events, each in its own column."""
    events = events[:_PRINTED_CLOSE_UPS]
    figure, axes = panels(len(events), 1, (6.1, 0.85), (0, 0.55), left=0.7, right=0.3)
    for rank, (ax, event) in enumerate(zip(axes, events, strict=True), 1):
        (near, span), channel = _surroundings(signal, event), event.channels[0]
        time, label = rising_axis(near)
        trace(near.values[:, channel], ax, time, near.lengths, [span])
        title = f"{rank}. {column_name(signal, channel)}, at {place(signal, event.peak)}"
        ax.set_title(plain(title, 90), loc="center")
    axes[-1].set_xlabel(label)
    return figure
