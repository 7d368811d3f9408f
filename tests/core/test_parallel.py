"""The shared thread pool and its thread limits."""

import weakref
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event, current_thread

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from lemdim.core.parallel import resolve_thread_count, run_parallel, use_thread_pool
from lemdim.core.task_runner import TaskRunner

DASK_TIMEOUT_SECONDS = 60


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_use_thread_pool_restores_blas_limit_after_overlapping_calls():
    second_entered = Event()
    first_exited = Event()

    def run_second_call():
        with use_thread_pool(1):
            second_entered.set()
            first_exited.wait(DASK_TIMEOUT_SECONDS)

    with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        expected = get_blas_thread_counts()
        with use_thread_pool(1):
            assert get_blas_thread_counts() == {1}
            future = pool.submit(run_second_call)
            second_entered.wait(DASK_TIMEOUT_SECONDS)
        first_exited.set()
        future.result()
        assert get_blas_thread_counts() == expected


@pytest.mark.parametrize("n_jobs", [None, -1])
@pytest.mark.parametrize("configured_count", [1, 3])
def test_resolve_thread_count_follows_parallel_config(n_jobs, configured_count):
    with joblib.parallel_config(n_jobs=configured_count), use_thread_pool(n_jobs):
        assert resolve_thread_count(n_jobs) == configured_count
        assert resolve_thread_count(2) == 2
        threads = set(TaskRunner(n_jobs).run("", lambda *_: current_thread(), None, range(4)))
    assert (threads == {current_thread()}) == (configured_count == 1)


def test_resolve_thread_count_respects_core_limit_of_joblib_worker():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        counts = joblib.Parallel(2)(joblib.delayed(resolve_thread_count)(n) for n in (-1, 2))
    assert counts == [1, 2]


def test_run_parallel_keeps_order_and_thread_count_of_nested_jobs():
    threads = set()

    def collect_leaves(path):
        if len(path) == 3:
            threads.add(current_thread())
            return [path]
        branches = run_parallel([partial(collect_leaves, path + step) for step in "abcd"])
        return [leaf for branch in branches for leaf in branch]

    with use_thread_pool(2):
        leaves = collect_leaves("")
    assert leaves == sorted(set(leaves))
    assert len(leaves) == 4**3
    assert len(threads) <= 2


def test_run_parallel_releases_finished_jobs_while_pool_is_busy():
    is_checked = Event()

    def is_array_freed():
        array = np.zeros(3)
        reference = weakref.ref(array)
        list(run_parallel([array.sum] * 3))
        del array
        is_freed = reference() is None
        is_checked.set()
        return is_freed

    with use_thread_pool(2):
        assert all(run_parallel([partial(is_checked.wait, DASK_TIMEOUT_SECONDS), is_array_freed]))


def test_run_parallel_propagates_error_from_nested_job():
    def run_nested_jobs():
        return list(run_parallel([int, partial(int, "inner")]))

    with use_thread_pool(2), pytest.raises(ValueError, match="inner"):
        list(run_parallel([run_nested_jobs] * 3))
