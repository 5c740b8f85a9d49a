"""Threads for kernels that release the GIL. The caller always works too, so calls can nest."""

import contextlib
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import accumulate
from typing import Any, TypeVar

import joblib

Result = TypeVar("Result")

# Work is counted in nanoseconds on one core, roughly. Less than this is not worth waking a thread for.
WORK_PER_THREAD = 120_000
_HEAD_START = 60_000
_ROUNDS = (0.7, 0.3)
_MAX_THREADS = 256


def _cap_in_environment() -> int:
    """Return the limit that joblib and Dask set in their workers, to share the cores out among them."""
    caps = (os.environ.get(name, "").partition(",")[0] for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"))
    return min((int(cap) for cap in caps if cap.isdecimal()), default=_MAX_THREADS)


# Read once, as OpenMP does: starting a local Dask cluster leaves its workers' limit in the caller's environment too.
_AUTOMATIC_CAP = _cap_in_environment()


@cache
def _core_count(process_id: int) -> int:
    # Reading the container's quota is slow, so it is done once a process.
    return joblib.cpu_count()


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    # One for each process: a forked child has its parent's pool, but none of its threads.
    return ThreadPoolExecutor(_MAX_THREADS, "skimgfund")


def thread_count(n_jobs: int | None, work: float = math.inf) -> int:
    """Return how many threads `n_jobs` stands for: None is 1, -1 every core allowed, -2 all but one.

    Too little `work` for two gives 1 at once, as counting the cores would take a noticeable share of it.
    """
    if work < 2 * WORK_PER_THREAD:
        return 1
    if n_jobs is None or n_jobs > 0:
        return min(int(n_jobs or 1), _MAX_THREADS)
    return max(min(_core_count(os.getpid()), _AUTOMATIC_CAP) + 1 + int(n_jobs), 1)


def useful_threads(n_threads: int, work: float) -> int:
    """Return how many of the threads have enough of `work` to do."""
    return max(int(min(n_threads, work / WORK_PER_THREAD)), 1)


def run_tasks(task: Callable[[int], Result], n_tasks: int, n_threads: int) -> list[Result]:
    """Return `[task(0), task(1), ...]`, computed on up to `n_threads` threads, this one included.

    After a failure or Ctrl-C no further task starts, and the error of the earliest task is raised.
    """
    if min(n_threads, n_tasks) <= 1:
        return [task(index) for index in range(n_tasks)]
    results: list[Any] = [None] * n_tasks
    errors: dict[int, Exception] = {}
    waiting = list(reversed(range(n_tasks)))

    def work() -> None:
        while True:
            try:
                index = waiting.pop()
            except IndexError:
                return
            try:
                results[index] = task(index)
            except Exception as error:
                errors[index] = error
                waiting.clear()

    helpers = []
    try:
        with contextlib.suppress(RuntimeError):  # No thread starts while the interpreter shuts down.
            for _ in range(min(n_threads, n_tasks) - 1):
                helpers.append(_pool(os.getpid()).submit(work))
        work()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    if errors:
        raise errors[min(errors)]
    return results


def run_strips(
    task: Callable[[int, int], Result], n_rows: int, n_threads: int, work: float, *, cheap_to_start: bool = False
) -> list[Result]:
    """Call `task(start, stop)` on consecutive strips that cover `n_rows` rows, one strip a thread.

    If strips are `cheap_to_start`, smaller ones follow, so that a fast core need not wait for a slow or busy one.
    """
    n_threads = 1 if n_threads == 1 else min(useful_threads(n_threads, work), n_rows)
    if n_threads <= 1:
        return [task(0, n_rows)]
    rounds = _ROUNDS if cheap_to_start and work > 4 * WORK_PER_THREAD * n_threads else (1.0,)
    shares = [share / n_threads for share in rounds for _ in range(n_threads)]
    # The first strip is this thread's. It starts sooner, and by ending last it is spared being woken.
    lead = _HEAD_START / (work + _HEAD_START)
    ends = sorted({0, n_rows, *(int(n_rows * (lead + (1 - lead) * end)) for end in accumulate(shares[:-1]))})
    return run_tasks(lambda i: task(ends[i], ends[i + 1]), len(ends) - 1, n_threads)
