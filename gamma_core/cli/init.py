"""`gamma-sweep init`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument

from gamma_core.errors import InputError
from gamma_core.sweep.run.shipped import STARTER_CONFIG


def init(path: Annotated[Path, Argument(metavar="CONFIG.yaml")] = Path("config.yaml")) -> None:
    """Write a commented config to start from."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{path}: a config's name must end in .yaml")
    try:
        with path.open("xb") as file:
            file.write(STARTER_CONFIG.read_bytes())
    except FileExistsError:
        raise InputError(f"{path} already exists; give another name") from None
    print(f"Wrote {path}. Edit it, then: gamma-sweep run {shlex.quote(str(path))}")
