"""Whether the test part has left the training level, or is much harder than validation."""

import numpy as np

from gamma_core.report.study import Study
from gamma_core.report.timeline import column_name

ERROR_RATIO = 1.3
DEVIATIONS = 1.0


def cautions(study: Study) -> list[str]:
    train, test = (study.dataset.part(split) for split in ("train", "test"))
    signs = []
    if len(test):
        moves, spread = (
            test.values.mean(axis=0) - train.values.mean(axis=0),
            train.values.std(axis=0),
        )
        shifts = np.divide(np.abs(moves), spread, out=np.zeros_like(moves), where=spread > 0)
        if shifts[worst := shifts.argmax()] > DEVIATIONS:
            signs.append(
                f"the mean of {column_name(train, int(worst))} is {shifts[worst]:.1f} standard"
                f" deviations {'above' if moves[worst] > 0 else 'below'} that of the training part"
            )
    errors = (
        [study.chosen.runs("forecast_error", part).mean() for part in ("validation", "test")]
        if study.chosen
        else [0, 0]
    )
    harder = errors[1] > ERROR_RATIO * errors[0] > 0
    # A rise in error alone may come from one bad stretch.
    verdict = "has drifted" if signs else "has drifted, or holds unusual events"
    if harder:
        signs.append(f"a net's error there is {errors[1] / errors[0]:.1f} times that on validation")
    if not signs:
        return []
    advice = (
        "If the change lasts, expect larger errors and more alarms on new data."
        if harder
        else "Even so, a net's error there is close to or under that on validation."
    )
    return [f"The test part {verdict}: {', and '.join(signs)}. {advice}"]
