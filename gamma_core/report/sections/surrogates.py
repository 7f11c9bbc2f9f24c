"""The chosen net's recurrence measures on the test part, beside those on its surrogates."""

from gamma_core.metrics.significance import recurrence_with_surrogates
from gamma_core.report.document import Section, TextTable
from gamma_core.report.study import Study
from gamma_core.report.words import number

TITLE = "Is the structure real?"
_SURROGATES = 19
_MEASURES = {"determinism": "Determinism", "longest_diagonal": "Longest diagonal"}


def section(study: Study) -> Section | None:
    if not (study.chosen and study.chosen.is_ours):
        return None
    test, settings = study.dataset.part("test"), study.measuring
    found = recurrence_with_surrogates(
        study.chosen.model(),
        test.values,
        test.lengths,
        n_surrogates=_SURROGATES,
        window=settings.recurrence_window,
        rate=settings.recurrence_rate,
        theiler=settings.theiler,
    )
    rows = []
    for state in found["state"].values.tolist():
        for measure, title in _MEASURES.items():
            values = found[measure].sel(state=state)
            row = [title, state, number(values.sel(series="original").values[0])]
            for series in ("shuffled", "iaaft"):
                others = values.sel(series=series).values
                p = found["p_value"].sel(measure=measure, state=state, series=series).item()
                row.append(f"{number(others.min())} to {number(others.max())} (p = {p:.2f})")
            rows.append(row)

    # One measure, fixed beforehand, decides: the best of four would pass too often by chance.
    p_values = found["p_value"].sel(measure="longest_diagonal", state="unquantised")
    shuffled, iaaft = (p_values.sel(series=s).item() <= 0.05 for s in ("shuffled", "iaaft"))
    if shuffled and iaaft:
        verdict = "longer than in every surrogate: more than linear noise would give"
    elif shuffled:
        verdict = "longer than in any shuffled series, but linear noise could explain it"
    else:
        verdict = "no longer than shuffled series reach, which is no evidence of repeating patterns"
    return Section(
        title=TITLE,
        text=[
            f"On the test part, the longest repeat in the unquantised state is {verdict}.",
            "A memory draws diagonal lines even from noise, so the chosen net also read"
            f" {_SURROGATES} shuffled copies of the test part, and {_SURROGATES} IAAFT copies,"
            " which keep its values and spectrum. The least possible p is 0.05.",
        ],
        table=TextTable(header=["Measure", "State", "Signal", "Shuffled", "IAAFT"], rows=rows),
    )
