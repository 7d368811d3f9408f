"""The cross-validated scores of a selection, and their stored form."""

from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from lemdim.core.arrays import FloatArray
from lemdim.core.hyperparameters import Hyperparameters
from lemdim.core.records import AccuracyRecord, ScoreRecord, serialize_table


class ScoreSummary(NamedTuple):
    """Accuracy or R² over the outer splits, and the hyperparameters that it belongs to.

    Attributes
    ----------
    mean, std : float
        The mean and the sample standard deviation over the splits.
    n_neighbors, reg, n_components : optional
        The hyperparameters; None where they do not apply.
    """

    mean: float
    std: float
    n_neighbors: int | None = None
    reg: float | None = None
    n_components: int | None = None


def summarize_scores(scores: FloatArray, candidate: Hyperparameters | None = None) -> ScoreSummary:
    """Return the summary of one score for each split."""
    return ScoreSummary(float(scores.mean()), float(scores.std(ddof=1)), *(candidate or ()))


@dataclass(frozen=True, eq=False)
class AccuracyResult:
    """The accuracy of a linear SVM, or the R² of ridge regression, over repeated stratified splits.

    Attributes
    ----------
    table : DataFrame
        A row for each candidate that was scored on every split: `n_neighbors`, `reg`,
        `n_components`, `mean` and `std`.
    scores : dict of str to ScoreSummary
        For "chosen" (what is embedded), "shape", "detail", each other criterion's selection under
        its name, "best cell", and the baselines "PCA", "PLS" (for a continuous target) and
        "no reduction". A baseline's `n_components` is the median of its selections on the splits.
    rmse : dict of str to float
        For a continuous target, the mean root-mean-square error of each of `scores` but
        "best cell", in the target's units. It is empty for classes.
    protocol : {"held-out", "paper"}
        Whether the embedding was fitted without the test rows, or on all rows.
    n_splits : int
        The number of splits, which all candidates share.
    split_by : {"rows", "subjects", "blocks"}
        The unit that stays on one side of each split.
    notes : tuple of str
        What was excluded or changed.
    warnings : tuple of str
        The notes that put the score in question.
    measure : {"accuracy", "r2"}
        The score, for classes and for a continuous target respectively.
    """

    table: pd.DataFrame
    scores: dict[str, ScoreSummary]
    rmse: dict[str, float]
    protocol: str
    n_splits: int
    split_by: str
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    measure: str

    def to_dict(self) -> AccuracyRecord:
        """Return the result in the stored JSON format."""
        return {
            "table": serialize_table(self.table),
            "scores": {name: _serialize_score(score) for name, score in self.scores.items()},
            "rmse": dict(self.rmse),
            "protocol": self.protocol,
            "n_splits": self.n_splits,
            "split_by": self.split_by,
            "notes": list(self.notes),
            "warnings": list(self.warnings),
            "measure": self.measure,
        }


def _serialize_score(score: ScoreSummary) -> ScoreRecord:
    return {
        "mean": score.mean,
        "std": score.std,
        "n_neighbors": score.n_neighbors,
        "reg": score.reg,
        "n_components": score.n_components,
    }
