"""The best setting of each kind of memory, side by side: their errors and their topology."""

import numpy as np
from matplotlib.figure import Figure

from gamma_core.plot.style import INK, SKY, panels
from gamma_core.report import charts
from gamma_core.report.document import Chart, Section
from gamma_core.report.gallery import Gallery
from gamma_core.report.lineup import (
    BANDS,
    LEGEND_ROW,
    PENS,
    curve_traces,
    lineup,
    print_curves,
    print_legend,
)
from gamma_core.report.names import measure_name
from gamma_core.report.papers import gamma
from gamma_core.report.simple_forecasts import repetition_errors
from gamma_core.report.study import NetSetting, Study
from gamma_core.report.words import capitalised

_ERRORS = {"forecast_error": ("Forecast", "Rows ahead"), "recall_error": ("Recall", "Rows back")}


def sections(study: Study, gallery: Gallery | None) -> list[Section]:
    is_tested = np.isfinite(study.scores("forecast_error", "test")).any()
    return [*([_errors(study, gallery)] if is_tested else []), *_topology(study, gallery)]


def _errors(study: Study, gallery: Gallery | None) -> Section:
    best = list(lineup(study).values())
    found = Section(title="Kinds of memory compared", claims=gamma.our_aims(study))
    found.text.append(
        "The chosen setting, and the best of each other kind by"
        f" {measure_name(study.cube, study.criterion)} on validation. {BANDS}"
    )
    traces = {variable: curve_traces(best, variable) for variable in _ERRORS}
    if gallery and study.chosen:
        leads = study.measuring.leads.tolist()
        simple = zip(repetition_errors(study.chosen).items(), (INK, SKY), strict=False)
        traces["forecast_error"] += [
            charts.line(leads, charts.numbers(errors), capitalised(name), color, "longdash", 1)
            for (name, errors), color in simple
        ]
        found.pictures.append(gallery.add(f"errors-{study.name}", printed_errors(best)))
    for variable, (title, along) in _ERRORS.items():
        up = charts.axis(f"{title} error on the test part", rangemode="tozero")
        view = charts.view(traces[variable], xaxis=charts.axis(along), yaxis=up, hovermode="x")
        found.charts.append(Chart(views=[view]))
    return found


def printed_errors(settings: list[NetSetting]) -> Figure:
    figure, axes = panels(1, 2, size=(2.85, 1.9), bottom=0.55 + LEGEND_ROW * len(settings))
    for letter, ax, (variable, (title, along)) in zip("ab", axes, _ERRORS.items(), strict=True):
        print_curves(ax, settings, variable)
        ax.set_title(f"({letter}) {title}", loc="center")  # the left is where a power of ten goes
        ax.set(xlabel=along, ylabel="RMS error on the test part")
    print_legend(axes[0])
    return figure


def _topology(study: Study, gallery: Gallery | None) -> list[Section]:
    """The best setting of each kind that has a Φ(k), or the paper's own where Fig. 1 has one."""
    scores = np.where(np.isfinite(study.scores("phi")), study.ranking, np.nan)
    best = {family: study.best(scores, family=family) for family in PENS}
    paper = gamma.fig_1_settings(study)
    best |= {net.params["family"]: net for net in paper if net.params["model"] == "som"}
    if not gallery or not (nets := [net for net in best.values() if net]):
        return []
    axes = {"xaxis": charts.axis("Hops k"), "yaxis": charts.axis("Φ(k)", rangemode="tozero")}
    found = Section(
        title="How faithful are the maps?",
        text=[
            "The topographic function of the nets that have an output graph. It counts folds for"
            " k > 0 and tears for k < 0; for a faithful map it is 0 throughout."
        ],
        charts=[Chart(views=[charts.view(curve_traces(nets, "phi"), hovermode="x", **axes)])],
        pictures=[gallery.add(f"phi-{study.name}", printed_topographic_functions(nets))],
    )
    return [found]


def printed_topographic_functions(nets: list[NetSetting]) -> Figure:
    figure, (ax,) = panels(size=(5.2, 1.9), bottom=0.55 + LEGEND_ROW * len(nets))
    print_curves(ax, nets, "phi")
    ax.set(xlabel="Hops k", ylabel="Φ(k)")
    print_legend(ax)
    return figure
