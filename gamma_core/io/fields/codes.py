"""Numbers that instruments write for "no value", such as −9999."""

import re

import numpy as np

from gamma_core.arrays import Floats

# As they begin when written with six digits: nines, repeated digits, and the ends of binary types.
_CODES = re.compile(r"(?:99+|9{3,}\d|[67]999|5555+|666+|777+|888+|3276[78]|6553[56]|214748|429497)")
_OVERFLOWS = re.compile(r"1|9+|991|996921|340282|170141|179769|922337|184467")
_OTHER_CODES = (-200, -127, -273.15)


def missing_codes(values: Floats, usual_only: bool = False) -> list[float]:
    """The values that lie far from all others, and are usual codes or repeat exactly."""
    ends = np.fmin.reduce(values), np.fmax.reduce(values)
    if not any(_is_usual(end, 1) or np.count_nonzero(values == end) >= 3 for end in ends):
        return []  # as in most columns, which are thus spared a sort
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    low, high = 0, len(distinct)
    while low < high and _is_usual(distinct[low], counts[low]):
        low += 1
    while low < high and _is_usual(distinct[high - 1], counts[high - 1]):
        high -= 1
    rest, codes = distinct[low:high], []
    # With few levels, or mostly one, a column has no bulk that a value could be far from.
    sparse = len(rest) < 3 or 2 * counts[low:high].max() > counts[low:high].sum()
    for value in [*distinct[:low], *distinct[high:]]:
        certain = abs(value) >= 1e15 or value <= -999
        if len(rest) == 0 or (sparse and not certain and (len(rest) < 3 or 0 < value < 99.95)):
            far = certain
        elif value < 0 <= rest[0]:
            far = _distance(value, rest) > 0.1
        else:
            far = _distance(value, rest) > (1e3 if abs(value) >= 1e15 and rest[-1] > 1e12 else 1)
        codes += [float(value)] * bool(far)
    for end, others in () if sparse or usual_only else ((low, rest[1:]), (high - 1, rest[:-1])):
        value = distinct[end]
        # A round number is the level of something that is switched on.
        level = -99 < value < 99 or (value > 0 and float(f"{value:.2g}") == value)
        if 3 <= counts[end] < len(values) / 2 and not level and _distance(value, others) > 5:
            codes.append(float(value))
    return codes


def _is_usual(value: float, count: int) -> bool:
    digits = f"{abs(value):.5e}"[:7].replace(".", "").rstrip("0")
    if abs(value) >= 1e15:
        return bool(_OVERFLOWS.fullmatch(digits))
    if -99 < value < 0:
        return count >= 3 and (value == -1 or set(digits) == {"9"})
    nines_or_limit = _CODES.fullmatch(digits) and (len(digits) > 2 or abs(value) == 99)
    return abs(value) >= 99 and bool(nines_or_limit or value in _OTHER_CODES)


def _distance(value: float, others: Floats) -> float:
    """From the nearest of the sorted `others`, in their range or half their size if more."""
    nearest = np.clip(value, others[0], others[-1])
    return abs(value - nearest) / max(others[-1] - others[0], abs(nearest) / 2, 1e-200)
