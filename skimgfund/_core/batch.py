"""Running a function over a collection of images: in chunks, on threads or on joblib's workers."""

import dataclasses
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

from skimgfund._core.blas import serial_blas
from skimgfund._core.collection import ImageCollection, decoding_for, find_images
from skimgfund._core.extremes import PixelError
from skimgfund._core.limits import check_output_size
from skimgfund._core.outputs import OUTPUT_REMEDY, Stack
from skimgfund._core.parameters import check_parameters
from skimgfund._core.scale import Level
from skimgfund._core.threads import VALUES_PER_THREAD, run_tasks, thread_count, useful_threads

# An image counts as its values. A tiny one counts as 64 x 64, for the Python around it, and a file as worth a thread.
_LEAST_VALUES = 64 * 64
_VALUES_PER_FILE = VALUES_PER_THREAD
_VALUES_PER_CHUNK = 8 * VALUES_PER_THREAD  # bounds a chunk's temporaries, and the wait after Ctrl-C
_CHUNKS_PER_WORKER = 4  # so that a worker with slow images does not hold the others up
_CHUNKS_PER_REMOTE_TASK = 128  # so that the round trip is small beside the work
_SAMPLED_IMAGES = 8

Sink = Callable[[int, Any], None]
Deliver = Callable[[int, int, Any], None]
Extras = Sequence[Any] | None


class Batch:
    """Images, and how to run over them.

    A function gets canonical pixels, which it must not write to, and the number of threads that it may use
    itself: more than one only when there are too few images to go round. It must be picklable, and its
    result must not depend on that number or on the other images in a block. `extras` holds one more argument
    for each image. A `ValueError` that the function raises is reworded to name the image.
    """

    def __init__(self, images: ImageCollection, n_jobs: int | None = -1, verbose: bool | int = False) -> None:
        self.images = images
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __len__(self) -> int:
        return len(self.images)

    def part(self, start: int, stop: int) -> "Batch":
        """Return the batch of a run of the images."""
        return Batch(self.images.part(start, stop), self.n_jobs, self.verbose)

    def take(self, indices: np.ndarray) -> "Batch":
        """Return the batch of a choice of the images."""
        return Batch(self.images.take(indices), self.n_jobs, self.verbose)

    def reduced(self, shape: Sequence[int]) -> "Batch":
        """Return the batch for a step that shrinks each image to `shape`, so that large JPEGs decode faster."""
        return self._decoded(shrink_to=(int(shape[0]), int(shape[1])))

    def with_alpha(self) -> "Batch":
        """Return the batch whose blocks have alpha as a fourth channel, where the images have any."""
        return self._decoded(keep_alpha=True)

    def _decoded(self, **wishes: Any) -> "Batch":
        decoding = dataclasses.replace(self.images.decoding, **wishes)
        return Batch(dataclasses.replace(self.images, decoding=decoding), self.n_jobs, self.verbose)

    def parts(self, length: int) -> Iterator[tuple[int, "Batch"]]:
        """Yield runs of the images, each after its first index, under one progress bar."""
        with self._progress() as bar:
            for start in range(0, len(self), length):
                part = Batch(self.images.part(start, start + length), self.n_jobs)
                yield start, part
                if bar is not None:
                    bar.update(len(part))

    def map(self, function: Callable[..., Any], *, extras: Extras = None) -> list[Any]:
        """List `function(image, n_threads)`, or `function(image, n_threads, extra)`, for each image."""
        blocks = self.gather(partial(_each_image, function), extras=extras)
        return [result for _, results in blocks for result in results]

    def gather(self, function: Callable[..., Any], *, extras: Extras = None) -> list[tuple[int, Any]]:
        """List each block's first index with `function(block, n_threads)`, in order."""
        results: dict[int, Any] = {}
        self.run(function, results.__setitem__, extras=extras)
        return sorted(results.items())

    def stack(self, function: Callable[..., np.ndarray], *, output_size: int = 0, extras: Extras = None) -> np.ndarray:
        """Join `function(block, n_threads)` over blocks (n, H, W, C); it returns one array an image.

        The result is one array if all of their shapes agree, and a 1-D object array otherwise.
        `output_size` is the number of values that an image gives, where that does not follow from its size.
        """
        check_output_size((len(self), output_size), 4, "The result", OUTPUT_REMEDY)
        stack = Stack(len(self))
        self.run(function, stack.put, output_size=output_size, extras=extras)
        return stack.result()

    def stack_images(self, function: Callable[..., np.ndarray], **options: Any) -> np.ndarray:
        """Like `stack`, for a function of one image as in `map`."""
        return self.stack(partial(_each_image_stacked, function), **options)

    def run(self, function: Callable[..., Any], sink: Sink, *, output_size: int = 0, extras: Extras = None) -> None:
        """Hand each block's first index and result to `sink`, one call at a time, in any order."""
        if len(self) == 1 and not self.verbose:  # There is nothing to share out or to report.
            for index, _, result in _results(function, self.images, extras, thread_count(self.n_jobs)):
                sink(index, result)
            return
        values_per_image = max(self._mean_size() + output_size, _LEAST_VALUES)
        lock = threading.Lock()
        with self._progress() as bar:

            def deliver(start: int, count: int, result: Any) -> None:
                with lock:
                    sink(start, result)
                    if bar is not None:
                        bar.update(count)

            if self.n_jobs not in (1, None) and len(self) > 1 and _has_remote_backend():
                self._run_remotely(function, deliver, extras, values_per_image)
            else:
                self._run_on_threads(function, deliver, extras, values_per_image)

    def _mean_size(self) -> int:
        sample = self.images.items[:: len(self) // _SAMPLED_IMAGES + 1]
        sizes = [item.size if isinstance(item, np.ndarray) else _VALUES_PER_FILE for item in sample]
        return sum(sizes) // len(sizes)

    def _run_on_threads(
        self, function: Callable[..., Any], deliver: Deliver, extras: Extras, values_per_image: int
    ) -> None:
        n_threads = thread_count(self.n_jobs)
        n_workers = min(useful_threads(n_threads, len(self) * values_per_image), len(self))
        length = _chunk_length(values_per_image)
        if n_workers > 1:
            length = min(length, math.ceil(len(self) / (_CHUNKS_PER_WORKER * n_workers)))
        interrupted = False

        def run_chunk(number: int) -> None:
            nonlocal interrupted
            start = number * length
            images, chunk_extras = _chunk(self.images, extras, start, length)
            try:
                for index, count, result in _results(function, images, chunk_extras, n_threads // n_workers):
                    deliver(start + index, count, result)
                    if interrupted:
                        return
            except KeyboardInterrupt:
                interrupted = True  # The other threads' chunks may hold several large files each.
                raise

        with serial_blas() if n_workers > 1 else nullcontext():
            run_tasks(run_chunk, math.ceil(len(self) / length), n_workers)

    def _run_remotely(
        self, function: Callable[..., Any], deliver: Deliver, extras: Extras, values_per_image: int
    ) -> None:
        n_workers = max(joblib.effective_n_jobs(self.n_jobs), 1)
        length = _chunk_length(values_per_image)
        span = min(length * _CHUNKS_PER_REMOTE_TASK, math.ceil(len(self) / (_CHUNKS_PER_WORKER * n_workers)))
        starts = range(0, len(self), span)
        # One tuple, because Dask would scatter large arguments, and those die with the worker that has them.
        tasks = (joblib.delayed(_run_task)((function, length, *_chunk(self.images, extras, i, span))) for i in starts)
        backend, _ = get_active_backend()
        return_as = "generator" if backend.supports_return_generator else "list"
        with joblib.Parallel(n_jobs=self.n_jobs, batch_size=1, return_as=return_as) as parallel:
            for start, results in zip(starts, parallel(tasks), strict=True):
                for index, count, result in results:
                    deliver(start + index, count, result)

    def _progress(self) -> AbstractContextManager[tqdm | None]:
        return tqdm(total=len(self), unit="image") if self.verbose else nullcontext()


def batch_of(
    X: Any, level: Level, n_jobs: int | None = -1, verbose: bool = False, *, any_channels: bool = False
) -> Batch:
    """Apply the input contract for a function, which takes images but no flat rows."""
    check_parameters({"n_jobs": n_jobs, "verbose": verbose}, {})
    items = find_images(X, None)
    if items is None:
        raise ValueError("X must be a collection of images. For one image, pass [image].")
    return Batch(ImageCollection(items, level, decoding=decoding_for(any_channels)), n_jobs, verbose)


def _has_remote_backend() -> bool:
    """Tell whether the user chose a joblib backend with workers of its own, and we are not inside one."""
    backend, _ = get_active_backend(prefer="threads")
    return not getattr(backend, "supports_sharedmem", False) and not backend.nesting_level


def _chunk_length(values_per_image: int) -> int:
    return max(_VALUES_PER_CHUNK // values_per_image, 1)


def _chunk(images: ImageCollection, extras: Extras, start: int, length: int) -> tuple[ImageCollection, Extras]:
    return images.part(start, start + length), None if extras is None else extras[start : start + length]


def _results(
    function: Callable[..., Any], images: ImageCollection, extras: Extras, n_threads: int
) -> Iterator[tuple[int, int, Any]]:
    for index, block in images.blocks(n_threads):
        arguments = () if extras is None else (extras[index : index + len(block)],)
        try:
            result = function(block, n_threads, *arguments)
        except ValueError as error:
            raise images.blame(index, error) from error
        yield index, len(block), result


def _run_task(task: tuple[Callable[..., Any], int, ImageCollection, Extras]) -> list[Any]:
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
