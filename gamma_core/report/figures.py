"""Draw one sweep: its figures as PNG and PDF, and its section of the report."""

import json
from collections.abc import Callable
from pathlib import Path

import xarray as xr
import yaml

from gamma_core.errors import InputError
from gamma_core.plot.style import paper_style
from gamma_core.report import comparisons, dynamics, gamma_claims
from gamma_core.report.explain import explain
from gamma_core.report.explorer import MOST_MAPS, Maps, explorer, lay_out
from gamma_core.report.gallery import Gallery
from gamma_core.report.lineup import fig_1_cells, is_baseline, lineup
from gamma_core.report.section import Block, Finding, Section, figure_folder, write_section
from gamma_core.report.study import Cell, Study
from gamma_core.report.unusual import unusual_intervals
from gamma_core.sweep.results import Results

MOST_DATASETS = 20
"""Later datasets of a sweep get a finding, but no figures."""
MOST_CELLS = 2400
"""The cells that a sweep's heat maps share."""

_MOST_STATES = 3
_BANDS = "Lines are means over replicates; bands span the lowest to the highest."


def draw_sweep(results_folder: str | Path, sweep: str) -> list[Path]:
    """Fill `figures/<sweep>` in the results folder, and return the files written."""
    results = Results(results_folder)
    cube = results.cube(sweep)
    gallery = Gallery(figure_folder(results_folder, sweep))
    config = yaml.safe_dump(
        json.loads(cube.attrs["config"]),
        allow_unicode=True,
        sort_keys=False,
        default_flow_style=None,
    )
    section = Section(sweep=sweep, provenance=_provenance(cube), config=config)
    names = cube["dataset"].values.tolist()
    with paper_style():
        for rank, name in enumerate(names):
            study = Study(results, sweep, name)
            if is_baseline(study):
                continue
            finding = explain(study)
            section.findings.append(finding)
            cells = lineup(study)
            section.claims += gamma_claims.claims(study, cells)
            if rank < MOST_DATASETS:
                maps = lay_out(study, MOST_MAPS, MOST_CELLS // min(len(names), MOST_DATASETS))
                _add_evidence(finding, study, cells, maps, gallery)
            else:
                finding.notes.append(f"Only a sweep's first {MOST_DATASETS} datasets are drawn.")
        if not all(results.dataset(sweep, name).temporal for name in names):
            _add_topology(section, results, gallery)
    return [*gallery.paths, write_section(results_folder, section)]


def _add_topology(section: Section, results: Results, gallery: Gallery) -> None:
    from gamma_core.report import topology  # its layout code is of no use to a time series

    pictures = [
        gallery.add(name, figure, str(figure.get_label()))
        for name, figure in topology.figures(results, section.sweep)
    ]
    if pictures:
        section.blocks.append(Block(title="Topology", pictures=pictures))
        section.claims += topology.claims(results)


def _add_evidence(
    finding: Finding, study: Study, cells: dict[str, Cell], maps: Maps, gallery: Gallery
) -> None:
    def add(title: str, make: Callable[[], Block]) -> None:
        try:
            finding.blocks.append(make())
        except InputError as error:  # such as a series too short for one of the measures
            finding.blocks.append(Block(title=title, text=[f"Not shown: {error}."]))

    def unusual() -> Block:
        sentence, block = unusual_intervals(study.name, study.dataset, chosen.model(True), gallery)
        finding.sentences.append(sentence)
        return block

    if len(study.table) > 1 and (study.cube["status"] == "done").any():
        finding.blocks.append(_every_cell(study, maps, cells.get("static"), gallery))
    if study.chosen is None:
        return
    chosen = study.chosen
    finding.blocks.append(_kinds_of_memory(study, cells, gallery))
    add("Where it looks unusual", unusual)
    shown = [cell for family, cell in cells.items() if family != "static" or cell == chosen]
    shown = sorted(shown, key=lambda cell: cell != chosen)[:_MOST_STATES]
    shown = [cell for cell in cells.values() if cell in shown]
    add("The states that the models find", lambda: dynamics.state_space(study, shown, gallery))
    add("Is the structure real?", lambda: dynamics.surrogates(study, chosen))


def _every_cell(study: Study, maps: Maps, static: Cell | None, gallery: Gallery) -> Block:
    text = [
        "Each square is one setting, averaged over replicates; lighter is better. Choose one to"
        " see its curves."
    ]
    if study.chosen:
        text[0] += " The star marks the chosen model" + (
            ", and dashed curves are the best without memory." if static else "."
        )
    if "order" in study.axes or "beta" in study.axes:
        text.append(
            "K is the number of memory stages, and β how slowly each fades. The memory reaches"
            " back about K / (1 − β) steps; K = 0 has none."
        )
    if maps.positions.size < len(study.table):
        text.append(
            f"These are {maps.positions.size:,} of {len(study.table):,} settings: the maps with"
            " the best cells, and evenly spaced values of long axes. The cube has all."
        )
    block = Block(title="Every setting", text=text, explorer=explorer(study, maps, static))
    if study.chosen:
        few = lay_out(study, 8, MOST_CELLS)
        caption = (
            f"{study.by.capitalize()} error on the validation part, for print. The chosen cell is"
            " outlined."
        )
        block.pictures.append(
            gallery.add(f"heat-{study.name}", comparisons.heat_maps(study, few), caption)
        )
    return block


def _kinds_of_memory(study: Study, cells: dict[str, Cell], gallery: Gallery) -> Block:
    block = Block(title="Kinds of memory compared")
    if paper := fig_1_cells(study):
        beyond = [
            cell
            for family, cell in cells.items()
            if family not in ("static", "merge") and cell != paper[-1]
        ]
        caption = (
            f"The gamma paper's Fig. 1, on {study.name}: temporal quantisation error on the"
            f" training part. {_BANDS}"
        )
        block.pictures.append(
            gallery.add(f"fig1-{study.name}", comparisons.fig_1(paper, beyond), caption)
        )
    caption = (
        f"Errors on the test part, for the cell of each kind with the best {study.by} error on"
        f" validation. {_BANDS}"
    )
    figure = comparisons.held_out_errors(list(cells.values()))
    block.pictures.append(gallery.add(f"errors-{study.name}", figure, caption))
    if graphs := _with_graphs(study, paper):
        caption = (
            "The topographic function of the models that have an output graph, for N units. It"
            " counts folds for k > 0 and tears for k < 0; a faithful map is 0 throughout."
        )
        figure = comparisons.topographic_functions(graphs)
        block.pictures.append(gallery.add(f"phi-{study.name}", figure, caption))
    return block


def _with_graphs(study: Study, paper: list[Cell]) -> list[Cell]:
    """The best cell of each kind that has a Φ(k), or the paper's own where Fig. 1 has one."""
    scores = study.scores(f"{study.by}_error") + 0 * study.scores("topographic_error")
    cells = {family: study.best(scores, family=family) for family in comparisons.LINES}
    cells |= {cell.params["family"]: cell for cell in paper if cell.params["model"] == "som"}
    return [cell for cell in cells.values() if cell]


def _provenance(cube: xr.Dataset) -> dict[str, str]:
    def pairs(key: str) -> str:
        return ", ".join(f"{name} {value}" for name, value in json.loads(cube.attrs[key]).items())

    sizes = " × ".join(f"{size} {axis}" for axis, size in cube["status"].sizes.items())
    return {
        "Made from": cube.attrs["source"],
        "Created": cube.attrs["created"],
        "Cells": f"{cube['status'].size:,} ({sizes}), of which {cube.attrs['failed_cells']:,} failed",
        "Code hash": cube.attrs["code_hash"],
        "Data hashes": pairs("data_hashes"),
        "Versions": pairs("versions"),
    }
