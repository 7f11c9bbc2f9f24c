"""A study's finding, in words for someone who has never heard of β."""

from collections import Counter

import numpy as np

from gamma_core.datasets.signal import Signal
from gamma_core.report.section import Finding
from gamma_core.report.study import Cell, Study
from gamma_core.report.words import count, listed, number, with_spread, without_folders

DRIFT_ERROR_RATIO = 1.3
DRIFT_DEVIATIONS = 1.0
_MOST_CELLS_DESCRIBED = 4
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


def explain(study: Study) -> Finding:
    finding = Finding(dataset=study.name, headline="", notes=_notes(study))
    failures = Counter(study.cube["failure"].values[study.cube["status"].values == "failed"])
    if failures.total() == study.cube["status"].size:
        finding.headline = "Nothing was found: every cell failed."
    elif not study.dataset.temporal:
        finding.headline, finding.sentences = _clusters(study)
    elif study.chosen is None:
        finding.headline = (
            f"No model could be chosen: no cell has a {study.by} error on validation."
        )
        finding.sentences = ["If the sequences are short, lower max_lag and max_lead."]
    else:
        finding.headline, finding.sentences = _memory(study, study.chosen)
        finding.cautions = _drift(study, study.chosen)
    if study.chosen or (len(study.table) == 1 and not failures and not study.dataset.temporal):
        finding.export = [f"--sweep={study.sweep}", f"--dataset={study.name}"]
    if failures:
        finding.cautions.append(
            f"{failures.total():,} of {count(study.cube['status'].size, 'cell')} failed."
            f" The commonest cause: {without_folders(failures.most_common(1)[0][0])[:300]}"
        )
    return finding


def _memory(study: Study, cell: Cell) -> tuple[str, list[str]]:
    choice, signal = study.choice, study.dataset.signal
    assert choice is not None
    reach = signal.span(int(study.cube["lead" if study.by == "forecast" else "lag"][-1]))
    task = f"{study.by} up to {reach} {'ahead' if study.by == 'forecast' else 'back'}"
    errors = cell.runs(f"{study.by}_error")
    gain = 1 - choice.test / choice.static_test if choice.static_test > 0 else np.nan
    depth = signal.span(_depth(cell))

    if choice.memory_helps is None:
        tried = "no model with memory" if cell.params["order"] == 0 else "no model without memory"
        headline = f"{cell.name} is chosen to {task}. The sweep has {tried} to compare it with."
    elif not choice.memory_helps:
        headline = f"Memory does not help: no model with memory is clearly better able to {task}."
    elif gain >= 0.005:
        headline = (
            f"Memory helps: a memory of about {depth} cuts the {study.by} error by {gain:.0%}."
        )
    else:
        headline = (
            f"A memory of about {depth} helps on validation, but the test part does not confirm it."
        )

    sentences = [
        f"The chosen model, {cell.name}, is {_MODELS[cell.params['model']]} of"
        f" {count(round(cell.runs('units').mean()), 'unit')} that"
        f" {_MEMORIES[cell.params['family']]}." + _filters(cell, signal)
    ]
    if np.isfinite(choice.test):
        spread = f" over {len(errors)} replicates" if len(errors) > 1 else ""
        against = f", against {number(choice.static_test)} without memory" * bool(
            choice.memory_helps
        )
        sentences.append(
            f"Asked to {task} in the test part, which played no role in the choice, it is off by"
            f" {with_spread(errors)}{spread}{against}. {_scale(study, cell)}"
        )
    return headline, sentences


def _depth(cell: Cell) -> int:
    """The gamma filter's mean delay K / (1 − β), in rows."""
    params = cell.params
    fading = 1 if params["family"] == "delay" else 1 - params["beta"]
    return round(params["order"] / fading * params["downsample"])


def _filters(cell: Cell, signal: Signal) -> str:
    block, trend = int(cell.params["downsample"]), int(cell.params["detrend"])
    steps = [f"subtracts the mean of the last {signal.span(trend)}"] * (trend > 0)
    steps += [f"averages blocks of {signal.span(block)}"] * (block > 1)
    return f" It first {listed(steps)}." if steps else ""


def _scale(study: Study, cell: Cell) -> str:
    """What to hold an error against."""
    values = study.dataset.part("test").values
    if values.shape[1] > 1 and cell.params["standardize"]:
        return "Errors are in units of each column's standard deviation in training."
    spread = np.sqrt(values.var(axis=0).mean())
    return f"For scale, that part's standard deviation is {number(spread)}."


def _drift(study: Study, cell: Cell) -> list[str]:
    """Whether the test part has left the training level, or is much harder than validation."""
    train, test = (study.dataset.part(split) for split in ("train", "test"))
    assert study.choice is not None
    signs = []
    if len(test):
        moves, spread = (
            test.values.mean(axis=0) - train.values.mean(axis=0),
            train.values.std(axis=0),
        )
        shifts = np.divide(np.abs(moves), spread, out=np.zeros_like(moves), where=spread > 0)
        if shifts[worst := shifts.argmax()] > DRIFT_DEVIATIONS:
            signs.append(
                f"the mean of {train.columns[worst]} is {shifts[worst]:.1f} standard deviations"
                f" {'above' if moves[worst] > 0 else 'below'} that of the training part"
            )
    harder = study.choice.test > DRIFT_ERROR_RATIO * study.choice.validation > 0
    # A rise in error alone may come from one bad stretch.
    verdict = "has drifted" if signs else "has drifted, or holds unusual events"
    if harder:
        ratio = study.choice.test / study.choice.validation
        signs.append(f"the error there is {ratio:.1f} times that on the validation part")
    if not signs:
        return []
    advice = (
        "If the change lasts, expect larger errors and more alarms on new data."
        if harder
        else "Even so, the error there is close to or under that on validation."
    )
    return [f"The test part {verdict}: {', and '.join(signs)}. {advice}"]


def _clusters(study: Study) -> tuple[str, list[str]]:
    points = count(len(study.dataset.signal), "point")
    errors = study.scores("quantization_error", "train")
    cells = [Cell(study, int(i)) for i in np.argsort(errors)[: np.isfinite(errors).sum()]]
    sentences = [_describe_map(cell) for cell in cells[:_MOST_CELLS_DESCRIBED]]
    meshes = study.values("meshes")
    if len(cells) == 1 and cells[0].params["model"] in ("gcs", "gng"):
        low, high = int(np.nanmin(meshes)), int(np.nanmax(meshes))
        found = (
            f"{low} to {high} separate meshes"
            if low < high
            else count(low, "mesh", "separate meshes")
        )
        return f"The net covers the {points} with {found}{', or clusters' * (high > 1)}.", sentences
    return (
        f"{count(len(errors), 'net')} mapped the {points}, which have no order in time.",
        sentences,
    )


def _describe_map(cell: Cell) -> str:
    facts = [f"a quantisation error of {with_spread(cell.runs('quantization_error', 'train'))}"]
    if np.isfinite(phi := cell.data["phi"].sel(k=0).values).all():
        facts.append(f"Φ(0) = {with_spread(phi)} (0 is a perfectly faithful map)")
    return f"{cell.name} has {listed([count(round(cell.runs('units').mean()), 'unit'), *facts])}."


def _notes(study: Study) -> list[str]:
    signal = study.dataset.signal
    if study.dataset.generated:
        return [f"Synthetic data, from the generator {study.spec['generator']}."]
    return [note[:1000] for note in signal.notes]
