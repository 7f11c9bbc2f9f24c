import zipfile
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest

import gamma_core

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def wheel(wheel_file):
    with zipfile.ZipFile(wheel_file) as archive:
        yield archive


def test_the_wheel_has_the_packages_version_and_the_licence(wheel):
    info = zipfile.Path(wheel, f"gamma_core-{gamma_core.__version__}.dist-info/")
    metadata = PathDistribution(info).metadata
    assert metadata["Version"] == gamma_core.__version__
    assert metadata["License-Expression"] == "BSD-3-Clause"
    assert (info / "licenses/LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()


def test_the_wheel_carries_the_types(wheel):
    stubs = {path.relative_to(ROOT).as_posix() for path in ROOT.glob("gamma_core/**/*.pyi")}
    assert {"gamma_core/py.typed", "gamma_core/__init__.pyi", *stubs} <= set(wheel.namelist())
