"""Which regimes a signal has, and when."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gamma_core.datasets.signal import Signal
from gamma_core.plot.style import INK
from gamma_core.report import agreement, charts
from gamma_core.report.document import Chart, Section, View
from gamma_core.report.timeline import Timeline, column_name, place
from gamma_core.report.words import count, listed

if TYPE_CHECKING:
    from gamma_core.tasks.regimes.finder import RegimeFinder

TITLE = "Which regimes does it have?"
_MOST_POINTS, _MOST_CHANNELS = 4000, 4
_MOST_DESCRIBED = 6
_CLEAR_SHIFT, _CLEAR_RATIO = 0.5, 1.4


def section(signal: Signal, finder: "RegimeFinder") -> Section:
    labels, amount = finder.labels_, finder.n_regimes_
    found = Section(title=TITLE, verdict=count(amount, "regime"))
    if amount == 1:
        found.verdict = "One, throughout"
        found.answer = "One regime: no lasting change in the signal's behaviour was found."
    else:
        latest = np.flatnonzero(labels != labels[-1])[-1] + 1
        switches = int(finder.transitions().to_numpy().sum())
        found.answer = (
            f"{amount} regimes, with {count(switches, 'switch', 'switches')} between them. It has"
            f" been in regime {labels[-1]} since {place(signal, latest)}."
        )
        profiles, stays = finder.profiles(), finder.dwell_times()
        found.text = [
            f"Regime {regime} {_character(signal, profiles, regime)}."
            for regime in sorted(stays["share"].nlargest(_MOST_DESCRIBED).index)
        ]
        found.text.append(f"A switch is placed to within about {signal.span(finder.time_scale_)}.")
        found.charts = [Chart(views=_views(signal, labels, profiles), menu="Column")]
        found.table = agreement.table("Regime", labels, signal)
        found.table.header[2:2] = ["Stays", "Median stay"]
        for row, stay in zip(found.table.rows, stays.itertuples(), strict=True):
            row[2:2] = [f"{stay.visits:,}", signal.span(round(stay.median))]
    if signal.labels is not None:
        found.answer += " " + agreement.sentence("The regimes", labels, signal.labels)
    return found


def _character(signal: Signal, profiles: pd.DataFrame, regime: int) -> str:
    """What most sets a regime apart from the rest: a column's level, its spread or its pace."""
    own = profiles.loc[regime]
    usual_period = np.log(profiles["period"]).groupby(level="channel", sort=False).mean()
    traits = {
        ("low", "high"): own["shift"].to_numpy() / _CLEAR_SHIFT,
        ("calm", "swinging widely"): np.log(own["spread_ratio"].clip(lower=0.1)) / np.log(2),
        ("changing fast", "changing slowly"): (np.log(own["period"]) - usual_period)
        / np.log(_CLEAR_RATIO),
    }
    marks = []
    for words, strengths in traits.items():
        strengths = np.nan_to_num(np.asarray(strengths))
        if abs(strengths[channel := int(np.abs(strengths).argmax())]) >= 1:
            marks.append(f"{column_name(signal, channel)} {words[int(strengths[channel] > 0)]}")
    return f"has {listed(marks)}" if marks else "is near the overall level, spread and pace"


def _views(signal: Signal, labels: np.ndarray, profiles: pd.DataFrame) -> list[View]:
    """The columns that differ most among regimes, each over the regimes' colours."""
    timeline = Timeline(signal, _MOST_POINTS)
    differences = profiles[["shift", "spread_ratio"]].groupby(level="channel", sort=False).std()
    channels = np.argsort(-differences.sum(axis=1).to_numpy(), stable=True)[:_MOST_CHANNELS]
    shown = labels[timeline.rows]
    edges = np.r_[0, np.flatnonzero(np.diff(shown)) + 1, len(shown) - 1]
    places = timeline.at(timeline.rows[edges])
    stays = []
    for regime in np.unique(labels):
        own = np.flatnonzero(shown[edges[:-1]] == regime)
        x = [corner for at in own for corner in (*[places[at]] * 2, *[places[at + 1]] * 2, None)]
        y, color = [0, 1, 1, 0, None] * len(own), charts.group_color(regime)
        style = {"fill": "toself", "fillcolor": color, "opacity": 0.4, "hoverinfo": "skip"}
        stays.append(charts.line(x, y, f"Regime {regime}", color, "solid", 0, **style))
    axes = {
        "xaxis": timeline.axis,
        "yaxis": {"visible": False, "range": [0, 1], "fixedrange": True},
    }
    views = []
    for channel in channels:
        name, heights = column_name(signal, channel), timeline.y(signal.values[:, channel])
        line = charts.line(
            timeline.x, heights, name, INK, "solid", 0.8, yaxis="y2", showlegend=False
        )
        over = charts.axis(name, overlaying="y", showgrid=False)
        views.append(charts.view([*stays, line], label=name, hovermode="x", yaxis2=over, **axes))
    return views
