import json

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

import lemdim
from lemdim.evaluation import cross_validation

X, Y = load_wine(return_X_y=True)
X = scale(X)[::2]
Y = Y[::2]
ROWS = np.arange(len(X))


def run_selection(data=X, labels=Y, **options):
    defaults = {"n_neighbors": 20, "reg": 0.03, "n_components": [1, 2], "cross_check": False}
    return lemdim.select_dimension(data, labels, **defaults | {"n_jobs": 1} | options)


@pytest.fixture(scope="module")
def wine():
    return run_selection()


def test_accuracy_serializes_every_score_as_strict_json(wine):
    record = json.loads(json.dumps(wine.accuracy.to_dict(), allow_nan=False))
    scores = record["scores"]
    assert list(scores) == [
        "chosen",
        "shape",
        "detail",
        "residual-variance",
        "best cell",
        "PCA",
        "no reduction",
    ]
    assert scores["chosen"]["n_components"] == wine.n_components
    assert scores["best cell"]["mean"] == max(row["mean"] for row in record["table"]) > 0.9
    assert scores["no reduction"]["n_components"] is None
    assert all(0 < score["std"] < 0.1 for score in scores.values())


def test_costs_do_not_depend_on_labels(wine):
    unlabelled = run_selection(labels=None)
    assert unlabelled.accuracy is unlabelled.accuracy_skipped is None
    pd.testing.assert_series_equal(unlabelled.table["cost"], wine.table["cost"])


def test_scores_do_not_depend_on_row_order_or_threads(wine):
    order = np.random.default_rng(0).permutation(ROWS)
    assert run_selection(X[order], Y[order], n_jobs=2).accuracy.scores == wine.accuracy.scores


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["c", "b", "a"])[Y],
        [("a", 1, 2.5)[y] for y in Y],
        pd.Categorical(Y, categories=[9, 2, 1, 0]),
        pd.Series(Y, index=ROWS[::-1], dtype="Int64"),
        pd.DataFrame({"class": Y / 2}),
        Y[:, None],
    ],
)
def test_scores_do_not_depend_on_label_container(wine, labels):
    assert run_selection(labels=labels).accuracy.scores == wine.accuracy.scores


@pytest.mark.parametrize(("protocol", "sizes"), [("held-out", {89, 59, 60}), ("paper", {89})])
def test_protocol_determines_fitted_rows(protocol, sizes):
    fitted_sizes = set()

    class Spy(PCA):
        def fit_transform(self, X, y=None):
            fitted_sizes.add(len(X))
            return super().fit_transform(X)

    assert run_selection(method=Spy(), protocol=protocol).accuracy.protocol == protocol
    assert fitted_sizes == sizes


def test_mds_falls_back_to_paper_protocol():
    accuracy = run_selection(method="mds").accuracy
    assert accuracy.protocol == "paper"
    assert "MDS cannot transform new rows" in accuracy.notes[0]


def test_duplicates_do_not_leak():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(60, 80))
    random_labels = rng.integers(2, size=60)
    accuracy = run_selection(
        np.tile(noise, (5, 1)), np.tile(random_labels, 5), method="pca"
    ).accuracy
    assert accuracy.scores["no reduction"].mean < 0.7
    assert "Each duplicate is scored by its own label" in accuracy.notes[0]


def test_precomputed_scores_equal_feature_scores(wine):
    accuracy = run_selection(cdist(X, X), metric="precomputed").accuracy
    pd.testing.assert_frame_equal(accuracy.table, wine.accuracy.table)
    assert "no reduction" not in accuracy.scores
    assert "precomputed" in accuracy.notes[0]


def test_sparse_scores_equal_dense_scores(wine):
    assert run_selection(csr_array(X)).accuracy.scores == wine.accuracy.scores


def test_large_sparse_features_stay_sparse(monkeypatch):
    monkeypatch.setattr(cross_validation, "MAX_DENSE_VALUES", 100)
    accuracy = run_selection(csr_array(X)).accuracy
    assert accuracy.scores["no reduction"].mean > 0.9
    assert "scaled by their largest values" in accuracy.notes[0]


def test_full_feature_baseline_is_skipped_above_work_limit(monkeypatch):
    monkeypatch.setattr(cross_validation, "MAX_FULL_FEATURE_WORK", 100)
    assert "13 columns would take too long" in run_selection().accuracy.notes[0]


def test_large_grid_refits_only_selections(monkeypatch):
    grid = {"n_neighbors": 8, "reg": np.geomspace(1e-4, 1, 14)}
    pruned = run_selection(**grid).accuracy
    monkeypatch.setattr(cross_validation, "MAX_REFITTED_EMBEDDINGS", 100)
    full = run_selection(**grid).accuracy
    assert len(pruned.table.merge(full.table)) == len(pruned.table) < len(full.table)
    assert pruned.scores | {"best cell": None} == full.scores | {"best cell": None}


def test_hyperparameters_are_clipped_to_training_set():
    accuracy = run_selection(X[::6], Y[::6], n_neighbors=14, n_components=[2, 12]).accuracy
    assert list(accuracy.table["n_components"]) == [2, 12]
    assert accuracy.notes == (
        "Where the training rows were too few for a k or d, it was lowered to fit.",
    )


def test_scores_cover_subsampled_clusters():
    result = run_selection(np.vstack([X, X + 100]), np.arange(178) // 89, max_samples=150)
    assert result.findings.n_groups == 2
    assert result.accuracy.scores["chosen"].mean == 1
    assert "subsample of 150 rows" in result.accuracy.notes[0]


def test_missing_and_rare_labels_are_not_scored():
    labels = [None] * 10 + [np.nan] * 10 + ["odd"] * 2 + list(Y[22:])
    accuracy = run_selection(labels=labels).accuracy
    assert accuracy.scores["no reduction"].mean > 0.9
    assert "20 rows without a label" in accuracy.notes[0]
    assert "1 rare label" in accuracy.notes[1]


@pytest.mark.parametrize(
    ("labels", "reason"),
    [
        (np.where(ROWS, X[:, 0], np.inf), "infinity"),
        (ROWS, "identifiers"),
        (ROWS * 0, "one class"),
        (ROWS == 0, "Only one class has 3"),
        (np.ma.masked_greater(Y, 0), "one class"),
        (ROWS * np.nan, "Every label is missing"),
    ],
)
def test_unusable_labels_give_skip_reason(wine, labels, reason):
    result = run_selection(labels=labels)
    assert result.accuracy is None
    assert reason in result.accuracy_skipped
    assert result.picks["geodesic"] == wine.picks["geodesic"]


def test_too_many_classes_give_skip_reason():
    result = run_selection(
        np.random.default_rng(0).normal(size=(603, 2)), np.arange(603) // 3, label_type="classes"
    )
    assert "201 classes" in result.accuracy_skipped


@pytest.mark.parametrize("labels", [Y[1:], np.eye(3)[Y], "class", [[0]] * 88 + [[0, 1]]])
def test_labels_of_wrong_shape_raise(labels):
    with pytest.raises(lemdim.InputError, match=r"y( has| must|=.class. must name)"):
        run_selection(labels=labels)
