"""A saved model's results for every row of a new file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gamma_core.datasets.signal import Signal
from gamma_core.datasets.step import Step
from gamma_core.io.matching import read_like
from gamma_core.io.reading import ParsedFile
from gamma_core.io.table import unique_names


def read_for(model: Any, path: Path, given: dict[str, Any]) -> ParsedFile:
    """Read the model's columns as they were read for training, unless `given` says otherwise."""
    kept = model.metadata_
    columns = [str(name) for name in getattr(model, "feature_names_in_", [])]
    conventions: Any = kept.get("conventions") or {"options": kept.get("dataset", {})}
    step = Step(*kept["step"]) if kept.get("step") else None
    return read_like(path, columns or model.n_features_in_, conventions, step, **given)


def encoded_rows(model: Any, reading: ParsedFile, steps: int) -> pd.DataFrame:
    """One row for each of the file's, in its order: id and time as written, values and results."""
    signal, table, keys, _ = reading
    columns = [(name, table.written[name].array) for name in keys]
    columns = columns or [(table.place, table.written.index.array)]
    source = np.full(len(table), -1)
    source[signal.rows] = np.arange(len(signal))
    results = list(_results(model, signal, steps))
    # The results keep their names; it is the file's column that gives way.
    ours = {name for name, _ in results}
    for name, values in [*zip(signal.columns, signal.values.T, strict=True), *results]:
        columns.append((name, pd.array(values).take(source, allow_fill=True)))
    theirs = len(columns) - len(results)
    names = [f"input_{n}" if i < theirs and n in ours else n for i, (n, _) in enumerate(columns)]
    return pd.DataFrame(dict(zip(unique_names(names), (c for _, c in columns), strict=True)))


def _results(model: Any, signal: Signal, steps: int) -> Iterator[tuple[str, np.ndarray]]:
    x, lengths = signal.values, signal.lengths
    yield "state", model.predict(x, lengths=lengths)
    if not model.metadata_.get("dataset", {}).get("temporal", True):
        if hasattr(model, "predict_cluster"):
            yield "cluster", model.predict_cluster(x)
        yield "anomaly_score", -model.score_samples(x)
        return
    scores = model.anomaly_score(x, lengths=lengths)
    yield "anomaly_score", scores
    if (threshold := getattr(model, "threshold_", None)) is not None:
        yield "anomaly", (scores > threshold).astype(np.int8)
    if steps:
        forecast = model.forecast(x, steps=steps, lengths=lengths)
        for lead in range(steps):
            for channel, name in enumerate(signal.columns):
                rows_ahead = (lead + 1) * model.downsample
                yield f"forecast_{name}_{rows_ahead}", forecast.mean[:, lead, channel]
                yield f"spread_{name}_{rows_ahead}", forecast.spread[:, lead, channel]
