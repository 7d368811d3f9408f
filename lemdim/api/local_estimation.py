"""`estimate_local_dimensions`: the local dimensions, without the global estimators."""

from numpy.typing import ArrayLike

from lemdim.api.argument_types import DataLike, MissingOption, RandomStateLike, StandardiseOption
from lemdim.api.estimation import estimate_intrinsic_dimension
from lemdim.api.local_dimensions import compute_local_dimensions
from lemdim.core.arrays import FloatArray, resolve_seed
from lemdim.core.limits import DEFAULT_MAX_SAMPLES, MetricName
from lemdim.core.parallel import use_thread_pool
from lemdim.core.parameter_checks import check_n_jobs
from lemdim.intrinsic.distance_estimators import LOCAL_MAX_K
from lemdim.preprocessing.pipeline import PreprocessingConfig, preprocess_data


def estimate_local_dimensions(
    X: DataLike,
    *,
    metric: MetricName = "euclidean",
    standardise: StandardiseOption = False,
    missing: MissingOption = "auto",
    categories: ArrayLike | None = None,
    max_samples: int | None = DEFAULT_MAX_SAMPLES,
    random_state: RandomStateLike = 0,
    n_jobs: int | None = -1,
) -> FloatArray:
    """Estimate the intrinsic dimension around each sample of X.

    The result equals ``estimate_dimension(X, ...).local_dimensions``, but the global estimators
    run only if they are needed to decide whether to remove noise.

    Parameters
    ----------
    X : array-like, DataFrame, sparse matrix or AnnData of shape (n_samples, n_features)
        The data. With ``metric="precomputed"``, distances of shape (n_samples, n_samples).
    metric, standardise, missing, categories
        The preprocessing, as in `select_dimension`.
    max_samples : int or None, default=5000
        Above this many distinct samples, a random subsample is used.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the subsample.
    n_jobs : int or None, default=-1
        The number of threads; -1 uses all cores.

    Returns
    -------
    ndarray of shape (n_samples,)
        The dimension around each sample. Duplicates, outliers and samples outside the subsample
        have the value of their nearest fitted sample.

    Raises
    ------
    InputError
        If the data or an argument is invalid.

    Examples
    --------
    >>> import lemdim
    >>> X = lemdim.datasets.make_manifold("S3", n_samples=500)
    >>> round(float(lemdim.estimate_local_dimensions(X).mean()))
    3
    """
    check_n_jobs(n_jobs)
    config = PreprocessingConfig(
        metric=metric,
        standardise=standardise,
        missing=missing,
        categories=categories,
        max_samples=max_samples,
        seed=resolve_seed(random_state),
    )
    with use_thread_pool(n_jobs):
        data = preprocess_data(X, config, lambda _n_samples: LOCAL_MAX_K)
        return compute_local_dimensions(
            data, lambda: estimate_intrinsic_dimension(data, config.seed).noise_share
        )
