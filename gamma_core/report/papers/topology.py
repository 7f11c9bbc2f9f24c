"""The figures of a point cloud, and the topology paper's claims beside what a run measured."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from gamma_core.plot import maps
from gamma_core.plot.style import panels, plain
from gamma_core.plot.topology import data_with_mesh, topographic_function
from gamma_core.report.papers.claims import Claim
from gamma_core.sweep.results import Results

PAPER = "Topology paper"
MOST_NETS, MOST_PLANES = 12, 12


class Experiment(NamedTuple):
    figure: int
    data: str
    phi: float | None  # the paper's Φ(0), where it gives one


# By generator, and whether units are removed.
_EXPERIMENTS = {
    ("gaussian_clouds", False): Experiment(3, "Gaussian clouds", 2.56),
    ("gaussian_clouds", True): Experiment(4, "Gaussian clouds", None),
    ("synthetic_pixels", False): Experiment(5, "synthetic pixels", 3.38),
    ("synthetic_pixels", True): Experiment(6, "synthetic pixels", 1.27),
}


def figures(results: Results, sweep: str) -> Iterator[tuple[str, Figure]]:
    """For each point cloud and model with a graph, the figures of its most typical cell."""
    cube = results.cube(sweep)
    experiments = _experiments(cube)
    nets = [
        (name, kind)
        for name in cube["dataset"].values.tolist()
        for kind in cube["model"].values.tolist()
        if not results.dataset(sweep, name).temporal
    ]
    for name, kind in nets[:MOST_NETS]:
        if not (cell := _typical_cell(cube.sel(dataset=[name], model=[kind]))):
            continue
        model = results.model(sweep, calibrate=False, **cell)
        x = results.dataset(sweep, name).part("train", cell["replicate"]).values
        figure, title = _overview(model, x), f"{kind} on {name}"
        if kind == "gcs" and (experiment := experiments.get(name)):
            removal = "with" if model.removal else "without"
            title = f"The topology paper's Fig. {experiment.figure}, repeated"
            title += f" on {experiment.data}, {removal} removal"
            stem = f"fig{experiment.figure}-{name}"
        else:
            stem = f"topology-{name}-{kind}"
        settings = ", ".join(f"{axis} {cell[axis]}" for axis in list(cell)[2:])
        figure.suptitle(plain(title, 90), x=0.01, y=0.99, ha="left", size=9)
        figure.set_label(f"{title} ({settings}, of median Φ(0)). {_reading(model)}")
        yield stem, figure
        if name not in experiments and hasattr(model, "layout_"):
            figure = _component_planes(model)
            figure.set_label(f"{title}: the map shaded by each of up to {MOST_PLANES} columns.")
            yield f"planes-{name}-{kind}", figure


def claims(results: Results, sweep: str = "topology") -> list[Claim]:
    """The claims that `sweep` can judge: none unless it repeats the paper's experiments."""
    if sweep not in results.sweeps:
        return []
    cube = results.cube(sweep)
    experiments = _experiments(cube)
    cells = {
        found.figure: cube.sel(dataset=name, model="gcs") for name, found in experiments.items()
    }
    rows = []
    for name, (number, data, phi) in experiments.items():
        where, cell = f"Fig. {number}, {data}", cells[number]
        if not (cell["status"] == "done").all():
            rows.append(Claim(PAPER, f"{where}: all claims", "a cell failed", None))
            continue
        if phi:
            rows.append(_value_claim(where, phi, cell["phi"].sel(k=0), data != "synthetic pixels"))
        if meshes := _parameters(cube, name).get("min_meshes"):
            rows += _removal_claims(where, meshes, cell, cells.get(number - 1))
        else:
            plateau = _plateau(cell, -1)
            claim = f"{where}: one mesh spans the gaps, so Φ has a plateau for k < 0"
            rows.append(Claim(PAPER, claim, f"plateau {_range(plateau)}", _mostly(plateau > 0)))
    return rows


def _value_claim(where: str, paper: float, phi: xr.DataArray, comparable: bool) -> Claim:
    claim = f"{where}: Φ(0) = {paper}"
    if not comparable:
        return Claim(PAPER, claim, f"{_range(phi)}; the paper's own pixels are not public", None)
    holds = bool(abs(phi.mean() / paper - 1) <= 0.25)
    return Claim(PAPER, f"{claim} (taken as within 25%)", _range(phi), holds)


def _removal_claims(
    where: str, meshes: int, cell: xr.Dataset, without: xr.Dataset | None
) -> Iterator[Claim]:
    found = f"{_range(cell['meshes'], 1)} meshes of {_range(cell['units'], 0)} units in all"
    claim = f"{where}: removal parts the net into {meshes} meshes"
    yield Claim(PAPER, claim, found, _mostly(cell["meshes"] == meshes))
    if without is not None and (without["status"] == "done").all():
        after, before = cell["phi"].sel(k=0), without["phi"].sel(k=0)
        measured = f"{_range(after)} against {_range(before)}"
        yield Claim(PAPER, f"{where}: removal lowers Φ(0)", measured, _mostly(after < before))
    plateau = _plateau(cell, 1)
    claim = f"{where}: weak links between meshes leave a plateau for k > 0"
    links = plateau * cell["units"] / 2
    measured = f"plateau {_range(plateau)}, from {_range(links, 1)} links"
    yield Claim(PAPER, claim, measured, _mostly(plateau > 0))


def _plateau(cell: xr.Dataset, sign: int) -> xr.DataArray:
    """Φ at k = ±(N − 1), where only pairs in different components still count."""
    return cell["phi"].sel(k=sign * (cell["units"].astype(int) - 1))


def _mostly(holds: xr.DataArray) -> bool:
    return bool(holds.mean() > 0.5)


def _range(values: xr.DataArray, digits: int = 2) -> str:
    mean, low, high = (
        f"{value:.{digits}f}" for value in (values.mean(), values.min(), values.max())
    )
    return mean if low == high else f"{mean} ({low} to {high})"


def _parameters(cube: xr.Dataset, name: str) -> dict[str, Any]:
    sweep = json.loads(cube.attrs["config"])["sweep"]
    return (
        sweep["params"]
        | sweep["model_params"].get("gcs", {})
        | sweep["dataset_params"].get(name, {})
    )


def _experiments(cube: xr.Dataset) -> dict[str, Experiment]:
    """The datasets on which this sweep repeats one of the paper's experiments."""
    if cube.attrs["declared"] != "topology" or json.loads(cube.attrs["axes"]):
        return {}
    specs, found = json.loads(cube.attrs["config"])["datasets"], {}
    for name in cube["dataset"].values.tolist() if "gcs" in cube["model"] else []:
        params = _parameters(cube, name)
        key = specs[name].get("generator"), bool(params.get("removal"))
        if key in _EXPERIMENTS and params.get("stop") != "topology":
            found[name] = _EXPERIMENTS[key]
    return found


def _typical_cell(cube: xr.Dataset) -> dict[str, Any]:
    """The coordinates of the cell of median Φ(0), if any has one."""
    if 0 not in cube["k"]:
        return {}
    phi = cube["phi"].sel(k=0)
    if not (count := int(phi.count())):
        return {}
    place = np.unravel_index(np.argsort(phi.values, axis=None)[(count - 1) // 2], phi.shape)
    return {str(dim): phi[dim][at].item() for dim, at in zip(phi.dims, place, strict=True)}


def _overview(model: Any, x: np.ndarray) -> Figure:
    has_map = hasattr(model, "layout_")
    rows, columns = (2, 3) if has_map else (1, 2)
    figure, axes = panels(rows, columns, (1.95, 1.95), (0.3 if has_map else 0.6, 0.75), top=0.5)
    meshes = getattr(model, "n_meshes_", 1)
    data_with_mesh(model, x, axes[0], model.predict_cluster(x) if meshes > 1 else None)
    topographic_function(model.topographic_function(x), axes[3 if has_map else 1])
    titles = [f"Data with {len(model.prototypes_)} units", "Topographic function"]
    if has_map:
        maps.topographic_map(model, axes[1])
        maps.u_map(model, axes[2])
        maps.topology_preserving_map(model, x, axes[4])
        maps.hit_map(model, x, axes[5])
        titles[1:1] = [f"Topographic map, {meshes} mesh{'es' * (meshes > 1)}", "U-map"]
        titles += ["Topology preserving map", "Hits"]
    for letter, title, ax in zip("abcdef", titles, axes, strict=False):
        box = ax.get_position(original=True)  # maps shrink to their own aspect
        figure.text(box.x0, box.y1 + 0.012, f"({letter}) {title}")
    return figure


def _reading(model: Any) -> str:
    text = "Φ counts edges that the data does not use (k < 0) and links that the net lacks (k > 0)."
    if not hasattr(model, "layout_"):
        return text
    return (
        f"Clusters are dark in the U-map. {text} In (e), wide and dark links are the strong ones,"
        " and a long link is a fold."
    )


def _component_planes(model: Any) -> Figure:
    count = min(model.n_features_in_, MOST_PLANES)
    columns = min(count, 4)
    figure, axes = panels(
        -(-count // columns), columns, (1.55, 1.55), (0.2, 0.6), 0.15, bottom=0.55
    )
    for channel, ax in enumerate(axes):
        if channel < count:
            maps.component_plane(model, channel, ax)
        else:
            ax.remove()
    return figure
