"""A net's own plane: the maps of a point cloud, and of a signal's states."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gamma_core.plot import maps
from gamma_core.plot.style import panels, plain
from gamma_core.plot.topology import data_with_mesh, topographic_function
from gamma_core.report.document import Picture, Section
from gamma_core.report.gallery import Gallery
from gamma_core.report.names import MODEL_NAMES
from gamma_core.report.study import NetSetting, Study

TITLE = "What does the map look like?"
_MOST_PLANES = 12


def of_signal(study: Study, gallery: Gallery) -> Section | None:
    """The U-map and the topology preserving map of a file's best net that has a layout."""
    laid_out = np.isin(study.table["model"], ["som", "gcs"]) & (study.scores("units") > 1)
    best = study.best(np.where(laid_out, study.ranking, np.nan))
    if best is None or study.spec["generator"]:
        return None
    model, train = best.model(), study.dataset.part("train")
    figure, (left, right) = panels(1, 2, (2.0, 2.0), (0.4, 0), left=0.5, bottom=0.55)
    maps.u_map(model, left).set_title("(a) U-map")
    maps.topology_preserving_map(model, train.values, right, train.lengths)
    right.set_title("(b) Topology preserving map")
    caption = (
        f"The map of {best.name}. Dark areas of the U-map hold similar states. On the right,"
        " lines join units that the signal makes neighbours, so a long line is a fold."
    )
    return Section(title=TITLE, pictures=[gallery.add(f"map-{study.name}", figure, caption)])


def of_points(study: Study, gallery: Gallery, but: str | None) -> list[Section]:
    """For each model with a graph, `but` one, the maps of its setting of median Φ(0)."""
    found, phi = [], study.scores("phi")
    for kind in study.cube["model"].values.tolist():
        finished = np.flatnonzero(np.isfinite(phi) & (study.table["model"] == kind))
        if kind == but or kind not in MODEL_NAMES or not len(finished):
            continue
        net = NetSetting(study, finished[np.argsort(phi[finished])[(len(finished) - 1) // 2]])
        title, stem = f"{net.name} on {study.name}", f"{study.name}-{kind}"
        pictures = [overview(net, 0, f"topology-{stem}", title, gallery)]
        if hasattr(model := net.model(), "layout_"):
            caption = f"The map shaded by each column, up to {_MOST_PLANES}."
            pictures.append(gallery.add(f"planes-{stem}", _component_planes(model), caption))
            if (points := study.dataset.part("train")).labels is not None:
                figure, (ax,) = panels(size=(3.4, 3.4), left=0.1, right=2.0, bottom=0.1, top=0.1)
                maps.label_map(model, points.values, points.labels, ax)
                caption = (
                    "The known labels on the map. Each unit is a pie of the points that it wins."
                )
                pictures.insert(0, gallery.add(f"labels-{stem}", figure, caption))
        found.append(Section(title=f"The maps of {net.name}", pictures=pictures))
    return found


def overview(net: NetSetting, replicate: int, name: str, title: str, gallery: Gallery) -> Picture:
    """The net over its points, with Φ(k) and all the maps that it has."""
    model, x = net.model(replicate), net.study.dataset.part("train", replicate).values
    figure = _overview(model, x)
    figure.suptitle(plain(title, 90), x=0.01, y=0.99, ha="left", size=9)
    caption = (
        f"Replicate {replicate}. Φ counts edges that the data does not use (k < 0) and links that"
        " the net lacks (k > 0)."
    )
    if hasattr(model, "layout_"):
        caption += (
            " Clusters are dark in the U-map. In (e), wide and dark links are the strong ones, and"
            " a long link is a fold."
        )
    return gallery.add(name, figure, caption)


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


def _component_planes(model: Any) -> Figure:
    count = min(model.n_features_in_, _MOST_PLANES)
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
