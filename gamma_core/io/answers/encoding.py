"""A saved model's results for every row of a new file."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gamma_core.io.answers.new_file import NewFile
from gamma_core.io.answers.parts import Parts
from gamma_core.io.table import unique_names

Column = tuple[str, Any]


def encoded_rows(model: Any, file: NewFile, steps: int) -> pd.DataFrame:
    """One row for each of the file's, in its order: id and time as written, values and results."""
    signal, table, keys = file.signal, file.parsed.table, file.parsed.keys
    columns = [(name, table.written[name].array) for name in keys]
    columns = columns or [(table.place, table.written.index.array)]
    source = np.full(len(table), -1)
    source[signal.rows] = np.arange(len(signal))
    results = list(_results(Parts.of(model), file, steps))
    # The results keep their names; it is the file's column that gives way.
    ours = {name for name, _ in results}
    for name, values in [*zip(signal.columns, signal.measured.T, strict=True), *results]:
        columns.append((name, pd.array(values).take(source, allow_fill=True)))
    theirs = len(columns) - len(results)
    names = [f"input_{n}" if i < theirs and n in ours else n for i, (n, _) in enumerate(columns)]
    return pd.DataFrame(dict(zip(unique_names(names), (c for _, c in columns), strict=True)))


def _results(parts: Parts, file: NewFile, steps: int) -> Iterator[Column]:
    x, lengths = file.without_holes(parts.usual)
    holes = np.isnan(file.signal.values)

    def own(values: np.ndarray) -> Any:
        """Of the file's rows, and missing where a row has no value at all."""
        return pd.Series(pd.array(values[len(values) - len(holes) :])).mask(holes.all(axis=1)).array

    if parts.net:
        yield "state", own(parts.net.predict(x, lengths=lengths))
    if parts.net and not parts.temporal:
        if hasattr(parts.net, "unit_labels_"):
            yield "cluster", own(parts.net.predict_cluster(x))
        yield "anomaly_score", own(-parts.net.score_samples(x))
        return
    if parts.regimes:
        yield "regime", own(parts.regimes.predict(x, lengths))
    yield from ((name, own(values)) for name, values in _alarms(parts, file, x, lengths))
    if steps and (forecaster := parts.forecaster or parts.net):
        mean, spread = forecaster.forecast(x, steps=steps, lengths=lengths)
        for lead, ahead in enumerate(parts.rows_ahead(steps)):
            for channel, name in enumerate(parts.targets(file.signal.columns)):
                yield f"forecast_{name}_{ahead}", own(mean[:, lead, channel])
                yield f"spread_{name}_{ahead}", own(spread[:, lead, channel])


def _alarms(parts: Parts, file: NewFile, x: np.ndarray, lengths: np.ndarray) -> Iterator[Column]:
    signal, channels = file.signal, None
    if scorer := parts.detector:
        before = file.before if len(file.before) else None
        scores, channels, _ = scorer.explain(signal.values, signal.lengths, before)
    elif scorer := parts.net:
        scores = scorer.anomaly_score(x, lengths=lengths)
    else:
        return
    yield "anomaly_score", scores
    if (threshold := getattr(scorer, "threshold_", None)) is not None:
        yield "anomaly", (scores > threshold).astype(np.int8)
        if channels is not None:
            names = np.array(signal.columns, object)[channels]
            yield "anomaly_column", np.where(scores > threshold, names, None)
