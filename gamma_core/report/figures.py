"""Draw one sweep: its figures as PNG and PDF, and its section of the report."""

import json
from pathlib import Path
from typing import Any

import xarray as xr
import yaml

from gamma_core.plot.style import paper_style
from gamma_core.report.evidence import add_evidence
from gamma_core.report.explain import explain
from gamma_core.report.gallery import Gallery
from gamma_core.report.lineup import is_baseline, lineup
from gamma_core.report.papers import gamma as gamma_claims
from gamma_core.report.papers import topology
from gamma_core.report.section import Block, Section, figure_folder, write_section
from gamma_core.report.study import Study
from gamma_core.sweep.results import Results

MOST_DATASETS = 20
"""Later datasets of a sweep get a finding, but no figures."""
MOST_CELLS = 2400
"""The cells that a sweep's heat maps share."""


def draw_sweep(results_folder: str | Path, sweep: str, into: Path | None = None) -> list[Path]:
    """Fill `into`, by default the results' `figures/<sweep>`, and return the files written."""
    results = Results(results_folder)
    cube = results.cube(sweep)
    gallery = Gallery(into or figure_folder(results_folder, sweep))
    config = yaml.safe_dump(
        json.loads(cube.attrs["config"], object_hook=_names_for_paths),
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
                most_cells = MOST_CELLS // min(len(names), MOST_DATASETS)
                add_evidence(finding, study, cells, most_cells, gallery)
            else:
                finding.notes.append(f"Only a sweep's first {MOST_DATASETS} datasets are drawn.")
        pictures = [
            gallery.add(name, figure, str(figure.get_label()))
            for name, figure in topology.figures(results, sweep)
        ]
    if pictures:
        section.blocks.append(Block(title="Topology", pictures=pictures))
    section.claims += topology.claims(results, sweep)
    return [*gallery.paths, write_section(gallery.folder, section)]


def _names_for_paths(entry: dict[str, Any]) -> dict[str, Any]:
    """The page is passed on to others, who need not learn the user's folders."""
    for key in ("path", "plugins"):
        if isinstance(paths := entry.get(key), str):
            entry[key] = Path(paths).name
        elif isinstance(paths, list):
            entry[key] = [Path(str(path)).name for path in paths]
    return entry


def _provenance(cube: xr.Dataset) -> dict[str, str]:
    def pairs(key: str) -> str:
        return ", ".join(f"{name} {value}" for name, value in json.loads(cube.attrs[key]).items())

    sizes = " × ".join(f"{size} {axis}" for axis, size in cube["status"].sizes.items())
    return {
        "Made from": cube.attrs["source"],
        "Created": cube.attrs["created"],
        "Cells": f"{cube['status'].size:,} ({sizes}); {cube.attrs['failed_cells']:,} failed",
        "Code hash": cube.attrs["code_hash"],
        "Data hashes": pairs("data_hashes"),
        "Versions": pairs("versions"),
    }
