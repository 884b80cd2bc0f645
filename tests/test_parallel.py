import threading
from concurrent.futures import ThreadPoolExecutor

import scipy.linalg  # noqa: F401
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info

from wienervox.runtime.parallel import job_count, map_threads, side_by_side, slices, while_others_wait, workers


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_has_one_thread_inside_from_any_thread_and_its_own_after():
    def inside():
        with workers():
            return blas_threads()

    before = blas_threads()
    with ThreadPoolExecutor(1) as other:
        assert inside() == other.submit(inside).result() == {1}
    assert blas_threads() == before


def test_threads_keep_the_order_and_start_no_threads_of_their_own():
    with workers(3):
        assert list(map_threads(lambda item: (item, job_count()), range(20))) == [(item, 1) for item in range(20)]


@given(st.integers(0, 500), st.integers(1, 100))
def test_slices_cover_the_range_evenly(length, size):
    parts = [range(length)[part] for part in slices(length, size)]
    assert [index for part in parts for index in part] == list(range(length))
    assert all(len(parts[0]) <= len(part) <= min(len(parts[0]) + 1, size) for part in parts)


def test_a_thread_that_the_others_wait_for_gets_their_cores():
    def borrow(_):
        with while_others_wait():
            inside = job_count()
        return inside, job_count()

    with workers(3):
        assert list(map_threads(borrow, range(2))) == [(3, 1)] * 2
        assert borrow(None) == (3, 3)


def test_tasks_side_by_side_run_at_once_and_each_keeps_all_the_threads():
    both_here = threading.Barrier(2, timeout=30)

    def task(name):
        both_here.wait()
        return name, job_count()

    with workers(3):
        assert side_by_side(lambda: task("a"), lambda: task("b")) == [("a", 3), ("b", 3)]
    with workers(1):
        assert side_by_side(job_count, job_count) == [1, 1]
