"""The result of `select_dimension`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd
from numpy.typing import ArrayLike

from lemdim.api.code_generation import (
    generate_scikit_learn_code,
    generate_selector_code,
    is_reproduced_by_scikit_learn,
)
from lemdim.api.estimation import Estimate
from lemdim.api.serialization import serialize_selection
from lemdim.core.arrays import FloatArray, IndexArray
from lemdim.core.exceptions import InputError
from lemdim.core.hyperparameters import Hyperparameters
from lemdim.core.parallel import use_thread_pool
from lemdim.core.records import CriterionRecord, SelectionRecord, SettingsRecord
from lemdim.evaluation.results import AccuracyResult
from lemdim.model.explanation import EmbeddingExplainer, PCABaseline
from lemdim.model.fitted_model import FittedModel
from lemdim.preprocessing.dataset import SampleDiagnostics
from lemdim.report.formatting import get_target_name
from lemdim.report.summary import format_selection_summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Selection:
    """The selected hyperparameters, their embedding, and the evidence for them.

    Attributes
    ----------
    n_components : int
        The selected dimension, d.
    n_neighbors : int or None
        The selected number of neighbors, k; None if the method has none.
    reg : float or None
        The selected regularization; None if the method has none.
    embedding : ndarray of shape (n_samples, n_components)
        The coordinates of each input row, in order.
    goal : str
        Which selection is embedded: "shape", "detail", or the name of another criterion.
    answers : dict of str to Hyperparameters
        The hyperparameters of the "shape" and of the "detail".
    sharp : bool
        Whether the shape's d is the same at twice and at half the dimension penalty, and is also
        the d that the reconstruction error selects.
    reasonable_range : tuple of (int, int)
        The lowest and the highest of those dimensions.
    at_range_end : bool
        Whether the selected d is at an end of the range searched, so a wider one may do better.
    unique : bool
        False if the neighborhoods overlap too little at this k, so that LLE has other solutions.
    table : DataFrame
        A row for each candidate, with the primary criterion's `cost` and all other values.
        A value that was not computed for a candidate is NaN.
    skipped : DataFrame
        A row for each candidate that was not evaluated, with its `reason`.
    picks : dict of str to Hyperparameters
        Each computed criterion's selection.
    criteria : dict of str to dict
        Each criterion's `column` in `table`, its axis `label`, and its dimension penalty, `price`.
    detail_criterion : dict
        The same for the held-out error that selected the detail.
    baseline : PCABaseline
        The embedding's cost and neighbor recall, and those of PCA with the same d.
    estimate : Estimate or None
        The intrinsic dimension, if `cross_check` was on.
    accuracy : AccuracyResult or None
        The cross-validated scores on `y`.
    accuracy_skipped : str or None
        Why `y` could not be scored.
    votes : dict of int to int
        How many of the `n_repeats` subsamples selected each d.
    groups : ndarray of shape (n_samples,)
        Each sample's separated cluster, numbered from 0.
    group_dimensions : tuple of int
        The dimension of each of those clusters alone.
    findings : SampleDiagnostics
        The duplicates, outliers and clusters that were detected.
    settings : dict
        The arguments that reproduce the run.
    labels : Series or None
        The validated `y`.
    label_type : {"classes", "target"} or None
        How `y` was interpreted.
    explanation : EmbeddingExplainer
        Computes `variance_explained`, `row_errors`, `drivers` and `dependence` on first use.
    drifts : bool
        Whether the samples are temporally autocorrelated, as in a random walk.
    dominant_columns : list of str
        One or two features that account for nearly all of the distances, if there are such.
    feature_costs : Series or None
        Each feature's term of the per-feature criterion, if that was computed.
    features_sampled : bool
        Whether `feature_costs` covers only a sample of the features.
    """

    n_components: int
    n_neighbors: int | None
    reg: float | None
    embedding: FloatArray
    goal: str
    answers: dict[str, Hyperparameters]
    sharp: bool
    reasonable_range: tuple[int, int]
    at_range_end: bool
    unique: bool
    table: pd.DataFrame
    skipped: pd.DataFrame
    picks: dict[str, Hyperparameters]
    criteria: dict[str, CriterionRecord]
    detail_criterion: CriterionRecord
    baseline: PCABaseline
    estimate: Estimate | None
    accuracy: AccuracyResult | None
    accuracy_skipped: str | None
    votes: dict[int, int]
    groups: IndexArray
    group_dimensions: tuple[int, ...]
    findings: SampleDiagnostics
    settings: SettingsRecord
    labels: pd.Series | None
    label_type: str | None
    explanation: EmbeddingExplainer
    drifts: bool
    dominant_columns: list[str]
    feature_costs: pd.Series | None
    features_sampled: bool

    @property
    def variance_explained(self) -> pd.DataFrame:
        """At each d, the fraction of held-out variance that is `explained`, and that by `pca`."""
        return self.explanation.variance_explained

    @property
    def row_errors(self) -> FloatArray:
        """Each sample's leave-one-out reconstruction error, of shape (n_samples,).

        The unit is the data's root-mean-square radius: 0 is exact, and 1 is the mean's error.
        """
        return self.explanation.row_errors

    @property
    def drivers(self) -> pd.DataFrame:
        """The loadings: each feature's mean slope along each coordinate, in the fitted units."""
        return self.explanation.drivers

    @property
    def dependence(self) -> pd.DataFrame:
        """How much each feature's mean varies along each coordinate, linearly or not."""
        return self.explanation.dependence

    @property
    def model(self) -> FittedModel:
        """The fitted mapping, which transforms new samples and inverts coordinates."""
        explainer = self.explanation
        return FittedModel(
            self.to_dict(), self.embedding, explainer.mapper, explainer.data.preprocessor
        )

    @cached_property
    def record(self) -> SelectionRecord:
        """`to_dict()`, with the `explanation` that the summary and ``--json`` give."""
        record = self.to_dict()
        record["explanation"] = self.explanation.summarize_explanation()
        return record

    def to_dict(self) -> SelectionRecord:
        """Return the result in the stored JSON format, without the per-sample arrays.

        Returns
        -------
        dict
            Only JSON types, with None for values that do not apply.
        """
        return serialize_selection(self)

    def summary(
        self, standardised: bool = False, input_notes: Sequence[str] = (), *, verbose: bool = False
    ) -> str:
        """Describe the result in plain text.

        Parameters
        ----------
        standardised : bool, default=False
            Whether the caller standardized the features beforehand, so that the code does too.
        input_notes : sequence of str, default=()
            Sentences about the input, to list with the notes on preprocessing.
        verbose : bool, default=False
            Whether to add the other criteria, the loadings, every note in full, and code that
            reproduces the embedding. Without them, the summary has at most 25 lines.

        Returns
        -------
        str
            The selection, followed by the evidence for it.
        """
        code = generate_selector_code(self.record, standardised)
        return format_selection_summary(
            self.record,
            code,
            input_notes,
            standardised=standardised,
            target_name=get_target_name(self),
            verbose=verbose,
        )

    def to_code(self, standardised: bool = False) -> str:
        """Generate Python code that reproduces the embedding.

        The code uses scikit-learn's `LocallyLinearEmbedding` if that is certain to agree, up to the
        signs of the columns, and `DimensionSelector` otherwise.

        Parameters
        ----------
        standardised : bool, default=False
            Whether the caller standardized the features beforehand, so that the code does too.

        Returns
        -------
        str
            Code that binds `model`, whose ``fit_transform(X)`` returns the embedding.

        Raises
        ------
        InputError
            If `method` was a custom transformer.
        """
        record = self.to_dict()
        code = generate_selector_code(record, standardised)
        if code is None:
            raise InputError(
                "There is no code for your own transformer. Pass it as the method of a "
                "DimensionSelector, with the selected n_components, n_neighbors and reg."
            )
        with use_thread_pool(1):
            if is_reproduced_by_scikit_learn(record, self.explanation.mapper):
                return generate_scikit_learn_code(record, standardised)
        return code

    def methods(self, standardised: bool = False) -> str:
        """Write a paragraph for the methods section of a paper.

        Parameters
        ----------
        standardised : bool, default=False
            Whether the caller standardized the features beforehand.

        Returns
        -------
        str
            The paragraph, on one line.
        """
        from lemdim.report.rendering import render_template

        text = render_template("methods.txt", record=self.to_dict(), standardised=standardised)
        return " ".join(text.split())

    def plot(self) -> "Figure":
        """Plot the curve that selected d, above the cost or the residual variance.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure.
        """
        from lemdim.report.result_plots import plot_overview

        return plot_overview(self)

    def to_html(
        self,
        standardised: bool = False,
        input_notes: Sequence[str] = (),
        *,
        image_shape: Sequence[int] | None = None,
        coordinates: Sequence[int] | None = None,
        color: ArrayLike | None = None,
    ) -> str:
        """Render the result as a self-contained HTML page.

        Parameters
        ----------
        standardised, input_notes
            As in `summary`.
        image_shape : sequence of int, optional
            The shape of each sample as an image, as in `lemdim.report.plot_walk`.
        coordinates, color : optional
            The view of the embedding, as in `lemdim.report.plot_embedding`.

        Returns
        -------
        str
            The page, with its figures inline.
        """
        from lemdim.report.rendering import render_template

        return render_template(
            "report.html",
            result=self,
            standardised=standardised,
            input_notes=input_notes,
            view={"coordinates": coordinates, "color": color},
            image_shape=image_shape,
            code=generate_selector_code(self.record, standardised),
        )

    def _repr_html_(self) -> str:
        from lemdim.report.rendering import render_template

        return render_template("notebook.html", result=self)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return (
            f"Selection(n_components={self.n_components}, n_neighbors={self.n_neighbors}, "
            f"reg={self.reg}, goal={self.goal!r})"
        )
