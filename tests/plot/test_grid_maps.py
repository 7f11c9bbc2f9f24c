import numpy as np
import pytest
from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.figure import Figure

from gamma_core import SOM, InputError, plot
from gamma_core.plot.maps import _faces

X = np.random.default_rng(0).normal(size=(600, 3))


def axes():
    return Figure().subplots()


@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
@pytest.mark.parametrize("toroidal", [False, True])
def test_every_edge_is_drawn_one_unit_long(topology, toroidal):
    model = SOM(shape=(4, 5), topology=topology, toroidal=toroidal).fit(X)
    drawn = plot.topographic_map(model, axes()).findobj(LineCollection)
    lengths = [np.linalg.norm(b - a) for lines in drawn for a, b in lines.get_segments()]
    assert max(lengths) == pytest.approx(1)
    assert sum(lengths) == pytest.approx(model.adjacency_.nnz / 2)


def test_a_hexagonal_map_is_shaded_in_equal_sided_triangles():
    model = SOM(shape=(4, 5), topology="hexagonal").fit(X)
    corners = model.layout_[_faces(model)]
    assert np.allclose(np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2), 1)


def test_a_unit_is_a_pie_of_its_labels():
    model = SOM(shape=(1, 2), init=[0, 1], epochs=0).fit([0, 1])
    ax = plot.label_map(model, [0, 0, 0, 1, 1], ["b", "$a", "b", "b", None], axes())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"\$a", "b"]
    colors = ax.findobj(PatchCollection)[0].get_facecolor()
    assert len(colors) == 3
    assert (colors[1] == colors[2]).all()
    with pytest.raises(InputError, match="one for each"):
        plot.label_map(model, [0, 1], ["a"], axes())


def test_rare_labels_share_a_colour():
    ax = plot.label_map(SOM(9).fit(X), X, np.arange(600) % 50, axes())
    assert [text.get_text() for text in ax.get_legend().get_texts()][-2:] == ["19", "others"]
