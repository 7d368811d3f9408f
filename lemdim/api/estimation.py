"""`estimate_dimension`: the intrinsic dimension of preprocessed data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lemdim.api.argument_types import DataLike, MissingOption, RandomStateLike, StandardiseOption
from lemdim.api.local_dimensions import compute_local_dimensions
from lemdim.api.serialization import serialize_diagnostics
from lemdim.core.arrays import FloatArray, resolve_seed
from lemdim.core.limits import DEFAULT_MAX_SAMPLES, FORMAT_VERSION, MetricName
from lemdim.core.parallel import use_thread_pool
from lemdim.core.parameter_checks import check_n_jobs
from lemdim.core.records import DependenceRecord, EstimateRecord, PreparationRecord
from lemdim.intrinsic import EnsembleEstimate, run_estimators
from lemdim.intrinsic.ensemble import count_estimator_neighbors
from lemdim.preprocessing.dataset import SampleDiagnostics
from lemdim.preprocessing.pipeline import PreprocessedData, PreprocessingConfig, preprocess_data
from lemdim.preprocessing.sample_dependence import MIN_SAMPLE_SIZE, SampleDependence
from lemdim.report.summary import format_estimate_summary


@dataclass(frozen=True, repr=False)
class Estimate(EnsembleEstimate):
    """The intrinsic dimension of a data set.

    It has the attributes of `lemdim.intrinsic.EnsembleEstimate`, such as `consensus`, `interval`
    and `estimates`, and those below.

    Attributes
    ----------
    findings : SampleDiagnostics
        The duplicates, outliers and clusters that were detected.
    preparation : dict
        How the features were imputed, encoded and scaled.
    relatives : dict or None
        If neighboring samples are dependent: the `kind` of dependence, the number of groups
        (`n_families`), whether one sample of each group was used (`one_of_each`) or one entire
        group, and the number of samples used (`n_rows_read`).
    """

    findings: SampleDiagnostics
    preparation: PreparationRecord
    relatives: DependenceRecord | None
    _data: PreprocessedData = field(compare=False)

    @cached_property
    def local_dimensions(self) -> FloatArray:
        """A rough dimension around each input row, of shape (n_samples,).

        A row that was not fitted has the value of its nearest fitted one.
        """
        return compute_local_dimensions(self._data, lambda: self.noise_share)

    def to_dict(self) -> EstimateRecord:
        """Return the result in the stored JSON format.

        Returns
        -------
        dict
            Only JSON types, with None for values that do not apply.
        """
        return {
            "format_version": FORMAT_VERSION,
            **super().to_dict(),
            "relatives": self.relatives,
            "preparation": self.preparation,
            **serialize_diagnostics(self.findings),
        }

    def summary(self, input_notes: Sequence[str] = (), *, verbose: bool = False) -> str:
        """Describe the result in plain text.

        Parameters
        ----------
        input_notes : sequence of str, default=()
            Sentences about the input, to list with the notes on preprocessing.
        verbose : bool, default=False
            Whether to add the dimension at each scale, and to give every note in full.

        Returns
        -------
        str
            The calibrated estimate, followed by the six estimators.
        """
        return format_estimate_summary(self.to_dict(), input_notes, verbose=verbose)

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        lower, upper = self.interval
        return f"Estimate(consensus={self.consensus:.1f}, interval=({lower:.1f}, {upper:.1f}))"


def estimate_dimension(
    X: DataLike,
    *,
    metric: MetricName = "euclidean",
    standardise: StandardiseOption = False,
    missing: MissingOption = "auto",
    categories: ArrayLike | None = None,
    split_by: ArrayLike | None = None,
    published: bool = False,
    max_samples: int | None = DEFAULT_MAX_SAMPLES,
    random_state: RandomStateLike = 0,
    n_jobs: int | None = -1,
) -> Estimate:
    """Estimate the intrinsic dimension of X with six estimators and a calibrated consensus.

    Duplicates are merged and outliers are excluded first.

    Parameters
    ----------
    X : array-like, DataFrame, sparse matrix or AnnData of shape (n_samples, n_features)
        The data. With ``metric="precomputed"``, distances of shape (n_samples, n_samples).
    metric, standardise, missing, categories
        The preprocessing, as in `select_dimension`.
    split_by : array-like of shape (n_samples,) or str, optional
        Each sample's group, such as its subject, or the name of that column of X. Samples of one
        group are treated as dependent.
    published : bool, default=False
        Whether to compute the six estimators in the forms of Osuna Barreto (2013), without
        lemdim's corrections.
    max_samples : int or None, default=5000
        Above this many distinct samples, a random subsample is used.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the subsamples.
    n_jobs : int or None, default=-1
        The number of threads; -1 uses all cores.

    Returns
    -------
    Estimate
        The six estimates, and the calibrated `consensus` with its `interval`.

    Raises
    ------
    InputError
        If the data or an argument is invalid.

    Examples
    --------
    >>> import lemdim
    >>> X = lemdim.datasets.make_manifold("S3", n_samples=500)
    >>> round(lemdim.estimate_dimension(X).consensus)
    3
    """
    check_n_jobs(n_jobs)
    config = PreprocessingConfig(
        metric=metric,
        standardise=standardise,
        missing=missing,
        categories=categories,
        split_by=split_by,
        max_samples=max_samples,
        seed=resolve_seed(random_state),
    )
    with use_thread_pool(n_jobs):
        data = preprocess_data(X, config, count_estimator_neighbors)
        return estimate_intrinsic_dimension(data, config.seed, published)


def estimate_intrinsic_dimension(
    data: PreprocessedData, seed: int, published: bool = False
) -> Estimate:
    """Run the estimators on the independent points of `data`, or on its largest cluster."""
    dataset = data.dataset
    dependence = data.dependence
    # Taken together, separated clusters would look like a few points with noise.
    indices = max(dataset.group_members, key=len)
    if dependence:
        independent = dependence.select_independent_points(dataset, seed)
        in_cluster = np.intersect1d(independent, indices)
        indices = in_cluster if len(in_cluster) >= MIN_SAMPLE_SIZE else independent
    if published:  # Sricharan's published form splits the samples in their input order.
        indices = indices[np.argsort(dataset.rows[indices])]
    ensemble = run_estimators(
        dataset.points.take(indices),
        published=published,
        n_features=dataset.n_varying_features,
        random_state=seed,
        signal=dataset.signal if len(indices) == len(dataset) and not published else None,
    )
    if dependence and dependence.kind == "drift":
        # A trajectory shows only the directions that it has had time to explore.
        lower, upper = ensemble.interval
        upper = max(dataset.n_varying_features or len(dataset) - 1, upper)
        ensemble = replace(ensemble, interval=(lower, float(upper)))
    return Estimate(
        **vars(ensemble),
        findings=dataset.diagnostics,
        preparation=data.preprocessor.report,
        relatives=_serialize_dependence(dependence, len(indices)) if dependence else None,
        _data=data,
    )


def _serialize_dependence(dependence: SampleDependence, n_points_used: int) -> DependenceRecord:
    return {
        "kind": dependence.kind,
        "n_families": dependence.n_groups,
        "one_of_each": dependence.one_of_each,
        "n_rows_read": n_points_used,
    }
