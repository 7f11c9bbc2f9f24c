"""Recordings that state their sampling rate: sound, EDF and WFDB."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gamma_core.errors import InputError
from gamma_core.io.formats.tables import from_frame
from gamma_core.io.options import ReadOptions
from gamma_core.io.table import RawTable, check_size, folded, listed


def read_sound(path: Path, options: ReadOptions) -> RawTable:
    import soundfile

    with soundfile.SoundFile(path) as sound:
        check_size(path, sound.frames, sound.channels)
        return _sampled(path, sound.read(sound.frames, always_2d=True), None, sound.samplerate)


def read_edf(path: Path, options: ReadOptions) -> RawTable:
    """The signals of one rate: that of the columns chosen, or else the highest."""
    import edfio

    with path.open("rb") as file:
        read = edfio.read_bdf if file.read(1) == b"\xff" else edfio.read_edf
    record = read(path, header_encoding="latin-1")
    if not record.is_continuous:
        raise InputError(f"{path} is an interrupted EDF+ recording: save each part on its own")
    wanted = set(map(folded, options.columns or []))
    rates = {s.sampling_frequency for s in record.signals if folded(s.label) in wanted}
    described = {s: f"{s.label} ({s.sampling_frequency:g} Hz)" for s in record.signals}
    if len(rates) > 1 or not described:
        choices = listed(described.values(), 40) or "no signals"
        raise InputError(f"{path} holds {choices}: choose those of one rate with --columns")
    rate = max(rates or {signal.sampling_frequency for signal in record.signals})
    signals = [signal for signal in record.signals if signal.sampling_frequency == rate]
    check_size(path, round(rate * record.duration), len(signals))
    values = np.column_stack([signal.data for signal in signals])
    table = _sampled(path, values, [signal.label for signal in signals], rate)
    if others := [text for signal, text in described.items() if signal not in signals]:
        table.notes.append(f"Left out {listed(others)}, since the rate used is {rate:g} Hz.")
    return table


def read_wfdb(path: Path, options: ReadOptions) -> RawTable:
    import wfdb

    header = wfdb.read_header(hea := path.absolute().with_suffix(".hea"))
    check_size(path, header.n_frames or 0, header.n_signals)
    record = wfdb.read_record(hea, layout="uniform")
    names = [signal.name or "" for signal in record.metadata.signals]
    return _sampled(path, record.signals.values, names, record.metadata.fs)


def _sampled(path: Path, values: Any, names: list[str] | None, rate: float) -> RawTable:
    table = from_frame(path, pd.DataFrame(values, columns=names), named=bool(names))
    table.rate = rate
    return table
