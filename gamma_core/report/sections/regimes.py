"""Which regimes a signal has, and when."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gamma_core.datasets.signal import Signal
from gamma_core.plot.regimes import regime_color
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
_CLEAR_SHIFT, _CLEAR_RATIO = 0.5, 1.3
_FAINT = 0.3  # of a clear step
_TRAIT_WORDS = {
    "shift": ("is low", "is high"),
    "spread_ratio": ("is calm", "swings widely"),
    "period": ("changes fast", "changes slowly"),
}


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
            f"In regime {regime}, {_character(signal, profiles, regime)}."
            for regime in sorted(stays["share"].nlargest(_MOST_DESCRIBED).index)
        ]
        found.text.append(f"A switch is placed to within about {signal.span(finder.time_scale_)}.")
        found.charts = [Chart(views=[_view(signal, labels, profiles)])]
        found.table = agreement.table("Regime", labels, signal)
        found.table.header[2:2] = ["Stays", "Median stay"]
        for row, stay in zip(found.table.rows, stays.itertuples(), strict=True):
            row[2:2] = [f"{stay.visits:,}", signal.span(round(stay.median))]
    if signal.labels is not None:
        found.answer += " " + agreement.sentence("The regimes", labels, signal.labels)
    return found


def _character(signal: Signal, profiles: pd.DataFrame, regime: int) -> str:
    """What most sets a regime apart from the others: a column's level, its spread or its pace."""
    traits, marks = _traits(profiles).loc[regime], []
    least = np.clip(traits.abs().max(axis=None), _FAINT, 1)
    for trait, strengths in traits.items():
        if abs(strengths.iloc[channel := int(strengths.abs().argmax())]) >= least:
            words = _TRAIT_WORDS[str(trait)][int(strengths.iloc[channel] > 0)]
            marks.append(f"{column_name(signal, channel)} {words}")
    return listed(marks) or "level, spread and pace are about average"


def _traits(profiles: pd.DataFrame) -> pd.DataFrame:
    """How far each (regime, channel) lies from the regimes' mean, where 1 is a clear step."""
    ratios = np.log(profiles[["spread_ratio", "period"]].clip(lower=0.01)) / np.log(_CLEAR_RATIO)
    traits = ratios.assign(shift=profiles["shift"] / _CLEAR_SHIFT)[list(_TRAIT_WORDS)]
    return (traits - traits.groupby(level="channel").transform("mean")).fillna(0)


def _view(signal: Signal, labels: np.ndarray, profiles: pd.DataFrame) -> View:
    """The columns that differ most among regimes, over the regimes' colours."""
    timeline = Timeline(signal, _MOST_POINTS)
    shown = labels[timeline.rows]
    edges = np.r_[0, np.flatnonzero(np.diff(shown)) + 1, len(shown) - 1]
    places, stays = timeline.at(timeline.rows[edges]), []
    for regime in np.unique(labels):
        own = np.flatnonzero(shown[edges[:-1]] == regime)
        x = [corner for at in own for corner in (*[places[at]] * 2, *[places[at + 1]] * 2, None)]
        y, color = [0, 1, 1, 0, None] * len(own), regime_color(regime)
        style = {"fill": "toself", "fillcolor": color, "opacity": 0.35, "hoverinfo": "skip"}
        stays.append(charts.line(x, y, f"Regime {regime}", color, "solid", 0, **style))

    differences = _traits(profiles).abs().sum(axis=1).groupby(level="channel", sort=False).sum()
    panels = []
    for channel in sorted(np.argsort(-differences.to_numpy(), stable=True)[:_MOST_CHANNELS]):
        name, heights = column_name(signal, channel), timeline.y(signal.values[:, channel])
        panels.append(
            (name, [charts.line(None, heights, name, INK, "solid", 0.8, showlegend=False)])
        )
    return charts.stacked(panels, timeline.x, stays, xaxis=timeline.axis)
