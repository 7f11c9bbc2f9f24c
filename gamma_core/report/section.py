"""What the report says of one sweep, stored beside its figures.

The page and the terminal's summary are put together from these files alone. They therefore load no
model, and a sweep from an earlier run keeps its place in the report at no cost.
"""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from gamma_core.files import check_format, write_text
from gamma_core.report.papers.claims import Claim

FORMAT_VERSION = 2
_FILE = "section.json"


class Picture(BaseModel):
    stem: str
    """The name of the PNG and the PDF, without their suffix."""
    caption: str
    shown: bool = True
    """Otherwise the page only links to it."""


class Table(BaseModel):
    header: list[str]
    rows: list[list[str]]


class Block(BaseModel):
    """A heading with its text, followed by whichever of the rest it has."""

    title: str
    text: list[str] = []
    explorer: dict[str, Any] | None = None
    pictures: list[Picture] = []
    table: Table | None = None


class Finding(BaseModel):
    """What a sweep found in one dataset, and the evidence."""

    dataset: str
    headline: str
    sentences: list[str] = []
    cautions: list[str] = []
    notes: list[str] = []
    export: list[str] = []
    """The arguments with which `gamma-sweep export` saves the chosen model."""
    blocks: list[Block] = []


class Section(BaseModel):
    version: int = FORMAT_VERSION
    sweep: str
    findings: list[Finding] = []
    blocks: list[Block] = []
    claims: list[Claim] = []
    provenance: dict[str, str] = Field(default_factory=dict)
    config: str = ""


class _Stamp(BaseModel):
    version: int


def figure_folder(results_folder: str | Path, sweep: str) -> Path:
    return Path(results_folder) / "figures" / sweep


def write_section(folder: Path, section: Section) -> Path:
    path = folder / _FILE
    write_text(path, section.model_dump_json())
    return path


def read_section(results_folder: str | Path, sweep: str) -> Section | None:
    """None if it is missing, damaged or of an older format: the sweep must be drawn again."""
    path = figure_folder(results_folder, sweep) / _FILE
    try:
        stored = path.read_bytes()
        version = _Stamp.model_validate_json(stored).version
        check_format(path, version, FORMAT_VERSION)
        return Section.model_validate_json(stored) if version == FORMAT_VERSION else None
    except (FileNotFoundError, ValidationError):
        return None
