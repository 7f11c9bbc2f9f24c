import os

import pytest
from pydantic import ValidationError

from gamma_core.sweep.cluster.settings import ClusterSettings


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        ({"kind": "slurm", "walltime": 5400}, "with the quotes"),
        ({"kind": "slurm", "memory": "8"}, "memory"),
        ({"kind": "slurm", "queue": "a\nreboot"}, "queue"),
        ({"kind": "slurm", "host": "a", "interface": "ib0"}, "not both"),
        ({"kind": "slurm", "address": "tcp://127.0.0.1:1"}, "go together"),
        ({"kind": "address"}, "go together"),
        ({"cores": 8}, "`cores` needs a queue"),
        ({"workers": 0}, "workers"),
        ({"worker": 2}, "worker"),
    ],
)
def test_bad_settings_are_refused(raw, message):
    with pytest.raises(ValidationError, match=message):
        ClusterSettings.model_validate(raw)


@pytest.mark.parametrize("raw", [{}, {"kind": "lsf", "cores": 2}, {"kind": "tcp://127.0.0.1:1"}])
def test_settings_survive_json(raw):
    settings = ClusterSettings.model_validate(raw)
    assert ClusterSettings.model_validate_json(settings.model_dump_json()) == settings


def test_the_local_default_keeps_to_the_jobs_grant(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert ClusterSettings().worker_count() == 1
    assert ClusterSettings(workers=3).worker_count() == 3


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no CPU affinity here")
def test_the_local_default_keeps_to_the_cpu_affinity():
    granted = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(granted)])
    try:
        assert ClusterSettings().worker_count() == 1
    finally:
        os.sched_setaffinity(0, granted)
