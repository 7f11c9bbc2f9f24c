"""From a dataset's entry in a config to its numbers."""

import numpy as np

from gamma_core.datasets.dataset import Dataset
from gamma_core.datasets.generators import SYSTEMS, generate
from gamma_core.datasets.limits import MAX_OUTLIER, MIN_ROWS
from gamma_core.datasets.signal import Signal
from gamma_core.datasets.spec import CLOUD_OPTIONS, DatasetSpec
from gamma_core.datasets.step import Step
from gamma_core.errors import InputError


def build(spec: DatasetSpec, replicates: int = 1) -> Dataset:
    """Generate or read the data for replicates 0 to `replicates` − 1."""
    if spec.generator:
        make = _cloud if spec.generator in CLOUD_OPTIONS else _series
        signals = tuple(make(spec, spec.generator, spec.seed + r) for r in range(replicates))
        return Dataset(signals, spec.temporal, generated=True)

    from gamma_core.io.reading import read_files  # generators do without pandas

    signal = read_files(spec.paths, spec)
    if len(signal) < MIN_ROWS:
        raise InputError(f"{spec.paths[0]} has {len(signal)} usable rows; the least is {MIN_ROWS}")
    _refuse_wild_values(signal, spec)
    return Dataset((signal,), spec.temporal)


def _refuse_wild_values(signal: Signal, spec: DatasetSpec) -> None:
    """An instrument's overflow code, such as 9.9e37, would drown every other value."""
    for name, column in zip(signal.columns, signal.values.T, strict=True):
        low, high = np.quantile(column, [0.05, 0.95])
        wildest = float(column[np.abs(column - low).argmax()])
        if low < high and abs(wildest - low) > MAX_OUTLIER * (high - low):
            raise InputError(
                f"{spec.paths[0]}: column {name} holds {wildest!r}, while most of it lies from"
                f" {low:.3g} to {high:.3g}. If that means no value, pass --missing {wildest!r};"
                " otherwise rescale the column, as by a logarithm"
            )


def _series(spec: DatasetSpec, name: str, seed: int) -> Signal:
    # Validation and test data follow the training data, each twice as long.
    values, state = generate(name, spec.length * (5 if spec.temporal else 1), spec.noise, seed)
    rows, interval = np.arange(len(values)), SYSTEMS[name].interval
    return Signal(
        values,
        np.array([len(values)]),
        ("x",),
        rows,
        time=rows * interval,
        step=Step(interval, "time unit"),
        state=state,
    )


def _cloud(spec: DatasetSpec, name: str, seed: int) -> Signal:
    from gamma_core.datasets import clouds

    options = {option: getattr(spec, option) for option in CLOUD_OPTIONS[name]}
    values, labels = getattr(clouds, name)(seed=seed, **options)
    pixels = name == "synthetic_pixels"
    return Signal(
        np.asarray(values, np.float64),
        np.array([len(values)]),
        tuple(f"{'band ' if pixels else 'x'}{n + 1}" for n in range(values.shape[1])),
        np.arange(len(values)),
        labels=labels,
        notes=("These pixels are synthetic.",) if pixels else (),
    )
