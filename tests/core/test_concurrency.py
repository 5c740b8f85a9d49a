import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV

import skimgfund as sg
from skimgfund._core.batch import batch_of
from skimgfund._core.blas import _libraries, serial_blas
from skimgfund._core.threads import run_tasks, thread_count
from tests.catalog import assert_same, outputs, scenes

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def run_python(code, **options):
    return subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True, timeout=400, **options
    ).stdout


@pytest.mark.parametrize(
    ("estimator", "methods"),
    [
        (sg.ImageResizer((500, 300), interpolation="bicubic"), ["transform"]),
        *((sg.IntensityNormalizer(method), ["transform"]) for method in ("standardize", "equalize", "tan_triggs")),
        (sg.HSVHistogramTransformer(grid=(3, 2)), ["transform", "quantize"]),
        (sg.GradientHistogramTransformer(grid=(90, 70)), ["transform"]),
        (sg.HarrisCornerDetector(n_scales=2), ["describe", "response"]),
        (sg.MoravecCornerDetector(), ["detect", "response"]),
        (sg.BlobDetector(threshold=0), ["describe", "response"]),
        (sg.QuadtreeSegmenter(), ["predict"]),
        (sg.EigenpatchDetector(threshold=-np.inf), ["detect"]),
    ],
    ids=str,
)
def test_strips_of_one_large_image_change_nothing(estimator, methods):
    image = np.block([[[tile] for tile in row] for row in scenes(26 * 31)[0].reshape(26, 31, 28, 32, 3)])
    estimator.fit(scenes(2)[0])
    serial, threaded = (outputs(estimator.set_params(n_jobs=n_jobs), methods, [image]) for n_jobs in (1, 5))
    assert_same(threaded, serial)


def test_tasks_run_at_once_and_the_earliest_error_is_raised():
    together = threading.Barrier(3, timeout=60)

    def fail(index):
        together.wait()
        raise ValueError(f"task {index}")

    with pytest.raises(ValueError, match="task 0"):
        run_tasks(fail, 50, 3)


def test_the_environment_caps_only_automatic_threads():
    code = "from skimgfund._core.threads import thread_count; print(*map(thread_count, (-1, -5, None, 3)))"
    assert run_python(code, env=os.environ | {"OMP_NUM_THREADS": "1"}).strip() == "1 1 1 3"


def test_parallel_config_caps_only_automatic_threads():
    with joblib.parallel_config(n_jobs=1):
        assert thread_count(-1) == 1
        assert thread_count(3) == 3
        assert len(set(batch_of(scenes(500)[0], "linear").map(lambda image, n_threads: threading.get_ident()))) == 1


def test_blas_gets_its_threads_back_when_a_later_call_outlasts_the_first():
    def blas_threads():
        return {each["num_threads"] for each in _libraries().info() if each["threading_layer"] == "pthreads"}

    first, second = serial_blas(), serial_blas()
    with ThreadPoolExecutor(1) as other, _libraries().limit(limits=2):
        first.__enter__()
        other.submit(second.__enter__).result()
        assert blas_threads() == {1}
        first.__exit__(None, None, None)
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == {2}


def test_grid_search_workers_share_the_cores_out():
    search = GridSearchCV(
        sg.HarrisCornerDetector(),
        {"sigma": [1, 2]},
        scoring=lambda model, X: thread_count(model.n_jobs),
        cv=2,
        n_jobs=-1,
    )
    assert search.fit(scenes(4)[0]).best_score_ == 1


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_a_joblib_backend_gives_the_same_result(backend):
    images = scenes(20)[0]
    with joblib.parallel_config(backend=backend):
        result = sg.HSVHistogramTransformer(n_jobs=2).transform(images)
        workers = set(batch_of(images, "linear", 2).map(lambda image, n_threads: os.getpid()))
    assert_array_equal(result, sg.HSVHistogramTransformer().transform(images))
    assert (os.getpid() in workers) == (backend == "threading")


@posix_only
def test_a_forked_child_works_after_its_parent_used_threads():
    code = """
import multiprocessing, numpy as np, skimgfund as sg
X = np.random.default_rng(0).integers(0, 256, (6, 200, 200), np.uint8)
def job():
    words = sg.BagOfVisualWords(sg.HarrisCornerDetector(), n_words=8, n_jobs=2).fit_transform(X)
    return np.hstack([words, sg.Eigenfaces(2, n_jobs=2).fit_transform(X)]).tolist()
expected = job()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(job).get(120) == expected)
"""
    assert run_python(code).strip() == "True"


@posix_only
def test_ctrl_c_ends_a_batch_with_most_of_it_undone():
    done = []

    def slow(image, n_threads):
        done.append(1)
        if len(done) == 5:
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.02)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background starts with it ignored
    with pytest.raises(KeyboardInterrupt):
        batch_of([np.zeros((200, 200), np.uint8)] * 2000, "linear", 2).map(slow)
    assert len(done) < 20


def test_an_install_with_nowhere_to_cache_runs(tmp_path):
    # Files stand where the cache folders would go, which stops even a superuser from writing them.
    shutil.copytree(Path(sg.__file__).parent, tmp_path / "skimgfund", ignore=shutil.ignore_patterns("__pycache__"))
    for marker in (tmp_path / "skimgfund").rglob("__init__.py"):
        (marker.parent / "__pycache__").touch()
    blocked = str(tmp_path / "skimgfund" / "__pycache__")
    environment = os.environ | dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"), blocked)
    code = "import numpy as np, skimgfund as sg; print(sg.__file__, sg.integral_image(np.eye(3))[-1, -1])"
    assert run_python(code, cwd=tmp_path, env=environment).split() == [
        str(tmp_path / "skimgfund" / "__init__.py"),
        "3.0",
    ]
    assert not list(tmp_path.rglob("*.nbc"))
