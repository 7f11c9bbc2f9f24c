"""`gamma-sweep export`: save a sweep's chosen model, or any cell."""

import json
import zipfile
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, echo

from gamma_core.cli.options import RESULTS
from gamma_core.errors import InputError

if TYPE_CHECKING:
    import xarray as xr


class Criterion(StrEnum):
    forecast = "forecast"
    recall = "recall"


def export(
    results: Annotated[Path, Argument(help="The results folder.", metavar="RESULTS")] = RESULTS,
    out: Annotated[Path, Option("--out", "-o", help="The file to write.")] = Path("model.npz"),
    sweep: Annotated[str | None, Option(help="The sweep, if the folder has several.")] = None,
    dataset: Annotated[str | None, Option(help="The dataset, if the sweep has several.")] = None,
    by: Annotated[Criterion | None, Option(help="The error to choose by.")] = None,
    cell: Annotated[
        str, Option(help="Fix coordinates, such as order=3,beta=0.5. The others are chosen.")
    ] = "",
) -> None:
    """Save the chosen model, or any cell, for `encode` and `gamma_core.load_model`."""
    from gamma_core.sweep.results import Results

    if out.exists() and not _is_model(out):
        raise InputError(f"{out} exists and is not a saved model: give another --out")
    folder = Results(results)
    sweep = folder.pick(sweep)
    cube = folder.cube(sweep)
    config = json.loads(cube.attrs["config"])
    fixed = _fixed_coordinates(cube, cell, dataset)
    spec = config["datasets"][fixed["dataset"]]
    criterion = by.value if by else config["sweep"]["choose_by"]
    coords = _complete(cube, fixed, criterion if spec["temporal"] else None)

    model = folder.model(sweep, **coords)
    if not spec["generator"]:
        signal = folder.dataset(sweep, coords["dataset"]).signal
        model.metadata_ |= {"step": list(signal.step or ()), "conventions": signal.conventions}
    # A model gets passed around, and its owner's folders are nobody else's business.
    model.metadata_ |= {"dataset": spec | {"path": None}}
    out.parent.mkdir(parents=True, exist_ok=True)
    model.save(out)
    echo(f"Saved {', '.join(f'{axis}={value}' for axis, value in coords.items())} to {out}")


def _fixed_coordinates(cube: "xr.Dataset", cell: str, dataset: str | None) -> dict[str, Any]:
    axes = {str(axis): cube[axis].values.tolist() for axis in cube["status"].dims}
    pairs = [tuple(map(str.strip, item.partition("=")[::2])) for item in cell.split(",") if item]
    fixed = {}
    for axis, text in pairs + [("dataset", dataset)] * (dataset is not None):
        if axis not in axes:
            raise InputError(f"--cell: {axis!r} is not an axis; the axes are {', '.join(axes)}")
        matches = [value for value in axes[axis] if _spells(str(text), value)]
        if not matches:
            choices = ", ".join(map(str, axes[axis]))
            raise InputError(f"the sweep has no {axis} {text!r}; choose from {choices}")
        fixed[axis] = matches[0]
    if "dataset" not in fixed and len(axes["dataset"]) > 1:
        raise InputError(f"choose a --dataset from {', '.join(axes['dataset'])}")
    return {axis: values[0] for axis, values in axes.items() if len(values) == 1} | fixed


def _complete(cube: "xr.Dataset", fixed: dict[str, Any], by: Any) -> dict[str, Any]:
    """Choose the coordinates that are still open. A point cloud has no error to choose `by`."""
    from gamma_core.sweep.choose import choose_cell

    axes = [str(axis) for axis in cube["status"].dims if axis != "replicate"]
    coords = dict(fixed)
    if unfixed := [axis for axis in axes if axis not in fixed]:
        if by is None:
            raise InputError(
                f"a point cloud has no best cell: fix {', '.join(unfixed)} with --cell"
            )
        among = cube.sel({axis: [fixed[axis]] for axis in axes if axis in fixed})
        coords |= choose_cell(among, fixed["dataset"], by=by).coords
    return {axis: coords[axis] for axis in axes} | {"replicate": fixed.get("replicate", 0)}


def _spells(text: str, value: Any) -> bool:
    if isinstance(value, str | bool):
        return text == value or (isinstance(value, bool) and text.title() == str(value))
    try:
        return bool(float(text) == value)
    except ValueError:
        return False


def _is_model(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "prototypes_.npy" in archive.namelist()
