"""A shared thread pool, and batching of array operations to bound their memory."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import Context, ContextVar, copy_context
from functools import cache, partial
from typing import TypeVar, cast

import joblib
import numba
import scipy.linalg  # noqa: F401  # SciPy's BLAS must be loaded before its threads are limited.
from threadpoolctl import ThreadpoolController

# The working memory of one batch.
BATCH_BYTES = 4 << 20
# A matrix product needs a batch of this many rows to run at full speed.
MIN_MATMUL_ROWS = 256
# Reusable intermediate results are cached up to this size, and larger ones are recomputed.
MAX_CACHE_BYTES = 256 << 20

Result = TypeVar("Result")
BackgroundResult = TypeVar("BackgroundResult")

# One pool serves all jobs inside `use_thread_pool`, however deeply they are nested.
_active_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("active_pool", default=None)
_is_pool_thread = ContextVar("is_pool_thread", default=False)
_blas_limit_lock = threading.Lock()
_get_threadpool_controller = cache(ThreadpoolController)
_get_cpu_count = cache(joblib.cpu_count)


def resolve_thread_count(n_jobs: int | None) -> int:
    """Return the number of threads for `n_jobs`, where -1 means all cores and -2 all but one.

    A count that is set by `joblib.parallel_config` overrides None and -1.
    """
    configured_count = None
    if n_jobs in (None, -1):
        _, configured_count = joblib.parallel.get_active_backend()
    requested_count = int(configured_count or n_jobs or 1)
    if requested_count > 0:
        return requested_count
    # joblib limits the cores of a worker process through NUMBA_NUM_THREADS, among other variables.
    n_cores = int(min(_get_cpu_count(), numba.config.NUMBA_NUM_THREADS))
    return max(n_cores + 1 + requested_count, 1)


@contextmanager
def use_thread_pool(n_jobs: int | None) -> Iterator[None]:
    """Run the block's batches and jobs on `n_jobs` threads.

    BLAS and OpenMP are limited to one thread, which is faster for small matrices.
    """
    with ExitStack() as stack:
        n_threads = resolve_thread_count(n_jobs)
        pool = None
        if n_threads > 1:
            # OpenMP's limit is thread-local, so every thread sets it.
            pool = ThreadPoolExecutor(n_threads, initializer=partial(_limit_threads, "openmp"))
            stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        token = _active_pool.set(pool)
        stack.callback(_active_pool.reset, token)
        stack.enter_context(_limit_threads("openmp"))
        # BLAS's limit is process-wide. A concurrent caller would record the first caller's limit as
        # the original and restore it permanently, so only one caller at a time sets it.
        if _blas_limit_lock.acquire(blocking=False):
            stack.callback(_blas_limit_lock.release)
            stack.enter_context(_limit_threads("blas"))
        yield


def _limit_threads(user_api: str) -> AbstractContextManager[object]:
    """Limit "blas" or "openmp" to one thread now. Exiting the result restores the limit."""
    limiter = _get_threadpool_controller().select(user_api=user_api).limit(limits=1)
    return cast(AbstractContextManager[object], limiter)


def _create_worker_context() -> Context:
    """Return a copy of the current context, in which a job knows that it runs on the pool."""
    context = copy_context()
    context.run(_is_pool_thread.set, True)
    return context


def run_parallel(jobs: Sequence[Callable[[], Result]]) -> Iterator[Result]:
    """Run `jobs` on the active pool, if any, and yield their results in order.

    A job may call this function itself.
    """
    pool = _active_pool.get()
    if pool is None or len(jobs) <= 1:
        yield from (job() for job in jobs)
        return

    # A canceled future stays in the pool's queue. It refers to its job only through this list,
    # which is cleared at the end, so that the job's data can be freed.
    jobs = list(jobs)

    def run_job(index: int) -> Result:
        return jobs[index]()

    context = _create_worker_context()
    indices = range(len(jobs))
    futures = {index: pool.submit(context.copy().run, run_job, index) for index in indices}
    try:
        # A pool thread runs the jobs that have not started. If all threads waited, they would
        # deadlock.
        inline_results = {}
        if _is_pool_thread.get():
            inline_results = {index: run_job(index) for index in indices if futures[index].cancel()}
        for index in indices:
            if index in inline_results:
                yield inline_results.pop(index)
            else:
                yield futures.pop(index).result()
    finally:
        for future in futures.values():
            future.cancel()
        jobs.clear()


def run_concurrently(
    main_job: Callable[[], Result], background_job: Callable[[], BackgroundResult]
) -> tuple[Result, BackgroundResult]:
    """Run `main_job` on this thread and `background_job` on the pool, and return both results."""
    pool = _active_pool.get()
    if pool is None:
        return main_job(), background_job()
    future = pool.submit(_create_worker_context().run, background_job)
    return main_job(), future.result()


def make_batch_slices(n_rows: int, row_bytes: int, min_rows: int = 1) -> list[slice]:
    """Partition `n_rows` into slices of about `BATCH_BYTES`, and at least `min_rows` rows.

    The slices do not depend on the number of threads, so neither do sums over them.
    """
    batch_size = max(min_rows, BATCH_BYTES // max(row_bytes, 1))
    return [slice(start, min(start + batch_size, n_rows)) for start in range(0, n_rows, batch_size)]


def map_batches(
    function: Callable[[slice], Result], n_rows: int, row_bytes: int, min_rows: int = 1
) -> list[Result]:
    """Apply `function` in parallel to each slice of `make_batch_slices`, in order."""
    batches = make_batch_slices(n_rows, row_bytes, min_rows)
    return list(run_parallel([partial(function, batch) for batch in batches]))
