"""Which sections a dataset gets, and in what order."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from gamma_core.errors import InputError
from gamma_core.report import drift, provenance
from gamma_core.report.document import Chapter, Section, SweepReport
from gamma_core.report.gallery import Gallery
from gamma_core.report.lineup import is_baseline
from gamma_core.report.papers import gamma, topology
from gamma_core.report.provenance import without_folders
from gamma_core.report.sections import (
    clusters,
    errors,
    events,
    forecast,
    maps,
    memory,
    next_steps,
    overview,
    regimes,
    settings,
    signal,
    states,
    surrogates,
)
from gamma_core.report.study import Study, studies
from gamma_core.report.words import count
from gamma_core.sweep.results import Results

MOST_IN_FULL = 20
"""A sweep of more datasets than this has only its first `EXAMPLES` drawn in full."""
EXAMPLES = 2
MOST_SETTINGS = 6000
"""The squares that a sweep's heat maps share."""
MOST_VALUES = 400_000
"""The numbers that the charts of a sweep's signals share."""

_TASK_TITLES = {"forecaster": forecast.TITLE, "regimes": regimes.TITLE, "detector": events.TITLE}


def report_sweep(results: Results, sweep: str, gallery: Gallery | None) -> SweepReport:
    """Without a `gallery` nothing is printed, and nothing is read but the cube."""
    cube = results.cube(sweep)
    found = [study for study in studies(results, sweep) if not is_baseline(study)]
    many = len(found) > MOST_IN_FULL
    in_full = found[:EXAMPLES] if many else found
    chapters = [
        _chapter(study, gallery if study in in_full else None, len(found), len(in_full))
        for study in found
    ]
    for chapter in chapters:
        chapter.folded = many
    has_data_grid = bool(found and found[0].point)
    return SweepReport(
        sweep=sweep,
        overview=overview.section(found, len(in_full)) if many or has_data_grid else None,
        chapters=chapters,
        provenance=provenance.facts(cube),
        config=provenance.config_text(cube.attrs["config"]),
    )


def _chapter(study: Study, gallery: Gallery | None, datasets: int, in_full: int) -> Chapter:
    chapter = Chapter(name=study.name)
    if generator := study.spec["generator"]:
        chapter.notes = [f"Synthetic data, from the generator {generator}."]
    elif gallery and study.measures:
        chapter.notes = [note[:1000] for note in study.dataset.signal.notes]

    failures = Counter(filter(None, study.values("failure").ravel()))
    if not study.measures:
        answer = "Nothing was found: every cell failed."
        chapter.answers = [Section(title="What the sweep found", answer=answer)]
    else:
        chapter.evidence += settings.sections(study, gallery, MOST_SETTINGS // datasets)
        if study.temporal:
            _add_time_series(chapter, study, gallery, MOST_VALUES // in_full)
        else:
            _add_point_cloud(chapter, study, gallery)
    if failures:
        chapter.answers[0].cautions.append(
            f"{failures.total():,} of {count(study.cube['status'].size, 'cell')} failed. The"
            f" commonest cause: {without_folders(failures.most_common(1)[0][0])[:300]}"
        )
    return chapter


def _add_time_series(chapter: Chapter, study: Study, gallery: Gallery | None, values: int) -> None:
    chapter.answers.append(memory.section(study, gallery))
    chapter.evidence[:0] = gamma.sections(study, gallery)
    if study.chosen:
        chapter.evidence += errors.sections(study, gallery)
    if gallery is None:
        return
    _add_answers(chapter, study, gallery, values)
    chapter.answers[0].cautions += drift.cautions(study)
    chapter.evidence += _unless_refused(maps.TITLE, maps.of_signal, study, gallery)
    if not gamma.fig_1_settings(study):  # or else they stand beside the paper's claim
        chapter.evidence += _unless_refused(states.TITLE, states.section, study, gallery)
    chapter.evidence += _unless_refused(surrogates.TITLE, surrogates.section, study)


def _add_answers(chapter: Chapter, study: Study, gallery: Gallery, values: int) -> None:
    """The tasks answer a user's questions. Without them, the chosen net says what was unusual."""
    data, tasks, net = study.dataset, study.analysis, study.chosen
    scan, answers = None, []
    if tasks:
        if tasks.forecaster:
            answers += _unless_refused(forecast.TITLE, forecast.section, data, tasks.forecaster)
        if tasks.regimes:
            answers.append(regimes.section(data.signal, tasks.regimes))
        if tasks.detector:
            scan = events.scan_by_detector(tasks.detector, data.signal)
            answers.append(events.section(study.name, data, scan, gallery))
        for number, (task, title) in enumerate(_TASK_TITLES.items()):
            if task in tasks.refusals:
                answers.insert(number, _refused(title, tasks.refusals[task]))
    elif net and net.is_ours:
        try:
            scan = events.scan_by_net(net.model(calibrate=True), data.signal)
            unusual = events.section(study.name, data, scan, gallery)
        except InputError as error:
            unusual = _refused(events.TITLE, str(error))
        (chapter.evidence if data.generated else chapter.answers).append(unusual)
    chapter.answers[:0] = answers
    if tasks or not data.generated:
        chapter.signal = signal.chart(data, scan.marks if scan else [], values)
        if net and net.is_ours:
            chapter.answers.append(next_steps.for_signal(study, has_tasks=bool(tasks)))


def _add_point_cloud(chapter: Chapter, study: Study, gallery: Gallery | None) -> None:
    chapter.answers.append(clusters.section(study, with_models=bool(gallery)))
    experiments = topology.sections(study, gallery)
    chapter.evidence[:0] = experiments
    if gallery:
        chapter.evidence += maps.of_points(study, gallery, but="gcs" if experiments else None)
        if not study.spec["generator"] and study.size == 1:
            chapter.answers.append(next_steps.for_points(study))


def _unless_refused(title: str, make: Callable[..., Section | None], *given: Any) -> list[Section]:
    """A series too short for one section must not cost the rest of the report."""
    try:
        section = make(*given)
    except InputError as error:
        section = _refused(title, str(error))
    return [section] if section else []


def _refused(title: str, cause: str) -> Section:
    answer = f"{title} The data does not allow an answer: {without_folders(cause)}."
    return Section(title=title, verdict="Not known", answer=answer)
