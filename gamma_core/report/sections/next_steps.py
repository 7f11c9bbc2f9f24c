"""What to do next: the commands that put the sweep's model to use."""

import shlex

from gamma_core.report.document import Section
from gamma_core.report.study import Study

TITLE = "What to do next"


def for_signal(study: Study) -> Section:
    return Section(
        title=TITLE,
        text=[
            "Save the model that gave these answers, and apply it to new rows with the same"
            " columns. Each row gets its state, regime, forecast and anomaly score."
        ],
        commands=_commands(study),
    )


def for_points(study: Study) -> Section:
    text = "Save the net, and give a cluster to each row of any file with the same columns."
    return Section(title=TITLE, text=[text], commands=_commands(study))


def _commands(study: Study) -> list[str]:
    export = ["gamma-sweep", "export", ".", f"--sweep={study.sweep}"]
    export.append(f"--dataset={study.coords['dataset']}")
    if study.point:
        export.append("--cell=" + ",".join(f"{axis}={at}" for axis, at in study.point.items()))
    return [
        "# In the results folder",
        shlex.join([*export, "--out=model.npz"]),
        "gamma-sweep encode model.npz NEW_FILE",
    ]
