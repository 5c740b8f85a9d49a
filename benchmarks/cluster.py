"""Very many paths, on threads and on a Dask cluster of local processes."""

import os
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
from distributed import Client, LocalCluster
from PIL import Image

import skimgfund as sg
from benchmarks.harness import duration, megabytes, peak_bytes, seconds, tiles


def measure(where, transformer, paths):
    transformer.transform(paths[:200])
    elapsed = seconds(partial(transformer.transform, paths))
    return {"100,000 JPEG files of 96 x 96 to HSV histograms": where, "Time": duration(elapsed)}


def scaling():
    # Dask changes the environment, which the processes of later topics would inherit.
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ):
        names = [str(Path(folder) / f"{number}.jpg") for number in range(2000)]
        for image, name in zip(tiles(len(names), 96), names, strict=True):
            Image.fromarray(image).save(name)
        paths = np.resize(np.array(names, dtype=object), 100_000)
        yield measure("threads", sg.HSVHistogramTransformer(), paths)
        for n_workers in (1, 2):
            cluster = LocalCluster(
                n_workers=n_workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
            )
            with cluster, Client(cluster), joblib.parallel_config(backend="dask"):
                yield measure(f"Dask workers: {n_workers}", sg.HSVHistogramTransformer(), paths)
        for count in (10_000, 100_000):
            beyond = peak_bytes(partial(sg.HSVHistogramTransformer().transform, paths[:count])) - 4 * 288 * count
            yield {"Paths, on threads": f"{count:,}", "Peak memory beyond the result": megabytes(beyond)}
