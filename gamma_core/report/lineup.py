"""Which cells the figures compare."""

from gamma_core.report.study import Cell, Study

FAMILIES = ("static", "merge", "gamma", "signal", "forecast", "delay")
_FIG_1 = (
    {"model": "som", "family": "static"},
    {"model": "ng", "family": "static"},
    {"model": "som", "family": "merge", "beta": 0.6},
    {"model": "som", "family": "gamma", "order": 6, "beta": 0.1},
)


def fig_1_cells(study: Study) -> list[Cell]:
    """SOM, NG, MSOM and γ-SOM as in the gamma paper's Fig. 1, or none unless all four finished."""
    cells = [cell for wanted in _FIG_1 if (cell := study.best(**wanted))]
    return cells if len(cells) == len(_FIG_1) else []


def lineup(study: Study) -> dict[str, Cell]:
    """The best cell with each kind of memory, by validation error, in the order of `FAMILIES`.

    The chosen cell stands for its own kind. The delay line may come from another sweep.
    """
    cells = {family: study.best(family=family) for family in FAMILIES}
    if study.chosen:
        cells[study.chosen.params["family"]] = study.chosen
        baselines = (peer.best(family="delay") for peer in study.peers())
        cells["delay"] = cells["delay"] or next(filter(None, baselines), None)
    return {family: cell for family, cell in cells.items() if cell}


def is_baseline(study: Study) -> bool:
    """Whether these cells are only the delay line that another sweep's figures show."""
    if study.chosen is None or (study.table["family"] != "delay").any():
        return False
    return any(
        lineup(peer).get("delay", study.chosen).study.sweep == study.sweep
        for peer in study.peers()
        if peer.chosen
    )
