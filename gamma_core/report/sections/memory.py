"""How much memory a signal has, in words for someone who has never heard of β."""

import numpy as np

from gamma_core.plot.style import BLUE, GREY, VERMILION
from gamma_core.report import charts
from gamma_core.report.document import Chart, Section
from gamma_core.report.gallery import Gallery
from gamma_core.report.names import measure_name
from gamma_core.report.papers.claims import MARGIN
from gamma_core.report.simple_forecasts import repetition_errors
from gamma_core.report.study import Setting, Study
from gamma_core.report.words import capitalised, count, listed, number

TITLE = "How much memory does it have?"
_LEAST_GAIN = 0.005
_MOST_DOTS = 1500
_TICKS = [step * 10**power for power in range(7) for step in (1, 3)]
_MODELS = {
    "som": "a self-organising map",
    "ng": "a neural gas",
    "gng": "a growing neural gas",
    "gcs": "a growing cell structure",
}
_MEMORIES = {
    "static": "sees only the present value",
    "merge": "remembers through its own previous state",
    "gamma": "remembers through its own previous states",
    "signal": "keeps fading averages of the signal",
    "forecast": "keeps fading averages of the signal, weighted for forecasting",
    "delay": "keeps the latest values as they are",
}


def section(study: Study, gallery: Gallery | None) -> Section:
    """Without a `gallery` the data is not read, so spans are only given in rows."""
    chosen, choice, error = study.chosen, study.choice, measure_name(study.cube, study.criterion)
    if chosen is None or choice is None:
        return Section(
            title=TITLE,
            verdict="Not known",
            answer=f"No model could be chosen: no cell has a {error} on validation.",
            text=["If the sequences are short, lower max_lag and max_lead."],
        )

    def span(rows: int) -> str:
        return study.dataset.signal.span(rows) if gallery else count(rows, "row")

    found = Section(title=TITLE, verdict="Not known")
    if choice.memory_helps is None:
        tried = "with" if chosen.params["order"] == 0 else "without"
        found.answer = (
            f"{chosen.name} is chosen by {error}. The sweep has no model {tried} memory to compare"
            " it with."
        )
    elif not choice.memory_helps:
        found.verdict = "None that helps"
        found.answer = f"Memory does not help: no net with memory has a clearly better {error}."
    else:
        rows = depth(chosen.params) if chosen.is_ours else None
        memory = f"a memory of about {span(rows)}" if rows else chosen.name
        found.verdict = f"About {span(rows)}" if rows else "Memory helps"
        if gain(study) >= _LEAST_GAIN:
            verb = "cuts" if choice.test < choice.static_test else "raises"
            found.answer = f"Memory helps: {memory} {verb} a net's {error} by {gain(study):.0%}."
        else:
            found.verdict = "Not confirmed"
            found.answer = (
                f"{capitalised(memory) if rows else memory} helps on validation, but the test part"
                " does not confirm it."
            )

    if choice.memory_helps and len(depths := _depths_nearly_best(study)) > 1:
        found.text.append(
            f"Memories from {span(depths[0])} to {span(depths[-1])} do about as well."
        )
    if chosen.is_ours:
        block, trend = int(chosen.params["downsample"]), int(chosen.params["detrend"])
        filters = [f"subtracts the mean of the last {span(trend)}"] * (trend > 0)
        filters += [f"averages blocks of {span(block)}"] * (block > 1)
        found.text.append(
            f"The chosen net, {chosen.name}, is {_MODELS[chosen.params['model']]} of"
            f" {count(round(chosen.runs('units').mean()), 'unit')} that"
            f" {_MEMORIES.get(chosen.params['family'], 'has a memory')}."
            + f" It first {listed(filters)}."
            * bool(filters)
        )
    if np.isfinite(choice.test):
        found.text.append(
            f"On the test part, which played no role in the choice, its {error} is"
            f" {number(choice.test)}"
            + f", against {number(choice.static_test)} without memory" * bool(choice.memory_helps)
            + "."
        )
    if gallery and study.criterion == "forecast_error":
        _add_simple_forecasts(found, chosen)
    if choice.memory_helps is not None:
        found.charts = _error_by_depth(study, chosen)
    return found


def _add_simple_forecasts(found: Section, net: Setting) -> None:
    """Memory may help a net whose forecast is still of no use."""
    study, errors = net.study, {name: e.mean() for name, e in repetition_errors(net).items()}
    if not errors or not np.isfinite(ours := net.runs("forecast_error").mean()):
        return
    rival, reach = min(errors, key=errors.__getitem__), study.measuring.leads[-1]
    is_better = ours < (1 - MARGIN) * errors[rival]
    sentence = (
        f"Up to {study.dataset.signal.span(reach)} ahead, the net's own forecast is"
        f" {'better' if is_better else 'no better'} than {rival}, whose error is"
        f" {number(errors[rival])}."
    )
    if study.analysis and study.analysis.forecaster:
        found.text.append(f"{sentence} It only gauges the memory, and is not the forecast above.")
    else:
        (found.text if is_better else found.cautions).append(sentence)


def depth(params: dict) -> int:
    """The gamma filter's mean delay K / (1 − β), in rows."""
    fading = 1 if params["family"] == "delay" else 1 - params["beta"]
    return round(params["order"] / fading * params["downsample"])


def gain(study: Study) -> float:
    """The share by which the chosen setting beats the best without memory, on the test part."""
    choice = study.choice
    if choice is None or choice.memory_helps is None or not choice.static_test:
        return np.nan
    return (choice.static_test - choice.test) / abs(choice.static_test)


def _depths_nearly_best(study: Study) -> list[int]:
    best = np.nanmin(study.ranking)
    nets = (Setting(study, at) for at in np.flatnonzero(study.ranking <= best + MARGIN * abs(best)))
    return sorted({depth(net.params) for net in nets if net.is_ours})


def _error_by_depth(study: Study, chosen: Setting) -> list[Chart]:
    scores, static = study.scores(study.criterion), study.best(family="static")
    ranked = np.argsort(study.ranking)[: min(np.isfinite(scores).sum(), _MOST_DOTS)]
    nets = [net for at in ranked if (net := Setting(study, at)).is_ours and net.params["order"]]
    if not nets or static is None:
        return []

    def dots(
        shown: list[Setting], name: str, color: str, size: int, **style: object
    ) -> charts.Trace:
        depths = [depth(net.params) for net in shown]
        heights = charts.significant([scores[net.position] for net in shown])
        hover = {"text": [charts.text(net.name) for net in shown], "hoverinfo": "text+x+y"}
        return charts.dots(depths, heights, name, color, size, **hover, **style)

    traces = [dots(nets, "A net with memory", BLUE, 6, opacity=0.5)]
    ends = [min(traces[0]["x"]), max(traces[0]["x"])]
    level = charts.significant([scores[static.position]] * 2)
    traces.append(charts.line(ends, level, "The best without", GREY, "dash"))
    if chosen in nets:
        traces.append(dots([chosen], "Chosen", VERMILION, 15, marker={"symbol": "star"}))
    error = capitalised(measure_name(study.cube, study.criterion))
    axes = {
        "xaxis": charts.axis("Memory, in rows", type="log", tickvals=_TICKS, tickformat=",d"),
        "yaxis": charts.axis(f"{error} on validation"),
    }
    return [Chart(views=[charts.view(traces, **axes)])]
