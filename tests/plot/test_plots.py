import matplotlib
import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

from gamma_core import plot
from gamma_core.plot.style import panels, plain, save


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_an_error_curve_leaves_out_failed_replicates(ax):
    runs = xr.DataArray([[1, 2], [np.nan, np.nan], [3, 6]], dims=("replicate", "lag"))
    plot.error_curve(runs, ax)
    assert ax.lines[0].get_ydata().tolist() == [2, 4]
    with pytest.raises(ValueError, match="select one curve"):
        plot.error_curve(runs.expand_dims("beta"), ax)


def test_a_heat_map_averages_replicates_and_names_its_axes(ax):
    coords = {"order": [0, 4], "beta": [0.1, 0.5, 0.9], "replicate": [0, 1]}
    plot.heat_map(xr.DataArray(np.arange(12.0).reshape(2, 3, 2), coords), ax)
    assert ax.collections[0].get_array().tolist() == [[0.5, 2.5, 4.5], [6.5, 8.5, 10.5]]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("β", "K")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["0", "4"]


def test_a_long_trace_is_small_but_keeps_a_spike_and_a_gap(ax):
    values, time = np.zeros(1_000_000), np.arange(1_000_000)
    values[123_457], time[500_000:] = 9, time[500_000:] + 100_000
    before, after = (
        path.vertices for path in plot.trace(values, ax, time).collections[0].get_paths()
    )
    assert len(before) + len(after) < 4000
    assert before[:, 1].max() == 9
    assert before[:, 0].max() < 500_000 < 600_000 <= after[:, 0].min()


@pytest.mark.parametrize("draw", [plot.trace, plot.attractor])
def test_no_line_joins_two_sequences(ax, draw):
    heights = draw(np.arange(5.0), ax, lengths=[2, 3]).lines[0].get_ydata()
    assert np.isnan(heights[:6]).tolist() == [False, False, True, False, False, False]


def test_an_attractor_finds_the_plane_of_a_tilted_circle(ax):
    angle = np.linspace(0, 2 * np.pi, 100, endpoint=False)
    circle = np.c_[np.cos(angle), 0.6 * np.sin(angle), 0.8 * np.sin(angle)]
    radii = np.hypot(*plot.attractor(1e30 * (circle + 5), ax).lines[0].get_data())[:-1]
    np.testing.assert_allclose(radii, radii[0])


def test_users_text_and_settings_do_not_change_how_a_figure_is_made(tmp_path, caplog):
    for name, settings in (("plain", {}), ("custom", {"font.size": 30, "savefig.dpi": 10})):
        with matplotlib.rc_context(settings), plot.paper_style():
            figure, (ax,) = panels()
            ax.set_title(plain("$\\frac{$ ж 湿\n"))
            save(figure, tmp_path, name)
    for suffix in ("png", "pdf"):
        assert (tmp_path / f"plain.{suffix}").read_bytes() == (
            tmp_path / f"custom.{suffix}"
        ).read_bytes()
    assert not caplog.records
