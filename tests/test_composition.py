"""The estimators inside scikit-learn's own tools."""

import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import skimgfund as sg
from tests.catalog import ESTIMATORS, scenes
from tests.test_image_suite import save_all

IMAGES, LABELS = scenes(24)
TABLE_MAKERS = [name for name, (estimator, _) in ESTIMATORS.items() if hasattr(estimator, "_feature_names")]


@pytest.mark.parametrize("name", TABLE_MAKERS)
def test_pandas_output_keeps_the_index_through_image_steps(name, tmp_path):
    paths = pd.Series(save_all(IMAGES, tmp_path), index=range(100, 124))
    pipeline = make_pipeline(sg.ImageResizer((24, 24)), clone(ESTIMATORS[name][0])).set_output(transform="pandas")
    table = pipeline.fit_transform(paths, LABELS)
    assert table.index.equals(paths.index)
    assert table.columns.is_unique
    assert table.columns.tolist() == pipeline.get_feature_names_out().tolist()


@pytest.mark.parametrize("column", ["file", ["file"]])
def test_a_column_of_paths_joins_other_columns(column, tmp_path):
    table = pd.DataFrame({"file": list(map(str, save_all(IMAGES, tmp_path))), "weight": np.arange(24.0)})
    pixels = make_pipeline(sg.QuadtreeSegmenter(), sg.IntensityNormalizer(), sg.Eigenfaces(3))
    images = make_union(sg.HSVHistogramTransformer(), sg.HarrisCornerDetector(), pixels)
    columns = ColumnTransformer([("images", images, column), ("numbers", "passthrough", ["weight"])])
    model = make_pipeline(columns, StandardScaler(), LogisticRegression()).set_output(transform="pandas")
    assert cross_val_score(model, table, LABELS, cv=3, error_score="raise").mean() > 0.9


def test_a_tuned_pipeline_predicts_in_a_new_process(tmp_path):
    paths = list(map(str, save_all(IMAGES, tmp_path)))
    pipeline = make_pipeline(sg.ImageResizer((14, 16)), sg.IntensityNormalizer(), sg.Eigenfaces(), sg.FisherLDA())
    search = GridSearchCV(pipeline, {"eigenfaces__n_components": [1, 6]}, cv=3, n_jobs=2, error_score="raise")
    joblib.dump(search.fit(paths, LABELS), tmp_path / "model.joblib")
    code = "import joblib, sys; print(joblib.load(sys.argv[1]).predict(sys.argv[2:]).tolist())"
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model.joblib", *paths[:4]], text=True)
    assert printed.strip() == "[0, 1, 2, 3]"
