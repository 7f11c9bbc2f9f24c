"""report.html: one file that needs nothing else, and the claims table beside it."""

import base64
import shlex
from collections.abc import Sequence
from pathlib import Path

import jinja2

from gamma_core.files import write_text
from gamma_core.report.papers.claims import as_csv, as_markdown, tally
from gamma_core.report.section import Section, figure_folder, read_section
from gamma_core.sweep.store.folder import Folder

PICTURE_BYTES = 20_000_000
"""Pictures past this total are linked, so that the page always opens quickly."""

_TEMPLATES = Path(__file__).with_name("templates")


def write_report(
    results_folder: str | Path, sweeps: Sequence[str], into: Path | None = None
) -> list[Path]:
    """Write the report of the drawn `sweeps`, followed by the folder's earlier ones.

    Returns the files written to `into` or else the results folder, the page first.
    """
    folder = Path(results_folder)
    earlier = [sweep for sweep in Folder(folder).cube_names() if sweep not in sweeps]
    into = into or folder
    written = [into / "report.html"]
    sections: list[Section] = []
    for sweep in (*sweeps, *earlier):
        if not read_section(folder, sweep):
            from gamma_core.report.figures import draw_sweep  # matplotlib is slow to import

            draw_sweep(folder, sweep)
        sections += filter(None, [read_section(folder, sweep)])
    claims = [claim for section in sections for claim in section.claims]
    for name, as_text in (("claims.md", as_markdown), ("claims.csv", as_csv)):
        if claims:
            write_text(into / name, as_text(claims))
            written.append(into / name)

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters.update(command=shlex.join, tally=tally)
    page = environment.get_template("report.html").render(
        sections=sections,
        earlier=earlier,
        claims=claims,
        embedded=_embedded(folder, sections),
    )
    write_text(into / "report.html", page)
    return written


def _embedded(folder: Path, sections: list[Section]) -> dict[tuple[str, str], str]:
    """The PNGs that fit in the page, in base 64, by sweep and stem."""
    embedded, room = {}, PICTURE_BYTES
    for section in sections:
        blocks = [block for finding in section.findings for block in finding.blocks]
        for picture in (p for block in blocks + section.blocks for p in block.pictures):
            path = figure_folder(folder, section.sweep) / f"{picture.stem}.png"
            if picture.shown and path.is_file() and (room := room - path.stat().st_size) >= 0:
                embedded[section.sweep, picture.stem] = base64.b64encode(path.read_bytes()).decode()
    return embedded
