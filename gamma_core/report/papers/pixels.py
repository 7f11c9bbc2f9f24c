"""The topology paper's Fig. 2: labelled pixels in pairs of bands, and each class's signature."""

from itertools import combinations

import numpy as np
from matplotlib.figure import Figure

from gamma_core.datasets.signal import Signal
from gamma_core.plot.style import COLORS, INK, panels

_BANDS = ("Blue", "Green", "Red", "Near infrared")


def printed_pixels(pixels: Signal) -> Figure:
    figure, axes = panels(2, 4, (1.25, 1.3), (0.55, 0.55), top=0.15)
    *pairs, signatures, key = axes
    for label, color in zip(np.unique(np.asarray(pixels.labels)), (*COLORS, INK), strict=True):
        values = pixels.values[pixels.labels == label]
        for ax, bands in zip(pairs, combinations(range(len(_BANDS)), 2), strict=True):
            ax.plot(*values[:, bands].T, "o", color=color, ms=1.3, mew=0, rasterized=True)
        name = f"Class {label + 1}, {len(values)} pixels"
        signatures.plot(values.mean(axis=0), "o-", color=color, ms=2, label=name)
    for ax, (first, second) in zip(pairs, combinations(_BANDS, 2), strict=True):
        ax.set(xlabel=first, ylabel=second)
        ax.locator_params(nbins=3)
    signatures.set_xticks(range(len(_BANDS)), ["B", "G", "R", "NIR"])
    signatures.set(xlabel="Band", ylabel="Signature")
    signatures.locator_params("y", nbins=3)
    signatures.legend(loc="center left", bbox_to_anchor=(1.1, 0.5))
    key.remove()
    return figure
