"""The blocks of the report that back one dataset's finding, with their captions."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gamma_core.errors import InputError
from gamma_core.report import comparisons, dynamics
from gamma_core.report.explorer import MOST_MAPS, explorer, lay_out
from gamma_core.report.gallery import Gallery
from gamma_core.report.lineup import FAMILIES, fig_1_cells
from gamma_core.report.section import Block, Finding
from gamma_core.report.study import Cell, Study
from gamma_core.report.unusual import unusual_intervals

_MOST_STATES = 3
_MOST_PRINTED_MAPS = 8
_BANDS = "Lines are means over replicates; bands span the lowest to the highest."


def add_evidence(
    finding: Finding, study: Study, cells: dict[str, Cell], most_cells: int, gallery: Gallery
) -> None:
    """`cells` is the study's line-up, and `most_cells` bounds its heat maps."""
    if len(study.table) > 1 and (study.cube["status"] == "done").any():
        finding.blocks.append(_every_setting(study, cells.get("static"), most_cells, gallery))
    if (chosen := study.chosen) is None:
        return
    with _unless_refused(finding, "Unusual intervals"):
        model = chosen.model(calibrate=True)
        sentence, block = unusual_intervals(study.name, study.dataset, model, gallery)
        finding.sentences.append(sentence)
        finding.blocks.append(block)
    finding.blocks.append(_kinds_of_memory(study, cells, gallery))
    rivals = [cell for family, cell in cells.items() if family != "static" and cell != chosen]
    shown = [cell for cell in cells.values() if cell in [chosen, *rivals][:_MOST_STATES]]
    with _unless_refused(finding, "Recurrence plots"):
        finding.blocks.append(dynamics.state_space(study, shown, gallery))
    with _unless_refused(finding, "Surrogates"):
        finding.blocks.append(dynamics.surrogates(study, chosen))


@contextmanager
def _unless_refused(finding: Finding, title: str) -> Iterator[None]:
    """A series too short for one measure must not cost the rest of the report."""
    try:
        yield
    except InputError as error:
        finding.blocks.append(Block(title=title, text=[f"Not shown: {error}."]))


def _every_setting(study: Study, static: Cell | None, most_cells: int, gallery: Gallery) -> Block:
    maps = lay_out(study, MOST_MAPS, most_cells)
    text = [
        "Each square is one setting, averaged over replicates, and lighter is better. Choose one"
        " to see its curves."
        + " The star marks the chosen model." * bool(study.chosen)
        + " Dashed curves are those of the best model without memory." * bool(static)
    ]
    if {"order", "beta"} & set(study.axes):
        text.append(
            "K is the number of memory stages, and β says how slowly each fades. The memory reaches"
            " back about K/(1−β) steps, so K = 0 has none."
        )
    if "context" in study.axes:
        text[-1] += (
            " A winner context is built from the model's own past states, as in the gamma paper;"
            " the other contexts are built from the signal itself."
        )
    if maps.positions.size < len(study.table):
        text.append(
            f"These are {maps.positions.size:,} of {len(study.table):,} settings: the maps with the"
            " best cells, and evenly spaced values of long axes. The cube has them all."
        )
    block = Block(title="Every setting", text=text, explorer=explorer(study, maps, static))
    if study.chosen:
        figure = comparisons.heat_maps(study, lay_out(study, _MOST_PRINTED_MAPS, most_cells))
        caption = f"The maps of {study.by} error for print, with the chosen cell outlined:"
        block.pictures.append(gallery.add(f"heat-{study.name}", figure, caption, shown=False))
    return block


def _kinds_of_memory(study: Study, cells: dict[str, Cell], gallery: Gallery) -> Block:
    block = Block(title="Kinds of memory compared")
    if paper := fig_1_cells(study):
        beyond = [c for f, c in cells.items() if f not in ("static", "merge") and c != paper[-1]]
        caption = (
            f"The gamma paper's Fig. 1, on {study.name}: the temporal quantisation error (TQE) on"
            f" the training part. {_BANDS}" + " The panels differ in scale." * bool(beyond)
        )
        figure = comparisons.fig_1(paper, beyond)
        block.pictures.append(gallery.add(f"fig1-{study.name}", figure, caption))
    caption = (
        f"Errors on the test part, for the chosen model and for the cell of each other kind with"
        f" the least {study.by} error on validation. {_BANDS}"
    )
    figure = comparisons.held_out_errors(list(cells.values()))
    block.pictures.append(gallery.add(f"errors-{study.name}", figure, caption))
    if graphs := _with_graphs(study, paper):
        caption = (
            "The topographic function of models with an output graph of N units. It counts folds"
            " for k > 0 and tears for k < 0; for a faithful map it is 0 throughout."
        )
        figure = comparisons.topographic_functions(graphs)
        block.pictures.append(gallery.add(f"phi-{study.name}", figure, caption))
    laid_out = study.table["model"].isin(["som", "gcs"]) & (study.scores("units") > 1)
    best = study.best(np.where(laid_out, study.scores(f"{study.by}_error"), np.nan))
    if best and not study.dataset.generated:
        caption = (
            f"The map of {best.name}. Dark areas of the U-map hold similar states. On the right,"
            " lines join units that the signal makes neighbours, so a long line is a fold."
        )
        block.pictures.append(gallery.add(f"map-{study.name}", dynamics.state_map(best), caption))
    return block


def _with_graphs(study: Study, paper: list[Cell]) -> list[Cell]:
    """The best cell of each kind that has a Φ(k), or the paper's own where Fig. 1 has one."""
    has_graph = np.isfinite(study.scores("topographic_error"))
    scores = np.where(has_graph, study.scores(f"{study.by}_error"), np.nan)
    cells = {family: study.best(scores, family=family) for family in FAMILIES}
    cells |= {cell.params["family"]: cell for cell in paper if cell.params["model"] == "som"}
    return [cell for cell in cells.values() if cell]
