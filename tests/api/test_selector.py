"""`DimensionSelector` as a scikit-learn transformer."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import config_context
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from lemdim import DimensionSelector

WINE, CULTIVARS = load_wine(return_X_y=True, as_frame=True)
OPTIONS = {"n_neighbors": 10, "n_components": 2, "reg": 1e-3, "standardise": True, "n_jobs": 1}


@parametrize_with_checks([DimensionSelector(n_jobs=1)])
def test_selector_passes_estimator_checks(estimator, check):
    check(estimator)


def test_selector_classifies_wine_in_pipeline():
    model = make_pipeline(StandardScaler(), DimensionSelector(), LinearSVC())
    assert cross_val_score(model, WINE, CULTIVARS, cv=3).mean() > 0.9


def test_pandas_output_preserves_names_and_index():
    frame = WINE.rename(index=lambda row: f"bottle {row}")
    selector = DimensionSelector(n_components=2).set_output(transform="pandas")
    fitted = selector.fit_transform(frame)
    assert list(selector.feature_names_in_) == list(frame.columns)
    assert list(fitted.columns) == ["dimensionselector0", "dimensionselector1"]
    assert fitted.index.equals(frame.index)
    pd.testing.assert_frame_equal(selector.transform(frame), fitted)


def test_selector_skips_accuracy_and_estimate():
    selection = DimensionSelector(n_components=2).fit(WINE, CULTIVARS).selection_
    assert (selection.accuracy, selection.estimate) == (None, None)


def test_pickle_stores_only_subsample_and_transforms():
    X = np.random.default_rng(0).uniform(size=(20_000, 2)) @ np.eye(2, 30)
    selector = DimensionSelector(max_samples=300).fit(X)
    pickled = pickle.dumps(selector)
    assert len(pickled) < X.nbytes / 3
    np.testing.assert_allclose(pickle.loads(pickled).transform(X[:500]), selector.embedding_[:500])


@pytest.mark.parametrize("method", ["lle", "pca"])
def test_selector_supports_global_pandas_output(method):
    selector = DimensionSelector(method=method, n_components=[1, 2], standardise=True, n_jobs=1)
    expected = selector.fit_transform(WINE, CULTIVARS)
    with config_context(transform_output="pandas"):
        np.testing.assert_array_equal(selector.fit_transform(WINE, CULTIVARS).to_numpy(), expected)


def test_column_transformer_accepts_integer_labels():
    transformer = ColumnTransformer([("lle", DimensionSelector(**OPTIONS), [1, 2, 3])])
    frame = pd.DataFrame(WINE.to_numpy())
    fitted = transformer.set_output(transform="pandas").fit_transform(frame)
    pd.testing.assert_frame_equal(transformer.transform(frame), fitted)


def test_pipeline_has_feature_names_after_split_by_column():
    pipeline = make_pipeline(StandardScaler(), DimensionSelector(**OPTIONS))
    frame = WINE.assign(subject=np.arange(178) // 5)
    pipeline.set_output(transform="pandas")
    pipeline.fit(frame, CULTIVARS, dimensionselector__split_by="subject")
    assert pipeline[-1].n_features_in_ == 14
    assert len(pipeline.get_feature_names_out()) == 2


@pytest.mark.parametrize(
    "y",
    [np.zeros(178, [("event", bool), ("time", float)]), np.eye(178, 2), [["a"], ["a", "b"]] * 89],
    ids=["structured", "two columns", "label sets"],
)
def test_selector_ignores_target_of_later_step(y):
    assert DimensionSelector(**OPTIONS).fit(WINE, y).selection_.labels is None


@pytest.mark.parametrize(
    "dtype", ["category", pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))]
)
def test_selector_encodes_categorical_dtype(dtype):
    frame = WINE.assign(postcode=np.resize(["01234", "56789", "98765"], 178))
    expected = DimensionSelector(categories=["postcode"], **OPTIONS).fit_transform(frame)
    actual = DimensionSelector(**OPTIONS).fit_transform(frame.astype({"postcode": dtype}))
    np.testing.assert_array_equal(actual, expected)


def test_transform_warns_of_imputed_cells_and_unseen_levels(recwarn):
    frame = WINE.assign(soil=np.resize(["clay", "sand"], 178))
    selector = DimensionSelector(categories=["soil"], missing=-1, **OPTIONS).fit(frame)
    selector.transform(frame)
    assert not recwarn.list
    new_rows = frame[:4].assign(ash=[np.nan, -1, 2.4, 2.4], soil=["Clay", "clay", "-1", "sand"])
    selector.transform(new_rows)
    assert str(recwarn[0].message) == (
        'Imputed 4 missing or unseen values in 3 rows, in "ash", "soil". The model has no level '
        '"Clay" in "soil", so the mean of the training rows was used.'
    )
    assert recwarn[0].filename == __file__
