"""The sweeps and names with which the report is tried."""

AWKWARD = "../$x_$ </script><img src=x> {{ 7*7 }} 'ü\""
SPIKE = 900
SMALL = {"params": {"n_units": 4, "epochs": 2}, "measures": {"max_lag": 6, "max_lead": 4}}

_PAPER = {"datasets": ["mackey_glass"], "replicates": 2, "choose_by": "recall"}
_SIZE = {"n_units": 49, "epochs": 20}
PAPER = {
    "temporal": {
        "models": ["som", "ng"],
        "grid": {"context": ["winner", "signal"], "order": [0, 1, 6], "beta": [0.1, 0.6]},
        "params": _SIZE,
        **_PAPER,
    },
    "baseline": {"models": ["ng"], "params": {"context": "delay", "order": 30, **_SIZE}, **_PAPER},
}


def _sweep(**changes):
    return {"datasets": ["wave"], "models": ["ng"], **SMALL, **changes}


# Blocks longer than the series make a cell fail.
_FAILING = {"measures": SMALL["measures"] | {"stride": 1}}
ODD_SWEEPS = {
    "single": _sweep(),
    "other_axes": _sweep(
        models=["som"], grid={"shape": [[2, 2], [1, 3]], "epochs": [1, 2]}, params={"order": 2}
    ),
    "growing": _sweep(
        models=["gng", "gcs"], grid={"order": [1, 2]}, params={"n_units": 8, "epochs": 5}
    ),
    "some_failed": _sweep(grid={"downsample": [1, 5000]}, **_FAILING),
    "all_failed": _sweep(grid={"downsample": [4000, 5000]}, **_FAILING),
    "too_short": _sweep(grid={"order": [0, 1]}, measures={"max_lag": 100}),
    "points": _sweep(datasets=["cloud"], models=["ng", "som"]),
    # At order 0 these 13,500 cells are one model, so the sweep is large but quick.
    "large": _sweep(
        grid={
            "beta": {"start": 0.01, "stop": 0.3, "step": 0.01},
            "memory": {"start": 1, "stop": 150},
            "context": ["winner", "signal", "delay"],
        }
    ),
}
