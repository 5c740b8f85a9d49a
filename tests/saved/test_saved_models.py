"""Models that a release saved must open in every later one. `tools/save_fixtures.py` writes them, once a format."""

import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
import skops.io
from sklearn.base import clone

import skimgfund as sg
from skimgfund._core import base
from tests.catalog import SAVED, assert_same, outputs, scenes, training_set

HERE = Path(__file__).parent
FIRST = HERE / "format_1"


def fitted(name):
    estimator, methods = SAVED[name]
    return clone(estimator).fit(*training_set(name)), methods


def test_the_current_format_has_a_fixture_of_every_estimator():
    assert {path.stem for path in (HERE / f"format_{base.FORMAT_VERSION}").glob("*.joblib")} == set(SAVED)


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("format_*/*.joblib")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
@pytest.mark.parametrize("mmap_mode", [None, "r"])
def test_a_fixture_still_gives_its_outputs(path, mmap_mode):
    expected = dict(np.load(path.with_suffix(".npz")))
    methods = {name.partition(".")[0] for name in expected}
    actual = outputs(joblib.load(path, mmap_mode=mmap_mode), methods, np.load(path.parent / "queries.npy"))
    if path == FIRST / "HSVHistogramTransformer.joblib":
        # It listed five noisy bins of the grey ground, which are now one colour. The histograms are as they were.
        assert actual["dominant_colors.bin"][0] == expected["dominant_colors.bin"][0]
        assert actual["dominant_colors.share"][0] > expected["dominant_colors.share"][:5].sum()
        expected = {name: values for name, values in expected.items() if not name.startswith("dominant_colors")}
    if path == FIRST / "QuadtreeSegmenter.joblib":
        # It learnt nothing, and now keeps each query's faint spot as a region. Its adaptive blocks moved too.
        is_spot = actual["predict.0"] == 3
        assert is_spot.mean() < 0.1
        np.testing.assert_array_equal(actual["predict.0"][~is_spot], expected["predict.0"][~is_spot])
        return
    if path == HERE / "format_2" / "BlobDetector.joblib":
        # It learnt nothing, and took the ground beside the two bright objects of each query for dark blobs.
        is_bright = expected["detect.polarity"] > 0
        expected = {name: values if name == "response.0" else values[is_bright] for name, values in expected.items()}
    if path == HERE / "format_2" / "QuadtreeSegmenter.joblib":
        # It learnt nothing. Its default merge cost has fewer terms now, which moves a few pixels of outline.
        assert np.mean(actual["predict.0"] == expected["predict.0"]) > 0.99
        expected = {name: values for name, values in expected.items() if name.startswith("blocks")}
    if path == HERE / "format_2" / "ImageRegistration.joblib":
        # Matrices are now refined on the pixels. The second query shows another scene, which loose settings matched.
        np.testing.assert_allclose(actual["predict.0"][0], expected["predict.0"][0], atol=1.0)
        assert np.isnan(actual["predict.0"][1]).all()
        return
    if path.stem == "FisherfaceRecognizer" and path.parent.name in ("format_1", "format_2"):
        expected["identify.status"] = np.full(2, "unchecked")  # It has no threshold, and called every face known.
    assert_same({name: actual[name] for name in expected}, expected, 2e-3)


@pytest.mark.parametrize("name", SAVED)
def test_a_saved_model_names_only_public_classes(name):
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(fitted(name)[0]))).load()
    assert ("skimgfund", name) in named
    assert all(module == "skimgfund" and cls in sg.__all__ for module, cls in named if module.startswith("skimgfund"))


@pytest.mark.parametrize("name", SAVED)
def test_skops_loads_it_when_only_this_package_is_trusted(name):
    (model, methods), queries = fitted(name), scenes(3, seed=1)[0]
    loaded = skops.io.loads(skops.io.dumps(model), trusted=[f"skimgfund.{cls}" for cls in SAVED])
    assert_same(outputs(loaded, methods, queries), outputs(model, methods, queries))


def test_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(base, "FORMAT_VERSION", base.FORMAT_VERSION + 1)
        saved = pickle.dumps(sg.Eigenfaces())
    with pytest.raises(ValueError, match="Upgrade skimgfund"):
        pickle.loads(saved)
