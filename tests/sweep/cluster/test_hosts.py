"""A sweep over several hosts, which are network namespaces inside that of `.ci/slurm`."""

import os
import subprocess
import sys

import pytest
import xarray as xr
import yaml

from gamma_core import open_cube
from tests.sweep.cluster.processes import until
from tests.sweep.cluster.work import ROOT

pytestmark = [
    pytest.mark.slurm,
    pytest.mark.skipif("GAMMA_TEST_SLURM" not in os.environ, reason="needs .ci/slurm"),
]

NETWORK = "192.0.2"  # reserved for examples. No host has a route to anywhere else.
HOSTS = 3  # two jobs and a replacement
# Each job moves to a host. All but the first wait there, so that the first has work when it is cut.
ENTER_A_HOST = f"""
node=node$((SLURM_JOB_ID % {HOSTS}))
[[ $MOVED ]] || MOVED=1 exec ip netns exec $node bash "$0"
ln -s $node first 2>/dev/null || until [[ -e cut ]]; do sleep 0.1; done
"""
DROP_ALL = """table inet cut {
    chain in { type filter hook input priority 0; policy drop; iif lo accept; }
    chain out { type filter hook output priority 0; policy drop; oif lo accept; }
}"""


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


@pytest.fixture
def hosts():
    ip("link add switch type bridge")
    ip(f"address add {NETWORK}.100/24 dev switch")
    ip("link set switch up")
    for number in range(HOSTS):
        node = f"node{number}"
        ip(f"netns add {node}")
        ip(f"link add {node} up master switch type veth peer name eth0 netns {node}")
        ip(f"-n {node} address add {NETWORK}.{number + 1}/24 dev eth0")
        ip(f"-n {node} link set eth0 up")
        ip(f"-n {node} link set lo up")
    yield
    ip("-all netns delete")
    ip("link delete switch")


def start(folder, cluster):
    sweep = {"datasets": ["series"], "models": ["ng"], "replicates": 4}
    sweep |= {"grid": {"order": [1, 2, 3], "beta": [0.2, 0.5, 0.8]}, "params": {"n_units": 100}}
    config = {"datasets": {"series": {"generator": "mackey_glass", "length": 2000}}}
    folder.mkdir()
    (folder / "c.yaml").write_text(yaml.dump(config | {"sweeps": {"s": sweep}, "cluster": cluster}))
    return subprocess.Popen(
        [sys.executable, "-m", "gamma_core.cli", "run", "c.yaml", "--out", "results"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.mark.usefixtures("hosts")
def test_a_sweep_whose_host_is_silently_cut_off_gives_the_cube_of_a_local_run(tmp_path):
    local, spread = tmp_path / "local", tmp_path / "spread"
    with start(local, {"workers": 1}) as run:
        assert run.wait() == 0, run.stderr.read()

    cluster = {"kind": "slurm", "workers": 2, "wait": 120, "host": f"{NETWORK}.100"}
    with start(spread, cluster | {"prologue": [f"cd '{spread}'", ENTER_A_HOST]}) as run:
        until(lambda: any(spread.glob("results/cells/*.pack")) or run.poll() is not None)
        node = (spread / "first").readlink()
        subprocess.run(["ip", "netns", "exec", node, "nft", DROP_ALL], check=True)
        (spread / "cut").touch()
        try:
            # Sooner than Dask's five minutes without a heartbeat.
            messages = run.communicate(timeout=240)[1]
        finally:
            run.kill()
    assert run.returncode == 0, messages
    assert "was cut off" in messages

    found, expected = (open_cube(f / "results").drop_vars("train_seconds") for f in (spread, local))
    xr.testing.assert_equal(found, expected)
    assert (found.status == "done").all()
    logs = "".join(log.read_text() for log in spread.glob("results/logs/gamma*.log"))
    assert sum(f"tls://{NETWORK}.{number + 1}:" in logs for number in range(HOSTS)) >= 2
    until(lambda: not subprocess.check_output(["squeue", "--noheader"]), 120)
