"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

RESULTS = Path("results")
Out = Annotated[Path, Option("--out", metavar="FOLDER", help="The results folder.")]
