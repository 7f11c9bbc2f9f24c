"""Faults at chosen moments of a real run. On PYTHONPATH, this loads in each of its processes.

GAMMA_TEST_FAULTS holds JSON: `gate`, a path; `pause_at`, a glob of files before whose writing or
renaming the process waits at the gate; and `cells`, pairs of model parameters and what fitting
such a model does first: "pause", "raise" or "crash".
"""

import json
import os
import sys
import time
from fnmatch import fnmatch
from importlib.machinery import PathFinder
from pathlib import Path

FAULTS = json.loads(os.environ["GAMMA_TEST_FAULTS"])


def pause():
    gate = Path(FAULTS["gate"])
    if not gate.exists():
        gate.with_name(f"paused-{os.getpid()}").touch()
    while not gate.exists():
        time.sleep(0.02)


def watch(event, arguments):
    writes = event == "os.rename" or (event == "open" and arguments[2] & os.O_WRONLY)
    if writes and "pause_at" in FAULTS and fnmatch(str(arguments[0]), FAULTS["pause_at"]):
        pause()
    addressed = event in ("socket.bind", "socket.connect") and isinstance(arguments[1], tuple)
    if addressed and arguments[1][0] not in ("127.0.0.1", "::1"):
        print("left loopback:", arguments[1], file=sys.stderr)
        os._exit(99)


def faulty(fit):
    def faulty_fit(model, *arguments, **options):
        for parameters, action in FAULTS.get("cells", []):
            if parameters.items() <= model.get_params().items():
                if action == "raise":
                    raise ArithmeticError("injected")
                if action == "crash":
                    os.abort()
                pause()
        return fit(model, *arguments, **options)

    return faulty_fit


class FitPatcher:
    @staticmethod
    def find_spec(name, path, target=None):
        if name != "gamma_core.models.base":
            return None
        spec = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_patch(module):
            load(module)
            module.GammaModel._start_fit = faulty(module.GammaModel._start_fit)

        spec.loader.exec_module = load_and_patch
        return spec


sys.addaudithook(watch)
sys.meta_path.insert(0, FitPatcher)
