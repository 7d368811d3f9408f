"""Detections leave ordinary tables intact, and still act on clear evidence."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits, load_wine, make_blobs

import lemdim
from lemdim.cli import main
from lemdim.evaluation.label_type import RawTarget
from lemdim.preprocessing.pipeline import PreprocessingConfig, preprocess_data

PRICES = [0.99, 1.99, 2.99, 4.99, 9, 9.9, 9.99, 19, 19.99, 49, 99, 99.9, 99.99, 199, 999, 9999]
COLUMN_GENERATORS = {
    "price": lambda rng, n: rng.choice(rng.choice(PRICES, rng.integers(2, 7), replace=False), n),
    "amount": lambda rng, n: rng.lognormal(rng.uniform(0, 10), 0.5, n).round(2),
    "count": lambda rng, n: rng.poisson(rng.choice([0.5, 3, 20, 80]), n),
    "rating": lambda rng, n: rng.integers(1, rng.choice([6, 8, 11]), n),
    "percentage": lambda rng, n: rng.normal(80, 15, n).clip(0, rng.choice([99, 99.9])).round(1),
    "dose": lambda rng, n: np.arange(n) % rng.integers(2, 7) + 1,
    "block": lambda rng, n: np.arange(n) * rng.integers(2, 7) // n,
    "site": lambda rng, n: rng.choice(rng.uniform(0, 1e5, n // 6), n) + rng.normal(0, 5, n),
}
SEEDS = st.integers(0, 2**32 - 1)
PROPERTY_SETTINGS = settings(derandomize=True, deadline=None, max_examples=50)

pytestmark = pytest.mark.filterwarnings("ignore:Nearly all the distance")


def preprocess(X, **options):
    return preprocess_data(X, PreprocessingConfig(**options), lambda _: 12)


def get_diagnostics(X, **options):
    return preprocess(X, **options).dataset.diagnostics


def infer_label_type(X, y):
    return RawTarget.from_values(y, None, preprocess(X).dataset).label_type


@st.composite
def draw_ordinary_table(draw):
    rng = np.random.default_rng(draw(SEEDS))
    n_rows = draw(st.integers(60, 400))
    names = draw(st.lists(st.sampled_from(list(COLUMN_GENERATORS)), min_size=1, max_size=5))
    columns = [COLUMN_GENERATORS[name](rng, n_rows) for name in names]
    table = np.column_stack([*columns, rng.normal(size=(n_rows, draw(st.integers(2, 4))))])
    return table[np.argsort(table[:, 0])] if draw(st.booleans()) else table


@PROPERTY_SETTINGS
@given(draw_ordinary_table())
def test_preprocessing_keeps_every_value_of_ordinary_table(X):
    data = preprocess(X)
    assert_array_equal(data.matrix, X)
    assert data.dataset.diagnostics.n_twins == 0


@PROPERTY_SETTINGS
@given(draw_ordinary_table(), st.sampled_from([False, True, "auto"]))
def test_preprocessing_fits_or_reports_every_row(X, standardise):
    data = preprocess(X, standardise=standardise)
    diagnostics = data.dataset.diagnostics
    assert data.matrix.shape == X.shape
    assert diagnostics.n_fitted + len(diagnostics.outliers) == len(X)
    assert tuple(np.flatnonzero(data.dataset.point_indices < 0)) == diagnostics.outliers


@PROPERTY_SETTINGS
@given(
    SEEDS,
    st.integers(2, 20),
    st.lists(
        st.tuples(st.integers(50, 300), st.floats(0.05, 2), st.sampled_from([0, 3, 30])),
        min_size=2,
        max_size=4,
    ),
)
def test_preprocessing_fits_every_row_of_unequal_clusters(seed, n_columns, clusters):
    rng = np.random.default_rng(seed)
    blocks = [
        offset * rng.normal(size=n_columns) + spread * rng.uniform(-1, 1, (size, n_columns))
        for size, spread, offset in clusters
    ]
    X = np.vstack(blocks)
    assert get_diagnostics(X).n_fitted == len(X)


@pytest.mark.parametrize("levels", [(2.99, 4.99, 9.99), (9, 19, 99), (0.99, 1.99, 99.99)])
def test_top_price_is_not_sentinel(levels):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(400, 3)), rng.choice(levels, 400)]
    assert_array_equal(preprocess(X).matrix, X)


def test_command_stops_at_ambiguous_sentinel(tmp_path, capsys):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(90, 2)), columns=["a", "b"])
    table.assign(price=rng.choice([9, 19, 99], 90)).to_csv(tmp_path / "input.csv", index=False)
    arguments = ["estimate", str(tmp_path / "input.csv")]
    assert main(arguments) == 1
    message = capsys.readouterr().err
    assert all(part in message for part in ("'price'", "--missing 99", "--missing none"))
    assert main([*arguments, "--missing", "none", "--scale", "none"]) == 0
    assert "Warning" not in capsys.readouterr().err


def test_diffuse_rows_are_fitted_beside_true_outliers():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1003, 20)) * np.repeat([0.1, 1, 100], [800, 200, 3])[:, None]
    assert get_diagnostics(X).outliers == (1000, 1001, 1002)


@pytest.mark.parametrize("n_columns", [4, 600])
def test_rare_cluster_survives_subsampling(n_columns):
    rng = np.random.default_rng(0)
    latent = np.vstack([rng.normal(size=(3000, 4)), 25 + rng.normal(size=(60, 4))])
    diagnostics = get_diagnostics(latent @ rng.normal(size=(4, n_columns)), max_samples=500)
    assert (diagnostics.outliers, diagnostics.n_groups, diagnostics.n_fitted) == ((), 2, 500)


@pytest.mark.parametrize(("n_positions", "jitter"), [(2, 5), (2, 1), (3, 5), (3, 0.1), (3, 0)])
def test_surveys_at_one_site_are_not_duplicates(n_positions, jitter):
    rng = np.random.default_rng(0)
    positions = rng.uniform(0, 1e5, (60, n_positions))[rng.integers(0, 60, 600)]
    X = np.c_[rng.normal(positions, jitter), rng.normal(size=(600, 4))]
    assert get_diagnostics(X).n_twins == 0


def test_tight_clusters_are_groups_and_their_ids_classes():
    X, y = make_blobs(900, 5, centers=40, cluster_std=0.02, random_state=0)
    diagnostics = get_diagnostics(X)
    assert (diagnostics.n_twins, diagnostics.n_groups) == (0, 40)
    assert infer_label_type(X, y) == "classes"


def test_ids_of_merged_duplicates_are_classes():
    X, y = make_blobs(400, 5, centers=40, cluster_std=1e-6, random_state=0)
    assert infer_label_type(X, y) == "classes"


@pytest.mark.parametrize("seed", range(5))
def test_count_is_target_and_overlapping_classes_are_classes(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(800, 3))
    assert infer_label_type(X, rng.poisson(np.exp(1 + 0.5 * X[:, 0]))) == "target"
    X, y = make_blobs(800, 10, centers=15, cluster_std=5, random_state=seed)
    assert infer_label_type(X, y) == "classes"


def test_python_warns_only_of_unscaled_dominant_column():
    wine = load_wine(as_frame=True).data
    with pytest.warns(UserWarning, match="'proline'.*standardise=True"):
        lemdim.embed(wine, n_neighbors=12, n_components=2)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        preprocess(wine, standardise=True)
        preprocess(load_digits().data[:300])
