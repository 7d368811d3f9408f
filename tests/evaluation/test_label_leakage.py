"""Each row is scored by its own label, and never after training on dependent rows."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import lemdim
from lemdim.cli import main

rng = np.random.default_rng(0)
CLOUD = rng.normal(size=(520, 4))
CLASSES = np.arange(520) % 26
BLOBS = 2 * rng.normal(size=(26, 10))[CLASSES] + rng.normal(size=(520, 10))
# Each subject has its own profile, and a label that says nothing of another subject's.
SUBJECTS = rng.permutation(np.arange(360) % 60)
VISITS = pd.DataFrame(rng.normal(size=(60, 60))[SUBJECTS] + 0.5 * rng.normal(size=(360, 60)))
VISITS = VISITS.add_prefix("x")
SUBJECT_LABELS = SUBJECTS % 2


def run_selection(X, y, **options):
    defaults = {
        "n_neighbors": 12,
        "reg": 0.03,
        "n_components": 2,
        "cross_check": False,
        "n_jobs": 1,
    }
    return lemdim.select_dimension(X, y, **defaults | options)


def get_full_feature_score(result):
    return result.accuracy.scores["no reduction"].mean


def test_duplicates_with_opposite_labels_score_at_chance():
    side = CLOUD[:150, 0] > 0
    result = run_selection(np.vstack([CLOUD[:150]] * 2), np.r_[side, ~side])
    assert result.findings.n_twins == 150
    assert [result.accuracy.scores["chosen"].mean, get_full_feature_score(result)] == [0.5, 0.5]


def test_outliers_are_scored_as_a_class():
    X = np.vstack([CLOUD[:200], 500 + CLOUD[200:212]])
    result = run_selection(X, np.arange(212) >= 200)
    assert len(result.findings.outliers) == 12
    assert result.accuracy.scores["chosen"].mean == get_full_feature_score(result) == 1


@pytest.mark.parametrize(
    ("X", "y", "expected"),
    [
        pytest.param(CLOUD, np.int64(45 + 3 * CLOUD[:, 0] + CLOUD[:, 1]), "target", id="ages"),
        pytest.param(BLOBS, rng.integers(10_000, 99_999, 26)[CLASSES], "classes", id="codes"),
        pytest.param(BLOBS, CLASSES + 1, "classes", id="letters"),
    ],
)
def test_label_type_is_inferred_by_default(X, y, expected):
    result = run_selection(X, y)
    assert result.label_type == result.to_dict()["label_type"] == expected
    assert get_full_feature_score(result) > 0.9
    other = {"target": "classes", "classes": "target"}[expected]
    assert run_selection(X, y, label_type=other).accuracy.measure != result.accuracy.measure


def test_text_target_raises():
    with pytest.raises(lemdim.InputError, match="labels that are numbers"):
        run_selection(CLOUD, CLASSES.astype(str), label_type="target")


@pytest.mark.filterwarnings("ignore:Out of distribution")
def test_accuracy_criterion_retains_rare_class():
    X = np.random.default_rng(1).normal(size=(900, 7)) * [3, 3, 3, 3, 3, 3, 0.3]
    y = np.where(np.arange(900) % 50, X[:, 0] > 0, 2)
    X[y == 2, 6] += 5
    selector = lemdim.DimensionSelector(criterion="accuracy", method="pca")
    model = make_pipeline(selector, LinearDiscriminantAnalysis()).fit(X[:600], y[:600])
    assert selector.n_components_ == 7
    assert list(model.predict(X[600::50])) == [2] * 6


@pytest.fixture(scope="module")
def by_subject():
    return run_selection(VISITS, SUBJECT_LABELS, split_by=SUBJECTS)


def test_split_by_matches_group_k_fold(by_subject):
    def compute_score(splitter, **groups):
        model = make_pipeline(StandardScaler(), LinearSVC())
        return cross_val_score(model, VISITS, SUBJECT_LABELS, cv=splitter, **groups).mean()

    grouped = [
        compute_score(GroupKFold(3, shuffle=True, random_state=s), groups=SUBJECTS) for s in (0, 1)
    ]
    assert by_subject.accuracy.split_by == "subjects"
    assert get_full_feature_score(by_subject) == pytest.approx(np.mean(grouped), abs=0.08)
    assert compute_score(KFold(3)) > get_full_feature_score(by_subject) + 0.3


def test_split_by_accepts_column_name(by_subject):
    result = run_selection(VISITS.assign(mouse=SUBJECTS), SUBJECT_LABELS, split_by="mouse")
    assert result.findings.n_features == 60
    assert result.accuracy.scores == by_subject.accuracy.scores


def test_selector_accepts_split_by_in_fit():
    selector = lemdim.DimensionSelector(criterion="accuracy", method="pca", n_components=50)
    row_ids = np.arange(len(VISITS))
    leaked = selector.fit(VISITS, SUBJECT_LABELS, split_by=row_ids).selection_.table["cost"].item()
    grouped = (
        selector.fit(VISITS, SUBJECT_LABELS, split_by=SUBJECTS).selection_.table["cost"].item()
    )
    assert leaked < 0.2 < 0.35 < grouped


@pytest.mark.parametrize("option", [["--split-by", "mouse"], []])
def test_command_splits_by_subject_column(by_subject, option, tmp_path, capsys):
    table = VISITS.assign(mouse=[f"m{subject}" for subject in SUBJECTS], ill=SUBJECT_LABELS)
    table.to_csv(tmp_path / "visits.csv", index=False)
    command = ["select", str(tmp_path / "visits.csv"), "--label", "ill", "-k", "12", "-d", "2"]
    assert main([*command, "--reg", "0.03", "--json", *option]) == 0
    accuracy = json.loads(capsys.readouterr().out)["accuracy"]
    assert accuracy["split_by"] == "subjects"
    assert accuracy["scores"]["no reduction"]["mean"] == pytest.approx(
        get_full_feature_score(by_subject)
    )


def test_time_series_is_split_in_blocks():
    walks = np.random.default_rng(3).normal(size=(400, 31)).cumsum(axis=0)
    result = run_selection(walks[:, 1:], walks[:, 0])
    assert result.accuracy.split_by == "blocks"
    assert get_full_feature_score(result) < 0.2


def test_rows_sorted_by_class_are_split_at_random():
    order = np.argsort(CLASSES, kind="stable")
    assert run_selection(BLOBS[order], CLASSES[order]).accuracy.split_by == "rows"
