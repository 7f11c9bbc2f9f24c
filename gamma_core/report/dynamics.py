"""How well a model's states trace the signal's own: recurrence, attractors and surrogates."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from gamma_core.inputs import as_starts
from gamma_core.metrics.rqa import recurrence, recurrence_matrix
from gamma_core.metrics.significance import recurrence_with_surrogates
from gamma_core.plot.maps import topology_preserving_map, u_map
from gamma_core.plot.states import attractor, recurrence_plot
from gamma_core.plot.style import DOTS_PER_INCH, INK, panels
from gamma_core.report.comparisons import LINES
from gamma_core.report.gallery import Gallery
from gamma_core.report.section import Block, Table
from gamma_core.report.study import Cell, Study
from gamma_core.report.words import listed, number
from gamma_core.sweep.measures.reference import reference

_STEPS_SHOWN = 300
_SIDE = _STEPS_SHOWN / DOTS_PER_INCH  # one pixel for each pair of steps
_SURROGATES = 19
_MEASURES = {"determinism": "Determinism", "longest_diagonal": "Longest diagonal"}


class _Trajectory(NamedTuple):
    title: str
    color: str
    states: np.ndarray


def state_space(study: Study, cells: list[Cell], gallery: Gallery) -> Block:
    truth = reference(study.dataset, 0, study.settings)
    train = study.dataset.part("train")
    trajectories = [
        _Trajectory("Delay embedding" if truth.embedding else "True state", INK, truth.states)
    ]
    for cell in cells:
        model, family = cell.model(), cell.params["family"]
        units = model.prototypes_ / (truth.scale if model.standardize else 1)
        winners = model.predict(train.values, train.lengths)[truth.rows]
        title = f"{family.capitalize()}, F1 = {cell.runs('recurrence_f1')[0]:.2f}"
        states = units[winners].reshape(len(winners), -1)
        trajectories.append(_Trajectory(title, LINES[family]["color"], states))

    known = "the generator's true state"
    if truth.embedding:
        delay, dimension = truth.embedding
        known = f"a delay embedding of the signal (dimension {dimension}, delay {delay})"
    names = listed([known, *(cell.name for cell in cells)])
    stride = study.settings.stride or 1
    step = f" A step is {train.span(stride)}." * (stride > 1)
    plots = _recurrence_plots(study, trajectories, truth.lengths)
    figure, axes = panels(1, len(trajectories), (_SIDE, _SIDE), (0.15, 0), left=0.5, bottom=0.1)
    for ax, (title, color, states) in zip(axes, trajectories, strict=True):
        attractor(states, ax, truth.lengths, color).set_title(title.partition(",")[0])
    return Block(
        title="The states that the models find",
        text=[
            "A recurrence plot marks each pair of moments at which the state is nearly the same."
            " Diagonal lines are stretches that repeat. F1 says how well a model's plot agrees with"
            " the first one, from 0 to 1."
            f" The models were picked by {study.by} error, so others may have a higher F1."
        ],
        pictures=[
            gallery.add(
                f"recurrence-{study.name}",
                plots,
                f"Recurrence plots of {names}, for the start of the training part. Thresholds and"
                " F1"
                f" are for its first {len(truth.rows):,} steps in replicate 0, at a target rate of"
                f" {study.settings.recurrence_rate:g}.{step}",
            ),
            gallery.add(
                f"attractor-{study.name}",
                figure,
                "The same states as trajectories, each on its first two principal components."
                " Dots are a model's units.",
            ),
        ],
    )


def _recurrence_plots(study: Study, trajectories: list[_Trajectory], lengths: np.ndarray) -> Figure:
    figure, axes = panels(1, len(trajectories), (_SIDE, _SIDE), (0.15, 0), left=0.5)
    rate, theiler = study.settings.recurrence_rate, study.settings.theiler
    shown = np.diff(np.unique(as_starts(lengths, lengths.sum()).clip(max=_STEPS_SHOWN)))
    for ax, (title, _, states) in zip(axes, trajectories, strict=True):
        threshold = recurrence(states, rate, theiler=theiler, lengths=lengths).threshold
        matrix = recurrence_matrix(
            states[:_STEPS_SHOWN], threshold=threshold, theiler=0, lengths=shown
        )
        recurrence_plot(matrix, ax).set_title(title)
        ax.yaxis.set_visible(ax is axes[0])
    return figure


def state_map(cell: Cell) -> Figure:
    """The U-map and the topology preserving map of a model that has a layout."""
    model, train = cell.model(), cell.study.dataset.part("train")
    figure, (left, right) = panels(1, 2, (2.0, 2.0), (0.4, 0), left=0.5, bottom=0.55)
    u_map(model, left).set_title("(a) U-map")
    topology_preserving_map(model, train.values, right, train.lengths)
    right.set_title("(b) Topology preserving map")
    return figure


def surrogates(study: Study, cell: Cell) -> Block:
    """The chosen model's recurrence measures on the test part, beside those on its surrogates."""
    test, settings = study.dataset.part("test"), study.settings
    found = recurrence_with_surrogates(
        cell.model(),
        test.values,
        test.lengths,
        n_surrogates=_SURROGATES,
        window=settings.recurrence_window,
        rate=settings.recurrence_rate,
        theiler=settings.theiler,
    )
    rows = []
    for state in found["state"].values.tolist():
        for measure, title in _MEASURES.items():
            values = found[measure].sel(state=state)
            row = [title, state, number(values.sel(series="original").values[0])]
            for series in ("shuffled", "iaaft"):
                others = values.sel(series=series).values
                p = found["p_value"].sel(measure=measure, state=state, series=series).item()
                row.append(f"{number(others.min())} to {number(others.max())} (p = {p:.2f})")
            rows.append(row)

    # One measure, fixed beforehand, decides: the best of four would pass too often by chance.
    p_values = found["p_value"].sel(measure="longest_diagonal", state="unquantised")
    shuffled, iaaft = (p_values.sel(series=s).item() <= 0.05 for s in ("shuffled", "iaaft"))
    if shuffled and iaaft:
        verdict = "longer than in every surrogate: more than linear noise would give"
    elif shuffled:
        verdict = "longer than in any shuffled series, but linear noise could explain it"
    else:
        verdict = "no longer than shuffled series reach, which is no evidence of repeating patterns"
    return Block(
        title="Is the structure real?",
        text=[
            f"On the test part, the longest repeat in the unquantised state is {verdict}.",
            "A memory draws diagonal lines even from noise, so the chosen model also read"
            f" {_SURROGATES}"
            f" shuffled copies of the test part, and {_SURROGATES} IAAFT copies, which keep its"
            " values"
            " and spectrum. The least possible p is 0.05.",
        ],
        table=Table(header=["Measure", "State", "Signal", "Shuffled", "IAAFT"], rows=rows),
    )
