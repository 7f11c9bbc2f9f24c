"""Draw one sweep: its figures as PNG and PDF, and its part of the report."""

from pathlib import Path

from gamma_core.files import write_text
from gamma_core.plot.style import paper_style
from gamma_core.report.chapters import report_sweep
from gamma_core.report.document import FILE_NAME
from gamma_core.report.gallery import Gallery
from gamma_core.report.stored import figure_folder
from gamma_core.sweep.results import Results


def draw_sweep(
    results_folder: str | Path, sweep: str, into: Path | None = None, cores: int = 1
) -> list[Path]:
    """Fill `into`, by default the results' `figures/<sweep>`, and return the files written."""
    gallery = Gallery(into or figure_folder(results_folder, sweep), cores - 1)
    with paper_style():
        report = report_sweep(Results(results_folder), sweep, gallery)
        gallery.wait()
    write_text(gallery.folder / FILE_NAME, report.model_dump_json())
    return [*gallery.paths, gallery.folder / FILE_NAME]
