"""A net's own anomaly score on abnormal heartbeats and on faults injected into the laser series.

    python -m benchmarks.quality_surprise --data DIR

DIR holds mitdb/100.* and santafe_laser.npy; needs wfdb and stumpy. Order and β are those with the
least error on validation data, so no label is used. The matrix profile is each window's
z-normalised distance to its nearest window of the training data.
"""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numba
import numpy as np
import stumpy
import wfdb
from scipy.ndimage import maximum_filter1d
from sklearn.metrics import roc_auc_score

from benchmarks.harness import seconds
from gamma_core import NeuralGas, metrics
from gamma_core.arrays import Floats

Score = Callable[[Floats], Floats]

SEEDS = range(3)
MINUTE, BLOCK = 60 * 360, 8
FAULT_ROWS, TRIALS, FALSE_ALARMS = 40, 50, 0.005


def chosen_models(train: Floats, validation: Floats, block: int) -> dict[str, NeuralGas]:
    """For each seed, the model with the least forecast error and the one with the least recall."""

    def error(model: NeuralGas, measure: Callable[..., Any]) -> float:
        parts = [
            (blocks(x, block), model.predict(x)[block - 1 :: block]) for x in (train, validation)
        ]
        return float(measure(*parts[0], *parts[1]).mean())

    chosen = {}
    for seed in SEEDS:
        models = [
            NeuralGas(100, order, beta, context="signal", downsample=block, random_state=seed).fit(
                train
            )
            for order, beta in product((1, 2, 4, 6, 9), (0.1, 0.3, 0.5, 0.7, 0.9))
        ]
        for measure in (metrics.forecast_error, metrics.recall_error):
            best = min(models, key=partial(error, measure=measure))
            chosen[f"by {measure.__name__}, seed {seed}: order {best.order}, β {best.beta}"] = best
    return dict(sorted(chosen.items()))


def blocks(x: Floats, block: int) -> Floats:
    return x[: len(x) // block * block].reshape(-1, block).mean(axis=1)


def matrix_profile(train: Floats, window: int, block: int = 1) -> Score:
    """Scores at the middle of each window, on block means like the model's."""

    def score(x: Floats) -> Floats:
        profile = stumpy.stump(
            blocks(x, block), window, blocks(train, block), ignore_trivial=False
        ).P_
        return np.repeat(np.pad(profile, window // 2), block)

    return score


def compare_times(model: NeuralGas, profile: Score, train: Floats, x: Floats) -> None:
    ours = seconds(lambda: model.fit(train).anomaly_score(x), 2)
    print(f"  fit and score {ours:.3f} s; matrix profile {seconds(lambda: profile(x), 2):.3f} s")


def heartbeats(data: Path) -> None:
    record = data / "mitdb" / "100"
    x = np.ascontiguousarray(wfdb.read_record(record, layout="uniform").signals.values[:, 0])
    notes = wfdb.read_annotations(record, annotator="atr")
    is_beat = np.isin(notes.symbol, ["N", "A", "V"])
    beats, abnormal = notes.sample[is_beat], np.array(notes.symbol)[is_beat] != "N"
    train, validation = x[: 5 * MINUTE], x[5 * MINUTE : 15 * MINUTE]

    def report(name: str, scores: Floats) -> None:
        near_beat = maximum_filter1d(scores, 145)[np.minimum(beats, len(scores) - 1)]  # ± 0.2 s
        for minute in (5, 15):
            late = beats >= minute * MINUTE
            auc = roc_auc_score(abnormal[late], near_beat[late])
            print(f"  {name}, from minute {minute}: AUC {auc:.3f}, {abnormal[late].sum()} abnormal")

    print("MIT-BIH record 100, lead MLII")
    for name, model in chosen_models(train, validation, BLOCK).items():
        report(name, model.anomaly_score(x))
    for window in (72, 36):  # two beats, and one
        profile = matrix_profile(train, window, BLOCK)
        report(f"matrix profile, window {window}", profile(x))
    compare_times(model, profile, train, x)


def with_fault(x: Floats, fault: str, start: int) -> Floats:
    part = x[start : start + FAULT_ROWS]
    changed = {
        "freeze": np.full_like(part, part[0]),
        "reversal": part[::-1],
        "damping": (part + part.mean()) / 2,
        "spike": part + 3 * x.std() * (np.arange(FAULT_ROWS) == FAULT_ROWS // 2),
    }[fault]
    return np.concatenate([x[:start], changed, x[start + FAULT_ROWS :]])


def injected_faults(data: Path) -> None:
    x = np.load(data / "santafe_laser.npy").astype(float).ravel()
    train, validation, test = np.split(x, [int(0.6 * len(x)), int(0.8 * len(x))])
    starts = np.random.default_rng(0).integers(100, len(test) - 100, TRIALS)

    def report(name: str, score: Score) -> None:
        threshold = np.quantile(score(validation), 1 - FALSE_ALARMS)
        clean = score(test) > threshold
        rates = {"clean windows": [clean[at : at + FAULT_ROWS + 10].any() for at in starts]}
        for fault in ("freeze", "reversal", "damping", "spike"):
            scores = (
                score(with_fault(test, fault, at))[at : at + FAULT_ROWS + 10] for at in starts
            )
            rates[fault] = [window.max() > threshold for window in scores]
        flagged = ", ".join(f"{what} {np.mean(hits):.2f}" for what, hits in rates.items())
        print(f"  {name}: clean rows {clean.mean():.4f}, {flagged}")

    print("Laser: share flagged")
    for name, model in chosen_models(train, validation, 1).items():
        report(name, model.anomaly_score)
    for window in (FAULT_ROWS, 16):
        profile = matrix_profile(train, window)
        report(f"matrix profile, window {window}", profile)
    compare_times(model, profile, train, test)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    numba.set_num_threads(1)
    heartbeats(data)
    injected_faults(data)


if __name__ == "__main__":
    main()
