import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

from gamma_core.datasets import read
from gamma_core.errors import InputError
from gamma_core.io import table

TIME = pd.date_range("2024-01-01", periods=60, freq="h", name="time")
VALUES = np.random.default_rng(0).normal(size=(60, 2)).round(3)
TABLE = pd.DataFrame(VALUES, TIME, ["a", "b"])

LABELLED = {
    "x.XLSX": lambda path: TABLE.to_excel(path, startrow=2, startcol=1, engine="openpyxl"),
    "x.parquet": TABLE.to_parquet,
    "x.nc": TABLE.to_xarray().to_netcdf,
    "classic.nc": lambda path: TABLE.to_xarray().to_netcdf(path, engine="scipy"),
    "x.zarr": lambda path: TABLE.to_xarray().to_zarr(path, consolidated=False),
    "x.npz": lambda path: np.savez(path, time=TIME.to_numpy(), rate=1, **TABLE),
    "x.npy": lambda path: np.save(path, TABLE.to_records()),
}


@pytest.mark.parametrize("name", LABELLED)
def test_every_format_gives_the_same_signal(tmp_path, name):
    LABELLED[name](tmp_path / name)
    signal = read(tmp_path / name)
    assert signal.columns == ("a", "b")
    assert (signal.values == VALUES).all()
    assert (signal.time == TIME.to_numpy()).all()


@pytest.mark.parametrize("dtype", ["i2", ">i4", "u1", "f2", ">f8"])
def test_arrays_of_any_number_type_become_floats(tmp_path, dtype):
    values = np.array([[200, 200], [250, 10], [3, 90]], dtype)
    np.save(tmp_path / "x.npy", values)
    assert read(tmp_path / "x.npy").values.tolist() == values.tolist()


def test_a_bare_zarr_array_and_a_variable_with_channels_first(tmp_path):
    zarr.save_array(tmp_path / "x.zarr", VALUES)
    assert (read(tmp_path / "x.zarr").values == VALUES).all()
    xr.Dataset({"v": (("lead", "time"), VALUES.T)}, {"lead": ["I", "II"]}).to_netcdf(
        tmp_path / "x.nc"
    )
    signal = read(tmp_path / "x.nc")
    assert signal.columns == ("v[I]", "v[II]")
    assert (signal.values == VALUES).all()


def test_two_sheets_or_arrays_of_data_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "x.xlsx") as book:
        TABLE.to_excel(book, sheet_name="May")
        (-TABLE).to_excel(book, sheet_name="June")
    with pytest.raises(InputError, match="May, June: choose one with --sheet"):
        read(tmp_path / "x.xlsx")
    assert (read(tmp_path / "x.xlsx", sheet="June").values == -VALUES).all()
    np.savez(tmp_path / "x.npz", train=VALUES[:, 0], test=VALUES[:20, 1])
    with pytest.raises(InputError, match="choose with --columns"):
        read(tmp_path / "x.npz")
    assert len(read(tmp_path / "x.npz", "test")) == 20


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((3, 4, 5)), "shape"),
        (np.zeros((3, 500)), "transpose"),
        (np.ones(20, complex), "complex"),
        (np.array([{}] * 3), "cannot be read"),
        (np.zeros(0), "no rows"),
        (np.ones(20), "constant"),
        (np.full(20, np.nan), "empty"),
    ],
)
def test_an_unusable_array_is_refused(tmp_path, array, message):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "x.npy")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "nc", "npy", "npz", "csv"])
def test_a_damaged_file_is_refused_by_name(tmp_path, suffix):
    (tmp_path / f"x.{suffix}").write_bytes(bytes(range(256)))
    with pytest.raises(InputError, match=f"x.{suffix}"):
        read(tmp_path / f"x.{suffix}")


@pytest.mark.parametrize("name", LABELLED)
def test_too_many_rows_are_refused(tmp_path, name, monkeypatch):
    LABELLED[name](tmp_path / name)
    monkeypatch.setattr(table, "MAX_ROWS", 50)
    with pytest.raises(InputError, match="the limits are"):
        read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "columns", "rows", "sequences"),
    [
        ("santafe_laser.npy", "0", 10_093, 1),
        ("monthly-sunspots.csv", "Sunspots", 2820, 1),
        ("mgdata.dat.txt", "1", 1201, 1),
        ("pollution.csv", "pm2.5 DEWP TEMP PRES Iws Is Ir", 43_824 - 2067, 71),
    ],
)
def test_public_series(public_data, name, columns, rows, sequences):
    signal = read(public_data / name)
    assert (" ".join(signal.columns), len(signal), len(signal.lengths)) == (
        columns,
        rows,
        sequences,
    )


def test_public_pixels(public_data):
    expected = np.loadtxt(public_data / "sat.trn")
    signal = read(public_data / "sat.trn", temporal=False)
    assert (signal.values == expected[:, :-1]).all()
    assert (signal.labels == expected[:, -1]).all()
    assert (read(public_data / "sat.trn", [16, 17, 18, 19]).values == expected[:, 16:20]).all()


@pytest.mark.parametrize(("name", "kind"), [("hepta.arff", "ARFF"), ("mitdb/100.dat", "WFDB")])
def test_public_files_in_other_formats_are_refused(public_data, name, kind):
    with pytest.raises(InputError, match=kind):
        read(public_data / name)
