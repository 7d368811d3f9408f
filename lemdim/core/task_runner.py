"""Execution of independent tasks: on threads by default, or on the active joblib backend."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar

import joblib

from lemdim.core.exceptions import InputError
from lemdim.core.parallel import resolve_thread_count, run_parallel, use_thread_pool

# Called with the name of the stage, the number of completed tasks and the total number.
ProgressCallback: TypeAlias = Callable[[str, int, int], None]
# joblib has no type annotations.
JoblibBackend: TypeAlias = Any

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

# For connecting to a Dask scheduler, and again for its first worker.
DASK_TIMEOUT_SECONDS = 3


@dataclass(frozen=True)
class TaskRunner:
    """Runs tasks on `n_jobs` workers, and reports each completion to `progress`."""

    n_jobs: int | None
    progress: ProgressCallback | None = None

    def run(
        self,
        stage: str,
        task: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Sequence[Item],
    ) -> Iterator[Result]:
        """Yield `task(shared, item)` for each of `items`, in order.

        `stage` is passed to `progress`. `shared` is sent to each Dask worker only once.
        """
        backend, _ = joblib.parallel.get_active_backend(prefer="threads")
        results: Iterable[Result]
        if isinstance(backend, joblib.parallel.ThreadingBackend) and self.n_jobs != 1:
            # On the shared pool, a thread without a task runs the batches of other tasks.
            results = run_parallel([partial(task, shared, item) for item in items])
        elif hasattr(backend, "client"):
            results = _run_on_dask(backend, task, shared, items)
        else:
            results = _run_on_joblib(backend, task, shared, items, self.n_jobs)
        self._report_progress(stage, 0, len(items))
        for n_completed, result in enumerate(results, start=1):
            self._report_progress(stage, n_completed, len(items))
            yield result

    def _report_progress(self, stage: str, n_completed: int, n_tasks: int) -> None:
        if self.progress:
            self.progress(stage, n_completed, n_tasks)


def _run_on_joblib(
    backend: JoblibBackend,
    task: Callable[[Shared, Item], Result],
    shared: Shared,
    items: Sequence[Item],
    n_jobs: int | None,
) -> Iterable[Result]:
    """Run the tasks with `joblib.Parallel`. Surplus workers become threads within the tasks."""
    n_workers = resolve_thread_count(n_jobs)
    threads_per_task = max(n_workers // max(len(items), 1), 1)
    return_as = "generator" if backend.supports_return_generator else "list"
    parallel = joblib.Parallel(n_workers, prefer="threads", return_as=return_as, batch_size=1)
    results: Iterable[Result] = parallel(
        joblib.delayed(_run_task)(task, item, threads_per_task, shared) for item in items
    )
    return results


def _run_on_dask(
    backend: JoblibBackend,
    task: Callable[[Shared, Item], Result],
    shared: Shared,
    items: Sequence[Item],
) -> Iterator[Result]:
    """Submit the tasks to the Dask client: joblib would run them locally on a 1-thread cluster."""
    from distributed import KilledWorker

    try:
        # With a copy on every worker, the data also survives the loss of one worker.
        [shared_future] = backend.client.scatter([shared], broadcast=True, hash=False)
        # Inside a worker, as under GridSearchCV, this context releases the thread while it waits.
        with backend.retrieval_context():
            calls = (partial(_run_task, task, item, 1) for item in items)
            futures = [backend.client.submit(call, shared_future, pure=False) for call in calls]
            while futures:
                yield futures.pop(0).result()
    except (CancelledError, KilledWorker, TimeoutError) as error:
        raise InputError(
            "The Dask cluster has lost every worker that held the data. Check the workers' logs, "
            "for instance for a memory limit, restart the workers and repeat the run."
        ) from error


def _run_task(
    task: Callable[[Shared, Item], Result], item: Item, n_threads: int, shared: Shared
) -> Result:
    with use_thread_pool(n_threads):
        return task(shared, item)


@contextmanager
def use_dask_cluster(address: str) -> Iterator[None]:
    """Run the block's tasks on the Dask cluster whose scheduler listens at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '--scheduler needs Dask. In the lemdim directory, run: pip install ".[dask]"'
        ) from None
    try:
        client = Client(address, timeout=DASK_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=DASK_TIMEOUT_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The scheduler has no workers. Start one with: dask worker {address}"
            ) from None
        with joblib.parallel_config(backend="dask"):
            yield
