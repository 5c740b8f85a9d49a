"""Running a function over a collection of images: in chunks, on threads or on joblib's workers."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import joblib
import numpy as np
from joblib.parallel import get_active_backend
from tqdm import tqdm

from skimgfund._core.collection import ImageCollection, find_images
from skimgfund._core.extremes import PixelError
from skimgfund._core.limits import check_output_size
from skimgfund._core.outputs import OUTPUT_REMEDY, Stack
from skimgfund._core.parameters import check_parameters
from skimgfund._core.scale import Level
from skimgfund._core.threads import run_tasks, thread_count, useful_threads

_VALUES_PER_CHUNK = 2**20  # keeps a chunk's temporaries in cache
_WORK_PER_CHUNK = 2e7  # keeps Ctrl-C and the progress bar prompt
_WORK_PER_CALL = 2e4  # what calling a function of one image costs in Python
_VALUES_PER_FILE = 2**17  # a guess, since a file's size is not known until it is opened
_FILES_PER_CHUNK = 48  # so that small ones share a block; large ones are decoded one at a time anyway
_CHUNKS_PER_REMOTE_TASK = 32

Sink = Callable[[int, Any], None]
Deliver = Callable[[int, int, Any], None]


class Batch:
    """Images, and how to run over them.

    A function gets canonical pixels, which it must not write to, and the number of threads that it may use
    itself: more than one only when there are too few images to go round. It must be picklable, and its
    result must not depend on that number or on the other images in a block. `cost` is its rough time in
    nanoseconds per pixel value. A `ValueError` that it raises is reworded to name the image.
    """

    def __init__(self, images: ImageCollection, n_jobs: int | None = -1, verbose: bool | int = False) -> None:
        self.images, self.n_jobs, self.verbose = images, n_jobs, verbose
        sample = images.items[:: len(images) // 8 + 1]
        sizes = [item.size if isinstance(item, np.ndarray) else _VALUES_PER_FILE for item in sample]
        self._values_per_image = max(sum(sizes) / max(len(sizes), 1), 1)

    def __len__(self) -> int:
        return len(self.images)

    def part(self, start: int, stop: int) -> "Batch":
        """Return the batch of a run of the images."""
        return Batch(self.images.part(start, stop), self.n_jobs, self.verbose)

    def take(self, indices: np.ndarray) -> "Batch":
        """Return the batch of a choice of the images."""
        return Batch(self.images.take(indices), self.n_jobs, self.verbose)

    def parts(self, length: int) -> Iterator[tuple[int, "Batch"]]:
        """Yield runs of the images, each after its first index, under one progress bar."""
        with self._progress() as bar:
            for start in range(0, len(self), length):
                part = Batch(self.images.part(start, start + length), self.n_jobs)
                yield start, part
                if bar is not None:
                    bar.update(len(part))

    def map(self, function: Callable[..., Any], *, cost: float = 1.0, extras: Sequence[Any] | None = None) -> list[Any]:
        """List `function(image, n_threads)`, or `function(image, n_threads, extra)`, for each image."""
        blocks = self._for_each(cost).gather(partial(_each_image, function), cost=cost, extras=extras)
        return [result for _, results in blocks for result in results]

    def gather(
        self, function: Callable[..., Any], *, cost: float = 1.0, extras: Sequence[Any] | None = None
    ) -> list[tuple[int, Any]]:
        """List each block's first index with `function(block, n_threads)`, in order."""
        results: dict[int, Any] = {}
        self.run(function, results.__setitem__, cost=cost, extras=extras)
        return sorted(results.items())

    def stack(
        self,
        function: Callable[..., np.ndarray],
        *,
        cost: float = 1.0,
        output_size: int = 0,
        overhead: float = 0.0,
        extras: Sequence[Any] | None = None,
    ) -> np.ndarray:
        """Join `function(block, n_threads)` over blocks (n, H, W, C); it returns one array an image.

        The result is one array if all of their shapes agree, and a 1-D object array otherwise.
        `output_size` is the number of values that an image gives, where that does not follow from its size, and
        `overhead` the nanoseconds that it takes whatever its size.
        """
        check_output_size((len(self), output_size), 4, "The result", OUTPUT_REMEDY)
        stack = Stack(len(self))
        self.run(function, stack.put, cost=cost + (output_size + overhead) / self._values_per_image, extras=extras)
        return stack.result()

    def stack_images(self, function: Callable[..., np.ndarray], *, cost: float = 1.0, **options: Any) -> np.ndarray:
        """Like `stack`, for a function of one image as in `map`."""
        return self._for_each(cost).stack(partial(_each_image_stacked, function), cost=cost, **options)

    def run(
        self,
        function: Callable[..., Any],
        sink: Sink,
        *,
        cost: float = 1.0,
        extras: Sequence[Any] | None = None,
    ) -> None:
        """Hand each block's first index and result to `sink`, one call at a time, in any order."""
        count, values = len(self), self._values_per_image
        work = count * values * cost if isinstance(self.images.items[0], np.ndarray) else math.inf
        if count == 1 and not self.verbose:  # There is nothing to share out or to report.
            for index, _, result in _results(function, self.images, extras, thread_count(self.n_jobs, work)):
                sink(index, result)
            return
        length, lock = max(int(min(_VALUES_PER_CHUNK, _WORK_PER_CHUNK / cost) // values), 1), threading.Lock()
        if work == math.inf:
            length = min(max(length, count // (8 * thread_count(self.n_jobs))), _FILES_PER_CHUNK)
        with self._progress() as bar:

            def deliver(start: int, count: int, result: Any) -> None:
                with lock:
                    sink(start, result)
                    if bar is not None:
                        bar.update(count)

            if self.n_jobs not in (1, None) and count > 1 and _has_remote_backend():
                self._run_remotely(function, deliver, length, extras)
            else:
                self._run_on_threads(function, deliver, length, extras, work)

    def _run_on_threads(
        self, function: Callable[..., Any], deliver: Deliver, length: int, extras: Sequence[Any] | None, work: float
    ) -> None:
        n_threads = thread_count(self.n_jobs, work)
        outer = min(useful_threads(n_threads, work), len(self))
        inner, length = n_threads // outer, min(length, -(-len(self) // (1 if outer == 1 else 2 * outer)))
        interrupted = False

        def run_chunk(number: int) -> None:
            nonlocal interrupted
            try:
                chunk = _chunk(self.images, extras, number * length, length)
                for index, count, result in _results(function, *chunk, inner):
                    deliver(number * length + index, count, result)
                    if interrupted:
                        return
            except KeyboardInterrupt:
                interrupted = True  # The other threads' chunks may hold several large files each.
                raise

        run_tasks(run_chunk, -(-len(self) // length), outer)

    def _run_remotely(
        self, function: Callable[..., Any], deliver: Deliver, length: int, extras: Sequence[Any] | None
    ) -> None:
        n_workers = max(joblib.effective_n_jobs(self.n_jobs), 1)
        span = min(length * _CHUNKS_PER_REMOTE_TASK, -(-len(self) // (4 * n_workers)))
        starts = range(0, len(self), span)
        # One tuple, because Dask would scatter large arguments, and those die with the worker that has them.
        tasks = (joblib.delayed(_run_task)((function, length, *_chunk(self.images, extras, i, span))) for i in starts)
        streaming = "generator" if get_active_backend()[0].supports_return_generator else "list"
        with joblib.Parallel(n_jobs=self.n_jobs, batch_size=1, return_as=streaming) as parallel:
            for start, results in zip(starts, parallel(tasks), strict=True):
                for index, count, result in results:
                    deliver(start + index, count, result)

    def _for_each(self, cost: float) -> "Batch":
        """Return the batch without threads if its images are so small that threads would only fight for the GIL."""
        is_tiny = len(self) > 1 and cost * self._values_per_image < _WORK_PER_CALL and not _has_remote_backend()
        return Batch(self.images, 1, self.verbose) if is_tiny else self

    def _progress(self) -> AbstractContextManager[tqdm | None]:
        return tqdm(total=len(self), unit="image") if self.verbose else nullcontext()


def batch_of(X: Any, level: Level, n_jobs: int | None = -1, verbose: bool = False) -> Batch:
    """Apply the input contract for a function, which takes images but no flat rows."""
    check_parameters({"n_jobs": n_jobs, "verbose": verbose}, {})
    items = find_images(X, None)
    if items is None:
        raise ValueError("X must be a collection of images. For one image, pass [image].")
    return Batch(ImageCollection(items, level), n_jobs, verbose)


def _has_remote_backend() -> bool:
    """Tell whether the user chose a joblib backend with workers of its own, and we are not inside one."""
    backend, _ = get_active_backend(prefer="threads")
    return not getattr(backend, "supports_sharedmem", False) and not backend.nesting_level


def _chunk(
    images: ImageCollection, extras: Sequence[Any] | None, start: int, length: int
) -> tuple[ImageCollection, Sequence[Any] | None]:
    return images.part(start, start + length), None if extras is None else extras[start : start + length]


def _results(
    function: Callable[..., Any], images: ImageCollection, extras: Sequence[Any] | None, n_threads: int
) -> Iterator[tuple[int, int, Any]]:
    for index, block in images.blocks(n_threads):
        arguments = () if extras is None else (extras[index : index + len(block)],)
        try:
            result = function(block, n_threads, *arguments)
        except ValueError as error:
            raise images.blame(index, error) from error
        yield index, len(block), result


def _run_task(task: tuple[Callable[..., Any], int, ImageCollection, Sequence[Any] | None]) -> list[Any]:
    function, length, images, extras = task
    return [
        (start + index, count, result)
        for start in range(0, len(images), length)
        for index, count, result in _results(function, *_chunk(images, extras, start, length), 1)
    ]


def _each_image(function: Callable[..., Any], block: np.ndarray, n_threads: int, *extras: Any) -> list[Any]:
    results: list[Any] = []
    try:
        for image, *extra in zip(block, *extras, strict=True):
            results.append(function(image, n_threads, *extra))
    except ValueError as error:
        raise PixelError(str(error), len(results)) from error
    return results


def _each_image_stacked(
    function: Callable[..., np.ndarray], block: np.ndarray, n_threads: int, *extras: Any
) -> np.ndarray:
    results = _each_image(function, block, n_threads, *extras)
    return results[0][np.newaxis] if len(results) == 1 else np.stack(results)
