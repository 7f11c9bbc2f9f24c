import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import psutil
import pytest

from gamma_core.errors import InputError
from gamma_core.sweep.cluster import start
from gamma_core.sweep.cluster.dispatch import Failure, run_cells
from gamma_core.sweep.cluster.settings import ClusterSettings
from tests.sweep.cluster.processes import alive, listening, until
from tests.sweep.cluster.work import (
    ROOT,
    assert_needs_the_runs_key,
    crash,
    crash_once,
    outcomes,
    perform,
    scheduler_address,
    thread_counts,
)


@pytest.fixture(params=["pipes", "dask"])
def route(request, monkeypatch):
    if request.param == "dask":
        monkeypatch.setattr(start, "DASK_FROM_SECONDS", 0)


@pytest.mark.usefixtures("route")
def test_only_the_cells_at_fault_fail(tmp_path):
    squares = [partial(pow, n, 2) for n in range(30)]
    faults = [partial(int, "x"), partial(sys.exit, 3), crash, partial(crash_once, tmp_path / "m")]
    *values, raised, left, killed, unlucky = outcomes(squares + faults, tmp_path, workers=2)
    assert values == [n * n for n in range(30)]
    assert raised == Failure("ValueError: invalid literal for int() with base 10: 'x'")
    assert left == Failure("SystemExit: 3")
    assert "SIGKILL" in killed.cause
    assert unlucky == "survived"


@pytest.mark.usefixtures("route")
def test_workers_have_one_thread_and_leave_nothing_even_in_a_long_tmpdir(tmp_path, monkeypatch):
    temporary = tmp_path / ("t" * 97)
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    pid, threads = outcomes([os.getpid, thread_counts], tmp_path, workers=1)
    assert threads == {1}
    assert not psutil.pid_exists(pid)
    assert list(tmp_path.rglob("*")) == [temporary]


def test_a_small_run_loads_no_dask(tmp_path):
    run = "from tests.sweep.cluster.work import *; from functools import partial;"
    run += f"loaded = partial(is_loaded, 'distributed'); folder = Path({str(tmp_path)!r});"
    run += "print(outcomes([loaded], folder, workers=1), loaded())"
    output = subprocess.check_output([sys.executable, "-c", run], cwd=ROOT, text=True)
    assert output == "[False] False\n"


def test_a_large_run_goes_over_dask_on_loopback_and_needs_its_key(tmp_path):
    seen = []

    def inspect(_, result):
        ((pid, scheduler),) = result
        addresses = listening([psutil.Process(), psutil.Process(pid)])
        assert {address.ip for address in addresses} == {"127.0.0.1"}
        assert_needs_the_runs_key(scheduler)
        seen.append(pid)

    task = partial(perform, [os.getpid, scheduler_address])
    run_cells([task], [3600], perform, ClusterSettings(workers=1), inspect, folder=tmp_path)
    assert seen


@pytest.mark.parametrize("seconds", [1, 3600])
def test_a_killed_driver_takes_its_workers_along_and_the_next_run_tidies_up(tmp_path, seconds):
    busy, results, temporary = tmp_path / "busy", tmp_path / "results", tmp_path / "tmp"
    users = results / ".cluster-settings"
    users.mkdir(parents=True)
    temporary.mkdir()
    run = "from tests.sweep.cluster.work import *; from functools import partial;"
    run += f"run_cells([partial(hang, Path({str(busy)!r}))], [{seconds}], perform,"
    run += f"ClusterSettings(workers=1), print, folder=Path({str(results)!r}))"
    environment = os.environ | {"TMPDIR": str(temporary)}
    with psutil.Popen([sys.executable, "-c", run], cwd=ROOT, env=environment) as driver:
        until(busy.exists)
        family = driver.children(recursive=True)
        driver.kill()
    until(lambda: not any(map(alive, family)), 60)
    assert len(list(results.iterdir())) == 2
    outcomes([os.getpid], results, workers=1)
    assert [*results.iterdir(), *temporary.iterdir()] == [users]


def test_a_full_disk_stops_the_run_and_blames_no_cell(tmp_path):
    with pytest.raises(InputError, match="No space left"):
        outcomes([partial(Path("/dev/full").write_text, "x")], tmp_path, workers=1)


@pytest.mark.parametrize(
    ("source", "message"),
    [("raise ImportError('no GPU')", "refused: .*no GPU"), ("import os; os._exit(1)", "has died")],
)
def test_a_module_that_will_not_load_ends_the_run(tmp_path, monkeypatch, source, message):
    (tmp_path / "broken.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=message):
        outcomes([os.getpid], tmp_path, ["broken"], workers=1, wait=5)
