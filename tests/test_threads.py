import numpy as np
import pytest

from gamma_core.threads import share_out, thread_count


def test_nested_jobs_cover_every_item_once():
    visits = np.zeros((40, 7), int)

    def outer(first, end):
        def inner(left, right):
            visits[first:end, left:right] += 1

        share_out(inner, 7, 10**12, 64)

    share_out(outer, 40, 10**12, 64)
    assert (visits == 1).all()


def test_an_error_in_any_part_is_raised():
    with pytest.raises(ZeroDivisionError):
        share_out(lambda first, end: 1 / (end - 10), 10, 10**12, 2)


def test_the_default_obeys_the_limit_that_job_runners_set(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (thread_count(None), thread_count(3)) == (1, 3)
